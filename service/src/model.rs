//! Bugs as the store tells of them. These types are also the JSON of the API.

use dissent_case::{
    Verdict,
    report::{BugId, Repro, TargetBuild},
};
use serde::{Deserialize, Serialize};
use utoipa::ToSchema;

use crate::db::from_row;

/// How many runs in a row must agree before a build counts as free of a bug.
pub const CLEAN_RUNS: usize = 3;

#[derive(
    Clone,
    Copy,
    Debug,
    PartialEq,
    Eq,
    PartialOrd,
    Ord,
    Serialize,
    Deserialize,
    ToSchema,
    strum::Display,
    strum::EnumString,
    strum::VariantArray,
)]
#[serde(rename_all = "lowercase")]
#[strum(serialize_all = "lowercase")]
pub enum State {
    New,
    Confirmed,
    /// The driver's developers know of it.
    Reported,
    /// It was fixed, and came back.
    Regressed,
    Fixed,
    Duplicate,
    /// The driver is not at fault.
    Invalid,
}

impl State {
    pub const ALL: &[Self] = <Self as strum::VariantArray>::VARIANTS;
    pub(crate) const OPEN_SQL: &str = "('new','confirmed','reported','regressed')";

    pub fn is_open(self) -> bool {
        self <= Self::Regressed
    }
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, ToSchema)]
pub struct Bug {
    #[schema(value_type = i64)]
    pub id: BugId,
    pub family: String,
    /// Where it was first seen.
    pub target: String,
    #[schema(value_type = crate::described::Verdict)]
    pub verdict: Verdict,
    pub title: String,
    pub state: State,
    /// When it entered its state. All times are seconds since the Unix epoch.
    pub changed: i64,
    pub first_seen: i64,
    pub last_seen: i64,
    /// How often it was hit.
    pub count: i64,
    /// The size of its smallest repro, if it has one.
    pub instructions: Option<i64>,
    /// Whether it may be read without a token.
    pub published: bool,
    /// The address of the report to the driver's developers.
    pub upstream: Option<String>,
    #[schema(value_type = Option<i64>)]
    pub duplicate_of: Option<BugId>,
}

impl Bug {
    /// Of `bugs b`.
    pub(crate) const COLUMNS: &str = "b.id, b.family, b.target, b.verdict, b.title, b.state, b.changed, b.first_seen, \
        b.last_seen, b.hits, b.instructions, b.published, b.upstream, b.duplicate_of";
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, ToSchema)]
pub struct BugDetail {
    #[serde(flatten)]
    pub bug: Bug,
    /// The smallest repro.
    pub evidence: Option<Evidence>,
    pub signatures: Vec<Signature>,
    /// By family and target, newest build first.
    pub results: Vec<BuildResult>,
    #[schema(value_type = Vec<i64>)]
    pub duplicates: Vec<BugId>,
    /// Oldest first. Empty without a token.
    pub history: Vec<Event>,
}

/// A repro, and the build on which its values were seen.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, ToSchema)]
pub struct Evidence {
    #[schema(value_type = crate::described::TargetBuild)]
    pub target: TargetBuild,
    #[schema(value_type = crate::described::Repro)]
    pub repro: Repro,
    /// What the corpus can be filtered by.
    pub features: Vec<String>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, ToSchema)]
pub struct Signature {
    pub id: i64,
    pub text: String,
    pub title: String,
    pub count: i64,
    pub instructions: Option<i64>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, ToSchema)]
pub struct Build {
    pub id: i64,
    #[serde(flatten)]
    #[schema(value_type = crate::described::TargetBuild)]
    pub target: TargetBuild,
    pub first_seen: i64,
    pub last_seen: i64,
    /// Whether the target of this name was last seen with this build.
    pub installed: bool,
}

impl Build {
    /// Of `builds t`.
    pub(crate) const COLUMNS: &str =
        "t.id, t.name, t.kind, t.family, t.version, t.build, t.settings, t.first_seen, t.last_seen, t.installed";
}

/// The latest word on a bug under one build.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, ToSchema)]
pub struct BuildResult {
    pub build: Build,
    #[schema(value_type = crate::described::Verdict)]
    pub verdict: Verdict,
    /// Whether it ever diverged here.
    pub affected: bool,
    pub clean_runs: i64,
    /// The version of the reference that judged; 0 where a retest is due.
    pub reference: i64,
    pub time: i64,
    pub count: i64,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, ToSchema)]
pub struct Event {
    #[schema(value_type = i64)]
    pub bug: BugId,
    pub time: i64,
    /// A token's name, or `dissent`.
    pub actor: String,
    /// `found`, `note`, `repro`, `signature`, `title`, `upstream`, `visibility`, `merge`, `split`, or the new state.
    pub kind: String,
    pub text: String,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, ToSchema)]
pub struct Page<T> {
    pub items: Vec<T>,
    /// On all pages.
    pub total: i64,
    /// From 1.
    pub page: u32,
    pub per_page: u32,
}

/// Which bugs a reader may see.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Scope {
    All,
    Published,
}

from_row! {
    State => |row| row.parse()?;
    Bug => |row| Bug {
        id: row.next()?, family: row.next()?, target: row.next()?, verdict: row.next()?, title: row.next()?,
        state: row.next()?, changed: row.next()?, first_seen: row.next()?, last_seen: row.next()?, count: row.next()?,
        instructions: row.next()?, published: row.next()?, upstream: row.next()?, duplicate_of: row.next()?,
    };
    Build => |row| Build {
        id: row.next()?,
        target: TargetBuild {
            name: row.next()?, kind: row.parse()?, family: row.next()?, version: row.next()?, build: row.next()?,
            settings: row.json()?,
        },
        first_seen: row.next()?, last_seen: row.next()?, installed: row.next()?,
    };
    BuildResult => |row| BuildResult {
        build: row.next()?, verdict: row.next()?, affected: row.next()?, clean_runs: row.next()?,
        reference: row.next()?, time: row.next()?, count: row.next()?,
    };
    Signature => |row| Signature {
        id: row.next()?, text: row.next()?, title: row.next()?, count: row.next()?, instructions: row.next()?,
    };
    Event => |row| Event {
        bug: row.next()?, time: row.next()?, actor: row.next()?, kind: row.next()?, text: row.next()?,
    };
}
