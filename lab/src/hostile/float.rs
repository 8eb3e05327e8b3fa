//! The freedoms of "Precision and Operation of SPIR-V Instructions" in Vulkan, and of contraction in OpenCL.

use dissent_case::{
    Api, Capability, Id, Inst, Op, Opcode, Scalar, Type,
    spirv::{Decoration, Dim, ExecutionMode, GlslStd450Op as Glsl, OpenclStd100Op as Cl},
};
use dissent_rewrite::{Builder, Value};

use crate::pass::*;

const PRECISION: &[Decoration] = &[Decoration::RelaxedPrecision, Decoration::NoContraction, Decoration::FPFastMathMode];

fn has_mode(b: &Builder, mode: ExecutionMode) -> bool {
    b.index.module.execution_modes.iter().any(|inst| inst.word(1) == mode as u32)
}

/// A shader with Vulkan's default assumptions: no fast-math flags say otherwise.
fn is_plain_shader(b: &Builder) -> bool {
    let module = b.index.module;
    api_of(module) == Api::Vulkan
        && module.declared_capabilities().all(|declared| declared != Capability::FloatControls2)
}

fn ignores_special_values(b: &Builder) -> bool {
    is_plain_shader(b) && !has_mode(b, ExecutionMode::SignedZeroInfNanPreserve)
}

/// Whether these results may be computed as one expression, in any order.
fn are_free(b: &Builder, results: &[Id]) -> Option<()> {
    let is_relaxed = |id| b.index.is_decorated(id, Decoration::RelaxedPrecision);
    let is_free =
        |&id: &Id| !b.index.is_decorated(id, Decoration::NoContraction) && is_relaxed(id) == is_relaxed(results[0]);
    when(ignores_special_values(b) && results.iter().all(is_free))
}

/// A step of the expression that stands for `inst`.
fn step(b: &mut Builder, inst: &Inst, op: Op, left: Value, right: Value) -> Value {
    let result = b.binary(op, left, right);
    b.inherit_decorations(inst.id, result.id, PRECISION);
    result
}

/// The last step, which keeps the instruction's id and so its decorations.
fn finish(b: &mut Builder, inst: &Inst, op: Op, left: Value, right: Value) -> Option<()> {
    b.code.push(Inst::new(op, inst.ty, inst.id, &[left.id.0, right.id.0]));
    Some(())
}

fn recompute_decorated(b: &mut Builder, inst: &Inst) -> Option<Value> {
    when(!b.index.is_decorated(inst.id, Decoration::FPFastMathMode))?;
    let result = recompute(b, inst)?;
    b.inherit_decorations(inst.id, result.id, PRECISION);
    Some(result)
}

pub(super) fn expand(b: &mut Builder, inst: &Inst) -> Option<()> {
    if let Some([x, y, z]) = operands(b, inst, Cl::mad) {
        let product = step(b, inst, Op::FMul, x, y);
        return finish(b, inst, Op::FAdd, product, z);
    }
    are_free(b, &[inst.id])?;
    if let Some([x, y, z]) = operands(b, inst, Glsl::Fma) {
        let product = step(b, inst, Op::FMul, x, y);
        return finish(b, inst, Op::FAdd, product, z);
    }
    if let Some([x, y, weight]) = operands(b, inst, Glsl::FMix) {
        let span = step(b, inst, Op::FSub, y, x);
        let part = step(b, inst, Op::FMul, span, weight);
        return finish(b, inst, Op::FAdd, x, part);
    }
    let [x, y] = operands(b, inst, Op::Dot).filter(|[x, _]| x.count > 1)?;
    let products = step(b, inst, Op::FMul, x, y);
    let terms: Vec<Value> = (0..x.count).map(|position| b.component(products, position)).collect();
    let rest = terms[1..].iter().copied().rev().reduce(|sum, term| step(b, inst, Op::FAdd, sum, term))?;
    finish(b, inst, Op::FAdd, rest, terms[0])
}

