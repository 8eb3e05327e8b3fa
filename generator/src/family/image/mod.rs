//! Images, in shaders and in kernels.

mod access;
mod coordinate;
mod operands;
mod sample;
mod texture;

use dissent_case::{Capability, Op};
pub use texture::Texture;

use super::{Family, core, in_shader};
use crate::{Profile, builder::Builder, plan::Stage};

pub const FAMILY: Family = {
    use Op::*;
    Family {
        weight: |plan| match plan.theme {
            Profile::Gather => 100,
            Profile::OpenCl if plan.offers(dissent_case::Capability::ImageBasic) => 10,
            Profile::Compute => 4,
            _ => 0,
        },
        probes: true,
        rows: &[
            core(&[ImageGather], 12, in_shader, sample::gather),
            core(&[ImageDrefGather], 3, in_shader, sample::gather),
            core(&[ImageGatherQCOM], 8, has_qcom_gather, sample::gather),
            core(&[ImageSampleExplicitLod], 10, |_| true, sample::sample),
            core(
                &[ImageSampleDrefExplicitLod, ImageSampleProjExplicitLod, ImageSampleProjDrefExplicitLod],
                1,
                in_shader,
                sample::sample,
            ),
            core(
                &[
                    ImageSampleImplicitLod,
                    ImageSampleDrefImplicitLod,
                    ImageSampleProjImplicitLod,
                    ImageSampleProjDrefImplicitLod,
                ],
                1,
                |b| b.plan.stage == Stage::Fragment && b.frame.is_uniform(),
                sample::sample,
            ),
            core(&[ImageFetch], 5, in_shader, access::fetch),
            core(&[ImageRead], 4, |_| true, access::read),
            core(&[ImageWrite], 5, |_| true, access::write),
            core(&[ImageWrite], 3, can_query, access::scale),
            core(&[ImageTexelPointer], 1, in_shader, access::update),
            core(&[ImageQuerySizeLod], 3, can_query, access::query),
            core(&[ImageQuerySize, ImageQueryLevels], 1, |b| in_shader(b) && can_query(b), access::query),
            core(&[ImageQueryFormat, ImageQueryOrder], 1, |b| !in_shader(b), access::query),
        ],
    }
};

fn can_query(b: &Builder) -> bool {
    !in_shader(b) || b.offers(Capability::ImageQuery)
}

fn has_qcom_gather(b: &Builder) -> bool {
    b.plan.qcom_gathers
        && in_shader(b)
        && b.since(4)
        && b.offers(Capability::ImageGatherLinearQCOM)
        && b.offers(Capability::ImageGatherExtendedModesQCOM)
}
