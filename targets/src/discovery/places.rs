//! Where drivers, libraries and tools are looked for.

use std::{
    cmp::Reverse,
    collections::BTreeSet,
    env, fs,
    os::unix::fs::MetadataExt,
    path::{Path, PathBuf},
    process::{Command, Stdio},
};

const BROWSER_FOLDERS: &[&str] =
    &["/usr/lib/chromium", "/usr/lib64/chromium-browser", "/usr/lib/chromium-browser", "/opt/google/chrome"];

/// A folder of the XDG base directory specification, which ignores relative values.
pub fn xdg_home(variable: &str, default: &str) -> Option<PathBuf> {
    let given = env::var_os(variable).map(PathBuf::from).filter(|path| path.is_absolute());
    given.or_else(|| Some(env::home_dir()?.join(default)))
}

/// Each folder in this one is a prefix with drivers or tools, such as a conda environment.
pub fn drivers_folder() -> PathBuf {
    xdg_home("XDG_DATA_HOME", ".local/share").unwrap_or_default().join("dissent/drivers")
}

fn in_environments(folder: &str) -> impl Iterator<Item = PathBuf> {
    entries(&drivers_folder()).into_iter().map(move |prefix| prefix.join(folder))
}

fn entries(folder: &Path) -> Vec<PathBuf> {
    let mut paths: Vec<_> = fs::read_dir(folder).into_iter().flatten().flatten().map(|entry| entry.path()).collect();
    paths.sort();
    paths
}

fn search_path(variable: &str, default: &str) -> Vec<PathBuf> {
    let value = env::var_os(variable).filter(|value| !value.is_empty()).unwrap_or(default.into());
    env::split_paths(&value).collect()
}

/// The existing files among `paths`, each once however many links lead to it.
fn distinct(paths: impl IntoIterator<Item = PathBuf>) -> Vec<PathBuf> {
    let mut seen = BTreeSet::new();
    let is_new =
        |path: &PathBuf| path.metadata().is_ok_and(|file| file.is_file() && seen.insert((file.dev(), file.ino())));
    paths.into_iter().filter(is_new).collect()
}

/// The files with that extension in the folders among `places`, and the files among `places`.
fn files_in(places: impl Iterator<Item = PathBuf>, extension: &str) -> Vec<PathBuf> {
    let files = places.flat_map(|place| if place.is_dir() { entries(&place) } else { vec![place] });
    distinct(files.filter(|file| file.extension().is_some_and(|found| found == extension)))
}

/// The folders that the Vulkan loader searches ("Driver Discovery on Linux"), ours, and the browsers' SwiftShader.
pub fn vulkan_manifests() -> Vec<PathBuf> {
    let named =
        ["VK_DRIVER_FILES", "VK_ICD_FILENAMES", "VK_ADD_DRIVER_FILES"].map(|name| search_path(name, "")).concat();
    let homes = [xdg_home("XDG_CONFIG_HOME", ".config"), xdg_home("XDG_DATA_HOME", ".local/share")];
    let system = [search_path("XDG_CONFIG_DIRS", "/etc/xdg"), vec!["/etc".into()], system_data()].concat();
    let roots = homes.into_iter().flatten().chain(system).chain(in_environments("share"));
    let browsers = BROWSER_FOLDERS.iter().map(|folder| Path::new(folder).join("vk_swiftshader_icd.json"));
    files_in(named.into_iter().chain(roots.map(|root| root.join("vulkan/icd.d"))).chain(browsers), "json")
}

fn system_data() -> Vec<PathBuf> {
    search_path("XDG_DATA_DIRS", "/usr/local/share:/usr/share")
}

pub const LAYER_MANIFEST: &str = "share/vulkan/explicit_layer.d/VkLayer_khronos_validation.json";

/// The environment with validation layers, which know newer extensions than a distribution's.
pub fn layer_prefix() -> Option<PathBuf> {
    entries(&drivers_folder()).into_iter().find(|prefix| prefix.join(LAYER_MANIFEST).exists())
}

pub fn opencl_vendors() -> Vec<PathBuf> {
    let system = [search_path("OCL_ICD_VENDORS", ""), vec!["/etc/OpenCL/vendors".into()]].concat();
    files_in(system.into_iter().chain(in_environments("etc/OpenCL/vendors")), "icd")
}

/// Each libLLVM, with its major version. Of those with one major version, only the first.
pub fn llvm_libraries() -> Vec<(u32, PathBuf)> {
    let system = [format!("/usr/lib/{}-linux-gnu", env::consts::ARCH), "/usr/lib64".into(), "/usr/lib".into()];
    let folders = system.into_iter().map(PathBuf::from).chain(["/usr/local/lib".into()]).chain(in_environments("lib"));
    let major = |path: &Path| {
        let name = path.file_name()?.to_str()?;
        numbers(name.strip_prefix("libLLVM-").or(name.strip_prefix("libLLVM.so."))?).first().copied()
    };
    let files = folders.flat_map(|folder| entries(&folder));
    let mut found: Vec<_> = files.filter_map(|path| Some((major(&path)?, path.canonicalize().ok()?))).collect();
    found.sort_by_key(|(major, _)| *major);
    found.dedup_by_key(|(major, _)| *major);
    found
}

/// The program that a command's first word names.
pub fn program(word: &str, path: Option<&String>) -> Option<PathBuf> {
    let folders = path.map_or_else(|| search_path("PATH", "/usr/bin:/bin"), |path| env::split_paths(path).collect());
    let candidates =
        if word.contains('/') { vec![word.into()] } else { folders.iter().map(|f| f.join(word)).collect() };
    distinct(candidates).into_iter().next()
}

/// Each version of one of the SPIRV-Tools on the `PATH`, and the newest of the environments, where drivers bring along
/// old ones. The newest comes first.
pub fn spirv_tools(name: &str) -> Vec<(PathBuf, String)> {
    let in_folders = |folders: Vec<PathBuf>| {
        let programs = distinct(folders.iter().map(|folder| folder.join(name)));
        programs.into_iter().filter_map(|path| Some((path.clone(), tools_version(&path)?)))
    };
    let brought = in_folders(in_environments("bin").collect()).max_by_key(|(_, version)| numbers(version));
    let mut found: Vec<_> = in_folders(search_path("PATH", "/usr/bin:/bin")).chain(brought).collect();
    found.sort_by_key(|(_, version)| Reverse(numbers(version)));
    found.dedup_by(|later, first| later.1 == first.1);
    found
}

/// From `SPIRV-Tools v2023.1 unknown hash, …`.
pub fn tools_version(program: &Path) -> Option<String> {
    let output = Command::new(program).arg("--version").stdin(Stdio::null()).output().ok()?;
    let text = String::from_utf8_lossy(&[output.stdout, output.stderr].concat()).into_owned();
    Some(text.split_once("SPIRV-Tools ")?.1.split_whitespace().next()?.trim_start_matches('v').to_owned())
}

/// The numbers in a version.
pub fn numbers(version: &str) -> Vec<u32> {
    version.split(|c: char| !c.is_ascii_digit()).filter_map(|digits| digits.parse().ok()).collect()
}
