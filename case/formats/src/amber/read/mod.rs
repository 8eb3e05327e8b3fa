//! Reads a script, a command at a time, into a case.

mod buffer;
mod expect;
mod pipeline;
mod run;
mod sampler;
mod shader;
mod tokens;
mod types;
mod vertex;

use dissent_case::{Case, Part, Step, feature, limits, text::excerpt};
use rustc_hash::FxHashMap;
use tokens::Tokens;

use super::vocabulary::{RENAMED_FEATURES, value_of};
use crate::{Error, error::Result};

/// Things of one kind, by name and by position.
struct Table<'t, T> {
    items: Vec<T>,
    positions: FxHashMap<&'t str, usize>,
    what: &'static str,
}

impl<'t, T> Table<'t, T> {
    fn new(what: &'static str) -> Self {
        Self { items: Vec::new(), positions: FxHashMap::default(), what }
    }

    fn declare(&mut self, tokens: &Tokens, name: &'t str, item: T) -> Result<usize> {
        if self.positions.insert(name, self.items.len()).is_some() {
            return tokens.error(format!("there is already a {} named {}", self.what, excerpt(name)));
        }
        self.items.push(item);
        Ok(self.items.len() - 1)
    }

    /// The position of the thing that the next word names.
    fn find(&self, tokens: &mut Tokens) -> Result<usize> {
        let name = tokens.name()?;
        let found = self.positions.get(name).copied();
        found.map_or_else(|| tokens.error(format!("no {} named {} is declared above", self.what, excerpt(name))), Ok)
    }
}

struct Script<'t> {
    tokens: Tokens<'t>,
    case: Case,
    files: Table<'t, (&'t str, usize)>,
    shaders: Table<'t, shader::Shader<'t>>,
    structs: FxHashMap<&'t str, [Option<types::DataType>; 2]>,
    buffers: Table<'t, buffer::Buffer<'t>>,
    samplers: Table<'t, sampler::Declared<'t>>,
    pipelines: Table<'t, pipeline::Declared<'t>>,
    /// The line of each of the case's steps.
    step_lines: Vec<usize>,
    claims: Vec<expect::Claim>,
    bytes_left: usize,
    cells_left: usize,
}

pub fn read(text: &str) -> Result<Case> {
    let mut script = Script {
        tokens: Tokens::new(text),
        case: Case::default(),
        files: Table::new("virtual file"),
        shaders: Table::new("shader"),
        structs: FxHashMap::default(),
        buffers: Table::new("buffer"),
        samplers: Table::new("sampler"),
        pipelines: Table::new("pipeline"),
        step_lines: Vec::new(),
        claims: Vec::new(),
        bytes_left: limits::RESOURCE_BYTES,
        cells_left: limits::CELLS,
    };
    while let Some(keyword) = script.tokens.next_anywhere() {
        script.declaration(keyword)?;
        script.tokens.end_of_command()?;
    }
    script.place_claims()?;
    match script.case.check() {
        Ok(()) => Ok(script.case),
        Err(invalid) => Err(match invalid.part {
            Part::Step(step) => Error::at(script.step_lines[step], invalid.problem),
            _ => invalid.into(),
        }),
    }
}

impl Script<'_> {
    fn declaration(&mut self, keyword: &str) -> Result {
        match keyword {
            "DEVICE_FEATURE" | "DEVICE_PROPERTY" => {
                let name = self.tokens.name()?;
                let unprefixed = name.rsplit_once('.').map_or(name, |(_, name)| name);
                self.case.requires.features.insert(value_of(RENAMED_FEATURES, name).unwrap_or(unprefixed).to_owned());
                Ok(())
            }
            // The modules say what they need of an extension. Only this one changes what they mean.
            "DEVICE_EXTENSION" => {
                let is_meaningful = self.tokens.name()? == "VK_KHR_maintenance8";
                self.case.requires.features.extend(is_meaningful.then(|| feature::MAINTENANCE_8.to_owned()));
                Ok(())
            }
            // These set up Amber itself.
            "INSTANCE_EXTENSION" => self.tokens.name().map(drop),
            "SET" => {
                self.tokens.keyword("ENGINE_DATA")?;
                self.tokens.name().and_then(|_| self.tokens.count()).map(drop)
            }
            "VIRTUAL_FILE" => {
                let (path, source) = (self.tokens.name()?, self.tokens.source()?);
                self.files.declare(&self.tokens, path, source).map(drop)
            }
            "SHADER" => self.shader(),
            "STRUCT" => self.structure(),
            "BUFFER" | "IMAGE" => self.buffer(),
            "SAMPLER" => self.sampler(),
            "PIPELINE" | "DERIVE_PIPELINE" => self.pipeline(keyword),
            "REPEAT" => self.repeat(),
            "ACCELERATION_STRUCTURE" | "DEBUG" => self.tokens.unsupported(keyword),
            _ => self.command(keyword),
        }
    }

    /// What may also stand in a `REPEAT`.
    fn command(&mut self, keyword: &str) -> Result {
        match keyword {
            "RUN" => self.run(),
            "CLEAR" => self.clear(),
            "CLEAR_COLOR" | "CLEAR_DEPTH" | "CLEAR_STENCIL" => self.clear_value(keyword),
            "COPY" => self.copy(),
            "EXPECT" => self.expect(),
            _ => self.tokens.expected("a command", keyword),
        }
    }

    fn repeat(&mut self) -> Result {
        let count = self.tokens.count()? as usize;
        if !(1..=limits::STEPS).contains(&count) {
            return self.tokens.error(format!("REPEAT takes a count from 1 to {}", limits::STEPS));
        }
        let body = self.tokens;
        for _ in 0..count {
            self.tokens = body;
            while let Some(keyword) = self.tokens.next_in("REPEAT")? {
                self.command(keyword)?;
                self.tokens.end_of_command()?;
            }
            // Each round reads the body again, so its length counts against a limit too.
            self.spend_bytes(body.remaining() - self.tokens.remaining())?;
        }
        Ok(())
    }

    fn push_step(&mut self, step: Step) -> Result {
        if self.case.steps.len() == limits::STEPS {
            return self.tokens.error(format!("the steps are past the limit of {}", limits::STEPS));
        }
        self.case.steps.push(step);
        self.step_lines.push(self.tokens.line());
        Ok(())
    }

    /// Called before the memory is taken.
    fn spend_bytes(&mut self, bytes: usize) -> Result {
        let Some(left) = self.bytes_left.checked_sub(bytes) else {
            return self.tokens.error(format!("the data is past the limit of {} MiB", limits::RESOURCE_BYTES >> 20));
        };
        self.bytes_left = left;
        Ok(())
    }

    fn spend_cells(&mut self, cells: usize) -> Result {
        let Some(left) = self.cells_left.checked_sub(cells) else {
            return self.tokens.error(format!("the values are past the limit of {}", limits::CELLS));
        };
        self.cells_left = left;
        Ok(())
    }
}
