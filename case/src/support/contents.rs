//! What a module's contents need. The rules are those of Vulkan's "Runtime SPIR-V Validation", and of the OpenCL
//! SPIR-V environment's "Validation Rules".

use super::{Limit, Need, Needs, layout};
use crate::{
    Api, Id, Index, Inst, Op, Scalar, Type, feature,
    grammar::OperandKind,
    spirv::{
        AddressingModel, BuiltIn, Decoration, Dim, ExecutionMode, ExecutionModel, ImageOperands, MemorySemantics,
        Scope, StorageClass,
    },
};

pub fn add(index: &Index, api: Api, needs: &mut Needs) {
    let module = index.module;
    needs.add(Need::Spirv(module.version));
    needs.0.extend(module.declared_capabilities().map(Need::Capability));
    needs.0.extend(module.declared_extensions().map(Need::Extension));
    if module.declared_capabilities().count() < module.capabilities.len() {
        needs.add(Need::Never("a capability that is newer than dissent".into()));
    }
    match api {
        Api::Vulkan => {
            execution_modes(index, needs);
            layout::add(index, needs);
            let in_fragment = module.entries().any(|entry| entry.model == Some(ExecutionModel::Fragment));
            module.globals.iter().chain(module.body()).for_each(|inst| shader(inst, index, in_fragment, needs));
        }
        Api::OpenCl => module.insts().for_each(|inst| kernel(inst, index, needs)),
    }
}

fn execution_modes(index: &Index, needs: &mut Needs) {
    use ExecutionMode::*;
    let modes =
        || index.module.execution_modes.iter().map(|inst| (ExecutionMode::from_u32(inst.word(1)), inst.word(2)));
    for (mode, width) in modes() {
        match mode {
            Some(LocalSizeId) => needs.feature(feature::MAINTENANCE_4),
            Some(MaximallyReconvergesKHR) => needs.feature(feature::MAXIMAL_RECONVERGENCE),
            Some(SubgroupUniformControlFlowKHR) => needs.feature(feature::SUBGROUP_UNIFORM_CONTROL_FLOW),
            Some(mode @ (DenormPreserve | DenormFlushToZero | SignedZeroInfNanPreserve | RoundingModeRTE))
            | Some(mode @ RoundingModeRTZ) => needs.feature(feature::float_control(mode, width)),
            _ => {}
        }
    }
    let families = [
        ([DenormPreserve, DenormFlushToZero], [feature::DENORM_INDEPENDENT_32, feature::DENORM_INDEPENDENT]),
        ([RoundingModeRTE, RoundingModeRTZ], [feature::ROUNDING_INDEPENDENT_32, feature::ROUNDING_INDEPENDENT]),
    ];
    for (family, [of_32, of_all]) in families {
        let declared =
            |width| modes().find(|&(mode, of)| of == width && mode.is_some_and(|mode| family.contains(&mode)));
        let is_used = |width| index.module.globals.iter().any(|inst| inst.op == Op::TypeFloat && inst.word(0) == width);
        if [16, 32, 64].into_iter().any(|width| declared(width).is_some()) {
            let mode = |width| declared(width).map(|(mode, _)| mode).or(is_used(width).then_some(None));
            let differ = |a, b| mode(a).zip(mode(b)).is_some_and(|(a, b)| a != b);
            needs.feature_if(differ(16, 32) || differ(32, 64), of_32);
            needs.feature_if(differ(16, 64), of_all);
        }
    }
}

fn shader(inst: &Inst, index: &Index, in_fragment: bool, needs: &mut Needs) {
    let scalar_of = |value| index.scalar(index.type_of(value));
    match inst.op {
        Op::Variable => {
            let is_initialized = inst.word(0) == StorageClass::Workgroup as u32 && inst.args.len() > 1;
            needs.feature_if(is_initialized, feature::ZERO_INITIALIZE_WORKGROUP_MEMORY);
        }
        Op::TerminateInvocation => needs.feature(feature::TERMINATE_INVOCATION),
        Op::BitCount | Op::BitReverse | Op::BitFieldInsert | Op::BitFieldSExtract | Op::BitFieldUExtract => {
            needs.feature_if(scalar_of(inst.arg(0)).is_some_and(|base| base.width() != 32), feature::MAINTENANCE_9);
        }
        op if op.name().starts_with("GroupNonUniform") => {
            let is_extended = |scalar: Scalar| !matches!(scalar, Scalar::Bool | Scalar::F64) && scalar.width() != 32;
            needs.feature_if(
                index.decoder.ids(inst).filter_map(scalar_of).any(is_extended),
                feature::SUBGROUP_EXTENDED_TYPES,
            );
            needs.feature_if(in_fragment, feature::SUBGROUPS_IN_FRAGMENT);
            let is_dynamic = matches!(op, Op::GroupNonUniformBroadcast | Op::GroupNonUniformQuadBroadcast)
                && index.def(inst.arg(2)).is_some_and(|id| !id.op.is_constant());
            needs.feature_if(is_dynamic, feature::SUBGROUP_BROADCAST_DYNAMIC_ID);
            let is_clustered = op == Op::GroupNonUniformRotateKHR && inst.args.len() > 3;
            needs.feature_if(is_clustered, feature::SUBGROUP_ROTATE_CLUSTERED);
        }
        op if op.name().starts_with("Atomic") => shader_atomic(inst, index, needs),
        op if op.name().starts_with("Image") => image_offsets(inst, index, needs),
        _ => {}
    }
}

