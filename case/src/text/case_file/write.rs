//! Writes a `.case` file.

use std::{
    borrow::Cow,
    fmt::{Display, Formatter, Result},
};

use super::{
    CASE_MAGIC, VERSION,
    values::{show_cells, show_data, show_value},
    words::{bare_or_quoted, quoted},
};
use crate::{
    Argument, Binding, Case, Descriptor, Expectation, Inputs, Pipeline, Resource, ResourceId, ResourceKind, Sampler,
    Scalar, Step, disassemble,
};

impl Display for Case {
    fn fmt(&self, f: &mut Formatter<'_>) -> Result {
        writeln!(f, "{CASE_MAGIC} {VERSION}\napi {}", self.api)?;
        for note in &self.notes {
            let plain =
                !note.is_empty() && note == note.trim() && !note.starts_with('"') && !note.contains(['\n', '\r']);
            writeln!(f, "note {}", if plain { note.clone() } else { quoted(note) })?;
        }
        for feature in &self.requires.features {
            writeln!(f, "require feature {}", bare_or_quoted(feature))?;
        }
        if !self.requires.subgroup_sizes.is_empty() {
            writeln!(f, "require subgroup-size {}", spaced(&self.requires.subgroup_sizes))?;
        }
        for (position, module) in self.modules.iter().enumerate() {
            writeln!(f, "\nmodule m{position}\n{}end", disassemble(module))?;
        }
        section(f, &self.resources, |f, _, item| resource(f, item))?;
        section(f, &self.pipelines, pipeline)?;
        section(f, &self.steps, |f, _, item| step(f, self, item))?;
        section(f, &self.expectations, |f, _, item| expectation(f, self, item))
    }
}

fn section<T>(f: &mut Formatter, items: &[T], write: impl Fn(&mut Formatter, usize, &T) -> Result) -> Result {
    if !items.is_empty() {
        writeln!(f)?;
    }
    items.iter().enumerate().try_for_each(|(position, item)| write(f, position, item).and_then(|()| writeln!(f)))
}

fn spaced(items: impl IntoIterator<Item: ToString>) -> String {
    items.into_iter().map(|item| item.to_string()).collect::<Vec<_>>().join(" ")
}

/// Writes ` keyword value`, unless the value is what a reader assumes.
fn option<T: Display + PartialEq>(f: &mut Formatter, keyword: &str, value: T, default: T) -> Result {
    if value == default { Ok(()) } else { write!(f, " {keyword} {value}") }
}

fn name(case: &Case, resource: ResourceId) -> Cow<'_, str> {
    bare_or_quoted(&case[resource].name)
}

fn resource(f: &mut Formatter, resource: &Resource) -> Result {
    let (name, data) = (bare_or_quoted(&resource.name), show_data(resource.element(), &resource.bytes));
    match &resource.kind {
        ResourceKind::Buffer { element } => write!(f, "buffer {name} {element}{data}"),
        ResourceKind::Image(image) => {
            write!(f, "image {name} {} {}", image.format, spaced(&image.extent[..image.dimension.axes()]))?;
            image.layers.map_or(Ok(()), |layers| write!(f, " layers {layers}"))?;
            option(f, "levels", image.levels, 1)?;
            write!(f, " data{data}")
        }
        ResourceKind::Sampler(settings) => write!(f, "sampler {name}").and_then(|()| sampler(f, settings)),
    }
}

fn sampler(f: &mut Formatter, sampler: &Sampler) -> Result {
    let default = Sampler::default();
    if !sampler.normalized {
        write!(f, " unnormalized")?;
    }
    write!(f, " mag {} min {}", sampler.mag, sampler.min)?;
    option(f, "mipmap", sampler.mipmap, default.mipmap)?;
    let [u, v, w] = sampler.addressing;
    write!(f, " addressing {u}")?;
    option(f, "addressing-v", v, u)?;
    option(f, "addressing-w", w, u)?;
    option(f, "border", sampler.border, default.border)?;
    sampler.compare.map_or(Ok(()), |compare| write!(f, " compare {compare}"))?;
    option(f, "min-lod", sampler.min_lod, default.min_lod)?;
    option(f, "max-lod", sampler.max_lod, default.max_lod)
}

