//! Writes a case as a script that Amber and the Vulkan conformance suite run.

mod expect;
mod requirements;
mod resources;
mod steps;
mod vertex;

use dissent_case::{Api, Case, ResourceId};
use resources::Declared;
use rustc_hash::{FxHashMap, FxHashSet};

use crate::{
    Error,
    error::Result,
    writing::{self, comment, put},
};

/// A script's sections, which are written side by side.
struct Writer<'c> {
    case: &'c Case,
    shaders: String,
    buffers: String,
    commands: String,
    /// For each of the case's resources.
    declared: Vec<Declared>,
    /// The name of each shader, by its declaration without the name.
    shader_names: FxHashMap<String, String>,
    names: FxHashSet<String>,
}

/// A script that runs the case and holds its output to [`Case::expectations`].
pub fn write_amber(case: &Case) -> Result<String> {
    if case.api != Api::Vulkan {
        return Err(Error::Unwritable("AmberScript cannot hold an OpenCL kernel: write a .c file".to_owned()));
    }
    let requirements = requirements::write(case, &writing::needs(case)?);
    let (shaders, buffers, commands, declared, shader_names, names) = Default::default();
    let mut writer = Writer { case, shaders, buffers, commands, declared, shader_names, names };
    (0..case.resources.len()).try_for_each(|position| writer.resource(ResourceId(position)))?;
    case.steps.iter().enumerate().try_for_each(|(position, step)| writer.step(position, step))?;
    case.expectations.iter().try_for_each(|expectation| writer.expectation(expectation))?;

    let mut out = "#!amber\n".to_owned();
    out.extend(case.notes.iter().map(|note| comment("#", note)));
    for section in [requirements, writer.shaders, writer.buffers, writer.commands] {
        if !section.is_empty() {
            put!(out, "\n{}", section.trim());
        }
    }
    Ok(out)
}

fn unwritable<T>(what: impl std::fmt::Display) -> Result<T> {
    Err(Error::Unwritable(format!("AmberScript cannot hold {what}: write a .c file")))
}

/// Amber takes a number for a float only if it has a point.
fn decimal(number: f64) -> String {
    let shortest = format!("{number:?}");
    if shortest.contains('.') { shortest } else { shortest.replace('e', ".0e") }
}

impl Writer<'_> {
    /// A name like `wish` that nothing else has, and that Amber reads as neither a keyword nor a number.
    fn fresh_name(&mut self, wish: &str) -> String {
        let plain: String = wish.chars().take(48).map(|c| if c.is_ascii_alphanumeric() { c } else { '_' }).collect();
        let is_safe = plain.starts_with(|c: char| c.is_ascii_lowercase()) && !plain.eq_ignore_ascii_case("nan");
        let stem = if is_safe { plain } else { format!("r_{plain}") };
        let mut name = stem.clone();
        while !self.names.insert(name.clone()) {
            name = format!("{}_{}", if name.len() > stem.len() { &name } else { &stem }, self.names.len());
        }
        name
    }

    /// Declares a shader, unless it is already there, and returns its name.
    fn shader(&mut self, stage: &str, wish: &str, rest: String) -> String {
        let key = format!("{stage} {rest}");
        if let Some(name) = self.shader_names.get(&key) {
            return name.clone();
        }
        let name = self.fresh_name(wish);
        put!(self.shaders, "SHADER {stage} {name} {rest}\n");
        self.shader_names.insert(key, name.clone());
        name
    }
}
