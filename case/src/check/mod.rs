//! Whether a case hangs together: its handles, its sizes and the limits. Validating its modules is `spirv-val`'s job.

pub mod limits;
mod module;
mod step;

use rustc_hash::FxHashSet;

use crate::{Allow, Case, Cell, Expectation, Image, Resource, ResourceId, ResourceKind, text::excerpt};

/// A part of a case, by its position.
#[derive(Clone, Copy, Debug, PartialEq, Eq, strum::Display)]
pub enum Part {
    #[strum(to_string = "module {0}")]
    Module(usize),
    #[strum(to_string = "resource {0}")]
    Resource(usize),
    #[strum(to_string = "pipeline {0}")]
    Pipeline(usize),
    #[strum(to_string = "step {0}")]
    Step(usize),
    #[strum(to_string = "expectation {0}")]
    Expectation(usize),
}

#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[error("{part}: {problem}")]
pub struct Invalid {
    pub part: Part,
    pub problem: String,
}

type Checked<T = ()> = Result<T, String>;

macro_rules! ensure {
    ($holds:expr, $($problem:tt)*) => {
        let holds: bool = $holds;
        if !holds {
            return Err(format!($($problem)*));
        }
    };
}
use ensure;

fn each<'c, T>(
    items: &'c [T],
    part: fn(usize) -> Part,
    mut check: impl FnMut(&'c T) -> Checked,
) -> Result<(), Invalid> {
    let mut items = items.iter().enumerate();
    items.try_for_each(|(position, item)| check(item).map_err(|problem| Invalid { part: part(position), problem }))
}

impl Case {
    /// After this, every handle is in range and of the right kind, every size fits, each step suits its entry point
    /// and the API, and nothing is past the [`limits`].
    pub fn check(&self) -> Result<(), Invalid> {
        each(&self.modules, Part::Module, crate::Module::check)?;
        let (mut names, mut bytes) = (FxHashSet::default(), 0);
        each(&self.resources, Part::Resource, |resource| {
            ensure!(names.insert(&resource.name), "two resources are named {}", excerpt(&resource.name));
            bytes += resource.bytes.len();
            let limit = limits::RESOURCE_BYTES;
            ensure!(bytes <= limit, "the resources are past the limit of {} MiB", limit >> 20);
            check_resource(resource)
        })?;
        let mut stages = Vec::new();
        let indices: Vec<_> = self.modules.iter().map(|_| std::cell::OnceCell::new()).collect();
        each(&self.pipelines, Part::Pipeline, |pipeline| {
            step::stage(self, &indices, pipeline).map(|stage| stages.push(stage))
        })?;
        if self.steps.len() > limits::STEPS {
            let problem = format!("the steps are past the limit of {}", limits::STEPS);
            return Err(Invalid { part: Part::Step(limits::STEPS), problem });
        }
        each(&self.steps, Part::Step, |item| step::check(self, &stages, item))?;
        each(&self.expectations, Part::Expectation, |expectation| check_expectation(self, expectation))
    }
}

fn resource(case: &Case, id: ResourceId) -> Checked<&Resource> {
    case.resources.get(id.0).ok_or_else(|| format!("there is no resource {}", id.0))
}

/// Two buffers or images that hold as many bytes.
fn check_same_size(case: &Case, a: ResourceId, b: ResourceId) -> Checked {
    let (a, b) = (resource(case, a)?, resource(case, b)?);
    ensure!(a.sampler().or(b.sampler()).is_none(), "a sampler has no content");
    ensure!(a.bytes.len() == b.bytes.len(), "{} and {} differ in size", excerpt(&a.name), excerpt(&b.name));
    Ok(())
}

fn check_resource(resource: &Resource) -> Checked {
    let (name, size) = (excerpt(&resource.name), resource.bytes.len());
    ensure!(
        !resource.name.is_empty() && !resource.name.contains(char::is_whitespace),
        "the name {name} is not one word"
    );
    match &resource.kind {
        ResourceKind::Buffer { .. } => {
            ensure!(size > 0, "the buffer {name} is empty");
        }
        ResourceKind::Image(image) => {
            check_image(image).map_err(|problem| format!("the image {name} {problem}"))?;
            ensure!(
                size == image.byte_size(),
                "the image {name} needs {} bytes of data, not {size}",
                image.byte_size()
            );
        }
        ResourceKind::Sampler(sampler) => {
            ensure!(size == 0, "the sampler {name} has data");
            ensure!(sampler.min_lod <= sampler.max_lod, "the sampler {name} has its min-lod above its max-lod");
        }
    }
    Ok(())
}

fn check_image(image: &Image) -> Checked {
    ensure!(!image.extent.contains(&0) && image.layers != Some(0), "has no texels");
    ensure!(image.extent[image.dimension.axes()..].iter().all(|&size| size == 1), "has a size past its dimension");
    ensure!(image.dimension.axes() < 3 || image.layers.is_none(), "is 3D, and cannot have layers");
    let most = image.extent.iter().map(|size| size.ilog2() + 1).max().unwrap_or(1);
    ensure!((1..=most).contains(&image.levels), "can have 1 to {most} levels, not {}", image.levels);
    Ok(())
}

fn check_expectation(case: &Case, expectation: &Expectation) -> Checked {
    match expectation {
        Expectation::Same(a, b) => check_same_size(case, *a, *b),
        Expectation::Holds { resource: id, cells } | Expectation::Avoids { resource: id, cells } => {
            let size = resource(case, *id)?.bytes.len();
            cells.iter().try_for_each(|cell| check_cell(cell, size))
        }
    }
}

fn check_cell(cell: &Cell, size: usize) -> Checked {
    ensure!(cell.bytes().end <= size, "the value at byte {} lies past the resource's {size} bytes", cell.offset);
    let suits = match cell.allow {
        Allow::Exact(bits) => bits <= u64::MAX >> (64 - 8 * cell.scalar.bytes()),
        Allow::Range { low, high, .. } => cell.scalar.is_float() && !low.is_nan() && !high.is_nan(),
        Allow::Between { .. } => !cell.scalar.is_float(),
        Allow::Unsettled | Allow::Poison => true,
    };
    ensure!(suits, "the value at byte {} is none of type {}", cell.offset, cell.scalar);
    Ok(())
}
