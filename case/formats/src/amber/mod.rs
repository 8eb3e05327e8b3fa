//! AmberScript, the test language of Amber and of the Vulkan conformance suite.

mod read;
mod vocabulary;
mod write;

pub use read::read;
pub use write::write_amber;
