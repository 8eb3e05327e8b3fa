//! Tests of the `dissent` binary, as users run it.

mod files;
mod findings;
mod fuzz;
mod kernels;
mod known_bugs;
mod layers;
mod reduce;
mod sandbox;
mod service;
