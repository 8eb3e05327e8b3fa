//! What the code that an entry point can reach does with each id.

use dissent_case::{
    Function, Id, Index, Inst, Op,
    spirv::{Decoration, MemoryAccess},
};
use rustc_hash::FxHashMap;

const USED: u8 = 1;
const RELAXED: u8 = 2;
const HAS_LIFETIME_START: u8 = 4;
const ESCAPES: u8 = 8;

pub struct Usage {
    flags: Vec<u8>,
}

impl Usage {
    pub fn new(index: &Index, functions: &[&Function]) -> Self {
        let mut usage = Self { flags: vec![0; index.module.bound as usize] };
        let insts = index.module.globals.iter().chain(functions.iter().flat_map(|function| function.insts()));
        let relaxes = |inst: &Inst| inst.word(1) == Decoration::RelaxedPrecision as u32;
        let has_relaxed = index.module.annotations.iter().any(|inst| inst.op == Op::Decorate && relaxes(inst));
        let mut chains = Vec::new();
        for inst in insts {
            let is_direct = is_direct_access(index, inst);
            for position in index.decoder.id_positions(inst) {
                usage.set(inst.arg(position), if is_direct && position == 0 { USED } else { USED | ESCAPES });
            }
            if is_direct && !matches!(inst.op, Op::Load | Op::Store) {
                chains.push(inst);
            }
            if has_relaxed && index.is_decorated(inst.id, Decoration::RelaxedPrecision) {
                usage.set(inst.id, RELAXED | ESCAPES);
            }
            if inst.op == Op::LifetimeStart {
                let cast = index.def(inst.arg(0)).filter(|def| def.op == Op::Bitcast);
                usage.set(cast.unwrap_or(inst).arg(0), HAS_LIFETIME_START);
            }
        }
        for chain in chains.into_iter().rev() {
            if usage.escapes(chain.id) {
                usage.set(chain.arg(0), ESCAPES);
            }
        }
        usage
    }

    /// Whether a pointer serves for anything but loads and stores at constant indices.
    pub fn escapes(&self, id: Id) -> bool {
        self.has(id, ESCAPES)
    }

    fn set(&mut self, id: Id, flag: u8) {
        if let Some(flags) = self.flags.get_mut(id.index()) {
            *flags |= flag;
        }
    }

    fn has(&self, id: Id, flag: u8) -> bool {
        id.is_some() && self.flags.get(id.index()).is_some_and(|flags| flags & flag != 0)
    }

    pub fn is_used(&self, id: Id) -> bool {
        self.has(id, USED)
    }

    pub fn is_relaxed(&self, id: Id) -> bool {
        self.has(id, RELAXED)
    }

    pub fn has_lifetime_start(&self, id: Id) -> bool {
        self.has(id, HAS_LIFETIME_START)
    }
}

/// Whether `inst` goes through its first operand to a place that is known, and claims no alignment that may be wrong.
fn is_direct_access(index: &Index, inst: &Inst) -> bool {
    match inst.op {
        Op::Load | Op::Store => {
            let flags = if inst.op == Op::Load { 1 } else { 2 };
            let natural = || index.shape(index.pointer(inst.arg(0))?.1).map(|(scalar, n)| scalar.bytes() * n as usize);
            inst.word(flags) & MemoryAccess::ALIGNED.bits() == 0 || natural() >= Some(inst.word(flags + 1) as usize)
        }
        // In a kernel an index may leave its array, and a member may be packed.
        Op::AccessChain | Op::InBoundsAccessChain => {
            let is_logical = index.module.memory_model.first().is_some_and(|model| model.word(0) == 0);
            is_logical && inst.args.iter().skip(1).all(|&id| index.constant(Id(id)).is_some())
        }
        _ => false,
    }
}

/// The functions that `entry` can reach, each after those that it calls. The entry is last.
pub fn reachable<'m>(index: &Index<'m>, entry: Id) -> Vec<&'m Function> {
    let mut unseen: FxHashMap<Id, &Function> = index.module.functions.iter().map(|f| (f.def.id, f)).collect();
    let open = |function: &'m Function| (function, function.body().filter(|inst| inst.op == Op::FunctionCall));
    let mut stack: Vec<_> = unseen.remove(&entry).map(open).into_iter().collect();
    let mut order = Vec::new();
    while let Some((function, calls)) = stack.last_mut() {
        match calls.find_map(|call| unseen.remove(&call.arg(0))) {
            Some(callee) => stack.push(open(callee)),
            None => {
                order.push(*function);
                stack.pop();
            }
        }
    }
    order
}
