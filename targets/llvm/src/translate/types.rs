//! The shapes and layouts of types, after specialization.

use dissent_case::{
    Capability, Id, Index, Inst, Op, Pipeline, Type,
    spirv::{Decoration, StorageClass},
};
use rustc_hash::FxHashMap;

use super::{Translator, constant::fixed_bits};
use crate::ir::{PTR, Ty};

/// The most scalars and vectors of one value, and the most components of one vector.
const MAX_LEAVES: u64 = 1 << 16;
const MAX_ALIGNMENT: u64 = crate::program::ALIGNMENT as u64;

/// A type. Its size and alignment are OpenCL C's, which also serve all memory without a declared layout.
#[derive(Clone, Debug, Default)]
pub struct Shape {
    /// For a scalar, vector, pointer, image or sampler.
    pub leaf: Option<Ty>,
    /// For a vector, matrix or array: what it is made of, and how many.
    pub element: Id,
    pub count: u64,
    /// For a structure: each member and its offset.
    pub members: Vec<(Id, u64)>,
    pub is_matrix: bool,
    pub leaves: u64,
    pub size: u64,
    pub align: u64,
}

#[derive(Default)]
pub struct Types {
    shapes: FxHashMap<Id, Shape>,
    unknown: Shape,
    /// The scalar constants whose bits are known before anything runs.
    pub fixed: FxHashMap<Id, u64>,
}

/// How a matrix lies in memory, in bytes.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Strides {
    column: u64,
    component: u64,
}

/// A type in memory.
#[derive(Clone, Copy)]
pub struct Layout {
    pub ty: Id,
    /// Whether decorations say where things lie.
    pub declared: bool,
    pub strides: Option<Strides>,
}

/// A scalar or vector in memory.
pub struct Leaf {
    pub offset: u64,
    pub ty: Ty,
    /// The distance of its components, where they are not adjacent: a column of a row-major matrix.
    pub scattered: Option<u64>,
}

impl Layout {
    pub fn natural(ty: Id) -> Self {
        Self { ty, declared: false, strides: None }
    }
}

impl Types {
    pub fn new(index: &Index, pipeline: &Pipeline) -> Self {
        let mut types = Self::default();
        for inst in &index.module.globals {
            if let Some(shape) = types.declare(index, inst) {
                types.shapes.insert(if inst.id.is_some() { inst.id } else { inst.arg(0) }, shape);
            } else if let Some(bits) = fixed_bits(index, pipeline, &types.fixed, inst) {
                types.fixed.insert(inst.id, bits);
            }
        }
        types
    }

    fn declare(&self, index: &Index, inst: &Inst) -> Option<Shape> {
        let leaf = |ty: Ty| {
            let size = ty.bytes().next_power_of_two();
            Shape { leaf: Some(ty), leaves: 1, size, align: size.min(MAX_ALIGNMENT), ..Shape::default() }
        };
        let repeated = |element: Id, count: u64| {
            let Shape { leaves, size, align, .. } = *self.shapes.get(&element)?;
            let (leaves, size) = (leaves.checked_mul(count)?, size.checked_mul(count).filter(|&size| size < 1 << 40)?);
            Some(Shape { element, count, leaves, size, align, ..Shape::default() })
        };
        let vector = |count: u64| {
            let component = self.shapes.get(&inst.arg(0))?.leaf.filter(|_| (1..=MAX_LEAVES).contains(&count))?;
            Some(Shape { element: inst.arg(0), count, ..leaf(component.times(count as u32)) })
        };
        match inst.op {
            Op::TypeVoid => Some(Shape { size: 1, align: 1, ..Shape::default() }),
            Op::TypeBool | Op::TypeInt | Op::TypeFloat => Some(leaf(Ty::of(index.scalar(inst.id)?))),
            Op::TypePointer | Op::TypeForwardPointer | Op::TypeImage | Op::TypeSampler => Some(leaf(PTR)),
            Op::TypeVector => vector(inst.word(1).into()),
            Op::TypeVectorIdEXT => vector(*self.fixed.get(&inst.arg(1))?),
            Op::TypeMatrix => Some(Shape { is_matrix: true, ..repeated(inst.arg(0), inst.word(1).into())? }),
            Op::TypeArray => repeated(inst.arg(0), *self.fixed.get(&inst.arg(1))?),
            Op::TypeRuntimeArray => repeated(inst.arg(0), 0),
            // The image and its sampler: two addresses.
            Op::TypeSampledImage => repeated(inst.arg(0), 2),
            Op::TypeStruct => {
                let packed = index.is_decorated(inst.id, Decoration::CPacked);
                let mut shape = Shape { align: 1, ..Shape::default() };
                for &member in &inst.args {
                    let inner = self.shapes.get(&Id(member))?;
                    let align = if packed { 1 } else { inner.align };
                    let offset = shape.size.next_multiple_of(align);
                    shape.members.push((Id(member), offset));
                    (shape.size, shape.align) = (offset.checked_add(inner.size)?, shape.align.max(align));
                    shape.leaves = shape.leaves.checked_add(inner.leaves)?;
                }
                Some(Shape { size: shape.size.checked_next_multiple_of(shape.align)?, ..shape })
            }
            _ => None,
        }
    }
}

