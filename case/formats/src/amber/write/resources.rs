//! Buffers, images and samplers.

use dissent_case::{
    Allow, Cell, Descriptor, Expectation, Format, Image, Index, ResourceId, ResourceKind, Sampler, Scalar, Step, vulkan,
};

use super::{Writer, decimal, unwritable};
use crate::{
    amber::vocabulary::{ADDRESSING, BORDERS, COMPARISONS, FILTERS, SCALARS, name_of},
    error::Result,
    writing::{put, rows},
};

/// A resource as the script has it.
#[derive(Clone)]
pub struct Declared {
    pub name: String,
    /// The one type in which Amber reads and compares its values, and how many of them make an item.
    pub scalar: Scalar,
    pub width: usize,
}

/// A value as a literal that Amber stores as these very bits. It has none for a NaN, an infinity or a tiny half.
pub fn literal(scalar: Scalar, bits: u64) -> Option<String> {
    let number = scalar.to_f64(bits);
    match scalar {
        Scalar::F16 if number != 0.0 && number.abs() < 2f64.powi(-14) => None,
        Scalar::F64 => number.is_finite().then(|| decimal(number)),
        // The shortest digits that give this single, unless reading them as a double first would change it.
        Scalar::F16 | Scalar::F32 => number.is_finite().then(|| {
            let short =
                format!("{:?}", number as f32).parse().ok().filter(|&short: &f64| f64::from(short as f32) == number);
            decimal(short.unwrap_or(number))
        }),
        _ if scalar.is_signed() => Some(scalar.to_int(bits).to_string()),
        _ => Some(scalar.show(bits)),
    }
}

fn format_name(format: Format) -> Result<String> {
    vulkan::format(format).map_or_else(|| unwritable(format!("the format {format}")), |(_, name)| Ok(name))
}

/// `FILL` with the one value that there is, or `DATA`.
fn initializer(scalar: Scalar, bytes: &[u8], size: &str) -> Option<String> {
    let mut values = bytes.chunks(scalar.bytes()).map(|value| scalar.read(value));
    let first = values.clone().next()?;
    // Amber reads a hexadecimal or very large FILL wrongly.
    if values.all(|bits| bits == first) && (scalar.is_float() || scalar.to_int(first).abs() < 1 << 16) {
        return Some(format!("{size} FILL {}", literal(scalar, first)?));
    }
    let values: Option<Vec<String>> =
        bytes.chunks(scalar.bytes()).map(|value| literal(scalar, scalar.read(value))).collect();
    Some(format!(" DATA\n{}END", rows(&values?, 8, "  ", "")))
}

