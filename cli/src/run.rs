//! `dissent run`.

use std::path::{Path, PathBuf};

use anyhow::Result;
use dissent_campaign::{Judge, Judgement, Subject, compared_values};
use dissent_case::{Case, Verdict, report::ComparedValue};
use dissent_formats::Input;
use rayon::prelude::*;
use serde::Serialize;

use crate::{
    Status,
    config::Config,
    files,
    output::{self, row},
    select::TargetArgs,
};

/// How many differing values and frames are shown for one target.
const SHOWN: usize = 8;

#[derive(clap::Args)]
pub struct Args {
    /// SPIR-V binary or assembly, a glslang listing, .spt text, GLSL, AmberScript or a .case
    #[arg(required = true, value_name = "FILE")]
    files: Vec<PathBuf>,
    #[command(flatten)]
    targets: TargetArgs,
    /// For the inputs that a bare module is given
    #[arg(long, default_value_t = 0, value_name = "N")]
    seed: u64,
    /// For `git bisect run`: exit 125 where the case cannot be judged, and 255 for a bad file
    #[arg(long, requires = "patterns")]
    bisect: bool,
    /// Print JSON Lines
    #[arg(long)]
    json: bool,
}

#[derive(Serialize)]
struct Line {
    file: String,
    target: String,
    verdict: Verdict,
    checked: usize,
    #[serde(skip_serializing_if = "String::is_empty")]
    detail: String,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    notes: Vec<String>,
    /// How many values differ, and the first of them.
    wrong: usize,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    differences: Vec<ComparedValue>,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    backtrace: Vec<String>,
    /// The reference alone, with no expectation to meet, proves nothing unless it was asked for.
    #[serde(skip)]
    counts: bool,
}

pub fn main(args: &Args, config: &Config) -> Result<Status> {
    let subjects = match args.targets.subjects(config) {
        // At this commit the driver may not load at all.
        Err(error) if args.bisect => {
            eprintln!("error: {error:#}");
            return Ok(Status::Skip);
        }
        subjects => subjects?,
    };
    let mut judges = args.targets.judges(&subjects);
    let (mut verdicts, mut has_bad_file, mut has_failure) = (Vec::new(), false, false);
    for path in &args.files {
        let results = match run_file(args, path, &mut judges) {
            Ok(results) => results,
            Err(error) => {
                eprintln!("error: {error:#}");
                has_bad_file = true;
                continue;
            }
        };
        let mut report = |error: &anyhow::Error| {
            eprintln!("error: {}: {error:#}", path.display());
            has_failure = true;
        };
        let lines: Vec<Line> = results.into_iter().filter_map(|result| result.inspect_err(&mut report).ok()).collect();
        if args.json { lines.iter().try_for_each(output::json) } else { print(path, &lines) }?;
        verdicts.extend(lines.iter().filter(|line| line.counts).map(|line| line.verdict));
    }
    let any = |chosen: fn(Verdict) -> bool| verdicts.iter().copied().any(chosen);
    let status = Status::of(any(Verdict::is_divergence), any(Verdict::is_judged));
    if status == Status::Trouble && !has_bad_file {
        eprintln!("error: no target judged anything");
    }
    Ok(match (args.bisect, status) {
        (true, _) if has_bad_file => Status::Abort,
        (true, _) if has_failure || status == Status::Trouble || verdicts.contains(&Verdict::Flaky) => Status::Skip,
        (false, _) if has_bad_file => Status::Trouble,
        (false, Status::Clean) if has_failure => Status::Trouble,
        _ => status,
    })
}

fn run_file(args: &Args, path: &Path, judges: &mut [Judge]) -> Result<Vec<Result<Line>>> {
    let input = match files::read(path) {
        Err(error) if error.downcast_ref().is_some_and(dissent_formats::Error::is_unsupported) => {
            let judgement = Judgement::new(Verdict::Unsupported, error.root_cause().to_string());
            return Ok(judges.iter().map(|judge| Ok(Line::new(path, judge, &Case::default(), &judgement))).collect());
        }
        input => input?,
    };
    let is_bare = matches!(input, Input::Module(_));
    let case = files::to_case(input, path, args.seed)?;
    case.notes.iter().filter(|_| is_bare).for_each(|note| eprintln!("{}: {note}", path.display()));
    let judged = |judge: &mut Judge| {
        let judgement = judge.judge_twice(&case)?;
        let is_idle = matches!(judge.subject(), Subject::Reference)
            && case.expectations.is_empty()
            && !args.targets.names_reference();
        Ok(Line { counts: !is_idle, ..Line::new(path, judge, &case, &judgement) })
    };
    Ok(judges.par_iter_mut().with_max_len(1).map(judged).collect())
}

impl Line {
    fn new(path: &Path, judge: &Judge, case: &Case, judgement: &Judgement) -> Self {
        let seen = judgement.seen(case);
        let lowerings = seen.notes.iter().filter(|note| !case.notes.contains(note));
        Self {
            file: path.display().to_string(),
            target: judge.subject().build().name.clone(),
            verdict: judgement.verdict,
            checked: judgement.checked,
            detail: judgement.detail.clone(),
            notes: lowerings.chain(&judgement.allowed.assumptions).cloned().collect(),
            wrong: judgement.wrong.len(),
            differences: compared_values(seen, judgement).into_iter().filter(|value| value.wrong).take(SHOWN).collect(),
            backtrace: judgement.crash.iter().flat_map(|crash| &crash.frames).take(SHOWN).cloned().collect(),
            counts: true,
        }
    }
}

fn print(path: &Path, lines: &[Line]) -> std::io::Result<()> {
    let mut notes: Vec<&String> = Vec::new();
    let mut rows = vec![row([&"target", &"verdict", &"checked"])];
    for line in lines {
        let mut remark = match line.wrong {
            wrong @ 1.. if line.detail.is_empty() => format!("{wrong} differ"),
            _ => line.detail.lines().next().unwrap_or_default().to_owned(),
        };
        for note in &line.notes {
            notes.extend((!notes.contains(&note)).then_some(note));
            remark += &format!(" [{}]", notes.iter().take_while(|known| **known != note).count() + 1);
        }
        rows.push(row([&line.target, &line.verdict, &line.checked, &remark.trim()]));
    }
    output::line(format_args!("{}\n{}", path.display(), output::table(&rows)))?;
    notes.iter().zip(1..).try_for_each(|(note, number)| output::line(format_args!("[{number}] {note}")))?;
    for line in lines.iter().filter(|line| line.verdict.is_divergence()) {
        if !line.differences.is_empty() {
            output::line(format_args!(
                "\n{}: the first differing values\n{}",
                line.target,
                differences(&line.differences)
            ))?;
        } else if !line.backtrace.is_empty() || line.detail.lines().count() > 1 {
            output::line(format_args!("\n{}: {}", line.target, line.detail.trim_end()))?;
            line.backtrace.iter().try_for_each(|frame| output::line(format_args!("  in {frame}")))?;
        }
    }
    output::line("")
}

fn differences(values: &[ComparedValue]) -> String {
    let known = |number: Option<u32>| number.map_or("-".to_owned(), |number| number.to_string());
    let mut rows = vec![row([&"resource", &"offset", &"step", &"invocation", &"type", &"allowed", &"actual"])];
    rows.extend(values.iter().map(|v| {
        row([&v.resource, &v.offset, &known(v.step), &known(v.invocation), &v.scalar, &v.allowed, &v.actual])
    }));
    output::table(&rows)
}
