//! What only kernels have: OpenCL.std, physical pointers and their own group operations.

mod group;
mod integer;
mod math;
mod pointer;
mod transfer;

pub use group::FAMILY as GROUPS;
pub use integer::FAMILY as INTEGERS;
pub use math::FAMILY as MATH;
pub use pointer::FAMILY as POINTERS;
pub use transfer::FAMILY as TRANSFERS;

use dissent_case::{Argument, Id, Op, Scalar, spirv::StorageClass};

use crate::{builder::Builder, plan::Plan, types::Ty, value::Value};

/// Every device takes 1,024 bytes of arguments, and the largest here has 32.
const MAX_ARGUMENTS: usize = 12;

/// The arguments that these families have given the kernel.
#[derive(Default)]
pub struct Arguments {
    count: usize,
    /// The buffers that vectors are loaded from: their elements, their classes and their positions.
    sources: Vec<(Scalar, StorageClass, usize)>,
}

fn for_kernels(plan: &Plan, weight: u32) -> u32 {
    if plan.is_kernel() { weight } else { 0 }
}

fn has_room(b: &Builder) -> bool {
    b.arguments.count < MAX_ARGUMENTS
}

impl Builder<'_> {
    fn extra_argument(&mut self, ty: Id, argument: Argument) -> usize {
        self.arguments.count += 1;
        self.add_argument(ty, argument)
    }

    fn pointer_type(&mut self, class: StorageClass, pointee: Ty) -> Id {
        let pointee = self.type_id(pointee);
        self.editor.pointer(class, pointee)
    }

    /// `pointer`, of type `ty`, moved by a number of its elements within its object.
    fn moved(&mut self, ty: Id, pointer: Id, elements: Value) -> Id {
        let op = self.dice.pick(&[Op::InBoundsPtrAccessChain, Op::PtrAccessChain]);
        self.raw(op, ty, &[pointer.0, elements.id.0])
    }
}
