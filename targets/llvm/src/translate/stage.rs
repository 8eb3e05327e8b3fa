//! What surrounds an entry point: its variables, built-ins, arguments, inputs and outputs.

use dissent_case::{
    Id, Inst, Op, Type, Varying,
    spirv::{BuiltIn, Decoration, ExecutionMode, ExecutionModel, StorageClass},
};

use super::{Context, Handle, Slot, Translator, types::Layout};
use crate::{
    ir::{BOOL, F32, F64, Field, Header, I32, I64, I128, INT4, PTR, Ty, Val},
    runtime::{
        Library,
        image::WRITE,
        scheduler::{lane, step},
    },
};

/// The start of an invocation's frame.
pub const HELPER: Field = Field(0, BOOL);
pub const KILLED: Field = Field(1, BOOL);
/// Where the atomic operations of a helper invocation go.
pub const SCRATCH: Field = Field(8, I64);
const FRAME_HEAD: u64 = 16;
/// The start of the variables that outlive a step.
const INITIALISED: Field = Field(0, BOOL);
const MAX_VARIABLE_BYTES: u64 = 256 << 20;

/// Where a variable outside functions lives.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Home {
    Frame,
    Shared,
    Statics,
    PushConstants,
    Descriptor,
}

/// A scalar or vector of a fragment shader's interface.
struct Port {
    offset: u64,
    ty: Ty,
    signed: bool,
    location: u32,
    component: u32,
}

impl<'a> Translator<'a> {
    fn variables(&self) -> impl Iterator<Item = &'a Inst> + use<'a> {
        self.index.module.globals.iter().filter(|inst| inst.op == Op::Variable)
    }

    fn home(&self, variable: &Inst) -> Option<Home> {
        Some(match StorageClass::from_u32(variable.word(0))? {
            StorageClass::Private | StorageClass::Input | StorageClass::Output => Home::Frame,
            StorageClass::Workgroup => Home::Shared,
            StorageClass::CrossWorkgroup => Home::Statics,
            StorageClass::UniformConstant if self.model == ExecutionModel::Kernel => Home::Statics,
            StorageClass::UniformConstant | StorageClass::Uniform | StorageClass::StorageBuffer => Home::Descriptor,
            StorageClass::PushConstant => Home::PushConstants,
            _ => return None,
        })
    }

    fn built_in(&self, id: Id) -> Option<BuiltIn> {
        BuiltIn::from_u32(self.index.decoration_word(id, Decoration::BuiltIn)?)
    }

    pub(super) fn place_variables(&mut self) {
        let (mut frame, mut shared, mut statics) = (FRAME_HEAD, 0, 1);
        for variable in self.variables() {
            let end: &mut u64 = match self.home(variable) {
                Some(Home::Frame) => &mut frame,
                Some(Home::Shared) => &mut shared,
                Some(Home::Statics) => &mut statics,
                _ => continue,
            };
            let layout = self.pointee(variable.id);
            // Blocks in workgroup memory overlap (SPV_KHR_workgroup_memory_explicit_layout).
            let overlaps = layout.declared && self.index.is_decorated(self.innermost(layout.ty), Decoration::Block);
            let offset = match self.built_in(variable.id) {
                Some(BuiltIn::HelperInvocation) => HELPER.0.into(),
                _ if overlaps => 0,
                _ => end.next_multiple_of(self.alignment(variable)),
            };
            *end = offset.saturating_add(self.extent(layout)).max(*end);
            if *end > MAX_VARIABLE_BYTES {
                self.refuse(format_args!("over {} MiB of variables", MAX_VARIABLE_BYTES >> 20));
                return;
            }
            self.offsets.insert(variable.id, offset);
        }
        self.frame_bytes = frame;
        let local_size = if self.model == ExecutionModel::GLCompute { self.local_size() } else { [1; 3] };
        let stage = self.stage.get_mut();
        (stage.shared_bytes, stage.static_bytes, stage.local_size) = (shared as usize, statics as usize, local_size);
    }

    pub(super) fn alignment(&self, variable: &Inst) -> u64 {
        let asked = self.index.decoration_word(variable.id, Decoration::Alignment).unwrap_or(1);
        self.shape(self.pointee(variable.id).ty).align.max(asked.into()).next_power_of_two()
    }

    /// A constant decorated `WorkgroupSize` overrides the execution modes.
    fn local_size(&self) -> [u32; 3] {
        let is_size = |inst: &&Inst| inst.op != Op::Variable && self.built_in(inst.id) == Some(BuiltIn::WorkgroupSize);
        let constant = self.index.module.globals.iter().find(is_size).map(|inst| &inst.args[..]);
        match (constant.or(self.modes(ExecutionMode::LocalSizeId).next()), self.modes(ExecutionMode::LocalSize).next())
        {
            (Some(&[x, y, z]), _) => [x, y, z].map(|id| self.fixed(Id(id)) as u32),
            (None, Some(&[x, y, z])) => [x, y, z],
            _ => {
                self.refuse("a compute shader whose workgroup size is not known");
                [1; 3]
            }
        }
    }

