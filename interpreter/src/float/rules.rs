//! What an entry point declares about floats, and the environment that follows for each instruction.

use dissent_case::spirv::{Decoration, ExecutionMode, FPFastMathMode as Flags, FPRoundingMode};
use dissent_case::{Api, Device, Id, Index, Inst, Op, Scalar, feature};

use super::env::{Denormals, EITHER_NEIGHBOUR, Env, Order, Rounding, Specials};
use super::format::{Direction, Format};
use super::{Real, Relation};
use crate::value::Value;

#[derive(Clone, Copy, Debug)]
pub struct Rules {
    api: Api,
    contraction_off: bool,
    is_example: bool,
    /// For f16, f32 and f64.
    widths: [Controls; 3],
}

#[derive(Clone, Copy, Debug)]
struct Controls {
    rounding: Rounding,
    denormals: Denormals,
    preserves_specials: bool,
    /// From `FPFastMathDefault`.
    flags: Option<Flags>,
}

fn position(width: u32) -> usize {
    (width / 32).min(2) as usize
}

impl Rules {
    /// For an example, the device honours NaN and infinity without being asked to, and relaxes nothing.
    pub fn new(index: &Index, entry_function: Id, device: &Device, is_example: bool) -> Self {
        let mut rules = Self { is_example, ..Self::undeclared(device.api) };
        if device.api == Api::OpenCl {
            for (controls, name) in rules.widths.iter_mut().zip([feature::CL_DENORM_16, feature::CL_DENORM_32]) {
                controls.denormals = if device.has_feature(name) { Denormals::Kept } else { Denormals::MayFlush };
            }
        }
        for inst in index.module.execution_modes.iter().filter(|inst| inst.arg(0) == entry_function) {
            let controls = &mut rules.widths[position(inst.word(2))];
            match ExecutionMode::from_u32(inst.word(1)) {
                Some(ExecutionMode::ContractionOff) => rules.contraction_off = true,
                Some(ExecutionMode::DenormPreserve) => controls.denormals = Denormals::Kept,
                Some(ExecutionMode::DenormFlushToZero) => controls.denormals = Denormals::Flushed,
                Some(ExecutionMode::SignedZeroInfNanPreserve) => controls.preserves_specials = true,
                Some(ExecutionMode::RoundingModeRTE) => controls.rounding = [Direction::Nearest; 2],
                Some(ExecutionMode::RoundingModeRTZ) => controls.rounding = [Direction::Zero; 2],
                Some(ExecutionMode::FPFastMathDefault) => {
                    let flags =
                        index.constant(inst.arg(3)).map_or(Flags::all(), |bits| Flags::from_bits_retain(bits as u32));
                    if let Some(scalar) = index.scalar(inst.arg(2)) {
                        rules.widths[position(scalar.width())].flags = Some(flags);
                    }
                }
                _ => {}
            }
        }
        rules
    }

    /// The rules of an entry point without execution modes, on a device that keeps denormals where it has a say.
    fn undeclared(api: Api) -> Self {
        let (rounding, denormals) = match api {
            Api::Vulkan => (EITHER_NEIGHBOUR, Denormals::MayFlush),
            Api::OpenCl => ([Direction::Nearest; 2], Denormals::Kept),
        };
        let mut widths = [Controls { rounding, denormals, preserves_specials: api == Api::OpenCl, flags: None }; 3];
        if api == Api::OpenCl {
            // "Rounding Modes": for halves the device chooses.
            widths[0].rounding[1] = Direction::Zero;
        }
        Self { api, contraction_off: false, is_example: false, widths }
    }

    fn controls(&self, scalar: Scalar) -> &Controls {
        &self.widths[position(scalar.width())]
    }

    /// The environment of an instruction without decorations.
    pub fn plain_env(&self, op: Op, scalar: Scalar) -> Env {
        self.env_under(op, scalar, self.controls(scalar).flags)
    }

    fn env_under(&self, op: Op, scalar: Scalar, flags: Option<Flags>) -> Env {
        let controls = self.controls(scalar);
        let is_vulkan = self.api == Api::Vulkan;
        let frees = Flags::FAST | Flags::ALLOW_REASSOC | Flags::ALLOW_TRANSFORM;
        let frees = if matches!(op, Op::FDiv | Op::FRem | Op::FMod) { frees | Flags::ALLOW_RECIP } else { frees };
        let order = match flags {
            Some(flags) if flags.intersects(frees) => Order::Free,
            Some(flags) if flags.contains(Flags::ALLOW_CONTRACT) => Order::Contracted,
            Some(_) if is_vulkan => Order::Fixed,
            None if is_vulkan => Order::Free,
            _ if self.contraction_off => Order::Fixed,
            _ => Order::Contracted,
        };
        let is_preserved = controls.preserves_specials && (!is_vulkan || must_preserve_specials(op));
        let denormals = match controls.denormals {
            Denormals::Kept if is_vulkan && !must_preserve_denormals(op) => Denormals::MayFlush,
            Denormals::Flushed if !must_flush_denormals(op) => Denormals::MayFlush,
            declared => declared,
        };
        Env {
            api: self.api,
            scalar,
            format: if is_vulkan && scalar == Scalar::F64 { Format::VULKAN_F64 } else { Format::of(scalar) },
            order,
            sealed: self.contraction_off && order == Order::Fixed,
            rounding: if is_vulkan && scalar == Scalar::F64 { EITHER_NEIGHBOUR } else { controls.rounding },
            denormals,
            specials: specials(flags, is_preserved || self.is_example),
        }
    }

