//! The types of values, and their declarations.

use dissent_case::{Capability, Id, Op, Scalar, Words};

use crate::{builder::Builder, layout::Layout};

pub const MAX_COMPONENTS: usize = 16;
/// Reading a whole aggregate into the checksum costs a few instructions for each leaf.
const MAX_LEAVES: u32 = 10;
const MAX_AGGREGATES: usize = 8;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Ty {
    pub scalar: Scalar,
    /// The components of a vector, or the rows of a matrix.
    pub count: u8,
    pub form: Form,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Form {
    /// A scalar or a vector.
    Plain,
    Matrix {
        columns: u8,
    },
    /// A position in [`Types::aggregates`].
    Aggregate(u16),
}

#[derive(Clone)]
pub enum Members {
    Array(Ty, u32),
    Struct { members: Vec<Ty>, packed: bool },
}

#[derive(Default)]
pub struct Types {
    plain: [[Id; MAX_COMPONENTS + 1]; Scalar::ALL.len()],
    aggregates: Vec<(Id, Members)>,
    /// The decorated copies of aggregates that buffers hold.
    pub laid_out: Vec<(Ty, Layout, Id)>,
}

impl Ty {
    pub const BOOL: Self = Self::of(Scalar::Bool);
    pub const U32: Self = Self::of(Scalar::U32);
    pub const F32: Self = Self::of(Scalar::F32);

    pub const fn of(scalar: Scalar) -> Self {
        Self::vector(scalar, 1)
    }

    pub const fn vector(scalar: Scalar, count: u8) -> Self {
        Self { scalar, count, form: Form::Plain }
    }

    pub const fn matrix(scalar: Scalar, rows: u8, columns: u8) -> Self {
        Self { scalar, count: rows, form: Form::Matrix { columns } }
    }

    /// The same shape, of another scalar.
    pub const fn with(self, scalar: Scalar) -> Self {
        Self { scalar, ..self }
    }

    pub const fn resized(self, count: u8) -> Self {
        Self::vector(self.scalar, count)
    }

    pub const fn component(self) -> Self {
        Self::of(self.scalar)
    }

    pub const fn boolean(self) -> Self {
        self.with(Scalar::Bool)
    }

    /// The unsigned integer type of the same shape and width.
    pub fn unsigned(self) -> Self {
        self.with(match self.width() {
            8 => Scalar::U8,
            16 => Scalar::U16,
            32 => Scalar::U32,
            _ => Scalar::U64,
        })
    }

    pub const fn width(self) -> u32 {
        self.scalar.width()
    }

    pub const fn mask(self) -> u64 {
        self.scalar.mask()
    }

    pub fn is_plain(self) -> bool {
        self.form == Form::Plain
    }

    pub fn is_scalar(self) -> bool {
        self.is_plain() && self.count == 1
    }

    pub fn is_vector(self) -> bool {
        self.is_plain() && self.count > 1
    }

    pub fn is_int(self) -> bool {
        self.is_plain() && self.scalar.is_int()
    }

    pub fn is_float(self) -> bool {
        self.is_plain() && self.scalar.is_float()
    }

    pub fn is_bool(self) -> bool {
        self.is_plain() && self.scalar == Scalar::Bool
    }

    pub fn is_aggregate(self) -> bool {
        matches!(self.form, Form::Aggregate(_))
    }

    /// The columns of a matrix; 0 for anything else.
    pub fn columns(self) -> u8 {
        if let Form::Matrix { columns } = self.form { columns } else { 0 }
    }
}

impl Builder<'_> {
    #[inline]
    pub fn type_id(&mut self, ty: Ty) -> Id {
        let known = self.types.plain[ty.scalar as usize][usize::from(ty.count)];
        if ty.is_plain() && known.is_some() { known } else { self.declare_type(ty) }
    }

    fn declare_type(&mut self, ty: Ty) -> Id {
        match ty.form {
            Form::Aggregate(position) => self.types.aggregates[usize::from(position)].0,
            Form::Matrix { columns } => {
                let column = self.type_id(ty.resized(ty.count));
                self.editor.ty(Op::TypeMatrix, &[column.0, columns.into()])
            }
            Form::Plain => {
                let id = if ty.count == 1 { self.declare_scalar(ty.scalar) } else { self.declare_vector(ty) };
                self.types.plain[ty.scalar as usize][usize::from(ty.count)] = id;
                id
            }
        }
    }

    fn declare_scalar(&mut self, scalar: Scalar) -> Id {
        match crate::requirements::scalar_capability(scalar) {
            // Kernels may point to halves without computing on them.
            Some(Capability::Float16) if self.plan.is_kernel() && !self.plan.floats.contains(&scalar) => {
                self.require(Capability::Float16Buffer);
            }
            Some(capability) => self.require(capability),
            None => {}
        }
        self.editor.scalar(scalar)
    }

    fn declare_vector(&mut self, ty: Ty) -> Id {
        let component = self.type_id(ty.component());
        if ty.count > 4 {
            self.require(if self.plan.is_kernel() { Capability::Vector16 } else { Capability::LongVectorEXT });
            if self.plan.vector_lengths_by_id {
                let count = self.editor.uint(ty.count.into());
                return self.editor.ty(Op::TypeVectorIdEXT, &[component.0, count.0]);
            }
        }
        self.editor.vector(ty.scalar, ty.count.into())
    }

    pub fn void(&mut self) -> Id {
        self.editor.ty(Op::TypeVoid, &[])
    }

    /// Declares an array or struct, even where an equal one exists.
    pub fn declare_aggregate(&mut self, members: Members) -> Ty {
        let id = match &members {
            Members::Array(element, len) => {
                let args = [self.type_id(*element).0, self.uint(*len).id.0];
                self.editor.distinct(Op::TypeArray, Id::NONE, &args)
            }
            Members::Struct { members, packed } => {
                let args: Words = members.iter().map(|&member| self.type_id(member).0).collect();
                let id = self.editor.distinct(Op::TypeStruct, Id::NONE, &args);
                if *packed {
                    self.editor.decorate(id, dissent_case::spirv::Decoration::CPacked, &[]);
                }
                id
            }
        };
        self.types.aggregates.push((id, members));
        aggregate_at(self.types.aggregates.len() - 1)
    }

    pub fn array_of(&mut self, element: Ty, len: u32) -> Ty {
        let same = |(_, known): &(Id, Members)| matches!(*known, Members::Array(e, n) if e == element && n == len);
        let known = self.types.aggregates.iter().position(same);
        known.map_or_else(|| self.declare_aggregate(Members::Array(element, len)), aggregate_at)
    }

    /// The struct in which an instruction returns two results.
    pub fn pair_type(&mut self, first: Ty, second: Ty) -> Id {
        let members = [self.type_id(first).0, self.type_id(second).0];
        self.editor.ty(Op::TypeStruct, &members)
    }

    pub fn members(&self, ty: Ty) -> Option<&Members> {
        if let Form::Aggregate(position) = ty.form {
            Some(&self.types.aggregates[usize::from(position)].1)
        } else {
            None
        }
    }

    pub fn is_struct(&self, ty: Ty) -> bool {
        matches!(self.members(ty), Some(Members::Struct { .. }))
    }

    /// The members, elements, columns or components of a composite; 1 for a scalar.
    pub fn member_count(&self, ty: Ty) -> u32 {
        match self.members(ty) {
            Some(Members::Array(_, len)) => *len,
            Some(Members::Struct { members, .. }) => members.len() as u32,
            None if ty.is_plain() => ty.count.into(),
            None => ty.columns().into(),
        }
    }

    pub fn member(&self, ty: Ty, position: u32) -> Ty {
        match self.members(ty) {
            Some(Members::Array(element, _)) => *element,
            Some(Members::Struct { members, .. }) => members[position as usize],
            None if ty.is_plain() => ty.component(),
            None => ty.resized(ty.count),
        }
    }

    /// How many scalars and vectors a type is made of.
    fn leaves(&self, ty: Ty) -> u32 {
        if ty.is_plain() { 1 } else { (0..self.member_count(ty)).map(|at| self.leaves(self.member(ty, at))).sum() }
    }

    /// Whether `test` holds of each scalar and vector in a type.
    pub fn all_leaves(&self, ty: Ty, test: &dyn Fn(Ty) -> bool) -> bool {
        if ty.is_plain() {
            test(ty)
        } else {
            (0..self.member_count(ty)).all(|at| self.all_leaves(self.member(ty, at), test))
        }
    }

    pub fn any_count(&mut self) -> u8 {
        self.dice.pick(&self.plan.counts)
    }

    pub fn any_vector_count(&mut self) -> u8 {
        let count = self.any_count();
        if count > 1 { count } else { self.dice.pick(&[2, 3, 4]) }
    }

    /// The signed integer type of the same shape and width. Kernels have only unsigned types.
    pub fn signed(&self, ty: Ty) -> Ty {
        ty.with(Scalar::int(ty.width(), !self.plan.is_kernel()).expect("each number has integers of its width"))
    }

    /// The type, or now and then the one of the other signedness, which most integer instructions take alike.
    pub fn akin(&mut self, ty: Ty) -> Ty {
        match self.dice.chance(10) {
            true if ty.scalar.is_signed() => ty.unsigned(),
            true => self.signed(ty),
            false => ty,
        }
    }

    pub fn int_type(&mut self) -> Ty {
        Ty::vector(self.dice.pick(&self.plan.ints), self.any_count())
    }

    /// Only for plans that have floats.
    pub fn float_type(&mut self) -> Ty {
        Ty::vector(self.dice.pick(&self.plan.floats), self.any_count())
    }

    pub fn number_type(&mut self) -> Ty {
        if !self.plan.floats.is_empty() && self.dice.chance(self.plan.float_share) {
            self.float_type()
        } else {
            self.int_type()
        }
    }

    pub fn plain_type(&mut self) -> Ty {
        if self.dice.chance(8) { Ty::vector(Scalar::Bool, self.any_count()) } else { self.number_type() }
    }

    pub fn vector_type(&mut self) -> Ty {
        self.plain_type().resized(self.any_vector_count())
    }

    /// Only for Vulkan plans that have floats.
    pub fn matrix_type(&mut self) -> Ty {
        Ty::matrix(self.dice.pick(&self.plan.floats), self.dice.pick(&[2, 3, 4]), self.dice.pick(&[2, 3, 4]))
    }

    pub fn any_type(&mut self) -> Ty {
        match self.dice.below(20) {
            15.. if self.plan.aggregates => self.aggregate_type(),
            14 if self.plan.has_matrices() => self.matrix_type(),
            _ => self.plain_type(),
        }
    }

    /// A small array or struct, which may hold earlier ones.
    pub fn aggregate_type(&mut self) -> Ty {
        let known = self.types.aggregates.len();
        let earlier = aggregate_at(self.dice.index(known + 1));
        let reusable = |b: &Self| earlier != aggregate_at(known) && b.leaves(earlier) <= MAX_LEAVES;
        if reusable(self) && (known >= MAX_AGGREGATES || self.dice.chance(70)) {
            return earlier;
        }
        let member = |b: &mut Self, room: u32| match b.dice.below(10) {
            6.. if reusable(b) && b.leaves(earlier) <= room => earlier,
            5 if b.plan.has_matrices() && room >= 4 => b.matrix_type(),
            // A kernel's booleans have no size.
            _ if b.plan.is_kernel() => b.number_type(),
            _ => b.plain_type(),
        };
        let members = if self.dice.flip() {
            let element = member(self, MAX_LEAVES / 2);
            Members::Array(element, self.dice.between(1, 5).min(MAX_LEAVES / self.leaves(element)))
        } else {
            let (mut members, mut room) = (Vec::new(), MAX_LEAVES);
            for _ in 0..self.dice.between(1, 4) {
                let next = member(self, room.saturating_sub(3));
                room = room.saturating_sub(self.leaves(next));
                members.push(next);
            }
            Members::Struct { members, packed: self.plan.is_kernel() && self.dice.chance(25) }
        };
        let ty = self.declare_aggregate(members.clone());
        // Two aggregates of the same members are distinct types (SPIR-V 2.8), which tools forget.
        if self.dice.chance(20) {
            let twin = self.declare_aggregate(members);
            return self.dice.pick(&[ty, twin]);
        }
        ty
    }

    /// Another type of the same members.
    pub fn twin(&mut self, ty: Ty) -> Ty {
        let members = self.members(ty).expect("only aggregates have twins").clone();
        let is_array = matches!(members, Members::Array(..));
        let count = self.member_count(ty);
        let mut others = (0..self.types.aggregates.len()).map(aggregate_at).filter(|&other| other != ty);
        let known = others.find(|&other| {
            self.is_struct(other) != is_array
                && self.member_count(other) == count
                && (0..count).all(|at| self.member(other, at) == self.member(ty, at))
        });
        known.unwrap_or_else(|| self.declare_aggregate(members))
    }
}

fn aggregate_at(position: usize) -> Ty {
    Ty { scalar: Scalar::Bool, count: 0, form: Form::Aggregate(position as u16) }
}
