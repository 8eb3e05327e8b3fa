//! The biggest step: a new, straight-line program of the wrong instruction and its nearest operands, fed from a
//! buffer with the values that they had. Most wrong results need no more.

use dissent_case::{Api, Block, Case, Id, Inst, ModuleId, Op, Scalar, Type, spirv::StorageClass};
use rustc_hash::FxHashMap;

use crate::{
    draft::Draft,
    locate,
    passes::launch,
    port::Port,
    search::Search,
    view::{Site, View},
};

/// How many operands deep a chain may reach.
const DEPTHS: [u32; 6] = [0, 1, 2, 3, 5, 9];

/// The instructions to keep, operands first, and the values to feed in.
#[derive(Default, PartialEq)]
struct Chain {
    insts: Vec<Inst>,
    inputs: Vec<Id>,
}

/// How the chain is rebuilt.
#[derive(Clone, Copy, Default)]
struct Form<'a> {
    /// By input and lane, the values of every invocation. Without them only the focus runs.
    lanes: Option<&'a [Vec<Vec<u64>>]>,
    /// Keep only this component of each vector.
    component: Option<usize>,
    /// Compute in the second type what was computed in the first.
    retype: Option<(Scalar, Scalar)>,
}

pub fn isolate(search: &mut Search) {
    first_wrong_constant(search);
    if search.may_add_ports()
        && (DEPTHS.iter().any(|&depth| attempt(search, depth, false))
            || DEPTHS.iter().any(|&depth| attempt(search, depth, true)))
    {
        simplify_types(search);
    }
}

/// An instruction that goes wrong early in a loop, or in a condition, is not the one whose result is stored. Once few
/// are left, each is tried alone.
pub fn any_instruction(search: &mut Search) {
    let best = search.best();
    let mut view = best.view(ModuleId(0));
    if !search.may_add_ports() || view.is_straight() || best.case.instruction_count() > 80 {
        return;
    }
    for (looks_at_first, depth) in [(true, 1), (false, 1), (true, 2), (false, 3)] {
        view.looks_at_first = looks_at_first;
        let chains = view
            .sites()
            .filter(|(_, inst)| view.ran(inst.id))
            .filter_map(|(_, inst)| chain_from(&view, inst.id, depth));
        let chains = chains.filter(|(_, chain)| chain.insts.len() >= depth.min(2) as usize);
        if chains
            .filter_map(|(root, chain)| rebuild(&view, root, &chain, Form::default()))
            .any(|case| search.attempt(case))
        {
            return;
        }
    }
}

/// Specialization constants are computed too. Where the wrong value is one, or close to one, this finds the first.
fn first_wrong_constant(search: &mut Search) {
    let best = search.best();
    if !search.may_add_ports() || best.case.instruction_count() > 80 {
        return;
    }
    let view = best.view(ModuleId(0));
    let computed = view
        .module
        .globals
        .iter()
        .filter(|inst| inst.op.name().starts_with("SpecConstant") && view.shape(inst.id).is_some());
    computed
        .filter_map(|inst| rebuild(&view, inst.id, &Chain::default(), Form::default()))
        .any(|case| search.attempt(case));
}

fn attempt(search: &mut Search, depth: u32, all_lanes: bool) -> bool {
    let best = search.best();
    let view = best.view(ModuleId(0));
    let Some((root, chain)) = chain_of(&view, depth) else { return false };
    let lanes = if all_lanes { lanes_of(search, &view, &chain.inputs) } else { None };
    if all_lanes && lanes.is_none() {
        return false;
    }
    let form = Form { lanes: lanes.as_deref(), ..Form::default() };
    let opcodes = |case: &Case| case.modules[0].body().map(|inst| inst.op).collect::<Vec<_>>();
    rebuild(&view, root, &chain, form).is_some_and(|case| opcodes(&case) == opcodes(&best.case) || search.attempt(case))
}

/// Tries scalars for vectors and 32-bit types for others, so that what remains of a type belongs to the bug.
fn simplify_types(search: &mut Search) {
    let mut retry = |form: &dyn Fn(&View, &[dissent_case::Difference]) -> Option<Form<'static>>| {
        let best = search.best();
        let view = best.view(ModuleId(0));
        let Some(((root, chain), form)) = chain_of(&view, u32::MAX).zip(form(&view, &best.wrong)) else { return };
        let several = launch::invocations(view.case, &view.case.steps[0]) > 1;
        let lanes = several.then(|| lanes_of(search, &view, &chain.inputs)).flatten();
        if let Some(case) = rebuild(&view, root, &chain, Form { lanes: lanes.as_deref(), ..form }) {
            let _ = case.instruction_count() <= best.case.instruction_count() && search.adopt(case);
        }
    };
    retry(&|view, wrong| {
        let (_, count) = view.shape(locate::root(view)?).filter(|&(_, count)| count > 1)?;
        let cell = wrong.first()?.cell;
        let component = cell.offset as usize / cell.scalar.bytes() % (count as usize).next_power_of_two();
        Some(Form { component: Some(component), ..Form::default() })
    });
    for &from in Scalar::ALL.iter().filter(|scalar| !matches!(scalar, Scalar::Bool | Scalar::U32 | Scalar::F32)) {
        let to = if from.is_float() { Scalar::F32 } else { Scalar::U32 };
        retry(&|view, _| {
            let used = view.module.body().any(|inst| view.index.scalar(inst.ty) == Some(from));
            used.then_some(Form { retype: Some((from, to)), ..Form::default() })
        });
    }
}

