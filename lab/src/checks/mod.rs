//! Checks of dissent itself over generated cases. The `check` command runs them at length, and the tests briefly.

pub mod hostile;
pub mod liveness;
pub mod lowering;
pub mod modules;
pub mod planted;
pub mod soundness;

use std::{fs, ops::Range, path::PathBuf};

use anyhow::{Context, Result};
use dissent_case::{Allowed, Case, Device};
use dissent_generator::{Config, Profile};
use dissent_interpreter::{Options, Stop};
use dissent_targets::Validator;

/// The cases of a check.
#[derive(Clone, Debug, clap::Args)]
pub struct Cases {
    /// How many cases to generate
    #[arg(long = "cases", default_value_t = 2000)]
    pub count: u64,
    /// The first case's seed; the others follow it
    #[arg(long, default_value_t = 0)]
    pub seed: u64,
    #[arg(long, default_value_t)]
    pub profile: Profile,
    /// About how many instructions a case has
    #[arg(long)]
    pub size: Option<u32>,
    /// Where to save the cases that fail
    #[arg(long, value_name = "DIR")]
    pub out: Option<PathBuf>,
}

/// A generated case with the reference's answer.
struct Subject {
    seed: u64,
    case: Case,
    device: Device,
    allowed: Allowed,
}

/// What went wrong in one case.
#[derive(Debug)]
pub struct Failure {
    pub seed: u64,
    pub problem: String,
}

impl Cases {
    pub fn new(profile: Profile, count: u64) -> Self {
        Self { count, seed: 0, profile, size: None, out: None }
    }

    fn seeds(&self) -> Range<u64> {
        self.seed..self.seed.saturating_add(self.count)
    }

    fn generate(&self, seed: u64) -> Case {
        dissent_generator::from_seed(seed, &Config { profile: self.profile, size: self.size, ..Config::default() })
    }

    /// Records a failure, and saves the case beside what a rewrite made of it.
    fn failure(&self, seed: u64, problem: String, versions: &[(&str, &Case)]) -> Result<Failure> {
        if let Some(directory) = &self.out {
            fs::create_dir_all(directory).with_context(|| format!("cannot create {}", directory.display()))?;
            for (version, case) in versions {
                let path = directory.join(format!("{}-{seed}-{version}.case", self.profile));
                fs::write(&path, case.to_string()).with_context(|| format!("cannot write {}", path.display()))?;
            }
        }
        Ok(Failure { seed, problem })
    }

    /// The subject, or `None` after adding a failure: a generated case is always defined.
    fn judge(&self, seed: u64, case: Case, failures: &mut Vec<Failure>) -> Result<Option<Subject>> {
        let device = Device::universal(case.api);
        match reference(&case, &device) {
            Ok(allowed) => return Ok(Some(Subject { seed, case, device, allowed })),
            Err(stop) => failures.push(self.failure(seed, format!("as generated: {stop}"), &[("original", &case)])?),
        }
        Ok(None)
    }
}

impl Subject {
    /// Why a tool that gave `changed` for this case would be reported, if it would.
    fn objection(&self, changed: &Case) -> Option<String> {
        let verdict = dissent_campaign::refines((&self.case, &self.allowed), changed, &self.device);
        verdict.err().map(|mismatch| mismatch.to_string())
    }
}

fn reference(case: &Case, device: &Device) -> Result<Allowed, Stop> {
    dissent_interpreter::run(case, device, &Options::default())
}

/// What `spirv-val` has against a module of the case.
fn invalidity(validator: &Validator, case: &Case) -> Option<String> {
    let first = case.modules.iter().find_map(|module| validator.check(case, &module.to_bytes()).err());
    first.map(|invalid| format!("invalid output: {invalid}"))
}
