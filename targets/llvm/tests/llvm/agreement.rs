//! The JIT against the interpreter.

use std::path::Path;

use dissent_case::Case;
use dissent_formats::Input;
use dissent_generator::{Config, Profile, from_seed};
use dissent_llvm::{Jit, Settings};

use crate::{LLVM_15, LLVM_19, at_level, reference};

/// Gives the number of values compared.
fn agree(jit: &Jit, level: u8, case: &Case, name: &str) -> usize {
    let (allowed, subgroup_size) = reference(case);
    let outputs = jit.run(case, &Settings { subgroup_size, ..at_level(level) }).expect(name);
    assert_eq!(allowed.differences(case, &outputs).first(), None, "{name}, LLVM {} at O{level}", jit.version());
    allowed.checked()
}

fn generated(jit: &Jit, level: u8, seeds: u64) {
    for &profile in Profile::ALL.iter().filter(|&&profile| profile != Profile::All) {
        let config = Config { profile, size: Some(200), ..Config::default() };
        let run = |seed| agree(jit, level, &from_seed(seed, &config), &format!("{profile} seed {seed}"));
        assert!((0..seeds).map(run).sum::<usize>() > 0);
    }
}

#[test]
fn generated_cases_agree_unoptimised() {
    generated(&LLVM_19, 0, 30);
    generated(&LLVM_15, 0, 5);
}

#[test]
fn generated_cases_agree_optimised() {
    generated(&LLVM_19, 2, 3);
}

#[test]
fn shared_data_samples_agree() {
    let samples = Path::new(&std::env::var_os("DISSENT_TEST_DATA").expect("DISSENT_TEST_DATA is set")).join("samples");
    let paths = samples.read_dir().unwrap().map(|entry| entry.unwrap().path());
    let texts: Vec<_> = paths.filter(|path| path.extension().is_some_and(|extension| extension == "txt")).collect();
    assert_eq!(texts.len(), 5);
    for path in texts {
        let Input::Module(module) = dissent_formats::read_file(&path).unwrap() else { panic!("samples are modules") };
        let case = dissent_rewrite::harness(module, 1).unwrap();
        assert!(agree(&LLVM_19, 0, &case, &path.display().to_string()) > 0);
    }
}
