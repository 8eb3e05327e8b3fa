//! Turns a whole case into one function and the memory that it works on.

use dissent_case::{
    Addressing, Api, Argument, Border, BufferView, Case, Channels, Descriptor, Dimension, Encoding, Format, Image,
    Index, Inputs, NdRange, Outputs, Rect, ResourceId, ResourceKind, Sampler, Scalar, Step,
    spirv::{ImageChannelDataType, ImageChannelOrder},
};

use crate::{
    Error,
    ir::{Field, Header, I64, Ir, PTR},
    runtime::{
        Library, RELOCATE,
        image::{sampler_words, view},
        scheduler::{DISPATCH, MAX_INVOCATIONS, step},
    },
    translate::{Handle, Slot, Stage, translate},
};

/// `(memory)`: runs every step.
pub const RUN: &str = "dissent.run";
/// That of OpenCL's widest type.
pub const ALIGNMENT: usize = 128;

/// The resources and the records of the steps. Addresses in it are offsets until the program starts.
#[derive(Default)]
pub struct Memory {
    pub bytes: Vec<u8>,
    addresses: Vec<usize>,
}

impl Memory {
    fn reserve(&mut self, size: usize) -> usize {
        let start = self.bytes.len().next_multiple_of(ALIGNMENT);
        self.bytes.resize(start + size, 0);
        start
    }

    fn add(&mut self, bytes: &[u8]) -> usize {
        let start = self.reserve(bytes.len());
        self.bytes[start..].copy_from_slice(bytes);
        start
    }

    fn add_words(&mut self, words: &[u32]) -> usize {
        self.add(&words.iter().flat_map(|word| word.to_le_bytes()).collect::<Vec<_>>())
    }

    fn set(&mut self, record: usize, field: Field, words: &[u32]) {
        for (at, word) in (record + field.0 as usize..).step_by(4).zip(words) {
            self.bytes[at..at + 4].copy_from_slice(&word.to_le_bytes());
        }
    }

    fn point(&mut self, record: usize, field: Field, target: usize) {
        self.set(record, field, &[target as u32, (target >> 32) as u32]);
        self.addresses.push(record + field.0 as usize);
    }
}

pub struct Program<'c> {
    case: &'c Case,
    pub memory: Memory,
    /// Where each resource starts.
    pub starts: Vec<usize>,
    pub libraries: Vec<Library>,
}

/// The sizes of a step, as OpenCL has them.
fn range(groups: [u32; 3], local: [u32; 3], offset: [u32; 3]) -> NdRange {
    NdRange { dimensions: 3, global: [0, 1, 2].map(|axis| groups[axis].saturating_mul(local[axis])), local, offset }
}

/// A draw is a dispatch whose workgroups are the quads that its rectangle touches.
fn quads(rect: Rect) -> NdRange {
    let groups = [(rect.x % 2 + rect.width).div_ceil(2), (rect.y % 2 + rect.height).div_ceil(2), 1];
    range(groups, [2, 2, 1], [rect.x & !1, rect.y & !1, 0])
}

impl<'c> Program<'c> {
    /// Writes [`RUN`] and all that it calls, but for the runtime.
    pub fn new(ir: &Ir, case: &'c Case, subgroup_size: u32) -> Result<Self, Error> {
        if !subgroup_size.is_power_of_two() || !(4..=128).contains(&subgroup_size) {
            return Err(Error::Unsupported(format!("subgroups of {subgroup_size}")));
        }
        let mut memory = Memory::default();
        let starts = case.resources.iter().map(|resource| memory.add(&resource.bytes)).collect();
        let mut program = Self { case, memory, starts, libraries: vec![Library::Steps] };
        let mut stages: Vec<Option<(Stage, usize)>> = case.pipelines.iter().map(|_| None).collect();
        let mut records = Vec::new();
        for step in &case.steps {
            let Some(id) = step.pipeline() else { continue };
            let (stage, statics) = match &mut stages[id.0] {
                Some(known) => known,
                unknown => {
                    let index = Index::new(&case[case[id].module]);
                    let stage = translate(ir, &index, &case[id], &format!("pipeline{}", id.0), subgroup_size)?;
                    stage.libraries.iter().for_each(|library| library.add_to(&mut program.libraries));
                    let statics = program.memory.reserve(stage.static_bytes);
                    unknown.insert((stage, statics))
                }
            };
            let record = program.add_step(step, stage)?;
            program.memory.set(record, step::SUBGROUP_SIZE, &[subgroup_size]);
            program.memory.point(record, step::STATICS, *statics);
            records.push(record);
        }
        program.define_run(ir, &records);
        Ok(program)
    }

