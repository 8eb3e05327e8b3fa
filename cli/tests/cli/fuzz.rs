//! `dissent fuzz`.

use std::{
    io::{BufRead, BufReader},
    process::Stdio,
};

use nix::{
    sys::signal::{Signal, kill},
    unistd::Pid,
};
use serde_json::Value;

use crate::sandbox::Sandbox;

const SMALL: &str = "--profile compute --size 200 --json";

#[test]
fn a_clean_target_gives_no_bug() {
    let sandbox = Sandbox::new();
    sandbox.plant(&[("a", &[]), ("b", &[])]);
    let line = &sandbox.expect(0, &format!("fuzz --cases 10 --seed 1 --target a --target b {SMALL}")).lines()[0];
    assert_eq!((&line["cases"], &line["runs"], &line["failures"]), (&10.into(), &20.into(), &0.into()));
    assert!(line["cpu_seconds"]["total"].as_f64() > line["cpu_seconds"]["targets"].as_f64());
    assert_eq!(line["bugs"], Value::Array(Vec::new()));
    sandbox.expect(2, "fuzz --cases 0 --target a");
}

#[test]
fn one_fault_is_one_bug_from_night_to_night() {
    let sandbox = Sandbox::new();
    sandbox.plant(&[("faulty", &["xor-as-or"])]);
    let mut counts = Vec::new();
    for seed in [1, 2] {
        sandbox.expect(1, &format!("fuzz --cases 60 --seed {seed} --target faulty {SMALL}"));
        let bugs = sandbox.expect(0, "bugs --json").lines();
        assert!(bugs.len() == 1 && bugs[0]["instructions"].as_u64().unwrap() <= 15, "{bugs:?}");
        counts.push(bugs[0]["count"].as_u64().unwrap());
    }
    assert!(counts[1] > counts[0]);
}

#[test]
fn what_does_not_repeat_is_flaky() {
    let sandbox = Sandbox::new();
    let script = format!("[ -e {0:?} ] && exec cp \"$1\" \"$2\"; touch {0:?}; kill -SEGV $$", sandbox.path("crashed"));
    sandbox.write(
        "dissent.toml",
        format!(
            "[[target]]\nname = 'once'\nkind = 'tool'\ncommand = ['sh', '-c', '{script}', 'sh', '{{in}}', '{{out}}']"
        ),
    );
    let line = &sandbox.expect(1, &format!("fuzz --cases 5 --seed 1 --jobs 1 --target once {SMALL}")).lines()[0];
    assert_eq!(line["verdicts"]["once"], serde_json::json!({ "agree": 4, "flaky": 1 }));
    assert_eq!(line["bugs"][0]["verdict"], "flaky");
}

#[test]
fn ctrl_c_keeps_what_was_found() {
    let sandbox = Sandbox::new();
    sandbox.plant(&[("faulty", &["xor-as-or"])]);
    let mut command = sandbox.command(&format!("fuzz --seed 1 --target faulty {SMALL}"));
    let mut child = command.stdout(Stdio::piped()).stderr(Stdio::piped()).spawn().unwrap();
    let mut progress = BufReader::new(child.stderr.take().unwrap()).lines();
    assert!(progress.any(|line| line.unwrap().starts_with("new bug")));
    kill(Pid::from_raw(child.id() as i32), Signal::SIGINT).unwrap();
    let output = child.wait_with_output().unwrap();
    assert_eq!(output.status.code(), Some(1));
    assert!(serde_json::from_slice::<Value>(&output.stdout).unwrap()["bugs"][0]["id"].is_number());
    assert!(!sandbox.expect(0, "bugs --json").lines().is_empty());
}
