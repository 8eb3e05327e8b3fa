//! The LLVM JIT as a target.

use std::{collections::BTreeMap, path::Path};

use dissent_case::{Case, Device};
use dissent_llvm::{Error, Jit, Settings};

use crate::{
    Outcome,
    driver::{Run, Stop},
    worker::protocol::Offer,
};

pub fn offers(library: &Path) -> Result<Vec<Offer>, String> {
    let version = Jit::load(library).map_err(|error| error.to_string())?.version();
    let (settings, subgroup_sizes) = (BTreeMap::new(), Device::SUBGROUP_SIZES.into());
    Ok(vec![Offer { family: "llvm".into(), version, settings, device: Ok(None), is_cpu: true, subgroup_sizes }])
}

pub struct Compiler {
    jit: Jit,
    opt_level: u8,
    pass_limit: Option<usize>,
}

impl Compiler {
    pub fn open(library: &Path, opt_level: u8, pass_limit: Option<usize>) -> Result<Self, String> {
        Ok(Self { jit: Jit::load(library).map_err(|error| error.to_string())?, opt_level, pass_limit })
    }

    fn settings(&self, subgroup_size: u32) -> Settings {
        Settings { opt_level: self.opt_level, subgroup_size, pass_limit: self.pass_limit }
    }

    pub fn run(&self, case: &Case, subgroup_size: u32) -> Run<Outcome> {
        match self.jit.run(case, &self.settings(subgroup_size)) {
            Ok(outputs) => Ok(Outcome::Ran { outputs, subgroup_size: Some(subgroup_size) }),
            Err(Error::Rejected(message)) => Err(Stop::Rejected(message)),
            Err(error @ Error::Unsupported(_)) => Err(Stop::Unsupported(error.to_string())),
            Err(error) => Err(Stop::Failed(error.to_string())),
        }
    }

    pub fn first_skipped_pass(&self, case: &Case, subgroup_size: u32) -> Result<Option<String>, String> {
        self.jit.first_skipped_pass(case, &self.settings(subgroup_size)).map_err(|error| error.to_string())
    }
}
