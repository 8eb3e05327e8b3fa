//! Instructions that build, take apart and move values.

use std::ops::Range;

use dissent_case::{Id, Inst, Op};

use super::{Translator, Value};
use crate::ir::Val;

impl<'a> Translator<'a> {
    pub(super) fn composite(&self, inst: &Inst) -> Option<Value<'a>> {
        let (ir, arg) = (self.ir, |position| self.arg(inst, position));
        let rest = |start: usize| inst.args.get(start..).unwrap_or_default();
        Some(match inst.op {
            Op::Undef => self.zeros(inst.ty),
            Op::CopyObject | Op::CopyLogical | Op::ExpectKHR => {
                let strides = self.strides.borrow().get(&inst.arg(0)).copied();
                self.strides.borrow_mut().extend(strides.map(|strides| (inst.id, strides)));
                self.value(inst.arg(0))
            }
            Op::CompositeConstruct => {
                let parts = inst.args.iter().flat_map(|&id| self.value(Id(id)));
                match self.shape(inst.ty).leaf {
                    Some(_) => vec![ir.vector(&parts.flat_map(Val::components).collect::<Vec<_>>())],
                    None => parts.collect(),
                }
            }
            Op::CompositeConstructReplicateEXT => match self.shape(inst.ty).leaf {
                Some(ty) => vec![arg(0).splat(ty.len)],
                None => self.value(inst.arg(0)).into_iter().cycle().take(self.leaf_types(inst.ty).len()).collect(),
            },
            Op::CompositeExtract => {
                let (whole, (leaves, component)) = (self.value(inst.arg(0)), self.locate(inst.arg(0), rest(1)));
                whole.get(leaves)?.iter().map(|&leaf| component.map_or(leaf, |at| leaf.at(at))).collect()
            }
            Op::CompositeInsert => {
                let (mut whole, (leaves, component)) = (self.value(inst.arg(1)), self.locate(inst.arg(1), rest(2)));
                for (leaf, part) in whole.get_mut(leaves)?.iter_mut().zip(self.value(inst.arg(0))) {
                    *leaf = component.map_or(part, |at| leaf.with(at, part));
                }
                whole
            }
            Op::VectorExtractDynamic => vec![arg(0).at(arg(1)).freeze()],
            Op::VectorInsertDynamic => vec![arg(0).with(arg(2), arg(1)).freeze()],
            Op::VectorShuffle => {
                let (a, b) = (arg(0), arg(1));
                // LLVM wants two vectors of one length. A pick of 0xffffffff may give anything.
                let len = a.ty.len.max(b.ty.len);
                let pick = |&at: &u32| match at.checked_sub(a.ty.len) {
                    None => at,
                    Some(at) if at < b.ty.len => len + at,
                    Some(_) => 0,
                };
                vec![a.first(len).shuffle(b.first(len), &rest(2).iter().map(pick).collect::<Vec<_>>())]
            }
            Op::Select => {
                let (condition, yes, no) = (arg(0), self.value(inst.arg(1)), self.value(inst.arg(2)));
                yes.into_iter().zip(no).map(|(yes, no)| condition.select(yes, no)).collect()
            }
            Op::Transpose => self.transpose(&self.value(inst.arg(0))),
            _ => return None,
        })
    }

    pub(super) fn transpose(&self, columns: &[Val<'a>]) -> Value<'a> {
        let row = |at| self.ir.vector(&columns.iter().map(|column| column.at(at)).collect::<Vec<_>>());
        (0..columns.first().map_or(0, |column| column.ty.len)).map(row).collect()
    }

    /// The leaves that literal indices into a value lead to, and the component if they go on into a vector.
    fn locate(&self, value: Id, indices: &[u32]) -> (Range<usize>, Option<u32>) {
        let (mut shape, mut start) = (self.shape(self.index.type_of(value)), 0);
        for &at in indices {
            if shape.leaf.is_some() {
                return (start..start + 1, Some(at));
            }
            if let Some(&(member, _)) = shape.members.get(at as usize) {
                start +=
                    shape.members[..at as usize].iter().map(|&(ty, _)| self.shape(ty).leaves as usize).sum::<usize>();
                shape = self.shape(member);
            } else {
                shape = self.shape(shape.element);
                start += at as usize * shape.leaves as usize;
            }
        }
        (start..start + shape.leaves as usize, None)
    }
}
