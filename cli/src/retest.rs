//! `dissent retest`: stored repros on today's builds.

use std::sync::{
    Arc,
    atomic::{AtomicBool, Ordering::Relaxed},
};

use anyhow::{Context, Result};
use dissent_campaign::Judge;
use dissent_case::{Case, Verdict};
use dissent_service::{Bug, CLEAN_RUNS, DueRetest, Retest, RetestQuery, State};
use rayon::prelude::*;
use serde::Serialize;

use crate::{
    Status,
    config::Config,
    interrupt,
    output::{self, row},
    select::TargetArgs,
    sink::{StoreArgs, Tracker},
};

#[derive(clap::Args)]
pub struct Args {
    #[command(flatten)]
    targets: TargetArgs,
    #[command(flatten)]
    store: StoreArgs,
    /// Print JSON Lines
    #[arg(long)]
    json: bool,
}

/// Which of the open and fixed bugs a target is given.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Choice {
    /// Those of its family that this build and this reference have not met yet.
    Due,
    Family,
    OtherFamilies,
}

/// One bug on one target.
#[derive(Serialize)]
pub struct Outcome {
    /// Afterwards.
    pub bug: Bug,
    pub state_before: State,
    pub target: String,
    pub verdict: Verdict,
    /// The last verdict under a target of this name.
    pub verdict_before: Option<Verdict>,
}

impl Outcome {
    pub fn became(&self, state: State) -> bool {
        self.bug.state == state && self.state_before != state
    }

    /// Whether the repro passed on this target last time, and now fails.
    pub fn broke(&self) -> bool {
        self.verdict_before == Some(Verdict::Agree) && self.verdict.is_divergence() && self.verdict != Verdict::Flaky
    }
}

pub fn main(args: &Args, config: &Config) -> Result<Status> {
    let mut judges = args.targets.judges(&args.targets.tested(config)?);
    let outcomes = run(&args.store.open()?, &mut judges, Choice::Family, &interrupt::flag()?)?;
    if outcomes.is_empty() {
        eprintln!("error: these targets have no open or fixed bug to retest");
    } else if args.json {
        outcomes.iter().try_for_each(output::json)?;
    } else {
        let mut rows = vec![row([&"id", &"target", &"verdict", &"state", &"title"])];
        for Outcome { bug, state_before, target, verdict, .. } in &outcomes {
            let before = if bug.state == *state_before { String::new() } else { format!("{state_before} -> ") };
            rows.push(row([&bug.id, target, verdict, &format!("{before}{}", bug.state), &bug.title]));
        }
        output::line(output::table(&rows))?;
    }
    let any = |chosen: fn(Verdict) -> bool| outcomes.iter().any(|outcome| chosen(outcome.verdict));
    Ok(Status::of(any(Verdict::is_divergence), any(Verdict::is_judged)))
}

/// Runs the chosen bugs on each target and records the verdicts. Changes of state are told on standard error.
pub fn run(tracker: &Tracker, judges: &mut [Judge], choice: Choice, stop: &Arc<AtomicBool>) -> Result<Vec<Outcome>> {
    let each = judges.par_iter_mut().with_max_len(1).map(|judge| on_target(tracker, judge, choice, stop));
    Ok(each.collect::<Result<Vec<_>>>()?.into_iter().flatten().collect())
}

fn on_target(tracker: &Tracker, judge: &mut Judge, choice: Choice, stop: &Arc<AtomicBool>) -> Result<Vec<Outcome>> {
    judge.abort_on(stop);
    let (target, reference) = (judge.subject().build().clone(), dissent_interpreter::VERSION);
    let (all, other_families) = (choice != Choice::Due, choice == Choice::OtherFamilies);
    let mut query = RetestQuery { target: target.clone(), reference, all, other_families, after: None };
    let mut outcomes = Vec::new();
    while let page = tracker.due_retests(&query)?
        && let Some(last) = page.last()
    {
        query.after = Some(last.bug.id);
        for DueRetest { bug, cases, verdict: verdict_before } in page {
            let runs = match verdicts(judge, &cases, if other_families { 1 } else { CLEAN_RUNS }) {
                _ if stop.load(Relaxed) => return Ok(outcomes),
                Ok(runs) => runs,
                Err(error) => {
                    eprintln!("warning: bug {} was not retested on {}: {error:#}", bug.id, target.name);
                    continue;
                }
            };
            let verdict = *runs.last().expect("there is at least one run");
            let after = tracker.retest(bug.id, &Retest { target: target.clone(), reference, runs })?;
            if after.state != bug.state {
                eprintln!("Bug {} is now {}: {}", bug.id, after.state, after.title.replace(char::is_control, " "));
            }
            outcomes.push(Outcome {
                bug: after,
                state_before: bug.state,
                target: target.name.clone(),
                verdict,
                verdict_before,
            });
        }
    }
    Ok(outcomes)
}

/// The verdict of each of `count` runs over all of `cases`, up to the first that is not clean.
fn verdicts(judge: &mut Judge, cases: &[String], count: usize) -> Result<Vec<Verdict>> {
    let cases =
        cases.iter().map(|text| text.parse()).collect::<Result<Vec<Case>, _>>().context("its repro is damaged")?;
    let mut runs = Vec::new();
    while runs.len() < count && runs.last().is_none_or(|&last| last == Verdict::Agree) {
        if !runs.is_empty() {
            judge.restart();
        }
        let mut worst = Verdict::Agree;
        for case in &cases {
            let verdict = judge.judge_twice(case)?.verdict;
            worst = if verdict == Verdict::Agree { worst } else { verdict };
            if worst.is_divergence() {
                break;
            }
        }
        runs.push(worst);
    }
    Ok(runs)
}
