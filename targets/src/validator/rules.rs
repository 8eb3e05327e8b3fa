//! The rules that a case's modules are held to, in the terms of `spirv-val` and of its library.

use dissent_case::{Api, Case, Version, feature};
use serde::{Deserialize, Serialize};

/// Each feature that lifts a rule, with the program's flag and the library's setter.
pub const RELAXATIONS: &[(&str, &str, &str)] = &[
    (feature::SCALAR_BLOCK_LAYOUT, "--scalar-block-layout", "ScalarBlockLayout"),
    (feature::UNIFORM_BUFFER_STANDARD_LAYOUT, "--uniform-buffer-standard-layout", "UniformBufferStandardLayout"),
    (feature::MAINTENANCE_4, "--allow-localsizeid", "AllowLocalSizeId"),
    (feature::MAINTENANCE_8, "--allow-offset-texture-operand", "AllowOffsetTextureOperand"),
    (feature::MAINTENANCE_9, "--allow-vulkan-32-bit-bitwise", "AllowVulkan32BitBitwise"),
];

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Rules {
    pub environment: String,
    /// Positions in [`RELAXATIONS`].
    pub relaxations: Vec<usize>,
}

impl Rules {
    /// The rules of a device with the features that `has` names.
    pub fn new(case: &Case, has: impl Fn(&str) -> bool) -> Self {
        let version = case.modules.iter().map(|module| module.version).max().unwrap_or(Version(1, 0));
        // The OpenCL environments of `spirv-val` stop at SPIR-V 1.2, and know none of the extensions' capabilities.
        let environment = match case.api {
            Api::OpenCl => format!("spv{version}"),
            Api::Vulkan if version <= Version(1, 3) => "vulkan1.1".to_owned(),
            Api::Vulkan if version <= Version(1, 5) => "vulkan1.2".to_owned(),
            Api::Vulkan => "vulkan1.3".to_owned(),
        };
        Self { environment, relaxations: (0..RELAXATIONS.len()).filter(|&at| has(RELAXATIONS[at].0)).collect() }
    }

    pub fn flags(&self) -> impl Iterator<Item = &str> {
        ["--target-env", &self.environment].into_iter().chain(self.relaxations.iter().map(|&at| RELAXATIONS[at].1))
    }
}
