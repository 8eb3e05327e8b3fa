//! Gives each `%name` of an assembly its number.
//!
//! `%12` is id 12. A name whose definition ends in the comment `; %12` is id 12 too, which is how our own output keeps
//! its ids. Other names take the lowest free numbers as they appear, as under `spirv-as --preserve-numeric-ids`.

use rustc_hash::FxHashMap;

use super::{
    TextError, excerpt,
    lexer::{Lexer, Token, TokenKind},
    line_at,
};
use crate::{Id, MAX_ID_BOUND};

#[derive(Clone, Copy, PartialEq)]
enum State {
    Free,
    Reserved,
    /// First used at this byte offset, and not defined yet.
    Used(u32),
    Defined,
}

pub(super) struct Ids<'t> {
    names: FxHashMap<&'t str, u32>,
    states: Vec<State>,
    /// By id: whether the text states its number.
    stated: Vec<bool>,
    lowest_free: u32,
}

fn numeric(name: &str) -> Option<u64> {
    let digit = |number: u64, byte: u8| {
        byte.is_ascii_digit().then(|| number.saturating_mul(10).saturating_add(u64::from(byte - b'0')))
    };
    name.bytes().skip(1).try_fold(0, digit).filter(|&number| number != 0)
}

/// Visits each result whose number the text states, up to a word `stop`. Returns the offset of that word.
fn numbered<'t>(lexer: Lexer<'t>, stop: Option<&str>, mut visit: impl FnMut(Token<'t>, u64)) -> Option<usize> {
    let (mut previous, mut result) = (None, None);
    for token in lexer {
        match token.kind {
            TokenKind::Id => previous = Some(token),
            TokenKind::Equals => {
                result = previous.take();
                if let Some((token, number)) = result.and_then(|token| Some((token, numeric(token.text)?))) {
                    visit(token, number);
                    result = None;
                }
            }
            TokenKind::Comment => {
                let pin = Some(token.text[1..].trim()).filter(|text| text.starts_with('%')).and_then(numeric);
                if let Some((token, number)) = result.take().zip(pin) {
                    visit(token, number);
                }
            }
            TokenKind::Word if Some(token.text) == stop => return Some(token.at),
            _ => {}
        }
    }
    None
}

/// The line, counted from 1, on which our own disassembly defines `id`.
pub fn line_of(disassembly: &str, id: Id) -> Option<usize> {
    let mut found = None;
    numbered(Lexer { text: disassembly, at: 0 }, None, |token, number| {
        found = found.or((number == u64::from(id.0)).then_some(token.at));
    });
    found.map(|at| line_at(disassembly, at))
}

impl<'t> Ids<'t> {
    /// Sets aside the numbers that the text states. Also returns the offset of the word `stop`.
    pub fn reserve(lexer: Lexer<'t>, stop: Option<&str>) -> (Self, Option<usize>) {
        let mut ids =
            Self { names: FxHashMap::default(), states: vec![State::Reserved], stated: vec![], lowest_free: 1 };
        let mut pins = Vec::new();
        let end = numbered(lexer, stop, |token, number| match number {
            _ if number >= MAX_ID_BOUND.into() => {}
            _ if numeric(token.text).is_some() => *ids.state(number as u32) = State::Reserved,
            _ => pins.push((token.text, number as u32)),
        });
        // A line that was copied and renamed keeps its comment, so a number that is taken is only a comment.
        for (name, number) in pins {
            if *ids.state(number) == State::Free {
                *ids.state(number) = State::Reserved;
                ids.names.insert(name, number);
            }
        }
        ids.stated = ids.states.iter().map(|&state| state == State::Reserved).collect();
        (ids, end)
    }

    fn state(&mut self, number: u32) -> &mut State {
        if number as usize >= self.states.len() {
            self.states.resize(number as usize + 1, State::Free);
        }
        &mut self.states[number as usize]
    }

    fn number(&mut self, name: &'t str) -> Result<u32, String> {
        let past_limit = || format!("{} is past the limit of {MAX_ID_BOUND} on the id bound", excerpt(name));
        if let Some(number) = numeric(name) {
            let number = u32::try_from(number).ok().filter(|&number| number < MAX_ID_BOUND).ok_or_else(past_limit)?;
            let stated = self.stated.get(number as usize) == Some(&true);
            return if stated { Ok(number) } else { Err(format!("{name} is never defined")) };
        }
        if let Some(&number) = self.names.get(name) {
            return Ok(number);
        }
        if name.len() == 1 {
            return Err("an id needs a name or a number after its `%`".to_owned());
        }
        while *self.state(self.lowest_free) != State::Free {
            self.lowest_free += 1;
        }
        self.names.insert(name, self.lowest_free);
        Some(self.lowest_free).filter(|&number| number < MAX_ID_BOUND).ok_or_else(past_limit)
    }

    pub fn refer(&mut self, token: Token<'t>) -> Result<Id, String> {
        let number = self.number(token.text)?;
        let state = self.state(number);
        if matches!(state, State::Free | State::Reserved) {
            *state = State::Used(token.at as u32);
        }
        Ok(Id(number))
    }

    pub fn define(&mut self, token: Token<'t>) -> Result<Id, String> {
        let number = self.number(token.text)?;
        match std::mem::replace(self.state(number), State::Defined) {
            State::Defined => Err(format!("{} is defined twice", excerpt(token.text))),
            _ => Ok(Id(number)),
        }
    }

    /// The id bound, once every id that was used is defined.
    pub fn finish(self, text: &str) -> Result<u32, TextError> {
        let dangling =
            self.states.iter().filter_map(|state| if let State::Used(at) = state { Some(*at) } else { None });
        match dangling.min().and_then(|at| Lexer { text, at: at as usize }.next()) {
            Some(token) => Err(TextError::at(text, token.at, format!("{} is never defined", excerpt(token.text)))),
            None => Ok(self.states.len() as u32),
        }
    }
}
