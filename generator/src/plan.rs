//! What one case may use: its own subset of the features (swarm testing), narrowed to the device.

use std::sync::LazyLock;

use dissent_case::{
    Api, Capability, Device, Scalar, Version, feature,
    spirv::{ExecutionMode, FPFastMathMode},
};

use crate::{Config, Profile, dice::Dice, layout::Rules, requirements::scalar_capability};

static VULKAN: LazyLock<Device> = LazyLock::new(|| Device::universal(Api::Vulkan));
static OPENCL: LazyLock<Device> = LazyLock::new(|| Device::universal(Api::OpenCl));

/// Cases asked to be smaller than this are probes of one to three instructions.
const TINY_SIZE: u32 = 20;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Stage {
    Compute,
    Fragment,
    Kernel,
}

/// Where invocations that took different paths are promised to run together again.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Reconvergence {
    Workgroup,
    Subgroup,
    Maximal,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum FloatMode {
    Default,
    /// These execution modes, for every width: a device need not let widths differ.
    Controls([Option<ExecutionMode>; 3]),
    /// `FPFastMathMode` decorations, and in a shader perhaps an `FPFastMathDefault`.
    FastMath(Option<FPFastMathMode>),
    ContractionOff,
}

pub struct Plan<'a> {
    pub device: &'a Device,
    /// Never `All`.
    pub theme: Profile,
    pub stage: Stage,
    pub version: Version,
    pub size: u32,
    pub is_tiny: bool,

    /// The size of a workgroup, or of the drawn rectangle.
    pub workgroup: [u32; 3],
    pub groups: [u32; 3],
    /// How many steps run the pipeline, each on inputs of its own.
    pub input_sets: u32,
    pub subgroups: bool,
    pub full_subgroups: bool,
    pub reconvergence: Reconvergence,
    pub partitions: bool,
    pub qcom_gathers: bool,
    /// Whether to use valid forms that compilers of OpenCL C never write, such as vectors of two lengths in one
    /// instruction. Drivers often refuse a whole kernel for one of them, so most kernels do without.
    pub rarities: bool,
    pub barriers: bool,

    /// What types are drawn from; a repeat makes one likelier.
    pub ints: Vec<Scalar>,
    pub floats: Vec<Scalar>,
    pub counts: Vec<u8>,
    pub aggregates: bool,
    pub vector_lengths_by_id: bool,
    pub float_mode: FloatMode,
    pub relaxed_precision: bool,
    /// Whether negative operands of `OpSRem` and `OpSMod` are defined.
    pub signed_remainders: bool,

    /// Whether a kernel may use what no OpenCL C compiles to. A driver that lacks one such instruction refuses the whole
    /// module, so few cases do.
    pub beyond_opencl_c: bool,

    pub rules: Rules,
    /// Storage buffers in the `Uniform` class, as SPIR-V had them before 1.3.
    pub buffer_blocks: bool,
    /// Whether branches declare their merge blocks, as only kernels need not.
    pub structured: bool,

    /// Percentages: of new numbers that are floats, of later operands that are constants, of values that cross an edge
    /// in a variable, of branches that are uniform, and of used values that are observed all the same.
    pub float_share: u32,
    pub constant_share: u32,
    pub variable_share: u32,
    pub uniform_share: u32,
    pub watch_share: u32,
}

