//! Generated kernels that scale an image: a size query, a quotient, a sample and a write.

use std::collections::BTreeSet;

use dissent_case::{Api, Case, Index, Inst, Op, Verdict};
use dissent_generator::{Config, Profile, from_seed};

use crate::judge;

fn scales_an_image(case: &Case) -> bool {
    let index = Index::new(&case.modules[0]);
    let source = |inst: &Inst, position, op| index.def(inst.arg(position)).filter(|def| def.op == op);
    case.modules[0].body().filter(|inst| inst.op == Op::ImageWrite).any(|write| {
        let coordinate =
            source(write, 2, Op::ImageSampleExplicitLod).and_then(|sample| source(sample, 1, Op::CompositeConstruct));
        coordinate.and_then(|coordinate| source(coordinate, 0, Op::FDiv)).is_some()
    })
}

/// The extent of each image.
fn extents(case: &Case) -> Vec<[u32; 3]> {
    case.resources.iter().filter_map(|resource| Some(resource.image()?.extent)).collect()
}

#[test]
fn both_drivers_agree_at_several_sizes_and_two_texels_off_is_caught_conda() {
    let fault = dissent_lab::fault("cl-sample-two-texels").unwrap();
    for driver in ["pocl", "intel-cpu"] {
        let mut judge = judge(driver, driver);
        let device = judge.subject().device(Api::OpenCl).unwrap().clone();
        let config = Config { profile: Profile::OpenCl, size: Some(1), device: Some(&device), ..Config::default() };
        let mut sizes = BTreeSet::new();
        // In a narrow image, a step of two texels may lead back to the same one.
        let is_wide = |case: &Case| extents(case).iter().all(|extent| extent[0] > 4);
        let kernels =
            (0..50_000).map(|seed| from_seed(seed, &config)).filter(|case| scales_an_image(case) && is_wide(case));
        for case in kernels.filter(|case| sizes.insert(extents(case))).take(4) {
            let judgement = judge.judge(&case).unwrap();
            assert_eq!(judgement.verdict, Verdict::Agree, "{driver}: {}\n{case}", judgement.detail);

            let mut faulty = case.clone();
            assert!(fault.apply(&mut faulty.modules[0]));
            let outputs = judge.judge(&faulty).unwrap().outputs.unwrap();
            assert!(!judgement.allowed.differences(&case, &outputs).is_empty(), "{driver} hides the error in\n{case}");
        }
        assert_eq!(sizes.len(), 4);
    }
}
