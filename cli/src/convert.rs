//! `dissent convert`.

use std::path::PathBuf;

use anyhow::{Context, Result};
use dissent_formats::Input;

use crate::{
    Status,
    config::Config,
    files::{self, Format},
    select::TargetArgs,
};

#[derive(clap::Args)]
#[command(mut_arg("patterns", |arg| arg.help("Write the case as this target sees it: lowered, and with its subgroup size")))]
pub struct Args {
    file: PathBuf,
    /// Its extension chooses the format: .case, .spv, .spvasm, .amber, .c or .ll
    #[arg(short, long, value_name = "OUT")]
    out: PathBuf,
    /// For the inputs that a bare module is given
    #[arg(long, default_value_t = 0, value_name = "N")]
    seed: u64,
    /// Which of a case's modules goes into a .spv or .spvasm file, from 0
    #[arg(long, value_name = "N")]
    module: Option<usize>,
    #[command(flatten)]
    targets: TargetArgs,
}

pub fn main(args: &Args, config: &Config) -> Result<Status> {
    let (format, input, judge) = (Format::of(&args.out)?, files::read(&args.file)?, args.targets.single(config)?);
    if let (Input::Module(module), None) = (&input, &judge)
        && let Some(bytes) = format.module(module)
    {
        files::save(&args.out, &bytes)?;
        return Ok(Status::Clean);
    }
    let is_bare = matches!(input, Input::Module(_));
    let mut case = files::to_case(input, &args.file, args.seed)?;
    case.notes.iter().filter(|_| is_bare).for_each(|note| eprintln!("{note}"));
    if let Some(mut judge) = judge {
        case = files::as_seen_by(&mut judge, &case)?;
    }
    let bytes = match args.module {
        Some(position) => {
            let module =
                case.modules.get(position).with_context(|| format!("the case has {} modules", case.modules.len()))?;
            format.module(module).context("--module goes with .spv and .spvasm")?
        }
        None => format.case(&case).with_context(|| args.file.display().to_string())?,
    };
    files::save(&args.out, &bytes)?;
    Ok(Status::Clean)
}
