//! An image as one invocation sees it.

use dissent_case::{Api, Image, Scalar};

use super::{
    operands::Declared,
    texel::{self, Colour},
};
use crate::{Result, machine::Machine, memory::Memory, registers::Operand, stop::Fault, value::Value};

#[derive(Clone, Copy, Debug, Default)]
pub struct Texel {
    pub level: u32,
    pub layer: u32,
    pub position: [u32; 3],
}

/// The address of one channel.
pub fn address(handle: Value, image: &Image, Texel { level, layer, position }: Texel, channel: usize) -> Value {
    let extent = image.level_extent(level);
    let index =
        (0..3).rev().fold(layer as usize, |index, axis| index * extent[axis] as usize + position[axis] as usize);
    let offset = image.level_offset(level) + index * image.format.texel_bytes();
    handle.moved((offset + channel * image.format.encoding.storage().bytes()) as i64)
}

pub struct View {
    pub api: Api,
    pub image: Image,
    handle: Value,
    lane: usize,
    /// Whether the instruction agrees with the image's format. If not, what it reads or writes is undefined.
    pub fits: bool,
    /// What a component is, if nothing is promised about it.
    pub unknown: Value,
}

impl View {
    /// For an access to texels with components of type `scalar`.
    pub fn new(m: &Machine, declared: &Declared, scalar: Scalar, lane: usize) -> Result<Self> {
        let handle = m.regs.get(declared.handle.first, lane);
        let image = m.memory.image(handle)?;
        if image.dimension.axes() != declared.axes || image.layers.is_some() != declared.is_arrayed {
            return Err(Fault::undefined("an image's type does not match the image that is bound"));
        }
        let sampled = image.format.encoding.sampled();
        let fits = sampled.is_float() == scalar.is_float()
            && (sampled.is_float() || declared.is_signed.is_none_or(|is_signed| is_signed == sampled.is_signed()))
            && declared.format.is_none_or(|format| image.format.spirv().is_some_and(|own| own as u32 == format));
        Ok(Self { api: declared.api, image, handle, lane, fits, unknown: Value::Unsettled })
    }

    pub fn address(&self, texel: Texel, channel: usize) -> Value {
        address(self.handle, &self.image, texel, channel)
    }

    pub fn read(&mut self, memory: &mut Memory, texel: Texel) -> Result<Colour> {
        let (format, start) = (self.image.format, self.address(texel, 0));
        let storage = format.encoding.storage();
        let mut stored = [Value::Poison; 4];
        for (channel, value) in stored.iter_mut().enumerate().take(format.channels.count()) {
            *value = memory.load(start.moved((channel * storage.bytes()) as i64), storage, self.lane)?;
            self.note(*value);
        }
        Ok(texel::expand(format.channels, |channel, _| texel::decode(self.api, format.encoding, stored[channel])))
    }

    /// Records something that the result depends on.
    pub fn note(&mut self, value: Value) {
        if matches!(value, Value::Poison) {
            self.unknown = value;
        }
    }

    pub fn deliver(&self, m: &mut Machine, result: Operand, colour: Colour) {
        let value = |component| match self.fits {
            true => texel::result(component, result.scalar).unwrap_or(self.unknown),
            false => Value::Poison,
        };
        m.regs.write(result, self.lane, colour.map(value));
    }
}