impl<'a> Plan<'a> {
    pub fn draw(dice: &mut Dice, config: &Config<'a>) -> Self {
        let theme = draw_theme(dice, config);
        let device = config.device.unwrap_or_else(|| if theme == Profile::OpenCl { &OPENCL } else { &VULKAN });
        let fragment_share = match theme {
            Profile::Gather => 50,
            Profile::Swizzle => 40,
            Profile::Subgroup => 8,
            _ => 0,
        };
        let stage = match theme {
            Profile::OpenCl => Stage::Kernel,
            _ if dice.chance(fragment_share)
                && device.has_feature(feature::FRAGMENT_STORES)
                && device.limits.attachments > 0 =>
            {
                Stage::Fragment
            }
            _ => Stage::Compute,
        };
        let size = config.size.unwrap_or_else(|| match dice.below(10) {
            0 | 1 => 1,
            2 => dice.between(30, 200),
            3..8 => dice.between(200, 1000),
            _ => dice.between(1000, 2000),
        });
        let subgroups = (theme == Profile::Subgroup || dice.chance(if stage == Stage::Kernel { 30 } else { 15 }))
            && match stage {
                Stage::Kernel => device.has_feature(feature::CL_SUBGROUPS),
                _ => {
                    device.has(Capability::GroupNonUniform)
                        && device.subgroup_size >= 4
                        && device.spirv >= Version(1, 3)
                }
            };
        let minor = match stage {
            Stage::Kernel if subgroups => dice.pick(&[3, 4]),
            Stage::Kernel => dice.pick(&[0, 1, 2, 4, 4]),
            _ if subgroups => dice.pick(&[3, 4, 5, 6]),
            _ => dice.pick(&[3, 0, 3, 4, 5, 5, 6, 6]),
        };
        let version = Version(1, minor).min(device.spirv);
        let mut plan = Self {
            device,
            theme,
            stage,
            version,
            size,
            is_tiny: size < TINY_SIZE,
            workgroup: [1; 3],
            groups: [1; 3],
            input_sets: dice.between(2, 3),
            subgroups,
            full_subgroups: false,
            reconvergence: Reconvergence::Workgroup,
            partitions: dice.chance(25),
            rarities: stage != Stage::Kernel || dice.chance(12),
            qcom_gathers: theme == Profile::Gather && dice.chance(45),
            barriers: stage != Stage::Fragment && dice.chance(35),
            ints: Vec::new(),
            floats: Vec::new(),
            counts: Vec::new(),
            aggregates: dice.chance(60),
            vector_lengths_by_id: false,
            float_mode: FloatMode::Default,
            relaxed_precision: stage != Stage::Kernel && dice.chance(20),
            signed_remainders: stage == Stage::Kernel
                || (dice.chance(25) && device.has_feature(feature::MAINTENANCE_8)),
            beyond_opencl_c: size < TINY_SIZE || dice.chance(8),
            rules: match dice.below(6) {
                _ if stage == Stage::Kernel => Rules::OpenCl,
                5 if device.has_feature(feature::SCALAR_BLOCK_LAYOUT) => Rules::Scalar,
                4 => Rules::Std140,
                _ => Rules::Std430,
            },
            buffer_blocks: version < Version(1, 3) || (version == Version(1, 3) && dice.chance(25)),
            structured: stage != Stage::Kernel || dice.chance(15),
            float_share: dice.pick(&[20, 40, 70]),
            constant_share: if size < TINY_SIZE {
                dice.pick(&[0, 0, 0, 30, 50, 100])
            } else {
                dice.pick(&[15, 30, 30, 50])
            },
            variable_share: dice.pick(&[0, 0, 30, 100]),
            uniform_share: dice.pick(&[10, 30, 60]),
            watch_share: dice.pick(&[5, 15, 30]),
        };
        plan.draw_invocations(dice);
        plan.draw_types(dice);
        plan.draw_float_mode(dice);
        plan
    }

