//! Assembly: literals, ids, and what comes back from the disassembler.

use dissent_case::{Id, Inst, Op, Version, assemble, disassemble, literal};

fn constant(ty: &str, value: &str) -> Option<u64> {
    let module = assemble(&format!("%t = {ty}\n%c = OpConstant %t {value}")).ok()?;
    Some(literal(&module.globals[1].args))
}

#[test]
fn literals_have_the_words_that_the_specification_asks() {
    for (ty, value, words) in [
        ("OpTypeInt 8 1", "-1", Some(0xffff_ffff)),
        ("OpTypeInt 16 1", "0x8000", Some(0xffff_8000)),
        ("OpTypeInt 16 0", "65535", Some(0xffff)),
        ("OpTypeInt 16 0", "65536", None),
        ("OpTypeInt 32 0", "-1", None),
        ("OpTypeInt 64 1", "-9223372036854775808", Some(1 << 63)),
        ("OpTypeFloat 16", "0x1p+16", Some(0x7c00)),
        ("OpTypeFloat 16", "0x1p-24", Some(1)),
        ("OpTypeFloat 32", "-0", Some(0x8000_0000)),
        ("OpTypeFloat 32", "0x1.8p+128", Some(0x7fc0_0000)),
        ("OpTypeFloat 32", "1e39", None),
        ("OpTypeFloat 64", "0.1", Some(0.1f64.to_bits())),
    ] {
        assert_eq!(constant(ty, value), words, "{ty} {value}");
    }
}

#[test]
fn every_half_comes_back() {
    let mut module = assemble("%1 = OpTypeFloat 16").unwrap();
    module.globals.extend((0..=0xffff).map(|bits| Inst::new(Op::Constant, Id(1), Id(bits + 2), &[bits])));
    module.bound = 0x1_0002;
    assert!(assemble(&disassemble(&module)).unwrap() == module);
}

#[test]
fn numbers_are_kept_and_names_fill_the_gaps() {
    let module = assemble("%a = OpTypeVoid\n%1 = OpTypeBool\n%b = OpTypeSampler ; %9\n%c = OpTypeEvent").unwrap();
    assert_eq!(Vec::from_iter(module.globals.iter().map(|inst| inst.id.0)), [2, 1, 9, 3]);
    assert_eq!((module.bound, module.version), (10, Version(1, 3)));
}

#[test]
fn words_that_the_grammar_lacks_come_back() {
    let mut module = assemble("; Bound: 9\n%1 = OpTypeInt 16 0").unwrap();
    module.capabilities.push(Inst::effect(Op::Capability, &[60_000]));
    module.debug.push(Inst::effect(Op::Name, &[7, 0x00ff_fe41]));
    module.globals.push(Inst::new(Op::Constant, Id(1), Id(2), &[0x1_0000]));
    module.globals.insert(0, Inst::new(Op::Constant, Id(1), Id(4), &[1]));
    module.globals.push(Inst::new(Op::Undef, Id(8), Id(3), &[5]));
    assert_eq!(assemble(&disassemble(&module)), Ok(module));
}

#[test]
fn a_mistake_is_named_with_its_line() {
    for (second_line, problem) in [
        ("%1 = OpTypeBool", "`%1` is defined twice"),
        ("OpTypeBool", "needs a result"),
        ("%2 = OpTypeVector %1", "lacks an operand"),
        ("%2 = OpTypePointer Somewhere %1", "`Somewhere` is no known StorageClass"),
        ("OpName %1 \"open", "no closing quote"),
        ("OpReturn", "outside any function"),
    ] {
        let error = assemble(&format!("%1 = OpTypeVoid\n{second_line}")).unwrap_err();
        assert!(error.line == 2 && error.message.contains(problem), "{second_line}: {error}");
    }
}