impl Translator<'_> {
    pub(super) fn shape(&self, ty: Id) -> &Shape {
        self.types.shapes.get(&ty).unwrap_or_else(|| {
            self.refuse(format_args!("type {ty} (Op{})", self.index.def(ty).map_or(Op::Nop, |def| def.op)));
            &self.types.unknown
        })
    }

    pub(super) fn has_declared_layout(&self, class: StorageClass) -> bool {
        use StorageClass::{PhysicalStorageBuffer, PushConstant, StorageBuffer, Uniform, Workgroup};
        let explicit = |capability| capability == Capability::WorkgroupMemoryExplicitLayoutKHR;
        matches!(class, StorageBuffer | Uniform | PushConstant | PhysicalStorageBuffer)
            || (class == Workgroup && self.index.module.declared_capabilities().any(explicit))
    }

    /// The layout of what a pointer points to.
    pub(super) fn pointee(&self, pointer: Id) -> Layout {
        let (class, ty) = self.index.pointer(pointer).unwrap_or((StorageClass::Function, Id::NONE));
        Layout { ty, declared: self.has_declared_layout(class), strides: self.strides.borrow().get(&pointer).copied() }
    }

    /// The offset and layout of a structure's member.
    pub(super) fn member(&self, layout: Layout, position: usize) -> (u64, Layout) {
        let (ty, offset) = self.shape(layout.ty).members.get(position).copied().unwrap_or_default();
        let find = |decoration| {
            self.index.member_decoration(layout.ty, position as u32, decoration).filter(|_| layout.declared)
        };
        let number = |decoration| Some(u64::from(*find(decoration)?.first()?));
        let strides = number(Decoration::MatrixStride).map(|stride| {
            let mut scalar = self.shape(ty);
            while scalar.element.is_some() {
                scalar = self.shape(scalar.element);
            }
            match find(Decoration::RowMajor) {
                Some(_) => Strides { column: scalar.size, component: stride },
                None => Strides { column: stride, component: scalar.size },
            }
        });
        (number(Decoration::Offset).unwrap_or(offset), Layout { ty, strides, ..layout })
    }

    /// The stride and layout of the elements of an array, matrix or vector.
    pub(super) fn element(&self, layout: Layout) -> (u64, Layout) {
        let shape = self.shape(layout.ty);
        let declared = match layout.strides {
            Some(strides) if shape.is_matrix => Some(strides.column),
            Some(strides) if shape.leaf.is_some() => Some(strides.component),
            _ if layout.declared => self.index.decoration_word(layout.ty, Decoration::ArrayStride).map(u64::from),
            _ => None,
        };
        (declared.unwrap_or(self.shape(shape.element).size), Layout { ty: shape.element, ..layout })
    }

    /// The bytes up to the end of the last scalar.
    pub(super) fn extent(&self, layout: Layout) -> u64 {
        let shape = self.shape(layout.ty);
        if !layout.declared || (shape.leaf.is_some() && shape.count == 0) {
            shape.size
        } else if shape.element.is_some() {
            let (stride, element) = self.element(layout);
            stride.saturating_mul(shape.count.saturating_sub(1)).saturating_add(self.extent(element))
        } else {
            let members = (0..shape.members.len()).map(|position| self.member(layout, position));
            members.map(|(offset, member)| offset.saturating_add(self.extent(member))).max().unwrap_or(0)
        }
    }

    pub(super) fn leaves(&self, layout: Layout) -> Vec<Leaf> {
        let mut leaves = Vec::new();
        if self.shape(layout.ty).leaves > MAX_LEAVES {
            self.refuse(format_args!("values of more than {MAX_LEAVES} scalars and vectors"));
        } else {
            self.collect_leaves(layout, 0, &mut leaves);
        }
        leaves
    }

    fn collect_leaves(&self, layout: Layout, offset: u64, leaves: &mut Vec<Leaf>) {
        let shape = self.shape(layout.ty);
        if let Some(ty) = shape.leaf {
            let scattered =
                layout.strides.map(|strides| strides.component).filter(|&stride| stride != ty.scalar().bytes());
            leaves.push(Leaf { offset, ty, scattered });
        } else if shape.element.is_some() && shape.leaves > 0 {
            let (stride, element) = self.element(layout);
            (0..shape.count).for_each(|at| self.collect_leaves(element, offset + at * stride, leaves));
        }
        for position in 0..shape.members.len() {
            let (start, member) = self.member(layout, position);
            self.collect_leaves(member, offset + start, leaves);
        }
    }

    pub(super) fn leaf_types(&self, ty: Id) -> Vec<Ty> {
        self.leaves(Layout::natural(ty)).into_iter().map(|leaf| leaf.ty).collect()
    }

    /// The type inside any number of arrays.
    pub(super) fn innermost(&self, mut ty: Id) -> Id {
        while let Type::Array { element, .. } | Type::RuntimeArray { element } = self.index.ty(ty) {
            ty = element;
        }
        ty
    }
}