pub(super) fn reassociate(b: &mut Builder, inst: &Inst) -> Option<()> {
    let [first, z] = [Op::FAdd, Op::FSub, Op::FMul].into_iter().find_map(|op| operands(b, inst, op))?;
    let inner_op = if inst.op == Op::FMul { Op::FMul } else { Op::FAdd };
    let [x, y] = inner(b, first, inner_op)?;
    are_free(b, &[inst.id, first.id])?;
    let rest = step(b, inst, inst.op, y, z);
    finish(b, inst, inner_op, x, rest)
}

pub(super) fn distribute(b: &mut Builder, inst: &Inst) -> Option<()> {
    let [left, right] = operands(b, inst, Op::FMul)?;
    let pairs = [Op::FAdd, Op::FSub].into_iter().flat_map(|op| [(op, left, right), (op, right, left)]);
    let (op, factor, terms) = pairs.into_iter().find_map(|(op, factor, sum)| {
        Some((op, factor, inner::<2>(b, sum, op)?)).filter(|_| are_free(b, &[inst.id, sum.id]).is_some())
    })?;
    let [x, y] = terms.map(|term| step(b, inst, Op::FMul, factor, term));
    finish(b, inst, op, x, y)
}

pub(super) fn fuse(b: &mut Builder, inst: &Inst) -> Option<()> {
    let [left, right] = operands(b, inst, Op::FAdd)?;
    let orders = [(left, right), (right, left)];
    let (product, [x, y], z) =
        orders.into_iter().find_map(|(product, z)| Some((product, inner(b, product, Op::FMul)?, z)))?;
    if api_of(b.index.module) == Api::Vulkan {
        are_free(b, &[inst.id, product.id])?;
        b.glsl(Glsl::Fma, &[x, y, z]);
    } else {
        let has_flags = |id| b.index.is_decorated(id, Decoration::FPFastMathMode);
        let is_off = has_mode(b, ExecutionMode::ContractionOff) || has_mode(b, ExecutionMode::FPFastMathDefault);
        when(!is_off && !has_flags(inst.id) && !has_flags(product.id))?;
        b.opencl(Cl::fma, &[x, y, z]);
    }
    b.code.last_mut()?.id = inst.id;
    Some(())
}

pub(super) fn commute(b: &mut Builder, inst: &Inst) -> Option<()> {
    match Opcode::of(inst, b.index) {
        Opcode::Core(Op::FAdd | Op::FMul | Op::Dot) => edit(b, inst, |copy| copy.args.swap(0, 1)),
        Opcode::Glsl(Glsl::FMin | Glsl::FMax | Glsl::NMin | Glsl::NMax) if ignores_special_values(b) => {
            edit(b, inst, |copy| copy.args.swap(2, 3))
        }
        _ => None,
    }
}

/// Two roundings stay within the 2.5 ULP of a division.
pub(super) fn reciprocal(b: &mut Builder, inst: &Inst) -> Option<()> {
    let [x, y] = operands(b, inst, Op::FDiv)?;
    when(ignores_special_values(b) && !has_mode(b, ExecutionMode::RoundingModeRTZ))?;
    let one = float(b, y, 1.0);
    let inverse = step(b, inst, Op::FDiv, one, y);
    finish(b, inst, Op::FMul, x, inverse)
}

/// Not `InverseSqrt`: a target that divides by a root has already used up its 2 ULP.
pub(super) fn last_place(b: &mut Builder, inst: &Inst) -> Option<()> {
    use Glsl::*;
    let opcode = Opcode::of(inst, b.index);
    when(matches!(opcode, Opcode::Glsl(Sqrt | Exp | Exp2 | Log | Log2 | Pow | Sin | Cos | Atan | Atan2)))?;
    when(result_scalar(b, inst)? == Scalar::F32 && is_plain_shader(b))?;
    let right = recompute_decorated(b, inst)?;
    let just_under_one = b.splat(right, 1f32.next_down().to_bits().into());
    finish(b, inst, Op::FMul, right, just_under_one)
}

pub(super) fn round_halves(b: &mut Builder, inst: &Inst) -> Option<()> {
    swap(b, inst, Glsl::Round, Glsl::RoundEven)
}

