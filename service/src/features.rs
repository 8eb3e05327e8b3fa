//! The features of a case, by which bugs and the corpus are filtered.

use std::collections::BTreeSet;

use dissent_case::{Atom, Case, Index};

/// Broad features, and the parts of instruction names that show them.
pub const GROUPS: &[(&str, &[&str])] = &[
    ("subgroup", &["Group", "Subgroup"]),
    ("gather", &["Gather"]),
    ("image", &["Image"]),
    ("atomic", &["Atomic"]),
    ("barrier", &["Barrier"]),
    ("swizzle", &["VectorShuffle", "VectorExtractDynamic", "VectorInsertDynamic"]),
    ("matrix", &["Matrix", "Transpose", "OuterProduct", "Determinant"]),
    ("loop", &["LoopMerge"]),
    ("call", &["FunctionCall"]),
];

/// The API, the groups, the scalar types and the instructions of `case`.
pub(crate) fn of(case: &Case) -> BTreeSet<String> {
    let mut features = BTreeSet::from([case.api.to_string()]);
    for module in &case.modules {
        let index = Index::new(module);
        let atoms: BTreeSet<Atom> = module.body().map(|inst| Atom::of(inst, &index)).collect();
        for atom in atoms {
            let name = atom.opcode.to_string();
            let groups = GROUPS.iter().filter(|(_, parts)| parts.iter().any(|part| name.contains(part)));
            features.extend(groups.map(|(group, _)| (*group).to_owned()));
            features.extend(atom.scalar.map(|scalar| scalar.to_string()));
            features.insert(name);
        }
    }
    features
}
