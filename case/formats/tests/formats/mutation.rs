//! A seeded share of what `fuzz/` does: no input makes a reader panic, and what reads comes back from each writer.

use std::{env, fs, panic};

use dissent_formats::{assert_round_trips, read};
use fastrand::Rng;

use crate::support::{files, seeds};

const WORDS: &[&str] =
    &["0", "1", "-1", "255", "65536", "4294967295", "1e999", "nan", "\"", "\\", "(", "%", "é", "END", "\n"];

fn mutate(bytes: &mut Vec<u8>, rng: &mut Rng) {
    let around = |rng: &mut Rng, ends: fn(&u8) -> bool| {
        let at = rng.usize(..=bytes.len());
        let start = bytes[..at].iter().rposition(ends).map_or(0, |end| end + 1);
        start..bytes[at..].iter().position(ends).map_or(bytes.len(), |length| at + length)
    };
    let is_space: fn(&u8) -> bool = u8::is_ascii_whitespace;
    let (place, content) = match rng.u8(..6) {
        0 => (around(rng, |_| true), vec![rng.u8(..)]),
        1 => (around(rng, is_space), rng.choice(WORDS).unwrap().as_bytes().to_vec()),
        2 => (around(rng, is_space), bytes[around(rng, is_space)].to_vec()),
        3 => (around(rng, |&byte| byte == b'\n'), bytes[around(rng, |&byte| byte == b'\n')].to_vec()),
        4 => (around(rng, |&byte| byte == b'\n'), Vec::new()),
        _ => {
            let at = around(rng, |_| true).start;
            (at..bytes.len().min(at + 1), vec![rng.u8(..32)])
        }
    };
    bytes.splice(place, content);
}

#[test]
fn mutated_seeds_read_or_are_refused() {
    let rounds = env::var("DISSENT_MUTATIONS").map_or(600, |rounds| rounds.parse().unwrap());
    for path in files(&seeds(), "") {
        let (original, mut accepted) = (fs::read(&path).unwrap(), 0);
        assert_round_trips(&read(&original).unwrap());
        for round in 0..rounds {
            let (mut bytes, mut rng) = (original.clone(), Rng::with_seed(round));
            (0..rng.u8(1..4)).for_each(|_| mutate(&mut bytes, &mut rng));
            let outcome = panic::catch_unwind(|| read(&bytes).map(|input| assert_round_trips(&input)).is_ok());
            accepted += u64::from(outcome.unwrap_or_else(|_| panic!("{}, round {round}", path.display())));
        }
        assert!((1..rounds).contains(&accepted), "{}: {accepted} of {rounds} read", path.display());
    }
}
