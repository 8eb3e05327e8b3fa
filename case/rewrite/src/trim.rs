//! Drops the capabilities and extensions that a module declares and does not use.

use std::collections::BTreeSet;

use dissent_case::{
    Capability, Id, Index, Inst, Module, Op, Type,
    grammar::OperandKind as Kind,
    spirv::{self, Decoration, GroupOperation, Scope, StorageClass},
};
use rspirv::dr::Operand;
use rustc_hash::{FxHashMap, FxHashSet};

/// Drops the capabilities and extensions that nothing uses. One whose uses cannot be told stays.
pub fn trim(module: &mut Module) {
    trim_where(module, &|_| true, &|_| true);
}

/// Trims only the capabilities and extensions that the predicates name, and says whether any went.
pub(crate) fn trim_where(
    module: &mut Module,
    capability_may_go: &dyn Fn(Capability) -> bool,
    extension_may_go: &dyn Fn(&str) -> bool,
) -> bool {
    let before = module.capabilities.len() + module.extensions.len();
    let index = Index::new(module);
    let uses = Uses::new(&index);
    let goes = |capability| capability_may_go(capability) && uses.needs(capability) == Some(false);
    let dropped: Vec<Capability> = module.declared_capabilities().filter(|&capability| goes(capability)).collect();
    // What a dropped capability declared implicitly may still be needed.
    let implied = closure(dropped.iter().copied());
    let mut kept = closure(module.declared_capabilities().filter(|capability| !dropped.contains(capability)));
    let mut added = Vec::new();
    for capability in implied.into_iter().rev().filter(|&capability| !goes(capability)) {
        if !kept.contains(&capability) {
            kept.extend(closure([capability]));
            added.push(Inst::effect(Op::Capability, &[capability as u32]));
        }
    }
    let is_idle = |name: &str| {
        let brings = |capability: &Capability| capability.extensions().contains(&name);
        extension_may_go(name)
            && EXTENSIONS_OF_CAPABILITIES_ONLY.contains(&name)
            && !kept.iter().any(brings)
            && module.capabilities.len() == module.declared_capabilities().count()
    };
    let extensions = module.extensions.iter().filter(|inst| !is_idle(&inst.string(0).0)).cloned().collect();
    module.extensions = extensions;
    module.capabilities.retain(|inst| !dropped.iter().any(|&capability| inst.word(0) == capability as u32));
    let changed = module.capabilities.len() + module.extensions.len() < before;
    module.capabilities.extend(added);
    changed
}

/// Extensions that allow nothing unless one of their capabilities is declared.
const EXTENSIONS_OF_CAPABILITIES_ONLY: &[&str] = &[
    "SPV_EXT_demote_to_helper_invocation",
    "SPV_EXT_long_vector",
    "SPV_EXT_replicated_composites",
    "SPV_EXT_shader_subgroup_partitioned",
    "SPV_KHR_16bit_storage",
    "SPV_KHR_8bit_storage",
    "SPV_KHR_expect_assume",
    "SPV_KHR_float_controls",
    "SPV_KHR_float_controls2",
    "SPV_KHR_integer_dot_product",
    "SPV_KHR_subgroup_rotate",
    "SPV_NV_shader_subgroup_partitioned",
    "SPV_QCOM_image_processing3",
];

fn closure(capabilities: impl IntoIterator<Item = Capability>) -> BTreeSet<Capability> {
    let (mut all, mut pending) = (BTreeSet::new(), Vec::from_iter(capabilities));
    while let Some(capability) = pending.pop() {
        if all.insert(capability) {
            pending.extend(capability.implies());
        }
    }
    all
}

struct Uses<'m> {
    index: &'m Index<'m>,
    declared: BTreeSet<Capability>,
    ops: FxHashSet<Op>,
    /// Each enumerant and mask that an instruction holds.
    operands: FxHashSet<(Kind, u32)>,
    /// The capabilities that the grammar lists for those.
    listed: FxHashSet<Capability>,
    /// The storage classes in which 8 and 16-bit scalars lie, with the width.
    narrow_storage: FxHashSet<(StorageClass, u32)>,
}

