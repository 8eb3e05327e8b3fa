//! `PIPELINE` and `DERIVE_PIPELINE`: shaders, bindings and fixed-function state.

use std::collections::BTreeMap;

use dissent_case::{Dimension, PipelineId, Scalar, Specialization, text::excerpt};

use super::{
    Script,
    buffer::Buffer,
    shader::Stage,
    tokens::Number,
    types::{Rules, encode},
};
use crate::{amber::vocabulary::SCALARS, error::Result};

/// The optimiser passes that change what a module computes.
const MEANINGFUL_PASSES: &[&str] =
    &["graphics-robust-access", "spec-const", "relax-float-ops", "relaxed-to-half", "descriptor-scalar", "inst-"];

#[derive(Clone)]
pub struct Attached<'t> {
    pub shader: usize,
    pub entry: &'t str,
    pub specialization: Vec<Specialization>,
}

#[derive(Clone, Copy, PartialEq)]
pub enum Usage {
    Storage,
    Uniform,
    StorageTexels,
    UniformTexels,
    StorageImage,
    SampledImage,
    /// With the position of the sampler.
    Combined(usize),
    Sampler,
}

#[derive(Clone, Copy)]
pub struct Bound {
    pub usage: Usage,
    /// Among the buffers, or the samplers.
    pub position: usize,
    pub offset: u32,
    pub size: Option<u32>,
}

#[derive(Clone, Default)]
pub struct Declared<'t> {
    pub is_graphics: bool,
    /// The compute or fragment shader.
    pub main: Option<Attached<'t>>,
    pub vertex: Option<Attached<'t>>,
    pub full_subgroups: bool,
    /// By set and binding.
    pub bindings: BTreeMap<(u32, u32), Vec<Bound>>,
    pub push_constants: Option<usize>,
    pub colours: BTreeMap<u32, usize>,
    pub depth: Option<usize>,
    pub framebuffer: [u32; 2],
    /// x, y, width and height.
    pub viewport: Option<[f64; 4]>,
    pub min_depth: f64,
    pub clear_colour: [f64; 4],
    pub clear_depth: f64,
    /// What the last `RUN` made of it.
    pub built: Option<PipelineId>,
}

impl<'t> Script<'t> {
    pub(super) fn pipeline(&mut self, keyword: &str) -> Result {
        let (name, mut pipeline);
        if keyword == "PIPELINE" {
            let is_graphics = match self.tokens.name()? {
                "raytracing" => return self.tokens.unsupported("ray tracing"),
                kind @ ("compute" | "graphics") => kind == "graphics",
                other => return self.tokens.expected("`compute` or `graphics`", other),
            };
            name = self.tokens.name()?;
            pipeline = Declared { is_graphics, framebuffer: [250; 2], clear_depth: 1.0, ..Declared::default() };
        } else {
            name = self.tokens.name()?;
            self.tokens.keyword("FROM")?;
            let parent = self.pipelines.items[self.pipelines.find(&mut self.tokens)?].clone();
            self.spend_cells(parent.bindings.values().map(Vec::len).sum())?;
            pipeline = Declared { clear_colour: [0.0; 4], clear_depth: 1.0, built: None, ..parent };
        }
        self.tokens.end_of_command()?;
        while let Some(setting) = self.tokens.next_in("PIPELINE")? {
            self.setting(setting, &mut pipeline)?;
            self.tokens.end_of_command()?;
        }
        if pipeline.main.is_none() || pipeline.is_graphics != pipeline.vertex.is_some() {
            return self.tokens.error("a pipeline takes a compute shader, or a vertex and a fragment shader");
        }
        if pipeline.is_graphics {
            self.size_attachments(&mut pipeline)?;
        }
        self.pipelines.declare(&self.tokens, name, pipeline).map(drop)
    }

