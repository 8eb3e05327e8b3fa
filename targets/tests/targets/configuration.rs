use dissent_case::{Api, report::TargetKind};
use dissent_targets::{Spec, discover};

use crate::support::*;

fn problem(spec: Spec) -> String {
    discover(&[spec], &|name| name == "mine").unwrap_err().to_string()
}

fn like(family: &str, kind: TargetKind) -> Spec {
    let path = |key: &str| of_family(family).build.settings.get(key).map(Into::into);
    Spec { icd: path("icd"), library: path("library").filter(|_| kind == TargetKind::Llvm), ..Spec::new("mine", kind) }
}

#[test]
fn a_mistake_is_named_with_its_cure() {
    let words = |words: &[&str]| words.iter().map(|&word| word.to_owned()).collect::<Vec<_>>();
    let vulkan = || like("lavapipe", TargetKind::Vulkan);
    for (spec, expected) in [
        (Spec::new("mine", TargetKind::Vulkan), "needs `icd`"),
        (Spec { icd: Some("/nowhere.json".into()), ..vulkan() }, "cannot read /nowhere.json"),
        (Spec { icd: Some(env!("CARGO_MANIFEST_PATH").into()), ..vulkan() }, "is not a Vulkan driver manifest"),
        (Spec { device: Some(3), ..vulkan() }, "the driver's last is 0"),
        (Spec { subgroup_size: Some(64), ..vulkan() }, "but the device offers ["),
        (Spec { opt_level: Some(1), ..vulkan() }, "`opt_level` means nothing"),
        (Spec { wrapper: words(&["no-such-wrapper"]), ..vulkan() }, "there is no program no-such-wrapper"),
        (Spec::tool("mine", words(&["cp", "{in}"])), "`command` lacks {out}"),
        (Spec::tool("mine", words(&["no-such-tool", "{in}", "{out}"])), "there is no program no-such-tool"),
    ] {
        let message = problem(spec);
        assert!(message.starts_with("target `mine`") && message.contains(expected), "{message}");
    }
}

#[test]
fn a_configured_driver_has_its_own_environment_and_its_driver_s_family() {
    let mut spec = like("lavapipe", TargetKind::Vulkan);
    spec.env.insert("LP_NATIVE_VECTOR_WIDTH".into(), "512".into());
    let target = configured(spec);
    assert_eq!((&*target.build.family, &target.build.build), ("lavapipe", &of_family("lavapipe").build.build));
    assert_eq!(target.device(Api::Vulkan).unwrap().subgroup_size, 16);
}

#[test]
fn a_configured_llvm_has_its_level_and_subgroup_size() {
    let target = configured(Spec { opt_level: Some(3), subgroup_size: Some(16), ..like("llvm", TargetKind::Llvm) });
    assert_eq!(target.build.settings["optimisation"], "O3");
    let (_, size) = assert_expected(&mut dissent_targets::Worker::new(&target), "O3", &case("spin"));
    assert_eq!(size, Some(16));
}
