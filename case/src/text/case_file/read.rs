//! Reads a `.case` file: its header, modules, resources and expectations.

use std::{borrow::Cow, str::FromStr};

use rustc_hash::FxHashMap;

use super::{
    CASE_MAGIC, VERSION,
    values::{read_cells, read_data},
    words::{Result, Words},
};
use crate::{
    Case, Dimension, Expectation, Format, Image, Part, ResourceId, ResourceKind, Sampler, Scalar, limits,
    text::{TextError, assemble::assemble_part, excerpt},
};

pub(super) struct Reader<'t> {
    pub words: Words<'t>,
    pub case: Case,
    /// The position of each module, resource and pipeline, by what it is and its name.
    names: FxHashMap<(&'static str, Cow<'t, str>), usize>,
    /// The offset at which each part was declared, to give a failed check its line.
    pub offsets: Vec<(Part, usize)>,
    pub data_budget: usize,
    cell_budget: usize,
}

impl FromStr for Case {
    type Err = TextError;

    fn from_str(text: &str) -> Result<Self> {
        let text = text.trim_start_matches('\u{feff}');
        let mut reader = Reader {
            words: Words { text, start: 0, end: 0 },
            case: Case::default(),
            names: FxHashMap::default(),
            offsets: Vec::new(),
            data_budget: limits::RESOURCE_BYTES,
            cell_budget: limits::CELLS,
        };
        reader.header()?;
        while let Some((word, first)) = reader.words.next_anywhere() {
            if !first {
                return reader.words.error(format!("expected the end of the line, found {}", excerpt(word)));
            }
            reader.statement(word)?;
        }
        if let Err(invalid) = reader.case.check() {
            let offset = reader.offsets.iter().find(|(part, _)| *part == invalid.part).map_or(0, |&(_, at)| at);
            return Err(TextError::at(text, offset, invalid.problem));
        }
        Ok(reader.case)
    }
}

impl<'t> Reader<'t> {
    fn header(&mut self) -> Result<()> {
        if self.words.next_anywhere().is_none_or(|(word, _)| word != CASE_MAGIC) {
            return self.words.error(format!("a case starts with `{CASE_MAGIC} {VERSION}`"));
        }
        match self.words.parse("the format's version")? {
            1..=VERSION => Ok(()),
            newer => self.words.error(format!("this release reads format {VERSION}, not {newer}: update dissent")),
        }
    }

    fn statement(&mut self, keyword: &str) -> Result<()> {
        match keyword {
            "api" => self.case.api = self.words.parse("`vulkan` or `opencl`")?,
            "note" => self.case.notes.push(self.words.line()?),
            "require" => self.require()?,
            "module" => self.module()?,
            "buffer" | "image" | "sampler" => self.resource(keyword)?,
            "pipeline" => self.pipeline()?,
            "full-subgroups" | "specialize" | "varying" => self.pipeline_detail(keyword)?,
            "dispatch" | "draw" | "kernel" | "copy" => self.step(keyword)?,
            "bind" | "push" | "attach" | "arg" => self.step_detail(keyword)?,
            "expect" | "expect-not" | "expect-same" => self.expectation(keyword)?,
            _ => return self.words.error(format!("unknown statement {}", excerpt(keyword))),
        }
        Ok(())
    }

