//! Asks a `spirv-opt` what it cannot parse, so that an old one gets cases that it understands.

use std::{
    collections::BTreeSet,
    fs,
    path::Path,
    process::{Command, Stdio},
};

use dissent_case::{Capability, Inst, Module, Op, Version, feature, spirv::ExecutionMode, vulkan};

/// Execution modes that came without a capability, each with its feature and its extension.
const MODES: &[(ExecutionMode, [&str; 2])] = &[
    (ExecutionMode::MaximallyReconvergesKHR, [feature::MAXIMAL_RECONVERGENCE, "SPV_KHR_maximal_reconvergence"]),
    (
        ExecutionMode::SubgroupUniformControlFlowKHR,
        [feature::SUBGROUP_UNIFORM_CONTROL_FLOW, "SPV_KHR_subgroup_uniform_control_flow"],
    ),
];

/// Names as in [`dissent_case::Device::except`]. It is shown a module that has everything, and names one thing a time.
pub fn unknown_to(program: &Path) -> BTreeSet<String> {
    let mut module = Module::new(Version(1, 0));
    module.bound = 2;
    module.capabilities =
        vulkan::CAPABILITIES.iter().map(|row| Inst::effect(Op::Capability, &[row.0 as u32])).collect();
    module.execution_modes = MODES.iter().map(|row| Inst::effect(Op::ExecutionMode, &[1, row.0 as u32])).collect();
    let mut unknown = BTreeSet::new();
    while let Some(number) = refused_operand(program, &module) {
        let is_refused = |inst: &Inst| inst.args.last() == Some(&number);
        if let Some(at) = module.capabilities.iter().position(is_refused) {
            module.capabilities.remove(at);
            unknown.extend(Capability::from_u32(number).map(|capability| capability.name().to_owned()));
        } else if let Some(at) = module.execution_modes.iter().position(is_refused) {
            module.execution_modes.remove(at);
            unknown.extend(MODES.iter().filter(|row| row.0 as u32 == number).flat_map(|row| row.1).map(str::to_owned));
        } else {
            break;
        }
    }
    unknown
}

/// From `error: line 3: Invalid capability operand: 4543`.
fn refused_operand(program: &Path, module: &Module) -> Option<u32> {
    let file = tempfile::NamedTempFile::new().ok()?;
    fs::write(&file, module.to_bytes()).ok()?;
    let mut command = Command::new(program);
    let output = command
        .arg("--skip-validation")
        .arg(file.path())
        .args(["-o", "/dev/null"])
        .stdin(Stdio::null())
        .output()
        .ok()?;
    String::from_utf8_lossy(&output.stderr).split_once(" operand: ")?.1.split_whitespace().next()?.parse().ok()
}