pub(super) fn assume_finite(b: &mut Builder, inst: &Inst) -> Option<()> {
    let is_test = matches!(inst.op, Op::IsNan | Op::IsInf);
    when((is_test || (Op::FOrdEqual..=Op::FUnordGreaterThanEqual).contains(&inst.op)) && ignores_special_values(b))?;
    if is_test {
        let never = b.splat(b.value(inst.id)?, 0);
        return give(b, inst, never);
    }
    // Each ordered comparison has an even opcode, and its unordered twin the next.
    swap(b, inst, inst.op, Op::from_u32(inst.op as u32 ^ 1)?)
}

fn is_arithmetic(inst: &Inst) -> bool {
    matches!(inst.op, Op::FAdd | Op::FSub | Op::FMul | Op::FDiv)
}

pub(super) fn negative_zero(b: &mut Builder, inst: &Inst) -> Option<()> {
    when(is_arithmetic(inst) && ignores_special_values(b))?;
    let right = recompute_decorated(b, inst)?;
    let zero = b.splat(right, 0);
    let negated = step(b, inst, Op::FSub, zero, right);
    let signed = b.unary(Op::FNegate, negated);
    give(b, inst, signed)
}

/// Runs a binary instruction on changed operands, and changes its result likewise.
fn around(b: &mut Builder, inst: &Inst, change: fn(&mut Builder, Value) -> Value) -> Option<()> {
    let [x, y] = operands(b, inst, inst.op)?.map(|operand| change(b, operand));
    let result = recompute_decorated(b, &Inst::new(inst.op, inst.ty, inst.id, &[x.id.0, y.id.0]))?;
    let changed = change(b, result);
    give(b, inst, changed)
}

pub(super) fn flush_denormals(b: &mut Builder, inst: &Inst) -> Option<()> {
    when(is_arithmetic(inst) && ignores_special_values(b) && !has_mode(b, ExecutionMode::DenormPreserve))?;
    around(b, inst, |b, x| {
        let smallest_normal = match x.scalar {
            Scalar::F16 => 1 << 10,
            Scalar::F32 => 1 << 23,
            _ => 1 << 52,
        };
        let size = b.glsl(Glsl::FAbs, &[x]);
        let (is_denormal, zero) = (b.compare_constant(Op::FOrdLessThan, size, smallest_normal), b.splat(x, 0));
        b.select(is_denormal, zero, x)
    })
}

pub(super) fn lower_relaxed(b: &mut Builder, inst: &Inst) -> Option<()> {
    when(b.index.is_decorated(inst.id, Decoration::RelaxedPrecision) && result_scalar(b, inst)?.width() == 32)?;
    if is_arithmetic(inst) {
        return around(b, inst, |b, x| b.unary(Op::QuantizeToF16, x));
    }
    when(matches!(inst.op, Op::IAdd | Op::ISub | Op::IMul))?;
    let right = recompute_decorated(b, inst)?;
    let high = b.with_constant(Op::ShiftLeftLogical, right, 16);
    let back = if right.scalar.is_signed() { Op::ShiftRightArithmetic } else { Op::ShiftRightLogical };
    let narrow = b.with_constant(back, high, 16);
    give(b, inst, narrow)
}

/// Vulkan promises four bits of sub-texel precision.
pub(super) fn sub_texel(b: &mut Builder, inst: &Inst) -> Option<()> {
    when(matches!(inst.op, Op::ImageGather | Op::ImageDrefGather | Op::ImageGatherQCOM))?;
    let Type::SampledImage { image: image_type } = b.index.ty(b.index.type_of(inst.arg(0))) else { return None };
    let coordinate = b.value(inst.arg(1)).filter(|coordinate| coordinate.count == 2)?;
    when(matches!(b.index.ty(image_type), Type::Image(image) if image.dim == Dim::Dim2D))?;
    b.capability(Capability::ImageQuery);
    let (image, level) = (b.emit(Op::Image, image_type, &[inst.arg(0)]), b.uint(0));
    let size = b.shaped(Op::ImageQuerySizeLod, Scalar::U32, 2, &[image.0, level.0]);
    let (size, part) = (b.convert(Op::ConvertUToF, coordinate.scalar, size), float(b, coordinate, -1.0 / 64.0));
    let shift = b.binary(Op::FDiv, part, size);
    let moved = b.binary(Op::FAdd, coordinate, shift);
    set_word(b, inst, 1, moved.id.0)
}
