//! Access chains, pointer casts and pointer comparisons.

use std::cmp::Ordering;

use dissent_case::{
    Api, Id, Inst, Op, Type,
    spirv::{Decoration, MemorySemantics, StorageClass},
};

use super::{Memory, StoreId};
use crate::{
    Result,
    decode::{Decoder, Layout},
    machine::{Action, Machine, action},
    registers::{Operand, Reg},
    stop::Fault,
    value::{Address, Value},
};

/// What decoding knows of the target of a pointer.
#[derive(Clone, Copy)]
pub struct Pointee {
    pub class: StorageClass,
    pub layout: Layout,
}

struct Index {
    operand: Operand,
    stride: u32,
    /// Logical pointers must stay within each array.
    bound: Option<u32>,
}

struct Chain {
    base: Reg,
    result: Reg,
    /// The index into an array of descriptors, and whether it must be dynamically uniform.
    descriptor: Option<(Index, bool)>,
    offset: i64,
    indices: Vec<Index>,
    limit: Limit,
}

/// What becomes of a pointer that leaves its region.
#[derive(Clone, Copy, PartialEq)]
enum Limit {
    None,
    Poison,
    Undefined,
}

pub fn decode(d: &mut Decoder, inst: &Inst) -> Result<Option<Action>> {
    match inst.op {
        Op::AccessChain | Op::InBoundsAccessChain | Op::PtrAccessChain | Op::InBoundsPtrAccessChain => {
            let chain = Chain::new(d, inst)?;
            action(move |m| chain.run(m))
        }
        Op::ArrayLength => {
            let (result, pointer) = (d.result(inst)?, d.operand(inst.arg(0))?);
            let (start, array) = d.types.member_layout(d.index, d.pointee(inst.arg(0))?.layout, inst.word(1))?;
            let stride = d.types.elements(d.index, array)?.0.max(1);
            map_pointer(result, pointer, move |memory, pointer| {
                let (address, region) = memory.target(pointer)?;
                let bytes = region.size.saturating_sub(start.saturating_add(address.offset as u32));
                Ok(Value::Exact(u64::from(bytes / stride) & result.scalar.mask()))
            })
        }
        Op::ConvertPtrToU | Op::ConvertUToPtr => {
            let (result, source) = (d.result(inst)?, d.operand(inst.arg(0))?);
            let keeps_address = result.scalar.width() >= d.types.pointer.width();
            let inexact = move |_: &Memory, values: &[Value]| match values[0] {
                Value::Address(_) if keeps_address => values[0],
                _ => Value::unknown(values),
            };
            action(move |m| m.map_exact_or(result, [source], |[bits]| bits, &inexact))
        }
        Op::GenericCastToPtr | Op::GenericCastToPtrExplicit => {
            let class = d.pointee(inst.id)?.class;
            let mismatch = if inst.op == Op::GenericCastToPtr { Value::Poison } else { Value::Exact(0) };
            map_pointer(d.result(inst)?, d.operand(inst.arg(0))?, move |memory, pointer| {
                Ok(match pointer {
                    Value::Address(address) if memory.region(address).class != class => mismatch,
                    _ => pointer,
                })
            })
        }
        Op::GenericPtrMemSemantics => map_pointer(d.result(inst)?, d.operand(inst.arg(0))?, |memory, pointer| {
            // Only "a valid memory semantics" is promised, so order bits may come too.
            memory.target(pointer).map(|_| Value::Between(0, MemorySemantics::all().bits() as i32))
        }),
        Op::PtrEqual | Op::PtrNotEqual => {
            let (result, operands, wanted) = (d.result(inst)?, d.operands(inst, 0)?, inst.op == Op::PtrEqual);
            let inexact = move |memory: &Memory, values: &[Value]| compare_addresses(memory, values, wanted, None);
            action(move |m| m.map_exact_or(result, operands, |[a, b]| u64::from((a == b) == wanted), &inexact))
        }
        Op::PtrDiff => {
            let (result, operands) = (d.result(inst)?, d.operands(inst, 0)?);
            let stride = i64::from(element_stride(d, inst.arg(0))?.max(1));
            action(move |m| {
                m.map(result, operands, |pointers| match pointers {
                    [Value::Address(a), Value::Address(b)] if a.region == b.region => {
                        let bytes = i64::from(a.offset) - i64::from(b.offset);
                        let elements = Value::Exact((bytes / stride) as u64 & result.scalar.mask());
                        Ok(if bytes % stride == 0 { elements } else { Value::Poison })
                    }
                    _ => Err(Fault::undefined("the pointers of a difference do not point into one array")),
                })
            })
        }
        Op::SizeOf => {
            let (result, size) = (d.result(inst)?, d.types.get(d.pointee(inst.arg(0))?.layout.ty)?.size);
            action(move |m| m.map_exact(result, [], |[]| size.into()))
        }
        _ => Ok(None),
    }
}

