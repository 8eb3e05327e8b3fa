//! A campaign's progress on standard error: redrawn on a terminal, and a line now and then elsewhere.

use std::time::Duration;

use dissent_campaign::{Plan, Progress};
use dissent_case::Verdict;
use indicatif::{ProgressBar, ProgressStyle};
use strum::VariantArray;

use crate::output;

const LOG_PERIOD: Duration = Duration::from_secs(10);

pub struct Display<'p> {
    plan: &'p Plan,
    bar: ProgressBar,
    announced: usize,
    logged: Duration,
}

impl<'p> Display<'p> {
    pub fn new(plan: &'p Plan) -> Self {
        let style = ProgressStyle::with_template("{msg}").expect("the template is valid");
        Self { plan, bar: ProgressBar::no_length().with_style(style), announced: 0, logged: Duration::ZERO }
    }

    pub fn show(&mut self, progress: &Progress) {
        for (target, verdict, title) in &progress.new_bugs[self.announced..] {
            self.bar.suspend(|| eprintln!("new bug on {target}, {verdict}: {title}"));
        }
        self.announced = progress.new_bugs.len();
        if !self.bar.is_hidden() {
            self.bar.set_message(format!("{}\n{}", headline(progress), verdicts(self.plan, progress)));
        } else if progress.elapsed >= self.logged + LOG_PERIOD {
            self.logged = progress.elapsed;
            eprintln!("{}", headline(progress));
        }
    }
}

impl Drop for Display<'_> {
    fn drop(&mut self) {
        self.bar.finish_and_clear();
    }
}

pub fn headline(progress: &Progress) -> String {
    let Progress { elapsed, cases, .. } = progress;
    let rate = *cases as f64 / elapsed.as_secs_f64();
    let reducing = if progress.reducing > 0 { format!(", reducing {}", progress.reducing) } else { String::new() };
    format!(
        "{}: {cases} cases, {rate:.1} a second; {} runs, {} diverged; {} new bugs{reducing}",
        humantime::format_duration(Duration::from_secs(elapsed.as_secs())),
        progress.runs(),
        progress.count(Verdict::is_divergence),
        progress.new_bugs.len(),
    )
}

/// Targets against the verdicts that have come up.
pub fn verdicts(plan: &Plan, progress: &Progress) -> String {
    let is_seen = |verdict: &&Verdict| progress.verdicts.iter().any(|counts| counts.contains_key(verdict));
    let columns: Vec<&Verdict> = Verdict::VARIANTS.iter().filter(is_seen).collect();
    let mut rows = vec![["target".to_owned()].into_iter().chain(columns.iter().map(ToString::to_string)).collect()];
    for (subject, counts) in plan.subjects.iter().zip(&progress.verdicts) {
        let cells = columns.iter().map(|verdict| counts.get(verdict).map_or("-".to_owned(), u64::to_string));
        rows.push([subject.build().name.clone()].into_iter().chain(cells).collect());
    }
    output::table(&rows)
}
