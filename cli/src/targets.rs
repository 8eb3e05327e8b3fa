//! `dissent targets`.

use anyhow::Result;
use dissent_campaign::Subject;
use dissent_targets::discover;

use crate::{
    Status,
    config::Config,
    output::{self, row},
};

#[derive(clap::Args)]
pub struct Args {
    /// Print JSON Lines
    #[arg(long)]
    json: bool,
}

pub fn main(args: &Args, config: &Config) -> Result<Status> {
    let discovery = discover(&config.targets, &|_| true)?;
    let reference = Subject::Reference;
    let mut builds = [reference.build()].into_iter().chain(discovery.targets.iter().map(|target| &target.build));
    if args.json {
        builds.try_for_each(output::json)?;
        discovery.missing.iter().for_each(|missing| eprintln!("not found: {}: {}", missing.what, missing.advice));
        return Ok(Status::Clean);
    }
    let mut rows = vec![row([&"name", &"kind", &"family", &"version"])];
    rows.extend(builds.map(|build| row([&build.name, &build.kind, &build.family, &build.version])));
    output::line(output::table(&rows))?;
    if !discovery.missing.is_empty() {
        output::line("\nLooked for and not found:")?;
        discovery
            .missing
            .iter()
            .try_for_each(|missing| output::line(format_args!("  {}: {}", missing.what, missing.advice)))?;
    }
    Ok(Status::Clean)
}
