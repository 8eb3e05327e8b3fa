//! `dissent fuzz`.

use std::{
    fs,
    num::NonZeroUsize,
    path::Path,
    sync::{Arc, atomic::AtomicBool},
    time::Duration,
};

use anyhow::Result;
use dissent_campaign::{Judge, Plan, Progress, Sink, Summary};
use dissent_case::Verdict;
use serde_json::json;

use crate::{
    Status, bugs,
    config::Config,
    generate::Shape,
    interrupt, output, progress,
    retest::{self, Choice},
    select::{self, TargetArgs},
    sink::{StoreArgs, unless_away},
};

/// Where the cases go on which dissent itself failed.
const FAILURES: &str = ".dissent/failures";

#[derive(clap::Args)]
pub struct Args {
    /// How long to fuzz, such as 90s, 10m or 8h [default: until Ctrl-C]
    #[arg(long, value_parser = select::duration)]
    time: Option<Duration>,
    #[command(flatten)]
    campaign: CampaignArgs,
    #[command(flatten)]
    store: StoreArgs,
    /// Print JSON Lines
    #[arg(long)]
    json: bool,
}

#[derive(clap::Args)]
pub struct CampaignArgs {
    /// Generate this many cases, and run each on every target that supports it
    #[arg(long, value_name = "K")]
    cases: Option<u64>,
    /// [default: a new one each time]
    #[arg(long, value_name = "N")]
    seed: Option<u64>,
    #[command(flatten)]
    shape: Shape,
    #[command(flatten)]
    pub targets: TargetArgs,
    /// How many cases run at once [default: one for each core]
    #[arg(long, short, value_name = "J")]
    jobs: Option<NonZeroUsize>,
    /// Store divergences as they are. Those that only a reduction could tell apart then share one bug
    #[arg(long)]
    no_reduce: bool,
}

impl CampaignArgs {
    pub fn plan(&self, config: &Config, time: Option<Duration>) -> Result<Plan> {
        let defaults = Plan::new(
            self.targets.tested(config)?,
            self.seed.unwrap_or_else(|| fastrand::u32(..).into()),
            select::validator(),
        );
        Ok(Plan {
            profile: self.shape.profile,
            size: self.shape.size,
            time,
            cases: self.cases,
            jobs: self.jobs.map_or(defaults.jobs, usize::from),
            reduce: !self.no_reduce,
            limit: self.targets.limit(),
            ..defaults
        })
    }
}

pub fn main(args: &Args, config: &Config) -> Result<Status> {
    let plan = args.campaign.plan(config, args.time)?;
    let tracker = args.store.open()?;
    let stop = interrupt::flag()?;
    let mut judges: Vec<Judge> =
        plan.subjects.iter().map(|subject| Judge::new(subject, plan.validator.clone(), plan.limit)).collect();
    unless_away(retest::run(&tracker, &mut judges, Choice::Due, &stop))?;
    drop(judges);
    let Summary { progress, target_cpu, key } = campaign(&plan, &tracker, &stop)?;
    tracker.finish()?;
    let bugs = unless_away(tracker.found_by(&key))?;
    if args.json {
        let names = plan.subjects.iter().map(|subject| &subject.build().name);
        output::json(&json!({
            "seed": plan.seed,
            "cases": progress.cases,
            "runs": progress.runs(),
            "seconds": progress.elapsed.as_secs_f64(),
            "cpu_seconds": { "total": cpu_time(target_cpu)?.as_secs_f64(), "targets": target_cpu.as_secs_f64() },
            "verdicts": names.zip(&progress.verdicts).collect::<std::collections::BTreeMap<_, _>>(),
            "failures": progress.failure_count,
            "bugs": bugs,
        }))?;
    } else {
        output::line(format_args!("{}\n\n{}", progress::headline(&progress), progress::verdicts(&plan, &progress)))?;
        if !bugs.is_empty() {
            output::line(format_args!("\n{}\n\n`dissent serve` shows them.", bugs::table(&bugs)))?;
        }
    }
    Ok(status(&progress))
}

/// Runs a campaign until it is done or Ctrl-C is pressed, with its progress and our own failures on standard error.
pub fn campaign(plan: &Plan, sink: &dyn Sink, stop: &Arc<AtomicBool>) -> Result<Summary> {
    eprintln!(
        "Fuzzing {} targets with seed {}, profile {}, {} jobs.",
        plan.subjects.len(),
        plan.seed,
        plan.profile,
        plan.jobs
    );
    let mut display = progress::Display::new(plan);
    let summary = dissent_campaign::fuzz(plan, sink, stop, &mut |progress| display.show(progress))?;
    display.show(&summary.progress);
    drop(display);
    for (number, failure) in summary.progress.failures.iter().enumerate() {
        let path = Path::new(FAILURES).join(format!("{}-{number}.case", plan.seed));
        let is_saved = failure
            .case
            .as_ref()
            .is_some_and(|case| fs::create_dir_all(FAILURES).and_then(|()| fs::write(&path, case)).is_ok());
        let place = if is_saved { format!(" ({})", path.display()) } else { String::new() };
        eprintln!("warning: a case was lost on {}{place}: {}", failure.target, failure.message);
    }
    Ok(summary)
}

fn status(progress: &Progress) -> Status {
    let status = Status::of(progress.count(Verdict::is_divergence) > 0, progress.count(Verdict::is_judged) > 0);
    if status == Status::Trouble {
        eprintln!("error: no target judged anything");
    }
    status
}

/// Of this process and of the workers, which have all ended. One that was killed may be missing from the system's count.
fn cpu_time(in_targets: Duration) -> Result<Duration> {
    use nix::sys::{
        resource::{UsageWho, getrusage},
        time::TimeValLike,
    };
    let time = |who| {
        getrusage(who)
            .map(|usage| Duration::from_micros((usage.user_time() + usage.system_time()).num_microseconds() as u64))
    };
    Ok(time(UsageWho::RUSAGE_SELF)? + time(UsageWho::RUSAGE_CHILDREN)?.max(in_targets))
}
