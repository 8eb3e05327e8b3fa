//! The corpus: repros in a `.tar.gz` with a manifest. The same bugs give the same bytes.

use std::{
    collections::BTreeMap,
    io::{self, Read, Write},
};

use dissent_case::{Verdict, report::BugId};
use flate2::{Compression, read::GzDecoder, write::GzEncoder};
use serde::{Deserialize, Serialize};

use crate::{
    Bug, BugQuery, Error, Result, Scope, Sort, State, Store,
    export::{self, File},
    limits, sha256,
};

pub const MANIFEST: &str = "manifest.json";
/// The bugs that it holds unless others are asked for.
pub const STATES: &str = "open,fixed";
const FORMAT: u32 = 1;
const FOLDER: &str = "dissent-corpus";
/// How many repros are in memory at a time.
const CHUNK: usize = 32;
/// The bytes that an archive may unpack to.
const UNPACKED: u64 = 2 << 30;

#[derive(Debug, PartialEq, Serialize, Deserialize)]
pub struct Manifest {
    pub format: u32,
    pub bugs: Vec<Entry>,
}

#[derive(Debug, PartialEq, Serialize, Deserialize)]
pub struct Entry {
    pub id: BugId,
    pub title: String,
    pub family: String,
    pub target: String,
    pub version: String,
    pub verdict: Verdict,
    pub state: State,
    pub upstream: Option<String>,
    pub instructions: u32,
    /// The SHA-256 of each of its files, by name.
    pub files: BTreeMap<String, String>,
}

/// The query for an archive's bugs, in its order.
pub fn narrow(query: &BugQuery) -> BugQuery {
    let state = query.state.clone().filter(|state| !state.is_empty()).or(Some(STATES.into()));
    BugQuery { state, with_repro: Some(true), sort: Some(Sort::Id), reverse: None, ..query.clone() }
}

/// The bugs that go into an archive.
pub struct Selection(Vec<Bug>);

impl Selection {
    pub fn new(store: &Store, query: &BugQuery, scope: Scope) -> Result<Self> {
        Ok(Self(store.all_bugs(&narrow(query), scope)?))
    }

    /// Streams the archive.
    pub fn write(&self, store: &Store, out: &mut dyn Write) -> Result<()> {
        let mut archive = tar::Builder::new(GzEncoder::new(out, Compression::default()));
        let mut append = |name: &str, text: &str| {
            let mut header = tar::Header::new_ustar();
            header.set_size(text.len() as u64);
            header.set_mode(0o644);
            header.set_mtime(0);
            header.set_uid(0);
            header.set_gid(0);
            archive.append_data(&mut header, format!("{FOLDER}/{name}"), text.as_bytes())
        };
        let mut manifest = Manifest { format: FORMAT, bugs: Vec::new() };
        for bugs in self.0.chunks(CHUNK) {
            let mut repros = store.evidence(&bugs.iter().map(|bug| bug.id).collect::<Vec<_>>())?;
            for Bug { id, title, family, verdict, state, upstream, .. } in bugs.iter().cloned() {
                let Some(evidence) = repros.remove(&id) else { continue };
                let standalone = export::standalone(id, &evidence.case()?);
                let mut files = BTreeMap::new();
                for File { name, text } in [File::new(id, "case", evidence.repro.case)].into_iter().chain(standalone) {
                    append(&name, &text)?;
                    files.insert(name, sha256(text));
                }
                let (target, version) = (evidence.target.name, evidence.target.version);
                let instructions = evidence.repro.instructions;
                let entry = Entry { id, title, family, target, version, verdict, state, upstream, instructions, files };
                manifest.bugs.push(entry);
            }
        }
        let files = manifest.bugs.iter().flat_map(|entry| &entry.files);
        append("SHA256SUMS", &files.map(|(name, hash)| format!("{hash}  {name}\n")).collect::<String>())?;
        append(MANIFEST, &(serde_json::to_string_pretty(&manifest)? + "\n"))?;
        Ok(archive.into_inner()?.finish()?.flush()?)
    }
}

impl Manifest {
    pub fn parse(bytes: &[u8]) -> Result<Self> {
        #[derive(Deserialize)]
        struct Version {
            format: u32,
        }
        let damaged = |error| Error::Invalid(format!("{MANIFEST} is damaged: {error}"));
        match serde_json::from_slice::<Version>(bytes).map_err(damaged)?.format {
            ..=FORMAT => serde_json::from_slice(bytes).map_err(damaged),
            format => Err(Error::Invalid(format!("the corpus has format {format}: replay it with a newer dissent"))),
        }
    }
}

/// Reads an archive and checks it against its manifest. Gives each `.case` file with its name; unpacks nothing.
pub fn read(archive: &mut dyn Read) -> Result<Vec<(String, Vec<u8>)>> {
    verified(archive, true)
}

/// Checks an archive against its manifest, and counts its repros.
pub fn check(archive: &mut dyn Read) -> Result<usize> {
    Ok(verified(archive, false)?.len())
}

fn verified(archive: &mut dyn Read, keep_cases: bool) -> Result<Vec<(String, Vec<u8>)>> {
    let (mut files, hashes) = unpack(archive, keep_cases)
        .map_err(|error| Error::Invalid(format!("it is no whole .tar.gz of a corpus: {error}")))?;
    let manifest = files.remove(MANIFEST).ok_or_else(|| {
        Error::Invalid(format!("it has no {MANIFEST}: to replay other archives, unpack them and name the folder"))
    })?;
    let mut cases = Vec::new();
    for (name, hash) in Manifest::parse(&manifest)?.bugs.into_iter().flat_map(|entry| entry.files) {
        match hashes.get(&name) {
            None => return Err(Error::Invalid(format!("{name} is in the manifest, but not in the archive"))),
            Some(found) if *found != hash => return Err(Error::Invalid(format!("{name} does not match its checksum"))),
            Some(_) => cases.extend(files.remove_entry(&name)),
        }
    }
    match files.into_keys().next() {
        Some(name) => Err(Error::Invalid(format!("{name} is in the archive, but not in the manifest"))),
        None => Ok(cases),
    }
}

type Unpacked = (BTreeMap<String, Vec<u8>>, BTreeMap<String, String>);

/// The cases and the manifest, and the hash of every file.
fn unpack(archive: &mut dyn Read, keep_cases: bool) -> io::Result<Unpacked> {
    let (mut files, mut hashes) = Unpacked::default();
    let mut archive = tar::Archive::new(GzDecoder::new(archive).take(UNPACKED));
    for entry in archive.entries()? {
        let mut entry = entry?;
        let name = entry.path()?.file_name().unwrap_or_default().to_string_lossy().into_owned();
        if entry.size() > 8 * limits::CASE as u64 {
            return Err(io::Error::other(format!("{name} has {} bytes, more than any repro", entry.size())));
        }
        let mut bytes = Vec::new();
        entry.read_to_end(&mut bytes)?;
        hashes.insert(name.clone(), sha256(&bytes));
        if name == MANIFEST || name.ends_with(".case") {
            let kept = if keep_cases || name == MANIFEST { bytes } else { Vec::new() };
            files.insert(name, kept);
        }
    }
    Ok((files, hashes))
}
