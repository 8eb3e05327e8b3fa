//! Turns arbitrary bytes into a valid, defined case.
