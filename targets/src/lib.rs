//! Runs a case on Vulkan, OpenCL, the LLVM JIT or an outside tool, in a worker process.
#![allow(unsafe_code)]

mod crash;
mod discovery;
mod driver;
mod elf;
mod llvm;
mod opencl;
mod passes;
mod spec;
mod target;
mod tool;
mod validator;
mod vulkan;
mod worker;

pub use crash::Crash;
pub use discovery::{Discovery, Missing, discover};
use dissent_case::Outputs;
pub use passes::breaking_pass;
use serde::{Deserialize, Serialize};
pub use spec::Spec;
pub use target::Target;
pub use validator::{Invalid, Validator};
pub use worker::{Worker, serve_if_worker};

/// What a target did with a case.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub enum Outcome {
    /// `subgroup_size` is the one that the JIT took, or that an OpenCL driver chose for a case with subgroups.
    Ran {
        outputs: Outputs,
        subgroup_size: Option<u32>,
    },
    /// What a tool wrote for each module. It may be anything.
    Transformed(Vec<Vec<u8>>),
    Crashed(Crash),
    TimedOut,
    /// It refused a case for which it claims every feature.
    Rejected(String),
    Unsupported(String),
    DeviceLost(String),
}

/// Our failure, the machine's or the configuration's; never a finding.
#[derive(Debug, thiserror::Error)]
pub enum Error {
    #[error("target `{name}` in the configuration: {problem}")]
    Config { name: String, problem: String },
    #[error("target `{name}` does not start: {problem}")]
    Start { name: String, problem: String },
    #[error("the worker of target `{name}` failed: {problem}")]
    Worker { name: String, problem: String },
    #[error("the validation layers object to a run on `{name}`: {message}")]
    Layers { name: String, message: String },
    /// The flag given to [`Worker::abort_on`] was raised.
    #[error("the run was aborted")]
    Aborted,
}

/// Calls [`serve_if_worker`] before `main`, for test binaries, whose `main` is the test harness's.
#[macro_export]
macro_rules! serve_before_main {
    () => {
        #[used]
        #[allow(unsafe_code)]
        #[unsafe(link_section = ".init_array")]
        static SERVE_BEFORE_MAIN: extern "C" fn() = {
            extern "C" fn serve() {
                $crate::serve_if_worker();
            }
            serve
        };
    };
}