fn map_pointer(
    result: Operand,
    pointer: Operand,
    f: impl Fn(&Memory, Value) -> Result<Value> + 'static,
) -> Result<Option<Action>> {
    action(move |m| {
        m.each_lane(|m, lane| {
            let value = f(&m.memory, m.regs.get(pointer.first, lane))?;
            m.regs.set(result.first, lane, value);
            Ok(())
        })
    })
}

/// Whether comparing two values, of which one is not exact, gives `wanted`: an `order`, or else equality.
pub fn compare_addresses(memory: &Memory, values: &[Value], wanted: bool, order: Option<Ordering>) -> Value {
    let inside = |address: Address| memory.region(address).contains(address.offset, 1);
    // Read-only objects may be merged, and two descriptors of one buffer need not compare equal.
    let is_unique = |address: Address| {
        let region = memory.region(address);
        let alone = |store| memory.regions.iter().filter(|other| other.store == store).count() == 1;
        let is_variable = matches!(region.store, StoreId::PRIVATE | StoreId::WORKGROUP);
        let is_argument = region.class == StorageClass::CrossWorkgroup && alone(region.store);
        inside(address) && region.read_only.is_none() && (is_variable || is_argument)
    };
    let holds = match (values, order) {
        (&[Value::Address(a), Value::Address(b)], _) if a.region == b.region => {
            let near = |address: Address| memory.region(address).contains(address.offset, 0);
            let can_tell = order.is_none() || (near(a) && near(b));
            can_tell.then(|| a.offset.cmp(&b.offset) == order.unwrap_or(Ordering::Equal))
        }
        (&[Value::Address(a), Value::Address(b)], None) if is_unique(a) && is_unique(b) => Some(false),
        (&[Value::Address(a), Value::Exact(0)] | &[Value::Exact(0), Value::Address(a)], None) if inside(a) => {
            Some(false)
        }
        _ => None,
    };
    holds.map_or_else(|| Value::unknown(values), |holds| Value::from_bool(holds == wanted))
}

/// The distance between the elements that `pointer` steps over.
fn element_stride(d: &Decoder, pointer: Id) -> Result<u32> {
    let layout = d.pointee(pointer)?.layout;
    if !layout.is_explicit {
        return Ok(d.types.get(layout.ty)?.size);
    }
    let stride = d.index.decoration_word(d.index.type_of(pointer), Decoration::ArrayStride);
    stride.ok_or_else(|| Fault::malformed("a pointer type without an ArrayStride is indexed"))
}

