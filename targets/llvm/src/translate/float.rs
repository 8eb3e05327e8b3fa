//! Float arithmetic, comparisons and matrices, and what the two extended sets have in common.
//!
//! No instruction gets a fast-math flag: a broken promise is poison to LLVM, and only an undefined value to SPIR-V.

use dissent_case::{
    Id, Inst, Op,
    spirv::{ExecutionMode, FPRoundingMode as Rounding},
};

use super::{
    Translator, Value,
    convert::{redirect, resize_float},
};
use crate::ir::{F64, Ty, Val};

/// Calls a function of the C library, in double precision, on each component.
pub fn library<'a>(name: &str, args: &[Val<'a>]) -> Val<'a> {
    let wide: Vec<Val> = args.iter().map(|&arg| if arg.ty.is_float() { arg.resize(64) } else { arg }).collect();
    let (ir, ty) = (args[0].ir, args[0].ty);
    let component = |at: u32| ir.call(F64, name, &wide.iter().map(|arg| arg.at(at)).collect::<Vec<_>>());
    ir.vector(&(0..ty.len).map(component).collect::<Vec<_>>()).resize(ty.width)
}

/// The same for a function that also writes a value of type `second` through a pointer.
pub fn library_pair<'a>(name: &str, x: Val<'a>, second: Ty) -> (Val<'a>, Val<'a>) {
    let (ir, out) = (x.ir, x.ir.var(x.ir.zero(second)));
    let component = |x| (ir.call(F64, name, &[x, out.address]), out.get());
    let (first, second): (Vec<Val>, Vec<Val>) = x.resize(64).components().into_iter().map(component).unzip();
    (ir.vector(&first).resize(x.ty.width), ir.vector(&second))
}

/// Halves go through doubles: through floats, as LLVM may do it, they would be rounded twice.
pub fn fused<'a>(x: Val<'a>, y: Val<'a>, z: Val<'a>) -> Val<'a> {
    let [a, b, c] = [x, y, z].map(|operand| if x.ty.width == 16 { operand.resize(64) } else { operand });
    a.intrinsic("fma", &[b, c]).resize(x.ty.width)
}

pub fn step<'a>(edge: Val<'a>, x: Val<'a>) -> Val<'a> {
    x.lt(edge).select(x.like(0), 1)
}

pub fn smooth_step<'a>(low: Val<'a>, high: Val<'a>, x: Val<'a>) -> Val<'a> {
    let t = ((x - low) / (high - low)).clamp(0, 1);
    t * t * (t.like(3) - t * 2)
}

pub fn cross<'a>(x: Val<'a>, y: Val<'a>) -> Val<'a> {
    let (next, last) = ([1, 2, 0], [2, 0, 1]);
    (x.swizzle(&next) * y.swizzle(&last) - y.swizzle(&next) * x.swizzle(&last)).first(x.ty.len)
}

/// In double precision, where the squares of narrower floats stay in range.
pub fn wide_length(x: Val) -> Val {
    let wide = x.resize(64);
    (wide * wide).reduce("fadd").unary("sqrt")
}

impl<'a> Translator<'a> {
    fn has_mode(&self, mode: ExecutionMode, width: u32) -> bool {
        self.modes(mode).any(|params| params == [width])
    }

    pub(super) fn rounding(&self, width: u32) -> Rounding {
        if self.has_mode(ExecutionMode::RoundingModeRTZ, width) { Rounding::RTZ } else { Rounding::RTE }
    }

    /// Under `DenormFlushToZero`, makes denormals zero.
    pub(super) fn flush(&self, x: Val<'a>) -> Val<'a> {
        if !x.ty.is_float() || !self.has_mode(ExecutionMode::DenormFlushToZero, x.ty.width) {
            return x;
        }
        let (bits, sign) = (x.to_bits(), 1u64 << (x.ty.width - 1));
        bits.unless((bits & !sign).below(1u64 << x.ty.fraction_bits()), bits & sign).bitcast(x.ty)
    }

    /// An operand of float arithmetic.
    pub(super) fn operand(&self, inst: &Inst, position: usize) -> Val<'a> {
        self.flush(self.arg(inst, position))
    }

