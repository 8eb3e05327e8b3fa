//! Reads the files that people bring, and writes the repros that driver teams accept.

mod amber;
mod c;
mod error;
mod glsl;
mod listing;
mod paste;
mod round_trip;
mod spt;
mod stream;
mod writing;

use std::{io::Read, path::Path};

pub use amber::write_amber;
pub use c::write_c;
use dissent_case::{Case, Module, assemble, limits, spirv::MAGIC_NUMBER, text::least_version};
pub use error::Error;
use paste::Paste;
pub use round_trip::assert_round_trips;
use stream::complete;

/// What a file holds.
#[derive(Clone, Debug, PartialEq)]
pub enum Input {
    /// A whole test.
    Case(Case),
    /// A bare module, which needs a harness to run.
    Module(Module),
}

/// The text formats.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Syntax {
    Assembly,
    Listing,
    Spt,
    Amber,
    Case,
    Glsl,
}

impl Syntax {
    /// Reads clean text that is known to be of this syntax.
    pub fn read(self, text: &str) -> Result<Input, Error> {
        match self {
            Self::Assembly => bare(assemble_leniently(text)?),
            Self::Listing => bare(complete(listing::read(text)?)?),
            Self::Spt => bare(complete(spt::read(text)?)?),
            Self::Glsl => bare(glsl::read(text)?),
            Self::Amber => amber::read(text).map(Input::Case),
            Self::Case => Ok(Input::Case(text.parse()?)),
        }
    }
}

/// Assembly whose `; Version:` comment may be stale, as it is in many files that were edited by hand.
fn assemble_leniently(text: &str) -> Result<Module, Error> {
    let module = assemble(text)?;
    Ok(Module { version: module.version.max(least_version(&module)), ..module })
}

fn bare(module: Module) -> Result<Input, Error> {
    module.check().map_err(Error::Module)?;
    Ok(Input::Module(module))
}

/// Reads a file of any format, which its content alone decides.
pub fn read(bytes: &[u8]) -> Result<Input, Error> {
    if bytes.len() > limits::FILE_BYTES {
        return Err(Error::TooLarge);
    }
    if bytes.starts_with(&MAGIC_NUMBER.to_le_bytes()) || bytes.starts_with(&MAGIC_NUMBER.to_be_bytes()) {
        return bare(complete(Module::from_bytes(bytes)?)?);
    }
    // A byte order mark overrides the encoding: PowerShell saves the output of `spirv-dis` as UTF-16.
    let text = paste::plain(encoding_rs::UTF_8.decode(bytes).0);
    let paste = Paste::new(&text)?;
    paste.syntax.read(&paste.text).map_err(|error| error.below(paste.lines_above))
}

/// Like [`read`]. An error does not name the file.
pub fn read_file(path: &Path) -> Result<Input, Error> {
    let file = std::fs::File::open(path)?;
    let size = file.metadata()?.len();
    if size > limits::FILE_BYTES as u64 {
        return Err(Error::TooLarge);
    }
    // A pipe has no size.
    let mut bytes = Vec::with_capacity(size as usize + 1);
    file.take(limits::FILE_BYTES as u64 + 1).read_to_end(&mut bytes)?;
    read(&bytes)
}
