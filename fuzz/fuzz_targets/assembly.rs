#![no_main]

use dissent_formats::{Syntax, assert_round_trips};

libfuzzer_sys::fuzz_target!(|text: &str| Syntax::Assembly.read(text).iter().for_each(assert_round_trips));
