//! What a case can be judged on: a target, or the reference alone.

use std::{borrow::Cow, collections::BTreeMap, sync::LazyLock};

use dissent_case::{
    Api, Case, Device,
    report::{TargetBuild, TargetKind},
};
use dissent_targets::Target;

#[derive(Clone, Debug)]
pub enum Subject {
    /// Held to the case's own expectations, where it has any.
    Reference,
    Target(Box<Target>),
}

impl Subject {
    pub const REFERENCE: &str = "interpreter";

    pub fn build(&self) -> &TargetBuild {
        static BUILD: LazyLock<TargetBuild> = LazyLock::new(|| TargetBuild {
            name: Subject::REFERENCE.to_owned(),
            kind: TargetKind::Interpreter,
            family: Subject::REFERENCE.to_owned(),
            version: dissent_interpreter::VERSION.to_string(),
            build: env!("CARGO_PKG_VERSION").to_owned(),
            settings: BTreeMap::new(),
        });
        match self {
            Self::Reference => &BUILD,
            Self::Target(target) => &target.build,
        }
    }

    pub fn device(&self, api: Api) -> Option<&Device> {
        static UNIVERSAL: LazyLock<[Device; 2]> = LazyLock::new(|| [Api::Vulkan, Api::OpenCl].map(Device::universal));
        match self {
            Self::Reference => UNIVERSAL.iter().find(|device| device.api == api),
            Self::Target(target) => target.device(api),
        }
    }

    /// The profile under which `case` is judged. Only a driver is tied to a subgroup size.
    pub fn device_for(&self, case: &Case) -> Option<Cow<'_, Device>> {
        Some(self.device(case.api)?.for_case(case))
    }

    pub fn is_driver(&self) -> bool {
        matches!(self.build().kind, TargetKind::Vulkan | TargetKind::OpenCl)
    }

    pub fn max_workers(&self) -> Option<usize> {
        if let Self::Target(target) = self { target.max_workers() } else { None }
    }
}

impl From<Target> for Subject {
    fn from(target: Target) -> Self {
        Self::Target(Box::new(target))
    }
}

impl From<&Target> for Subject {
    fn from(target: &Target) -> Self {
        target.clone().into()
    }
}

impl From<&Self> for Subject {
    fn from(subject: &Self) -> Self {
        subject.clone()
    }
}
