//! Assembly to a module, in the syntax of `spirv-as`.

use super::{
    Operands, TextError, excerpt,
    header::Header,
    ids::Ids,
    infer_version,
    lexer::{Lexer, Token, TokenKind, unquote},
    names,
    number::Number,
};
use crate::{Id, Inst, MAX_ID_BOUND, Module, Sorter, Version, grammar::OperandKind as Kind, limits};

/// Assembles a module. Its version is that of the `; Version:` comment, or else 1.3 or what it needs.
pub fn assemble(text: &str) -> Result<Module, TextError> {
    let start = text.len() - text.trim_start_matches('\u{feff}').len();
    Ok(assemble_part(text, start, None)?.0)
}

/// Assembles a module for a version, whatever its comments say.
pub fn assemble_as(text: &str, version: Version) -> Result<Module, TextError> {
    assemble(text).map(|module| Module { version, ..module })
}

/// Assembles from byte `start` to the word `stop`, whose offset it returns, or to the end.
pub(super) fn assemble_part(
    text: &str,
    start: usize,
    stop: Option<&str>,
) -> Result<(Module, Option<usize>), TextError> {
    if text.len() > limits::FILE_BYTES {
        return Err(TextError::new(1, format!("the text is past the limit of {} MiB", limits::FILE_BYTES >> 20)));
    }
    let (ids, end) = Ids::reserve(Lexer { text, at: start }, stop);
    let lexer = Lexer { text: &text[..end.unwrap_or(text.len())], at: start };
    let header = Header::read(lexer.clone());
    let mut assembler =
        Assembler { lexer, ahead: [None; 2], ids, operands: Operands::default(), stated_bound: header.bound };
    assembler.advance();
    assembler.advance();

    let mut sorter = Sorter::new(Module::new(Version(1, 0)));
    let mut last = start;
    while let Some(first) = assembler.advance() {
        last = first.at;
        let inst = assembler.instruction(first)?;
        let op = inst.op;
        assembler.operands.declare(&inst);
        sorter.push(inst).map_err(|problem| TextError::at(text, first.at, format!("Op{op} {problem}")))?;
    }
    let mut module = sorter.finish().map_err(|error| TextError::at(text, last, error.to_string()))?;
    if header.bound > MAX_ID_BOUND {
        return Err(TextError::at(text, start, crate::BinaryError::Bound(header.bound).to_string()));
    }
    module.bound = assembler.ids.finish(text)?.max(header.bound);
    module.generator = header.generator;
    module.version = header.version.unwrap_or_else(|| infer_version(&module));
    Ok((module, end))
}

struct Assembler<'t> {
    lexer: Lexer<'t>,
    /// The next two tokens: it takes both to tell an operand from the result of the next instruction.
    ahead: [Option<Token<'t>>; 2],
    ids: Ids<'t>,
    operands: Operands,
    stated_bound: u32,
}

