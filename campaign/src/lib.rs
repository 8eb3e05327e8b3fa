//! The loop: generate, run, judge, confirm, reduce, and name the bug. Reports go to a [`Sink`].

pub mod coverage;
mod fuzz;
mod identity;
mod judge;
mod known;
mod pool;
mod refine;
mod repro;
mod shrink;
mod steer;
mod subject;
mod tally;
mod triage;

use dissent_case::report::{CampaignStatus, KnownBug, Report};
pub use fuzz::{Plan, Summary, case_seed, fuzz};
pub use identity::{Identity, identify};
pub use judge::{Judge, Judgement, TIME_LIMIT};
pub use refine::{Mismatch, refines};
pub use repro::{compared_values, repro};
pub use shrink::{Budget, Shrunk, shrink};
pub use subject::Subject;
pub use tally::{Failure, Progress};

pub type SinkError = Box<dyn std::error::Error + Send + Sync>;

/// Where a campaign's findings go. An error ends the campaign, since its work would be lost.
pub trait Sink: Sync {
    /// The bugs whose repeats need only be counted. Fixed ones are left out, so that a regression is reduced afresh.
    fn known_bugs(&self) -> Result<Vec<KnownBug>, SinkError>;
    fn report(&self, report: &Report) -> Result<(), SinkError>;
    fn status(&self, status: &CampaignStatus) -> Result<(), SinkError>;
}

#[derive(Debug, thiserror::Error)]
pub enum Error {
    #[error(transparent)]
    Target(#[from] dissent_targets::Error),
    #[error("cannot store what the campaign found")]
    Sink(#[from] SinkError),
    #[error("none of the chosen targets runs cases of profile `{0}`")]
    NoTarget(dissent_generator::Profile),
}
