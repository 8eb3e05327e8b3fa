//! Image instructions. The runtime does the work; this brings their operands into its form.

use dissent_case::{
    Addressing, Filter, Id, ImageType, Inst, Op, Type,
    spirv::{Dim, ImageOperands, SamplerAddressingMode, SamplerFilterMode},
};

use super::{Translator, Value, float::wide_length};
use crate::{
    ir::{BOOL, F32, I32, INT4, PTR, Val, list},
    program::opencl_sampler,
    runtime::Library,
    runtime::image::{CORNER, EXTENT, LOCATE, READ, SAMPLE, TAP, WRITE, sampler_words, select_level, view},
};

/// The texels of a gather, from the first of a linear filter.
const FOOTPRINT: [[i32; 2]; 4] = [[0, 1], [1, 1], [1, 0], [0, 0]];
/// By QCOM gather mode: whether it starts from a linear filter's first texel rather than the nearest, and its texels.
const QCOM_FOOTPRINTS: [(bool, [[i32; 2]; 4]); 4] = [
    (false, [[0, 0], [1, 0], [2, 0], [3, 0]]),
    (false, [[0, 1], [1, 0], [0, -1], [-1, 0]]),
    (true, [[-1, 1], [2, 1], [2, 0], [-1, 0]]),
    (true, [[0, 2], [1, 2], [1, -1], [0, -1]]),
];

/// The image operand of an instruction, and its optional operands.
struct Access<'a> {
    image: Val<'a>,
    sampler: Val<'a>,
    ty: ImageType,
    axes: u32,
    mask: ImageOperands,
    bias: Option<Val<'a>>,
    lod: Option<Val<'a>>,
    gradients: Option<[Val<'a>; 2]>,
    offset: Val<'a>,
    /// A gather's four offsets.
    offsets: Option<Value<'a>>,
    min_lod: Option<Val<'a>>,
}

impl<'a> Access<'a> {
    /// x, y, z and layer.
    fn spread(&self, coordinate: Val<'a>) -> Val<'a> {
        let pick = |at| {
            if at < self.axes {
                at
            } else if at == 3 && self.ty.arrayed {
                self.axes
            } else {
                u32::MAX
            }
        };
        coordinate.extend(32, true).swizzle(&[0, 1, 2, 3].map(pick))
    }

    fn level(&self) -> Val<'a> {
        self.lod.map_or(self.image.ir.int(0), |lod| lod.resize(32))
    }
}

