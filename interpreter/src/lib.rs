//! Works out what the specification allows a case to output.
