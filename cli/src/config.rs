//! `dissent.toml`.

use std::{fs, path::Path};

use anyhow::{Context, Result};
use dissent_targets::Spec;
use serde::Deserialize;

const DEFAULT_PATH: &str = "dissent.toml";

#[derive(Default, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Config {
    #[serde(default, rename = "target")]
    pub targets: Vec<Spec>,
}

impl Config {
    pub fn load(given: Option<&Path>) -> Result<Self> {
        let Some(path) = given.or(Some(Path::new(DEFAULT_PATH)).filter(|path| path.exists())) else {
            return Ok(Self::default());
        };
        let text = fs::read_to_string(path).with_context(|| format!("cannot read {}", path.display()))?;
        let mut config: Self = toml::from_str(&text).with_context(|| path.display().to_string())?;
        let path = std::path::absolute(path)?;
        config.targets.iter_mut().for_each(|spec| spec.resolve_paths(path.parent().unwrap_or(&path)));
        Ok(config)
    }
}
