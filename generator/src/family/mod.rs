//! The tables of instructions, a file for each family, and the loop that draws statements from them.

mod atomic;
mod chain;
mod composite;
mod control;
mod conversion;
mod float;
mod fragment;
mod function;
pub mod image;
mod integer;
pub mod kernel;
mod matrix;
mod memory;
mod specialization;
mod subgroup;

pub use control::{Exit, Helper, Join, Signature};
use dissent_case::{
    Op, Opcode,
    spirv::{GlslStd450Op, OpenclStd100Op, StorageClass},
};

use crate::{
    builder::Builder,
    checksum::SUM,
    dice::Dice,
    interface::Table,
    plan::{Plan, Stage},
};

const FAMILIES: &[Family] = &[
    integer::FAMILY,
    chain::FAMILY,
    image::FAMILY,
    kernel::INTEGERS,
    kernel::MATH,
    kernel::TRANSFERS,
    kernel::POINTERS,
    kernel::GROUPS,
    composite::FAMILY,
    conversion::FAMILY,
    float::FAMILY,
    function::FAMILY,
    matrix::FAMILY,
    specialization::FAMILY,
    fragment::FAMILY,
    atomic::FAMILY,
    memory::FAMILY,
    control::FAMILY,
    subgroup::FAMILY,
];

/// How many rows are tried for one statement before the run of statements is given up.
const ATTEMPTS: u32 = 200;
/// The percentage of statements in a large case that are probes.
const PROBE_SHARE: u32 = 2;
/// A family of this weight or more is what a profile is named for, and is never left out.
const LEADING: u32 = 100;
/// Nor is a row of this weight or more, where its family is in.
const STAPLE: u32 = 10;

pub struct Family {
    /// Its share of the statements under a plan; 0 keeps it out. Integers have 40.
    pub weight: fn(&Plan) -> u32,
    /// Whether its rows work as probes: they stay in one block, and take any float from `value` and `some_float`.
    pub probes: bool,
    pub rows: &'static [Row],
}

/// Instructions that share a precondition and an emitter. The emitter is given the one that was drawn.
pub struct Row {
    opcodes: Opcodes,
    /// Of each of the instructions, against the others of the family.
    weight: u32,
    when: Precondition,
    emit: Emitter,
}

type Precondition = fn(&Builder) -> bool;
type Emitter = fn(&mut Builder, Opcode);

