//! Small shares of the `soundness` and `liveness` commands.

use dissent_case::Opcode;
use dissent_generator::Profile;
use dissent_lab::checks::{
    Cases,
    liveness::{self, Reach},
    soundness,
};
use dissent_targets::{Worker, discover};

use crate::{judge, validator};

fn assert_sound(cases: &Cases) {
    let mut failures = Vec::new();
    let report =
        soundness::run(cases, &mut judge("llvm-", "-O0"), &validator(), |failure| failures.push(failure)).unwrap();
    assert!(failures.is_empty(), "{failures:#?}");
    assert!(report.checked * 100 >= report.written * 95, "{report:?}");
}

#[test]
fn conda_validator_reference_and_jit_accept_large_cases() {
    assert_sound(&Cases { size: Some(400), ..Cases::new(Profile::All, 40) });
}

#[test]
fn conda_validator_reference_and_jit_accept_tiny_cases() {
    assert_sound(&Cases { size: Some(1), ..Cases::new(Profile::All, 150) });
}

#[test]
fn most_of_the_language_reaches_a_checked_output() {
    let reach = liveness::opcodes(&Cases { size: Some(300), ..Cases::new(Profile::All, 400) });
    let count = |is_counted: fn(&Opcode) -> bool| {
        reach.iter().filter(|&(opcode, &reach)| is_counted(opcode) && reach != Reach::Unproven).count()
    };
    let counts = [
        count(|opcode| matches!(opcode, Opcode::Core(_))),
        count(|opcode| matches!(opcode, Opcode::Glsl(_))),
        count(|opcode| matches!(opcode, Opcode::OpenCl(_))),
    ];
    assert!(counts[0] >= 210 && counts[1] >= 55 && counts[2] >= 80, "{counts:?}");
}

#[test]
fn most_instructions_survive_the_optimiser() {
    let optimiser =
        discover(&[], &|name| name.starts_with("spirv-opt")).unwrap().targets.pop().expect("spirv-opt is installed");
    let cases = Cases { size: Some(300), ..Cases::new(Profile::Compute, 21) };
    let shares = liveness::survival(&cases, &mut Worker::new(&optimiser)).unwrap();
    assert!(shares[shares.len() / 2] >= 0.6, "{shares:?}");
}
