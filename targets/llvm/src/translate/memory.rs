//! Variables, loads, stores and pointers.

use dissent_case::{
    Id, Inst, Op, Type,
    spirv::{AddressingModel, Decoration, ExecutionModel, StorageClass},
};

use super::{
    Handle, Translator, Value,
    stage::HELPER,
    types::{Layout, Leaf},
};
use crate::{
    ir::{I64, PTR, Val},
    runtime::scheduler::step,
};

impl<'a> Translator<'a> {
    pub(super) fn memory(&self, inst: &Inst) -> Option<Value<'a>> {
        let (ir, first) = (self.ir, || self.arg(inst, 0));
        let val = match inst.op {
            Op::Load => return Some(self.load(first(), self.pointee(inst.arg(0)))),
            Op::Store => return self.store_through(inst.arg(0), &self.value(inst.arg(1))),
            Op::CopyMemory => {
                let (to, from) = (self.pointee(inst.arg(0)), self.pointee(inst.arg(1)));
                if to.declared || from.declared {
                    return self.store_through(inst.arg(0), &self.load(self.arg(inst, 1), from));
                }
                ir.copy(first(), self.arg(inst, 1), ir.bits(I64, self.shape(to.ty).size));
                return Some(Vec::new());
            }
            Op::CopyMemorySized => {
                ir.copy(first(), self.arg(inst, 1), self.arg(inst, 2));
                return Some(Vec::new());
            }
            // Invocations take turns on one thread, so memory is always in order.
            Op::MemoryBarrier | Op::LifetimeStart | Op::LifetimeStop => return Some(Vec::new()),
            Op::Variable => {
                let size = self.shape(self.pointee(inst.id).ty).size;
                let address = ir.alloca(size, self.alignment(inst));
                match self.shape(self.pointee(inst.id).ty).leaf {
                    Some(ty) if ty.bytes() == size => address.store(ir.zero(ty)),
                    _ => ir.clear(address, ir.bits(I64, size)),
                }
                self.initialise(address, inst);
                address
            }
            Op::AccessChain | Op::InBoundsAccessChain => self.access_chain(inst, first(), 1),
            Op::PtrAccessChain | Op::InBoundsPtrAccessChain => {
                self.access_chain(inst, first().element(self.arg(inst, 1), self.pointer_stride(inst.arg(0))), 2)
            }
            Op::ArrayLength => self.array_length(inst),
            Op::PtrEqual => first().eq(self.arg(inst, 1)),
            Op::PtrNotEqual => first().ne(self.arg(inst, 1)),
            Op::PtrDiff => {
                let bytes = first().address() - self.arg(inst, 1).address();
                bytes.binary("sdiv", self.pointer_stride(inst.arg(0)).max(1)).resize(self.ty(inst.ty).width)
            }
            Op::SizeOf => ir.bits(self.ty(inst.ty), self.shape(self.pointee(inst.arg(0)).ty).size),
            Op::ConvertPtrToU => self.address_of(first()).resize(self.ty(inst.ty).width),
            Op::ConvertUToPtr => self.pointer_to(first()),
            Op::PtrCastToGeneric | Op::GenericCastToPtr => first(),
            Op::GenericCastToPtrExplicit => self.storage_class(first()).eq(inst.word(1)).select(first(), 0),
            Op::GenericPtrMemSemantics => {
                let (workgroup_memory, cross_workgroup_memory) = (0x100, 0x200);
                let shared = self.storage_class(first()).eq(StorageClass::Workgroup as u32);
                shared.select(ir.int(workgroup_memory), cross_workgroup_memory)
            }
            _ => return None,
        };
        Some(vec![val])
    }

    /// The memory holds zeros already.
    pub(super) fn initialise(&self, address: Val<'a>, variable: &Inst) {
        if self.index.def(variable.arg(1)).is_some_and(|initial| initial.op != Op::ConstantNull) {
            self.store(address, self.pointee(variable.id), &self.value(variable.arg(1)));
        }
    }

    pub(super) fn load(&self, address: Val<'a>, layout: Layout) -> Value<'a> {
        let load = |Leaf { offset, ty, scattered }| match scattered {
            None => address.offset(offset).load(ty),
            Some(stride) => {
                let component = |at| address.offset(offset + u64::from(at) * stride).load(ty.scalar());
                self.ir.vector(&(0..ty.len).map(component).collect::<Vec<_>>())
            }
        };
        self.leaves(layout).into_iter().map(load).collect()
    }

    pub(super) fn store(&self, address: Val<'a>, layout: Layout, value: &[Val<'a>]) {
        for (Leaf { offset, scattered, .. }, &leaf) in self.leaves(layout).into_iter().zip(value) {
            match scattered {
                None => address.offset(offset).store(leaf),
                Some(stride) => {
                    (0..).zip(leaf.components()).for_each(|(at, part)| address.offset(offset + at * stride).store(part))
                }
            }
        }
    }

    pub(super) fn store_through(&self, pointer: Id, value: &[Val<'a>]) -> Option<Value<'a>> {
        let (address, layout) = (self.val(pointer), self.pointee(pointer));
        let store = || self.store(address, layout, value);
        if layout.declared {
            self.unless_helper(store)
        } else {
            store()
        }
        Some(Vec::new())
    }

    /// A helper invocation changes no buffer or image.
    pub(super) fn unless_helper(&self, write: impl FnOnce()) {
        if self.model == ExecutionModel::Fragment {
            self.ir.when(!self.context.get().frame.get(HELPER), write);
        } else {
            write();
        }
    }

    fn pointer_stride(&self, pointer: Id) -> u64 {
        let layout = self.pointee(pointer);
        let declared = self.index.decoration_word(self.index.type_of(pointer), Decoration::ArrayStride);
        declared.filter(|_| layout.declared).map_or(self.shape(layout.ty).size, u64::from)
    }

    /// Follows the indices from position `start` on.
    fn access_chain(&self, inst: &Inst, mut address: Val<'a>, start: usize) -> Val<'a> {
        let (mut layout, mut offset) = (self.pointee(inst.arg(0)), 0u64);
        let mut indices = inst.args.iter().skip(start).map(|&id| Id(id));
        if let Some(entry) = self.buffer_entry(inst) {
            (address, layout.ty) = (entry.load(PTR), self.shape(layout.ty).element);
            indices.next();
        }
        for index in indices {
            let distance;
            if self.shape(layout.ty).element.is_some() {
                (distance, layout) = self.element(layout);
                let index = self.val(index).extend(64, true);
                match index.known() {
                    Some(number) => offset = offset.wrapping_add(number.wrapping_mul(distance)),
                    None => address = address.element(index, distance),
                }
            } else {
                (distance, layout) = self.member(layout, self.fixed(index) as usize);
                offset = offset.wrapping_add(distance);
            }
        }
        if let Some(strides) = layout.strides.filter(|_| self.shape(layout.ty).element.is_some()) {
            self.strides.borrow_mut().insert(inst.id, strides);
        }
        address.offset(offset)
    }

    /// For an access chain into an array of buffers: the address and size of the one that it picks.
    fn buffer_entry(&self, chain: &Inst) -> Option<Val<'a>> {
        let base = self.original(chain.arg(0));
        let is_array = matches!(self.index.ty(self.pointee(base).ty), Type::Array { .. } | Type::RuntimeArray { .. });
        let picks = matches!(chain.op, Op::AccessChain | Op::InBoundsAccessChain) && chain.args.len() > 1;
        let table = (is_array && picks).then(|| self.buffer_table(base))??;
        Some(table.element(self.arg(chain, 1), Handle::Buffer.bytes() as u64))
    }

    /// The pointer that this one is a copy of.
    fn original(&self, mut pointer: Id) -> Id {
        let copies = |def: &&Inst| {
            matches!(def.op, Op::CopyObject | Op::AccessChain | Op::InBoundsAccessChain) && def.args.len() == 1
        };
        while let Some(def) = self.index.def(pointer).filter(copies) {
            pointer = def.arg(0);
        }
        pointer
    }

    fn array_length(&self, inst: &Inst) -> Val<'a> {
        let block = self.original(inst.arg(0));
        let Some(entry) = self.buffer_table(block).or_else(|| self.buffer_entry(self.index.def(block)?)) else {
            return self.refuse("OpArrayLength of a variable pointer");
        };
        let (offset, array) = self.member(self.pointee(block), inst.word(1) as usize);
        ((entry.offset(8).load(I64) - offset).max(0) / self.element(array).0.max(1)).resize(self.ty(inst.ty).width)
    }

    /// Addresses have 64 bits here, whatever the module says.
    fn require_wide_addresses(&self) {
        if self.index.module.memory_model.iter().any(|model| model.word(0) == AddressingModel::Physical32 as u32) {
            self.refuse("32-bit addresses as integers");
        }
    }

    pub(super) fn address_of(&self, pointer: Val<'a>) -> Val<'a> {
        self.require_wide_addresses();
        pointer.address()
    }

    pub(super) fn pointer_to(&self, address: Val<'a>) -> Val<'a> {
        self.require_wide_addresses();
        address.resize(64).cast("inttoptr", PTR)
    }

    /// Where a generic pointer points: into the workgroup's memory, elsewhere into the case's, or to a stack.
    fn storage_class(&self, pointer: Val<'a>) -> Val<'a> {
        let (step, address) = (self.step(), pointer.address());
        let (shared, memory) = (step.get(step::SHARED).address(), step.get(step::MEMORY).address());
        (self.ir.int(StorageClass::Function as u32))
            .unless(
                (address - memory).compare("ule", step.get(step::MEMORY_END).address() - memory),
                StorageClass::CrossWorkgroup as u32,
            )
            .unless((address - shared).compare("ule", step.get(step::SHARED_BYTES)), StorageClass::Workgroup as u32)
    }
}
