//! Telling the format, and cleaning up pasted text.
#![no_main]

use dissent_formats::{assert_round_trips, read};

libfuzzer_sys::fuzz_target!(|bytes: &[u8]| read(bytes).iter().for_each(assert_round_trips));
