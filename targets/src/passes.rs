//! Finds the optimiser pass that breaks a case.
use dissent_case::Case;
use crate::Target;
pub fn breaking_pass(_: &Target, _: &Case, _: &mut dyn FnMut(&Target) -> bool) -> Option<String> { None }
