//! Why a file could not be read or written.

use dissent_case::{BinaryError, Invalid, TextError, limits};

/// None of these names the file: whoever opened it adds that.
#[derive(Debug, thiserror::Error)]
pub enum Error {
    #[error(transparent)]
    Io(#[from] std::io::Error),
    #[error("the file is past the limit of {} MiB", limits::FILE_BYTES >> 20)]
    TooLarge,
    #[error("the file is empty")]
    Empty,
    #[error(
        "the file is none of: SPIR-V binary or assembly, glslang listing, .spt, AmberScript, GLSL with a #version, .case"
    )]
    Unrecognised,
    #[error(transparent)]
    Binary(#[from] BinaryError),
    #[error(transparent)]
    Text(#[from] TextError),
    /// A module past one of the [`limits`].
    #[error("{0}")]
    Limit(String),
    #[error(transparent)]
    Invalid(#[from] Invalid),
    /// The file is well formed, and asks for something that a case cannot express.
    #[error(transparent)]
    Unsupported(TextError),
    /// The case holds something that the format cannot express.
    #[error("{0}")]
    Unwritable(String),
}

impl Error {
    /// Whether the input is sound, and only beyond what dissent handles.
    pub fn is_unsupported(&self) -> bool {
        matches!(self, Self::Unsupported(_) | Self::Unwritable(_))
    }
}
