//! Translates a case to LLVM IR and runs it on the ORC JIT.
