//! Draws: quads of fragments, their inputs, and the attachments that take their outputs.

use dissent_case::{
    Id, Image, Rect, ResourceId, Scalar, Varying,
    spirv::{BuiltIn, StorageClass},
};

use super::Runner;
use crate::{
    Result,
    decode::{Global, Leaf, Source, relax},
    float::{FIXED_FUNCTION_ERROR, Real, interpolate},
    image::write_attachment,
    machine::Machine,
    memory::{Invocation, Region},
    stop::Fault,
    subgroup::Seating,
    value::{Address, Value},
};

const QUADS_IN_BATCH: usize = 16;

/// Where a draw's outputs of one location go.
struct Attachment {
    region: u32,
    image: Image,
}

impl Runner<'_> {
    pub(super) fn draw(&mut self, images: &[ResourceId], rect: &Rect) -> Result<()> {
        let mut attachments = Vec::new();
        for &id in images {
            let region = self.m.memory.add_region(Region::empty(StorageClass::Image));
            attachments.extend(self.bind_resource(region, id).image.map(|image| Attachment { region, image }));
        }
        self.m.memory.begin_step(self.number);
        let (right, bottom) = (rect.x.saturating_add(rect.width), rect.y.saturating_add(rect.height));
        let extent =
            attachments.first().map_or([right, bottom], |first| [first.image.extent[0], first.image.extent[1]]);
        let rows = (rect.y & !1..bottom).step_by(2).filter(|_| rect.width > 0 && rect.height > 0);
        let mut quads = rows.flat_map(|y| (rect.x & !1..right).step_by(2).map(move |x| [x, y]));
        let mut seated = 0;
        loop {
            let batch = quads.by_ref().take(QUADS_IN_BATCH);
            let pixels: Vec<[u32; 2]> =
                batch.flat_map(|[x, y]| [[x, y], [x + 1, y], [x, y + 1], [x + 1, y + 1]]).collect();
            if pixels.is_empty() {
                return Ok(());
            }
            if std::mem::replace(&mut seated, pixels.len()) != pixels.len() {
                let mut seating = Seating::consecutive([pixels.len() as u32, 1, 1], 4)?;
                seating.size = self.device.subgroup_size;
                self.seat(seating)?;
            }
            self.begin_batch(pixels.iter().map(|&[x, y]| {
                let is_covered = (rect.x..right).contains(&x) && (rect.y..bottom).contains(&y);
                let number = if is_covered { (y - rect.y) * rect.width + (x - rect.x) } else { 0 };
                Invocation { number, is_helper: !is_covered }
            }))?;
            self.m.helper_flags.clear();
            for global in &self.program.globals {
                self.set_input(global, &pixels, extent)?;
            }
            self.program.entry.run(self.m)?;
            self.write_outputs(&attachments, &pixels)?;
        }
    }

    fn set_input(&mut self, global: &Global, pixels: &[[u32; 2]], extent: [u32; 2]) -> Result<()> {
        match &global.source {
            Source::BuiltIn(built_in, leaves) if self.is_input(global) => {
                if *built_in == BuiltIn::HelperInvocation {
                    self.m.helper_flags.push(global.region);
                }
                for (lane, &pixel) in pixels.iter().enumerate() {
                    let values = built_in_value(*built_in, pixel, self.m.memory.invocations[lane].is_helper)?;
                    self.preset(global.region, leaves, lane, values)?;
                }
            }
            &Source::Interface { is_output: false, location, component, is_flat, ref leaves } => {
                let scalar = leaves.first().map_or(Scalar::Bool, |leaf| leaf.scalar);
                let Some(varying) = self.varying(location, scalar, is_flat) else { return Ok(()) };
                let first = component as usize / scalar.bytes().div_ceil(4);
                for (lane, pixel) in pixels.iter().enumerate() {
                    let value = |position| interpolate(&varying, first + position, pixel.map(i64::from), extent);
                    self.preset(global.region, leaves, lane, (0..leaves.len()).map(value))?;
                }
            }
            _ => {}
        }
        Ok(())
    }

    fn is_input(&self, global: &Global) -> bool {
        self.program.regions[global.region as usize].class == StorageClass::Input
    }

    /// `None` leaves the input undefined.
    fn varying(&self, location: u32, scalar: Scalar, is_flat: bool) -> Option<Varying> {
        let varying = self.case[self.pipeline].varyings.iter().find(|varying| varying.location == location)?;
        let matches = varying.scalar.width() == scalar.width() && varying.scalar.is_float() == scalar.is_float();
        // A flat input with slopes takes the value of whichever vertex provokes. A level one is still interpolated.
        let level = (!is_flat && scalar.is_float()).then(Default::default);
        (matches && !(is_flat && varying.slopes.is_some()))
            .then(|| Varying { slopes: varying.slopes.clone().or(level), ..varying.clone() })
    }

    fn write_outputs(&mut self, attachments: &[Attachment], pixels: &[[u32; 2]]) -> Result<()> {
        let mut covered: Vec<usize> = self.m.active.iter().map(|&lane| lane.into()).collect();
        covered.retain(|&lane| !self.m.memory.invocations[lane].is_helper);
        for global in self.program.globals.iter().filter(|global| !self.is_input(global)) {
            if let Source::BuiltIn(BuiltIn::SampleMask, leaves) = &global.source
                && let Some(leaf) = leaves.first()
            {
                let mask = |lane| self.m.output(global.region, leaf, lane)?.decided("the sample mask");
                let masks = covered.iter().map(|&lane| Ok((lane, mask(lane)?))).collect::<Result<Vec<_>>>()?;
                covered = masks.into_iter().filter(|(_, mask)| mask & 1 == 1).map(|(lane, _)| lane).collect();
            }
        }
        for (number, attachment) in (0..).zip(attachments) {
            let (mut channels, mut variable) = ([None; 4], Id::NONE);
            for global in &self.program.globals {
                if let Source::Interface { is_output: true, location, component, leaves, .. } = &global.source
                    && *location == number
                {
                    let parts = channels.iter_mut().skip(*component as usize).zip(leaves);
                    parts.for_each(|(channel, leaf)| *channel = Some((global.region, leaf)));
                    variable = global.id;
                }
            }
            let scalar = channels
                .iter()
                .flatten()
                .next()
                .map_or(attachment.image.format.encoding.sampled(), |(_, leaf)| leaf.scalar);
            let stored = self.program.last_stores.get(&variable).copied().unwrap_or_default();
            for &lane in &covered {
                let mut texel = [Value::Poison; 4];
                for (value, channel) in texel.iter_mut().zip(channels) {
                    *value = channel.map_or(Ok(Value::Poison), |(region, leaf)| self.m.output(region, leaf, lane))?;
                }
                let image = Value::start_of(attachment.region);
                let written = write_attachment(self.m, image, pixels[lane], texel, scalar, lane, stored);
                written.map_err(|fault| self.m.blame(lane, fault))?;
            }
        }
        Ok(())
    }
}

