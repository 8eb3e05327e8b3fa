//! Real runs on every driver of the machine.

use dissent_case::{Api, Capability, Scalar, feature, report::TargetKind};
use dissent_targets::{Error, Outcome, Worker};

use crate::support::*;

#[test]
fn every_vulkan_target_runs_every_kind_of_step_and_the_layers_say_nothing() {
    for target in of_kind(TargetKind::Vulkan) {
        let (name, mut worker) = (&target.build.name, Worker::new(&target.with_validation_layers().unwrap()));
        let draws = !target.build.settings.contains_key("left out");
        for file in ["resources", "spin"].into_iter().chain(draws.then_some("fragment")) {
            assert_expected(&mut worker, &format!("{file} on {name}"), &case(file));
        }
        let (outputs, _) = assert_expected(&mut worker, name, &case("subgroup-size"));
        let size = target.device(Api::Vulkan).unwrap().subgroup_size;
        assert_eq!(outputs[0], [size.to_le_bytes(); 2].concat(), "{name}");
    }
}

#[test]
fn the_layers_do_object_to_a_wrong_binding() {
    let target = of_family("lavapipe").with_validation_layers().unwrap();
    let case = edited("resources", "layers 2 levels 2 data 1 2 3 4 5 6 7 8 9 10", "levels 2 data 1 2 3 4 5");
    let result = Worker::new(&target).run(&case, LIMIT);
    assert!(matches!(&result, Err(Error::Layers { message, .. }) if message.contains("VUID")), "{result:?}");
}

#[test]
fn each_width_of_lavapipe_is_a_target() {
    let oldest = &of_family("lavapipe").build.build;
    let builds = discovered().iter().filter(|target| target.build.build == *oldest);
    let mut sizes: Vec<_> = builds.map(|target| target.device(Api::Vulkan).unwrap().subgroup_size).collect();
    sizes.sort_unstable();
    assert_eq!(sizes, [4, 8, 16]);
}

#[test]
fn a_case_does_not_reach_swiftshader_if_it_lacks_something() {
    let target = of_family("swiftshader");
    let lacks = |case| match run(target, &case) {
        Outcome::Unsupported(why) => why,
        other => panic!("{other:?}"),
    };
    assert_eq!(lacks(edited("spin", "OpCapability Shader", "OpCapability Shader\nOpCapability Int64")), "needs Int64");
    assert_eq!(lacks(case("kernel")), "needs a device of kind opencl");
    assert!(lacks(edited("resources", "offset 256", "offset 1")).contains("buffer offset of 1"));
    assert!(
        lacks(edited("resources", "push u32 21", "bind 40 0 storage out\npush u32 21"))
            .contains("maxBoundDescriptorSets")
    );
}

#[test]
fn conda_drivers_are_found_with_what_they_offer() {
    let has = |family: &str, api, capability| {
        let mut targets = discovered().iter().filter(|target| target.build.family == family);
        targets.any(|target| target.device(api).unwrap().has(capability))
    };
    assert!(has("lavapipe", Api::Vulkan, Capability::GroupNonUniformRotateKHR));
    assert!(has("pocl", Api::OpenCl, Capability::ImageBasic));
    assert!(!has("pocl", Api::OpenCl, Capability::GroupNonUniformArithmetic));
    assert_eq!(has("intel-cpu", Api::OpenCl, Capability::GroupNonUniformArithmetic), cfg!(target_arch = "x86_64"));
}

#[test]
fn conda_opencl_targets_take_every_kind_of_argument_and_report_their_subgroup_size() {
    for target in of_kind(TargetKind::OpenCl) {
        let (name, mut worker) = (&target.build.name, Worker::new(target));
        if target.device(Api::OpenCl).unwrap().has_feature(feature::CL_SUBGROUPS) {
            let (outputs, reported) = assert_expected(&mut worker, name, &case("kernel"));
            assert_eq!(reported, Some(Scalar::U32.read(&outputs[0][4..]) as u32), "{name}");
        } else {
            assert!(name.ends_with("-noopt"));
            assert_eq!(assert_expected(&mut worker, name, &edited("kernel", "SubgroupMaxSize", "WorkDim")).1, None);
        }
    }
}

#[test]
fn conda_opencl_refusal_comes_with_the_build_log() {
    let import = "OpDecorate %factor SpecId 5\nOpDecorate %absent LinkageAttributes \"nowhere_defined\" Import";
    let text = text("kernel")
        .replace("OpCapability Int64", "OpCapability Int64\nOpCapability Linkage")
        .replace("OpDecorate %factor SpecId 5", import)
        .replace("%zero = ", "%plain = OpTypeFunction %uint\n%zero = ")
        .replace("%main = ", "%absent = OpFunction %uint None %plain\nOpFunctionEnd\n%main = ")
        .replace("OpIMul %uint %x %factor", "OpFunctionCall %uint %absent");
    let outcome = run(of_family("pocl"), &text.parse().unwrap());
    assert!(
        matches!(&outcome, Outcome::Rejected(log) if log.starts_with("cannot link nowhere_defined,") && log.contains("Error(s) while linking")),
        "{outcome:?}"
    );
}

#[test]
fn every_llvm_takes_the_subgroup_size_that_a_case_requires() {
    let wide = edited("subgroup-size", "\nmodule", "require subgroup-size 32\nmodule");
    for target in of_kind(TargetKind::Llvm) {
        let (name, mut worker) = (&target.build.name, Worker::new(target));
        for (case, size) in [(&case("subgroup-size"), 8u32), (&wide, 32)] {
            let expected = (vec![[size.to_le_bytes(); 2].concat()], Some(size));
            assert_eq!(assert_expected(&mut worker, name, case), expected, "{name}");
        }
    }
}

#[test]
#[cfg(target_arch = "x86_64")]
fn conda_crash_is_named_by_its_place_and_not_by_the_driver_s_signal_handler() {
    // Intel's runtime cannot extract through an array into a vector.
    let extract = "%rows = OpCompositeConstruct %array %pair %pair\n%second = OpCompositeExtract %uint %rows 1 1";
    let text = text("kernel")
        .replace("%level = ", "%two = OpConstant %uint 2\n%array = OpTypeArray %uint2 %two\n%level = ")
        .replace("%second = OpCompositeExtract %uint %pair 1", extract);
    let Outcome::Crashed(crash) = run(of_family("intel-cpu"), &text.parse().unwrap()) else { panic!("it is fixed") };
    assert!(crash.frames[..3].iter().any(|frame| frame.contains("transValue") || frame.contains("ExtractValue")));
    assert!(!crash.frames.iter().any(|frame| frame.contains("SignalHandler")), "{:?}", crash.frames);
}
