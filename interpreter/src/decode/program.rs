//! A decoded pipeline.

use std::rc::Rc;

use dissent_case::{
    Api, Case, Device, Id, Index, Inst, Op, PipelineId, Scalar, Type, feature,
    spirv::{
        AddressingModel, BuiltIn, Decoration, ExecutionMode, ExecutionModel, FunctionParameterAttribute, MemoryModel,
        StorageClass,
    },
};
use rustc_hash::FxHashMap;

use super::{Decoder, Global, Layout, Leaf, Types, usage};
use crate::{
    Purpose, Result,
    control::{self, Function, Promise},
    float::Rules,
    machine::Machine,
    memory::{Region, StoreId},
    registers::{Operand, Registers},
    stop::Fault,
};

pub struct Program {
    pub entry: Rc<Function>,
    pub parameters: Vec<Parameter>,
    pub globals: Vec<Global>,
    /// Those of descriptors and arguments are empty until a step binds them.
    pub regions: Vec<Region>,
    pub store_sizes: [u32; StoreId::FIXED],
    /// The first registers, in one lane.
    pub constants: Registers,
    pub register_count: u32,
    /// Where the module states one.
    pub workgroup_size: Option<[u32; 3]>,
    /// The size that a kernel asks for.
    pub subgroup_size: Option<u32>,
    /// `None` if no instruction asks which invocations run together.
    pub promise: Option<Promise>,
    pub reconvergence_points: u32,
    pub has_hidden_order: bool,
    pub is_example: bool,
    pub floats: Rules,
    /// For each output variable of a fragment shader, the value that the code stores to it last.
    pub last_stores: FxHashMap<Id, Id>,
}

/// A kernel's parameter.
pub struct Parameter {
    pub operand: Operand,
    /// For what it points to, or stands for.
    pub region: u32,
    /// The scalars of a parameter that is no pointer or handle.
    pub leaves: Option<Vec<Leaf>>,
}

impl Program {
    /// Takes fuel from `m`, and records specialization constants in its trace.
    pub fn new(case: &Case, id: PipelineId, device: &Device, purpose: Purpose, m: &mut Machine) -> Result<Self> {
        let (pipeline, module) = (&case[id], &case[case[id].module]);
        m.spend(module.bound.into())?;
        let index = Index::new(module);
        let suits = |model| match case.api {
            Api::Vulkan => matches!(model, Some(ExecutionModel::GLCompute | ExecutionModel::Fragment)),
            Api::OpenCl => model == Some(ExecutionModel::Kernel),
        };
        let entry = module.entries().find(|entry| entry.name == pipeline.entry && suits(entry.model));
        let entry = entry.ok_or_else(|| Fault::malformed("the entry point is missing"))?;
        let functions = usage::reachable(&index, entry.function);
        let [addressing, memory_model] = [0, 1].map(|at| module.memory_model.first().map_or(0, |inst| inst.word(at)));
        let pointer = if addressing == AddressingModel::Physical32 as u32 { Scalar::U32 } else { Scalar::U64 };
        let mut d = Decoder {
            index: &index,
            device,
            api: case.api,
            floats: Rules::new(&index, entry.function, device, purpose == Purpose::Example),
            types: Types::new(case.api, pointer),
            is_fragment: entry.model == Some(ExecutionModel::Fragment),
            has_vulkan_memory_model: memory_model == MemoryModel::Vulkan as u32,
            has_signed_remainders: case.api == Api::OpenCl || case.requires.features.contains(feature::MAINTENANCE_8),
            needs_convergence: false,
            has_hidden_order: false,
            functions: control::Functions::default(),
            is_example: purpose == Purpose::Example,
            traced: (purpose == Purpose::Trace).then_some(pipeline.module),
            usage: usage::Usage::new(&index, &functions),
            values: Default::default(),
            promoted: Default::default(),
            pointees: Default::default(),
            registers: 0,
            constants: Machine { regs: Registers::new(0, 1), active: vec![0], fuel: m.fuel, ..Machine::default() },
            constant_registers: 0,
            store_sizes: [0; StoreId::FIXED],
            has_workgroup_blocks: false,
            globals: Vec::new(),
        };
        d.values.reserve(module.bound.min(1 << 14) as usize);
        d.constants.trace = std::mem::take(&mut m.trace);
        let is_workgroup_block = |inst: &Inst| {
            let shared = index.pointer(inst.id).filter(|(class, _)| *class == StorageClass::Workgroup);
            inst.op == Op::Variable && shared.is_some_and(|(_, ty)| d.is_block(ty))
        };
        d.has_workgroup_blocks = module.globals.iter().any(is_workgroup_block);
        d.declare_globals(&pipeline.specialization)?;
        let mut last = Err(Fault::malformed("the entry point has no function"));
        for function in &functions {
            last = control::decode_function(&mut d, function, function.def.id == entry.function);
        }
        let params = functions.last().into_iter().flat_map(|function| &function.params);
        let parameters = params.map(|param| d.parameter(param)).collect::<Result<_>>()?;

        let modes = || module.execution_modes.iter().filter(|inst| inst.arg(0) == entry.function);
        let mode = |mode: ExecutionMode| modes().find(|inst| inst.word(1) == mode as u32);
        let is_subgroup_uniform = mode(ExecutionMode::SubgroupUniformControlFlowKHR).is_some();
        let promise = if mode(ExecutionMode::MaximallyReconvergesKHR).is_some() || (is_subgroup_uniform && d.is_example)
        {
            Promise::Maximal
        } else if d.is_fragment || is_subgroup_uniform {
            Promise::SubgroupUniform
        } else {
            Promise::WorkgroupUniform
        };
        let workgroup_size = d.workgroup_size(mode(ExecutionMode::LocalSize), mode(ExecutionMode::LocalSizeId));
        let outputs = functions.iter().filter(|_| d.is_fragment).flat_map(|function| function.body());
        let stores = outputs.filter(|inst| inst.op == Op::Store);
        (m.fuel, m.trace) = (d.constants.fuel, d.constants.trace);
        Ok(Self {
            entry: last?,
            parameters,
            globals: d.globals,
            regions: d.constants.memory.regions,
            store_sizes: d.store_sizes,
            constants: d.constants.regs,
            register_count: d.registers,
            workgroup_size,
            subgroup_size: mode(ExecutionMode::SubgroupSize).map(|inst| inst.word(2)),
            promise: d.needs_convergence.then_some(promise),
            reconvergence_points: d.functions.points,
            has_hidden_order: d.has_hidden_order,
            is_example: d.is_example,
            floats: d.floats,
            last_stores: stores.map(|inst| (inst.arg(0), inst.arg(1))).collect(),
        })
    }
}

