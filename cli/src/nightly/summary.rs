//! What a night brought, as Markdown and as JSON.

use std::collections::BTreeMap;

use dissent_campaign::{Plan, Progress};
use dissent_case::Verdict;
use dissent_service::{
    Bug, State,
    markdown::{inline, table},
};
use serde_json::json;

use crate::{corpus::Replay, retest::Outcome};

/// The most rows of one table: chat services cut a long message.
const SHOWN: usize = 30;

#[derive(Default)]
pub struct Night {
    /// Of each bug on the targets of its family.
    pub retests: Vec<Outcome>,
    /// Of each bug on the other targets.
    pub crossings: Vec<Outcome>,
    pub replays: Vec<(String, Replay)>,
    pub campaign: Option<(Plan, Progress)>,
    /// The bugs that the campaign hit, each with its state before the night if it had one.
    pub hit: Vec<(Option<State>, Bug)>,
    /// What kept the night from doing all its work.
    pub troubles: Vec<String>,
}

impl Night {
    fn new_bugs(&self) -> Vec<&Bug> {
        let unseen = self.hit.iter().filter(|(before, bug)| before.is_none() && bug.verdict != Verdict::Flaky);
        unseen.map(|(_, bug)| bug).collect()
    }

    /// The bugs that entered `state` in this night, and are still in it.
    fn became(&self, state: State) -> Vec<&Bug> {
        let retested = self.retests.iter().filter(|outcome| outcome.became(state)).map(|outcome| &outcome.bug);
        let mut bugs: BTreeMap<_, _> = retested.map(|bug| (bug.id, bug)).collect();
        for (before, bug) in &self.hit {
            if bug.state != state {
                bugs.remove(&bug.id);
            } else if before.is_some_and(|before| before != state) {
                bugs.insert(bug.id, bug);
            }
        }
        bugs.into_values().collect()
    }

    /// The repros that fail where they should pass, regressed bugs aside: the repro, the target and the verdict.
    fn failures(&self) -> Vec<[String; 3]> {
        let regressed = self.became(State::Regressed);
        let stored = self.retests.iter().filter(|outcome| regressed.iter().all(|bug| bug.id != outcome.bug.id));
        let stored = stored.chain(&self.crossings).filter(|outcome| outcome.broke()).map(|outcome| {
            [
                format!("bug {}: {}", outcome.bug.id, outcome.bug.title),
                outcome.target.clone(),
                outcome.verdict.to_string(),
            ]
        });
        let lines = self.replays.iter().flat_map(|(_, replay)| &replay.lines).filter(|line| line.fails());
        stored.chain(lines.map(|line| [line.name.clone(), line.target.clone(), line.verdict.to_string()])).collect()
    }

    pub fn has_news(&self) -> bool {
        !(self.new_bugs().is_empty() && self.became(State::Regressed).is_empty() && self.failures().is_empty())
    }

    fn headline(&self) -> String {
        let counts = [
            (self.new_bugs().len(), "new"),
            (self.became(State::Regressed).len(), "regressed"),
            (self.failures().len(), "failing on replay"),
            (self.became(State::Fixed).len(), "fixed"),
        ];
        let mut parts: Vec<_> =
            counts.iter().filter(|part| part.0 > 0).map(|(count, what)| format!("{count} {what}")).collect();
        parts.extend((!self.troubles.is_empty()).then(|| "not finished".to_owned()));
        if parts.is_empty() { "nothing new".to_owned() } else { parts.join(", ") }
    }

    pub fn markdown(&self) -> String {
        let mut text = format!("# dissent nightly: {}\n\n", self.headline());
        text.extend(self.troubles.iter().map(|trouble| format!("**Error:** {}\n\n", inline(trouble))));
        let bugs = |title: &str, bugs: Vec<&Bug>| {
            let rows = bugs
                .iter()
                .map(|bug| [bug.id.to_string(), bug.target.clone(), bug.verdict.to_string(), bug.title.clone()]);
            section(title, ["bug", "target", "verdict", "title"], rows.collect())
        };
        text += &bugs("New", self.new_bugs());
        text += &bugs("Regressed", self.became(State::Regressed));
        text += &section("Failing on replay", ["repro", "target", "verdict"], self.failures());
        text += &bugs("Fixed", self.became(State::Fixed));
        text += &bugs("Taken back by a newer reference", self.became(State::Invalid));

        let (retests, crossings) = (self.retests.len(), self.crossings.len());
        text += &format!("## Work\n\n- Stored repros: {retests} retests, and {crossings} replays on other drivers.\n");
        text.extend(self.replays.iter().map(|(path, replay)| format!("- {}: {replay}.\n", inline(path))));
        if let Some((plan, progress)) = &self.campaign {
            let (cases, seconds) = (progress.cases, progress.elapsed.as_secs());
            text +=
                &format!("- Campaign: {cases} cases in {seconds} s, seed {}, profile {}.\n\n", plan.seed, plan.profile);
            let rows = plan.subjects.iter().zip(&progress.verdicts).map(|(subject, verdicts)| {
                let runs = |chosen: fn(Verdict) -> bool| {
                    verdicts
                        .iter()
                        .filter(|(verdict, _)| chosen(**verdict))
                        .map(|(_, runs)| runs)
                        .sum::<u64>()
                        .to_string()
                };
                let build = subject.build();
                [build.name.clone(), build.version.clone(), runs(Verdict::is_judged), runs(Verdict::is_divergence)]
            });
            text += &table(["target", "version", "judged", "diverged"], rows);
        }
        text
    }

    /// `text` is where the incoming webhooks of chat services look for a message.
    pub fn json(&self) -> serde_json::Value {
        let failures = self.failures().into_iter();
        let failures =
            failures.map(|[repro, target, verdict]| json!({ "repro": repro, "target": target, "verdict": verdict }));
        json!({
            "text": self.markdown(),
            "new": self.new_bugs(),
            "regressed": self.became(State::Regressed),
            "fixed": self.became(State::Fixed),
            "failures": failures.collect::<Vec<_>>(),
            "errors": self.troubles,
        })
    }
}

fn section<const N: usize>(title: &str, head: [&str; N], rows: Vec<[String; N]>) -> String {
    let more = match rows.len() {
        0 => return String::new(),
        1..=SHOWN => String::new(),
        count => format!("And {} more.\n\n", count - SHOWN),
    };
    format!("## {title}\n\n{}\n{more}", table(head, rows.into_iter().take(SHOWN)))
}
