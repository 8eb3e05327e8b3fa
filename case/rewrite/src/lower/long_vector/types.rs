//! Turns long vector types into arrays of their components.
//!
//! An array in a buffer needs a stride, and one in a variable may not have one, so each vector type becomes two: the
//! plain one keeps its id, and laid-out types and pointers into buffers name its twin.

use dissent_case::{
    Capability, Editor, Id, Index, Inst, Module, Op, Type,
    spirv::{Decoration, StorageClass},
};
use rustc_hash::{FxHashMap, FxHashSet};

/// The most components that are unrolled; Vulkan asks devices for 1,024.
const MAX_COMPONENTS: u32 = 1024;

pub(super) fn is_long(index: &Index, ty: Id) -> bool {
    index
        .def(ty)
        .is_some_and(|def| def.op == Op::TypeVectorIdEXT || def.op == Op::TypeVector && !(2..=4).contains(&def.word(1)))
}

/// Also says whether a uniform buffer holds such an array. The new globals are not in order yet.
pub(super) fn as_arrays(index: &Index) -> Option<(Module, bool)> {
    let mut editor = Editor::new(index.module.clone());
    let mut twins = FxHashMap::default();
    let mut holders = FxHashSet::default();
    let mut in_uniform_buffer = false;
    for (position, inst) in index.module.globals.iter().enumerate().filter(|(_, inst)| inst.op.is_type()) {
        if is_long(index, inst.id) {
            let count = index.member_count(inst.id).filter(|count| (1..=MAX_COMPONENTS).contains(count))?;
            let length = editor.uint(count);
            editor.module.globals[position] = Inst::new(Op::TypeArray, Id::NONE, inst.id, &[inst.word(0), length.0]);
            holders.insert(inst.id);
        } else if index.decoder.ids(inst).any(|part| holders.contains(&part)) {
            holders.insert(inst.id);
            in_uniform_buffer |= matches!(index.ty(inst.id),
                Type::Pointer { class: StorageClass::Uniform, pointee } if index.is_decorated(pointee, Decoration::Block));
            if is_laid_out(index, inst.id) {
                let mut laid_out = inst.clone();
                index.decoder.map_ids(&mut laid_out, |part| match index.shape(part).filter(|_| is_long(index, part)) {
                    Some((scalar, count)) => *twins.entry(part).or_insert_with(|| {
                        let operands = [editor.scalar(scalar).0, editor.uint(count).0];
                        let twin = editor.distinct(Op::TypeArray, Id::NONE, &operands);
                        editor.decorate(twin, Decoration::ArrayStride, &[scalar.bytes() as u32]);
                        twin
                    }),
                    None => part,
                });
                editor.module.globals[position] = laid_out;
            }
        }
    }
    Some((editor.module, in_uniform_buffer))
}

fn is_laid_out(index: &Index, ty: Id) -> bool {
    use StorageClass::*;
    match index.ty(ty) {
        Type::Struct { .. } => index.member_decoration(ty, 0, Decoration::Offset).is_some(),
        Type::Array { .. } | Type::RuntimeArray { .. } => index.is_decorated(ty, Decoration::ArrayStride),
        Type::Pointer { class: Workgroup, .. } => index
            .module
            .declared_capabilities()
            .any(|declared| declared == Capability::WorkgroupMemoryExplicitLayoutKHR),
        Type::Pointer { class, .. } => matches!(class, Uniform | StorageBuffer | PushConstant | PhysicalStorageBuffer),
        _ => false,
    }
}

/// Where a laid-out constant names a constant of the plain array type, gives it a copy with the twin type.
pub(super) fn retype_constituents(module: &mut Module) -> Option<()> {
    let before = module.clone();
    let index = Index::new(&before);
    let is_composite = |inst: &Inst| inst.op.is_constant() && inst.op.name().contains("Composite");
    for (position, inst) in before.globals.iter().enumerate().filter(|(_, inst)| is_composite(inst)) {
        for (member, &constituent) in inst.args.iter().enumerate() {
            let (ty, def) = (index.member(inst.ty, member as u32)?, index.def(Id(constituent))?);
            if def.ty != ty {
                let id = module.fresh_id();
                module.globals.push(Inst { ty, id, ..def.clone() });
                module.globals[position].args[member] = id.0;
            }
        }
    }
    Some(())
}
