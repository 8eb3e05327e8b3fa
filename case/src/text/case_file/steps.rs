//! Reads the pipelines and steps of a `.case` file.

use super::{
    read::Reader,
    values::{parse_value, read_data},
    words::Result,
};
use crate::{
    Argument, Binding, BufferView, Descriptor, Inputs, ModuleId, NdRange, Part, Pipeline, PipelineId, Rect, Scalar,
    Specialization, Step, Varying, text::excerpt,
};

impl Reader<'_> {
    pub(super) fn pipeline(&mut self) -> Result<()> {
        let position = self.case.pipelines.len();
        self.declare("pipeline", position, Part::Pipeline(position))?;
        let module = ModuleId(self.find("module")?);
        let entry = self.words.string("the name of an entry point")?;
        self.case.pipelines.push(Pipeline::new(module, entry));
        Ok(())
    }

    pub(super) fn pipeline_detail(&mut self, keyword: &str) -> Result<()> {
        let Some(mut pipeline) = self.case.pipelines.pop() else {
            return self.words.error(format!("`{keyword}` must follow a `pipeline`"));
        };
        match keyword {
            "full-subgroups" => pipeline.full_subgroups = true,
            "specialize" => {
                let (spec_id, scalar) = (self.words.parse("a SpecId")?, self.scalar()?);
                pipeline.specialization.push(Specialization { spec_id, scalar, bits: self.value(scalar)? });
            }
            _ => pipeline.varyings.push(self.varying()?),
        }
        self.case.pipelines.push(pipeline);
        Ok(())
    }

    fn value(&mut self, scalar: Scalar) -> Result<u64> {
        self.words.convert(&format!("a value of type {scalar}"), |word| parse_value(scalar, word))
    }

    /// Values up to the word `stop`, or to the end of the statement.
    fn values(&mut self, scalar: Scalar, stop: &str) -> Result<Vec<u64>> {
        let mut values = Vec::new();
        while self.words.clone().next().is_some_and(|word| word != stop) {
            values.push(self.value(scalar)?);
        }
        Ok(values)
    }

    fn varying(&mut self) -> Result<Varying> {
        let (location, scalar) = (self.words.parse("a location")?, self.scalar()?);
        let origin = self.values(scalar, "dx")?;
        let mut slope = |keyword, stop| {
            self.words.accept(keyword);
            Ok(self.values(Scalar::F32, stop)?.into_iter().map(|bits| f32::from_bits(bits as u32)).collect())
        };
        let slopes: [Vec<f32>; 2] = [slope("dx", "dy")?, slope("dy", "")?];
        Ok(Varying { location, scalar, origin, slopes: Some(slopes).filter(|slopes| *slopes != [[], []]) })
    }

    pub(super) fn step(&mut self, keyword: &str) -> Result<()> {
        self.offsets.push((Part::Step(self.case.steps.len()), self.words.start));
        if keyword == "copy" {
            let (from, to) = (self.resource_id()?, self.resource_id()?);
            self.case.steps.push(Step::Copy { from, to });
            return Ok(());
        }
        let (pipeline, inputs) = (PipelineId(self.find("pipeline")?), Inputs::default());
        let step = match keyword {
            "dispatch" => Step::Dispatch { pipeline, inputs, groups: self.words.triple("a workgroup count", 1)?.0 },
            "draw" => {
                let mut number = || self.words.parse("the rectangle's x, y, width and height");
                let rect = Rect { x: number()?, y: number()?, width: number()?, height: number()? };
                Step::Draw { pipeline, inputs, attachments: Vec::new(), rect }
            }
            _ => Step::Kernel { pipeline, args: Vec::new(), range: self.range()? },
        };
        self.case.steps.push(step);
        Ok(())
    }

    fn range(&mut self) -> Result<NdRange> {
        let mut sizes = |keyword: &str| {
            self.words.convert(&format!("`{keyword}`"), |word| (word == keyword).then_some(()))?;
            self.words.triple("a size", 1)
        };
        let ((global, dimensions), (local, _)) = (sizes("global")?, sizes("local")?);
        let offset = if self.words.accept("offset") { self.words.triple("an offset", 0)?.0 } else { [0; 3] };
        Ok(NdRange { dimensions, global, local, offset })
    }

    pub(super) fn step_detail(&mut self, keyword: &str) -> Result<()> {
        let mut step = self.case.steps.pop();
        match (keyword, &mut step) {
            ("bind", Some(Step::Dispatch { inputs, .. } | Step::Draw { inputs, .. })) => {
                inputs.bindings.push(self.binding()?);
            }
            ("push", Some(Step::Dispatch { inputs, .. } | Step::Draw { inputs, .. })) => {
                inputs.push_constants.extend(self.typed_data()?);
            }
            ("attach", Some(Step::Draw { attachments, .. })) => attachments.push(self.resource_id()?),
            ("arg", Some(Step::Kernel { args, .. })) => args.push(self.argument()?),
            _ => return self.words.error(format!("`{keyword}` does not follow a step that takes it")),
        }
        self.case.steps.extend(step);
        Ok(())
    }

    fn typed_data(&mut self) -> Result<Vec<u8>> {
        let scalar = self.scalar()?;
        read_data(&mut self.words, scalar, &mut self.data_budget)
    }

    fn argument(&mut self) -> Result<Argument> {
        match self.words.next() {
            Some("resource") => self.resource_id().map(Argument::Resource),
            Some("value") => self.typed_data().map(Argument::Value),
            Some("local") => self.words.parse("a size in bytes").map(Argument::Local),
            _ => self.words.error("an argument is a `resource`, a `value` or `local`"),
        }
    }

    fn binding(&mut self) -> Result<Binding> {
        let (set, binding) = (self.words.parse("a descriptor set")?, self.words.parse("a binding")?);
        let element = self.words.option("element")?.unwrap_or(0);
        let descriptor = match self.words.convert("a kind of descriptor", Some)? {
            "storage" => Descriptor::Storage(self.view()?),
            "uniform" => Descriptor::Uniform(self.view()?),
            "storage-texels" => Descriptor::StorageTexels(self.resource_id()?, self.format()?),
            "uniform-texels" => Descriptor::UniformTexels(self.resource_id()?, self.format()?),
            "storage-image" => Descriptor::StorageImage(self.resource_id()?),
            "sampled-image" => Descriptor::SampledImage(self.resource_id()?),
            "sampler" => Descriptor::Sampler(self.resource_id()?),
            "combined" => Descriptor::Combined { image: self.resource_id()?, sampler: self.resource_id()? },
            other => return self.words.error(format!("unknown kind of descriptor {}", excerpt(other))),
        };
        Ok(Binding { set, binding, element, descriptor })
    }

    fn view(&mut self) -> Result<BufferView> {
        let buffer = self.resource_id()?;
        Ok(BufferView { buffer, offset: self.words.option("offset")?.unwrap_or(0), size: self.words.option("size")? })
    }
}
