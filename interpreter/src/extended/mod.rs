//! The extended instruction sets GLSL.std.450 and OpenCL.std.

mod cofactors;
mod common;
mod elementary;
mod geometry;
mod glsl;
mod inherited;
mod integer;
mod opencl;
mod pack;
mod parts;
mod select;
mod transfer;
mod ulp;

use dissent_case::{Inst, Opcode};

use crate::{
    Result,
    decode::Decoder,
    float::{Env, Real},
    machine::Action,
};

/// The position of an extended instruction's first operand, after its set and its number.
const FIRST: usize = 2;

type OfOne = fn(&Env, Real) -> Option<Real>;
type OfTwo = fn(&Env, Real, Real) -> Option<Real>;

pub fn decode(d: &mut Decoder, inst: &Inst) -> Result<Option<Action>> {
    let opcode = Opcode::of(inst, d.index);
    if let Some(function) = integer::Function::of(opcode) {
        return function.decode(d, inst);
    }
    match opcode {
        Opcode::Glsl(op) => glsl::decode(d, inst, op),
        Opcode::OpenCl(op) => opencl::decode(d, inst, op),
        Opcode::Core(_) => Ok(None),
    }
}