impl Chain {
    fn new(d: &mut Decoder, inst: &Inst) -> Result<Self> {
        let Pointee { class, mut layout } = d.pointee(inst.arg(0))?;
        let is_logical = d.api == Api::Vulkan;
        let is_in_bounds = matches!(inst.op, Op::InBoundsAccessChain | Op::InBoundsPtrAccessChain);
        let limit = if is_in_bounds && !is_logical { Limit::Poison } else { Limit::None };
        let (base, result) = (d.operand(inst.arg(0))?.first, d.result(inst)?.first);
        let mut chain = Self { base, result, descriptor: None, offset: 0, indices: Vec::new(), limit };
        let mut ids = inst.args.iter().skip(1).map(|&word| Id(word));
        if matches!(inst.op, Op::PtrAccessChain | Op::InBoundsPtrAccessChain) {
            let element = ids.next().unwrap_or_default();
            if d.constant_bits(element) != Some(0) {
                if is_logical && (d.is_block(layout.ty) || d.descriptor_count(class, layout.ty).is_some()) {
                    return Err(Fault::unsupported("OpPtrAccessChain across descriptors"));
                }
                let stride = element_stride(d, inst.arg(0))?;
                chain.add(d, element, stride, None)?;
                chain.limit = if is_logical { Limit::Undefined } else { limit };
            }
        }
        for id in ids {
            let offset;
            if let Some(count) = d.descriptor_count(class, layout.ty) {
                let is_non_uniform = [inst.id, id].iter().any(|&id| d.index.is_decorated(id, Decoration::NonUniform));
                let index = Index { operand: d.operand(id)?, stride: 0, bound: Some(count) };
                chain.descriptor = Some((index, !is_non_uniform));
                layout.ty = d.index.member(layout.ty, 0).unwrap_or_default();
            } else if let Type::Struct { .. } = d.index.ty(layout.ty) {
                let member = d.fixed(id, "the index of a member")?.try_into().unwrap_or(u32::MAX);
                (offset, layout) = d.types.member_layout(d.index, layout, member)?;
                chain.offset = chain.offset.saturating_add(offset.into());
            } else {
                let mut bound = d.member_count(layout.ty)?;
                if is_logical && matches!(d.index.ty(layout.ty), Type::RuntimeArray { .. }) {
                    (bound, chain.limit) = (i32::MAX as u32, Limit::Undefined);
                }
                (offset, layout) = d.types.elements(d.index, layout)?;
                chain.add(d, id, offset, is_logical.then_some(bound))?;
            }
        }
        layout.is_relaxed |= d.is_relaxed(inst.id);
        d.set_pointee(inst.id, Pointee { class, layout });
        Ok(chain)
    }

    fn add(&mut self, d: &mut Decoder, id: Id, stride: u32, bound: Option<u32>) -> Result<()> {
        let index = Index { operand: d.operand(id)?, stride, bound };
        match d.constant_bits(id).and_then(|bits| index.position(bits).ok()) {
            Some(position) => self.offset = self.offset.saturating_add(position.saturating_mul(stride.into())),
            None => self.indices.push(index),
        }
        Ok(())
    }

    fn run(&self, m: &mut Machine) -> Result<()> {
        let mut first_descriptor = None;
        m.each_lane(|m, lane| {
            let Some(Address { mut region, offset }) = m.regs.address(self.base, lane) else {
                return self.run_unknown(m, lane, self.base);
            };
            if let Some((index, must_be_uniform)) = &self.descriptor {
                let element = index.position(m.regs.get(index.operand.first, lane).decided("an index")?)?;
                if *first_descriptor.get_or_insert(element) != element && *must_be_uniform {
                    return Err(Fault::undefined("a descriptor index without NonUniform is not dynamically uniform"));
                }
                region += element as u32;
                if region as usize >= m.memory.regions.len() {
                    return Err(Fault::malformed("an index into something that is not an array of descriptors"));
                }
            }
            let mut offset = self.offset.saturating_add(offset.into());
            for index in &self.indices {
                let Some(bits) = m.regs.exact(index.operand.first, lane) else {
                    if index.bound.is_some() {
                        return Err(m.regs.get(index.operand.first, lane).undecided("an index"));
                    }
                    return self.run_unknown(m, lane, index.operand.first);
                };
                offset = offset.saturating_add(index.position(bits)?.saturating_mul(index.stride.into()));
            }
            let size = || i64::from(m.memory.regions[region as usize].size);
            let pointer = match self.limit {
                Limit::Undefined if !(0..size()).contains(&offset) => {
                    return Err(Fault::undefined(format!("an index leads out of the bounds of {} bytes", size())));
                }
                Limit::Poison if !(0..=size()).contains(&offset) => Value::Poison,
                _ => Value::start_of(region).moved(offset),
            };
            m.regs.set(self.result, lane, pointer);
            Ok(())
        })
    }

    #[cold]
    fn run_unknown(&self, m: &mut Machine, lane: usize, culprit: Reg) -> Result<()> {
        let pointer = Value::unknown(&[m.regs.get(culprit, lane)]);
        m.regs.set(self.result, lane, pointer);
        Ok(())
    }
}

impl Index {
    /// Indices are signed, whatever their type says.
    #[inline(always)]
    fn position(&self, bits: u64) -> Result<i64> {
        let position = self.operand.scalar.sign_extend(bits);
        match self.bound {
            Some(bound) if position as u64 >= bound.into() => Err(index_out_of_bounds(position)),
            _ => Ok(position),
        }
    }
}

#[cold]
fn index_out_of_bounds(position: i64) -> Fault {
    Fault::undefined(format!("index {position} is out of bounds"))
}
