//! Planted compiler bugs, to measure what dissent finds.
//!
//! Each models a kind of bug that compilers have had, and knows nothing of our generator. What it outputs is valid.

mod composite;
mod control;
mod float;
mod image;
mod integer;
mod memory;
mod opencl;
mod subgroup;

use std::sync::LazyLock;

use dissent_case::{Api, Index, Module};

use crate::pass::{Pass, api_of};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Effect {
    Miscompiles,
    /// A tool with this fault aborts on a module that triggers it.
    Crashes,
    /// A tool with this fault never ends on a module that triggers it.
    Hangs,
}

#[derive(Clone, Copy)]
pub struct Fault {
    pub name: &'static str,
    /// It leaves modules of the other API alone.
    pub api: Api,
    /// It needs a chain of instructions, an edge constant or a shape of control flow; one opcode is not enough.
    pub needs_shape: bool,
    pub effect: Effect,
    /// The kind of bug, with the public report where one is its model.
    pub models: &'static str,
    pass: Pass,
}

pub static FAULTS: LazyLock<Vec<Fault>> = LazyLock::new(|| {
    let families = [integer::FAULTS, float::FAULTS, composite::FAULTS, memory::FAULTS, control::FAULTS];
    [&families[..], &[subgroup::FAULTS, image::FAULTS, opencl::FAULTS]].concat().concat()
});

pub fn fault(name: &str) -> Option<&'static Fault> {
    FAULTS.iter().find(|fault| fault.name == name)
}

impl Fault {
    /// Says whether the module triggers the fault. One that miscompiles also changes it.
    pub fn apply(&self, module: &mut Module) -> bool {
        let planted = self.plant(&Index::new(module));
        planted.map(|planted| *module = planted).is_some()
    }

    /// [`Self::apply`] for an indexed module, which many faults can share.
    pub fn plant(&self, index: &Index) -> Option<Module> {
        let changed = (api_of(index.module) == self.api).then(|| self.pass.run(index))??;
        Some(if self.effect == Effect::Miscompiles { changed } else { index.module.clone() })
    }

    const fn opencl(self) -> Self {
        Self { api: Api::OpenCl, ..self }
    }

    /// The pass only marks the trigger, by changing the module in any way.
    const fn instead(self, effect: Effect) -> Self {
        Self { effect, ..self }
    }
}

/// A fault that one instruction with ordinary operands shows.
const fn plain(name: &'static str, models: &'static str, pass: Pass) -> Fault {
    Fault { name, api: Api::Vulkan, needs_shape: false, effect: Effect::Miscompiles, models, pass }
}

const fn shaped(name: &'static str, models: &'static str, pass: Pass) -> Fault {
    Fault { needs_shape: true, ..plain(name, models, pass) }
}
