//! Sampling, and what gathers share with it.

use dissent_case::{Addressing, Api, Filter, Inst, Op, Sampler, Scalar};

use super::{
    filter::{Lookup, UNKNOWN},
    level,
    operands::{Operands, component},
    texel::Colour,
    view::View,
};
use crate::{
    Result,
    decode::Decoder,
    float::{Env, Real, derivative, power_of_two},
    machine::{Action, Machine, action},
    registers::Operand,
    stop::Fault,
    value::Value,
};

/// In texels.
const OPENCL_TOLERANCE: f64 = 1.0 / 256.0;
const ADDRESSING_ASSUMPTION: &str = "OpenCL states no precision for this sampler; a coordinate may be off by 1/256 of \
                                     a texel and by 2^-21 of its size.";
const FILTER_ASSUMPTION: &str = "No precision is stated for linear filtering; for each filtered axis it may be off by \
                                 one code, or by 2^-10 (f16) or 2^-16 (f32) of the largest texel.";

/// An instruction that goes through a sampler.
#[derive(Clone, Copy)]
pub struct Sampling {
    pub operands: Operands,
    result: Operand,
    reference: Option<Operand>,
    is_projective: bool,
    env: Env,
    /// Vulkan's precisions: in texels, and in levels.
    texel_step: f64,
    level_step: f64,
}

pub fn decode(d: &mut Decoder, inst: &Inst) -> Result<Option<Action>> {
    let compares = matches!(
        inst.op,
        Op::ImageSampleDrefImplicitLod
            | Op::ImageSampleDrefExplicitLod
            | Op::ImageSampleProjDrefImplicitLod
            | Op::ImageSampleProjDrefExplicitLod
    );
    let sampling = Sampling::new(d, inst, compares, 2 + usize::from(compares))?;
    d.needs_convergence |= sampling.operands.lod.is_none() && sampling.operands.gradients.is_none();
    action(move |m| sampling.run(m, &|m, lookup, lane| sampling.sample(m, lookup, lane)))
}

impl Sampling {
    /// `mask` is the position of the image operands among the arguments.
    pub fn new(d: &mut Decoder, inst: &Inst, compares: bool, mask: usize) -> Result<Self> {
        let projective = Op::ImageSampleProjImplicitLod as u32..=Op::ImageSampleProjDrefExplicitLod as u32;
        Ok(Self {
            operands: Operands::new(d, inst, mask)?,
            result: d.result(inst)?,
            reference: if compares { Some(d.operand(inst.arg(2))?) } else { None },
            is_projective: projective.contains(&(inst.op as u32)),
            env: d.floats.plain_env(inst.op, Scalar::F32).formula(),
            texel_step: power_of_two(-(d.device.limits.sub_texel_bits as i32)),
            level_step: power_of_two(-(d.device.limits.mipmap_bits as i32)),
        })
    }

    /// Gives each lane the colour that `look` finds.
    pub fn run(
        &self,
        m: &mut Machine,
        look: &dyn Fn(&mut Machine, &mut Lookup, usize) -> Result<Colour>,
    ) -> Result<()> {
        m.each_lane(|m, lane| {
            let mut lookup = self.lookup(m, lane)?;
            let colour = match self.aim(m, &mut lookup, lane) {
                Some(()) => look(m, &mut lookup, lane)?,
                None if lookup.view.api == Api::OpenCl && lookup.sampler.addressing[0] == Addressing::None => {
                    return Err(lookup.view.unknown.undecided("a coordinate without an addressing mode"));
                }
                None => UNKNOWN,
            };
            if lookup.view.api == Api::OpenCl && lookup.tolerance > 0.0 {
                m.assume(ADDRESSING_ASSUMPTION);
            }
            if lookup.has_blended {
                m.assume(FILTER_ASSUMPTION);
            }
            lookup.view.deliver(m, self.result, colour);
            m.spend(4 * lookup.texels_read)
        })
    }

    fn lookup(&self, m: &Machine, lane: usize) -> Result<Lookup> {
        let mut view = View::new(m, &self.operands.image, self.result.scalar, lane)?;
        let sampler = m.memory.sampler(component(m, self.operands.image.handle, 1, lane))?;
        let is_plain = !sampler.normalized && sampler.mag == Filter::Nearest;
        let tolerance = match view.api {
            Api::Vulkan => self.texel_step,
            Api::OpenCl if is_plain => 0.0,
            Api::OpenCl => OPENCL_TOLERANCE,
        };
        view.fits &= match view.api {
            Api::Vulkan => sampler.compare.is_some() == self.reference.is_some(),
            Api::OpenCl => {
                let repeats = matches!(sampler.addressing[0], Addressing::Repeat | Addressing::MirroredRepeat);
                (sampler.normalized || !repeats)
                    && (is_plain || self.operands.coordinate.scalar.is_float())
                    && (sampler.mag == Filter::Nearest || self.result.scalar.is_float())
            }
        };
        let coordinates = [Real::ZERO; 3];
        Ok(Lookup {
            view,
            sampler,
            coordinates,
            layers: 0..=0,
            reference: None,
            tolerance,
            has_blended: false,
            texels_read: 0,
        })
    }

