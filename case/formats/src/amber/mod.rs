//! AmberScript, the test language of Amber and of the Vulkan conformance suite.

mod read;
mod vocabulary;

pub use read::read;