/// The wrong value, or for a crash the last value stored, and what leads to it.
fn chain_of(view: &View, depth: u32) -> Option<(Id, Chain)> {
    let last_stored = || {
        let store =
            view.sites().rev().map(|(_, inst)| inst).find(|inst| inst.op == Op::Store && view.writes_output(inst))?;
        Some(crate::stored_value(&view.index, store.arg(1)))
    };
    let root = if view.focus.is_some() { locate::root(view) } else { last_stored() }?;
    chain_from(view, root, depth)
}

fn chain_from(view: &View, root: Id, depth: u32) -> Option<(Id, Chain)> {
    let is_bool = view.shape(root)?.0 == Scalar::Bool;
    let mut depths = FxHashMap::default();
    measure(view, root, depth, &mut depths);
    let mut chain = Chain::default();
    collect(view, root, &mut depths, &mut chain);
    // Storing a bool takes an instruction, which may itself be the wrong one.
    (!chain.insts.is_empty() || (is_bool && view.focus.is_some() && !view.is_global(root))).then_some((root, chain))
}

/// Whether the instruction gives the same result wherever it stands, given its operands.
fn is_movable(view: &View, inst: &Inst) -> bool {
    use StorageClass::*;
    match inst.op {
        Op::Phi | Op::Variable | Op::FunctionParameter => false,
        Op::Load => {
            view.shape(inst.id).is_none() && matches!(view.index.pointer(inst.arg(0)), Some((UniformConstant, _)))
        }
        Op::INotEqual => !crate::is_bool_plumbing(&view.index, inst),
        _ => !crate::sweep::has_effect(&view.index, inst),
    }
}

/// Records, for each instruction to keep, the most depth that is left when it is reached.
fn measure(view: &View, value: Id, left: u32, depths: &mut FxHashMap<Id, u32>) {
    let Some(inst) = view.index.def(value).filter(|inst| !view.is_global(value) && is_movable(view, inst)) else {
        return;
    };
    // What no buffer can carry has to be computed, at any depth.
    let needed = left > 0 || view.shape(value).is_none();
    if needed && depths.len() < 64 && depths.get(&value).is_none_or(|&known| known < left) {
        depths.insert(value, left);
        view.index.decoder.ids(inst).for_each(|operand| measure(view, operand, left.saturating_sub(1), depths));
    }
}

fn collect(view: &View, value: Id, pending: &mut FxHashMap<Id, u32>, chain: &mut Chain) {
    if let Some(inst) = pending.remove(&value).and(view.index.def(value)) {
        view.index.decoder.ids(inst).for_each(|operand| collect(view, operand, pending, chain));
        chain.insts.push(inst.clone());
    } else if !view.is_global(value)
        && !chain.inputs.contains(&value)
        && chain.insts.iter().all(|kept| kept.id != value)
    {
        chain.inputs.push(value);
    }
}

/// What each invocation last computed for `values`, by the interpreter.
pub fn lanes_of(search: &Search, view: &View, values: &[Id]) -> Option<Vec<Vec<Vec<u64>>>> {
    let functions = view.module.functions.iter().enumerate();
    let homes: FxHashMap<Id, usize> = functions.flat_map(|(at, f)| f.insts().map(move |inst| (inst.id, at))).collect();
    let carried = values.iter().filter(|&&value| view.shape(value).is_some());
    let shown: Vec<_> = carried.map(|&value| (Site { function: homes[&value], block: 0, inst: 0 }, value)).collect();
    if shown.is_empty() {
        return Some(Vec::new());
    }
    let (case, port) = locate::showing(view, &shown, true)?;
    let mut contents = port.contents(&case, &search.interpret(&case)?)?;
    // An invocation that never got there takes the focus's values, which are known to be defined.
    for (lanes, &(_, value)) in contents.iter_mut().zip(&shown) {
        lanes.iter_mut().filter(|lane| lane.is_empty()).for_each(|lane| *lane = view.bits(value).unwrap_or_default());
    }
    Some(contents)
}

