//! Finds the targets of this machine, and adds the configured ones.

mod advice;
mod cache;
mod grammar;
pub(crate) mod icd;
pub(crate) mod places;
mod variants;

use std::{collections::BTreeMap, env, path::PathBuf, thread};

pub use advice::Missing;
use cache::Probed;
use dissent_case::{
    Api, Device,
    report::{TargetBuild, TargetKind},
};
pub(crate) use places::spirv_tools;
use variants::{LLVM_LEVELS, Variant, variants};

use crate::{
    Error, Spec, Target, elf,
    target::{self, Backend, Launch},
    tool,
    worker::protocol::Offer,
};

/// The first with opaque pointers by default, which the JIT writes.
const OLDEST_LLVM: u32 = 15;
/// Set to anything but 0, it puts every Vulkan target under the validation layers.
const VALIDATION_VARIABLE: &str = "DISSENT_VALIDATION";

#[derive(Debug, Default)]
pub struct Discovery {
    pub targets: Vec<Target>,
    pub missing: Vec<Missing>,
}

/// Targets that share the start of their names: each with the end of its own.
struct Group {
    stem: String,
    variants: Vec<(String, Target)>,
}

type Found = Result<Group, Missing>;
type Search<'a> = Box<dyn FnOnce() -> Vec<Found> + Send + 'a>;

/// The targets whose names are `wanted`. A configured target replaces a discovered one of its name.
pub fn discover(configured: &[Spec], wanted: &(dyn Fn(&str) -> bool + Sync)) -> Result<Discovery, Error> {
    let mut chosen = Vec::new();
    for (position, spec) in configured.iter().enumerate() {
        let misconfigured = |problem| Error::Config { name: spec.name.clone(), problem };
        if configured[..position].iter().any(|earlier| earlier.name == spec.name) {
            return Err(misconfigured("two targets have this name; rename one".into()));
        }
        let launch = spec.launch().map_err(misconfigured)?;
        if wanted(&spec.name) {
            chosen.push(move || configured_target(spec, launch).map_err(misconfigured));
        }
    }
    let llvm = places::llvm_libraries().into_iter().filter(|(major, _)| *major >= OLDEST_LLVM).collect::<Vec<_>>();
    let has_llvm = !llvm.is_empty();
    let (chosen, found) = thread::scope(|scope| {
        let chosen: Vec<_> = chosen.into_iter().map(|probe| scope.spawn(probe)).collect();
        let searches: Vec<_> = searches(llvm, wanted).into_iter().map(|search| scope.spawn(search)).collect();
        let found: Vec<Found> = searches.into_iter().flat_map(|search| search.join().expect("no panic")).collect();
        (chosen.into_iter().map(|probe| probe.join().expect("no panic")).collect::<Result<Vec<_>, _>>(), found)
    });

    let mut discovery = named(found);
    discovery.missing.extend(advice::absent(&discovery.targets, has_llvm));
    let is_replaced = |name: &str| configured.iter().any(|spec| spec.name == name);
    discovery.targets.retain(|target| wanted(&target.build.name) && !is_replaced(&target.build.name));
    discovery.targets.extend(chosen?);
    if env::var_os(VALIDATION_VARIABLE).is_some_and(|value| !value.is_empty() && value != "0") {
        for target in &mut discovery.targets {
            *target = target.with_validation_layers().unwrap_or_else(|| target.clone());
        }
    }
    Ok(discovery)
}

fn searches(llvm: Vec<(u32, PathBuf)>, wanted: &(dyn Fn(&str) -> bool + Sync)) -> Vec<Search<'static>> {
    let mut all: Vec<Search> = Vec::new();
    for icd in places::vulkan_manifests() {
        let backend = Backend::Vulkan { icd, device: 0, validation: false };
        all.push(Box::new(move || driver(backend.into())));
    }
    for icd in places::opencl_vendors() {
        all.push(Box::new(move || driver(Backend::OpenCl { icd, device: 0, options: String::new() }.into())));
    }
    for (major, library) in llvm {
        if LLVM_LEVELS.iter().any(|level| wanted(&format!("llvm-{major}-O{level}"))) {
            all.push(Box::new(move || driver(Backend::Llvm { library, opt_level: 0, pass_limit: None }.into())));
        }
    }
    all.push(Box::new(|| spirv_tools("spirv-opt").into_iter().rev().map(optimiser).collect()));
    all
}

