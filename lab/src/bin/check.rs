//! The long checks of dissent itself; `docs/checks.md` gives their methods.

use std::{collections::BTreeMap, path::PathBuf, process::ExitCode};

use anyhow::{Context, Result};
use clap::Parser;
use dissent_case::Api;
use dissent_generator::Profile;
use dissent_lab::{
    Effect, FAULTS, Fault,
    checks::{
        Cases, Failure, hostile, lowering,
        modules::{self, Fate},
        planted,
    },
};
use dissent_targets::Validator;

/// Checks dissent itself on generated cases. Exits with 1 if the check fails.
#[derive(Parser)]
enum Check {
    /// Count the cases that it takes to find each planted fault: OpenCL's for that profile, otherwise Vulkan's
    Planted {
        #[command(flatten)]
        cases: Cases,
        /// Look only for this fault; may be repeated
        #[arg(long = "fault", value_name = "NAME", value_parser = |name: &str| dissent_lab::fault(name).ok_or("no such fault"))]
        faults: Vec<&'static Fault>,
    },
    /// Make legal but hostile changes, and see that neither the reference nor the JIT objects
    Hostile {
        #[command(flatten)]
        cases: Cases,
        /// Also give each changed module to spirv-val
        #[arg(long)]
        validate: bool,
    },
    /// Lower long vectors, partitioned operations and QCOM gathers, and see that the meaning stays
    Lowering(Cases),
    /// Build a harness around bare modules, rewrite them, and see that they stay valid
    Modules {
        #[arg(required = true)]
        files: Vec<PathBuf>,
    },
}

/// The share of planted miscompilations that must be found, in percent.
const ENOUGH: usize = 95;

fn main() -> Result<ExitCode> {
    dissent_targets::serve_if_worker();
    let check = Check::parse();
    let validator = Validator::find().context("spirv-val is not installed")?;
    let passed = match check {
        Check::Planted { cases, faults } => find_planted(&cases, faults, &validator)?,
        Check::Hostile { cases, validate } => {
            let report = hostile::run(&cases, &mut hostile::jit()?, validate.then_some(&validator))?;
            report.altered.iter().for_each(|(name, count)| println!("{name:24} altered {count} cases"));
            println!("{} altered cases ran on the JIT, with {} values compared", report.executed, report.values);
            list(&report.failures)
        }
        Check::Lowering(cases) => {
            let report = lowering::run(&cases, &validator)?;
            report.lowered.iter().for_each(|(capability, count)| println!("{capability:32} in {count} cases"));
            println!("{} values are checked before lowering, and {} after", report.checked[0], report.checked[1]);
            list(&report.failures)
        }
        Check::Modules { files } => harness_each(&files, &validator)?,
    };
    Ok(if passed { ExitCode::SUCCESS } else { ExitCode::FAILURE })
}

fn find_planted(cases: &Cases, mut faults: Vec<&'static Fault>, validator: &Validator) -> Result<bool> {
    if faults.is_empty() {
        let api = if cases.profile == Profile::OpenCl { Api::OpenCl } else { Api::Vulkan };
        faults.extend(FAULTS.iter().filter(|fault| fault.api == api && fault.effect == Effect::Miscompiles));
    }
    let mut report = planted::run(cases, &faults, validator)?;
    report.searches.sort_by_key(|search| search.found_after.unwrap_or(u64::MAX));
    for search in &report.searches {
        let result = search.found_after.map_or("missed".to_owned(), |count| format!("found by case {count}"));
        println!("{:32} {result:20} triggered by {}", search.fault.name, search.triggered);
    }
    let found: Vec<_> = report.searches.iter().filter_map(|search| Some((search.fault, search.found_after?))).collect();
    let shaped = |faults: &mut dyn Iterator<Item = &Fault>| faults.filter(|fault| fault.needs_shape).count();
    println!(
        "found {} of {} faults, and {} of the {} that need a chain, an edge constant or a shape of control flow",
        found.len(),
        faults.len(),
        shaped(&mut found.iter().map(|pair| pair.0)),
        shaped(&mut faults.iter().copied()),
    );
    if let Some((_, median)) = found.get(faults.len() / 2) {
        println!("the median fault took {median} cases");
    }
    Ok(list(&report.failures) && found.len() * 100 >= faults.len() * ENOUGH)
}

fn harness_each(files: &[PathBuf], validator: &Validator) -> Result<bool> {
    let mut counts: BTreeMap<&str, usize> = BTreeMap::new();
    for file in files {
        let (kind, detail) = match modules::run(file, validator)? {
            None => continue,
            Some(Fate::Judged(values)) => ("judged", format!("{values} values")),
            Some(Fate::Stopped(stop)) => ("not judged", stop.to_string()),
            Some(Fate::Refused(reason)) => ("refused", reason),
            Some(Fate::Invalid) => ("invalid as it came", String::new()),
            Some(Fate::Broken(problem)) => ("broken", problem),
        };
        println!("{}\t{kind}\t{detail}", file.display());
        *counts.entry(kind).or_default() += 1;
    }
    counts.iter().for_each(|(kind, count)| println!("{count} {kind}"));
    Ok(!counts.contains_key("broken"))
}

/// Says whether there are none.
fn list(failures: &[Failure]) -> bool {
    failures.iter().for_each(|Failure { seed, problem }| println!("seed {seed}: {problem}"));
    println!("{} failures", failures.len());
    failures.is_empty()
}
