//! A file for each page, or for pages that share their state.

pub mod bug;
pub mod campaigns;
pub mod coverage;
pub mod failure;
pub mod lists;
pub mod overview;
pub mod session;
pub mod triage;
