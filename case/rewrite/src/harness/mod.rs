//! Makes a case of a bare module: seeded inputs, and code that shows what the module computes.

mod data;
mod kernel;
mod observe;
mod shader;
mod stage;
mod survey;

use dissent_case::{
    Api, Block, Capability, Case, Editor, Function, Id, Index, Inst, Module, ModuleId, Op, Pipeline, PipelineId,
    ResourceId, ResourceKind,
    spirv::{ExecutionMode, ExecutionModel},
};
use fastrand::Rng;

use self::{observe::Depth, survey::Survey};
use crate::entry::isolate;

/// The most entry points that get a pipeline; each has a copy of the module.
const MAX_ENTRIES: usize = 64;

#[derive(Debug, thiserror::Error)]
pub enum Error {
    #[error("the module has no compute, fragment or kernel entry point; dissent runs only those")]
    NoEntryPoint,
    #[error("the module has {0} entry points and the limit is {MAX_ENTRIES}; remove some, or write a .case file")]
    TooManyEntryPoints(usize),
    #[error("entry point {0:?} has no workgroup size that can be read off the module; give it a LocalSize")]
    NoWorkgroupSize(String),
    #[error("no input can be made up for {id}, which is {what}; write a .case file that gives it one")]
    NoInput { id: Id, what: &'static str },
    #[error("{0}")]
    PastLimit(String),
    #[error("the case around the module is not valid: {0}")]
    Invalid(#[from] dissent_case::Invalid),
}

/// A case that runs each entry point of `module` on inputs drawn from `seed`. Its notes say what was added.
pub fn harness(mut module: Module, seed: u64) -> Result<Case, Error> {
    module.check().map_err(Error::PastLimit)?;
    let is_kernel = module.declared_capabilities().any(|capability| capability == Capability::Kernel);
    let api = if is_kernel { Api::OpenCl } else { Api::Vulkan };
    let mut harness = Harness { case: Case { api, ..Case::default() }, rng: Rng::with_seed(seed) };
    harness.note(format!("A harness around a bare module, with inputs from seed {seed}."));
    if module.entry_points.is_empty() && module.body().next().is_some() {
        module = with_entry_point(module, api);
        harness.note("Added an entry point, as the module has none.".to_owned());
    }
    let models = [ExecutionModel::GLCompute, ExecutionModel::Fragment, ExecutionModel::Kernel];
    let entries: Vec<_> = module.entries().filter_map(|entry| Some((entry.name, entry.model?))).collect();
    let entries: Vec<_> = entries.into_iter().filter(|(_, model)| models.contains(model)).collect();
    match entries.len() {
        0 => return Err(Error::NoEntryPoint),
        count if count > MAX_ENTRIES => return Err(Error::TooManyEntryPoints(count)),
        _ => {}
    }
    for (name, model) in &entries {
        harness.entry(&module, name, *model)?;
    }
    harness.case.check()?;
    Ok(harness.case)
}

fn with_entry_point(module: Module, api: Api) -> Module {
    let mut editor = Editor::new(module);
    let void = editor.ty(Op::TypeVoid, &[]);
    let (signature, id, label) = (editor.ty(Op::TypeFunction, &[void.0]), editor.fresh(), editor.fresh());
    let mut module = editor.module;
    let blocks = vec![Block { label, insts: vec![Inst::effect(Op::Return, &[])] }];
    module.functions.push(Function {
        def: Inst::new(Op::Function, void, id, &[0, signature.0]),
        params: Vec::new(),
        blocks,
    });
    let model = if api == Api::OpenCl { ExecutionModel::Kernel } else { ExecutionModel::GLCompute };
    module.entry_points.push(Inst::effect(Op::EntryPoint, &[model as u32, id.0]).with_string("harness"));
    if api == Api::Vulkan {
        module.execution_modes.push(Inst::effect(Op::ExecutionMode, &[id.0, ExecutionMode::LocalSize as u32, 1, 1, 1]));
    }
    module
}

struct Harness {
    case: Case,
    rng: Rng,
}

/// How many invocations an entry point gets. A draw is one workgroup of pixels.
#[derive(Clone, Copy)]
struct Launch {
    model: ExecutionModel,
    local: [u32; 3],
    groups: [u32; 3],
}

impl Launch {
    fn global(self) -> [u32; 3] {
        [0, 1, 2].map(|axis| self.local[axis] * self.groups[axis])
    }

    fn invocations(self) -> u32 {
        self.global().iter().product()
    }
}

impl Harness {
    /// Runs the entry point as it is, where that shows something, and with probes, where they show more.
    fn entry(&mut self, whole: &Module, name: &str, model: ExecutionModel) -> Result<(), Error> {
        let (module, function) = isolate(whole, name).ok_or(Error::NoEntryPoint)?;
        let index = Index::new(&module);
        let survey = Survey::new(&index, &[function]);
        let launch = survey.launch(name, model)?;
        let stands_alone =
            survey.has_outputs() && !survey.reads_unwritten_variables() && survey.racing_pointers(launch).is_empty();
        if stands_alone {
            self.run(&survey, launch, module.clone(), name, Vec::new())?;
            if !survey.insts().any(observe::is_gather_or_group) {
                return Ok(());
            }
            self.note(format!("{name} runs twice: as it is, and with each gather and group operation written out."));
        }
        let mut roots = vec![function];
        if !stands_alone {
            roots.extend(observe::uncalled_functions(&index, whole));
        }
        let survey = Survey::new(&index, &roots);
        let launch = survey.launch(name, model)?;
        let depth = if stands_alone { Depth::GathersAndGroups } else { Depth::Everything };
        for observation in self.observe(&survey, &roots, launch, depth) {
            let buffers = self.probe_buffers(&index, launch, &observation);
            self.run(&survey, launch, observation.module, name, buffers)?;
        }
        Ok(())
    }

    /// `added` are the buffers of the probes, with their bindings in set 0; a kernel takes them last.
    fn run(
        &mut self,
        survey: &Survey,
        launch: Launch,
        module: Module,
        name: &str,
        added: Vec<(u32, ResourceId)>,
    ) -> Result<(), Error> {
        let pipeline = PipelineId(self.case.pipelines.len());
        self.case.pipelines.push(Pipeline::new(ModuleId(self.case.modules.len()), name));
        self.case.modules.push(module);
        let step = match self.case.api {
            Api::Vulkan => self.shader_step(survey, launch, pipeline, &added)?,
            Api::OpenCl => self.kernel_step(survey, launch, pipeline, &added)?,
        };
        self.case.steps.push(step);
        Ok(())
    }

    fn note(&mut self, text: String) {
        // Names come from the module, and a note is one line.
        let line = text.replace(char::is_control, " ");
        if !self.case.notes.contains(&line) {
            self.case.notes.push(line);
        }
    }

    /// Adds a resource under a free name that is made from `wish`.
    fn resource(&mut self, wish: &str, kind: ResourceKind, bytes: Vec<u8>) -> ResourceId {
        let mut name: String = wish.chars().filter(|c| c.is_ascii_alphanumeric() || *c == '_').take(40).collect();
        while name.is_empty() || self.case.resources.iter().any(|taken| taken.name == name) {
            name = format!("{name}_{}", self.case.resources.len());
        }
        self.case.add_resource(name, kind, bytes)
    }
}
