//! Tells a reader or printer what kind of operand comes next.

use std::rc::Rc;

use rustc_hash::FxHashMap;

use super::{
    names::{self, ExtendedSet},
    number::Number,
};
use crate::{
    Id, Inst, Op,
    grammar::{LogicalOperand, OperandKind as Kind, OperandQuantifier, parameters},
};

/// Follows the grammar through the instructions of one module, an operand at a time.
#[derive(Default)]
pub struct Operands {
    /// What the current instruction may still take, last first.
    pending: Vec<LogicalOperand>,
    sets: FxHashMap<Id, Rc<ExtendedSet>>,
    sets_by_name: FxHashMap<String, Option<Rc<ExtendedSet>>>,
    /// By id: the number format of a scalar type, or of a value of one.
    numbers: Vec<Option<Number>>,
}

impl Operands {
    /// Starts on the operands that follow the result.
    pub fn start(&mut self, op: Op) {
        self.pending.clear();
        self.expect(op.operands());
    }

    fn expect(&mut self, operands: &[LogicalOperand]) {
        self.pending.extend(operands.iter().rev().cloned());
    }

    /// The kind of the next operand, if the instruction can take another. Pairs come as their two halves.
    #[inline]
    pub fn next_kind(&mut self) -> Option<Kind> {
        let LogicalOperand { kind, quantifier } = self.pending.last()?.clone();
        if quantifier != OperandQuantifier::ZeroOrMore {
            self.pending.pop();
        }
        let (first, second) = match kind {
            Kind::PairLiteralIntegerIdRef => (Kind::LiteralContextDependentNumber, Kind::IdRef),
            Kind::PairIdRefLiteralInteger => (Kind::IdRef, Kind::LiteralInteger),
            Kind::PairIdRefIdRef => (Kind::IdRef, Kind::IdRef),
            Kind::IdScope | Kind::IdMemorySemantics => return Some(Kind::IdRef),
            _ => return Some(kind),
        };
        self.pending.push(LogicalOperand { kind: second, quantifier: OperandQuantifier::One });
        Some(first)
    }

    /// The first operand that the instruction must still have.
    pub fn missing(&self) -> Option<Kind> {
        self.pending.iter().rev().find(|next| next.quantifier == OperandQuantifier::One).map(|next| next.kind)
    }

    /// Expects whatever follows from the operand `word`, such as the parameters of a decoration.
    pub fn follow(&mut self, inst: &Inst, kind: Kind, word: u32) {
        match kind {
            Kind::LiteralExtInstInteger => {
                let set = self.sets.get(&inst.arg(0)).filter(|set| !set.non_semantic);
                if let Some(&extended) = set.and_then(|set| set.by_number.get(&word)) {
                    self.pending.clear();
                    self.expect(extended.operands);
                }
            }
            Kind::LiteralSpecConstantOpInteger => self.expect(Op::from_u32(word).map(Op::operands).unwrap_or_default()),
            _ => self.expect(&parameters(kind, word)),
        }
    }

    /// The value of a named operand of `inst`: an enumerant, a mask, an extended instruction or an opcode.
    pub fn value(&self, inst: &Inst, kind: Kind, name: &str) -> Option<u32> {
        match kind {
            Kind::LiteralExtInstInteger => self.sets.get(&inst.arg(0))?.by_name.get(name).copied(),
            Kind::LiteralSpecConstantOpInteger => names::opcode(name).map(|op| op as u32),
            _ => names::enumerant(kind, name),
        }
    }

    pub(super) fn name(&self, inst: &Inst, kind: Kind, word: u32) -> Option<String> {
        match kind {
            Kind::LiteralExtInstInteger => {
                let extended = self.sets.get(&inst.arg(0)).and_then(|set| set.by_number.get(&word));
                Some(extended.map_or_else(|| word.to_string(), |extended| extended.opname.to_owned()))
            }
            Kind::LiteralSpecConstantOpInteger => Op::from_u32(word).map(|op| op.name().to_owned()),
            _ => names::enumerant_name(kind, word),
        }
    }

    /// The format of a literal whose width and type depend on `inst`.
    pub(super) fn number(&self, inst: &Inst, kind: Kind) -> Option<Number> {
        match kind {
            Kind::LiteralInteger => Some(Number::WORD),
            Kind::LiteralFloat => Some(Number::F32),
            _ => *self.numbers.get(if inst.op == Op::Switch { inst.arg(0) } else { inst.ty }.index())?,
        }
    }

    /// Takes note of what a finished instruction declares.
    pub fn declare(&mut self, inst: &Inst) {
        let number = match inst.op {
            Op::ExtInstImport => {
                let named = self.sets_by_name.entry(inst.string(0).0);
                let set = named.or_insert_with_key(|name| ExtendedSet::named(name).map(Rc::new));
                self.sets.extend(set.clone().map(|set| (inst.id, set)));
                None
            }
            Op::TypeInt | Op::TypeFloat => Number::of_type(inst),
            _ => self.numbers.get(inst.ty.index()).copied().flatten(),
        };
        if number.is_some() && inst.id.is_some() && inst.id.0 <= crate::MAX_ID_BOUND {
            self.numbers.resize(self.numbers.len().max(inst.id.index() + 1), None);
            self.numbers[inst.id.index()] = number;
        }
    }
}
