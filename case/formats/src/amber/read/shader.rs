//! `SHADER`. A shader is compiled when a pipeline first runs it.

use std::rc::Rc;

use dissent_case::{Module, ModuleId, Version, text::assemble_as};

use super::Script;
use crate::{Error, amber::vocabulary::COPIER, assemble_leniently, error::Result, glsl, stream::complete};

#[derive(Clone, Copy, PartialEq)]
pub enum Stage {
    Compute,
    Vertex,
    Fragment,
    /// Several stages in one module.
    Multi,
}

#[derive(Clone, Copy, PartialEq)]
enum Language {
    Passthrough,
    Glsl,
    Assembly,
    Hex,
}

pub struct Shader<'t> {
    pub stage: Stage,
    language: Language,
    version: Option<Version>,
    source: &'t str,
    lines_above: usize,
    compiled: Option<Rc<Module>>,
    in_case: Option<ModuleId>,
}

/// `spv1.3`, `vulkan1.2`, or `vulkan1.1spv1.4`.
fn version(environment: &str) -> Option<Version> {
    let minor = match environment.rsplit_once("spv1.") {
        Some((_, minor)) => minor.parse().ok().filter(|&minor| minor <= 6)?,
        None => *[0, 3, 5, 6, 6].get(environment.strip_prefix("vulkan1.")?.parse::<usize>().ok()?)?,
    };
    Some(Version(1, minor))
}

impl Shader<'_> {
    pub fn is_passthrough(&self) -> bool {
        self.language == Language::Passthrough
    }

    /// Whether it is the shader with which our own scripts copy a buffer.
    pub fn is_copier(&self) -> bool {
        self.language == Language::Glsl && self.source.split_whitespace().eq(COPIER.split_whitespace())
    }

    fn compile(&self) -> Result<Module> {
        match (self.language, self.version) {
            (Language::Assembly, Some(version)) => Ok(assemble_as(self.source, version)?),
            (Language::Assembly, None) => assemble_leniently(self.source),
            (Language::Hex, _) => {
                let byte = |word: &str| u8::from_str_radix(word.trim_start_matches("0x"), 16).ok();
                let bytes: Option<Vec<u8>> = self.source.split_whitespace().map(byte).collect();
                let bytes = bytes.ok_or_else(|| Error::at(1, "SPIRV-HEX takes bytes in hexadecimal"))?;
                Module::from_bytes(&bytes)
                    .map_err(Error::from)
                    .and_then(complete)
                    .map_err(|error| Error::at(1, error.to_string()))
            }
            // The conformance suite sets the version of some tests outside their scripts.
            (_, version) => {
                let stage = match self.stage {
                    Stage::Vertex => "vert",
                    Stage::Fragment => "frag",
                    _ => "comp",
                };
                glsl::compile(self.source, stage, version.unwrap_or_else(|| glsl::least_version(self.source)), &[])
            }
        }
    }
}

impl Script<'_> {
    pub(super) fn stage(&mut self) -> Result<Stage> {
        Ok(match self.tokens.name()? {
            "compute" => Stage::Compute,
            "vertex" => Stage::Vertex,
            "fragment" => Stage::Fragment,
            "multi" => Stage::Multi,
            other @ ("geometry"
            | "tessellation_control"
            | "tessellation_evaluation"
            | "ray_generation"
            | "any_hit"
            | "closest_hit"
            | "miss"
            | "intersection"
            | "callable"
            | "task"
            | "mesh") => {
                return self.tokens.unsupported(format!("the {other} stage"));
            }
            other => return self.tokens.expected("a shader stage", other),
        })
    }

    pub(super) fn shader(&mut self) -> Result {
        let (stage, name) = (self.stage()?, self.tokens.name()?);
        let tokens = &mut self.tokens;
        let language = match tokens.name()? {
            "PASSTHROUGH" if stage == Stage::Vertex => Language::Passthrough,
            "GLSL" => Language::Glsl,
            "SPIRV-ASM" => Language::Assembly,
            "SPIRV-HEX" => Language::Hex,
            other @ ("HLSL" | "OPENCL-C" | "SPIRV-BIN") => return tokens.unsupported(format!("a shader in {other}")),
            other => return tokens.expected("a shader format", other),
        };
        let version = tokens.accept("TARGET_ENV").then(|| tokens.convert("an environment such as `spv1.3`", version));
        let version = version.transpose()?;
        let (source, lines_above) = match language {
            Language::Passthrough => ("", 0),
            _ if tokens.accept("FILE") => return tokens.unsupported("a shader in another file"),
            _ if tokens.accept("VIRTUAL_FILE") => self.files.items[self.files.find(tokens)?],
            _ => tokens.source()?,
        };
        let shader = Shader { stage, language, version, source, lines_above, compiled: None, in_case: None };
        self.shaders.declare(tokens, name, shader).map(drop)
    }

    pub(super) fn compiled(&mut self, position: usize) -> Result<Rc<Module>> {
        if let Some(module) = &self.shaders.items[position].compiled {
            return Ok(module.clone());
        }
        self.spend_bytes(self.shaders.items[position].source.len())?;
        let shader = &mut self.shaders.items[position];
        let module = shader.compile().map_err(|error| error.below(shader.lines_above))?;
        module.check().map_err(|problem| Error::at(shader.lines_above, problem))?;
        Ok(shader.compiled.insert(Rc::new(module)).clone())
    }

    pub(super) fn module_id(&mut self, position: usize) -> Result<ModuleId> {
        let module = self.compiled(position)?;
        Ok(*self.shaders.items[position].in_case.get_or_insert_with(|| {
            self.case.modules.push(Module::clone(&module));
            ModuleId(self.case.modules.len() - 1)
        }))
    }
}
