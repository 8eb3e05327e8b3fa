//! Constants and specialization constants.

use dissent_case::{Id, Index, Inst, Op, Pipeline, spirv::Decoration};
use rustc_hash::FxHashMap;

use super::{Translator, Value};

/// The bits of a scalar constant. Of `OpSpecConstantOp` this knows only the integer operations, since the lengths of
/// types rest on them; LLVM computes the others.
pub fn fixed_bits(index: &Index, pipeline: &Pipeline, known: &FxHashMap<Id, u64>, inst: &Inst) -> Option<u64> {
    let (scalar, 1) = index.shape(inst.ty)? else { return None };
    let bits = if inst.op == Op::SpecConstantOp {
        fold(index, known, inst)?
    } else {
        let (default, id) = (index.default_bits(inst.id)?, index.decoration_word(inst.id, Decoration::SpecId));
        let chosen = pipeline.specialization.iter().rfind(|chosen| Some(chosen.spec_id) == id);
        chosen.map_or(default, |chosen| if scalar.width() == 1 { (chosen.bits != 0).into() } else { chosen.bits })
    };
    Some(bits & scalar.mask())
}

fn fold(index: &Index, known: &FxHashMap<Id, u64>, inst: &Inst) -> Option<u64> {
    let (op, unsigned) = (Op::from_u32(inst.word(0))?, |position| known.get(&inst.arg(position)).copied());
    if op == Op::CompositeExtract {
        let inner = |id: Id, &at: &u32| {
            let def = index.def(id).filter(|def| matches!(def.op, Op::ConstantComposite | Op::SpecConstantComposite));
            def.map(|def| def.arg(at as usize))
        };
        return known.get(&inst.args.get(2..)?.iter().try_fold(inst.arg(1), inner)?).copied();
    }
    let scalar = index.scalar(index.type_of(inst.arg(1)))?;
    let (a, b) = (unsigned(1)?, unsigned(2).or((inst.args.len() == 2).then_some(0))?);
    let (x, y, shift) = (scalar.sign_extend(a), scalar.sign_extend(b), b.min(63));
    Some(match op {
        Op::UConvert => a,
        Op::SConvert => x as u64,
        Op::SNegate => a.wrapping_neg(),
        Op::Not | Op::LogicalNot => !a,
        Op::IAdd => a.wrapping_add(b),
        Op::ISub => a.wrapping_sub(b),
        Op::IMul => a.wrapping_mul(b),
        Op::UDiv => a.checked_div(b)?,
        Op::UMod => a.checked_rem(b)?,
        Op::SDiv => x.checked_div(y)? as u64,
        Op::SRem => x.checked_rem(y)? as u64,
        Op::SMod => ((i128::from(x.checked_rem(y)?) + i128::from(y)) % i128::from(y)) as u64,
        Op::ShiftLeftLogical => a << shift,
        Op::ShiftRightLogical => a >> shift,
        Op::ShiftRightArithmetic => (x >> shift) as u64,
        Op::BitwiseAnd | Op::LogicalAnd => a & b,
        Op::BitwiseOr | Op::LogicalOr => a | b,
        Op::BitwiseXor | Op::LogicalNotEqual => a ^ b,
        Op::Select => unsigned(if a == 0 { 3 } else { 2 })?,
        Op::IEqual | Op::LogicalEqual => (a == b).into(),
        Op::INotEqual => (a != b).into(),
        Op::ULessThan => (a < b).into(),
        Op::ULessThanEqual => (a <= b).into(),
        Op::UGreaterThan => (a > b).into(),
        Op::UGreaterThanEqual => (a >= b).into(),
        Op::SLessThan => (x < y).into(),
        Op::SLessThanEqual => (x <= y).into(),
        Op::SGreaterThan => (x > y).into(),
        Op::SGreaterThanEqual => (x >= y).into(),
        _ => return None,
    })
}

impl<'a> Translator<'a> {
    /// A constant that the translation itself must know.
    pub(super) fn fixed(&self, id: Id) -> u64 {
        self.types.fixed.get(&id).copied().unwrap_or_else(|| {
            self.refuse(format_args!("{id} where a constant belongs"));
            0
        })
    }

    /// What we take for an undefined value. LLVM's own `undef` would make more undefined than SPIR-V does.
    pub(super) fn zeros(&self, ty: Id) -> Value<'a> {
        self.leaf_types(ty).into_iter().map(|ty| self.ir.zero(ty)).collect()
    }

    /// The value of an id that is defined outside functions.
    pub(super) fn global(&self, id: Id) -> Value<'a> {
        let Some(inst) = self.index.def(id).filter(|_| !self.refused()) else {
            return vec![self.refuse(format_args!("{id}, which has no value"))];
        };
        if let Some(&bits) = self.types.fixed.get(&id) {
            return vec![self.ir.bits(self.ty(inst.ty), bits)];
        }
        let as_op = |op, args| self.instruction(&Inst::new(op, inst.ty, inst.id, args));
        match inst.op {
            Op::ConstantNull | Op::Undef => self.zeros(inst.ty),
            Op::ConstantComposite | Op::SpecConstantComposite => as_op(Op::CompositeConstruct, &inst.args),
            Op::ConstantCompositeReplicateEXT | Op::SpecConstantCompositeReplicateEXT => {
                as_op(Op::CompositeConstructReplicateEXT, &inst.args)
            }
            Op::SpecConstantOp => {
                as_op(Op::from_u32(inst.word(0)).unwrap_or(inst.op), inst.args.get(1..).unwrap_or_default())
            }
            Op::ConstantSampler => vec![self.constant_sampler(inst)],
            Op::Variable => vec![self.variable_address(inst)],
            op => vec![self.refuse(format_args!("{id} (Op{op}) as an operand"))],
        }
    }
}
