//! The reference, through its public interface.

mod answers;
mod malformed;
mod numerics;
mod rules;
mod shared_data;

use std::path::{Path, PathBuf};

use dissent_case::{Case, Device};

fn files(pattern: &Path) -> Vec<PathBuf> {
    let found: Vec<PathBuf> = glob::glob(pattern.to_str().unwrap()).unwrap().map(Result::unwrap).collect();
    assert!(!found.is_empty(), "nothing matches {}", pattern.display());
    found
}

/// The rule files that match `pattern`, such as `integer/*`.
fn rule_cases(pattern: &str) -> Vec<(PathBuf, Case)> {
    let read = |path: PathBuf| {
        let parsed = std::fs::read_to_string(&path).unwrap().parse();
        let case = parsed.unwrap_or_else(|error| panic!("{}: {error}", path.display()));
        (path, case)
    };
    files(Path::new(&format!("tests/rules/{pattern}.case"))).into_iter().map(read).collect()
}

/// A device with everything, at the least subgroup size that the case allows.
fn device_for(case: &Case) -> Device {
    let device = Device::universal(case.api);
    Device { subgroup_size: case.requires.subgroup_sizes.first().copied().unwrap_or(device.subgroup_size), ..device }
}
