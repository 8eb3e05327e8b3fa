//! Runs a case on Vulkan, OpenCL, the LLVM JIT or an outside tool, in a worker process.
