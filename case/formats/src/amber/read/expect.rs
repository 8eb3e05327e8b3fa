//! `EXPECT`. It speaks of a buffer at that point of the script; a case's expectations speak of the end.

use dissent_case::{Allow, Cell, Descriptor, Expectation, ResourceId, ResourceKind, Scalar, Step};
use rustc_hash::FxHashMap;

use super::{
    Script,
    run::{components, unit},
    tokens::{Number, count},
    types::encode,
};
use crate::error::Result;

/// What Amber allows a value, and a pixel, where the script gives no tolerance.
const VALUE_TOLERANCE: Tolerance = Tolerance::Percent(1e-6);
const PIXEL_TOLERANCE: Tolerance = Tolerance::Absolute(0.002);

pub struct Claim {
    expectation: Expectation,
    /// How many steps come before it.
    after: usize,
}

#[derive(Clone, Copy)]
enum Tolerance {
    Absolute(f64),
    Percent(f64),
}

impl Tolerance {
    fn parse(word: &str) -> Option<Self> {
        let amount = |word| Some(Number::parse(word)?.to_f64()).filter(|amount| *amount >= 0.0);
        word.strip_suffix('%').map_or_else(|| amount(word).map(Self::Absolute), |word| amount(word).map(Self::Percent))
    }

    fn around(self, value: f64) -> (f64, f64) {
        let margin = match self {
            _ if value.is_infinite() => 0.0,
            Self::Absolute(margin) => margin,
            Self::Percent(percent) => (percent / 100.0 * value.abs()).max(0.0),
        };
        (value - margin, value + margin)
    }
}

fn span(scalar: Scalar, low: f64, high: f64) -> Allow {
    if low.is_nan() || high.is_nan() {
        Allow::Range { low: f64::INFINITY, high: f64::NEG_INFINITY, nan: true }
    } else if scalar.is_float() {
        Allow::Range { low, high, nan: false }
    } else {
        between(scalar, low.ceil() as i64, high.floor() as i64)
    }
}

fn between(scalar: Scalar, low: i64, high: i64) -> Allow {
    let bits = low as u64 & scalar.mask();
    if low == high && scalar.to_int(bits) == low.into() { Allow::Exact(bits) } else { Allow::Between { low, high } }
}

/// The values that pass a comparison with `number`; for `NE`, and `GT` and `GE` of integers, those that fail it.
fn compared(comparator: &str, tolerance: Option<Tolerance>, scalar: Scalar, number: Number) -> Option<Allow> {
    if scalar.is_float() {
        let value = if scalar == Scalar::F64 { number.to_f64() } else { f64::from(number.to_f64() as f32) };
        let (low, high) = match comparator {
            "LT" => (f64::NEG_INFINITY, value.next_down()),
            "LE" => (f64::NEG_INFINITY, value),
            "GT" => (value.next_up(), f64::INFINITY),
            "GE" => (value, f64::INFINITY),
            _ => tolerance.unwrap_or(VALUE_TOLERANCE).around(value),
        };
        return Some(span(scalar, low, high));
    }
    let bits = encode(number, scalar);
    let value = i64::try_from(scalar.to_int(bits)).ok();
    Some(match (comparator, tolerance) {
        ("EQ" | "NE", None) => Allow::Exact(bits),
        (_, Some(tolerance)) => {
            let margin = (tolerance.around(value? as f64).1 - value? as f64) as i64;
            between(scalar, value?.saturating_sub(margin), value?.saturating_add(margin))
        }
        ("LT" | "GE", _) => Allow::Between { low: i64::MIN, high: value?.checked_sub(1)? },
        _ => Allow::Between { low: i64::MIN, high: value? },
    })
}

fn writes(step: &Step) -> Vec<ResourceId> {
    let bindings = step.inputs().into_iter().flat_map(|inputs| &inputs.bindings);
    let stored = bindings.filter_map(|binding| match binding.descriptor {
        Descriptor::Storage(view) => Some(view.buffer),
        Descriptor::StorageTexels(resource, _) | Descriptor::StorageImage(resource) => Some(resource),
        _ => None,
    });
    match step {
        Step::Draw { attachments, .. } => stored.chain(attachments.iter().copied()).collect(),
        Step::Copy { to, .. } => vec![*to],
        _ => stored.collect(),
    }
}

