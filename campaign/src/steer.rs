//! Keeps most cases away from the bugs that a target is known to have, so that they hide no others.

use std::{
    collections::BTreeSet,
    sync::{Arc, atomic::Ordering::Relaxed},
};

use dissent_case::{Atom, Case, Scalar};
use dissent_generator::{Config, from_seed};

use crate::known::{Bug, Searched};

/// The share of cases that one known bug may spoil.
const SPOILED: f64 = 0.01;
/// A few cases always try a bug, and most avoid one whose trigger is specific.
const LEAST_LET_THROUGH: f64 = 0.02;
const MOST_LET_THROUGH: f64 = 0.25;
/// Generating again without some instructions can bring in another trigger.
const ROUNDS: usize = 4;

/// The case of `seed` for the target at `target`, whose family has `bugs`.
pub fn steered(mut seed: u64, config: &Config, bugs: &[Arc<Bug>], target: usize) -> Case {
    let mut rng = fastrand::Rng::with_seed(seed);
    let bitten = bugs.iter().filter(|bug| bug.hits(target) > 0);
    let (tried, avoided): (Vec<_>, Vec<_>) = bitten.partition(|bug| rng.f64() < let_through(bug, target));
    let (mut case, mut avoid) = (from_seed(seed, config), Vec::<Atom>::new());
    for round in (0..=ROUNDS).take_while(|_| !tried.is_empty() || !avoided.is_empty()) {
        let searched = Searched::new(&case);
        let atoms = |bug: &&Arc<Bug>| {
            let found = searched.sites(bug).into_iter().map(|(index, inst)| Atom::of(inst, index));
            // Otherwise the next round would meet the same instruction on another type.
            let others = if bug.trigger.has_any_type() { Scalar::ALL } else { &[] };
            let on_others =
                |atom: Atom| others.iter().map(move |&scalar| Atom { scalar: Some(scalar), ..atom }).chain([atom]);
            found.collect::<BTreeSet<_>>().into_iter().flat_map(on_others).collect::<Vec<_>>()
        };
        let found: Vec<Atom> = avoided.iter().flat_map(atoms).collect();
        if found.is_empty() || round == ROUNDS {
            for bug in tried.iter().chain(&avoided).filter(|bug| !searched.sites(bug).is_empty()) {
                bug.records[target].tries.fetch_add(1, Relaxed);
            }
            break;
        }
        // Some code cannot do without the instruction, so another case must take this one's place.
        if found.iter().all(|atom| avoid.contains(atom)) {
            seed = rng.u64(..);
        }
        avoid.extend(found);
        avoid.sort_unstable();
        avoid.dedup();
        case = from_seed(seed, &Config { avoid: &avoid, ..config.clone() });
    }
    case
}

fn let_through(bug: &Bug, target: usize) -> f64 {
    let rate = f64::from(bug.hits(target)) / f64::from(bug.records[target].tries.load(Relaxed) + 2);
    // To avoid every loop for the sake of one rare bug would cost more than it saves.
    (SPOILED / rate).clamp(LEAST_LET_THROUGH, if bug.trigger.is_vague() { 1.0 } else { MOST_LET_THROUGH })
}
