//! Passes over what is run: the steps, and how many invocations each has.

use dissent_case::{
    Case, Id, Inst, Module, ModuleId, NdRange, Op, Rect, Step,
    spirv::{BuiltIn, Decoration, ExecutionMode, ExecutionModel},
};

use crate::{draft::Draft, search::Search};

pub fn invocations(case: &Case, step: &Step) -> u64 {
    let product = |sizes: [u32; 3]| sizes.into_iter().map(u64::from).product::<u64>();
    match step {
        Step::Dispatch { pipeline, groups, .. } => product(*groups) * case.workgroup_size(*pipeline).map_or(1, product),
        // A pixel costs more than a compute invocation, so that a plain dispatch is preferred.
        Step::Draw { rect, .. } => product([rect.width, rect.height, 2]),
        Step::Kernel { range, .. } => product(range.global),
        Step::Copy { .. } => 0,
    }
}

/// A box that holds the position of every invocation of the draft's only step, helpers included.
pub fn grid(draft: &Draft) -> Option<[u32; 3]> {
    Some(match draft.case.steps.first()? {
        Step::Dispatch { pipeline, groups, .. } => {
            let size = draft.view.case.workgroup_size(*pipeline).unwrap_or([1; 3]);
            [0, 1, 2].map(|axis| size[axis].saturating_mul(groups[axis]))
        }
        Step::Draw { rect: Rect { width: 1, height: 1, .. }, .. } => [1; 3],
        Step::Draw { rect, .. } => {
            [(rect.x + rect.width).next_multiple_of(2), (rect.y + rect.height).next_multiple_of(2), 1]
        }
        Step::Kernel { range: NdRange { global: [1, 1, 1], .. }, .. } => [1; 3],
        Step::Kernel { range, .. } => [0, 1, 2].map(|axis| range.global[axis].saturating_add(range.offset[axis])),
        Step::Copy { .. } => return None,
    })
}

pub fn entry_function(draft: &Draft) -> Option<Id> {
    let pipeline = &draft.case[draft.case.steps.first()?.pipeline()?];
    draft.editor.module.entries().find(|entry| entry.name == pipeline.entry).map(|entry| entry.function)
}

/// Leaves one invocation of the draft's only step.
pub fn run_once(draft: &mut Draft) {
    let invocation = draft.view.focus.map_or(0, |writer| writer.invocation);
    match &mut draft.case.steps[0] {
        Step::Dispatch { groups, .. } => *groups = [1; 3],
        Step::Draw { rect, .. } => *rect = pixel(*rect, invocation),
        Step::Kernel { range, .. } => *range = NdRange { dimensions: 1, global: [1; 3], local: [1; 3], offset: [0; 3] },
        Step::Copy { .. } => {}
    }
    resize_workgroup(draft, [1; 3]);
}

fn pixel(rect: Rect, invocation: u32) -> Rect {
    Rect { x: rect.x + invocation % rect.width.max(1), y: rect.y + invocation / rect.width.max(1), width: 1, height: 1 }
}

/// States the size as a plain `LocalSize`, where the module stated one.
fn resize_workgroup(draft: &mut Draft, size: [u32; 3]) {
    let module = &mut draft.editor.module;
    let sizing = [Decoration::BuiltIn as u32, BuiltIn::WorkgroupSize as u32];
    let is_compute = matches!(draft.case.steps[0], Step::Dispatch { .. });
    module.annotations.retain(|inst| !is_compute || inst.args.get(1..) != Some(&sizing));
    let stated = module.execution_modes.len();
    let modes = [ExecutionMode::LocalSize as u32, ExecutionMode::LocalSizeId as u32];
    module.execution_modes.retain(|mode| !modes.contains(&mode.word(1)));
    if is_compute || module.execution_modes.len() < stated {
        let functions: Vec<Id> = module.entries().map(|entry| entry.function).collect();
        let mode = |function: Id| Inst::effect(Op::ExecutionMode, &[function.0, modes[0], size[0], size[1], size[2]]);
        module.execution_modes.extend(functions.into_iter().map(mode));
    }
    if size == [1; 3] {
        draft.case.pipelines.iter_mut().for_each(|pipeline| pipeline.full_subgroups = false);
    }
}

/// The cheap big steps: one step, one workgroup, one invocation.
pub fn narrow(search: &mut Search) {
    if let Some(writer) = search.best().focus {
        search.attempt_change(|case| case.steps = vec![case.steps[writer.step as usize].clone()]);
    }
    for position in (0..search.best().case.steps.len()).rev() {
        if search.best().case.steps.len() > 1 {
            search.attempt_change(|case| drop(case.steps.remove(position)));
        }
    }
    search.attempt_change(|case| {
        for step in &mut case.steps {
            match step {
                Step::Dispatch { groups, .. } => *groups = [1; 3],
                Step::Kernel { range, .. } => range.global = range.local,
                Step::Draw { .. } | Step::Copy { .. } => {}
            }
        }
    });
    attempt_draft(search, run_once);
}

fn attempt_draft(search: &mut Search, edit: impl FnOnce(&mut Draft)) -> bool {
    let best = search.best();
    if best.case.steps.len() != 1 || best.case.modules.is_empty() {
        return false;
    }
    let view = best.view(ModuleId(0));
    let mut draft = Draft::new(&view);
    edit(&mut draft);
    search.attempt(draft.finish())
}

/// Halves the workgroup or the rectangle while the bug stays, and drops what the step does not need.
pub fn simplify(search: &mut Search) {
    attempt_draft(search, to_compute);
    search.attempt_change(|case| case.pipelines.iter_mut().for_each(|pipeline| pipeline.full_subgroups = false));
    for axis in (0..3).rev() {
        while attempt_draft(search, |draft| halve(draft, axis)) {}
    }
    if !search.best().case.requires.features.is_empty() {
        search.attempt_change(|case| case.requires.features.clear());
    }
}

fn halve(draft: &mut Draft, axis: usize) {
    match &mut draft.case.steps[0] {
        Step::Dispatch { pipeline, .. } => {
            let mut size = draft.view.case.workgroup_size(*pipeline).unwrap_or([1; 3]);
            size[axis] = size[axis].div_ceil(2);
            resize_workgroup(draft, size);
        }
        Step::Kernel { range, .. } if range.global == range.local => {
            range.local[axis] = range.local[axis].div_ceil(2);
            range.global = range.local;
            let size = range.local;
            resize_workgroup(draft, size);
        }
        Step::Draw { rect, .. } if axis == 0 => rect.width = rect.width.div_ceil(2),
        Step::Draw { rect, .. } if axis == 1 => rect.height = rect.height.div_ceil(2),
        _ => {}
    }
}

/// A fragment shader that uses nothing of its stage reads better as a compute shader.
fn to_compute(draft: &mut Draft) {
    let Step::Draw { pipeline, inputs, .. } = draft.case.steps[0].clone() else { return };
    draft.case.steps[0] = Step::Dispatch { pipeline, inputs, groups: [1; 3] };
    let Module { entry_points, execution_modes, .. } = &mut draft.editor.module;
    entry_points.iter_mut().for_each(|entry| entry.args[0] = ExecutionModel::GLCompute as u32);
    let of_fragments = [ExecutionMode::OriginUpperLeft as u32, ExecutionMode::EarlyFragmentTests as u32];
    execution_modes.retain(|mode| !of_fragments.contains(&mode.word(1)));
    resize_workgroup(draft, [1; 3]);
}
