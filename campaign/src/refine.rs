//! Whether what a tool made of a case still does only what the original allows.

use dissent_case::{Allow, Allowed, Case, Cell, Device, Difference, ResourceId, Scalar, initial_cells};
use dissent_interpreter::{self as interpreter, Options, Stop};

/// Enough for nearly every case, and quickly spent by one that never ends.
const FIRST_FUEL: u64 = 1 << 23;
/// No rewrite of a program that ends makes it run this many times as long.
const SLOWDOWN: u64 = 100;

#[derive(Clone, Debug, PartialEq, thiserror::Error)]
pub enum Mismatch {
    /// Each `actual` is one value that the tool's output allows.
    #[error("{} output values cannot be what the original allows", .0.len())]
    Values(Vec<Difference>),
    /// Each `actual` is just some value that the original does not allow.
    #[error("{} defined output values become undefined", .0.len())]
    Poisoned(Vec<Difference>),
    #[error("the output gains {0}")]
    Undefined(Stop),
    #[error("the output no longer ends")]
    Endless,
}

impl Mismatch {
    pub fn differences(&self) -> &[Difference] {
        if let Self::Values(wrong) | Self::Poisoned(wrong) = self { wrong } else { &[] }
    }
}

/// How many values were compared; none where the reference cannot follow `changed`. Merely unsettled is not wrong.
pub fn refines((case, allowed): (&Case, &Allowed), changed: &Case, device: &Device) -> Result<usize, Mismatch> {
    if changed.modules == case.modules {
        return Ok(allowed.checked());
    }
    let run = |fuel| interpreter::run(changed, device, &Options { fuel: Some(fuel), ..Options::default() });
    let mut result = run(FIRST_FUEL);
    if result == Err(Stop::OutOfFuel) {
        let Ok((_, trace)) = interpreter::trace(case, device, &Options::default()) else { return Ok(0) };
        match trace.fuel().saturating_mul(SLOWDOWN) {
            ..=FIRST_FUEL => {}
            fuel @ ..=interpreter::DEFAULT_FUEL => result = run(fuel),
            _ => match run(interpreter::DEFAULT_FUEL) {
                Err(Stop::OutOfFuel) => return Ok(0),
                other => result = other,
            },
        }
    }
    match result {
        Ok(now) => compare(case, allowed, &now),
        Err(Stop::OutOfFuel) => Err(Mismatch::Endless),
        Err(stop) if stop.is_certain_ub() => Err(Mismatch::Undefined(stop)),
        Err(_) => Ok(0),
    }
}

fn compare(case: &Case, before: &Allowed, after: &Allowed) -> Result<usize, Mismatch> {
    let (mut compared, mut wrong, mut poisoned) = (0, Vec::new(), Vec::new());
    for (position, (before, after)) in before.resources.iter().zip(&after.resources).enumerate() {
        let resource = ResourceId(position);
        let written = before.iter().filter(|cell| cell.allow.is_checked()).map(|&cell| (cell, 1));
        let new = after.iter().filter(|cell| touching(before, cell).is_empty());
        let untouched = new.flat_map(|cell| initial_cells(case, resource, cell.bytes())).map(|cell| (cell, 0));
        for (cell, weight) in written.chain(untouched) {
            match value_of(&cell, touching(after, &cell), &case[resource].bytes) {
                (Allow::Unsettled, _) => {}
                (Allow::Poison, _) => poisoned.push(Difference { resource, cell, actual: outside(&cell) }),
                (allow, scalar) if overlap(&cell, allow, scalar) => compared += weight,
                (allow, scalar) => wrong.push(Difference { resource, cell, actual: allow.sample(scalar) }),
            }
        }
    }
    match (wrong.is_empty(), poisoned.is_empty()) {
        (true, true) => Ok(compared),
        (true, false) => Err(Mismatch::Poisoned(poisoned)),
        (false, _) => Err(Mismatch::Values(wrong)),
    }
}

/// The cells that share a byte with `cell`.
fn touching<'c>(cells: &'c [Cell], cell: &Cell) -> &'c [Cell] {
    let start = cells.partition_point(|other| other.bytes().end <= cell.bytes().start);
    let count = cells[start..].iter().take_while(|other| other.bytes().start < cell.bytes().end).count();
    &cells[start..start + count]
}

/// What the bytes of `cell` hold once `writes`, which may be of other widths, are made.
fn value_of(cell: &Cell, writes: &[Cell], initial: &[u8]) -> (Allow, Scalar) {
    if let [write] = writes
        && write.bytes() == cell.bytes()
    {
        return (write.allow, write.scalar);
    }
    if writes.iter().any(|write| write.allow == Allow::Poison) {
        return (Allow::Poison, cell.scalar);
    }
    let byte = |at: usize| match writes.iter().find(|write| write.bytes().contains(&at)) {
        Some(&Cell { allow: Allow::Exact(bits), offset, .. }) => Some(bits.to_le_bytes()[at - offset as usize]),
        Some(_) => None,
        None => Some(initial[at]),
    };
    let bytes: Option<Vec<u8>> = cell.bytes().map(byte).collect();
    (bytes.map_or(Allow::Unsettled, |bytes| Allow::Exact(cell.scalar.read(&bytes))), cell.scalar)
}

fn overlap(cell: &Cell, allow: Allow, scalar: Scalar) -> bool {
    match (cell.allow, allow) {
        (_, Allow::Exact(bits)) => cell.allow.admits(cell.scalar, bits),
        (Allow::Exact(bits), _) => allow.admits(scalar, bits),
        (Allow::Range { low, high, nan }, Allow::Range { low: from, high: to, nan: also_nan }) => {
            low.max(from) <= high.min(to) || (nan && also_nan)
        }
        (Allow::Between { low, high }, Allow::Between { low: from, high: to }) => low.max(from) <= high.min(to),
        _ => true,
    }
}

fn outside(cell: &Cell) -> u64 {
    let tries = [cell.scalar.mask(), 0, !cell.allow.sample(cell.scalar) & cell.scalar.mask()];
    tries.into_iter().find(|&bits| !cell.allow.admits(cell.scalar, bits)).unwrap_or(0)
}
