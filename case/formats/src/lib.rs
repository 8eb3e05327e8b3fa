//! Reads the files that people bring and writes the repros that driver teams accept.
