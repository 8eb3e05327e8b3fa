//! The size and shape of each type, after specialization.

use dissent_case::{Api, Id, Index, Inst, Op, Scalar, Type, spirv::Decoration};
use rustc_hash::FxHashMap;

use crate::{Result, stop::Fault};

/// Of a type, and of the variables of one kind together.
pub const SIZE_LIMIT: u32 = 1 << 28;

pub fn too_large() -> Fault {
    Fault::unsupported("types or variables of more than 256 MiB")
}

pub struct Types {
    /// The integer that is as wide as a pointer.
    pub pointer: Scalar,
    api: Api,
    infos: FxHashMap<Id, Result<Info>>,
}

/// Sizes are those of OpenCL C, which also serve wherever Vulkan leaves the layout to the device.
#[derive(Clone, Debug)]
pub struct Info {
    /// The registers that a value takes.
    pub scalars: u32,
    pub first: Scalar,
    /// Members, elements, columns or components.
    pub members: u32,
    pub size: u32,
    pub alignment: u32,
    /// The parts that a walk over the type visits.
    pub nodes: u32,
    /// Whether it is made of numbers alone.
    pub is_plain: bool,
    /// For each member of a struct.
    pub fields: Vec<Field>,
}

#[derive(Clone, Copy, Debug)]
pub struct Field {
    pub offset: u32,
    pub first_scalar: u32,
}

impl Info {
    fn scalar(first: Scalar, is_plain: bool) -> Self {
        let size = first.bytes() as u32;
        Self { scalars: 1, first, members: 0, size, alignment: size, nodes: 1, is_plain, fields: Vec::new() }
    }

    fn empty() -> Self {
        Self { scalars: 0, size: 0, ..Self::scalar(Scalar::U8, false) }
    }

    fn repeated(&self, members: u32) -> Self {
        Self {
            scalars: self.scalars.saturating_mul(members),
            size: self.size.saturating_mul(members),
            nodes: self.nodes.saturating_mul(members).saturating_add(1),
            members,
            fields: Vec::new(),
            ..*self
        }
    }
}

impl Types {
    pub fn new(api: Api, pointer: Scalar) -> Self {
        Self { pointer, api, infos: FxHashMap::default() }
    }

    pub fn get(&self, ty: Id) -> Result<&Info> {
        let known = self.infos.get(&ty).ok_or_else(|| Fault::malformed(format!("{ty} is not a type")))?;
        known.as_ref().map_err(Fault::clone)
    }

    /// 0 for anything but a supported type.
    pub fn scalars(&self, ty: Id) -> u64 {
        self.infos.get(&ty).and_then(|info| info.as_ref().ok()).map_or(0, |info| info.scalars.into())
    }

    /// `length` is the value of the second argument, if that is a constant.
    pub fn declare(&mut self, index: &Index, inst: &Inst, length: Option<u64>) {
        let id = if inst.op == Op::TypeForwardPointer { inst.arg(0) } else { inst.id };
        let info = self.measure(index, inst, length);
        let info = info.and_then(|info| if info.size <= SIZE_LIMIT { Ok(info) } else { Err(too_large()) });
        self.infos.entry(id).or_insert(info);
    }

    fn measure(&self, index: &Index, inst: &Inst, length: Option<u64>) -> Result<Info> {
        let handle = Info::scalar(self.pointer, false);
        let count = || match inst.op {
            Op::TypeVector | Op::TypeMatrix => Some(inst.word(1)),
            _ => length.map(|length| length.try_into().unwrap_or(u32::MAX)),
        };
        let count = || count().filter(|&count| count > 0).ok_or_else(|| Fault::malformed("a length is 0 or unknown"));
        Ok(match index.ty(inst.id) {
            _ if matches!(inst.op, Op::TypeVector | Op::TypeVectorIdEXT) => {
                let mut vector = self.get(inst.arg(0))?.repeated(count()?);
                if self.api == Api::OpenCl {
                    vector.size = vector.size.min(SIZE_LIMIT + 1).next_power_of_two();
                    vector.alignment = vector.size;
                }
                vector
            }
            Type::Void | Type::Function { .. } => Info::empty(),
            Type::Scalar(scalar) => Info::scalar(scalar, true),
            Type::Matrix { column: element, .. } | Type::Array { element, .. } => self.get(element)?.repeated(count()?),
            Type::RuntimeArray { element } => self.get(element)?.repeated(0),
            Type::Struct { members } => self.structure(members, index.is_decorated(inst.id, Decoration::CPacked))?,
            Type::SampledImage { .. } => handle.repeated(2),
            Type::Pointer { .. } | Type::Image(_) | Type::Sampler => handle,
            _ if inst.op == Op::TypeForwardPointer => handle,
            _ if inst.op == Op::TypeOpaque => Info::empty(),
            _ => return Err(Fault::unsupported(format!("the type {} = Op{}", inst.id, inst.op))),
        })
    }

    fn structure(&self, members: &[u32], is_packed: bool) -> Result<Info> {
        let mut whole = Info { members: members.len() as u32, is_plain: true, ..Info::empty() };
        for &member in members {
            let member = self.get(Id(member))?;
            let alignment = if is_packed { 1 } else { member.alignment };
            let offset = whole.size.next_multiple_of(alignment);
            whole.fields.push(Field { offset, first_scalar: whole.scalars });
            whole.first = if whole.scalars == 0 { member.first } else { whole.first };
            whole.size = Some(offset + member.size).filter(|&size| size <= SIZE_LIMIT).ok_or_else(too_large)?;
            whole.scalars += member.scalars;
            whole.nodes = whole.nodes.saturating_add(member.nodes);
            whole.alignment = whole.alignment.max(alignment);
            whole.is_plain &= member.is_plain;
        }
        whole.size = whole.size.next_multiple_of(whole.alignment);
        Ok(whole)
    }

    /// The first scalar and the type of the part of `ty` that `path` leads to.
    pub fn part(&self, index: &Index, mut ty: Id, path: &[u32]) -> Result<(u32, Id)> {
        let mut first = 0;
        for &position in path {
            let info = self.get(ty)?;
            let member = index.member(ty, position).filter(|_| position < info.members);
            ty = member.ok_or_else(|| Fault::malformed(format!("{ty} has no member {position}")))?;
            first += match info.fields.get(position as usize) {
                Some(field) => field.first_scalar,
                None => position * self.get(ty)?.scalars,
            };
        }
        Ok((first, ty))
    }
}
