//! Loads from a buffer what need not be a constant. A constant that is left then belongs to the bug, and a bug in
//! the generated code is not mistaken for one in constant folding.

use dissent_case::{Case, Id, Inst, ModuleId, Op};

use crate::{
    draft::Draft,
    port::{Port, is_bool_plumbing},
    search::Search,
    view::{Site, View},
};

/// Each load is two more instructions to read.
const MAX_CONSTANTS: usize = 4;

/// A constant at one position among an instruction's words.
#[derive(Clone, Copy)]
struct Operand {
    site: Site,
    position: usize,
    value: Id,
}

pub fn unfold(search: &mut Search) {
    let best = search.best();
    if !search.may_add_ports() {
        return;
    }
    let view = best.view(ModuleId(0));
    let operands = constant_operands(&view);
    if !view.is_straight() || operands.len() > MAX_CONSTANTS {
        return;
    }
    let mut adopt = |chosen: &[Operand]| loading(&view, chosen).is_some_and(|case| search.adopt(case));
    if !adopt(&operands) && operands.len() > 1 {
        let mut loaded = Vec::new();
        for operand in operands {
            loaded.push(operand);
            if !adopt(&loaded) {
                loaded.pop();
            }
        }
    }
}

fn constant_operands(view: &View) -> Vec<Operand> {
    // The specification wants many operands of these to be constants.
    let is_exempt = |inst: &Inst| {
        ["Group", "Image", "Atomic", "AccessChain", "Variable"].iter().any(|word| inst.op.name().contains(word))
    };
    let computes = |inst: &Inst| inst.id.is_some() && !is_exempt(inst) && !is_bool_plumbing(&view.index, inst);
    let mut operands = Vec::new();
    for (site, inst) in view.sites().filter(|(_, inst)| computes(inst) && inst.op != Op::Phi) {
        let all = view.index.decoder.id_positions(inst).into_iter().map(|position| Operand {
            site,
            position,
            value: inst.arg(position),
        });
        operands.extend(all.filter(|operand| view.components(operand.value).is_some()));
    }
    operands
}

fn loading(view: &View, operands: &[Operand]) -> Option<Case> {
    let mut draft = Draft::new(view);
    let shapes: Option<Vec<_>> = operands.iter().map(|operand| view.shape(operand.value)).collect();
    let port = Port::open(&mut draft, "input", &shapes?, false)?;
    let mut code = Vec::new();
    for (slot, operand) in operands.iter().enumerate() {
        port.fill(&mut draft, slot, &[view.components(operand.value)?]);
        draft.inst(operand.site).args[operand.position] = port.load(&mut draft, &mut code, 0, slot).0;
    }
    draft.insert_after(view.module.functions[0].def.id, code);
    Some(draft.finish())
}
