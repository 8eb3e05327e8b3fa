//! Finds where a text's content starts and which syntax it has, and removes what a web page adds to it.
//!
//! Only lines above the content are dropped. The others keep their places, so that errors name the right line.

use std::borrow::Cow;

use dissent_case::{
    grammar::OperandKind,
    text::{CASE_MAGIC, TokenKind, excerpt, names, tokens},
};

use crate::{Error, Syntax, error::Result, listing, spt};

const FENCE: &str = "```";
const COLOUR: &str = "\x1b[";
const NO_BREAK_SPACE: char = '\u{a0}';

pub struct Paste<'t> {
    pub syntax: Syntax,
    pub text: Cow<'t, str>,
    pub lines_above: usize,
}

#[derive(Clone, Copy, PartialEq)]
enum Sign {
    Decides(Syntax),
    /// Starts the content if nothing later decides on another syntax.
    Hints(Syntax),
}

/// What a line says of the text that starts with it.
fn sign(line: &str) -> Option<Sign> {
    let mut words = line.split_whitespace();
    let is_capability = |name| names::enumerant(OperandKind::Capability, name).is_some();
    let is_opcode = |word: &str| word.strip_prefix("Op").and_then(names::opcode).is_some();
    let syntax = match [(); 3].map(|()| words.next().unwrap_or_default()) {
        [";", "SPIR-V", ""] | [";", "Version:", _] => return Some(Sign::Hints(Syntax::Assembly)),
        ["#version", ..] | ["#", "version", _] => return Some(Sign::Hints(Syntax::Glsl)),
        [CASE_MAGIC, version, _] if version.parse::<u32>().is_ok() => Syntax::Case,
        ["#!amber", ..]
        | ["SHADER", "compute" | "vertex" | "fragment" | "multi", _]
        | ["DEVICE_FEATURE" | "DEVICE_EXTENSION" | "INSTANCE_EXTENSION", ..]
        | ["BUFFER" | "IMAGE", _, "DATA_TYPE" | "FORMAT"] => Syntax::Amber,
        [spt::MAGIC, ..] => Syntax::Spt,
        _ if line.trim_start().starts_with(listing::VERSION) => Syntax::Listing,
        ["Capability", name, ""] if is_capability(name) => Syntax::Listing,
        ["OpCapability" | "OpExtension" | "OpMemoryModel" | "OpEntryPoint", ..] => Syntax::Assembly,
        [result, "=", opcode] if result.starts_with('%') && is_opcode(opcode) => Syntax::Assembly,
        // A first instruction that is misspelt or cut is no title.
        [word, name, ""] if (word.starts_with("OpCap") || word.ends_with("ility")) && is_capability(name) => {
            Syntax::Assembly
        }
        _ => return None,
    };
    Some(Sign::Decides(syntax))
}

fn is_filler(line: &str) -> bool {
    line.chars().all(|c| c == '|' || c.is_whitespace())
}

#[derive(Clone, Copy)]
enum Gutter {
    None,
    /// Each line starts with its number, which may be glued to it. This is the next.
    Beside(u32),
    /// Each number has a line of its own, above the one that it counts.
    Above(u32),
}

/// The line without `number` and the mark after it.
fn after_number(line: &str, number: u32) -> Option<&str> {
    let line = line.trim_start();
    let padding = line.bytes().take_while(|&byte| byte == b'0').count();
    let (digits, rest) = line[padding..].split_at_checked(number.checked_ilog10()? as usize + 1)?;
    let unmarked = rest.trim_start().strip_prefix(['|', '│']).or_else(|| rest.strip_prefix([':', '.']));
    (digits.parse() == Ok(number)).then_some(unmarked.unwrap_or(rest))
}

/// Like [`after_number`], for the next number or one soon after it: a paste may lose its empty lines.
fn after_next_number<'t>(line: &'t str, next: &mut u32) -> Option<&'t str> {
    let (number, rest) = (*next..next.saturating_add(4)).find_map(|n| Some((n, after_number(line, n)?)))?;
    *next = number + 1;
    Some(rest)
}

/// The sign of the first line of `text`, which may lie behind a line number.
fn sign_and_gutter(text: &str, line: &str, previous: &str) -> Option<(Sign, Gutter)> {
    let following = || text.lines().skip(1).find(|line| !is_filler(line)).unwrap_or_default();
    if let Some(sign) = sign(line) {
        let next = previous.trim().parse::<u32>().ok().and_then(|number| number.checked_add(1));
        let next = next.filter(|&next| following().trim().parse() == Ok(next));
        return Some((sign, next.map_or(Gutter::None, Gutter::Above)));
    }
    let digits = line.trim_start();
    (1..=7).map_while(|length| digits.get(..length)?.parse().ok()).find_map(|number: u32| {
        let sign = sign(after_number(line, number)?)?;
        after_next_number(following(), &mut (number + 1)).map(|_| (sign, Gutter::Beside(number)))
    })
}

#[derive(Clone, Copy)]
struct Start {
    syntax: Syntax,
    offset: usize,
    lines_above: usize,
    gutter: Gutter,
    /// Inside a Markdown code block.
    fenced: bool,
}

