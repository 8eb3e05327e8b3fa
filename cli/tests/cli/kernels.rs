//! The kernels of OpenCL's conformance suite, which come without inputs or expected results.

use std::{collections::BTreeMap, env, fs, os::unix::fs::symlink, path::Path};

use serde_json::Value;

use crate::sandbox::Sandbox;

/// The lines of `dissent run` for every `step`-th kernel, and how many kernels that is.
fn run(targets: &str, step: usize) -> (Vec<Value>, usize) {
    let sandbox = Sandbox::new();
    let data = env::var_os("DISSENT_TEST_DATA").expect("DISSENT_TEST_DATA names the samples");
    symlink(Path::new(&data).join("data/opencl"), sandbox.path("kernels")).unwrap();
    let names = fs::read_dir(sandbox.path("kernels")).unwrap().map(|entry| entry.unwrap().file_name());
    let mut files: Vec<_> = names.map(|name| format!("kernels/{}", name.display())).collect();
    files.retain(|file| file.ends_with(".spvasm64"));
    files.sort();
    let chosen: Vec<_> = files.into_iter().step_by(step).collect();
    (sandbox.run(&format!("run --json {targets} {}", chosen.join(" "))).lines(), chosen.len())
}

#[test]
fn shared_data_kernels_run_on_the_reference() {
    let (lines, count) = run("--target interpreter", 1);
    // Some run to their end but store nothing, or only an undefined value.
    let has_run = |line: &&Value| line["verdict"] == "agree" || line["detail"] == "no output value can be compared";
    let finished = lines.iter().filter(has_run).count();
    assert!(finished * 10 >= count * 9, "{finished} of {count}");
}

#[test]
fn shared_data_kernels_agree_with_the_conda_drivers() {
    let step = if env::var_os("DISSENT_TEST_ALL").is_some() { 1 } else { 8 };
    let (lines, count) = run("--target pocl --target intel-cpu", step);
    let mut agreed = BTreeMap::new();
    for line in &lines {
        let verdict = line["verdict"].as_str().unwrap();
        let is_explained = matches!(verdict, "unsupported" | "undefined") && line["detail"].is_string();
        assert!(verdict == "agree" || is_explained, "{line}");
        *agreed.entry(line["target"].as_str().unwrap()).or_insert(0) += usize::from(verdict == "agree");
    }
    assert!(agreed.len() == 2 && agreed.values().all(|&agreed| agreed * 2 > count), "{agreed:?} of {count}");
}
