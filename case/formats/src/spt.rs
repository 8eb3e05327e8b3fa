//! The text form of SPIRV-LLVM-Translator: for each instruction its word count, its name and its words.

use dissent_case::{
    Module, Op,
    text::{excerpt, names},
};

use crate::{
    error::Result,
    stream::{Cursor, Stream},
};

/// The magic number, in decimal.
pub const MAGIC: &str = "119734787";

pub fn read(text: &str) -> Result<Module> {
    let mut cursor = Cursor::new(text);
    let mut header = [0; 5];
    for word in &mut header {
        skip_comments(&mut cursor);
        let at = cursor;
        *word = cursor.word().parse().map_err(|_| at.expected("a word of the header"))?;
    }
    let [_, version, generator, bound, _] = header;
    let mut stream = Stream::new(version, generator, bound);
    let mut last = cursor.line;
    while skip_comments(&mut cursor) {
        last = cursor.line;
        instruction(&mut cursor, &mut stream)?;
        stream.end(last)?;
    }
    stream.finish(last)
}

/// Says whether anything is left.
fn skip_comments(cursor: &mut Cursor) -> bool {
    loop {
        cursor.take_while(char::is_whitespace);
        if !cursor.rest.starts_with(';') {
            return !cursor.rest.is_empty();
        }
        cursor.take_while(|c| c != '\n');
    }
}

/// The word count and the name.
fn opening<'t>(cursor: &mut Cursor<'t>) -> Option<(usize, &'t str)> {
    let count = cursor.word().parse().ok()?;
    cursor.more_on_line();
    let name = cursor.take_while(|c| c.is_ascii_alphanumeric() || c == '_');
    name.starts_with(|c: char| c.is_ascii_uppercase()).then_some((count, name))
}

/// The translator has a few names of its own.
fn opcode(name: &str) -> Option<Op> {
    names::opcode(name).or_else(|| names::opcode(&name.replace("TypeAvc", "TypeSubgroupAvc")))
}

fn instruction(cursor: &mut Cursor, stream: &mut Stream) -> Result {
    let at = *cursor;
    let (count, name) = opening(cursor).ok_or_else(|| at.expected("a word count and an instruction"))?;
    stream.start(opcode(name).ok_or_else(|| at.error(format!("unknown instruction {}", excerpt(name))))?);
    // The translator's own tests have wrong counts, so the count only says whether a line may go on in the next.
    loop {
        while cursor.more_on_line() && !cursor.rest.starts_with(';') {
            operand(cursor, stream)?;
        }
        let mut next = *cursor;
        if stream.inst().word_count() >= count || !skip_comments(&mut next) || opening(&mut { next }).is_some() {
            return Ok(());
        }
        *cursor = next;
    }
}

fn operand(cursor: &mut Cursor, stream: &mut Stream) -> Result {
    if cursor.rest.starts_with('"') {
        stream.string(&string(cursor)?);
        return Ok(());
    }
    let word = cursor.take_while(|c| !c.is_whitespace() && c != ';');
    if let Ok(number) = word.parse().or_else(|_| word.parse().map(i32::cast_unsigned)) {
        stream.number(number);
        return Ok(());
    }
    let kind = stream.next_kind();
    let value = kind.and_then(|kind| stream.value(kind, word));
    let unknown = || cursor.error(format!("Op{}: unknown operand {}", stream.inst().op, excerpt(word)));
    stream.operand(kind, value.ok_or_else(unknown)?);
    Ok(())
}

/// A backslash escapes a quote and nothing else.
fn string(cursor: &mut Cursor) -> Result<String> {
    let closes = |&at: &usize| !cursor.rest[..at].ends_with('\\');
    let end = cursor.rest.match_indices('"').skip(1).map(|(at, _)| at).find(closes);
    let end = end.ok_or_else(|| cursor.error("the string has no closing quote"))?;
    Ok(cursor.take(end + 1)[1..end].replace("\\\"", "\""))
}
