//! Runs each file of a corpus on each target.

use std::{
    fmt, io,
    sync::{
        Arc,
        atomic::{AtomicBool, Ordering::Relaxed},
    },
    time::Instant,
};

use anyhow::Result;
use dissent_campaign::{Judge, Judgement, compared_values};
use dissent_case::{Case, Verdict};
use rayon::prelude::*;
use serde::Serialize;

use super::{Baseline, Corpus, source::Entry};
use crate::Status;

#[derive(Default)]
pub struct Replay {
    pub lines: Vec<Line>,
    /// The files that could not be read or run: each one's name, and why.
    pub errors: Vec<(String, String)>,
    pub is_whole: bool,
}

/// One file on one target.
#[derive(Serialize)]
pub struct Line {
    file: String,
    #[serde(skip)]
    pub name: String,
    pub target: String,
    pub verdict: Verdict,
    checked: usize,
    /// Whether the baseline lists it.
    pub known: bool,
    pub detail: String,
    pub seconds: f64,
}

impl Replay {
    pub fn run(
        corpus: &Corpus,
        judges: &mut [Judge],
        baseline: &Baseline,
        stop: &Arc<AtomicBool>,
        tell: &mut dyn FnMut(&Line) -> io::Result<()>,
    ) -> Result<Self> {
        judges.iter_mut().for_each(|judge| judge.abort_on(stop));
        let mut replay = Self::default();
        for entry in &corpus.0 {
            let results = run_entry(entry, judges, baseline);
            if stop.load(Relaxed) {
                return Ok(replay);
            }
            for result in results {
                match result {
                    Ok(line) => {
                        tell(&line)?;
                        replay.lines.push(line);
                    }
                    Err(error) => {
                        eprintln!("error: {error:#}");
                        replay.errors.push((entry.name.clone(), format!("{error:#}")));
                    }
                }
            }
        }
        Ok(Self { is_whole: true, ..replay })
    }

    pub fn status(&self) -> Status {
        let judged = self.lines.iter().any(|line| line.verdict.is_judged());
        Status::of(self.lines.iter().any(Line::fails), judged && self.errors.is_empty())
    }
}

fn run_entry(entry: &Entry, judges: &mut [Judge], baseline: &Baseline) -> Vec<Result<Line>> {
    let case = match entry.case() {
        Ok(case) => Ok(case),
        Err(error) if error.downcast_ref().is_some_and(dissent_formats::Error::is_unsupported) => Err(error),
        Err(error) => return vec![Err(error)],
    };
    let judged = |judge: &mut Judge| {
        let (started, target) = (Instant::now(), judge.subject().build().name.clone());
        let (Judgement { verdict, checked, .. }, detail) = match &case {
            Ok(case) => {
                let judgement = judge.judge_twice(case).map_err(|error| anyhow::anyhow!("{}: {error}", entry.name))?;
                let detail = describe(case, &judgement);
                (judgement, detail)
            }
            Err(reason) => (Judgement::new(Verdict::Unsupported, ""), reason.root_cause().to_string()),
        };
        let (file, name) = (entry.path.display().to_string(), entry.name.clone());
        let (known, seconds) = (baseline.lists(&name, &target, verdict), started.elapsed().as_secs_f64());
        Ok(Line { file, name, target, verdict, checked, known, detail, seconds })
    };
    judges.par_iter_mut().with_max_len(1).map(judged).collect()
}

/// The reason, the first wrong values and the innermost frames, a line each.
fn describe(case: &Case, judgement: &Judgement) -> String {
    const SHOWN: usize = 8;
    let values = compared_values(judgement.seen(case), judgement).into_iter().filter(|value| value.wrong).take(SHOWN);
    let values = values.map(|v| format!("{} at byte {} is {}, must be {}", v.resource, v.offset, v.actual, v.allowed));
    let frames = judgement.crash.iter().flat_map(|crash| &crash.frames).take(SHOWN).map(|frame| format!("in {frame}"));
    judgement.detail.lines().map(str::to_owned).chain(values).chain(frames).collect::<Vec<_>>().join("\n")
}

impl Line {
    pub fn fails(&self) -> bool {
        self.verdict.is_divergence() && !self.known
    }

    pub fn reason(&self) -> &str {
        self.detail.lines().next().unwrap_or_default()
    }

    /// What a person is told, unless all is as expected.
    pub fn remark(&self) -> Option<String> {
        let news = match self.verdict {
            Verdict::Agree if self.known => "passes now, so it can leave the baseline".to_owned(),
            verdict if self.fails() => format!("{verdict}: {}", self.reason()),
            _ => return None,
        };
        Some(format!("{} on {}: {news}", self.file, self.target).replace(char::is_control, " "))
    }
}

impl fmt::Display for Replay {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let count = |chosen: fn(&Line) -> bool| self.lines.iter().filter(|line| chosen(line)).count();
        write!(
            f,
            "{} passed, {} failed, {} failed as known, {} not judged",
            count(|line| line.verdict == Verdict::Agree),
            count(Line::fails),
            count(|line| line.verdict.is_divergence() && line.known),
            count(|line| !line.verdict.is_judged())
        )?;
        if self.errors.is_empty() { Ok(()) } else { write!(f, ", {} in error", self.errors.len()) }
    }
}
