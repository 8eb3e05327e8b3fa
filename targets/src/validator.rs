//! `spirv-val`, with the rules of the environment that a case is for.

use std::{
    io::{self, Write},
    path::{Path, PathBuf},
    process::{Command, Output, Stdio},
};

use dissent_case::{Api, Case, Version, feature};

use crate::{discovery::spirv_tools, worker::last_lines};

#[derive(Clone, Debug)]
pub struct Validator {
    program: PathBuf,
    version: String,
}

#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[error("{message}")]
pub struct Invalid {
    pub message: String,
    /// The validator gave no verdict: it could not be run, or crashed.
    failed: bool,
}

impl Invalid {
    /// Whether this says nothing about the module: it uses something that the validator does not know, or the
    /// validator itself failed.
    pub fn too_new(&self) -> bool {
        self.failed || is_too_new(&self.message)
    }
}

/// Whether a message of SPIRV-Tools' parser says that it does not know an instruction, an enumerant or a version.
pub(crate) fn is_too_new(message: &str) -> bool {
    let unknown_enumerant = message.lines().any(|line| {
        line.split_once("Invalid ").is_some_and(|(_, rest)| rest.contains(" operand: ") || rest.starts_with("opcode: "))
    });
    unknown_enumerant || message.contains("Invalid SPIR-V binary version") || message.contains("Invalid SPIR-V header")
}

impl Validator {
    /// The newest `spirv-val` on the `PATH` and in the driver environments.
    pub fn find() -> Option<Self> {
        spirv_tools("spirv-val").into_iter().next().map(|(program, version)| Self { program, version })
    }

    pub fn program(&self) -> &Path {
        &self.program
    }

    pub fn version(&self) -> &str {
        &self.version
    }

    /// Checks `module`, which is one of the case's or stands in for one.
    pub fn check(&self, case: &Case, module: &[u8]) -> Result<(), Invalid> {
        let failed = |problem: String| Invalid { message: format!("{}: {problem}", self.program.display()), failed: true };
        let output = self.run(&flags(case), module).map_err(|error| failed(error.to_string()))?;
        match output.status.code() {
            Some(0) => Ok(()),
            Some(_) => {
                let message = last_lines(&String::from_utf8_lossy(&output.stderr), 12).to_owned();
                Err(Invalid { message, failed: false })
            }
            None => Err(failed(output.status.to_string())),
        }
    }

    fn run(&self, flags: &[String], module: &[u8]) -> io::Result<Output> {
        use std::os::unix::process::CommandExt;
        let mut command = Command::new(&self.program);
        command.args(flags).arg("-").stdin(Stdio::piped()).stdout(Stdio::null()).stderr(Stdio::piped());
        // Ctrl-C must not pass for a verdict.
        let mut child = command.process_group(0).spawn()?;
        // It reads all its input before it prints.
        let written = child.stdin.take().expect("it is piped").write_all(module);
        let output = child.wait_with_output()?;
        written.map(|()| output)
    }
}

fn flags(case: &Case) -> Vec<String> {
    let version = case.modules.iter().map(|module| module.version).max().unwrap_or(Version(1, 0));
    // The OpenCL environments of `spirv-val` stop at SPIR-V 1.2, and know none of the extensions' capabilities.
    let environment = match case.api {
        Api::OpenCl => format!("spv{version}"),
        Api::Vulkan if version <= Version(1, 3) => "vulkan1.1".to_owned(),
        Api::Vulkan if version <= Version(1, 5) => "vulkan1.2".to_owned(),
        Api::Vulkan => "vulkan1.3".to_owned(),
    };
    let mut flags = vec!["--target-env".to_owned(), environment];
    flags.extend(case.requires.features.iter().filter_map(|name| match name.as_str() {
        feature::SCALAR_BLOCK_LAYOUT => Some("--scalar-block-layout".to_owned()),
        _ => None,
    }));
    flags
}
