//! The buffers that inputs come from and outputs go to. Each is a struct, or an array of one for each invocation,
//! that gains a member whenever a row needs one and is declared last.

use dissent_case::{
    Argument, BufferView, Capability, Descriptor, Id, Inst, Op, ResourceId, ResourceKind, Scalar, Words, feature,
    spirv::{Decoration, FunctionParameterAttribute, StorageClass},
};

use crate::{
    builder::Builder,
    dice::Dice,
    layout::{Extent, Layout, Rules},
    place::{Base, Place},
    plan::Stage,
    sample::Sampler,
    types::Ty,
    value::{Facts, Spread, Value},
};

/// Past this many members, an input shares an earlier one if it can: the data would cost more than the code.
const PLENTY: usize = 24;
/// What every Vulkan device offers.
const PUSH_BYTES: u32 = 128;
const UNIFORM_BYTES: u32 = 16_384;
/// The initial content of outputs, and of padding.
const FILLER: u8 = 0xcd;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Table {
    /// A record for each invocation.
    Inputs,
    Outputs,
    /// One record, in a uniform buffer or in a kernel's constant memory.
    Uniforms,
    /// One record, in push constants or in a struct that the kernel takes by value.
    Push,
    /// One record that all invocations update with atomics.
    Totals,
}

pub struct Record {
    members: Vec<Member>,
    extent: Extent,
    /// The variable, or for a kernel the type of the pointer.
    id: Id,
    argument: usize,
    resource: Option<ResourceId>,
}

#[derive(Clone, Copy)]
struct Member {
    ty: Ty,
    layout: Layout,
    offset: u32,
    /// What it holds at first; `None` if it is only written.
    content: Option<Facts>,
}

impl Default for Record {
    fn default() -> Self {
        Self { members: Vec::new(), extent: Extent::EMPTY, id: Id::NONE, argument: 0, resource: None }
    }
}

impl Table {
    pub const ALL: [Self; 5] = [Self::Inputs, Self::Outputs, Self::Uniforms, Self::Push, Self::Totals];

    fn is_per_invocation(self) -> bool {
        matches!(self, Self::Inputs | Self::Outputs)
    }
}

