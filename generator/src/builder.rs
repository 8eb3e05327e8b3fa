//! The module under construction, and the function and block that instructions go to.

use dissent_case::{
    Atom, Block, Editor, Function, Id, Inst, Module, Op, Opcode, Requirements, Scalar, Words,
    grammar::ExtSet,
    spirv::{BuiltIn, Decoration, GlslStd450Op, OpenclStd100Op},
};

use crate::{
    dice::Dice,
    family::{Exit, Helper, Join, Menu, Signature, image::Texture, kernel::Arguments},
    interface::Interface,
    place::Place,
    plan::Plan,
    pool::Pool,
    types::{Ty, Types},
    value::{Facts, Spread, Value},
};

pub struct Builder<'a> {
    pub dice: Dice<'a>,
    pub plan: Plan<'a>,
    pub menu: Menu,
    pub editor: Editor,
    pub requires: Requirements,
    pub types: Types,
    pub interface: Interface,
    pub frame: Frame,
    pub helpers: Vec<Helper>,
    pub textures: Vec<Texture>,
    pub arguments: Arguments,
    /// Memory that every function may use.
    pub places: Vec<Place>,
    /// Instructions so far, and the count at which the innermost run of statements ends.
    pub emitted: u32,
    pub limit: u32,
    /// What repeated calls add once they are inlined.
    pub inlined: u32,
    /// How many loop iterations an invocation makes at most.
    pub iterations: u32,
    /// The integer constants drawn so far. Optimisers match related constants, and inputs near them take rare paths.
    pub hints: Vec<u64>,
    /// Whether operands are fresh edge values, and results go straight to outputs.
    pub probing: bool,
    /// Whether the current probe took a float that may leave its result unsettled.
    pub unsure: bool,
    avoid: &'a [Atom],
    /// Whether an atom to avoid was emitted since this was last cleared.
    trespassed: bool,
    extended_set: Id,
}

/// A function under construction.
#[derive(Default)]
pub struct Frame {
    variables: Vec<Inst>,
    /// What goes first in the entry block, and so dominates everything.
    prologue: Vec<Inst>,
    blocks: Vec<Block>,
    pub label: Id,
    pub insts: Vec<Inst>,
    pub pool: Pool,
    pub places: Vec<Place>,
    /// The checksum so far, and the variable in which it crosses edges where no phi carries it.
    pub sum: Value,
    pub sum_variable: Option<Place>,
    /// The invocation's position in its workgroup, and among all those of a step.
    pub local_index: Option<Value>,
    pub index: Option<Value>,
    pub built_ins: Vec<(BuiltIn, Value)>,
    /// The kernel arguments that a helper uses, each with the parameter that brings it.
    pub captures: Vec<(usize, Inst)>,
    pub joins: Vec<Join>,
    /// How far the invocations that reach this point may differ from the workgroup, by enclosing constructs.
    pub flow: Spread,
    /// The same by invocations that have returned.
    pub departed: Spread,
    /// Inside a switch on a varying value, where not even maximal reconvergence says who runs together.
    pub scattered: bool,
    /// The enclosing loops and switches, innermost last.
    pub exits: Vec<Exit>,
    /// Whether leaving early is ruled out here.
    pub sealed: bool,
    /// Whether statements must stay in the current block.
    pub straight: bool,
    /// Whether the function has an instruction that needs invocations to run together.
    pub is_collective: bool,
    /// How many times one invocation may reach this point.
    pub repeats: u32,
    pub depth: u32,
    /// `None` in the entry point.
    pub signature: Option<Signature>,
}

/// A core or extended instruction.
pub trait Instruction: Copy {
    fn opcode(self) -> Opcode;
}

impl Instruction for Opcode {
    fn opcode(self) -> Opcode {
        self
    }
}

impl Instruction for Op {
    fn opcode(self) -> Opcode {
        Opcode::Core(self)
    }
}

impl Instruction for GlslStd450Op {
    fn opcode(self) -> Opcode {
        Opcode::Glsl(self)
    }
}

impl Instruction for OpenclStd100Op {
    fn opcode(self) -> Opcode {
        Opcode::OpenCl(self)
    }
}