impl Decoder<'_> {
    /// A constant that is decorated `WorkgroupSize` overrides the execution modes.
    fn workgroup_size(&self, literals: Option<&Inst>, ids: Option<&Inst>) -> Option<[u32; 3]> {
        let is_size = |inst: &&Inst| {
            inst.op != Op::Variable
                && self.index.decoration_word(inst.id, Decoration::BuiltIn) == Some(BuiltIn::WorkgroupSize as u32)
        };
        let sizes: Vec<u64> = match (self.index.module.globals.iter().find(is_size), ids) {
            (Some(constant), _) => self.constant_components(constant.id)?,
            (None, Some(ids)) => (2..5).map(|at| self.constant_bits(ids.arg(at))).collect::<Option<_>>()?,
            (None, None) => literals?.args.iter().skip(2).map(|&size| size.into()).collect(),
        };
        Some(<[u64; 3]>::try_from(sizes).ok()?.map(|size| size.try_into().unwrap_or(u32::MAX)))
    }

    fn parameter(&mut self, param: &Inst) -> Result<Parameter> {
        let mut region = Region::empty(StorageClass::UniformConstant);
        let mut leaves = None;
        match self.index.ty(param.ty) {
            Type::Pointer { class, .. } => {
                let is_constant = class == StorageClass::UniformConstant
                    || self.has_attribute(param.id, FunctionParameterAttribute::NoWrite)
                    || self.has_attribute(param.id, FunctionParameterAttribute::NoReadWrite);
                let is_restricted = self.has_attribute(param.id, FunctionParameterAttribute::NoAlias)
                    || self.index.is_decorated(param.id, Decoration::Restrict);
                region.exclusive_to = is_restricted.then_some(param.id);
                (region.class, region.read_only) = (class, is_constant.then_some("a read-only argument is written"));
            }
            Type::Image(image) if image.access == Some(0) => region.read_only = Some("a read-only image is written"),
            Type::Image(_) | Type::Sampler => {}
            _ => leaves = Some(self.leaves(Layout::new(param.ty, false, false))?),
        }
        Ok(Parameter { operand: self.operand(param.id)?, region: self.constants.memory.add_region(region), leaves })
    }

    pub fn has_attribute(&self, param: Id, attribute: FunctionParameterAttribute) -> bool {
        self.index.decorations(param, Decoration::FuncParamAttr).any(|words| words == [attribute as u32])
    }
}
