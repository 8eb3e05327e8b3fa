//! Buffers that the reducer adds, to feed values in or to show them: a struct with one member for each value.

use dissent_case::{
    Allowed, Api, Argument, Binding, BufferView, Capability, Case, Descriptor, Id, Index, Inst, Op, ResourceId,
    ResourceKind, Scalar, Step, Version,
    spirv::{AddressingModel, BuiltIn, Decoration, StorageClass},
};

use crate::{draft::Draft, passes::launch};

/// More than this many invocations get no buffer of their own values.
const MAX_LANES: u32 = 1 << 14;

pub struct Port {
    resource: ResourceId,
    name: String,
    class: StorageClass,
    /// The pointer to the struct, in each function.
    bases: Vec<Id>,
    slots: Vec<Slot>,
    /// How many elements each member has; `None` if it is one value for all invocations.
    lanes: Option<u32>,
}

struct Slot {
    /// As the module computes it. A bool is stored as a u32.
    scalar: Scalar,
    count: u32,
    offset: usize,
    stride: usize,
}

impl Slot {
    fn stored(&self) -> Scalar {
        if self.scalar == Scalar::Bool { Scalar::U32 } else { self.scalar }
    }

    fn at(&self, lane: usize, component: usize) -> usize {
        self.offset + lane * self.stride + component * self.stored().bytes()
    }
}

impl Port {
    /// Adds a zeroed buffer to the draft's only step.
    pub fn open(draft: &mut Draft, name: &str, shapes: &[(Scalar, u32)], per_invocation: bool) -> Option<Self> {
        let grid = launch::grid(draft)?;
        let lanes = grid.iter().try_fold(1u32, |lanes, &size| lanes.checked_mul(size));
        let lanes = if per_invocation { Some(lanes.filter(|&lanes| lanes <= MAX_LANES)?) } else { None };
        let lanes = lanes.filter(|&lanes| lanes > 1);
        let (mut slots, mut size) = (Vec::new(), 0usize);
        for &(scalar, count) in shapes {
            // OpenCL's natural layout, which also meets Vulkan's rules.
            let mut slot = Slot { scalar, count, offset: 0, stride: 0 };
            slot.stride = (slot.stored().bytes() * count as usize).next_power_of_two();
            slot.offset = size.next_multiple_of(slot.stride);
            size = slot.at(lanes.unwrap_or(1) as usize, 0);
            slots.push(slot);
        }
        let widest = slots.iter().map(|slot| slot.stride).max()?;
        let taken = |name: &String| draft.case.resources.iter().any(|resource| resource.name == *name);
        let name =
            [name.to_owned()].into_iter().chain((2..).map(|n| format!("{name}{n}"))).find(|name| !taken(name))?;
        let kind = ResourceKind::Buffer { element: slots[0].stored() };
        let resource = draft.case.add_resource(&name, kind, vec![0; size.next_multiple_of(widest.max(4))]);
        let class =
            if draft.case.api == Api::Vulkan { StorageClass::StorageBuffer } else { StorageClass::CrossWorkgroup };
        let mut port = Self { resource, name, class, bases: Vec::new(), slots, lanes };
        let block = port.declare_struct(draft);
        port.bases = if draft.case.api == Api::Vulkan { port.bind(draft, block)? } else { port.pass(draft, block)? };
        Some(port)
    }

    fn declare_struct(&self, draft: &mut Draft) -> Id {
        let explicit = draft.case.api == Api::Vulkan;
        let mut members = Vec::new();
        for slot in &self.slots {
            let mut member = draft.vector(slot.stored(), slot.count);
            let editor = &mut draft.editor;
            if let Some(lanes) = self.lanes {
                let length = editor.uint(lanes);
                member = editor.distinct(Op::TypeArray, Id::NONE, &[member.0, length.0]);
                if explicit {
                    editor.decorate(member, Decoration::ArrayStride, &[slot.stride as u32]);
                }
            }
            members.push(member.0);
        }
        draft.editor.distinct(Op::TypeStruct, Id::NONE, &members)
    }

