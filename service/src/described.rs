//! The OpenAPI schemas of the types in [`dissent_case::report`], which stay free of the service's dependencies.
//! The compiler holds each list of fields and variants to its original.
#![expect(dead_code, reason = "only their schemas are used")]

use std::collections::BTreeMap;

use dissent_case::report;
use utoipa::ToSchema;

macro_rules! structs {
    ($($name:ident { $($(#[$note:meta])* $field:ident: [$($type:tt)*],)* })*) => {$(
        #[derive(ToSchema)]
        pub struct $name { $($(#[$note])* $field: $($type)*,)* }

        const _: fn(report::$name) = |report::$name { $($field: _),* }| {};
    )*};
}

macro_rules! enums {
    ($($name:ident in $case:literal { $($variant:ident),* })*) => {$(
        #[derive(ToSchema)]
        #[schema(rename_all = $case)]
        pub enum $name { $($variant),* }

        const _: fn(report::$name) = |($(report::$name::$variant)|*)| {};
    )*};
}

enums! {
    Verdict in "kebab-case" { Agree, WrongResult, Crash, Timeout, Rejected, InvalidOutput, Flaky, Unsupported, Undefined }
    TargetKind in "lowercase" { Interpreter, Llvm, Vulkan, OpenCl, Tool }
}

structs! {
    TargetBuild {
        name: [String],
        kind: [TargetKind],
        /// Targets of one family share bugs.
        family: [String],
        version: [String],
        /// A hash of the library or program.
        build: [String],
        settings: [BTreeMap<String, String>],
    }
    Report {
        /// Unique; best of the form `STREAM.N`, with one random stream and a counter.
        key: [String],
        /// The key of the campaign that found it.
        campaign: [Option<String>],
        time: [i64],
        target: [TargetBuild],
        verdict: [Verdict],
        /// Within a family, reports with equal signatures are one bug.
        signature: [String],
        title: [String],
        hits: [u32],
        repro: [Option<Repro>],
        /// Pairs of another target and the repro's verdict there.
        #[schema(required = false)]
        others: [Vec<(TargetBuild, Verdict)>],
    }
    Repro {
        /// A `.case` file with the allowed outputs as its expectations.
        case: [String],
        instructions: [u32],
        /// The version of the reference that judged it.
        reference: [u32],
        /// The id of the first instruction that goes wrong.
        culprit: [Option<u32>],
        pass: [Option<String>],
        values: [Vec<ComparedValue>],
        /// The final bytes of each image that differs.
        images: [BTreeMap<String, Vec<u16>>],
        backtrace: [Vec<String>],
        log: [String],
        caveats: [Vec<String>],
    }
    ComparedValue {
        resource: [String],
        offset: [u32],
        step: [Option<u32>],
        invocation: [Option<u32>],
        #[schema(rename = "type")]
        scalar: [String],
        allowed: [String],
        actual: [String],
        wrong: [bool],
    }
    CampaignStatus {
        key: [String],
        host: [String],
        seed: [u64],
        profile: [String],
        started: [i64],
        updated: [i64],
        finished: [bool],
        cases: [u64],
        targets: [Vec<TargetTally>],
    }
    TargetTally {
        target: [TargetBuild],
        verdicts: [BTreeMap<Verdict, u64>],
        opcodes: [BTreeMap<String, u64>],
    }
    KnownBug {
        id: [i64],
        family: [String],
        verdict: [Verdict],
        title: [String],
        signatures: [Vec<String>],
        repro: [Repro],
    }
}
