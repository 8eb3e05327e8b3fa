//! Images, their formats, and samplers.

use serde::{Deserialize, Serialize};

use crate::Scalar;

/// Plain enums whose names in files are their kebab-case variants.
macro_rules! keywords {
    ($($(#[$doc:meta])* $name:ident { $($(#[$note:meta])* $variant:ident),* })*) => {$(
        $(#[$doc])*
        #[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
        #[derive(strum::Display, strum::EnumString)]
        #[strum(serialize_all = "kebab-case")]
        pub enum $name { $($(#[$note])* $variant),* }

        impl $name {
            pub const ALL: &[Self] = &[$(Self::$variant),*];
        }
    )*};
}

keywords! {
    Dimension { #[strum(serialize = "1d")] D1, #[strum(serialize = "2d")] D2, #[strum(serialize = "3d")] D3 }
    /// The channels of a texel, in memory order. `Intensity` and `Luminance` are OpenCL's.
    Channels { R, Rg, Rgba, Bgra, Argb, Abgr, A, Ra, Intensity, Luminance, Depth }
    /// How each channel is stored.
    Encoding { Unorm8, Snorm8, Unorm16, Snorm16, Uint8, Sint8, Uint16, Sint16, Uint32, Sint32, Float16, Float32 }
    Filter { Nearest, Linear }
    /// `None` is OpenCL's: a coordinate outside the image is undefined. OpenCL's "clamp" is `ClampToBorder`.
    Addressing { Repeat, MirroredRepeat, ClampToEdge, ClampToBorder, MirrorClampToEdge, None }
    /// Integer or float, as the sampled image is. OpenCL ignores it: there the channels decide.
    Border { TransparentBlack, OpaqueBlack, OpaqueWhite }
    Comparison { Never, Less, Equal, LessOrEqual, Greater, NotEqual, GreaterOrEqual, Always }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
pub struct Format {
    pub channels: Channels,
    pub encoding: Encoding,
}

/// Its bytes are tightly packed: by level, then layer, z, y and x.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Image {
    pub dimension: Dimension,
    pub format: Format,
    /// 1 past the image's dimension.
    pub extent: [u32; 3],
    /// `None` for an image that is not an array.
    pub layers: Option<u32>,
    pub levels: u32,
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub struct Sampler {
    pub normalized: bool,
    /// OpenCL has one filter and one addressing mode: `mag`, and `addressing[0]`.
    pub mag: Filter,
    pub min: Filter,
    pub mipmap: Filter,
    pub addressing: [Addressing; 3],
    pub border: Border,
    pub compare: Option<Comparison>,
    pub min_lod: f32,
    pub max_lod: f32,
}

impl Default for Sampler {
    fn default() -> Self {
        Self {
            normalized: true,
            mag: Filter::Nearest,
            min: Filter::Nearest,
            mipmap: Filter::Nearest,
            addressing: [Addressing::ClampToEdge; 3],
            border: Border::TransparentBlack,
            compare: None,
            min_lod: 0.0,
            max_lod: 1000.0,
        }
    }
}

impl Dimension {
    pub const fn axes(self) -> usize {
        self as usize + 1
    }
}

impl Channels {
    pub const fn count(self) -> usize {
        match self {
            Self::R | Self::A | Self::Intensity | Self::Luminance | Self::Depth => 1,
            Self::Rg | Self::Ra => 2,
            Self::Rgba | Self::Bgra | Self::Argb | Self::Abgr => 4,
        }
    }
}

impl Encoding {
    /// The type of a channel in memory.
    pub const fn storage(self) -> Scalar {
        match self {
            Self::Unorm8 | Self::Uint8 => Scalar::U8,
            Self::Snorm8 | Self::Sint8 => Scalar::I8,
            Self::Unorm16 | Self::Uint16 => Scalar::U16,
            Self::Snorm16 | Self::Sint16 => Scalar::I16,
            Self::Uint32 => Scalar::U32,
            Self::Sint32 => Scalar::I32,
            Self::Float16 => Scalar::F16,
            Self::Float32 => Scalar::F32,
        }
    }

    /// The type in which a shader sees a channel.
    pub const fn sampled(self) -> Scalar {
        match self {
            Self::Uint8 | Self::Uint16 | Self::Uint32 => Scalar::U32,
            Self::Sint8 | Self::Sint16 | Self::Sint32 => Scalar::I32,
            _ => Scalar::F32,
        }
    }
}

impl Format {
    pub const fn new(channels: Channels, encoding: Encoding) -> Self {
        Self { channels, encoding }
    }

    pub fn all() -> impl Iterator<Item = Self> {
        Channels::ALL.iter().flat_map(|&channels| Encoding::ALL.iter().map(move |&kind| Self::new(channels, kind)))
    }

    pub const fn texel_bytes(self) -> usize {
        self.channels.count() * self.encoding.storage().bytes()
    }

    /// The `Image Format` operand that declares a storage image of this format, where there is one.
    pub fn spirv(self) -> Option<crate::spirv::ImageFormat> {
        let channels = match self.channels {
            Channels::R => "R",
            Channels::Rg => "Rg",
            Channels::Rgba => "Rgba",
            _ => return None,
        };
        let suffix = match (self.encoding, self.encoding.sampled()) {
            (Encoding::Unorm8 | Encoding::Unorm16, _) => "",
            (Encoding::Snorm8 | Encoding::Snorm16, _) => "Snorm",
            (_, Scalar::U32) => "ui",
            (_, Scalar::I32) => "i",
            _ => "f",
        };
        format!("{channels}{}{suffix}", self.encoding.storage().width()).parse().ok()
    }
}

impl std::fmt::Display for Format {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        write!(f, "{}-{}", self.channels, self.encoding)
    }
}

impl Image {
    pub fn level_extent(&self, level: u32) -> [u32; 3] {
        self.extent.map(|size| size.checked_shr(level).unwrap_or(0).max(1))
    }

    /// The bytes of one level, all layers.
    pub fn level_bytes(&self, level: u32) -> usize {
        let factors = self.level_extent(level).into_iter().chain(self.layers);
        factors.fold(self.format.texel_bytes(), |bytes, factor| bytes.saturating_mul(factor as usize))
    }

    pub fn level_offset(&self, level: u32) -> usize {
        (0..level).fold(0, |offset, earlier| offset.saturating_add(self.level_bytes(earlier)))
    }

    pub fn byte_size(&self) -> usize {
        self.level_offset(self.levels)
    }
}
