//! Passes over functions: inline them, and drop their parameters.

use dissent_case::{Block, Editor, Id, Inst, Op, Step, Words};
use rustc_hash::FxHashSet;

use crate::{
    draft::Draft,
    search::Edit,
    view::{Site, View},
};

/// Gives a function the type that its parameters now call for.
pub fn retype(editor: &mut Editor, function: usize) {
    let edited = &editor.module.functions[function];
    let signature: Words = [&edited.def].into_iter().chain(&edited.params).map(|inst| inst.ty.0).collect();
    editor.module.functions[function].def.args[1] = editor.ty(Op::TypeFunction, &signature).0;
}

/// Drops the parameters that a function does not use, with the arguments for them; a kernel's too.
pub fn parameters<'a>(view: &'a View<'a>) -> Vec<Edit<'a>> {
    let mut edits: Vec<Edit> = Vec::new();
    for (position, function) in view.module.functions.iter().enumerate().filter(|(_, f)| !f.blocks.is_empty()) {
        let used: FxHashSet<Id> = function.body().flat_map(|inst| view.index.decoder.ids(inst)).collect();
        let is_entry = view.module.entries().any(|entry| entry.function == function.def.id);
        for param in &function.params {
            if !used.contains(&param.id) || (!is_entry && crate::view::is_data(&view.index, param.ty)) {
                edits.push(Box::new(move |draft| drop_parameter(draft, position, param.id)));
            }
        }
    }
    edits
}

fn drop_parameter(draft: &mut Draft, function: usize, param: Id) {
    let constant = draft.constant_of(param);
    draft.replace(param, constant);
    let module = &mut draft.editor.module;
    let callee = module.functions[function].def.id;
    let Some(position) = module.functions[function].params.iter().position(|known| known.id == param) else { return };
    module.functions[function].params.remove(position);
    for call in module.insts_mut().filter(|inst| inst.op == Op::FunctionCall && inst.arg(0) == callee) {
        call.args.remove(position + 1);
    }
    for step in &mut draft.case.steps {
        let Step::Kernel { pipeline, args, .. } = step else { continue };
        let pipeline = &draft.case.pipelines[pipeline.0];
        if pipeline.module == draft.view.id
            && module.entries().any(|e| e.function == callee && e.name == pipeline.entry)
        {
            args.remove(position);
        }
    }
    // These strings list a kernel's arguments.
    module.debug.retain(|inst| inst.op != Op::String || !inst.string(0).0.starts_with("kernel_arg_"));
    retype(&mut draft.editor, function);
}

/// Moves a function that is called once, and returns in one place, into its caller.
pub fn inline<'a>(view: &'a View<'a>) -> Vec<Edit<'a>> {
    let calls = || view.sites().filter(|(_, inst)| inst.op == Op::FunctionCall);
    let edit = |(site, call): (Site, &'a Inst)| {
        let callee = view.module.functions.iter().position(|function| function.def.id == call.arg(0))?;
        let returns =
            view.module.functions[callee].body().filter(|inst| matches!(inst.op, Op::Return | Op::ReturnValue));
        let once = calls().filter(|(_, other)| other.arg(0) == call.arg(0)).count() == 1;
        (once && returns.count() == 1)
            .then(|| Box::new(move |draft: &mut Draft| splice(draft, site, call, callee)) as Edit)
    };
    calls().filter_map(edit).collect()
}

fn splice(draft: &mut Draft, site: Site, call: &Inst, callee: usize) {
    let callee = draft.view.module.functions[callee].clone();
    for (param, &argument) in callee.params.iter().zip(&call.args[1..]) {
        draft.replace(param.id, Id(argument));
    }
    let host = draft.block(site.function, site.block);
    let (host_label, after) = (host.label, host.insts.split_off(site.inst + 1));
    host.insts.pop();

    let mut blocks = callee.blocks;
    let (variables, first): (Vec<Inst>, Vec<Inst>) =
        std::mem::take(&mut blocks[0].insts).into_iter().partition(|inst| inst.op == Op::Variable);
    let entry_label = std::mem::replace(&mut blocks[0].label, host_label);
    blocks[0].insts = std::mem::take(&mut host.insts).into_iter().chain(first).collect();
    rename_parent(&mut blocks[1..], entry_label, host_label);
    let Some(exit) = blocks.iter_mut().find(|block| matches!(block.terminator().op, Op::Return | Op::ReturnValue))
    else {
        return;
    };
    if let Some(returned) = exit.insts.pop().filter(|last| last.op == Op::ReturnValue) {
        draft.replace(call.id, returned.arg(0));
    }
    exit.insts.extend(after);
    let exit_label = exit.label;

    let module = &mut draft.editor.module;
    let caller = &mut module.functions[site.function];
    rename_parent(&mut caller.blocks, host_label, exit_label);
    caller.blocks.splice(site.block..=site.block, blocks);
    caller.blocks[0].insts.splice(0..0, variables);
    module.functions.retain(|function| function.def.id != callee.def.id);
}

fn rename_parent(blocks: &mut [Block], old: Id, new: Id) {
    let phis = blocks.iter_mut().flat_map(|block| &mut block.insts).filter(|inst| inst.op == Op::Phi);
    phis.flat_map(|phi| &mut phi.args).filter(|word| **word == old.0).for_each(|word| *word = new.0);
}
