//! Turns one pipeline into closures over dense registers.

mod globals;
mod layout;
mod program;
mod relaxed;
mod types;
mod usage;

use dissent_case::{
    Api, Device, Id, Index, Inst, ModuleId, Op, Scalar, Type,
    grammar::ExtSet,
    spirv::{Decoration, Scope, StorageClass},
};
pub use globals::{Global, Source};
pub use layout::{Layout, Leaf};
pub use program::Program;
pub use relaxed::relax;
use rustc_hash::FxHashMap;
pub use types::Types;
use usage::Usage;

use crate::{
    Result, composite, control, extended, float, image, integer,
    machine::{Action, Machine},
    memory::{self, Pointee, Region, StoreId},
    registers::{Operand, Reg},
    stop::Fault,
    subgroup,
    trace::Watch,
};

/// The most scalars that one invocation's values may have together.
const REGISTER_LIMIT: u32 = 1 << 24;

/// Decodes an instruction of its own, and answers `None` to any other.
pub type Family = fn(&mut Decoder, &Inst) -> Result<Option<Action>>;

pub struct Decoder<'a> {
    pub index: &'a Index<'a>,
    pub device: &'a Device,
    pub api: Api,
    pub floats: float::Rules,
    pub types: Types,
    pub is_fragment: bool,
    pub has_vulkan_memory_model: bool,
    /// Whether `OpSRem` and `OpSMod` are defined for negative operands.
    pub has_signed_remainders: bool,
    /// Whether to make the usual choice where the specification promises nothing. See [`crate::example`].
    pub is_example: bool,
    /// Set by an instruction that asks which invocations run together.
    pub needs_convergence: bool,
    /// Set by an instruction that may order accesses in a way that the race detector does not follow.
    pub has_hidden_order: bool,
    pub functions: control::Functions,
    /// For a pointer into a variable that lives in registers, the registers that it points to.
    pub promoted: FxHashMap<Id, Operand>,
    /// The module, if the run is traced.
    traced: Option<ModuleId>,
    usage: Usage,
    /// A global that cannot be decoded stops only a run that comes to use it.
    values: FxHashMap<Id, Result<Operand>>,
    pointees: FxHashMap<Id, Pointee>,
    registers: u32,
    /// A single lane, on which constants are computed. Its registers come first, and its regions are the program's.
    constants: Machine,
    constant_registers: u32,
    /// The bytes taken so far in each of the fixed stores.
    store_sizes: [u32; StoreId::FIXED],
    has_workgroup_blocks: bool,
    globals: Vec<Global>,
}

