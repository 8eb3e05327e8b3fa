//! Planted faults, hostile tools and the long checks of dissent itself.

pub mod checks;
mod faults;
mod hostile;
mod pass;

pub use faults::{Effect, FAULTS, Fault, fault};
pub use hostile::{HOSTILE, Hostile, hostile};
