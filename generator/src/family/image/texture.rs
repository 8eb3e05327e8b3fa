//! The images of a case: their shapes, formats, texels and samplers, and how a module reaches them.

use dissent_case::{
    Addressing, Argument, Border, Capability, Channels, Comparison, Descriptor, Dimension, Encoding, Filter, Format,
    Id, Image, Op, ResourceId, ResourceKind, Sampler, Scalar, feature,
    spirv::{AccessQualifier, Decoration, Dim, ImageFormat, SamplerAddressingMode, StorageClass},
};

use crate::{
    builder::Builder,
    dice::Dice,
    types::Ty,
    value::{Facts, Span},
};

/// Every Vulkan device takes 16 sampled images and 4 storage images.
const MAX_SAMPLED: usize = 8;
const MAX_STORAGE: usize = 4;
/// How many texels of a written image each invocation owns.
pub const SLOTS: u32 = 3;
/// Float texels are multiples of 1/8 up to this size.
const LARGEST_TEXEL: f32 = 8.0;

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Usage {
    Sampled,
    /// Sampled with a depth comparison.
    Compared,
    /// A storage image that is only read.
    Read,
    Written,
    /// Changed by this atomic instruction alone, so that the order does not matter.
    Updated(Op),
}

/// What an instruction needs of its image. Each flag rules something out.
#[derive(Clone, Copy, Default)]
pub struct Wish {
    pub is_2d: bool,
    pub is_no_array: bool,
    pub is_no_buffer: bool,
    pub is_normalized: bool,
    /// With equal filters, so that the level of detail does not matter.
    pub has_one_level: bool,
    /// Float or normalised colour, with a red channel.
    pub is_picture: bool,
}

#[derive(Clone, Copy)]
enum Handle {
    Variable(Id),
    /// A variable that holds an image with its sampler.
    Combined(Id),
    Argument(usize),
    Constant(Id),
}

#[derive(Clone, Copy)]
pub struct Texture {
    pub usage: Usage,
    pub image: Image,
    /// A texel buffer, which is described as a 1D image.
    pub is_buffer: bool,
    pub sampler: Sampler,
    /// Whether a storage image may be both read and written.
    pub is_two_way: bool,
    /// The instructions that write it so far.
    pub writes: u32,
    ty: Id,
    handle: Handle,
    sampler_handle: Option<Handle>,
}

impl Usage {
    fn is_sampled(self) -> bool {
        matches!(self, Self::Sampled | Self::Compared)
    }
}

impl Wish {
    /// Any image but a texel buffer.
    pub fn image() -> Self {
        Self { is_no_buffer: true, ..Self::default() }
    }

    fn admits(self, texture: &Texture) -> bool {
        let Texture { image, sampler, .. } = texture;
        (!self.is_2d || image.dimension == Dimension::D2)
            && (!self.is_no_array || image.layers.is_none())
            && !(self.is_no_buffer && texture.is_buffer)
            && (!self.is_normalized || sampler.normalized)
            && (!self.has_one_level || (image.levels == 1 && sampler.mag == sampler.min))
            && (!self.is_picture || is_picture(image.format))
    }
}

impl Texture {
    pub fn is_float(&self) -> bool {
        self.image.format.encoding.sampled().is_float()
    }

    pub fn has_sampler(&self) -> bool {
        self.usage.is_sampled()
    }

    pub fn axes(&self) -> usize {
        self.image.dimension.axes()
    }

    /// The size along each axis at a level, and then the layers.
    pub fn sizes(&self, level: u32) -> Vec<u32> {
        self.image.level_extent(level).into_iter().take(self.axes()).chain(self.image.layers).collect()
    }

    pub fn is_filtered(&self) -> bool {
        [self.sampler.mag, self.sampler.min, self.sampler.mipmap].contains(&Filter::Linear)
    }

    /// What holds of its first texels and its border, or of a blend of them.
    pub fn facts(&self, is_blended: bool) -> Facts {
        match self.image.format.encoding {
            _ if !self.is_float() => Facts::Unknown,
            Encoding::Float16 | Encoding::Float32 if !is_blended => {
                Facts::Float(Span::leaf(-LARGEST_TEXEL, LARGEST_TEXEL, 3))
            }
            Encoding::Float16 | Encoding::Float32 => {
                Facts::Float(Span::inexact(-LARGEST_TEXEL - 0.25, LARGEST_TEXEL + 0.25))
            }
            _ => Facts::Float(Span::inexact(-1.125, 1.125)),
        }
    }
}

