//! A module to assembly that assembles to the same words.

use std::fmt::Write;

use rustc_hash::{FxHashMap, FxHashSet};

use super::{Operands, friendly, header, lexer::quote};
use crate::{Id, Inst, Module, grammar::OperandKind as Kind, literal};

/// The column at which opcodes start, as in the output of `spirv-dis`.
const OPCODE_COLUMN: usize = 15;

/// Assembly with readable names for types, constants and named ids. Each name's number is in a comment that
/// [`super::assemble`] honours.
pub fn disassemble(module: &Module) -> String {
    Disassembler::new(module).module(module)
}

/// Assembly with numbers only, from which `spirv-as --preserve-numeric-ids` too gets the very same ids.
pub fn disassemble_numbered(module: &Module) -> String {
    Disassembler::with_names(module, FxHashMap::default()).module(module)
}

/// Prints single instructions of a module as [`disassemble`] does.
pub struct Disassembler {
    names: FxHashMap<Id, String>,
    operands: Operands,
    /// While a whole module is printed: its ids. Any other is shown as a raw word, which still assembles.
    defined: Option<FxHashSet<Id>>,
}

impl Disassembler {
    pub fn new(module: &Module) -> Self {
        Self::with_names(module, friendly::names(module))
    }

    fn with_names(module: &Module, names: FxHashMap<Id, String>) -> Self {
        let mut operands = Operands::default();
        module.insts().for_each(|inst| operands.declare(inst));
        Self { names, operands, defined: None }
    }

    /// An id as the disassembly writes it, with its `%`.
    pub fn id(&self, id: Id) -> String {
        let mut text = String::new();
        self.write_id(id, &mut text);
        text
    }

    /// One instruction, without indentation or comment.
    pub fn instruction(&mut self, inst: &Inst) -> String {
        let mut text = if inst.id.is_some() { self.id(inst.id) + " = " } else { String::new() };
        self.write_operation(inst, &mut text);
        text
    }

    fn module(mut self, module: &Module) -> String {
        let mut defined = FxHashSet::default();
        module.visit(|inst| _ = defined.insert(inst.id));
        self.defined = Some(defined);
        // The assembler knows a type or an extended set only from its declaration on.
        self.operands = Operands::default();
        let mut out = header::write(module);
        let mut result = String::new();
        module.visit(|inst| {
            result.clear();
            if inst.id.is_some() {
                self.write_id(inst.id, &mut result);
                result.push_str(" = ");
            }
            let _ = write!(out, "{result:>OPCODE_COLUMN$}");
            self.write_operation(inst, &mut out);
            self.operands.declare(inst);
            if self.names.contains_key(&inst.id) {
                let _ = write!(out, " ; {}", inst.id);
            }
            out.push('\n');
        });
        out
    }

    fn is_defined(&self, id: Id) -> bool {
        id.is_some() && self.defined.as_ref().is_none_or(|defined| defined.contains(&id))
    }

    fn write_id(&self, id: Id, out: &mut String) {
        let _ = match self.names.get(&id) {
            Some(name) => write!(out, "%{name}"),
            None => write!(out, "{id}"),
        };
    }

    fn write_operation(&mut self, inst: &Inst, out: &mut String) {
        out.push_str("Op");
        out.push_str(inst.op.name());
        if inst.ty.is_some() && !self.is_defined(inst.ty) {
            let _ = write!(out, " !{}", inst.ty.0);
        } else if inst.ty.is_some() {
            out.push(' ');
            self.write_id(inst.ty, out);
        }
        self.operands.start(inst.op);
        let mut at = 0;
        while let Some(words) = (at < inst.args.len()).then(|| self.write_operand(inst, at, out)).flatten() {
            at += words;
        }
        for word in &inst.args[at..] {
            let _ = write!(out, " !{word}");
        }
    }

    /// Returns how many words it wrote, or nothing if the grammar has no text for them.
    fn write_operand(&mut self, inst: &Inst, at: usize, out: &mut String) -> Option<usize> {
        let word = inst.args[at];
        let (text, words) = match self.operands.next_kind()? {
            Kind::IdRef if !self.is_defined(Id(word)) => return None,
            Kind::IdRef => {
                out.push(' ');
                self.write_id(Id(word), out);
                return Some(1);
            }
            Kind::LiteralString => {
                let (string, end) = inst.string(at);
                let mut text = String::new();
                quote(&string, &mut text);
                let exact = Inst::effect(inst.op, &[]).with_string(&string).args[..] == inst.args[at..end];
                exact.then_some((text, end - at))?
            }
            kind @ (Kind::LiteralInteger | Kind::LiteralFloat | Kind::LiteralContextDependentNumber) => {
                let number = self.operands.number(inst, kind)?;
                (number.show(literal(inst.args.get(at..at + number.words())?))?, number.words())
            }
            kind => {
                let name = self.operands.name(inst, kind, word)?;
                self.operands.follow(inst, kind, word);
                (name, 1)
            }
        };
        out.push(' ');
        out.push_str(&text);
        Some(words)
    }
}
