//! Values that come from outside and go outside, whether or not a buffer can hold their type.

use dissent_case::{
    Channels, Dimension, Encoding, Format, Image, Op, ResourceKind, Scalar,
    spirv::{Decoration, StorageClass},
};

use super::Table;
use crate::{
    builder::Builder,
    checksum::SUM,
    place::Place,
    plan::Stage,
    pool::Values,
    types::Ty,
    value::{Facts, Value},
};

/// What every Vulkan device offers.
const MAX_ATTACHMENTS: usize = 4;

impl Builder<'_> {
    /// A value from outside of which `facts` hold. Most differ from invocation to invocation.
    pub fn input(&mut self, ty: Ty, facts: Facts) -> Value {
        if !self.probing && self.dice.chance(15) {
            self.uniform_input(ty, facts)
        } else {
            self.input_from(Table::Inputs, ty, facts)
        }
    }

    /// The same for all invocations.
    pub fn uniform_input(&mut self, ty: Ty, facts: Facts) -> Value {
        let tables = self.dice.pick(&[[Table::Uniforms, Table::Push], [Table::Push, Table::Uniforms]]);
        match tables.into_iter().find(|&table| self.can_hold(table, ty)) {
            Some(table) => self.input_from(table, ty, facts),
            None if ty.is_plain() && ty.count <= 4 && self.can_hold(Table::Uniforms, SUM) => {
                self.input_from(Table::Uniforms, ty, facts)
            }
            None => self.constant(ty, facts),
        }
    }

    fn input_from(&mut self, table: Table, ty: Ty, facts: Facts) -> Value {
        if !self.can_hold(table, ty) {
            return self.indirect_input(table, ty, facts);
        }
        let place = self.spare_member(table, ty, facts).unwrap_or_else(|| self.add_member(table, ty, Some(facts)));
        self.read(place).knowing(facts)
    }

    /// An input of a type that the table cannot hold, from inputs of types that it can.
    fn indirect_input(&mut self, table: Table, ty: Ty, facts: Facts) -> Value {
        if !ty.is_plain() {
            let part = |b: &mut Self, member: Ty| {
                b.input_from(table, member, if ty.is_aggregate() { Facts::ordinary(member.scalar) } else { facts })
            };
            let parts: Values = (0..self.member_count(ty)).map(|at| part(self, self.member(ty, at))).collect();
            return self.construct(ty, &parts);
        }
        if ty.count > 4 && !self.plan.is_kernel() {
            let counts = (0..ty.count).step_by(4).map(|start| (ty.count - start).min(4));
            let parts: Values = counts.map(|count| self.input_from(table, ty.resized(count), facts)).collect();
            return self.construct(ty, &parts);
        }
        match (ty.scalar, facts) {
            (Scalar::Bool, _) => {
                let word = self.input_from(table, ty.with(Scalar::U32), Facts::int(0, 1));
                self.test_by(Op::INotEqual, word, 0)
            }
            (Scalar::F16, Facts::Float(span)) if span.grid.is_some() => {
                let wide = self.input_from(table, ty.with(Scalar::F32), facts);
                self.op(Op::FConvert, ty, &[wide]).knowing(facts)
            }
            _ if ty.is_int() && ty.width() < 32 => {
                let word = self.input_from(table, ty.with(Scalar::U32), facts);
                self.cast(word, ty.scalar)
            }
            _ => self.constant(ty, facts),
        }
    }

    /// Stores a value where the reference checks it by itself. It may be inexact, and now and then unsettled.
    pub fn output(&mut self, value: Value) {
        let ty = value.ty;
        // A kernel's store of three components leaves a fourth undefined.
        if ty.count == 3 && self.plan.is_kernel() {
            let padded = self.swizzle(value, &[0, 1, 2, 2]);
            return self.output(padded);
        }
        if let Some(place) = self.attachment_for(ty) {
            return self.write(place, value);
        }
        if !ty.is_aggregate() && self.can_hold(Table::Outputs, ty) {
            let place = self.add_member(Table::Outputs, ty, None);
            return self.write(place, value);
        }
        let parts: Values = if !ty.is_plain() {
            (0..self.member_count(ty)).map(|at| self.extract(value, at)).collect()
        } else if ty.count > 4 && !self.plan.is_kernel() {
            let positions: Vec<u32> = (0..ty.count.into()).collect();
            positions.chunks(4).map(|chunk| self.swizzle(value, chunk)).collect()
        } else if ty.is_bool() {
            let [yes, no] = [1, 0].map(|bits| self.splat(ty.with(Scalar::U32), bits));
            Values::from_slice(&[self.select(value, yes, no)])
        } else if ty.is_float() {
            Values::from_slice(&[self.op(Op::FConvert, ty.with(Scalar::F32), &[value])])
        } else {
            Values::from_slice(&[self.cast(value, Scalar::U32)])
        };
        parts.into_iter().for_each(|part| self.output(part));
    }

    /// Stores the checksum. Only the entry point may, just before it returns.
    pub fn output_sum(&mut self) {
        let known = self.interface.sum_place.or_else(|| self.attachment_for(SUM));
        let place = known.unwrap_or_else(|| self.add_member(Table::Outputs, SUM, None));
        self.interface.sum_place = Some(place);
        self.write(place, self.frame.sum);
    }

    /// A new fragment output of that type, while there are attachments left.
    fn attachment_for(&mut self, ty: Ty) -> Option<Place> {
        let location = self.interface.attachments.len();
        let is_open =
            self.plan.stage == Stage::Fragment && self.frame.signature.is_none() && location < MAX_ATTACHMENTS;
        let channels = match ty.count {
            _ if !is_open || !ty.is_plain() => return None,
            1 => Channels::R,
            2 => Channels::Rg,
            4 => Channels::Rgba,
            _ => return None,
        };
        let encoding = match ty.scalar {
            Scalar::U32 => Encoding::Uint32,
            Scalar::I32 => Encoding::Sint32,
            Scalar::F32 => Encoding::Float32,
            _ => return None,
        };
        let format =
            Some(Format::new(channels, encoding)).filter(|&format| self.plan.device.format(format).attachment)?;
        let image = Image { dimension: Dimension::D2, format, extent: self.plan.workgroup, layers: None, levels: 1 };
        let attachment = self.add_resource("colour", ResourceKind::Image(image), vec![0x4d; image.byte_size()], true);
        self.interface.attachments.push(attachment);
        let pointee = self.type_id(ty);
        let variable = self.editor.variable(StorageClass::Output, pointee);
        self.editor.decorate(variable, Decoration::Location, &[location as u32]);
        // An output that some path leaves unwritten would be undefined.
        let zero = self.null(ty);
        self.in_prologue(|b| b.effect(Op::Store, &[variable.0, zero.id.0]));
        Some(Place::variable(variable, StorageClass::Output, ty))
    }
}
