//! How small, and in how many runs, large cases are reduced.

use std::{
    fs,
    path::PathBuf,
    time::{Duration, Instant},
};

use anyhow::{Result, ensure};
use dissent_campaign::{Budget, Judge, TIME_LIMIT, case_seed, identify, refines, shrink};
use dissent_case::{Api, Case, Device};
use dissent_generator::{Config, from_seed};
use dissent_interpreter::Options;
use dissent_lab::{Effect, FAULTS, Fault};
use dissent_targets::discover;

use crate::{planted, quantile, validator};

const LEAST_SIZE: usize = 1_000;

#[derive(clap::Args)]
pub struct Args {
    #[arg(long, default_value_t = 1)]
    seed: u64,
    /// Only these faults
    #[arg(long = "fault")]
    faults: Vec<String>,
    /// Only every Nth fault
    #[arg(long, default_value_t = 1, value_name = "N")]
    every: usize,
    /// Real targets, in place of the planted faults
    #[arg(long = "target")]
    targets: Vec<String>,
    /// How many cases are tried for each fault or target
    #[arg(long, default_value_t = 300)]
    cases: u64,
    /// Keep each case and its reduction here
    #[arg(long)]
    out: Option<PathBuf>,
}

pub struct Reduction {
    pub instructions: usize,
    pub runs: u64,
    pub time: Duration,
}

pub fn main(args: &Args) -> Result<()> {
    let mut all = Vec::new();
    let chosen = |fault: &&Fault| {
        fault.effect != Effect::Hangs && (args.faults.is_empty() || args.faults.iter().any(|name| name == fault.name))
    };
    for fault in FAULTS.iter().filter(chosen).step_by(args.every).filter(|_| args.targets.is_empty()) {
        match spoiled_by(fault, args.seed, args.cases) {
            Some(case) => all.push(reduce(&mut judge_with(fault)?, &case, fault.name, args.out.as_ref())?),
            None => println!("{}: no large case shows it", fault.name),
        }
    }
    for target in discover(&[], &|name| args.targets.iter().any(|wanted| wanted == name))?.targets {
        let mut judge = Judge::new(&target, Some(validator()?), TIME_LIMIT);
        let device = target.device(Api::Vulkan).or(target.device(Api::OpenCl)).expect("a target runs something");
        for (number, case) in large_cases(device, args.seed, args.cases).enumerate() {
            if judge.judge(&case)?.verdict.is_divergence() {
                all.push(reduce(&mut judge, &case, &format!("{}-{number}", target.build.name), args.out.as_ref())?);
            }
        }
    }
    let sizes = || all.iter().map(|reduction| reduction.instructions);
    println!(
        "{} reductions: median {} instructions, nine in ten at most {}, median {} target runs, median {:.1?}",
        all.len(),
        quantile(sizes(), 0.5)?,
        quantile(sizes(), 0.9)?,
        quantile(all.iter().map(|reduction| reduction.runs), 0.5)?,
        quantile(all.iter().map(|reduction| reduction.time), 0.5)?,
    );
    Ok(())
}

fn large_cases(device: &Device, seed: u64, count: u64) -> impl Iterator<Item = Case> {
    let config = Config { size: Some(1_300), device: Some(device), ..Config::default() };
    let cases = (0..count).map(move |number| from_seed(case_seed(seed, number), &config));
    cases.filter(|case| case.instruction_count() >= LEAST_SIZE)
}

/// The first large case that the fault spoils.
pub fn spoiled_by(fault: &Fault, seed: u64, count: u64) -> Option<Case> {
    large_cases(&Device::universal(fault.api), seed, count).find(|case| is_spoiled(case, fault))
}

/// Whether the case is defined, and a tool with this fault alone gets it wrong.
pub fn is_spoiled(case: &Case, fault: &Fault) -> bool {
    let mut changed = case.clone();
    if changed.modules.iter_mut().filter_map(|module| fault.apply(module).then_some(())).count() == 0 {
        return false;
    }
    let reference = dissent_campaign::Subject::Reference;
    let device = reference.device_for(case).expect("the reference runs every kind of case");
    // A candidate of `spirv-reduce` may never end, and must not be charged seconds for it.
    dissent_interpreter::run(case, &device, &Options { fuel: Some(1 << 22), ..Options::default() }).is_ok_and(
        |allowed| fault.effect != Effect::Miscompiles || refines((case, &allowed), &changed, &device).is_err(),
    )
}

pub fn judge_with(fault: &Fault) -> Result<Judge> {
    Ok(Judge::new(planted(fault.name, &[fault.name])?, Some(validator()?), TIME_LIMIT))
}

/// Also checks that the result, read back from its text, is valid and defined and still fails.
pub fn reduce(judge: &mut Judge, case: &Case, name: &str, out: Option<&PathBuf>) -> Result<Reduction> {
    let (started, runs_before) = (Instant::now(), judge.runs());
    let judgement = judge.judge(case)?;
    ensure!(judgement.verdict.is_divergence(), "{name}: the case does not diverge: {}", judgement.detail);
    let shrunk = shrink(judge, case, &judgement, Budget { time: Duration::from_secs(120), stop: &|| false })?;
    let reduction = Reduction {
        instructions: shrunk.case.instruction_count(),
        runs: judge.runs() - runs_before,
        time: started.elapsed(),
    };
    let text = shrunk.judgement.pinned(&shrunk.case).to_string();
    if let Some(folder) = out {
        fs::create_dir_all(folder)?;
        fs::write(folder.join(format!("{name}.case")), case.to_string())?;
        fs::write(folder.join(format!("{name}.reduced.case")), &text)?;
    }
    let stored: Case = text.parse()?;
    for module in &stored.modules {
        validator()?.check(&stored, &module.to_bytes())?;
    }
    ensure!(judge.judge(&stored)?.verdict == judgement.verdict, "{name}: the result no longer fails");
    let identity = identify(judge, &shrunk.case, &shrunk.judgement);
    let Reduction { instructions, runs, time } = reduction;
    println!(
        "{name}: {} to {instructions} in {runs} runs, {time:.1?}: {} [{}]",
        case.instruction_count(),
        identity.title,
        identity.signature
    );
    Ok(reduction)
}
