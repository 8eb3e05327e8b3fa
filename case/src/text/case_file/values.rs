//! Lists of typed values: the data of a resource, and the cells of an expectation.

use std::fmt;

use super::words::{Result, Words};
use crate::{
    Allow, Cell, Scalar, limits,
    text::{
        excerpt,
        number::{Float, Number},
    },
};

const ANY_NAN: Allow = Allow::Range { low: f64::INFINITY, high: f64::NEG_INFINITY, nan: true };

/// Hexadecimal without an exponent gives the bits, of a float too.
pub(super) fn parse_value(scalar: Scalar, word: &str) -> Option<u64> {
    let all = u64::MAX >> (64 - 8 * scalar.bytes());
    let hex_float = word.contains("0x") && word.contains('p');
    match (word.strip_prefix("0x").filter(|_| !hex_float), scalar) {
        (Some(hex), _) => u64::from_str_radix(hex, 16).ok().filter(|&bits| bits <= all),
        (_, Scalar::Bool) => word.parse::<bool>().ok().map(u64::from).or_else(|| parse_value(Scalar::U8, word)),
        _ if scalar.is_int() => {
            let number = word.parse::<i128>().ok()?;
            Some(number as u64 & all).filter(|&bits| scalar.to_int(bits) == number)
        }
        _ if hex_float => Number::of_scalar(scalar).parse(word),
        _ => {
            let number = if scalar == Scalar::F32 { word.parse::<f32>().ok()?.into() } else { word.parse().ok()? };
            Some(scalar.nearest(number)).filter(|&bits| !scalar.to_f64(bits).is_infinite() || word.ends_with("inf"))
        }
    }
}

pub(super) fn show_value(scalar: Scalar, bits: u64) -> String {
    let unspeakable = scalar.to_f64(bits).is_nan() || scalar == Scalar::Bool && bits > 1;
    if unspeakable { format!("{bits:#x}") } else { scalar.show(bits) }
}

/// Splits `value*count`.
fn run(word: &str) -> Option<(&str, usize)> {
    word.split_once('*').map_or(Some((word, 1)), |(value, count)| Some((value, count.parse().ok()?)))
}

/// Reads values to the end of the statement, taking their size from `budget`.
pub(super) fn read_data(words: &mut Words, mut scalar: Scalar, budget: &mut usize) -> Result<Vec<u8>> {
    let mut bytes = Vec::new();
    while let Some(word) = words.next() {
        let Some((bits, count)) = run(word).and_then(|(value, count)| Some((parse_value(scalar, value)?, count)))
        else {
            scalar = word.parse().or_else(|_| not_a_value(words, scalar, word))?;
            continue;
        };
        let Some(left) = budget.checked_sub(count.saturating_mul(scalar.bytes())) else {
            return words.error(format!("the data is past the limit of {} MiB", limits::RESOURCE_BYTES >> 20));
        };
        *budget = left;
        (0..count).for_each(|_| scalar.push(bits, &mut bytes));
    }
    Ok(bytes)
}

fn not_a_value<T>(words: &Words, scalar: Scalar, word: &str) -> Result<T> {
    words.error(format!("expected a value of type {scalar} or a statement, found {}", excerpt(word)))
}

/// Reads the cells of a resource of `size` bytes, taking their number from `budget`.
pub(super) fn read_cells(words: &mut Words, mut scalar: Scalar, size: usize, budget: &mut usize) -> Result<Vec<Cell>> {
    let (mut cells, mut at) = (Vec::new(), 0_usize);
    while let Some(word) = words.next() {
        if let Some(offset) = word.strip_prefix('@').and_then(|offset| offset.parse().ok()) {
            at = offset;
            continue;
        }
        let claim = |(value, count)| Some((if value == "_" { None } else { Some(parse_allow(scalar, value)?) }, count));
        let Some((allow, count)) = run(word).and_then(claim) else {
            scalar = word.parse().or_else(|_| not_a_value(words, scalar, word))?;
            continue;
        };
        let end = at.saturating_add(count.saturating_mul(scalar.bytes()));
        if end > size {
            return words.error(format!("{} lies past the resource's {size} bytes", excerpt(word)));
        }
        if let Some(allow) = allow {
            let Some(left) = budget.checked_sub(count) else {
                return words.error(format!("the expected values are past the limit of {}", limits::CELLS));
            };
            *budget = left;
            let offsets = (at..end).step_by(scalar.bytes());
            cells.extend(offsets.map(|offset| Cell { offset: offset as u32, scalar, allow, writer: None }));
        }
        at = end;
    }
    Ok(cells)
}

