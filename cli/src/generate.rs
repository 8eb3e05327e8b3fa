//! `dissent generate`, and the options that say which cases are generated.

use std::{fs, path::PathBuf};

use anyhow::{Context, Result};
use clap::builder::{PossibleValuesParser, TypedValueParser};
use dissent_campaign::{Subject, case_seed};
use dissent_case::Api;
use dissent_generator::{Profile, from_seed};
use rayon::prelude::*;

use crate::{
    Status,
    config::Config,
    files::{self, Format},
    select::TargetArgs,
};

/// The reference and the drivers take seconds over a module of this size.
const MAX_SIZE: i64 = 100_000;

#[derive(clap::Args, Clone, Copy, Default)]
pub struct Shape {
    /// What cases are mostly made of
    #[arg(long, default_value = "all", value_name = "P", value_parser = profiles())]
    pub profile: Profile,
    /// About how many instructions a case has [default: from a few to 2,000]
    #[arg(long, value_name = "INSTRUCTIONS", value_parser = clap::value_parser!(u32).range(1..=MAX_SIZE))]
    pub size: Option<u32>,
}

#[derive(clap::Args)]
#[command(mut_arg("patterns", |arg| arg.help("Use only what this target supports [default: every feature]")))]
pub struct Args {
    /// The same seed gives the same cases
    #[arg(long, default_value_t = 0, value_name = "N")]
    seed: u64,
    #[arg(long, default_value_t = 1, value_name = "K")]
    count: u64,
    #[command(flatten)]
    shape: Shape,
    #[arg(long, default_value = "case")]
    format: Format,
    /// The folder for the files, which are named SEED-NUMBER
    #[arg(short, long, value_name = "DIR")]
    out: PathBuf,
    #[command(flatten)]
    targets: TargetArgs,
}

fn profiles() -> impl TypedValueParser<Value = Profile> {
    PossibleValuesParser::new(Profile::ALL.iter().map(ToString::to_string)).try_map(|name| name.parse::<Profile>())
}

pub fn main(args: &Args, config: &Config) -> Result<Status> {
    let Shape { profile, size } = args.shape;
    let subject = args.targets.single(config)?.map_or(Subject::Reference, |judge| judge.subject().clone());
    let fits = |api: &Api| profile.suits(*api) && (args.format != Format::Amber || *api == Api::Vulkan);
    let devices: Vec<_> =
        [Api::Vulkan, Api::OpenCl].into_iter().filter(fits).filter_map(|api| subject.device(api)).collect();
    let first =
        *devices.first().with_context(|| format!("this target and format take no case of profile `{profile}`"))?;
    let is_unbounded = first.universal && (devices.len() > 1 || profile != Profile::All);
    fs::create_dir_all(&args.out).with_context(|| format!("cannot create {}", args.out.display()))?;
    (0..args.count).into_par_iter().try_for_each(|number| {
        let config = dissent_generator::Config { profile, size, device: (!is_unbounded).then_some(first), avoid: &[] };
        let case = from_seed(case_seed(args.seed, number), &config);
        let path = args.out.join(format!("{}-{number:06}.{}", args.seed, args.format.extension()));
        files::save(&path, &args.format.case(&case).with_context(|| path.display().to_string())?)
    })?;
    Ok(Status::Clean)
}
