//! Seeded values. Floats are small positive multiples of 1/8: arithmetic on them is exact, and they lie in the domain
//! of most functions.

use dissent_case::{
    Channels, Dimension, Encoding, Format, Id, Image, ImageType, ResourceId, ResourceKind, Scalar, spirv::Dim,
};

use super::{Error, Harness, survey::Role};

/// The most bytes of one buffer or image.
pub(super) const MAX_BYTES: usize = 16 << 20;

/// Bytes that are being filled, scalar by scalar.
#[derive(Default)]
pub(super) struct Bytes {
    pub bytes: Vec<u8>,
    /// The first scalar in them.
    pub element: Option<Scalar>,
}

impl Bytes {
    pub fn kind(&self) -> ResourceKind {
        let whole = |element: &Scalar| *element != Scalar::Bool && self.bytes.len().is_multiple_of(element.bytes());
        ResourceKind::Buffer { element: self.element.filter(whole).unwrap_or(Scalar::U8) }
    }
}

impl Harness {
    pub(super) fn draw(&mut self, scalar: Scalar, role: Role) -> u64 {
        match (scalar, role) {
            (Scalar::Bool, _) => self.rng.u64(0..2),
            (_, Role::Index) if scalar.is_float() => scalar.nearest(f64::from(self.rng.u8(1..8)) / 8.0),
            _ if scalar.is_float() => scalar.nearest(f64::from(self.rng.u8(1..=16)) / 8.0),
            (_, Role::Index) => 1,
            (_, Role::Control) => self.rng.u64(1..=3),
            // The remainder of a negative number is undefined in Vulkan.
            (_, Role::Data) => self.rng.u64(1..=scalar.mask() >> 1) >> self.rng.u32(..scalar.width() - 6),
        }
    }

    /// Writes a seeded scalar at `offset`, unless that is past the limit.
    pub(super) fn put(&mut self, into: &mut Bytes, offset: usize, scalar: Scalar, role: Role) -> Option<()> {
        let end = offset.checked_add(scalar.bytes()).filter(|&end| end <= MAX_BYTES)?;
        into.bytes.resize(into.bytes.len().max(end), 0);
        into.bytes[offset..end].copy_from_slice(&self.draw(scalar, role).to_le_bytes()[..scalar.bytes()]);
        into.element.get_or_insert(scalar);
        Some(())
    }

    /// Texels with many different values, small enough for a sum of a hundred to fit relaxed precision.
    pub(super) fn texels(&mut self, format: Format, count: usize, role: Role) -> Vec<u8> {
        let (scalar, mut bytes) = (format.encoding.storage(), Vec::new());
        for _ in 0..count * format.channels.count() {
            let bits = match role {
                _ if scalar.is_float() => scalar.nearest(f64::from(self.rng.u8(1..128)) / 128.0),
                Role::Data => self.rng.u64(1..128),
                _ => self.draw(scalar, role),
            };
            scalar.push(bits, &mut bytes);
        }
        bytes
    }

    pub(super) fn image(&mut self, name: &str, image: Image, role: Role) -> ResourceId {
        let bytes = self.texels(image.format, image.byte_size() / image.format.texel_bytes(), role);
        self.resource(name, ResourceKind::Image(image), bytes)
    }
}

/// The four-channel format that holds any value of `scalar`.
pub(super) fn wide_format(scalar: Scalar) -> Format {
    let encoding = match scalar {
        _ if scalar.is_float() => Encoding::Float32,
        _ if scalar.is_signed() => Encoding::Sint32,
        _ => Encoding::Uint32,
    };
    Format::new(Channels::Rgba, encoding)
}

/// An image of one level for the variable or parameter `id`.
pub(super) fn describe_image(id: Id, ty: &ImageType, format: Format, extent: [u32; 3]) -> Result<Image, Error> {
    let dimension = match ty.dim {
        _ if ty.multisampled => return Err(Error::NoInput { id, what: "a multisampled image" }),
        Dim::Dim1D => Dimension::D1,
        Dim::Dim2D => Dimension::D2,
        Dim::Dim3D => Dimension::D3,
        _ => return Err(Error::NoInput { id, what: "an image that is not 1D, 2D or 3D" }),
    };
    let extent = [0, 1, 2].map(|axis| if axis < dimension.axes() { extent[axis] } else { 1 });
    let image = Image { dimension, format, extent, layers: ty.arrayed.then_some(4), levels: 1 };
    if image.byte_size() > MAX_BYTES {
        return Err(Error::NoInput { id, what: "an image of more than 16 MiB" });
    }
    Ok(image)
}
