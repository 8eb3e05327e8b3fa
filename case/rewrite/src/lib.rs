//! Rewrites of a case: lowering of extensions, harnesses for bare modules, and probes.
