//! The last step: only the capabilities in use, readable names, and ids in order.

use dissent_case::{
    Case, Editor, Id, Index, Inst, Module, Op,
    spirv::{BuiltIn, Decoration, StorageClass},
};
use rustc_hash::FxHashMap;

use crate::search::Search;

/// Each change may hide a bug that depends on ids or capabilities, so each is tested.
pub fn finish(search: &mut Search) {
    let changes: [fn(&mut Case); 2] = [trim, relabel];
    let needs_size = search.best().allowed.depends_on_subgroups;
    let changed = |search: &Search, changes: &[fn(&mut Case)]| {
        let mut case = search.best().case.clone();
        changes.iter().for_each(|change| change(&mut case));
        case.requires.subgroup_sizes.retain(|_| needs_size);
        case
    };
    if !search.adopt(changed(search, &changes)) {
        for change in changes {
            search.adopt(changed(search, &[change]));
        }
    }
}

pub fn trim(case: &mut Case) {
    case.modules.iter_mut().for_each(dissent_rewrite::trim);
}

fn relabel(case: &mut Case) {
    // The numbers only kept the names of successive buffers apart.
    for position in 0..case.resources.len() {
        let stem = case.resources[position].name.trim_end_matches(|c: char| c.is_ascii_digit()).to_owned();
        if matches!(stem.as_str(), "input" | "result") && case.resources.iter().all(|resource| resource.name != stem) {
            case.resources[position].name = stem;
        }
    }
    for position in 0..case.modules.len() {
        let mut editor = Editor::new(case.modules[position].clone());
        for (id, name) in names(case, &case.modules[position]) {
            editor.name(id, &name);
        }
        renumber(&mut editor.module);
        case.modules[position] = editor.module;
    }
}

/// Names for the functions, variables and blocks that have none.
fn names(case: &Case, module: &Module) -> Vec<(Id, String)> {
    let index = Index::new(module);
    let bound = |variable: Id| {
        let slot = |decoration| index.decoration_word(variable, decoration);
        let (set, binding) = (slot(Decoration::DescriptorSet)?, slot(Decoration::Binding)?);
        let mut step = case.steps.iter().find(|step| step.inputs().is_some())?.clone();
        step.inputs_mut()?.bindings.retain(|known| (known.set, known.binding) == (set, binding));
        Some(case[*step.resources().first()?].name.clone())
    };
    let variable = |inst: &Inst| {
        let built_in = index.decoration_word(inst.id, Decoration::BuiltIn).and_then(BuiltIn::from_u32);
        let by_class =
            || StorageClass::from_u32(inst.word(0)).map(|class| format!("{class:?}_variable").to_lowercase());
        Some((inst.id, bound(inst.id).or(built_in.map(|name| format!("{name:?}"))).or_else(by_class)?))
    };
    let mut names: Vec<(Id, String)> = module.entries().map(|entry| (entry.function, entry.name)).collect();
    names.extend(module.insts().filter(|inst| inst.op == Op::Variable).filter_map(variable));
    for block in module.functions.iter().flat_map(|function| &function.blocks) {
        let roles: &[(Id, &str)] = match block.merge() {
            Some(merge) if merge.op == Op::LoopMerge => {
                &[(block.label, "loop"), (merge.arg(0), "done"), (merge.arg(1), "next")]
            }
            Some(merge) => &[(merge.arg(0), "merge")],
            None => &[],
        };
        names.extend(roles.iter().map(|&(id, role)| (id, role.to_owned())));
    }
    let mut named: Vec<Id> = module.debug.iter().filter(|inst| inst.op == Op::Name).map(|inst| inst.arg(0)).collect();
    names.retain(|(id, _)| {
        !named.contains(id) && {
            named.push(*id);
            true
        }
    });
    names
}

fn renumber(module: &mut Module) {
    let mut numbers: FxHashMap<Id, Id> = FxHashMap::default();
    module.visit(|inst| {
        if inst.id.is_some() {
            numbers.insert(inst.id, Id(numbers.len() as u32 + 1));
        }
    });
    let decoder = dissent_case::Decoder::new(module);
    let number = |id: Id| numbers.get(&id).copied().unwrap_or(id);
    for inst in module.insts_mut() {
        decoder.map_ids(inst, number);
        (inst.ty, inst.id) = (number(inst.ty), number(inst.id));
    }
    module
        .functions
        .iter_mut()
        .flat_map(|function| &mut function.blocks)
        .for_each(|block| block.label = number(block.label));
    module.bound = numbers.len() as u32 + 1;
}
