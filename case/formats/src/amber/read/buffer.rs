//! `BUFFER` and `IMAGE`. Amber has one kind of memory, which each pipeline may use as a buffer or as an image.

use dissent_case::{Dimension, Image, ResourceId, ResourceKind, Step, text::excerpt};

use super::{
    Script,
    tokens::Number,
    types::{DataType, Rules, encode},
};
use crate::error::Result;

pub struct Buffer<'t> {
    pub name: &'t str,
    pub type_name: &'t str,
    pub data_type: DataType,
    pub shape: Option<(Dimension, [u32; 3])>,
    /// The content, for as long as no step may have changed it.
    pub known: Option<Vec<u8>>,
    /// The resource of each [`Role`] that it has had, and the one that holds its content now.
    resources: [Option<ResourceId>; 2],
    pub current: Option<ResourceId>,
}

#[derive(Clone, Copy, PartialEq)]
pub enum Role {
    Buffer,
    Image,
}

impl<'t> Buffer<'t> {
    pub fn new(name: &'t str, type_name: &'t str, data_type: DataType) -> Self {
        Self { name, type_name, data_type, shape: None, known: Some(Vec::new()), resources: [None; 2], current: None }
    }
}

impl<'t> Script<'t> {
    pub(super) fn buffer(&mut self) -> Result {
        let name = self.tokens.name()?;
        self.tokens.convert("DATA_TYPE or FORMAT", |word| matches!(word, "DATA_TYPE" | "FORMAT").then_some(()))?;
        let type_name = self.tokens.name()?;
        let rules = if self.tokens.accept("STD140") { Rules::Std140 } else { Rules::Std430 };
        self.tokens.accept("STD430");
        let mut buffer = Buffer::new(name, type_name, self.data_type(type_name, rules)?);
        self.spend_cells(buffer.data_type.fields.len())?;

        let (mut items, mut dimension, mut extent, mut content) = (None, None, None, None);
        while content.is_none()
            && let Some(word) = self.tokens.next()
        {
            let texels = extent
                .map(|sizes: [u32; 3]| sizes.iter().fold(1, |all: usize, &size| all.saturating_mul(size as usize)));
            let length = items.or(texels);
            match word {
                "SIZE" => items = Some(self.tokens.count()? as usize),
                "DIM_1D" | "DIM_2D" | "DIM_3D" => {
                    dimension = Some(Dimension::ALL[usize::from(word.as_bytes()[4] - b'1')])
                }
                "WIDTH" => extent.get_or_insert([1; 3])[0] = self.tokens.count()?,
                "HEIGHT" => extent.get_or_insert([1; 3])[1] = self.tokens.count()?,
                "DEPTH" => extent.get_or_insert([1; 3])[2] = self.tokens.count()?,
                "MIP_LEVELS" | "SAMPLES" if self.tokens.count()? == 1 => {}
                "MIP_LEVELS" | "SAMPLES" => return self.tokens.unsupported(format!("an image with {word} above 1")),
                "FILE" => return self.tokens.unsupported("data from another file"),
                "DATA" => content = Some(self.data(&buffer.data_type, length)?),
                "FILL" | "SERIES_FROM" => content = Some(self.series(word, &buffer.data_type, length)?),
                _ => return self.tokens.expected("a size or an initializer", word),
            }
        }
        if let Some(extent) = extent {
            buffer.shape = Some((dimension.unwrap_or(Dimension::D2), extent));
            items = Some(extent.iter().fold(1, |all: usize, &size| all.saturating_mul(size as usize)));
        }
        buffer.known = Some(content.map_or_else(|| self.zeros(&buffer.data_type, items.unwrap_or(0)), Ok)?);
        self.buffers.declare(&self.tokens, name, buffer).map(drop)
    }

    fn zeros(&mut self, data_type: &DataType, items: usize) -> Result<Vec<u8>> {
        let size = items.saturating_mul(data_type.stride());
        self.spend_bytes(size)?;
        Ok(vec![0; size])
    }

    fn data(&mut self, data_type: &DataType, items: Option<usize>) -> Result<Vec<u8>> {
        let mut bytes = Vec::new();
        for (offset, scalar) in data_type.values() {
            let Some(word) = self.tokens.next_in("DATA")? else { break };
            let number = Number::parse(word).filter(|number| scalar.is_float() || matches!(number, Number::Integer(_)));
            let Some(number) = number else { return self.tokens.expected(&format!("a value of type {scalar}"), word) };
            self.spend_bytes(offset + scalar.bytes() - bytes.len())?;
            bytes.resize(offset, 0);
            scalar.push(encode(number, scalar), &mut bytes);
        }
        let given = bytes.len().div_ceil(data_type.stride());
        if let Some(items) = items.filter(|&items| items != given) {
            return self.tokens.error(format!("the data has {given} items, not {items}"));
        }
        self.spend_bytes(given * data_type.stride() - bytes.len())?;
        bytes.resize(given * data_type.stride(), 0);
        Ok(bytes)
    }

