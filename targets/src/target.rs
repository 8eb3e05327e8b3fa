//! A target, and how its worker is launched.

use std::{
    borrow::Cow,
    collections::BTreeMap,
    path::PathBuf,
    sync::{Arc, LazyLock},
};

use dissent_case::{Api, Case, Device, report::TargetBuild};
use serde::{Deserialize, Serialize};

#[derive(Clone, Debug)]
pub struct Target {
    pub build: TargetBuild,
    pub(crate) launch: Launch,
    pub(crate) devices: Devices,
    pub(crate) max_workers: Option<usize>,
}

/// A profile for each API that a target runs. A tool is asked for its own only when they are wanted.
pub(crate) type Devices = Arc<LazyLock<Vec<Device>, Box<dyn FnOnce() -> Vec<Device> + Send>>>;

pub(crate) fn devices(find: impl FnOnce() -> Vec<Device> + Send + 'static) -> Devices {
    Arc::new(LazyLock::new(Box::new(find)))
}

#[derive(Clone, Debug, Hash, Serialize, Deserialize)]
pub(crate) struct Launch {
    pub backend: Backend,
    pub surroundings: Surroundings,
}

/// What the user starts a worker in.
#[derive(Clone, Debug, Default, Hash, Serialize, Deserialize)]
pub(crate) struct Surroundings {
    pub env: BTreeMap<String, String>,
    pub wrapper: Vec<String>,
}

#[derive(Clone, Debug, Hash, Serialize, Deserialize)]
pub(crate) enum Backend {
    Vulkan { icd: PathBuf, device: usize, validation: bool },
    OpenCl { icd: PathBuf, device: usize, options: String },
    Llvm { library: PathBuf, opt_level: u8, pass_limit: Option<usize> },
    Tool { command: Vec<String> },
}

impl Target {
    /// The profile under which this target runs cases of `api`, if it runs them.
    pub fn device(&self, api: Api) -> Option<&Device> {
        self.devices.iter().find(|device| device.api == api)
    }

    /// The profile under which this target runs `case`. The JIT and tools take any subgroup size that a case asks for.
    pub fn device_for(&self, case: &Case) -> Option<Cow<'_, Device>> {
        Some(self.device(case.api)?.for_case(case))
    }

    /// The same target with other settings.
    pub(crate) fn with(&self, backend: Backend) -> Self {
        Self { launch: Launch { backend, surroundings: self.launch.surroundings.clone() }, ..self.clone() }
    }

    /// How many workers may run at once, where that is limited: a real GPU gets one unless told otherwise.
    pub fn max_workers(&self) -> Option<usize> {
        self.max_workers
    }

    /// The same Vulkan target under the validation layers: any message of theirs fails a run with
    /// [`crate::Error::Layers`].
    pub fn with_validation_layers(&self) -> Option<Self> {
        let mut target = self.clone();
        let Backend::Vulkan { validation, .. } = &mut target.launch.backend else { return None };
        *validation = true;
        Some(target)
    }
}

impl From<Backend> for Launch {
    fn from(backend: Backend) -> Self {
        Self { backend, surroundings: Surroundings::default() }
    }
}

impl Backend {
    /// Which of its driver's devices this is.
    pub fn device(&self) -> usize {
        if let Self::Vulkan { device, .. } | Self::OpenCl { device, .. } = self { *device } else { 0 }
    }
}