impl<'a> Builder<'a> {
    pub fn new(mut dice: Dice<'a>, plan: Plan<'a>, avoid: &'a [Atom]) -> Self {
        let mut editor = Editor::new(Module::new(plan.version));
        if plan.vector_lengths_by_id {
            // In a shuffle, spirv-val 2026.4 takes the id of such a length for the length, so the id must not be less.
            editor.module.bound = crate::types::MAX_COMPONENTS as u32;
        }
        let frame = Frame { label: editor.fresh(), repeats: 1, ..Frame::default() };
        Self {
            menu: Menu::draw(&mut dice, &plan),
            dice,
            limit: plan.size,
            plan,
            editor,
            requires: Requirements::default(),
            types: Types::default(),
            interface: Interface::default(),
            frame,
            helpers: Vec::new(),
            textures: Vec::new(),
            arguments: Arguments::default(),
            places: Vec::new(),
            emitted: 0,
            inlined: 0,
            iterations: 0,
            hints: Vec::new(),
            probing: false,
            unsure: false,
            avoid,
            trespassed: false,
            extended_set: Id::NONE,
        }
    }

    pub fn fresh(&mut self) -> Id {
        self.editor.fresh()
    }

    /// Whether an atom to avoid has this opcode, and a variant that is one of `words` or none.
    pub fn avoids(&self, opcode: Opcode, scalar: Option<Scalar>, words: &[u32]) -> bool {
        self.avoid.iter().any(|atom| {
            atom.opcode == opcode
                && (atom.scalar.is_none() || scalar.is_none() || atom.scalar == scalar)
                && (atom.variant == 0 || words.contains(&atom.variant))
        })
    }

    /// Whether a control instruction with exactly this mask is to be avoided.
    pub fn avoids_control(&self, op: Op, mask: u32) -> bool {
        self.avoid.iter().any(|atom| atom.opcode == Opcode::Core(op) && atom.variant == mask)
    }

    /// Runs `emit`, and takes its instructions back if they lie in one block and one of them is to be avoided.
    pub fn unless_avoided(&mut self, emit: impl FnOnce(&mut Self)) -> bool {
        let (label, insts, places) = (self.frame.label, self.frame.insts.len(), self.frame.places.len());
        let (values, sum) = (self.frame.pool.len(), self.frame.sum);
        self.trespassed = false;
        emit(self);
        if !std::mem::take(&mut self.trespassed) || self.frame.label != label {
            return true;
        }
        let dropped: Vec<Id> = self.frame.insts.drain(insts..).map(|inst| inst.id).collect();
        self.editor.module.annotations.retain(|inst| !dropped.contains(&inst.arg(0)));
        self.emitted -= dropped.len() as u32;
        self.frame.pool.truncate(values);
        self.frame.places.truncate(places);
        self.frame.sum = sum;
        false
    }

    /// An instruction without its operands, but for those that name an extended one.
    fn begin(&mut self, opcode: Opcode, ty: Id) -> Inst {
        let id = self.fresh();
        match opcode {
            Opcode::Core(op) => Inst { op, ty, id, args: Words::new() },
            Opcode::Glsl(number) => Inst::new(Op::ExtInst, ty, id, &[self.extended_set().0, number as u32]),
            Opcode::OpenCl(number) => Inst::new(Op::ExtInst, ty, id, &[self.extended_set().0, number as u32]),
        }
    }

    #[inline]
    fn push(&mut self, opcode: Opcode, scalar: Option<Scalar>, inst: Inst) {
        self.trespassed |= !self.avoid.is_empty() && self.avoids(opcode, scalar, &inst.args);
        self.emitted += 1;
        self.frame.insts.push(inst);
    }

    /// An instruction whose result is no [`Value`]: a pointer, an image or a pair.
    pub fn raw(&mut self, op: impl Instruction, ty: Id, args: &[u32]) -> Id {
        let mut inst = self.begin(op.opcode(), ty);
        inst.args.extend_from_slice(args);
        let id = inst.id;
        self.push(op.opcode(), None, inst);
        id
    }

    pub fn effect(&mut self, op: Op, args: &[u32]) {
        self.push(Opcode::Core(op), None, Inst::effect(op, args));
    }

