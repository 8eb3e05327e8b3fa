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
    /// A module that lacks an operand, or is past one of the [`limits`].
    #[error("{0}")]
    Module(String),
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

    pub(crate) fn at(line: usize, message: impl Into<String>) -> Self {
        Self::Text(TextError::new(line, message))
    }

    pub(crate) fn unsupported_at(line: usize, what: impl std::fmt::Display) -> Self {
        Self::Unsupported(TextError::new(line, format!("{what} is not supported")))
    }

    /// The same error in a text that has that many more lines above it.
    pub(crate) fn below(mut self, lines: usize) -> Self {
        if let Self::Text(error) | Self::Unsupported(error) = &mut self {
            error.line += lines;
        }
        self
    }
}

pub(crate) type Result<T = ()> = std::result::Result<T, Error>;
