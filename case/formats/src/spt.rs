//! The text form of SPIRV-LLVM-Translator: for each instruction its word count, its name and its words.

use dissent_case::{
    Module, Op,
    grammar::OperandKind as Kind,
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

/// The value of a name, which the translator may spell in its own way.
fn value(stream: &Stream, kind: Kind, name: &str) -> Option<u32> {
    stream.value(kind, name).or_else(|| match kind {
        Kind::Decoration => stream.value(kind, name.strip_prefix("Decoration")?),
        Kind::Capability => stream.value(kind, &name.replace("ConversionsINTEL", "ConversionsFtoFINTEL")),
        // Its own `SPIRV.debug` numbers its instructions as the standard set does.
        Kind::LiteralExtInstInteger => names::extended_instruction("OpenCL.DebugInfo.100", name),
        Kind::LiteralInteger if stream.inst().op == Op::SpecConstantArchitectureINTEL => {
            names::opcode(name).map(|op| op as u32)
        }
        _ => None,
    })
}

fn instruction(cursor: &mut Cursor, stream: &mut Stream) -> Result {
    let at = *cursor;
    let (count, name) = opening(cursor).ok_or_else(|| at.expected("a word count and an instruction"))?;
    let op = names::opcode(name).ok_or_else(|| at.error(format!("unknown instruction {}", excerpt(name))))?;
    // A count of 0 is a word of padding, which the translator too passes over.
    if count == 0 {
        return Ok(());
    }
    stream.start(op);
    // The translator's own tests have wrong counts, so the count only says whether a line may go on in the next.
    loop {
        while cursor.more_on_line() && !cursor.rest.starts_with(';') {
            operand(cursor, stream)?;
        }
        let mut next = *cursor;
        if stream.inst().word_count() >= count || !skip_comments(&mut next) || opening(&mut { next }).is_some() {
            return stream.end(at.line);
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
    let value = kind.and_then(|kind| value(stream, kind, word));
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