impl<'m> Uses<'m> {
    fn new(index: &'m Index<'m>) -> Self {
        let (mut ops, mut operands) = (FxHashSet::default(), FxHashSet::default());
        for inst in index.module.insts() {
            ops.insert(inst.op);
            index.decoder.operands(inst, |kind, words| match kind {
                Kind::IdRef | Kind::LiteralInteger | Kind::LiteralString | Kind::LiteralContextDependentNumber => {}
                Kind::IdScope => {
                    let scope = index.constant(inst.arg(words.start)).unwrap_or(Scope::Subgroup as u64);
                    operands.insert((kind, scope as u32));
                }
                // `Reduce` on a bit count says nothing of arithmetic.
                Kind::GroupOperation if inst.op == Op::GroupNonUniformBallotBitCount => {}
                _ => drop(operands.insert((kind, inst.word(words.start)))),
            });
        }
        let of_operands = operands.iter().filter_map(|&(kind, word)| operand(kind, word));
        let of_operands = of_operands.flat_map(|operand| operand.required_capabilities());
        let of_operands = of_operands.filter_map(|capability| Capability::from_u32(capability as u32));
        let listed = ops.iter().flat_map(|op| op.capabilities()).chain(of_operands).collect();
        let declared = closure(index.module.declared_capabilities());
        Self { index, declared, ops, operands, listed, narrow_storage: narrow_storage(index) }
    }

    /// Whether the module needs a capability, if that can be told.
    fn needs(&self, capability: Capability) -> Option<bool> {
        use {Capability::*, StorageClass as Class};
        let listed = self.listed.contains(&capability);
        let groups = |wanted: &[GroupOperation]| wanted.iter().any(|&kind| self.has(Kind::GroupOperation, kind as u32));
        let buffers = &[Class::StorageBuffer, Class::Uniform, Class::PhysicalStorageBuffer];
        let vector_counts = || self.index.module.globals.iter().filter(|inst| inst.op == Op::TypeVector);
        let has_long_vector = || vector_counts().any(|inst| !(2..=4).contains(&inst.word(1)));
        Some(match capability {
            Int8 => self.declares(Op::TypeInt, 8),
            Int16 => self.declares(Op::TypeInt, 16),
            Int64 => self.declares(Op::TypeInt, 64),
            Float16 | Float16Buffer => self.declares(Op::TypeFloat, 16),
            Float64 => self.declares(Op::TypeFloat, 64),
            Int64Atomics => self.declares(Op::TypeInt, 64) && self.ops.iter().any(|op| op.name().starts_with("Atomic")),
            Vector16 => has_long_vector(),
            LongVectorEXT => has_long_vector() || self.ops.contains(&Op::TypeVectorIdEXT),
            StorageBuffer16BitAccess => self.stores(16, buffers),
            UniformAndStorageBuffer16BitAccess => self.stores(16, &[Class::Uniform]),
            StoragePushConstant16 => self.stores(16, &[Class::PushConstant]),
            StorageInputOutput16 => self.stores(16, &[Class::Input, Class::Output]),
            StorageBuffer8BitAccess => self.stores(8, buffers),
            UniformAndStorageBuffer8BitAccess => self.stores(8, &[Class::Uniform]),
            StoragePushConstant8 => self.stores(8, &[Class::PushConstant]),
            GroupNonUniform => {
                listed
                    || self.has(Kind::IdScope, Scope::Subgroup as u32)
                    || self.ops.iter().any(|op| op.name().starts_with("GroupNonUniform"))
            }
            GroupNonUniformArithmetic => {
                listed
                    && groups(&[GroupOperation::Reduce, GroupOperation::InclusiveScan, GroupOperation::ExclusiveScan])
            }
            GroupNonUniformClustered => groups(&[GroupOperation::ClusteredReduce]),
            GroupNonUniformPartitionedEXT => {
                use GroupOperation::*;
                self.ops.contains(&Op::GroupNonUniformPartitionEXT)
                    || groups(&[PartitionedReduceEXT, PartitionedInclusiveScanEXT, PartitionedExclusiveScanEXT])
            }
            StorageImageReadWithoutFormat => {
                self.ops.contains(&Op::ImageRead) || self.ops.contains(&Op::ImageSparseRead)
            }
            StorageImageWriteWithoutFormat => self.ops.contains(&Op::ImageWrite),
            Sampled1D | Image1D => self.has(Kind::Dim, spirv::Dim::Dim1D as u32),
            SampledBuffer | ImageBuffer => self.has(Kind::Dim, spirv::Dim::DimBuffer as u32),
            SampledCubeArray | ImageCubeArray => self.has(Kind::Dim, spirv::Dim::DimCube as u32),
            ImageReadWrite => self.has(Kind::AccessQualifier, spirv::AccessQualifier::ReadWrite as u32),
            Linkage => listed || self.index.module.entry_points.is_empty(),
            FloatControls2 => listed && !self.declared.contains(&Kernel) || self.has_fast_math_default(),
            DotProductInputAll | DotProductInput4x8Bit | DotProductInput4x8BitPacked => {
                self.listed.contains(&DotProduct)
            }
            GroupNonUniformVote
            | GroupNonUniformBallot
            | GroupNonUniformShuffle
            | GroupNonUniformShuffleRelative
            | GroupNonUniformQuad
            | GroupNonUniformRotateKHR
            | Groups
            | ImageGatherExtended
            | ImageGatherLinearQCOM
            | ImageGatherExtendedModesQCOM
            | ImageQuery
            | StorageImageExtendedFormats
            | MinLod
            | DerivativeControl
            | DemoteToHelperInvocation
            | ClipDistance
            | CullDistance
            | SampleRateShading
            | DenormPreserve
            | DenormFlushToZero
            | SignedZeroInfNanPreserve
            | RoundingModeRTE
            | RoundingModeRTZ
            | DotProduct
            | ReplicatedCompositesEXT
            | ExpectAssumeKHR
            | GenericPointer
            | LiteralSampler
            | Pipes
            | DeviceEnqueue => listed,
            _ => return None,
        })
    }

