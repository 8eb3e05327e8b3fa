//! From uncertain coordinates to the colours that a sampler may return: wrapping, borders, comparison and filtering.

use std::ops::RangeInclusive;

use dissent_case::{Addressing, Api, Border, Comparison, Encoding, Filter, Op, Sampler};

use super::{
    texel::{self, Colour},
    view::{Texel, View},
};
use crate::{
    Result,
    float::{self, Real, Relation, power_of_two},
    memory::Memory,
    stop::Fault,
};

pub const UNKNOWN: Colour = [None; 4];

/// A coordinate that reaches more texels than this on one axis says too little to be worth following.
const WIDEST_REACH: i64 = 16;
/// Past this many texels an f32 no longer tells neighbours apart.
const FARTHEST: f64 = 8_388_608.0;

/// One sample or gather by one invocation.
pub struct Lookup {
    pub view: View,
    pub sampler: Sampler,
    /// As the shader gave them, after projection.
    pub coordinates: [Real; 3],
    pub layers: RangeInclusive<i64>,
    /// The value that a depth comparison is made with.
    pub reference: Option<Real>,
    /// How far, in texels, the device may be off; 0 where addressing is exact.
    pub tolerance: f64,
    pub has_blended: bool,
    /// For the fuel.
    pub texels_read: u64,
}

/// The colours of the texels or levels along one axis.
pub type Along<'a> = &'a mut dyn FnMut(&mut Lookup, i64) -> Result<Colour>;

pub fn hull(a: Colour, b: Colour) -> Colour {
    std::array::from_fn(|component| Some(a[component]?.hull(b[component]?)))
}

/// The whole numbers that `position` rounds down to.
pub fn floors(position: Real) -> RangeInclusive<i64> {
    position.low.floor() as i64..=position.high.floor() as i64
}

impl Lookup {
    fn addressing(&self, axis: usize) -> Addressing {
        self.sampler.addressing[if self.view.api == Api::OpenCl { 0 } else { axis }]
    }

    /// Where on one axis of `level` the device may take the coordinate to be, in texels.
    pub fn position(&self, axis: usize, level: u32, offset: i64) -> Result<Option<Real>> {
        let size = f64::from(self.view.image.level_extent(level)[axis]);
        let scale = if self.sampler.normalized { size } else { 1.0 };
        let exact = self.coordinates[axis].map_rising(|x| x * scale + offset as f64);
        if self.addressing(axis) == Addressing::None && (exact.low < 0.0 || exact.high >= size) {
            return Err(Fault::undecided(
                "a coordinate may be outside the image, and the sampler has no addressing mode",
            ));
        }
        // Scaling and wrapping are float operations, each with a rounding of its own.
        let rounding = if self.tolerance > 0.0 { (exact.magnitude() + size) * power_of_two(-21) } else { 0.0 };
        Ok((exact.magnitude() < FARTHEST).then(|| exact.widened(self.tolerance + rounding)))
    }

    /// Any one of several colours.
    pub fn any(&mut self, indices: RangeInclusive<i64>, along: Along) -> Result<Colour> {
        let (first, last) = indices.into_inner();
        if last - first > WIDEST_REACH {
            return Ok(UNKNOWN);
        }
        (first + 1..=last).try_fold(along(self, first)?, |all, index| Ok(hull(all, along(self, index)?)))
    }

    /// The linear filter at any `position`, where the colours lie at whole numbers.
    pub fn blend(&mut self, position: Real, along: Along) -> Result<Colour> {
        let (first, last) = (position.low.floor() as i64, position.high.ceil() as i64);
        // The weights of a depth comparison are the device's choice.
        if self.reference.is_some() || last - first > WIDEST_REACH {
            return self.any(first..=last, along);
        }
        self.has_blended = true;
        let mut before = along(self, first)?;
        let mut all = (first == last).then(|| self.mixed(before, before, [0.0; 2]));
        for index in first..last {
            let after = along(self, index + 1)?;
            let weights = [position.low, position.high].map(|end| (end - index as f64).clamp(0.0, 1.0));
            let stretch = self.mixed(before, after, weights);
            (all, before) = (Some(all.map_or(stretch, |all| hull(all, stretch))), after);
        }
        Ok(all.unwrap_or(UNKNOWN))
    }

    /// A sampler with any linear filter may send even a single texel through it, in fixed point for a normalised one.
    pub fn passed_through(&mut self, colour: Colour) -> Colour {
        if self.has_blended || self.reference.is_some() || texel::unit(self.view.image.format.encoding).is_none() {
            return colour;
        }
        self.has_blended = true;
        self.mixed(colour, colour, [0.0; 2])
    }