    pub fn outputs(&self, memory: &[u8]) -> Outputs {
        let each = self.case.resources.iter().zip(&self.starts);
        each.map(|(resource, &start)| memory[start..start + resource.bytes.len()].to_vec()).collect()
    }

    fn define_run(&mut self, ir: &Ir, records: &[usize]) {
        let end = self.memory.bytes.len();
        for &record in records {
            self.memory.point(record, step::MEMORY, 0);
            self.memory.point(record, step::MEMORY_END, end);
        }
        let addresses: Vec<u8> = self.memory.addresses.iter().flat_map(|&at| (at as u64).to_le_bytes()).collect();
        let table = self.memory.add(&addresses);
        ir.define(Header::new(RUN, None, &[PTR]), |args| {
            let (at, mut records) = (|offset: usize| args[0].offset(offset as u64), records.iter());
            ir.run(RELOCATE, &[args[0], at(table), ir.int(self.memory.addresses.len() as u32)]);
            for step in &self.case.steps {
                if let Step::Copy { from, to } = *step {
                    let bytes = ir.bits(I64, self.case[from].bytes.len().min(self.case[to].bytes.len()) as u64);
                    ir.copy(at(self.starts[to.0]), at(self.starts[from.0]), bytes);
                } else if let (Some(id), Some(&record)) = (step.pipeline(), records.next()) {
                    ir.run(DISPATCH, &[at(record), ir.symbol(&format!("pipeline{}", id.0))]);
                }
            }
            ir.ret(None);
        });
    }

    fn add_step(&mut self, step: &Step, stage: &Stage) -> Result<usize, Error> {
        let record = self.memory.reserve(step::slot(stage.slots.len()).0 as usize);
        let range = match step {
            Step::Dispatch { groups, .. } => range(*groups, stage.local_size, [0; 3]),
            Step::Kernel { range, .. } => *range,
            Step::Draw { rect, attachments, .. } => {
                let first = attachments.first().and_then(|&attachment| self.case[attachment].image());
                let extent = first.map_or([rect.x + rect.width, rect.y + rect.height, 1], |image| image.extent);
                self.memory.set(record, step::RECT, &[rect.x, rect.y, rect.width, rect.height]);
                self.memory.set(record, step::EXTENT, &extent);
                quads(*rect)
            }
            Step::Copy { .. } => return Ok(record),
        };
        let invocations = range.local.iter().fold(1u32, |all, &size| all.saturating_mul(size));
        if !(1..=MAX_INVOCATIONS).contains(&invocations) {
            return Err(Error::Unsupported(format!("workgroups of {invocations} invocations")));
        }
        let groups = [0, 1, 2].map(|axis| range.global[axis].div_ceil(range.local[axis]));
        for (field, [x, y, z]) in [(step::GROUPS, groups), (step::LOCAL, range.local), (step::GLOBAL, range.global)] {
            self.memory.set(record, field, &[x, y, z, 1]);
        }
        self.memory.set(record, step::OFFSET, &range.offset);
        self.memory.set(record, step::DIMENSIONS, &[range.dimensions]);
        self.memory.set(record, step::STACK, &[stage.stack]);
        self.memory.set(record, step::EXCHANGE, &[stage.exchange_bytes]);

        // Local arguments follow the workgroup's variables, so that one range of addresses is workgroup memory.
        let args = if let Step::Kernel { args, .. } = step { args.as_slice() } else { &[] };
        let shared = self.memory.reserve(stage.shared_bytes);
        let local =
            |arg: &Argument| if let Argument::Local(bytes) = *arg { self.memory.reserve(bytes as usize) } else { 0 };
        let locals: Vec<usize> = args.iter().map(local).collect();
        self.memory.point(record, step::SHARED, shared);
        self.memory.set(record, step::SHARED_BYTES, &[(self.memory.bytes.len() - shared) as u32]);
        if let Some(inputs) = step.inputs() {
            let constants = self.memory.add(&inputs.push_constants);
            self.memory.point(record, step::PUSH_CONSTANTS, constants);
        }

        for (position, slot) in stage.slots.iter().enumerate() {
            let target = match (*slot, step) {
                (Slot::Argument { position, by_address }, _) => match args.get(position) {
                    Some(Argument::Resource(resource)) => Some(self.add_handle(*resource)),
                    Some(Argument::Local(_)) => Some(locals[position]),
                    // The only pointer that a case can spell out is the null pointer.
                    Some(Argument::Value(bytes)) => (!by_address).then(|| self.memory.add(bytes)),
                    None => return Err(Error::Unsupported(format!("a kernel run without argument {position}"))),
                },
                (Slot::Attachment(location), Step::Draw { attachments, .. }) => {
                    attachments.get(location as usize).map(|&attachment| self.add_handle(attachment))
                }
                (
                    Slot::Descriptors { set, binding, handle },
                    Step::Dispatch { inputs, .. } | Step::Draw { inputs, .. },
                ) => Some(self.add_descriptors(inputs, set, binding, handle)?),
                _ => return Err(Error::Unsupported("a step of another kind than its pipeline".into())),
            };
            if let Some(target) = target {
                self.memory.point(record, step::slot(position), target);
            }
        }
        Ok(record)
    }

