//! Which instructions generated cases have, whether their results matter, and how much survives an optimiser.

use std::{collections::BTreeMap, time::Duration};

use anyhow::{Result, bail};
use dissent_case::{Allowed, Case, Device, Id, Index, Inst, Module, Op, Opcode, Type};
use dissent_interpreter::Stop;
use dissent_targets::{Outcome, Worker};

use super::{Cases, reference};

/// The instances of one opcode that are tried in one case.
const TRIES: usize = 2;

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Reach {
    /// It computes a value, and no checked output has been seen to depend on one.
    Unproven,
    /// It computes no value.
    Present,
    Checked,
}

/// Shows that a result reaches a checked output by making it undefined: the reference must then check less.
pub fn opcodes(cases: &Cases) -> BTreeMap<Opcode, Reach> {
    let mut reach = BTreeMap::new();
    for case in cases.seeds().map(|seed| cases.generate(seed)) {
        let (index, mut allowed) = (Index::new(&case.modules[0]), None);
        let device = Device::universal(case.api).for_case(&case).into_owned();
        let mut tries = BTreeMap::new();
        case.modules[0].visit(|inst| {
            let opcode = Opcode::of(inst, &index);
            let computes = inst.ty.is_some()
                && !matches!(inst.op, Op::Function | Op::FunctionParameter | Op::Variable | Op::Undef);
            let known = reach.entry(opcode).or_insert(if computes { Reach::Unproven } else { Reach::Present });
            if *known != Reach::Unproven || *tries.entry(opcode).and_modify(|count| *count += 1).or_insert(0) >= TRIES {
                return;
            }
            let allowed = allowed.get_or_insert_with(|| reference(&case, &device));
            if allowed.as_ref().is_ok_and(|allowed| matters(&case, &device, allowed, inst, &index)) {
                *known = Reach::Checked;
            }
        });
    }
    reach
}

fn matters(case: &Case, device: &Device, allowed: &Allowed, inst: &Inst, index: &Index) -> bool {
    let is_effect = matches!(index.ty(inst.ty), Type::Void);
    let mut changed = case.clone();
    spoil(&mut changed.modules[0], inst, is_effect);
    match reference(&changed, device) {
        Ok(after) if is_effect => after.resources != allowed.resources,
        Ok(after) => after.checked() < allowed.checked(),
        // An undefined pointer or image stops the run at the access that it was for.
        Err(Stop::Undefined(_)) => index.shape(inst.ty).is_none() && index.member_count(inst.ty).is_none(),
        Err(_) => false,
    }
}

/// Gives the result's id to an `OpUndef`. The instruction stays for its side effects, unless they are all it has.
fn spoil(module: &mut Module, inst: &Inst, is_effect: bool) {
    let spare: Id = module.fresh_id();
    let blocks = module.functions.iter_mut().flat_map(|function| &mut function.blocks).map(|block| &mut block.insts);
    for insts in blocks.chain([&mut module.globals]) {
        let Some(at) = insts.iter().position(|other| other.id == inst.id) else { continue };
        if is_effect {
            insts.remove(at);
        } else {
            insts[at].id = spare;
            let phis = insts[at + 1..].iter().take_while(|next| next.op == Op::Phi).count();
            insts.insert(at + 1 + phis, Inst::new(Op::Undef, inst.ty, inst.id, &[]));
        }
    }
}

/// For each case that the tool takes, its instructions afterwards over those before, in ascending order.
pub fn survival(cases: &Cases, optimizer: &mut Worker) -> Result<Vec<f64>> {
    let mut shares = Vec::new();
    for case in cases.seeds().map(|seed| cases.generate(seed)) {
        if let Outcome::Transformed(modules) = optimizer.run(&case, Duration::from_secs(60))?
            && let Ok(module) = Module::from_bytes(&modules[0])
        {
            shares.push(module.instruction_count() as f64 / case.instruction_count() as f64);
        }
    }
    if shares.is_empty() {
        bail!("the optimiser took none of the cases");
    }
    shares.sort_by(f64::total_cmp);
    Ok(shares)
}
