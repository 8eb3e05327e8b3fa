//! The comments in which assembly carries a module's header.

use super::lexer::{Lexer, TokenKind};
use crate::{Module, Version};

/// The registered generators, by number, as `spirv-dis` names them.
const GENERATORS: &str = include_str!("generators.txt");

#[derive(Default)]
pub(super) struct Header {
    pub version: Option<Version>,
    pub generator: u32,
    pub bound: u32,
}

impl Header {
    /// Reads the comments before the first instruction.
    pub fn read(lexer: Lexer) -> Self {
        let mut header = Self::default();
        let comments = lexer.take_while(|token| token.kind == TokenKind::Comment);
        for (key, value) in comments.filter_map(|comment| comment.text[1..].split_once(':')) {
            match (key.trim(), value.trim()) {
                ("Version", value) => header.version = version(value).or(header.version),
                ("Generator", value) => header.generator = generator(value).unwrap_or(0),
                ("Bound", value) => header.bound = value.parse().unwrap_or(0),
                _ => {}
            }
        }
        header
    }
}

fn version(text: &str) -> Option<Version> {
    let (major, minor) = text.split_once('.')?;
    Some(Version(major.parse().ok()?, minor.parse().ok()?))
}

fn generator(text: &str) -> Option<u32> {
    let (tool, revision) = text.rsplit_once("; ")?;
    let tool: u16 = match tool.strip_prefix("Unknown(") {
        Some(number) => number.strip_suffix(')')?.parse().ok()?,
        None => GENERATORS.lines().position(|name| name == tool)? as u16,
    };
    Some(u32::from(tool) << 16 | u32::from(revision.parse::<u16>().ok()?))
}

pub(super) fn write(module: &Module) -> String {
    let (tool, revision) = (module.generator >> 16, module.generator & 0xffff);
    let tool = GENERATORS.lines().nth(tool as usize).map_or_else(|| format!("Unknown({tool})"), str::to_owned);
    let (version, bound) = (module.version, module.bound);
    format!("; SPIR-V\n; Version: {version}\n; Generator: {tool}; {revision}\n; Bound: {bound}\n; Schema: 0\n")
}