    fn bind(&self, draft: &mut Draft, block: Id) -> Option<Vec<Id>> {
        let editor = &mut draft.editor;
        editor.decorate(block, Decoration::Block, &[]);
        let mut needs = vec![(None, "SPV_KHR_storage_buffer_storage_class", Version(1, 3))];
        for (member, slot) in self.slots.iter().enumerate() {
            editor.decorate_member(block, member as u32, Decoration::Offset, &[slot.offset as u32]);
            match slot.stored().width() {
                8 => needs.push((Some(Capability::StorageBuffer8BitAccess), "SPV_KHR_8bit_storage", Version(1, 5))),
                16 => needs.push((Some(Capability::StorageBuffer16BitAccess), "SPV_KHR_16bit_storage", Version(1, 3))),
                _ => {}
            }
        }
        for (capability, extension, core) in needs {
            capability.into_iter().for_each(|capability| editor.capability(capability));
            if editor.module.version < core {
                editor.extension(extension);
            }
        }
        let bindings = &mut draft.case.steps[0].inputs_mut()?.bindings;
        let binding = (0..).find(|&free| bindings.iter().all(|used| (used.set, used.binding) != (0, free)))?;
        bindings.push(Binding {
            set: 0,
            binding,
            element: 0,
            descriptor: Descriptor::Storage(BufferView::whole(self.resource)),
        });
        let variable = editor.variable(self.class, block);
        editor.decorate(variable, Decoration::DescriptorSet, &[0]);
        editor.decorate(variable, Decoration::Binding, &[binding]);
        Some(vec![variable; editor.module.functions.len()])
    }

    /// A kernel's buffer is an argument, so every function gets one more parameter and every call hands it on.
    fn pass(&self, draft: &mut Draft, block: Id) -> Option<Vec<Id>> {
        let Step::Kernel { args, .. } = &mut draft.case.steps[0] else { return None };
        args.push(Argument::Resource(self.resource));
        let pointer = draft.editor.pointer(self.class, block);
        let functions = &draft.editor.module.functions;
        let imported: Vec<Id> = functions.iter().filter(|f| f.blocks.is_empty()).map(|f| f.def.id).collect();
        let bases: Vec<Id> = (0..functions.len()).map(|_| draft.editor.fresh()).collect();
        for (position, &base) in bases.iter().enumerate() {
            let function = &mut draft.editor.module.functions[position];
            if !function.blocks.is_empty() {
                function.params.push(Inst::new(Op::FunctionParameter, pointer, base, &[]));
                let calls =
                    function.insts_mut().filter(|inst| inst.op == Op::FunctionCall && !imported.contains(&inst.arg(0)));
                calls.for_each(|call| call.args.push(base.0));
                crate::passes::calls::retype(&mut draft.editor, position);
            }
        }
        Some(bases)
    }

    fn address(&self, draft: &mut Draft, code: &mut Vec<Inst>, function: usize, slot: usize) -> (Id, Id) {
        let ty = draft.vector(self.slots[slot].stored(), self.slots[slot].count);
        let mut path = vec![self.bases[function].0, draft.editor.uint(slot as u32).0];
        path.extend(self.lanes.map(|_| invocation_index(draft, function).0));
        let pointer = draft.editor.pointer(self.class, ty);
        (draft.emit(code, Op::AccessChain, pointer, &path), ty)
    }

    /// Appends to `code` a load of this invocation's value.
    pub fn load(&self, draft: &mut Draft, code: &mut Vec<Inst>, function: usize, slot: usize) -> Id {
        let (address, ty) = self.address(draft, code, function, slot);
        let loaded = draft.emit(code, Op::Load, ty, &[address.0]);
        let Slot { scalar: Scalar::Bool, count, .. } = self.slots[slot] else { return loaded };
        let (bools, zero) = (draft.vector(Scalar::Bool, count), splat(draft, 0, count));
        draft.emit(code, Op::INotEqual, bools, &[loaded.0, zero.0])
    }