    /// For a buffer variable or an array of them: the table of addresses and sizes.
    pub(super) fn buffer_table(&self, id: Id) -> Option<Val<'a>> {
        let variable =
            self.index.def(id).filter(|def| def.op == Op::Variable && self.home(def) == Some(Home::Descriptor))?;
        (self.handle(variable) == Handle::Buffer).then(|| self.descriptors(variable))
    }

    fn handle(&self, variable: &Inst) -> Handle {
        match self.index.ty(self.innermost(self.pointee(variable.id).ty)) {
            Type::Image(_) => Handle::Image,
            Type::Sampler => Handle::Sampler,
            Type::SampledImage { .. } => Handle::Combined,
            _ => Handle::Buffer,
        }
    }

    fn descriptors(&self, variable: &Inst) -> Val<'a> {
        let word = |decoration| self.index.decoration_word(variable.id, decoration).unwrap_or(0);
        let (set, binding) = (word(Decoration::DescriptorSet), word(Decoration::Binding));
        self.slot(Slot::Descriptors { set, binding, handle: self.handle(variable) })
    }

    pub(super) fn variable_address(&self, variable: &Inst) -> Val<'a> {
        let block = match self.home(variable) {
            Some(Home::Frame) => self.context.get().frame,
            Some(Home::Shared) => self.step().get(step::SHARED),
            Some(Home::Statics) => self.step().get(step::STATICS),
            Some(Home::PushConstants) => self.step().get(step::PUSH_CONSTANTS),
            Some(Home::Descriptor) if self.handle(variable) == Handle::Buffer => self.descriptors(variable).load(PTR),
            Some(Home::Descriptor) => self.descriptors(variable),
            None => self.refuse(format_args!("variables of storage class {}", variable.word(0))),
        };
        block.offset(self.offsets.get(&variable.id).copied().unwrap_or(0))
    }

    /// Defines the function that sets one invocation up, runs it, and writes its outputs.
    pub(super) fn define_entry(&self) {
        let (ir, fragment) = (self.ir, self.model == ExecutionModel::Fragment);
        let used: Vec<&Inst> =
            self.variables().filter(|variable| self.globals.borrow().contains_key(&variable.id)).collect();
        let of_class = |class| used.iter().copied().filter(move |variable| variable.word(0) == class as u32);
        ir.define(Header::new(self.name, None, &[PTR, PTR]), |args| {
            let bytes = self.frame_bytes * if self.keeps_gradients.get() { 3 } else { 1 };
            let (lane, path, frame) = (args[0], args[1], ir.alloca(bytes, 128));
            self.context.set(Context { lane, path, frame });
            ir.clear(frame, ir.bits(I64, bytes));
            if fragment {
                let rect = self.step().get(step::RECT);
                let inside = (self.global_id().first(2) - rect.first(2)).below(rect.swizzle(&[2, 3])).reduce("and");
                frame.set(HELPER, !inside);
                if !self.meets {
                    ir.ret_if(!inside, None);
                }
            }
            self.initialise_variables();
            of_class(StorageClass::Input).for_each(|variable| self.fill_input(variable));
            let mut call = vec![lane, path, frame, ir.zero(PTR)];
            for (position, param) in self.index.module.function(self.entry).iter().flat_map(|f| &f.params).enumerate() {
                let pointer = self.shape(param.ty).leaf == Some(PTR);
                let slot = self.slot(Slot::Argument { position, by_address: pointer && !self.is_by_value(param.id) });
                call.extend(if pointer { vec![slot] } else { self.load(slot, Layout::natural(param.ty)) });
            }
            ir.run(&self.function_name(self.entry), &call.into_iter().flat_map(Val::parts).collect::<Vec<_>>());
            if fragment {
                ir.ret_if(frame.get(HELPER) | frame.get(KILLED), None);
                let initialised =
                    self.variables().filter(|v| v.word(0) == StorageClass::Output as u32 && v.arg(1).is_some());
                let outputs: Vec<&Inst> = of_class(StorageClass::Output).chain(initialised).collect();
                self.write_outputs(&outputs);
            }
            ir.ret(None);
        });
    }

    /// All memory starts as zeros, which is all that workgroup memory can be initialised to.
    fn initialise_variables(&self) {
        let initialise = |home| {
            let wanted = |variable: &&Inst| variable.arg(1).is_some() && self.home(variable) == Some(home);
            self.variables().filter(wanted).for_each(|variable| self.initialise(self.val(variable.id), variable));
        };
        initialise(Home::Frame);
        if self.variables().any(|variable| self.home(variable) == Some(Home::Statics)) {
            let done = self.step().get(step::STATICS).field(INITIALISED);
            self.ir.when(!done.get(), || {
                done.set(1);
                initialise(Home::Statics);
            });
        }
    }

    /// Or the pixel.
    fn global_id(&self) -> Val<'a> {
        let (lane, step) = (self.context.get().lane, self.step());
        lane.get(lane::GROUP_ID) * step.get(step::LOCAL) + lane.get(lane::LOCAL_ID) + step.get(step::OFFSET)
    }

    /// The invocation's place in its subgroup.
    pub(super) fn subgroup_lane(&self) -> Val<'a> {
        self.context.get().lane.get(lane::INDEX) & (self.subgroup_size - 1)
    }

    fn fill_input(&self, variable: &Inst) {
        let address = self.val(variable.id);
        match self.built_in(variable.id) {
            Some(BuiltIn::HelperInvocation) => {}
            Some(built_in) => {
                let ty = self.ty(self.innermost(self.pointee(variable.id).ty));
                address.store(self.built_in_value(built_in).first(ty.len).resize(ty.width));
            }
            None => {
                for port in self.ports(variable) {
                    match self.pipeline.varyings.iter().find(|varying| varying.location == port.location) {
                        Some(varying) => self.fill_port(address.offset(port.offset), varying, &port),
                        None => _ = self.refuse(format_args!("input location {} without a value", port.location)),
                    }
                }
            }
        }
    }

    fn built_in_value(&self, built_in: BuiltIn) -> Val<'a> {
        let (ir, lane, step, size) = (self.ir, self.context.get().lane, self.step(), self.subgroup_size);
        let subgroups = |invocations: Val<'a>| (invocations + (size - 1)) / size;
        let own_bit = || ir.bits(I128, 1) << self.subgroup_lane().resize(128);
        let mask = |bits: Val<'a>| (bits & (!ir.zero(I128) >> (128 - size))).bitcast(INT4);
        match built_in {
            BuiltIn::LocalInvocationId => lane.get(lane::LOCAL_ID),
            BuiltIn::LocalInvocationIndex => lane.get(lane::INDEX),
            BuiltIn::WorkgroupId => lane.get(lane::GROUP_ID),
            BuiltIn::WorkgroupSize => lane.get(lane::GROUP_SIZE),
            BuiltIn::GlobalInvocationId => self.global_id(),
            BuiltIn::NumWorkgroups => step.get(step::GROUPS),
            BuiltIn::EnqueuedWorkgroupSize => step.get(step::LOCAL),
            BuiltIn::GlobalSize => step.get(step::GLOBAL),
            BuiltIn::GlobalOffset => step.get(step::OFFSET),
            BuiltIn::WorkDim => step.get(step::DIMENSIONS),
            BuiltIn::GlobalLinearId => ravel(self.global_id() - step.get(step::OFFSET), step.get(step::GLOBAL)),
            // OpenCL's last subgroup is as small as it is; Vulkan's has inactive invocations.
            BuiltIn::SubgroupSize if self.model == ExecutionModel::Kernel => {
                (lane.get(lane::INVOCATIONS) - (lane.get(lane::INDEX) & !(size - 1))).min(size)
            }
            BuiltIn::SubgroupSize | BuiltIn::SubgroupMaxSize => ir.int(size),
            BuiltIn::NumSubgroups => subgroups(lane.get(lane::INVOCATIONS)),
            BuiltIn::NumEnqueuedSubgroups => subgroups(step.get(step::LOCAL).reduce("mul")),
            BuiltIn::SubgroupId => lane.get(lane::INDEX) / size,
            BuiltIn::SubgroupLocalInvocationId => self.subgroup_lane(),
            BuiltIn::SubgroupEqMask => mask(own_bit()),
            BuiltIn::SubgroupLtMask => mask(own_bit() - 1),
            BuiltIn::SubgroupLeMask => mask((own_bit() << 1) - 1),
            BuiltIn::SubgroupGeMask => mask(-own_bit()),
            BuiltIn::SubgroupGtMask => mask(-(own_bit() << 1)),
            BuiltIn::FragCoord => self.pixel_centre().resize(32).first(4).with(3, ir.zero(F32).like(1)),
            BuiltIn::SamplePosition => ir.zero(F32.times(2)).like(0.5),
            BuiltIn::FrontFacing => ir.bits(BOOL, 1),
            BuiltIn::SampleMask => (!self.context.get().frame.get(HELPER)).resize(32),
            BuiltIn::SampleId | BuiltIn::PrimitiveId | BuiltIn::Layer | BuiltIn::ViewportIndex => ir.int(0),
            BuiltIn::ViewIndex | BuiltIn::DeviceIndex => ir.int(0),
            other => self.refuse(format_args!("built-in {other:?}")),
        }
    }

    fn pixel_centre(&self) -> Val<'a> {
        self.global_id().first(2).to_float(64, false) + 0.5
    }

    fn fill_port(&self, address: Val<'a>, varying: &Varying, port: &Port) {
        let (ir, components) = (self.ir, port.component as usize..(port.component + port.ty.len) as usize);
        let Some(origin) = varying.origin.get(components.clone()).filter(|_| varying.scalar.width() == port.ty.width)
        else {
            self.refuse(format_args!("input location {} with a value of another type", port.location));
            return;
        };
        let origin = ir.vector(&origin.iter().map(|&bits| ir.bits(port.ty.scalar(), bits)).collect::<Vec<_>>());
        let Some(slopes) = &varying.slopes else { return address.store(origin) };
        let (mut value, centre, extent) = (origin.resize(64), self.pixel_centre(), self.step().get(step::EXTENT));
        for (axis, slopes) in (0..).zip(slopes) {
            let slope = |at: usize| ir.zero(F64).like(f64::from(slopes.get(at).copied().unwrap_or(0.0)));
            let slopes = ir.vector(&components.clone().map(slope).collect::<Vec<_>>());
            let pixels = extent.at(axis).to_float(64, true);
            value = value + slopes * centre.at(axis) / pixels;
            if self.keeps_gradients.get() {
                self.gradient(address, axis).store((slopes / pixels).resize(port.ty.width));
            }
        }
        address.store(value.resize(port.ty.width));
    }

    /// Where an input's gain over one pixel is kept: at the input's own place in a copy of the frame for that axis.
    pub(super) fn gradient(&self, input: Val<'a>, axis: u32) -> Val<'a> {
        self.keeps_gradients.set(true);
        input.offset(self.frame_bytes * u64::from(axis + 1))
    }

    /// Vulkan, "Location Assignment".
    fn ports(&self, variable: &Inst) -> Vec<Port> {
        let word = |decoration| self.index.decoration_word(variable.id, decoration).unwrap_or(0);
        let (mut ports, mut location) = (Vec::new(), word(Decoration::Location));
        let mut pending = vec![(self.pointee(variable.id), 0, None, word(Decoration::Component))];
        while let Some((layout, offset, own_location, component)) = pending.pop() {
            let shape = self.shape(layout.ty);
            location = own_location.unwrap_or(location);
            if let Some(ty) = shape.leaf {
                let signed = self.index.scalar(layout.ty).is_some_and(|scalar| scalar.is_signed());
                ports.push(Port { offset, ty, signed, location, component: component / ty.width.div_ceil(32) });
                location = location.saturating_add(if ty.bytes() > 16 { 2 } else { 1 });
            } else if shape.element.is_some() {
                let (stride, element) = self.element(layout);
                pending.extend((0..shape.count).rev().map(|at| (element, offset + at * stride, None, component)));
            }
            for position in (0..shape.members.len()).rev() {
                let word =
                    |decoration| self.index.member_decoration(layout.ty, position as u32, decoration)?.first().copied();
                let (start, member) = self.member(layout, position);
                pending.push((
                    member,
                    offset + start,
                    word(Decoration::Location),
                    word(Decoration::Component).unwrap_or(0),
                ));
            }
        }
        ports
    }

    fn write_outputs(&self, outputs: &[&Inst]) {
        let (ir, mut texels) = (self.ir, std::collections::BTreeMap::new());
        for variable in outputs {
            let address = self.val(variable.id);
            match self.built_in(variable.id) {
                Some(BuiltIn::SampleMask) => ir.ret_if((address.load(I32) & 1).eq(0), None),
                // There is no depth or stencil attachment.
                Some(_) => {}
                None => {
                    for port in self.ports(variable) {
                        let texel = texels.entry(port.location).or_insert(ir.zero(INT4));
                        let words = address.offset(port.offset).load(port.ty).extend(32, port.signed).to_bits();
                        for (at, word) in (port.component..4).zip(words.components()) {
                            *texel = texel.with(at, word);
                        }
                    }
                }
            }
        }
        for (location, texel) in texels {
            let attachment = self.slot(Slot::Attachment(location));
            self.need(Library::Images);
            ir.when(attachment.ne(0), || ir.run(WRITE, &[attachment, self.global_id(), ir.int(0), texel]));
        }
    }
}

/// The number of a point in a grid.
pub fn ravel<'a>(point: Val<'a>, size: Val<'a>) -> Val<'a> {
    (point.at(2) * size.at(1) + point.at(1)) * size.at(0) + point.at(0)
}
