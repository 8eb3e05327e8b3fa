//! Types, constants and variables outside functions.

use dissent_case::{
    Addressing, Api, Filter, Id, Inst, Op, Sampler, Specialization, Type, literal,
    spirv::{BuiltIn, Decoration, LinkageType, SamplerAddressingMode, StorageClass},
};

use super::{Decoder, Layout, Leaf};
use crate::{
    Result,
    memory::{Region, StoreId},
    registers::Operand,
    stop::{Fault, Stop},
    value::Value,
};

/// The length that an array of descriptors without one is taken to have.
pub const UNSIZED_DESCRIPTORS: u32 = 256;
const DESCRIPTOR_LIMIT: u32 = 1 << 16;

/// A variable that a step must fill, bind or read.
pub struct Global {
    pub id: Id,
    /// The first, for an array of descriptors.
    pub region: u32,
    pub source: Source,
}

pub enum Source {
    Descriptors {
        set: u32,
        binding: u32,
        count: u32,
    },
    PushConstants,
    BuiltIn(BuiltIn, Vec<Leaf>),
    Initializer(Operand, Vec<Leaf>),
    /// One vector of a fragment shader's inputs or outputs.
    Interface {
        is_output: bool,
        location: u32,
        component: u32,
        is_flat: bool,
        leaves: Vec<Leaf>,
    },
}

