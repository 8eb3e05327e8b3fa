//! One `[[target]]` table of the configuration.

use std::{
    collections::BTreeMap,
    num::NonZeroUsize,
    path::{Path, PathBuf},
};

use dissent_case::report::TargetKind;
use serde::Deserialize;

use crate::{
    target::{Backend, Launch, Surroundings},
    tool,
};

#[derive(Clone, Debug, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Spec {
    pub name: String,
    pub kind: TargetKind,
    /// Targets of a family share bugs. The default is the driver's own, or a tool's name.
    pub family: Option<String>,
    #[serde(default)]
    pub env: BTreeMap<String, String>,
    /// What the worker is started under.
    #[serde(default)]
    pub wrapper: Vec<String>,
    /// The most workers to run at once.
    pub workers: Option<NonZeroUsize>,
    /// Vulkan: the driver's JSON manifest. OpenCL: its `.icd` file.
    pub icd: Option<PathBuf>,
    /// Vulkan and OpenCL: which of the driver's devices, from 0.
    pub device: Option<usize>,
    /// Vulkan and LLVM.
    pub subgroup_size: Option<u32>,
    /// Vulkan: run under the validation layers, and fail at their first message.
    pub validation: Option<bool>,
    /// OpenCL: build options.
    pub options: Option<String>,
    /// LLVM: the shared library.
    pub library: Option<PathBuf>,
    /// LLVM: 0 to 3, by default 2.
    pub opt_level: Option<u8>,
    /// Tool: the program and its arguments, with `{in}` and `{out}`.
    pub command: Option<Vec<String>>,
}

impl Spec {
    /// A tool target with no other setting.
    pub fn tool(name: impl Into<String>, command: Vec<String>) -> Self {
        Self { command: Some(command), ..Self::new(name, TargetKind::Tool) }
    }

    /// A table with no setting yet.
    pub fn new(name: impl Into<String>, kind: TargetKind) -> Self {
        Self {
            name: name.into(),
            kind,
            family: None,
            env: BTreeMap::new(),
            wrapper: Vec::new(),
            workers: None,
            icd: None,
            device: None,
            subgroup_size: None,
            validation: None,
            options: None,
            library: None,
            opt_level: None,
            command: None,
        }
    }

    /// Makes paths relative to `base`, the configuration's folder. A program without a slash is left to the `PATH`.
    pub fn resolve_paths(&mut self, base: &Path) {
        for path in [&mut self.icd, &mut self.library].into_iter().flatten() {
            *path = base.join(&*path);
        }
        let commands = self.command.iter_mut().chain([&mut self.wrapper]);
        for program in commands.filter_map(|words| words.first_mut()).filter(|program| program.contains('/')) {
            *program = base.join(&*program).to_string_lossy().into_owned();
        }
    }

    /// Fails with what is wrong in the table.
    pub(crate) fn launch(&self) -> Result<Launch, String> {
        self.check_name()?;
        self.check_keys()?;
        if let Some(name) = self.env.keys().find(|name| name.is_empty() || name.contains(['=', '\0'])) {
            return Err(format!("{name:?} in `env` is not the name of an environment variable"));
        }
        let device = self.device.unwrap_or(0);
        let backend = match self.kind {
            TargetKind::Vulkan => Backend::Vulkan {
                icd: self.required("icd", &self.icd)?,
                device,
                validation: self.validation.unwrap_or(false),
            },
            TargetKind::OpenCl => {
                let options = self.options.clone().unwrap_or_default();
                Backend::OpenCl { icd: self.required("icd", &self.icd)?, device, options }
            }
            TargetKind::Llvm => match self.opt_level.unwrap_or(2) {
                opt_level @ 0..=3 => {
                    Backend::Llvm { library: self.required("library", &self.library)?, opt_level, pass_limit: None }
                }
                other => return Err(format!("`opt_level` is {other}; use 0, 1, 2 or 3")),
            },
            TargetKind::Tool => {
                let command = self.required("command", &self.command)?;
                tool::check_command(&command)?;
                Backend::Tool { command }
            }
            TargetKind::Interpreter => return Err("`kind` must be vulkan, opencl, llvm or tool".into()),
        };
        Ok(Launch { backend, surroundings: Surroundings { env: self.env.clone(), wrapper: self.wrapper.clone() } })
    }

    fn required<T: Clone>(&self, key: &str, value: &Option<T>) -> Result<T, String> {
        value.clone().ok_or_else(|| format!("a target of kind {} needs `{key}`", self.kind))
    }

    fn check_name(&self) -> Result<(), String> {
        if self.name == "interpreter" {
            Err("that name is the reference's; choose another".into())
        } else if self.name.is_empty() || self.name.contains(|c: char| c.is_control() || "*?[]".contains(c)) {
            Err("`--target` could not select that name; use one that is not empty and holds none of * ? [ ]".into())
        } else {
            Ok(())
        }
    }

    fn check_keys(&self) -> Result<(), String> {
        use TargetKind::{Llvm, OpenCl, Tool, Vulkan};
        let keys: [(&str, bool, &[TargetKind]); 8] = [
            ("icd", self.icd.is_some(), &[Vulkan, OpenCl]),
            ("device", self.device.is_some(), &[Vulkan, OpenCl]),
            ("subgroup_size", self.subgroup_size.is_some(), &[Vulkan, Llvm]),
            ("validation", self.validation.is_some(), &[Vulkan]),
            ("options", self.options.is_some(), &[OpenCl]),
            ("library", self.library.is_some(), &[Llvm]),
            ("opt_level", self.opt_level.is_some(), &[Llvm]),
            ("command", self.command.is_some(), &[Tool]),
        ];
        match keys.iter().find(|(_, given, kinds)| *given && !kinds.contains(&self.kind)) {
            Some((key, ..)) => Err(format!("`{key}` means nothing to a target of kind {}; remove it", self.kind)),
            None => Ok(()),
        }
    }
}