    /// Appends to `code` a store of this invocation's value.
    pub fn store(&self, draft: &mut Draft, code: &mut Vec<Inst>, function: usize, slot: usize, mut value: Id) {
        let (address, ty) = self.address(draft, code, function, slot);
        if let Slot { scalar: Scalar::Bool, count, .. } = self.slots[slot] {
            let choices = [value.0, splat(draft, 1, count).0, splat(draft, 0, count).0];
            value = draft.emit(code, Op::Select, ty, &choices);
        }
        code.push(Inst::effect(Op::Store, &[address.0, value.0]));
    }

    /// Sets a slot's content: `values` has each lane's components, and its last entry serves all further lanes.
    pub fn fill(&self, draft: &mut Draft, slot: usize, values: &[Vec<u64>]) {
        let (slot, bytes) = (&self.slots[slot], &mut draft.case[self.resource].bytes);
        let size = slot.stored().bytes();
        let repeated = values.iter().chain(values.last().into_iter().cycle());
        for (lane, components) in repeated.take(self.lanes.unwrap_or(1) as usize).enumerate() {
            for (component, bits) in components.iter().take(slot.count as usize).enumerate() {
                bytes[slot.at(lane, component)..][..size].copy_from_slice(&bits.to_le_bytes()[..size]);
            }
        }
    }

    /// Fills the buffer with a pattern that shows a missing store, which zeros would often hide.
    pub fn mark(&self, draft: &mut Draft) {
        draft.case[self.resource].bytes.fill(0x55);
    }

    /// The buffer in a finished draft, where resources may have moved.
    pub fn resource_in(&self, case: &Case) -> Option<ResourceId> {
        case.resources.iter().position(|resource| resource.name == self.name).map(ResourceId)
    }

    pub fn slot_at(&self, offset: u32) -> usize {
        self.slots.partition_point(|slot| slot.offset <= offset as usize) - 1
    }

    /// By slot and lane, the components that the reference stored. A lane that stored nothing has none.
    pub fn contents(&self, case: &Case, allowed: &Allowed) -> Option<Vec<Vec<Vec<u64>>>> {
        let mut slots = vec![vec![Vec::new(); self.lanes.unwrap_or(1) as usize]; self.slots.len()];
        for cell in &allowed.resources[self.resource_in(case)?.0] {
            let position = self.slot_at(cell.offset);
            let slot = &self.slots[position];
            slots[position]
                .get_mut((cell.offset as usize - slot.offset) / slot.stride)?
                .push(cell.allow.sample(cell.scalar));
        }
        Some(slots)
    }
}

fn splat(draft: &mut Draft, value: u64, count: u32) -> Id {
    draft.vector_constant(Scalar::U32, &vec![value; count as usize])
}

fn is_splat(index: &Index, id: Id, value: u64) -> bool {
    match index.def(id) {
        Some(inst) if inst.op == Op::ConstantComposite => {
            inst.args.iter().all(|&part| is_splat(index, Id(part), value))
        }
        _ => index.constant(id) == Some(value),
    }
}

/// The bool that `inst` turns into 1 or 0.
pub fn stored_bool(index: &Index, inst: &Inst) -> Option<Id> {
    (inst.op == Op::Select && is_splat(index, inst.arg(1), 1) && is_splat(index, inst.arg(2), 0)).then(|| inst.arg(0))
}

/// Whether the instruction only takes a bool to or from memory, which cannot hold one.
pub fn is_bool_plumbing(index: &Index, inst: &Inst) -> bool {
    let loaded = || index.def(inst.arg(0)).is_some_and(|source| source.op == Op::Load);
    stored_bool(index, inst).is_some() || (inst.op == Op::INotEqual && loaded() && is_splat(index, inst.arg(1), 0))
}