    /// A table with an entry for each element: a buffer's address and size, or what loading the variable gives.
    fn add_descriptors(&mut self, inputs: &Inputs, set: u32, binding: u32, handle: Handle) -> Result<usize, Error> {
        let bound = || inputs.bindings.iter().filter(|bound| (bound.set, bound.binding) == (set, binding));
        let unfit = || Error::Unsupported(format!("set {set} binding {binding} without a descriptor of its kind"));
        let last = bound().map(|bound| bound.element as usize).max().ok_or_else(unfit)?;
        let table = self.memory.reserve((last + 1) * handle.bytes());
        for bound in bound() {
            let (entry, second) = (table + bound.element as usize * handle.bytes(), Field(8, PTR));
            let first = match (handle, bound.descriptor) {
                (Handle::Buffer, Descriptor::Storage(view) | Descriptor::Uniform(view)) => {
                    let BufferView { buffer, offset, size } = view;
                    let rest = (self.case[buffer].bytes.len() as u32).saturating_sub(offset);
                    self.memory.set(entry, second, &[size.unwrap_or(rest)]);
                    self.starts[buffer.0] + offset as usize
                }
                (Handle::Combined, Descriptor::Combined { image, sampler }) => {
                    let sampler = self.add_handle(sampler);
                    self.memory.point(entry, second, sampler);
                    self.add_handle(image)
                }
                (
                    Handle::Image | Handle::Combined,
                    Descriptor::StorageTexels(buffer, format) | Descriptor::UniformTexels(buffer, format),
                ) => {
                    let extent = [(self.case[buffer].bytes.len() / format.texel_bytes()) as u32, 1, 1];
                    self.add_view(buffer, &Image { dimension: Dimension::D1, format, extent, layers: None, levels: 1 })
                }
                (Handle::Image, Descriptor::StorageImage(resource) | Descriptor::SampledImage(resource))
                | (Handle::Image, Descriptor::Combined { image: resource, .. })
                | (Handle::Sampler, Descriptor::Sampler(resource) | Descriptor::Combined { sampler: resource, .. }) => {
                    self.add_handle(resource)
                }
                _ => return Err(unfit()),
            };
            self.memory.point(entry, Field(0, PTR), first);
        }
        Ok(table)
    }

    fn add_handle(&mut self, resource: ResourceId) -> usize {
        match &self.case[resource].kind {
            ResourceKind::Buffer { .. } => self.starts[resource.0],
            ResourceKind::Image(image) => self.add_view(resource, image),
            ResourceKind::Sampler(sampler) if self.case.api == Api::OpenCl => {
                let sampler = opencl_sampler(sampler.normalized, sampler.mag, sampler.addressing[0]);
                self.memory.add_words(&sampler_words(&sampler))
            }
            ResourceKind::Sampler(sampler) => self.memory.add_words(&sampler_words(sampler)),
        }
    }

