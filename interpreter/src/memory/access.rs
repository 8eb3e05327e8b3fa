//! Loads, stores, copies, and the lifetimes of variables.

use dissent_case::{
    Api, Id, Inst, Op, Scalar, Type,
    spirv::{MemoryAccess, StorageClass},
};

use super::{Blank, Memory, Place, Pointee, StoreId};
use crate::{
    Result,
    decode::{Decoder, Leaf, relax},
    machine::{Action, Machine, action},
    registers::{Operand, Reg},
    stop::Fault,
    value::{Address, Value},
};

/// One side of a load, store or copy.
pub struct Transfer {
    pointer: Reg,
    leaves: Vec<Leaf>,
    /// The bytes that a store may clobber. Only OpenCL has any: there a store covers the type's whole size.
    padding: Vec<u32>,
    extent: u32,
    alignment: u32,
    /// Under the Vulkan memory model each access says for itself whether it is coherent.
    coherent: Option<bool>,
}

impl Transfer {
    pub fn new(d: &mut Decoder, pointer: Id, flags: &[u32]) -> Result<Self> {
        let pointee = d.pointee(pointer)?;
        let leaves = d.leaves(pointee.layout)?;
        let mask = MemoryAccess::from_bits_retain(flags.first().copied().unwrap_or(0));
        let stated = flags.get(1).copied().filter(|_| mask.contains(MemoryAccess::ALIGNED));
        let mut extent = leaves.iter().map(Leaf::end).max().unwrap_or(0);
        let (mut alignment, mut padding) = (1, Vec::new());
        if d.api == Api::OpenCl {
            let info = d.types.get(pointee.layout.ty)?;
            (extent, alignment) = (info.size, stated.unwrap_or(info.alignment));
            let starts = [0].into_iter().chain(leaves.iter().map(Leaf::end));
            let ends = leaves.iter().map(|leaf| leaf.offset).chain([extent]);
            padding.extend(starts.zip(ends).flat_map(|(start, end)| start..end));
        }
        let shares = mask.intersects(MemoryAccess::MAKE_POINTER_AVAILABLE | MemoryAccess::MAKE_POINTER_VISIBLE);
        let coherent = d.has_vulkan_memory_model.then_some(shares);
        Ok(Self { pointer: d.operand(pointer)?.first, leaves, padding, extent, alignment, coherent })
    }

    #[inline(always)]
    fn place(&self, m: &Machine, lane: usize, writing: bool) -> Result<Place> {
        let address = match m.regs.address(self.pointer, lane) {
            Some(address) => address,
            None => m.memory.target(m.regs.get(self.pointer, lane))?.0,
        };
        let place = m.memory.locate(address, self.extent, lane, writing)?;
        if self.alignment > 1 {
            m.memory.check_address(address, self.alignment)?;
        }
        Ok(Place { coherent: self.coherent.unwrap_or(place.coherent), ..place })
    }

    pub fn load(&self, m: &mut Machine, result: Operand) -> Result<()> {
        m.each_lane(|m, lane| {
            let place = self.place(m, lane, false)?;
            for (leaf, reg) in self.leaves.iter().zip(result.regs()) {
                let place = place.plus(leaf.offset);
                if let Some(bits) = m.memory.read_plainly(place, leaf.scalar).filter(|_| !leaf.is_relaxed) {
                    m.regs.set_exact(reg, lane, bits);
                    continue;
                }
                let value = m.memory.read(place, leaf.scalar, lane)?;
                m.regs.set(reg, lane, if leaf.is_relaxed { relax(leaf.scalar, value) } else { value });
            }
            Ok(())
        })
    }

