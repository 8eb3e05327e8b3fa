//! Readable names for ids, in the manner of `spirv-dis`, which is what driver engineers are used to.

use rustc_hash::{FxHashMap, FxHashSet};

use super::{Operands, names::enumerant_name};
use crate::{Id, Inst, Module, Op, grammar::OperandKind as Kind, literal, spirv::Decoration};

/// Nested types would otherwise get names that grow with their depth.
const LONGEST: usize = 64;

#[derive(Default)]
struct Namer {
    names: FxHashMap<Id, String>,
    taken: FxHashSet<String>,
    operands: Operands,
}

/// Unique names, without their `%`.
pub(super) fn names(module: &Module) -> FxHashMap<Id, String> {
    let mut namer = Namer::default();
    for inst in module.debug.iter().filter(|inst| inst.op == Op::Name) {
        namer.suggest(inst.arg(0), &inst.string(1).0);
    }
    for entry in module.entries() {
        namer.suggest(entry.function, &entry.name);
    }
    for inst in &module.annotations {
        if inst.op == Op::Decorate && inst.word(1) == Decoration::BuiltIn as u32 {
            namer.suggest(inst.arg(0), &enumerant_name(Kind::BuiltIn, inst.word(2)).unwrap_or_default());
        }
    }
    for inst in &module.globals {
        namer.operands.declare(inst);
        if let Some(name) = namer.describe(inst) {
            namer.suggest(inst.id, &name);
        }
    }
    namer.names
}

impl Namer {
    fn suggest(&mut self, id: Id, wish: &str) {
        if wish.is_empty() || !id.is_some() || self.names.contains_key(&id) {
            return;
        }
        let lead = wish.starts_with(|c: char| c.is_ascii_digit()).then_some('_');
        let clean = wish.chars().take(LONGEST).map(|c| if c.is_ascii_alphanumeric() { c } else { '_' });
        let mut name: String = lead.into_iter().chain(clean).collect();
        while !self.taken.insert(name.clone()) {
            name = format!("{name}_{}", id.0);
        }
        self.names.insert(id, name);
    }

    fn describe(&self, inst: &Inst) -> Option<String> {
        let of = |id: Id| self.names.get(&id).cloned().unwrap_or_else(|| id.0.to_string());
        let part = |position| of(inst.arg(position));
        Some(match inst.op {
            Op::TypeVoid => "void".to_owned(),
            Op::TypeBool => "bool".to_owned(),
            Op::TypeInt => {
                let sign = if inst.word(1) == 0 { "u" } else { "" };
                let sizes = [(8, "char"), (16, "short"), (32, "int"), (64, "long")];
                format!("{sign}{}", sizes.iter().find(|size| size.0 == inst.word(0))?.1)
            }
            Op::TypeFloat => {
                let sizes = [([16], "half"), ([32], "float"), ([64], "double")];
                sizes.iter().find(|size| size.0[..] == inst.args[..])?.1.to_owned()
            }
            Op::TypeVector => format!("v{}{}", inst.word(1), part(0)),
            Op::TypeVectorIdEXT => format!("v{}{}", part(1).rsplit('_').next()?, part(0)),
            Op::TypeMatrix => format!("mat{}{}", inst.word(1), part(0)),
            Op::TypeArray => format!("_arr_{}_{}", part(0), part(1)),
            Op::TypeRuntimeArray => format!("_runtimearr_{}", part(0)),
            Op::TypeStruct => format!("_struct_{}", inst.id.0),
            Op::TypePointer => format!("_ptr_{}_{}", enumerant_name(Kind::StorageClass, inst.word(0))?, part(1)),
            Op::ConstantTrue => "true".to_owned(),
            Op::ConstantFalse => "false".to_owned(),
            Op::Constant => {
                let number = self.operands.number(inst, Kind::LiteralContextDependentNumber)?;
                format!("{}_{}", of(inst.ty), number.show(literal(&inst.args))?.replace('-', "n"))
            }
            _ => return None,
        })
    }
}
