//! The `dissent` command.

mod bugs;
mod config;
mod convert;
mod corpus;
mod coverage;
mod files;
mod fuzz;
mod generate;
mod interrupt;
mod manual;
mod nightly;
mod output;
mod progress;
mod reduce;
mod retest;
mod run;
mod select;
mod serve;
mod sink;
mod targets;
mod token;

use std::{io, path::PathBuf, process::ExitCode};

use anyhow::Result;
use clap::{Parser, Subcommand};
use config::Config;

/// Finds wrong code in SPIR-V compilers.
///
/// Exit status: 0 if nothing diverged, 1 if something did, 2 for bad usage or input, or if nothing was judged.
#[derive(Parser)]
#[command(name = "dissent", version)]
struct Arguments {
    /// More targets, and settings [default: dissent.toml, if there is one]
    #[arg(long, global = true, value_name = "FILE")]
    config: Option<PathBuf>,
    #[command(subcommand)]
    command: Command,
}

#[derive(Subcommand)]
enum Command {
    /// List the drivers and tools that cases can run on
    Targets(targets::Args),
    /// Write generated cases to a folder
    Generate(generate::Args),
    /// Write a module or case in another format
    Convert(convert::Args),
    /// Run files on targets, and compare with what the specification allows
    Run(run::Args),
    /// Shrink a file that a target gets wrong
    Reduce(reduce::Args),
    /// Generate cases, run them, and store the bugs that they find
    Fuzz(fuzz::Args),
    /// List the stored bugs, or export one
    Bugs(bugs::Args),
    /// Serve the dashboard and the API
    Serve(serve::Args),
    /// Export the stored repros, or replay some
    #[command(subcommand)]
    Corpus(corpus::Command),
    /// Run the stored bugs on today's builds, to see which are fixed and which are back
    Retest(retest::Args),
    /// Retest, replay and fuzz; exit 1 only for something new or regressed
    Nightly(nightly::Args),
    /// Create, list and revoke the server's tokens
    Token(token::Args),
    /// Show which instructions are generated, interpreted and run
    Coverage(coverage::Args),
    /// Print completions for a shell
    Completions { shell: clap_complete::Shell },
    /// Print the manual page
    Man,
}

/// How a command ends, as its exit status.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Status {
    Clean = 0,
    Diverged = 1,
    /// Bad usage or input, or nothing was judged.
    Trouble = 2,
    /// Tells `git bisect run` to skip this commit.
    Skip = 125,
    /// Tells `git bisect run` to give up.
    Abort = 255,
}

impl Status {
    pub fn of(diverged: bool, judged: bool) -> Self {
        match (diverged, judged) {
            (true, _) => Self::Diverged,
            (false, true) => Self::Clean,
            (false, false) => Self::Trouble,
        }
    }
}

fn main() -> ExitCode {
    dissent_targets::serve_if_worker();
    let status = dispatch(Arguments::parse()).unwrap_or_else(|error| {
        if error.downcast_ref::<io::Error>().is_none_or(|error| error.kind() != io::ErrorKind::BrokenPipe) {
            eprintln!("error: {error:#}");
        }
        Status::Trouble
    });
    ExitCode::from(status as u8)
}

fn dispatch(arguments: Arguments) -> Result<Status> {
    let config = Config::load(arguments.config.as_deref())?;
    match arguments.command {
        Command::Targets(args) => targets::main(&args, &config),
        Command::Generate(args) => generate::main(&args, &config),
        Command::Convert(args) => convert::main(&args, &config),
        Command::Run(args) => run::main(&args, &config),
        Command::Reduce(args) => reduce::main(&args, &config),
        Command::Fuzz(args) => fuzz::main(&args, &config),
        Command::Bugs(args) => bugs::main(&args),
        Command::Serve(args) => serve::main(&args),
        Command::Corpus(command) => corpus::main(&command, &config),
        Command::Retest(args) => retest::main(&args, &config),
        Command::Nightly(args) => nightly::main(&args, &config),
        Command::Token(args) => token::main(&args),
        Command::Coverage(args) => coverage::main(&args, &config),
        Command::Completions { shell } => manual::completions(shell),
        Command::Man => manual::page(),
    }
}
