//! What the generator promises of its inputs. That its cases are valid and defined is checked in `lab/`.

use std::collections::BTreeSet;

use arbitrary::Unstructured;
use dissent_case::{Api, Atom, Capability, Case, Device, Index, Op, Opcode, Scalar, Step, Version, feature};
use dissent_generator::{Config, Profile, from_seed, generate};

fn of_profile(profile: Profile, size: u32) -> Config<'static> {
    Config { profile, size: Some(size), ..Config::default() }
}

fn atoms(case: &Case) -> BTreeSet<Atom> {
    let index = Index::new(&case.modules[0]);
    case.modules[0].body().map(|inst| Atom::of(inst, &index)).collect()
}

fn random_bytes(seed: u64, len: usize) -> Vec<u8> {
    let mut bytes = vec![0; len];
    fastrand::Rng::with_seed(seed).fill(&mut bytes);
    bytes
}

/// A device with what its API requires, and `capabilities`.
fn modest(api: Api, spirv: Version, capabilities: &[Capability], features: &[&str]) -> Device {
    let universal = Device::universal(api);
    Device {
        spirv,
        universal: false,
        capabilities: capabilities.iter().copied().collect(),
        features: features.iter().map(|&name| name.to_owned()).collect(),
        subgroup_size: 4,
        ..universal
    }
}

#[test]
fn a_seed_always_gives_the_same_case() {
    let cases = || (0..40).map(|seed| from_seed(seed, &Config::default())).collect::<Vec<_>>();
    let first = cases();
    assert!(first == cases());
    assert!(first.windows(2).all(|pair| pair[0] != pair[1]));
}

#[test]
fn any_bytes_give_a_well_formed_case() {
    for seed in 0..600 {
        let bytes = match seed % 6 {
            0 => vec![seed as u8; 4000],
            _ => random_bytes(seed, [0, 10, 100, 300, 3000, 30_000][seed as usize % 6] + seed as usize / 6),
        };
        let case = generate(&mut Unstructured::new(&bytes), &Config::default());
        assert_eq!(case.check(), Ok(()), "seed {seed}");
    }
}

#[test]
fn a_case_ends_where_its_bytes_do() {
    for &profile in Profile::ALL {
        let config = of_profile(profile, 100_000);
        let size = |len| generate(&mut Unstructured::new(&random_bytes(1, len)), &config).instruction_count();
        assert!(size(0) < 40, "{profile}: {}", size(0));
        assert!(size(2000) < 2000, "{profile}: {}", size(2000));
    }
}

#[test]
fn only_the_bytes_that_a_case_needs_are_taken() {
    let bytes = random_bytes(2, 100_000);
    let mut all = Unstructured::new(&bytes);
    let case = generate(&mut all, &of_profile(Profile::Compute, 100));
    let used = bytes.len() - all.len();
    assert!(used < 20_000);
    assert!(case == generate(&mut Unstructured::new(&bytes[..used + 2]), &of_profile(Profile::Compute, 100)));
}

#[test]
fn cases_have_about_the_size_asked_for() {
    for size in [100, 500, 5000] {
        let mut sizes: Vec<usize> =
            (0..21).map(|seed| from_seed(seed, &of_profile(Profile::All, size)).instruction_count()).collect();
        sizes.sort_unstable();
        assert!((0.8..1.35).contains(&(sizes[10] as f64 / f64::from(size))), "{size}: {sizes:?}");
    }
}

#[test]
fn profiles_have_what_they_are_named_for() {
    let marks = [
        (Profile::Swizzle, "VectorShuffle"),
        (Profile::Subgroup, "GroupNonUniform"),
        (Profile::Gather, "Gather"),
        (Profile::OpenCl, "PtrAccessChain"),
    ];
    for (profile, mark) in marks {
        let cases: Vec<Case> = (0..40).map(|seed| from_seed(seed, &of_profile(profile, 400))).collect();
        let marked =
            cases.iter().filter(|case| case.modules[0].body().any(|inst| inst.op.name().contains(mark))).count();
        assert!(marked >= 32, "{profile}: {marked} of 40");
        assert!(cases.iter().all(|case| profile.suits(case.api)));
    }
}

#[test]
fn a_pipeline_runs_on_several_input_sets() {
    for seed in 0..40 {
        let case = from_seed(seed, &of_profile(Profile::Compute, 300));
        let inputs: BTreeSet<_> = case
            .resources
            .iter()
            .filter(|resource| resource.name.starts_with("inputs"))
            .map(|resource| &resource.bytes)
            .collect();
        assert!(case.steps.iter().all(|step| matches!(step, Step::Dispatch { .. })));
        assert!(case.pipelines.len() == 1 && case.steps.len() >= 2 && inputs.len() == case.steps.len(), "seed {seed}");
    }
}

#[test]
fn cases_need_no_more_than_their_device_has() {
    use Capability::*;
    let devices = [
        modest(Api::Vulkan, Version(1, 0), &[Shader], &[]),
        modest(
            Api::Vulkan,
            Version(1, 3),
            &[Shader, Int8, Int16, Float16, GroupNonUniform, GroupNonUniformVote],
            &[feature::FRAGMENT_STORES],
        ),
        modest(
            Api::Vulkan,
            Version(1, 6),
            &[Shader, Int64, Float64, GroupNonUniform, GroupNonUniformBallot, GroupNonUniformArithmetic],
            &[],
        ),
        modest(Api::OpenCl, Version(1, 0), &[Addresses, Kernel, Int8, Int16, Int64], &[feature::CL_ADDRESSES_64]),
    ];
    for (number, device) in devices.iter().enumerate() {
        for seed in 0..150 {
            let case = from_seed(seed, &Config { device: Some(device), ..Config::default() });
            assert_eq!(case.unmet(device), None, "device {number}, seed {seed}");
        }
    }
}

#[test]
fn avoided_atoms_stay_out() {
    let atom = |op, scalar, variant| Atom { opcode: Opcode::Core(op), scalar, variant };
    let avoid = [
        atom(Op::SDiv, Some(Scalar::I32), 0),
        atom(Op::BitReverse, Some(Scalar::U32), 0),
        atom(Op::LoopMerge, None, 1),
        atom(Op::Switch, Some(Scalar::U32), 0),
    ];
    let seen = |avoid| {
        let config = Config { avoid, ..of_profile(Profile::Compute, 600) };
        (0..60).flat_map(|seed| atoms(&from_seed(seed, &config))).collect::<BTreeSet<_>>()
    };
    let (freely, steered) = (seen(&[]), seen(&avoid));
    for atom in &avoid {
        assert!(freely.contains(atom) && !steered.contains(atom), "{atom}");
    }
    assert!(steered.contains(&atom(Op::SDiv, Some(Scalar::U32), 0)) && steered.contains(&atom(Op::LoopMerge, None, 0)));
}
