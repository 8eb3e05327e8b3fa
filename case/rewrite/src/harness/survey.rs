//! What the harness needs to know of the code that an entry point reaches.

use dissent_case::{
    Function, Id, Index, Inst, ModuleId, Op, Pipeline, Type,
    spirv::{AccessQualifier, BuiltIn, Decoration, ExecutionModel, StorageClass},
};
use rustc_hash::{FxHashMap, FxHashSet};

use super::{Error, Launch};
use crate::entry::is_builtin;

/// The side of the square that a fragment shader draws.
pub(super) const PIXELS: u32 = 8;
const MAX_WORKGROUP: u64 = 1 << 16;

/// What an input decides, which limits the values that keep the case defined.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Role {
    /// Part of an address or a texel coordinate.
    Index,
    /// A branch, a divisor, a shift count, a lane, or an operand that must not overflow.
    Control,
    Data,
}

pub(super) struct Survey<'m> {
    pub index: &'m Index<'m>,
    /// The entry point's function, then those that the roots reach.
    pub functions: Vec<&'m Function>,
    /// For each variable, parameter and function, the values that are stored in, passed as or returned from it.
    sources: FxHashMap<Id, Vec<Id>>,
    used: FxHashSet<Id>,
    names: FxHashMap<Id, &'m Inst>,
    indices: FxHashSet<Id>,
    controls: FxHashSet<Id>,
}

impl<'m> Survey<'m> {
    pub fn new(index: &'m Index<'m>, roots: &[Id]) -> Self {
        let by_id: FxHashMap<Id, &Function> = index.module.functions.iter().map(|each| (each.def.id, each)).collect();
        let mut functions: Vec<&Function> = roots.iter().filter_map(|root| by_id.get(root).copied()).collect();
        let mut used: FxHashSet<Id> = roots.iter().copied().collect();
        let mut sources: FxHashMap<Id, Vec<Id>> = FxHashMap::default();
        let mut next = 0;
        while let Some(&function) = functions.get(next) {
            next += 1;
            for inst in function.body() {
                functions.extend(index.decoder.ids(inst).filter(|&id| used.insert(id)).filter_map(|id| by_id.get(&id)));
                let mut flows = |to, from| sources.entry(to).or_default().push(from);
                match inst.op {
                    Op::Store | Op::CopyMemory => flows(base(index, inst.arg(0)), inst.arg(1)),
                    Op::ReturnValue => flows(function.def.id, inst.arg(0)),
                    Op::FunctionCall => {
                        let params = by_id.get(&inst.arg(0)).into_iter().flat_map(|callee| &callee.params);
                        params
                            .zip(inst.args.iter().skip(1))
                            .for_each(|(param, &argument)| flows(param.id, Id(argument)));
                    }
                    _ => {}
                }
            }
        }
        let names =
            index.module.debug.iter().filter(|inst| inst.op == Op::Name).map(|inst| (inst.arg(0), inst)).collect();
        let (indices, controls) = Default::default();
        let mut survey = Self { index, functions, sources, used, names, indices, controls };
        survey.indices = survey.feeding(&|inst| index_operands(inst));
        survey.controls = survey.feeding(&|inst| control_operands(index, inst));
        survey
    }

