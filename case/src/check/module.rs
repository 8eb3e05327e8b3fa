//! Holds a module to the limits on its size and nesting.

use rustc_hash::{FxHashMap, FxHashSet};

use super::{Checked, ensure, limits};
use crate::{Function, Id, MAX_ID_BOUND, Module, Op};

impl Module {
    /// Fails with the first limit that the module is past. This is no validation.
    pub fn check(&self) -> Result<(), String> {
        ensure!(self.bound <= MAX_ID_BOUND, "the id bound {} is past the limit of {MAX_ID_BOUND}", self.bound);
        let bytes: usize = self.insts().map(|inst| 4 * inst.word_count()).sum();
        ensure!(bytes <= limits::MODULE_BYTES, "the module is past the limit of {} MiB", limits::MODULE_BYTES >> 20);
        type_depth(self)?;
        self.functions.iter().try_for_each(control_depth)?;
        call_depth(self)
    }
}

/// Only a pointer may name a type that comes later (section 2.4), so one pass sees every depth and every cycle.
fn type_depth(module: &Module) -> Checked {
    let mut depths: FxHashMap<u32, u32> = FxHashMap::default();
    for inst in module.globals.iter().filter(|inst| inst.op.is_type()) {
        let parts = match inst.op {
            Op::TypeForwardPointer => {
                depths.insert(inst.word(0), 0);
                continue;
            }
            Op::TypeStruct => &inst.args[..],
            Op::TypeArray | Op::TypeRuntimeArray | Op::TypeMatrix | Op::TypeVector | Op::TypeVectorIdEXT => {
                inst.args.get(..1).unwrap_or_default()
            }
            _ => &[],
        };
        let mut depth = 0;
        for part in parts {
            ensure!(*part != inst.id.0, "the type {} contains itself", inst.id);
            // A part that is still unknown is remembered, in case it turns out to be a composite.
            depth = depth.max(depths.entry(*part).or_insert(u32::MAX).wrapping_add(1));
        }
        ensure!(depth <= limits::TYPE_DEPTH, "the type {} nests past the limit of {}", inst.id, limits::TYPE_DEPTH);
        let early = depths.insert(inst.id.0, depth) == Some(u32::MAX);
        ensure!(!early || parts.is_empty(), "the type {} is used before it is declared", inst.id);
    }
    Ok(())
}

fn control_depth(function: &Function) -> Checked {
    // A merge block that only says it is unreachable may stand anywhere, so it tells nothing of the nesting.
    let dead =
        function.blocks.iter().filter(|block| block.insts.first().is_some_and(|inst| inst.op == Op::Unreachable));
    let mut passed: FxHashSet<Id> = dead.map(|block| block.label).collect();
    let mut open = FxHashSet::default();
    for block in &function.blocks {
        open.remove(&block.label);
        passed.insert(block.label);
        open.extend(block.merge().map(|merge| merge.arg(0)).filter(|merge| !passed.contains(merge)));
        let limit = limits::CONTROL_DEPTH;
        ensure!(open.len() <= limit, "control flow at {} nests past the limit of {limit}", block.label);
    }
    Ok(())
}

/// Peels off the functions that call nothing that is left, a level at a time. Recursion is for the reference to judge.
fn call_depth(module: &Module) -> Checked {
    let mut callers: FxHashMap<Id, Vec<Id>> = FxHashMap::default();
    let mut pending: FxHashMap<Id, usize> = FxHashMap::default();
    for function in &module.functions {
        for call in function.body().filter(|inst| inst.op == Op::FunctionCall) {
            callers.entry(call.arg(0)).or_default().push(function.def.id);
            *pending.entry(function.def.id).or_default() += 1;
        }
    }
    let mut level: Vec<Id> = callers.keys().copied().filter(|callee| !pending.contains_key(callee)).collect();
    for _ in 0..=limits::CALL_DEPTH {
        let calls = level.iter().filter_map(|callee| callers.get(callee)).flatten().copied();
        let is_done = |caller: &Id| *pending.entry(*caller).and_modify(|left| *left -= 1).or_default() == 0;
        level = calls.filter(is_done).collect();
    }
    level
        .first()
        .map_or(Ok(()), |caller| Err(format!("calls from {caller} nest past the limit of {}", limits::CALL_DEPTH)))
}