fn find_start(text: &str) -> Option<Start> {
    let mut hints: Vec<Start> = Vec::new();
    let (mut offset, mut previous, mut fenced) = (0, "", false);
    for (lines_above, line) in text.split_inclusive('\n').enumerate() {
        if let Some((sign, gutter)) = sign_and_gutter(&text[offset..], line, previous) {
            let (Sign::Decides(syntax) | Sign::Hints(syntax)) = sign;
            let here = Start { syntax, offset, lines_above, gutter, fenced };
            let hinted = hints.iter().copied().find(|hint| hint.syntax == syntax);
            match sign {
                Sign::Decides(_) => return Some(hinted.unwrap_or(here)),
                Sign::Hints(_) => hints.extend(hinted.is_none().then_some(here)),
            }
        }
        fenced ^= line.starts_with(FENCE);
        previous = if is_filler(line) { previous } else { line };
        offset += line.len();
    }
    hints.into_iter().find(|hint| hint.syntax == Syntax::Glsl)
}

fn is_in_string(text: &str, at: usize) -> bool {
    tokens(text).find(|token| token.at + token.text.len() > at).is_some_and(|token| token.kind == TokenKind::String)
}

/// The text with the line ends of Unix, if it has only carriage returns, and without a terminal's colours.
pub fn plain(mut text: Cow<str>) -> Cow<str> {
    if !text.contains('\n') {
        text = text.replace('\r', "\n").into();
    }
    if text.find(COLOUR).is_some_and(|at| !is_in_string(&text, at)) {
        let mut parts = text.split(COLOUR);
        let first = parts.next();
        let rest = parts.map(|part| {
            part.trim_start_matches(|c: char| c.is_ascii_digit() || c == ';').strip_prefix('m').unwrap_or(part)
        });
        text = first.into_iter().chain(rest).collect::<String>().into();
    }
    text
}

/// Whether a page put no-break spaces between words. One in a string, a comment or a note is the text's own.
fn has_wide_spaces(text: &str, syntax: Syntax) -> bool {
    let is_wide = |word: &str| word.contains(NO_BREAK_SPACE);
    match syntax {
        _ if text.is_ascii() => false,
        Syntax::Case => text.lines().filter_map(|line| line.split_ascii_whitespace().next()).any(is_wide),
        _ => tokens(text)
            .any(|token| !matches!(token.kind, TokenKind::String | TokenKind::Comment) && is_wide(token.text)),
    }
}

/// Whether a page put lines of bare `|` into the text. One in a string, such as a shader's source, is the text's own.
fn has_bars(text: &str) -> bool {
    let mut offset = 0;
    while let Some(bar) = text[offset..].find('|').map(|found| offset + found) {
        let start = text[..bar].rfind('\n').map_or(0, |end| end + 1);
        offset = text[bar..].find('\n').map_or(text.len(), |end| bar + end);
        if is_filler(&text[start..offset]) {
            return !is_in_string(text, bar);
        }
    }
    false
}

/// Appends a line, with the spaces that a page uses for indentation made plain.
fn push_line(line: &str, out: &mut String) {
    let (code, quoted) = line.split_at(line.find('"').unwrap_or(line.len()));
    let (quoted, tail) = quoted.split_at(quoted.rfind('"').unwrap_or(0));
    out.extend([&code.replace(NO_BREAK_SPACE, " "), quoted, &tail.replace(NO_BREAK_SPACE, " "), "\n"]);
}

impl<'t> Paste<'t> {
    pub fn new(text: &'t str) -> Result<Self> {
        if text.trim().is_empty() {
            return Err(Error::Empty);
        }
        let Start { syntax, offset, lines_above, mut gutter, fenced } = find_start(text).ok_or(Error::Unrecognised)?;
        let mut text = &text[offset..];
        if fenced && let Some(end) = text.find(&format!("\n{FENCE}")) {
            text = &text[..end];
        }
        let bars = has_bars(text);
        if !bars && !has_wide_spaces(text, syntax) && matches!(gutter, Gutter::None) {
            return Ok(Self { syntax, text: text.into(), lines_above });
        }

        let mut clean = String::with_capacity(text.len());
        for (position, line) in text.lines().enumerate() {
            // A line that the page added must not end one that a backslash continues.
            let added =
                if matches!(syntax, Syntax::Amber | Syntax::Glsl) && clean.ends_with("\\\n") { "\\" } else { "" };
            let content = match &mut gutter {
                _ if line.trim().is_empty() => "",
                _ if bars && is_filler(line) => added,
                Gutter::Above(next) if line.trim().parse() == Ok(*next) => {
                    *next = next.saturating_add(1);
                    added
                }
                Gutter::Beside(next) => after_next_number(line, next).ok_or_else(|| {
                    let found = excerpt(line.trim());
                    Error::at(lines_above + position + 1, format!("expected the line number {next}, found {found}"))
                })?,
                _ => line,
            };
            push_line(content, &mut clean);
        }
        Ok(Self { syntax, text: clean.into(), lines_above })
    }
}
