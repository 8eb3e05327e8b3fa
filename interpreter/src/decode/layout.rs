//! Where the scalars of a type lie in memory.

use dissent_case::{Id, Index, Scalar, Type, spirv::Decoration};

use super::Types;
use crate::{Result, stop::Fault};

/// A type, with what the struct member that holds it says about it.
#[derive(Clone, Copy, Debug)]
pub struct Layout {
    pub ty: Id,
    /// Whether `Offset` and stride decorations apply.
    pub is_explicit: bool,
    pub is_relaxed: bool,
    matrix_stride: Option<u32>,
    is_row_major: bool,
}

/// One scalar, pointer or handle.
#[derive(Clone, Copy, Debug)]
pub struct Leaf {
    pub offset: u32,
    pub scalar: Scalar,
    pub is_relaxed: bool,
}

impl Layout {
    pub fn new(ty: Id, is_explicit: bool, is_relaxed: bool) -> Self {
        Self { ty, is_explicit, is_relaxed, matrix_stride: None, is_row_major: false }
    }
}

impl Leaf {
    pub fn end(&self) -> u32 {
        self.offset.saturating_add(self.scalar.bytes() as u32)
    }
}

fn lacks(ty: Id, decoration: Decoration) -> Fault {
    Fault::malformed(format!("the type {ty} is in a buffer, and lacks {decoration:?}"))
}

impl Types {
    /// The offset and layout of a member of a struct.
    pub fn member_layout(&self, index: &Index, layout: Layout, member: u32) -> Result<(u32, Layout)> {
        let field = self.get(layout.ty)?.fields.get(member as usize).zip(index.member(layout.ty, member));
        let (field, ty) = field.ok_or_else(|| Fault::malformed(format!("{} has no member {member}", layout.ty)))?;
        let find = |decoration| index.member_decoration(layout.ty, member, decoration);
        let word = |decoration| find(decoration)?.first().copied();
        let is_relaxed = layout.is_relaxed || find(Decoration::RelaxedPrecision).is_some();
        let inner = Layout::new(ty, layout.is_explicit, is_relaxed);
        if !layout.is_explicit {
            return Ok((field.offset, inner));
        }
        let offset = word(Decoration::Offset).ok_or_else(|| lacks(layout.ty, Decoration::Offset))?;
        let is_row_major = find(Decoration::RowMajor).is_some() && !matches!(index.ty(ty), Type::Vector { .. });
        Ok((offset, Layout { matrix_stride: word(Decoration::MatrixStride), is_row_major, ..inner }))
    }

    /// The stride and layout of the elements of an array, the columns of a matrix or the components of a vector.
    pub fn elements(&self, index: &Index, layout: Layout) -> Result<(u32, Layout)> {
        let ty = index.member(layout.ty, 0).ok_or_else(|| Fault::malformed(format!("{} is indexed", layout.ty)))?;
        let (element, mut inner) = (self.get(ty)?, Layout { ty, ..layout });
        let matrix_stride = || layout.matrix_stride.ok_or_else(|| lacks(layout.ty, Decoration::MatrixStride));
        let stride = match index.ty(layout.ty) {
            _ if !layout.is_explicit => element.size,
            Type::Matrix { .. } if layout.is_row_major => element.first.bytes() as u32,
            Type::Matrix { .. } => matrix_stride()?,
            Type::Vector { .. } if layout.is_row_major => matrix_stride()?,
            Type::Vector { .. } => element.size,
            _ => {
                // Only a matrix passes its order on to a vector.
                inner.is_row_major &= !matches!(index.ty(ty), Type::Vector { .. });
                let stride = index.decoration_word(layout.ty, Decoration::ArrayStride);
                stride.ok_or_else(|| lacks(layout.ty, Decoration::ArrayStride))?
            }
        };
        Ok((stride, inner))
    }

    /// In the order of the registers.
    pub fn leaves(&self, index: &Index, layout: Layout) -> Result<Vec<Leaf>> {
        if self.get(layout.ty)?.nodes > 1 << 22 {
            return Err(Fault::unsupported("a value of more than 4 million parts"));
        }
        let mut leaves = Vec::new();
        self.add_leaves(index, layout, 0, &mut leaves)?;
        Ok(leaves)
    }

    fn add_leaves(&self, index: &Index, layout: Layout, offset: u32, leaves: &mut Vec<Leaf>) -> Result<()> {
        let info = self.get(layout.ty)?;
        match index.ty(layout.ty) {
            Type::Struct { .. } => {
                for member in 0..info.members {
                    let (start, inner) = self.member_layout(index, layout, member)?;
                    self.add_leaves(index, inner, offset.saturating_add(start), leaves)?;
                }
            }
            Type::Vector { .. } | Type::Matrix { .. } | Type::Array { .. } => {
                let (stride, inner) = self.elements(index, layout)?;
                for position in 0..info.members {
                    self.add_leaves(index, inner, offset.saturating_add(position.saturating_mul(stride)), leaves)?;
                }
            }
            _ => leaves.extend((0..info.scalars).map(|position| Leaf {
                offset: offset.saturating_add(position * info.first.bytes() as u32),
                scalar: info.first,
                is_relaxed: layout.is_relaxed,
            })),
        }
        Ok(())
    }
}
