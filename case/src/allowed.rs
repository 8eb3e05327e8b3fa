//! What the specification allows a case to output, and how an actual output compares with that.

use serde::{Deserialize, Serialize};

use crate::{Case, Expectation, Id, ResourceId, Scalar};

/// What one output value may be.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub enum Allow {
    /// These bits.
    Exact(u64),
    /// A float from `low` to `high`, either of which may be infinite, or any NaN if `nan`. A zero may have either
    /// sign. With `low > high` only NaN is left.
    Range { low: f64, high: f64, nan: bool },
    /// An integer from `low` to `high`, such as the code of a normalised texel.
    Between { low: i64, high: i64 },
    /// The device may choose.
    Unsettled,
    /// An undefined value.
    Poison,
}

/// One scalar in a resource.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub struct Cell {
    /// In bytes.
    pub offset: u32,
    pub scalar: Scalar,
    pub allow: Allow,
    /// The last write to the cell, where it is known.
    pub writer: Option<Writer>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Writer {
    /// The position in [`Case::steps`].
    pub step: u32,
    /// Within the step: workgroups in x, y, z order, times their size, plus the local index. A fragment's is its
    /// pixel in the drawn rectangle, row by row.
    pub invocation: u32,
    /// The value that was stored, or [`Id::NONE`].
    pub value: Id,
}

/// The reference's answer for one case on one device.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Allowed {
    /// For each resource, the cells that the case writes or may write: by offset, without overlap. Every other byte
    /// must keep its initial value.
    pub resources: Vec<Vec<Cell>>,
    /// Whether the answer depends on the subgroup size, or on which invocations share a subgroup.
    pub depends_on_subgroups: bool,
    /// What the answer rests on beyond the specification, a sentence each: tolerances of our own.
    pub assumptions: Vec<String>,
}

/// The final bytes of each resource.
pub type Outputs = Vec<Vec<u8>>;

/// An output value that is not allowed.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Difference {
    pub resource: ResourceId,
    pub cell: Cell,
    pub actual: u64,
}

/// Where each invocation of a workgroup sits, by local index: its subgroup and its lane there.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct LaneMap(pub Vec<(u32, u32)>);

impl Allow {
    /// Whether an output is held to anything here.
    pub fn is_checked(self) -> bool {
        !matches!(self, Self::Unsettled | Self::Poison)
    }

    pub fn admits(self, scalar: Scalar, bits: u64) -> bool {
        match self {
            Self::Exact(exact) => bits == exact,
            Self::Range { low, high, nan } => {
                let number = scalar.to_f64(bits);
                (low..=high).contains(&number) || (nan && number.is_nan())
            }
            Self::Between { low, high } => (low.into()..=high.into()).contains(&scalar.to_int(bits)),
            Self::Unsettled | Self::Poison => true,
        }
    }

    /// One of the values that are allowed.
    pub fn sample(self, scalar: Scalar) -> u64 {
        match self {
            Self::Exact(bits) => bits,
            Self::Range { low, high, .. } if low > high => scalar.nearest(f64::NAN),
            Self::Range { low, high, .. } if low.is_finite() && high.is_finite() => scalar.nearest(low.midpoint(high)),
            Self::Range { low, high, .. } => scalar.nearest(1f64.clamp(low, high)),
            Self::Between { low, .. } => low as u64 & scalar.mask(),
            Self::Unsettled | Self::Poison => 0,
        }
    }

    pub fn show(self, scalar: Scalar) -> String {
        let float = |number| scalar.show(scalar.nearest(number));
        match self {
            Self::Exact(bits) => scalar.show(bits),
            Self::Range { low, high, .. } if low > high => "NaN".to_owned(),
            Self::Range { low, high, nan } => {
                let span = if low == high { float(low) } else { format!("{} to {}", float(low), float(high)) };
                if nan { span + " or NaN" } else { span }
            }
            Self::Between { low, high } => format!("{low} to {high}"),
            Self::Unsettled => "any value".to_owned(),
            Self::Poison => "undefined".to_owned(),
        }
    }
}

