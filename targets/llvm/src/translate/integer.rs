//! Integer, bit and logical instructions.

use dissent_case::{Inst, Op, spirv::Decoration};

use super::{Translator, Value};
use crate::ir::{I8, Val};

/// The high half of a product.
pub fn multiply_high<'a>(a: Val<'a>, b: Val<'a>, signed: bool) -> Val<'a> {
    let width = a.ty.width;
    ((a.extend(2 * width, signed) * b.extend(2 * width, signed)) >> width).resize(width)
}

/// A shift whose result may be anything, but is not poison, where the amount is too large.
fn shift<'a>(value: Val<'a>, instruction: &str, amount: Val<'a>) -> Val<'a> {
    let amount = amount.resize(value.ty.width);
    let shifted = value.binary(instruction, amount);
    if amount.known().is_some_and(|bits| bits < value.ty.width.into()) { shifted } else { shifted.freeze() }
}

/// The low `count` bits, up to all of them.
fn low_bits<'a>(like: Val<'a>, count: Val<'a>) -> Val<'a> {
    let count = like.like(count.resize(like.ty.width));
    count.below(like.ty.width).select(!shift(like.like(-1), "shl", count), -1)
}

impl<'a> Translator<'a> {
    pub(super) fn integer(&self, inst: &Inst) -> Option<Val<'a>> {
        let (x, y) = (|| self.arg(inst, 0), || self.arg(inst, 1));
        let wrapping = |instruction: &str| {
            let flag = |decoration, flag| if self.index.is_decorated(inst.id, decoration) { flag } else { "" };
            [instruction, flag(Decoration::NoUnsignedWrap, " nuw"), flag(Decoration::NoSignedWrap, " nsw")].concat()
        };
        Some(match inst.op {
            Op::IAdd => x().binary(&wrapping("add"), y()),
            Op::ISub => x().binary(&wrapping("sub"), y()),
            Op::IMul => x().binary(&wrapping("mul"), y()),
            Op::SNegate => -x(),
            Op::UDiv => x() / y(),
            Op::UMod => x() % y(),
            Op::SDiv => x().binary("sdiv", y()),
            Op::SRem => x().binary("srem", y()),
            Op::SMod => {
                let rest = x().binary("srem", y());
                rest.unless(rest.ne(0) & (rest ^ y()).lt(0), rest + y())
            }
            Op::ShiftLeftLogical => shift(x(), &wrapping("shl"), y()),
            Op::ShiftRightLogical => shift(x(), "lshr", y()),
            Op::ShiftRightArithmetic => shift(x(), "ashr", y()),
            Op::BitwiseAnd | Op::LogicalAnd => x() & y(),
            Op::BitwiseOr | Op::LogicalOr => x() | y(),
            Op::BitwiseXor | Op::LogicalNotEqual => x() ^ y(),
            Op::Not | Op::LogicalNot => !x(),
            Op::Any => x().reduce("or"),
            Op::All => x().reduce("and"),
            Op::LogicalEqual => !(x() ^ y()),
            Op::IEqual => x().eq(y()),
            Op::INotEqual => x().ne(y()),
            Op::ULessThan => x().below(y()),
            Op::ULessThanEqual => x().compare("ule", y()),
            Op::UGreaterThan => x().compare("ugt", y()),
            Op::UGreaterThanEqual => x().compare("uge", y()),
            Op::SLessThan => x().lt(y()),
            Op::SLessThanEqual => x().le(y()),
            Op::SGreaterThan => x().gt(y()),
            Op::SGreaterThanEqual => x().ge(y()),
            Op::BitReverse => x().unary("bitreverse"),
            Op::BitCount => x().unary("ctpop").resize(self.ty(inst.ty).width),
            Op::BitFieldInsert => {
                let offset = self.arg(inst, 2);
                let field = shift(low_bits(x(), self.arg(inst, 3)), "shl", offset);
                // An empty field may start past the last bit, where a shift gives anything.
                let field = field.unless(self.arg(inst, 3).eq(0), 0);
                (x() & !field) | (shift(y(), "shl", offset) & field)
            }
            Op::BitFieldUExtract | Op::BitFieldSExtract => {
                let mask = low_bits(x(), self.arg(inst, 2));
                let (field, sign) = (shift(x(), "lshr", y()) & mask, || mask ^ (mask >> 1));
                if inst.op == Op::BitFieldUExtract { field } else { (field ^ sign()) - sign() }
            }
            Op::SDot | Op::SDotAccSat => self.integer_dot(inst, [true, true], inst.op == Op::SDotAccSat),
            Op::UDot | Op::UDotAccSat => self.integer_dot(inst, [false, false], inst.op == Op::UDotAccSat),
            Op::SUDot | Op::SUDotAccSat => self.integer_dot(inst, [true, false], inst.op == Op::SUDotAccSat),
            _ => return None,
        })
    }

    fn integer_dot(&self, inst: &Inst, signed: [bool; 2], accumulates: bool) -> Val<'a> {
        let [a, b] = [0, 1].map(|position| {
            let (operand, packed) = (self.arg(inst, position), inst.args.len() > 2 + usize::from(accumulates));
            let vector = if packed { operand.bitcast(I8.times(4)) } else { operand };
            vector.extend(self.ty(inst.ty).width, signed[position])
        });
        let sum = (a * b).reduce("add");
        if accumulates { sum.paired(if signed[0] { "sadd.sat" } else { "uadd.sat" }, self.arg(inst, 2)) } else { sum }
    }

    /// The instructions with a low and a high result.
    pub(super) fn wide_integer(&self, inst: &Inst) -> Option<Value<'a>> {
        let (x, y) = (|| self.arg(inst, 0), || self.arg(inst, 1));
        Some(match inst.op {
            Op::IAddCarry => {
                let sum = x() + y();
                vec![sum, sum.below(x()).resize(sum.ty.width)]
            }
            Op::ISubBorrow => vec![x() - y(), x().below(y()).resize(x().ty.width)],
            Op::UMulExtended | Op::SMulExtended => {
                vec![x() * y(), multiply_high(x(), y(), inst.op == Op::SMulExtended)]
            }
            _ => return None,
        })
    }
}