fn parse_allow(scalar: Scalar, word: &str) -> Option<Allow> {
    let (span, nan) = word.strip_suffix("|nan").map_or((word, false), |span| (span, true));
    match (word, span.split_once("..")) {
        ("any", _) => Some(Allow::Unsettled),
        ("poison", _) => Some(Allow::Poison),
        ("nan", _) if scalar.is_float() => Some(ANY_NAN),
        (_, None) => parse_value(scalar, word).map(Allow::Exact),
        (_, Some((low, high))) if scalar.is_float() => {
            Some(Allow::Range { low: parse_bound(scalar, low)?, high: parse_bound(scalar, high)?, nan })
        }
        (_, Some((low, high))) => Some(Allow::Between { low: low.parse().ok()?, high: high.parse().ok()? }),
    }
}

/// A decimal bound is a value of the cell's type. A hexadecimal float may lie between two of them.
fn parse_bound(scalar: Scalar, word: &str) -> Option<f64> {
    let scalar = if word.contains('p') { Scalar::F64 } else { scalar };
    parse_value(scalar, word).map(|bits| scalar.to_f64(bits))
}

fn show_allow(scalar: Scalar, allow: Allow) -> String {
    let bound = |number: f64| match scalar.nearest(number) {
        bits if scalar.to_f64(bits) == number => scalar.show(bits),
        _ => Float::DOUBLE.show_hex(number.to_bits()),
    };
    match allow {
        Allow::Exact(bits) => show_value(scalar, bits),
        Allow::Range { .. } if allow == ANY_NAN => "nan".to_owned(),
        Allow::Range { low, high, nan } => format!("{}..{}{}", bound(low), bound(high), if nan { "|nan" } else { "" }),
        Allow::Between { low, high } => format!("{low}..{high}"),
        Allow::Unsettled => "any".to_owned(),
        Allow::Poison => "poison".to_owned(),
    }
}

/// Joins equal neighbours into runs, and lays them out in rows that a changed value does not reflow.
#[derive(Default)]
struct List(Vec<(String, usize)>);

impl List {
    const ROW: usize = 8;
    const SHORTEST_RUN: usize = 4;

    fn push(&mut self, word: String, count: usize) {
        if count >= Self::SHORTEST_RUN {
            self.0.push((word, count));
        } else {
            self.0.extend(std::iter::repeat_n((word, 1), count));
        }
    }
}

impl fmt::Display for List {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        for (position, (word, count)) in self.0.iter().enumerate() {
            let breaks = self.0.len() > Self::ROW && position % Self::ROW == 0;
            write!(f, "{}{word}", if breaks { "\n    " } else { " " })?;
            if *count > 1 {
                write!(f, "*{count}")?;
            }
        }
        Ok(())
    }
}

/// The values of `bytes`, each after white space.
pub(super) fn show_data(scalar: Scalar, bytes: &[u8]) -> impl fmt::Display {
    let mut list = List::default();
    let mut values = bytes.chunks_exact(scalar.bytes()).peekable();
    while let Some(value) = values.next() {
        let count = 1 + std::iter::from_fn(|| values.next_if_eq(&value)).count();
        list.push(show_value(scalar, scalar.read(value)), count);
    }
    let rest = &bytes[bytes.len() - bytes.len() % scalar.bytes()..];
    if !rest.is_empty() {
        list.push(Scalar::U8.to_string(), 1);
        rest.iter().for_each(|byte| list.push(byte.to_string(), 1));
    }
    list
}

/// The cells, each after white space, for a reader that starts with the type `scalar`.
pub(super) fn show_cells(mut scalar: Scalar, cells: &[Cell]) -> impl fmt::Display {
    let (mut list, mut at) = (List::default(), 0);
    let repeats = |a: &Cell, b: &Cell| (a.scalar, a.allow, a.bytes().end) == (b.scalar, b.allow, b.bytes().start);
    for run in cells.chunk_by(repeats) {
        let cell = &run[0];
        if cell.scalar != scalar {
            scalar = cell.scalar;
            list.push(scalar.to_string(), 1);
        }
        match cell.bytes().start.checked_sub(at).filter(|gap| gap % scalar.bytes() == 0) {
            Some(gap) => list.push("_".to_owned(), gap / scalar.bytes()),
            None => list.push(format!("@{}", cell.offset), 1),
        }
        list.push(show_allow(scalar, cell.allow), run.len());
        at = cell.bytes().start + run.len() * scalar.bytes();
    }
    list
}
