//! The fuzzing loop: generate, run, judge, confirm, reduce, name the bug.
