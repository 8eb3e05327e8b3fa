//! Input past a stated limit is refused before it takes memory.

use dissent_case::{MAX_ID_BOUND, limits};
use dissent_formats::{Error, read_file};

use crate::support::{error, module, seed};

#[track_caller]
fn assert_past_limit(text: impl AsRef<[u8]>) {
    let refusal = error(text).to_string();
    assert!(refusal.contains("past the limit"), "{refusal}");
}

#[test]
fn a_huge_file_is_not_read() {
    let file = tempfile::NamedTempFile::new().unwrap();
    file.as_file().set_len(1 << 36).unwrap();
    assert!(matches!(read_file(file.path()), Err(Error::TooLarge)));
}

#[test]
fn the_id_bound_is_limited() {
    let past = MAX_ID_BOUND + 1;
    assert_past_limit([0x0723_0203, 0x1_0000, 0, past, 0].map(u32::to_le_bytes).as_flattened());
    assert_past_limit(format!("%{past} = OpTypeVoid"));
    assert_past_limit(seed("kernel.spt").replace("393230 16", &format!("393230 {past}")));
    assert_past_limit(format!("// Module Version 10000\n{past}: TypeVoid"));
}

#[test]
fn types_nest_to_the_limit_and_no_further() {
    let nested = |depth: u32| {
        let structs = (1..=depth).map(|inner| format!("%{} = OpTypeStruct %{inner}\n", inner + 1));
        format!("%1 = OpTypeBool\n{}", structs.collect::<String>())
    };
    assert_eq!(module(nested(limits::TYPE_DEPTH)).globals.len(), limits::TYPE_DEPTH as usize + 1);
    assert_past_limit(nested(limits::TYPE_DEPTH + 1));
}

#[test]
fn control_flow_and_calls_nest_to_a_limit() {
    let start = "%void = OpTypeVoid\n%fn = OpTypeFunction %void\n%bool = OpTypeBool\n%yes = OpConstantTrue %bool\n";
    let depth = limits::CONTROL_DEPTH + 1;
    let open = (0..depth)
        .map(|n| format!("%h{n} = OpLabel\nOpSelectionMerge %m{n} None\nOpBranchConditional %yes %h{} %m{n}\n", n + 1));
    let close = (0..depth).rev().map(|n| format!("%m{n} = OpLabel\nOpReturn\n"));
    let body: String = open.chain([format!("%h{depth} = OpLabel\nOpReturn\n")]).chain(close).collect();
    assert_past_limit(format!("{start}%f = OpFunction %void None %fn\n{body}OpFunctionEnd"));

    let function = |n: u32| {
        let call = if n == 0 { String::new() } else { format!("%c{n} = OpFunctionCall %void %f{}", n - 1) };
        format!("%f{n} = OpFunction %void None %fn\n%l{n} = OpLabel\n{call}\nOpReturn\nOpFunctionEnd\n")
    };
    assert_past_limit(format!("{start}{}", (0..=limits::CALL_DEPTH + 1).map(function).collect::<String>()));
}

#[test]
fn a_script_cannot_ask_for_more_than_the_limits() {
    for (line, huge) in [
        ("SIZE 80", "SIZE 4000000000"),
        ("FRAMEBUFFER_SIZE 4 2", "FRAMEBUFFER_SIZE 4000000000 4000000000"),
        ("RUN second 2 1 1", "RUN second 65535 65535 65535"),
        ("REPEAT 2", "REPEAT 65536"),
    ] {
        assert_past_limit(seed("commands.amber").replace(line, huge));
    }
    assert_past_limit(seed("every-statement.case").replace("0*8", "0*99999999999"));
    assert_past_limit(seed("every-statement.case").replace("compute 2", "compute 99999 99999"));
}
