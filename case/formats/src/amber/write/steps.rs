//! A pipeline and a `RUN` for each step: in Amber, bindings belong to the pipeline.

use std::collections::BTreeMap;

use dissent_case::{
    Binding, Descriptor, Index, Inputs, Module, Op, Pipeline, ResourceId, Scalar, Step, disassemble, literal_words,
    spirv::{BuiltIn, Decoration},
    text::{disassemble_numbered, excerpt},
};

use super::{Writer, unwritable, vertex};
use crate::{
    amber::vocabulary::{COPIED_BY_A_WORKGROUP, COPIER, declares},
    error::Result,
    writing::{joined, put},
};

/// The rest of a `SHADER` command. Amber ends a source at the first `END` in it, even inside a word or a string.
pub fn assembly(module: &Module) -> String {
    let named = disassemble(module);
    let source = if named.contains("END") { disassemble_numbered(module).replace("END", "E\\ND") } else { named };
    format!("SPIRV-ASM TARGET_ENV spv{}\n{source}END", module.version)
}

/// Amber specializes only with 32 bits, so a constant of another width gets its value as its default.
fn with_narrow_and_wide_constants(module: &Module, pipeline: &Pipeline) -> Module {
    let (index, mut specialized) = (Index::new(module), module.clone());
    for inst in specialized.globals.iter_mut().filter(|inst| inst.op == Op::SpecConstant) {
        let spec_id = index.decoration_word(inst.id, Decoration::SpecId);
        let given = pipeline.specialization.iter().find(|given| Some(given.spec_id) == spec_id && !fits(given.scalar));
        if let Some((given, scalar)) = given.zip(index.scalar(inst.ty)) {
            inst.args = literal_words(scalar, given.bits);
        }
    }
    specialized
}

fn fits(scalar: Scalar) -> bool {
    matches!(scalar.width(), 1 | 32)
}

