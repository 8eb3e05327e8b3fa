//! A small share of the measurements of reduction and of bug identity.

use std::process::Command;

fn triage(arguments: &str) -> String {
    let output = Command::new(env!("CARGO_BIN_EXE_triage")).args(arguments.split(' ')).output().unwrap();
    let printed = String::from_utf8(output.stdout).unwrap();
    assert!(output.status.success(), "{printed}\n{}", String::from_utf8_lossy(&output.stderr));
    printed
}

#[test]
fn large_cases_reduce_to_a_few_instructions_in_a_few_runs() {
    let printed = triage("sizes --every 9 --cases 60");
    let summary = printed.lines().last().unwrap();
    let numbers: Vec<u32> = summary.split([' ', ',']).filter_map(|word| word.parse().ok()).collect();
    let [reductions, median, nine_in_ten, runs] = numbers[..] else { panic!("{summary}") };
    assert!(reductions >= 10 && median <= 15 && nine_in_ten <= 40 && runs <= 150, "{printed}");
}

#[test]
fn each_of_several_faults_is_one_bug() {
    let faults = ["smod-as-srem", "signed-field-unsigned", "any-skips-last", "subtract-difference"];
    let printed = triage(&format!("crowd --cases 250 --fault {}", faults.join(" --fault ")));
    assert!(printed.contains("4 of 4 faults"), "{printed}");
}

#[test]
fn two_builds_that_share_a_fault_share_its_bug() {
    assert_eq!(triage("builds").lines().count(), 1);
}