impl Decoder<'_> {
    pub(super) fn declare_globals(&mut self, specialization: &[Specialization]) -> Result<()> {
        for inst in &self.index.module.globals {
            if inst.op.is_type() || inst.op == Op::TypeForwardPointer {
                self.types.declare(self.index, inst, self.constant_bits(inst.arg(1)));
            } else if inst.ty.is_some() && !matches!(inst.op, Op::ExtInst | Op::ExtInstWithForwardRefsKHR) {
                match self.declare_value(inst, specialization).map_err(|fault| fault.at((inst.op, inst.id))) {
                    Ok(()) => {}
                    Err(fault) if matches!(fault.stop(), Stop::Unsupported(_)) => {
                        self.values.insert(inst.id, Err(fault));
                    }
                    Err(fault) => return Err(fault),
                }
            }
        }
        Ok(())
    }

    fn declare_value(&mut self, inst: &Inst, specialization: &[Specialization]) -> Result<()> {
        let result = self.result(inst)?;
        self.grow_constants();
        self.constants.spend(result.count.into())?;
        let scalar = |bits: u64| {
            let spec_id = self.index.decoration_word(inst.id, Decoration::SpecId);
            let given = specialization.iter().find(|constant| Some(constant.spec_id) == spec_id);
            let bits = given.map_or(bits, |constant| constant.bits);
            if result.scalar.width() == 1 {
                Value::from_bool(bits != 0)
            } else {
                Value::Exact(bits & result.scalar.mask())
            }
        };
        let value = match inst.op {
            Op::Constant | Op::SpecConstant => scalar(literal(&inst.args)),
            Op::ConstantTrue | Op::SpecConstantTrue => scalar(1),
            Op::ConstantFalse | Op::SpecConstantFalse => scalar(0),
            Op::ConstantNull => Value::Exact(0),
            Op::Undef => Value::Poison,
            Op::ConstantSampler => Value::start_of(self.constant_sampler(inst)?),
            Op::Variable if self.is_used(inst.id) => Value::start_of(self.variable(inst)?),
            Op::Variable => Value::Poison,
            _ => return self.compute_constant(inst),
        };
        result.regs().for_each(|reg| self.constants.regs.fill(reg, value));
        self.record_constant(inst)
    }

    fn grow_constants(&mut self) {
        self.constant_registers = self.registers;
        self.constants.regs.grow(self.registers);
    }

    fn compute_constant(&mut self, inst: &Inst) -> Result<()> {
        let (op, args) = match inst.op {
            Op::ConstantComposite | Op::SpecConstantComposite => (Some(Op::CompositeConstruct), &inst.args[..]),
            Op::ConstantCompositeReplicateEXT | Op::SpecConstantCompositeReplicateEXT => {
                (Some(Op::CompositeConstructReplicateEXT), &inst.args[..])
            }
            Op::SpecConstantOp => (Op::from_u32(inst.word(0)), inst.args.get(1..).unwrap_or_default()),
            _ => (None, &[][..]),
        };
        let op = op.filter(|&op| is_constant_operation(op));
        let inner = Inst::new(op.ok_or_else(|| Fault::unsupported("this kind of constant"))?, inst.ty, inst.id, args);
        let actions = [self.instruction(&inner)?, self.relaxation(&inner)?];
        self.grow_constants();
        actions.iter().flatten().try_for_each(|action| action(&mut self.constants))?;
        self.record_constant(inst)
    }

    fn record_constant(&mut self, inst: &Inst) -> Result<()> {
        let is_specialized = self.traced.is_some() && inst.op.name().starts_with("SpecConstant");
        is_specialized.then(|| self.watch(inst.id)).flatten().map_or(Ok(()), |watch| watch(&mut self.constants))
    }

    fn constant_sampler(&mut self, inst: &Inst) -> Result<u32> {
        let addressing = match SamplerAddressingMode::from_u32(inst.word(0)) {
            Some(SamplerAddressingMode::None) => Addressing::None,
            Some(SamplerAddressingMode::ClampToEdge) => Addressing::ClampToEdge,
            Some(SamplerAddressingMode::Clamp) => Addressing::ClampToBorder,
            Some(SamplerAddressingMode::Repeat) => Addressing::Repeat,
            Some(SamplerAddressingMode::RepeatMirrored) => Addressing::MirroredRepeat,
            None => return Err(Fault::malformed("an unknown addressing mode")),
        };
        let filter = if inst.word(2) == 0 { Filter::Nearest } else { Filter::Linear };
        let (normalized, addressing) = (inst.word(1) != 0, [addressing; 3]);
        let sampler = Some(Sampler { normalized, mag: filter, min: filter, addressing, ..Sampler::default() });
        Ok(self.constants.memory.add_region(Region { sampler, ..Region::empty(StorageClass::UniformConstant) }))
    }

    fn variable(&mut self, inst: &Inst) -> Result<u32> {
        let (id, pointee) = (inst.id, self.pointee(inst.id)?);
        let (class, layout) = (pointee.class, pointee.layout);
        let built_in = self.index.decoration_word(id, Decoration::BuiltIn);
        let linkage = self.index.decoration(id, Decoration::LinkageAttributes).and_then(<[u32]>::last);
        if linkage == Some(&(LinkageType::Import as u32)) && built_in.is_none() {
            return Err(Fault::unsupported("an imported variable"));
        }
        let store = match class {
            _ if built_in.is_some() => StoreId::PRIVATE,
            StorageClass::Private | StorageClass::Input | StorageClass::Output => StoreId::PRIVATE,
            StorageClass::Workgroup => StoreId::WORKGROUP,
            StorageClass::CrossWorkgroup | StorageClass::UniformConstant if self.api == Api::OpenCl => StoreId::PROGRAM,
            StorageClass::PushConstant => {
                let read_only = Some("push constants are written");
                let region = self.constants.memory.add_region(Region { read_only, ..Region::empty(class) });
                self.globals.push(Global { id, region, source: Source::PushConstants });
                return Ok(region);
            }
            StorageClass::Uniform | StorageClass::StorageBuffer | StorageClass::UniformConstant => {
                return self.descriptors(id, class, layout.ty);
            }
            _ => return Err(Fault::unsupported(format!("a variable of class {class:?}"))),
        };
        let region =
            if layout.is_explicit { self.workgroup_block(layout)? } else { self.reserve(store, class, id, layout.ty)? };
        if matches!(class, StorageClass::Input | StorageClass::UniformConstant)
            || self.index.is_decorated(id, Decoration::Constant)
        {
            self.constants.memory.regions[region as usize].read_only = Some("a read-only variable is written");
        }
        if let Some(&initializer) = inst.args.get(1) {
            let source = Source::Initializer(self.operand(Id(initializer))?, self.leaves(layout)?);
            self.grow_constants();
            self.globals.push(Global { id, region, source });
        }
        if let Some(number) = built_in {
            let built_in = BuiltIn::from_u32(number).ok_or_else(|| Fault::unsupported(format!("built-in {number}")))?;
            let source = Source::BuiltIn(built_in, self.leaves(layout)?);
            self.globals.push(Global { id, region, source });
        } else if matches!(class, StorageClass::Input | StorageClass::Output) {
            let word = |decoration| self.index.decoration_word(id, decoration).unwrap_or(0);
            if !self.is_fragment || word(Decoration::Index) != 0 || self.types.get(layout.ty)?.nodes > 4096 {
                return Err(Fault::unsupported("this input or output"));
            }
            let (component, is_flat) = (word(Decoration::Component), self.index.is_decorated(id, Decoration::Flat));
            let slot = Slot { id, region, is_output: class == StorageClass::Output, component, is_flat, offset: 0 };
            self.interface(slot, layout, &mut word(Decoration::Location))?;
        }
        Ok(region)
    }

    /// `SPV_KHR_workgroup_memory_explicit_layout`: all blocks start at the same byte.
    fn workgroup_block(&mut self, layout: Layout) -> Result<u32> {
        let size = self.leaves(layout)?.iter().map(Leaf::end).max().unwrap_or(0);
        if size > super::types::SIZE_LIMIT {
            return Err(super::types::too_large());
        }
        let taken = &mut self.store_sizes[StoreId::WORKGROUP.0 as usize];
        *taken = size.max(*taken);
        Ok(self.constants.memory.add_region(Region::new(StoreId::WORKGROUP, StorageClass::Workgroup, 0, size)))
    }

    fn descriptors(&mut self, id: Id, class: StorageClass, ty: Id) -> Result<u32> {
        let (count, index) = (self.descriptor_count(class, ty), self.index);
        let element = count.and_then(|_| index.member(ty, 0)).unwrap_or(ty);
        let count = count.unwrap_or(1);
        if count > DESCRIPTOR_LIMIT || matches!(index.ty(element), Type::Array { .. } | Type::RuntimeArray { .. }) {
            return Err(Fault::unsupported("a nested or huge array of descriptors"));
        }
        self.constants.spend(u64::from(count) * 256)?;
        let members = self.types.get(element)?.fields.len() as u32;
        let is = |decoration| {
            let on_member = |member| index.member_decoration(element, member, decoration).is_some();
            index.is_decorated(id, decoration) || (members > 0 && (0..members).all(on_member))
        };
        let blank = Region {
            read_only: is(Decoration::NonWritable).then_some("a NonWritable resource is written"),
            coherent: is(Decoration::Coherent) || is(Decoration::Volatile),
            exclusive_to: (!is(Decoration::Aliased)).then_some(id),
            ..Region::empty(class)
        };
        let word = |decoration| index.decoration_word(id, decoration).unwrap_or(0);
        let source =
            Source::Descriptors { set: word(Decoration::DescriptorSet), binding: word(Decoration::Binding), count };
        let regions = &mut self.constants.memory.regions;
        let region = regions.len() as u32;
        regions.extend(std::iter::repeat_n(blank, count as usize));
        self.globals.push(Global { id, region, source });
        Ok(region)
    }

    /// Vulkan, "Location Assignment".
    fn interface(&mut self, slot: Slot, layout: Layout, location: &mut u32) -> Result<()> {
        let index = self.index;
        match index.ty(layout.ty) {
            Type::Struct { members } => (0..members.len() as u32).try_for_each(|member| {
                let find = |decoration| index.member_decoration(layout.ty, member, decoration);
                let word = |decoration| find(decoration)?.first().copied();
                let (start, inner) = self.types.member_layout(index, layout, member)?;
                *location = word(Decoration::Location).unwrap_or(*location);
                let is_flat = slot.is_flat || find(Decoration::Flat).is_some();
                let component = word(Decoration::Component).unwrap_or(0);
                self.interface(Slot { offset: slot.offset + start, component, is_flat, ..slot }, inner, location)
            }),
            Type::Array { .. } | Type::Matrix { .. } => {
                let (stride, inner) = self.types.elements(index, layout)?;
                let part = |position| Slot { offset: slot.offset + position * stride, ..slot };
                (0..self.member_count(layout.ty)?)
                    .try_for_each(|position| self.interface(part(position), inner, location))
            }
            _ => {
                let Slot { id, region, is_output, component, is_flat, offset } = slot;
                let mut leaves = self.leaves(layout)?;
                leaves.iter_mut().for_each(|leaf| leaf.offset += offset);
                let source = Source::Interface { is_output, location: *location, component, is_flat, leaves };
                self.globals.push(Global { id, region, source });
                *location = location.saturating_add(self.types.get(layout.ty)?.size.div_ceil(16));
                Ok(())
            }
        }
    }
}

/// A part of an input or output variable.
#[derive(Clone, Copy)]
struct Slot {
    id: Id,
    region: u32,
    offset: u32,
    component: u32,
    is_output: bool,
    is_flat: bool,
}

/// Conversions, arithmetic, comparisons, bit and composite instructions, and access chains: none touches memory.
fn is_constant_operation(op: Op) -> bool {
    let within = |first: Op, last: Op| (first as u32..=last as u32).contains(&(op as u32));
    within(Op::ConvertFToU, Op::BitCount)
        || within(Op::VectorShuffle, Op::CompositeInsert)
        || within(Op::AccessChain, Op::PtrAccessChain)
        || matches!(op, Op::InBoundsPtrAccessChain | Op::CompositeConstructReplicateEXT)
}