    pub fn insts(&self) -> impl Iterator<Item = &'m Inst> {
        self.functions.iter().flat_map(|function| function.body())
    }

    /// The global variables that the code names, with their classes and types.
    pub fn variables(&self) -> impl Iterator<Item = (&'m Inst, StorageClass, Id)> {
        let used =
            self.index.module.globals.iter().filter(|inst| inst.op == Op::Variable && self.used.contains(&inst.id));
        used.filter_map(|inst| self.index.pointer(inst.id).map(|(class, ty)| (inst, class, ty)))
    }

    pub fn name(&self, id: Id) -> Option<String> {
        self.names.get(&id).map(|inst| inst.string(1).0).filter(|name| !name.is_empty())
    }

    /// Every value, variable and parameter from which the picked operands are computed.
    pub fn feeding(&self, pick: &dyn Fn(&'m Inst) -> &'m [u32]) -> FxHashSet<Id> {
        self.sources_of(self.insts().flat_map(pick).map(|&id| Id(id)).collect())
    }

    pub fn sources_of(&self, mut pending: Vec<Id>) -> FxHashSet<Id> {
        let mut found = FxHashSet::default();
        while let Some(id) = pending.pop() {
            if found.insert(id) {
                pending.extend(self.sources.get(&id).into_iter().flatten());
                pending.extend(self.index.def(id).into_iter().flat_map(|def| self.index.decoder.ids(def)));
            }
        }
        found
    }

    pub fn role(&self, input: Id) -> Role {
        match (self.indices.contains(&input), self.controls.contains(&input)) {
            (true, _) => Role::Index,
            (_, true) => Role::Control,
            _ => Role::Data,
        }
    }

    /// Whether the code may write anything that outlasts it.
    pub fn has_outputs(&self) -> bool {
        use StorageClass::*;
        let class = |pointer| self.index.pointer(pointer).map(|(class, _)| class);
        let is_writable = |param: &Inst| match self.index.ty(param.ty) {
            Type::Image(image) => image.access != Some(AccessQualifier::ReadOnly as u32),
            _ => class(param.id) == Some(CrossWorkgroup),
        };
        let writes = |inst: &Inst| match inst.op {
            Op::ImageWrite => true,
            _ => written_pointers(self.index, inst)
                .any(|pointer| matches!(class(pointer), Some(Output | StorageBuffer | Uniform | Image))),
        };
        self.functions.iter().take(1).flat_map(|entry| &entry.params).any(is_writable) || self.insts().any(writes)
    }

    /// The function and private variables that are read before anything is written to them, in the order of the code.
    /// Zeros are as good as nothing in a private variable that is never written.
    pub fn unwritten_variables(&self) -> FxHashSet<Id> {
        let index = self.index;
        let anywhere: FxHashSet<Id> =
            self.insts().flat_map(|inst| written_pointers(index, inst)).map(|at| base(index, at)).collect();
        let (mut written, mut unwritten) = (FxHashSet::default(), FxHashSet::default());
        for inst in self.insts() {
            let read = match inst.op {
                Op::Load => &inst.args[..1.min(inst.args.len())],
                Op::CopyMemory => inst.args.get(1..2).unwrap_or_default(),
                _ => &[],
            };
            for variable in
                read.iter().filter_map(|&at| index.def(base(index, Id(at)))).filter(|def| def.op == Op::Variable)
            {
                let is_blank = index.def(variable.arg(1)).is_none_or(|initial| initial.op == Op::ConstantNull);
                let is_unwritten = match StorageClass::from_u32(variable.word(0)) {
                    Some(StorageClass::Function) => variable.args.len() == 1 && !written.contains(&variable.id),
                    Some(StorageClass::Private) => is_blank && !anywhere.contains(&variable.id),
                    _ => false,
                };
                unwritten.extend(is_unwritten.then_some(variable.id));
            }
            written.extend(written_pointers(index, inst).map(|pointer| base(index, pointer)));
        }
        unwritten
    }

    pub fn reads_unwritten_variables(&self) -> bool {
        self.unwritten_variables()
            .iter()
            .any(|&variable| self.index.def(variable).is_some_and(|def| def.args.len() == 1))
    }

    /// The pointers through which every invocation stores to one place that they share: neither the address nor any
    /// branch depends on an input.
    pub fn racing_pointers(&self, launch: Launch) -> FxHashSet<Id> {
        use StorageClass::*;
        let class = |pointer| self.index.pointer(pointer).map(|(class, _)| class);
        let is_varying =
            |&id: &Id| class(id) == Some(Input) || self.index.def(id).is_some_and(|def| is_own_result(def.op));
        let conditions = self.feeding(&|inst| {
            if matches!(inst.op, Op::BranchConditional | Op::Switch) {
                inst.args.get(..1).unwrap_or_default()
            } else {
                &[]
            }
        });
        if launch.invocations() == 1 || conditions.iter().any(is_varying) {
            return FxHashSet::default();
        }
        let mut users: FxHashMap<Id, Vec<Id>> = FxHashMap::default();
        let operands = self
            .insts()
            .filter(|inst| inst.id.is_some())
            .flat_map(|inst| self.index.decoder.ids(inst).map(|id| (id, inst.id)));
        let stored = self.sources.iter().flat_map(|(&to, sources)| sources.iter().map(move |&from| (from, to)));
        // What is stored in a buffer does not move the buffer.
        let is_shared = |pointer| matches!(class(pointer), Some(StorageBuffer | Uniform | Workgroup | CrossWorkgroup));
        let is_shared_variable = |id| is_shared(id) && self.index.def(id).is_some_and(|def| def.op == Op::Variable);
        operands
            .chain(stored.filter(|&(_, to)| !is_shared_variable(to)))
            .for_each(|(from, to)| users.entry(from).or_default().push(to));
        let (mut pending, mut varying): (Vec<Id>, FxHashSet<Id>) =
            (self.used.iter().copied().filter(is_varying).collect(), FxHashSet::default());
        while let Some(id) = pending.pop() {
            varying.insert(id);
            pending.extend(users.remove(&id).into_iter().flatten());
        }
        let stores = self.insts().filter(|inst| inst.op == Op::Store).map(|store| store.arg(0));
        stores.filter(|&pointer| is_shared(pointer) && !varying.contains(&pointer)).collect()
    }

    /// Invocations that cannot tell themselves apart would race on their outputs, so an axis gets several only where
    /// the code reads its position along it.
    pub fn launch(&self, name: &str, model: ExecutionModel) -> Result<Launch, Error> {
        if model == ExecutionModel::Fragment {
            return Ok(Launch { model, local: [PIXELS, PIXELS, 1], groups: [1; 3] });
        }
        let is_sane = |size: &[u32; 3]| {
            (1..=MAX_WORKGROUP).contains(&size.iter().fold(1u64, |all, &axis| all.saturating_mul(axis.into())))
        };
        let declared = Pipeline::new(ModuleId(0), name).workgroup_size(self.index).filter(is_sane);
        let across = self.axes_read(&[BuiltIn::GlobalInvocationId, BuiltIn::WorkgroupId]);
        let local = match declared {
            Some(size) => size,
            None if model == ExecutionModel::Kernel => {
                let [x, y, z] = self.axes_read(&[BuiltIn::GlobalInvocationId, BuiltIn::LocalInvocationId]);
                let size = |is_read, size| if is_read { size } else { 1 };
                [size(x, if y { 4 } else { 8 }), size(y, 4), size(z, 2)]
            }
            None => return Err(Error::NoWorkgroupSize(name.to_owned())),
        };
        let mut groups = across.map(|is_read| 1 + u32::from(is_read));
        if !self.has_outputs() {
            groups[0] = groups[0].max(16 / local.iter().product::<u32>());
        }
        Ok(Launch { model, local, groups })
    }

    fn axes_read(&self, builtins: &[BuiltIn]) -> [bool; 3] {
        let index = self.index;
        let is_position = |id| builtins.iter().any(|&builtin| is_builtin(index, id, builtin));
        let is_loaded = |id| index.def(id).is_some_and(|def| def.op == Op::Load && is_position(def.arg(0)));
        let mut axes = [false; 3];
        for inst in self.insts() {
            let read: Vec<u64> = match inst.op {
                Op::AccessChain | Op::InBoundsAccessChain if is_position(inst.arg(0)) => {
                    index.constant(inst.arg(1)).into_iter().collect()
                }
                Op::CompositeExtract if is_loaded(inst.arg(0)) => vec![inst.word(1).into()],
                Op::VectorShuffle if is_loaded(inst.arg(0)) => {
                    inst.args.iter().skip(2).map(|&axis| axis.into()).collect()
                }
                Op::VectorExtractDynamic if is_loaded(inst.arg(0)) => index.constant(inst.arg(1)).into_iter().collect(),
                _ => Vec::new(),
            };
            read.into_iter().filter(|&axis| axis < 3).for_each(|axis| axes[axis as usize] = true);
        }
        axes
    }
}

