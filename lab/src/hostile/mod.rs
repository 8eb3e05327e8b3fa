//! Changes that the specification allows and that move results as far as it allows. None may raise an alarm.

mod float;
mod garbage;

use dissent_case::{Index, Module};

use crate::pass::Pass::{self, *};

pub struct Hostile {
    pub name: &'static str,
    pub does: &'static str,
    pass: Pass,
}

const fn row(name: &'static str, does: &'static str, pass: Pass) -> Hostile {
    Hostile { name, does, pass }
}

/// In an order in which they can all be applied to one module.
#[rustfmt::skip]
pub static HOSTILE: &[Hostile] = &[
    row("expand", "writes out Fma, mad, FMix and dot products, in another order than their formulas", Insts(float::expand)),
    row("reassociate", "turns (a + b) + c into a + (b + c), and products likewise", Insts(float::reassociate)),
    row("distribute", "turns a * (b + c) into a * b + a * c", Insts(float::distribute)),
    row("fuse", "contracts a * b + c to a fused multiply-add", Insts(float::fuse)),
    row("commute", "exchanges the operands of sums, products, minima and maxima", Insts(float::commute)),
    row("reciprocal", "divides by multiplying with the reciprocal", Insts(float::reciprocal)),
    row("last-place", "moves the results of inexact functions by a unit in the last place", Insts(float::last_place)),
    row("round-halves", "sends the halves of Round to the even neighbour", Insts(float::round_halves)),
    row("assume-finite", "compares and classifies as if there were no NaN or infinity", Insts(float::assume_finite)),
    row("negative-zero", "gives each computed zero a minus sign", Insts(float::negative_zero)),
    row("flush-denormals", "flushes the denormal operands and results of arithmetic", Insts(float::flush_denormals)),
    row("lower-relaxed", "computes RelaxedPrecision arithmetic in 16 bits", Insts(float::lower_relaxed)),
    row("sub-texel", "moves each gather by a small part of a texel", Insts(float::sub_texel)),
    row("garbage-undefined", "puts garbage in OpUndef and in undefined shuffle components", Whole(garbage::undefined)),
    row("garbage-results", "gives garbage for oversized shifts and bit fields", Insts(garbage::results)),
    row("garbage-variables", "puts garbage in function and private variables without an initializer", Whole(garbage::variables)),
    row("garbage-workgroup", "puts garbage in workgroup memory", Whole(garbage::workgroup)),
    row("garbage-padding", "writes garbage to the padding of a kernel's three-component vectors", Insts(garbage::padding)),
];

pub fn hostile(name: &str) -> Option<&'static Hostile> {
    HOSTILE.iter().find(|change| change.name == name)
}

impl Hostile {
    /// Says whether the module changed.
    pub fn apply(&self, module: &mut Module) -> bool {
        let changed = self.pass.run(&Index::new(module));
        changed.map(|changed| *module = changed).is_some()
    }
}