impl Builder<'_> {
    fn record(&mut self, table: Table) -> &mut Record {
        &mut self.interface.records[table as usize]
    }

    pub fn has_table(&self, table: Table) -> bool {
        !self.interface.records[table as usize].members.is_empty()
    }

    fn class(&self, table: Table) -> StorageClass {
        match (table, self.plan.is_kernel()) {
            (Table::Uniforms, true) => StorageClass::UniformConstant,
            (Table::Push, true) => StorageClass::Function,
            (_, true) => StorageClass::CrossWorkgroup,
            (Table::Push, false) => StorageClass::PushConstant,
            _ if table == Table::Uniforms || self.plan.buffer_blocks => StorageClass::Uniform,
            _ => StorageClass::StorageBuffer,
        }
    }

    fn rules(&self, table: Table) -> Rules {
        match (table, self.plan.rules) {
            (Table::Uniforms, Rules::Std430) => Rules::Std140,
            (_, rules) => rules,
        }
    }

    /// The capability under which a table may hold a narrow scalar.
    fn storage_capability(&self, table: Table, scalar: Scalar) -> Option<Capability> {
        use Capability::*;
        match (self.class(table), scalar.width()) {
            (StorageClass::StorageBuffer, 8) => Some(StorageBuffer8BitAccess),
            (StorageClass::StorageBuffer, 16) => Some(StorageBuffer16BitAccess),
            (StorageClass::Uniform, 8) => Some(UniformAndStorageBuffer8BitAccess),
            (StorageClass::Uniform, 16) => Some(UniformAndStorageBuffer16BitAccess),
            (StorageClass::PushConstant, 8) => Some(StoragePushConstant8),
            (StorageClass::PushConstant, 16) => Some(StoragePushConstant16),
            _ => None,
        }
    }

    /// Whether a table can take one more member of that type.
    pub fn can_hold(&self, table: Table, ty: Ty) -> bool {
        let is_storable = |leaf: Ty| {
            leaf.scalar != Scalar::Bool
                && (leaf.count <= 4 || self.plan.is_kernel())
                && self.storage_capability(table, leaf.scalar).is_none_or(|capability| self.offers(capability))
        };
        let room = match table {
            Table::Push => PUSH_BYTES,
            Table::Uniforms => UNIFORM_BYTES,
            _ => return self.all_leaves(ty, &is_storable),
        };
        let fits = |row_major| {
            let mut extent = self.interface.records[table as usize].extent;
            extent.append(self.extent(ty, Layout { rules: self.rules(table), row_major }));
            extent.padded(self.rules(table)).size <= room
        };
        self.all_leaves(ty, &is_storable) && fits(false) && fits(true)
    }

    /// A new member of a table that [can hold](Self::can_hold) it, with `content` at first.
    pub fn add_member(&mut self, table: Table, ty: Ty, content: Option<Facts>) -> Place {
        let row_major = !ty.is_plain() && self.plan.has_matrices() && self.dice.flip();
        let layout = Layout { rules: self.rules(table), row_major };
        if !self.has_table(table) {
            self.open_table(table);
        }
        let extent = self.extent(ty, layout);
        let record = self.record(table);
        let (offset, position) = (record.extent.append(extent), record.members.len());
        record.members.push(Member { ty, layout, offset, content });
        self.member_place(table, position)
    }

    /// An earlier member with that content, if the table has plenty.
    pub(super) fn spare_member(&mut self, table: Table, ty: Ty, content: Facts) -> Option<Place> {
        let members =
            Some(&self.interface.records[table as usize].members).filter(|members| members.len() >= PLENTY)?;
        let start = self.dice.index(members.len());
        let mut earlier = (start..members.len()).chain(0..start).take(4 * PLENTY);
        earlier
            .find(|&at| members[at].ty == ty && members[at].content == Some(content))
            .map(|at| self.member_place(table, at))
    }

    fn member_place(&self, table: Table, position: usize) -> Place {
        let Member { ty, layout, .. } = self.interface.records[table as usize].members[position];
        let (base, is_writable) =
            (Base::Member(table, position as u32), matches!(table, Table::Outputs | Table::Totals));
        Place { base, class: self.class(table), ty, layout: Some(layout), is_writable }
    }

    fn open_table(&mut self, table: Table) {
        let (name, kind) = (format!("{table:?}").to_lowercase(), ResourceKind::Buffer { element: Scalar::U32 });
        let resource = (table != Table::Push).then(|| self.add_resource(&name, kind, Vec::new(), true));
        let id = self.fresh();
        let given = resource.map_or(Argument::Value(Vec::new()), Argument::Resource);
        let argument = if self.plan.is_kernel() { self.add_argument(id, given) } else { 0 };
        *self.record(table) = Record { id, argument, resource, ..Record::default() };
    }

    /// The access chain to a member, and how far the member varies.
    pub fn member_path(&mut self, table: Table, position: u32) -> (Op, Words, Spread) {
        let (id, argument) = (self.record(table).id, self.record(table).argument);
        let spread = if matches!(table, Table::Uniforms | Table::Push) { Spread::Uniform } else { Spread::Varying };
        let member = self.uint(position).id.0;
        let (op, args): (Op, &[u32]) = match (self.plan.is_kernel(), table.is_per_invocation()) {
            (true, true) => (Op::PtrAccessChain, &[self.argument(argument).0, self.index().id.0, member]),
            (true, false) => (Op::AccessChain, &[self.argument(argument).0, member]),
            (false, true) => (Op::AccessChain, &[id.0, self.uint(0).id.0, self.index().id.0, member]),
            (false, false) => (Op::AccessChain, &[id.0, member]),
        };
        (op, Words::from_slice(args), spread)
    }

    /// The length of a shader's array of input records, which must exist.
    pub fn input_count(&mut self) -> Value {
        let inputs = self.record(Table::Inputs).id;
        self.op_with(Op::ArrayLength, Ty::U32, &[inputs.0, 0], &[], &[]).spreading(Spread::Uniform)
    }

    /// Declares the tables that have members.
    pub(super) fn declare_tables(&mut self) {
        for table in Table::ALL {
            let members = self.record(table).members.clone();
            if members.is_empty() {
                continue;
            }
            let types: Words =
                members.iter().map(|member| self.memory_type(member.ty, Some(member.layout)).0).collect();
            let record = self.editor.distinct(Op::TypeStruct, Id::NONE, &types);
            if self.plan.is_kernel() {
                self.declare_pointer(table, record)
            } else {
                self.declare_block(table, record, &members)
            }
        }
    }

    fn declare_pointer(&mut self, table: Table, record: Id) {
        let (id, argument, class) = (self.record(table).id, self.record(table).argument, self.class(table));
        self.editor.module.globals.push(Inst::new(Op::TypePointer, Id::NONE, id, &[class as u32, record.0]));
        let attribute = match table {
            Table::Push => FunctionParameterAttribute::ByVal,
            Table::Inputs => FunctionParameterAttribute::NoWrite,
            _ => FunctionParameterAttribute::NoAlias,
        };
        if table == Table::Push || self.dice.flip() {
            let parameter = self.interface.arguments[argument].0.id;
            self.editor.decorate(parameter, Decoration::FuncParamAttr, &[attribute as u32]);
        }
    }

    fn declare_block(&mut self, table: Table, record: Id, members: &[Member]) {
        let mut capabilities = Vec::new();
        for (position, member) in (0..).zip(members) {
            self.place_member(record, position, member.ty, member.layout, member.offset);
            self.each_scalar(member.ty, member.layout, 0, &mut |_, scalar| {
                capabilities.extend(self.storage_capability(table, scalar))
            });
        }
        capabilities.dedup();
        capabilities.into_iter().for_each(|capability| self.require(capability));
        if self.plan.rules == Rules::Scalar {
            self.require_feature(feature::SCALAR_BLOCK_LAYOUT);
        }
        let mut block = record;
        if table.is_per_invocation() {
            let (array, stride) =
                (self.editor.distinct(Op::TypeRuntimeArray, Id::NONE, &[record.0]), self.stride(table));
            self.editor.decorate(array, Decoration::ArrayStride, &[stride]);
            block = self.editor.distinct(Op::TypeStruct, Id::NONE, &[array.0]);
            self.editor.decorate_member(block, 0, Decoration::Offset, &[0]);
            if table == Table::Inputs && (self.plan.stage == Stage::Fragment || self.dice.flip()) {
                self.editor.decorate_member(block, 0, Decoration::NonWritable, &[]);
            }
        }
        let is_storage = !matches!(table, Table::Uniforms | Table::Push);
        self.editor.decorate(
            block,
            if is_storage && self.plan.buffer_blocks { Decoration::BufferBlock } else { Decoration::Block },
            &[],
        );
        let (class, id) = (self.class(table), self.record(table).id);
        let variable = Inst::new(Op::Variable, self.editor.pointer(class, block), id, &[class as u32]);
        self.editor.module.globals.push(variable);
        if let Some(view) = self.record(table).resource.map(BufferView::whole) {
            self.bind_variable(id, if is_storage { Descriptor::Storage(view) } else { Descriptor::Uniform(view) });
        }
    }

    fn stride(&self, table: Table) -> u32 {
        let mut extent = self.interface.records[table as usize].extent;
        if !self.plan.is_kernel() {
            extent.alignment = extent.alignment.max(4);
        }
        extent.padded(self.rules(table)).size
    }

    /// For each table that has members: its buffer, if it has one, and its bytes for each input set.
    pub(super) fn table_contents(&self, dice: &mut Dice) -> Vec<(Option<ResourceId>, Vec<Vec<u8>>)> {
        let sampler = Sampler { hints: &self.hints, specials: self.plan.keeps_specials() };
        let tables =
            Table::ALL.into_iter().zip(&self.interface.records).filter(|(_, record)| !record.members.is_empty());
        let contents = tables.map(|(table, record)| {
            let mut cells = Vec::new();
            for member in &record.members {
                let Some(facts) = member.content else { continue };
                self.each_scalar(member.ty, member.layout, member.offset, &mut |offset, scalar| {
                    cells.push((
                        offset as usize,
                        scalar,
                        if member.ty.is_aggregate() { Facts::ordinary(scalar) } else { facts },
                    ));
                });
            }
            let (stride, records) =
                (self.stride(table) as usize, if table.is_per_invocation() { self.plan.invocations() } else { 1 });
            let set = |_| {
                let mut bytes = vec![FILLER; stride * records as usize];
                for &(offset, scalar, facts) in &cells {
                    // Some inputs are the same in runs of invocations, as real data is: votes and branches then agree.
                    let (run_mask, mut bits) = (dice.pick(&[0, 0, 0, 0, 0, 0, 0, 1, 3, 15]), 0);
                    for (at, record) in bytes.chunks_exact_mut(stride).enumerate() {
                        if at & run_mask == 0 {
                            bits = sampler.bits(dice, scalar, facts);
                        }
                        put(&mut record[offset..], scalar, bits);
                    }
                }
                bytes
            };
            (record.resource, (0..self.plan.input_sets).map(set).collect())
        });
        contents.collect()
    }
}

/// Copies of a fixed length are single moves.
#[inline]
fn put(bytes: &mut [u8], scalar: Scalar, bits: u64) {
    match scalar.width() {
        8 => bytes[0] = bits as u8,
        16 => bytes[..2].copy_from_slice(&(bits as u16).to_le_bytes()),
        32 => bytes[..4].copy_from_slice(&(bits as u32).to_le_bytes()),
        _ => bytes[..8].copy_from_slice(&bits.to_le_bytes()),
    }
}
