//! Look-up of definitions, types, constants and decorations by id.

use rustc_hash::FxHashMap;

use super::{Decoder, Id, Inst, Module, literal};
use crate::{
    Op, Scalar,
    spirv::{Decoration, Dim, StorageClass},
};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Type<'m> {
    Void,
    Scalar(Scalar),
    /// Either kind of vector. A count that is a specialization constant has its default value.
    Vector {
        component: Id,
        count: u32,
    },
    Matrix {
        column: Id,
        count: u32,
    },
    /// `length` is a constant's id.
    Array {
        element: Id,
        length: Id,
    },
    RuntimeArray {
        element: Id,
    },
    Struct {
        members: &'m [u32],
    },
    Pointer {
        class: StorageClass,
        pointee: Id,
    },
    Function {
        result: Id,
        params: &'m [u32],
    },
    Image(ImageType),
    Sampler,
    SampledImage {
        image: Id,
    },
    /// Any other type, or not a type.
    Other,
}

/// An `OpTypeImage`. `depth`, `sampled`, `format` and `access` are its words.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct ImageType {
    pub sampled_type: Id,
    pub dim: Dim,
    pub depth: u32,
    pub arrayed: bool,
    pub multisampled: bool,
    pub sampled: u32,
    pub format: u32,
    pub access: Option<u32>,
}

/// An index of one module. No look-up panics, whatever the module holds.
pub struct Index<'m> {
    pub module: &'m Module,
    pub decoder: Decoder,
    defs: Vec<Option<&'m Inst>>,
    /// By target and member: each decoration's number and its parameters.
    decorations: FxHashMap<(Id, Option<u32>), Vec<&'m [u32]>>,
}

impl<'m> Index<'m> {
    pub fn new(module: &'m Module) -> Self {
        let mut defs = vec![None; module.bound as usize];
        for inst in module.insts().filter(|inst| inst.id.is_some()) {
            if let Some(def) = defs.get_mut(inst.id.index()) {
                *def = Some(inst);
            }
        }
        Self { module, decoder: Decoder::new(module), defs, decorations: collect_decorations(module) }
    }

