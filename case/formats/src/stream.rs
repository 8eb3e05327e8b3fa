//! What the readers of listings and of `.spt` share: both texts show a module's words, nearly one for one.

use dissent_case::{
    BinaryError, Decoder, Id, Inst, MAX_ID_BOUND, Module, Op, Sorter, Version,
    grammar::OperandKind as Kind,
    text::{Operands, excerpt},
};

use crate::{Error, error::Result};

/// A position in a text.
#[derive(Clone, Copy)]
pub struct Cursor<'t> {
    pub rest: &'t str,
    pub line: usize,
}

impl<'t> Cursor<'t> {
    pub fn new(text: &'t str) -> Self {
        Self { rest: text, line: 1 }
    }

    pub fn take(&mut self, length: usize) -> &'t str {
        let taken;
        (taken, self.rest) = self.rest.split_at(length);
        self.line += taken.bytes().filter(|&byte| byte == b'\n').count();
        taken
    }

    pub fn take_while(&mut self, wanted: impl Fn(char) -> bool) -> &'t str {
        self.take(self.rest.find(|c| !wanted(c)).unwrap_or(self.rest.len()))
    }

    /// Skips white space within the line, and says whether anything follows on it.
    pub fn more_on_line(&mut self) -> bool {
        self.take_while(|c| c != '\n' && c.is_whitespace());
        !self.rest.is_empty() && !self.rest.starts_with('\n')
    }

    pub fn accept(&mut self, prefix: &str) -> bool {
        self.more_on_line();
        self.rest.starts_with(prefix) && !self.take(prefix.len()).is_empty()
    }

    /// The next run of visible characters on this line.
    pub fn word(&mut self) -> &'t str {
        self.more_on_line();
        self.take_while(|c| !c.is_whitespace())
    }

    pub fn rest_of_line(&self) -> &'t str {
        self.rest.lines().next().unwrap_or_default()
    }

    pub fn error(&self, message: impl Into<String>) -> Error {
        Error::at(self.line, message)
    }

    pub fn expected(&self, what: &str) -> Error {
        match self.rest_of_line().trim() {
            "" => self.error(format!("expected {what}, found the end of the line")),
            found => self.error(format!("expected {what}, found {}", excerpt(found))),
        }
    }
}

/// Builds a module an operand at a time, and knows by the grammar what a name stands for.
pub struct Stream {
    sorter: Sorter,
    operands: Operands,
    bound: u32,
    inst: Inst,
}

impl Stream {
    pub fn new(version: u32, generator: u32, bound: u32) -> Self {
        let [_, major, minor, _] = version.to_be_bytes();
        let module = Module { generator, ..Module::new(Version(major, minor)) };
        Self { sorter: Sorter::new(module), operands: Operands::default(), bound, inst: Inst::effect(Op::Nop, &[]) }
    }

    pub fn start(&mut self, op: Op) {
        self.inst = Inst::effect(op, &[]);
        self.operands.start(op);
    }

    pub fn inst(&self) -> &Inst {
        &self.inst
    }

    /// A word as it is: the result type, the result, or an operand.
    pub fn number(&mut self, word: u32) {
        let inst = &mut self.inst;
        if inst.op.has_type() && !inst.ty.is_some() && inst.args.is_empty() && word != 0 {
            inst.ty = Id(word);
        } else if inst.op.has_result() && !inst.id.is_some() && inst.args.is_empty() && word != 0 {
            inst.id = Id(word);
        } else {
            let kind = self.operands.next_kind();
            self.operand(kind, word);
        }
    }

    /// The kind of the next operand, whose value is to be given to [`Self::operand`].
    pub fn next_kind(&mut self) -> Option<Kind> {
        self.operands.next_kind()
    }

    pub fn value(&self, kind: Kind, name: &str) -> Option<u32> {
        self.operands.value(&self.inst, kind, name)
    }

    pub fn operand(&mut self, kind: Option<Kind>, word: u32) {
        self.inst.args.push(word);
        if let Some(kind) = kind {
            self.operands.follow(&self.inst, kind, word);
        }
    }

    pub fn string(&mut self, text: &str) {
        self.operands.next_kind();
        self.inst.args.extend(Inst::effect(Op::Nop, &[]).with_string(&text.replace("\r\n", "\n")).args);
    }

    /// Ends the instruction, which started on `line`.
    pub fn end(&mut self, line: usize) -> Result {
        let inst = std::mem::replace(&mut self.inst, Inst::effect(Op::Nop, &[]));
        let op = inst.op;
        let refuse = |problem: &str| Error::at(line, format!("Op{op} {problem}"));
        if inst.ty.is_some() != op.has_type() || inst.id.is_some() != op.has_result() {
            return Err(refuse("lacks its result or its type"));
        }
        if let Some(kind) = self.operands.missing() {
            return Err(refuse(&format!("lacks an operand: {kind:?}")));
        }
        if inst.word_count() > u16::MAX.into() {
            return Err(refuse("has over 65,535 words"));
        }
        // Texts that were edited by hand often state too low a bound.
        self.bound = self.bound.max(inst.id.max(inst.ty).0.saturating_add(1));
        if self.bound > MAX_ID_BOUND {
            return Err(Error::at(line, BinaryError::Bound(self.bound).to_string()));
        }
        self.operands.declare(&inst);
        self.sorter.push(inst).map_err(refuse)
    }

    pub fn finish(self, last_line: usize) -> Result<Module> {
        let module = self.sorter.finish().map_err(|error| Error::at(last_line, error.to_string()))?;
        if module.memory_model.is_empty() {
            return Err(Error::at(last_line, "the module ends before its OpMemoryModel"));
        }
        Ok(Module { bound: self.bound, ..module })
    }
}

/// The module, if each of its instructions has the operands that it must. No assembly could show one that does not.
pub fn complete(module: Module) -> Result<Module> {
    let (decoder, mut operands) = (Decoder::new(&module), Operands::default());
    let mut problem = None;
    module.visit(|inst| {
        operands.start(inst.op);
        decoder.operands(inst, |_, words| {
            if let Some(kind) = operands.next_kind() {
                operands.follow(inst, kind, inst.word(words.start));
            }
        });
        if let Some(kind) = operands.missing().filter(|_| problem.is_none()) {
            let result = if inst.id.is_some() { format!("{} = ", inst.id) } else { String::new() };
            problem = Some(format!("{result}Op{} lacks an operand: {kind:?}", inst.op));
        }
        operands.declare(inst);
    });
    problem.map_or(Ok(module), |problem| Err(Error::Module(problem)))
}
