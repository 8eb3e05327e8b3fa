//! A test case: SPIR-V modules, resources and ordered steps, and the vocabulary that the other crates share.

mod allowed;
mod atom;
mod check;
mod device;
pub mod grammar;
mod model;
mod module;
pub mod opencl;
pub mod report;
mod scalar;
mod support;
pub mod text;
mod vertex;
pub mod vulkan;

pub use allowed::*;
pub use atom::*;
pub use check::{Invalid, Part, limits};
pub use device::*;
pub use grammar::{Capability, Op};
pub use model::*;
pub use module::*;
pub use report::Verdict;
pub use rspirv::spirv;
pub use scalar::*;
pub use support::{FormatUse, Limit, Need};
pub use text::{TextError, assemble, disassemble};