    fn draw_invocations(&mut self, dice: &mut Dice) {
        let device = self.device;
        if self.stage == Stage::Fragment {
            self.workgroup = dice.pick(&[[4, 4, 1], [8, 4, 1], [6, 2, 1], [8, 2, 1], [5, 3, 1]]);
            return;
        }
        let shapes = [[16, 1, 1], [8, 1, 1], [32, 1, 1], [4, 4, 1], [4, 2, 2], [13, 1, 1], [7, 3, 1], [3, 2, 3]];
        self.workgroup = dice.pick(&shapes);
        self.groups = dice.pick(&[[1, 1, 1], [1, 1, 1], [2, 1, 1], [1, 2, 1], [1, 1, 2]]);
        if self.is_tiny {
            (self.workgroup, self.groups) = ([32, 1, 1], [2, 1, 1]);
        }
        if self.subgroups && self.stage == Stage::Compute {
            // A multiple of 16 suits the sizes of all CPU drivers at once.
            let width = device.subgroup_size.max(16) * dice.pick(&[1, 1, 2]);
            self.full_subgroups = dice.chance(75) && device.has_feature(feature::FULL_SUBGROUPS);
            if self.full_subgroups {
                self.workgroup = [width, 1, 1];
            } else if dice.flip() {
                self.workgroup = [width - dice.below(12), 1, 1];
            }
            let offers = |name, extension| device.has_feature(name) && device.has_extension(extension);
            self.reconvergence = match dice.below(10) {
                5.. if offers(feature::MAXIMAL_RECONVERGENCE, "SPV_KHR_maximal_reconvergence") => {
                    Reconvergence::Maximal
                }
                4 if offers(feature::SUBGROUP_UNIFORM_CONTROL_FLOW, "SPV_KHR_subgroup_uniform_control_flow") => {
                    Reconvergence::Subgroup
                }
                _ => Reconvergence::Workgroup,
            };
        }
        let limits = &device.limits;
        let is_too_large = (0..3).any(|axis| self.workgroup[axis] > limits.workgroup_size[axis]);
        if is_too_large || self.workgroup_invocations() > limits.workgroup_invocations {
            let width = device.subgroup_size.max(16).min(limits.workgroup_size[0]).min(limits.workgroup_invocations);
            self.workgroup = [width, 1, 1];
            self.full_subgroups &= width >= device.subgroup_size;
        }
        if self.wants_uniform_flow() {
            self.uniform_share = self.uniform_share.max(50);
        }
    }

    fn draw_types(&mut self, dice: &mut Dice) {
        use Scalar::*;
        let has = |plan: &Self, scalar| scalar_capability(scalar).is_none_or(|capability| plan.offers(capability));
        let is_32_bit_only = dice.chance(35);
        for (unsigned, signed) in [(U32, I32), (U8, I8), (U16, I16), (U64, I64)] {
            if unsigned == U32 || (!is_32_bit_only && dice.flip() && has(self, unsigned)) {
                self.ints.extend([unsigned, if self.stage == Stage::Kernel { unsigned } else { signed }]);
            }
        }
        if self.theme == Profile::Gather || dice.chance(70) {
            self.floats.push(F32);
            for (scalar, share) in [(F16, if self.theme == Profile::Swizzle { 80 } else { 45 }), (F64, 40)] {
                if !is_32_bit_only && dice.chance(share) && has(self, scalar) {
                    self.floats.push(scalar);
                }
            }
        }
        self.counts = match dice.below(6) {
            _ if self.theme == Profile::Swizzle => vec![1, 2, 3, 3, 4, 4],
            0 => vec![1],
            1 | 2 => vec![1, 1, dice.pick(&[2, 3, 4])],
            _ => vec![1, 1, 1, 2, 3, 4],
        };
        if self.is_kernel() {
            if dice.chance(30) && self.offers(Capability::Vector16) {
                self.counts.push(dice.pick(&[8, 8, 16]));
            }
        } else if dice.chance(12) && self.offers(Capability::LongVectorEXT) && self.version >= Version(1, 3) {
            self.counts.extend([dice.pick(&[5, 5, 6, 7, 8, 11, 16]); 2]);
            self.vector_lengths_by_id = dice.flip();
        }
        if self.is_tiny {
            // One type of each kind, so that a second instruction can take the result of the first.
            (self.ints, self.counts) = (vec![dice.pick(&self.ints)], vec![dice.pick(&self.counts)]);
            self.floats = vec![if self.floats.is_empty() { F32 } else { dice.pick(&self.floats) }];
        }
    }

