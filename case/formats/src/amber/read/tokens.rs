//! The words of a script. A command ends with its line, unless that ends in a backslash.

use dissent_case::text::excerpt;

use crate::{
    Error,
    amber::vocabulary::{Names, value_of},
    error::Result,
    stream::Cursor,
};

#[derive(Clone, Copy)]
pub struct Tokens<'t>(Cursor<'t>);

#[derive(Clone, Copy, Debug)]
pub enum Number {
    Integer(i128),
    Float(f64),
}

impl Number {
    pub fn parse(word: &str) -> Option<Self> {
        if let Some(hex) = word.strip_prefix("0x") {
            return u64::from_str_radix(hex, 16).ok().map(|number| Self::Integer(number.into()));
        }
        let integer = word.parse::<i128>().ok().filter(|number| number.unsigned_abs() <= u64::MAX.into());
        let is_numeral = word.eq_ignore_ascii_case("nan") || !word.starts_with(char::is_alphabetic);
        integer.map(Self::Integer).or_else(|| word.parse().ok().filter(|_| is_numeral).map(Self::Float))
    }

    pub fn to_f64(self) -> f64 {
        match self {
            Self::Integer(number) => number as f64,
            Self::Float(number) => number,
        }
    }
}

impl<'t> Tokens<'t> {
    pub fn new(text: &'t str) -> Self {
        Self(Cursor::new(text))
    }

    pub fn line(&self) -> usize {
        self.0.line
    }

    pub fn remaining(&self) -> usize {
        self.0.rest.len()
    }

    pub fn error<T>(&self, message: impl Into<String>) -> Result<T> {
        Err(self.0.error(message))
    }

    pub fn unsupported<T>(&self, what: impl std::fmt::Display) -> Result<T> {
        Err(Error::unsupported_at(self.line(), what))
    }

    /// The next word of this command.
    pub fn next(&mut self) -> Option<&'t str> {
        while self.0.more_on_line() {
            if self.0.rest.starts_with('#') {
                self.0.take_while(|c| c != '\n');
                break;
            }
            match self.0.take_while(|c| !c.is_whitespace() && !matches!(c, '#' | '\\' | ',')) {
                "" if self.0.take(1) == "\\" && !self.0.more_on_line() => _ = self.0.take(self.0.rest.len().min(1)),
                "" => {}
                word => return Some(word),
            }
        }
        None
    }

    /// The next word, on whichever line.
    pub fn next_anywhere(&mut self) -> Option<&'t str> {
        loop {
            match self.next() {
                None if !self.0.rest.is_empty() => _ = self.0.take(1),
                word => return word,
            }
        }
    }

    /// The next word of a block, or nothing at its `END`.
    pub fn next_in(&mut self, block: &str) -> Result<Option<&'t str>> {
        match self.next_anywhere() {
            Some(word) => Ok(Some(word).filter(|&word| word != "END")),
            None => self.error(format!("{block} has no END")),
        }
    }

    /// Takes the next word if `convert` makes something of it.
    pub fn next_as<T>(&mut self, convert: impl FnOnce(&'t str) -> Option<T>) -> Option<T> {
        let mut ahead = *self;
        let value = convert(ahead.next()?)?;
        *self = ahead;
        Some(value)
    }

    pub fn accept(&mut self, keyword: &str) -> bool {
        self.next_as(|word| (word == keyword).then_some(())).is_some()
    }

    pub fn convert<T>(&mut self, what: &str, convert: impl FnOnce(&'t str) -> Option<T>) -> Result<T> {
        match self.next() {
            Some(word) => convert(word).map_or_else(|| self.expected(what, word), Ok),
            None => self.error(format!("expected {what}, found the end of the line")),
        }
    }

    pub fn expected<T>(&self, what: &str, found: &str) -> Result<T> {
        self.error(format!("expected {what}, found {}", excerpt(found)))
    }

    pub fn keyword(&mut self, keyword: &str) -> Result {
        self.convert(keyword, |word| (word == keyword).then_some(()))
    }

    pub fn name(&mut self) -> Result<&'t str> {
        self.convert("a name", Some)
    }

    pub fn named<T: Copy>(&mut self, names: Names<T>) -> Result<T> {
        self.convert(&format!("a word such as `{}`", names[0].0), |word| value_of(names, word))
    }

    pub fn switch(&mut self) -> Result<bool> {
        self.named(&[("on", true), ("off", false)])
    }

    pub fn number(&mut self) -> Result<Number> {
        self.convert("a number", Number::parse)
    }

    pub fn float(&mut self) -> Result<f64> {
        self.number().map(Number::to_f64)
    }

    pub fn count(&mut self) -> Result<u32> {
        self.convert("a whole number of 32 bits", count)
    }

    pub fn count_after(&mut self, keyword: &str) -> Result<u32> {
        self.keyword(keyword)?;
        self.count()
    }

    pub fn end_of_command(&mut self) -> Result {
        self.next().map_or(Ok(()), |word| self.expected("the end of the line", word))
    }

    /// The lines after this one up to one that starts with `END`, and how many lines lie above them.
    pub fn source(&mut self) -> Result<(&'t str, usize)> {
        self.end_of_command()?;
        let above = self.line();
        self.0.take(self.0.rest.len().min(1));
        let is_end = |line: &&str| Tokens::new(line).next() == Some("END");
        let length = self.0.rest.split_inclusive('\n').take_while(|line| !is_end(line)).map(str::len).sum();
        let source = self.0.take(length);
        if self.accept("END") { Ok((source, above)) } else { Err(Error::at(above, "the source has no END")) }
    }
}

pub fn count(word: &str) -> Option<u32> {
    if let Number::Integer(number) = Number::parse(word)? { number.try_into().ok() } else { None }
}
