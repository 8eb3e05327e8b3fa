//! Integer comparisons.

use std::cmp::Ordering::{Greater, Less};

use dissent_case::{Inst, Op};

use super::total_or;
use crate::{Result, decode::Decoder, machine::Action, memory::compare_addresses, value::Value};

pub fn decode(d: &mut Decoder, inst: &Inst) -> Result<Option<Action>> {
    // Each asks whether the operands are equal, or in one order, and wants that to hold or not.
    let (order, wanted, is_signed) = match inst.op {
        Op::IEqual => (None, true, false),
        Op::INotEqual => (None, false, false),
        Op::ULessThan => (Some(Less), true, false),
        Op::UGreaterThan => (Some(Greater), true, false),
        Op::ULessThanEqual => (Some(Greater), false, false),
        Op::UGreaterThanEqual => (Some(Less), false, false),
        Op::SLessThan => (Some(Less), true, true),
        Op::SGreaterThan => (Some(Greater), true, true),
        Op::SLessThanEqual => (Some(Greater), false, true),
        Op::SGreaterThanEqual => (Some(Less), false, true),
        _ => return Ok(None),
    };
    // Flipping the sign bit turns the signed order into the unsigned one.
    let flip = u64::from(is_signed) << (d.operand(inst.arg(0))?.scalar.width() - 1);
    let inexact = move |memory: &_, values: &[Value]| match is_signed {
        true => Value::unknown(values),
        false => compare_addresses(memory, values, wanted, order),
    };
    match order {
        None => total_or(d, inst, move |[a, b]| u64::from((a == b) == wanted), inexact),
        Some(Less) => total_or(d, inst, move |[a, b]| u64::from((a ^ flip < b ^ flip) == wanted), inexact),
        Some(_) => total_or(d, inst, move |[a, b]| u64::from((a ^ flip > b ^ flip) == wanted), inexact),
    }
}
