//! GLSL.std.450.

use std::f64::consts::PI;

use dissent_case::{Inst, spirv::GlslStd450Op as Glsl};

use super::{
    Translator, Value,
    convert::resize_float,
    float::{cross, fused, library, library_pair, smooth_step, step, wide_length},
};
use crate::ir::{F16, F64, I8, I16, I32, Ty, Val};

/// The largest code of a normalised integer.
fn full_scale(code: Ty, signed: bool) -> f64 {
    (code.mask() >> u32::from(signed)) as f64
}

fn pack(x: Val, code: Ty, signed: bool) -> Val {
    let scaled = x.clamp(-i32::from(signed), 1) * full_scale(code, signed);
    scaled.unary("rint").cast("fptosi", I32.times(x.ty.len)).resize(code.width).bitcast(I32)
}

fn unpack(word: Val, code: Ty, signed: bool) -> Val {
    (word.bitcast(code.times(32 / code.width)).to_float(32, signed) / full_scale(code, signed)).max(-1)
}

/// The position of the highest set bit, or -1.
fn highest_bit(x: Val) -> Val {
    x.like(x.ty.width - 1) - x.total("ctlz")
}

/// The determinant without one column and one row, with its sign.
fn cofactor<'a>(columns: &[Vec<Val<'a>>], column: usize, row: usize) -> Val<'a> {
    let mut rest = columns.to_vec();
    rest.remove(column);
    rest.iter_mut().for_each(|entries| _ = entries.remove(row));
    let minor = if rest.len() == 1 { rest[0][0] } else { determinant(&rest) };
    if (column + row).is_multiple_of(2) { minor } else { -minor }
}

fn determinant<'a>(columns: &[Vec<Val<'a>>]) -> Val<'a> {
    let term = |column: usize| columns[column][0] * cofactor(columns, column, 0);
    (1..columns.len()).fold(term(0), |sum, column| sum + term(column))
}