    fn size_attachments(&mut self, pipeline: &mut Declared) -> Result {
        if pipeline.colours.is_empty() {
            const NAME: &str = "framebuffer";
            const FORMAT: &str = "B8G8R8A8_UNORM";
            let buffer = Buffer::new(NAME, FORMAT, self.data_type(FORMAT, Rules::Std430)?);
            let declared = self.buffers.positions.get(NAME).copied();
            pipeline.colours.insert(0, declared.map_or_else(|| self.buffers.declare(&self.tokens, NAME, buffer), Ok)?);
        }
        let [width, height] = pipeline.framebuffer;
        for &position in pipeline.colours.values().chain(&pipeline.depth) {
            let size =
                (width as usize * height as usize).saturating_mul(self.buffers.items[position].data_type.stride());
            self.resize(position, Some((Dimension::D2, [width, height, 1])), size)?;
        }
        Ok(())
    }

    fn setting(&mut self, setting: &str, pipeline: &mut Declared<'t>) -> Result {
        let tokens = &mut self.tokens;
        match setting {
            "ATTACH" => self.attach(pipeline)?,
            "BIND" => self.bind(pipeline)?,
            "SUBGROUP" => self.subgroup(pipeline)?,
            "FRAMEBUFFER_SIZE" => pipeline.framebuffer = [tokens.count()?, tokens.count()?],
            "VIEWPORT" => {
                let (x, y) = (tokens.float()?, tokens.float()?);
                tokens.keyword("SIZE")?;
                pipeline.viewport = Some([x, y, tokens.float()?, tokens.float()?]);
                while let Some(bound) = tokens.next_as(|word| word.strip_suffix("_DEPTH")) {
                    let depth = tokens.float()?;
                    pipeline.min_depth = if bound == "MIN" { depth } else { pipeline.min_depth };
                }
            }
            "SHADER_OPTIMIZATION" => {
                self.shaders.find(tokens)?;
                while let Some(pass) = tokens.next_in(setting)? {
                    if MEANINGFUL_PASSES.iter().any(|meaningful| pass.contains(meaningful)) {
                        return tokens.unsupported(format!("the pass {}", excerpt(pass)));
                    }
                }
                self.case.notes.push(format!("The optimiser passes of line {} were not run.", tokens.line()));
            }
            "DEPTH" | "STENCIL" => {
                while let Some(word) = tokens.next_in(setting)? {
                    if matches!(word, "TEST" | "CLAMP") && tokens.switch()? {
                        return tokens.unsupported(format!("{setting} {word} on"));
                    }
                }
            }
            "POLYGON_MODE" if tokens.accept("fill") => {}
            // A rectangle takes no notice of these.
            "VERTEX_DATA" | "INDEX_DATA" | "PATCH_CONTROL_POINTS" => while tokens.next().is_some() {},
            "POLYGON_MODE" | "BLEND" | "COMPILE_OPTIONS" | "SET" => return tokens.unsupported(setting),
            _ => return tokens.expected("a setting of a pipeline", setting),
        }
        Ok(())
    }

    fn attach(&mut self, pipeline: &mut Declared<'t>) -> Result {
        let shader = self.shaders.find(&mut self.tokens)?;
        let mut stage = self.shaders.items[shader].stage;
        let mut attached = Attached { shader, entry: "main", specialization: Vec::new() };
        while let Some(word) = self.tokens.next() {
            match word {
                "TYPE" => stage = self.stage()?,
                "ENTRY_POINT" => attached.entry = self.tokens.name()?,
                "SPECIALIZE" => {
                    let spec_id = self.tokens.count()?;
                    self.tokens.keyword("AS")?;
                    let scalar: Scalar = self.tokens.named(SCALARS)?;
                    let bits = encode(self.tokens.number()?, scalar);
                    attached.specialization.push(Specialization { spec_id, scalar, bits });
                }
                _ => return self.tokens.expected("TYPE, ENTRY_POINT or SPECIALIZE", word),
            }
        }
        match (stage, pipeline.is_graphics) {
            (Stage::Vertex, true) => pipeline.vertex = Some(attached),
            (Stage::Fragment, true) | (Stage::Compute, false) => pipeline.main = Some(attached),
            _ => return self.tokens.error("the shader's stage does not suit the pipeline"),
        }
        Ok(())
    }

