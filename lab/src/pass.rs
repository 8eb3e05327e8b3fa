//! What faults and hostile changes are made of: a pass over a module, and small matchers and rewriters for it.

use dissent_case::{Api, Capability, Function, Id, Index, Inst, Module, Op, Opcode, Scalar};
use dissent_rewrite::{Builder, Value};

#[derive(Clone, Copy)]
pub(crate) enum Pass {
    /// Returns `Some` where the emitted code replaces the instruction.
    Insts(fn(&mut Builder, &Inst) -> Option<()>),
    /// Edits a copy of each function.
    Functions(fn(&mut Builder, &mut Function)),
    /// Edits anything.
    Whole(fn(&mut Builder)),
}

impl Pass {
    /// The changed module, if it changed.
    pub(crate) fn run(self, index: &Index) -> Option<Module> {
        let original = index.module;
        let mut b = Builder::new(index);
        let changed = match self {
            Self::Insts(replace) => {
                b.rewrite(&mut |b, inst| replace(b, inst)) && b.module.functions != original.functions
            }
            Self::Functions(edit) => {
                let mut functions = std::mem::take(&mut b.module.functions);
                functions
                    .iter_mut()
                    .filter(|function| !function.blocks.is_empty())
                    .for_each(|function| edit(&mut b, function));
                b.module.functions = functions;
                b.module.functions != original.functions
            }
            Self::Whole(edit) => {
                edit(&mut b);
                b.module != *original
            }
        };
        changed.then(|| b.finish())
    }
}

pub(crate) fn api_of(module: &Module) -> Api {
    if module.declared_capabilities().any(|capability| capability == Capability::Kernel) {
        Api::OpenCl
    } else {
        Api::Vulkan
    }
}

pub(crate) fn when(condition: bool) -> Option<()> {
    condition.then_some(())
}

/// The instruction that defines `id`, if it is an `op`.
pub(crate) fn def<'m>(b: &Builder<'m>, id: Id, op: Op) -> Option<&'m Inst> {
    b.index.def(id).filter(|inst| inst.op == op)
}

/// The bits of a constant scalar, or of a constant vector whose components are equal.
pub(crate) fn constant(b: &Builder, id: Id) -> Option<u64> {
    let inst = b.index.def(id)?;
    match inst.op {
        Op::ConstantComposite => {
            let first = b.index.constant(inst.arg(0))?;
            inst.args.iter().all(|&other| b.index.constant(Id(other)) == Some(first)).then_some(first)
        }
        Op::ConstantNull => Some(0),
        _ => b.index.constant(id),
    }
}

/// The other operand and the constant of a commutative instruction with one.
pub(crate) fn with_constant(b: &Builder, inst: &Inst) -> Option<(Value, u64)> {
    [(0, 1), (1, 0)].into_iter().find_map(|(x, c)| Some((b.value(inst.arg(x))?, constant(b, inst.arg(c))?)))
}

/// The first `N` data operands of a core or extended instruction, if it is `opcode`.
pub(crate) fn operands<const N: usize>(b: &Builder, inst: &Inst, opcode: impl Matcher) -> Option<[Value; N]> {
    when(opcode.matches(b, inst))?;
    let data = inst.args.iter().skip(if inst.op == Op::ExtInst { 2 } else { 0 }).take(N);
    data.map(|&id| b.value(Id(id))).collect::<Option<Vec<_>>>()?.try_into().ok()
}

/// The operands of the instruction that defines `value`, if that is `opcode`.
pub(crate) fn inner<const N: usize>(b: &Builder, value: Value, opcode: impl Matcher) -> Option<[Value; N]> {
    operands(b, b.index.def(value.id)?, opcode)
}

/// A core or extended opcode.
pub(crate) trait Matcher: Copy {
    fn opcode(self) -> Opcode;

    fn matches(self, b: &Builder, inst: &Inst) -> bool {
        Opcode::of(inst, b.index) == self.opcode()
    }
}

impl Matcher for Op {
    fn opcode(self) -> Opcode {
        Opcode::Core(self)
    }
}

impl Matcher for dissent_case::spirv::GlslStd450Op {
    fn opcode(self) -> Opcode {
        Opcode::Glsl(self)
    }
}

impl Matcher for dissent_case::spirv::OpenclStd100Op {
    fn opcode(self) -> Opcode {
        Opcode::OpenCl(self)
    }
}

/// Keeps the instruction with a change.
pub(crate) fn edit(b: &mut Builder, inst: &Inst, change: impl FnOnce(&mut Inst)) -> Option<()> {
    let mut copy = inst.clone();
    change(&mut copy);
    b.code.push(copy);
    Some(())
}

pub(crate) fn set_word(b: &mut Builder, inst: &Inst, position: usize, word: u32) -> Option<()> {
    edit(b, inst, |copy| copy.args[position] = word)
}

/// Turns one opcode into another of the same set.
pub(crate) fn swap<M: Matcher>(b: &mut Builder, inst: &Inst, from: M, to: M) -> Option<()> {
    when(from.matches(b, inst))?;
    match to.opcode() {
        Opcode::Core(op) => edit(b, inst, |copy| copy.op = op),
        Opcode::Glsl(op) => set_word(b, inst, 1, op as u32),
        Opcode::OpenCl(op) => set_word(b, inst, 1, op as u32),
    }
}

/// Emits the instruction as it is under a new id, to build on its result.
pub(crate) fn recompute(b: &mut Builder, inst: &Inst) -> Option<Value> {
    let like = b.value(inst.id)?;
    Some(b.like(like, inst.op, &inst.args))
}

/// Makes `value` the instruction's result.
pub(crate) fn give(b: &mut Builder, inst: &Inst, value: Value) -> Option<()> {
    b.define(inst, value);
    Some(())
}

pub(crate) fn result_scalar(b: &Builder, inst: &Inst) -> Option<Scalar> {
    b.index.scalar(inst.ty)
}

pub(crate) fn sign_bit(scalar: Scalar) -> u64 {
    1 << (scalar.width() - 1)
}

pub(crate) fn float(b: &mut Builder, like: Value, number: f64) -> Value {
    b.splat(like, like.scalar.nearest(number))
}
