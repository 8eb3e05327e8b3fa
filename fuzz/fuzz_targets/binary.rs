#![no_main]

use dissent_formats::{assert_round_trips, read};

libfuzzer_sys::fuzz_target!(|bytes: &[u8]| {
    if bytes.starts_with(&[3, 2, 0x23, 7]) || bytes.starts_with(&[7, 0x23, 2, 3]) {
        read(bytes).iter().for_each(assert_round_trips);
    }
});
