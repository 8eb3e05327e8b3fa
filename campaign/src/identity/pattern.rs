//! The pattern that survives reduction: what a small case holds besides the plumbing that feeds and shows it.

use std::{collections::BTreeSet, fmt};

use dissent_case::{
    Atom, Case, Id, Index, Inst, Op, Opcode, Scalar, Type,
    spirv::{Decoration, GroupOperation, StorageClass},
};
use rustc_hash::FxHashSet;

const VARIABLE: &str = "variable";
const DYNAMIC: &str = "dynamic index";

#[derive(Clone, Debug, Default)]
pub struct Pattern {
    /// Loops, switches, calls and their hints.
    control: BTreeSet<&'static str>,
    /// Instructions that reach beyond the invocation's own values: group operations, images, atomics.
    special: BTreeSet<String>,
    memory: BTreeSet<String>,
    /// Plain computation, the last first.
    data: Vec<String>,
    /// The types that could not be replaced by 32-bit ones.
    types: BTreeSet<&'static str>,
    /// What kind of constant a lone integer instruction needs: each kind has a folding rule of its own.
    constant: Option<&'static str>,
    /// Whether a value that the pipeline specializes is needed. What uses it then only makes the error show.
    is_specialized: bool,
    /// Whether a constant vector needs an `OpConstantNull` in it. Folding gets that wrong for any instruction alike.
    has_null_component: bool,
    /// The value that is wrong.
    pub culprit: Option<Id>,
    pub trigger: Trigger,
}

/// What a module must hold to run into a bug.
#[derive(Clone, Debug, Default)]
pub struct Trigger {
    /// The instruction to take out of a case that should not run into it.
    key: Option<Part>,
    /// What feeds the key directly.
    operands: Vec<Opcode>,
    /// What else must be somewhere.
    company: BTreeSet<Opcode>,
    /// Whether it is single instructions, with no control flow or memory around them.
    is_plain: bool,
}

#[derive(Clone, Copy, Debug)]
struct Part {
    opcode: Opcode,
    /// `None` where the type does not seem to matter.
    class: Option<&'static str>,
    variant: u32,
    has_constant: bool,
    constant: Option<&'static str>,
}

impl Pattern {
    /// `stored` is the value whose store is wrong, if that is known.
    pub fn of(case: &Case, stored: Option<Id>) -> Self {
        let Some(module) = case.modules.first() else { return Self::default() };
        let index = Index::new(module);
        let mut insts = essence(&index);
        // Where nothing else computes, the fault is in how a bool is loaded or stored.
        let is_plumbing = |inst: &Inst| dissent_reducer::is_bool_plumbing(&index, inst);
        let computes = |inst: &&Inst| matches!(role(&index, inst), Role::Data | Role::Special) && !is_plumbing(inst);
        if insts.iter().any(computes) || !super::shapes::of(&index).is_empty() || insts.len() > 8 {
            insts.retain(|inst| !is_plumbing(inst));
        }
        let mut pattern = Self { control: super::shapes::of(&index), ..Self::default() };
        for inst in insts.iter().rev() {
            pattern.add(&index, inst);
        }
        // The reducer turns into a plain constant each one that need not be specialized.
        let specialized = module.globals.iter().find(|inst| {
            is_specialized(&index, inst) && case.pipelines.iter().any(|pipeline| !pipeline.specialization.is_empty())
        });
        pattern.is_specialized = specialized.is_some() && insts.iter().all(|inst| role(&index, inst) != Role::Special);
        let is_data = |inst: &&&Inst| role(&index, inst) == Role::Data;
        let stored = stored.filter(|id| id.is_some()).map(|id| dissent_reducer::stored_value(&index, id));
        let computed = insts.iter().rev().find(|inst| stored.is_none_or(|id| inst.id == id) && inst.id.is_some());
        pattern.culprit = computed.map(|inst| inst.id).or(stored);
        let special = insts.iter().rev().find(|inst| role(&index, inst) == Role::Special);
        let key = match pattern.control.is_empty() {
            true if pattern.memory.is_empty() => special.or_else(|| insts.iter().rev().find(is_data)),
            true => special.or_else(|| {
                insts.iter().rev().find(|inst| inst.op == Op::Load && !memory_features(&index, inst).is_empty())
            }),
            false => special.or_else(|| insts.iter().filter(|inst| rarity(inst) > 0).max_by_key(|inst| rarity(inst))),
        };
        let is_about_data = pattern.is_about_data();
        let key = specialized.filter(|_| pattern.is_specialized).as_ref().map_or(key.copied(), |&inst| Some(inst));
        let key = key.as_ref();
        let counts = |inst: &Inst| match role(&index, inst) {
            Role::Data => is_about_data,
            role => role == Role::Special || rarity(inst) > 1,
        };
        let parts = || insts.iter().filter(|inst| counts(inst));
        let feeds = |inst: &Inst| key.is_some_and(|key| index.decoder.ids(key).any(|id| id == inst.id));
        // The reducer turns into a zero each null that need not be one.
        let is_null = |&part: &u32| index.def(Id(part)).is_some_and(|part| part.op == Op::ConstantNull);
        let has_null = |constant: &Inst| constant.op == Op::ConstantComposite && constant.args.iter().any(is_null);
        pattern.has_null_component = is_about_data && insts.iter().any(|inst| constants(&index, inst).any(has_null));
        if is_about_data && insts.iter().filter(is_data).count() == 1 {
            pattern.constant = key.filter(is_data).and_then(|key| constant_kind(&index, key));
        }
        pattern.trigger = Trigger {
            key: key.map(|key| Part { constant: pattern.constant, ..Part::of(&index, key) }),
            operands: parts().filter(|inst| feeds(inst)).map(|inst| Opcode::of(inst, &index)).collect(),
            is_plain: !pattern.has_control() && pattern.memory.is_empty() && !pattern.is_specialized,
            company: parts().map(|inst| Opcode::of(inst, &index)).collect(),
        };
        pattern
    }