/// Names the targets. Another copy of a build is left out, and a second driver or device of one name gets a number.
fn named(found: Vec<Found>) -> Discovery {
    let mut discovery = Discovery::default();
    let mut stems: BTreeMap<String, Vec<_>> = BTreeMap::new();
    for found in found {
        let Group { stem, variants } = match found {
            Ok(group) => group,
            Err(missing) => {
                discovery.missing.push(missing);
                continue;
            }
        };
        let identity = variants.first().map(|(_, first)| (first.build.build.clone(), first.launch.backend.device()));
        let namesakes = stems.entry(stem.clone()).or_default();
        if !namesakes.contains(&identity) {
            namesakes.push(identity);
            let number = if namesakes.len() > 1 { format!("-{}", namesakes.len()) } else { String::new() };
            for (end, mut target) in variants {
                target.build.name = format!("{stem}{number}{end}");
                discovery.targets.push(target);
            }
        }
    }
    discovery
}

/// Each device of one driver or library, with its variants.
fn driver(launch: Launch) -> Vec<Found> {
    let probed = match cache::probe(&launch) {
        Ok(probed) => probed,
        Err(problem) => return vec![Err(advice::broken(&launch.backend, &problem))],
    };
    let group = |(position, offer): (usize, &Offer)| {
        let mut launch = launch.clone();
        if let Backend::Vulkan { device, .. } | Backend::OpenCl { device, .. } = &mut launch.backend {
            *device = position;
        }
        let variants = variants(&launch, offer).into_iter().map(|variant| {
            let (end, is_own) = (variant.end.clone(), variant.launch.surroundings.env != launch.surroundings.env);
            Ok((end, if is_own { probed_target(variant) } else { driver_target(variant, &probed) }?))
        });
        let variants =
            variants.collect::<Result<_, String>>().map_err(|problem| advice::broken(&launch.backend, &problem))?;
        // These come in several versions at once; the others are whatever the machine has.
        let major =
            places::numbers(&offer.version).first().copied().filter(|_| ["lavapipe", "llvm"].contains(&&*offer.family));
        Ok(Group { stem: major.map_or(offer.family.clone(), |major| format!("{}-{major}", offer.family)), variants })
    };
    probed.offers.iter().enumerate().map(group).collect()
}

fn optimiser((program, version): (PathBuf, String)) -> Found {
    // The layout flag only lets its validator accept more.
    let words = [&program.to_string_lossy(), "-O", "--scalar-block-layout", tool::INPUT, "-o", tool::OUTPUT];
    let launch = Launch::from(Backend::Tool { command: words.map(str::to_owned).into() });
    let stem = format!("spirv-opt-{version}");
    let target = tool_target(launch.clone(), "spirv-opt", Some(version));
    Ok(Group {
        stem,
        variants: vec![(String::new(), target.map_err(|problem| advice::broken(&launch.backend, &problem))?)],
    })
}

fn configured_target(spec: &Spec, launch: Launch) -> Result<Target, String> {
    if let Some(wrapper) = spec.wrapper.first() {
        find_program(wrapper, &launch)?;
    }
    let is_tool = spec.kind == TargetKind::Tool;
    let mut target = if is_tool {
        tool_target(launch, &spec.name, None)
    } else {
        probed_target(Variant { subgroup_size: spec.subgroup_size, ..launch.into() })
    }?;
    target.build.name = spec.name.clone();
    target.build.family = spec.family.clone().unwrap_or(target.build.family);
    target.max_workers = spec.workers.map(usize::from).or(target.max_workers);
    Ok(target)
}

fn find_program(word: &str, launch: &Launch) -> Result<PathBuf, String> {
    let program = places::program(word, launch.surroundings.env.get("PATH"));
    let program = program.ok_or_else(|| format!("there is no program {word}; give its path, or put it on the PATH"))?;
    rustix::fs::access(&program, rustix::fs::Access::EXEC_OK)
        .map_err(|_| format!("{} is not executable; run chmod +x on it", program.display()))?;
    Ok(program)
}

