//! Constants.

use dissent_case::{Id, Op, Scalar, Words, literal_words};

use crate::{
    builder::Builder,
    pool::Values,
    sample::Sampler,
    types::{MAX_COMPONENTS, Ty},
    value::{Facts, Spread, Value},
};

impl Builder<'_> {
    fn scalar_constant(&mut self, scalar: Scalar, bits: u64) -> Id {
        let ty = self.type_id(Ty::of(scalar));
        match scalar {
            Scalar::Bool => self.editor.global(if bits == 0 { Op::ConstantFalse } else { Op::ConstantTrue }, ty, &[]),
            _ => self.editor.global(Op::Constant, ty, &literal_words(scalar, bits)),
        }
    }

    fn composite_constant(&mut self, ty: Ty, members: &[u32], facts: Facts) -> Value {
        let type_id = self.type_id(ty);
        Value { id: self.editor.global(Op::ConstantComposite, type_id, members), ty, spread: Spread::Uniform, facts }
    }

    /// A scalar or vector with these bits in each component.
    pub fn splat(&mut self, ty: Ty, bits: u64) -> Value {
        let bits = bits & ty.mask();
        let (id, facts) = (self.scalar_constant(ty.scalar, bits), Facts::of_bits(ty.scalar, bits));
        if ty.count == 1 {
            Value { id, ty, spread: Spread::Uniform, facts }
        } else {
            self.composite_constant(ty, &[id.0; MAX_COMPONENTS][..ty.count.into()], facts)
        }
    }

    pub fn uint(&mut self, value: u32) -> Value {
        self.splat(Ty::U32, value.into())
    }

    /// The nearest float in each component.
    pub fn real(&mut self, ty: Ty, number: f32) -> Value {
        self.splat(ty, ty.scalar.nearest(number.into()))
    }

    /// A scalar or vector, by the number of components.
    pub fn literal(&mut self, scalar: Scalar, components: &[u64]) -> Value {
        let parts: Values = components.iter().map(|&bits| self.splat(Ty::of(scalar), bits)).collect();
        if let [only] = parts[..] { only } else { self.constant_of(Ty::vector(scalar, parts.len() as u8), &parts) }
    }

    /// A composite of constants.
    pub fn constant_of(&mut self, ty: Ty, parts: &[Value]) -> Value {
        self.composite_constant(ty, &parts.iter().map(|part| part.id.0).collect::<Words>(), Facts::of_all(parts))
    }

    pub fn null(&mut self, ty: Ty) -> Value {
        let type_id = self.type_id(ty);
        Value { id: self.editor.null(type_id), ty, spread: Spread::Uniform, facts: Facts::of_bits(ty.scalar, 0) }
    }

    /// Must never be kept, nor reach anything that is.
    pub fn undef(&mut self, ty: Ty) -> Value {
        let type_id = self.type_id(ty);
        let id = if self.dice.flip() { self.raw(Op::Undef, type_id, &[]) } else { self.editor.undef(type_id) };
        Value::ordinary(id, ty)
    }

    /// The bits of a number of which `facts` hold.
    pub fn draw(&mut self, scalar: Scalar, facts: Facts) -> u64 {
        let sampler = Sampler { hints: &self.hints, specials: self.plan.keeps_specials() };
        let bits = sampler.bits(&mut self.dice, scalar, facts);
        if scalar.is_int() {
            self.hints.push(scalar.sign_extend(bits) as u64);
        }
        bits
    }

    /// A constant of which `facts` hold. The members of an aggregate are ordinary.
    pub fn constant(&mut self, ty: Ty, facts: Facts) -> Value {
        let admits_zero = match facts {
            Facts::Unknown => true,
            Facts::Int { low, .. } => low == 0,
            Facts::Float(span) => span.low <= 0.0 && span.high >= 0.0,
        };
        if admits_zero && self.dice.chance(if ty.is_plain() { 3 } else { 20 }) {
            return self.null(ty);
        }
        if ty.is_plain() && (ty.count == 1 || self.dice.chance(45)) {
            let bits = self.draw(ty.scalar, facts);
            return self.splat(ty, bits);
        }
        let count = self.member_count(ty);
        let part = |at| {
            let member = self.member(ty, at);
            self.constant(member, if ty.is_aggregate() { Facts::ordinary(member.scalar) } else { facts })
        };
        let parts: Values = (0..count).map(part).collect();
        self.constant_of(ty, &parts)
    }

    pub fn ordinary_constant(&mut self, ty: Ty) -> Value {
        self.constant(ty, Facts::ordinary(ty.scalar))
    }
}
