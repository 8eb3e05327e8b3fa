//! What an OpenCL device offers, as a [`Device`] profile.

use std::{
    collections::{BTreeMap, BTreeSet},
    ffi::{CStr, c_char},
};

use dissent_case::{
    Api, Capability, Device, Format, FormatSupport, Limits, Scalar, Version, feature,
    opencl::{BROUGHT, OF_OPENCL_2},
};
use opencl3::{
    Result,
    context::Context,
    device::{self as cl, get_device_data},
    memory::{CL_MEM_OBJECT_IMAGE2D, CL_MEM_READ_ONLY, CL_MEM_READ_WRITE},
    platform::Platform,
};

use super::memory::{format_numbers, supported_formats};
use crate::{discovery::places::numbers, worker::protocol::Offer};

/// With this extension, a device lists what it takes.
const QUERIES: &str = "cl_khr_spirv_queries";
const SPIRV_EXTENSIONS: u32 = 0x12BA;
const SPIRV_CAPABILITIES: u32 = 0x12BB;
/// Only a first guess: each run reports the size that the driver chose.
const NOMINAL_SUBGROUP_SIZE: u32 = 8;

/// A word of the platform's name, and the family.
const FAMILIES: &[(&str, &str)] = &[
    ("Portable", "pocl"),
    ("rusticl", "rusticl"),
    ("Intel", "intel"),
    ("NVIDIA", "nvidia-opencl"),
    ("AMD", "amd-opencl"),
];

pub fn offer(device: &cl::Device) -> Result<Offer> {
    let (name, platform) = (device.name()?, Platform::new(device.platform()?).name()?);
    let is_cpu = device.dev_type()? & cl::CL_DEVICE_TYPE_CPU != 0;
    let family = match FAMILIES.iter().find(|(word, _)| platform.contains(word)) {
        Some((_, "intel")) => format!("intel-{}", if is_cpu { "cpu" } else { "gpu" }),
        Some((_, family)) => (*family).to_owned(),
        None => format!("opencl-{:x}", device.vendor_id()?),
    };
    // Such as "SPIR-V_1.0 SPIR-V_1.1".
    let languages = device.il_version().unwrap_or_default();
    let versions =
        languages.split(' ').filter_map(|word| numbers(word.strip_prefix("SPIR-V_")?).first_chunk().copied());
    let profile = match versions.max() {
        Some([major, minor]) => Ok(Some(profile(device, Version(major as u8, minor as u8))?)),
        None => Err(format!("{name} takes no SPIR-V")),
    };
    let settings = [("device", name), ("platform", platform), ("api", device.version()?)];
    let settings = settings.map(|(key, value)| (key.to_owned(), value.trim().to_owned())).into();
    let version = device.driver_version()?;
    Ok(Offer { family, version, settings, device: profile, is_cpu, subgroup_sizes: Vec::new() })
}

fn profile(device: &cl::Device, spirv: Version) -> Result<Device> {
    let features = features(device)?;
    let (capabilities, extensions) = if features.contains(QUERIES) {
        listed(device)?
    } else {
        let brought = || BROUGHT.iter().filter(|(feature, ..)| features.contains(*feature));
        (
            brought().flat_map(|row| row.1).copied().collect(),
            brought().filter_map(|row| Some(row.2?.to_owned())).collect(),
        )
    };
    let (universal, sizes) = (Device::universal(Api::OpenCl), device.max_work_item_sizes()?);
    let narrow = |number: u64| number.min(u32::MAX.into()) as u32;
    let limits = Limits {
        workgroup_invocations: narrow(device.max_work_group_size()? as u64),
        workgroup_size: [0, 1, 2].map(|axis| sizes.get(axis).map_or(1, |&size| narrow(size as u64))),
        workgroup_memory: narrow(device.local_mem_size()?),
        descriptors: device.max_constant_args()?,
        ..universal.limits.clone()
    };
    let formats = if device.image_support()? { formats(device)? } else { BTreeMap::new() };
    let subgroup_size = NOMINAL_SUBGROUP_SIZE;
    Ok(Device {
        spirv,
        universal: false,
        capabilities,
        extensions,
        features,
        subgroup_size,
        limits,
        formats,
        ..universal
    })
}

fn features(device: &cl::Device) -> Result<BTreeSet<String>> {
    let mut names: BTreeSet<String> = device.extensions()?.split_whitespace().map(str::to_owned).collect();
    for optional in device.opencl_c_features().unwrap_or_default() {
        names.extend(CStr::from_bytes_until_nul(&optional.name).map(|name| name.to_string_lossy().into_owned()));
    }
    if device.version()?.starts_with("OpenCL 2") {
        names.extend(OF_OPENCL_2.iter().map(|&name| name.to_owned()));
    }
    let keeps_denormals = |config: Result<u64>| config.is_ok_and(|config| config & cl::CL_FP_DENORM != 0);
    let others = [
        // Whether through the extension or in its core, it takes SPIR-V.
        ("cl_khr_il_program", true),
        ("__opencl_c_images", device.image_support()?),
        (feature::CL_SUBGROUPS, names.contains("cl_khr_subgroups")),
        (feature::CL_ADDRESSES_32, device.address_bits()? == 32),
        (feature::CL_ADDRESSES_64, device.address_bits()? == 64),
        (feature::CL_NON_UNIFORM_WORK_GROUPS, device.non_uniform_work_group_support().unwrap_or(false)),
        (feature::CL_DENORM_32, keeps_denormals(device.single_fp_config())),
        (feature::CL_DENORM_16, keeps_denormals(device.half_fp_config())),
    ];
    names.extend(others.iter().filter(|(_, is_offered)| *is_offered).map(|(name, _)| (*name).to_owned()));
    Ok(names)
}

fn listed(device: &cl::Device) -> Result<(BTreeSet<Capability>, BTreeSet<String>)> {
    let (capabilities, extensions) =
        (get_device_data(device.id(), SPIRV_CAPABILITIES)?, get_device_data(device.id(), SPIRV_EXTENSIONS)?);
    let capabilities =
        capabilities.as_chunks().0.iter().filter_map(|&word| Capability::from_u32(u32::from_ne_bytes(word)));
    // SAFETY: the answer is an array of pointers to strings that live as long as the device.
    let name = |&pointer| {
        unsafe { CStr::from_ptr(usize::from_ne_bytes(pointer) as *const c_char) }.to_string_lossy().into_owned()
    };
    Ok((capabilities.collect(), extensions.as_chunks().0.iter().map(name).collect()))
}

fn formats(device: &cl::Device) -> Result<BTreeMap<Format, FormatSupport>> {
    let context = Context::from_device(device)?;
    let [read, written] =
        [CL_MEM_READ_ONLY, CL_MEM_READ_WRITE].map(|access| supported_formats(&context, access, CL_MEM_OBJECT_IMAGE2D));
    let support = |format: Format| {
        let [sampled, storage] = [&read, &written].map(|formats| formats.contains(&format_numbers(format)));
        let linear = sampled && format.encoding.sampled() == Scalar::F32;
        (format, FormatSupport { sampled, linear, storage, attachment: false, texel_buffer: false })
    };
    Ok(Format::all().map(support).collect())
}
