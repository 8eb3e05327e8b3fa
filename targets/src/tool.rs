//! Any SPIR-V to SPIR-V command as a target.

use std::{
    fs::{self, File},
    io::{self, Read},
    os::unix::process::ExitStatusExt,
    path::Path,
    process::{Command, Stdio},
    time::{Duration, Instant},
};

use dissent_case::Case;
use serde::{Deserialize, Serialize};

use crate::{
    Outcome,
    crash::{self, Exit, Frame},
    validator::is_too_new,
    worker::{end_children, last_lines, protocol::Answer},
};

pub const INPUT: &str = "{in}";
pub const OUTPUT: &str = "{out}";
/// No valid result is near this; one that is cut here is reported as invalid.
const MAX_OUTPUT_BYTES: u64 = 256 << 20;

#[derive(Serialize, Deserialize)]
pub struct Failure {
    exit: Exit,
    frames: Vec<Frame>,
    /// It is `spirv-opt`, and refuses the module even when asked to do nothing to it.
    cannot_read: bool,
}

pub fn check_command(command: &[String]) -> Result<(), String> {
    match [INPUT, OUTPUT].iter().find(|mark| !command.iter().skip(1).any(|word| word.contains(*mark))) {
        Some(mark) => Err(format!(
            r#"`command` lacks {mark}; write it like ["spirv-opt", "--loop-unroll", "{INPUT}", "-o", "{OUTPUT}"]"#
        )),
        None => Ok(()),
    }
}

pub fn is_spirv_opt(program: &str) -> bool {
    Path::new(program).file_name().is_some_and(|name| name.to_string_lossy().starts_with("spirv-opt"))
}

/// Runs in the worker, whose temporary folder is its own.
pub fn run(command: &[String], case: &Case, limit: Duration) -> Result<Answer, String> {
    let program = &command[0];
    let _ = rustix::process::set_child_subreaper(Some(rustix::process::getpid()));
    let answer = transform(command, case, limit).map_err(|error| format!("cannot run {program}: {error}"));
    end_children();
    answer
}

fn transform(words: &[String], case: &Case, limit: Duration) -> io::Result<Answer> {
    let started = Instant::now();
    let [input, output] = ["in.spv", "out.spv"].map(|name| std::env::temp_dir().join(name));
    let command = || {
        let fill =
            |word: &String| word.replace(INPUT, &input.to_string_lossy()).replace(OUTPUT, &output.to_string_lossy());
        let mut command = Command::new(&words[0]);
        command.args(words[1..].iter().map(fill));
        command
    };
    let mut results = Vec::new();
    for module in &case.modules {
        // Truncating a file makes some file systems write it out; a new one stays in memory.
        for stale in [&input, &output] {
            let _ = fs::remove_file(stale);
        }
        fs::write(&input, module.to_bytes())?;
        let exit = Exit::from_raw(command().status()?.into_raw());
        let mut failure = Failure { exit, frames: Vec::new(), cannot_read: false };
        match exit {
            Exit::Status(0) => {
                let mut bytes = Vec::new();
                // A missing result is an empty one, which is not a valid module.
                if let Ok(file) = File::open(&output) {
                    file.take(MAX_OUTPUT_BYTES).read_to_end(&mut bytes)?;
                }
                results.push(bytes);
                continue;
            }
            Exit::Signal(_) if started.elapsed() < limit / 4 => failure.frames = crash::frames_of_crash(command()),
            Exit::Status(_) if is_spirv_opt(&words[0]) => {
                let mut idle = Command::new(&words[0]);
                idle.args(words.iter().filter(|word| word.ends_with("-layout") || word.starts_with("--target-env=")));
                idle.arg(&input).arg("-o").arg(&output).stderr(Stdio::null());
                failure.cannot_read = !idle.status()?.success();
            }
            _ => {}
        }
        return Ok(Answer::ToolFailed(failure));
    }
    Ok(Answer::Outcome(Outcome::Transformed(results)))
}

/// A tool claims nothing, so its refusal is a finding only when it did understand the module.
pub fn outcome(failure: &Failure, log: &str) -> Outcome {
    if matches!(failure.exit, Exit::Signal(_)) || crash::announced_cause(log).is_some() {
        return Outcome::Crashed(crash::diagnose(failure.exit, log, failure.frames.clone()));
    }
    let message = match last_lines(log, 12) {
        "" => failure.exit.to_string(),
        lines => lines.to_owned(),
    };
    if failure.cannot_read || is_too_new(log) { Outcome::Unsupported(message) } else { Outcome::Rejected(message) }
}
