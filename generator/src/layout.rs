//! Where the parts of a type lie in a buffer (Vulkan, "Offset and Stride Assignment"; OpenCL C, "Alignment of Types").

use dissent_case::{Id, Op, Scalar, Words, spirv::Decoration};

use crate::{
    builder::Builder,
    types::{Members, Ty},
};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Rules {
    Std140,
    Std430,
    Scalar,
    OpenCl,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Layout {
    pub rules: Rules,
    pub row_major: bool,
}

/// In bytes.
#[derive(Clone, Copy)]
pub struct Extent {
    pub size: u32,
    pub alignment: u32,
}

impl Extent {
    pub const EMPTY: Self = Self { size: 0, alignment: 1 };

    /// Makes room for one more member of a struct, and gives its offset.
    pub fn append(&mut self, member: Self) -> u32 {
        let offset = self.size.next_multiple_of(member.alignment);
        *self = Self { size: offset + member.size, alignment: self.alignment.max(member.alignment) };
        offset
    }

    /// As a whole struct, or as an element of an array.
    pub fn padded(self, rules: Rules) -> Self {
        let alignment = if rules == Rules::Std140 { self.alignment.max(16) } else { self.alignment };
        Self { size: self.size.next_multiple_of(alignment), alignment }
    }
}

impl Layout {
    pub const OPENCL: Self = Self { rules: Rules::OpenCl, row_major: false };

    fn vector(self, scalar: Scalar, count: u8) -> Extent {
        let bytes = scalar.bytes() as u32;
        let (size, whole) = (bytes * u32::from(count), bytes * u32::from(count).next_power_of_two());
        match self.rules {
            Rules::Scalar => Extent { size, alignment: bytes },
            Rules::OpenCl => Extent { size: whole, alignment: whole },
            Rules::Std140 | Rules::Std430 => Extent { size, alignment: whole },
        }
    }

    /// One of the rows or columns that a matrix is stored as.
    fn line(self, matrix: Ty) -> Extent {
        self.vector(matrix.scalar, if self.row_major { matrix.columns() } else { matrix.count }).padded(self.rules)
    }
}

impl Builder<'_> {
    pub fn extent(&self, ty: Ty, layout: Layout) -> Extent {
        let repeated = |one: Extent, count: u32| Extent { size: one.size * count, ..one };
        match self.members(ty) {
            Some(&Members::Array(element, len)) => repeated(self.extent(element, layout).padded(layout.rules), len),
            Some(Members::Struct { .. }) => self.struct_offsets(ty, layout).1,
            None if ty.is_plain() => layout.vector(ty.scalar, ty.count),
            None => repeated(layout.line(ty), if layout.row_major { ty.count } else { ty.columns() }.into()),
        }
    }

    fn struct_offsets(&self, ty: Ty, layout: Layout) -> (Words, Extent) {
        let Some(Members::Struct { members, packed }) = self.members(ty) else { unreachable!("it is a struct") };
        let mut whole = Extent::EMPTY;
        let offsets = members.iter().map(|&member| {
            let extent = self.extent(member, layout);
            whole.append(if *packed { Extent { alignment: 1, ..extent } } else { extent })
        });
        (offsets.collect(), whole.padded(layout.rules))
    }

    /// Visits each scalar of a type that lies at `start`, with its offset.
    pub fn each_scalar(&self, ty: Ty, layout: Layout, start: u32, visit: &mut dyn FnMut(u32, Scalar)) {
        match self.members(ty) {
            Some(&Members::Array(element, len)) => {
                let stride = self.extent(ty, layout).size / len;
                (0..len).for_each(|at| self.each_scalar(element, layout, start + at * stride, visit));
            }
            Some(Members::Struct { members, .. }) => {
                for (&member, offset) in members.iter().zip(self.struct_offsets(ty, layout).0) {
                    self.each_scalar(member, layout, start + offset, visit);
                }
            }
            None if ty.is_plain() => {
                (0..ty.count.into()).for_each(|at: u32| visit(start + at * ty.width() / 8, ty.scalar))
            }
            None => {
                let (lines, len) = if layout.row_major { (ty.count, ty.columns()) } else { (ty.columns(), ty.count) };
                let stride = layout.line(ty).size;
                (0..lines.into())
                    .for_each(|at: u32| self.each_scalar(ty.resized(len), layout, start + at * stride, visit));
            }
        }
    }

    /// The type that stands for `ty` in memory. Vulkan wants layout decorations in buffers, and none elsewhere.
    pub fn memory_type(&mut self, ty: Ty, layout: Option<Layout>) -> Id {
        let Some(layout) = layout.filter(|layout| ty.is_aggregate() && layout.rules != Rules::OpenCl) else {
            return self.type_id(ty);
        };
        if let Some(known) = self.types.laid_out.iter().find(|known| (known.0, known.1) == (ty, layout)) {
            return known.2;
        }
        let count = self.member_count(ty);
        let id = if self.is_struct(ty) {
            let members: Words = (0..count).map(|at| self.memory_type(self.member(ty, at), Some(layout)).0).collect();
            let id = self.editor.distinct(Op::TypeStruct, Id::NONE, &members);
            for (at, offset) in (0..).zip(self.struct_offsets(ty, layout).0) {
                self.place_member(id, at, self.member(ty, at), layout, offset);
            }
            id
        } else {
            let args = [self.memory_type(self.member(ty, 0), Some(layout)).0, self.uint(count).id.0];
            let (id, stride) =
                (self.editor.distinct(Op::TypeArray, Id::NONE, &args), self.extent(ty, layout).size / count);
            self.editor.decorate(id, Decoration::ArrayStride, &[stride]);
            id
        };
        self.types.laid_out.push((ty, layout, id));
        id
    }

    /// Decorates a member of a struct in a Vulkan buffer.
    pub fn place_member(&mut self, parent: Id, position: u32, mut ty: Ty, layout: Layout, offset: u32) {
        self.editor.decorate_member(parent, position, Decoration::Offset, &[offset]);
        while let Some(&Members::Array(element, _)) = self.members(ty) {
            ty = element;
        }
        if ty.columns() > 0 {
            let order = if layout.row_major { Decoration::RowMajor } else { Decoration::ColMajor };
            self.editor.decorate_member(parent, position, order, &[]);
            self.editor.decorate_member(parent, position, Decoration::MatrixStride, &[layout.line(ty).size]);
        }
    }
}