impl<'t> Assembler<'t> {
    #[inline]
    fn advance(&mut self) -> Option<Token<'t>> {
        let [next, after] = self.ahead;
        self.ahead = [after, self.lexer.find(|token| token.kind != TokenKind::Comment)];
        next
    }

    fn next_is(&self, position: usize, kind: TokenKind) -> bool {
        self.ahead[position].is_some_and(|token| token.kind == kind)
    }

    fn next_operand(&mut self) -> Option<Token<'t>> {
        if self.next_is(0, TokenKind::Opcode) || self.next_is(1, TokenKind::Equals) { None } else { self.advance() }
    }

    fn instruction(&mut self, first: Token<'t>) -> Result<Inst, TextError> {
        let text = self.lexer.text;
        let error = |token: Token, message: String| TextError::at(text, token.at, message);
        let result = Some(first).filter(|token| token.kind == TokenKind::Id && self.next_is(0, TokenKind::Equals));
        let name =
            if result.is_some() { self.advance().and_then(|equals| self.advance().or(Some(equals))) } else { None };
        let name = name.unwrap_or(first);
        if name.kind != TokenKind::Opcode {
            return Err(error(name, format!("expected an instruction, found {}", excerpt(name.text))));
        }
        let op = names::opcode(&name.text[2..]);
        let op = op.ok_or_else(|| error(name, format!("unknown instruction {}", excerpt(name.text))))?;
        if op.has_result() != result.is_some() {
            let advice = if op.has_result() { "needs a result: write `%name = ` before it" } else { "has no result" };
            return Err(error(name, format!("Op{op} {advice}")));
        }

        let mut inst = Inst::effect(op, &[]);
        if op.has_type() {
            let ty = self.next_operand().ok_or_else(|| error(name, format!("Op{op} needs a result type")))?;
            let raw = ty
                .text
                .strip_prefix('!')
                .and_then(|word| word.parse().ok())
                .filter(|id| (1..self.stated_bound).contains(id));
            inst.ty = raw.map_or_else(|| self.id(ty), |id| Ok(Id(id))).map_err(|message| error(ty, message))?;
        }
        if let Some(result) = result {
            inst.id = self.ids.define(result).map_err(|message| error(result, message))?;
        }
        self.operands.start(op);
        // After a `!word`, the grammar no longer says what follows.
        let mut raw = false;
        while let Some(token) = self.next_operand() {
            raw |= token.text.starts_with('!');
            let kind = if raw { Some(raw_kind(token)) } else { self.operands.next_kind() };
            let kind =
                kind.ok_or_else(|| error(token, format!("expected an instruction, found {}", excerpt(token.text))))?;
            self.operand(&mut inst, kind, token).map_err(|message| error(token, format!("Op{op}: {message}")))?;
        }
        match self.operands.missing().filter(|_| !raw) {
            Some(kind) => Err(error(name, format!("Op{op} lacks an operand: {kind:?}"))),
            None if inst.word_count() > u16::MAX.into() => Err(error(name, format!("Op{op} has over 65,535 words"))),
            None => Ok(inst),
        }
    }

    fn id(&mut self, token: Token<'t>) -> Result<Id, String> {
        match token.kind {
            TokenKind::Id => self.ids.refer(token),
            _ => Err(format!("expected an id, found {}", excerpt(token.text))),
        }
    }

    fn operand(&mut self, inst: &mut Inst, kind: Kind, token: Token<'t>) -> Result<(), String> {
        match kind {
            Kind::IdRef => inst.args.push(self.id(token)?.0),
            Kind::LiteralString => {
                if token.kind != TokenKind::String {
                    return Err(format!("expected a quoted string, found {}", excerpt(token.text)));
                }
                let string = unquote(token.text).ok_or("the string has no closing quote")?;
                if string.contains('\0') {
                    return Err("the string holds a NUL character".to_owned());
                }
                inst.args.extend(Inst::effect(inst.op, &[]).with_string(&string).args);
            }
            Kind::LiteralInteger | Kind::LiteralFloat | Kind::LiteralContextDependentNumber => {
                let number = self.operands.number(inst, kind).ok_or("its literal needs an integer or float type")?;
                let bits = number.parse(token.text.strip_prefix('!').unwrap_or(token.text));
                let bits = bits.ok_or_else(|| format!("{} is no {number}", excerpt(token.text)))?;
                inst.args.extend_from_slice(&[bits as u32, (bits >> 32) as u32][..number.words()]);
            }
            _ => {
                let numbered = || Number::WORD.parse(token.text).map(|word| word as u32);
                let word = self.operands.value(inst, kind, token.text);
                let word = word.or_else(|| numbered().filter(|_| kind == Kind::LiteralExtInstInteger));
                let word = word.ok_or_else(|| format!("{} is no {}", excerpt(token.text), describe(kind)))?;
                inst.args.push(word);
                self.operands.follow(inst, kind, word);
            }
        }
        Ok(())
    }
}

fn raw_kind(token: Token) -> Kind {
    match token.kind {
        TokenKind::Id => Kind::IdRef,
        TokenKind::String => Kind::LiteralString,
        _ if token.text.contains('.') => Kind::LiteralFloat,
        _ => Kind::LiteralInteger,
    }
}

fn describe(kind: Kind) -> String {
    match kind {
        Kind::LiteralExtInstInteger => "instruction of that extended set".to_owned(),
        Kind::LiteralSpecConstantOpInteger => "opcode".to_owned(),
        _ => format!("known {kind:?}"),
    }
}
