//! Which layout feature a module's blocks need (Vulkan, "Offset and Stride Assignment").

use rustc_hash::FxHashMap;

use super::Needs;
use crate::{
    Id, Index, Op, Type, feature,
    spirv::{Decoration, StorageClass},
};

pub fn add(index: &Index, needs: &mut Needs) {
    let [mut base, mut extended] = [1, 16].map(|least| Rules { index, least, known: FxHashMap::default() });
    for variable in index.module.globals.iter().filter(|inst| inst.op == Op::Variable) {
        let Some((class, mut block)) = index.pointer(variable.id) else { continue };
        if let Type::Array { element, .. } | Type::RuntimeArray { element } = index.ty(block) {
            block = element;
        }
        let is_uniform = class == StorageClass::Uniform && index.is_decorated(block, Decoration::Block);
        if !matches!(class, StorageClass::Uniform | StorageClass::StorageBuffer | StorageClass::PushConstant) {
            continue;
        } else if base.place(block, 0, None).is_none() {
            needs.feature(feature::SCALAR_BLOCK_LAYOUT);
        } else if is_uniform && extended.place(block, 0, None).is_none() {
            needs.feature(feature::UNIFORM_BUFFER_STANDARD_LAYOUT);
        }
    }
}

/// The stride of the matrices in a member, and whether they are row-major.
type Matrices = Option<(u64, bool)>;

#[derive(Clone, Copy)]
struct Placed {
    alignment: u64,
    /// The bytes that no other member may start in.
    size: u64,
}

struct Rules<'a> {
    index: &'a Index<'a>,
    /// The least alignment of an array, a matrix or a struct.
    least: u64,
    known: FxHashMap<(Id, u64, Matrices), Option<Placed>>,
}

pub fn vector_alignment(component_bytes: u64, count: u32) -> u64 {
    component_bytes * u64::from(count.min(4).next_power_of_two())
}

impl Rules<'_> {
    /// `None` if the type's own layout breaks the rules when it starts at `offset`.
    fn place(&mut self, ty: Id, offset: u64, matrices: Matrices) -> Option<Placed> {
        let key = (ty, offset % 16, matrices);
        if let Some(&known) = self.known.get(&key) {
            return known;
        }
        self.known.insert(key, None);
        let placed = self.place_anew(ty, offset % 16, matrices);
        self.known.insert(key, placed);
        placed
    }

    fn place_anew(&mut self, ty: Id, offset: u64, matrices: Matrices) -> Option<Placed> {
        let index = self.index;
        if let Some((scalar, count)) = index.shape(ty) {
            let bytes = scalar.bytes() as u64;
            return Some(Placed { alignment: vector_alignment(bytes, count), size: bytes * u64::from(count) });
        }
        let least = self.least;
        let repeated = |alignment: u64, stride: u64, count: u32| {
            let alignment = alignment.max(least);
            stride.is_multiple_of(alignment).then_some(Placed { alignment, size: stride * u64::from(count) })
        };
        match index.ty(ty) {
            Type::Matrix { column, count: columns } => {
                let ((scalar, rows), (stride, row_major)) = (index.shape(column)?, matrices?);
                let (length, count) = if row_major { (columns, rows) } else { (rows, columns) };
                repeated(vector_alignment(scalar.bytes() as u64, length), stride, count)
            }
            Type::Array { element, .. } | Type::RuntimeArray { element } => {
                let stride = u64::from(index.decoration_word(ty, Decoration::ArrayStride)?);
                let count = index.member_count(ty);
                // Past 16 elements, their offsets within 16 bytes repeat.
                let distinct = if stride.is_multiple_of(16) { 1 } else { count.unwrap_or(16).clamp(1, 16) };
                let mut each = (0..distinct).map(|at| self.place(element, offset + stride * u64::from(at), matrices));
                repeated(each.try_fold(1, |_, placed| Some(placed?.alignment))?, stride, count.unwrap_or(0))
            }
            Type::Struct { members } => self.place_struct(ty, members, offset),
            _ => Some(Placed { alignment: 8, size: 8 }),
        }
    }

    fn place_struct(&mut self, ty: Id, members: &[u32], start: u64) -> Option<Placed> {
        let index = self.index;
        let word = |position, decoration| Some(u64::from(*index.member_decoration(ty, position, decoration)?.first()?));
        let offsets = (0..)
            .zip(members)
            .map(|(position, &member)| Some((word(position, Decoration::Offset)?, position, Id(member))));
        let mut members: Vec<_> = offsets.collect::<Option<_>>()?;
        members.sort_unstable();
        let (mut alignment, mut end) = (self.least, 0);
        for (offset, position, member) in members {
            let row_major = index.member_decoration(ty, position, Decoration::RowMajor).is_some();
            let matrices = word(position, Decoration::MatrixStride).map(|stride| (stride, row_major));
            let placed = self.place(member, start + offset, matrices)?;
            let is_aligned = match index.shape(member) {
                Some((scalar, _)) => {
                    let first = (start + offset) % 16;
                    offset.is_multiple_of(scalar.bytes() as u64) && (first == 0 || first + placed.size <= 16)
                }
                None => offset.is_multiple_of(placed.alignment),
            };
            if !is_aligned || offset < end {
                return None;
            }
            (alignment, end) = (alignment.max(placed.alignment), offset.saturating_add(placed.size));
        }
        Some(Placed { alignment, size: end.checked_next_multiple_of(alignment)? })
    }
}
