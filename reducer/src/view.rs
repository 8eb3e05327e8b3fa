//! The best case so far as a pass sees it: one module, with its index and its trace.

use dissent_case::{Case, Function, Id, Index, Inst, Module, ModuleId, Op, Scalar, Type, Writer, spirv::StorageClass};
use dissent_interpreter::Trace;
use rustc_hash::FxHashSet;

/// Where an instruction stands. Edits blank instructions and never move them, so a site lasts through one draft.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Site {
    pub function: usize,
    pub block: usize,
    pub inst: usize,
}

pub struct View<'a> {
    pub case: &'a Case,
    pub id: ModuleId,
    pub module: &'a Module,
    pub index: Index<'a>,
    pub trace: &'a Trace,
    /// The last write to the first wrong value.
    pub focus: Option<Writer>,
    /// What nothing uses. It stays until a pass removes it, since dead code can be the trigger.
    pub dead: FxHashSet<Id>,
    /// Takes the first value that an instruction gave, in place of the last.
    pub looks_at_first: bool,
}

impl<'a> View<'a> {
    pub fn new(case: &'a Case, id: ModuleId, trace: &'a Trace, focus: Option<Writer>) -> Self {
        let index = Index::new(&case[id]);
        let dead = crate::sweep::dead_ids(&index);
        Self { case, id, module: &case[id], index, trace, focus, dead, looks_at_first: false }
    }

    pub fn sites(&self) -> impl DoubleEndedIterator<Item = (Site, &'a Inst)> + use<'a> {
        self.module.functions.iter().enumerate().flat_map(|(function, Function { blocks, .. })| {
            blocks.iter().enumerate().flat_map(move |(block, body)| {
                body.insts.iter().enumerate().map(move |(inst, found)| (Site { function, block, inst }, found))
            })
        })
    }

    pub fn ran(&self, id: Id) -> bool {
        self.trace.executions(self.id, id) > 0
    }

    /// The scalar and count of a value that a buffer can carry.
    pub fn shape(&self, value: Id) -> Option<(Scalar, u32)> {
        self.index.shape(self.index.type_of(value))
    }

    /// Bits that `value` last had in the focus, or always had; an allowed choice where it was not exact.
    pub fn bits(&self, value: Id) -> Option<Vec<u64>> {
        let seen = self.trace.values(self.id, value).map(|[first, last]| {
            let last = if self.looks_at_first { first } else { last };
            let scalars = leaves(&self.index, self.index.type_of(value));
            last.iter().zip(scalars).map(|(&allow, scalar)| allow.sample(scalar)).collect()
        });
        seen.or_else(|| self.trace.constant(self.id, value).map(<[u64]>::to_vec))
    }

    /// The bits of a scalar or vector constant.
    pub fn components(&self, constant: Id) -> Option<Vec<u64>> {
        let (inst, (_, count)) = self.index.def(constant).zip(self.shape(constant))?;
        match inst.op {
            Op::ConstantComposite => inst.args.iter().map(|&part| self.index.constant(Id(part))).collect(),
            Op::ConstantNull => Some(vec![0; count as usize]),
            _ => self.index.constant(constant).map(|bits| vec![bits]),
        }
    }

    pub fn is_straight(&self) -> bool {
        matches!(&self.module.functions[..], [function] if function.blocks.len() == 1)
    }

    pub fn is_global(&self, id: Id) -> bool {
        self.index.def(id).is_some_and(|inst| {
            inst.op.is_constant()
                || inst.op.is_type()
                || matches!(inst.op, Op::Undef | Op::ExtInstImport | Op::Function | Op::String)
                || (inst.op == Op::Variable && inst.word(0) != StorageClass::Function as u32)
        })
    }

    /// Whether the instruction writes memory that the case's output shows.
    pub fn writes_output(&self, inst: &Inst) -> bool {
        use StorageClass::*;
        let visible = |pointer| {
            let class = self.index.pointer(pointer).map(|(class, _)| class);
            matches!(class, Some(StorageBuffer | Uniform | Output | CrossWorkgroup | Image | Generic))
        };
        match inst.op {
            Op::ImageWrite => true,
            Op::Store | Op::CopyMemory | Op::CopyMemorySized => visible(inst.arg(0)),
            _ => crate::sweep::has_effect(&self.index, inst) && self.index.decoder.ids(inst).any(visible),
        }
    }
}

/// The scalars of a type, flattened.
fn leaves(index: &Index, ty: Id) -> Vec<Scalar> {
    if let Type::Scalar(scalar) = index.ty(ty) {
        return vec![scalar];
    }
    let members = (0..index.member_count(ty).unwrap_or(0)).filter_map(|position| index.member(ty, position));
    members.flat_map(|member| leaves(index, member)).collect()
}

/// Whether a constant of this type can be written.
pub fn is_data(index: &Index, ty: Id) -> bool {
    match index.ty(ty) {
        Type::Scalar(_) | Type::Vector { .. } | Type::Matrix { .. } => index.scalar(ty).is_some(),
        Type::Array { element, length } => index.constant(length).is_some() && is_data(index, element),
        Type::Struct { members } => members.iter().all(|&member| is_data(index, Id(member))),
        _ => false,
    }
}
