//! Whether what a tool made of a case still does only what the original allows.

use dissent_case::{Allow, Allowed, Case, Cell, Device, Difference, ResourceId, initial_cells};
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
    for (position, (old, new)) in before.resources.iter().zip(&after.resources).enumerate() {
        let resource = ResourceId(position);
        let written = old.iter().filter(|cell| cell.allow.is_checked()).map(|&cell| (cell, 1));
        let stray = new.iter().filter(|cell| !touches(old, cell));
        let untouched = stray.flat_map(|cell| initial_cells(case, resource, cell.bytes())).map(|cell| (cell, 0));
        for (cell, weight) in written.chain(untouched) {
            match interpreter::meet(case, after, resource, &cell) {
                (Allow::Poison, _) => poisoned.push(Difference { resource, cell, actual: outside(&cell) }),
                (_, None) => {}
                (_, Some(true)) => compared += weight,
                (allow, Some(false)) => wrong.push(Difference { resource, cell, actual: allow.sample(cell.scalar) }),
            }
        }
    }
    match (wrong.is_empty(), poisoned.is_empty()) {
        (true, true) => Ok(compared),
        (true, false) => Err(Mismatch::Poisoned(poisoned)),
        (false, _) => Err(Mismatch::Values(wrong)),
    }
}

fn touches(cells: &[Cell], cell: &Cell) -> bool {
    let next = cells.get(cells.partition_point(|other| other.bytes().end <= cell.bytes().start));
    next.is_some_and(|other| other.bytes().start < cell.bytes().end)
}

fn outside(cell: &Cell) -> u64 {
    let tries = [cell.scalar.mask(), 0, !cell.allow.sample(cell.scalar) & cell.scalar.mask()];
    tries.into_iter().find(|&bits| !cell.allow.admits(cell.scalar, bits)).unwrap_or(0)
}
