//! Float operands: exact ones on a grid, and any within a function's domain.

use dissent_case::{
    Capability, Op, Scalar,
    spirv::{Decoration, FPFastMathMode, GlslStd450Op as Glsl, OpenclStd100Op as Cl},
};

use crate::{
    builder::Builder,
    plan::FloatMode,
    pool::Values,
    types::Ty,
    value::{Facts, Grid, Span, Value},
};

impl Builder<'_> {
    /// The float type of a recent value, or any. Only for plans that have floats.
    pub fn likely_float_type(&mut self) -> Ty {
        self.recent_type(Ty::is_float).unwrap_or_else(|| self.float_type())
    }

    /// An exact scalar, vector or matrix within `limit`, even in a probe.
    pub fn exact(&mut self, ty: Ty, limit: Grid) -> Value {
        let must_fit = !ty.is_plain() || self.dice.chance(60);
        match self.find(|value| value.ty == ty && if must_fit { value.is_on(limit) } else { value.is_settled() }) {
            Some(x) => self.tame(x, limit),
            None if !ty.is_plain() && self.dice.flip() => {
                let columns: Values = (0..ty.columns()).map(|_| self.exact(ty.resized(ty.count), limit)).collect();
                self.construct(ty, &columns)
            }
            None => {
                let value = self.source(ty, Facts::Float(limit.span()));
                self.frame.pool.offer(value);
                value
            }
        }
    }

    /// The exact `x` if it is within `limit`; else something made from it that is.
    pub fn tame(&mut self, x: Value, limit: Grid) -> Value {
        if x.is_on(limit) {
            return x;
        }
        let size = limit.size.floor();
        if x.span().magnitude() > size && self.dice.chance(60) {
            let (whole, bits) = (self.scaled_to_int(x), (size as u32).ilog2() + 1);
            let (narrow, bound) = (self.narrowed(whole, bits), f32::from(1u16 << (bits - 1)));
            let number = self.op(Op::ConvertSToF, x.ty, &[narrow]).spanning(Span::leaf(-bound, bound, 0));
            let scale = 1.0 / f32::from(1u16 << self.dice.between(0, limit.fraction.into()));
            return if scale < 1.0 { self.float_by(Op::FMul, number, scale) } else { number };
        }
        let x = self.clamp(x, -size, size);
        let (glsl, opencl) =
            self.dice.pick(&[(Glsl::Floor, Cl::floor), (Glsl::Trunc, Cl::trunc), (Glsl::Ceil, Cl::ceil)]);
        self.op(self.either(glsl, opencl), x.ty, &[x]).spanning(Span::leaf(
            x.span().low.floor(),
            x.span().high.ceil(),
            0,
        ))
    }

    /// An exact float times its quantum's inverse, as a 32-bit integer. Nothing is lost but the sign of a zero.
    pub fn scaled_to_int(&mut self, x: Value) -> Value {
        let fraction = x.span().grid.expect("the float is exact").fraction;
        let whole = if fraction == 0 { x } else { self.float_by(Op::FMul, x, f32::from(1u16 << fraction)) };
        self.op(Op::ConvertFToS, self.signed(x.ty.with(Scalar::U32)), &[whole])
    }

    pub fn float_by(&mut self, op: Op, x: Value, number: f32) -> Value {
        let y = self.real(x.ty, number);
        self.binary(op, x, y)
    }

    pub fn absolute(&mut self, x: Value) -> Value {
        self.op(self.either(Glsl::FAbs, Cl::fabs), x.ty, &[x]).knowing(Facts::Float(x.span().absolute()))
    }

    /// `x`, held from `low` to `high` unless it is known to lie there. It stays exact if the bounds are.
    pub fn clamp(&mut self, x: Value, low: f32, high: f32) -> Value {
        let span = x.span();
        if span.lies_in(low, high) {
            return x;
        }
        let [least, most] = [low, high].map(|bound| self.real(x.ty, bound));
        let (clamped, all) = if span.low >= low {
            (self.op(self.either(Glsl::FMin, Cl::fmin), x.ty, &[x, most]), span.join(most.span()))
        } else if span.high <= high {
            (self.op(self.either(Glsl::FMax, Cl::fmax), x.ty, &[x, least]), span.join(least.span()))
        } else {
            (
                self.op(self.either(Glsl::FClamp, Cl::fclamp), x.ty, &[x, least, most]),
                span.join(least.span()).join(most.span()),
            )
        };
        clamped.knowing(Facts::Float(Span { low: span.low.clamp(low, high), high: span.high.clamp(low, high), ..all }))
    }

    /// A float from `low` to `high`, which may be inexact. What is made from it must stay a float, or go straight to
    /// an [output](Self::output).
    pub fn float_in(&mut self, ty: Ty, low: f32, high: f32) -> Value {
        let known = if self.probing || self.dice.chance(25) { None } else { self.find(|value| value.ty == ty) };
        let Some(mut x) = known else { return self.source(ty, Facts::Float(Span::inexact(low, high))) };
        if low >= 0.0 && x.span().low < 0.0 && self.dice.flip() {
            x = self.absolute(x);
        }
        if !x.span().lies_in(low, high) && self.dice.chance(75) {
            let scale = (0.75 * (high - low) / (x.span().high - x.span().low)).log2().floor().max(-13.0).exp2();
            if scale < 1.0 {
                x = self.float_by(Op::FMul, x, scale);
            }
            let span = x.span();
            let shift = if span.low < low {
                ((low - span.low) * 8.0).floor() + 1.0
            } else {
                ((high - span.high) * 8.0).ceil() - 1.0
            };
            if !span.lies_in(low, high) {
                x = self.float_by(Op::FAdd, x, shift / 8.0);
            }
        }
        self.clamp(x, low, high)
    }

    /// The same, of either sign, with a magnitude from `low` to `high`.
    pub fn nonzero_float(&mut self, ty: Ty, low: f32, high: f32) -> Value {
        if self.dice.chance(30) { self.float_in(ty, -high, -low) } else { self.float_in(ty, low, high) }
    }

    /// Forbids fusing or reordering the instruction that gave `value`.
    pub fn pin(&mut self, value: Value) {
        match self.plan.float_mode {
            _ if self.plan.is_kernel() => {}
            FloatMode::FastMath(_) => self.fast_math(value, FPFastMathMode::empty()),
            _ => self.decorate(value, Decoration::NoContraction),
        }
    }

    pub fn fast_math(&mut self, value: Value, mode: FPFastMathMode) {
        if !self.plan.is_kernel() {
            self.require(Capability::FloatControls2);
        }
        self.editor.decorate(value.id, Decoration::FPFastMathMode, &[mode.bits()]);
    }
}
