//! The Vulkan back end.
//!
//! Every `unsafe` block here is a Vulkan call, sound while the call is valid usage: the handles live until their
//! [`objects::Objects`] is dropped, and [`dissent_case::Case::unmet`] and the checks of limits have passed. The tests
//! hold all of it to the validation layers.

mod commands;
mod descriptors;
mod instance;
mod objects;
mod pipelines;
mod profile;
mod resources;

use std::{ffi::CString, mem::ManuallyDrop, path::Path};

use ash::vk;
use dissent_case::Case;
use instance::Instance;
use profile::Physical;

use crate::{
    Outcome,
    driver::{self, Run, Stop},
    worker::protocol::{Answer, Offer},
};

pub fn offers(icd: &Path) -> Result<Vec<Offer>, String> {
    let instance = Instance::create(icd, false)?;
    // The probe goes on to list the libraries that are loaded.
    let instance = ManuallyDrop::new(instance);
    Ok(instance.devices().into_iter().map(|handle| Physical::new(&instance.raw, handle).offer(&instance.raw)).collect())
}

/// An open device.
pub struct Gpu {
    instance: Instance,
    physical: Physical,
    device: ash::Device,
    queue: vk::Queue,
    pool: vk::CommandPool,
    commands: vk::CommandBuffer,
    memory: vk::PhysicalDeviceMemoryProperties,
}

impl Gpu {
    pub fn open(icd: &Path, position: usize, validation: bool) -> Result<Self, String> {
        let instance = Instance::create(icd, validation)?;
        let handle = *instance.devices().get(position).ok_or("the driver no longer finds the device")?;
        let physical = Physical::new(&instance.raw, handle);
        let gpu = Self::create(instance, physical).map_err(|error| format!("cannot create the device: {error:?}"))?;
        gpu.instance.take_objection().map_or(Ok(gpu), Err)
    }

    fn create(instance: Instance, mut physical: Physical) -> Result<Self, vk::Result> {
        let (family, _) = physical.queue.ok_or(vk::Result::ERROR_FEATURE_NOT_PRESENT)?;
        let queues = [vk::DeviceQueueCreateInfo::default().queue_family_index(family).queue_priorities(&[1.0])];
        let names: Vec<_> = physical.extensions.iter().filter_map(|&name| CString::new(name).ok()).collect();
        let names: Vec<_> = names.iter().map(|name| name.as_ptr()).collect();
        let mut info = vk::DeviceCreateInfo::default().queue_create_infos(&queues).enabled_extension_names(&names);
        info.p_next = physical.features.link().cast();
        unsafe {
            let device = instance.raw.create_device(physical.handle, &info, None)?;
            let pool = vk::CommandPoolCreateInfo::default().queue_family_index(family);
            let pool = device.create_command_pool(&pool, None)?;
            let one = vk::CommandBufferAllocateInfo::default().command_pool(pool).command_buffer_count(1);
            let commands = device.allocate_command_buffers(&one)?[0];
            let queue = device.get_device_queue(family, 0);
            let memory = instance.raw.get_physical_device_memory_properties(physical.handle);
            Ok(Self { instance, physical, device, queue, pool, commands, memory })
        }
    }

    pub fn run(&self, case: &Case, subgroup_size: u32) -> Result<Answer, String> {
        let outputs = commands::run(self, case, subgroup_size);
        match self.instance.take_objection() {
            Some(message) => Ok(Answer::Objection(message)),
            None => driver::answer(outputs.map(|outputs| Outcome::Ran { outputs, subgroup_size: None })),
        }
    }

    fn limits(&self) -> &vk::PhysicalDeviceLimits {
        &self.physical.properties.limits
    }
}

impl From<vk::Result> for Stop {
    fn from(error: vk::Result) -> Self {
        let name = format!("VK_{error:?}");
        match error {
            vk::Result::ERROR_DEVICE_LOST => Self::DeviceLost(name),
            vk::Result::ERROR_OUT_OF_DEVICE_MEMORY
            | vk::Result::ERROR_OUT_OF_HOST_MEMORY
            | vk::Result::ERROR_TOO_MANY_OBJECTS => Self::Unsupported(format!("needs more memory ({name})")),
            _ => Self::Rejected(name),
        }
    }
}

/// Stops a run that needs `wanted` of a limit.
fn within(wanted: impl TryInto<u64>, limit: u32, name: &str) -> Run<()> {
    let wanted = wanted.try_into().unwrap_or(u64::MAX);
    driver::need(wanted <= limit.into(), || format!("a {name} of {wanted}"))
}
