//! Passes over the resources: shorter buffers, smaller images, plainer samplers, and zeros for what does not matter.

use dissent_case::{Case, Image, Resource, ResourceId, ResourceKind, Sampler, Step};

use crate::search::Search;

pub fn shrink(search: &mut Search) {
    search.attempt_change(|case| {
        for step in &mut case.steps {
            if let Step::Draw { attachments, .. } = step {
                attachments.truncate(1);
            }
        }
    });
    for resource in (0..search.best().case.resources.len()).map(ResourceId) {
        match search.best().case[resource].kind {
            ResourceKind::Buffer { .. } => truncate(search, resource),
            ResourceKind::Image(_) => crop(search, resource),
            ResourceKind::Sampler(sampler) => plain_sampler(search, resource, sampler),
        }
        if !search.best().case[resource].name.starts_with("result") {
            zero(search, resource);
        }
    }
}

/// Finds the shortest defined length with the interpreter alone, and asks the predicate once.
fn truncate(search: &mut Search, resource: ResourceId) {
    let best = search.best();
    let cut = |units: usize| {
        let mut case = best.case.clone();
        case[resource].bytes.truncate(units * 16);
        case
    };
    let lengths: Vec<usize> = (1..best.case[resource].bytes.len().div_ceil(16)).collect();
    let defined = |case: Case| case.check().is_ok() && search.interpret(&case).is_some();
    if let Some(&units) = lengths.get(lengths.partition_point(|&units| !defined(cut(units)))) {
        search.attempt(cut(units));
    }
}

fn crop(search: &mut Search, resource: ResourceId) {
    let smaller: [fn(&mut Image); 5] = [
        |image| image.levels = 1,
        |image| image.layers = image.layers.map(|layers| layers.div_ceil(2)),
        |image| image.extent[2] = image.extent[2].div_ceil(2),
        |image| image.extent[1] = image.extent[1].div_ceil(2),
        |image| image.extent[0] = image.extent[0].div_ceil(2),
    ];
    for change in smaller {
        while search.attempt_change(|case| reshape(&mut case[resource], change)) {}
    }
}

/// Changes an image's shape, keeping each texel that is still inside it.
fn reshape(resource: &mut Resource, change: fn(&mut Image)) {
    let ResourceKind::Image(image) = &mut resource.kind else { return };
    let old = *image;
    change(image);
    image.levels = image.levels.min(image.extent.into_iter().max().unwrap_or(1).ilog2() + 1);
    let mut bytes = Vec::new();
    for level in 0..image.levels {
        let ([width, height, depth], [old_width, old_height, old_depth]) =
            (image.level_extent(level), old.level_extent(level));
        for (layer, z, y) in (0..image.layers.unwrap_or(1))
            .flat_map(|l| (0..depth).flat_map(move |z| (0..height).map(move |y| (l, z, y))))
        {
            let row = (((layer * old_depth + z) * old_height + y) * old_width) as usize;
            let texel = old.format.texel_bytes();
            bytes.extend_from_slice(&resource.bytes[old.level_offset(level) + row * texel..][..width as usize * texel]);
        }
    }
    resource.bytes = bytes;
}

fn plain_sampler(search: &mut Search, resource: ResourceId, sampler: Sampler) {
    let plain = Sampler { normalized: sampler.normalized, compare: sampler.compare, ..Sampler::default() };
    if sampler != plain && sampler.normalized {
        let mut case = search.best().case.clone();
        case[resource].kind = ResourceKind::Sampler(plain);
        search.adopt(case);
    }
}

/// Zeroes the bytes that do not change what is allowed, which the interpreter finds; then asks the predicate once.
fn zero(search: &mut Search, resource: ResourceId) {
    let mut case = search.best().case.clone();
    let allowed = search.interpret(&case);
    let size = case[resource].bytes.len();
    let mut chunk = size.next_power_of_two();
    // Finer than this costs more interpreter runs than a reader gains.
    while chunk >= (size / 64).max(4) && !search.stopped() {
        for start in (0..size).step_by(chunk) {
            let part = start..size.min(start + chunk);
            let saved = case[resource].bytes[part.clone()].to_vec();
            case[resource].bytes[part.clone()].fill(0);
            if saved.iter().any(|&byte| byte != 0) && search.interpret(&case) != allowed {
                case[resource].bytes[part].copy_from_slice(&saved);
            }
        }
        chunk /= 2;
    }
    search.attempt(case);
}
