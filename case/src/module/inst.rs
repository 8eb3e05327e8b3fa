//! One instruction, and the ids that it defines and uses.

use std::fmt;

use serde::{Deserialize, Serialize};
use smallvec::SmallVec;

use crate::Op;

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
pub struct Id(pub u32);

impl Id {
    /// No id: SPIR-V never uses 0.
    pub const NONE: Self = Self(0);

    pub const fn is_some(self) -> bool {
        self.0 != 0
    }

    pub const fn index(self) -> usize {
        self.0 as usize
    }
}

impl fmt::Display for Id {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "%{}", self.0)
    }
}

pub type Words = SmallVec<[u32; 4]>;

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Inst {
    pub op: Op,
    /// The result type, or [`Id::NONE`].
    pub ty: Id,
    /// The result, or [`Id::NONE`].
    pub id: Id,
    /// The remaining words, as in the binary.
    pub args: Words,
}

impl Inst {
    pub fn new(op: Op, ty: Id, id: Id, args: &[u32]) -> Self {
        Self { op, ty, id, args: Words::from_slice(args) }
    }

    /// An instruction without a result.
    pub fn effect(op: Op, args: &[u32]) -> Self {
        Self::new(op, Id::NONE, Id::NONE, args)
    }

    /// Appends a literal string.
    #[must_use]
    pub fn with_string(mut self, text: &str) -> Self {
        let mut bytes = text.as_bytes().to_vec();
        bytes.resize(text.len() / 4 * 4 + 4, 0);
        self.args.extend(bytes.as_chunks().0.iter().map(|&word| u32::from_le_bytes(word)));
        self
    }

    /// The word at `position`, or 0 past the end: an absent mask, or no id.
    pub fn word(&self, position: usize) -> u32 {
        self.args.get(position).copied().unwrap_or(0)
    }

    /// The id at `position`, or [`Id::NONE`] past the end.
    pub fn arg(&self, position: usize) -> Id {
        Id(self.word(position))
    }

    /// The position just after the literal string that starts at `start`.
    pub fn string_end(&self, start: usize) -> usize {
        let last = self.args.iter().skip(start).position(|word| word.to_le_bytes().contains(&0));
        last.map_or(self.args.len(), |last| start + last + 1)
    }

    /// The literal string at `start`, and the position after it.
    pub fn string(&self, start: usize) -> (String, usize) {
        let bytes = self.args.iter().skip(start).flat_map(|word| word.to_le_bytes()).take_while(|&byte| byte != 0);
        (String::from_utf8_lossy(&bytes.collect::<Vec<_>>()).into_owned(), self.string_end(start))
    }

    pub fn word_count(&self) -> usize {
        1 + usize::from(self.ty.is_some()) + usize::from(self.id.is_some()) + self.args.len()
    }

    pub fn write(&self, words: &mut Vec<u32>) {
        words.push((self.word_count() as u32) << 16 | self.op as u32);
        words.extend([self.ty, self.id].iter().filter(|id| id.is_some()).map(|id| id.0));
        words.extend_from_slice(&self.args);
    }
}
