//! The choice of mip levels: Vulkan's "Scale Factor Operation, LOD Operation and Image Level(s) Selection".

use std::f64::consts::SQRT_2;

use dissent_case::Filter;

use super::{
    filter::{Lookup, UNKNOWN, hull},
    texel::Colour,
};
use crate::{Result, float::Real, memory::Memory};

/// Any level of detail at all.
pub const ANY: Real = Real::between(f64::NEG_INFINITY, f64::INFINITY);

/// The least `maxSamplerLodBias`: a device may clamp a larger bias to anything from here on.
const SURE_BIAS: f64 = 2.0;

/// The level of detail for the derivatives of the coordinates along x and along y. `step` is the device's precision.
pub fn from_derivatives(lookup: &Lookup, derivatives: [[Option<Real>; 3]; 2], step: f64) -> Option<Real> {
    let image = &lookup.view.image;
    let (mut least, mut most) = (0f64, 0f64);
    for along in derivatives {
        let mut sum = 0.0;
        for (slope, size) in along.into_iter().zip(image.extent).take(image.dimension.axes()) {
            let slope = slope.filter(|slope| slope.is_finite())?;
            least = least.max(slope.least_magnitude() * f64::from(size));
            sum += slope.magnitude() * f64::from(size);
        }
        most = most.max(SQRT_2 * sum);
    }
    // The scale factor may be any approximation between these two.
    Some(Real::between(least.log2(), most.log2()).widened(step))
}

pub fn biased(lod: Real, bias: Real) -> Real {
    Real::between(lod.low + bias.low.min(SURE_BIAS), lod.high + bias.high.max(-SURE_BIAS))
}

impl Lookup {
    /// The sample at any level of detail in `lod`, which the device keeps in multiples of `step`.
    pub fn at_lod(&mut self, memory: &mut Memory, lod: Real, step: f64, offset: [i64; 3]) -> Result<Colour> {
        let sampler = self.sampler;
        let lod = lod.map_rising(|lod| lod.max(sampler.min_lod.into()).min(sampler.max_lod.into()));
        let (low, high) = ((lod.low / step).floor() * step, (lod.high / step).ceil() * step);
        let magnified = if low <= 0.0 { self.level(memory, 0, sampler.mag, offset)? } else { UNKNOWN };
        if high <= 0.0 {
            return Ok(magnified);
        }
        let last = f64::from(self.view.image.levels - 1);
        let depth = Real::between(low, high).map_rising(|lod| lod.clamp(0.0, last));
        let along = &mut |lookup: &mut Self, level: i64| lookup.level(memory, level as u32, sampler.min, offset);
        let minified = match sampler.mipmap {
            Filter::Linear if last > 0.0 => self.blend(depth, along)?,
            // A level half way between two may go to either.
            _ => self.any((depth.low - 0.5).ceil() as i64..=(depth.high + 0.5).floor() as i64, along)?,
        };
        Ok(if low <= 0.0 { hull(magnified, minified) } else { minified })
    }
}
