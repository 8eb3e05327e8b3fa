//! `spirv-val`, with the rules of the environment that a case is for.

mod library;
mod rules;

use std::{
    borrow::Cow,
    fmt,
    io::{self, Write},
    os::unix::process::CommandExt,
    path::{Path, PathBuf},
    process::{Command, Output, Stdio},
    sync::{Arc, Mutex, PoisonError},
};

use dissent_case::{Case, Need};
pub(crate) use library::SpirvTools;
pub(crate) use rules::Rules;

use crate::{
    discovery::spirv_tools,
    target::Surroundings,
    worker::{self, Helper, last_lines, protocol::Request},
};

#[derive(Clone)]
pub struct Validator {
    program: PathBuf,
    version: String,
    /// The same validator as a library, where its package has one.
    library: Option<PathBuf>,
    /// Workers that have the library loaded. There are as many as threads have checked at once.
    idle: Arc<Mutex<Vec<Helper>>>,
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
        let (program, version) = spirv_tools("spirv-val").into_iter().next()?;
        let library =
            program.canonicalize().ok().map(|program| program.with_file_name("../lib/libSPIRV-Tools-shared.so"));
        let library = library.filter(|library| library.exists() && worker::is_served());
        Some(Self { program, version, library, idle: Arc::default() })
    }

    pub fn program(&self) -> &Path {
        &self.program
    }

    pub fn version(&self) -> &str {
        &self.version
    }

    /// Checks `module`, which is one of the case's or stands in for one, for a device with what the case needs.
    pub fn check(&self, case: &Case, module: &[u8]) -> Result<(), Invalid> {
        let stated = Rules::new(case, |feature| case.requires.features.contains(feature));
        self.check_under(&stated, module).or_else(|invalid| {
            // Working out the needs takes a pass over the case, and seldom changes the rules.
            let needs = case.needs();
            let implied = Rules::new(case, |feature| {
                needs.iter().any(|need| matches!(need, Need::Feature(name) if name == feature))
            });
            if implied == stated { Err(invalid) } else { self.check_under(&implied, module) }
        })
    }

    fn check_under(&self, rules: &Rules, module: &[u8]) -> Result<(), Invalid> {
        let verdict = match &self.library {
            Some(library) => self.ask_library(library, rules, module),
            None => self.ask_program(rules, module),
        };
        match verdict {
            Ok(None) => Ok(()),
            Ok(Some(message)) => Err(Invalid { message: last_lines(&message, 12).to_owned(), failed: false }),
            Err(problem) => Err(Invalid { message: format!("{}: {problem}", self.program.display()), failed: true }),
        }
    }

    fn ask_library(&self, library: &Path, rules: &Rules, module: &[u8]) -> Result<Option<String>, String> {
        let idle = || self.idle.lock().unwrap_or_else(PoisonError::into_inner);
        let helper = idle().pop();
        let start = || Helper::start(&Surroundings::default(), &Request::LoadValidator(library.into()));
        let mut helper = helper.map_or_else(start, Ok)?;
        let verdict = helper.ask(&Request::Validate { rules: rules.clone(), module: Cow::Borrowed(module) })?;
        idle().push(helper);
        Ok(verdict)
    }

    fn ask_program(&self, rules: &Rules, module: &[u8]) -> Result<Option<String>, String> {
        let output = self.run(rules, module).map_err(|error| error.to_string())?;
        match output.status.code() {
            Some(0) => Ok(None),
            // At a flag that it does not know, it prints its usage to standard output.
            Some(_) if !output.stderr.is_empty() => Ok(Some(String::from_utf8_lossy(&output.stderr).into_owned())),
            _ => Err(output.status.to_string()),
        }
    }

    fn run(&self, rules: &Rules, module: &[u8]) -> io::Result<Output> {
        let mut command = Command::new(&self.program);
        command.args(rules.flags()).arg("-").stdin(Stdio::piped()).stdout(Stdio::null()).stderr(Stdio::piped());
        // Ctrl-C must not pass for a verdict.
        let mut child = command.process_group(0).spawn()?;
        // It reads all its input before it prints.
        let written = child.stdin.take().expect("it is piped").write_all(module);
        let output = child.wait_with_output()?;
        written.map(|()| output)
    }
}

impl fmt::Debug for Validator {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{} {}", self.program.display(), self.version)
    }
}