impl Cell {
    pub fn bytes(&self) -> std::ops::Range<usize> {
        self.offset as usize..self.offset as usize + self.scalar.bytes()
    }

    /// The cell's value in the bytes of its resource.
    pub fn read(&self, bytes: &[u8]) -> u64 {
        self.scalar.read(&bytes[self.bytes()])
    }
}

impl Allowed {
    pub fn cells(&self) -> impl Iterator<Item = (ResourceId, &Cell)> {
        let each = self.resources.iter().enumerate();
        each.flat_map(|(position, cells)| cells.iter().map(move |cell| (ResourceId(position), cell)))
    }

    /// How many written values an output is held to.
    pub fn checked(&self) -> usize {
        self.cells().filter(|(_, cell)| cell.allow.is_checked()).count()
    }

    /// The values of `outputs` that are not allowed, stray writes included. The sizes must be those of `case`.
    pub fn differences(&self, case: &Case, outputs: &Outputs) -> Vec<Difference> {
        let mut found = Vec::new();
        for (position, (cells, actual)) in self.resources.iter().zip(outputs).enumerate() {
            let resource = ResourceId(position);
            let initial = &case[resource].bytes;
            let changed_gaps = gaps(cells, initial.len()).filter(|gap| initial[gap.clone()] != actual[gap.clone()]);
            let untouched = changed_gaps.flat_map(|gap| initial_cells(case, resource, gap));
            for cell in cells.iter().copied().chain(untouched) {
                let actual = cell.read(actual);
                if !cell.allow.admits(cell.scalar, actual) {
                    found.push(Difference { resource, cell, actual });
                }
            }
        }
        found
    }

    /// The same claims as expectations that a file can carry. Bytes that no step writes are claimed only in resources
    /// that some step writes, or that are in `watched`.
    pub fn to_expectations(&self, case: &Case, watched: &[ResourceId]) -> Vec<Expectation> {
        let each = self.resources.iter().enumerate().map(|(position, cells)| (ResourceId(position), cells));
        each.filter(|(resource, written)| !written.is_empty() || watched.contains(resource))
            .map(|(resource, written)| {
                let checked = written.iter().filter(|cell| cell.allow.is_checked());
                let mut cells: Vec<Cell> = checked.map(|&cell| Cell { writer: None, ..cell }).collect();
                let size = case[resource].bytes.len();
                cells.extend(gaps(written, size).flat_map(|gap| initial_cells(case, resource, gap)));
                cells.sort_by_key(|cell| cell.offset);
                Expectation::Holds { resource, cells }
            })
            .collect()
    }
}

/// The byte ranges between `cells`.
fn gaps(cells: &[Cell], size: usize) -> impl Iterator<Item = std::ops::Range<usize>> {
    let starts = [0].into_iter().chain(cells.iter().map(|cell| cell.bytes().end));
    let ends = cells.iter().map(|cell| cell.offset as usize).chain([size]);
    starts.zip(ends).filter(|(start, end)| start < end).map(|(start, end)| start..end)
}

/// The initial content of a byte range as exact cells: whole elements where they fit, and bytes elsewhere.
pub fn initial_cells(case: &Case, resource: ResourceId, range: std::ops::Range<usize>) -> impl Iterator<Item = Cell> {
    let (element, bytes) = (case[resource].element(), &case[resource].bytes);
    let mut at = range.start;
    std::iter::from_fn(move || {
        let fits = at.is_multiple_of(element.bytes()) && at + element.bytes() <= range.end;
        let scalar = if fits { element } else { Scalar::U8 };
        let allow = Allow::Exact(scalar.read(bytes.get(at..range.end).filter(|rest| !rest.is_empty())?));
        let cell = Cell { offset: at as u32, scalar, allow, writer: None };
        at += scalar.bytes();
        Some(cell)
    })
}
