//! A pipeline's workgroup size and memory, with its specialization constants applied.

use rustc_hash::FxHashMap;

use super::layout::vector_alignment;
use crate::{
    Case, Id, Index, Op, Pipeline, PipelineId, Scalar, Type,
    spirv::{BuiltIn, Decoration, ExecutionMode, StorageClass},
};

/// How deep `OpSpecConstantOp` is followed.
const MAX_DEPTH: u32 = 12;

impl Case {
    /// The size that a pipeline's module declares, unless it declares none or computes it in an unusual way.
    pub fn workgroup_size(&self, pipeline: PipelineId) -> Option<[u32; 3]> {
        self[pipeline].workgroup_size(&Index::new(&self[self[pipeline].module]))
    }
}

impl Pipeline {
    /// [`Case::workgroup_size`], given the index of the pipeline's module.
    pub fn workgroup_size(&self, index: &Index) -> Option<[u32; 3]> {
        let values = |ids: &[u32]| {
            let [x, y, z] = ids.first_chunk()?.map(|id| self.integer(index, Id(id), MAX_DEPTH).map(|size| size as u32));
            Some([x?, y?, z?])
        };
        let is_builtin = |id| index.decoration_word(id, Decoration::BuiltIn) == Some(BuiltIn::WorkgroupSize as u32);
        let mut composites = index
            .module
            .globals
            .iter()
            .filter(|inst| matches!(inst.op, Op::ConstantComposite | Op::SpecConstantComposite));
        if let Some(constant) = composites.find(|inst| is_builtin(inst.id)) {
            return values(&constant.args);
        }
        let entry = index.module.entries().find(|entry| entry.name == self.entry)?.function;
        index.module.execution_modes.iter().filter(|inst| inst.arg(0) == entry).find_map(|inst| {
            match ExecutionMode::from_u32(inst.word(1))? {
                ExecutionMode::LocalSize => inst.args[2..].first_chunk().copied(),
                ExecutionMode::LocalSizeId => values(&inst.args[2..]),
                _ => None,
            }
        })
    }

    /// The value of an integer constant, with the arithmetic that sizes are computed in.
    pub(super) fn integer(&self, index: &Index, id: Id, depth: u32) -> Option<u64> {
        let inst = index.def(id)?;
        if inst.op != Op::SpecConstantOp {
            let spec_id = index.decoration_word(id, Decoration::SpecId);
            let given = self.specialization.iter().find(|given| Some(given.spec_id) == spec_id);
            return given.map(|given| given.bits).or_else(|| index.default_bits(id));
        }
        let operand = |position| self.integer(index, inst.arg(position), depth.checked_sub(1)?);
        let value = match Op::from_u32(inst.word(0))? {
            Op::IAdd => operand(1)?.wrapping_add(operand(2)?),
            Op::ISub => operand(1)?.wrapping_sub(operand(2)?),
            Op::IMul => operand(1)?.wrapping_mul(operand(2)?),
            Op::UDiv => operand(1)?.checked_div(operand(2)?)?,
            Op::CompositeExtract => {
                self.integer(index, index.def(inst.arg(1))?.arg(inst.word(2) as usize), depth.checked_sub(1)?)?
            }
            _ => return None,
        };
        Some(value & index.scalar(inst.ty)?.mask())
    }

    pub(super) fn array_length(&self, index: &Index, length: Id) -> u64 {
        self.integer(index, length, MAX_DEPTH).unwrap_or(1)
    }

    /// The most that the workgroup variables may take: their size in the standard buffer layout, with 32-bit booleans
    /// (Vulkan, "Workgroup Storage Class").
    pub(super) fn workgroup_memory(&self, index: &Index) -> u64 {
        let variables = index.module.globals.iter().filter(|inst| inst.op == Op::Variable);
        let pointees =
            variables.filter_map(|inst| index.pointer(inst.id)).filter(|(class, _)| *class == StorageClass::Workgroup);
        let pointees: Vec<Id> = pointees.map(|(_, pointee)| pointee).collect();
        if pointees.is_empty() {
            return 0;
        }
        // A type's size and alignment. Its parts come before it in the module.
        let mut types: FxHashMap<Id, (u64, u64)> = FxHashMap::default();
        let in_a_row = |types: &FxHashMap<Id, (u64, u64)>, members: &mut dyn Iterator<Item = Id>| {
            members.filter_map(|member| types.get(&member)).fold((0u64, 1), |(end, widest), &(size, alignment)| {
                (end.div_ceil(alignment).saturating_mul(alignment).saturating_add(size), alignment.max(widest))
            })
        };
        for ty in index.module.globals.iter().filter(|inst| !inst.ty.is_some()).map(|inst| inst.id) {
            let repeated = |element, count: u64| {
                let &(size, alignment) = types.get(&element)?;
                Some((size.div_ceil(alignment).saturating_mul(alignment).saturating_mul(count), alignment))
            };
            let measured = match index.ty(ty) {
                Type::Matrix { column, count } => repeated(column, count.into()),
                Type::Array { element, length } => repeated(element, self.array_length(index, length)),
                Type::Struct { members } => Some(in_a_row(&types, &mut members.iter().copied().map(Id))),
                _ => index.shape(ty).map(|(scalar, count)| {
                    let bytes = if scalar == Scalar::Bool { 4 } else { scalar.bytes() as u64 };
                    (bytes * u64::from(count), vector_alignment(bytes, count))
                }),
            };
            types.extend(measured.map(|measured| (ty, measured)));
        }
        in_a_row(&types, &mut pointees.into_iter()).0
    }
}