    /// `FILL value`, or `SERIES_FROM start INC_BY step`.
    fn series(&mut self, keyword: &str, data_type: &DataType, items: Option<usize>) -> Result<Vec<u8>> {
        let Some(items) = items else { return self.tokens.error(format!("{keyword} needs a size before it")) };
        let (mut value, mut step) = (self.tokens.number()?, None);
        if keyword == "SERIES_FROM" {
            self.tokens.keyword("INC_BY")?;
            step = Some(self.tokens.number()?);
        }
        let mut bytes = self.zeros(data_type, items)?;
        for (offset, scalar) in data_type.values().take(items * data_type.fields.len()) {
            bytes[offset..][..scalar.bytes()].copy_from_slice(&encode(value, scalar).to_le_bytes()[..scalar.bytes()]);
            value = match (value, step) {
                (_, None) => value,
                (Number::Integer(value), Some(Number::Integer(step))) => Number::Integer(value + step),
                (_, Some(step)) => Number::Float(value.to_f64() + step.to_f64()),
            };
        }
        Ok(bytes)
    }

    /// Gives an attachment, or the destination of a copy, the size that its use decides.
    pub(super) fn resize(&mut self, position: usize, shape: Option<(Dimension, [u32; 3])>, size: usize) -> Result {
        let buffer = &self.buffers.items[position];
        if let Some(current) = buffer.current {
            let same = self.case[current].bytes.len() == size && (shape.is_none() || buffer.shape == shape);
            return if same { Ok(()) } else { self.tokens.unsupported("a buffer that changes its size") };
        }
        self.spend_bytes(size.saturating_sub(buffer.known.as_ref().map_or(0, Vec::len)))?;
        let buffer = &mut self.buffers.items[position];
        buffer.shape = shape.or(buffer.shape);
        buffer.known.get_or_insert_default().resize(size, 0);
        Ok(())
    }

    pub(super) fn image_of(&self, position: usize) -> Result<Image> {
        let buffer = &self.buffers.items[position];
        let Some(format) = buffer.data_type.format else {
            return self.tokens.unsupported(format!("an image of format {}", excerpt(buffer.type_name)));
        };
        match buffer.shape {
            Some((dimension, extent)) => Ok(Image { dimension, format, extent, layers: None, levels: 1 }),
            None => self.tokens.error(format!("{} is used as an image and has no size", excerpt(buffer.name))),
        }
    }

    /// The resource that holds a buffer's content now, in a role. A change of role copies the content over.
    pub(super) fn resource(&mut self, position: usize, role: Role) -> Result<ResourceId> {
        let buffer = &self.buffers.items[position];
        let (previous, name) = (buffer.current, buffer.name);
        let resource = match buffer.resources[role as usize] {
            Some(resource) => resource,
            None => {
                let element = buffer.data_type.fields[0].1;
                let kind = if role == Role::Image {
                    ResourceKind::Image(self.image_of(position)?)
                } else {
                    ResourceKind::Buffer { element }
                };
                match previous {
                    Some(previous) => self.add_blank(name, kind, previous)?,
                    None => self.case.add_resource(name, kind, buffer.known.clone().unwrap_or_default()),
                }
            }
        };
        if self.case[resource].bytes.is_empty() {
            return self.tokens.error(format!("{} is empty", excerpt(name)));
        }
        let buffer = &mut self.buffers.items[position];
        (buffer.resources[role as usize], buffer.current) = (Some(resource), Some(resource));
        match previous.filter(|&previous| previous != resource) {
            Some(from) => self.push_step(Step::Copy { from, to: resource }).map(|()| resource),
            None => Ok(resource),
        }
    }

    /// The resource that holds a buffer's content now, in whichever role.
    pub(super) fn content(&mut self, position: usize) -> Result<ResourceId> {
        let buffer = &self.buffers.items[position];
        let is_image = buffer.shape.is_some() && buffer.data_type.format.is_some();
        buffer.current.map_or_else(|| self.resource(position, if is_image { Role::Image } else { Role::Buffer }), Ok)
    }

    /// A resource as large as `like` that the script does not name. No name of the script's holds a `#`.
    pub(super) fn add_blank(&mut self, name: &str, kind: ResourceKind, like: ResourceId) -> Result<ResourceId> {
        let size = self.case[like].bytes.len();
        self.spend_bytes(size)?;
        Ok(self.case.add_resource(format!("{name}#{}", self.case.resources.len()), kind, vec![0; size]))
    }
}
