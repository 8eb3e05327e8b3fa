//! Helper functions, with value and pointer parameters.

use dissent_case::{Id, Inst, Op, Opcode, Words, spirv::StorageClass};

use super::looping::{MAX_ITERATIONS, MAX_REPEATS};
use crate::{
    builder::{Builder, Frame},
    checksum::SUM,
    place::{Base, Place},
    pool::Scope,
    types::Ty,
    value::{Spread, Value},
};

#[derive(Clone)]
pub struct Signature {
    /// Each with whether it is passed by pointer.
    parameters: Vec<(Ty, bool)>,
    result: Outcome,
    /// Where the checksum goes, unless it is returned.
    sum_place: Option<Place>,
    /// How far an early return may diverge. Nothing promises that invocations reconverge after a call.
    pub(super) return_flow: Spread,
}

#[derive(Clone, Copy, PartialEq)]
enum Outcome {
    Checksum,
    Value(Ty),
    Nothing,
}

#[derive(Clone)]
pub struct Helper {
    id: Id,
    signature: Signature,
    /// The kernel arguments that it takes last.
    captures: Vec<usize>,
    /// The most divergent place that it may be called from, and whether that may be a scattered one.
    flow: (Spread, bool),
    /// How often its first call may run; its loops were sized for that.
    repeats: u32,
    iterations: u32,
    /// With those of the helpers that it calls.
    instructions: u32,
}

impl Builder<'_> {
    pub(super) fn return_from_helper(&mut self, scope: Scope) {
        let Signature { result, sum_place, .. } = *self.frame.signature.as_ref().expect("this is a helper");
        let value = if let Outcome::Value(ty) = result { Some(self.ordinary(ty)) } else { None };
        self.close_scope(scope);
        if let Some(place) = sum_place {
            self.write(place, self.frame.sum);
        }
        match value.or((result == Outcome::Checksum).then_some(self.frame.sum)) {
            Some(value) => self.terminate(Op::ReturnValue, &[value.id.0]),
            None => self.terminate(Op::Return, &[]),
        }
    }

    fn result_type(&mut self, result: Outcome) -> Id {
        match result {
            Outcome::Checksum => self.type_id(SUM),
            Outcome::Value(ty) => self.type_id(ty),
            Outcome::Nothing => self.void(),
        }
    }

    /// Whether some invocations may return from a helper before others, when it is called here.
    fn tolerates_divergent_return(&self) -> bool {
        self.frame.flow == Spread::Varying || !self.plan.wants_uniform_flow()
    }
}

fn define(b: &mut Builder) -> Helper {
    let mut parameters = Vec::new();
    for _ in 0..b.dice.below(4) {
        let is_pointer = b.dice.chance(35);
        parameters
            .push((if is_pointer { b.stored_type() } else { b.recent_type(|_| true).unwrap_or(Ty::U32) }, is_pointer));
    }
    let result = match b.dice.below(5) {
        0 | 1 => Outcome::Checksum,
        2 => Outcome::Nothing,
        _ => Outcome::Value(b.any_type()),
    };
    parameters.extend((result != Outcome::Checksum).then_some((SUM, true)));
    let return_flow = if b.tolerates_divergent_return() { Spread::Varying } else { Spread::Uniform };
    let callee = Frame::callee(&b.frame, b.editor.fresh());
    let caller = std::mem::replace(&mut b.frame, callee);
    let (emitted, iterations) = (b.emitted + b.inlined, b.iterations);

    let (mut declarations, mut values, mut places) = (Vec::new(), Vec::new(), Vec::new());
    for &(ty, is_pointer) in &parameters {
        let (pointee, id) = (b.type_id(ty), b.fresh());
        let declared = if is_pointer { b.editor.pointer(StorageClass::Function, pointee) } else { pointee };
        declarations.push(Inst::new(Op::FunctionParameter, declared, id, &[]));
        if is_pointer {
            places.push(Place::variable(id, StorageClass::Function, ty))
        } else {
            values.push(Value::ordinary(id, ty))
        }
    }
    let sum_place = if result == Outcome::Checksum { None } else { places.pop() };
    let signature = Signature { parameters, result, sum_place, return_flow };
    (b.frame.signature, b.frame.places) = (Some(signature.clone()), places);
    b.frame.sum = if let Some(place) = sum_place { b.read(place) } else { b.splat(SUM, 1) };
    let (scope, size) = (b.open_scope(), b.arm_size());
    values.into_iter().for_each(|value| b.keep(value));
    b.statements(size + 5);
    b.return_from_helper(scope);

    let mut frame = std::mem::replace(&mut b.frame, caller);
    let (captures, capturing): (Vec<usize>, Vec<Inst>) = std::mem::take(&mut frame.captures).into_iter().unzip();
    declarations.extend(capturing);
    let flow = if frame.is_collective { (frame.flow, frame.scattered) } else { (Spread::Varying, true) };
    let (repeats, result_type, control) = (frame.repeats, b.result_type(result), b.control_hint(Op::Function));
    let id = b.add_function(frame, result_type, control, declarations);
    Helper {
        id,
        signature,
        captures,
        flow,
        repeats,
        iterations: b.iterations - iterations,
        instructions: b.emitted + b.inlined - emitted,
    }
}