    fn add(&mut self, index: &Index, inst: &Inst) {
        let atom = Atom::of(inst, index);
        match role(index, inst) {
            Role::Control => {}
            Role::Memory => self.memory.extend(memory_features(index, inst)),
            Role::Special => _ = self.special.insert(special_name(index, inst, atom)),
            Role::Data => {
                let inner = Op::from_u32(inst.word(0)).filter(|_| inst.op == Op::SpecConstantOp);
                let name = inner.map_or_else(|| atom.opcode.to_string(), |op| format!("SpecConstantOp {op}"));
                if self.data.iter().filter(|known| **known == name).count() < 2 {
                    self.data.push(name);
                }
            }
        }
        if role(index, inst) == Role::Special || (role(index, inst) == Role::Data && self.special.is_empty()) {
            self.types.extend(classes(index, inst));
        }
    }

    /// Whether control flow is part of it. The computation that is left then only makes the error show.
    pub fn has_control(&self) -> bool {
        !self.control.is_empty()
    }

    /// Whether it holds things that the reducer cannot always take away from around one instruction.
    pub fn is_cluttered(&self) -> bool {
        self.has_control() || !self.memory.is_empty() || self.special.len() > 1
    }

    /// Whether plain computation is the point. Beside anything rarer, what is left of it only makes the error show.
    fn is_about_data(&self) -> bool {
        !self.has_control() && self.special.is_empty() && self.memory.is_empty() && !self.is_specialized
    }

    fn words(&self, data: impl Iterator<Item = String>) -> Vec<String> {
        if self.is_specialized {
            return vec!["a specialized constant".to_owned()];
        }
        let is_local = |feature: &str| feature == VARIABLE || feature == DYNAMIC;
        let counts = |feature: &&String| match (self.has_control(), self.memory.contains(VARIABLE)) {
            (true, _) => feature.starts_with("Workgroup"),
            (false, true) => is_local(feature) && self.special.is_empty(),
            (false, false) => self.special.is_empty() || feature.ends_with("memory"),
        };
        // Beside control flow or a barrier, an atomic is just one more access to memory.
        let is_access = |name: &&String| {
            name.starts_with("Atomic") && (self.has_control() || self.special.contains("ControlBarrier"))
        };
        let named =
            self.special.iter().filter(|name| !is_access(name)).chain(self.memory.iter().filter(counts)).cloned();
        data.filter(|_| self.is_about_data())
            .chain(named)
            .chain(self.control.iter().map(|&shape| shape.to_owned()))
            .collect()
    }

    pub fn describe(&self) -> String {
        let words = self.words(self.data.iter().cloned());
        if words.is_empty() { "a store".to_owned() } else { words[..words.len().min(5)].join(", ") }
    }
}