impl Builder<'_> {
    /// The position of an image for that usage, new or known. `None` if the device or the case has no room for one.
    pub(super) fn texture(&mut self, usage: Usage, wish: Wish) -> Option<usize> {
        let fits = |texture: &Texture| texture.usage == usage && wish.admits(texture) && texture.writes < SLOTS;
        let known: Vec<usize> = (0..self.textures.len()).filter(|&at| fits(&self.textures[at])).collect();
        let peers = self.textures.iter().filter(|texture| texture.usage.is_sampled() == usage.is_sampled()).count();
        let is_full = peers >= if usage.is_sampled() { MAX_SAMPLED } else { MAX_STORAGE };
        if is_full || (!known.is_empty() && (known.len() > 2 || !self.dice.chance(30))) {
            return known.get(self.dice.index(known.len())).copied();
        }
        let texture = self.new_texture(usage, wish)?;
        self.textures.push(texture);
        Some(self.textures.len() - 1)
    }

    fn new_texture(&mut self, usage: Usage, wish: Wish) -> Option<Texture> {
        let (is_kernel, is_sampled) = (self.plan.is_kernel(), usage.is_sampled());
        let buffers = if is_sampled { Capability::SampledBuffer } else { Capability::ImageBuffer };
        let is_buffer = !is_kernel && !wish.is_no_buffer && self.dice.chance(20) && self.offers(buffers);
        let format = self.draw_format(usage, wish, is_buffer)?;
        let is_depth = format.channels == Channels::Depth;
        // A kernel may declare either.
        let is_storage = if is_kernel { self.plan.rarities } else { !is_sampled };
        let lines = if is_storage { Capability::Image1D } else { Capability::Sampled1D };
        let takes_3d = !is_kernel || usage != Usage::Written || self.has_feature(feature::CL_3D_IMAGE_WRITES);
        let dimension = match self.dice.below(5) {
            _ if is_buffer => Dimension::D1,
            _ if wish.is_2d || is_depth => Dimension::D2,
            3 if self.try_require(lines) => Dimension::D1,
            4 if takes_3d => Dimension::D3,
            _ => Dimension::D2,
        };
        let is_arrayed = !is_buffer && !wish.is_no_array && dimension != Dimension::D3 && self.dice.chance(30);
        let mut sizes = self.draw_sizes(usage, dimension.axes() + usize::from(is_arrayed));
        let layers = if is_arrayed { sizes.pop() } else { None };
        let extent = [0, 1, 2].map(|axis| sizes.get(axis).copied().unwrap_or(1));
        let may_have_levels = is_sampled && !is_kernel && !is_buffer && !wish.has_one_level;
        let chain = extent.into_iter().fold(1, u32::max).ilog2() + 1;
        let levels = if may_have_levels && self.dice.flip() { self.dice.between(chain.min(2), chain) } else { 1 };
        let image = Image { dimension, format, extent, layers, levels };
        let sampler =
            if is_sampled && !is_buffer { self.draw_sampler(usage, wish, &image) } else { Sampler::default() };

        let kind = if is_buffer {
            ResourceKind::Buffer { element: format.encoding.storage() }
        } else {
            ResourceKind::Image(image)
        };
        let (bytes, is_changed) =
            (texels(&mut self.dice.fork(), &image), matches!(usage, Usage::Written | Usage::Updated(_)));
        let resource = self.add_resource(if is_changed { "canvas" } else { "texture" }, kind, bytes, is_changed);
        let (ty, handle) = (Id::NONE, Handle::Argument(0));
        let mut texture = Texture {
            usage,
            image,
            is_buffer,
            sampler,
            is_two_way: false,
            writes: 0,
            ty,
            handle,
            sampler_handle: None,
        };
        if is_buffer {
            self.require(buffers);
        }
        if is_kernel {
            self.pass_texture(&mut texture, resource)
        } else {
            self.bind_texture(&mut texture, resource)
        }
        Some(texture)
    }

    fn draw_format(&mut self, usage: Usage, wish: Wish, is_buffer: bool) -> Option<Format> {
        use {Channels::*, Encoding::*};
        let is_kernel = self.plan.is_kernel();
        (0..6).find_map(|_| {
            let any = self.dice.pick(&[Float32, Float32, Float32, Uint32, Sint32]);
            let any = if self.dice.chance(65) { self.dice.pick(Encoding::ALL) } else { any };
            let (channels, encoding) = match (usage, self.dice.below(16)) {
                (Usage::Compared, _) => (Depth, self.dice.pick(&[Float32, Unorm16])),
                (Usage::Updated(_), _) => (R, self.dice.pick(&[Uint32, Sint32])),
                (_, 9 | 10) => (R, any),
                (_, 11) => (Rg, any),
                (_, 12) if is_kernel => {
                    (self.dice.pick(&[Bgra, Argb, Abgr]), self.dice.pick(&[Unorm8, Snorm8, Uint8, Sint8]))
                }
                (Usage::Sampled, 12) => (Bgra, Unorm8),
                (_, 13) if is_kernel => (self.dice.pick(&[A, Ra]), any),
                (_, 14) if is_kernel => {
                    (self.dice.pick(&[Intensity, Luminance]), self.dice.pick(&[Unorm8, Snorm16, Float16, Float32]))
                }
                (Usage::Read | Usage::Written, 15) if is_kernel && self.has_feature("cl_khr_depth_images") => {
                    (Depth, self.dice.pick(&[Float32, Unorm16]))
                }
                _ => (Rgba, any),
            };
            let format = Format::new(channels, encoding);
            let support = self.plan.device.format(format);
            let is_supported = match usage {
                _ if is_buffer => support.texel_buffer,
                Usage::Read if is_kernel => support.sampled,
                _ if usage.is_sampled() => support.sampled,
                _ => support.storage,
            };
            let can_declare = is_kernel
                || usage.is_sampled()
                || is_basic(format)
                || self.offers(Capability::StorageImageExtendedFormats);
            (is_supported && can_declare && (!wish.is_picture || is_picture(format))).then_some(format)
        })
    }

    /// The sizes along `count` axes, the layers included.
    fn draw_sizes(&mut self, usage: Usage, count: usize) -> Vec<u32> {
        let choices: &[u32] = match (usage, count) {
            // Wide enough that the last axis stays within the 256 layers that every device takes.
            (Usage::Written, 2) => &[8, 11, 16, 13],
            (Usage::Written, _) => &[4, 3, 5],
            (Usage::Updated(_), _) => &[2, 1, 3, 4],
            (_, 3) => &[4, 2, 3, 1, 5],
            _ => &[4, 8, 8, 16, 1, 2, 3, 5, 6, 7, 13],
        };
        let mut sizes: Vec<u32> = (0..count).map(|_| self.dice.pick(choices)).collect();
        if usage == Usage::Written {
            sizes[count - 1] = (SLOTS * self.plan.invocations()).div_ceil(sizes[..count - 1].iter().product());
        }
        sizes
    }

    fn draw_sampler(&mut self, usage: Usage, wish: Wish, image: &Image) -> Sampler {
        use {Addressing::*, Filter::*};
        let is_kernel = self.plan.is_kernel();
        // Vulkan, VkSamplerCreateInfo: `unnormalizedCoordinates`.
        let is_plain =
            image.dimension != Dimension::D3 && image.layers.is_none() && image.levels == 1 && usage == Usage::Sampled;
        let normalized =
            wish.is_normalized || !(is_kernel || is_plain) || !self.dice.chance(if is_kernel { 55 } else { 25 });
        let can_blend = image.format.encoding.sampled().is_float() && self.plan.device.format(image.format).linear;
        let blends = can_blend && self.dice.chance(30);
        let mut modes = vec![ClampToEdge, ClampToBorder];
        modes.extend([Repeat, MirroredRepeat].into_iter().filter(|_| normalized));
        modes.extend(
            (normalized && !is_kernel && self.has_feature(feature::MIRROR_CLAMP_TO_EDGE)).then_some(MirrorClampToEdge),
        );
        modes.extend((is_kernel && !blends && !wish.is_normalized).then_some(None));
        let filter = if blends { Linear } else { Nearest };
        let addressing = [self.dice.pick(&modes); 3];
        let sampler = Sampler { normalized, mag: filter, min: filter, addressing, ..Sampler::default() };
        if is_kernel {
            return sampler;
        }
        let mut sampler = Sampler {
            addressing: if self.dice.flip() { addressing } else { [(); 3].map(|()| self.dice.pick(&modes)) },
            border: self.dice.pick(Border::ALL),
            compare: (usage == Usage::Compared).then(|| self.dice.pick(Comparison::ALL)),
            max_lod: if normalized { sampler.max_lod } else { 0.0 },
            ..sampler
        };
        if image.levels > 1 && blends {
            [sampler.mag, sampler.min, sampler.mipmap] = [(); 3].map(|()| self.dice.pick(Filter::ALL));
        }
        if image.levels > 1 && self.dice.chance(20) {
            let least = self.dice.below(image.levels);
            (sampler.min_lod, sampler.max_lod) = (least as f32, self.dice.between(least, image.levels) as f32);
        }
        sampler
    }

    fn image_type(&mut self, texture: &Texture, sampled_type: Id, rest: &[u32]) -> Id {
        let Image { dimension, format, layers, .. } = texture.image;
        let dim =
            if texture.is_buffer { Dim::DimBuffer } else { [Dim::Dim1D, Dim::Dim2D, Dim::Dim3D][dimension.axes() - 1] };
        let head =
            [sampled_type.0, dim as u32, (format.channels == Channels::Depth).into(), layers.is_some().into(), 0];
        self.editor.ty(Op::TypeImage, &[&head, rest].concat())
    }

    fn bind_texture(&mut self, texture: &mut Texture, image: ResourceId) {
        let (class, format) = (StorageClass::UniformConstant, texture.image.format);
        let sampled_type = self.type_id(Ty::of(format.encoding.sampled()));
        if !texture.usage.is_sampled() {
            return self.bind_storage(texture, image, sampled_type);
        }
        texture.ty = self.image_type(texture, sampled_type, &[1, ImageFormat::Unknown as u32]);
        if texture.is_buffer {
            texture.handle = Handle::Variable(self.bind(class, texture.ty, Descriptor::UniformTexels(image, format)));
            return;
        }
        let sampler = self.add_resource("sampler", ResourceKind::Sampler(texture.sampler), Vec::new(), false);
        if self.dice.chance(35) {
            let sampler_type = self.editor.ty(Op::TypeSampler, &[]);
            texture.handle = Handle::Variable(self.bind(class, texture.ty, Descriptor::SampledImage(image)));
            texture.sampler_handle =
                Some(Handle::Variable(self.bind(class, sampler_type, Descriptor::Sampler(sampler))));
        } else {
            let both = self.editor.ty(Op::TypeSampledImage, &[texture.ty.0]);
            texture.handle = Handle::Combined(self.bind(class, both, Descriptor::Combined { image, sampler }));
        }
    }

    fn bind_storage(&mut self, texture: &mut Texture, image: ResourceId, sampled_type: Id) {
        let format = texture.image.format;
        let one_way = match texture.usage {
            Usage::Read => Some((Decoration::NonWritable, Capability::StorageImageReadWithoutFormat)),
            Usage::Written if self.dice.flip() => {
                Some((Decoration::NonReadable, Capability::StorageImageWriteWithoutFormat))
            }
            _ => None,
        };
        let is_unstated = !texture.is_buffer
            && one_way.is_some_and(|(_, unstated)| self.dice.chance(25) && self.try_require(unstated));
        if !is_unstated && !is_basic(format) {
            self.require(Capability::StorageImageExtendedFormats);
        }
        let stated = format.spirv().filter(|_| !is_unstated).unwrap_or(ImageFormat::Unknown);
        texture.ty = self.image_type(texture, sampled_type, &[2, stated as u32]);
        let descriptor =
            if texture.is_buffer { Descriptor::StorageTexels(image, format) } else { Descriptor::StorageImage(image) };
        let variable = self.bind(StorageClass::UniformConstant, texture.ty, descriptor);
        (texture.handle, texture.is_two_way) = (Handle::Variable(variable), one_way.is_none());
        if let Some((decoration, _)) = one_way {
            self.editor.decorate(variable, decoration, &[]);
        }
    }

    fn pass_texture(&mut self, texture: &mut Texture, image: ResourceId) {
        self.require(Capability::ImageBasic);
        let access =
            if texture.usage == Usage::Written { AccessQualifier::WriteOnly } else { AccessQualifier::ReadOnly };
        let void = self.void();
        texture.ty = self.image_type(texture, void, &[0, ImageFormat::Unknown as u32, access as u32]);
        texture.handle = Handle::Argument(self.add_argument(texture.ty, Argument::Resource(image)));
        if !texture.usage.is_sampled() {
            return;
        }
        let (ty, sampler) = (self.editor.ty(Op::TypeSampler, &[]), texture.sampler);
        texture.sampler_handle = Some(if self.dice.flip() && self.try_require(Capability::LiteralSampler) {
            let addressing = match sampler.addressing[0] {
                Addressing::Repeat => SamplerAddressingMode::Repeat,
                Addressing::MirroredRepeat => SamplerAddressingMode::RepeatMirrored,
                Addressing::ClampToBorder => SamplerAddressingMode::Clamp,
                Addressing::None => SamplerAddressingMode::None,
                Addressing::ClampToEdge | Addressing::MirrorClampToEdge => SamplerAddressingMode::ClampToEdge,
            };
            let words = [addressing as u32, sampler.normalized.into(), texture.is_filtered().into()];
            Handle::Constant(self.editor.global(Op::ConstantSampler, ty, &words))
        } else {
            let resource = self.add_resource("sampler", ResourceKind::Sampler(sampler), Vec::new(), false);
            Handle::Argument(self.add_argument(ty, Argument::Resource(resource)))
        });
    }

    fn load_handle(&mut self, handle: Handle, ty: Id) -> Id {
        match handle {
            Handle::Variable(variable) | Handle::Combined(variable) => self.raw(Op::Load, ty, &[variable.0]),
            Handle::Constant(id) => id,
            // As a compiler leaves it without optimisation.
            Handle::Argument(position) if self.dice.chance(15) => {
                let (argument, variable) = (self.argument(position), self.local_variable(ty, None));
                self.effect(Op::Store, &[variable.0, argument.0]);
                self.raw(Op::Load, ty, &[variable.0])
            }
            Handle::Argument(position) => self.argument(position),
        }
    }

    /// The image without its sampler.
    pub(super) fn image_of(&mut self, texture: &Texture) -> Id {
        if let Handle::Combined(_) = texture.handle {
            let both = self.sampled_image_of(texture);
            return self.raw(Op::Image, texture.ty, &[both.0]);
        }
        self.load_handle(texture.handle, texture.ty)
    }

    pub(super) fn sampled_image_of(&mut self, texture: &Texture) -> Id {
        let both = self.editor.ty(Op::TypeSampledImage, &[texture.ty.0]);
        let Some(sampler) = texture.sampler_handle else { return self.load_handle(texture.handle, both) };
        let sampler_type = self.editor.ty(Op::TypeSampler, &[]);
        let parts = [self.load_handle(texture.handle, texture.ty).0, self.load_handle(sampler, sampler_type).0];
        self.raw(Op::SampledImage, both, &parts)
    }

    /// The variable of a shader's storage image.
    pub(super) fn variable_of(&self, texture: &Texture) -> Id {
        let Handle::Variable(variable) = texture.handle else {
            unreachable!("a storage image has a variable of its own")
        };
        variable
    }

    /// The type of a whole texel.
    pub(super) fn texel_type(&self, texture: &Texture) -> Ty {
        let format = texture.image.format;
        match format.encoding.sampled() {
            scalar if self.plan.is_kernel() && format.channels == Channels::Depth => Ty::of(scalar),
            Scalar::I32 if self.plan.is_kernel() => Ty::vector(Scalar::U32, 4),
            scalar => Ty::vector(scalar, 4),
        }
    }
}

fn is_picture(format: Format) -> bool {
    format.encoding.sampled().is_float() && !matches!(format.channels, Channels::A | Channels::Depth)
}

/// Whether the `Shader` capability alone lets a storage image state this format.
fn is_basic(format: Format) -> bool {
    let is_word = format.encoding.storage().width() == 32;
    match format.channels {
        Channels::Rgba => !matches!(format.encoding, Encoding::Unorm16 | Encoding::Snorm16),
        channels => channels == Channels::R && is_word,
    }
}

/// Texels that differ, so that reading a neighbour shows. Depths are eighths from 0 to 1.
fn texels(dice: &mut Dice, image: &Image) -> Vec<u8> {
    let (scalar, size) = (image.format.encoding.storage(), image.byte_size());
    let mut bytes = Vec::with_capacity(size);
    while bytes.len() < size {
        let bits = match image.format.channels {
            Channels::Depth => {
                scalar.nearest(f64::from(dice.below(9)) / 8.0 * if scalar.is_float() { 1.0 } else { 65535.0 })
            }
            _ if scalar.is_float() => scalar.nearest(f64::from(dice.signed(-64, 64)) / 8.0),
            _ => dice.bits(),
        };
        scalar.push(bits, &mut bytes);
    }
    bytes
}
