//! Measures how much of the language generated cases reach, how much of them is alive, and how fast they are made.

use std::{collections::BTreeSet, path::PathBuf};

use anyhow::{Context, Result};
use clap::Parser;
use dissent_case::{Index, Opcode};
use dissent_formats::Input;
use dissent_generator::Config;
use dissent_lab::checks::{
    Cases,
    liveness::{self, Reach},
};
use dissent_targets::{Worker, discover};
use rustix::time::{ClockId, clock_gettime};

#[derive(Parser)]
enum Command {
    /// Count the opcodes, and those whose results reach a checked output
    Opcodes {
        #[command(flatten)]
        cases: Cases,
        /// Also list the opcodes of these modules that no case has
        files: Vec<PathBuf>,
    },
    /// Measure the share of instructions that survive the newest `spirv-opt -O`
    Survival(Cases),
    /// Measure the instructions generated in a CPU-second
    Speed(Cases),
}

fn main() -> Result<()> {
    dissent_targets::serve_if_worker();
    match Command::parse() {
        Command::Opcodes { cases, files } => opcodes(&cases, &files),
        Command::Survival(cases) => survival(&cases),
        Command::Speed(cases) => {
            speed(&cases);
            Ok(())
        }
    }
}

fn names<'a>(opcodes: impl Iterator<Item = &'a Opcode>) -> String {
    Some(opcodes.map(Opcode::to_string).collect::<Vec<_>>().join(" "))
        .filter(|names| !names.is_empty())
        .unwrap_or("none".into())
}

fn opcodes(cases: &Cases, files: &[PathBuf]) -> Result<()> {
    let reach = liveness::opcodes(cases);
    let set_of = |opcode: &Opcode| match opcode {
        Opcode::Core(_) => "core",
        Opcode::Glsl(_) => "GLSL.std.450",
        Opcode::OpenCl(_) => "OpenCL.std",
    };
    for set in ["core", "GLSL.std.450", "OpenCL.std"] {
        let at = |level| {
            reach.iter().filter(move |&(opcode, &reached)| set_of(opcode) == set && reached == level).map(|row| row.0)
        };
        let [unproven, present, checked] =
            [Reach::Unproven, Reach::Present, Reach::Checked].map(|level| at(level).count());
        println!(
            "{set}: {} appear; {checked} reach a checked output; {present} compute nothing",
            unproven + present + checked
        );
        println!("  not seen to reach one: {}", names(at(Reach::Unproven)));
    }
    for file in files {
        let modules = match dissent_formats::read_file(file).with_context(|| file.display().to_string())? {
            Input::Case(case) => case.modules,
            Input::Module(module) => vec![module],
        };
        let mut missing = BTreeSet::new();
        for module in &modules {
            let index = Index::new(module);
            missing.extend(
                module.insts().map(|inst| Opcode::of(inst, &index)).filter(|opcode| !reach.contains_key(opcode)),
            );
        }
        println!("{}: not generated: {}", file.display(), names(missing.iter()));
    }
    Ok(())
}

fn survival(cases: &Cases) -> Result<()> {
    let target =
        discover(&[], &|name| name.starts_with("spirv-opt"))?.targets.pop().context("spirv-opt is not installed")?;
    let shares = liveness::survival(cases, &mut Worker::new(&target))?;
    let [low, median, high] = [1, 2, 3].map(|quarter| 100.0 * shares[shares.len() * quarter / 4]);
    println!(
        "{} took {} cases; a median of {median:.0}% of instructions survives (quartiles {low:.0}% and {high:.0}%)",
        target.build.name,
        shares.len()
    );
    Ok(())
}

fn speed(cases: &Cases) {
    let seconds = || {
        let time = clock_gettime(ClockId::ThreadCPUTime);
        time.tv_sec as f64 + time.tv_nsec as f64 / 1e9
    };
    let (config, start) = (Config { profile: cases.profile, size: cases.size, ..Config::default() }, seconds());
    let instructions: usize = (cases.seed..)
        .take(cases.count as usize)
        .map(|seed| dissent_generator::from_seed(seed, &config).instruction_count())
        .sum();
    println!(
        "{instructions} instructions, with their inputs; {:.2} million a CPU-second",
        instructions as f64 / (seconds() - start) / 1e6
    );
}
