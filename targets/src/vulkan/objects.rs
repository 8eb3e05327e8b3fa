//! Owns the Vulkan objects of one run.

use ash::vk;

use super::Gpu;
use crate::driver::Run;

/// The signature of every `vkDestroy…` call.
type Destroy<H> = unsafe fn(&ash::Device, H, Option<&vk::AllocationCallbacks>);

pub struct Objects<'g> {
    pub gpu: &'g Gpu,
    destructors: Vec<Box<dyn FnOnce() + 'g>>,
}

impl<'g> Objects<'g> {
    pub fn new(gpu: &'g Gpu) -> Self {
        Self { gpu, destructors: Vec::new() }
    }

    /// Takes over an object that was just created.
    pub fn own<H: Copy + 'g>(&mut self, created: Result<H, vk::Result>, destroy: Destroy<H>) -> Run<H> {
        let (handle, device) = (created?, &self.gpu.device);
        self.destructors.push(Box::new(move || unsafe { destroy(device, handle, None) }));
        Ok(handle)
    }

    /// Memory of the first type that has `flags`; `preferred` too, if any has.
    pub fn allocate(
        &mut self,
        needs: vk::MemoryRequirements,
        flags: vk::MemoryPropertyFlags,
        preferred: vk::MemoryPropertyFlags,
    ) -> Run<vk::DeviceMemory> {
        let with = |flags| {
            let mut types = (0..).zip(self.gpu.memory.memory_types_as_slice());
            types
                .find(|(position, ty)| needs.memory_type_bits >> position & 1 == 1 && ty.property_flags.contains(flags))
        };
        let (position, _) = with(flags | preferred).or(with(flags)).ok_or(vk::Result::ERROR_OUT_OF_DEVICE_MEMORY)?;
        let info = vk::MemoryAllocateInfo::default().allocation_size(needs.size).memory_type_index(position);
        self.own(unsafe { self.gpu.device.allocate_memory(&info, None) }, ash::Device::free_memory)
    }
}

impl Drop for Objects<'_> {
    fn drop(&mut self) {
        // The commands name the objects, so they go first.
        let _ = unsafe { self.gpu.device.reset_command_pool(self.gpu.pool, vk::CommandPoolResetFlags::empty()) };
        self.destructors.drain(..).rev().for_each(|destroy| destroy());
    }
}
