//! The limits on what dissent takes. They lie well above real modules, and keep a bad file from exhausting a machine.

/// Of a file of any format.
pub const FILE_BYTES: usize = 256 << 20;
/// Of a module, as a binary.
pub const MODULE_BYTES: usize = 128 << 20;
/// Types within types. The specification's limit for structures (section 2.17).
pub const TYPE_DEPTH: u32 = 255;
/// Selections and loops within each other. The specification's limit (section 2.17).
pub const CONTROL_DEPTH: usize = 1023;
/// Calls within calls.
pub const CALL_DEPTH: u32 = 255;
/// Of all the resources of a case together.
pub const RESOURCE_BYTES: usize = 256 << 20;
/// Expected values in a case.
pub const CELLS: usize = 1 << 24;
pub const STEPS: usize = 1 << 16;
/// Invocations or pixels of one step.
pub const INVOCATIONS: u64 = 1 << 26;
