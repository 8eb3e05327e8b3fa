//! dissent's reducer beside `spirv-reduce`, on the same cases and with the same test.

use std::{
    env, fs,
    path::Path,
    process::{self, Command, Stdio},
    time::{Duration, Instant},
};

use anyhow::{Context, Result, ensure};
use dissent_case::{Api, Case, Module};
use dissent_lab::{Effect, FAULTS, Fault};

use crate::{
    quantile,
    reductions::{is_spoiled, judge_with, reduce, spoiled_by},
    validator,
};

#[derive(clap::Args)]
pub struct Args {
    #[arg(long, default_value_t = 1)]
    seed: u64,
    #[arg(long, default_value_t = 20)]
    cases: usize,
}

pub fn main(args: &Args) -> Result<()> {
    let mut faults: Vec<&Fault> =
        FAULTS.iter().filter(|fault| fault.api == Api::Vulkan && fault.effect != Effect::Hangs).collect();
    fastrand::Rng::with_seed(args.seed).shuffle(&mut faults);
    let (mut ours, mut theirs) = (Vec::new(), Vec::new());
    for (fault, case) in faults.into_iter().filter_map(|fault| Some((fault, spoiled_by(fault, args.seed, 300)?))) {
        if ours.len() == args.cases {
            break;
        }
        let reduction = reduce(&mut judge_with(fault)?, &case, fault.name, None)?;
        match spirv_reduce(&case, fault) {
            Ok((instructions, time)) => {
                println!("  spirv-reduce: to {instructions}, {time:.1?}");
                ours.push((reduction.instructions, reduction.time));
                theirs.push((instructions, time));
            }
            Err(error) => println!("  left out: {error:#}"),
        }
    }
    for (name, results) in [("dissent", ours), ("spirv-reduce", theirs)] {
        let (sizes, times) = (|| results.iter().map(|result| result.0), || results.iter().map(|result| result.1));
        let (median, size, time) = (quantile(sizes(), 0.5)?, sizes().sum::<usize>(), times().sum::<Duration>());
        println!("{name}: {} cases, median {median} instructions, {size} in all, {time:.1?} in all", results.len());
    }
    Ok(())
}

/// With its default limit of 2,500 steps. Its test runs the fault and the reference in one process, which is less
/// than dissent pays for each of its own runs.
fn spirv_reduce(case: &Case, fault: &Fault) -> Result<(usize, Duration)> {
    let folder = tempfile::tempdir()?;
    fs::write(folder.path().join("in.case"), case.to_string())?;
    fs::write(folder.path().join("in.spv"), case.modules[0].to_bytes())?;
    let mut command = Command::new(validator()?.program().with_file_name("spirv-reduce"));
    command
        .current_dir(&folder)
        .args(["--scalar-block-layout", "in.spv", "-o", "out.spv", "--"])
        .arg(env::current_exe()?);
    let started = Instant::now();
    let status =
        command.args(["interesting", "in.case", fault.name]).stdout(Stdio::null()).stderr(Stdio::null()).status()?;
    let time = started.elapsed();
    ensure!(status.success(), "spirv-reduce ended with {status}");
    Ok((Module::from_bytes(&fs::read(folder.path().join("out.spv"))?)?.instruction_count(), time))
}

pub fn interesting(case: &Path, fault: &str, module: &Path) -> Result<()> {
    let mut case: Case = fs::read_to_string(case)?.parse()?;
    case.modules[0] = Module::from_bytes(&fs::read(module)?)?;
    let fault = dissent_lab::fault(fault).context("no such fault")?;
    process::exit(i32::from(case.check().is_err() || !is_spoiled(&case, fault)))
}
