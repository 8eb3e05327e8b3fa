//! What the code that an entry point can reach does with each id.

use dissent_case::{Function, Id, Index, Op, spirv::Decoration};
use rustc_hash::FxHashMap;

const USED: u8 = 1;
const RELAXED: u8 = 2;
const HAS_LIFETIME_START: u8 = 4;

pub struct Usage {
    flags: Vec<u8>,
}

impl Usage {
    pub fn new(index: &Index, functions: &[&Function]) -> Self {
        let mut usage = Self { flags: vec![0; index.module.bound as usize] };
        let insts = index.module.globals.iter().chain(functions.iter().flat_map(|function| function.insts()));
        let relaxes = |inst: &dissent_case::Inst| inst.word(1) == Decoration::RelaxedPrecision as u32;
        let has_relaxed = index.module.annotations.iter().any(|inst| inst.op == Op::Decorate && relaxes(inst));
        for inst in insts {
            index.decoder.ids(inst).for_each(|id| usage.set(id, USED));
            if has_relaxed && index.is_decorated(inst.id, Decoration::RelaxedPrecision) {
                usage.set(inst.id, RELAXED);
            }
            if inst.op == Op::LifetimeStart {
                let cast = index.def(inst.arg(0)).filter(|def| def.op == Op::Bitcast);
                usage.set(cast.unwrap_or(inst).arg(0), HAS_LIFETIME_START);
            }
        }
        usage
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
