use dissent_targets::Validator;

use crate::support::*;

fn check(case: &dissent_case::Case) -> Result<(), dissent_targets::Invalid> {
    Validator::find().expect("spirv-val is installed").check(case, &case.modules[0].to_bytes())
}

#[test]
fn valid_modules_of_both_apis_pass() {
    for name in ["resources", "fragment", "subgroup-size", "spin", "kernel"] {
        assert_eq!(check(&case(name)), Ok(()), "{name}");
    }
}

#[test]
fn an_invalid_module_is_explained() {
    let invalid = check(&edited("spin", "OpIAdd %uint %count", "OpIAdd %uint %flag")).unwrap_err();
    assert!(invalid.message.contains("IAdd") && !invalid.too_new(), "{invalid}");
    // Only Vulkan's rules ask for this.
    assert!(check(&edited("spin", "OpDecorate %data Binding 0", "")).is_err());
}

#[test]
fn bytes_that_are_no_module_are_invalid_and_do_no_harm() {
    let (validator, case) = (Validator::find().unwrap(), case("spin"));
    let valid = case.modules[0].to_bytes();
    for bytes in [&[][..], b"abc", b"not a module at all.", &valid[..valid.len() - 8]] {
        let invalid = validator.check(&case, bytes).unwrap_err();
        assert!(!invalid.too_new(), "{invalid}");
    }
    assert_eq!(validator.check(&case, &valid), Ok(()));
}

#[test]
fn a_feature_that_the_case_implies_lifts_its_rule() {
    assert_eq!(
        check(&edited(
            "spin",
            "OpExecutionMode %main LocalSize 1 1 1",
            "OpExecutionModeId %main LocalSizeId %one %one %one"
        )),
        Ok(())
    );
}
