//! Generated cases through each writer. `DISSENT_SEEDS` asks for more of them.

use std::{env, path::Path};

use dissent_case::{Allow, Api, Case, Expectation};
use dissent_formats::{Input, Syntax, write_amber};
use dissent_generator::{Config, Profile, from_seed};

use crate::{
    c_host::{lavapipe, pocl, run, spoilt},
    support::{allowed, case, holds, with_answer},
};

/// Each with the reference's answer as its expectations.
fn cases(profiles: &[Profile], usual: u64, size: u32) -> Vec<(String, Case)> {
    let seeds = env::var("DISSENT_SEEDS").map_or(usual, |count| count.parse().unwrap());
    let one = |profile, seed| {
        let case = from_seed(seed, &Config { profile, size: Some(size), ..Config::default() });
        (format!("{profile} {seed}"), with_answer(case, 4))
    };
    profiles.iter().flat_map(|&profile| (0..seeds).map(move |seed| one(profile, seed))).collect()
}

const VULKAN: &[Profile] = &[Profile::Compute, Profile::Swizzle, Profile::Subgroup, Profile::Gather];

#[test]
fn a_case_file_reads_back_to_the_same_case() {
    for (name, generated) in cases(Profile::ALL, 20, 300) {
        assert!(case(generated.to_string()) == generated, "{name}");
    }
}

#[test]
fn a_script_runs_the_same_modules_and_holds() {
    let mut written = 0;
    let all = cases(VULKAN, 6, 100);
    for (name, generated) in &all {
        let script = match write_amber(generated) {
            Ok(script) => script,
            Err(error) if error.is_unsupported() && error.to_string().starts_with("AmberScript cannot") => continue,
            Err(error) => panic!("{name}: {error}"),
        };
        let Input::Case(read) = Syntax::Amber.read(&script).unwrap_or_else(|error| panic!("{name}: {error}")) else { unreachable!() };
        assert!(read.modules[0].functions == generated.modules[0].functions, "{name}");
        assert_eq!(allowed(&read, 4).checked() > 0, allowed(generated, 4).checked() > 0, "{name}");
        assert!(holds(&read) || read.expectations.is_empty(), "{name}");
        written += 1;
    }
    assert!(written * 2 > all.len(), "only {written} of {} were written", all.len());
}

/// The drivers have bugs, so a few programs may rightly fail.
fn assert_programs_judge(profiles: &[Profile], api: Api, driver: &Path) {
    let (mut passed, mut failed) = (0, Vec::new());
    for (name, generated) in cases(profiles, 2, 30) {
        let is_claim = |item: &Expectation| matches!(item, Expectation::Holds { cells, .. } if cells.iter().any(|cell| cell.allow != Allow::Poison));
        assert!(generated.api == api && generated.expectations.iter().any(is_claim), "{name}");
        match run(&generated, driver, &[]) {
            (0, printed) if printed.contains("SKIP") => {}
            (0, _) => {
                assert_eq!(run(&spoilt(generated), driver, &[]).0, 1, "{name}");
                passed += 1;
            }
            (_, printed) => failed.push((name, printed)),
        }
    }
    assert!(passed > 4 * failed.len(), "{passed} passed, and these failed: {failed:#?}");
}

#[test]
fn vulkan_programs_pass_until_an_expected_value_is_changed() {
    assert_programs_judge(VULKAN, Api::Vulkan, &lavapipe());
}

#[test]
fn opencl_programs_pass_on_conda_pocl_until_an_expected_value_is_changed() {
    assert_programs_judge(&[Profile::OpenCl], Api::OpenCl, &pocl());
}
