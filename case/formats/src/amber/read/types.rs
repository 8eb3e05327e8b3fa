//! The data types of buffers, and where their values lie under the std430 and std140 rules.

use dissent_case::{Channels, Encoding, Format, Scalar};

use super::{
    Script,
    tokens::{Number, count},
};
use crate::{
    amber::vocabulary::{SCALARS, value_of},
    error::Result,
};

/// Keeps nested arrays of structures from filling memory.
const MOST_FIELDS: usize = 1 << 20;

/// The layout of one item of a buffer.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct DataType {
    /// The offset and type of each value; never empty.
    pub fields: Vec<(usize, Scalar)>,
    /// Without the padding that follows a three-component vector.
    size: usize,
    alignment: usize,
    /// The format of an image of these items, if a case can hold one.
    pub format: Option<Format>,
}

#[derive(Clone, Copy)]
pub enum Rules {
    Std430,
    Std140,
}

impl DataType {
    pub fn stride(&self) -> usize {
        self.size.next_multiple_of(self.alignment)
    }

    /// The offset and type of each value of a buffer, without end.
    pub fn values(&self) -> impl Iterator<Item = (usize, Scalar)> {
        (0..).flat_map(move |item| {
            self.fields.iter().map(move |&(offset, scalar)| (item * self.stride() + offset, scalar))
        })
    }

    fn vector(scalar: Scalar, count: usize) -> Self {
        let fields = (0..count).map(|position| (position * scalar.bytes(), scalar)).collect();
        let channels = [Channels::R, Channels::Rg, Channels::Rgba].into_iter().find(|known| known.count() == count);
        let is_plain =
            |encoding: &&Encoding| encoding.storage() == scalar && encoding.sampled().is_float() == scalar.is_float();
        let format = channels
            .zip(Encoding::ALL.iter().find(is_plain))
            .map(|(channels, &encoding)| Format::new(channels, encoding));
        Self { fields, size: count * scalar.bytes(), alignment: count.next_power_of_two() * scalar.bytes(), format }
    }

    fn array(mut self, length: usize, stride: Option<usize>, rules: Rules) -> Option<Self> {
        if let Rules::Std140 = rules {
            self.alignment = self.alignment.next_multiple_of(16);
        }
        let stride = stride.unwrap_or(self.stride());
        let size = stride.checked_mul(length).filter(|&size| size <= u32::MAX as usize && stride >= self.size)?;
        (1..=MOST_FIELDS).contains(&self.fields.len().saturating_mul(length)).then_some(())?;
        let item = |item: usize| self.fields.iter().map(move |&(offset, scalar)| (item * stride + offset, scalar));
        Some(Self { fields: (0..length).flat_map(item).collect(), size, alignment: self.alignment, format: None })
    }

    /// `uint32`, `vec3<float>`, `mat2x4<double>`, any of them with `[]`, or the name of a `VkFormat`.
    pub fn named(name: &str, rules: Rules) -> Option<Self> {
        let (name, is_array) = name.strip_suffix("[]").map_or((name, false), |item| (item, true));
        let side = |digit: u8| (b'2'..=b'4').contains(&digit).then(|| usize::from(digit - b'0'));
        let item = match name.strip_suffix('>').and_then(|name| name.split_once('<')) {
            Some((shape, scalar)) => match (shape.as_bytes(), value_of(SCALARS, scalar)?) {
                (&[b'v', b'e', b'c', count], scalar) => Self::vector(scalar, side(count)?),
                (&[b'm', b'a', b't', columns, b'x', rows], scalar) => {
                    Self::vector(scalar, side(rows)?).array(side(columns)?, None, rules)?
                }
                _ => return None,
            },
            None => value_of(SCALARS, name).map(|scalar| Self::vector(scalar, 1)).or_else(|| Self::texel(name))?,
        };
        if is_array { item.array(1, None, rules) } else { Some(item) }
    }

    /// A `VkFormat`. A packed one takes one value for each texel.
    fn texel(name: &str) -> Option<Self> {
        let (name, packed) = name.split_once("_PACK").map_or((name, None), |(name, bits)| (name, Some(bits)));
        let (channels, mode) = name.split_once('_')?;
        let same_bytes = if packed.is_some() && channels == "A8B8G8R8" { &format!("R8G8B8A8_{mode}") } else { name };
        let is_named =
            |format: &Format| dissent_case::vulkan::format(*format).is_some_and(|(_, known)| known == same_bytes);
        let widths: Vec<u32> =
            channels.split(['R', 'G', 'B', 'A', 'D', 'S', 'X']).skip(1).map(count).collect::<Option<_>>()?;
        let (scalar, count) = match (packed, mode) {
            (Some(bits), _) => (Scalar::int(count(bits)?, false)?, 1),
            _ if mode.ends_with("_S8_UINT") => (Scalar::U32, 1),
            (_, "SFLOAT") => (Scalar::float(*widths.first()?)?, widths.len()),
            (_, "SINT" | "SNORM" | "SSCALED") => (Scalar::int(*widths.first()?, true)?, widths.len()),
            (_, "UINT" | "UNORM" | "USCALED" | "SRGB") => (Scalar::int(*widths.first()?, false)?, widths.len()),
            _ => return None,
        };
        let layout = Some(Self::vector(scalar, count)).filter(|_| count <= 4)?;
        Some(Self { alignment: scalar.bytes(), format: Format::all().find(is_named), ..layout })
    }
}

