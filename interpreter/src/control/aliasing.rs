//! SPIR-V, section 2.18.2: a shader's variables and parameters may be taken not to alias, unless decorated `Aliased`.

use dissent_case::{Function, Id, Inst, Op, spirv::Decoration};
use rustc_hash::FxHashMap;

use crate::{Result, decode::Decoder, stop::Fault};

/// The parameters and global variables that a function and its callees access, and whether they write to each.
pub struct Footprint {
    params: Vec<Id>,
    accesses: FxHashMap<Id, bool>,
}

impl Footprint {
    /// The footprints of the callees must be known.
    pub fn new(d: &Decoder, function: &Function) -> Self {
        let mut roots: FxHashMap<Id, Id> = FxHashMap::default();
        let mut accesses: FxHashMap<Id, bool> = FxHashMap::default();
        for inst in function.body() {
            let root = |pointer: Id| roots.get(&pointer).copied().unwrap_or(pointer);
            let mut touch = |pointer: Id, writes: bool| *accesses.entry(root(pointer)).or_default() |= writes;
            match inst.op {
                Op::AccessChain | Op::InBoundsAccessChain | Op::CopyObject => {
                    _ = roots.insert(inst.id, root(inst.arg(0)))
                }
                Op::Load => touch(inst.arg(0), false),
                Op::Store => touch(inst.arg(0), true),
                Op::CopyMemory => {
                    [true, false].into_iter().zip(0..).for_each(|(writes, at)| touch(inst.arg(at), writes))
                }
                Op::FunctionCall => callee_accesses(d, inst).for_each(|(_, pointer, writes)| touch(pointer, writes)),
                _ => {}
            }
        }
        Self { params: function.params.iter().map(|param| param.id).collect(), accesses }
    }
}

/// For each access of the callee: its own name for the memory, the caller's, and whether it writes.
fn callee_accesses<'d>(d: &'d Decoder, call: &'d Inst) -> impl Iterator<Item = (Id, Id, bool)> + 'd {
    d.functions.footprints.get(&call.arg(0)).into_iter().flat_map(move |callee| {
        let is_global = |id: &Id| d.is_global(*id);
        let arguments = callee.params.iter().enumerate().map(|(position, &param)| (param, call.arg(position + 1)));
        let names = arguments.chain(callee.accesses.keys().copied().filter(is_global).map(|global| (global, global)));
        names.filter_map(|(inner, outer)| Some((inner, outer, *callee.accesses.get(&inner)?)))
    })
}

/// Fails if the callee reaches one variable by two names, and writes to it.
pub fn check_call(d: &Decoder, call: &Inst) -> Result<()> {
    let mut seen: FxHashMap<Id, (bool, bool)> = FxHashMap::default();
    for (inner, outer, writes) in callee_accesses(d, call) {
        let is_aliased = d.index.is_decorated(inner, Decoration::Aliased);
        if let Some((wrote, was_aliased)) = seen.insert(outer, (writes, is_aliased))
            && (wrote || writes)
            && !(was_aliased && is_aliased)
        {
            return Err(Fault::undecided(format!("the callee reaches {outer} by two names that are not Aliased")));
        }
    }
    Ok(())
}
