//! A SPIR-V to SPIR-V tool with bugs of one's choice, to configure as a target of kind `tool`.

use std::{fs, path::PathBuf, process, thread};

use anyhow::{Context, Result};
use clap::Parser;
use dissent_case::Module;
use dissent_lab::{Effect, FAULTS, Fault, HOSTILE, Hostile};

/// Copies a SPIR-V binary, with planted faults and legal but hostile changes.
#[derive(Parser)]
struct Arguments {
    /// A bug to plant; may be repeated
    #[arg(long = "fault", value_name = "NAME", value_parser = |name: &str| dissent_lab::fault(name).ok_or(UNKNOWN))]
    faults: Vec<&'static Fault>,
    /// A legal change to make, after the faults; may be repeated
    #[arg(long, value_name = "NAME", value_parser = |name: &str| dissent_lab::hostile(name).ok_or(UNKNOWN))]
    hostile: Vec<&'static Hostile>,
    /// Print the faults and hostile changes
    #[arg(long, exclusive = true)]
    list: bool,
    #[arg(value_name = "IN", required = true)]
    input: Option<PathBuf>,
    #[arg(value_name = "OUT", required = true)]
    output: Option<PathBuf>,
}

const UNKNOWN: &str = "no such name; --list prints them";

fn main() -> Result<()> {
    let arguments = Arguments::parse();
    let (Some(input), Some(output)) = (arguments.input, arguments.output) else {
        list();
        return Ok(());
    };
    let bytes = fs::read(&input).with_context(|| format!("cannot read {}", input.display()))?;
    let mut module = Module::from_bytes(&bytes).with_context(|| format!("{} is no SPIR-V binary", input.display()))?;
    for fault in arguments.faults {
        match (fault.apply(&mut module), fault.effect) {
            (true, Effect::Crashes) => {
                eprintln!("planted-tool: {}.cpp:1: run: Assertion `{}' failed.", fault.name, fault.name);
                process::abort();
            }
            (true, Effect::Hangs) => loop {
                thread::park();
            },
            _ => {}
        }
    }
    for change in arguments.hostile {
        change.apply(&mut module);
    }
    fs::write(&output, module.to_bytes()).with_context(|| format!("cannot write {}", output.display()))
}

fn list() {
    for fault in FAULTS.iter() {
        let needs = if fault.needs_shape { "shape" } else { "opcode" };
        println!("fault\t{}\t{}\t{needs}\t{}", fault.name, fault.api, fault.models);
    }
    for change in HOSTILE {
        println!("hostile\t{}\t{}", change.name, change.does);
    }
}