/// An earlier helper that may be called here too.
fn reuse(b: &mut Builder) -> Option<Helper> {
    let helper = b.helpers.get(b.dice.index(2 * b.helpers.len()))?;
    let is_safe = b.frame.divergence() <= helper.flow.0
        && (helper.flow.1 || !b.frame.scattered)
        && (helper.signature.return_flow == Spread::Uniform || b.tolerates_divergent_return());
    let is_cheap = b.frame.repeats <= if helper.iterations == 0 { MAX_REPEATS } else { helper.repeats }
        && b.iterations + helper.iterations <= MAX_ITERATIONS
        && b.inlined + helper.instructions <= b.plan.size / 2;
    if !(is_safe && is_cheap) {
        return None;
    }
    b.iterations += helper.iterations;
    b.inlined += helper.instructions;
    Some(helper.clone())
}

pub fn call(b: &mut Builder, _: Opcode) {
    let helper = reuse(b).unwrap_or_else(|| {
        let helper = define(b);
        b.helpers.push(helper.clone());
        helper
    });
    b.frame.is_collective |= helper.flow != (Spread::Varying, true);
    let Signature { parameters, result, sum_place, .. } = &helper.signature;
    let mut args = Words::from_slice(&[helper.id.0]);
    for &(ty, is_pointer) in &parameters[..parameters.len() - usize::from(sum_place.is_some())] {
        let id = if is_pointer {
            // Only a whole variable may be passed, and a shader's pointer parameters must not alias (SPIR-V 2.18.2).
            let may_alias = b.plan.is_kernel();
            let is_free = |place: Place| matches!(place.base, Base::Whole(id) if may_alias || !args.contains(&id.0));
            let known = b.find_place(|place| place.ty == ty && place.class == StorageClass::Function && is_free(place));
            let place = known.unwrap_or_else(|| b.declare_variable(ty));
            b.pointer_to(place).id
        } else {
            b.ordinary(ty).id
        };
        args.push(id.0);
    }
    let sum_variable = sum_place.map(|_| b.variable(SUM));
    if let Some(variable) = sum_variable {
        b.write(variable, b.frame.sum);
        args.push(b.pointer_to(variable).id.0);
    }
    args.extend(helper.captures.iter().map(|&position| b.argument(position).0));
    let result_type = b.result_type(*result);
    let id = b.raw(Op::FunctionCall, result_type, &args);
    if let Some(variable) = sum_variable {
        b.frame.sum = b.read(variable);
    }
    match *result {
        Outcome::Checksum => b.keep(Value::ordinary(id, SUM)),
        Outcome::Value(ty) => b.keep(Value::ordinary(id, ty)),
        Outcome::Nothing => {}
    }
}