fn tool_target(launch: Launch, family: &str, version: Option<String>) -> Result<Target, String> {
    let word = icd::library(&launch.backend)?.to_string_lossy().into_owned();
    let program = find_program(&word, &launch)?;
    let build = elf::build_hash(&program).map_err(|error| format!("cannot read {}: {error}", program.display()))?;
    // Only a program that we know is asked for its version: a script might do anything with an unknown argument.
    let version = version.or_else(|| tool::is_spirv_opt(&word).then(|| places::tools_version(&program))?);
    let version = version.unwrap_or_else(|| build.chars().take(8).collect());
    let build = describe(&launch, family, &version, &build, BTreeMap::new());
    let devices = target::devices(move || {
        let except = if tool::is_spirv_opt(&word) { grammar::unknown_to(&program) } else { Default::default() };
        [Api::Vulkan, Api::OpenCl].map(|api| Device { except: except.clone(), ..Device::universal(api) }).into()
    });
    Ok(Target { build, launch, devices, max_workers: None })
}

fn probed_target(variant: Variant) -> Result<Target, String> {
    let probed = cache::probe(&variant.launch)?;
    driver_target(variant, &probed)
}

fn driver_target(variant: Variant, probed: &Probed) -> Result<Target, String> {
    let Variant { launch, subgroup_size, withheld, .. } = variant;
    let position = launch.backend.device();
    let offer = probed.offers.get(position).ok_or_else(|| match probed.offers.len() {
        0 => "the driver finds no device".to_owned(),
        count => format!("`device` is {position}, but the driver's last is {}", count - 1),
    })?;
    let mut devices =
        offer.device.clone()?.map_or_else(|| [Api::Vulkan, Api::OpenCl].map(Device::universal).into(), |own| vec![own]);
    if let Some(size) = subgroup_size.filter(|&size| size != devices[0].subgroup_size) {
        if !offer.subgroup_sizes.contains(&size) {
            let sizes =
                if offer.subgroup_sizes.is_empty() { &[devices[0].subgroup_size][..] } else { &offer.subgroup_sizes };
            return Err(format!("`subgroup_size` is {size}, but the device offers {sizes:?}"));
        }
        devices.iter_mut().for_each(|device| device.subgroup_size = size);
    }
    let mut settings = offer.settings.clone();
    if let Some(withheld) = withheld {
        devices.iter_mut().for_each(withheld.remove);
        settings.insert("left out".into(), withheld.what.into());
    }
    if devices[0].api == Api::Vulkan {
        settings.insert("subgroup size".into(), devices[0].subgroup_size.to_string());
    }
    settings.insert("library".into(), probed.library.display().to_string());
    let build = describe(&launch, &offer.family, &offer.version, &probed.build, settings);
    Ok(Target { build, launch, devices: target::devices(move || devices), max_workers: (!offer.is_cpu).then_some(1) })
}

fn describe(
    launch: &Launch,
    family: &str,
    version: &str,
    build: &str,
    mut settings: BTreeMap<String, String>,
) -> TargetBuild {
    let mut set = |name: &str, value: String| {
        if !value.is_empty() {
            settings.insert(name.to_owned(), value);
        }
    };
    let variables: Vec<_> = launch.surroundings.env.iter().map(|(name, value)| format!("{name}={value}")).collect();
    set("env", variables.join(" "));
    set("wrapper", launch.surroundings.wrapper.join(" "));
    let kind = match &launch.backend {
        Backend::Vulkan { icd, .. } => {
            set("icd", icd.display().to_string());
            TargetKind::Vulkan
        }
        Backend::OpenCl { icd, options, .. } => {
            set("icd", icd.display().to_string());
            set("options", options.clone());
            TargetKind::OpenCl
        }
        Backend::Llvm { opt_level, .. } => {
            set("optimisation", format!("O{opt_level}"));
            TargetKind::Llvm
        }
        Backend::Tool { command } => {
            set("command", command.join(" "));
            TargetKind::Tool
        }
    };
    TargetBuild {
        name: String::new(),
        kind,
        family: family.into(),
        version: version.into(),
        build: build.into(),
        settings,
    }
}