    pub fn store(&self, m: &mut Machine, object: Operand, id: Id) -> Result<()> {
        m.each_lane(|m, lane| {
            let place = self.place(m, lane, true)?;
            for (leaf, reg) in self.leaves.iter().zip(object.regs()) {
                if let Some(bits) = m.regs.exact(reg, lane).filter(|_| !leaf.is_relaxed) {
                    m.memory.write_bits(place.plus(leaf.offset), leaf.scalar, lane, bits, id)?;
                    continue;
                }
                let value = m.regs.get(reg, lane);
                let value = if leaf.is_relaxed { relax(leaf.scalar, value) } else { value };
                m.memory.write(place.plus(leaf.offset), leaf.scalar, lane, value, id)?;
            }
            for &offset in &self.padding {
                m.memory.write(place.plus(offset), Scalar::U8, lane, Value::Unsettled, Id::NONE)?;
            }
            Ok(())
        })
    }
}

pub fn decode(d: &mut Decoder, inst: &Inst) -> Result<Option<Action>> {
    let flags = |position: usize| inst.args.get(position..).unwrap_or_default();
    match inst.op {
        Op::Load => {
            let result = d.result(inst)?;
            if is_descriptor(d, d.pointee(inst.arg(0))?) {
                return load_handle(d, inst, result);
            }
            let source = Transfer::new(d, inst.arg(0), flags(1))?;
            action(move |m| source.load(m, result))
        }
        Op::Store => {
            let (target, id) = (Transfer::new(d, inst.arg(0), flags(2))?, inst.arg(1));
            let object = d.operand(id)?;
            action(move |m| target.store(m, object, id))
        }
        Op::CopyMemory => {
            let [target_flags, source_flags] = split_flags(flags(2));
            let target = Transfer::new(d, inst.arg(0), target_flags)?;
            let source = Transfer::new(d, inst.arg(1), source_flags)?;
            let passing = d.allocate(d.pointee(inst.arg(1))?.layout.ty)?;
            action(move |m| source.load(m, passing).and_then(|()| target.store(m, passing, Id::NONE)))
        }
        Op::CopyMemorySized => {
            let [target, source, size] = d.operands(inst, 0)?.map(|operand| operand.first);
            let aligned = |flags: &&[u32]| flags.first().is_some_and(|mask| mask & MemoryAccess::ALIGNED.bits() != 0);
            let alignments = split_flags(flags(3)).map(|flags| Some(flags).filter(aligned)?.get(1).copied());
            action(move |m| {
                m.each_lane(|m, lane| {
                    let size = m.regs.get(size, lane).decided("the size of a copy")?;
                    let pointers = [target, source].map(|reg| m.regs.get(reg, lane));
                    for (pointer, alignment) in pointers.into_iter().zip(alignments).filter(|_| size > 0) {
                        m.memory.check_alignment(pointer, alignment.unwrap_or(1))?;
                    }
                    m.copy_bytes(pointers, size, lane)
                })
            })
        }
        Op::Variable => {
            let (pointer, region) = d.local_variable(inst.id, d.pointee(inst.id)?.layout.ty)?;
            let state = if d.has_lifetime_start(inst.id) { Blank::Dead } else { Blank::Poison };
            let initializer = match inst.args.get(1) {
                Some(&id) => Some((Transfer::new(d, inst.id, &[])?, d.operand(Id(id))?)),
                None => None,
            };
            action(move |m| {
                m.regs.fill(pointer.first, Value::start_of(region));
                m.blank_variable(region, if initializer.is_some() { Blank::Poison } else { state })?;
                initializer.as_ref().map_or(Ok(()), |(target, value)| target.store(m, *value, Id::NONE))
            })
        }
        Op::LifetimeStart | Op::LifetimeStop => {
            let pointer = d.operand(inst.arg(0))?.first;
            let state = if inst.op == Op::LifetimeStart { Blank::Poison } else { Blank::Dead };
            action(move |m| {
                m.each_lane(|m, lane| {
                    let (address, region) = m.memory.target(m.regs.get(pointer, lane))?;
                    if region.store != StoreId::PRIVATE || address.offset != 0 {
                        return Err(Fault::unsupported("a lifetime of anything but a whole function variable"));
                    }
                    m.spend(u64::from(region.size) / 64)?;
                    m.memory.blank(address.region, lane, state);
                    Ok(())
                })
            })
        }
        _ => Ok(None),
    }
}

