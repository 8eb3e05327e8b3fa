//! Cases from and to the user's files.

use std::{fs, path::Path};

use anyhow::{Context, Result, bail};
use clap::ValueEnum;
use dissent_campaign::{Judge, Subject, TIME_LIMIT};
use dissent_case::{Case, Module, Verdict, text::disassemble_numbered};
use dissent_formats::Input;

/// What an output file's extension asks for.
#[derive(Clone, Copy, PartialEq, Eq, ValueEnum)]
pub enum Format {
    Case,
    Spv,
    Spvasm,
    Amber,
    C,
    Ll,
}

pub fn read(path: &Path) -> Result<Input> {
    dissent_formats::read_file(path).with_context(|| path.display().to_string())
}

/// A bare module gets a harness, with inputs drawn from `seed`.
pub fn to_case(input: Input, path: &Path, seed: u64) -> Result<Case> {
    match input {
        Input::Case(case) => Ok(case),
        Input::Module(module) => dissent_rewrite::harness(module, seed).with_context(|| path.display().to_string()),
    }
}

pub fn save(path: &Path, bytes: &[u8]) -> Result<()> {
    fs::write(path, bytes).with_context(|| format!("cannot write {}", path.display()))
}

impl Format {
    pub fn of(path: &Path) -> Result<Self> {
        let format = Self::from_str(&path.extension().unwrap_or_default().to_string_lossy(), true).ok();
        format.with_context(|| {
            format!("{}: the extension must be .case, .spv, .spvasm, .amber, .c or .ll", path.display())
        })
    }

    pub fn extension(self) -> String {
        self.to_possible_value().expect("no format is hidden").get_name().to_owned()
    }

    /// The module alone, for the formats that hold no more.
    pub fn module(self, module: &Module) -> Option<Vec<u8>> {
        match self {
            Self::Spv => Some(module.to_bytes()),
            Self::Spvasm => Some(disassemble_numbered(module).into_bytes()),
            _ => None,
        }
    }

    pub fn case(self, case: &Case) -> Result<Vec<u8>> {
        let text = match (self, &case.modules[..]) {
            (Self::Spv | Self::Spvasm, [module]) => return Ok(self.module(module).unwrap_or_default()),
            (Self::Spv | Self::Spvasm, several) => {
                bail!(
                    "the case has {} modules and a .{} file holds one; choose it with `convert --module`",
                    several.len(),
                    self.extension()
                )
            }
            (Self::Case, _) => case.to_string(),
            (Self::Amber, _) => dissent_formats::write_amber(&checking(case)?)?,
            (Self::C, _) => dissent_formats::write_c(&checking(case)?)?,
            (Self::Ll, _) => {
                let case = checking(case)?;
                let device = Subject::Reference.device_for(&case).context("the reference runs every kind of case")?;
                dissent_llvm::standalone(&case, device.subgroup_size)?
            }
        };
        Ok(text.into_bytes())
    }
}

/// The case with expectations: its own, or else the reference's.
fn checking(case: &Case) -> Result<Case> {
    if !case.expectations.is_empty() {
        return Ok(case.clone());
    }
    as_seen_by(&mut Judge::new(Subject::Reference, None, TIME_LIMIT), case)
}

/// The case as the judge's target runs it, with what is allowed there as its expectations.
pub fn as_seen_by(judge: &mut Judge, case: &Case) -> Result<Case> {
    let judgement = judge.judge(&Case { expectations: Vec::new(), ..case.clone() })?;
    let has_answer = !judgement.allowed.resources.is_empty();
    if judgement.verdict == Verdict::Unsupported || !has_answer {
        bail!("no expected values can be worked out for {}: {}", judge.subject().build().name, judgement.detail);
    }
    Ok(judgement.pinned(judgement.seen(case)))
}
