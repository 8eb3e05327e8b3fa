//! Ends the module with its entry point, and builds the case around it.

use dissent_case::{
    Argument, Capability, Case, Id, Inputs, Inst, ModuleId, NdRange, Op, Pipeline, PipelineId, Rect, Resource,
    ResourceId, Scalar, Step, Words, feature,
    spirv::{AddressingModel, ExecutionMode, ExecutionModel, MemoryModel, SourceLanguage, StorageClass},
};

use crate::{
    builder::Builder,
    dice::Dice,
    plan::{FloatMode, Reconvergence, Stage},
    types::Ty,
};

impl Builder<'_> {
    /// The current frame must be the entry point's, and have ended. `data` fills the inputs.
    pub fn into_case(mut self, mut data: Dice) -> Case {
        // OpenCL C forbids a kernel called `main`.
        let name = if self.plan.is_kernel() { "test" } else { "main" };
        self.declare_tables();
        let (frame, void) = (std::mem::take(&mut self.frame), self.void());
        let parameters = self.interface.arguments.iter().map(|argument| argument.0.clone()).collect();
        let entry = self.add_function(frame, void, 0, parameters);
        self.declare_function_types();
        self.declare_entry_point(entry, name);
        self.declare_invocations(entry);
        self.declare_float_modes(entry);

        // Nothing global uses these. With a plain constant after them, spirv-opt may fold one to a use before its
        // definition, and the validation layers, which specialize with it, would object to every such case.
        self.editor.module.globals.sort_by_key(|inst| inst.op == Op::SpecConstantOp);

        let mut case = Case { api: self.plan.device.api, ..Case::default() };
        self.add_steps(&mut case, &mut data);
        case.pipelines.push(Pipeline {
            specialization: self.interface.specialization,
            full_subgroups: self.plan.full_subgroups,
            varyings: self.interface.varyings,
            ..Pipeline::new(ModuleId(0), name)
        });
        case.modules.push(self.editor.module);
        case.requires = self.requires;
        case
    }

    fn declare_function_types(&mut self) {
        for at in 0..self.editor.module.functions.len() {
            let function = &self.editor.module.functions[at];
            let types: Words = [&function.def].into_iter().chain(&function.params).map(|inst| inst.ty.0).collect();
            self.editor.module.functions[at].def.args[1] = self.editor.ty(Op::TypeFunction, &types).0;
        }
    }

    fn mode(&mut self, op: Op, entry: Id, mode: ExecutionMode, operands: &[u32]) {
        let mut inst = Inst::effect(op, &[entry.0, mode as u32]);
        inst.args.extend_from_slice(operands);
        self.editor.module.execution_modes.push(inst);
    }

    fn declare_entry_point(&mut self, entry: Id, name: &str) {
        let model = match self.plan.stage {
            Stage::Compute => ExecutionModel::GLCompute,
            Stage::Fragment => ExecutionModel::Fragment,
            Stage::Kernel => ExecutionModel::Kernel,
        };
        let memory_model = if self.plan.is_kernel() {
            self.require(Capability::Addresses);
            self.require(Capability::Kernel);
            // Drivers built on the LLVM translator choose their library of built-ins by this, and most modules have it.
            if self.dice.chance(90) {
                self.editor
                    .module
                    .debug
                    .insert(0, Inst::effect(Op::Source, &[SourceLanguage::OpenCL_C as u32, 200_000]));
            }
            [AddressingModel::Physical64 as u32, MemoryModel::OpenCL as u32]
        } else {
            self.require(Capability::Shader);
            [AddressingModel::Logical as u32, MemoryModel::GLSL450 as u32]
        };
        let lists_all = self.since(4);
        let is_listed =
            |class| lists_all || class == StorageClass::Input as u32 || class == StorageClass::Output as u32;
        let module = &mut self.editor.module;
        let mut declaration = Inst::effect(Op::EntryPoint, &[model as u32, entry.0]).with_string(name);
        let variables = module.globals.iter().filter(|inst| inst.op == Op::Variable && is_listed(inst.word(0)));
        declaration.args.extend(variables.map(|variable| variable.id.0));
        module.entry_points.push(declaration);
        module.memory_model.push(Inst::effect(Op::MemoryModel, &memory_model));
    }

    fn declare_invocations(&mut self, entry: Id) {
        let (size, is_unusual) = (self.plan.workgroup, self.dice.chance(30));
        match self.plan.stage {
            Stage::Fragment => self.mode(Op::ExecutionMode, entry, ExecutionMode::OriginUpperLeft, &[]),
            Stage::Compute if is_unusual && self.since(6) && self.has_feature(feature::MAINTENANCE_4) => {
                let ids = size.map(|size| self.uint(size).id.0);
                self.mode(Op::ExecutionModeId, entry, ExecutionMode::LocalSizeId, &ids);
            }
            Stage::Kernel if !is_unusual => {}
            _ => self.mode(Op::ExecutionMode, entry, ExecutionMode::LocalSize, &size),
        }
        if self.plan.subgroups && !self.plan.is_kernel() {
            let is_full = self.plan.full_subgroups;
            self.require_subgroup_size(|lanes| lanes >= 4 && (!is_full || size[0].is_multiple_of(lanes)));
        }
        let (mode, extension) = match self.plan.reconvergence {
            Reconvergence::Workgroup => return,
            Reconvergence::Subgroup => {
                (ExecutionMode::SubgroupUniformControlFlowKHR, "SPV_KHR_subgroup_uniform_control_flow")
            }
            Reconvergence::Maximal => (ExecutionMode::MaximallyReconvergesKHR, "SPV_KHR_maximal_reconvergence"),
        };
        self.editor.extension(extension);
        self.mode(Op::ExecutionMode, entry, mode, &[]);
    }

    fn declare_float_modes(&mut self, entry: Id) {
        let widths: Vec<u32> = self.plan.float_widths().collect();
        match self.plan.float_mode {
            FloatMode::Default | FloatMode::FastMath(None) => {}
            FloatMode::ContractionOff => self.mode(Op::ExecutionMode, entry, ExecutionMode::ContractionOff, &[]),
            FloatMode::Controls(modes) => {
                for mode in modes.into_iter().flatten() {
                    self.require(match mode {
                        ExecutionMode::DenormPreserve => Capability::DenormPreserve,
                        ExecutionMode::DenormFlushToZero => Capability::DenormFlushToZero,
                        ExecutionMode::RoundingModeRTE => Capability::RoundingModeRTE,
                        ExecutionMode::RoundingModeRTZ => Capability::RoundingModeRTZ,
                        _ => Capability::SignedZeroInfNanPreserve,
                    });
                    widths.iter().for_each(|&width| self.mode(Op::ExecutionMode, entry, mode, &[width]));
                }
            }
            FloatMode::FastMath(Some(flags)) => {
                self.require(Capability::FloatControls2);
                for scalar in widths.into_iter().filter_map(Scalar::float) {
                    let operands = [self.type_id(Ty::of(scalar)).0, self.uint(flags.bits()).id.0];
                    self.mode(Op::ExecutionModeId, entry, ExecutionMode::FPFastMathDefault, &operands);
                }
            }
        }
    }

    /// A step that names the resources of the interface.
    fn step(&self, dice: &mut Dice, by_value: Vec<u8>) -> Step {
        let (pipeline, plan) = (PipelineId(0), &self.plan);
        let inputs = |push_constants| Inputs { bindings: self.interface.bindings.clone(), push_constants };
        match plan.stage {
            Stage::Compute => Step::Dispatch { pipeline, inputs: inputs(by_value), groups: plan.groups },
            Stage::Fragment => {
                let rect = Rect { x: 0, y: 0, width: plan.workgroup[0], height: plan.workgroup[1] };
                Step::Draw { pipeline, inputs: inputs(by_value), attachments: self.interface.attachments.clone(), rect }
            }
            Stage::Kernel => {
                let global = [0, 1, 2].map(|axis| plan.workgroup[axis] * plan.groups[axis]);
                let dimensions = global.iter().rposition(|&size| size > 1).unwrap_or(0) as u32 + 1;
                let offset =
                    [0, 1, 2].map(|axis| if axis < dimensions && dice.chance(30) { dice.below(100) } else { 0 });
                let given = |(_, argument): &(Inst, Argument)| match argument {
                    Argument::Value(bytes) if bytes.is_empty() => Argument::Value(by_value.clone()),
                    _ => argument.clone(),
                };
                let args = self.interface.arguments.iter().map(given).collect();
                Step::Kernel { pipeline, args, range: NdRange { dimensions, global, local: plan.workgroup, offset } }
            }
        }
    }

    fn add_steps(&self, case: &mut Case, dice: &mut Dice) {
        let mut contents = self.table_contents(dice);
        let mut ids = vec![ResourceId(0); self.interface.resources.len()];
        for set in 0..self.plan.input_sets as usize {
            let mut content_of = |resource| {
                contents.iter_mut().find(|table| table.0 == resource).map(|table| std::mem::take(&mut table.1[set]))
            };
            for (at, (Resource { name, kind, bytes }, is_per_step)) in self.interface.resources.iter().enumerate() {
                if *is_per_step {
                    let bytes = content_of(Some(ResourceId(at))).unwrap_or_else(|| bytes.clone());
                    ids[at] = case.add_resource(format!("{name}_{set}"), kind.clone(), bytes);
                } else if set == 0 {
                    ids[at] = case.add_resource(name, kind.clone(), bytes.clone());
                }
            }
            let mut step = self.step(dice, content_of(None).unwrap_or_default());
            step.resources_mut().into_iter().for_each(|resource| *resource = ids[resource.0]);
            case.steps.push(step);
        }
    }
}
