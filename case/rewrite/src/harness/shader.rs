//! The descriptors and push constants of a Vulkan entry point.

use dissent_case::{
    Binding, BufferView, Channels, Descriptor, Encoding, Format, Id, ImageType, Inputs, PipelineId, Rect, ResourceId,
    ResourceKind, Sampler, Scalar, Step, Type, feature,
    spirv::{Decoration, Dim, ExecutionModel, StorageClass},
};
use rustc_hash::FxHashSet;

use super::{
    Error, Harness, Launch,
    data::{Bytes, MAX_BYTES, describe_image, wide_format},
    survey::{PIXELS, Role, Survey},
};

const MAX_DESCRIPTORS: u32 = 256;

/// A variable that needs an input, and what is known of its uses.
struct Input<'s> {
    survey: &'s Survey<'s>,
    launch: Launch,
    id: Id,
    name: String,
    role: Role,
    is_compared: bool,
    is_uniform_block: bool,
}

/// The strides of the matrices in a struct member: between columns, and within one.
#[derive(Clone, Copy, Default)]
struct MatrixLayout {
    stride: usize,
    row_major: bool,
}

impl Harness {
    pub(super) fn shader_step(
        &mut self,
        survey: &Survey,
        launch: Launch,
        pipeline: PipelineId,
        added: &[(u32, ResourceId)],
    ) -> Result<Step, Error> {
        let index = survey.index;
        let compared: FxHashSet<Id> =
            survey.feeding(&|inst| if inst.op.name().contains("Dref") { &inst.args[..1] } else { &[] });
        let mut inputs = Inputs::default();
        for (variable, class, ty) in survey.variables() {
            let id = variable.id;
            let set = index.decoration_word(id, Decoration::DescriptorSet).unwrap_or(0);
            let binding = index.decoration_word(id, Decoration::Binding).unwrap_or(0);
            let (ty, count) = match index.ty(ty) {
                Type::Array { element, .. } => (element, index.member_count(ty).unwrap_or(u32::MAX)),
                Type::RuntimeArray { element } => (element, 4),
                _ => (ty, 1),
            };
            let input = Input {
                survey,
                launch,
                id,
                name: survey.name(id).or_else(|| survey.name(ty)).unwrap_or_else(|| format!("binding{binding}")),
                role: survey.role(id),
                is_compared: compared.contains(&id),
                is_uniform_block: class == StorageClass::Uniform && !index.is_decorated(ty, Decoration::BufferBlock),
            };
            match class {
                StorageClass::PushConstant => inputs.push_constants = self.block(&input, ty)?.bytes,
                StorageClass::Uniform | StorageClass::StorageBuffer | StorageClass::UniformConstant => {
                    if count > MAX_DESCRIPTORS {
                        return Err(Error::NoInput { id, what: "an array of too many descriptors" });
                    }
                    // Variables may share a binding; the first one decides what lies there.
                    let is_bound = inputs.bindings.iter().any(|bound| (bound.set, bound.binding) == (set, binding));
                    for element in (0..count).filter(|_| !is_bound) {
                        inputs.bindings.push(Binding {
                            set,
                            binding,
                            element,
                            descriptor: self.descriptor(&input, ty)?,
                        });
                    }
                }
                _ => {}
            }
        }
        inputs.bindings.extend(added.iter().map(|&(binding, buffer)| Binding {
            set: 0,
            binding,
            element: 0,
            descriptor: Descriptor::Storage(BufferView::whole(buffer)),
        }));
        if launch.model != ExecutionModel::Fragment {
            return Ok(Step::Dispatch { pipeline, inputs, groups: launch.groups });
        }
        self.case[pipeline].varyings = self.varyings(survey)?;
        let rect = Rect { x: 0, y: 0, width: PIXELS, height: PIXELS };
        Ok(Step::Draw { pipeline, inputs, attachments: self.attachments(survey)?, rect })
    }

    fn descriptor(&mut self, input: &Input, ty: Id) -> Result<Descriptor, Error> {
        let index = input.survey.index;
        let (image, is_combined) = match index.ty(ty) {
            Type::Struct { .. } => {
                let block = self.block(input, ty)?;
                let view = BufferView::whole(self.resource(&input.name, block.kind(), block.bytes));
                return Ok(if input.is_uniform_block { Descriptor::Uniform(view) } else { Descriptor::Storage(view) });
            }
            Type::Sampler => return Ok(Descriptor::Sampler(self.sampler(input))),
            Type::Image(image) => (image, false),
            Type::SampledImage { image } if let Type::Image(image) = index.ty(image) => (image, true),
            _ => return Err(Error::NoInput { id: input.id, what: "no buffer, image or sampler" }),
        };
        let (format, is_storage) = (image_format(input, &image)?, image.sampled == 2);
        let side = input.launch.global().map(|size| size.next_power_of_two().max(2 * PIXELS));
        if image.dim == Dim::DimBuffer {
            let bytes = self.texels(format, side[0] as usize * 4, input.role);
            let buffer = self.resource(&input.name, ResourceKind::Buffer { element: format.encoding.storage() }, bytes);
            return Ok(if is_storage {
                Descriptor::StorageTexels(buffer, format)
            } else {
                Descriptor::UniformTexels(buffer, format)
            });
        }
        let mut description = describe_image(input.id, &image, format, side)?;
        // Explicit levels up to 3 exist. With implicit ones, a single level leaves the device no choice.
        if !is_storage
            && !input
                .survey
                .insts()
                .any(|inst| inst.op.name().ends_with("ImplicitLod") || inst.op.name().contains("Gather"))
        {
            description.levels = 4;
        }
        let image = self.image(&input.name, description, input.role);
        Ok(match (is_combined, is_storage) {
            (true, _) => Descriptor::Combined { image, sampler: self.sampler(input) },
            (_, true) => Descriptor::StorageImage(image),
            _ => Descriptor::SampledImage(image),
        })
    }

