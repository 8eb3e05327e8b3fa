//! Exported C programs, compiled and run on real drivers.

use std::{
    fs,
    path::{Path, PathBuf},
    process::Command,
};

use dissent_case::{Allow, Api, Case, Expectation, Scalar};
use dissent_formats::write_c;

use crate::support::{case, conda, files, module, output, seed, shared, with_answer};

const ADD_ONE: &str = include_str!("../../../tests/case/add-one.case");

pub fn lavapipe() -> PathBuf {
    let manifests = files("/usr/share/vulkan/icd.d".as_ref(), ".json");
    manifests.into_iter().find(|path| path.to_string_lossy().contains("lvp")).expect("lavapipe is installed")
}

pub fn pocl() -> PathBuf {
    conda("pocl-cpu/etc/OpenCL/vendors/")
}

/// The exit status and the output of a case's program. On Vulkan, it must give the validation layers nothing to say.
pub fn run(case: &Case, driver: &Path, flags: &[&str]) -> (i32, String) {
    let folder = tempfile::tempdir().unwrap();
    fs::write(folder.path().join("repro.c"), write_c(case).unwrap()).unwrap();
    let library = if case.api == Api::Vulkan { "-lvulkan" } else { "-lOpenCL" };
    output(
        Command::new("cc")
            .current_dir(&folder)
            .args(["-std=c99", "-Wall", "-pedantic", "-Werror", "repro.c", library])
            .args(flags),
    );
    let mut program = Command::new(folder.path().join("a.out"));
    program
        .env("VK_ICD_FILENAMES", driver)
        .env("OCL_ICD_VENDORS", driver)
        .env("VK_INSTANCE_LAYERS", "VK_LAYER_KHRONOS_validation");
    program
        .env("LP_NATIVE_VECTOR_WIDTH", "128")
        .env("MESA_SHADER_CACHE_DISABLE", "true")
        .env("POCL_CACHE_DIR", folder.path());
    let finished = program.output().unwrap();
    let printed = String::from_utf8_lossy(&finished.stdout).into_owned();
    assert!(!printed.contains("Validation Error"), "{printed}");
    (finished.status.code().unwrap_or_else(|| panic!("{}: {printed}", finished.status)), printed)
}

#[track_caller]
pub fn assert_outcome(case: &Case, driver: &Path, status: i32, word: &str) {
    let outcome = run(case, driver, &[]);
    assert!(outcome.0 == status && outcome.1.contains(word), "{outcome:?}");
}

/// The same case, expecting another value in the last place where it expects one.
pub fn spoilt(mut case: Case) -> Case {
    let Some(Expectation::Holds { cells, .. }) = case.expectations.last_mut() else { panic!("nothing is expected") };
    let cell = cells.last_mut().unwrap();
    cell.allow = if cell.scalar == Scalar::F32 {
        Allow::Exact(0x7e12_3456)
    } else {
        Allow::Between { low: -1 << 40, high: -1 << 40 }
    };
    case
}

#[test]
fn a_compute_program_fails_exactly_when_a_value_is_wrong() {
    assert_outcome(&case(ADD_ONE), &lavapipe(), 0, "PASS: 4 values");
    assert_outcome(
        &case(ADD_ONE.replace("2 3 4 0", "2 3 5 0")),
        &lavapipe(),
        1,
        "data, byte 8: got 4 (0x4), expected 5 (0x5)",
    );
    assert_outcome(&case(ADD_ONE.replace("2 3 4 0", "2 poison any 0")), &lavapipe(), 0, "PASS: 2 values");
}

#[test]
fn each_kind_of_claim_is_judged_as_the_reference_judges_it() {
    let data = "buffer b f32 1.5 nan -0.0 f16 -2.5 6e-8 f64 1e300 i8 -3 0 u16 7 u32 0 u64 0xffffffffffffffff\nbuffer c u8 1\nbuffer d u8 2";
    let right = "expect b f32 1.5..2.0 0.0..1.0|nan 0.0..0.0 f16 -2.5..-2.0 6e-8..inf f64 1e300..1e300 i8 -3..0\nexpect-not c u8 2\nexpect-same c c";
    let wrong = "expect b f32 1.6..2.0 0.0..1.0 0.0 f16 -2.4..3.0 nan f64 -inf..1e299 i8 0..255 @32 u64 -1..5\nexpect-not c u8 1\nexpect-same c d";
    assert_outcome(&case(format!("dissent-case 1\n{data}\n{right}")), &lavapipe(), 0, "PASS: 9 values");
    assert_outcome(&case(format!("dissent-case 1\n{data}\n{wrong}")), &lavapipe(), 1, "WRONG: 10 of 10 values");
}

#[test]
fn a_program_with_draws_images_and_copies_runs() {
    let script = case(seed("commands.amber"));
    assert_outcome(&script, &lavapipe(), 0, "PASS");
    assert_outcome(&spoilt(with_answer(script, 4)), &lavapipe(), 1, "WRONG: 1 of");
}

#[test]
fn a_device_that_differs_is_skipped() {
    let requiring = |what: &str| case(ADD_ONE.replace("2 3 4 0", &format!("9\nrequire {what}")));
    assert_outcome(&requiring("subgroup-size 64"), &lavapipe(), 0, "SKIP: the test needs a subgroup size of 64");
    assert_outcome(&requiring("subgroup-size 4 64"), &lavapipe(), 1, "WRONG");
    assert_eq!(run(&requiring("feature imageGatherLinear"), &lavapipe(), &["-DSKIP_STATUS=77"]).0, 77);
}

#[test]
fn users_text_stays_text_in_a_program() {
    let attack = "*/ \"); #error %s%n ??/\n#error \\\n#error \\ \r#error \u{202e}";
    let mut hostile = case(
        ADD_ONE
            .replace("2 3 4 0", "9")
            .replace("OpDecorate %index", "OpName %sum \"a\n#error\\\\\"\nOpDecorate %index"),
    );
    hostile.notes = vec![attack.to_owned()];
    hostile.resources[0].name = attack.replace(char::is_whitespace, "");
    assert_outcome(&hostile, &lavapipe(), 1, &format!("{}, byte 0: got 2", hostile.resources[0].name));
}

fn harnessed(path: PathBuf) -> Case {
    with_answer(dissent_rewrite::harness(module(fs::read(path).unwrap()), 1).unwrap(), 4)
}

#[test]
fn kernels_with_images_run_on_conda_pocl_from_shared_data() {
    assert_outcome(&harnessed(shared("samples/scale-kernel.spt.txt")), &pocl(), 0, "PASS");
    assert_outcome(&spoilt(harnessed(shared("samples/image-copy-kernel.spvasm.txt"))), &pocl(), 1, "WRONG: 1 of");
}

#[test]
fn a_known_bug_in_shared_data_shows_on_swiftshader_alone() {
    let bug = case(fs::read(shared("known-bugs/unroll-condition-side-effect.amber")).unwrap());
    assert_outcome(&bug, "/usr/lib/chromium/vk_swiftshader_icd.json".as_ref(), 1, "got 30 (0x1e), expected 40 (0x28)");
    assert_outcome(&bug, &lavapipe(), 0, "PASS");
}
