//! Text forms: SPIR-V assembly, and the `.case` file that holds it.

mod assemble;
mod case_file;
mod disassemble;
mod friendly;
mod header;
mod ids;
mod lexer;
pub mod names;
mod number;
mod operands;
mod version;

pub use assemble::{assemble, assemble_as};
pub use case_file::CASE_MAGIC;
pub use disassemble::{Disassembler, disassemble, disassemble_numbered};
pub use ids::line_of;
pub use lexer::{Token, TokenKind, tokens};
pub use operands::Operands;
pub use version::{infer_version, least_version};

/// A problem in a text.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[error("line {line}: {message}")]
pub struct TextError {
    /// Counted from 1.
    pub line: usize,
    pub message: String,
}

impl TextError {
    pub fn new(line: usize, message: impl Into<String>) -> Self {
        Self { line, message: message.into() }
    }

    /// An error on the line that holds byte `offset` of `text`.
    fn at(text: &str, offset: usize, message: impl Into<String>) -> Self {
        Self::new(line_at(text, offset), message)
    }
}

fn line_at(text: &str, offset: usize) -> usize {
    1 + text.as_bytes()[..offset].iter().filter(|&&byte| byte == b'\n').count()
}

/// A user's text as an error message quotes it: short, and without control characters.
pub fn excerpt(text: &str) -> String {
    const LONGEST: usize = 48;
    let shown: String = text.chars().take(LONGEST).map(|c| if c.is_control() { '\u{fffd}' } else { c }).collect();
    format!("`{shown}{}`", if text.chars().nth(LONGEST).is_some() { "…" } else { "" })
}
