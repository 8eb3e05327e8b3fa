//! Atomic instructions.

use dissent_case::{Inst, Op, spirv::ExecutionModel};

use super::{
    Translator, Value,
    stage::{HELPER, SCRATCH},
};
use crate::ir::{I32, Val};

impl<'a> Translator<'a> {
    pub(super) fn atomic(&self, inst: &Inst) -> Option<Value<'a>> {
        let (ir, operand) = (self.ir, || self.arg(inst, 3));
        let modify = |operation: &str, value: Val<'a>| {
            if value.ty.len > 1 {
                return self.refuse("atomic operations on vectors");
            }
            let address = self.atomic_target(inst);
            ir.emit(value.ty, format_args!("atomicrmw {operation} {address}, {value} monotonic"))
        };
        let val = match inst.op {
            Op::AtomicLoad => self.arg(inst, 0).load(self.ty(inst.ty)),
            Op::AtomicStore => modify("xchg", operand()),
            Op::AtomicFlagClear => modify("xchg", ir.zero(I32)),
            Op::AtomicFlagTestAndSet => modify("xchg", ir.int(1)).ne(0),
            Op::AtomicCompareExchange | Op::AtomicCompareExchangeWeak => {
                let (address, new, expected) = (self.atomic_target(inst), self.arg(inst, 4), self.arg(inst, 5));
                let pair = ir.emit(new.ty, format_args!("cmpxchg {address}, {expected}, {new} monotonic monotonic"));
                ir.emit(new.ty, format_args!("extractvalue {{{}, i1}} {}, 0", new.ty, pair.bare()))
            }
            Op::AtomicExchange => modify("xchg", operand()),
            Op::AtomicIIncrement => modify("add", ir.bits(self.ty(inst.ty), 1)),
            Op::AtomicIDecrement => modify("sub", ir.bits(self.ty(inst.ty), 1)),
            Op::AtomicIAdd => modify("add", operand()),
            Op::AtomicISub => modify("sub", operand()),
            Op::AtomicSMin => modify("min", operand()),
            Op::AtomicUMin => modify("umin", operand()),
            Op::AtomicSMax => modify("max", operand()),
            Op::AtomicUMax => modify("umax", operand()),
            Op::AtomicAnd => modify("and", operand()),
            Op::AtomicOr => modify("or", operand()),
            Op::AtomicXor => modify("xor", operand()),
            Op::AtomicFAddEXT => modify("fadd", operand()),
            Op::AtomicFMinEXT => modify("fmin", operand()),
            Op::AtomicFMaxEXT => modify("fmax", operand()),
            _ => return None,
        };
        Some(vec![val])
    }

    fn atomic_target(&self, inst: &Inst) -> Val<'a> {
        let (address, frame) = (self.arg(inst, 0), self.context.get().frame);
        if self.model == ExecutionModel::Fragment {
            address.unless(frame.get(HELPER), frame.offset(SCRATCH.0))
        } else {
            address
        }
    }
}
