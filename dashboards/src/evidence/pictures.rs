//! An image that came out wrong: what was allowed, what the target gave, and where they differ.

use std::collections::BTreeMap;

use dissent_case::{Allow, Case, Cell, Channels, Encoding, Expectation, Image, Resource, ResourceId, report::Repro};

/// The most texels shown along one axis.
const WINDOW: usize = 32;

/// A window on the level and slice with the first wrong texel.
pub struct ImageDifference {
    pub name: String,
    /// The format and size, and which part is shown.
    pub caption: String,
    pub width: usize,
    pub height: usize,
    pub texels: Vec<Texel>,
    /// In the whole image.
    pub wrong: usize,
}

pub struct Texel {
    pub x: usize,
    pub y: usize,
    /// A CSS colour; `none` where the device may choose.
    pub allowed: String,
    pub actual: String,
    pub wrong: bool,
    pub tip: String,
}

/// An image's allowed and actual channels, counted through all its bytes.
struct Comparison<'a> {
    resource: &'a Resource,
    image: Image,
    actual: &'a [u8],
    cells: BTreeMap<usize, Cell>,
}

impl ImageDifference {
    pub fn all(case: &Case, repro: &Repro) -> Vec<Self> {
        let comparisons = case.resources.iter().enumerate().filter_map(|(position, resource)| {
            let (image, actual) = (*resource.image()?, repro.images.get(&resource.name)?);
            let claims = case.expectations.iter().flat_map(|expectation| match expectation {
                Expectation::Holds { resource, cells } if *resource == ResourceId(position) => &cells[..],
                _ => &[],
            });
            let whole = claims.filter(|cell| cell.scalar.bytes() == resource.element().bytes());
            let cells = whole.map(|cell| (cell.offset as usize, *cell)).collect();
            (actual.len() == image.byte_size()).then_some(Comparison { resource, image, actual, cells })
        });
        comparisons.filter_map(|comparison| comparison.window()).take(4).collect()
    }
}

impl Comparison<'_> {
    fn is_wrong(&self, cell: &Cell) -> bool {
        cell.bytes().end <= self.actual.len() && !cell.allow.admits(cell.scalar, cell.read(self.actual))
    }

    fn window(&self) -> Option<ImageDifference> {
        let texel_bytes = self.image.format.texel_bytes();
        let wrong = self.cells.values().filter(|cell| self.is_wrong(cell));
        let mut wrong: Vec<usize> = wrong.map(|cell| cell.offset as usize / texel_bytes).collect();
        wrong.dedup();
        let first = *wrong.first()?;
        let level = (0..self.image.levels).rfind(|&level| self.image.level_offset(level) <= first * texel_bytes)?;
        let [columns, rows, _] = self.image.level_extent(level).map(|size| size as usize);
        let in_level = first - self.image.level_offset(level) / texel_bytes;
        let (slice, in_slice) = (in_level / (columns * rows), in_level % (columns * rows));
        let (left, top) = (in_slice % columns / WINDOW * WINDOW, in_slice / columns / WINDOW * WINDOW);
        let (width, height) = (WINDOW.min(columns - left), WINDOW.min(rows - top));

        let places = (0..height).flat_map(|y| (0..width).map(move |x| (x, y)));
        let places: Vec<_> = places.map(|(x, y)| (x, y, first - in_slice + (top + y) * columns + left + x)).collect();
        let range = self.range(places.iter().map(|&(.., texel)| texel));
        let texels = places.into_iter().map(|(x, y, texel)| {
            let (allowed, actual): (Vec<_>, Vec<_>) = self.channels(texel).unzip();
            let scalar = self.resource.element();
            let shown_allowed: Vec<String> = allowed.iter().map(|allow| allow.show(scalar)).collect();
            let shown_actual: Vec<String> = actual.iter().map(|&bits| scalar.show(bits)).collect();
            let numbers = allowed.iter().zip(&actual).map(|(allow, &bits)| self.nearest(*allow, bits));
            Texel {
                x,
                y,
                allowed: numbers.collect::<Option<Vec<_>>>().map_or("none".into(), |all| self.colour(&all, range)),
                actual: self.colour(&actual.iter().map(|&bits| scalar.to_f64(bits)).collect::<Vec<_>>(), range),
                wrong: wrong.binary_search(&texel).is_ok(),
                tip: format!(
                    "({}, {}) allowed {}; actual {}",
                    left + x,
                    top + y,
                    shown_allowed.join(", "),
                    shown_actual.join(", ")
                ),
            }
        });

        let mut caption = format!("{}, {columns} × {rows}", self.image.format);
        let parts = [
            (self.image.levels > 1, format!(", level {level}")),
            (self.image.layers.is_some() || self.image.extent[2] > 1, format!(", slice {slice}")),
            ((width, height) != (columns, rows), format!(", shown from ({left}, {top})")),
        ];
        caption.extend(parts.into_iter().filter_map(|(applies, text)| applies.then_some(text)));
        let name = self.resource.name.clone();
        Some(ImageDifference { name, caption, width, height, texels: texels.collect(), wrong: wrong.len() })
    }

    /// What is allowed in each channel of a texel, and its actual bits.
    fn channels(&self, texel: usize) -> impl Iterator<Item = (Allow, u64)> {
        let (scalar, size) = (self.resource.element(), self.image.format.texel_bytes());
        (texel * size..(texel + 1) * size).step_by(scalar.bytes()).map(move |offset| {
            (self.cells.get(&offset).map_or(Allow::Unsettled, |cell| cell.allow), scalar.read(&self.actual[offset..]))
        })
    }

    /// The allowed number that is closest to the actual one.
    fn nearest(&self, allow: Allow, actual: u64) -> Option<f64> {
        let number = |bits| self.resource.element().to_f64(bits);
        match allow {
            Allow::Exact(bits) => Some(number(bits)),
            Allow::Range { low, high, .. } => Some(number(actual).max(low).min(high)),
            Allow::Between { low, high } => Some(number(actual).max(low as f64).min(high as f64)),
            Allow::Unsettled | Allow::Poison => None,
        }
    }

    /// The numbers that show as black and as full colour.
    fn range(&self, texels: impl Iterator<Item = usize>) -> (f64, f64) {
        let scalar = self.resource.element();
        if matches!(self.image.format.encoding, Encoding::Unorm8 | Encoding::Unorm16) {
            return (0.0, scalar.mask() as f64);
        }
        let channels = texels.flat_map(|texel| self.channels(texel));
        let numbers = channels.flat_map(|(allow, bits)| [self.nearest(allow, bits), Some(scalar.to_f64(bits))]);
        let finite = numbers.flatten().filter(|number| number.is_finite());
        finite.fold((0.0, 1.0), |(low, high), number| (number.min(low), number.max(high)))
    }

    fn colour(&self, channels: &[f64], (low, high): (f64, f64)) -> String {
        let level = |at: usize| ((channels[at] - low) / (high - low) * 255.0).round() as u8;
        let [red, green, blue] = match self.image.format.channels {
            Channels::Rgba => [0, 1, 2].map(level),
            Channels::Bgra => [2, 1, 0].map(level),
            Channels::Argb => [1, 2, 3].map(level),
            Channels::Abgr => [3, 2, 1].map(level),
            Channels::Rg => [level(0), level(1), 0],
            _ => [level(0); 3],
        };
        format!("#{red:02x}{green:02x}{blue:02x}")
    }
}
