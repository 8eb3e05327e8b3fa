//! What the back ends that load a driver or a library have in common.

use std::{env, ffi::OsStr};

use crate::{Outcome, worker::protocol::Answer};

/// Why a run gave no outputs.
#[derive(Debug)]
pub enum Stop {
    Rejected(String),
    Unsupported(String),
    DeviceLost(String),
    /// Our failure, or the machine's.
    Failed(String),
}

pub type Run<T> = Result<T, Stop>;

/// Stops a run on a device that lacks `what`.
pub fn need(is_met: bool, what: impl FnOnce() -> String) -> Run<()> {
    if is_met { Ok(()) } else { Err(Stop::Unsupported(format!("needs {}", what()))) }
}

pub fn answer(run: Run<Outcome>) -> Result<Answer, String> {
    Ok(Answer::Outcome(match run {
        Ok(outcome) => outcome,
        Err(Stop::Rejected(message)) => Outcome::Rejected(message),
        Err(Stop::Unsupported(message)) => Outcome::Unsupported(message),
        Err(Stop::DeviceLost(message)) => Outcome::DeviceLost(message),
        Err(Stop::Failed(problem)) => return Err(problem),
    }))
}

/// Only for a worker that has not loaded its driver yet.
pub fn set_variable(name: &str, value: impl AsRef<OsStr>) {
    // SAFETY: until it loads a driver, a worker has one thread.
    unsafe { env::set_var(name, value) }
}

/// Sets the variables that the user has not set.
pub fn set_defaults(defaults: &[(&str, &str)]) {
    for (name, value) in defaults.iter().filter(|(name, _)| env::var_os(name).is_none()) {
        set_variable(name, value);
    }
}