impl<'a> Translator<'a> {
    pub(super) fn constant_sampler(&self, inst: &Inst) -> Val<'a> {
        let addressing = match SamplerAddressingMode::from_u32(inst.word(0)) {
            Some(SamplerAddressingMode::ClampToEdge) => Addressing::ClampToEdge,
            Some(SamplerAddressingMode::Clamp) => Addressing::ClampToBorder,
            Some(SamplerAddressingMode::Repeat) => Addressing::Repeat,
            Some(SamplerAddressingMode::RepeatMirrored) => Addressing::MirroredRepeat,
            Some(SamplerAddressingMode::None) | None => Addressing::None,
        };
        let filter = if inst.word(2) == SamplerFilterMode::Linear as u32 { Filter::Linear } else { Filter::Nearest };
        let words = sampler_words(&opencl_sampler(inst.word(1) != 0, filter, addressing));
        self.ir.global(format_args!(
            "constant [{} x i32] [{}]",
            words.len(),
            list(words.iter().map(|&word| self.ir.int(word)))
        ))
    }

    /// `handles` is an image, or an image and its sampler. The mask of image operands stands at `mask_at`.
    fn access(&self, handles: &[Val<'a>], ty: Id, inst: &Inst, mask_at: usize) -> Option<Access<'a>> {
        let ty = if let Type::SampledImage { image } = self.index.ty(ty) { image } else { ty };
        let Type::Image(ty) = self.index.ty(ty) else { return None };
        let axes = match ty.dim {
            _ if ty.multisampled => Err("multisampled images".to_owned()),
            Dim::Dim1D | Dim::DimBuffer => Ok(1),
            Dim::Dim2D => Ok(2),
            Dim::Dim3D => Ok(3),
            other => Err(format!("images of {other:?}")),
        };
        let axes = axes.map_err(|what| self.refuse(what)).ok()?;
        self.need(Library::Images);

        let mask = ImageOperands::from_bits_retain(inst.word(mask_at));
        let mut ids = inst.args.iter().skip(mask_at + 1).map(|&id| Id(id));
        let mut take = |flags| mask.intersects(flags).then(|| ids.next()).flatten();
        let val = |id: Option<Id>| id.map(|id| self.val(id));
        let (bias, lod) = (val(take(ImageOperands::BIAS)), val(take(ImageOperands::LOD)));
        let gradients = val(take(ImageOperands::GRAD)).zip(val(take(ImageOperands::GRAD))).map(Into::into);
        let offset = val(take(ImageOperands::CONST_OFFSET | ImageOperands::OFFSET));
        let offset = offset.map_or(self.ir.zero(INT4), |offset| offset.extend(32, true).first(4));
        let constant_offsets = take(ImageOperands::CONST_OFFSETS);
        take(ImageOperands::SAMPLE);
        let min_lod = val(take(ImageOperands::MIN_LOD));
        take(ImageOperands::MAKE_TEXEL_AVAILABLE);
        take(ImageOperands::MAKE_TEXEL_VISIBLE);
        let offsets = constant_offsets.or(take(ImageOperands::OFFSETS)).map(|id| self.value(id));
        let (image, sampler) = (*handles.first()?, *handles.last()?);
        Some(Access { image, sampler, ty, axes, mask, bias, lod, gradients, offset, offsets, min_lod })
    }

    pub(super) fn image(&self, inst: &Inst) -> Option<Value<'a>> {
        let (ir, arg, image) = (self.ir, |position| self.arg(inst, position), inst.arg(0));
        let access = |mask_at| self.access(&self.value(image), self.index.type_of(image), inst, mask_at);
        let query = |field| Some(access(1)?.image.get(field).resize(self.ty(inst.ty).width));
        let val = match inst.op {
            Op::SampledImage => return Some(vec![arg(0), arg(1)]),
            Op::Image => *self.value(image).first()?,
            Op::ImageQueryLevels => query(view::LEVELS)?,
            Op::ImageQueryOrder => query(view::ORDER)?,
            Op::ImageQueryFormat => query(view::DATA_TYPE)?,
            Op::ImageQuerySize | Op::ImageQuerySizeLod => {
                let (access, level) = (access(2)?, if inst.args.len() > 1 { arg(1).resize(32) } else { ir.int(0) });
                let picks: Vec<u32> = (0..access.axes).chain(access.ty.arrayed.then_some(3)).collect();
                ir.call(INT4, EXTENT, &[access.image, level]).swizzle(&picks).resize(self.ty(inst.ty).width)
            }
            Op::ImageQueryLod => {
                let access = access(2)?;
                let lod = self.implied_lod(&access, arg(1));
                ir.vector(&[select_level(access.image, access.sampler, lod).1, lod]).resize(self.ty(inst.ty).width)
            }
            Op::ImageTexelPointer => {
                let access = self.access(&[arg(0).load(PTR)], self.pointee(image).ty, inst, 3)?;
                ir.call(PTR, LOCATE, &[access.image, access.spread(arg(1)), ir.int(0)])
            }
            Op::ImageFetch | Op::ImageRead => {
                let access = access(2)?;
                self.texel(
                    inst,
                    ir.call(INT4, READ, &[access.image, access.spread(arg(1)) + access.offset, access.level()]),
                )
            }
            Op::ImageWrite => {
                let access = access(3)?;
                let declared = self.index.scalar(access.ty.sampled_type).is_some_and(|scalar| scalar.is_signed());
                let signed = access.mask.contains(ImageOperands::SIGN_EXTEND) || declared;
                let (at, texel) = (access.spread(arg(1)), arg(2).extend(32, signed).to_bits().first(4));
                self.unless_helper(|| ir.run(WRITE, &[access.image, at, access.level(), texel]));
                return Some(Vec::new());
            }
            Op::ImageSampleExplicitLod | Op::ImageSampleImplicitLod => self.sample(inst, &access(2)?, false, None),
            Op::ImageSampleProjExplicitLod | Op::ImageSampleProjImplicitLod => {
                self.sample(inst, &access(2)?, true, None)
            }
            Op::ImageSampleDrefExplicitLod | Op::ImageSampleDrefImplicitLod => {
                self.sample(inst, &access(3)?, false, Some(arg(2)))
            }
            Op::ImageSampleProjDrefExplicitLod | Op::ImageSampleProjDrefImplicitLod => {
                self.sample(inst, &access(3)?, true, Some(arg(2)))
            }
            Op::ImageGather | Op::ImageDrefGather => self.gather(inst, &access(3)?, (true, FOOTPRINT)),
            Op::ImageGatherQCOM => {
                self.gather(inst, &access(4)?, *QCOM_FOOTPRINTS.get(self.fixed(inst.arg(3)) as usize)?)
            }
            _ => return None,
        };
        Some(vec![val])
    }

    /// The runtime's four words, as the instruction's result.
    fn texel(&self, inst: &Inst, words: Val<'a>) -> Val<'a> {
        let ty = self.ty(inst.ty);
        if ty.width > 32 {
            return self.refuse("64-bit texels");
        }
        words.first(ty.len).bitcast(ty.wide(32)).resize(ty.width)
    }

    /// "Scale Factor Operation", from the gradients or else from the quad.
    fn implied_lod(&self, access: &Access<'a>, coordinate: Val<'a>) -> Val<'a> {
        let gradients = access.gradients.unwrap_or_else(|| self.derivatives(coordinate.first(access.axes), false));
        let size = access.image.get(view::EXTENT).first(access.axes).to_float(64, true);
        let [across, down] = gradients.map(|gradient| wide_length(gradient.resize(64) * size));
        across.max(down).unary("log2").resize(32)
    }

    fn sample(&self, inst: &Inst, access: &Access<'a>, projects: bool, reference: Option<Val<'a>>) -> Val<'a> {
        let (ir, mut coordinate, mut depth) = (self.ir, self.arg(inst, 1), reference.unwrap_or(self.ir.zero(F32)));
        // OpenCL also samples at integer coordinates.
        coordinate = if coordinate.ty.is_float() { coordinate.resize(32) } else { coordinate.to_float(32, true) };
        if projects {
            let q = coordinate.at(access.axes);
            (coordinate, depth) = (coordinate / q, depth / q);
        }
        let mut lod = match access.lod {
            Some(lod) if lod.ty.is_float() => lod.resize(32),
            Some(lod) => lod.to_float(32, true),
            None => self.implied_lod(access, coordinate),
        };
        lod = access.bias.map_or(lod, |bias| lod + bias.resize(32));
        lod = access.min_lod.map_or(lod, |least| lod.max(least.resize(32)));
        let compares = ir.bits(BOOL, reference.is_some().into());
        let args = [access.image, access.sampler, access.spread(coordinate), access.offset, lod, compares, depth];
        self.texel(inst, ir.call(INT4, SAMPLE, &args))
    }

    fn gather(&self, inst: &Inst, access: &Access<'a>, (linear, footprint): (bool, [[i32; 2]; 4])) -> Val<'a> {
        let (ir, compares, level) = (self.ir, inst.op == Op::ImageDrefGather, self.ir.int(0));
        if access.lod.or(access.bias).is_some() {
            return self.refuse("a gather with a level of detail");
        }
        let (component, depth) =
            if compares { (ir.int(0), self.arg(inst, 2)) } else { (self.arg(inst, 2) & 3, ir.zero(F32)) };
        let corner =
            [access.image, access.sampler, access.spread(self.arg(inst, 1)), level, ir.bits(BOOL, linear.into())];
        let first = ir.call(INT4, CORNER, &corner) + access.offset;
        let texels = [0, 1, 2, 3].map(|at| {
            // With four offsets, each result is the first texel of a filter of its own.
            let offset = match access.offsets.as_ref().and_then(|offsets| offsets.get(at)) {
                Some(offset) => offset.extend(32, true).first(4),
                None => ir.vector(&[footprint[at][0], footprint[at][1], 0, 0].map(|step| ir.zero(I32).like(step))),
            };
            let args = [access.image, access.sampler, first + offset, level, ir.bits(BOOL, compares.into()), depth];
            ir.call(INT4, TAP, &args).at(component)
        });
        self.texel(inst, ir.vector(&texels))
    }
}
