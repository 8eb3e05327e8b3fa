//! What a campaign tells the store. These types are also the JSON of the API.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};

#[derive(
    Clone,
    Copy,
    Debug,
    PartialEq,
    Eq,
    PartialOrd,
    Ord,
    Hash,
    Serialize,
    Deserialize,
    strum::Display,
    strum::EnumString,
    strum::VariantArray,
)]
#[serde(rename_all = "kebab-case")]
#[strum(serialize_all = "kebab-case")]
pub enum Verdict {
    Agree,
    WrongResult,
    Crash,
    Timeout,
    /// A valid module was refused.
    Rejected,
    /// A tool returned a module that is not valid.
    InvalidOutput,
    /// It diverged once, and not again in a fresh worker.
    Flaky,
    Unsupported,
    /// The case judges nothing.
    Undefined,
}

impl Verdict {
    pub const ALL: &[Self] = <Self as strum::VariantArray>::VARIANTS;

    pub fn is_divergence(self) -> bool {
        self.is_judged() && self != Self::Agree
    }

    pub fn is_judged(self) -> bool {
        !matches!(self, Self::Unsupported | Self::Undefined)
    }
}

#[derive(
    Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize, strum::Display, strum::EnumString,
)]
#[serde(rename_all = "lowercase")]
#[strum(serialize_all = "lowercase")]
pub enum TargetKind {
    Interpreter,
    Llvm,
    Vulkan,
    OpenCl,
    Tool,
}

/// A driver family, a build of it, and its settings.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct TargetBuild {
    pub name: String,
    pub kind: TargetKind,
    /// Targets of one family share bugs.
    pub family: String,
    pub version: String,
    /// A hash of the library or program: nightly builds often keep their version.
    pub build: String,
    /// For the reader: device name, subgroup size, environment, command.
    pub settings: BTreeMap<String, String>,
}

/// One or more hits of one bug on one target.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Report {
    /// Unique: a report that arrives twice counts once. Keys of the form `STREAM.N`, with one random stream and a
    /// counter, cost the store one row a stream.
    pub key: String,
    /// The [`CampaignStatus::key`] of the campaign that found it.
    pub campaign: Option<String>,
    /// In seconds since the Unix epoch.
    pub time: i64,
    pub target: TargetBuild,
    pub verdict: Verdict,
    /// Within a family, reports with equal signatures are one bug.
    pub signature: String,
    pub title: String,
    pub hits: u32,
    /// Absent from a mere repeat.
    pub repro: Option<Repro>,
    /// How the repro fares on other targets.
    #[serde(default)]
    pub others: Vec<(TargetBuild, Verdict)>,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Repro {
    /// A `.case` file, as the target saw it, with the allowed outputs as its expectations.
    pub case: String,
    pub instructions: u32,
    /// The version of the reference that judged it.
    pub reference: u32,
    /// The result id, in the first module, of the first instruction that goes wrong.
    pub culprit: Option<u32>,
    /// The optimiser pass that breaks it.
    pub pass: Option<String>,
    /// The compared values around the wrong ones, in order of resource and offset.
    pub values: Vec<ComparedValue>,
    /// The target's final bytes of each image that differs, by resource name.
    pub images: BTreeMap<String, Vec<u8>>,
    /// Innermost first.
    pub backtrace: Vec<String>,
    /// The end of what the target printed.
    pub log: String,
    /// What a reader should know before believing it: lowering, tolerances of our own, doubt about the reference.
    pub caveats: Vec<String>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct ComparedValue {
    pub resource: String,
    pub offset: u32,
    pub step: Option<u32>,
    pub invocation: Option<u32>,
    #[serde(rename = "type")]
    pub scalar: crate::Scalar,
    pub allowed: String,
    pub actual: String,
    pub wrong: bool,
}

/// A campaign's totals so far. A later status with the same key replaces it.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct CampaignStatus {
    pub key: String,
    pub host: String,
    pub seed: u64,
    pub profile: String,
    /// In seconds since the Unix epoch.
    pub started: i64,
    pub updated: i64,
    pub finished: bool,
    pub cases: u64,
    pub targets: Vec<TargetTally>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct TargetTally {
    pub target: TargetBuild,
    pub verdicts: BTreeMap<Verdict, u64>,
    /// By opcode, how many judged runs held it.
    pub opcodes: BTreeMap<String, u64>,
}

/// A stored bug, as a campaign needs it to count repeats and to steer away.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct KnownBug {
    pub id: BugId,
    pub family: String,
    pub verdict: Verdict,
    pub title: String,
    pub signatures: Vec<String>,
    /// The smallest repro.
    pub repro: Repro,
}

/// A bug's permanent id.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
#[serde(transparent)]
pub struct BugId(pub i64);

impl std::fmt::Display for BugId {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        self.0.fmt(f)
    }
}
