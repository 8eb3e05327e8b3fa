//! Allowed against actual values, a cell for each invocation.

use std::collections::BTreeMap;

use dissent_case::report::ComparedValue;

const GRIDS: usize = 4;
const LANES: usize = 64;
const VALUES_OF_A_LANE: usize = 4;

/// What one step wrote to one resource.
pub struct LaneGrid<'a> {
    pub resource: &'a str,
    pub step: Option<u32>,
    pub lanes: Vec<Lane<'a>>,
    pub wrong: usize,
    pub compared: usize,
}

pub struct Lane<'a> {
    pub label: String,
    pub values: Vec<&'a ComparedValue>,
}

impl Lane<'_> {
    pub fn is_wrong(&self) -> bool {
        self.values.iter().any(|value| value.wrong)
    }
}

impl<'a> LaneGrid<'a> {
    /// The first few grids that have a wrong value.
    pub fn all(values: &'a [ComparedValue]) -> Vec<Self> {
        let mut groups: BTreeMap<_, Vec<&ComparedValue>> = BTreeMap::new();
        values.iter().for_each(|value| groups.entry((value.step, value.resource.as_str())).or_default().push(value));
        let grids = groups.into_iter().map(|((step, resource), values)| Self::new(resource, step, values));
        grids.filter(|grid| grid.wrong > 0).take(GRIDS).collect()
    }

    fn new(resource: &'a str, step: Option<u32>, values: Vec<&'a ComparedValue>) -> Self {
        let mut lanes: BTreeMap<Result<u32, u32>, Vec<&ComparedValue>> = BTreeMap::new();
        values.iter().for_each(|value| lanes.entry(value.invocation.ok_or(value.offset)).or_default().push(value));
        let lanes = lanes.into_iter().map(|(place, values)| Lane {
            label: place.map_or_else(|offset| format!("byte {offset}"), |invocation| format!("lane {invocation}")),
            values: around_first(values, VALUES_OF_A_LANE, |value| value.wrong),
        });
        let lanes = around_first(lanes.collect(), LANES, Lane::is_wrong);
        Self { resource, step, lanes, wrong: values.iter().filter(|value| value.wrong).count(), compared: values.len() }
    }

    pub fn shown(&self) -> usize {
        self.lanes.iter().map(|lane| lane.values.len()).sum()
    }

    /// Whether its values need wide cells.
    pub fn is_wide(&self) -> bool {
        self.lanes.iter().flat_map(|lane| &lane.values).any(|value| value.allowed.len().max(value.actual.len()) > 10)
    }
}

/// The aligned run of `size` items that holds the first wrong one.
fn around_first<T>(items: Vec<T>, size: usize, is_wrong: impl Fn(&T) -> bool) -> Vec<T> {
    let start = items.iter().position(is_wrong).unwrap_or(0) / size * size;
    items.into_iter().skip(start).take(size).collect()
}
