//! The vertex shader that goes with a fragment pipeline.

use crate::{
    Block, Capability, Editor, Function, Id, Inst, Module, Op, Pipeline, Scalar, Varying, Version,
    spirv::{AddressingModel, BuiltIn, Decoration, ExecutionModel, MemoryModel, StorageClass},
};

/// In widths and heights of the attachments, from their top left corner. Vulkan calls this order counter-clockwise.
const CORNERS: [[f64; 2]; 3] = [[0.0, 0.0], [0.0, 2.0], [2.0, 0.0]];

impl Editor {
    /// Declares what a stage output of type `scalar` needs. Returns the type to compute it in, and the conversion from
    /// that: a device may pass 16-bit values between stages without computing in them.
    pub fn allow_stage_output(&mut self, scalar: Scalar) -> (Scalar, Option<Op>) {
        let (wide, conversion) = match scalar {
            Scalar::F16 => (Scalar::F32, Some(Op::FConvert)),
            Scalar::I16 => (Scalar::I32, Some(Op::SConvert)),
            Scalar::U16 => (Scalar::U32, Some(Op::UConvert)),
            _ => (scalar, None),
        };
        if conversion.is_some() {
            self.capability(Capability::StorageInputOutput16);
            self.extension("SPV_KHR_16bit_storage");
        } else if scalar.width() == 64 {
            self.capability(if scalar.is_float() { Capability::Float64 } else { Capability::Int64 });
        }
        (wide, conversion)
    }
}

impl Pipeline {
    /// A vertex shader, `main`, that needs no input: its three vertices make one counter-clockwise triangle over the
    /// whole viewport, and carry the varyings. The scissor cuts it to a step's rectangle.
    pub fn vertex_module(&self) -> Module {
        let mut editor = Editor::new(Module::new(Version(1, 0)));
        editor.capability(Capability::Shader);
        let model = [AddressingModel::Logical as u32, MemoryModel::GLSL450 as u32];
        editor.module.memory_model.push(Inst::effect(Op::MemoryModel, &model));
        let main = editor.fresh();
        let entry = Inst::effect(Op::EntryPoint, &[ExecutionModel::Vertex as u32, main.0]).with_string("main");
        editor.module.entry_points.push(entry);

        let int = editor.scalar(Scalar::I32);
        let input = editor.variable(StorageClass::Input, int);
        editor.decorate(input, Decoration::BuiltIn, &[BuiltIn::VertexIndex as u32]);
        let mut shader = Shader { block: Block::new(editor.fresh()), editor, vertex: Id::NONE };
        shader.vertex = shader.emit(Op::Load, int, &[input.0]);

        let position =
            CORNERS.map(|[x, y]| [2.0 * x - 1.0, 2.0 * y - 1.0, 0.0, 1.0].map(|c| Scalar::F32.nearest(c)).to_vec());
        let output = shader.output(Scalar::F32, position);
        shader.editor.decorate(output, Decoration::BuiltIn, &[BuiltIn::Position as u32]);
        for varying in &self.varyings {
            let output = shader.output(varying.scalar, CORNERS.map(|corner| value_at(varying, corner)));
            shader.editor.decorate(output, Decoration::Location, &[varying.location]);
        }

        let Shader { mut editor, mut block, .. } = shader;
        block.insts.push(Inst::effect(Op::Return, &[]));
        let void = editor.ty(Op::TypeVoid, &[]);
        let def = Inst::new(Op::Function, void, main, &[0, editor.ty(Op::TypeFunction, &[void.0]).0]);
        editor.module.functions.push(Function { def, params: Vec::new(), blocks: vec![block] });
        editor.module
    }
}

/// The first corner is the provoking vertex, so a flat input gets the origin.
fn value_at(varying: &Varying, [x, y]: [f64; 2]) -> Vec<u64> {
    let Some([across, down]) = varying.slopes.as_ref().filter(|_| x + y > 0.0) else { return varying.origin.clone() };
    let components = varying.origin.iter().zip(across.iter().zip(down));
    let value = |(&bits, (&across, &down))| varying.scalar.to_f64(bits) + x * f64::from(across) + y * f64::from(down);
    components.map(|component| varying.scalar.nearest(value(component))).collect()
}

struct Shader {
    editor: Editor,
    block: Block,
    vertex: Id,
}

impl Shader {
    fn emit(&mut self, op: Op, ty: Id, args: &[u32]) -> Id {
        let id = self.editor.fresh();
        self.block.insts.push(Inst::new(op, ty, id, args));
        id
    }

    /// Declares an output, and stores the vertex's value in it.
    fn output(&mut self, scalar: Scalar, values: [Vec<u64>; 3]) -> Id {
        let (wide, conversion) = self.editor.allow_stage_output(scalar);
        let count = values[0].len() as u32;
        let [first, second, third] = values.map(|mut components| {
            if conversion.is_some() {
                components.iter_mut().for_each(|bits| *bits = wide.nearest(scalar.to_f64(*bits)));
            }
            self.editor.vector_constant(wide, &components)
        });
        let ty = self.editor.vector(wide, count);
        let mut value = first;
        for (vertex, other) in [(1, second), (2, third)].into_iter().filter(|&(_, other)| other != first) {
            let (boolean, number) = (self.editor.scalar(Scalar::Bool), self.editor.constant(Scalar::I32, vertex));
            let mut condition = self.emit(Op::IEqual, boolean, &[self.vertex.0, number.0]);
            if count > 1 {
                let booleans = self.editor.vector(Scalar::Bool, count);
                condition = self.emit(Op::CompositeConstruct, booleans, &vec![condition.0; count as usize]);
            }
            value = self.emit(Op::Select, ty, &[condition.0, other.0, value.0]);
        }
        let ty = self.editor.vector(scalar, count);
        if let Some(conversion) = conversion {
            value = self.emit(conversion, ty, &[value.0]);
        }
        let output = self.editor.variable(StorageClass::Output, ty);
        self.block.insts.push(Inst::effect(Op::Store, &[output.0, value.0]));
        output
    }
}
