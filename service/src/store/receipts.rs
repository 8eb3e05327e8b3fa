//! Which report keys were counted already. A stream's numbers are kept as ranges, so a campaign costs one row.

use std::collections::{BTreeMap, btree_map::Entry};

use crate::{
    Result,
    db::{Connection, args},
};

/// Inclusive, sorted, and apart from each other.
type Ranges = Vec<(u64, u64)>;

#[derive(Default)]
pub(super) struct Receipts<'a> {
    streams: BTreeMap<&'a str, Ranges>,
}

impl<'a> Receipts<'a> {
    /// Notes `key`, and says whether it is new.
    pub fn admit(&mut self, db: &mut Connection, key: &'a str) -> Result<bool> {
        let (stream, number) = split(key);
        let ranges = match self.streams.entry(stream) {
            Entry::Occupied(entry) => entry.into_mut(),
            Entry::Vacant(entry) => {
                let stored = db.optional::<String>("SELECT ranges FROM receipts WHERE stream = $1", args![stream])?;
                entry.insert(serde_json::from_str(stored.as_deref().unwrap_or("[]"))?)
            }
        };
        Ok(insert(ranges, number))
    }

    pub fn save(self, db: &mut Connection) -> Result<()> {
        let sql = "INSERT INTO receipts VALUES ($1, $2) ON CONFLICT (stream) DO UPDATE SET ranges = excluded.ranges";
        for (stream, ranges) in self.streams {
            db.execute(sql, args![stream, serde_json::to_string(&ranges)?])?;
        }
        Ok(())
    }
}

/// A key's stream, and its place there. A key without a number has place 0.
fn split(key: &str) -> (&str, u64) {
    let numbered = key.rsplit_once('.').and_then(|(stream, digits)| {
        let number = digits.parse::<u32>().ok().filter(|number| number.to_string() == digits)?;
        Some((stream, u64::from(number) + 1))
    });
    numbered.unwrap_or((key, 0))
}

fn insert(ranges: &mut Ranges, number: u64) -> bool {
    let at = ranges.partition_point(|&(_, last)| last < number);
    if ranges.get(at).is_some_and(|&(first, _)| first <= number) {
        return false;
    }
    let joins_before = at > 0 && ranges[at - 1].1 + 1 == number;
    let joins_after = ranges.get(at).is_some_and(|&(first, _)| first == number + 1);
    match (joins_before, joins_after) {
        (true, true) => ranges[at - 1].1 = ranges.remove(at).1,
        (true, false) => ranges[at - 1].1 = number,
        (false, true) => ranges[at].0 = number,
        (false, false) => ranges.insert(at, (number, number)),
    }
    true
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn numbers_in_any_order_are_new_once_and_end_as_one_range() {
        let mut ranges = Ranges::new();
        for number in (0..101).map(|step| step * 37 % 101) {
            assert!(insert(&mut ranges, number));
            assert!(!insert(&mut ranges, number));
        }
        assert_eq!(ranges, [(0, 100)]);
    }

    #[test]
    fn different_keys_stay_different() {
        let keys = ["a", "a.0", "a.00", "a.+0", "a.", "a.0.0", "a.1"];
        assert_eq!(std::collections::BTreeSet::from(keys.map(split)).len(), keys.len());
    }
}
