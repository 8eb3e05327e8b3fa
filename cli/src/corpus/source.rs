//! The files of an archive or a folder.

use std::{
    fs,
    path::{Path, PathBuf},
};

use anyhow::{Context, Result, ensure};
use dissent_case::Case;

use crate::files;

const EXTENSIONS: [&str; 4] = ["case", "amber", "spv", "spvasm"];

pub struct Corpus(pub Vec<Entry>);

pub struct Entry {
    /// Within the corpus: what a baseline calls it.
    pub name: String,
    /// As the user would open it.
    pub path: PathBuf,
    /// Of a file in an archive.
    bytes: Option<Vec<u8>>,
}

impl Corpus {
    pub fn open(path: &Path) -> Result<Self> {
        let mut entries = Vec::new();
        let mut read = || -> Result<()> {
            if path.is_dir() {
                return walk(path, path, &mut entries);
            }
            let cases = dissent_service::corpus::read(&mut fs::File::open(path)?)?.into_iter();
            entries.extend(cases.map(|(name, bytes)| Entry { path: name.clone().into(), name, bytes: Some(bytes) }));
            Ok(())
        };
        read().with_context(|| path.display().to_string())?;
        ensure!(!entries.is_empty(), "{} holds no repro", path.display());
        Ok(Self(entries))
    }
}

fn walk(root: &Path, folder: &Path, entries: &mut Vec<Entry>) -> Result<()> {
    let mut found = fs::read_dir(folder)?.collect::<Result<Vec<_>, _>>()?;
    found.retain(|entry| !entry.file_name().as_encoded_bytes().starts_with(b"."));
    found.sort_by_key(fs::DirEntry::file_name);
    for entry in found {
        let path = entry.path();
        let extension = path.extension().unwrap_or_default();
        // Beside a `.case`, a file of the same name is another form of it.
        let is_copy = || extension != "case" && path.with_extension("case").exists();
        if entry.file_type()?.is_dir() {
            walk(root, &path, entries)?;
        } else if EXTENSIONS.iter().any(|known| extension.eq_ignore_ascii_case(known)) && !is_copy() {
            entries.push(Entry { name: path.strip_prefix(root)?.display().to_string(), path, bytes: None });
        }
    }
    Ok(())
}

impl Entry {
    pub fn case(&self) -> Result<Case> {
        let input = match &self.bytes {
            Some(bytes) => dissent_formats::read(bytes).with_context(|| self.name.clone())?,
            None => files::read(&self.path)?,
        };
        files::to_case(input, &self.path, 0)
    }
}
