//! Restores the order of a module's globals after edits in place.

use dissent_case::{Decoder, Id, Inst, Module, Op};
use rustc_hash::{FxHashMap, FxHashSet};

/// Moves each global that is used too early to just before its first use.
pub fn sort_globals(module: &mut Module) {
    let decoder = Decoder::new(module);
    let globals = std::mem::take(&mut module.globals);
    let mut waiting: FxHashMap<Id, &Inst> = globals.iter().map(|inst| (inst.id, inst)).collect();
    // A pointer that is declared forward may be used before its definition.
    let forward: FxHashSet<Id> =
        globals.iter().filter(|inst| inst.op == Op::TypeForwardPointer).map(|inst| inst.arg(0)).collect();
    waiting.remove(&Id::NONE);
    for inst in &globals {
        if inst.id.is_some() && waiting.remove(&inst.id).is_none() {
            continue;
        }
        let mut stack = vec![inst];
        while let Some(&top) = stack.last() {
            let mut needs = [top.ty].into_iter().chain(decoder.ids(top)).filter(|id| !forward.contains(id));
            match needs.find_map(|id| waiting.remove(&id)) {
                Some(first) => stack.push(first),
                None => module.globals.extend(stack.pop().cloned()),
            }
        }
    }
}