impl Writer<'_> {
    pub(super) fn resource(&mut self, id: ResourceId) -> Result {
        let resource = &self.case[id];
        let name = self.fresh_name(&resource.name);
        let texels = self.texel_format(id)?;
        let (declaration, format) = match &resource.kind {
            ResourceKind::Sampler(settings) => (Some(self.sampler(id, &name, settings)), None),
            ResourceKind::Image(image) => (self.image(&name, image, &resource.bytes)?, Some(image.format)),
            ResourceKind::Buffer { .. } => {
                let scalar = texels.map_or_else(|| self.best_type(id), |format| format.encoding.storage());
                let (ty, item) = match texels {
                    Some(format) => (format_name(format)?, format.texel_bytes()),
                    None => (name_of(SCALARS, scalar).to_owned(), scalar.bytes()),
                };
                let size = format!(" SIZE {}", resource.bytes.len() / item);
                let content =
                    resource.bytes.len().is_multiple_of(item).then(|| initializer(scalar, &resource.bytes, &size));
                self.declared.push(Declared { name: name.clone(), scalar, width: item / scalar.bytes() });
                (content.flatten().map(|content| format!("BUFFER {name} DATA_TYPE {ty}{content}")), None)
            }
        };
        if self.declared.len() == id.0 {
            self.declared.push(Declared {
                name,
                scalar: resource.element(),
                width: format.map_or(1, |format| format.channels.count()),
            });
        }
        let Some(declaration) = declaration else {
            return unwritable("texels that are NaN, infinite or subnormal halves");
        };
        put!(self.buffers, "{declaration}");
        Ok(())
    }

    /// Amber takes the format of a texel buffer from its declaration.
    fn texel_format(&self, id: ResourceId) -> Result<Option<Format>> {
        let bindings = self.case.steps.iter().filter_map(Step::inputs).flat_map(|inputs| &inputs.bindings);
        let mut formats = bindings.filter_map(|bound| match bound.descriptor {
            Descriptor::StorageTexels(buffer, format) | Descriptor::UniformTexels(buffer, format) if buffer == id => {
                Some(format)
            }
            _ => None,
        });
        let first = formats.next();
        if formats.all(|format| Some(format) == first) {
            Ok(first)
        } else {
            unwritable("a texel buffer with two formats")
        }
    }

    /// The type of all that is expected of a buffer, if literals of that type give its bits; else an unsigned one.
    fn best_type(&self, id: ResourceId) -> Scalar {
        let claimed = |expectation| match expectation {
            &Expectation::Holds { resource, ref cells } | &Expectation::Avoids { resource, ref cells }
                if resource == id =>
            {
                &cells[..]
            }
            _ => &[],
        };
        let cells = || self.case.expectations.iter().flat_map(claimed).filter(|cell: &&Cell| cell.allow.is_checked());
        let is_compared_whole =
            self.case.expectations.iter().any(|item| matches!(*item, Expectation::Same(a, b) if a == id || b == id));
        let (scalar, bytes) =
            (cells().next().map_or(self.case[id].element(), |cell| cell.scalar), &self.case[id].bytes);
        let is_sayable = |cell: &Cell| !matches!(cell.allow, Allow::Exact(bits) if literal(scalar, bits).is_none());
        let suits = scalar != Scalar::Bool
            && !is_compared_whole
            && bytes.len().is_multiple_of(scalar.bytes())
            && bytes.chunks(scalar.bytes()).all(|value| literal(scalar, scalar.read(value)).is_some())
            && cells().all(|cell| cell.scalar == scalar && is_sayable(cell));
        let mut unsigned = [Scalar::U32, Scalar::U16].into_iter();
        if suits {
            scalar
        } else {
            unsigned.find(|unit| bytes.len().is_multiple_of(unit.bytes())).unwrap_or(Scalar::U8)
        }
    }

    fn image(&self, name: &str, image: &Image, bytes: &[u8]) -> Result<Option<String>> {
        if image.layers.is_some() || image.levels > 1 {
            return unwritable("an image with layers or several levels");
        }
        let axes = image.dimension.axes();
        let sizes: String = ["WIDTH", "HEIGHT", "DEPTH"]
            .iter()
            .zip(image.extent)
            .take(axes)
            .map(|(axis, size)| format!(" {axis} {size}"))
            .collect();
        let (format, content) = (format_name(image.format)?, initializer(image.format.encoding.storage(), bytes, ""));
        Ok(content.map(|content| format!("IMAGE {name} FORMAT {format} DIM_{axes}D{sizes}{content}")))
    }

    /// With one level, the filter between levels does not matter.
    fn sampler(&self, id: ResourceId, name: &str, settings: &Sampler) -> String {
        let case = self.case;
        let pairs = |step: &Step| {
            Some(vulkan::sampled_pairs(&Index::new(&case[case[step.pipeline()?].module]), step.inputs()?))
        };
        let pairs = case.steps.iter().filter_map(pairs).flatten().collect();
        let kind = if vulkan::has_integer_border(case, &pairs, id) { "int" } else { "float" };
        let [mag, min] = [settings.mag, settings.min].map(|filter| name_of(FILTERS, filter));
        let [u, v, w] = settings.addressing.map(|mode| name_of(ADDRESSING, mode));
        let [least, most] = [settings.min_lod, settings.max_lod].map(|lod| decimal(lod.clamp(-1e9, 1e9).into()));
        let levels = if settings.normalized {
            format!("MIN_LOD {least} MAX_LOD {most}")
        } else {
            "UNNORMALIZED_COORDS".to_owned()
        };
        let compare = settings.compare.map(|op| format!(" COMPARE on COMPARE_OP {}", name_of(COMPARISONS, op)));
        format!(
            "SAMPLER {name} MAG_FILTER {mag} MIN_FILTER {min} BORDER_COLOR {kind}_{} \\\n  \
             ADDRESS_MODE_U {u} ADDRESS_MODE_V {v} ADDRESS_MODE_W {w} \\\n  {levels}{}",
            name_of(BORDERS, settings.border),
            compare.unwrap_or_default(),
        )
    }
}