    fn subgroup(&mut self, pipeline: &mut Declared) -> Result {
        let tokens = &mut self.tokens;
        self.shaders.find(tokens)?;
        while let Some(word) = tokens.next_in("SUBGROUP")? {
            match word {
                "FULLY_POPULATED" => pipeline.full_subgroups = tokens.switch()?,
                // Whatever size a device is pinned to is one that it could have chosen, or have as a limit.
                "VARYING_SIZE" => _ = tokens.switch()?,
                "REQUIRED_SIZE" if tokens.accept("MIN") || tokens.accept("MAX") => {}
                "REQUIRED_SIZE" => {
                    self.case.requires.subgroup_sizes.insert(tokens.count()?);
                    if self.case.requires.subgroup_sizes.len() > 1 {
                        return tokens.unsupported("a second subgroup size");
                    }
                }
                _ => return tokens.expected("a setting of SUBGROUP", word),
            }
        }
        Ok(())
    }

    fn bind(&mut self, pipeline: &mut Declared) -> Result {
        let tokens = &mut self.tokens;
        let kinds = &[("BUFFER", false), ("BUFFER_ARRAY", false), ("SAMPLER", true), ("SAMPLER_ARRAY", true)];
        let is_sampler = tokens.named(kinds)?;
        let mut positions = Vec::new();
        while positions.is_empty() || !matches!({ *tokens }.next(), Some("AS" | "DESCRIPTOR_SET" | "KERNEL") | None) {
            positions.push(if is_sampler { self.samplers.find(tokens)? } else { self.buffers.find(tokens)? });
        }
        let usage = match if is_sampler { "sampler" } else { tokens.keyword("AS").and_then(|()| tokens.name())? } {
            "color" => {
                pipeline.colours.insert(tokens.count_after("LOCATION")?, positions[0]);
                return self.base_level();
            }
            single @ ("depth_stencil" | "push_constant") => {
                let slot = if single == "push_constant" { &mut pipeline.push_constants } else { &mut pipeline.depth };
                *slot = Some(positions[0]);
                return Ok(());
            }
            "resolve" => return tokens.unsupported("a resolve target"),
            "storage" | "storage_dynamic" => Usage::Storage,
            "uniform" | "uniform_dynamic" => Usage::Uniform,
            "storage_texel_buffer" => Usage::StorageTexels,
            "uniform_texel_buffer" => Usage::UniformTexels,
            "storage_image" => Usage::StorageImage,
            "sampled_image" => Usage::SampledImage,
            "combined_image_sampler" => {
                Usage::Combined(tokens.keyword("SAMPLER").and_then(|()| self.samplers.find(tokens))?)
            }
            "sampler" if is_sampler => Usage::Sampler,
            other => return tokens.expected("a use of a buffer", other),
        };
        let slot = (tokens.count_after("DESCRIPTOR_SET")?, tokens.count_after("BINDING")?);
        let mut array: Vec<Bound> =
            positions.into_iter().map(|position| Bound { usage, position, offset: 0, size: None }).collect();
        let is_placing = |word| matches!(word, "OFFSET" | "DESCRIPTOR_OFFSET" | "DESCRIPTOR_RANGE").then_some(word);
        while let Some(option) = tokens.next_as(is_placing) {
            for bound in &mut array {
                let is_whole = |word| matches!(Number::parse(word), Some(Number::Integer(-1))).then_some(());
                match option {
                    "DESCRIPTOR_RANGE" if tokens.next_as(is_whole).is_some() => {}
                    "DESCRIPTOR_RANGE" => bound.size = Some(tokens.count()?),
                    _ => bound.offset = bound.offset.saturating_add(tokens.count()?),
                }
            }
        }
        pipeline.bindings.insert(slot, array);
        self.base_level()
    }

    fn base_level(&mut self) -> Result {
        if self.tokens.accept("BASE_MIP_LEVEL") && self.tokens.count()? != 0 {
            return self.tokens.unsupported("a BASE_MIP_LEVEL above 0");
        }
        Ok(())
    }
}