    /// An instruction of `head`, the operands and `tail`. Nothing is known of its result but how far it may vary.
    fn compute(&mut self, opcode: Opcode, ty: Ty, head: &[u32], operands: &[Value], tail: &[u32]) -> Value {
        let type_id = self.type_id(ty);
        let mut inst = self.begin(opcode, type_id);
        let mut spread = if operands.is_empty() { Spread::Varying } else { Spread::Uniform };
        head.iter().for_each(|&word| inst.args.push(word));
        for operand in operands {
            inst.args.push(operand.id.0);
            spread = spread.max(operand.spread);
        }
        tail.iter().for_each(|&word| inst.args.push(word));
        let value = Value { id: inst.id, ty, spread, facts: Facts::Unknown };
        let subject = if ty.is_bool() { operands.first().map_or(ty, |first| first.ty) } else { ty };
        self.push(opcode, (!subject.is_aggregate()).then_some(subject.scalar), inst);
        value
    }

    pub fn op(&mut self, op: impl Instruction, ty: Ty, operands: &[Value]) -> Value {
        self.compute(op.opcode(), ty, &[], operands, &[])
    }

    /// An instruction whose operands stand between other words.
    pub fn op_with(&mut self, op: impl Instruction, ty: Ty, head: &[u32], operands: &[Value], tail: &[u32]) -> Value {
        self.compute(op.opcode(), ty, head, operands, tail)
    }

    /// Whichever of two equivalent instructions the API has.
    pub fn either(&self, glsl: GlslStd450Op, opencl: OpenclStd100Op) -> Opcode {
        if self.plan.is_kernel() { Opcode::OpenCl(opencl) } else { Opcode::Glsl(glsl) }
    }

    /// An instruction of two operands, of the type of the first. Facts follow for core arithmetic.
    pub fn binary(&mut self, op: impl Instruction, x: Value, y: Value) -> Value {
        self.op(op, x.ty, &[x, y]).knowing(Facts::of_binary(op.opcode(), x, y))
    }

    /// The same with a constant in each component of the second operand.
    pub fn binary_by(&mut self, op: impl Instruction, x: Value, bits: u64) -> Value {
        let y = self.splat(x.ty, bits);
        self.binary(op, x, y)
    }

    pub fn test(&mut self, op: Op, x: Value, y: Value) -> Value {
        self.op(op, x.ty.boolean(), &[x, y])
    }

    pub fn test_by(&mut self, op: Op, x: Value, bits: u64) -> Value {
        let y = self.splat(x.ty, bits);
        self.test(op, x, y)
    }

    /// `OpSelect`. One condition may choose between whole vectors.
    pub fn select(&mut self, mut condition: Value, yes: Value, no: Value) -> Value {
        if yes.ty.is_vector() && condition.ty.count == 1 && (!self.since(4) || self.dice.chance(30)) {
            condition = self.broadcast(condition, yes.ty.count);
        }
        self.op(Op::Select, yes.ty, &[condition, yes, no]).knowing(yes.facts.join(no.facts))
    }

    /// A vector of copies of a scalar.
    pub fn broadcast(&mut self, scalar: Value, count: u8) -> Value {
        self.construct(scalar.ty.resized(count), &[scalar; crate::types::MAX_COMPONENTS][..count.into()])
    }

    /// A composite of `parts`. A scalar is its one part.
    pub fn construct(&mut self, ty: Ty, parts: &[Value]) -> Value {
        if parts[0].ty == ty {
            return parts[0];
        }
        let whole = self.op(Op::CompositeConstruct, ty, parts);
        whole.knowing(Facts::of_all(parts))
    }

    /// One member of a composite. A scalar is its own member.
    pub fn extract(&mut self, whole: Value, position: u32) -> Value {
        if whole.ty.is_scalar() {
            return whole;
        }
        let part = self.op_with(Op::CompositeExtract, self.member(whole.ty, position), &[], &[whole], &[position]);
        part.knowing(if whole.ty.is_aggregate() { Facts::ordinary(part.ty.scalar) } else { whole.facts })
    }

    /// The vector, or the scalar, of those components of a vector or scalar.
    pub fn swizzle(&mut self, x: Value, positions: &[u32]) -> Value {
        let ty = x.ty.resized(positions.len() as u8);
        match positions {
            _ if x.ty.is_scalar() => self.broadcast(x, ty.count),
            &[only] => self.extract(x, only),
            _ => self.op_with(Op::VectorShuffle, ty, &[], &[x, x], positions).knowing(x.facts),
        }
    }

