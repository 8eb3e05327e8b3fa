//! The reasons why a case judges nothing.

use std::fmt;

use dissent_case::{Id, Op};

use crate::{Result, value::Value};

#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
pub enum Stop {
    #[error("undefined behaviour: {0}")]
    Undefined(Cause),
    #[error("the reference does not support {0}")]
    Unsupported(Cause),
    #[error("the reference ran out of fuel: the case is too long, or never ends")]
    OutOfFuel,
}

#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Cause {
    /// The rule that is broken, or the thing that is not supported.
    pub rule: String,
    /// The opcode, and the result. For an instruction without one, its first operand.
    pub instruction: Option<(Op, Id)>,
    /// The position in the case's steps.
    pub step: Option<u32>,
    /// As in [`dissent_case::Writer`].
    pub invocation: Option<u32>,
    /// Whether behaviour surely is undefined. If not, the reference merely cannot show that it is defined.
    pub is_certain: bool,
}

impl Stop {
    /// Whether the case surely has undefined behaviour. A branch on an unsettled value, say, may be harmless.
    pub fn is_certain_ub(&self) -> bool {
        matches!(self, Self::Undefined(cause) if cause.is_certain)
    }
}

impl fmt::Display for Cause {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let instruction = self.instruction.map(|(op, id)| match (op.has_result(), id.is_some()) {
            (true, _) => format!("{id} = Op{op}"),
            (false, true) => format!("Op{op} {id}"),
            (false, false) => format!("Op{op}"),
        });
        let step = self.step.map(|step| format!("step {step}"));
        let invocation = self.invocation.map(|invocation| format!("invocation {invocation}"));
        let place: Vec<String> = [instruction, step, invocation].into_iter().flatten().collect();
        if place.is_empty() { f.write_str(&self.rule) } else { write!(f, "{} ({})", self.rule, place.join(", ")) }
    }
}

/// A [`Stop`] on its way out, boxed to keep results small. Each layer adds what it knows of the place.
#[derive(Clone, Debug, PartialEq)]
pub struct Fault(Box<Stop>);

impl Fault {
    /// Behaviour surely is undefined.
    #[cold]
    pub fn undefined(rule: impl Into<String>) -> Self {
        Self(Box::new(Stop::Undefined(Cause { rule: rule.into(), is_certain: true, ..Cause::default() })))
    }

    /// Behaviour may be undefined, or the reference cannot follow it.
    #[cold]
    pub fn undecided(rule: impl Into<String>) -> Self {
        Self::undefined(rule).uncertain()
    }

    pub fn uncertain(self) -> Self {
        self.with(|cause| cause.is_certain = false)
    }

    pub fn stop(&self) -> &Stop {
        &self.0
    }

    #[cold]
    pub fn unsupported(what: impl Into<String>) -> Self {
        Self(Box::new(Stop::Unsupported(Cause { rule: what.into(), ..Cause::default() })))
    }

    /// The module or case is not valid.
    #[cold]
    pub fn malformed(what: impl Into<String>) -> Self {
        Self::unsupported(format!("invalid input: {}", what.into()))
    }

    #[cold]
    pub fn out_of_fuel() -> Self {
        Self(Box::new(Stop::OutOfFuel))
    }

    pub fn at(self, instruction: (Op, Id)) -> Self {
        self.with(|cause| _ = cause.instruction.get_or_insert(instruction))
    }

    pub fn in_step(self, step: u32) -> Self {
        self.with(|cause| _ = cause.step.get_or_insert(step))
    }

    pub fn by(self, invocation: u32) -> Self {
        self.with(|cause| _ = cause.invocation.get_or_insert(invocation))
    }

    #[cold]
    fn with(mut self, note: impl FnOnce(&mut Cause)) -> Self {
        if let Stop::Undefined(cause) | Stop::Unsupported(cause) = &mut *self.0 {
            note(cause);
        }
        self
    }
}

impl From<Fault> for Stop {
    fn from(fault: Fault) -> Self {
        *fault.0
    }
}

impl Value {
    /// The bits of a value that the run cannot go on without. `what` names its role, such as "a divisor".
    #[inline]
    pub fn decided(self, what: &str) -> Result<u64> {
        self.exact().ok_or_else(|| self.undecided(what))
    }

    #[cold]
    pub fn undecided(self, what: &str) -> Fault {
        let source = if self == Self::Poison { "an undefined value" } else { "a value that the device may choose" };
        Fault::undecided(format!("{what} depends on {source}"))
    }
}
