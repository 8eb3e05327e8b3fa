//! Reads the files that people bring, and writes the repros that driver teams accept.

mod error;

use std::{io::Read, path::Path};

use dissent_case::{Case, Module, limits, text::CASE_MAGIC};
pub use error::Error;

/// What a file holds.
#[derive(Clone, Debug, PartialEq)]
pub enum Input {
    /// A whole test.
    Case(Case),
    /// A bare module, which needs a harness to run.
    Module(Module),
}

/// Reads a file of any format, which its content alone decides.
pub fn read(bytes: &[u8]) -> Result<Input, Error> {
    if bytes.starts_with(&[3, 2, 0x23, 7]) || bytes.starts_with(&[7, 0x23, 2, 3]) {
        return Ok(Input::Module(Module::from_bytes(bytes)?));
    }
    let text = String::from_utf8_lossy(bytes);
    if text.contains(CASE_MAGIC) { Ok(Input::Case(text.parse()?)) } else { Ok(Input::Module(dissent_case::assemble(&text)?)) }
}

/// Like [`read`]. An error does not name the file.
pub fn read_file(path: &Path) -> Result<Input, Error> {
    let mut bytes = Vec::new();
    std::fs::File::open(path)?.take(limits::FILE_BYTES as u64 + 1).read_to_end(&mut bytes)?;
    read(&bytes)
}

pub fn write_amber(_case: &Case) -> Result<String, Error> {
    Err(Error::Unwritable("AmberScript".to_owned()))
}

pub fn write_c(_case: &Case) -> Result<String, Error> {
    Err(Error::Unwritable("C".to_owned()))
}
