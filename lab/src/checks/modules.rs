//! The harness, and the rewrites that follow it, on modules that others wrote.

use std::path::Path;

use anyhow::{Context, Result};
use dissent_case::{Case, Device};
use dissent_formats::Input;
use dissent_interpreter::Stop;
use dissent_targets::Validator;

use super::{invalidity, lowering::without_extensions, reference};

/// What became of a bare module.
#[derive(Debug)]
pub enum Fate {
    /// The reference checks this many of its output values.
    Judged(usize),
    /// The reference judges nothing on the inputs that the harness made up.
    Stopped(Stop),
    /// The harness says why it makes no case of it.
    Refused(String),
    /// The module is not valid as it came.
    Invalid,
    /// A rewrite made a valid module invalid: our fault.
    Broken(String),
}

/// `None` for a file that is a whole case already.
pub fn run(path: &Path, validator: &Validator) -> Result<Option<Fate>> {
    let input = dissent_formats::read_file(path).with_context(|| format!("cannot read {}", path.display()))?;
    let Input::Module(module) = input else { return Ok(None) };
    let case = match dissent_rewrite::harness(module.clone(), 0) {
        Ok(case) => case,
        Err(refusal) => return Ok(Some(Fate::Refused(refusal.to_string()))),
    };
    // Each rewrite builds on the one before, so the last is valid only if all are, and is asked about first.
    let versions = rewrites(&case);
    if versions.last().is_some_and(|(_, last)| invalidity(validator, last).is_some()) {
        if validator.check(&case, &module.to_bytes()).is_err() {
            return Ok(Some(Fate::Invalid));
        }
        let blame = |(name, version): &(&str, Case)| Some(format!("{name}: {}", invalidity(validator, version)?));
        return Ok(versions.iter().find_map(blame).map(Fate::Broken));
    }
    let answer = reference(&case, &Device::universal(case.api));
    Ok(Some(answer.map_or_else(Fate::Stopped, |allowed| Fate::Judged(allowed.checked()))))
}

fn rewrites(harnessed: &Case) -> Vec<(&'static str, Case)> {
    let mut trimmed = harnessed.clone();
    trimmed.modules.iter_mut().for_each(dissent_rewrite::trim);
    let lowered = dissent_rewrite::lower(&trimmed, &without_extensions()).unwrap_or_else(|| trimmed.clone());
    let recording = dissent_rewrite::record_lanes(&lowered).map_or_else(|| lowered.clone(), |recording| recording.case);
    vec![("harness", harnessed.clone()), ("trim", trimmed), ("lower", lowered), ("record_lanes", recording)]
}
