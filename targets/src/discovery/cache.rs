//! Remembers probes, because loading every driver takes a second or more.
//!
//! An entry holds only until the machine is booted again, its GPUs or our environment change, or any library that the
//! probe loaded is touched.

use std::{
    env, fs,
    hash::{DefaultHasher, Hash, Hasher},
    io::{self, Write},
    os::unix::fs::MetadataExt,
    path::{Path, PathBuf},
};

use serde::{Deserialize, Serialize};

use super::{icd, places};
use crate::{
    elf,
    target::Launch,
    worker::{
        self,
        protocol::{Offer, Probe},
    },
};

/// Shells change these all the time, and no driver reads them.
const VOLATILE_VARIABLES: &[&str] = &["PWD", "OLDPWD", "SHLVL", "_"];

#[derive(Serialize, Deserialize)]
pub struct Probed {
    pub offers: Vec<Offer>,
    pub library: PathBuf,
    pub build: String,
    /// Every file that the answer rests on.
    files: Vec<PathBuf>,
}

pub fn probe(launch: &Launch) -> Result<Probed, String> {
    let library = icd::library(&launch.backend)?;
    // A wrapper can change anything.
    let entry = entry_path(launch).filter(|_| launch.surroundings.wrapper.is_empty());
    if let Some(known) = entry.as_ref().and_then(|entry| load(entry, &library)) {
        return Ok(known);
    }
    if library.components().count() > 1 && !library.exists() {
        return Err(format!("its library {} does not exist", library.display()));
    }
    let probed = identify(worker::probe(launch)?, &library);
    if let Some(entry) = entry {
        // Without a cache we are only slower.
        let _ = store(&entry, &probed, &library);
    }
    Ok(probed)
}

fn identify(probe: Probe, named: &Path) -> Probed {
    let is_named = |loaded: &&PathBuf| {
        loaded.file_name().is_some_and(|name| name.as_encoded_bytes().starts_with(named.as_os_str().as_encoded_bytes()))
    };
    let library = probe.libraries.iter().find(is_named).cloned().or(named.canonicalize().ok()).unwrap_or(named.into());
    let build = elf::build_hash(&library).unwrap_or_default();
    Probed { offers: probe.offers, library, build, files: probe.libraries }
}

fn entry_path(launch: &Launch) -> Option<PathBuf> {
    let mut hasher = DefaultHasher::new();
    (launch, env::current_exe().ok()?).hash(&mut hasher);
    Some(places::xdg_home("XDG_CACHE_HOME", ".cache")?.join(format!("dissent/probes/{:016x}", hasher.finish())))
}

fn load(entry: &Path, library: &Path) -> Option<Probed> {
    let (stamped, probed): (u64, Probed) = postcard::from_bytes(&fs::read(entry).ok()?).ok()?;
    (stamped == stamp(&probed, library)).then_some(probed)
}

fn store(entry: &Path, probed: &Probed, library: &Path) -> io::Result<()> {
    let folder = entry.with_file_name("");
    fs::create_dir_all(&folder)?;
    let mut file = tempfile::NamedTempFile::new_in(folder)?;
    file.write_all(&postcard::to_stdvec(&(stamp(probed, library), probed)).map_err(io::Error::other)?)?;
    Ok(file.into_temp_path().persist(entry)?)
}

fn stamp(probed: &Probed, library: &Path) -> u64 {
    let mut hasher = DefaultHasher::new();
    let always = [library, "/proc/self/exe".as_ref(), "/dev/dri".as_ref(), "/etc/ld.so.cache".as_ref()];
    for path in probed.files.iter().map(PathBuf::as_path).chain(always) {
        let identity =
            path.metadata().ok().map(|file| (file.dev(), file.ino(), file.size(), file.ctime(), file.ctime_nsec()));
        (path, identity).hash(&mut hasher);
    }
    let mut variables: Vec<_> =
        env::vars_os().filter(|(name, _)| !VOLATILE_VARIABLES.iter().any(|v| name == v)).collect();
    variables.sort();
    let groups = rustix::process::getgroups().ok();
    (variables, groups, fs::read("/proc/sys/kernel/random/boot_id").ok()).hash(&mut hasher);
    hasher.finish()
}