    fn sampler(&mut self, input: &Input) -> ResourceId {
        use dissent_case::{Addressing::*, Comparison};
        let addressing = [(); 3].map(|()| [Repeat, MirroredRepeat, ClampToEdge][self.rng.usize(..3)]);
        let sampler =
            Sampler { addressing, compare: input.is_compared.then_some(Comparison::Less), ..Sampler::default() };
        self.resource(&format!("{}_sampler", input.name), ResourceKind::Sampler(sampler), Vec::new())
    }

    fn block(&mut self, input: &Input, ty: Id) -> Result<Bytes, Error> {
        let mut block = Bytes::default();
        let what = "a block that holds a pointer, lacks its layout or takes more than 16 MiB";
        self.lay_out(input, &mut block, ty, 0, MatrixLayout::default()).ok_or(Error::NoInput { id: input.id, what })?;
        block.bytes.resize(block.bytes.len().max(1).next_multiple_of(4), 0);
        Ok(block)
    }

    fn lay_out(&mut self, input: &Input, into: &mut Bytes, ty: Id, at: usize, matrix: MatrixLayout) -> Option<()> {
        let index = input.survey.index;
        match index.ty(ty) {
            Type::Scalar(_) | Type::Vector { .. } => {
                let (scalar, count) = index.shape(ty)?;
                let size = scalar.bytes() * count as usize;
                // "Improperly straddling", in the Vulkan specification's "Offset and Stride Assignment".
                if if size <= 16 { at % 16 + size > 16 } else { !at.is_multiple_of(16) } {
                    self.case.requires.features.insert(feature::SCALAR_BLOCK_LAYOUT.to_owned());
                }
                (0..count as usize)
                    .try_for_each(|position| self.put(into, at + position * scalar.bytes(), scalar, input.role))
            }
            Type::Matrix { column, count } => {
                let (scalar, rows) = index.shape(column)?;
                let steps =
                    if matrix.row_major { [scalar.bytes(), matrix.stride] } else { [matrix.stride, scalar.bytes()] };
                let mut cells = (0..count as usize)
                    .flat_map(|column| (0..rows as usize).map(move |row| column * steps[0] + row * steps[1]));
                cells.try_for_each(|offset| self.put(into, at + offset, scalar, input.role))
            }
            Type::Array { element, .. } | Type::RuntimeArray { element } => {
                let stride = index.decoration_word(ty, Decoration::ArrayStride).filter(|&stride| stride > 0)? as usize;
                if input.is_uniform_block && !stride.is_multiple_of(16) {
                    self.case.requires.features.insert(feature::UNIFORM_BUFFER_STANDARD_LAYOUT.to_owned());
                }
                let enough = (4 * input.launch.invocations() as usize).max(64).min(MAX_BYTES / 4 / stride).max(1);
                let count = index.member_count(ty).map_or(enough, |count| count as usize);
                (0..count)
                    .try_for_each(|position| self.lay_out(input, into, element, at + position * stride, matrix))?;
                let end = Some(at + count * stride).filter(|&end| end <= MAX_BYTES)?;
                into.bytes.resize(into.bytes.len().max(end), 0);
                Some(())
            }
            Type::Struct { members } => (0..).zip(members).try_for_each(|(member, &member_type)| {
                let word = |decoration| Some(*index.member_decoration(ty, member, decoration)?.first()? as usize);
                let row_major = index.member_decoration(ty, member, Decoration::RowMajor).is_some();
                let matrix = MatrixLayout { stride: word(Decoration::MatrixStride).unwrap_or(0), row_major };
                self.lay_out(input, into, Id(member_type), at + word(Decoration::Offset)?, matrix)
            }),
            _ => None,
        }
    }
}

fn image_format(input: &Input, image: &ImageType) -> Result<Format, Error> {
    let declared = match image.format {
        0 if input.is_compared => Some(Format::new(Channels::Depth, Encoding::Float32)),
        0 => input
            .survey
            .index
            .scalar(image.sampled_type)
            .filter(|scalar: &Scalar| scalar.width() <= 32)
            .map(wide_format),
        declared => Format::all().find(|format| format.spirv().is_some_and(|known| known as u32 == declared)),
    };
    declared.ok_or(Error::NoInput { id: input.id, what: "an image with a packed or 64-bit format" })
}
