//! Whether a device can take a case.

use crate::{Case, Device};

impl Case {
    /// The first thing that the case needs and `device` lacks, as a phrase that follows "needs".
    pub fn unmet(&self, device: &Device) -> Option<String> {
        if self.api != device.api {
            return Some(format!("a device of kind {}", self.api));
        }
        let sizes = &self.requires.subgroup_sizes;
        if !sizes.is_empty() && !sizes.contains(&device.subgroup_size) {
            return Some(format!("a subgroup size in {sizes:?}"));
        }
        let feature = self.requires.features.iter().find(|name| !device.has_feature(name)).cloned();
        feature.or_else(|| {
            self.modules.iter().find_map(|module| {
                let version = (module.version > device.spirv).then(|| format!("SPIR-V {}", module.version));
                version
                    .or_else(|| module.declared_capabilities().find(|&c| !device.has(c)).map(|c| c.to_string()))
                    .or_else(|| module.declared_extensions().find(|name| !device.has_extension(name)))
            })
        })
    }
}
