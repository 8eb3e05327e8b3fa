//! Questions about an image's size and format.

use dissent_case::{
    Channels, Encoding, Inst, Op,
    spirv::{ImageChannelDataType as DataType, ImageChannelOrder as Order, ImageOperands},
};
use smallvec::{SmallVec, smallvec};

use super::{operands::Declared, view::View};
use crate::{
    Result,
    decode::Decoder,
    machine::{Action, action},
    value::Value,
};

pub fn decode(d: &mut Decoder, inst: &Inst) -> Result<Option<Action>> {
    let (op, result, declared) = (inst.op, d.result(inst)?, Declared::new(d, inst, ImageOperands::NONE)?);
    let lod = if op == Op::ImageQuerySizeLod { Some(d.operand(inst.arg(1))?.first) } else { None };
    action(move |m| {
        m.each_lane(|m, lane| {
            let image = View::new(m, &declared, result.scalar, lane)?.image;
            let level = lod.map_or(Value::Exact(0), |lod| m.regs.get(lod, lane));
            let answer: Result<SmallVec<[u32; 4]>, Value> = match (op, level) {
                (Op::ImageQueryLevels, _) => Ok(smallvec![image.levels]),
                (Op::ImageQueryFormat, _) => Ok(smallvec![data_type(image.format.encoding) as u32]),
                (Op::ImageQueryOrder, _) => Ok(smallvec![order(image.format.channels) as u32]),
                // No precision is stated for the level of detail that a query returns.
                (Op::ImageQueryLod, _) => Err(Value::Unsettled),
                (_, Value::Exact(level)) if level < image.levels.into() => {
                    Ok(image.level_extent(level as u32).into_iter().take(declared.axes).chain(image.layers).collect())
                }
                (_, Value::Exact(_)) => Err(Value::Poison),
                _ => Err(Value::unknown(&[level])),
            };
            for (position, reg) in result.regs().enumerate() {
                let exact = |&number: &u32| Value::Exact(u64::from(number) & result.scalar.mask());
                let value = answer.as_ref().map(|numbers| numbers.get(position).map_or(Value::Poison, exact));
                m.regs.set(reg, lane, value.unwrap_or_else(|&unknown| unknown));
            }
            Ok(())
        })
    })
}

fn data_type(encoding: Encoding) -> DataType {
    match encoding {
        Encoding::Unorm8 => DataType::UnormInt8,
        Encoding::Snorm8 => DataType::SnormInt8,
        Encoding::Unorm16 => DataType::UnormInt16,
        Encoding::Snorm16 => DataType::SnormInt16,
        Encoding::Uint8 => DataType::UnsignedInt8,
        Encoding::Sint8 => DataType::SignedInt8,
        Encoding::Uint16 => DataType::UnsignedInt16,
        Encoding::Sint16 => DataType::SignedInt16,
        Encoding::Uint32 => DataType::UnsignedInt32,
        Encoding::Sint32 => DataType::SignedInt32,
        Encoding::Float16 => DataType::HalfFloat,
        Encoding::Float32 => DataType::Float,
    }
}

fn order(channels: Channels) -> Order {
    match channels {
        Channels::R => Order::R,
        Channels::Rg => Order::RG,
        Channels::Rgba => Order::RGBA,
        Channels::Bgra => Order::BGRA,
        Channels::Argb => Order::ARGB,
        Channels::Abgr => Order::ABGR,
        Channels::A => Order::A,
        Channels::Ra => Order::RA,
        Channels::Intensity => Order::Intensity,
        Channels::Luminance => Order::Luminance,
        Channels::Depth => Order::Depth,
    }
}