    fn draw_float_mode(&mut self, dice: &mut Dice) {
        use ExecutionMode::*;
        self.float_mode = match dice.below(10) {
            _ if self.floats.is_empty() => FloatMode::Default,
            4..8 if self.is_kernel() => FloatMode::ContractionOff,
            _ if self.is_kernel() => dice.pick(&[FloatMode::Default, FloatMode::Default, FloatMode::FastMath(None)]),
            6..9 => {
                let kinds = [
                    (SignedZeroInfNanPreserve, Capability::SignedZeroInfNanPreserve),
                    dice.pick(&[
                        (DenormPreserve, Capability::DenormPreserve),
                        (DenormFlushToZero, Capability::DenormFlushToZero),
                    ]),
                    dice.pick(&[
                        (RoundingModeRTE, Capability::RoundingModeRTE),
                        (RoundingModeRTZ, Capability::RoundingModeRTZ),
                    ]),
                ];
                FloatMode::Controls(kinds.map(|(mode, capability)| {
                    let is_offered = |width| self.device.has_feature(&feature::float_control(mode, width));
                    (dice.flip() && self.offers(capability) && self.float_widths().all(is_offered)).then_some(mode)
                }))
            }
            9 if self.offers(Capability::FloatControls2) && self.version >= Version(1, 2) => {
                FloatMode::FastMath(dice.flip().then(|| self.draw_fast_math(dice)))
            }
            _ => FloatMode::Default,
        };
    }

    pub fn draw_fast_math(&self, dice: &mut Dice) -> FPFastMathMode {
        use FPFastMathMode as Mode;
        let (fuse, reorder) = (Mode::ALLOW_CONTRACT, Mode::ALLOW_REASSOC);
        let freedom = if self.is_kernel() {
            dice.pick(&[Mode::empty(), Mode::FAST])
        } else {
            dice.pick(&[Mode::empty(), fuse, reorder, fuse | reorder | Mode::ALLOW_TRANSFORM])
        };
        Mode::from_bits_retain(dice.pick(&[0, 15, 7, 1, 2, 4, 8])) | freedom
    }

    /// The widths of all floats that the module may declare.
    pub fn float_widths(&self) -> impl Iterator<Item = u32> {
        [16, 32, 64].into_iter().filter(|&width| width == 32 || self.floats.iter().any(|float| float.width() == width))
    }

    /// Whether infinities and NaNs give checked results.
    pub fn keeps_specials(&self) -> bool {
        match self.float_mode {
            FloatMode::Controls([preserve, ..]) => preserve.is_some(),
            FloatMode::FastMath(Some(mode)) => !mode.intersects(FPFastMathMode::NOT_NAN | FPFastMathMode::NOT_INF),
            _ => self.is_kernel(),
        }
    }

    pub fn is_kernel(&self) -> bool {
        self.stage == Stage::Kernel
    }

    pub fn has_matrices(&self) -> bool {
        !self.is_kernel() && !self.floats.is_empty()
    }

    /// Whether control flow that never reconverges would rule out instructions that the case is meant to have.
    pub fn wants_uniform_flow(&self) -> bool {
        self.barriers
            || (self.subgroups && self.reconvergence != Reconvergence::Maximal)
            || self.stage == Stage::Fragment
    }

    pub fn workgroup_invocations(&self) -> u32 {
        self.workgroup.iter().product()
    }

    /// Of one step.
    pub fn invocations(&self) -> u32 {
        self.workgroup_invocations() * self.groups.iter().product::<u32>()
    }
}

fn draw_theme(dice: &mut Dice, config: &Config) -> Profile {
    use Profile::*;
    let api = config.device.map(|device| device.api);
    let suits = |profile: Profile| api.is_none_or(|api| profile.suits(api));
    if config.profile != All && suits(config.profile) {
        return config.profile;
    }
    let themes = [Compute, Compute, Compute, Swizzle, Subgroup, Subgroup, Gather, Gather, OpenCl, OpenCl];
    dice.pick(&themes.into_iter().filter(|&theme| suits(theme)).collect::<Vec<_>>())
}