enum Opcodes {
    Core(&'static [Op]),
    Glsl(&'static [GlslStd450Op]),
    OpenCl(&'static [OpenclStd100Op]),
}

const fn core(opcodes: &'static [Op], weight: u32, when: Precondition, emit: Emitter) -> Row {
    Row { opcodes: Opcodes::Core(opcodes), weight, when, emit }
}

/// A row for shaders only.
const fn glsl(opcodes: &'static [GlslStd450Op], weight: u32, when: Precondition, emit: Emitter) -> Row {
    Row { opcodes: Opcodes::Glsl(opcodes), weight, when, emit }
}

/// A row for kernels only.
const fn opencl(opcodes: &'static [OpenclStd100Op], weight: u32, when: Precondition, emit: Emitter) -> Row {
    Row { opcodes: Opcodes::OpenCl(opcodes), weight, when, emit }
}

fn always(_: &Builder) -> bool {
    true
}

fn in_shader(b: &Builder) -> bool {
    !b.plan.is_kernel()
}

fn in_kernel(b: &Builder) -> bool {
    b.plan.is_kernel()
}

/// The instruction that a [`core`] row was given.
fn op_of(opcode: Opcode) -> Op {
    if let Opcode::Core(op) = opcode { op } else { Op::ExtInst }
}

#[derive(Clone, Copy)]
struct Choice {
    row: &'static Row,
    opcode: Opcode,
    probes: bool,
}

/// The instructions of one case, with their weights.
pub struct Menu {
    choices: Vec<Choice>,
    /// The running total of the weights, scaled to end at the number of values that a die has.
    ends: Vec<u32>,
}

impl Menu {
    const TOTAL: u32 = 1 << 16;

    /// Leaves out or stresses whole families, and single instructions: what all cases mix evenly, none has densely.
    pub fn draw(dice: &mut Dice, plan: &Plan) -> Self {
        let mut dice = dice.fork();
        let (mut choices, mut weights) = (Vec::with_capacity(256), Vec::with_capacity(256));
        for (position, family) in FAMILIES.iter().enumerate() {
            let weight = (family.weight)(plan);
            let is_essential = position == 0 || weight >= LEADING || plan.is_tiny;
            let stress = dice.pick(&[0, 1, 2, 2, 2, 4, 8]).max(2 * u32::from(is_essential));
            if weight * stress == 0 || (plan.is_tiny && !family.probes) {
                continue;
            }
            let (first, kept) = (weights.len(), if plan.is_tiny { 100 } else { dice.pick(&[35, 70, 100]) });
            for row in family.rows {
                let mut add = |opcode| {
                    if dice.chance(kept) || row.weight >= STAPLE {
                        choices.push(Choice { row, opcode, probes: family.probes });
                        weights.push(if plan.is_tiny { 1.0 } else { (row.weight * dice.pick(&[1, 1, 1, 3])) as f32 });
                    }
                };
                match row.opcodes {
                    Opcodes::Core(ops) => ops.iter().for_each(|&op| add(Opcode::Core(op))),
                    Opcodes::Glsl(ops) if !plan.is_kernel() => ops.iter().for_each(|&op| add(Opcode::Glsl(op))),
                    Opcodes::OpenCl(ops) if plan.is_kernel() => ops.iter().for_each(|&op| add(Opcode::OpenCl(op))),
                    _ => {}
                }
            }
            let scale = match plan.is_tiny {
                true if weight >= LEADING => 8.0,
                true => 1.0,
                false => (weight * stress) as f32 / weights[first..].iter().sum::<f32>(),
            };
            weights[first..].iter_mut().for_each(|weight| *weight *= scale);
        }
        let (scale, mut sum) = (Self::TOTAL as f32 / weights.iter().sum::<f32>(), 0.0);
        let running = |weight: &f32| {
            sum += weight * scale;
            sum as u32
        };
        Self { choices, ends: weights.iter().map(running).collect() }
    }

    fn pick(&self, dice: &mut Dice) -> Choice {
        let point = dice.below(Self::TOTAL);
        self.choices[self.ends.partition_point(|&end| end <= point).min(self.choices.len() - 1)]
    }
}

impl Builder<'_> {
    /// Emits one row, and says whether any could be found.
    fn statement(&mut self) -> bool {
        (0..ATTEMPTS).any(|_| {
            let Choice { row, opcode, probes } = self.menu.pick(&mut self.dice);
            if !(row.when)(self) {
                return false;
            }
            (self.probing, self.unsure) = (probes && (self.plan.is_tiny || self.dice.chance(PROBE_SHARE)), false);
            let is_kept = self.unless_avoided(|b| (row.emit)(b, opcode));
            self.probing = false;
            is_kept
        })
    }

    /// Emits about `budget` instructions, or as many as are left to the enclosing statements.
    pub fn statements(&mut self, budget: u32) {
        let outer = self.limit;
        self.limit = outer.min(self.emitted + budget);
        // A row may emit nothing, so the rows are counted too.
        for _ in 0..budget {
            if self.emitted >= self.limit || self.dice.is_spent() || !self.statement() {
                break;
            }
            if self.dice.chance(4) {
                self.flush();
            }
        }
        self.limit = outer;
    }

    /// Stores what an invocation has computed, and returns from the entry point.
    fn end_invocation(&mut self) {
        for at in 0..self.places.len() {
            if self.places[at].class == StorageClass::Private {
                self.observe(self.places[at]);
            }
        }
        self.flush();
        self.output_sum();
        self.terminate(Op::Return, &[]);
    }
}

/// Fills the entry point.
pub fn program(b: &mut Builder) {
    b.frame.sum = b.splat(SUM, 1);
    if b.plan.is_tiny {
        for _ in 0..b.dice.pick(&[1, 1, 2, 3]) {
            b.statement();
        }
        if b.has_table(Table::Outputs) && b.plan.stage != Stage::Fragment {
            return b.terminate(Op::Return, &[]);
        }
    } else {
        let scope = b.open_scope();
        // The rest goes to the checksum.
        b.statements(b.plan.size - (b.plan.size / 4).min(60));
        b.close_scope(scope);
    }
    b.end_invocation();
}
