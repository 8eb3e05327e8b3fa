//! Turns arbitrary bytes into a valid, defined case.
//!
//! A [`plan`] fixes what a case may use. The [`builder`] then draws rows from the tables of each [`family`], keeps
//! what is statically known of each [`value`], and folds whatever nothing used into a [`checksum`].

mod builder;
mod checksum;
mod constants;
mod dice;
mod family;
mod floats;
mod guards;
mod interface;
mod layout;
mod place;
mod plan;
mod pool;
mod requirements;
mod sample;
mod types;
mod value;

use arbitrary::Unstructured;
use dissent_case::{Api, Atom, Case, Device};

use crate::{builder::Builder, dice::Dice, plan::Plan};

/// What a case is mostly made of.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash, strum::Display, strum::EnumString, strum::VariantArray)]
#[strum(serialize_all = "lowercase")]
pub enum Profile {
    /// Each case takes one of the other profiles.
    #[default]
    All,
    Compute,
    Swizzle,
    Subgroup,
    Gather,
    OpenCl,
}

impl Profile {
    pub const ALL: &[Self] = <Self as strum::VariantArray>::VARIANTS;

    /// Whether the profile has cases for that API.
    pub fn suits(self, api: Api) -> bool {
        self == Self::All || (self == Self::OpenCl) == (api == Api::OpenCl)
    }
}

#[derive(Clone, Default)]
pub struct Config<'a> {
    pub profile: Profile,
    /// About how many instructions a case has. By default most have a few hundred to 2,000, and some are tiny.
    pub size: Option<u32>,
    /// Narrows cases to this device. Its API overrules a profile that does not suit it.
    pub device: Option<&'a Device>,
    /// Kept out of a case wherever it can do without them.
    pub avoid: &'a [Atom],
}

/// The case that `bytes` describe. It ends where they run out.
pub fn generate(bytes: &mut Unstructured, config: &Config) -> Case {
    let mut dice = Dice::reading(bytes.peek_bytes(bytes.len()).unwrap_or_default());
    let case = build(&mut dice, config);
    let used = bytes.len() - dice.unread();
    bytes.bytes(used).expect("no more bytes were read than there are");
    case
}

/// The case that an endless stream of bytes from `seed` describes.
pub fn from_seed(seed: u64, config: &Config) -> Case {
    build(&mut Dice::seeded(seed), config)
}

fn build<'a>(dice: &mut Dice<'a>, config: &Config<'a>) -> Case {
    let plan = Plan::draw(dice, config);
    let mut builder = Builder::new(dice.clone(), plan, config.avoid);
    family::program(&mut builder);
    let data = builder.dice.fork();
    *dice = builder.dice.clone();
    builder.into_case(data)
}
