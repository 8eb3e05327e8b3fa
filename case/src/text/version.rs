//! The SPIR-V version of a text that states none, or too old a one: to `spirv-as` the version is only a comment.

use rustc_hash::FxHashSet;

use crate::{
    Capability, Index, Inst, Module, Op, Type, Version,
    spirv::{Decoration, LoopControl, StorageClass},
};

/// The minor version from which each of these needs no extension.
const PROMOTED: &[(&str, u8)] = &[
    ("SPV_KHR_16bit_storage", 3),
    ("SPV_KHR_variable_pointers", 3),
    ("SPV_KHR_float_controls", 4),
    ("SPV_KHR_8bit_storage", 5),
    ("SPV_KHR_vulkan_memory_model", 5),
    ("SPV_KHR_physical_storage_buffer", 5),
    ("SPV_EXT_descriptor_indexing", 5),
    ("SPV_KHR_integer_dot_product", 6),
    ("SPV_EXT_demote_to_helper_invocation", 6),
];

/// The version of a module that states none. No one version would do: from 1.4 an entry point must list every
/// variable that it uses, and before that it must list only inputs and outputs.
pub fn infer_version(module: &Module) -> Version {
    least_version(module).max(Version(1, 3))
}

/// A version below which the module is surely invalid.
pub fn least_version(module: &Module) -> Version {
    let extensions: FxHashSet<String> = module.declared_extensions().collect();
    let unless = |extension: &str, minor: u8| if extensions.contains(extension) { 0 } else { minor };
    let of_capability = |capability: Capability| {
        let bringing = capability.extensions();
        let promoted = PROMOTED.iter().find(|(name, _)| bringing.contains(name));
        match capability {
            Capability::UniformDecoration => 6,
            _ if (Capability::GroupNonUniform..=Capability::GroupNonUniformQuad).contains(&capability) => 3,
            _ if bringing.iter().any(|&name| extensions.contains(name)) => 0,
            _ => promoted.map_or(0, |&(_, minor)| minor),
        }
    };
    let listed: FxHashSet<u32> = module.entries().flat_map(|entry| entry.interface).copied().collect();
    let of_instruction = |inst: &Inst| match (inst.op, Decoration::from_u32(inst.word(1))) {
        (Op::TerminateInvocation, _) => unless("SPV_KHR_terminate_invocation", 6),
        (Op::CopyLogical | Op::PtrEqual | Op::PtrNotEqual | Op::PtrDiff, _) => 4,
        (Op::DecorateId, Some(Decoration::UniformId)) => 4,
        (Op::Decorate, Some(Decoration::NoSignedWrap | Decoration::NoUnsignedWrap)) => {
            unless("SPV_KHR_no_integer_wrap_decoration", 4)
        }
        (Op::LoopMerge, _) if inst.word(2) & 0xffff >= LoopControl::MIN_ITERATIONS.bits() => 4,
        (Op::Variable, _) if listed.contains(&inst.id.0) => {
            let of_a_stage = [StorageClass::Input as u32, StorageClass::Output as u32];
            if of_a_stage.contains(&inst.word(0)) { 0 } else { 4 }
        }
        (Op::ExecutionModeId, _) => 2,
        _ => 0,
    };
    let minors = module.declared_capabilities().map(of_capability).chain(module.insts().map(of_instruction));
    Version(1, minors.chain(selects_whole_composites(module).then_some(4)).max().unwrap_or(0))
}

fn selects_whole_composites(module: &Module) -> bool {
    let index = std::cell::LazyCell::new(|| Index::new(module));
    module.body().filter(|inst| inst.op == Op::Select).any(|select| match index.ty(select.ty) {
        Type::Vector { .. } => matches!(index.ty(index.type_of(select.arg(0))), Type::Scalar(_)),
        other => matches!(other, Type::Matrix { .. } | Type::Array { .. } | Type::Struct { .. }),
    })
}