impl Decoder<'_> {
    /// `None` for an instruction that does nothing.
    pub fn instruction(&mut self, inst: &Inst) -> Result<Option<Action>> {
        let is_silent = match inst.op {
            Op::Nop | Op::Line | Op::NoLine | Op::SelectionMerge | Op::LoopMerge | Op::Phi => true,
            Op::ExtInst | Op::ExtInstWithForwardRefsKHR => self.index.decoder.set(inst.arg(0)) == ExtSet::NonSemantic,
            _ => false,
        };
        if is_silent {
            return Ok(None);
        }
        const FAMILIES: &[Family] = &[
            integer::decode,
            composite::decode,
            memory::decode,
            control::decode,
            subgroup::decode,
            float::decode,
            image::decode,
            extended::decode,
        ];
        let unknown = || Fault::unsupported(format!("Op{}", inst.op));
        self.first_of(FAMILIES, inst)?.ok_or_else(unknown).map(Some)
    }

    pub fn first_of(&mut self, families: &[Family], inst: &Inst) -> Result<Option<Action>> {
        families.iter().find_map(|decode| decode(self, inst).transpose()).transpose()
    }

    /// Fresh registers for a value of type `ty`.
    pub fn allocate(&mut self, ty: Id) -> Result<Operand> {
        let info = self.types.get(ty)?;
        let operand = Operand { first: Reg(self.registers), count: info.scalars, scalar: info.first, ty };
        let end = self.registers.checked_add(info.scalars.max(1)).filter(|&end| end <= REGISTER_LIMIT);
        self.registers = end.ok_or_else(|| Fault::unsupported("values of more than 16 million scalars in all"))?;
        Ok(operand)
    }

    /// A register that holds no value of the module.
    pub fn scratch_register(&mut self) -> Reg {
        self.registers += 1;
        Reg(self.registers - 1)
    }

    pub fn operand(&mut self, id: Id) -> Result<Operand> {
        if let Some(known) = self.values.get(&id) {
            return known.clone();
        }
        let def = self.index.def(id).filter(|def| def.ty.is_some());
        let operand = self.allocate(def.ok_or_else(|| Fault::malformed(format!("{id} is not a value")))?.ty)?;
        self.values.insert(id, Ok(operand));
        Ok(operand)
    }

    pub fn result(&mut self, inst: &Inst) -> Result<Operand> {
        self.operand(inst.id)
    }

    /// The values of `N` arguments, from the one at `first` on.
    pub fn operands<const N: usize>(&mut self, inst: &Inst, first: usize) -> Result<[Operand; N]> {
        let mut operands = [Operand::NOTHING; N];
        for (position, operand) in (first..).zip(&mut operands) {
            *operand = self.operand(inst.arg(position))?;
        }
        Ok(operands)
    }

    /// The scalar and component count of a scalar or vector type.
    pub fn shape(&self, ty: Id) -> Result<(Scalar, u32)> {
        let info = self.types.get(ty)?;
        match self.index.ty(ty) {
            Type::Scalar(_) | Type::Vector { .. } => Ok((info.first, info.scalars)),
            _ => Err(Fault::malformed(format!("{ty} is not a scalar or vector type"))),
        }
    }

    /// After specialization.
    pub fn member_count(&self, ty: Id) -> Result<u32> {
        Ok(self.types.get(ty)?.members)
    }

    /// The components of a constant, after specialization, if all are exact.
    pub fn constant_components(&self, id: Id) -> Option<Vec<u64>> {
        self.constant(id)?.regs().map(|reg| self.constants.regs.exact(reg, 0)).collect()
    }

    /// The bits of a scalar constant, after specialization.
    pub fn constant_bits(&self, id: Id) -> Option<u64> {
        self.constants.regs.exact(self.constant(id).filter(|operand| operand.count == 1)?.first, 0)
    }

    /// Whether `id` is a constant or a variable outside functions.
    pub fn is_global(&self, id: Id) -> bool {
        self.constant(id).is_some()
    }

    fn constant(&self, id: Id) -> Option<Operand> {
        self.values.get(&id)?.as_ref().ok().copied().filter(|operand| operand.first.0 < self.constant_registers)
    }

    /// The bits of an operand that must be a constant. `what` names its role.
    pub fn fixed(&self, id: Id, what: &str) -> Result<u64> {
        self.constant_bits(id).ok_or_else(|| Fault::unsupported(format!("{what} that is not a constant")))
    }

    pub fn scope(&self, id: Id) -> Result<Scope> {
        Scope::from_u32(self.fixed(id, "a scope")? as u32).ok_or_else(|| Fault::malformed("an unknown scope"))
    }

    pub fn is_used(&self, id: Id) -> bool {
        self.usage.is_used(id)
    }

    pub fn escapes(&self, pointer: Id) -> bool {
        self.usage.escapes(pointer)
    }

    pub fn has_lifetime_start(&self, variable: Id) -> bool {
        self.usage.has_lifetime_start(variable)
    }

    pub fn is_relaxed(&self, id: Id) -> bool {
        !self.is_example && self.usage.is_relaxed(id)
    }

    pub fn is_block(&self, ty: Id) -> bool {
        self.index.is_decorated(ty, Decoration::Block) || self.index.is_decorated(ty, Decoration::BufferBlock)
    }

    /// What a pointer value points to.
    pub fn pointee(&self, pointer: Id) -> Result<Pointee> {
        if let Some(&known) = self.pointees.get(&pointer) {
            return Ok(known);
        }
        let (class, ty) =
            self.index.pointer(pointer).ok_or_else(|| Fault::unsupported(format!("{pointer} as a pointer")))?;
        let is_explicit = match class {
            StorageClass::Uniform | StorageClass::StorageBuffer | StorageClass::PushConstant => true,
            StorageClass::Workgroup => self.has_workgroup_blocks,
            StorageClass::PhysicalStorageBuffer => return Err(Fault::unsupported("buffer device addresses")),
            _ => false,
        };
        Ok(Pointee { class, layout: Layout::new(ty, is_explicit, self.is_relaxed(pointer)) })
    }

    pub fn set_pointee(&mut self, pointer: Id, pointee: Pointee) {
        self.pointees.insert(pointer, pointee);
    }

    pub fn leaves(&mut self, layout: Layout) -> Result<Vec<Leaf>> {
        self.constants.spend(self.types.get(layout.ty)?.nodes.into())?;
        self.types.leaves(self.index, layout)
    }

    /// The length of `ty`, if in `class` it is an array of descriptors.
    pub fn descriptor_count(&self, class: StorageClass, ty: Id) -> Option<u32> {
        let holds_descriptors = match (class, self.index.ty(ty)) {
            (_, Type::Array { element, .. } | Type::RuntimeArray { element }) if self.api == Api::Vulkan => {
                class == StorageClass::UniformConstant
                    || (matches!(class, StorageClass::Uniform | StorageClass::StorageBuffer) && self.is_block(element))
            }
            _ => false,
        };
        let count = self.member_count(ty).ok().filter(|&count| count > 0);
        holds_descriptors.then(|| count.unwrap_or(globals::UNSIZED_DESCRIPTORS))
    }

    /// The pointer and the region of a variable in a function.
    pub fn local_variable(&mut self, id: Id, ty: Id) -> Result<(Operand, u32)> {
        let region = self.reserve(StoreId::PRIVATE, StorageClass::Function, id, ty)?;
        self.functions.locals.push(region);
        Ok((self.operand(id)?, region))
    }

    /// Makes room in `store` for the variable `id`.
    fn reserve(&mut self, store: StoreId, class: StorageClass, id: Id, ty: Id) -> Result<u32> {
        let info = self.types.get(ty)?;
        let stated = self.index.decoration_word(id, Decoration::Alignment).filter(|bytes| bytes.is_power_of_two());
        let taken = &mut self.store_sizes[store.0 as usize];
        let start = taken.next_multiple_of(8);
        *taken = start.checked_add(info.size).filter(|&end| end <= types::SIZE_LIMIT).ok_or_else(types::too_large)?;
        let alignment = stated.unwrap_or(0).max(info.alignment);
        Ok(self.constants.memory.add_region(Region { alignment, ..Region::new(store, class, start, info.size) }))
    }

    /// An action that records a result or a label, if the run is traced.
    pub fn watch(&mut self, id: Id) -> Option<Action> {
        let module = self.traced.filter(|_| id.is_some())?;
        let ty = self.index.type_of(id);
        let is_plain = self.types.get(ty).is_ok_and(|info| info.is_plain);
        let value = is_plain.then(|| {
            let leaves = self.leaves(Layout::new(ty, false, false)).ok()?;
            Some((self.operand(id).ok()?, leaves.iter().map(|leaf| leaf.scalar).collect()))
        });
        let watch = Watch { module, id, is_label: self.index.def(id).is_none(), value: value.flatten() };
        Some(Box::new(move |m| {
            m.trace.record(&watch, &m.regs, &m.active);
            Ok(())
        }))
    }

    /// The fuel that `inst` takes for one invocation.
    pub fn cost(&self, inst: &Inst) -> u64 {
        let scalars = |ty| self.types.scalars(ty);
        let first = || self.index.type_of(inst.arg(0));
        let moved = match inst.op {
            Op::CopyMemory => self.index.pointer(inst.arg(0)).map_or(0, |(_, ty)| scalars(ty)),
            Op::Store | Op::Variable => scalars(self.index.type_of(inst.arg(1))),
            Op::FunctionCall => inst.args.iter().map(|&id| scalars(self.index.type_of(Id(id)))).sum(),
            Op::Phi | Op::Switch | Op::AccessChain | Op::InBoundsAccessChain => inst.args.len() as u64 / 4,
            _ if inst.id.is_some() && inst.op != Op::CompositeExtract && inst.op != Op::ExtInst => scalars(first()),
            Op::ExtInst => scalars(self.index.type_of(inst.arg(2))),
            Op::ReturnValue => scalars(first()),
            _ => 0,
        };
        moved.max(scalars(inst.ty)).max(1)
    }
}