    fn add_view(&mut self, resource: ResourceId, image: &Image) -> usize {
        let Format { channels, encoding } = image.format;
        let record = self.memory.reserve(view::level(image.levels).0 as usize);
        let (order, sources) = channel_order(channels);
        let targets =
            [0, 1, 2, 3].map(|channel| sources.iter().position(|&source| source == channel).unwrap_or(0) as u32);
        let [width, height, depth] = image.extent;
        self.memory.set(record, view::EXTENT, &[width, height, depth, image.layers.unwrap_or(1)]);
        self.memory.set(record, view::SOURCES, &sources);
        self.memory.set(record, view::TARGETS, &targets);
        for (field, word) in [
            (view::AXES, image.dimension.axes() as u32),
            (view::LEVELS, image.levels),
            (view::ENCODING, encoding as u32),
            (view::CHANNELS, channels.count() as u32),
            (view::TEXEL_BYTES, image.format.texel_bytes() as u32),
            (view::UNIT, if encoding.sampled() == Scalar::F32 { 1f32.to_bits() } else { 1 }),
            (view::EXTRA_CODE, (self.case.api == Api::OpenCl).into()),
            (view::ORDER, order as u32),
            (view::DATA_TYPE, data_type(encoding) as u32),
        ] {
            self.memory.set(record, field, &[word]);
        }
        for level in 0..image.levels {
            self.memory.point(record, view::level(level), self.starts[resource.0] + image.level_offset(level));
        }
        record
    }
}

/// OpenCL's border is zero in each channel that the format has.
pub fn opencl_sampler(normalized: bool, filter: dissent_case::Filter, addressing: Addressing) -> Sampler {
    let (addressing, border) = ([addressing; 3], Border::TransparentBlack);
    Sampler { normalized, mag: filter, min: filter, addressing, border, ..Sampler::default() }
}

/// The order's number, and where red, green, blue and alpha come from.
fn channel_order(channels: Channels) -> (ImageChannelOrder, [u32; 4]) {
    use view::{ONE, ZERO};
    match channels {
        Channels::R => (ImageChannelOrder::R, [0, ZERO, ZERO, ONE]),
        Channels::Rg => (ImageChannelOrder::RG, [0, 1, ZERO, ONE]),
        Channels::Rgba => (ImageChannelOrder::RGBA, [0, 1, 2, 3]),
        Channels::Bgra => (ImageChannelOrder::BGRA, [2, 1, 0, 3]),
        Channels::Argb => (ImageChannelOrder::ARGB, [1, 2, 3, 0]),
        Channels::Abgr => (ImageChannelOrder::ABGR, [3, 2, 1, 0]),
        Channels::A => (ImageChannelOrder::A, [ZERO, ZERO, ZERO, 0]),
        Channels::Ra => (ImageChannelOrder::RA, [0, ZERO, ZERO, 1]),
        Channels::Intensity => (ImageChannelOrder::Intensity, [0; 4]),
        Channels::Luminance => (ImageChannelOrder::Luminance, [0, 0, 0, ONE]),
        Channels::Depth => (ImageChannelOrder::Depth, [0, ZERO, ZERO, ONE]),
    }
}

fn data_type(encoding: Encoding) -> ImageChannelDataType {
    match encoding {
        Encoding::Unorm8 => ImageChannelDataType::UnormInt8,
        Encoding::Snorm8 => ImageChannelDataType::SnormInt8,
        Encoding::Unorm16 => ImageChannelDataType::UnormInt16,
        Encoding::Snorm16 => ImageChannelDataType::SnormInt16,
        Encoding::Uint8 => ImageChannelDataType::UnsignedInt8,
        Encoding::Sint8 => ImageChannelDataType::SignedInt8,
        Encoding::Uint16 => ImageChannelDataType::UnsignedInt16,
        Encoding::Sint16 => ImageChannelDataType::SignedInt16,
        Encoding::Uint32 => ImageChannelDataType::UnsignedInt32,
        Encoding::Sint32 => ImageChannelDataType::SignedInt32,
        Encoding::Float16 => ImageChannelDataType::HalfFloat,
        Encoding::Float32 => ImageChannelDataType::Float,
    }
}