impl Writer<'_> {
    pub(super) fn step(&mut self, position: usize, step: &Step) -> Result {
        let case = self.case;
        let (pipeline, inputs, is_compute) = match step {
            &Step::Copy { from, to } => return self.copy(from, &self.declared[to.0].name.clone()),
            Step::Dispatch { pipeline, inputs, .. } => (&case[*pipeline], inputs, true),
            Step::Draw { pipeline, inputs, .. } => (&case[*pipeline], inputs, false),
            Step::Kernel { .. } => return unwritable("a kernel"),
        };
        let module = with_narrow_and_wide_constants(&case[pipeline.module], pipeline);
        let shader = self.shader(if is_compute { "compute" } else { "fragment" }, "shader", assembly(&module));
        let name = self.fresh_name(&format!("step{position}"));
        let mut settings = attach(&shader, pipeline)?;
        let size = case.requires.subgroup_sizes.last();
        if pipeline.full_subgroups || size.is_some() {
            put!(settings, "  SUBGROUP {shader}");
            settings.extend(pipeline.full_subgroups.then(|| "    FULLY_POPULATED on\n".to_owned()));
            settings.extend(size.map(|size| format!("    REQUIRED_SIZE {size}\n")));
            put!(settings, "  END");
        }
        settings += &self.inputs(inputs)?;
        let (kind, work) = match step {
            Step::Draw { attachments, rect, .. } => {
                // A case draws one front-facing triangle, and Amber two back-facing ones.
                if [BuiltIn::FrontFacing, BuiltIn::PrimitiveId].into_iter().any(|built_in| declares(&module, built_in))
                {
                    return unwritable("a rectangle whose shader asks for its facing or its primitive");
                }
                let source = if pipeline.varyings.is_empty() {
                    "PASSTHROUGH".to_owned()
                } else {
                    assembly(&vertex::module(&pipeline.varyings))
                };
                settings.insert_str(0, &format!("  ATTACH {}\n", self.shader("vertex", "corners", source)));
                let image = attachments.first().and_then(|&attachment| case[attachment].image());
                let [width, height, _] =
                    image.map_or([rect.x + rect.width, rect.y + rect.height, 1], |image| image.extent);
                put!(settings, "  FRAMEBUFFER_SIZE {width} {height}");
                for (location, attachment) in attachments.iter().enumerate() {
                    put!(settings, "  BIND BUFFER {} AS color LOCATION {location}", self.declared[attachment.0].name);
                }
                ("graphics", format!("DRAW_RECT POS {} {} SIZE {} {}", rect.x, rect.y, rect.width, rect.height))
            }
            Step::Dispatch { groups, .. } => ("compute", joined(groups, " ")),
            _ => unreachable!("the other steps have returned"),
        };
        put!(self.commands, "PIPELINE {kind} {name}\n{settings}END\nRUN {name} {work}\n");
        Ok(())
    }

    pub(super) fn copy(&mut self, from: ResourceId, to: &str) -> Result {
        let size = self.case[from].bytes.len();
        if !size.is_multiple_of(4) {
            return unwritable(format!("a copy of {}, whose size is no multiple of 4", excerpt(&self.case[from].name)));
        }
        let (shader, name) =
            (self.shader("compute", "copier", format!("GLSL\n{COPIER}END")), self.fresh_name(&format!("copy_to_{to}")));
        put!(self.commands, "PIPELINE compute {name}\n  ATTACH {shader}");
        for (binding, buffer) in [&self.declared[from.0].name, to].into_iter().enumerate() {
            put!(self.commands, "  BIND BUFFER {buffer} AS storage DESCRIPTOR_SET 0 BINDING {binding}");
        }
        put!(self.commands, "END\nRUN {name} {} 1 1\n", size.div_ceil(COPIED_BY_A_WORKGROUP));
        Ok(())
    }

    fn inputs(&mut self, inputs: &Inputs) -> Result<String> {
        let mut arrays: BTreeMap<(u32, u32), Vec<&Binding>> = BTreeMap::new();
        inputs.bindings.iter().for_each(|bound| arrays.entry((bound.set, bound.binding)).or_default().push(bound));
        let mut out = String::new();
        for ((set, binding), mut array) in arrays {
            array.sort_by_key(|bound| bound.element);
            let uses: Vec<(ResourceId, String)> = array.iter().map(|bound| self.usage(bound.descriptor)).collect();
            if !(0..).zip(&array).all(|(element, bound)| bound.element == element)
                || uses.iter().any(|(_, usage)| *usage != uses[0].1)
            {
                return unwritable("an array of descriptors with gaps, or of several kinds or samplers");
            }
            let kind = if uses[0].1.is_empty() { "SAMPLER" } else { "BUFFER" };
            let names = joined(uses.iter().map(|(resource, _)| &self.declared[resource.0].name), " ");
            out += &format!("  BIND {kind}{} {names}{}", if array.len() > 1 { "_ARRAY" } else { "" }, uses[0].1);
            out += &format!(" DESCRIPTOR_SET {set} BINDING {binding}");
            let views = array.iter().filter_map(|bound| match bound.descriptor {
                Descriptor::Storage(view) | Descriptor::Uniform(view) => Some(view),
                _ => None,
            });
            if views.clone().any(|view| view.offset != 0 || view.size.is_some()) {
                let sizes = views
                    .clone()
                    .map(|view| view.size.unwrap_or(self.case[view.buffer].bytes.len() as u32 - view.offset));
                out += &format!(
                    " DESCRIPTOR_OFFSET {} DESCRIPTOR_RANGE {}",
                    joined(views.map(|view| view.offset), " "),
                    joined(sizes, " ")
                );
            }
            put!(out);
        }
        if !inputs.push_constants.is_empty() {
            let name = self.fresh_name("push");
            let words = inputs.push_constants.chunks(4).map(|word| Scalar::U32.show(Scalar::U32.read(word)));
            put!(self.buffers, "BUFFER {name} DATA_TYPE uint32 DATA {} END", joined(words, " "));
            put!(out, "  BIND BUFFER {name} AS push_constant");
        }
        Ok(out)
    }

    /// What is bound, and the words that say how.
    fn usage(&self, descriptor: Descriptor) -> (ResourceId, String) {
        let (resource, usage) = match descriptor {
            Descriptor::Storage(view) => (view.buffer, "storage"),
            Descriptor::Uniform(view) => (view.buffer, "uniform"),
            Descriptor::StorageTexels(buffer, _) => (buffer, "storage_texel_buffer"),
            Descriptor::UniformTexels(buffer, _) => (buffer, "uniform_texel_buffer"),
            Descriptor::StorageImage(image) => (image, "storage_image"),
            Descriptor::SampledImage(image) => (image, "sampled_image"),
            Descriptor::Combined { image, sampler } => {
                (image, &*format!("combined_image_sampler SAMPLER {}", self.declared[sampler.0].name))
            }
            Descriptor::Sampler(sampler) => return (sampler, String::new()),
        };
        (resource, format!(" AS {usage}"))
    }
}

fn attach(shader: &str, pipeline: &Pipeline) -> Result<String> {
    let (entry, mut out) = (&pipeline.entry, format!("  ATTACH {shader}"));
    if !entry.starts_with(|c: char| c.is_ascii_alphabetic() || c == '_')
        || !entry.chars().all(|c| c.is_ascii_alphanumeric() || "_.".contains(c))
    {
        return unwritable(format!("an entry point named {}", excerpt(entry)));
    }
    if entry != "main" {
        out += &format!(" ENTRY_POINT {entry}");
    }
    // As an integer, a float keeps every bit.
    for constant in pipeline.specialization.iter().filter(|constant| fits(constant.scalar)) {
        out += &format!(" \\\n    SPECIALIZE {} AS uint32 {}", constant.spec_id, constant.bits);
    }
    Ok(out + "\n")
}
