//! `SAMPLER`.

use dissent_case::{Addressing, Comparison, ResourceId, ResourceKind, Sampler};

use super::Script;
use crate::{
    amber::vocabulary::{ADDRESSING, BORDERS, COMPARISONS, FILTERS, value_of},
    error::Result,
};

pub struct Declared<'t> {
    name: &'t str,
    settings: Sampler,
    resource: Option<ResourceId>,
}

impl Script<'_> {
    pub(super) fn sampler(&mut self) -> Result {
        let tokens = &mut self.tokens;
        let name = tokens.name()?;
        let mut settings = Sampler { addressing: [Addressing::Repeat; 3], max_lod: 1.0, ..Sampler::default() };
        let (mut compares, mut comparison) = (false, Comparison::Never);
        while let Some(word) = tokens.next() {
            match word {
                "MAG_FILTER" => settings.mag = tokens.named(FILTERS)?,
                "MIN_FILTER" => settings.min = tokens.named(FILTERS)?,
                "ADDRESS_MODE_U" => settings.addressing[0] = tokens.named(ADDRESSING)?,
                "ADDRESS_MODE_V" => settings.addressing[1] = tokens.named(ADDRESSING)?,
                "ADDRESS_MODE_W" => settings.addressing[2] = tokens.named(ADDRESSING)?,
                "BORDER_COLOR" => {
                    settings.border = tokens.convert("a border such as `float_opaque_white`", |word| {
                        value_of(BORDERS, word.strip_prefix("float_").or_else(|| word.strip_prefix("int_"))?)
                    })?;
                }
                "MIN_LOD" => settings.min_lod = tokens.float()? as f32,
                "MAX_LOD" => settings.max_lod = tokens.float()? as f32,
                "NORMALIZED_COORDS" | "UNNORMALIZED_COORDS" => settings.normalized = word.starts_with('N'),
                "COMPARE" => compares = tokens.switch()?,
                "COMPARE_OP" => comparison = tokens.named(COMPARISONS)?,
                _ => return tokens.expected("a setting of a sampler", word),
            }
        }
        settings.compare = compares.then_some(comparison);
        if !settings.normalized {
            (settings.min_lod, settings.max_lod) = (0.0, 0.0);
        }
        self.samplers.declare(tokens, name, Declared { name, settings, resource: None }).map(drop)
    }

    pub(super) fn sampler_resource(&mut self, position: usize) -> ResourceId {
        let Declared { name, settings, resource } = &mut self.samplers.items[position];
        // Amber lets a sampler and a buffer share a name.
        let suffix = if self.buffers.positions.contains_key(name) { "#sampler" } else { "" };
        let kind = ResourceKind::Sampler(*settings);
        *resource.get_or_insert_with(|| self.case.add_resource(format!("{name}{suffix}"), kind, Vec::new()))
    }
}