fn pipeline(f: &mut Formatter, position: usize, pipeline: &Pipeline) -> Result {
    write!(f, "pipeline p{position} m{} {}", pipeline.module.0, bare_or_quoted(&pipeline.entry))?;
    if pipeline.full_subgroups {
        write!(f, "\n  full-subgroups")?;
    }
    for constant in &pipeline.specialization {
        let value = show_value(constant.scalar, constant.bits);
        write!(f, "\n  specialize {} {} {value}", constant.spec_id, constant.scalar)?;
    }
    for varying in &pipeline.varyings {
        let origin = spaced(varying.origin.iter().map(|&bits| show_value(varying.scalar, bits)));
        write!(f, "\n  varying {} {} {origin}", varying.location, varying.scalar)?;
        for (keyword, slope) in ["dx", "dy"].iter().zip(varying.slopes.iter().flatten()) {
            write!(
                f,
                " {keyword} {}",
                spaced(slope.iter().map(|gain| show_value(Scalar::F32, gain.to_bits().into())))
            )?;
        }
    }
    Ok(())
}

fn step(f: &mut Formatter, case: &Case, step: &Step) -> Result {
    match step {
        Step::Dispatch { pipeline, inputs: given, groups } => {
            write!(f, "dispatch p{} {}", pipeline.0, spaced(groups))?;
            inputs(f, case, given)
        }
        Step::Draw { pipeline, inputs: given, attachments, rect } => {
            write!(f, "draw p{} {}", pipeline.0, spaced([rect.x, rect.y, rect.width, rect.height]))?;
            attachments.iter().try_for_each(|&attachment| write!(f, "\n  attach {}", name(case, attachment)))?;
            inputs(f, case, given)
        }
        Step::Kernel { pipeline, args, range } => {
            let used = |sizes: [u32; 3]| spaced(sizes.iter().take(range.dimensions as usize));
            write!(f, "kernel p{} global {} local {}", pipeline.0, used(range.global), used(range.local))?;
            option(f, "offset", used(range.offset), used([0; 3]))?;
            args.iter().try_for_each(|arg| match arg {
                Argument::Resource(resource) => write!(f, "\n  arg resource {}", name(case, *resource)),
                Argument::Value(bytes) => untyped(f, "arg value", bytes),
                Argument::Local(size) => write!(f, "\n  arg local {size}"),
            })
        }
        Step::Copy { from, to } => write!(f, "copy {} {}", name(case, *from), name(case, *to)),
    }
}

fn untyped(f: &mut Formatter, statement: &str, bytes: &[u8]) -> Result {
    let scalar = if bytes.len().is_multiple_of(4) { Scalar::U32 } else { Scalar::U8 };
    write!(f, "\n  {statement} {scalar}{}", show_data(scalar, bytes))
}

fn inputs(f: &mut Formatter, case: &Case, inputs: &Inputs) -> Result {
    inputs.bindings.iter().try_for_each(|item| binding(f, case, item))?;
    if inputs.push_constants.is_empty() { Ok(()) } else { untyped(f, "push", &inputs.push_constants) }
}

fn binding(f: &mut Formatter, case: &Case, binding: &Binding) -> Result {
    write!(f, "\n  bind {} {}", binding.set, binding.binding)?;
    option(f, "element", binding.element, 0)?;
    let name = |resource| name(case, resource);
    match binding.descriptor {
        Descriptor::Storage(view) | Descriptor::Uniform(view) => {
            let kind = if matches!(binding.descriptor, Descriptor::Storage(_)) { "storage" } else { "uniform" };
            write!(f, " {kind} {}", name(view.buffer))?;
            option(f, "offset", view.offset, 0)?;
            view.size.map_or(Ok(()), |size| write!(f, " size {size}"))
        }
        Descriptor::StorageTexels(buffer, format) => write!(f, " storage-texels {} {format}", name(buffer)),
        Descriptor::UniformTexels(buffer, format) => write!(f, " uniform-texels {} {format}", name(buffer)),
        Descriptor::StorageImage(image) => write!(f, " storage-image {}", name(image)),
        Descriptor::SampledImage(image) => write!(f, " sampled-image {}", name(image)),
        Descriptor::Sampler(sampler) => write!(f, " sampler {}", name(sampler)),
        Descriptor::Combined { image, sampler } => write!(f, " combined {} {}", name(image), name(sampler)),
    }
}

fn expectation(f: &mut Formatter, case: &Case, expectation: &Expectation) -> Result {
    let (keyword, resource, cells) = match expectation {
        Expectation::Holds { resource, cells } => ("expect", *resource, cells),
        Expectation::Avoids { resource, cells } => ("expect-not", *resource, cells),
        Expectation::Same(a, b) => return write!(f, "expect-same {} {}", name(case, *a), name(case, *b)),
    };
    let scalar = cells.first().map_or(case[resource].element(), |cell| cell.scalar);
    write!(f, "{keyword} {} {scalar}{}", name(case, resource), show_cells(scalar, cells))
}
