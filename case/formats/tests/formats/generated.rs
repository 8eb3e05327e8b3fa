//! Generated cases through each writer. `DISSENT_SEEDS` asks for more of them.

use std::{env, path::Path};

use dissent_case::{Api, Case, Device};
use dissent_formats::write_amber;
use dissent_generator::{Config, Profile, from_seed};
use dissent_interpreter::check_expectations;

use crate::{
    c_host::{lavapipe, pocl, run, spoilt},
    support::{allowed, case, with_answer},
};

const SUBGROUP_SIZE: u32 = 4;
const VULKAN: &[Profile] = &[Profile::Compute, Profile::Swizzle, Profile::Subgroup, Profile::Gather];

fn seeds(usual: u64) -> u64 {
    env::var("DISSENT_SEEDS").map_or(usual, |count| count.parse().unwrap())
}

/// Each with its name, and the reference's answer as its expectations.
fn cases(profiles: &[Profile], seeds: u64, size: u32) -> impl Iterator<Item = (String, Case)> {
    let one = move |profile, seed| {
        let api = if profile == Profile::OpenCl { Api::OpenCl } else { Api::Vulkan };
        let device = Device { subgroup_size: SUBGROUP_SIZE, ..Device::universal(api) };
        let case = from_seed(seed, &Config { profile, size: Some(size), device: Some(&device), ..Config::default() });
        (format!("{profile} {seed}"), with_answer(case, SUBGROUP_SIZE))
    };
    (0..seeds).flat_map(move |seed| profiles.iter().map(move |&profile| one(profile, seed)))
}

#[test]
fn a_case_file_reads_back_to_the_same_case() {
    for (name, generated) in cases(Profile::ALL, seeds(20), 300) {
        assert!(case(generated.to_string()) == generated, "{name}");
    }
}

#[test]
fn a_script_gives_the_same_results_and_holds() {
    let (mut written, mut refused) = (0, Vec::new());
    for (name, generated) in cases(VULKAN, seeds(5), 100) {
        let read = match write_amber(&generated) {
            Ok(script) => case(script),
            Err(error) => {
                assert!(error.to_string().starts_with("AmberScript cannot"), "{name}: {error}");
                refused.push(format!("{name}: {error}"));
                continue;
            }
        };
        assert!(allowed(&read, SUBGROUP_SIZE).checked() >= allowed(&generated, SUBGROUP_SIZE).checked(), "{name}");
        let standing = check_expectations(&read, &allowed(&read, SUBGROUP_SIZE));
        assert_eq!((standing.failures.first(), standing.unchecked), (None, 0), "{name}");
        written += 1;
    }
    println!("{written} written; refused: {refused:#?}");
    assert!(written > refused.len());
}

/// The drivers lack features and have bugs, so it takes programs until enough have passed.
fn assert_programs_judge(profiles: &[Profile], wanted: u64, driver: &Path) {
    let (mut passed, mut wrong) = (0, 0);
    for (name, generated) in cases(profiles, 20 * wanted, 30) {
        match run(&generated, driver, &[]) {
            (0, printed) if printed.contains("PASS") && !printed.contains("PASS: 0 ") => {
                assert_eq!(run(&spoilt(generated), driver, &[]).0, 1, "{name}");
                passed += 1;
            }
            (status, printed) => {
                println!("{name}: {printed}");
                assert!(status != 2 || printed.contains("clBuildProgram") || printed.contains("Pipelines failed"));
                wrong += u64::from(status == 1);
            }
        }
        if passed == wanted {
            break;
        }
    }
    assert!(passed == wanted && wrong < passed, "{passed} passed and {wrong} were wrong");
}

#[test]
fn vulkan_programs_pass_until_an_expected_value_is_changed() {
    assert_programs_judge(VULKAN, seeds(4), &lavapipe());
}

#[test]
fn opencl_programs_pass_on_conda_pocl_until_an_expected_value_is_changed() {
    assert_programs_judge(&[Profile::OpenCl], seeds(2), &pocl());
}
