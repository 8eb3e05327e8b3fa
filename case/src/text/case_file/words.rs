//! The words of a `.case` file, a statement at a time.

use std::{borrow::Cow, str::FromStr};

use super::STATEMENTS;
use crate::text::{TextError, excerpt, lexer::quoted_length};

pub(super) type Result<T> = std::result::Result<T, TextError>;

#[derive(Clone)]
pub(super) struct Words<'t> {
    pub text: &'t str,
    /// Where the last word started and ended.
    pub start: usize,
    pub end: usize,
}

impl<'t> Words<'t> {
    pub fn error<T>(&self, message: impl Into<String>) -> Result<T> {
        Err(TextError::at(self.text, self.start, message))
    }

    /// The next word, and whether it is the first on its line.
    pub fn next_anywhere(&mut self) -> Option<(&'t str, bool)> {
        let (mut rest, mut first) = (&self.text[self.end..], false);
        loop {
            let word = rest.trim_ascii_start();
            first |= rest[..rest.len() - word.len()].contains('\n');
            let length = match word.as_bytes().first()? {
                b'#' => {
                    rest = &word[word.find('\n')?..];
                    continue;
                }
                b'"' => quoted_length(word.as_bytes()),
                _ => word.bytes().position(|byte| byte.is_ascii_whitespace()),
            };
            self.start = self.text.len() - word.len();
            self.end = self.start + length.unwrap_or(word.len());
            return Some((&self.text[self.start..self.end], first));
        }
    }

    /// The next word of this statement.
    pub fn next(&mut self) -> Option<&'t str> {
        self.next_if(|_| true)
    }

    pub fn next_if(&mut self, wanted: impl FnOnce(&str) -> bool) -> Option<&'t str> {
        let mut ahead = self.clone();
        let (word, first) = ahead.next_anywhere()?;
        if first && STATEMENTS.contains(&word) || !wanted(word) {
            return None;
        }
        *self = ahead;
        Some(word)
    }

    pub fn accept(&mut self, keyword: &str) -> bool {
        self.next_if(|word| word == keyword).is_some()
    }

    pub fn convert<T>(&mut self, what: &str, convert: impl FnOnce(&'t str) -> Option<T>) -> Result<T> {
        let Some(word) = self.next() else { return self.error(format!("expected {what}")) };
        convert(word).map_or_else(|| self.error(format!("expected {what}, found {}", excerpt(word))), Ok)
    }

    pub fn parse<T: FromStr>(&mut self, what: &str) -> Result<T> {
        self.convert(what, |word| word.parse().ok())
    }

    /// The value after `keyword`, if that comes next.
    pub fn option<T: FromStr>(&mut self, keyword: &str) -> Result<Option<T>> {
        self.accept(keyword).then(|| self.parse(&format!("a value for `{keyword}`"))).transpose()
    }

    /// Up to three numbers, with `rest` for those left out; and how many there were.
    pub fn triple(&mut self, what: &str, rest: u32) -> Result<([u32; 3], u32)> {
        let mut numbers = [self.parse(what)?, rest, rest];
        let mut count = 1;
        while count < 3 && self.clone().next().is_some_and(|word| word.starts_with(|c: char| c.is_ascii_digit())) {
            numbers[count] = self.parse(what)?;
            count += 1;
        }
        Ok((numbers, count as u32))
    }

    /// A bare word, or a quoted string.
    pub fn string(&mut self, what: &str) -> Result<Cow<'t, str>> {
        self.convert(
            what,
            |word| if word.starts_with('"') { unescape(word).map(Cow::Owned) } else { Some(word.into()) },
        )
    }

    /// The rest of the line, or the quoted string that it is.
    pub fn line(&mut self) -> Result<String> {
        let line = self.text[self.end..].lines().next().unwrap_or_default();
        if line.trim_start().starts_with('"') {
            return Ok(self.string("a closed string")?.into_owned());
        }
        self.end += line.len();
        Ok(line.trim().to_owned())
    }
}

fn unescape(word: &str) -> Option<String> {
    let mut chars = word[1..quoted_length(word.as_bytes())? - 1].chars();
    let mut content = String::new();
    while let Some(c) = chars.next() {
        content.push(match (c == '\\').then(|| chars.next()).flatten() {
            Some('n') => '\n',
            Some('r') => '\r',
            escaped => escaped.unwrap_or(c),
        });
    }
    Some(content)
}

pub(super) fn quoted(text: &str) -> String {
    format!("\"{}\"", text.replace('\\', r"\\").replace('"', "\\\"").replace('\n', r"\n").replace('\r', r"\r"))
}

/// A name as one word.
pub(super) fn bare_or_quoted(name: &str) -> Cow<'_, str> {
    let plain = !name.is_empty() && !name.starts_with(['"', '#']) && !name.contains(char::is_whitespace);
    if plain { name.into() } else { quoted(name).into() }
}
