//! What code that is added to an entry point needs: its size, its built-in inputs, and a buffer to write to.

use dissent_case::{
    Api, Id, Index, Inst, Module, Op, Pipeline, Scalar, Version, Words,
    spirv::{AddressingModel, BuiltIn, Decoration, StorageClass},
};

use crate::{Builder, Value};

/// The module with only the named entry point, and that one's function.
pub(crate) fn isolate(module: &Module, name: &str) -> Option<(Module, Id)> {
    let (position, function) =
        module.entries().enumerate().find_map(|(at, entry)| (entry.name == name).then_some((at, entry.function)))?;
    let mut module = module.clone();
    module.entry_points = vec![module.entry_points.swap_remove(position)];
    module.execution_modes.retain(|mode| mode.arg(0) == function);
    Some((module, function))
}

/// The value of a scalar constant as `pipeline` specializes it.
pub(crate) fn specialized(index: &Index, pipeline: &Pipeline, id: Id) -> Option<u64> {
    let spec_id = index.decoration_word(id, Decoration::SpecId);
    let given = pipeline.specialization.iter().find(|given| Some(given.spec_id) == spec_id);
    given.map(|given| given.bits).or_else(|| index.default_bits(id))
}

pub(crate) fn is_builtin(index: &Index, id: Id, builtin: BuiltIn) -> bool {
    index.decoration_word(id, Decoration::BuiltIn) == Some(builtin as u32)
}

/// A binding number in set 0 that no variable has.
pub(crate) fn free_binding(index: &Index) -> u32 {
    let taken = index.module.globals.iter().filter_map(|inst| index.decoration_word(inst.id, Decoration::Binding));
    taken.max().map_or(0, |last| last.saturating_add(1))
}

/// An array of scalars in a buffer.
#[derive(Clone, Copy)]
pub(crate) struct ScalarBuffer {
    pub base: Id,
    pub scalar: Scalar,
    class: StorageClass,
}