impl fmt::Display for Pattern {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        if self.has_null_component {
            return f.write_str("a null component");
        }
        // A rule that folds a chain is written once for all types and for related opcodes. Code for one is not.
        let is_chain = self.data.len() > 1;
        // After a chain, an extraction only takes out what a buffer can hold.
        let data = self
            .data
            .iter()
            .skip(usize::from(self.data.len() > 2 && self.data[0] == "CompositeExtract"))
            .map(|opcode| if is_chain { kin(opcode) } else { opcode }.to_owned());
        let is_simple = !self.has_control() && !self.is_specialized && self.memory.is_empty();
        let has_types = is_simple && (!is_chain || !self.special.is_empty());
        let types = self.types.iter().chain(&self.constant).filter(|_| has_types).map(|&class| class.to_owned());
        let mut words: Vec<String> = self.words(data).into_iter().chain(types).collect();
        // Drivers compute them all from the same exchange within a quad.
        words
            .iter_mut()
            .filter(|word| word.starts_with("DPd") || word.starts_with("Fwidth"))
            .for_each(|word| *word = "derivative".to_owned());
        words.sort();
        f.write_str(&words.join(", "))
    }
}

fn kin(opcode: &str) -> &str {
    match opcode {
        "SConvert" | "UConvert" => "integer conversion",
        "ShiftRightLogical" | "ShiftRightArithmetic" => "right shift",
        _ if opcode.contains("Than") || opcode.ends_with("Equal") => "comparison",
        _ => opcode,
    }
}

impl Trigger {
    /// The instructions of a module that may run into the bug. `opcodes` are all that the module holds.
    pub fn sites<'m>(&self, index: &Index<'m>, opcodes: &FxHashSet<Opcode>) -> Vec<&'m Inst> {
        let Some(key) = self.key.filter(|_| self.company.iter().all(|opcode| opcodes.contains(opcode))) else {
            return Vec::new();
        };
        let is_fed_by = |inst: &Inst, opcode: Opcode| {
            index.decoder.ids(inst).filter_map(|id| index.def(id)).any(|operand| Opcode::of(operand, index) == opcode)
        };
        let fits = |inst: &&Inst| key.fits(index, inst) && self.operands.iter().all(|&opcode| is_fed_by(inst, opcode));
        index.module.insts().filter(fits).collect()
    }

    pub fn has_any_type(&self) -> bool {
        self.key.is_some_and(|key| key.class.is_none())
    }

    pub fn is_plain(&self) -> bool {
        self.is_plain
    }

    /// Whether nearly any case with control flow holds it, so that holding it says little.
    pub fn is_vague(&self) -> bool {
        let is_structure = |opcode| {
            matches!(
                opcode,
                Opcode::Core(Op::LoopMerge | Op::SelectionMerge | Op::Switch | Op::FunctionCall | Op::Load)
            )
        };
        self.key.is_none_or(|key| is_structure(key.opcode) && key.variant == 0)
    }
}

impl Part {
    fn of(index: &Index, inst: &Inst) -> Self {
        let (opcode, variant) = (Opcode::of(inst, index), variant(index, inst));
        Self {
            opcode,
            class: classes(index, inst).next(),
            variant,
            has_constant: has_constant(index, inst),
            constant: None,
        }
    }

    fn fits(self, index: &Index, inst: &Inst) -> bool {
        Opcode::of(inst, index) == self.opcode
            && self.class.is_none_or(|class| classes(index, inst).any(|other| other == class))
            && match inst.op {
                Op::LoopMerge | Op::SelectionMerge | Op::Function => {
                    variant(index, inst) & self.variant == self.variant
                }
                _ => variant(index, inst) == self.variant,
            }
            && (!self.has_constant || has_constant(index, inst))
            && self.constant.is_none_or(|kind| constant_kind(index, inst) == Some(kind))
    }
}

fn variant(index: &Index, inst: &Inst) -> u32 {
    if inst.op == Op::SpecConstantOp { inst.word(0) } else { Atom::of(inst, index).variant }
}

/// The scalar and vector constants among the operands of plain computation. The reducer leaves only those that count.
fn constants<'a>(index: &'a Index, inst: &'a Inst) -> impl Iterator<Item = &'a Inst> {
    let operands = index.decoder.ids(inst).filter(|_| role(index, inst) == Role::Data).filter_map(|id| index.def(id));
    operands.filter(|operand| operand.op.is_constant() && index.shape(operand.ty).is_some())
}

