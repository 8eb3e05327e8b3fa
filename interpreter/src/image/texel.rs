//! Conversions between a format's channels and the components that a shader sees.

use dissent_case::{Api, Channels, Encoding, Format, Scalar};
use smallvec::SmallVec;

use crate::{
    float::{self, Direction, FIXED_FUNCTION_ERROR, Real},
    value::Value,
};

/// Red, green, blue and alpha, integers too. `None` is a component about which nothing is promised.
pub type Colour = [Option<Real>; 4];

/// For each channel in memory, the components that show it. A write takes the first.
fn components(channels: Channels) -> &'static [&'static [usize]] {
    match channels {
        Channels::R | Channels::Depth => &[&[0]],
        Channels::Rg => &[&[0], &[1]],
        Channels::Rgba => &[&[0], &[1], &[2], &[3]],
        Channels::Bgra => &[&[2], &[1], &[0], &[3]],
        Channels::Argb => &[&[3], &[0], &[1], &[2]],
        Channels::Abgr => &[&[3], &[2], &[1], &[0]],
        Channels::A => &[&[3]],
        Channels::Ra => &[&[0], &[3]],
        Channels::Intensity => &[&[0, 1, 2, 3]],
        Channels::Luminance => &[&[0, 1, 2]],
    }
}

/// The colour whose channels are given by their position in memory and their first component.
pub fn expand(channels: Channels, mut channel: impl FnMut(usize, usize) -> Option<Real>) -> Colour {
    let mut colour = [0.0, 0.0, 0.0, 1.0].map(|missing| Some(Real::point(missing)));
    for (position, shown) in components(channels).iter().enumerate() {
        let value = channel(position, shown[0]);
        shown.iter().for_each(|&component| colour[component] = value);
    }
    colour
}

/// The code that stands for 1, in a normalised encoding.
pub fn unit(encoding: Encoding) -> Option<f64> {
    let storage = encoding.storage();
    let is_normalised = storage.is_int() && encoding.sampled().is_float();
    is_normalised.then(|| (storage.mask() >> u32::from(storage.is_signed())) as f64)
}

/// What a read makes of one channel.
pub fn decode(api: Api, encoding: Encoding, stored: Value) -> Option<Real> {
    let storage = encoding.storage();
    if storage.is_float() {
        let real = Real::of(stored, storage)?.leaf();
        return Some(if api == Api::OpenCl && storage == Scalar::F16 { real } else { in_transit(api, storage, real) });
    }
    let codes = match stored {
        Value::Exact(bits) => Real::point(storage.to_f64(bits)),
        Value::Between(low, high) => Real::between(low.into(), high.into()),
        _ => return None,
    };
    let Some(unit) = unit(encoding) else { return Some(codes) };
    let end = |code: f64, side: f64| {
        let exact = (code / unit).max(-1.0);
        let error = match api {
            Api::Vulkan => exact.abs() * FIXED_FUNCTION_ERROR,
            Api::OpenCl if exact.fract() == 0.0 => 0.0,
            // One and a half ULP from the rounded quotient.
            Api::OpenCl => 2.0 * float::Format::F32.ulp(exact),
        };
        (exact + side * error).clamp(-1.0, 1.0)
    };
    Some(Real::between(end(codes.low, -1.0), end(codes.high, 1.0)))
}

/// A float on its way to or from an image, where a denormal may be flushed, and in Vulkan -0 may lose its sign.
fn in_transit(api: Api, storage: Scalar, real: Real) -> Real {
    let smallest = float::Format::of(storage).min_normal();
    let is_lost = |x: f64| x.abs() < smallest && (x != 0.0 || (api == Api::Vulkan && x.is_sign_negative()));
    if is_lost(real.low) || is_lost(real.high) { real.hull(Real::ZERO) } else { real }
}

/// A component as a result of type `scalar`, if it is settled.
pub fn result(component: Option<Real>, scalar: Scalar) -> Option<Value> {
    let real = component?;
    if scalar.is_float() {
        let real = if scalar == Scalar::F16 { in_transit(Api::OpenCl, scalar, real) } else { real };
        return Some(rounded(real, scalar, [Direction::Down, Direction::Up]).value(scalar));
    }
    real.is_point().then(|| Value::Exact(scalar.nearest(real.low)))
}

fn rounded(real: Real, scalar: Scalar, directions: [Direction; 2]) -> Real {
    let [one, other] = directions.map(|direction| real.map_rising(|x| float::Format::of(scalar).round(x, direction)));
    one.hull(other)
}

/// What a write of `texel`, with components of type `scalar`, leaves in each channel, in memory order.
pub fn encode(api: Api, format: Format, scalar: Scalar, texel: &[Value]) -> SmallVec<[Value; 4]> {
    let sampled = format.encoding.sampled();
    let channel = |shown: &&[usize]| match texel.get(shown[0]) {
        Some(&value) if scalar.is_float() && sampled.is_float() => {
            let encoded = Real::of(value, scalar).and_then(|real| encode_float(api, format.encoding, real.leaf()));
            encoded.unwrap_or_else(|| Value::unknown(&[value]))
        }
        Some(&value) if scalar.is_int() && scalar.is_signed() == sampled.is_signed() && sampled.is_int() => {
            let encoded = value.exact().map(|bits| encode_integer(api, format.encoding.storage(), scalar.to_int(bits)));
            encoded.unwrap_or_else(|| Value::unknown(&[value]))
        }
        _ => Value::Poison,
    };
    components(format.channels).iter().map(channel).collect()
}

fn encode_integer(api: Api, storage: Scalar, number: i128) -> Value {
    let max = i128::from(storage.mask() >> u32::from(storage.is_signed()));
    let saturated = number.clamp(if storage.is_signed() { -max - 1 } else { 0 }, max);
    if saturated == number || api == Api::OpenCl {
        Value::Exact(saturated as u64 & storage.mask())
    } else {
        Value::Poison
    }
}

fn encode_float(api: Api, encoding: Encoding, real: Real) -> Option<Value> {
    let storage = encoding.storage();
    let Some(unit) = unit(encoding) else {
        let directions =
            if api == Api::Vulkan { [Direction::Down, Direction::Up] } else { [Direction::Nearest, Direction::Zero] };
        return Some(rounded(in_transit(api, storage, real), storage, directions).value(storage));
    };
    let least = match (storage.is_signed(), api) {
        (false, _) => 0.0,
        (true, Api::Vulkan) => -unit,
        (true, Api::OpenCl) => -unit - 1.0,
    };
    let scaled = Some(real).filter(|real| real.is_finite())?.map_rising(|x| (x * unit).clamp(least, unit));
    let [low, high] = match api {
        Api::Vulkan => [scaled.low.floor(), scaled.high.ceil()],
        // The two lowest codes both stand for -1.
        Api::OpenCl => [(scaled.low - 0.6).ceil(), (scaled.high + 0.6).floor().max(-unit)],
    };
    Some(if low == high { Value::Exact(storage.nearest(low)) } else { Value::Between(low as i32, high as i32) })
}
