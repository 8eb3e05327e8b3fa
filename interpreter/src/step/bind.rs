//! Points a program's regions at the resources and arguments of a step.

use dissent_case::{Argument, Descriptor, Dimension, Image, Inputs, ResourceId, spirv::StorageClass};

use super::Runner;
use crate::{
    Result,
    decode::Source,
    memory::{Region, Store, StoreId},
    registers::Reg,
    stop::Fault,
    value::Value,
};

impl Runner<'_> {
    pub(super) fn bind_inputs(&mut self, inputs: &Inputs) -> Result<()> {
        *self.m.memory.store_mut(StoreId::ARGUMENTS) = Store::holding(&inputs.push_constants);
        for global in &self.program.globals {
            match global.source {
                Source::PushConstants => self.region(global.region).size = inputs.push_constants.len() as u32,
                Source::Descriptors { set, binding, count } => {
                    let all = inputs.bindings.iter();
                    for bound in
                        all.filter(|bound| (bound.set, bound.binding) == (set, binding) && bound.element < count)
                    {
                        self.bind_descriptor(global.region + bound.element, bound.descriptor);
                    }
                }
                _ => {}
            }
        }
        self.check_aliasing()
    }

    /// SPIR-V, section 2.18.2. Only the bound ranges are compared, not the bytes that are really accessed.
    fn check_aliasing(&mut self) -> Result<()> {
        let mut bound = self.m.memory.regions.iter().filter(|region| region.store.is_resource()).collect::<Vec<_>>();
        bound.sort_by_key(|region| region.store.0);
        let is_clash = |a: &Region, b: &Region| {
            let overlaps = a.start < b.start + b.size && b.start < a.start + a.size;
            overlaps && a.exclusive_to != b.exclusive_to && a.read_only.and(b.read_only).is_none()
        };
        for sharing in bound.chunk_by(|a, b| a.store == b.store).filter(|_| !self.program.is_example) {
            self.m.fuel = self.m.fuel.checked_sub(sharing.len().pow(2) as u64).ok_or_else(Fault::out_of_fuel)?;
            if sharing.iter().any(|a| sharing.iter().any(|b| is_clash(a, b))) {
                return Err(Fault::undecided(
                    "two variables or arguments that may be taken not to alias share a resource",
                ));
            }
        }
        Ok(())
    }

    fn region(&mut self, region: u32) -> &mut Region {
        &mut self.m.memory.regions[region as usize]
    }

    pub(super) fn bind_resource(&mut self, region: u32, id: ResourceId) -> &mut Region {
        let resource = &self.case[id];
        let region = self.region(region);
        if let Some(&sampler) = resource.sampler() {
            region.sampler = Some(sampler);
        } else {
            (region.store, region.size) = (StoreId::of(id), resource.bytes.len() as u32);
            region.image = resource.image().copied();
        }
        region
    }

    fn bind_descriptor(&mut self, number: u32, descriptor: Descriptor) {
        match descriptor {
            Descriptor::Storage(view) | Descriptor::Uniform(view) => {
                let region = self.bind_resource(number, view.buffer);
                (region.start, region.size) = (view.offset, view.size.unwrap_or(region.size - view.offset));
            }
            Descriptor::StorageTexels(buffer, format) | Descriptor::UniformTexels(buffer, format) => {
                let region = self.bind_resource(number, buffer);
                let extent = [region.size / format.texel_bytes() as u32, 1, 1];
                region.image = Some(Image { dimension: Dimension::D1, format, extent, layers: None, levels: 1 });
            }
            Descriptor::StorageImage(image) => {
                self.bind_resource(number, image).image.iter_mut().for_each(|image| image.levels = 1);
            }
            Descriptor::SampledImage(resource) | Descriptor::Sampler(resource) => {
                _ = self.bind_resource(number, resource)
            }
            Descriptor::Combined { image, sampler } => {
                self.bind_resource(number, image);
                self.bind_resource(number, sampler);
            }
        }
        if !matches!(descriptor, Descriptor::Storage(_) | Descriptor::StorageTexels(..) | Descriptor::StorageImage(_)) {
            self.region(number).read_only = Some("a uniform or sampled resource is written");
        }
    }

    /// The value of each register of the kernel's parameters.
    pub(super) fn bind_arguments(&mut self, args: &[Argument]) -> Result<Vec<(Reg, Value)>> {
        let mut values = Vec::new();
        let mut by_value = Vec::new();
        let mut local = self.program.store_sizes[StoreId::WORKGROUP.0 as usize];
        for (position, (parameter, argument)) in self.program.parameters.iter().zip(args).enumerate() {
            let misfit = || Fault::malformed(format!("argument {position} does not suit its parameter"));
            let class = self.region(parameter.region).class;
            match (argument, &parameter.leaves) {
                (Argument::Value(bytes), Some(leaves)) => {
                    for (reg, leaf) in parameter.operand.regs().zip(leaves) {
                        let bytes = bytes.get(leaf.offset as usize..leaf.end() as usize).ok_or_else(misfit)?;
                        values.push((reg, Value::Exact(leaf.scalar.read(bytes) & leaf.scalar.mask())));
                    }
                    continue;
                }
                (Argument::Value(bytes), None) if class == StorageClass::Function => {
                    let region = self.region(parameter.region);
                    (region.start, region.size) = (by_value.len() as u32, bytes.len() as u32);
                    region.read_only = Some("an argument is written that is not passed ByVal");
                    by_value.extend(bytes);
                    by_value.resize(by_value.len().next_multiple_of(8), 0);
                }
                (&Argument::Local(size), None) if class == StorageClass::Workgroup => {
                    let region = self.region(parameter.region);
                    (region.store, region.start, region.size) = (StoreId::WORKGROUP, local.next_multiple_of(8), size);
                    local = region.start + size;
                }
                (&Argument::Resource(id), None) => _ = self.bind_resource(parameter.region, id),
                _ => return Err(misfit()),
            }
            if u64::from(local).max(by_value.len() as u64) > super::BATCH_LIMIT {
                return Err(Fault::unsupported("more than 64 MiB of local memory or arguments"));
            }
            values.push((parameter.operand.first, Value::start_of(parameter.region)));
        }
        *self.m.memory.store_mut(StoreId::ARGUMENTS) = Store::holding(&by_value);
        *self.m.memory.store_mut(StoreId::WORKGROUP) = Store::uninitialised(local as usize);
        self.check_aliasing()?;
        Ok(values)
    }
}
