//! Rewrites of a case: lowering of extensions, harnesses for bare modules, and probes.

mod builder;
mod entry;
mod harness;
mod lanes;
mod lower;
mod order;
pub mod sweep;
mod trim;

pub use builder::{Builder, Value};
pub use harness::{Error, harness};
pub use lanes::{Recording, record_lanes};
pub use lower::{lower, with_lowerings};
pub use order::sort_globals;
pub use trim::trim;