impl<'a> Translator<'a> {
    /// `inst` holds only the operands.
    pub(super) fn glsl(&self, op: Glsl, inst: &Inst) -> Option<Value<'a>> {
        let x = || self.operand(inst, 0);
        let value = match op {
            Glsl::Modf | Glsl::ModfStruct | Glsl::Frexp | Glsl::FrexpStruct => {
                let (first, second) = match op {
                    Glsl::Modf | Glsl::ModfStruct => library_pair("modf", x(), F64),
                    _ => library_pair("frexp", x(), I32),
                };
                if matches!(op, Glsl::ModfStruct | Glsl::FrexpStruct) {
                    vec![first, second.extend(self.leaf_types(inst.ty).last()?.width, true)]
                } else {
                    self.store_through(
                        inst.arg(1),
                        &[second.extend(self.ty(self.pointee(inst.arg(1)).ty).width, true)],
                    );
                    vec![first]
                }
            }
            Glsl::Determinant | Glsl::MatrixInverse => {
                let columns: Vec<Value> = self.value(inst.arg(0)).into_iter().map(Val::components).collect();
                let size = columns.len();
                if !(2..=4).contains(&size) || columns[0].len() != size {
                    return None;
                }
                let scale = determinant(&columns);
                let column =
                    |at| self.ir.vector(&(0..size).map(|row| cofactor(&columns, row, at)).collect::<Vec<_>>()) / scale;
                if op == Glsl::Determinant { vec![scale] } else { (0..size).map(column).collect() }
            }
            // An input is affine, and the one sample lies at the pixel's centre.
            Glsl::InterpolateAtCentroid | Glsl::InterpolateAtSample => self.load(x(), self.pointee(inst.arg(0))),
            _ => vec![self.glsl_single(op, inst)?],
        };
        Some(value.into_iter().map(|result| self.flush(result)).collect())
    }

    fn glsl_single(&self, op: Glsl, inst: &Inst) -> Option<Val<'a>> {
        let (x, ty) = (self.operand(inst, 0), self.ty(inst.ty));
        let (y, z) = (|| self.operand(inst, 1), || self.operand(inst, 2));
        Some(match op {
            Glsl::Round => x.unary("round"),
            Glsl::RoundEven => x.unary("rint"),
            Glsl::Trunc => x.unary("trunc"),
            Glsl::Floor => x.unary("floor"),
            Glsl::Ceil => x.unary("ceil"),
            Glsl::Fract => self.subtract(x, x.unary("floor")),
            Glsl::FAbs | Glsl::SAbs => x.abs(),
            Glsl::FSign | Glsl::SSign => x.unless(x.gt(0), 1).unless(x.lt(0), -1),
            Glsl::Radians => x * (PI / 180.0),
            Glsl::Degrees => x * (180.0 / PI),
            Glsl::Sin => x.unary("sin"),
            Glsl::Cos => x.unary("cos"),
            Glsl::Exp => x.unary("exp"),
            Glsl::Exp2 => x.unary("exp2"),
            Glsl::Log => x.unary("log"),
            Glsl::Log2 => x.unary("log2"),
            Glsl::Pow => x.paired("pow", y()),
            Glsl::Sqrt => x.unary("sqrt"),
            Glsl::InverseSqrt => x.like(1) / x.unary("sqrt"),
            Glsl::Tan => library("tan", &[x]),
            Glsl::Asin => library("asin", &[x]),
            Glsl::Acos => library("acos", &[x]),
            Glsl::Atan => library("atan", &[x]),
            Glsl::Sinh => library("sinh", &[x]),
            Glsl::Cosh => library("cosh", &[x]),
            Glsl::Tanh => library("tanh", &[x]),
            Glsl::Asinh => library("asinh", &[x]),
            Glsl::Acosh => library("acosh", &[x]),
            Glsl::Atanh => library("atanh", &[x]),
            Glsl::Atan2 => library("atan2", &[x, y()]),
            Glsl::Ldexp => {
                let exponent = y().extend(64, true).clamp(-4096, 4096).resize(32);
                resize_float(library("ldexp", &[x.resize(64), exponent]), ty.width, self.rounding(ty.width))
            }
            Glsl::FMin | Glsl::SMin => x.min(y()),
            Glsl::FMax | Glsl::SMax => x.max(y()),
            Glsl::FClamp | Glsl::SClamp => x.clamp(y(), z()),
            Glsl::UMin => x.paired("umin", y()),
            Glsl::UMax => x.paired("umax", y()),
            Glsl::UClamp => x.paired("umax", y()).paired("umin", z()),
            Glsl::NMin => x.ignoring_nan("minnum", y()),
            Glsl::NMax => x.ignoring_nan("maxnum", y()),
            Glsl::NClamp => x.ignoring_nan("maxnum", y()).ignoring_nan("minnum", z()),
            Glsl::FMix => x * (x.like(1) - z()) + y() * z(),
            Glsl::Step => step(x, y()),
            Glsl::SmoothStep => smooth_step(x, y(), z()),
            Glsl::Fma => fused(x, y(), z()),
            Glsl::PackSnorm4x8 => pack(x, I8, true),
            Glsl::PackUnorm4x8 => pack(x, I8, false),
            Glsl::PackSnorm2x16 => pack(x, I16, true),
            Glsl::PackUnorm2x16 => pack(x, I16, false),
            Glsl::PackHalf2x16 => x.resize(16).bitcast(I32),
            Glsl::UnpackSnorm4x8 => unpack(x, I8, true),
            Glsl::UnpackUnorm4x8 => unpack(x, I8, false),
            Glsl::UnpackSnorm2x16 => unpack(x, I16, true),
            Glsl::UnpackUnorm2x16 => unpack(x, I16, false),
            Glsl::UnpackHalf2x16 => self.flush(x.bitcast(F16.times(2))).resize(32),
            Glsl::PackDouble2x32 | Glsl::UnpackDouble2x32 => self.arg(inst, 0).bitcast(ty),
            Glsl::Length => wide_length(x).resize(ty.width),
            Glsl::Distance => wide_length(x - y()).resize(ty.width),
            Glsl::Normalize => (x.resize(64) / wide_length(x)).resize(ty.width),
            Glsl::Cross => cross(x, y()),
            Glsl::FaceForward => self.dot(z(), y()).lt(0).select(x, -x),
            Glsl::Reflect => x - y() * (self.dot(y(), x) * 2),
            Glsl::Refract => {
                let (normal, eta, one) = (y(), z().resize(ty.width), x.at(0).like(1));
                let cosine = self.dot(normal, x);
                let k = one - eta * eta * (one - cosine * cosine);
                (x * eta - normal * (eta * cosine + k.unary("sqrt"))).unless(k.lt(0), 0)
            }
            Glsl::InterpolateAtOffset => {
                let gain = |axis| self.gradient(x, axis).load(ty) * y().at(axis).resize(ty.width);
                x.load(ty) + gain(0) + gain(1)
            }
            Glsl::FindILsb => x.total("cttz").unless(x.eq(0), -1).extend(ty.width, true),
            Glsl::FindUMsb => highest_bit(x).extend(ty.width, true),
            Glsl::FindSMsb => highest_bit(x.unless(x.lt(0), !x)).extend(ty.width, true),
            _ => return None,
        })
    }
}
