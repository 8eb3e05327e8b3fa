//! `dissent coverage`.

use std::collections::{BTreeMap, BTreeSet};

use anyhow::Result;
use dissent_campaign::{Plan, Subject, coverage};
use dissent_case::Opcode;
use indicatif::ProgressBar;
use serde_json::json;

use crate::{
    Status,
    config::Config,
    generate::Shape,
    output,
    select::{self, TargetArgs},
};

/// Each number counts cases. The `llvm` targets are the JIT.
#[derive(clap::Args)]
pub struct Args {
    #[arg(long, default_value_t = 100, value_name = "K")]
    cases: u64,
    #[arg(long, default_value_t = 0, value_name = "N")]
    seed: u64,
    #[command(flatten)]
    shape: Shape,
    #[command(flatten)]
    targets: TargetArgs,
    /// Print JSON Lines
    #[arg(long)]
    json: bool,
}

pub fn main(args: &Args, config: &Config) -> Result<Status> {
    let mut subjects = args.targets.subjects(config)?;
    subjects.retain(|subject| !matches!(subject, Subject::Reference));
    let Shape { profile, size } = args.shape;
    let plan = Plan {
        profile,
        size,
        cases: Some(args.cases),
        limit: args.targets.limit(),
        ..Plan::new(subjects, args.seed, select::validator())
    };
    let bar = ProgressBar::new(args.cases);
    let rows = coverage::measure(&plan, &|| bar.inc(1))?;
    bar.finish_and_clear();

    let names: Vec<&str> = plan.subjects.iter().map(|subject| subject.build().name.as_str()).collect();
    let header = ["set", "opcode", "type", "generated", "interpreted"].iter().chain(&names);
    let mut table = vec![header.map(ToString::to_string).collect()];
    for ((opcode, scalar), row) in &rows {
        if args.json {
            let targets: BTreeMap<_, _> = names.iter().zip(&row.run).collect();
            output::json(&json!({
                "set": set(*opcode), "opcode": opcode.to_string(), "type": scalar,
                "generated": row.generated, "interpreted": row.interpreted, "targets": targets,
            }))?;
        }
        let key =
            [set(*opcode).to_owned(), opcode.to_string(), scalar.map_or("-".to_owned(), |scalar| scalar.to_string())];
        table.push(
            key.into_iter()
                .chain([row.generated, row.interpreted].iter().chain(&row.run).map(u64::to_string))
                .collect(),
        );
    }
    if !args.json {
        let opcodes: BTreeSet<Opcode> =
            rows.iter().filter(|(_, row)| row.interpreted > 0).map(|((opcode, _), _)| *opcode).collect();
        let total = |name| format!("{} {name}", opcodes.iter().filter(|&&opcode| set(opcode) == name).count());
        let totals = ["core", "GLSL.std.450", "OpenCL.std"].map(total).join(", ");
        output::line(format_args!("{}\n\nExecuted in function bodies: {totals}.", output::table(&table)))?;
    }
    Ok(Status::of(false, !rows.is_empty()))
}

fn set(opcode: Opcode) -> &'static str {
    match opcode {
        Opcode::Core(_) => "core",
        Opcode::Glsl(_) => "GLSL.std.450",
        Opcode::OpenCl(_) => "OpenCL.std",
    }
}