/// The invocation's position in [`launch::grid`], computed at the function's start.
fn invocation_index(draft: &mut Draft, function: usize) -> Id {
    if let Some(&known) = draft.invocation_indices.get(&function) {
        return known;
    }
    let mut code = Vec::new();
    let physical64 =
        draft.editor.module.memory_model.iter().any(|inst| inst.word(0) == AddressingModel::Physical64 as u32);
    let word = if physical64 { Scalar::U64 } else { Scalar::U32 };
    let index = match draft.case.steps[0] {
        Step::Dispatch { groups: [1, 1, 1], .. } => {
            load_built_in(draft, &mut code, BuiltIn::LocalInvocationIndex, word, 1).0
        }
        Step::Draw { .. } => linear_position(draft, &mut code, BuiltIn::FragCoord, (Scalar::F32, 4), word),
        _ => linear_position(draft, &mut code, BuiltIn::GlobalInvocationId, (word, 3), word),
    };
    let start = draft.editor.module.functions[function].def.id;
    draft.insert_after(start, code);
    draft.invocation_indices.insert(function, index);
    index
}

fn linear_position(draft: &mut Draft, code: &mut Vec<Inst>, source: BuiltIn, shape: (Scalar, u32), word: Scalar) -> Id {
    let (position, scalar) = load_built_in(draft, code, source, shape.0, shape.1);
    let (component, ty) = (draft.editor.scalar(scalar), draft.editor.scalar(word));
    let grid = launch::grid(draft).unwrap_or([1; 3]);
    let mut index = None;
    for (axis, size) in grid.into_iter().enumerate().rev().filter(|&(_, size)| size > 1) {
        let mut along = draft.emit(code, Op::CompositeExtract, component, &[position.0, axis as u32]);
        if scalar.is_float() {
            along = draft.emit(code, Op::ConvertFToU, ty, &[along.0]);
        }
        if let Some(Id(outer)) = index {
            let size = draft.editor.constant(word, size.into());
            let scaled = draft.emit(code, Op::IMul, ty, &[outer, size.0]);
            along = draft.emit(code, Op::IAdd, ty, &[scaled.0, along.0]);
        }
        index = Some(along);
    }
    index.unwrap_or_else(|| draft.editor.uint(0))
}

/// Loads a built-in, through the module's own variable if it has one. Returns the value and its scalar.
fn load_built_in(
    draft: &mut Draft,
    code: &mut Vec<Inst>,
    built_in: BuiltIn,
    scalar: Scalar,
    count: u32,
) -> (Id, Scalar) {
    let marks =
        |inst: &&Inst| inst.op == Op::Decorate && inst.args[1..] == [Decoration::BuiltIn as u32, built_in as u32];
    let known = draft.editor.module.annotations.iter().find(marks).map(|inst| inst.arg(0));
    let index = &draft.view.index;
    let scalar = known.and_then(|variable| index.scalar(index.pointer(variable)?.1)).unwrap_or(scalar);
    let ty = draft.vector(scalar, count);
    let variable = known.unwrap_or_else(|| {
        let variable = draft.editor.variable(StorageClass::Input, ty);
        draft.editor.decorate(variable, Decoration::BuiltIn, &[built_in as u32]);
        if draft.case.api == Api::OpenCl {
            // Drivers that are built on the LLVM translator know a built-in by this name.
            draft.editor.name(variable, &format!("__spirv_BuiltIn{built_in:?}"));
            draft.editor.decorate(variable, Decoration::Constant, &[]);
        }
        variable
    });
    for entry in &mut draft.editor.module.entry_points {
        if !entry.args[entry.string_end(2)..].contains(&variable.0) {
            entry.args.push(variable.0);
        }
    }
    (draft.emit(code, Op::Load, ty, &[variable.0]), scalar)
}
