//! The `.case` file. `docs/case-format.md` describes it; whatever a released version could read must stay readable.

mod read;
mod steps;
mod values;
mod words;
mod write;

/// The first word of a `.case` file. The format's version follows it.
pub const CASE_MAGIC: &str = "dissent-case";
const VERSION: u32 = 1;

/// The words that start a statement. A line that starts with any other continues the statement before it.
const STATEMENTS: &[&str] = &[
    "api",
    "note",
    "require",
    "module",
    "buffer",
    "image",
    "sampler",
    "pipeline",
    "full-subgroups",
    "specialize",
    "varying",
    "dispatch",
    "draw",
    "kernel",
    "copy",
    "bind",
    "push",
    "attach",
    "arg",
    "expect",
    "expect-not",
    "expect-same",
];
