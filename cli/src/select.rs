//! The `--target` option, and the time that a target gets.

use std::time::Duration;

use anyhow::{Result, bail};
use dissent_campaign::{Judge, Subject};
use dissent_targets::{Validator, discover};
use glob::Pattern;

use crate::config::Config;

#[derive(clap::Args, Clone, Default)]
pub struct TargetArgs {
    /// A target's name, or a glob; may be repeated. `interpreter` is the reference alone [default: all]
    #[arg(long = "target", value_name = "T")]
    pub patterns: Vec<String>,
    /// How long a target may take over one case, for each 2,500 instructions [default: 20s]
    #[arg(long, value_name = "TIME", value_parser = duration)]
    timeout: Option<Duration>,
}

/// Reads a time such as `90s`, `10m` or `1h30m`. A bare number is seconds.
pub fn duration(text: &str) -> Result<Duration> {
    let time = match text.parse::<f64>() {
        Ok(seconds) => Duration::try_from_secs_f64(seconds)?,
        Err(_) => humantime::parse_duration(text)?,
    };
    if time.is_zero() {
        bail!("it must be more than zero");
    }
    Ok(time)
}

impl TargetArgs {
    pub fn limit(&self) -> Duration {
        self.timeout.unwrap_or(dissent_campaign::TIME_LIMIT)
    }

    pub fn names_reference(&self) -> bool {
        self.patterns.iter().any(|pattern| pattern == Subject::REFERENCE)
    }

    /// The chosen targets, with the reference first if it is among them.
    pub fn subjects(&self, config: &Config) -> Result<Vec<Subject>> {
        let matches = |pattern: &String, name: &str| {
            pattern == name || Pattern::new(pattern).is_ok_and(|glob| glob.matches(name))
        };
        let wanted =
            |name: &str| self.patterns.is_empty() || self.patterns.iter().any(|pattern| matches(pattern, name));
        let mut subjects = Vec::from_iter(wanted(Subject::REFERENCE).then_some(Subject::Reference));
        if self.patterns.is_empty() || self.patterns.iter().any(|pattern| pattern != Subject::REFERENCE) {
            subjects.extend(discover(&config.targets, &wanted)?.targets.into_iter().map(Subject::from));
        }
        let is_idle = |pattern: &&String| !subjects.iter().any(|subject| matches(pattern, &subject.build().name));
        if let Some(pattern) = self.patterns.iter().find(is_idle) {
            bail!("no target matches `{pattern}`; `dissent targets` lists them");
        }
        Ok(subjects)
    }

    /// The chosen targets, without the reference unless it is named.
    pub fn tested(&self, config: &Config) -> Result<Vec<Subject>> {
        let mut subjects = self.subjects(config)?;
        subjects.retain(|subject| self.names_reference() || !matches!(subject, Subject::Reference));
        if subjects.is_empty() {
            bail!("this machine has no target; `dissent targets` says how to get some");
        }
        Ok(subjects)
    }

    /// The judge of the one chosen target, if `--target` was given.
    pub fn single(&self, config: &Config) -> Result<Option<Judge>> {
        if self.patterns.is_empty() {
            return Ok(None);
        }
        match &self.subjects(config)?[..] {
            [subject] => Ok(self.judges(std::slice::from_ref(subject)).pop()),
            several => {
                let names: Vec<&str> = several.iter().map(|subject| subject.build().name.as_str()).collect();
                bail!("choose one target; these match: {}", names.join(", "))
            }
        }
    }

    pub fn judges(&self, subjects: &[Subject]) -> Vec<Judge> {
        let needs_validator = subjects.iter().any(|subject| !matches!(subject, Subject::Reference));
        let validator = needs_validator.then(validator).flatten();
        subjects.iter().map(|subject| Judge::new(subject, validator.clone(), self.limit())).collect()
    }
}

pub fn validator() -> Option<Validator> {
    let found = Validator::find();
    if found.is_none() {
        eprintln!("warning: no spirv-val was found, so modules are neither validated nor reduced; install spirv-tools");
    }
    found
}
