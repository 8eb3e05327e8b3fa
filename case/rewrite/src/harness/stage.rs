//! The inputs and attachments of a fragment shader.

use std::collections::BTreeMap;

use dissent_case::{
    Channels, Dimension, Format, Id, Image, Index, ResourceId, Scalar, Type, Varying,
    spirv::{Decoration, StorageClass},
};

use super::{
    Error, Harness,
    data::wide_format,
    survey::{PIXELS, Role, Survey},
};

const MAX_LOCATIONS: u32 = 64;

/// What a stage variable puts at one location.
#[derive(Clone, Copy)]
struct Slot {
    variable: Id,
    scalar: Scalar,
    components: u32,
    is_flat: bool,
}

impl Harness {
    pub(super) fn varyings(&mut self, survey: &Survey) -> Result<Vec<Varying>, Error> {
        let slots = slots(survey, StorageClass::Input)?.into_iter();
        Ok(slots.map(|(location, slot)| self.varying(location, slot, survey.role(slot.variable))).collect())
    }

    /// As a texture coordinate, x and y step by two texels a pixel and stay a quarter of a texel from both the edges
    /// and the centres of texels. That settles nearest filtering and every kind of gather.
    fn varying(&mut self, location: u32, Slot { scalar, components, is_flat, .. }: Slot, role: Role) -> Varying {
        let mut start = |component| match component {
            _ if !scalar.is_float() => self.draw(scalar, role),
            0 | 1 => scalar.nearest(f64::from(2 * self.rng.u8(..4) + 1) / f64::from(8 * PIXELS)),
            _ => scalar.nearest(f64::from(self.rng.u8(..3)) / 2.0 + 17.0 / f64::from(8 * PIXELS)),
        };
        let origin = (0..components).map(&mut start).collect();
        let slopes = [0, 1].map(|axis| (0..components).map(|component| f32::from(component == axis)).collect());
        Varying { location, scalar, origin, slopes: (scalar.is_float() && !is_flat).then_some(slopes) }
    }

    /// One for each location up to the last output's; a draw needs at least one.
    pub(super) fn attachments(&mut self, survey: &Survey) -> Result<Vec<ResourceId>, Error> {
        let slots = slots(survey, StorageClass::Output)?;
        let last = slots.keys().last().copied().unwrap_or(0);
        let attachment = |location| {
            let slot = slots.get(&location);
            let (scalar, components) = slot.map_or((Scalar::F32, 1), |slot| (slot.scalar, slot.components));
            let channels = [Channels::R, Channels::Rg].get(components as usize - 1).copied().unwrap_or(Channels::Rgba);
            let format = Format { channels, ..wide_format(scalar) };
            let image =
                Image { dimension: Dimension::D2, format, extent: [PIXELS, PIXELS, 1], layers: None, levels: 1 };
            let name =
                slot.and_then(|slot| survey.name(slot.variable)).unwrap_or_else(|| format!("location{location}"));
            self.image(&name, image, Role::Data)
        };
        Ok((0..=last).map(attachment).collect())
    }
}

fn slots(survey: &Survey, class: StorageClass) -> Result<BTreeMap<u32, Slot>, Error> {
    let index = survey.index;
    let listed = index.module.entries().flat_map(|entry| entry.interface).map(|&id| Id(id));
    let mut slots = BTreeMap::new();
    for variable in listed.chain(survey.variables().map(|(inst, ..)| inst.id)) {
        let Some((_, ty)) = index.pointer(variable).filter(|(its, _)| *its == class) else { continue };
        let is_builtin = index.is_decorated(variable, Decoration::BuiltIn)
            || index.member_decoration(ty, 0, Decoration::BuiltIn).is_some();
        let mut walk = Walk {
            index,
            slots: &mut slots,
            variable,
            location: index.decoration_word(variable, Decoration::Location).unwrap_or(0),
        };
        let component = index.decoration_word(variable, Decoration::Component).unwrap_or(0);
        if !is_builtin && walk.visit(ty, component, index.is_decorated(variable, Decoration::Flat)).is_none() {
            return Err(Error::NoInput { id: variable, what: "a stage variable that is not made of a few numbers" });
        }
    }
    Ok(slots)
}

/// Hands out locations as the Vulkan specification's "Location Assignment" does.
struct Walk<'a> {
    index: &'a Index<'a>,
    slots: &'a mut BTreeMap<u32, Slot>,
    variable: Id,
    location: u32,
}

impl Walk<'_> {
    fn visit(&mut self, ty: Id, component: u32, is_flat: bool) -> Option<()> {
        let index = self.index;
        if let Some((scalar, count)) = index.shape(ty) {
            let components = count.checked_add(component / (1 + u32::from(scalar.width() == 64)))?;
            if self.location >= MAX_LOCATIONS || !(1..=4).contains(&components) || scalar == Scalar::Bool {
                return None;
            }
            let slot = self.slots.entry(self.location).or_insert(Slot {
                variable: self.variable,
                scalar,
                components,
                is_flat,
            });
            slot.components = slot.components.max(components);
            self.location += (count * scalar.width()).div_ceil(128);
            return Some(());
        }
        (0..index.member_count(ty).filter(|&count| count <= MAX_LOCATIONS)?).try_for_each(|member| {
            let is_struct = matches!(index.ty(ty), Type::Struct { .. });
            let own = |decoration| index.member_decoration(ty, member, decoration).filter(|_| is_struct);
            let word = |decoration| own(decoration)?.first().copied();
            self.location = word(Decoration::Location).unwrap_or(self.location);
            self.visit(
                index.member(ty, member)?,
                word(Decoration::Component).unwrap_or(component),
                is_flat || own(Decoration::Flat).is_some(),
            )
        })
    }
}
