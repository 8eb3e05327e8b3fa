//! Specialization constants, and the expressions over them that a driver must fold by itself.

use dissent_case::{Op, Opcode, Scalar, Specialization, Words, literal_words, spirv::Decoration};

use super::{Family, always, core, integer::COMPARISONS};
use crate::{
    builder::Builder,
    pool::Values,
    types::Ty,
    value::{Facts, Spread, Value},
};

pub const FAMILY: Family = Family {
    weight: |plan| if plan.is_kernel() { 0 } else { 2 },
    probes: true,
    rows: &[
        core(&[Op::SpecConstant], 2, always, |b, _| {
            let ty = b.plain_type();
            let constant = leaf(b, ty, Facts::ordinary(ty.scalar));
            b.keep(constant);
        }),
        core(&[Op::SpecConstantOp], 10, always, expression),
    ],
};

fn declare(b: &mut Builder, op: Op, ty: Ty, args: &[u32], facts: Facts) -> Value {
    let type_id = b.type_id(ty);
    Value { id: b.editor.distinct(op, type_id, args), ty, spread: Spread::Uniform, facts }
}

/// A specialization constant of which `facts` hold, by default and as specialized: a tool may freeze either.
fn leaf(b: &mut Builder, ty: Ty, facts: Facts) -> Value {
    if ty.count > 1 {
        let parts: Values = (0..ty.count).map(|_| operand(b, ty.component(), facts)).collect();
        return declare(
            b,
            Op::SpecConstantComposite,
            ty,
            &parts.iter().map(|part| part.id.0).collect::<Words>(),
            facts,
        );
    }
    let (scalar, default) = (ty.scalar, b.draw(ty.scalar, facts));
    let constant = match (scalar, default) {
        (Scalar::Bool, 0) => declare(b, Op::SpecConstantFalse, ty, &[], facts),
        (Scalar::Bool, _) => declare(b, Op::SpecConstantTrue, ty, &[], facts),
        _ => declare(b, Op::SpecConstant, ty, &literal_words(scalar, default), facts),
    };
    let spec_id = b.interface.spec_ids;
    b.interface.spec_ids += 1;
    b.editor.decorate(constant.id, Decoration::SpecId, &[spec_id]);
    if b.dice.chance(60) {
        let bits = b.draw(scalar, facts);
        b.interface.specialization.push(Specialization { spec_id, scalar, bits });
    }
    constant
}

fn operand(b: &mut Builder, ty: Ty, facts: Facts) -> Value {
    if b.dice.flip() { leaf(b, ty, facts) } else { b.constant(ty, facts) }
}

fn apply(b: &mut Builder, op: Op, ty: Ty, operands: &[Value], literals: &[u32]) -> Value {
    let args: Words = [op as u32]
        .into_iter()
        .chain(operands.iter().map(|operand| operand.id.0))
        .chain(literals.iter().copied())
        .collect();
    declare(b, Op::SpecConstantOp, ty, &args, Facts::Unknown)
}

fn expression(b: &mut Builder, _: Opcode) {
    let ty = b.int_type();
    let mut x = leaf(b, ty.resized(ty.count.min(4)), Facts::Unknown);
    for _ in 0..b.dice.between(1, 3) {
        x = extend(b, x);
    }
    b.keep(x);
}

/// One more of the operations that shaders may use (SPIR-V, `OpSpecConstantOp`) on an integer.
fn extend(b: &mut Builder, x: Value) -> Value {
    use Op::*;
    let (ty, any) = (x.ty, Facts::Unknown);
    let binary = |b: &mut Builder, x: Value, ops: &[Op], facts| {
        let (op, y) = (b.dice.pick(ops), operand(b, ty, facts));
        apply(b, op, ty, &[x, y], &[])
    };
    match b.dice.below(10) {
        0..3 => binary(b, x, &[IAdd, ISub, IMul, BitwiseAnd, BitwiseOr, BitwiseXor], any),
        3 => binary(
            b,
            x,
            &[ShiftLeftLogical, ShiftRightLogical, ShiftRightArithmetic],
            Facts::int(0, u64::from(ty.width()) - 1),
        ),
        4 => binary(
            b,
            x,
            if ty.scalar.is_signed() { &[SDiv] } else { &[SDiv, UDiv, UMod] },
            Facts::int(1, ty.mask() - 1),
        ),
        5 => {
            let positive = binary(b, x, &[ShiftRightLogical], Facts::int(1, 2));
            binary(b, positive, &[SRem, SMod], Facts::int(1, ty.mask() >> 1))
        }
        6 => {
            let (comparison, y) = (b.dice.pick(COMPARISONS), operand(b, ty, any));
            let (holds, flag) = (apply(b, comparison, ty.boolean(), &[x, y], &[]), operand(b, ty.boolean(), any));
            let logic = b.dice.pick(&[LogicalAnd, LogicalOr, LogicalEqual, LogicalNotEqual, LogicalNot]);
            let condition =
                apply(b, logic, ty.boolean(), &[holds, flag][..if logic == LogicalNot { 1 } else { 2 }], &[]);
            apply(b, Select, ty, &[condition, x, y], &[])
        }
        7 if ty.count > 1 => {
            let (y, positions) = (operand(b, ty, any), [(); 2].map(|()| b.dice.below(ty.count.into())));
            let part = apply(b, CompositeExtract, ty.component(), &[x], &positions[..1]);
            let whole = apply(b, CompositeInsert, ty, &[part, y], &positions[1..]);
            let order: Words = (0..ty.count).map(|_| b.dice.below(2 * u32::from(ty.count))).collect();
            apply(b, VectorShuffle, ty, &[x, whole], &order)
        }
        8 if let other = ty.with(b.int_type().scalar)
            && other.width() != ty.width() =>
        {
            if b.since(4) && b.dice.flip() {
                apply(b, UConvert, other.unsigned(), &[x], &[])
            } else {
                apply(b, SConvert, other, &[x], &[])
            }
        }
        _ => {
            let op = b.dice.pick(&[SNegate, Not]);
            apply(b, op, ty, &[x], &[])
        }
    }
}
