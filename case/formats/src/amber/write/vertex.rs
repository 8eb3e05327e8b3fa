//! The vertex shader that carries a pipeline's varyings across Amber's rectangle.

use dissent_case::{
    Block, Capability, Editor, Function, Id, Inst, Module, Op, Scalar, Varying, Version,
    spirv::{AddressingModel, BuiltIn, Decoration, ExecutionModel, MemoryModel, StorageClass},
};

struct Shader {
    editor: Editor,
    block: Block,
}

pub fn module(varyings: &[Varying]) -> Module {
    let mut editor = Editor::new(Module::new(Version(1, 0)));
    editor.capability(Capability::Shader);
    let model = [AddressingModel::Logical as u32, MemoryModel::GLSL450 as u32];
    editor.module.memory_model.push(Inst::effect(Op::MemoryModel, &model));
    let main = editor.fresh();
    editor
        .module
        .entry_points
        .push(Inst::effect(Op::EntryPoint, &[ExecutionModel::Vertex as u32, main.0]).with_string("main"));

    let (float, vector) = (editor.scalar(Scalar::F32), editor.vector(Scalar::F32, 4));
    let input = editor.variable(StorageClass::Input, vector);
    editor.decorate(input, Decoration::Location, &[0]);
    let mut shader = Shader { block: Block::new(editor.fresh()), editor };
    let position = shader.emit(Op::Load, vector, &[input.0]);
    shader.output(vector, position, Decoration::BuiltIn, BuiltIn::Position as u32);
    let axes = [0, 1].map(|axis| shader.emit(Op::CompositeExtract, float, &[position.0, axis]));
    varyings.iter().for_each(|varying| shader.varying(varying, axes));

    let Shader { mut editor, mut block } = shader;
    block.insts.push(Inst::effect(Op::Return, &[]));
    let void = editor.ty(Op::TypeVoid, &[]);
    let def = Inst::new(Op::Function, void, main, &[0, editor.ty(Op::TypeFunction, &[void.0]).0]);
    editor.module.functions.push(Function { def, params: Vec::new(), blocks: vec![block] });
    editor.module
}

impl Shader {
    fn emit(&mut self, op: Op, ty: Id, args: &[u32]) -> Id {
        let id = self.editor.fresh();
        self.block.insts.push(Inst::new(op, ty, id, args));
        id
    }

    fn output(&mut self, ty: Id, value: Id, decoration: Decoration, parameter: u32) {
        let output = self.editor.variable(StorageClass::Output, ty);
        self.editor.decorate(output, decoration, &[parameter]);
        self.block.insts.push(Inst::effect(Op::Store, &[output.0, value.0]));
    }

    fn varying(&mut self, varying: &Varying, axes: [Id; 2]) {
        let (scalar, count) = (varying.scalar, varying.origin.len() as u32);
        let (wide, conversion) = self.editor.allow_stage_output(scalar);
        // The position runs from -1 to 1, so the constant is the value at the centre and each slope is halved.
        let slopes = varying
            .slopes
            .iter()
            .flatten()
            .zip(axes)
            .filter(|(slope, _)| wide == Scalar::F32 && slope.iter().any(|&gain| gain != 0.0));
        let centre = varying.origin.iter().enumerate().map(|(component, &bits)| {
            let gains: f64 = slopes.clone().map(|(slope, _)| f64::from(slope[component]) / 2.0).sum();
            if wide == scalar && gains == 0.0 { bits } else { wide.nearest(scalar.to_f64(bits) + gains) }
        });
        let ty = self.editor.vector(wide, count);
        let mut value = self.editor.vector_constant(wide, &centre.collect::<Vec<_>>());
        for (slope, axis) in slopes {
            let halves: Vec<u64> = slope.iter().map(|&gain| wide.nearest(f64::from(gain) / 2.0)).collect();
            let halves = self.editor.vector_constant(wide, &halves);
            let gain = self.emit(if count == 1 { Op::FMul } else { Op::VectorTimesScalar }, ty, &[halves.0, axis.0]);
            value = self.emit(Op::FAdd, ty, &[value.0, gain.0]);
        }
        let ty = self.editor.vector(scalar, count);
        let value = conversion.map_or(value, |conversion| self.emit(conversion, ty, &[value.0]));
        self.output(ty, value, Decoration::Location, varying.location);
    }
}
