//! Translates a case to LLVM IR and runs it on the ORC JIT.

use std::path::Path;

use dissent_case::{Case, Outputs};

/// How a case is compiled and run.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Settings {
    /// 0 to 3.
    pub opt_level: u8,
    /// A power of two from 4 to 128. Consecutive local indices share a subgroup.
    pub subgroup_size: u32,
    /// Runs only this many of LLVM's optional passes, those of the back end included.
    pub pass_limit: Option<usize>,
}

#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
pub enum Error {
    /// The case uses something that has no translation.
    #[error("the LLVM translation does not support {0}")]
    Unsupported(String),
    /// LLVM refused the IR, or failed to compile it.
    #[error("LLVM refused the module: {0}")]
    Rejected(String),
    #[error("cannot load libLLVM: {0}")]
    Load(String),
}

/// A loaded libLLVM.
pub struct Jit;

impl Jit {
    pub fn load(library: &Path) -> Result<Self, Error> {
        Err(Error::Load(format!("{}: no binding yet", library.display())))
    }

    /// Such as "19.1.7".
    pub fn version(&self) -> String {
        String::new()
    }

    pub fn run(&self, _case: &Case, _settings: &Settings) -> Result<Outputs, Error> {
        Err(Error::Unsupported("any case yet".into()))
    }

    /// The first pass that `settings.pass_limit` keeps from running, if there is one. Runs nothing of the case.
    pub fn first_skipped_pass(&self, _case: &Case, _settings: &Settings) -> Result<Option<String>, Error> {
        Err(Error::Unsupported("any case yet".into()))
    }
}

/// A program for `lli` that runs the case, and exits non-zero exactly when an expectation fails.
pub fn standalone(_case: &Case, _subgroup_size: u32) -> Result<String, Error> {
    Err(Error::Unsupported("any case yet".into()))
}
