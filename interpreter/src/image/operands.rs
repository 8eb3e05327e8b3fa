//! The operands that image instructions share.

use dissent_case::{
    Api, Id, ImageType, Inst, Op, Type,
    spirv::{Dim, ImageOperands as Mask},
};

use crate::{Result, decode::Decoder, machine::Machine, registers::Operand, stop::Fault, value::Value};

/// The image of an instruction, as its type declares it.
#[derive(Clone, Copy)]
pub struct Declared {
    pub api: Api,
    /// An image, a sampled image, or a pointer to an image.
    pub handle: Operand,
    pub axes: usize,
    pub is_arrayed: bool,
    /// The `Image Format` of a storage image, where it names one.
    pub format: Option<u32>,
    /// How integer texels are taken. In OpenCL that is left to the format unless the instruction says.
    pub is_signed: Option<bool>,
}

impl Declared {
    pub fn new(d: &mut Decoder, inst: &Inst, mask: Mask) -> Result<Self> {
        let ty = image_type(d, inst.arg(0)).ok_or_else(|| Fault::malformed("an operand that is not an image"))?;
        let axes = match ty.dim {
            _ if ty.multisampled => return Err(Fault::unsupported("multisampled images")),
            Dim::Dim1D | Dim::DimBuffer => 1,
            Dim::Dim2D => 2,
            Dim::Dim3D => 3,
            other => return Err(Fault::unsupported(format!("images of kind {other:?}"))),
        };
        let is_signed = match mask.intersects(Mask::SIGN_EXTEND | Mask::ZERO_EXTEND) {
            true => Some(mask.contains(Mask::SIGN_EXTEND)),
            false => d.index.scalar(ty.sampled_type).filter(|_| d.api == Api::Vulkan).map(|scalar| scalar.is_signed()),
        };
        let format = Some(ty.format).filter(|&format| format != 0 && ty.sampled == 2);
        Ok(Self { api: d.api, handle: d.operand(inst.arg(0))?, axes, is_arrayed: ty.arrayed, format, is_signed })
    }
}

fn image_type(d: &Decoder, value: Id) -> Option<ImageType> {
    let ty = match d.index.ty(d.index.type_of(value)) {
        Type::SampledImage { image: inner } | Type::Pointer { pointee: inner, .. } => d.index.ty(inner),
        other => other,
    };
    if let Type::Image(image) = ty { Some(image) } else { None }
}

/// An instruction's image and its `Image Operands`.
#[derive(Clone, Copy)]
pub struct Operands {
    pub image: Declared,
    pub coordinate: Operand,
    pub bias: Option<Operand>,
    pub lod: Option<Operand>,
    pub gradients: Option<[Operand; 2]>,
    pub min_lod: Option<Operand>,
    /// One offset, or the four of a gather.
    offsets: Option<Operand>,
    pub has_four_offsets: bool,
    offset_limits: (i32, i32),
}

impl Operands {
    /// `position` is that of the mask among the arguments.
    pub fn new(d: &mut Decoder, inst: &Inst, position: usize) -> Result<Self> {
        let mask = Mask::from_bits_retain(inst.word(position));
        if !(Mask::all() - Mask::SAMPLE).contains(mask) {
            return Err(Fault::unsupported(format!("the image operands {:#x}", mask.bits())));
        }
        let is_gather = matches!(inst.op, Op::ImageGather | Op::ImageDrefGather | Op::ImageGatherQCOM);
        let limits = &d.device.limits;
        let offset_limits = if is_gather { limits.gather_offset } else { limits.texel_offset };
        let (image, coordinate) = (Declared::new(d, inst, mask)?, d.operand(inst.arg(1))?);
        let mut positions = position + 1..;
        let mut next = |flag: Mask| match mask.intersects(flag) {
            true => d.operand(inst.arg(positions.next().unwrap_or_default())).map(Some),
            false => Ok(None),
        };
        let (bias, lod) = (next(Mask::BIAS)?, next(Mask::LOD)?);
        let gradients = next(Mask::GRAD)?.zip(next(Mask::GRAD)?).map(Into::into);
        let offsets = next(Mask::CONST_OFFSET | Mask::OFFSET | Mask::CONST_OFFSETS)?;
        let min_lod = next(Mask::MIN_LOD)?;
        next(Mask::MAKE_TEXEL_AVAILABLE | Mask::MAKE_TEXEL_VISIBLE)?;
        let offsets = offsets.or(next(Mask::OFFSETS)?);
        let has_four_offsets = mask.intersects(Mask::CONST_OFFSETS | Mask::OFFSETS);
        Ok(Self { image, coordinate, bias, lod, gradients, min_lod, offsets, has_four_offsets, offset_limits })
    }

    /// The offset at `position`: 0 unless there are four.
    pub fn offset(&self, m: &Machine, lane: usize, position: usize) -> Result<[i64; 3]> {
        let mut offset = [0; 3];
        let Some(offsets) = self.offsets else { return Ok(offset) };
        let (min, max) = self.offset_limits;
        for (axis, step) in offset.iter_mut().enumerate().take(self.image.axes) {
            *step = signed(m, offsets, position * self.image.axes + axis, lane, "a texel offset")?;
            if !(min.into()..=max.into()).contains(step) {
                return Err(Fault::undefined(format!("texel offset {step} is outside the limits of {min} to {max}")));
            }
        }
        Ok(offset)
    }
}

pub fn component(m: &Machine, operand: Operand, position: usize, lane: usize) -> Value {
    m.regs.get(operand.reg(position as u32), lane)
}

/// An integer component that the access cannot go on without. `what` names its role.
pub fn signed(m: &Machine, operand: Operand, position: usize, lane: usize, what: &str) -> Result<i64> {
    Ok(operand.scalar.sign_extend(component(m, operand, position, lane).decided(what)?))
}