fn has_constant(index: &Index, inst: &Inst) -> bool {
    constants(index, inst).next().is_some()
}

fn constant_kind(index: &Index, inst: &Inst) -> Option<&'static str> {
    let constant = constants(index, inst).last()?;
    if constants(index, inst).count() == index.decoder.ids(inst).filter(|&id| index.type_of(id).is_some()).count() {
        return Some("constants");
    }
    let scalar = index.scalar(constant.ty).filter(|scalar| scalar.is_int())?;
    let first = if constant.op == Op::ConstantComposite { constant.arg(0) } else { constant.id };
    Some(match index.default_bits(first).unwrap_or(0) {
        bits if scalar.sign_extend(bits) < 0 => "a constant with its top bit set",
        bits if bits > 1 && bits.is_power_of_two() => "a power of two",
        _ => "a constant",
    })
}

#[derive(Clone, Copy, PartialEq, Eq)]
enum Role {
    Control,
    Memory,
    Special,
    Data,
}

fn role(index: &Index, inst: &Inst) -> Role {
    const SPECIAL: [&str; 8] = ["Group", "Subgroup", "Image", "Atomic", "Barrier", "DPd", "Fwidth", "CopyMemory"];
    match inst.op {
        Op::Kill | Op::TerminateInvocation | Op::DemoteToHelperInvocation => Role::Special,
        Op::Function | Op::FunctionCall | Op::LoopMerge | Op::SelectionMerge | Op::Phi => Role::Control,
        op if op.is_terminator() => Role::Control,
        Op::Load | Op::Store | Op::Variable | Op::SampledImage | Op::Image => Role::Memory,
        op if op.name().ends_with("AccessChain") => Role::Memory,
        op if SPECIAL.iter().any(|word| op.name().contains(word)) => Role::Special,
        _ if index.pointer(inst.id).is_some() => Role::Memory,
        _ => Role::Data,
    }
}

/// Which control instruction best stands for a shape.
fn rarity(inst: &Inst) -> u32 {
    match inst.op {
        Op::LoopMerge if inst.word(2) != 0 => 6,
        Op::Function if inst.word(0) != 0 => 5,
        Op::Switch => 4,
        Op::FunctionCall => 3,
        Op::LoopMerge => 2,
        Op::SelectionMerge => 1,
        _ => 0,
    }
}

fn memory_features(index: &Index, inst: &Inst) -> Vec<String> {
    let Some((class, pointee)) = index.pointer(inst.arg(0)) else { return Vec::new() };
    let is_computed = |&id: &u32| index.def(Id(id)).is_some_and(|operand| !operand.op.is_constant());
    let is_dynamic = inst.op.name().ends_with("AccessChain") && inst.args.iter().skip(1).any(is_computed);
    let place = match class {
        _ if class != StorageClass::Workgroup && inst.op == Op::Load && reads_back(index, inst) => {
            Some(VARIABLE.to_owned())
        }
        StorageClass::Workgroup if !index.module.body().any(|inst| inst.op == Op::ControlBarrier) => {
            Some(VARIABLE.to_owned())
        }
        StorageClass::Function | StorageClass::Private if is_written(index, class) => Some(VARIABLE.to_owned()),
        StorageClass::Function | StorageClass::Private => Some("initializer".to_owned()),
        StorageClass::Input | StorageClass::UniformConstant => None,
        _ => (!is_port(class)).then(|| format!("{class:?} memory")),
    };
    let whole = match index.ty(pointee) {
        Type::Matrix { .. } => Some("matrix"),
        Type::Array { .. } if matches!(inst.op, Op::Load | Op::Store) => Some("whole array"),
        Type::Struct { .. } if matches!(inst.op, Op::Load | Op::Store) => Some("whole struct"),
        _ => None,
    };
    place
        .into_iter()
        .chain(
            whole.into_iter().chain((is_dynamic && class != StorageClass::Input).then_some(DYNAMIC)).map(str::to_owned),
        )
        .collect()
}

fn is_specialized(index: &Index, inst: &Inst) -> bool {
    index.is_decorated(inst.id, Decoration::SpecId)
}

/// Whether the load follows a store to the same variable. Compilers forward those alike in any memory.
fn reads_back(index: &Index, load: &Inst) -> bool {
    let variable = |inst: &Inst| dissent_rewrite::sweep::root_of(index, inst.arg(0)).map(|root| root.id);
    let mut earlier = index.module.body().take_while(|inst| inst.id != load.id);
    earlier.any(|inst| inst.op == Op::Store && variable(inst) == variable(load))
}

