//! The commands that become steps: `RUN`, `CLEAR` and `COPY`.

use dissent_case::{
    Binding, BufferView, Channels, Descriptor, Encoding, Format, Index, Inputs, Op, Pipeline, PipelineId, Rect, Scalar,
    Step, Varying, spirv::Decoration, text::excerpt,
};

use super::{
    Script,
    buffer::Role,
    pipeline::{Bound, Declared, Usage},
};
use crate::{amber::vocabulary::COPIED_BY_A_WORKGROUP, error::Result};

/// Which of red, green, blue and alpha each channel in memory holds.
pub fn components(channels: Channels) -> &'static [usize] {
    if channels == Channels::Bgra { &[2, 1, 0, 3] } else { &[0, 1, 2, 3][..channels.count()] }
}

/// What a channel stores for the value 1.
pub fn unit(encoding: Encoding) -> f64 {
    let storage = encoding.storage();
    let is_normalised = storage.is_int() && encoding.sampled().is_float();
    if is_normalised { (storage.mask() >> u32::from(storage.is_signed())) as f64 } else { 1.0 }
}

impl Script<'_> {
    pub(super) fn run(&mut self) -> Result {
        self.tokens.accept("TIMED_EXECUTION");
        let position = self.pipelines.find(&mut self.tokens)?;
        let declared = self.pipelines.items[position].clone();
        self.spend_cells(declared.bindings.values().map(Vec::len).sum())?;
        let step = if declared.is_graphics {
            let viewport =
                declared.viewport.unwrap_or([0.0, 0.0, declared.framebuffer[0].into(), declared.framebuffer[1].into()]);
            let rect = self.rectangle(&declared, viewport)?;
            let varyings = self.varyings(&declared, viewport)?;
            if !declared.colours.keys().copied().eq(0..declared.colours.len() as u32) {
                return self.tokens.unsupported("a gap between the locations of attachments");
            }
            let attachments = declared.colours.values().map(|&colour| self.resource(colour, Role::Image));
            let attachments = attachments.collect::<Result<_>>()?;
            let (pipeline, inputs) = (self.build(position, varyings)?, self.inputs(&declared)?);
            declared.colours.values().for_each(|&colour| self.buffers.items[colour].known = None);
            let Some(rect) = rect else { return Ok(()) };
            Step::Draw { pipeline, inputs, attachments, rect }
        } else {
            let groups = [self.tokens.count()?, self.tokens.count()?, self.tokens.count()?];
            if let Some(copy) = self.as_copy(&declared, groups)? {
                return self.push_step(copy);
            }
            Step::Dispatch { pipeline: self.build(position, Vec::new())?, inputs: self.inputs(&declared)?, groups }
        };
        self.push_step(step)
    }

    /// A run of our own copying shader over a whole buffer, as the copy that it is. The reference could not follow a
    /// float's range through the shader's integers.
    fn as_copy(&mut self, declared: &Declared, groups: [u32; 3]) -> Result<Option<Step>> {
        let whole = |binding| match declared.bindings.get(&(0, binding))?[..] {
            [Bound { usage: Usage::Storage, position, offset: 0, size: None }] => Some(position),
            _ => None,
        };
        let is_copier = declared.main.as_ref().is_some_and(|main| self.shaders.items[main.shader].is_copier());
        let Some((source, destination)) = whole(0).zip(whole(1)).filter(|_| is_copier) else { return Ok(None) };
        let (from, to) = (self.content(source)?, self.content(destination)?);
        self.buffers.items[destination].known = None;
        let size = self.case[from].bytes.len();
        let is_covered = size.is_multiple_of(4) && groups == [size.div_ceil(COPIED_BY_A_WORKGROUP) as u32, 1, 1];
        Ok((is_covered && from != to && size == self.case[to].bytes.len()).then_some(Step::Copy { from, to }))
    }

    /// The pixels whose centres a `DRAW_RECT` covers, if any. A grid covers the same.
    fn rectangle(&mut self, declared: &Declared, viewport: [f64; 4]) -> Result<Option<Rect>> {
        let tokens = &mut self.tokens;
        let is_grid = match tokens.name()? {
            "DRAW_ARRAY" => return tokens.unsupported("DRAW_ARRAY"),
            kind @ ("DRAW_RECT" | "DRAW_GRID") => kind == "DRAW_GRID",
            other => return tokens.expected("DRAW_RECT", other),
        };
        let mut pair = |keyword| tokens.keyword(keyword).and_then(|()| Ok([tokens.float()?, tokens.float()?]));
        let (start, size) = (pair("POS")?, pair("SIZE")?);
        if is_grid {
            pair("CELLS")?;
        }
        let [(x, width), (y, height)] = [0, 1].map(|axis| {
            let whole = f64::from(declared.framebuffer[axis]);
            let pixel = |edge: f64| {
                let placed = viewport[axis] + edge.clamp(0.0, whole) * viewport[axis + 2] / whole;
                ((placed - 0.5).ceil() as u32).min(declared.framebuffer[axis])
            };
            let (first, last) = (pixel(start[axis]), pixel(start[axis] + size[axis]));
            (first.min(last), first.abs_diff(last))
        });
        Ok((width > 0 && height > 0).then_some(Rect { x, y, width, height }))
    }

    fn build(&mut self, position: usize, varyings: Vec<Varying>) -> Result<PipelineId> {
        let Declared { main, full_subgroups, built, is_graphics, .. } = &self.pipelines.items[position];
        if let Some(built) = built.filter(|&built| self.case[built].varyings == varyings) {
            return Ok(built);
        }
        let (main, full_subgroups) = (main.clone().expect("checked at END"), *full_subgroups && !is_graphics);
        let module = self.module_id(main.shader)?;
        if !self.case[module].entries().any(|entry| entry.name == main.entry) {
            return self.tokens.error(format!("the shader has no entry point named {}", excerpt(main.entry)));
        }
        // Amber passes four bytes, which the shader reads in its own type.
        let index = Index::new(&self.case[module]);
        let mut specialization = main.specialization;
        for constant in &mut specialization {
            let mut globals = index.module.globals.iter();
            let declared =
                globals.find(|inst| index.decoration_word(inst.id, Decoration::SpecId) == Some(constant.spec_id));
            constant.scalar = declared.and_then(|inst| index.scalar(inst.ty)).unwrap_or(constant.scalar);
            let is_bool = constant.scalar == Scalar::Bool;
            constant.bits = if is_bool { constant.bits.min(1) } else { constant.bits & constant.scalar.mask() };
        }
        self.case.pipelines.push(Pipeline {
            module,
            entry: main.entry.to_owned(),
            specialization,
            full_subgroups,
            varyings,
        });
        Ok(*self.pipelines.items[position].built.insert(PipelineId(self.case.pipelines.len() - 1)))
    }

    fn inputs(&mut self, declared: &Declared) -> Result<Inputs> {
        let mut inputs = Inputs::default();
        if let Some(position) = declared.push_constants {
            let Some(bytes) = self.buffers.items[position].known.clone() else {
                return self.tokens.unsupported("a push constant buffer that a pipeline has written");
            };
            self.spend_bytes(bytes.len())?;
            inputs.push_constants = bytes;
            inputs.push_constants.resize(inputs.push_constants.len().next_multiple_of(4), 0);
        }
        let module = self.compiled(declared.main.as_ref().expect("checked at END").shader)?;
        let index = Index::new(&module);
        let slot = |id| {
            index.decoration_word(id, Decoration::DescriptorSet).zip(index.decoration_word(id, Decoration::Binding))
        };
        let variables = module.globals.iter().filter(|inst| matches!(inst.op, Op::Variable | Op::UntypedVariableKHR));
        let used: rustc_hash::FxHashSet<_> = variables.filter_map(|inst| slot(inst.id)).collect();
        for (&(set, binding), array) in &declared.bindings {
            // The vertex shader's own bindings have done their work by now.
            if declared.is_graphics && !used.contains(&(set, binding)) {
                continue;
            }
            for (element, bound) in (0..).zip(array) {
                inputs.bindings.push(Binding { set, binding, element, descriptor: self.descriptor(bound)? });
                if matches!(bound.usage, Usage::Storage | Usage::StorageTexels | Usage::StorageImage) {
                    self.buffers.items[bound.position].known = None;
                }
            }
        }
        Ok(inputs)
    }

    fn descriptor(&mut self, &Bound { usage, position, offset, size }: &Bound) -> Result<Descriptor> {
        let role = match usage {
            Usage::Sampler => return Ok(Descriptor::Sampler(self.sampler_resource(position))),
            Usage::StorageImage | Usage::SampledImage | Usage::Combined(_) => Role::Image,
            _ => Role::Buffer,
        };
        let resource = self.resource(position, role)?;
        let view = BufferView { buffer: resource, offset, size };
        Ok(match usage {
            Usage::Storage => Descriptor::Storage(view),
            Usage::Uniform => Descriptor::Uniform(view),
            Usage::StorageTexels => Descriptor::StorageTexels(resource, self.format(position)?),
            Usage::UniformTexels => Descriptor::UniformTexels(resource, self.format(position)?),
            Usage::StorageImage => Descriptor::StorageImage(resource),
            Usage::Combined(sampler) => {
                Descriptor::Combined { image: resource, sampler: self.sampler_resource(sampler) }
            }
            _ => Descriptor::SampledImage(resource),
        })
    }

    fn format(&self, position: usize) -> Result<Format> {
        let buffer = &self.buffers.items[position];
        let unsupported = || self.tokens.unsupported(format!("the format {}", excerpt(buffer.type_name)));
        buffer.data_type.format.map_or_else(unsupported, Ok)
    }

    pub(super) fn clear_value(&mut self, keyword: &str) -> Result {
        let position = self.pipelines.find(&mut self.tokens)?;
        let pipeline = &mut self.pipelines.items[position];
        match keyword {
            "CLEAR_COLOR" => {
                for component in &mut pipeline.clear_colour {
                    *component = f64::from(self.tokens.count()? as f32 / 255.0);
                }
            }
            "CLEAR_DEPTH" => pipeline.clear_depth = self.tokens.float()?,
            _ => _ = self.tokens.count()?,
        }
        Ok(())
    }

    pub(super) fn clear(&mut self) -> Result {
        let pipeline = &self.pipelines.items[self.pipelines.find(&mut self.tokens)?];
        let colours = pipeline.colours.values().map(|&position| (position, pipeline.clear_colour));
        // No step can see a depth buffer whose format a case cannot hold.
        let depth = pipeline.depth.filter(|&position| self.buffers.items[position].data_type.format.is_some());
        let cleared: Vec<_> = colours.chain(depth.map(|position| (position, [pipeline.clear_depth; 4]))).collect();
        for (position, colour) in cleared {
            let image = self.image_of(position)?;
            let (encoding, mut texel) = (image.format.encoding, Vec::new());
            for &component in components(image.format.channels) {
                let (storage, value) = (encoding.storage(), colour[component]);
                let bits = match (encoding.sampled().is_int(), storage.is_int()) {
                    // Amber clears with floats, whose bits an integer format takes as they are.
                    (true, _) => Scalar::F32.nearest(value),
                    (_, true) => storage.nearest((value.clamp(0.0, 1.0) * unit(encoding)).round()),
                    _ => storage.nearest(value),
                };
                storage.push(bits, &mut texel);
            }
            self.spend_bytes(image.byte_size())?;
            let bytes = texel.repeat(image.byte_size() / texel.len());
            if let Some(to) = self.buffers.items[position].current {
                let name = format!("{}#{}", self.buffers.items[position].name, self.case.resources.len());
                let from = self.case.add_resource(name, self.case[to].kind.clone(), bytes.clone());
                self.push_step(Step::Copy { from, to })?;
            }
            self.buffers.items[position].known = Some(bytes);
        }
        Ok(())
    }

    pub(super) fn copy(&mut self) -> Result {
        let source = self.buffers.find(&mut self.tokens)?;
        self.tokens.keyword("TO")?;
        let destination = self.buffers.find(&mut self.tokens)?;
        let from = self.content(source)?;
        let same_items =
            self.buffers.items[source].data_type.stride() == self.buffers.items[destination].data_type.stride();
        if source == destination || !same_items {
            return self.tokens.error("COPY takes two buffers of the same type");
        }
        self.resize(destination, self.buffers.items[source].shape, self.case[from].bytes.len())?;
        let to = self.content(destination)?;
        self.buffers.items[destination].known = None;
        self.push_step(Step::Copy { from, to })
    }
}
