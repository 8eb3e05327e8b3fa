//! Measures the way from a divergence to a bug: how small repros get, and whether one bug makes one report.

mod campaigns;
mod reductions;
mod versus;

use std::{env, path::PathBuf};

use anyhow::{Context, Result};
use clap::Parser;
use dissent_targets::{Spec, Target, Validator, discover};

#[derive(Parser)]
enum Command {
    /// Reduces one large case for each planted fault, or the divergences of real targets
    Sizes(reductions::Args),
    /// Reduces the same cases with dissent and with spirv-reduce
    Versus(versus::Args),
    /// Fuzzes one tool that has many faults, and matches the stored bugs with them
    Crowd(campaigns::Crowd),
    /// Compares the throughput on a clean tool with that on one whose fault spoils half of all cases
    Flood(campaigns::Flood),
    /// Fuzzes two builds of one tool that share a fault
    Builds,
    /// The test that spirv-reduce is given
    #[command(hide = true)]
    Interesting { case: PathBuf, fault: String, module: PathBuf },
}

fn main() -> Result<()> {
    dissent_targets::serve_if_worker();
    match Command::parse() {
        Command::Sizes(args) => reductions::main(&args),
        Command::Versus(args) => versus::main(&args),
        Command::Crowd(args) => campaigns::crowd(&args),
        Command::Flood(args) => campaigns::flood(&args),
        Command::Builds => campaigns::builds(),
        Command::Interesting { case, fault, module } => versus::interesting(&case, &fault, &module),
    }
}

/// `planted-tool` with these faults, as a target of the family `planted`.
fn planted(name: &str, faults: &[&str]) -> Result<Target> {
    let program = env::current_exe()?.with_file_name("planted-tool").display().to_string();
    let options = faults.iter().map(|fault| format!("--fault={fault}"));
    let command = [program].into_iter().chain(options).chain(["{in}".into(), "{out}".into()]).collect();
    let spec = Spec { family: Some("planted".into()), ..Spec::tool(name, command) };
    discover(&[spec], &|wanted| wanted == name)?.targets.pop().context("the tool is not a target")
}

fn validator() -> Result<Validator> {
    Validator::find().context("no spirv-val was found")
}

/// The value that `share` of the sorted `values` do not exceed.
fn quantile<T: Copy + Ord>(values: impl Iterator<Item = T>, share: f64) -> Result<T> {
    let mut values: Vec<T> = values.collect();
    values.sort_unstable();
    let position = (values.len() as f64 * share).ceil() as usize;
    values.get(position.saturating_sub(1)).copied().context("nothing was measured")
}
