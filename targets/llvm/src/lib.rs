//! Translates a case to LLVM IR and runs it on the ORC JIT.

mod engine;
mod ir;
mod program;
mod runtime;
mod standalone;
mod translate;

use std::{
    path::Path,
    sync::{Mutex, MutexGuard, PoisonError},
};

use dissent_case::{Case, Outputs};
pub use standalone::standalone;

use crate::{engine::Engine, ir::Ir, program::Program};

/// How a case is compiled and run.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Settings {
    /// 0 to 3. At 0, vectors are translated as scalars.
    pub opt_level: u8,
    /// A power of two from 4 to 128. Consecutive local indices share a subgroup.
    pub subgroup_size: u32,
    /// Runs only this many of LLVM's optional passes, those of the back end included.
    pub pass_limit: Option<usize>,
}

impl Settings {
    fn ir(&self) -> Ir {
        if self.opt_level == 0 { Ir::scalar() } else { Ir::default() }
    }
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

/// A loaded libLLVM. It runs one case at a time.
pub struct Jit {
    engine: Mutex<Engine>,
    version: String,
}

impl Jit {
    pub fn load(library: &Path) -> Result<Self, Error> {
        let engine = Engine::new(library)?;
        // `LLVMGetVersion` came with release 16, and the functions that we need with 15.
        let version = engine.version.clone().unwrap_or_else(|| "15".into());
        Ok(Self { engine: Mutex::new(engine), version })
    }

    /// Such as "19.1.7".
    pub fn version(&self) -> String {
        self.version.clone()
    }

    /// Runs the case in this process: one with undefined behaviour may crash it, and an endless one never returns.
    pub fn run(&self, case: &Case, settings: &Settings) -> Result<Outputs, Error> {
        let ir = settings.ir();
        let program = Program::new(&ir, case, settings.subgroup_size)?;
        self.engine().run(&ir.finish(), &program, settings).map_err(Error::Rejected)
    }

    /// The first pass that `settings.pass_limit` keeps from running, if there is one. Runs nothing of the case.
    pub fn first_skipped_pass(&self, case: &Case, settings: &Settings) -> Result<Option<String>, Error> {
        let ir = settings.ir();
        Program::new(&ir, case, settings.subgroup_size)?;
        self.engine().first_skipped_pass(&ir.finish(), settings).map_err(Error::Rejected)
    }

    fn engine(&self) -> MutexGuard<'_, Engine> {
        self.engine.lock().unwrap_or_else(PoisonError::into_inner)
    }
}