fn is_written(index: &Index, class: StorageClass) -> bool {
    let writers = index.module.body().filter(|inst| inst.op != Op::Load && index.pointer(inst.id).is_none());
    writers
        .flat_map(|inst| index.decoder.ids(inst))
        .any(|id| index.pointer(id).is_some_and(|(other, _)| other == class))
}

fn special_name(index: &Index, inst: &Inst, atom: Atom) -> String {
    let mut name = atom.opcode.to_string();
    index.decoder.operands(inst, |kind, _| match kind {
        dissent_case::grammar::OperandKind::GroupOperation => {
            // Clusters and partitions are built on the plain operations, alike for each.
            if atom.variant >= GroupOperation::ClusteredReduce as u32 {
                name = "group arithmetic".to_owned();
            }
            name.extend(GroupOperation::from_u32(atom.variant).map(|operation| format!(" {operation:?}")));
        }
        dissent_case::grammar::OperandKind::ImageOperands => {
            // The reducer cannot take an offset away without moving the coordinate, so a constant one is left out.
            const OPERANDS: [(u32, &str); 3] = [(0x4, " Grad"), (0x10, " Offset"), (0x20, " ConstOffsets")];
            name.extend(OPERANDS.iter().filter(|(bit, _)| atom.variant & bit != 0).map(|(_, operand)| *operand));
        }
        _ => {}
    });
    name
}

/// The kinds of type in an instruction's result and operands, but for the 32-bit ones. Signedness is the opcode's.
fn classes<'a>(index: &'a Index, inst: &'a Inst) -> impl Iterator<Item = &'static str> + 'a {
    let types = [inst.ty].into_iter().chain(index.decoder.ids(inst).take(2).map(|id| index.type_of(id)));
    // A kernel's coordinates and indices are 64 bits wide whatever the bug.
    let types = types.take(if role(index, inst) == Role::Special { 1 } else { 3 });
    types.filter_map(|ty| index.scalar(ty)).filter_map(|scalar| match scalar {
        Scalar::U8 | Scalar::I8 | Scalar::U16 | Scalar::I16 => Some("narrow integer"),
        Scalar::U64 | Scalar::I64 => Some("64-bit integer"),
        Scalar::F16 => Some("f16"),
        Scalar::F64 => Some("f64"),
        _ => None,
    })
}

pub fn is_port(class: StorageClass) -> bool {
    matches!(class, StorageClass::StorageBuffer | StorageClass::CrossWorkgroup | StorageClass::Output)
}

/// The instructions of a module, in order, but for those that only work out where an input or output lies, or which
/// invocation this is.
fn essence<'m>(index: &Index<'m>) -> Vec<&'m Inst> {
    let module = index.module;
    let is_address = |inst: &Inst| {
        inst.op.name().ends_with("AccessChain") && index.pointer(inst.id).is_some_and(|(class, _)| is_port(class))
    };
    let mut plumbing = FxHashSet::default();
    let mut wanted = FxHashSet::default();
    let computed = module.globals.iter().filter(|inst| inst.op == Op::SpecConstantOp);
    let insts: Vec<&Inst> = computed.chain(module.functions.iter().flat_map(|function| function.insts())).collect();
    wanted.extend(insts.iter().filter(|inst| inst.op == Op::Phi).flat_map(|inst| index.decoder.ids(inst)));
    let mut kept = Vec::new();
    for &inst in insts.iter().rev() {
        let only_addresses =
            plumbing.contains(&inst.id) && !wanted.contains(&inst.id) && role(index, inst) == Role::Data;
        if is_address(inst) || only_addresses {
            plumbing.extend(index.decoder.ids(inst));
            continue;
        }
        wanted.extend(index.decoder.ids(inst));
        let reads_built_in = || {
            let source = index.def(inst.arg(0)).filter(|source| source.op == Op::Load);
            source.is_some_and(|load| matches!(index.pointer(load.arg(0)), Some((StorageClass::Input, _))))
        };
        let is_glue = matches!(inst.op, Op::FunctionParameter | Op::Undef | Op::Line | Op::NoLine)
            || (inst.op == Op::CompositeExtract && reads_built_in());
        if !is_glue {
            kept.push(inst);
        }
    }
    kept.reverse();
    kept
}