impl Builder<'_> {
    /// Loads a built-in input. Integers come as unsigned 32-bit components.
    pub fn builtin(&mut self, api: Api, builtin: BuiltIn, count: u32) -> Value {
        let index = self.index;
        let declared = self.builtins.get(&builtin).copied().or_else(|| {
            let mut variables = index.module.globals.iter().filter(|inst| inst.op == Op::Variable);
            let variable = variables.find(|inst| is_builtin(index, inst.id, builtin))?.id;
            Some((variable, index.scalar(index.pointer(variable)?.1)?))
        });
        let (variable, scalar) = declared.unwrap_or_else(|| {
            let wide = self.module.memory_model.iter().any(|inst| inst.word(0) == AddressingModel::Physical64 as u32);
            let scalar = match builtin {
                BuiltIn::FragCoord => Scalar::F32,
                _ if api == Api::OpenCl && count == 3 && wide => Scalar::U64,
                _ => Scalar::U32,
            };
            if scalar == Scalar::U64 {
                self.capability(dissent_case::Capability::Int64);
            }
            let ty = self.vector(scalar, count);
            let variable = self.variable(StorageClass::Input, ty);
            self.decorate(variable, Decoration::BuiltIn, &[builtin as u32]);
            (variable, scalar)
        });
        self.builtins.insert(builtin, (variable, scalar));
        self.list_in_interface(variable);
        let loaded = self.shaped(Op::Load, scalar, count, &[variable.0]);
        if scalar.is_float() { loaded } else { self.resize(Scalar::U32, loaded) }
    }

    pub(crate) fn list_in_interface(&mut self, variable: Id) {
        for entry in &mut self.module.entry_points {
            if !entry.args[entry.string_end(2)..].contains(&variable.0) {
                entry.args.push(variable.0);
            }
        }
    }

    /// The invocation's number in its dispatch: workgroups in x, y, z order, times their size, plus the local index.
    /// A kernel asks for its size; a shader is given it.
    pub(crate) fn invocation_number(&mut self, api: Api, size: Option<[u32; 3]>) -> Value {
        let size = match size {
            Some(size) => self.literal(Scalar::U32, &size.map(u64::from)),
            None => self.builtin(api, BuiltIn::WorkgroupSize, 3),
        };
        let groups = self.builtin(api, BuiltIn::NumWorkgroups, 3);
        let group = self.builtin(api, BuiltIn::WorkgroupId, 3);
        let local = self.builtin(api, BuiltIn::LocalInvocationId, 3);
        let mut number = self.component(group, 2);
        let digits = [(groups, group, 1), (groups, group, 0), (size, local, 2), (size, local, 1), (size, local, 0)];
        for (bases, digits, axis) in digits {
            let (base, digit) = (self.component(bases, axis), self.component(digits, axis));
            let shifted = self.binary(Op::IMul, number, base);
            number = self.binary(Op::IAdd, shifted, digit);
        }
        number
    }

    /// Declares a storage buffer in set 0.
    pub(crate) fn storage_buffer(&mut self, scalar: Scalar, binding: u32) -> ScalarBuffer {
        let (class, block) = if self.module.version >= Version(1, 3) {
            (StorageClass::StorageBuffer, Decoration::Block)
        } else {
            (StorageClass::Uniform, Decoration::BufferBlock)
        };
        let element = self.scalar(scalar);
        let array = self.distinct(Op::TypeRuntimeArray, Id::NONE, &[element.0]);
        let ty = self.distinct(Op::TypeStruct, Id::NONE, &[array.0]);
        let base = self.variable(class, ty);
        self.decorate(array, Decoration::ArrayStride, &[scalar.bytes() as u32]);
        self.decorate_member(ty, 0, Decoration::Offset, &[0]);
        self.decorate(ty, block, &[]);
        self.decorate(base, Decoration::DescriptorSet, &[0]);
        self.decorate(base, Decoration::Binding, &[binding]);
        ScalarBuffer { base, scalar, class }
    }

    /// Gives a function one more parameter. Its callers are not changed.
    pub(crate) fn add_parameter(&mut self, function: Id, ty: Id) -> Option<Id> {
        let id = self.fresh();
        let at = self.module.functions.iter().position(|candidate| candidate.def.id == function)?;
        let function = &mut self.module.functions[at];
        function.params.push(Inst::new(Op::FunctionParameter, ty, id, &[]));
        let params = function.params.iter().map(|param| param.ty.0);
        let signature: Words = [function.def.ty.0].into_iter().chain(params).collect();
        let signature = self.ty(Op::TypeFunction, &signature);
        *self.module.functions[at].def.args.get_mut(1)? = signature.0;
        Some(id)
    }

    /// Gives a kernel a global buffer as its last argument.
    pub(crate) fn kernel_buffer(&mut self, scalar: Scalar, function: Id) -> Option<ScalarBuffer> {
        let class = StorageClass::CrossWorkgroup;
        let element = self.scalar(scalar);
        let ty = self.pointer(class, element);
        // `kernel_arg_type` strings list the old arguments, and the SPIR-V translator reads them.
        for string in self.module.debug.iter_mut().filter(|inst| inst.op == Op::String) {
            if string.string(0).0.starts_with("kernel_arg_type") {
                *string = Inst::new(Op::String, Id::NONE, string.id, &[]).with_string("");
            }
        }
        Some(ScalarBuffer { base: self.add_parameter(function, ty)?, scalar, class })
    }

    pub(crate) fn element_pointer(&mut self, buffer: ScalarBuffer, position: Value) -> Id {
        let element = self.scalar(buffer.scalar);
        let ty = self.pointer(buffer.class, element);
        if buffer.class == StorageClass::CrossWorkgroup {
            return self.emit(Op::InBoundsPtrAccessChain, ty, &[buffer.base, position.id]);
        }
        let zero = self.uint(0);
        self.emit(Op::AccessChain, ty, &[buffer.base, zero, position.id])
    }
}
