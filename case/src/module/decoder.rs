//! Splits an instruction's words into operands.

use std::ops::Range;

use rustc_hash::FxHashSet;
use smallvec::SmallVec;

use super::{Block, Id, Inst, Module};
use crate::{
    Op,
    grammar::{ExtSet, LogicalOperand, OperandKind as Kind, OperandQuantifier, parameters},
};

/// What the grammar alone cannot tell of a module's instructions: the extended sets, and which switches have
/// 64-bit literals. It borrows nothing, so it stays usable while the module is edited.
#[derive(Clone, Debug, Default)]
pub struct Decoder {
    sets: Vec<(Id, ExtSet)>,
    wide_selectors: FxHashSet<Id>,
}

type Visit<'a> = dyn FnMut(Kind, Range<usize>) + 'a;

impl Decoder {
    pub fn new(module: &Module) -> Self {
        let sets = module.imports.iter().map(|inst| (inst.id, ExtSet::named(&inst.string(0).0))).collect();
        let wide = module.globals.iter().filter(|inst| inst.op == Op::TypeInt && inst.word(0) == 64);
        let wide: FxHashSet<Id> = wide.map(|inst| inst.id).collect();
        let mut wide_selectors = FxHashSet::default();
        if !wide.is_empty() && module.body().any(|inst| inst.op == Op::Switch) {
            wide_selectors.extend(module.insts().filter(|inst| wide.contains(&inst.ty)).map(|inst| inst.id));
        }
        Self { sets, wide_selectors }
    }

    /// The set that an `OpExtInstImport` names.
    pub fn set(&self, import: Id) -> ExtSet {
        self.sets.iter().find(|(id, _)| *id == import).map_or(ExtSet::Other, |&(_, set)| set)
    }

    /// Visits each operand with its range in `inst.args`. Pairs come as their two halves.
    pub fn operands(&self, inst: &Inst, mut visit: impl FnMut(Kind, Range<usize>)) {
        self.walk(inst, inst.op.operands(), &mut 0, &mut visit);
    }

    /// The positions in `inst.args` that hold ids.
    pub fn id_positions(&self, inst: &Inst) -> SmallVec<[usize; 8]> {
        let mut positions = SmallVec::new();
        self.operands(inst, |kind, words| {
            if matches!(kind, Kind::IdRef | Kind::IdScope | Kind::IdMemorySemantics) {
                positions.push(words.start);
            }
        });
        positions
    }

    /// The ids among the operands; not the result or its type.
    pub fn ids<'i>(&self, inst: &'i Inst) -> impl Iterator<Item = Id> + use<'i> {
        self.id_positions(inst).into_iter().map(|position| inst.arg(position))
    }

    /// Replaces each id among the operands; not the result or its type.
    pub fn map_ids(&self, inst: &mut Inst, mut map: impl FnMut(Id) -> Id) {
        for position in self.id_positions(inst) {
            inst.args[position] = map(inst.arg(position)).0;
        }
    }

    /// The literals and targets of an `OpSwitch`, without the default. Narrow signed literals are sign-extended to
    /// 32 bits, as in the binary.
    pub fn switch_cases<'i>(&self, switch: &'i Inst) -> impl Iterator<Item = (u64, Id)> + use<'i> {
        let pairs = switch.args.get(2..).unwrap_or_default().chunks_exact(self.literal_words(switch) + 1);
        pairs.map(|pair| (literal(&pair[..pair.len() - 1]), Id(pair[pair.len() - 1])))
    }

    /// The blocks that `block` branches to, in the terminator's order; one may come twice.
    pub fn successors(&self, block: &Block) -> SmallVec<[Id; 4]> {
        let last = block.terminator();
        match last.op {
            Op::Branch => self.ids(last).collect(),
            Op::BranchConditional | Op::Switch => self.ids(last).skip(1).collect(),
            _ => SmallVec::new(),
        }
    }

    fn literal_words(&self, inst: &Inst) -> usize {
        1 + usize::from(inst.op == Op::Switch && self.wide_selectors.contains(&inst.arg(0)))
    }

    fn walk(&self, inst: &Inst, operands: &[LogicalOperand], at: &mut usize, visit: &mut Visit) {
        for operand in operands {
            while *at < inst.args.len() {
                self.operand(inst, operand.kind, at, visit);
                if operand.quantifier != OperandQuantifier::ZeroOrMore {
                    break;
                }
            }
        }
    }

    fn operand(&self, inst: &Inst, kind: Kind, at: &mut usize, visit: &mut Visit) {
        let (start, word) = (*at, inst.word(*at));
        let mut take = |kind, count: usize| {
            let end = inst.args.len().min(*at + count);
            if *at < end {
                visit(kind, *at..end);
            }
            *at = end;
        };
        let mut pair = |first, count, second| {
            take(first, count);
            take(second, 1);
        };
        match kind {
            Kind::PairLiteralIntegerIdRef => pair(Kind::LiteralInteger, self.literal_words(inst), Kind::IdRef),
            Kind::PairIdRefLiteralInteger => pair(Kind::IdRef, 1, Kind::LiteralInteger),
            Kind::PairIdRefIdRef => pair(Kind::IdRef, 1, Kind::IdRef),
            Kind::IdRef => take(kind, 1),
            Kind::LiteralString => take(kind, inst.string_end(start) - start),
            Kind::LiteralContextDependentNumber => take(kind, inst.args.len()),
            Kind::LiteralExtInstInteger => {
                take(kind, 1);
                self.walk(inst, self.set(inst.arg(0)).operands(word).unwrap_or_default(), at, visit);
            }
            Kind::LiteralSpecConstantOpInteger => {
                take(kind, 1);
                let inner = Op::from_u32(word).filter(|&op| op != Op::SpecConstantOp);
                self.walk(inst, inner.map(Op::operands).unwrap_or_default(), at, visit);
            }
            _ => {
                take(kind, 1);
                self.walk(inst, &parameters(kind, word), at, visit);
            }
        }
    }
}

/// The value of a literal number of one or two words.
pub fn literal(words: &[u32]) -> u64 {
    words.iter().take(2).rev().fold(0, |value, &word| value << 32 | u64::from(word))
}