/// The bits that Amber stores for a number. It narrows a half from a single, toward zero.
pub fn encode(number: Number, scalar: Scalar) -> u64 {
    match number {
        Number::Integer(integer) if scalar.is_int() => integer as u64 & scalar.mask(),
        _ if scalar == Scalar::F16 => {
            let single = f64::from(number.to_f64() as f32);
            let nearest = scalar.nearest(single);
            nearest - u64::from(scalar.to_f64(nearest).abs() > single.abs())
        }
        _ => scalar.nearest(number.to_f64()),
    }
}

impl<'t> Script<'t> {
    pub(super) fn data_type(&self, name: &str, rules: Rules) -> Result<DataType> {
        let declared = self.structs.get(name).map(|layouts| layouts[rules as usize].clone());
        if declared.as_ref().is_some_and(Option::is_none) {
            return self.tokens.error("the structure's offsets and strides leave no room for std140");
        }
        let declared = declared.flatten();
        declared.or_else(|| DataType::named(name, rules)).map_or_else(|| self.tokens.expected("a data type", name), Ok)
    }

    /// `STRUCT name [STRIDE n]`, then `type[length] name [OFFSET n] [ARRAY_STRIDE n] [MATRIX_STRIDE n]` up to `END`.
    pub(super) fn structure(&mut self) -> Result {
        let name = self.tokens.name()?;
        let start = self.tokens;
        let narrow = self.lay_out(Rules::Std430)?;
        let end = std::mem::replace(&mut self.tokens, start);
        let wide = self.lay_out(Rules::Std140).ok();
        self.tokens = end;
        self.spend_bytes(size_of_val(&narrow.fields[..]) * 2)?;
        self.structs.insert(name, [Some(narrow), wide]);
        Ok(())
    }

    fn lay_out(&mut self, rules: Rules) -> Result<DataType> {
        let stride = self.tokens.accept("STRIDE").then(|| self.tokens.count()).transpose()?;
        let mut whole = DataType { alignment: if let Rules::Std140 = rules { 16 } else { 1 }, ..DataType::default() };
        while let Some(declared) = self.tokens.next_in("STRUCT")? {
            let sized = declared.strip_suffix(']').and_then(|rest| rest.split_once('['));
            let (item, length) = sized.map_or((declared, None), |(item, length)| (item, Some(length)));
            let mut member = self.data_type(item, rules)?;
            self.tokens.name()?;
            let (mut offset, mut array_stride) = (whole.size.next_multiple_of(member.alignment), None);
            let mut placed = false;
            while let Some(option) = self.tokens.next() {
                match (option, self.tokens.count()? as usize) {
                    ("OFFSET", value) => (offset, placed) = (value, true),
                    ("ARRAY_STRIDE", value) => array_stride = Some(value),
                    ("MATRIX_STRIDE", _) => return self.tokens.unsupported(option),
                    _ => return self.tokens.expected("OFFSET or ARRAY_STRIDE", option),
                }
            }
            if let Some(length) = length {
                let array = count(length).and_then(|length| member.array(length as usize, array_stride, rules));
                member = array
                    .map_or_else(|| self.tokens.expected("an array that fits its stride and a buffer", declared), Ok)?;
                offset = if placed { offset } else { offset.next_multiple_of(member.alignment) };
            }
            if offset < whole.size
                || offset > u32::MAX as usize
                || whole.fields.len() + member.fields.len() > MOST_FIELDS
            {
                return self.tokens.error("the member overlaps the one before it, or the structure is too large");
            }
            self.spend_cells(member.fields.len())?;
            whole.fields.extend(member.fields.iter().map(|&(inner, scalar)| (offset + inner, scalar)));
            (whole.size, whole.alignment) = (offset + member.size, whole.alignment.max(member.alignment));
        }
        if whole.fields.is_empty() || stride.is_some_and(|stride| (stride as usize) < whole.size) {
            return self.tokens.error("the structure is empty, or larger than its stride");
        }
        Ok(match stride {
            // The stride holds even where it is no multiple of the alignment.
            Some(stride) => {
                let alignment = whole.alignment.min(1 << stride.trailing_zeros());
                DataType { size: stride as usize, alignment, ..whole }
            }
            None => DataType { size: whole.stride(), ..whole },
        })
    }
}
