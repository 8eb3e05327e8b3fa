//! Public AmberScript tests must meet their own `EXPECT` lines on the reference.

use std::path::{Path, PathBuf};

use dissent_case::Verdict;
use dissent_formats::Input;
use dissent_interpreter::{Options, check_expectations, example, run};

use crate::{device_for, files};

const LARGE_FAMILY: &str = "subgroup_uniform_control_flow";

fn compute_tests() -> Vec<PathBuf> {
    let data = std::env::var("DISSENT_TEST_DATA").expect("DISSENT_TEST_DATA names the folder of the test data");
    let is_compute = |path: &PathBuf| !std::fs::read_to_string(path).unwrap().contains("PIPELINE graphics");
    files(&Path::new(&data).join("data/amber/*.amber")).into_iter().filter(is_compute).collect()
}

/// `Err` gives the reason why the test is not judged.
fn judge(path: &Path) -> Result<(), String> {
    let case = match dissent_formats::read_file(path) {
        Ok(Input::Case(case)) => case,
        Err(error) if error.is_unsupported() => return Err(error.to_string()),
        _ => panic!("{} is not read as a case", path.display()),
    };
    let device = device_for(&case);
    let open = match run(&case, &device, &Options::default()) {
        Err(stop) => stop.to_string(),
        Ok(allowed) => {
            let standing = check_expectations(&case, &allowed);
            assert_eq!(standing.failures.first(), None, "{} fails", path.display());
            if standing.verdict() == Verdict::Agree {
                return Ok(());
            }
            format!("{} values are unsettled", standing.unchecked)
        }
    };
    example(&case, &device).ok_or(&open)?;
    println!("{} passes only by example: {open}", path.file_name().unwrap().display());
    Ok(())
}

fn require_share(in_family: bool, percent: usize) {
    let mut tests = compute_tests();
    tests.retain(|path| path.to_string_lossy().contains(LARGE_FAMILY) == in_family);
    // Compiling the family's GLSL takes most of the time.
    let step = if in_family && std::env::var_os("DISSENT_TEST_ALL").is_none() { 8 } else { 1 };
    let outcomes: Vec<_> = tests.iter().step_by(step).map(|path| (path, judge(path))).collect();
    let reasons = outcomes.iter().filter_map(|(path, outcome)| Some((path.file_name()?, outcome.as_ref().err()?)));
    let passed = outcomes.len() - reasons.inspect(|(name, reason)| println!("{}: {reason}", name.display())).count();
    println!("{passed} of {} pass", outcomes.len());
    assert!(passed * 100 >= outcomes.len() * percent);
}

#[test]
fn the_reconvergence_family_passes() {
    require_share(true, 93);
}

#[test]
fn the_other_compute_tests_pass() {
    require_share(false, 80);
}