/// Whether invocations may get different results from the same operands.
fn is_own_result(op: Op) -> bool {
    op.name().starts_with("Atomic") || op.name().starts_with("Group")
}

/// The variable or parameter that a pointer leads into.
pub fn base(index: &Index, pointer: Id) -> Id {
    let from = |&pointer: &Id| {
        let derives = |op: Op| {
            op.name().ends_with("AccessChain") || matches!(op, Op::Bitcast | Op::PtrCastToGeneric | Op::CopyObject)
        };
        index.def(pointer).filter(|def| derives(def.op)).map(|def| def.arg(0))
    };
    // The bound ends a cycle in a module that is not valid.
    std::iter::successors(Some(pointer), from).take(256).last().unwrap_or(pointer)
}

/// The pointers through which an instruction may write.
fn written_pointers(index: &Index, inst: &Inst) -> impl Iterator<Item = Id> {
    let count = match inst.op {
        Op::Store | Op::CopyMemory | Op::CopyMemorySized => 1,
        Op::FunctionCall | Op::ExtInst => usize::MAX,
        op => usize::from(op != Op::AtomicLoad && op.name().starts_with("Atomic")),
    };
    let escaping = (inst.op == Op::Store).then(|| inst.arg(1));
    index.decoder.ids(inst).take(count).chain(escaping).filter(|&id| index.pointer(id).is_some())
}

