//! `dissent reduce`.

use std::{
    ffi::OsString,
    os::unix::process::CommandExt,
    path::PathBuf,
    process::{Command, Stdio},
    sync::atomic::Ordering::Relaxed,
    time::{Duration, Instant},
};

use anyhow::{Context, Result, bail, ensure};
use dissent_campaign::{Budget, Judge, Subject, identify, shrink};
use dissent_case::{Allowed, Case, Step, Verdict};
use dissent_formats::Input;
use dissent_reducer::{Answer, Options};
use dissent_targets::Validator;
use serde::Serialize;

use crate::{
    Status,
    config::Config,
    files::{self, Format},
    interrupt, output,
    select::{self, TargetArgs},
};

const NO_VALIDATOR: &str = "reducing needs spirv-val, to keep every step valid; install spirv-tools";

/// Exits with 0 once OUT is written, and with 2 if the file shows no bug. Ctrl-C keeps the best result so far.
#[derive(clap::Args)]
#[command(mut_arg("patterns", |arg| arg.help("The target that gets the file wrong").required_unless_present("script")))]
pub struct Args {
    file: PathBuf,
    /// Its extension chooses the format, as for `convert`
    #[arg(short, long, value_name = "OUT")]
    out: PathBuf,
    #[command(flatten)]
    targets: TargetArgs,
    /// Stop after this long, with the best result so far
    #[arg(long, default_value = "10m", value_parser = select::duration)]
    time: Duration,
    /// For the inputs that a bare module is given
    #[arg(long, default_value_t = 0, value_name = "N")]
    seed: u64,
    /// Print JSON Lines
    #[arg(long)]
    json: bool,
    /// In place of a target: a command that is given a .spv file as its last argument, and exits with 0 if that is
    /// still interesting
    #[arg(last = true, conflicts_with = "patterns")]
    script: Vec<OsString>,
}

#[derive(Serialize)]
struct Line {
    instructions_before: usize,
    instructions_after: usize,
    target_runs: u64,
    /// Whether no step was left to try.
    finished: bool,
    #[serde(skip_serializing_if = "Option::is_none")]
    title: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    signature: Option<String>,
}

pub fn main(args: &Args, config: &Config) -> Result<Status> {
    let format = Format::of(&args.out)?;
    let folder = std::path::absolute(&args.out)?.with_file_name("");
    ensure!(folder.is_dir(), "cannot write {}: there is no folder {}", args.out.display(), folder.display());
    let (input, interrupted) = (files::read(&args.file)?, interrupt::flag()?);
    let budget = Budget { time: args.time, stop: &|| interrupted.load(Relaxed) };
    let (case, line) = match args.targets.single(config)? {
        Some(judge) => against_target(judge, &files::to_case(input, &args.file, args.seed)?, budget),
        None => against_script(args, input, budget),
    }
    .with_context(|| args.file.display().to_string())?;
    let bytes = format.case(&case).or_else(|error| {
        let spare = args.out.with_added_extension("case");
        files::save(&spare, &Format::Case.case(&case)?)?;
        Err(error.context(format!("the result is kept in {}", spare.display())))
    })?;
    files::save(&args.out, &bytes)?;
    if args.json {
        output::json(&line)?;
    } else {
        line.title.iter().try_for_each(output::line)?;
        let Line { instructions_before: before, instructions_after: after, target_runs: runs, .. } = line;
        let cut = if line.finished { "" } else { ", stopped early" };
        output::line(format_args!("{before} instructions to {after} in {runs} runs{cut}: {}", args.out.display()))?;
    }
    Ok(Status::Clean)
}

fn against_target(mut judge: Judge, case: &Case, budget: Budget) -> Result<(Case, Line)> {
    let name = judge.subject().build().name.clone();
    ensure!(
        !matches!(judge.subject(), Subject::Reference),
        "the reference is the judge; choose the target that is wrong"
    );
    ensure!(judge.validator().is_some(), NO_VALIDATOR);
    let judgement = judge.judge_twice(case)?;
    if !judgement.verdict.is_divergence() || judgement.verdict == Verdict::Flaky {
        let reason = if judgement.detail.is_empty() { String::new() } else { format!(" ({})", judgement.detail) };
        bail!("there is nothing to reduce: the verdict on {name} is `{}`{reason}", judgement.verdict);
    }
    eprintln!("{name}: {}; reducing {} instructions", judgement.verdict, case.instruction_count());
    let shrunk = shrink(&mut judge, case, &judgement, budget)?;
    let identity = shrunk.finished.then(|| identify(&judge, &shrunk.case, &shrunk.judgement));
    let (title, signature) = identity.map(|identity| (identity.title, identity.signature)).unzip();
    let line = Line { title, signature, ..Line::new(case, &shrunk.case, judge.runs(), shrunk.finished) };
    Ok((shrunk.judgement.pinned(&shrunk.case), line))
}

fn against_script(args: &Args, input: Input, budget: Budget) -> Result<(Case, Line)> {
    let (validator, folder) = (Validator::find().context(NO_VALIDATOR)?, tempfile::tempdir()?);
    let case = files::to_case(input, &args.file, args.seed)?;
    let mut runs = 0;
    let mut is_interesting = |case: &Case| -> Result<bool> {
        let (path, bytes) = (folder.path().join("candidate.spv"), Format::Spv.case(case)?);
        if validator.check(case, &bytes).is_err_and(|invalid| !invalid.too_new()) {
            return Ok(false);
        }
        files::save(&path, &bytes)?;
        runs += 1;
        let mut command = Command::new(&args.script[0]);
        // In a group of its own, Ctrl-C does not pass for the script's answer.
        command
            .args(&args.script[1..])
            .arg(&path)
            .stdin(Stdio::null())
            .stdout(Stdio::null())
            .stderr(Stdio::null())
            .process_group(0);
        Ok(command.status().with_context(|| format!("cannot run {}", args.script[0].display()))?.success())
    };
    let mut parts = (0..case.modules.len()).map(|module| {
        let runs_it = |step: &&Step| step.pipeline().is_none_or(|pipeline| case[pipeline].module.0 == module);
        dissent_reducer::with_steps(&case, case.steps.iter().filter(runs_it).cloned().collect())
    });
    let found = parts.find_map(|part| is_interesting(&part).map(|is| is.then_some(part)).transpose());
    let case = found
        .context("there is nothing to reduce: the module is not valid, or the script does not exit with 0 on it")??;
    let (started, mut failure) = (Instant::now(), None);
    let mut predicate = |candidate: &Case, _: &Allowed| match candidate.modules.len() {
        1 => match is_interesting(candidate) {
            Ok(true) => Answer::Fails(Vec::new()),
            Ok(false) => Answer::Passes,
            Err(error) => {
                failure = Some(error);
                Answer::Stop
            }
        },
        _ => Answer::Passes,
    };
    let device = Subject::Reference.device_for(&case).context("the reference runs every kind of case")?;
    let options =
        Options { device: &device, keep_interface: true, stop: &|| started.elapsed() > budget.time || (budget.stop)() };
    let reduced =
        dissent_reducer::reduce(&case, &[], options, &mut predicate).context("only a defined case can be reduced")?;
    failure.iter().for_each(|error| eprintln!("warning: {error:#}"));
    let line = Line::new(&case, &reduced.case, runs, reduced.finished);
    Ok((reduced.case, line))
}

impl Line {
    fn new(before: &Case, after: &Case, target_runs: u64, finished: bool) -> Self {
        let (instructions_before, instructions_after) = (before.instruction_count(), after.instruction_count());
        Self { instructions_before, instructions_after, target_runs, finished, title: None, signature: None }
    }
}
