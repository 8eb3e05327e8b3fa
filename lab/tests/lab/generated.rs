//! A small share of each long check. They need a `spirv-val` that knows every generated instruction.

use dissent_case::Api;
use dissent_generator::Profile;
use dissent_lab::{
    Effect, FAULTS, Fault,
    checks::{Cases, hostile, lowering, planted},
};

use crate::validator;

fn miscompilations(api: Api) -> Vec<&'static Fault> {
    FAULTS.iter().filter(|fault| fault.api == api && fault.effect == Effect::Miscompiles).collect()
}

#[test]
fn there_are_enough_faults_and_half_need_a_shape() {
    for (api, enough) in [(Api::Vulkan, 60), (Api::OpenCl, 20)] {
        let faults = miscompilations(api);
        assert!(faults.len() >= enough && 2 * faults.iter().filter(|fault| fault.needs_shape).count() >= faults.len());
    }
}

#[test]
fn a_few_cases_find_most_planted_faults_conda() {
    for (api, profile) in [(Api::Vulkan, Profile::All), (Api::OpenCl, Profile::OpenCl)] {
        let report = planted::run(&Cases::new(profile, 100), &miscompilations(api), &validator()).unwrap();
        assert!(report.failures.is_empty(), "{:#?}", report.failures);
        let missed = report.searches.iter().filter(|search| search.found_after.is_none());
        let missed: Vec<&str> = missed.map(|search| search.fault.name).collect();
        assert!(2 * missed.len() < report.searches.len(), "missed {missed:?}");
    }
}

#[test]
fn hostile_changes_raise_nothing_conda() {
    let cases = Cases { size: Some(250), ..Cases::new(Profile::All, 60) };
    let report = hostile::run(&cases, &mut hostile::jit().unwrap(), Some(&validator())).unwrap();
    assert!(report.failures.is_empty(), "{:#?}", report.failures);
    assert!(report.executed > 40 && report.values > 0);
}

#[test]
fn lowering_keeps_the_meaning_conda() {
    let mut lowered = 0;
    for profile in [Profile::Gather, Profile::Subgroup] {
        let report = lowering::run(&Cases { size: Some(250), ..Cases::new(profile, 60) }, &validator()).unwrap();
        assert!(report.failures.is_empty(), "{:#?}", report.failures);
        assert!(100 * report.checked[1] >= 98 * report.checked[0], "{:?}", report.checked);
        lowered += report.lowered.len();
    }
    assert!(lowered >= 4);
}
