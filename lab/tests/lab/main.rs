mod generated;
mod generator;
mod scale;
mod shared_data;
mod triage;

use dissent_campaign::{Judge, TIME_LIMIT};
use dissent_targets::Validator;

dissent_targets::serve_before_main!();

fn validator() -> Validator {
    Validator::find().expect("spirv-val is installed")
}

/// A judge for the last target whose name starts and ends so.
fn judge(start: &str, end: &str) -> Judge {
    let targets =
        dissent_targets::discover(&[], &|name| name.starts_with(start) && name.ends_with(end)).unwrap().targets;
    Judge::new(targets.last().unwrap_or_else(|| panic!("no target {start}*{end} is installed")), None, TIME_LIMIT)
}
