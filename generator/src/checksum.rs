//! Folds the values that nothing used into four words, so that all work reaches an output through one store.

use dissent_case::{Op, Opcode, Scalar};

use crate::{builder::Builder, pool::Values, types::Ty, value::Value};

pub const SUM: Ty = Ty::vector(Scalar::U32, 4);

impl Builder<'_> {
    /// Brings the loose values of the innermost scope to an output.
    pub fn flush(&mut self) {
        let mut scalars = Values::new();
        for value in self.frame.pool.take_loose() {
            if value.is_settled() { self.fold(value, &mut scalars) } else { self.output(value) }
        }
        self.mix_scalars(&mut scalars);
    }

    fn fold(&mut self, value: Value, scalars: &mut Values) {
        if !value.ty.is_plain() {
            for at in 0..self.member_count(value.ty) {
                let member = self.extract(value, at);
                self.fold(member, scalars);
            }
            return;
        }
        let words = self.words(value);
        let count = u32::from(words.ty.count);
        match count {
            1 => scalars.push(words),
            4 => self.mix(words),
            _ => {
                for start in (0..count).step_by(4) {
                    let chunk = self.swizzle(words, &[0, 1, 2, 3].map(|at| (start + at) % count));
                    self.mix(chunk);
                }
            }
        }
        if scalars.len() == 4 {
            self.mix_scalars(scalars);
        }
    }

    fn mix_scalars(&mut self, scalars: &mut Values) {
        if !scalars.is_empty() {
            let parts = [0, 1, 2, 3].map(|at| scalars[at % scalars.len()]);
            let chunk = self.construct(SUM, &parts);
            self.mix(chunk);
            scalars.clear();
        }
    }

    /// A word for each component, which changes with it.
    fn words(&mut self, value: Value) -> Value {
        let ty = value.ty.with(Scalar::U32);
        match value.ty.scalar {
            Scalar::Bool => {
                let [yes, no] = [0x9e37_79b9, 0].map(|bits| self.splat(ty, bits));
                self.select(value, yes, no)
            }
            Scalar::U64 | Scalar::I64 => {
                let upper = self.binary_by(Op::ShiftRightLogical, value, 32);
                let [low, high] = [value, upper].map(|half| self.cast(half, Scalar::U32));
                let high = self.binary_by(Op::IMul, high, 0x0001_0003);
                self.binary(Op::IAdd, low, high)
            }
            scalar if scalar.is_float() => {
                let whole = self.scaled_to_int(value);
                self.cast(whole, Scalar::U32)
            }
            _ => self.cast(value, Scalar::U32),
        }
    }

    /// Each step is one-to-one in the sum and in the chunk, so a single wrong word always shows.
    fn mix(&mut self, chunk: Value) {
        let allowed = |b: &Self, op| !b.avoids(Opcode::Core(op), Some(Scalar::U32), &[]);
        let mut sum = self.frame.sum;
        // Without the product, two errors could cancel.
        if allowed(self, Op::IMul) && self.dice.chance(60) {
            let factor = self.dice.pick(&[31, 0x0100_0193, 0x2c1b_3c6d]);
            sum = self.binary_by(Op::IMul, sum, factor);
        }
        let op = [Op::IAdd, Op::ISub, Op::BitwiseXor].into_iter().find(|&op| allowed(self, op)).unwrap_or(Op::IAdd);
        self.frame.sum = self.op(op, SUM, &[sum, chunk]);
    }
}