fn index_operands(inst: &Inst) -> &[u32] {
    let operands = match inst.op {
        Op::VectorExtractDynamic | Op::ImageFetch | Op::ImageRead | Op::ImageWrite | Op::ImageTexelPointer => {
            inst.args.get(1..2)
        }
        Op::VectorInsertDynamic => inst.args.get(2..),
        op if op.name().ends_with("AccessChain") => inst.args.get(1..),
        _ => None,
    };
    operands.unwrap_or_default()
}

fn control_operands<'m>(index: &Index, inst: &'m Inst) -> &'m [u32] {
    use Op::*;
    let must_not_wrap =
        [Decoration::NoSignedWrap, Decoration::NoUnsignedWrap].iter().any(|&flag| index.is_decorated(inst.id, flag));
    let operands = match inst.op {
        _ if must_not_wrap => inst.args.get(..),
        BranchConditional | Switch | ConvertFToU | ConvertFToS => inst.args.get(..1),
        UDiv | SDiv | UMod | SRem | SMod | ShiftLeftLogical | ShiftRightLogical | ShiftRightArithmetic => {
            inst.args.get(1..)
        }
        BitFieldSExtract | BitFieldUExtract | ImageQuerySizeLod => inst.args.get(1..),
        BitFieldInsert | GroupBroadcast | GroupNonUniformBroadcast | GroupNonUniformQuadBroadcast => inst.args.get(2..),
        GroupNonUniformShuffle | GroupNonUniformShuffleXor | GroupNonUniformShuffleUp | GroupNonUniformShuffleDown => {
            inst.args.get(2..)
        }
        GroupNonUniformRotateKHR | GroupNonUniformBallotBitExtract => inst.args.get(2..),
        ImageFetch | ImageSampleImplicitLod | ImageSampleExplicitLod => inst.args.get(3..),
        ImageGather | ImageDrefGather => inst.args.get(4..),
        ImageGatherQCOM => inst.args.get(5..),
        _ => None,
    };
    operands.unwrap_or_default()
}