fn shader_atomic(inst: &Inst, index: &Index, needs: &mut Needs) {
    let Some((class, pointee)) = index.pointer(inst.arg(0)) else { return };
    let place = match class {
        StorageClass::Workgroup => "Shared",
        StorageClass::Image => "Image",
        _ => "Buffer",
    };
    let operation = match inst.op {
        Op::AtomicFAddEXT => "AtomicAdd",
        Op::AtomicFMinEXT | Op::AtomicFMaxEXT => "AtomicMinMax",
        _ => "Atomics",
    };
    match index.scalar(pointee) {
        Some(float) if float.is_float() => needs.feature(format!("shader{place}Float{}{operation}", float.width())),
        Some(Scalar::U64 | Scalar::I64) => needs.feature(format!("shader{place}Int64Atomics")),
        _ => {}
    }
}

fn image_offsets(inst: &Inst, index: &Index, needs: &mut Needs) {
    let mut mask_at = None;
    index.decoder.operands(inst, |kind, words| {
        mask_at = mask_at.or((kind == OperandKind::ImageOperands).then_some(words.start))
    });
    let Some(mask_at) = mask_at else { return };
    let (mask, is_gather) = (ImageOperands::from_bits_retain(inst.word(mask_at)), inst.op.name().contains("Gather"));
    needs.feature_if(mask.contains(ImageOperands::OFFSET) && !is_gather, feature::MAINTENANCE_8);
    if mask.intersects(ImageOperands::CONST_OFFSET | ImageOperands::OFFSET | ImageOperands::CONST_OFFSETS) {
        let earlier = (mask & (ImageOperands::BIAS | ImageOperands::LOD)).bits().count_ones() as usize
            + 2 * usize::from(mask.contains(ImageOperands::GRAD));
        let members = |id: Id| match index.def(id) {
            Some(def) if def.op == Op::ConstantComposite => def.args.iter().copied().map(Id).collect(),
            _ => vec![id],
        };
        for id in members(inst.arg(mask_at + 1 + earlier)).into_iter().flat_map(members) {
            if let Some((scalar, bits)) = index.scalar(index.type_of(id)).zip(index.constant(id)) {
                needs.limit(if is_gather { Limit::GatherOffset } else { Limit::TexelOffset }, scalar.sign_extend(bits));
            }
        }
    }
}

fn kernel(inst: &Inst, index: &Index, needs: &mut Needs) {
    let scope = |position| index.constant(inst.arg(position)).and_then(|scope| Scope::from_u32(scope as u32));
    match inst.op {
        Op::MemoryModel if inst.word(0) == AddressingModel::Physical32 as u32 => {
            needs.feature(feature::CL_ADDRESSES_32)
        }
        Op::MemoryModel => needs.feature(feature::CL_ADDRESSES_64),
        Op::Decorate if inst.word(1) == Decoration::BuiltIn as u32 => {
            use BuiltIn::*;
            let of_subgroups = matches!(
                BuiltIn::from_u32(inst.word(2)),
                Some(SubgroupSize | SubgroupMaxSize | NumSubgroups | NumEnqueuedSubgroups | SubgroupId)
                    | Some(SubgroupLocalInvocationId)
            );
            needs.feature_if(of_subgroups, feature::CL_SUBGROUPS);
        }
        Op::TypeImage => {
            if let Type::Image(image) = index.ty(inst.id) {
                let is_written = image.access.is_some_and(|access| access != 0);
                needs.feature_if(image.dim == Dim::Dim3D && is_written, feature::CL_3D_IMAGE_WRITES);
                needs.feature_if(image.depth == 1, "cl_khr_depth_images");
            }
        }
        Op::Variable if inst.word(0) == StorageClass::CrossWorkgroup as u32 => {
            needs.feature_if(!index.is_decorated(inst.id, Decoration::BuiltIn), feature::CL_PROGRAM_SCOPE_VARIABLES);
        }
        Op::ControlBarrier => needs.feature_if(scope(0) == Some(Scope::Subgroup), feature::CL_SUBGROUPS),
        op if (Op::GroupAll..=Op::GroupSMax).contains(&op) && scope(0) == Some(Scope::Subgroup) => {
            needs.feature(feature::CL_SUBGROUPS);
            let is_extended = |(scalar, count): (Scalar, u32)| count > 1 || (scalar.is_int() && scalar.width() < 32);
            needs.feature_if(index.shape(inst.ty).is_some_and(is_extended), feature::CL_SUBGROUP_EXTENDED_TYPES);
        }
        op if (Op::GroupAll..=Op::GroupSMax).contains(&op) => needs.feature(feature::CL_WORK_GROUP_COLLECTIVES),
        op if op.name().starts_with("Atomic") => {
            let order = MemorySemantics::from_bits_retain(index.constant(inst.arg(2)).unwrap_or(0) as u32);
            let one_way = MemorySemantics::ACQUIRE | MemorySemantics::RELEASE | MemorySemantics::ACQUIRE_RELEASE;
            needs.feature_if(order.intersects(one_way), "__opencl_c_atomic_order_acq_rel");
            needs.feature_if(
                order.contains(MemorySemantics::SEQUENTIALLY_CONSISTENT),
                "__opencl_c_atomic_order_seq_cst",
            );
            needs.feature_if(scope(1) == Some(Scope::CrossDevice), "__opencl_c_atomic_scope_all_devices");
            needs.feature_if(scope(1) == Some(Scope::Subgroup), feature::CL_SUBGROUPS);
        }
        _ => {}
    }
}
