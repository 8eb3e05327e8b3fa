//! Files that other projects wrote, and other projects' tools as the judges.

use std::{fs, path::Path, process::Command};

use dissent_case::{Module, Op, disassemble, text::disassemble_numbered};
use dissent_formats::{Input, assert_round_trips, read_file};

use crate::support::{conda, files, output, shared};

fn module(path: &Path) -> Module {
    match read_file(path) {
        Ok(Input::Module(module)) => module,
        other => panic!("{}: {:?}", path.display(), other.err()),
    }
}

#[test]
fn the_samples_read_as_they_are() {
    let sample = |name: &str| module(&shared("samples").join(name));
    let count = |name: &str, op| sample(name).body().filter(|inst| inst.op == op).count();
    assert_eq!(sample("qcom-gather-fragment.listing.txt"), sample("qcom-gather-fragment.spv"));
    assert_eq!(count("f16-swizzles.spvasm.txt", Op::VectorShuffle), 117);
    assert_eq!(count("image-copy-kernel.spvasm.txt", Op::ImageWrite), 1);
    assert_eq!(count("scale-kernel.spt.txt", Op::ImageSampleExplicitLod), 1);
    // Each of its 936 lines is an instruction, but for five above the module.
    let mut instructions = 0;
    sample("long-vector-subgroups.listing.txt").visit(|_| instructions += 1);
    assert_eq!(instructions, 931);
}

#[test]
fn every_listing_gives_its_binary() {
    for path in files(&shared("data/glslang"), ".out") {
        assert!(module(&path).to_bytes() == fs::read(path.with_extension("spv")).unwrap(), "{}", path.display());
    }
}

#[test]
fn every_spt_reads_and_round_trips() {
    for path in files(&shared("data/spt"), ".spt") {
        let (read, text) = (module(&path), fs::read_to_string(&path).unwrap());
        let is_instruction = |line: &&str| line.trim_start().starts_with(|c| ('1'..='9').contains(&c));
        let mut instructions = 1;
        read.visit(|_| instructions += 1);
        assert_eq!(instructions, text.lines().filter(is_instruction).count(), "{}", path.display());
        assert_round_trips(&Input::Module(read));
    }
}

/// The translator rewrites a module's globals and moves `OpUndef` among them, but leaves the rest of its functions.
#[test]
fn an_spt_has_the_functions_that_the_translator_makes_of_it() {
    for path in files(&shared("data/spt"), ".spv") {
        let body = |module: Module| Vec::from_iter(module.body().filter(|inst| inst.op != Op::Undef).cloned());
        assert_eq!(body(module(&path.with_extension("spt"))), body(module(&path)), "{}", path.display());
    }
}

fn spirv_as(text: &str, module: &Module, options: &[&str]) -> Module {
    let file = tempfile::NamedTempFile::new().unwrap();
    fs::write(&file, text).unwrap();
    let mut command = Command::new(conda("spirv-tools/bin/spirv-as"));
    command.args(options).args(["--target-env", &format!("spv{}", module.version), "-o", "-"]).arg(file.path());
    Module { generator: module.generator, ..Module::from_bytes(&output(&mut command)).unwrap() }
}

/// Bounds differ where a module states a larger one than it needs.
fn assert_same_instructions(ours: &Module, theirs: &Module, path: &Path) {
    assert!(ours.to_words()[5..] == theirs.to_words()[5..], "{}", path.display());
}

#[test]
fn opencl_assembly_agrees_with_conda_spirv_as() {
    for path in files(&shared("data/opencl"), ".spvasm64") {
        let ours = module(&path);
        assert_same_instructions(
            &ours,
            &spirv_as(&fs::read_to_string(&path).unwrap(), &ours, &["--preserve-numeric-ids"]),
            &path,
        );
        let file = tempfile::NamedTempFile::new().unwrap();
        fs::write(&file, ours.to_bytes()).unwrap();
        output(Command::new(conda("spirv-tools/bin/spirv-val")).arg(file.path()));
        assert_round_trips(&Input::Module(ours));
    }
}

#[test]
fn binaries_go_through_conda_spirv_dis_and_spirv_as() {
    for path in
        [files(&shared("data/glslang"), ".spv"), files(&shared("data/spt"), ".spv"), files(&shared("samples"), ".spv")]
            .concat()
    {
        let original = module(&path);
        let spirv_dis = |options: &[&str]| {
            String::from_utf8(output(Command::new(conda("spirv-tools/bin/spirv-dis")).args(options).arg(&path)))
                .unwrap()
        };
        assert!(crate::support::module(spirv_dis(&["--raw-id"])) == original, "{}", path.display());
        assert_same_instructions(
            &spirv_as(&disassemble_numbered(&original), &original, &["--preserve-numeric-ids"]),
            &original,
            &path,
        );
        // With names, the ids are the assembler's to choose.
        let named = spirv_dis(&[]);
        assert_same_instructions(
            &crate::support::module(&named),
            &spirv_as(&named, &original, &["--preserve-numeric-ids"]),
            &path,
        );
        assert!(dissent_case::assemble(&disassemble(&original)).unwrap() == original, "{}", path.display());
    }
}
