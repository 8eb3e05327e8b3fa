//! What a physical device offers, as a [`Device`] profile. The profile claims only what we also enable.

use std::{
    collections::{BTreeMap, BTreeSet},
    ffi::{CStr, c_void},
    ptr::null_mut,
};

use ash::vk;
use dissent_case::{
    Api, Device, Format, FormatSupport, Limits, Version, feature,
    spirv::ExecutionMode,
    vulkan::{self, FeatureStruct},
};

use super::instance::NEWEST_MINOR;
use crate::worker::protocol::Offer;

const FAMILIES: &[(vk::DriverId, &str)] = &[
    (vk::DriverId::MESA_LLVMPIPE, "lavapipe"),
    (vk::DriverId::GOOGLE_SWIFTSHADER, "swiftshader"),
    (vk::DriverId::MESA_RADV, "radv"),
    (vk::DriverId::AMD_OPEN_SOURCE, "amdvlk"),
    (vk::DriverId::INTEL_OPEN_SOURCE_MESA, "anv"),
    (vk::DriverId::NVIDIA_PROPRIETARY, "nvidia"),
    (vk::DriverId::ARM_PROPRIETARY, "mali"),
    (vk::DriverId::QUALCOMM_PROPRIETARY, "adreno"),
];

/// Any feature structure: no other has as many booleans as the first, with its 55.
#[repr(C)]
struct Booleans {
    structure_type: u32,
    next: *mut c_void,
    values: [vk::Bool32; 56],
}