    pub fn declare(&mut self, what: &'static str, position: usize, part: Part) -> Result<Cow<'t, str>> {
        self.offsets.push((part, self.words.start));
        let name = self.words.string("a name")?;
        match self.names.insert((what, name.clone()), position) {
            Some(_) => self.words.error(format!("there is already a {what} named {}", excerpt(&name))),
            None => Ok(name),
        }
    }

    pub fn find(&mut self, what: &'static str) -> Result<usize> {
        let name = self.words.string(&format!("the name of a {what}"))?;
        let found = self.names.get(&(what, name.clone())).copied();
        found.map_or_else(|| self.words.error(format!("no {what} named {} is declared above", excerpt(&name))), Ok)
    }

    pub fn resource_id(&mut self) -> Result<ResourceId> {
        self.find("resource").map(ResourceId)
    }

    pub fn scalar(&mut self) -> Result<Scalar> {
        self.words.parse("a type such as `u32` or `f16`")
    }

    pub fn format(&mut self) -> Result<Format> {
        self.words.convert("a format such as `rgba-unorm8`", |word| {
            let (channels, encoding) = word.split_once('-')?;
            Some(Format::new(channels.parse().ok()?, encoding.parse().ok()?))
        })
    }

    fn require(&mut self) -> Result<()> {
        let what = |word| ["feature", "subgroup-size"].iter().position(|&known| known == word);
        let is_feature = self.words.convert("`feature` or `subgroup-size`", what)? == 0;
        let line_goes_on = |words: &Words| words.clone().next_anywhere().is_some_and(|(_, first)| !first);
        loop {
            if is_feature {
                self.case.requires.features.insert(self.words.string("a feature")?.into_owned());
            } else {
                self.case.requires.subgroup_sizes.insert(self.words.parse("a subgroup size")?);
            }
            if !line_goes_on(&self.words) {
                return Ok(());
            }
        }
    }

    fn module(&mut self) -> Result<()> {
        const END: &str = "end";
        let position = self.case.modules.len();
        self.declare("module", position, Part::Module(position))?;
        if self.words.text[self.words.end..].trim_start_matches([' ', '\t']).starts_with('#') {
            self.words.line()?;
        }
        let (module, end) = assemble_part(self.words.text, self.words.end, Some(END))?;
        let Some(end) = end else { return self.words.error("the module has no `end`") };
        self.words.end = end + END.len();
        self.case.modules.push(module);
        Ok(())
    }

    fn resource(&mut self, keyword: &str) -> Result<()> {
        let position = self.case.resources.len();
        let name = self.declare("resource", position, Part::Resource(position))?;
        let kind = match keyword {
            "buffer" => ResourceKind::Buffer { element: self.scalar()? },
            "image" => ResourceKind::Image(self.image()?),
            _ => ResourceKind::Sampler(self.sampler()?),
        };
        let has_data = keyword == "buffer" || keyword == "image" && self.words.accept("data");
        let id = self.case.add_resource(name, kind, Vec::new());
        if has_data {
            self.case[id].bytes = read_data(&mut self.words, self.case[id].element(), &mut self.data_budget)?;
        }
        Ok(())
    }

    fn image(&mut self) -> Result<Image> {
        let format = self.format()?;
        let (extent, axes) = self.words.triple("the image's size", 1)?;
        let dimension = Dimension::ALL[axes as usize - 1];
        let layers = self.words.option("layers")?;
        Ok(Image { dimension, format, extent, layers, levels: self.words.option("levels")?.unwrap_or(1) })
    }

    fn sampler(&mut self) -> Result<Sampler> {
        const FILTER: &str = "`nearest` or `linear`";
        const ADDRESSING: &str = "an addressing mode such as `repeat`";
        let (mut sampler, words) = (Sampler::default(), &mut self.words);
        while let Some(word) = words.next() {
            match word {
                "unnormalized" => sampler.normalized = false,
                "mag" => sampler.mag = words.parse(FILTER)?,
                "min" => sampler.min = words.parse(FILTER)?,
                "mipmap" => sampler.mipmap = words.parse(FILTER)?,
                "addressing" => sampler.addressing = [words.parse(ADDRESSING)?; 3],
                "addressing-v" => sampler.addressing[1] = words.parse(ADDRESSING)?,
                "addressing-w" => sampler.addressing[2] = words.parse(ADDRESSING)?,
                "border" => sampler.border = words.parse("a border such as `opaque-white`")?,
                "compare" => sampler.compare = Some(words.parse("a comparison such as `less`")?),
                "min-lod" => sampler.min_lod = words.parse("a level of detail")?,
                "max-lod" => sampler.max_lod = words.parse("a level of detail")?,
                _ => return words.error(format!("a sampler has no setting {}", excerpt(word))),
            }
        }
        Ok(sampler)
    }

    fn expectation(&mut self, keyword: &str) -> Result<()> {
        self.offsets.push((Part::Expectation(self.case.expectations.len()), self.words.start));
        let resource = self.resource_id()?;
        let expectation = if keyword == "expect-same" {
            Expectation::Same(resource, self.resource_id()?)
        } else {
            let (scalar, size) = (self.scalar()?, self.case[resource].bytes.len());
            let cells = read_cells(&mut self.words, scalar, size, &mut self.cell_budget)?;
            if keyword == "expect" {
                Expectation::Holds { resource, cells }
            } else {
                Expectation::Avoids { resource, cells }
            }
        };
        self.case.expectations.push(expectation);
        Ok(())
    }
}
