//! `EXPECT` lines. Amber compares a buffer only in the type that it was declared with, from the start of an item. A
//! value of another type is checked in a copy of the buffer that has that type.

use std::collections::BTreeMap;

use dissent_case::{Allow, Cell, Expectation, ResourceId, Scalar};

use super::{
    Writer, decimal,
    resources::{Declared, literal},
    unwritable,
};
use crate::{
    amber::vocabulary::{SCALARS, name_of},
    error::Result,
    writing::{joined, put},
};

const VALUES_IN_A_LINE: usize = 8;

/// One value of one line: its offset, the words before the values, and the value.
type Probe = (u32, String, String);

/// The nearest value of the type that is not below, or not above, `bound`.
fn inward(scalar: Scalar, bound: f64, upward: bool) -> f64 {
    let bits = scalar.nearest(bound);
    let near = scalar.to_f64(bits);
    if near == bound || (near > bound) == upward { near } else { neighbour(scalar, near, upward) }
}

fn neighbour(scalar: Scalar, value: f64, upward: bool) -> f64 {
    match scalar.nearest(value) {
        _ if value == 0.0 => scalar.to_f64(1) * if upward { 1.0 } else { -1.0 },
        bits if (value > 0.0) == upward => scalar.to_f64(bits + 1),
        bits => scalar.to_f64(bits - 1),
    }
}

/// Amber compares a half as a single, so each has a literal here.
fn float(scalar: Scalar, value: f64) -> String {
    let scalar = if scalar == Scalar::F16 { Scalar::F32 } else { scalar };
    literal(scalar, scalar.nearest(value)).unwrap_or_default()
}

/// The comparisons that together admit what a range does: a tolerance, where one admits no value more.
fn float_comparisons(scalar: Scalar, low: f64, high: f64) -> Vec<(String, String)> {
    let (low, high) = (inward(scalar, low, true), inward(scalar, high, false));
    let largest = neighbour(scalar, f64::INFINITY, false);
    let middle = Some(low / 2.0 + high / 2.0).filter(|_| low < high).unwrap_or(low);
    let middle = if scalar == Scalar::F64 { middle } else { f64::from(middle as f32) };
    let margin = (high - middle).max(middle - low);
    let is_tight = middle - margin > neighbour(scalar, low, false) && middle + margin < neighbour(scalar, high, true);
    match (low, high) {
        _ if margin.is_finite() && low <= high && is_tight && middle - margin <= low && middle + margin >= high => {
            vec![(format!("TOLERANCE {} EQ", decimal(margin)), float(scalar, middle))]
        }
        (f64::INFINITY, _) => vec![("GT".to_owned(), float(scalar, largest))],
        (_, f64::NEG_INFINITY) => vec![("LT".to_owned(), float(scalar, -largest))],
        _ => [("GE", low), ("LE", high)]
            .iter()
            .filter(|(_, bound)| bound.is_finite())
            .map(|&(word, bound)| (word.to_owned(), float(scalar, bound)))
            .collect(),
    }
}

fn comparisons(scalar: Scalar, allow: Allow) -> Vec<(String, String)> {
    let integer = |word: &str, number: i128| {
        (word.to_owned(), literal(scalar, number as u64 & scalar.mask()).unwrap_or_default())
    };
    match allow {
        Allow::Exact(bits) if scalar.is_float() => float_comparisons(scalar, scalar.to_f64(bits), scalar.to_f64(bits)),
        Allow::Exact(bits) => vec![integer("EQ", bits.into())],
        Allow::Range { low, high, nan: false } => float_comparisons(scalar, low, high),
        Allow::Between { low, high } => {
            let most = i128::from(scalar.mask() >> u32::from(scalar.is_signed()));
            let least = if scalar.is_signed() { -most - 1 } else { 0 };
            let bounds = [("GE", i128::from(low), least), ("LE", i128::from(high), most)].into_iter();
            bounds
                .filter(|&(_, bound, end)| bound.clamp(least, most) != end)
                .map(|(word, bound, _)| integer(word, bound))
                .collect()
        }
        // Amber has no way to say "or NaN".
        _ => Vec::new(),
    }
}

/// The one comparison that fails for just the values that `allow` admits.
fn exclusion(scalar: Scalar, allow: Allow) -> Option<(String, String)> {
    let (word, value) = match allow {
        Allow::Exact(bits) => ("NE", literal(scalar, bits)?),
        Allow::Between { low: i64::MIN, high } if high < 0 && !scalar.is_signed() => ("GE", "0".to_owned()),
        Allow::Between { low: i64::MIN, high } => ("GT", high.to_string()),
        Allow::Range { low, high, nan: false } if inward(scalar, low, true) == inward(scalar, high, false) => {
            ("NE", float(scalar, inward(scalar, low, true)))
        }
        _ => return None,
    };
    Some((word.to_owned(), value))
}

