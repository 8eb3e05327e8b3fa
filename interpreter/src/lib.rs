//! Works out what the specification allows a case to output.
//!
//! Each pipeline is decoded once into closures over dense registers. All invocations of a workgroup then run each
//! instruction together, under a mask. `docs/reference.md` says what is allowed and what is assumed.

mod composite;
mod control;
mod decode;
mod expectation;
mod extended;
mod float;
mod image;
mod integer;
mod machine;
mod memory;
mod registers;
mod step;
mod stop;
mod subgroup;
mod trace;
mod value;

use dissent_case::{Allowed, Case, Device, LaneMap, PipelineId, Verdict};
pub use expectation::{Failure, Standing, check_expectations, meet};
pub use stop::{Cause, Stop};
pub use trace::Trace;

type Result<T, E = stop::Fault> = std::result::Result<T, E>;

/// Changes whenever some case gets another answer, so that stored verdicts are judged again.
pub const VERSION: u32 = 1;

/// Some seconds of work.
pub const DEFAULT_FUEL: u64 = 1 << 30;

#[derive(Clone, Default)]
pub struct Options<'a> {
    /// The work allowed: about one unit for each scalar that an invocation computes. See [`Trace::fuel`].
    pub fuel: Option<u64>,
    /// Where invocations sit. By default consecutive local indices share a subgroup.
    pub lanes: &'a [(PipelineId, LaneMap)],
    /// The step and invocation, as in [`dissent_case::Writer`], whose values a trace keeps.
    pub focus: Option<(u32, u32)>,
}

/// What `device` may output for `case`, which must pass [`Case::check`].
pub fn run(case: &Case, device: &Device, options: &Options) -> Result<Allowed, Stop> {
    Ok(step::run_case(case, device, options, Purpose::Answer)?.0)
}

/// Like [`run`], and also tells what happened on the way.
pub fn trace(case: &Case, device: &Device, options: &Options) -> Result<(Allowed, Trace), Stop> {
    Ok(step::run_case(case, device, options, Purpose::Trace)?)
}

/// What one conforming device outputs, if that meets all the case's own expectations.
///
/// Test suites expect some things that are not promised, such as a precise determinant. This run makes the usual
/// choice for those, so it shows that the expectations can be met. It must never judge a target.
pub fn example(case: &Case, device: &Device) -> Option<Allowed> {
    if case.expectations.is_empty() {
        return None;
    }
    let (allowed, _) = step::run_case(case, device, &Options::default(), Purpose::Example).ok()?;
    (check_expectations(case, &allowed).verdict() == Verdict::Agree).then_some(allowed)
}

#[derive(Clone, Copy, PartialEq, Eq)]
enum Purpose {
    Answer,
    Trace,
    Example,
}