    fn has(&self, kind: Kind, word: u32) -> bool {
        self.operands.contains(&(kind, word))
    }

    /// A kernel has `FPFastMathMode` anyway, but not its default or its newer bits.
    fn has_fast_math_default(&self) -> bool {
        self.has(Kind::ExecutionMode, spirv::ExecutionMode::FPFastMathDefault as u32)
            || self.operands.iter().any(|&(kind, mask)| kind == Kind::FPFastMathMode && mask > 0x1f)
    }

    fn declares(&self, op: Op, width: u32) -> bool {
        self.index.module.globals.iter().any(|inst| inst.op == op && inst.word(0) == width)
    }

    /// A storage capability also lets a module declare the narrow type, and round to it.
    fn stores(&self, width: u32, classes: &[StorageClass]) -> bool {
        let lacks = |op, capability| self.declares(op, width) && !self.declared.contains(&capability);
        let declares_by_it = match width {
            8 => lacks(Op::TypeInt, Capability::Int8),
            _ => {
                lacks(Op::TypeInt, Capability::Int16)
                    || lacks(Op::TypeFloat, Capability::Float16)
                    || self.has(Kind::Decoration, Decoration::FPRoundingMode as u32)
            }
        };
        let stored_elsewhere = self.narrow_storage.iter().any(|&(class, stored)| stored == width && is_external(class));
        classes.iter().any(|&class| self.narrow_storage.contains(&(class, width)))
            || declares_by_it && !stored_elsewhere
    }
}

/// Whether narrow scalars need a storage capability in this class.
fn is_external(class: StorageClass) -> bool {
    use StorageClass::*;
    matches!(class, StorageBuffer | Uniform | PhysicalStorageBuffer | PushConstant | Input | Output)
}

fn narrow_storage(index: &Index) -> FxHashSet<(StorageClass, u32)> {
    // The widths are powers of two, so a set of them is their union.
    let mut widths: FxHashMap<Id, u32> = FxHashMap::default();
    for inst in index.module.globals.iter().filter(|inst| inst.op.is_type() && inst.op != Op::TypePointer) {
        let own = if matches!(inst.op, Op::TypeInt | Op::TypeFloat) { inst.word(0) } else { 0 };
        let all = index.decoder.ids(inst).filter_map(|part| widths.get(&part)).fold(own, |all, part| all | part);
        widths.insert(inst.id, all);
    }
    let mut found = FxHashSet::default();
    for inst in &index.module.globals {
        if let Type::Pointer { class, pointee } = index.ty(inst.id) {
            let held = widths.get(&pointee).copied().unwrap_or(0);
            found.extend([8, 16].into_iter().filter(|width| held & width != 0).map(|width| (class, width)));
        }
    }
    found
}

fn operand(kind: Kind, word: u32) -> Option<Operand> {
    Some(match kind {
        Kind::BuiltIn => spirv::BuiltIn::from_u32(word)?.into(),
        Kind::Decoration => Decoration::from_u32(word)?.into(),
        Kind::ExecutionMode => spirv::ExecutionMode::from_u32(word)?.into(),
        Kind::StorageClass => StorageClass::from_u32(word)?.into(),
        Kind::ImageFormat => spirv::ImageFormat::from_u32(word)?.into(),
        Kind::ImageOperands => spirv::ImageOperands::from_bits_retain(word).into(),
        _ => return None,
    })
}
