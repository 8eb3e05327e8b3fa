//! What we read from libraries and programs. They are large, so only the parts that are needed are read.

use std::{collections::BTreeMap, fs::File, io, ops::Range, path::Path};

use object::{Object, ObjectSection, ObjectSegment, ObjectSymbol, ReadCache, SymbolKind};
use sha2::{Digest, Sha256};

type Elf<'a> = object::read::elf::ElfFile64<'a, object::Endianness, &'a ReadCache<File>>;

fn with_elf<T>(path: &Path, read: impl FnOnce(&Elf) -> Option<T>) -> Option<T> {
    let cache = ReadCache::new(File::open(path).ok()?);
    read(&Elf::parse(&cache).ok()?)
}

fn build_id(path: &Path) -> Option<String> {
    use object::read::elf::{FileHeader, ProgramHeader};
    let cache = ReadCache::new(File::open(path).ok()?);
    let header = object::elf::FileHeader64::<object::Endianness>::parse(&cache).ok()?;
    let endian = header.endian().ok()?;
    let segments = header.program_headers(endian, &cache).ok()?;
    let mut notes = segments.iter().filter_map(|segment| segment.notes(endian, &cache).ok()?).flatten().flatten();
    let id = notes.find(|note| note.name() == b"GNU" && note.n_type(endian) == object::elf::NT_GNU_BUILD_ID)?;
    Some(hex::encode(id.desc())).filter(|id| id.len() > 2)
}

/// The ELF build id, or else a hash of the whole file.
pub fn build_hash(path: &Path) -> io::Result<String> {
    build_id(path).map(Ok).unwrap_or_else(|| {
        let mut hasher = Sha256::new();
        io::copy(&mut File::open(path)?, &mut hasher)?;
        Ok(hex::encode(&hasher.finalize()[..20]))
    })
}

/// The function at each of `addresses` that has a symbol, in the file or in its debug package.
pub fn symbols_at(path: &Path, addresses: &[u64]) -> BTreeMap<u64, String> {
    let debug = build_id(path).map(|id| format!("/usr/lib/debug/.build-id/{}/{}.debug", &id[..2], &id[2..]));
    let mut found = BTreeMap::new();
    for file in [path].into_iter().chain(debug.as_deref().map(Path::new)) {
        with_elf(file, |elf| {
            for symbol in elf.symbols().chain(elf.dynamic_symbols()).filter(|symbol| symbol.kind() == SymbolKind::Text)
            {
                let range = symbol.address()..symbol.address().saturating_add(symbol.size());
                for &address in addresses.iter().filter(|address| range.contains(address)) {
                    found.entry(address).or_insert(symbol.name().ok()?.to_owned());
                }
            }
            Some(())
        });
    }
    found
}

pub struct UnwindTables {
    pub eh_frame: Vec<u8>,
    pub eh_frame_address: u64,
    /// Each segment's place in the file, and its address.
    segments: Vec<(Range<u64>, u64)>,
}

impl UnwindTables {
    pub fn read(path: &Path) -> Option<Self> {
        with_elf(path, |elf| {
            let section = elf.section_by_name(".eh_frame")?;
            let segments = elf.segments().map(|segment| {
                let (start, size) = segment.file_range();
                (start..start.saturating_add(size), segment.address())
            });
            let eh_frame = section.data().ok()?.to_vec();
            Some(Self { eh_frame, eh_frame_address: section.address(), segments: segments.collect() })
        })
    }

    pub fn address_of(&self, file_offset: u64) -> Option<u64> {
        let (place, address) = self.segments.iter().find(|(place, _)| place.contains(&file_offset))?;
        Some(address + (file_offset - place.start))
    }
}
