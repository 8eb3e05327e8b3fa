//! The tokens of SPIR-V assembly.

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum TokenKind {
    /// `%name` or `%12`.
    Id,
    Opcode,
    Number,
    /// With its quotes; the closing one is missing if the text ends first.
    String,
    /// From `;` to the end of the line.
    Comment,
    Equals,
    /// An enumerant, a mask, or anything else.
    Word,
}

#[derive(Clone, Copy, Debug)]
pub struct Token<'t> {
    pub kind: TokenKind,
    pub text: &'t str,
    /// The byte offset of its start.
    pub at: usize,
}

/// The tokens of any text, for highlighting too: only white space lies between them.
pub fn tokens(text: &str) -> impl Iterator<Item = Token<'_>> {
    Lexer { text, at: 0 }
}

#[derive(Clone)]
pub(super) struct Lexer<'t> {
    pub text: &'t str,
    pub at: usize,
}

impl<'t> Iterator for Lexer<'t> {
    type Item = Token<'t>;

    #[inline]
    fn next(&mut self) -> Option<Token<'t>> {
        let bytes = self.text.as_bytes();
        let at = self.at + bytes[self.at..].iter().position(|byte| !byte.is_ascii_whitespace())?;
        let rest = &bytes[at..];
        let word = || rest.iter().position(|&byte| matches!(byte, 0..=b' ' | b';' | b'=')).unwrap_or(rest.len()).max(1);
        let (kind, length) = match rest {
            [b'%', ..] => (TokenKind::Id, word()),
            [b'O', b'p', b'A'..=b'Z', ..] => (TokenKind::Opcode, word()),
            [b'=', ..] => (TokenKind::Equals, 1),
            [b';', ..] => (TokenKind::Comment, self.text[at..].find('\n').unwrap_or(rest.len())),
            [b'"', ..] => (TokenKind::String, quoted_length(rest).unwrap_or(rest.len())),
            [b'1'..=b'3', b'D', ..] => (TokenKind::Word, word()),
            [b'0'..=b'9' | b'-' | b'+' | b'.' | b'!', ..] => (TokenKind::Number, word()),
            _ => (TokenKind::Word, word()),
        };
        self.at = at + length;
        Some(Token { kind, text: &self.text[at..self.at], at })
    }
}

/// The length of the quoted string that `bytes` start with, if it is closed.
pub(super) fn quoted_length(bytes: &[u8]) -> Option<usize> {
    let mut at = 1;
    loop {
        match bytes.get(at)? {
            b'"' => return Some(at + 1),
            b'\\' => at += 2,
            _ => at += 1,
        }
    }
}

/// The content of a string token. A backslash keeps the next character; a line's end is `\n` however it was saved.
pub(super) fn unquote(token: &str) -> Option<String> {
    let mut chars = token[1..quoted_length(token.as_bytes())? - 1].chars().peekable();
    let mut content = String::with_capacity(token.len());
    while let Some(c) = chars.next() {
        match c {
            '\\' => content.extend(chars.next()),
            '\r' if chars.peek() == Some(&'\n') => {}
            _ => content.push(c),
        }
    }
    Some(content)
}

pub(super) fn quote(content: &str, out: &mut String) {
    out.push('"');
    for c in content.chars() {
        if matches!(c, '"' | '\\' | '\r') {
            out.push('\\');
        }
        out.push(c);
    }
    out.push('"');
}