    /// A finite component of an operand, whether float or integer.
    fn number(&self, m: &Machine, operand: Operand, position: usize, lane: usize) -> Option<Real> {
        let value = component(m, operand, position, lane);
        match operand.scalar.is_float() {
            true => self.env.input(Real::of(value, operand.scalar)?).map(Real::leaf),
            false => Some(Real::point(operand.scalar.sign_extend(value.exact()?) as f64)),
        }
    }

    fn projected(&self, m: &Machine, operand: Operand, position: usize, lane: usize) -> Option<Real> {
        let number = self.number(m, operand, position, lane)?;
        if !self.is_projective {
            return Some(number);
        }
        self.env.div(number, self.number(m, self.operands.coordinate, self.operands.image.axes, lane)?).map(Real::leaf)
    }

    /// Fills in where `lookup` looks, if that is known at all.
    fn aim(&self, m: &Machine, lookup: &mut Lookup, lane: usize) -> Option<()> {
        let Operands { image, coordinate, bias, lod, min_lod, .. } = self.operands;
        let used = image.axes + usize::from(image.is_arrayed || self.is_projective);
        let scalars = [self.reference, bias, lod, min_lod].into_iter().flatten().map(|operand| operand.first);
        coordinate.regs().take(used).chain(scalars).for_each(|reg| lookup.view.note(m.regs.get(reg, lane)));
        if lookup.view.unknown == Value::Poison {
            return None;
        }
        for axis in 0..image.axes {
            lookup.coordinates[axis] = self.projected(m, coordinate, axis, lane)?;
        }
        if let Some(reference) = self.reference {
            lookup.reference = Some(self.projected(m, reference, 0, lane)?);
        }
        if let Some(layers) = lookup.view.image.layers {
            let layer = self.number(m, coordinate, image.axes, lane)?;
            // Vulkan lets a half round to even or upwards.
            let highest =
                if image.api == Api::Vulkan { (layer.high + 0.5).floor() } else { layer.high.round_ties_even() };
            let clamped = |layer: f64| (layer as i64).clamp(0, i64::from(layers) - 1);
            lookup.layers = clamped(layer.low.round_ties_even())..=clamped(highest);
        }
        Some(())
    }

    fn sample(&self, m: &mut Machine, lookup: &mut Lookup, lane: usize) -> Result<Colour> {
        let (Sampler { normalized, mag, min, mipmap, .. }, offset) =
            (lookup.sampler, self.operands.offset(m, lane, 0)?);
        if lookup.view.api == Api::OpenCl || !normalized {
            return lookup.level(&mut m.memory, 0, mag, offset);
        }
        let may_filter = [mag, min, mipmap].contains(&Filter::Linear);
        if may_filter && self.result.scalar.is_int() {
            return Err(Fault::undefined("an integer image is sampled with a linear filter"));
        }
        let Some(lod) = self.lod(m, lookup, lane) else { return Ok(UNKNOWN) };
        let colour = lookup.at_lod(&mut m.memory, lod, self.level_step, offset)?;
        Ok(if may_filter { lookup.passed_through(colour) } else { colour })
    }

    /// The level of detail before the sampler clamps it. `None` without a whole quad for implicit derivatives.
    fn lod(&self, m: &Machine, lookup: &Lookup, lane: usize) -> Option<Real> {
        let Operands { coordinate, bias, lod, gradients, min_lod, .. } = self.operands;
        let scalar = |operand: Operand| self.number(m, operand, 0, lane).unwrap_or(level::ANY);
        let from = |derivatives| level::from_derivatives(lookup, derivatives, self.level_step).unwrap_or(level::ANY);
        let base = match (lod, gradients) {
            (Some(lod), _) => scalar(lod),
            (_, Some(both)) => from(both.map(|along| std::array::from_fn(|axis| self.number(m, along, axis, lane)))),
            _ => {
                let quad = m.quad(lane)?;
                let corners: [_; 3] =
                    std::array::from_fn(|axis| quad.map(|lane| self.projected(m, coordinate, axis, lane)));
                from([0, 1].map(|along| corners.map(|corners| derivative(&self.env, corners, along, None))))
            }
        };
        let biased = bias.map_or(base, |bias| level::biased(base, scalar(bias)));
        Some(
            min_lod.map(scalar).map_or(biased, |min| Real::between(biased.low.max(min.low), biased.high.max(min.high))),
        )
    }
}