/// The cells again, with those whose bits are known cut and joined into whole values of an integer type.
fn in_units(unit: Scalar, cells: &[Cell]) -> Vec<Cell> {
    let mut bytes = BTreeMap::new();
    for cell in cells {
        if let Allow::Exact(bits) = cell.allow {
            bytes.extend(cell.bytes().zip(bits.to_le_bytes()));
        }
    }
    let value = |start: usize| {
        (start..start + unit.bytes()).rev().try_fold(0, |bits: u64, at| Some(bits << 8 | u64::from(*bytes.get(&at)?)))
    };
    let cell =
        |offset: usize, scalar, bits| Cell { offset: offset as u32, scalar, allow: Allow::Exact(bits), writer: None };
    let known = bytes.iter().filter_map(|(&at, &byte)| match value(at - at % unit.bytes()) {
        Some(bits) => at.is_multiple_of(unit.bytes()).then(|| cell(at, unit, bits)),
        None => Some(cell(at, Scalar::U8, byte.into())),
    });
    known.chain(cells.iter().copied().filter(|cell| !matches!(cell.allow, Allow::Exact(_)))).collect()
}

/// Joins neighbours that are compared in the same way into lines, unless a line could not start at an item.
fn lines(buffer: &Declared, mut probes: Vec<Probe>) -> Option<String> {
    let size = buffer.scalar.bytes();
    probes.sort_by_key(|(offset, comparison, _)| (comparison == "GE", comparison == "LE", *offset));
    let runs = probes.chunk_by(|a, b| a.1 == b.1 && a.0 as usize + size == b.0 as usize);
    let line = |line: &[Probe]| {
        let (offset, comparison, _) = &line[0];
        let values = joined(line.iter().map(|(.., value)| value), " ");
        (*offset as usize)
            .is_multiple_of(size * buffer.width)
            .then(|| format!("EXPECT {} IDX {offset} {comparison} {values}\n", buffer.name))
    };
    runs.flat_map(|run| run.chunks(VALUES_IN_A_LINE)).map(line).collect()
}

impl Writer<'_> {
    pub(super) fn expectation(&mut self, expectation: &Expectation) -> Result {
        let mut probes: BTreeMap<Scalar, Vec<Probe>> = BTreeMap::new();
        let mut add = |cell: &Cell, (comparison, value)| {
            probes.entry(cell.scalar).or_default().push((cell.offset, comparison, value))
        };
        let resource = match expectation {
            &Expectation::Same(first, second) => return self.same(first, second),
            Expectation::Holds { resource, cells } => {
                let declared = self.declared[resource.0].scalar;
                let is_sayable = |cell: &Cell| !matches!(cell.allow, Allow::Exact(bits) if cell.scalar != declared || literal(declared, bits).is_none());
                let unit = if declared.is_int() {
                    declared
                } else {
                    Scalar::int(declared.width(), false).unwrap_or(Scalar::U8)
                };
                let cells = if cells.iter().all(is_sayable) { cells } else { &in_units(unit, cells) };
                for cell in cells {
                    comparisons(cell.scalar, cell.allow).into_iter().for_each(|probe| add(cell, probe));
                }
                *resource
            }
            Expectation::Avoids { resource, cells } => {
                for cell in cells.iter().filter(|cell| cell.allow.is_checked()) {
                    add(
                        cell,
                        exclusion(cell.scalar, cell.allow)
                            .map_or_else(|| unwritable("a range of values to avoid"), Ok)?,
                    );
                }
                *resource
            }
        };
        for (scalar, probes) in probes {
            let declared = &self.declared[resource.0];
            let direct = (declared.scalar == scalar).then(|| lines(declared, probes.clone())).flatten();
            let text = match direct {
                Some(text) => Some(text),
                None => lines(&self.view(resource, scalar)?, probes),
            };
            put!(self.commands, "{}", text.map_or_else(|| unwritable("a value that is not aligned to its size"), Ok)?);
        }
        Ok(())
    }

    /// A copy of a resource as a buffer of another type.
    fn view(&mut self, resource: ResourceId, scalar: Scalar) -> Result<Declared> {
        let scalar = if scalar == Scalar::Bool { Scalar::U8 } else { scalar };
        let name = self.fresh_name(&format!("{}_as_{scalar}", self.declared[resource.0].name));
        let items = self.case[resource].bytes.len().div_ceil(scalar.bytes());
        put!(self.buffers, "BUFFER {name} DATA_TYPE {} SIZE {items} FILL 0", name_of(SCALARS, scalar));
        self.copy(resource, &name)?;
        Ok(Declared { name, scalar, width: 1 })
    }

    fn same(&mut self, first: ResourceId, second: ResourceId) -> Result {
        let mut name = |resource: ResourceId| match &self.declared[resource.0] {
            Declared { name, scalar: Scalar::U32, width: 1 } if self.case[resource].image().is_none() => {
                Ok(name.clone())
            }
            declared if !self.case[resource].bytes.len().is_multiple_of(4) => Ok(declared.name.clone()),
            _ => self.view(resource, Scalar::U32).map(|view| view.name),
        };
        let (first, second) = (name(first)?, name(second)?);
        put!(self.commands, "EXPECT {first} EQ_BUFFER {second}");
        Ok(())
    }
}
