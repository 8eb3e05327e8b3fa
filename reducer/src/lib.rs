//! Shrinks a case while a predicate holds.
