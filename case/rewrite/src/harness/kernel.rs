//! The arguments of an OpenCL kernel.

use dissent_case::{
    Argument, Channels, Format, Id, ImageType, Index, Inst, NdRange, Op, PipelineId, ResourceId, ResourceKind, Sampler,
    Scalar, Step, Type,
    spirv::{AccessQualifier, Decoration, ImageOperands, StorageClass},
};

use super::{
    Error, Harness, Launch,
    data::{Bytes, MAX_BYTES, describe_image, wide_format},
    survey::{Role, Survey},
};

impl Harness {
    pub(super) fn kernel_step(
        &mut self,
        survey: &Survey,
        launch: Launch,
        pipeline: PipelineId,
        added: &[(u32, ResourceId)],
    ) -> Result<Step, Error> {
        let mut args = Vec::new();
        for (position, param) in survey.functions[0].params.iter().enumerate() {
            let name = survey.name(param.id).unwrap_or_else(|| format!("argument{position}"));
            args.push(self.argument(survey, launch, param, &name)?);
        }
        args.extend(added.iter().map(|&(_, buffer)| Argument::Resource(buffer)));
        let global = launch.global();
        let dimensions = global.iter().rposition(|&size| size > 1).unwrap_or(0) as u32 + 1;
        Ok(Step::Kernel { pipeline, args, range: NdRange { dimensions, global, local: launch.local, offset: [0; 3] } })
    }

    fn argument(&mut self, survey: &Survey, launch: Launch, param: &Inst, name: &str) -> Result<Argument, Error> {
        let (index, role) = (survey.index, survey.role(param.id));
        let mut values = |ty, count| {
            let what = "an argument that holds a pointer or a handle, or takes more than 16 MiB";
            self.values(index, ty, count, role).ok_or(Error::NoInput { id: param.id, what })
        };
        // Room for a vector of 16 for each work-item, and for a few constant offsets.
        let room = |ty, items: u32| {
            let for_each = if matches!(index.ty(ty), Type::Scalar(_)) { 16 } else { 2 };
            for_each * items as usize + 16
        };
        Ok(match index.ty(param.ty) {
            Type::Image(image) => Argument::Resource(self.kernel_image(survey, launch, param.id, &image, name)?),
            Type::Sampler => {
                // A kernel that divides is taken to normalise its coordinates.
                let samples = || survey.insts().filter(|inst| inst.op == Op::ImageSampleExplicitLod);
                let is_float = |inst: &Inst| index.scalar(index.type_of(inst.arg(1))).is_some_and(Scalar::is_float);
                let normalized = samples().all(is_float) && survey.insts().any(|inst| inst.op == Op::FDiv);
                let sampler = ResourceKind::Sampler(Sampler { normalized, ..Sampler::default() });
                Argument::Resource(self.resource(name, sampler, Vec::new()))
            }
            Type::Pointer { class: StorageClass::Function, pointee } => Argument::Value(values(pointee, 1)?.bytes),
            Type::Pointer { class: StorageClass::Workgroup, pointee } => {
                Argument::Local(values(pointee, room(pointee, launch.local.iter().product()))?.bytes.len() as u32)
            }
            Type::Pointer { pointee, .. } => {
                let buffer = values(pointee, room(pointee, launch.invocations()))?;
                Argument::Resource(self.resource(name, buffer.kind(), buffer.bytes))
            }
            _ => Argument::Value(values(param.ty, 1)?.bytes),
        })
    }

    /// An image that is written has a texel for each work-item. One that is read is larger and no multiple of that, so
    /// that scaled coordinates miss the edges of texels.
    fn kernel_image(
        &mut self,
        survey: &Survey,
        launch: Launch,
        id: Id,
        ty: &ImageType,
        name: &str,
    ) -> Result<ResourceId, Error> {
        let index = survey.index;
        let is_read = ty.access == Some(AccessQualifier::ReadOnly as u32);
        let extent = launch.global().map(|size| if is_read { 2 * size + 3 } else { size.max(2) });
        let texel_of = |access: &Inst| {
            let (ty, mask) = match access.op {
                Op::ImageRead | Op::ImageSampleExplicitLod => (access.ty, access.word(2)),
                Op::ImageWrite => (index.type_of(access.arg(2)), access.word(3)),
                _ => return None,
            };
            let is_signed = mask & ImageOperands::SIGN_EXTEND.bits() != 0;
            survey.sources_of(vec![access.arg(0)]).contains(&id).then_some(if is_signed {
                Some(Scalar::I32)
            } else {
                index.scalar(ty)
            })?
        };
        let format = wide_format(survey.insts().find_map(texel_of).unwrap_or(Scalar::F32));
        let format = if ty.depth == 1 { Format { channels: Channels::Depth, ..format } } else { format };
        Ok(self.image(name, describe_image(id, ty, format, extent)?, survey.role(id)))
    }

    /// `count` values of a type, one after another.
    fn values(&mut self, index: &Index, ty: Id, count: usize, role: Role) -> Option<Bytes> {
        let (layout, mut into) = (layout(index, ty)?, Bytes::default());
        let count = count.min(MAX_BYTES / layout.size.max(1));
        for start in (0..count).map(|position| position * layout.size) {
            layout
                .scalars
                .iter()
                .try_for_each(|&(offset, scalar)| self.put(&mut into, start + offset, scalar, role))?;
        }
        into.bytes.resize(count * layout.size, 0);
        Some(into)
    }
}

/// A type in memory, by OpenCL C's rules.
struct Layout {
    size: usize,
    alignment: usize,
    scalars: Vec<(usize, Scalar)>,
}

fn layout(index: &Index, ty: Id) -> Option<Layout> {
    if let Some((scalar, count)) = index.shape(ty).filter(|&(_, count)| count <= 16) {
        let size = scalar.bytes() * count.next_power_of_two() as usize;
        return Some(Layout {
            size,
            alignment: size,
            scalars: (0..count as usize).map(|at| (at * scalar.bytes(), scalar)).collect(),
        });
    }
    let is_packed = index.is_decorated(ty, Decoration::CPacked);
    let mut whole = Layout { size: 0, alignment: 1, scalars: Vec::new() };
    for position in 0..index.member_count(ty).filter(|&count| count as usize <= MAX_BYTES)? {
        let member = layout(index, index.member(ty, position)?)?;
        let alignment = if is_packed { 1 } else { member.alignment };
        let start = whole.size.next_multiple_of(alignment);
        whole.size = Some(start + member.size.max(1)).filter(|&size| size <= MAX_BYTES)?;
        whole.alignment = whole.alignment.max(alignment);
        whole.scalars.extend(member.scalars.into_iter().map(|(offset, scalar)| (start + offset, scalar)));
    }
    whole.size = whole.size.next_multiple_of(whole.alignment);
    Some(whole)
}
