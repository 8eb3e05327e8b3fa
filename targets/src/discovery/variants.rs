//! The settings at which a discovered device is tested.

use dissent_case::{Device, feature};

use crate::{
    target::{Backend, Launch},
    worker::protocol::Offer,
};

pub const LLVM_LEVELS: [u8; 2] = [0, 2];
/// The vector widths in bits that lavapipe works at. A subgroup has a lane for each 32.
const LAVAPIPE_WIDTHS: [u32; 3] = [128, 256, 512];

pub struct Variant {
    /// The end of the target's name.
    pub end: String,
    pub launch: Launch,
    pub subgroup_size: Option<u32>,
    pub withheld: Option<Withheld>,
}

/// What never works at a setting that we chose, and would only report one known bug in every case that has it. A
/// configured target is sent all that its driver claims.
#[derive(Clone, Copy)]
pub struct Withheld {
    pub what: &'static str,
    pub remove: fn(&mut Device),
}

/// At 512 bits, lavapipe crashes while it builds the code that writes any attachment.
const ATTACHMENTS: Withheld = Withheld {
    what: "attachments",
    remove: |device| {
        device.limits.attachments = 0;
        device.formats.values_mut().for_each(|support| support.attachment = false);
    },
};

/// Unoptimised, Intel's CPU runtime states a subgroup size of 64 and runs at 1, and PoCL does not link the size.
const SUBGROUPS: Withheld = Withheld {
    what: "subgroups",
    remove: |device| {
        device.features.remove(feature::CL_SUBGROUPS);
        device.capabilities.retain(|capability| !capability.is_of_subgroups());
    },
};

impl From<Launch> for Variant {
    fn from(launch: Launch) -> Self {
        Self { end: String::new(), launch, subgroup_size: None, withheld: None }
    }
}

pub fn variants(launch: &Launch, offer: &Offer) -> Vec<Variant> {
    let named = |end: String, backend: &Backend| Variant {
        end,
        ..Launch { backend: backend.clone(), ..launch.clone() }.into()
    };
    let mut all = vec![Variant::from(launch.clone())];
    let usual_size = offer.device.iter().flatten().next().map(|device| device.subgroup_size);
    match launch.backend.clone() {
        Backend::Vulkan { .. } if offer.family == "lavapipe" => {
            for width in LAVAPIPE_WIDTHS.into_iter().filter(|width| Some(width / 32) != usual_size) {
                let mut variant = named(format!("-sg{}", width / 32), &launch.backend);
                variant.launch.surroundings.env.insert("LP_NATIVE_VECTOR_WIDTH".into(), width.to_string());
                all.push(Variant { withheld: (width == 512).then_some(ATTACHMENTS), ..variant });
            }
        }
        Backend::Vulkan { .. } => {
            for &size in offer.subgroup_sizes.iter().filter(|&&size| Some(size) != usual_size) {
                all.push(Variant { subgroup_size: Some(size), ..named(format!("-sg{size}"), &launch.backend) });
            }
        }
        Backend::OpenCl { icd, device, .. } => {
            let withheld = ["intel-cpu", "pocl"].contains(&offer.family.as_str()).then_some(SUBGROUPS);
            let backend = Backend::OpenCl { icd, device, options: "-cl-opt-disable".into() };
            all.push(Variant { withheld, ..named("-noopt".into(), &backend) });
        }
        Backend::Llvm { library, .. } => {
            let at = |opt_level| Backend::Llvm { library: library.clone(), opt_level, pass_limit: None };
            all = LLVM_LEVELS.map(|level| named(format!("-O{level}"), &at(level))).into();
        }
        Backend::Tool { .. } => {}
    }
    all
}
