//! Checks that generated cases are valid and defined, and that a target agrees with the reference on them.

use std::process::ExitCode;

use anyhow::{Context, Result};
use clap::Parser;
use dissent_campaign::{Judge, Subject, TIME_LIMIT};
use dissent_case::Opcode;
use dissent_lab::checks::{Cases, soundness};
use dissent_targets::{Validator, discover};

/// The percentage of output values that must be checked.
const ENOUGH: f64 = 95.0;

/// Gives generated cases to spirv-val, the reference and a target. Exits with 1 if any objects.
#[derive(Parser)]
struct Args {
    #[command(flatten)]
    cases: Cases,
    /// A target's name, or `interpreter` for none [default: the newest JIT at O0]
    #[arg(long)]
    target: Option<String>,
    /// Run a Vulkan target under the validation layers
    #[arg(long)]
    layers: bool,
}

fn subject(args: &Args) -> Result<Subject> {
    let is_wanted = |name: &str| {
        args.target.as_ref().map_or(name.starts_with("llvm-") && name.ends_with("-O0"), |wanted| wanted == name)
    };
    if is_wanted(Subject::REFERENCE) {
        return Ok(Subject::Reference);
    }
    let target = discover(&[], &is_wanted)?.targets.pop().context("no such target; see `dissent targets`")?;
    Ok(if args.layers {
        target.with_validation_layers().context("the target has no validation layers")?
    } else {
        target
    }
    .into())
}

fn main() -> Result<ExitCode> {
    dissent_targets::serve_if_worker();
    let args = Args::parse();
    let validator = Validator::find().context("spirv-val is not installed")?;
    let mut judge = Judge::new(subject(&args)?, None, TIME_LIMIT);
    let report = soundness::run(&args.cases, &mut judge, &validator, |failure| {
        println!("seed {}: {}", failure.seed, failure.problem.split_whitespace().collect::<Vec<_>>().join(" "));
    })?;
    let mut unchecked: Vec<_> = report.unchecked.iter().collect();
    unchecked.sort_by_key(|&(_, &count)| std::cmp::Reverse(count));
    let show = |&(source, count): &(&Option<Opcode>, &usize)| {
        format!("{} {count}", source.map_or("other".into(), |source| source.to_string()))
    };
    println!("most unchecked values come from: {}", unchecked.iter().take(12).map(show).collect::<Vec<_>>().join(", "));
    let share = 100.0 * report.checked as f64 / report.written as f64;
    println!(
        "{} of {} cases failed on {} and spirv-val {}; {} instructions; {share:.2}% of {} output values are checked",
        report.failures,
        args.cases.count,
        judge.subject().build().name,
        validator.version(),
        report.instructions,
        report.written,
    );
    Ok(if report.failures == 0 && share >= ENOUGH { ExitCode::SUCCESS } else { ExitCode::FAILURE })
}
