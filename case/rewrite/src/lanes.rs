//! Makes a case also write down which subgroup and lane each invocation had.

use dissent_case::{
    Api, Argument, Binding, BufferView, Capability, Case, Descriptor, Index, LaneMap, Module, ModuleId, Op, Outputs,
    PipelineId, ResourceId, ResourceKind, Scalar, Step, Version, spirv::BuiltIn,
};

use crate::{
    Builder,
    entry::{free_binding, isolate},
};

/// The most invocations of one step that are recorded.
const MAX_INVOCATIONS: u64 = 1 << 20;
const UNWRITTEN: u32 = u32::MAX;

pub struct Recording {
    /// The same case, with one more resource for each dispatch or kernel run, after its own.
    pub case: Case,
    logs: Vec<Log>,
}

/// One word for each invocation of a step: its subgroup in the high half and its lane in the low half.
struct Log {
    pipeline: PipelineId,
    resource: ResourceId,
    workgroup_invocations: usize,
}

/// `None` for a case without compute pipelines or kernels, or with one that cannot record.
pub fn record_lanes(original: &Case) -> Option<Recording> {
    let (mut case, mut logs) = (original.clone(), Vec::new());
    for (position, pipeline) in original.pipelines.iter().enumerate() {
        let id = PipelineId(position);
        let runs_it = |step: &Step| step.pipeline() == Some(id) && !matches!(step, Step::Draw { .. });
        let steps: Vec<usize> = (0..original.steps.len()).filter(|&step| runs_it(&original.steps[step])).collect();
        if steps.is_empty() {
            continue;
        }
        let (module, _) = isolate(&original[pipeline.module], &pipeline.entry)?;
        let index = Index::new(&module);
        let size = match case.api {
            Api::Vulkan => Some(pipeline.workgroup_size(&index)?),
            Api::OpenCl => None,
        };
        let bound = original.steps.iter().filter_map(Step::inputs).flat_map(|inputs| &inputs.bindings);
        let binding = bound.map(|bound| bound.binding.saturating_add(1)).fold(free_binding(&index), u32::max);
        let probed = add_probe(&index, case.api, size, binding)?;
        if original.pipelines.iter().filter(|other| other.module == pipeline.module).count() == 1 {
            case[pipeline.module] = probed;
        } else {
            case[id].module = ModuleId(case.modules.len());
            case.modules.push(probed);
        }
        for step in steps {
            logs.push(add_log(&mut case, step, size, binding)?);
        }
    }
    (!logs.is_empty()).then_some(Recording { case, logs })
}

fn add_probe(index: &Index, api: Api, size: Option<[u32; 3]>, binding: u32) -> Option<Module> {
    let function = index.module.entries().next()?.function;
    let mut b = Builder::new(index);
    let buffer = match api {
        Api::Vulkan if index.module.version >= Version(1, 3) => {
            b.capability(Capability::GroupNonUniform);
            b.storage_buffer(Scalar::U32, binding)
        }
        Api::OpenCl if !index.module.body().any(|inst| inst.op == Op::FunctionCall && inst.arg(0) == function) => {
            b.kernel_buffer(Scalar::U32, function)?
        }
        _ => return None,
    };
    let subgroup = b.builtin(api, BuiltIn::SubgroupId, 1);
    let lane = b.builtin(api, BuiltIn::SubgroupLocalInvocationId, 1);
    let high = b.with_constant(Op::ShiftLeftLogical, subgroup, 16);
    let word = b.binary(Op::BitwiseOr, high, lane);
    let number = b.invocation_number(api, size);
    let pointer = b.element_pointer(buffer, number);
    b.store(pointer, word.id);
    b.prepend_to(function);
    Some(b.finish())
}

fn add_log(case: &mut Case, step: usize, size: Option<[u32; 3]>, binding: u32) -> Option<Log> {
    let product = |sizes: [u32; 3]| sizes.into_iter().fold(1u64, |all, size| all.saturating_mul(size.into()));
    let resource = ResourceId(case.resources.len());
    let (pipeline, local, all) = match &mut case.steps[step] {
        Step::Dispatch { pipeline, inputs, groups } => {
            let descriptor = Descriptor::Storage(BufferView::whole(resource));
            inputs.bindings.push(Binding { set: 0, binding, element: 0, descriptor });
            (*pipeline, product(size?), product(size?).saturating_mul(product(*groups)))
        }
        Step::Kernel { pipeline, args, range } if (0..3).all(|at| range.global[at].is_multiple_of(range.local[at])) => {
            args.push(Argument::Resource(resource));
            (*pipeline, product(range.local), product(range.global))
        }
        _ => return None,
    };
    if local == 0 || all > MAX_INVOCATIONS {
        return None;
    }
    let mut name = format!("lanes{step}");
    while case.resources.iter().any(|taken| taken.name == name) {
        name.push('_');
    }
    let bytes = UNWRITTEN.to_le_bytes().repeat(all.max(1) as usize);
    case.add_resource(name, ResourceKind::Buffer { element: Scalar::U32 }, bytes);
    Some(Log { pipeline, resource, workgroup_invocations: local as usize })
}

impl Recording {
    /// The mapping of each pipeline in a run of [`Self::case`]. `None` where a pipeline's workgroups differ, or the
    /// record is no mapping: an invocation left no word, or two claim one place.
    pub fn lanes(&self, outputs: &Outputs) -> Option<Vec<(PipelineId, LaneMap)>> {
        let mut maps: Vec<(PipelineId, LaneMap)> = Vec::new();
        for log in &self.logs {
            for workgroup in outputs.get(log.resource.0)?.as_chunks().0.chunks_exact(log.workgroup_invocations) {
                let mut words: Vec<u32> = workgroup.iter().map(|&word| u32::from_le_bytes(word)).collect();
                let map = LaneMap(words.iter().map(|word| (word >> 16, word & 0xffff)).collect());
                words.sort_unstable();
                if words.last() == Some(&UNWRITTEN) || words.windows(2).any(|pair| pair[0] == pair[1]) {
                    return None;
                }
                match maps.iter().find(|(pipeline, _)| *pipeline == log.pipeline) {
                    Some((_, known)) if *known != map => return None,
                    Some(_) => {}
                    None => maps.push((log.pipeline, map)),
                }
            }
        }
        Some(maps)
    }
}
