//! Access to single texels without a sampler.

use dissent_case::{Api, Id, Inst, Scalar};

use super::{
    operands::{Operands, signed},
    texel::encode,
    view::{Texel, View, address},
};
use crate::{
    Result,
    decode::Decoder,
    machine::{Action, Machine, action},
    stop::Fault,
    value::Value,
};

pub fn read(d: &mut Decoder, inst: &Inst) -> Result<Option<Action>> {
    let (result, operands) = (d.result(inst)?, integer_operands(d, inst, 2)?);
    action(move |m| {
        m.each_lane(|m, lane| {
            let mut view = View::new(m, &operands.image, result.scalar, lane)?;
            let texel = locate(m, &operands, &view, lane)?;
            let colour = view.read(&mut m.memory, texel)?;
            view.deliver(m, result, colour);
            Ok(())
        })
    })
}

pub fn write(d: &mut Decoder, inst: &Inst) -> Result<Option<Action>> {
    let (operands, id) = (integer_operands(d, inst, 3)?, inst.arg(2));
    let data = d.operand(id)?;
    action(move |m| {
        m.each_lane(|m, lane| {
            let view = View::new(m, &operands.image, data.scalar, lane)?;
            let (texel, format) = (locate(m, &operands, &view, lane)?, view.image.format);
            let scalar = Scalar::int(data.scalar.width(), format.encoding.sampled().is_signed());
            let scalar = scalar.filter(|_| data.scalar.is_int()).unwrap_or(data.scalar);
            for (channel, value) in encode(view.api, format, scalar, &m.regs.read(data, lane)).into_iter().enumerate() {
                let value = if view.fits { value } else { Value::Poison };
                m.memory.store(view.address(texel, channel), format.encoding.storage(), lane, value, id)?;
            }
            Ok(())
        })
    })
}

/// Writes a fragment's output, whose components are of type `scalar`.
pub fn write_attachment(
    m: &mut Machine,
    handle: Value,
    [x, y]: [u32; 2],
    output: [Value; 4],
    scalar: Scalar,
    lane: usize,
    stored: Id,
) -> Result<()> {
    let (image, texel) = (m.memory.image(handle)?, Texel { position: [x, y, 0], ..Texel::default() });
    for (channel, value) in encode(Api::Vulkan, image.format, scalar, &output).into_iter().enumerate() {
        m.memory.store(
            address(handle, &image, texel, channel),
            image.format.encoding.storage(),
            lane,
            value,
            stored,
        )?;
    }
    Ok(())
}

pub fn pointer(d: &mut Decoder, inst: &Inst) -> Result<Option<Action>> {
    let (result, operands) = (d.result(inst)?, integer_operands(d, inst, 3)?);
    let scalar = d.index.scalar(d.pointee(inst.id)?.layout.ty).ok_or_else(|| Fault::malformed("a texel pointer"))?;
    action(move |m| {
        m.each_lane(|m, lane| {
            let view = View::new(m, &operands.image, scalar, lane)?;
            if !view.fits || view.image.format.texel_bytes() != scalar.bytes() {
                return Err(Fault::undefined("a texel pointer does not match the image's format"));
            }
            let address = view.address(locate(m, &operands, &view, lane)?, 0);
            m.regs.set(result.first, lane, address);
            Ok(())
        })
    })
}

fn integer_operands(d: &mut Decoder, inst: &Inst, position: usize) -> Result<Operands> {
    let operands = Operands::new(d, inst, position)?;
    match operands.coordinate.scalar.is_int() {
        true => Ok(operands),
        false => Err(Fault::unsupported("float coordinates without a sampler")),
    }
}

fn locate(m: &Machine, operands: &Operands, view: &View, lane: usize) -> Result<Texel> {
    let within = |index: i64, count: u32, what: &str| match u32::try_from(index) {
        Ok(index) if index < count => Ok(index),
        _ => Err(Fault::undefined(format!("{what} {index} is outside the image"))),
    };
    let coordinate = |axis| signed(m, operands.coordinate, axis, lane, "a texel coordinate");
    let mut texel = Texel::default();
    if let Some(lod) = operands.lod {
        texel.level = within(signed(m, lod, 0, lane, "a mip level")?, view.image.levels, "level")?;
    }
    if let Some(layers) = view.image.layers {
        texel.layer = within(coordinate(operands.image.axes)?, layers, "layer")?;
    }
    let (extent, offset) = (view.image.level_extent(texel.level), operands.offset(m, lane, 0)?);
    for axis in 0..operands.image.axes {
        texel.position[axis] = within(coordinate(axis)?.saturating_add(offset[axis]), extent[axis], "coordinate")?;
    }
    Ok(texel)
}
