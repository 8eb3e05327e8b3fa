//! The files through which Vulkan and OpenCL drivers register.

use std::{
    fs,
    path::{Path, PathBuf},
};

use crate::target::Backend;

/// The library that a backend loads: a path, or a bare name for the dynamic linker to find.
pub fn library(backend: &Backend) -> Result<PathBuf, String> {
    match backend {
        Backend::Vulkan { icd, .. } => vulkan_library(icd),
        Backend::OpenCl { icd, .. } => opencl_library(icd),
        Backend::Llvm { library, .. } => Ok(library.clone()),
        Backend::Tool { command } => Ok(command[0].clone().into()),
    }
}

fn read(path: &Path) -> Result<String, String> {
    fs::read_to_string(path).map_err(|error| format!("cannot read {}: {error}", path.display()))
}

fn vulkan_library(manifest: &Path) -> Result<PathBuf, String> {
    let not_one = |problem: &str| format!("{} is not a Vulkan driver manifest: {problem}", manifest.display());
    let json: serde_json::Value =
        serde_json::from_str(&read(manifest)?).map_err(|error| not_one(&error.to_string()))?;
    let library = json["ICD"]["library_path"].as_str().ok_or_else(|| not_one("it has no ICD.library_path"))?;
    Ok(if library.contains('/') { manifest.with_file_name("").join(library) } else { library.into() })
}

pub fn opencl_library(icd: &Path) -> Result<PathBuf, String> {
    let text = read(icd)?;
    let library = text.lines().next().map(str::trim).filter(|line| !line.is_empty());
    library.map(PathBuf::from).ok_or_else(|| format!("{} does not start with a library's path", icd.display()))
}