    /// The environment of `inst` for its operands or results of type `scalar`.
    pub fn env(&self, index: &Index, inst: &Inst, scalar: Scalar) -> Env {
        let decorated = index.decoration_word(inst.id, Decoration::FPFastMathMode).map(Flags::from_bits_retain);
        let mut env = self.env_under(inst.op, scalar, decorated.or(self.controls(scalar).flags));
        // The decoration is defined for arithmetic instructions, so an extended one may ignore it.
        if inst.op != Op::ExtInst && index.is_decorated(inst.id, Decoration::NoContraction) {
            (env.order, env.sealed) = (Order::Fixed, true);
        }
        if let Some(mode) = index.decoration_word(inst.id, Decoration::FPRoundingMode)
            && env.format != Format::VULKAN_F64
        {
            env.rounding = [Direction::from_mode(mode); 2];
        }
        if scalar == Scalar::F32 && !self.is_example && index.is_decorated(inst.id, Decoration::RelaxedPrecision) {
            env = Env { order: env.order, sealed: env.sealed, ..RELAXED };
        }
        env
    }

    fn specials_of_moves(&self, scalar: Scalar) -> Specials {
        let controls = self.controls(scalar);
        specials(controls.flags, controls.preserves_specials || self.is_example)
    }

    /// A float as a store may leave it: even moves need not honour the special values.
    #[inline]
    pub fn observed(&self, scalar: Scalar, value: Value) -> Value {
        let specials = self.specials_of_moves(scalar);
        let number = match value {
            Value::Exact(bits) => scalar.to_f64(bits),
            Value::Real(real) => return specials.apply(real).map_or(Value::Unsettled, Value::Real),
            _ => return value,
        };
        // In Vulkan any instruction may quieten a NaN.
        if number.is_normal() || (specials == Specials::ALL && !(number.is_nan() && self.api == Api::Vulkan)) {
            return value;
        }
        specials.apply(Real::point(number)).map_or(Value::Unsettled, |real| real.value(scalar))
    }

    /// The bits of a float, for `OpBitcast`.
    pub fn reinterpreted(&self, scalar: Scalar, value: Value) -> Value {
        let seen = if value == Value::Exact(0) { value } else { self.observed(scalar, value) };
        seen.bits(scalar).map_or(Value::unknown(&[value]), Value::Exact)
    }

    /// `OpFOrdEqual`.
    pub fn equal(&self, scalar: Scalar, a: Value, b: Value) -> Value {
        let env = self.plain_env(Op::GroupNonUniformAllEqual, scalar);
        let reals = Real::of(a, scalar).zip(Real::of(b, scalar));
        reals.and_then(|(a, b)| env.compare(Relation::EQUAL, a, b)).map_or(Value::unknown(&[a, b]), Value::from_bool)
    }
}

const RELAXED: Env = Env {
    api: Api::Vulkan,
    scalar: Scalar::F32,
    format: Format::RELAXED,
    order: Order::Free,
    sealed: false,
    rounding: EITHER_NEIGHBOUR,
    denormals: Denormals::MayFlush,
    specials: Specials::NONE,
};

/// An f32 after a move, load or variable that is decorated `RelaxedPrecision`.
pub fn relaxed(value: Value) -> Value {
    let narrowed = Real::of(value, Scalar::F32).and_then(|real| RELAXED.operand(real));
    narrowed.map_or(Value::unknown(&[value]), |real| real.value(Scalar::F32))
}

impl Direction {
    /// From an `FPRoundingMode` operand.
    pub fn from_mode(word: u32) -> Self {
        match FPRoundingMode::from_u32(word) {
            Some(FPRoundingMode::RTZ) => Self::Zero,
            Some(FPRoundingMode::RTP) => Self::Up,
            Some(FPRoundingMode::RTN) => Self::Down,
            _ => Self::Nearest,
        }
    }
}

fn specials(flags: Option<Flags>, is_preserved: bool) -> Specials {
    let Some(flags) = flags else { return if is_preserved { Specials::ALL } else { Specials::NONE } };
    let lacks = |flag: Flags| !flags.intersects(flag | Flags::FAST);
    Specials { nan: lacks(Flags::NOT_NAN), infinity: lacks(Flags::NOT_INF), signed_zero: lacks(Flags::NSZ) }
}

// The three lists of Vulkan's "Precision and Operation of SPIR-V Instructions". Extended instructions narrow their own.

fn must_preserve_specials(op: Op) -> bool {
    matches!(op, Op::FConvert | Op::FNegate | Op::FAdd | Op::FSub | Op::FMul)
}

fn must_preserve_denormals(op: Op) -> bool {
    Relation::tested_by(op).is_some() || (must_flush_denormals(op) && !matches!(op, Op::FDiv | Op::FRem | Op::FMod))
}

fn must_flush_denormals(op: Op) -> bool {
    (Op::FAdd as u32..=Op::Dot as u32).contains(&(op as u32)) || matches!(op, Op::FConvert | Op::FNegate | Op::ExtInst)
}