fn built_in_value(built_in: BuiltIn, [x, y]: [u32; 2], is_helper: bool) -> Result<[Value; 4]> {
    let float = |number: f64| Value::Exact(Scalar::F32.nearest(number));
    Ok(match built_in {
        BuiltIn::FragCoord => {
            let w = Real::point(1.0).widened(FIXED_FUNCTION_ERROR);
            [float(f64::from(x) + 0.5), float(f64::from(y) + 0.5), Value::Real(Real::ZERO), Value::Real(w)]
        }
        BuiltIn::SamplePosition => [float(0.5); 4],
        BuiltIn::FrontFacing => [Value::from_bool(true); 4],
        BuiltIn::HelperInvocation => [Value::from_bool(is_helper); 4],
        BuiltIn::SampleMask => [if is_helper { Value::Unsettled } else { Value::Exact(1) }; 4],
        BuiltIn::SampleId | BuiltIn::PrimitiveId | BuiltIn::ViewIndex | BuiltIn::DeviceIndex => [Value::Exact(0); 4],
        BuiltIn::PointCoord | BuiltIn::Layer | BuiltIn::ViewportIndex => [Value::Poison; 4],
        BuiltIn::SubgroupSize
        | BuiltIn::SubgroupLocalInvocationId
        | BuiltIn::SubgroupEqMask
        | BuiltIn::SubgroupGeMask
        | BuiltIn::SubgroupGtMask
        | BuiltIn::SubgroupLeMask
        | BuiltIn::SubgroupLtMask => [Value::Unsettled; 4],
        _ => return Err(Fault::unsupported(format!("the built-in {built_in:?}"))),
    })
}

impl Machine {
    fn output(&self, region: u32, leaf: &Leaf, lane: usize) -> Result<Value> {
        let value = self.memory.peek(Address { region, offset: leaf.offset as i32 }, leaf.scalar, lane)?;
        Ok(if leaf.is_relaxed { relax(leaf.scalar, value) } else { value })
    }

    /// From now on the fragment has no effect on memory or attachments.
    pub fn demote(&mut self, lane: usize) -> Result<()> {
        self.memory.invocations[lane].is_helper = true;
        let set = |&region| self.memory.preset(Address { region, offset: 0 }, Scalar::Bool, lane, Value::Exact(1));
        self.helper_flags.iter().try_for_each(set)
    }
}
