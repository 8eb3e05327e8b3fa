//! Names a bug: a signature that outlives driver builds, and a title that says what goes wrong.

mod message;
mod pattern;
mod shapes;
mod title;

use dissent_case::{Case, Id, Verdict};
pub use pattern::{Pattern, Trigger};

use crate::{Judge, Judgement, Subject};

/// How many of a crash's frames tell it from others.
const FRAMES: usize = 3;
/// A target's own words go into a signature, which the store limits.
const MAX_SYMPTOM_BYTES: usize = 600;

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Identity {
    pub signature: String,
    pub title: String,
    /// The first instruction that goes wrong.
    pub culprit: Option<Id>,
    pub pass: Option<String>,
}

/// What a divergence shows of itself before any reduction. Two with different symptoms are different bugs.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Symptom {
    pub text: String,
    /// Whether equal symptoms are also one bug.
    pub is_telling: bool,
}

impl Symptom {
    pub fn of(judgement: &Judgement) -> Self {
        let (what, is_telling) = match (judgement.verdict, &judgement.crash) {
            (Verdict::Crash, Some(crash)) => {
                let frames: Vec<String> =
                    crash.frames.iter().filter_map(|frame| message::function(frame)).take(FRAMES).collect();
                let has_symbols = !frames.is_empty() && frames.iter().all(|frame| !frame.ends_with("+?"));
                // An assertion's text names its place as well as a symbol does.
                let is_announced = !crash.cause.starts_with("SIG") && !crash.cause.starts_with("exit status");
                match has_symbols {
                    true => (format!("{} in {}", crash.cause, frames.join(" < ")), true),
                    false => (crash.cause.clone(), is_announced && crash.cause != "device lost"),
                }
            }
            (Verdict::Rejected | Verdict::InvalidOutput, _) => {
                let gist = message::gist(&judgement.detail);
                // A bare error code could be any refusal.
                let is_telling = gist.split_whitespace().count() > 4;
                (gist, is_telling)
            }
            (Verdict::Flaky, _) => (judgement.detail.clone(), true),
            _ => (String::new(), false),
        };
        let what = what[..what.floor_char_boundary(MAX_SYMPTOM_BYTES)].replace(SEPARATOR, " / ");
        Self { text: format!("{}: {what}", judgement.verdict).trim_end_matches(": ").to_owned(), is_telling }
    }

    /// Whether a bug with this signature shows this symptom.
    pub fn fits(&self, signature: &str) -> bool {
        signature.split(SEPARATOR).next() == Some(&self.text)
    }

    fn what(&self) -> &str {
        self.text.split_once(": ").map_or(&self.text, |(_, what)| what)
    }
}

const SEPARATOR: &str = " | ";

/// The identity of the bug that a reduced `case` shows. For an optimiser this runs it again, to find the pass.
pub fn identify(judge: &Judge, case: &Case, judgement: &Judgement) -> Identity {
    let symptom = Symptom::of(judgement);
    let pattern =
        Pattern::of(case, judgement.wrong.iter().find_map(|wrong| wrong.cell.writer).map(|writer| writer.value));
    let pass = breaking_pass(judge, case, &symptom);
    let after = pass.as_ref().map_or(String::new(), |pass| format!(" ({pass})"));
    let title = match judgement.verdict {
        Verdict::WrongResult => title::of_wrong_result(case, &judge.device(case, judgement), judgement, &pattern),
        _ if symptom.is_telling => symptom.what().split(" < ").next().unwrap_or_default().to_owned(),
        _ => format!("{}: {}", pattern.describe(), symptom.what()),
    };
    let signature = match symptom.is_telling {
        true => symptom.text,
        false => {
            [symptom.text, pattern.to_string()].into_iter().chain(pass.clone()).collect::<Vec<_>>().join(SEPARATOR)
        }
    };
    Identity { signature, title: title + &after, culprit: pattern.culprit, pass }
}

/// Without a reduction there is only the symptom, so all such cases that share one share a report.
pub fn unreduced(judgement: &Judgement) -> Identity {
    let symptom = Symptom::of(judgement);
    let what = symptom.what().split(" < ").next().unwrap_or_default().to_owned();
    let (signature, title) = match symptom.is_telling {
        true => (symptom.text, what),
        false => (format!("{}{SEPARATOR}{UNREDUCED}", symptom.text), format!("{what}, {UNREDUCED}")),
    };
    Identity { signature, title, culprit: None, pass: None }
}

const UNREDUCED: &str = "not reduced";

pub fn is_unreduced(signature: &str) -> bool {
    signature.ends_with(UNREDUCED)
}

fn breaking_pass(judge: &Judge, case: &Case, symptom: &Symptom) -> Option<String> {
    let Subject::Target(target) = judge.subject() else { return None };
    let mut fails = |variant: &dissent_targets::Target| {
        judge.sibling(variant).judge(case).is_ok_and(|judgement| Symptom::of(&judgement) == *symptom)
    };
    dissent_targets::breaking_pass(target, case, &mut fails)
}