/// The memory operands of a copy's target and source. One set serves both.
fn split_flags(flags: &[u32]) -> [&[u32]; 2] {
    let with_parameter =
        MemoryAccess::ALIGNED | MemoryAccess::MAKE_POINTER_AVAILABLE | MemoryAccess::MAKE_POINTER_VISIBLE;
    let length = flags.first().map_or(0, |mask| 1 + (mask & with_parameter.bits()).count_ones() as usize);
    [flags, flags.get(length..).filter(|rest| !rest.is_empty()).unwrap_or(flags)]
}

fn is_descriptor(d: &Decoder, pointee: Pointee) -> bool {
    d.api == Api::Vulkan && pointee.class == StorageClass::UniformConstant
}

/// The region of a descriptor stands for both the variable and the image or sampler in it.
fn load_handle(d: &mut Decoder, inst: &Inst, result: Operand) -> Result<Option<Action>> {
    if !matches!(d.index.ty(inst.ty), Type::Image(_) | Type::Sampler | Type::SampledImage { .. }) {
        return Err(Fault::unsupported("a load of a whole array of descriptors"));
    }
    let pointer = d.operand(inst.arg(0))?.first;
    action(move |m| {
        result.regs().for_each(|reg| m.regs.copy(reg, pointer, &m.active));
        Ok(())
    })
}

/// Gives a `ByVal` parameter its own copy of what it points to.
pub fn copy_argument(d: &mut Decoder, parameter: Id) -> Result<Action> {
    let ty = d.pointee(parameter)?.layout.ty;
    let (pointer, region) = d.local_variable(parameter, ty)?;
    let size = d.types.get(ty)?.size;
    Ok(Box::new(move |m| {
        m.blank_variable(region, Blank::Poison)?;
        m.each_lane(|m, lane| {
            m.copy_bytes([Value::start_of(region), m.regs.get(pointer.first, lane)], size.into(), lane)?;
            m.regs.set(pointer.first, lane, Value::start_of(region));
            Ok(())
        })
    }))
}

/// Makes pointers into a function's variables dangle once it has returned.
pub fn end_lifetimes(m: &mut Machine, regions: &[u32]) -> Result<()> {
    regions.iter().try_for_each(|&region| m.blank_variable(region, Blank::Dead))
}

impl Memory {
    fn blank(&mut self, region: u32, lane: usize, state: Blank) {
        let region = self.region(Address { region, offset: 0 });
        let (start, size) = (lane * self.private_size + region.start as usize, region.size as usize);
        self.store_mut(StoreId::PRIVATE).blank(start, size, state);
    }
}

impl Machine {
    fn blank_variable(&mut self, region: u32, state: Blank) -> Result<()> {
        self.spend(u64::from(self.memory.regions[region as usize].size) * self.active.len() as u64 / 64)?;
        self.active.iter().for_each(|&lane| self.memory.blank(region, lane.into(), state));
        Ok(())
    }

    fn copy_bytes(&mut self, [target, source]: [Value; 2], size: u64, lane: usize) -> Result<()> {
        if size == 0 {
            return Ok(());
        }
        let size = u32::try_from(size).unwrap_or(u32::MAX);
        let to = self.memory.locate(self.memory.target(target)?.0, size, lane, true)?;
        let from = self.memory.locate(self.memory.target(source)?.0, size, lane, false)?;
        if to.store == from.store && (1..size as usize).contains(&to.offset.abs_diff(from.offset)) {
            return Err(Fault::undefined("the target of a copy overlaps its source"));
        }
        self.spend(size.into())?;
        let mut done = 0;
        while done < size {
            let content = &self.memory.stores[from.store.0 as usize];
            let scalar = content.piece(from.plus(done).offset, (size - done) as usize);
            let value = self.memory.read(from.plus(done), scalar, lane)?;
            self.memory.write(to.plus(done), scalar, lane, value, Id::NONE)?;
            done += scalar.bytes() as u32;
        }
        Ok(())
    }
}
