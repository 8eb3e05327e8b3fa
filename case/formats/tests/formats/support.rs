//! Files and tools that several tests use.

use std::{
    env, fs,
    path::{Path, PathBuf},
    process::Command,
};

use dissent_case::{Allowed, Case, Device, Module};
use dissent_formats::{Error, Input, read};
use dissent_interpreter::{Options, check_expectations};

pub fn seeds() -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join("../../fuzz/seeds")
}

pub fn seed(name: &str) -> String {
    fs::read_to_string(seeds().join(name)).unwrap()
}

/// The files of a folder whose names end so, in order. There must be some.
pub fn files(folder: &Path, ending: &str) -> Vec<PathBuf> {
    let all = fs::read_dir(folder).unwrap().map(|entry| entry.unwrap().path());
    let mut files: Vec<PathBuf> = all.filter(|path| path.to_string_lossy().ends_with(ending)).collect();
    files.sort();
    assert!(!files.is_empty(), "{} has no {ending} files", folder.display());
    files
}

pub fn shared(path: &str) -> PathBuf {
    PathBuf::from(env::var_os("DISSENT_TEST_DATA").expect("DISSENT_TEST_DATA names the samples")).join(path)
}

/// A path in the conda environments that `scripts/test` installs.
pub fn conda(path: &str) -> PathBuf {
    let data =
        env::var_os("XDG_DATA_HOME").map_or_else(|| env::home_dir().unwrap().join(".local/share"), PathBuf::from);
    data.join("dissent/drivers").join(path)
}

/// The standard output of a command that must succeed.
pub fn output(command: &mut Command) -> Vec<u8> {
    let output = command.output().unwrap_or_else(|error| panic!("{command:?}: {error}"));
    assert!(output.status.success(), "{command:?}: {}", String::from_utf8_lossy(&output.stderr));
    output.stdout
}

#[track_caller]
pub fn module(bytes: impl AsRef<[u8]>) -> Module {
    match read(bytes.as_ref()) {
        Ok(Input::Module(module)) => module,
        other => panic!("no module: {:?}", other.err()),
    }
}

#[track_caller]
pub fn case(bytes: impl AsRef<[u8]>) -> Case {
    match read(bytes.as_ref()) {
        Ok(Input::Case(case)) => case,
        other => panic!("no case: {:?}", other.err()),
    }
}

#[track_caller]
pub fn error(bytes: impl AsRef<[u8]>) -> Error {
    read(bytes.as_ref()).map(drop).expect_err("the input must be refused")
}

pub fn allowed(case: &Case, subgroup_size: u32) -> Allowed {
    let device = Device { subgroup_size, ..Device::universal(case.api) };
    dissent_interpreter::run(case, &device, &Options::default()).unwrap()
}

/// The case, with the reference's answer as its expectations.
pub fn with_answer(mut case: Case, subgroup_size: u32) -> Case {
    let allowed = allowed(&case, subgroup_size);
    case.expectations = allowed.to_expectations(&case, &[]);
    case.requires.subgroup_sizes.extend(allowed.depends_on_subgroups.then_some(subgroup_size));
    case
}

/// Whether the reference leaves room for what the case expects.
pub fn holds(case: &Case) -> bool {
    let size = case.requires.subgroup_sizes.last().copied().unwrap_or(8);
    let standing = check_expectations(case, &allowed(case, size));
    standing.failures.is_empty() && standing.checked > 0
}