    fn columns(&self, id: Id) -> Value<'a> {
        self.value(id).into_iter().map(|column| self.flush(column)).collect()
    }

    /// A sum, in the module's rounding mode.
    pub(super) fn add(&self, x: Val<'a>, y: Val<'a>) -> Val<'a> {
        let (sum, rounding) = (x + y, self.rounding(x.ty.width));
        if rounding == Rounding::RTE {
            return sum;
        }
        // Dekker's error term is exact when the larger operand comes first, and has the right sign on overflow.
        let swap = x.abs().lt(y.abs());
        let (large, small) = (x.unless(swap, y), y.unless(swap, x));
        let taken = sum - large;
        redirect(sum, taken.gt(small), taken.lt(small), rounding)
    }

    pub(super) fn subtract(&self, x: Val<'a>, y: Val<'a>) -> Val<'a> {
        if self.rounding(x.ty.width) == Rounding::RTE { x - y } else { self.add(x, -y) }
    }

    fn multiply(&self, x: Val<'a>, y: Val<'a>) -> Val<'a> {
        match (self.rounding(x.ty.width), x.like(y)) {
            (Rounding::RTE, y) => x * y,
            (rounding, y) if x.ty.width < 64 => resize_float(x.resize(64) * y.resize(64), x.ty.width, rounding),
            (rounding, y) => {
                let product = x * y;
                // An error too small for a double still leaves its sign, and an exact product leaves +0.
                let beyond = |error: Val<'a>| error.is_negative() & !error.is_nan();
                redirect(product, beyond(fused(x, y, -product)), beyond(fused(-x, y, product)), rounding)
            }
        }
    }

    pub(super) fn dot(&self, x: Val<'a>, y: Val<'a>) -> Val<'a> {
        let products = self.multiply(x, y);
        if self.rounding(x.ty.width) == Rounding::RTE {
            products.reduce("fadd")
        } else {
            self.sum(products.components())
        }
    }

    fn sum(&self, terms: Vec<Val<'a>>) -> Val<'a> {
        terms.into_iter().reduce(|sum, term| self.add(sum, term)).unwrap_or_else(|| self.refuse("an empty matrix"))
    }

    fn transform(&self, columns: &[Val<'a>], vector: Val<'a>) -> Val<'a> {
        self.sum(
            columns.iter().zip(vector.components()).map(|(&column, factor)| self.multiply(column, factor)).collect(),
        )
    }

    pub(super) fn float(&self, inst: &Inst) -> Option<Value<'a>> {
        let (x, y) = (|| self.operand(inst, 0), || self.operand(inst, 1));
        let matrix = |position| self.columns(inst.arg(position));
        let each = |columns: Value<'a>, map: &dyn Fn(Val<'a>) -> Val<'a>| columns.into_iter().map(map).collect();
        let value: Value = match inst.op {
            Op::FNegate => vec![-x()],
            Op::FAdd => vec![self.add(x(), y())],
            Op::FSub => vec![self.subtract(x(), y())],
            Op::FMul | Op::VectorTimesScalar => vec![self.multiply(x(), y())],
            Op::FDiv => vec![x() / y()],
            Op::FRem => vec![x() % y()],
            Op::FMod => {
                let (rest, y) = (x() % y(), y());
                let opposed = rest.ne(0) & rest.is_negative().ne(y.is_negative());
                vec![rest.unless(opposed, rest + y).paired("copysign", y)]
            }
            Op::FmaKHR => vec![fused(x(), y(), self.operand(inst, 2))],
            Op::Dot => vec![self.dot(x(), y())],
            Op::MatrixTimesScalar => each(matrix(0), &|column| self.multiply(column, y())),
            Op::MatrixTimesVector => vec![self.transform(&matrix(0), y())],
            Op::VectorTimesMatrix => vec![self.ir.vector(&each(matrix(1), &|column| self.dot(x(), column)))],
            Op::MatrixTimesMatrix => {
                let left = matrix(0);
                each(matrix(1), &|column| self.transform(&left, column))
            }
            Op::OuterProduct => each(y().components(), &|factor| self.multiply(x(), factor)),
            _ => vec![self.float_test(inst)?],
        };
        Some(each(value, &|column| self.flush(column)))
    }

    fn float_test(&self, inst: &Inst) -> Option<Val<'a>> {
        let x = || self.operand(inst, 0);
        let predicate = match inst.op {
            Op::IsNan => return Some(x().is_nan()),
            Op::IsInf => return Some(x().is_infinite()),
            Op::IsFinite => return Some(x().is_finite()),
            Op::SignBitSet => return Some(x().is_negative()),
            Op::IsNormal => return Some(x().is_finite() & x().abs().ge(1u64 << x().ty.fraction_bits())),
            Op::FOrdEqual => "oeq",
            Op::FUnordEqual => "ueq",
            Op::FOrdNotEqual | Op::LessOrGreater => "one",
            Op::FUnordNotEqual => "une",
            Op::FOrdLessThan => "olt",
            Op::FUnordLessThan => "ult",
            Op::FOrdGreaterThan => "ogt",
            Op::FUnordGreaterThan => "ugt",
            Op::FOrdLessThanEqual => "ole",
            Op::FUnordLessThanEqual => "ule",
            Op::FOrdGreaterThanEqual => "oge",
            Op::FUnordGreaterThanEqual => "uge",
            Op::Ordered => "ord",
            Op::Unordered => "uno",
            _ => return None,
        };
        Some(x().compare(predicate, self.operand(inst, 1)))
    }
}
