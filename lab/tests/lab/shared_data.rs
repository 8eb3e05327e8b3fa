//! The harness on modules that others wrote.

use std::{collections::BTreeSet, path::PathBuf};

use dissent_campaign::{Judge, Subject, TIME_LIMIT};
use dissent_case::{Case, Id, Index, Module, Op, Step, Verdict};
use dissent_formats::Input;
use dissent_lab::checks::modules::{self, Fate};

use crate::{judge, validator};

fn path(relative: &str) -> PathBuf {
    PathBuf::from(std::env::var_os("DISSENT_TEST_DATA").expect("DISSENT_TEST_DATA names the test data")).join(relative)
}

fn is_subject(op: Op) -> bool {
    op == Op::VectorShuffle || op.name().starts_with("Group") || op.name().contains("Gather")
}

/// The values of which the stored `value` is a component, perhaps converted.
fn origins(index: &Index, value: Id) -> Vec<Id> {
    use Op::*;
    let from = |&id: &Id| {
        let is_plumbing =
            |op| matches!(op, CompositeExtract | FConvert | UConvert | Bitcast | Select | ShiftRightLogical);
        index.def(id).filter(|def| is_plumbing(def.op)).map(|def| def.arg(0))
    };
    std::iter::successors(Some(value), from).collect()
}

/// The swizzles, gathers and group operations that are written out and checked.
fn compared(case: &Case, allowed: &dissent_case::Allowed) -> BTreeSet<Id> {
    let checked = allowed.cells().filter(|(_, cell)| cell.allow.is_checked()).filter_map(|(_, cell)| cell.writer);
    let stores: BTreeSet<(u32, Id)> = checked.map(|writer| (writer.step, writer.value)).collect();
    let index_for = |step: &Step| Index::new(&case[case[step.pipeline().unwrap()].module]);
    let indices: Vec<Index> = case.steps.iter().map(index_for).collect();
    stores.into_iter().flat_map(|(step, value)| origins(&indices[step as usize], value)).collect()
}

/// Runs a sample on the reference, the JIT and a driver. `subjects` is how many values of interest it has.
fn sample(name: &str, driver: &str, subjects: usize) {
    let Input::Module(module) = dissent_formats::read_file(&path("samples").join(name)).unwrap() else {
        panic!("no module")
    };
    let wanted = |module: &Module| module.body().filter(|inst| is_subject(inst.op)).map(|inst| inst.id).collect();
    let (wanted, case): (BTreeSet<Id>, _) = (wanted(&module), dissent_rewrite::harness(module, 0).unwrap());
    assert_eq!(wanted.len(), subjects);

    let reference = Judge::new(Subject::Reference, None, TIME_LIMIT).judge(&case).unwrap();
    assert_eq!(reference.verdict, Verdict::Agree, "{}", reference.detail);
    let unchecked: Vec<Id> = wanted.difference(&compared(&case, &reference.allowed)).copied().collect();
    assert_eq!(unchecked, []);
    for mut judge in [judge("llvm-", "-O0"), judge(driver, driver)] {
        let (judgement, target) = (judge.judge(&case).unwrap(), &judge.subject().build().name);
        assert_eq!(judgement.verdict, Verdict::Agree, "{target}: {} {:?}", judgement.detail, judgement.wrong.first());
        assert_eq!(judgement.checked, reference.checked, "{target}");
    }
}

#[test]
fn f16_swizzles() {
    sample("f16-swizzles.spvasm.txt", "lavapipe-22", 117);
}

#[test]
fn qcom_gathers() {
    sample("qcom-gather-fragment.listing.txt", "lavapipe-22", 72);
}

#[test]
fn long_vector_subgroups_conda() {
    sample("long-vector-subgroups.listing.txt", "lavapipe-26", 245);
}

#[test]
fn image_copy_conda() {
    sample("image-copy-kernel.spvasm.txt", "pocl", 0);
}

#[test]
fn scale_conda() {
    sample("scale-kernel.spt.txt", "intel-cpu", 0);
}

#[test]
fn bare_modules_stay_valid_and_most_are_judged_conda() {
    let (validator, mut judged, mut all) = (validator(), 0, 0);
    for (folder, extension) in [("glslang", "spv"), ("opencl", "spvasm64"), ("spt", "spv")] {
        let files = std::fs::read_dir(path("data").join(folder)).unwrap().map(|entry| entry.unwrap().path());
        for file in files.filter(|file| file.extension().is_some_and(|own| own == extension)) {
            let fate = modules::run(&file, &validator).unwrap().unwrap();
            assert!(!matches!(fate, Fate::Broken(_)), "{}: {fate:?}", file.display());
            judged += usize::from(matches!(fate, Fate::Judged(1..)));
            all += 1;
        }
    }
    assert!(3 * judged >= 2 * all, "{judged} of {all}");
}
