//! Reads, writes and samples images, after the Vulkan specification's chapter "Image Operations".
//!
//! A coordinate is x, y, z and the layer. A texel travels as four words: integers, or the bits of floats.

use dissent_case::{Addressing, Border, Comparison, Encoding, Filter, Sampler, Scalar};

use crate::ir::{BOOL, F32, FLOAT4, Field, Header, I32, INT4, Ir, PTR, Ty, Val};

/// `(image, level)`: width, height, depth and layers.
pub const EXTENT: &str = "dissent.image.extent";
/// `(image, coordinate, level)`: the address of a texel.
pub const LOCATE: &str = "dissent.image.locate";
/// `(image, coordinate, level)`
pub const READ: &str = "dissent.image.read";
/// `(image, coordinate, level, texel)`
pub const WRITE: &str = "dissent.image.write";
/// `(image, sampler, float coordinate, level, linear)`: the nearest texel, or the first of a linear filter.
pub const CORNER: &str = "dissent.image.corner";
/// `(image, sampler, coordinate, level, compare, reference)`: one texel, after wrapping and depth comparison.
pub const TAP: &str = "dissent.image.tap";
/// `(image, sampler, float coordinate, offset, lod, compare, reference)`
pub const SAMPLE: &str = "dissent.image.sample";
const FILTER: &str = "dissent.image.filter";

/// The record of an image.
pub mod view {
    use super::{Field, I32, INT4, PTR};

    pub const EXTENT: Field = Field(0, INT4);
    /// For red, green, blue and alpha: the channel in memory, [`ZERO`] or [`ONE`].
    pub const SOURCES: Field = Field(16, INT4);
    /// For each channel in memory: the component that is written to it.
    pub const TARGETS: Field = Field(32, INT4);
    pub const AXES: Field = Field(48, I32);
    pub const LEVELS: Field = Field(52, I32);
    pub const ENCODING: Field = Field(56, I32);
    pub const CHANNELS: Field = Field(60, I32);
    pub const TEXEL_BYTES: Field = Field(64, I32);
    /// The bits of 1 in the sampled type.
    pub const UNIT: Field = Field(68, I32);
    /// What OpenCL's queries give.
    pub const ORDER: Field = Field(72, I32);
    pub const DATA_TYPE: Field = Field(76, I32);
    /// 1 in OpenCL, where a value below −1 is written as the lowest code, and not as that of −1.
    pub const EXTRA_CODE: Field = Field(80, I32);
    pub const ZERO: u32 = 4;
    pub const ONE: u32 = 5;

    pub const fn level(level: u32) -> Field {
        Field(88 + 8 * level, PTR)
    }
}

const ADDRESSING: Field = Field(0, INT4);
const BORDER: Field = Field(16, INT4);
const NORMALIZED: Field = Field(32, I32);
const MAG_LINEAR: Field = Field(36, I32);
const MIN_LINEAR: Field = Field(40, I32);
const MIPMAP_LINEAR: Field = Field(44, I32);
/// Bits 0, 1 and 2: whether a reference that is less, equal or greater passes.
const PASSES: Field = Field(48, I32);
const MIN_LOD: Field = Field(52, F32);
const MAX_LOD: Field = Field(56, F32);

/// The record of a sampler, in the order of the fields above.
pub fn sampler_words(sampler: &Sampler) -> Vec<u32> {
    let addressing = sampler.addressing.into_iter().chain([Addressing::ClampToEdge]).map(|mode| mode as u32);
    let border = match sampler.border {
        Border::TransparentBlack => [0; 4],
        Border::OpaqueBlack => [0, 0, 0, 1],
        Border::OpaqueWhite => [1; 4],
    };
    let linear = [sampler.mag, sampler.min, sampler.mipmap].map(|filter| u32::from(filter == Filter::Linear));
    let passes = match sampler.compare.unwrap_or(Comparison::Never) {
        Comparison::Never => 0b000,
        Comparison::Less => 0b001,
        Comparison::Equal => 0b010,
        Comparison::LessOrEqual => 0b011,
        Comparison::Greater => 0b100,
        Comparison::NotEqual => 0b101,
        Comparison::GreaterOrEqual => 0b110,
        Comparison::Always => 0b111,
    };
    let rest = [passes, sampler.min_lod.to_bits(), sampler.max_lod.to_bits()];
    addressing.chain(border).chain([sampler.normalized.into()]).chain(linear).chain(rest).collect()
}

