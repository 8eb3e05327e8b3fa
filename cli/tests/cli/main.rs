//! Tests of the `dissent` binary, as users run it.

mod files;
mod fuzz;
mod reduce;
mod sandbox;