/// The feature structures that a device knows.
pub struct Features(Vec<(&'static FeatureStruct, Booleans)>);

impl Features {
    /// The head of the chain, valid until the next use of `self`.
    pub fn link(&mut self) -> *mut vk::PhysicalDeviceFeatures2<'static> {
        let link = |next: *mut c_void, (_, booleans): &mut (_, Booleans)| {
            booleans.next = next;
            (&raw mut *booleans).cast()
        };
        self.0.iter_mut().rev().fold(null_mut(), link).cast()
    }

    /// Asks for all of them, and turns off those that we do not use.
    fn query(instance: &ash::Instance, handle: vk::PhysicalDevice, known: &[&'static FeatureStruct]) -> Self {
        let empty = |structure_type| Booleans { structure_type, next: null_mut(), values: [0; 56] };
        let mut features = Self(known.iter().map(|&row| (row, empty(row.structure_type))).collect());
        if !known.is_empty() {
            unsafe { (instance.fp_v1_1().get_physical_device_features2)(handle, features.link()) };
        }
        for (row, booleans) in &mut features.0 {
            for (position, value) in booleans.values.iter_mut().enumerate() {
                *value &= u32::from(row.features.iter().any(|&(used, _)| used == position));
            }
        }
        features
    }

    fn names(&self) -> impl Iterator<Item = &'static str> {
        self.0.iter().flat_map(|(row, booleans)| {
            row.features.iter().filter(|(position, _)| booleans.values[*position] != 0).map(|&(_, name)| name)
        })
    }
}

pub struct Physical {
    pub handle: vk::PhysicalDevice,
    pub properties: vk::PhysicalDeviceProperties,
    pub subgroups: vk::PhysicalDeviceSubgroupProperties<'static>,
    /// Where a pipeline can choose among several subgroup sizes, or the driver can.
    pub sizes: Option<vk::PhysicalDeviceSubgroupSizeControlProperties<'static>>,
    /// The family that we submit to, and whether it draws.
    pub queue: Option<(u32, bool)>,
    pub features: Features,
    /// Those that we enable.
    pub extensions: Vec<&'static str>,
    minor: u32,
    driver: vk::PhysicalDeviceDriverProperties<'static>,
    floats: vk::PhysicalDeviceFloatControlsProperties<'static>,
}

fn text<E>(name: Result<&CStr, E>) -> String {
    name.unwrap_or_default().to_string_lossy().into_owned()
}

impl Physical {
    pub fn new(instance: &ash::Instance, handle: vk::PhysicalDevice) -> Self {
        let properties = unsafe { instance.get_physical_device_properties(handle) };
        let minor = vk::api_version_minor(properties.api_version).min(NEWEST_MINOR);
        let offered = unsafe { instance.enumerate_device_extension_properties(handle) }.unwrap_or_default();
        let offered: BTreeSet<String> = offered.iter().map(|found| text(found.extension_name_as_c_str())).collect();

        let in_core = |row: &FeatureStruct| row.core.is_some_and(|since| since <= minor);
        // The extensions rest on what Vulkan 1.2 has.
        let is_offered = |name: &str| minor >= 2 && offered.contains(name);
        let known = vulkan::FEATURE_STRUCTS.iter().filter(|row| in_core(row) || row.extension.is_some_and(is_offered));
        let known: Vec<_> = known.collect();
        let extensions = known.iter().filter(|row| !in_core(row)).filter_map(|row| row.extension);
        let plain = vulkan::PLAIN_EXTENSIONS.iter().copied().filter(|name| is_offered(name));
        let extensions = extensions.chain(plain).collect();
        let features = Features::query(instance, handle, &known);

        let (mut subgroups, mut driver, mut floats) = Default::default();
        let mut sizes = vk::PhysicalDeviceSubgroupSizeControlProperties::default();
        let query = |properties: &mut dyn vk::ExtendsPhysicalDeviceProperties2| unsafe {
            instance.get_physical_device_properties2(
                handle,
                &mut vk::PhysicalDeviceProperties2::default().push_next(properties),
            );
        };
        if minor >= 1 {
            query(&mut subgroups);
        }
        if minor >= 2 {
            query(&mut driver);
            query(&mut floats);
        }
        if features.names().any(|name| name == "subgroupSizeControl") {
            query(&mut sizes);
        }
        let sizes = (sizes.min_subgroup_size < sizes.max_subgroup_size).then_some(sizes);

        let families = unsafe { instance.get_physical_device_queue_family_properties(handle) };
        let family_with = |flags| Some(families.iter().position(|family| family.queue_flags.contains(flags))? as u32);
        let drawing = family_with(vk::QueueFlags::COMPUTE | vk::QueueFlags::GRAPHICS).map(|family| (family, true));
        let queue = drawing.or(family_with(vk::QueueFlags::COMPUTE).map(|family| (family, false)));
        Self { handle, properties, subgroups, sizes, queue, features, extensions, minor, driver, floats }
    }

    pub fn offer(&self, instance: &ash::Instance) -> Offer {
        let (name, info) = (text(self.properties.device_name_as_c_str()), text(self.driver.driver_info_as_c_str()));
        let api = dotted(self.properties.api_version);
        let device = match self.queue {
            _ if self.minor == 0 => Err(format!("{name} has Vulkan {api}, and dissent needs 1.1")),
            None => Err(format!("{name} has no compute queue")),
            Some(_) => Ok(Some(self.profile(instance))),
        };
        let pinnable =
            self.sizes.filter(|sizes| sizes.required_subgroup_size_stages.contains(vk::ShaderStageFlags::COMPUTE));
        let range = pinnable.map(|sizes| sizes.min_subgroup_size..=sizes.max_subgroup_size);
        let subgroup_sizes = range.into_iter().flatten().filter(|size| size.is_power_of_two()).collect();
        // Such as "Mesa 22.3.6 (LLVM 15.0.6)" or "550.54.14". The number in `driverVersion` has no common format.
        let stated = info.split(' ').take(2).find(|word| word.starts_with(|c: char| c.is_ascii_digit()));
        let version = stated.map_or_else(|| dotted(self.properties.driver_version), str::to_owned);
        let settings = [("device", name), ("driver", info), ("api", format!("Vulkan {api}"))];
        let settings = settings.into_iter().filter(|(_, value)| !value.is_empty());
        let settings: BTreeMap<_, _> = settings.map(|(key, value)| (key.to_owned(), value)).collect();
        let is_cpu = self.properties.device_type == vk::PhysicalDeviceType::CPU;
        Offer { family: self.family(), version, settings, device, is_cpu, subgroup_sizes }
    }

    fn family(&self) -> String {
        let known =
            FAMILIES.iter().find(|(id, _)| *id == self.driver.driver_id).map(|(_, family)| (*family).to_owned());
        known.unwrap_or_else(|| match format!("{:?}", self.driver.driver_id).to_lowercase().replace('_', "-") {
            number if number.parse::<i32>().is_ok() => format!("vulkan-{:x}", self.properties.vendor_id),
            name => name.trim_start_matches("mesa-").trim_end_matches("-proprietary").to_owned(),
        })
    }

    fn profile(&self, instance: &ash::Instance) -> Device {
        let features = self.feature_names();
        let is_brought = |by: &[&str]| by.iter().any(|name| features.contains(*name));
        let limits = &self.properties.limits;
        let descriptors = [
            limits.max_per_stage_descriptor_samplers,
            limits.max_per_stage_descriptor_uniform_buffers,
            limits.max_per_stage_descriptor_storage_buffers,
            limits.max_per_stage_descriptor_sampled_images,
            limits.max_per_stage_descriptor_storage_images,
        ];
        Device {
            api: Api::Vulkan,
            spirv: Version(1, [0, 3, 5, 6][self.minor as usize]),
            universal: false,
            except: BTreeSet::new(),
            capabilities: vulkan::CAPABILITIES.iter().filter(|(_, by)| is_brought(by)).map(|row| row.0).collect(),
            extensions: vulkan::EXTENSIONS.iter().filter(|(_, by)| is_brought(by)).map(|row| row.0.into()).collect(),
            subgroup_size: self.subgroups.subgroup_size,
            limits: Limits {
                workgroup_invocations: limits.max_compute_work_group_invocations,
                workgroup_size: limits.max_compute_work_group_size,
                workgroup_memory: limits.max_compute_shared_memory_size,
                push_constants: limits.max_push_constants_size,
                descriptors: descriptors.into_iter().fold(u32::MAX, u32::min),
                attachments: limits.max_color_attachments,
                texel_offset: (limits.min_texel_offset, limits.max_texel_offset as i32),
                gather_offset: (limits.min_texel_gather_offset, limits.max_texel_gather_offset as i32),
                sub_texel_bits: limits.sub_texel_precision_bits,
                mipmap_bits: limits.mipmap_precision_bits,
            },
            formats: Format::all().filter_map(|format| Some((format, self.format(instance, format)?))).collect(),
            features,
        }
    }

    fn feature_names(&self) -> BTreeSet<String> {
        let enabled = self.features.names().chain(self.extensions.iter().copied());
        let mut names: BTreeSet<String> = enabled.map(str::to_owned).collect();
        names.extend((0..=self.minor).map(vulkan::version_feature));
        let mut add = |name: &str, is_offered: bool| names.extend(is_offered.then(|| name.to_owned()));

        let (stages, operations) = (self.subgroups.supported_stages, self.subgroups.supported_operations.as_raw());
        for (bit, name) in vulkan::SUBGROUP_OPERATIONS.into_iter().enumerate() {
            add(name, operations >> bit & 1 == 1 && stages.contains(vk::ShaderStageFlags::COMPUTE));
        }
        add(feature::SUBGROUPS_IN_FRAGMENT, stages.contains(vk::ShaderStageFlags::FRAGMENT));

        let f = &self.floats;
        #[rustfmt::skip]
        let controls = [
            (ExecutionMode::DenormPreserve, [f.shader_denorm_preserve_float16, f.shader_denorm_preserve_float32, f.shader_denorm_preserve_float64]),
            (ExecutionMode::DenormFlushToZero, [f.shader_denorm_flush_to_zero_float16, f.shader_denorm_flush_to_zero_float32, f.shader_denorm_flush_to_zero_float64]),
            (ExecutionMode::RoundingModeRTE, [f.shader_rounding_mode_rte_float16, f.shader_rounding_mode_rte_float32, f.shader_rounding_mode_rte_float64]),
            (ExecutionMode::RoundingModeRTZ, [f.shader_rounding_mode_rtz_float16, f.shader_rounding_mode_rtz_float32, f.shader_rounding_mode_rtz_float64]),
            (ExecutionMode::SignedZeroInfNanPreserve, [
                f.shader_signed_zero_inf_nan_preserve_float16, f.shader_signed_zero_inf_nan_preserve_float32, f.shader_signed_zero_inf_nan_preserve_float64,
            ]),
        ];
        for (mode, offered) in controls {
            for (width, is_offered) in [16, 32, 64].into_iter().zip(offered) {
                add(&feature::float_control(mode, width), is_offered != 0);
            }
        }
        for (independence, of_32, of_all) in [
            (f.denorm_behavior_independence, feature::DENORM_INDEPENDENT_32, feature::DENORM_INDEPENDENT),
            (f.rounding_mode_independence, feature::ROUNDING_INDEPENDENT_32, feature::ROUNDING_INDEPENDENT),
        ] {
            add(of_32, self.minor >= 2 && independence != vk::ShaderFloatControlsIndependence::NONE);
            add(of_all, independence == vk::ShaderFloatControlsIndependence::ALL);
        }
        names
    }

    fn format(&self, instance: &ash::Instance, format: Format) -> Option<FormatSupport> {
        use vk::FormatFeatureFlags as Flags;
        let number = vk::Format::from_raw(vulkan::format(format)?.0);
        let offered = unsafe { instance.get_physical_device_format_properties(self.handle, number) };
        let has = |flag| offered.optimal_tiling_features.contains(flag | Flags::TRANSFER_SRC | Flags::TRANSFER_DST);
        Some(FormatSupport {
            sampled: has(Flags::SAMPLED_IMAGE),
            linear: has(Flags::SAMPLED_IMAGE_FILTER_LINEAR),
            storage: has(Flags::STORAGE_IMAGE),
            attachment: has(Flags::COLOR_ATTACHMENT),
            texel_buffer: offered.buffer_features.contains(Flags::UNIFORM_TEXEL_BUFFER | Flags::STORAGE_TEXEL_BUFFER),
        })
    }
}

fn dotted(version: u32) -> String {
    format!("{}.{}.{}", version >> 22, vk::api_version_minor(version), vk::api_version_patch(version))
}
