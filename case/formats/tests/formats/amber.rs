//! AmberScript: what each command means, and what the writer makes of a case.

use dissent_case::{Allow, Case, Expectation, Rect, Scalar, Step};
use dissent_formats::write_amber;

use crate::support::{case, error, holds, seed};

/// The bytes of the buffer `b`.
fn bytes(declaration: &str) -> Vec<u8> {
    case(format!("#!amber\n{declaration}\nEXPECT b EQ_BUFFER b")).resources.remove(0).bytes
}

fn words(declaration: &str) -> Vec<u64> {
    bytes(declaration).chunks(4).map(|word| Scalar::U32.read(word)).collect()
}

#[test]
fn data_is_laid_out_by_the_std430_and_std140_rules() {
    assert_eq!(words("BUFFER b DATA_TYPE vec3<uint32> DATA 1 2 3 4 5 6 END"), [1, 2, 3, 0, 4, 5, 6, 0]);
    assert_eq!(words("BUFFER b DATA_TYPE uint32 STD140 DATA 1 2 END"), [1, 2]);
    assert_eq!(words("BUFFER b DATA_TYPE uint32[] STD140 DATA 1 2 END"), [1, 0, 0, 0, 2, 0, 0, 0]);
    assert_eq!(words("BUFFER b DATA_TYPE mat2x2<int32> STD140 DATA 1 2 3 4 END"), [1, 2, 0, 0, 3, 4, 0, 0]);
    assert_eq!(words("BUFFER b DATA_TYPE mat3x2<int32> DATA 1 2 3 4 5 6 END"), [1, 2, 3, 4, 5, 6]);
    let structs = "STRUCT inner\n int32 a\nEND\nSTRUCT outer\n vec3<int32> b\n int32 c\n inner d\n int32[2] e\nEND\n";
    let data = "DATA 1 2 3 4 5 6 7 END";
    assert_eq!(words(&format!("{structs}BUFFER b DATA_TYPE outer {data}")), [1, 2, 3, 4, 5, 6, 7, 0]);
    assert_eq!(
        words(&format!("{structs}BUFFER b DATA_TYPE outer STD140 {data}")),
        [1, 2, 3, 4, 5, 0, 0, 0, 6, 0, 0, 0, 7, 0, 0, 0]
    );
}

#[test]
fn numbers_are_stored_as_amber_stores_them() {
    assert_eq!(bytes("BUFFER b DATA_TYPE uint8 DATA -1 0x101 END"), [255, 1]);
    assert_eq!(bytes("BUFFER b DATA_TYPE int8 SIZE 3 SERIES_FROM 1 INC_BY -2"), [1, 255, 253]);
    assert_eq!(bytes("BUFFER b DATA_TYPE float16 DATA 1.0009 -2 END"), [0, 0x3c, 0, 0xc0]);
    assert_eq!(words("BUFFER b DATA_TYPE float DATA 0x2 END"), [0x4000_0000]);
    assert_eq!(bytes("BUFFER b DATA_TYPE A8B8G8R8_UINT_PACK32 DATA 0x04030201 END"), [1, 2, 3, 4]);
    assert_eq!(bytes("BUFFER b DATA_TYPE R8G8B8_SNORM SIZE 2 FILL -1"), [255; 6]);
}

#[test]
fn each_comparator_admits_what_it_should() {
    let passes = |ty: &str, value: &str, claim: &str| {
        holds(&case(format!("#!amber\nBUFFER b DATA_TYPE {ty} DATA {value} END\nEXPECT b IDX 0 {claim}")))
    };
    for ty in ["int8", "uint64", "float", "float16", "double"] {
        for (comparator, outcomes) in [
            ("EQ", "-+-"),
            ("NE", "+-+"),
            ("LT", "--+"),
            ("LE", "-++"),
            ("GT", "+--"),
            ("GE", "++-"),
            ("TOLERANCE 1 EQ", "+++"),
            ("TOLERANCE 21% EQ", "-++"),
        ] {
            for (number, outcome) in [4, 5, 6].into_iter().zip(outcomes.chars()) {
                assert_eq!(
                    passes(ty, "5", &format!("{comparator} {number}")),
                    outcome == '+',
                    "{ty}: 5 {comparator} {number}"
                );
            }
        }
    }
    assert!(
        passes("uint64", "0xffffffffffffffff", "GT 7")
            && passes("float", "nan", "EQ nan")
            && !passes("float", "1", "EQ nan")
    );
}

#[test]
fn the_seed_script_holds_and_says_what_it_should() {
    let script = case(seed("commands.amber"));
    assert!(holds(&script));
    assert_eq!(script.requires.features.iter().collect::<Vec<_>>(), ["shaderInt8"]);
    let constant = script.pipelines[0].specialization[0];
    assert_eq!((constant.scalar, constant.bits, script.pipelines[0].full_subgroups), (Scalar::Bool, 1, true));
    let varying = &script.pipelines[2].varyings[0];
    assert_eq!(varying.origin, [0.0, 0.0, 0.5, 1.0].map(|value| Scalar::F32.nearest(value)));
    assert_eq!(varying.slopes, Some([vec![1.0, 0.0, 0.0, 0.0], vec![0.0, 1.0, 0.0, 0.0]]));
    assert!(!holds(&case(seed("commands.amber").replace("EQ_RGBA 96 64", "EQ_RGBA 64 96"))));
}

#[test]
fn an_expectation_speaks_of_its_place_in_the_script() {
    let script = |first: u32, second: u32| {
        let buffers = "BUFFER a DATA_TYPE uint32 DATA 1 END\nBUFFER b DATA_TYPE uint32 DATA 2 END";
        case(format!("#!amber\n{buffers}\nEXPECT b IDX 0 EQ {first}\nCOPY a TO b\nEXPECT b IDX 0 EQ {second}"))
    };
    assert!(holds(&script(2, 1)) && !holds(&script(1, 1)) && !holds(&script(2, 2)));
}

