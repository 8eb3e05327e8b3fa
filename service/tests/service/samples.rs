//! Reports to send.

use std::collections::BTreeMap;

use dissent_case::{
    Scalar, Verdict,
    report::{CampaignStatus, ComparedValue, Report, Repro, TargetBuild, TargetKind, TargetTally},
};
use dissent_service::{now, random_key};

/// Its family is its name up to a dash.
pub fn target(name: &str, version: &str) -> TargetBuild {
    TargetBuild {
        name: name.into(),
        kind: TargetKind::Vulkan,
        family: name.split('-').next().unwrap().into(),
        version: version.into(),
        build: format!("hash-{version}"),
        settings: BTreeMap::from([("subgroup size".into(), "8".into())]),
    }
}

/// A case that differs by `note`, whose `%50` is an `opcode`, with `padding` more instructions.
pub fn case(note: &str, opcode: &str, padding: usize) -> String {
    include_str!("../../../case/tests/case/add-one.case")
        .replace("Each of four", note)
        .replace("%sum", "%50")
        .replace("OpIAdd", opcode)
        .replace("OpReturn", &format!("{}OpReturn", "OpNop\n".repeat(padding)))
}

/// A wrong result with a repro, on `alpha` 1.
pub fn report(signature: &str) -> Report {
    let values = (0..4).map(|lane| ComparedValue {
        resource: "data".into(),
        offset: lane * 4,
        step: Some(0),
        invocation: Some(lane),
        scalar: Scalar::U32,
        allowed: (lane + 2).to_string(),
        actual: if lane == 2 { 77 } else { lane + 2 }.to_string(),
        wrong: lane == 2,
    });
    let case = case(&dissent_service::sha256(signature), "OpIAdd", 0);
    Report {
        key: random_key(),
        campaign: None,
        time: now(),
        target: target("alpha", "1"),
        verdict: Verdict::WrongResult,
        signature: signature.into(),
        title: format!("Title of {signature}"),
        hits: 1,
        repro: Some(Repro { case, reference: 1, culprit: Some(50), values: values.collect(), ..Repro::default() }),
        others: Vec::new(),
    }
}

pub fn repeat(signature: &str) -> Report {
    Report { repro: None, ..report(signature) }
}

pub fn with_case(signature: &str, case: String) -> Report {
    let mut report = report(signature);
    report.repro.as_mut().unwrap().case = case;
    report
}

/// Of a campaign on `alpha` 1 in which `runs` runs agreed.
pub fn status(key: &str, runs: u64) -> CampaignStatus {
    let tally = TargetTally {
        target: target("alpha", "1"),
        verdicts: BTreeMap::from([(Verdict::Agree, runs)]),
        opcodes: BTreeMap::from([("IAdd".into(), runs), ("GroupNonUniformBallot".into(), 1)]),
    };
    CampaignStatus {
        key: key.into(),
        host: "bench".into(),
        seed: u64::MAX,
        profile: "all".into(),
        started: now() - 60,
        updated: now(),
        finished: false,
        cases: runs,
        targets: vec![tally],
    }
}