impl Script<'_> {
    pub(super) fn expect(&mut self) -> Result {
        let position = self.buffers.find(&mut self.tokens)?;
        let resource = self.content(position)?;
        self.spend_cells(1)?;
        let expectation = match self.tokens.name()? {
            "EQ_BUFFER" => {
                let other = self.buffers.find(&mut self.tokens).and_then(|other| self.content(other))?;
                if self.case[other].bytes.len() != self.case[resource].bytes.len() {
                    return self.tokens.error("the buffers differ in size");
                }
                Expectation::Same(resource, other)
            }
            "IDX" => match (self.tokens.count()?, self.tokens.next_as(count)) {
                (x, Some(y)) => Expectation::Holds { resource, cells: self.pixels(position, x, y)? },
                (offset, None) => self.values(position, resource, offset as usize)?,
            },
            other @ ("RMSE_BUFFER" | "EQ_HISTOGRAM_EMD_BUFFER") => return self.tokens.unsupported(other),
            other => return self.tokens.expected("IDX or EQ_BUFFER", other),
        };
        self.claims.push(Claim { expectation, after: self.case.steps.len() });
        Ok(())
    }

    fn tolerances(&mut self) -> Result<Vec<Tolerance>> {
        if !self.tokens.accept("TOLERANCE") {
            return Ok(Vec::new());
        }
        let first = self.tokens.convert("a tolerance", Tolerance::parse)?;
        Ok([first].into_iter().chain(std::iter::from_fn(|| self.tokens.next_as(Tolerance::parse))).collect())
    }

    fn values(&mut self, position: usize, resource: ResourceId, start: usize) -> Result<Expectation> {
        // Amber holds every value of a buffer to the first tolerance.
        let tolerance = self.tolerances()?.first().copied();
        let tokens = &mut self.tokens;
        let known = |word| {
            (word == "EQ" || tolerance.is_none() && ["NE", "LT", "LE", "GT", "GE"].contains(&word)).then_some(word)
        };
        let comparator = tokens.convert("a comparator such as EQ", known)?;
        let is_inverted = |scalar: Scalar| comparator == "NE" || scalar.is_int() && comparator.starts_with('G');
        let (data_type, size) = (&self.buffers.items[position].data_type, self.case[resource].bytes.len());
        let inverted = is_inverted(data_type.fields[0].1);
        let mut cells = Vec::new();
        for (offset, scalar) in data_type.values() {
            if { *tokens }.next().is_none() && !cells.is_empty() {
                break;
            }
            let suits = |number: &Number| scalar.is_float() || matches!(number, Number::Integer(_));
            let number =
                tokens.convert(&format!("a value of type {scalar}"), |word| Number::parse(word).filter(suits))?;
            if start + offset + scalar.bytes() > size {
                return tokens.error(format!("the values reach past the buffer's {size} bytes"));
            }
            let Some(allow) =
                compared(comparator, tolerance, scalar, number).filter(|_| is_inverted(scalar) == inverted)
            else {
                return tokens.unsupported(format!("{comparator} of these values"));
            };
            cells.push(Cell { offset: (start + offset) as u32, scalar, allow, writer: None });
        }
        self.spend_cells(cells.len())?;
        Ok(if inverted { Expectation::Avoids { resource, cells } } else { Expectation::Holds { resource, cells } })
    }

    /// Amber divides the expected values by 255 and leaves the tolerances as they are, whatever the format.
    fn pixels(&mut self, position: usize, x: u32, y: u32) -> Result<Vec<Cell>> {
        let image = self.image_of(position)?;
        let (width, height) = (self.tokens.count_after("SIZE")?, self.tokens.count()?);
        let given = self.tokens.named(&[("EQ_RGBA", 4), ("EQ_RGB", 3)])?;
        let colour = (0..given).map(|_| self.tokens.count()).collect::<Result<Vec<_>>>()?;
        let tolerances = self.tolerances()?;
        if x.saturating_add(width) > image.extent[0] || y.saturating_add(height) > image.extent[1] {
            return self
                .tokens
                .error(format!("the pixels lie outside the image's {} by {}", image.extent[0], image.extent[1]));
        }

        let (scalar, unit) = (image.format.encoding.storage(), unit(image.format.encoding));
        let channels = components(image.format.channels).iter().enumerate();
        let texel: Vec<(usize, Allow)> = channels
            .filter_map(|(channel, &component)| {
                let own = if tolerances.len() >= given { tolerances.get(component) } else { tolerances.first() };
                let (low, high) =
                    own.unwrap_or(&PIXEL_TOLERANCE).around(f64::from(*colour.get(component)? as f32 / 255.0));
                // A rounding error of the division must not cost a whole code.
                let slack = if scalar.is_int() { 1e-3 } else { 0.0 };
                Some((channel * scalar.bytes(), span(scalar, low * unit - slack, high * unit + slack)))
            })
            .collect();
        self.spend_cells((width as usize * height as usize).saturating_mul(texel.len()))?;
        let pixels = (y..y + height)
            .flat_map(|y| (x..x + width).map(move |x| y as usize * image.extent[0] as usize + x as usize));
        let cells = pixels.flat_map(|pixel| {
            let start = pixel * image.format.texel_bytes();
            texel.iter().map(move |&(offset, allow)| Cell {
                offset: (start + offset) as u32,
                scalar,
                allow,
                writer: None,
            })
        });
        Ok(cells.collect())
    }

    /// Turns the claims into expectations. One whose resource a later step may write gets a copy of it instead.
    pub(super) fn place_claims(&mut self) -> Result {
        let (steps, lines) = (std::mem::take(&mut self.case.steps), std::mem::take(&mut self.step_lines));
        let written = steps
            .iter()
            .enumerate()
            .flat_map(|(position, step)| writes(step).into_iter().map(move |id| (id, position)));
        let last_write: FxHashMap<ResourceId, usize> = written.collect();
        let mut steps = steps.into_iter().zip(lines).enumerate().peekable();
        let mut copies: FxHashMap<(ResourceId, usize), ResourceId> = FxHashMap::default();
        for Claim { mut expectation, after } in std::mem::take(&mut self.claims) {
            while let Some((_, (step, line))) = steps.next_if(|(position, _)| *position < after) {
                self.case.steps.push(step);
                self.step_lines.push(line);
            }
            let named = match &mut expectation {
                Expectation::Holds { resource, .. } | Expectation::Avoids { resource, .. } => vec![resource],
                Expectation::Same(first, second) => vec![first, second],
            };
            for resource in
                named.into_iter().filter(|resource| last_write.get(resource).is_some_and(|&last| last >= after))
            {
                let from = *resource;
                if let std::collections::hash_map::Entry::Vacant(copy) = copies.entry((from, after)) {
                    let name = format!("{}@step{after}", self.case[from].name);
                    let to =
                        self.add_blank(&name, ResourceKind::Buffer { element: self.case[from].element() }, from)?;
                    self.push_step(Step::Copy { from, to })?;
                    copy.insert(to);
                }
                *resource = copies[&(from, after)];
            }
            self.case.expectations.push(expectation);
        }
        for (_, (step, line)) in steps {
            self.case.steps.push(step);
            self.step_lines.push(line);
        }
        Ok(())
    }
}
