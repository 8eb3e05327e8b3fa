//! `targets`, `generate`, `convert`, `run`, `coverage` and the manual.

use crate::sandbox::Sandbox;

pub const XOR: &str = include_str!("xor.spvasm");

fn with_xor() -> Sandbox {
    let sandbox = Sandbox::new();
    sandbox.plant(&[("faulty", &["xor-as-or"]), ("sound", &[])]);
    sandbox.write("xor.txt", XOR);
    sandbox
}

#[test]
fn targets_are_discovered_and_configured() {
    let lines = with_xor().expect(0, "targets --json").lines();
    for kind in ["interpreter", "llvm", "vulkan", "tool"] {
        assert!(lines.iter().any(|line| line["kind"] == kind && line["version"].is_string()), "{kind}");
    }
    assert!(lines.iter().any(|line| line["name"] == "faulty"));
}

#[test]
fn the_same_seed_gives_the_same_cases() {
    let sandbox = Sandbox::new();
    sandbox.expect(0, "generate --seed 5 --count 3 --out a");
    sandbox.expect(0, "generate --seed 5 --count 2 --out b");
    assert_eq!(sandbox.read("a/5-000001.case"), sandbox.read("b/5-000001.case"));
    assert_ne!(sandbox.read("a/5-000001.case"), sandbox.read("a/5-000002.case"));
}

#[test]
fn generated_files_of_each_format_run() {
    let sandbox = Sandbox::new();
    for format in ["case", "amber"] {
        sandbox
            .expect(0, &format!("generate --seed 1 --count 1 --profile compute --size 80 --format {format} --out ."));
        sandbox.expect(0, &format!("run 1-000000.{format} --target interpreter"));
    }
    sandbox.expect(0, "generate --seed 1 --count 1 --profile compute --size 80 --format spvasm --out .");
    sandbox.expect(0, "convert 1-000000.spvasm -o from-text.spv");
    sandbox.expect(0, "convert 1-000000.case -o from-case.spv");
    let bytes = |name| std::fs::read(sandbox.path(name)).unwrap();
    assert_eq!(bytes("from-text.spv"), bytes("from-case.spv"));
}

#[test]
fn run_shows_the_differing_values() {
    let sandbox = with_xor();
    let lines = sandbox.expect(1, "run xor.txt --target faulty --target s*nd --json").lines();
    assert_eq!((&lines[0]["verdict"], &lines[1]["verdict"]), (&"wrong-result".into(), &"agree".into()));
    assert_eq!((&lines[1]["file"], &lines[1]["target"]), (&"xor.txt".into(), &"sound".into()));
    assert!(lines[1]["checked"].as_u64().unwrap() >= 4);
    assert_eq!(lines[0]["differences"][0]["invocation"], 0);
    let table = sandbox.expect(1, "run xor.txt --target faulty").stdout;
    assert!(table.contains("invocation") && table.contains("u32"), "{table}");
}

#[test]
fn a_run_that_judges_nothing_is_not_green() {
    let sandbox = with_xor();
    sandbox.write("undefined.txt", XOR.replace("OpIMul %uint %lane %three", "OpUDiv %uint %three %lane"));
    let ran = sandbox.expect(2, "run undefined.txt --target sound --json");
    assert_eq!(ran.lines()[0]["verdict"], "undefined");
    assert!(sandbox.expect(2, "run xor.txt --target nothing*").stderr.contains("no target matches"));
    assert!(sandbox.expect(2, "run absent.txt xor.txt --target sound").stdout.contains("agree"));
}

#[test]
fn an_invalid_module_is_no_bug_of_the_target() {
    let sandbox = with_xor();
    sandbox.write("invalid.txt", XOR.replace("OpDecorate %block Block\n", ""));
    let ran = sandbox.expect(2, "run invalid.txt --target faulty");
    assert!(!ran.stdout.contains("wrong-result"), "{}", ran.stdout);
}

#[test]
fn bisect_skips_what_it_cannot_judge() {
    let sandbox = with_xor();
    sandbox.write("undefined.txt", XOR.replace("OpIMul %uint %lane %three", "OpUDiv %uint %three %lane"));
    sandbox.expect(0, "run --bisect xor.txt --target sound");
    sandbox.expect(1, "run --bisect xor.txt --target faulty");
    sandbox.expect(125, "run --bisect undefined.txt --target faulty");
    sandbox.expect(255, "run --bisect absent.txt --target faulty");
    sandbox.write("dissent.toml", "[[target]]\nname = 'unbuilt'\nkind = 'vulkan'\nicd = 'build/icd.json'\n");
    sandbox.expect(125, "run --bisect xor.txt --target unbuilt");
}

#[test]
fn the_configuration_may_be_saved_by_any_editor() {
    let sandbox = with_xor();
    sandbox.write("dissent.toml", format!("\u{feff}\r\n{}", sandbox.read("dissent.toml").replace('\n', "\r\n")));
    sandbox.expect(0, "run xor.txt --target sound");
    sandbox.write("dissent.toml", "[[target]]\nname = 'a'\nkind = 'tool'\ncomand = []\n");
    assert!(sandbox.expect(2, "targets").stderr.contains("line 4"));
}

#[test]
fn coverage_counts_each_stage() {
    let lines = with_xor().expect(0, "coverage --cases 3 --size 100 --target sound --json").lines();
    let ret = lines.iter().find(|line| line["opcode"] == "Return").unwrap();
    assert_eq!([&ret["generated"], &ret["interpreted"], &ret["targets"]["sound"]], [3; 3]);
}

#[test]
fn the_manual_and_completions_know_the_commands() {
    let sandbox = Sandbox::new();
    assert!(sandbox.expect(0, "man").stdout.contains("DISSENT FUZZ"));
    assert!(sandbox.expect(0, "completions bash").stdout.contains("--no-reduce"));
}
