//! The optional operands of image instructions.

use dissent_case::{Id, Op, Scalar, Words, spirv::ImageOperands};

use super::texture::Texture;
use crate::{
    builder::Builder,
    types::Ty,
    value::{Spread, Value},
};

/// Operands are added in the order of their bits.
#[derive(Default)]
pub struct Operands {
    mask: u32,
    ids: Words,
}

impl Operands {
    pub fn add(&mut self, kind: ImageOperands, values: &[Value]) {
        self.mask |= kind.bits();
        self.ids.extend(values.iter().map(|value| value.id.0));
    }

    /// Often says how the texels of an integer image are extended, where the version can. Returns whether it did.
    pub fn state_signedness(&mut self, b: &mut Builder, texture: &Texture) -> bool {
        let states = b.since(4) && !texture.is_float() && b.dice.chance(if b.plan.is_kernel() { 85 } else { 30 });
        if states {
            let is_signed = texture.image.format.encoding.sampled().is_signed();
            self.add(if is_signed { ImageOperands::SIGN_EXTEND } else { ImageOperands::ZERO_EXTEND }, &[]);
        }
        states
    }

    pub fn words(mut self) -> Words {
        if self.mask != 0 {
            self.ids.insert(0, self.mask);
        }
        self.ids
    }
}

impl Builder<'_> {
    pub(super) fn image_op(&mut self, op: Op, ty: Ty, handle: Id, operands: &[Value], optional: Operands) -> Value {
        self.op_with(op, ty, &[handle.0], operands, &optional.words()).spreading(Spread::Varying)
    }

    /// A constant offset within `limits`: mostly a small one, and now and then one at their ends.
    pub(super) fn constant_offset(&mut self, axes: usize, (least, most): (i32, i32)) -> Value {
        let step = |_| {
            let step = match self.dice.below(8) {
                6 => self.dice.pick(&[least, most]),
                7 => self.dice.signed(least, most),
                _ => self.dice.signed(least.max(-3), most.min(3)),
            };
            u64::from(step as u32)
        };
        let steps: Vec<u64> = (0..axes).map(step).collect();
        self.literal(Scalar::I32, &steps)
    }
}
