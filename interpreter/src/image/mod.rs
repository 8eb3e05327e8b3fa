//! Image instructions, by Vulkan's chapter "Image Operations" and OpenCL's "Image Addressing and Filtering".

mod access;
mod filter;
mod gather;
mod level;
mod operands;
mod query;
mod sample;
mod texel;
mod view;

pub use access::write_attachment;
use dissent_case::{Inst, Op};

use crate::{
    Result,
    decode::Decoder,
    machine::{Action, action},
};

pub fn decode(d: &mut Decoder, inst: &Inst) -> Result<Option<Action>> {
    match inst.op {
        // A sampled image is two handles: the image's, then the sampler's.
        Op::SampledImage | Op::Image => {
            let (result, image) = (d.result(inst)?, d.operand(inst.arg(0))?);
            let sampler = if inst.op == Op::Image { image } else { d.operand(inst.arg(1))? };
            action(move |m| {
                result.regs().zip([image, sampler]).for_each(|(to, from)| m.regs.copy(to, from.first, &m.active));
                Ok(())
            })
        }
        Op::ImageFetch | Op::ImageRead => access::read(d, inst),
        Op::ImageWrite => access::write(d, inst),
        Op::ImageTexelPointer => access::pointer(d, inst),
        Op::ImageSampleImplicitLod
        | Op::ImageSampleExplicitLod
        | Op::ImageSampleDrefImplicitLod
        | Op::ImageSampleDrefExplicitLod
        | Op::ImageSampleProjImplicitLod
        | Op::ImageSampleProjExplicitLod
        | Op::ImageSampleProjDrefImplicitLod
        | Op::ImageSampleProjDrefExplicitLod => sample::decode(d, inst),
        Op::ImageGather | Op::ImageDrefGather | Op::ImageGatherQCOM => gather::decode(d, inst),
        Op::ImageQuerySize
        | Op::ImageQuerySizeLod
        | Op::ImageQueryLevels
        | Op::ImageQueryFormat
        | Op::ImageQueryOrder
        | Op::ImageQueryLod => query::decode(d, inst),
        _ => Ok(None),
    }
}