#[test]
fn a_rectangle_is_placed_by_the_viewport_and_clipped() {
    let rect = |viewport: &str, drawn: &str| {
        let script = seed("commands.amber")
            .replace("SIZE 4 2", &format!("SIZE 4 2\n{viewport}"))
            .replace("POS 0 0 SIZE 2 2", drawn);
        case(script).steps.iter().find_map(|step| if let Step::Draw { rect, .. } = step { Some(*rect) } else { None })
    };
    assert_eq!(rect("", "POS 3 1 SIZE 9 9"), Some(Rect { x: 3, y: 1, width: 1, height: 1 }));
    assert_eq!(
        rect("VIEWPORT 1.0 0.0 SIZE 2.0 1.0", "POS 0 0 SIZE 4 2"),
        Some(Rect { x: 1, y: 0, width: 2, height: 1 })
    );
    assert_eq!(rect("", "POS 4 0 SIZE 2 2"), None);
}

#[test]
fn what_a_case_cannot_hold_is_unsupported_and_a_mistake_is_not() {
    for (line, changed, is_unsupported) in [
        ("  FRAMEBUFFER_SIZE 4 2", "  DEPTH TEST on END", true),
        ("RUN paint DRAW_RECT POS 0 0 SIZE 2 2", "RUN paint DRAW_ARRAY AS TRIANGLE_LIST", true),
        ("BUFFER kept FORMAT R8G8B8A8_UNORM", "BUFFER kept FORMAT R8G8B8A8_UNORM FILE PNG kept.png", true),
        ("RUN second 2 1 1", "RUN third 2 1 1", false),
        ("EXPECT series IDX 0 GT -3", "EXPECT series IDX 320 GT -3", false),
        ("%bool = OpTypeBool", "%bool = OpTypeBoolean", false),
    ] {
        let script = seed("commands.amber");
        let (refusal, number) =
            (error(script.replace(line, changed)), script.lines().position(|found| found == line).unwrap() + 1);
        assert!(refusal.to_string().starts_with(&format!("line {number}: ")), "{changed}: {refusal}");
        assert_eq!(refusal.is_unsupported(), is_unsupported, "{refusal}");
    }
    assert!(
        error(seed("commands.amber").replace("%2 = OpLoad %vec4 %in", "%2 = OpCopyObject %vec4 %halves"))
            .is_unsupported()
    );
}

fn rewritten(text: &str) -> Case {
    case(write_amber(&case(text)).unwrap())
}

#[test]
fn a_written_script_holds_like_its_case() {
    assert!(holds(&rewritten(&seed("commands.amber"))));
    assert!(!holds(&rewritten(&seed("commands.amber").replace("EQ 1 4", "EQ 1 5"))));
}

#[test]
fn a_written_range_admits_the_same_values() {
    for (scalar, low, high) in [
        ("f32", 0.1, 0.3),
        ("f32", 1.0, 1.000_000_2),
        ("f16", -0.5, 3.0),
        ("f64", 1e-300, 1e300),
        ("f32", 2.0, f64::INFINITY),
    ] {
        let ty: Scalar = scalar.parse().unwrap();
        let (low, high) = (ty.nearest(low), ty.nearest(high));
        let claim = format!("{}..{}", ty.show(low), ty.show(high));
        let original = Allow::Range { low: ty.to_f64(low), high: ty.to_f64(high), nan: false };
        let script = rewritten(&format!("dissent-case 1\nbuffer b {scalar} 0 0\nexpect b {scalar} {claim} any"));
        let cells = script
            .expectations
            .iter()
            .flat_map(|item| if let Expectation::Holds { cells, .. } = item { &cells[..] } else { &[] });
        assert!(cells.clone().all(|cell| cell.offset == 0));
        for bits in [low - 1, low, low + 1, high - 1, high, high + 1] {
            assert_eq!(
                cells.clone().all(|cell| cell.allow.admits(ty, bits)),
                original.admits(ty, bits),
                "{claim}: {bits:#x}"
            );
        }
    }
}

#[test]
fn a_buffer_of_mixed_types_is_checked_in_each() {
    let text =
        |data: &str| format!("dissent-case 1\nbuffer b {data}\nexpect b f32 1.0..2.0 u16 7 poison f32 0x7fc00001");
    assert!(holds(&rewritten(&text("f32 1.5 u16 7 9 u32 0x7fc00001"))));
    for wrong in
        ["f32 2.5 u16 7 9 u32 0x7fc00001", "f32 1.5 u16 263 9 u32 0x7fc00001", "f32 1.5 u16 7 9 u32 0x7fc00000"]
    {
        assert!(!holds(&rewritten(&text(wrong))), "{wrong}");
    }
}

#[test]
fn users_text_stays_text_in_a_script() {
    let mut original = case(
        include_str!("../../../tests/case/add-one.case")
            .replace("OpDecorate %index", "OpName %sum \"a\nEND\nBLEND\"\nOpDecorate %index"),
    );
    original.notes = vec!["one\nRUN away\\\rEXPECT less".to_owned()];
    original.resources[0].name = "END#".to_owned();
    let script = write_amber(&original).unwrap();
    let source = script.split_once("SPIRV-ASM").unwrap().1.split_once("END").unwrap().0;
    assert!(source.ends_with("OpFunctionEnd\n"), "Amber would end the shader early: {source}");
    let read = case(script);
    assert_eq!(
        (&read.modules, &read.steps, &read.expectations),
        (&original.modules, &original.steps, &original.expectations)
    );
}