pub fn define(ir: &Ir) {
    fn routine<'a>(ir: &'a Ir, name: &str, result: Ty, params: &[Ty], body: fn(&'a Ir, &[Val<'a>]) -> Val<'a>) {
        ir.define(Header::new(name, Some(&result), params), |args| ir.ret(Some(body(ir, args))));
    }
    routine(ir, EXTENT, INT4, &[PTR, I32], extent);
    routine(ir, LOCATE, PTR, &[PTR, INT4, I32], locate);
    routine(ir, READ, INT4, &[PTR, INT4, I32], read);
    ir.define(Header::new(WRITE, None, &[PTR, INT4, I32, INT4]), |args| write(ir, args));
    routine(ir, CORNER, INT4, &[PTR, PTR, FLOAT4, I32, BOOL], |ir, args| corner(ir, args).0);
    routine(ir, TAP, INT4, &[PTR, PTR, INT4, I32, BOOL, F32], tap);
    routine(ir, FILTER, INT4, &[PTR, PTR, FLOAT4, I32, BOOL, INT4, BOOL, F32], filter);
    routine(ir, SAMPLE, INT4, &[PTR, PTR, FLOAT4, INT4, F32, BOOL, F32], sample);
}

fn extent<'a>(_: &'a Ir, args: &[Val<'a>]) -> Val<'a> {
    let full = args[0].get(view::EXTENT);
    (full >> (args[1] & 31)).max(1).with(3, full.at(3))
}

/// A coordinate outside the image is undefined, but a helper invocation may have one: it stays inside.
fn locate<'a>(ir: &'a Ir, args: &[Val<'a>]) -> Val<'a> {
    let image = args[0];
    let level = args[2].paired("umin", image.get(view::LEVELS) - 1);
    let size = ir.call(INT4, EXTENT, &[image, level]);
    let at = args[1].paired("umin", size - 1);
    let number = (0..3).rev().fold(at.at(3), |outer, axis| outer * size.at(axis) + at.at(axis));
    image.element(level, 8).get(view::level(0)).offset(number * image.get(view::TEXEL_BYTES))
}

/// The code that stands for 1 in a normalised encoding.
fn full_scale(encoding: Encoding) -> Option<f64> {
    let storage = encoding.storage();
    let normalised = storage.is_int() && encoding.sampled() == Scalar::F32;
    normalised.then(|| (storage.mask() >> u32::from(storage.is_signed())) as f64)
}

/// Runs `access` on each channel of the texel that `args` name, with its number and address.
fn each_channel<'a>(ir: &'a Ir, args: &[Val<'a>], access: &dyn Fn(Encoding, Val<'a>, Val<'a>)) {
    let (texel, actual) = (ir.call(PTR, LOCATE, &args[..3]), args[0].get(view::ENCODING));
    ir.each(0, args[0].get(view::CHANNELS), |channel| {
        for &encoding in Encoding::ALL {
            let bytes = encoding.storage().bytes() as u64;
            ir.when(actual.eq(encoding as u32), || access(encoding, channel, texel.element(channel, bytes)));
        }
    });
}

/// Conversion to RGBA: `channel` gives what is stored, and the format supplies the rest.
fn to_rgba<'a>(ir: &'a Ir, image: Val<'a>, channel: impl Fn(Val<'a>) -> Val<'a>) -> Val<'a> {
    let (sources, unit) = (image.get(view::SOURCES), image.get(view::UNIT));
    let stored: Vec<Val> = (sources & 3).components().into_iter().map(channel).collect();
    ir.vector(&stored).unless(sources.eq(view::ZERO), 0).unless(sources.eq(view::ONE), unit)
}

fn read<'a>(ir: &'a Ir, args: &[Val<'a>]) -> Val<'a> {
    let channels = ir.var(ir.zero(INT4)).address;
    each_channel(ir, args, &|encoding, channel, address| {
        let signed = encoding.storage().is_signed();
        let code = address.load(Ty::of(encoding.storage())).extend(32, signed);
        let value = full_scale(encoding).map_or(code, |scale| (code.to_float(32, true) / scale).max(-1.0));
        channels.element(channel, 4).store(value);
    });
    to_rgba(ir, args[0], |channel| channels.element(channel, 4).load(I32))
}

fn write<'a>(ir: &'a Ir, args: &[Val<'a>]) {
    let (targets, components) = (args[0].offset(view::TARGETS.0), ir.var(args[3]).address);
    each_channel(ir, args, &|encoding, channel, address| {
        let (storage, component) = (encoding.storage(), targets.element(channel, 4).load(I32));
        let value = components.element(component, 4).load(Ty::of(encoding.sampled()));
        let largest = storage.mask() >> u32::from(storage.is_signed());
        let code = match full_scale(encoding) {
            Some(scale) => {
                let code = (value.resize(64) * scale).unary("rint").to_int(32, true);
                let lowest = if storage.is_signed() { -(args[0].get(view::EXTRA_CODE) + largest) } else { ir.int(0) };
                code.clamp(lowest, largest)
            }
            None if storage.is_float() => value,
            None if storage.is_signed() => value.clamp(!largest, largest),
            None => value.paired("umin", largest),
        };
        address.store(code.resize(storage.width()));
    });
    ir.ret(None);
}

/// The first texel of a filter, and the weights of the texels after it.
fn corner<'a>(ir: &'a Ir, args: &[Val<'a>]) -> (Val<'a>, Val<'a>) {
    let (image, sampler, coordinate, linear) = (args[0], args[1], args[2].resize(64), args[4]);
    let size = ir.call(INT4, EXTENT, &[image, args[3]]);
    let scaled = coordinate * size.to_float(64, true).unless(sampler.get(NORMALIZED).eq(0), 1);
    let spatial = ir.vector(&[0, 1, 2, 3].map(|axis| ir.int(axis))).lt(image.get(view::AXES));
    let point = spatial.select(scaled.unless(linear, scaled - 0.5), 0);
    let whole = |number: Val<'a>| number.clamp(-1e9, 1e9).cast("fptosi", number.ty.integer().wide(32));
    let (floor, layer) = (point.unary("floor"), whole(coordinate.at(3).unary("rint")));
    (whole(floor).with(3, layer), point - floor)
}

/// "Wrapping Operation", "Texel Replacement" and "Depth Compare Operation".
fn tap<'a>(ir: &'a Ir, args: &[Val<'a>]) -> Val<'a> {
    let (image, sampler, at, level) = (args[0], args[1], args[2], args[3]);
    let (size, modes) = (ir.call(INT4, EXTENT, &[image, level]), sampler.get(ADDRESSING));
    let is = |mode: Addressing| modes.eq(mode as u32);
    let mirrored = at.unless(at.lt(0), !at);
    let period = mirrored % (size * 2);
    let tile = mirrored % size;
    let wrapped = at
        .unless(is(Addressing::Repeat), tile.unless(at.lt(0), size - 1 - tile))
        .unless(is(Addressing::MirroredRepeat), period.min(size * 2 - 1 - period))
        .unless(is(Addressing::MirrorClampToEdge), mirrored)
        .clamp(0, size - 1);
    let texel = ir.var(ir.call(INT4, READ, &[image, wrapped, level]));
    ir.when((is(Addressing::ClampToBorder) & wrapped.ne(at)).reduce("or"), || {
        let (colour, targets) = (sampler.get(BORDER) * image.get(view::UNIT), image.get(view::TARGETS));
        texel.set(to_rgba(ir, image, |channel| colour.at(targets.at(channel))));
    });
    ir.when(args[4], || {
        let (depth, encoding) = (texel.get().at(0).bitcast(F32), image.get(view::ENCODING));
        let normalised = encoding.eq(Encoding::Unorm8 as u32) | encoding.eq(Encoding::Unorm16 as u32);
        let reference = args[5].unless(normalised, args[5].clamp(0, 1));
        let relation = ir.int(4).unless(reference.lt(depth), 1).unless(reference.eq(depth), 2);
        texel.set((sampler.get(PASSES) & relation).ne(0).select(image.get(view::UNIT), 0));
    });
    texel.get()
}

/// "Texel Filtering" within one level.
fn filter<'a>(ir: &'a Ir, args: &[Val<'a>]) -> Val<'a> {
    let (first, weights) = corner(ir, args);
    let first = first + args[5];
    let tap = |at| ir.call(INT4, TAP, &[args[0], args[1], at, args[3], args[6], args[7]]);
    let nearest = tap(first);
    ir.ret_if(!args[4], Some(nearest));
    let sum = ir.var(weights.like(-0.0));
    ir.each(0, ir.int(1) << args[0].get(view::AXES), |number| {
        let further = (number.splat(4) >> ir.vector(&[0, 1, 2, 3].map(|axis| ir.int(axis)))) & 1;
        let shares = further.ne(0).select(weights, weights.like(1) - weights);
        let weight = shares.at(0) * shares.at(1) * shares.at(2);
        sum.set(sum.get() + tap(first + further).bitcast(FLOAT4).resize(64) * weight);
    });
    sum.get().resize(32).to_bits()
}

/// "LOD Operation" and "Image Level(s) Selection": whether the filter is linear, and the level, which may lie between two.
pub fn select_level<'a>(image: Val<'a>, sampler: Val<'a>, lod: Val<'a>) -> (Val<'a>, Val<'a>) {
    let lod = lod.clamp(sampler.get(MIN_LOD), sampler.get(MAX_LOD));
    let linear = lod.gt(0).select(sampler.get(MIN_LINEAR), sampler.get(MAG_LINEAR)).ne(0);
    let level = lod.clamp(0, (image.get(view::LEVELS) - 1).to_float(32, true));
    (linear, level.unless(sampler.get(MIPMAP_LINEAR).eq(0), (level + 0.5).unary("ceil") - 1))
}

fn sample<'a>(ir: &'a Ir, args: &[Val<'a>]) -> Val<'a> {
    let (image, sampler) = (args[0], args[1]);
    let (linear, level) = select_level(image, sampler, args[4]);
    let (upper, share) = (level.cast("fptosi", I32), level - level.unary("floor"));
    let filter = |level| ir.call(INT4, FILTER, &[image, sampler, args[2], level, linear, args[3], args[5], args[6]]);
    let texel = filter(upper);
    ir.ret_if(share.eq(0), Some(texel));
    (texel.bitcast(FLOAT4) * (share.like(1) - share) + filter(upper + 1).bitcast(FLOAT4) * share).to_bits()
}
