//! A folder of requests that a server has yet to acknowledge. Several processes may share it: the server counts
//! nothing twice, so it does no harm if two send the same file.

use std::{
    fs,
    io::{self, Write},
    os::unix::fs::DirBuilderExt,
    path::{Path, PathBuf},
    sync::atomic::{AtomicU64, Ordering::Relaxed},
    time::SystemTime,
};

use anyhow::{Context, Result};
use serde::Serialize;

pub const REPORT: &str = "report";
pub const STATUS: &str = "status";

pub struct Spool {
    pub folder: PathBuf,
    next: AtomicU64,
}

impl Spool {
    /// Each server has a folder of its own, so that none is sent another's bugs.
    pub fn new(root: &Path, server: &str) -> Self {
        let name: String = server.chars().map(|c| if c.is_ascii_alphanumeric() { c } else { '-' }).take(64).collect();
        Self { folder: root.join(format!("{name}-{}", &dissent_service::sha256(server)[..8])), next: 0.into() }
    }

    /// Appends a request of `kind`, which becomes its extension.
    pub fn push(&self, kind: &str, request: &impl Serialize) -> Result<PathBuf> {
        let time = SystemTime::UNIX_EPOCH.elapsed()?.as_micros();
        self.save(&format!("{time:020}-{}-{:010}.{kind}", std::process::id(), self.next.fetch_add(1, Relaxed)), request)
    }

    /// The file is whole and on disk, or absent.
    pub fn save(&self, name: &str, content: &impl Serialize) -> Result<PathBuf> {
        let path = self.folder.join(name);
        let write = || -> io::Result<()> {
            fs::DirBuilder::new().recursive(true).mode(0o700).create(&self.folder)?;
            let mut file = tempfile::NamedTempFile::new_in(&self.folder)?;
            file.write_all(&serde_json::to_vec(content)?)?;
            file.as_file().sync_all()?;
            file.persist(&path)?;
            fs::File::open(&self.folder)?.sync_all()
        };
        write().with_context(|| format!("cannot write to the spool {}", self.folder.display()))?;
        Ok(path)
    }

    /// The requests of `kind`, oldest first.
    pub fn waiting(&self, kind: &str) -> Result<Vec<PathBuf>> {
        let mut paths = Vec::new();
        for entry in unless_gone(fs::read_dir(&self.folder))?.into_iter().flatten() {
            paths.extend(Some(entry?.path()).filter(|path| path.extension().is_some_and(|own| own == kind)));
        }
        paths.sort();
        Ok(paths)
    }
}

/// Another process may have dealt with a file already.
pub fn unless_gone<T>(result: io::Result<T>) -> io::Result<Option<T>> {
    match result {
        Err(error) if error.kind() == io::ErrorKind::NotFound => Ok(None),
        other => other.map(Some),
    }
}