fn rebuild(view: &View, root: Id, chain: &Chain, form: Form) -> Option<Case> {
    let mut draft = Draft::new(view);
    draft.kept.clear();
    let entry = launch::entry_function(&draft)?;
    let function = view.module.functions.iter().position(|function| function.def.id == entry)?;
    let label = draft.editor.fresh();
    draft.editor.module.functions[function].blocks = vec![Block::new(label)];
    if form.lanes.is_none() {
        launch::run_once(&mut draft);
    }

    let mut code = Vec::new();
    let (carried, others): (Vec<Id>, Vec<Id>) = chain.inputs.iter().partition(|&&value| view.shape(value).is_some());
    let mut renamed = feed(&mut draft, &mut code, function, &carried, form)?;
    for value in others {
        if crate::view::is_data(&view.index, view.index.type_of(value)) {
            renamed.insert(value, draft.constant_of(value));
        } else if view.case.api == Api::Vulkan || view.module.functions[function].params.iter().all(|p| p.id != value) {
            return None;
        }
    }
    for inst in &chain.insts {
        let mut inst = inst.clone();
        inst.ty = form.ty(&mut draft, inst.ty);
        view.index
            .decoder
            .map_ids(&mut inst, |id| renamed.get(&id).copied().unwrap_or_else(|| form.constant(&mut draft, id)));
        code.push(inst);
    }
    let result = Port::open(&mut draft, "result", &[form.shape(view.shape(root)?)], form.lanes.is_some())?;
    result.mark(&mut draft);
    result.store(&mut draft, &mut code, function, 0, renamed.get(&root).copied().unwrap_or(root));
    code.push(Inst::effect(Op::Return, &[]));
    draft.block(function, 0).insts = code;
    Some(draft.finish())
}

/// Loads `values` from a new buffer, and returns the id of each load.
fn feed(
    draft: &mut Draft,
    code: &mut Vec<Inst>,
    function: usize,
    values: &[Id],
    form: Form,
) -> Option<FxHashMap<Id, Id>> {
    let view = draft.view;
    let shapes: Vec<(Scalar, u32)> = values.iter().filter_map(|&value| view.shape(value)).collect();
    if shapes.is_empty() {
        return Some(FxHashMap::default());
    }
    let formed: Vec<_> = shapes.iter().map(|&shape| form.shape(shape)).collect();
    let port = Port::open(draft, "input", &formed, form.lanes.is_some())?;
    let mut loads = FxHashMap::default();
    for (slot, (&value, (scalar, _))) in values.iter().zip(shapes).enumerate() {
        let lanes = form.lanes.map_or_else(|| vec![view.bits(value).unwrap_or_default()], |lanes| lanes[slot].clone());
        port.fill(draft, slot, &lanes.iter().map(|bits| form.bits(scalar, bits)).collect::<Vec<_>>());
        loads.insert(value, port.load(draft, code, function, slot));
    }
    Some(loads)
}

impl Form<'_> {
    fn shape(&self, (scalar, count): (Scalar, u32)) -> (Scalar, u32) {
        let scalar = self.retype.filter(|&(from, _)| from == scalar).map_or(scalar, |(_, to)| to);
        (scalar, if self.component.is_some() { 1 } else { count })
    }

    fn ty(&self, draft: &mut Draft, ty: Id) -> Id {
        let index = &draft.view.index;
        match (index.shape(ty).map(|shape| self.shape(shape)), index.ty(ty)) {
            (formed @ Some(_), _) if formed == index.shape(ty) => ty,
            (Some((scalar, count)), _) => draft.vector(scalar, count),
            // The two results of one instruction.
            (None, Type::Struct { members: members @ [_, _] }) => {
                let formed: Vec<u32> = members.iter().map(|&member| self.ty(draft, Id(member)).0).collect();
                if formed == members { ty } else { draft.editor.ty(Op::TypeStruct, &formed) }
            }
            _ => ty,
        }
    }

    fn bits(&self, scalar: Scalar, components: &[u64]) -> Vec<u64> {
        let chosen = self.component.and_then(|at| components.get(at..=at)).unwrap_or(components);
        chosen.iter().map(|&bits| convert(scalar, self.shape((scalar, 1)).0, bits)).collect()
    }

    /// The same operand in this form, if it is a constant.
    fn constant(&self, draft: &mut Draft, id: Id) -> Id {
        let Some(shape) = draft.view.shape(id).filter(|&shape| self.shape(shape) != shape) else { return id };
        let components = draft.view.components(id);
        components.map_or(id, |bits| draft.vector_constant(self.shape(shape).0, &self.bits(shape.0, &bits)))
    }
}

/// The value of another type that plays the same part: the same number, or the same place at the edge of the range.
fn convert(from: Scalar, to: Scalar, bits: u64) -> u64 {
    if from.width() == to.width() {
        return bits;
    }
    if from.is_float() {
        return to.nearest(from.to_f64(bits));
    }
    let (number, half) = (from.sign_extend(bits), 1i128 << (from.width() - 2));
    let converted = if i128::from(number).abs() < half.min(1 << 30) {
        number as u64
    } else {
        // Keep the top bits, which decide signs and overflows, and the low ones, which tell an edge from its neighbour.
        let top = bits << (64 - from.width()) >> (64 - to.width());
        let fill = if bits & 0x10 == 0 { 0 } else { to.mask() >> from.width().min(to.width() - 1) };
        (top | fill) & !0xf | bits & 0xf
    };
    converted & to.mask()
}
