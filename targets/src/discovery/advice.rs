//! What was looked for and not found, and how to get it.

use dissent_case::report::TargetKind;

use super::places;
use crate::{Target, target::Backend};

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Missing {
    pub what: String,
    pub advice: String,
}

/// For each family that runs on any machine: what it is, its Debian packages and its conda-forge package.
const FAMILIES: &[(&str, &str, Option<&str>, Option<&str>)] = &[
    ("lavapipe", "lavapipe (Vulkan)", Some("libvulkan1 mesa-vulkan-drivers"), Some("mesa-lavapipe")),
    ("swiftshader", "SwiftShader (Vulkan)", Some("libvulkan1 chromium-common"), None),
    ("pocl", "PoCL with SPIR-V (OpenCL)", None, Some("pocl-cpu")),
    #[cfg(target_arch = "x86_64")]
    ("intel-cpu", "Intel's CPU runtime (OpenCL)", None, Some("intel-opencl-rt")),
    ("llvm", "libLLVM 15 or newer", Some("libllvm19"), Some("libllvm19")),
    ("spirv-opt", "spirv-opt", Some("spirv-tools"), Some("spirv-tools")),
];

/// A libLLVM is loaded only when it is wanted, so `has_llvm` tells whether there is one.
pub fn absent(targets: &[Target], has_llvm: bool) -> Vec<Missing> {
    let has =
        |family: &str| (family == "llvm" && has_llvm) || targets.iter().any(|target| target.build.family == family);
    let lacking = FAMILIES.iter().filter(|(family, ..)| !has(family));
    let mut missing: Vec<_> = lacking
        .map(|&(_, what, debian, conda)| Missing { what: what.into(), advice: install(debian, conda) })
        .collect();
    if !targets.iter().any(|target| target.build.kind == TargetKind::Vulkan && target.max_workers.is_some()) {
        let advice = "install its Vulkan driver, and check that you may open /dev/dri/render*".into();
        missing.push(Missing { what: "a GPU".into(), advice });
    }
    missing
}

fn install(debian: Option<&str>, conda: Option<&str>) -> String {
    let debian = debian.map(|packages| format!("apt install {packages}"));
    let conda = conda.map(|package| {
        format!("micromamba create -p {} -c conda-forge {package}", places::drivers_folder().join(package).display())
    });
    debian.into_iter().chain(conda).collect::<Vec<_>>().join(", or ")
}

/// Something that is installed and cannot be used.
pub fn broken(backend: &Backend, problem: &str) -> Missing {
    let what = match backend {
        Backend::Vulkan { icd, .. } => format!("the Vulkan driver of {}", icd.display()),
        Backend::OpenCl { icd, .. } => format!("the OpenCL driver of {}", icd.display()),
        Backend::Llvm { library, .. } => library.display().to_string(),
        Backend::Tool { command } => command[0].clone(),
    };
    Missing { what, advice: format!("it is installed but of no use: {problem}") }
}