    /// The instruction that defines `id`. Labels have none.
    pub fn def(&self, id: Id) -> Option<&'m Inst> {
        *self.defs.get(id.index())?
    }

    /// The type id of a value, or [`Id::NONE`].
    pub fn type_of(&self, value: Id) -> Id {
        self.def(value).map_or(Id::NONE, |inst| inst.ty)
    }

    pub fn ty(&self, id: Id) -> Type<'m> {
        self.def(id).and_then(|inst| self.decode_type(inst)).unwrap_or(Type::Other)
    }

    fn decode_type(&self, inst: &'m Inst) -> Option<Type<'m>> {
        let first = inst.arg(0);
        Some(match inst.op {
            Op::TypeVoid => Type::Void,
            Op::TypeBool | Op::TypeInt | Op::TypeFloat => Type::Scalar(scalar_type(inst)?),
            Op::TypeVector => Type::Vector { component: first, count: inst.word(1) },
            Op::TypeVectorIdEXT => Type::Vector { component: first, count: self.default_bits(inst.arg(1))? as u32 },
            Op::TypeMatrix => Type::Matrix { column: first, count: inst.word(1) },
            Op::TypeArray => Type::Array { element: first, length: inst.arg(1) },
            Op::TypeRuntimeArray => Type::RuntimeArray { element: first },
            Op::TypeStruct => Type::Struct { members: &inst.args },
            Op::TypePointer => Type::Pointer { class: StorageClass::from_u32(first.0)?, pointee: inst.arg(1) },
            Op::TypeFunction => Type::Function { result: first, params: inst.args.get(1..)? },
            Op::TypeImage => Type::Image(ImageType {
                sampled_type: first,
                dim: Dim::from_u32(inst.word(1))?,
                depth: inst.word(2),
                arrayed: inst.word(3) != 0,
                multisampled: inst.word(4) != 0,
                sampled: inst.word(5),
                format: inst.word(6),
                access: inst.args.get(7).copied(),
            }),
            Op::TypeSampler => Type::Sampler,
            Op::TypeSampledImage => Type::SampledImage { image: first },
            _ => return None,
        })
    }

    /// The scalar and component count of a scalar (1) or vector type.
    pub fn shape(&self, ty: Id) -> Option<(Scalar, u32)> {
        match self.ty(ty) {
            Type::Scalar(scalar) => Some((scalar, 1)),
            Type::Vector { component, count } => Some((scalar_type(self.def(component)?)?, count)),
            _ => None,
        }
    }

    /// The scalar of a scalar, vector or matrix type.
    pub fn scalar(&self, ty: Id) -> Option<Scalar> {
        let column = if let Type::Matrix { column, .. } = self.ty(ty) { column } else { ty };
        Some(self.shape(column)?.0)
    }

    /// The type of one member, element, column or component of a composite type.
    pub fn member(&self, ty: Id, position: u32) -> Option<Id> {
        match self.ty(ty) {
            Type::Vector { component: inner, .. }
            | Type::Matrix { column: inner, .. }
            | Type::Array { element: inner, .. }
            | Type::RuntimeArray { element: inner } => Some(inner),
            Type::Struct { members } => members.get(position as usize).copied().map(Id),
            _ => None,
        }
    }

    /// How many members a composite type has, with specialization constants at their defaults.
    pub fn member_count(&self, ty: Id) -> Option<u32> {
        match self.ty(ty) {
            Type::Vector { count, .. } | Type::Matrix { count, .. } => Some(count),
            Type::Array { length, .. } => self.default_bits(length)?.try_into().ok(),
            Type::Struct { members } => Some(members.len() as u32),
            _ => None,
        }
    }

    /// The storage class and pointee type of a pointer value.
    pub fn pointer(&self, value: Id) -> Option<(StorageClass, Id)> {
        if let Type::Pointer { class, pointee } = self.ty(self.type_of(value)) { Some((class, pointee)) } else { None }
    }

    /// The bits of a scalar constant that no specialization can change.
    pub fn constant(&self, id: Id) -> Option<u64> {
        let fixed = matches!(self.def(id)?.op, Op::Constant | Op::ConstantTrue | Op::ConstantFalse | Op::ConstantNull);
        self.default_bits(id).filter(|_| fixed)
    }

    /// The bits of a scalar constant, or the default of a scalar specialization constant.
    pub fn default_bits(&self, id: Id) -> Option<u64> {
        let inst = self.def(id)?;
        let scalar = scalar_type(self.def(inst.ty)?)?;
        match inst.op {
            Op::Constant | Op::SpecConstant => Some(literal(&inst.args) & scalar.mask()),
            Op::ConstantTrue | Op::SpecConstantTrue => Some(1),
            Op::ConstantFalse | Op::SpecConstantFalse | Op::ConstantNull => Some(0),
            _ => None,
        }
    }

    /// The parameters of a decoration on `id`, applied directly or through a group.
    pub fn decoration(&self, id: Id, decoration: Decoration) -> Option<&'m [u32]> {
        self.find((id, None), decoration).next()
    }

    /// The parameters of each use of a decoration that may repeat, such as `FuncParamAttr`.
    pub fn decorations(&self, id: Id, decoration: Decoration) -> impl Iterator<Item = &'m [u32]> {
        self.find((id, None), decoration)
    }

    pub fn member_decoration(&self, ty: Id, member: u32, decoration: Decoration) -> Option<&'m [u32]> {
        self.find((ty, Some(member)), decoration).next()
    }

    /// The first parameter of a decoration on `id`.
    pub fn decoration_word(&self, id: Id, decoration: Decoration) -> Option<u32> {
        self.decoration(id, decoration)?.first().copied()
    }

    pub fn is_decorated(&self, id: Id, decoration: Decoration) -> bool {
        self.decoration(id, decoration).is_some()
    }

    fn find(&self, key: (Id, Option<u32>), decoration: Decoration) -> impl Iterator<Item = &'m [u32]> {
        self.decorations
            .get(&key)
            .into_iter()
            .flatten()
            .filter_map(move |words| words.strip_prefix(&[decoration as u32]))
    }
}

/// A float with an encoding operand, such as bfloat16, is none of our scalars.
fn scalar_type(inst: &Inst) -> Option<Scalar> {
    match (inst.op, inst.args.as_slice()) {
        (Op::TypeBool, _) => Some(Scalar::Bool),
        (Op::TypeInt, &[width, signed]) => Scalar::int(width, signed != 0),
        (Op::TypeFloat, &[width]) => Scalar::float(width),
        _ => None,
    }
}

fn collect_decorations(module: &Module) -> FxHashMap<(Id, Option<u32>), Vec<&[u32]>> {
    let mut all: FxHashMap<_, Vec<&[u32]>> = FxHashMap::default();
    for inst in &module.annotations {
        match (inst.op, inst.args.as_slice()) {
            (Op::Decorate | Op::DecorateId | Op::DecorateString, [target, rest @ ..]) => {
                all.entry((Id(*target), None)).or_default().push(rest);
            }
            (Op::MemberDecorate | Op::MemberDecorateString, [target, member, rest @ ..]) => {
                all.entry((Id(*target), Some(*member))).or_default().push(rest);
            }
            (Op::GroupDecorate | Op::GroupMemberDecorate, [group, targets @ ..]) => {
                let applied = all.get(&(Id(*group), None)).cloned().unwrap_or_default();
                let targets = targets.chunks(if inst.op == Op::GroupDecorate { 1 } else { 2 });
                for target in targets.filter(|target| target[0] != *group) {
                    all.entry((Id(target[0]), target.get(1).copied())).or_default().extend(&applied);
                }
            }
            _ => {}
        }
    }
    all
}
