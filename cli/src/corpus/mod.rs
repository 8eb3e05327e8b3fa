//! `dissent corpus`.

mod baseline;
mod junit;
mod replay;
mod source;

use std::{
    fs,
    io::{BufWriter, Seek},
    path::{Path, PathBuf},
};

use anyhow::{Context, Result, ensure};
pub use baseline::Baseline;
pub use replay::{Line, Replay};
pub use source::Corpus;

use crate::{Status, bugs::FilterArgs, config::Config, files, interrupt, output, select::TargetArgs, sink::StoreArgs};

#[derive(clap::Subcommand)]
pub enum Command {
    /// Write the repros of the open and the fixed bugs to an archive
    Export(ExportArgs),
    /// Run an archive or a folder of repros
    Replay(ReplayArgs),
}

#[derive(clap::Args)]
pub struct ExportArgs {
    #[arg(long, short, value_name = "FILE.tar.gz")]
    out: PathBuf,
    #[command(flatten)]
    filter: FilterArgs,
    #[command(flatten)]
    store: StoreArgs,
}

#[derive(clap::Args)]
pub struct ReplayArgs {
    /// An archive from `corpus export`, or a folder of .case, .amber, .spv and .spvasm files
    path: PathBuf,
    #[command(flatten)]
    targets: TargetArgs,
    /// Failures that are known, and do not count: lines of `FILE TARGET [VERDICT]`, with globs
    #[arg(long, value_name = "FILE")]
    baseline: Option<PathBuf>,
    /// Write this run's failures as a baseline
    #[arg(long, value_name = "FILE")]
    write_baseline: Option<PathBuf>,
    /// Write the results as JUnit XML
    #[arg(long, value_name = "FILE")]
    junit: Option<PathBuf>,
    /// Print JSON Lines
    #[arg(long)]
    json: bool,
}

pub fn main(command: &Command, config: &Config) -> Result<Status> {
    match command {
        Command::Export(args) => export(args),
        Command::Replay(args) => replay(args, config),
    }
}

/// An archive that was there before stays until the new one is whole.
fn export(args: &ExportArgs) -> Result<Status> {
    let tracker = args.store.open()?;
    let failed = || format!("cannot write {}", args.out.display());
    let folder = args.out.parent().unwrap_or(Path::new("."));
    let permissions = std::os::unix::fs::PermissionsExt::from_mode(0o666);
    let mut file = tempfile::Builder::new().permissions(permissions).tempfile_in(folder).with_context(failed)?;
    let mut out = BufWriter::new(file.as_file_mut());
    tracker.write_corpus(&args.filter.query(), &mut out).with_context(failed)?;
    out.into_inner().map_err(|error| error.into_error()).with_context(failed)?.rewind()?;
    let count = dissent_service::corpus::check(&mut file)?;
    fs::rename(file.path(), &args.out).with_context(failed)?;
    eprintln!("{} holds {count} repro{}.", args.out.display(), if count == 1 { "" } else { "s" });
    Ok(Status::Clean)
}

fn replay(args: &ReplayArgs, config: &Config) -> Result<Status> {
    let (corpus, baseline) = (Corpus::open(&args.path)?, Baseline::load(args.baseline.as_deref())?);
    let mut judges = args.targets.judges(&args.targets.tested(config)?);
    let mut print = |line: &Line| match args.json {
        true => output::json(line),
        false => line.remark().map_or(Ok(()), output::line),
    };
    let replay = Replay::run(&corpus, &mut judges, &baseline, &interrupt::flag()?, &mut print)?;
    ensure!(replay.is_whole, "the replay was interrupted");
    if let Some(path) = &args.junit {
        files::save(path, junit::write(&replay).as_bytes())?;
    }
    if let Some(path) = &args.write_baseline {
        files::save(path, baseline::write(&replay.lines).as_bytes())?;
    }
    eprintln!("{replay}.");
    Ok(replay.status())
}