    /// What lies between two colours, from one weight of the second to another.
    fn mixed(&self, a: Colour, b: Colour, weights: [f64; 2]) -> Colour {
        let encoding = self.view.image.format.encoding;
        std::array::from_fn(|component| {
            let (a, b) = a[component].zip(b[component]).filter(|(a, b)| a.is_finite() && b.is_finite())?;
            let at = |weight: f64| Real::between(a.low + (b.low - a.low) * weight, a.high + (b.high - a.high) * weight);
            let (largest, format) = (a.magnitude().max(b.magnitude()), float::Format::of(encoding.storage()));
            let error = match texel::unit(encoding) {
                Some(unit) => 1.0 / unit,
                None if encoding == Encoding::Float16 => largest * format.epsilon() + format.min_normal(),
                None => largest * power_of_two(-16) + format.min_normal(),
            };
            // The difference of the two texels may overflow.
            (2.0 * largest < float::Format::F32.max).then(|| at(weights[0]).hull(at(weights[1])).widened(error))
        })
    }

    /// One level under `filter`.
    pub fn level(&mut self, memory: &mut Memory, level: u32, filter: Filter, offset: [i64; 3]) -> Result<Colour> {
        let mut positions = [Real::ZERO; 3];
        let axes = self.view.image.dimension.axes();
        for axis in 0..axes {
            let Some(position) = self.position(axis, level, offset[axis])? else { return Ok(UNKNOWN) };
            positions[axis] = position;
        }
        self.across(memory, level, filter, &positions[..axes], [0; 3])
    }

    /// Filters along the axes that have `positions`; the later ones are fixed at `indices`.
    fn across(
        &mut self,
        memory: &mut Memory,
        level: u32,
        filter: Filter,
        positions: &[Real],
        mut indices: [i64; 3],
    ) -> Result<Colour> {
        let Some((&position, earlier)) = positions.split_last() else { return self.texel(memory, level, indices) };
        let along = &mut |lookup: &mut Self, index: i64| {
            indices[earlier.len()] = index;
            lookup.across(memory, level, filter, earlier, indices)
        };
        match filter {
            Filter::Nearest => self.any(floors(position), along),
            Filter::Linear => self.blend(position.map_rising(|position| position - 0.5), along),
        }
    }

    /// The texel at `indices`, which may be outside the image, in any of the layers.
    pub fn texel(&mut self, memory: &mut Memory, level: u32, indices: [i64; 3]) -> Result<Colour> {
        let (extent, mut position) = (self.view.image.level_extent(level), [0; 3]);
        for axis in 0..self.view.image.dimension.axes() {
            position[axis] = match wrap(self.addressing(axis), indices[axis], extent[axis].into()) {
                Some(index) => index as u32,
                None if self.addressing(axis) == Addressing::None => return Ok(UNKNOWN),
                None => return Ok(self.compared(self.border())),
            };
        }
        self.any(self.layers.clone(), &mut |lookup, layer| {
            lookup.texels_read += 1;
            let colour = lookup.view.read(memory, Texel { level, layer: layer as u32, position })?;
            Ok(lookup.compared(colour))
        })
    }

    /// The border replaces only the channels that the format has.
    fn border(&self) -> Colour {
        let colour = match self.sampler.border {
            Border::OpaqueBlack if self.view.api == Api::Vulkan => [0.0, 0.0, 0.0, 1.0],
            Border::OpaqueWhite if self.view.api == Api::Vulkan => [1.0; 4],
            _ => [0.0; 4],
        };
        texel::expand(self.view.image.format.channels, |_, component| Some(Real::point(colour[component])))
    }

    /// Vulkan, "Depth Compare Operation".
    fn compared(&self, colour: Colour) -> Colour {
        let Some((reference, comparison)) = self.reference.zip(self.sampler.compare) else { return colour };
        // For a normalised format the reference is clamped, and may be brought to the format's precision.
        let reference = match texel::unit(self.view.image.format.encoding) {
            Some(unit) => reference.map_rising(|x| x.clamp(0.0, 1.0)).widened(1.0 / unit),
            None => reference,
        };
        let holds = |op| Relation::tested_by(op)?.between(reference, colour[0].filter(|depth| !depth.nan)?);
        let passes = match comparison {
            Comparison::Never => Some(false),
            Comparison::Less => holds(Op::FOrdLessThan),
            Comparison::Equal => holds(Op::FOrdEqual),
            Comparison::LessOrEqual => holds(Op::FOrdLessThanEqual),
            Comparison::Greater => holds(Op::FOrdGreaterThan),
            Comparison::NotEqual => holds(Op::FOrdNotEqual),
            Comparison::GreaterOrEqual => holds(Op::FOrdGreaterThanEqual),
            Comparison::Always => Some(true),
        };
        [Some(passes.map_or(Real::between(0.0, 1.0), |passes| Real::point(passes.into()))); 4]
    }
}

/// Vulkan, "Wrapping Operation". `None` is outside the image.
fn wrap(addressing: Addressing, index: i64, size: i64) -> Option<i64> {
    let mirror = |index: i64| index.max(-1 - index);
    match addressing {
        Addressing::Repeat => Some(index.rem_euclid(size)),
        Addressing::MirroredRepeat => Some(size - 1 - mirror(index.rem_euclid(2 * size) - size)),
        Addressing::ClampToEdge => Some(index.clamp(0, size - 1)),
        Addressing::MirrorClampToEdge => Some(mirror(index).min(size - 1)),
        Addressing::ClampToBorder | Addressing::None => (0..size).contains(&index).then_some(index),
    }
}