    /// An integer as another integer type of the same shape: truncated, or extended with zeros.
    pub fn cast(&mut self, x: Value, scalar: Scalar) -> Value {
        let ty = x.ty.with(scalar);
        let facts = if x.high() <= ty.mask() { Facts::int(x.low(), x.high()) } else { Facts::Unknown };
        if ty == x.ty {
            x
        } else if ty.width() == x.ty.width() {
            self.op(Op::Bitcast, ty, &[x]).knowing(facts)
        } else if scalar.is_signed() && ty.width() < x.ty.width() {
            self.op(Op::SConvert, ty, &[x]).knowing(facts)
        } else {
            let unsigned = self.op(Op::UConvert, ty.unsigned(), &[x]).knowing(facts);
            self.cast(unsigned, scalar)
        }
    }

    fn extended_set(&mut self) -> Id {
        if !self.extended_set.is_some() {
            let name = if self.plan.is_kernel() { ExtSet::OPENCL_NAME } else { ExtSet::GLSL_NAME };
            self.extended_set = self.editor.import(name);
        }
        self.extended_set
    }

    /// The two members of a pair that an instruction returned.
    pub fn split_pair(&mut self, pair: Id, types: [Ty; 2], spread: Spread) -> [Value; 2] {
        [0, 1]
            .map(|at| self.op_with(Op::CompositeExtract, types[at as usize], &[pair.0, at], &[], &[]).spreading(spread))
    }

    pub fn decorate(&mut self, value: Value, decoration: Decoration) {
        self.editor.decorate(value.id, decoration, &[]);
    }

    /// Declares a variable of the current function.
    pub fn local_variable(&mut self, pointee: Id, initializer: Option<Id>) -> Id {
        let class = dissent_case::spirv::StorageClass::Function;
        let mut inst = Inst::new(Op::Variable, self.editor.pointer(class, pointee), self.fresh(), &[class as u32]);
        inst.args.extend(initializer.map(|id| id.0));
        let id = inst.id;
        self.emitted += 1;
        self.frame.variables.push(inst);
        id
    }

    /// Runs `emit` at the start of the function. It may use only constants and what the prologue defines.
    pub fn in_prologue<T>(&mut self, emit: impl FnOnce(&mut Self) -> T) -> T {
        let body = std::mem::take(&mut self.frame.insts);
        let trespassed = self.trespassed;
        let result = emit(self);
        self.trespassed = trespassed;
        let mut emitted = std::mem::replace(&mut self.frame.insts, body);
        self.frame.prologue.append(&mut emitted);
        result
    }

    /// Ends the current block.
    pub fn terminate(&mut self, op: Op, args: &[u32]) {
        self.effect(op, args);
        self.emitted += 1;
        let insts = self.frame.insts.split_off(0);
        self.frame.blocks.push(Block { label: self.frame.label, insts });
    }

    /// Ends the current block with a branch to `label`, and starts that block.
    pub fn continue_in(&mut self, label: Id) {
        self.terminate(Op::Branch, &[label.0]);
        self.frame.label = label;
    }

    /// Gives the phi `id` of the finished block `label` one more incoming value.
    pub fn extend_phi(&mut self, label: Id, id: Id, value: Id, from: Id) {
        let block = self.frame.blocks.iter_mut().rfind(|block| block.label == label).expect("the block is finished");
        let phi = block.insts.iter_mut().find(|inst| inst.id == id).expect("the phi is in that block");
        phi.args.extend([value.0, from.0]);
    }

    /// Adds the function of a frame whose blocks have all ended. Its type is filled in when all types are known.
    pub fn add_function(&mut self, mut frame: Frame, result: Id, control: u32, params: Vec<Inst>) -> Id {
        let def = Inst::new(Op::Function, result, self.fresh(), &[control, 0]);
        let id = def.id;
        frame.blocks[0].insts.splice(0..0, frame.variables.into_iter().chain(frame.prologue));
        self.editor.module.functions.push(Function { def, params, blocks: frame.blocks });
        id
    }
}

impl Frame {
    /// A function that is called from `caller`.
    pub fn callee(caller: &Self, label: Id) -> Self {
        let Self { repeats, scattered, .. } = *caller;
        Self { label, repeats, scattered, flow: caller.divergence(), depth: caller.depth + 1, ..Self::default() }
    }

    /// How far the invocations that reach this point may differ from the workgroup.
    pub fn divergence(&self) -> Spread {
        self.flow.max(self.departed)
    }

    pub fn is_uniform(&self) -> bool {
        self.divergence() == Spread::Uniform
    }
}
