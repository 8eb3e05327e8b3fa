//! Holds the reference's answer to what a file itself expects.

use dissent_case::{Allow, Allowed, Case, Cell, Expectation, ResourceId, Verdict, initial_cells};

/// How a case's own expectations stand against what is allowed.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Standing {
    /// The expected values that the reference has an answer for.
    pub checked: usize,
    /// The expected values that are unsettled or undefined.
    pub unchecked: usize,
    pub failures: Vec<Failure>,
}

/// An expected value that no conforming device can give, or an avoided one that each must give.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Failure {
    pub resource: ResourceId,
    pub expected: Cell,
    pub allowed: Allow,
}

impl Standing {
    pub fn verdict(&self) -> Verdict {
        match (self.failures.is_empty(), self.unchecked) {
            (false, _) => Verdict::WrongResult,
            (true, 0) => Verdict::Agree,
            (true, _) => Verdict::Undefined,
        }
    }
}

/// An expectation is met if some allowed value meets it: files often expect more precision than is promised.
pub fn check_expectations(case: &Case, allowed: &Allowed) -> Standing {
    let mut standing = Standing::default();
    let mut judge = |resource: ResourceId, expected: Cell, is_avoided: bool| {
        let (allowed, overlaps) = meet(case, allowed, resource, &expected);
        let holds =
            if is_avoided { overlaps.map(|both| !both || !matches!(allowed, Allow::Exact(_))) } else { overlaps };
        *(if holds.is_some() { &mut standing.checked } else { &mut standing.unchecked }) += 1;
        if holds == Some(false) {
            standing.failures.push(Failure { resource, expected, allowed });
        }
    };
    for expectation in &case.expectations {
        match expectation {
            Expectation::Holds { resource, cells } | Expectation::Avoids { resource, cells } => {
                let is_avoided = matches!(expectation, Expectation::Avoids { .. });
                let claims = cells.iter().filter(|cell| cell.allow.is_checked());
                claims.for_each(|&cell| judge(*resource, cell, is_avoided));
            }
            &Expectation::Same(a, b) => {
                let mut end = 0;
                for &cell in &allowed.resources[b.0] {
                    let untouched = initial_cells(case, b, end..cell.offset as usize);
                    untouched.chain([cell]).for_each(|cell| judge(a, cell, false));
                    end = cell.bytes().end;
                }
                initial_cells(case, b, end..case[b].bytes.len()).for_each(|cell| judge(a, cell, false));
            }
        }
    }
    standing
}

/// What is allowed at the place of `expected`, and whether the two have a value in common, if that can be told.
pub fn meet(case: &Case, allowed: &Allowed, resource: ResourceId, expected: &Cell) -> (Allow, Option<bool>) {
    let (written, place) = (&allowed.resources[resource.0], expected.bytes());
    let first = written.partition_point(|cell| cell.bytes().end <= place.start);
    let touching = written[first..].iter().take_while(|cell| (cell.offset as usize) < place.end);
    let mut bytes = case[resource].bytes[place.clone()].to_vec();
    let mut inexact = Vec::new();
    for cell in touching {
        let Allow::Exact(bits) = cell.allow else {
            inexact.push(cell);
            continue;
        };
        for (at, byte) in cell.bytes().zip(bits.to_le_bytes()).filter(|(at, _)| place.contains(at)) {
            bytes[at - place.start] = byte;
        }
    }
    let bits = expected.scalar.read(&bytes);
    let Some(&cell) = inexact.first() else {
        return (Allow::Exact(bits), expected.allow.is_checked().then(|| expected.allow.admits(expected.scalar, bits)));
    };
    let is_inside = |cell: &&Cell| place.start <= cell.bytes().start && cell.bytes().end <= place.end;
    let is_comparable = inexact.iter().all(|cell| cell.allow.is_checked() && is_inside(cell));
    let overlaps = match (expected.allow, cell.allow) {
        _ if !is_comparable => None,
        (Allow::Exact(wanted), _) => {
            let (wanted, mut admitted) = (wanted.to_le_bytes(), true);
            for cell in inexact {
                let within = cell.bytes().start - place.start..cell.bytes().end - place.start;
                admitted &= cell.allow.admits(cell.scalar, cell.scalar.read(&wanted[within.clone()]));
                bytes[within.clone()].copy_from_slice(&wanted[within]);
            }
            Some(admitted && wanted.starts_with(&bytes))
        }
        _ if cell.scalar != expected.scalar => None,
        (Allow::Range { low, high, nan }, Allow::Range { low: from, high: to, nan: also_nan }) => {
            Some(low.max(from) <= high.min(to) || (nan && also_nan))
        }
        (Allow::Between { low, high }, Allow::Between { low: from, high: to }) => Some(low.max(from) <= high.min(to)),
        _ => None,
    };
    (cell.allow, overlaps)
}
