//! `dissent reduce`.

use crate::{files::XOR, sandbox::Sandbox};

/// The name of a generated case of 1,000 instructions that `faulty` gets wrong.
fn large_failure(sandbox: &Sandbox) -> String {
    sandbox.plant(&[("faulty", &["xor-as-or"]), ("sound", &[])]);
    sandbox.expect(0, "generate --seed 3 --count 12 --profile compute --size 1000 --out .");
    let mut names = (0..12).map(|number| format!("3-{number:06}.case"));
    names.find(|name| sandbox.run(&format!("run {name} --target faulty")).status == 1).unwrap()
}

#[test]
fn a_large_case_comes_down_to_the_wrong_instruction() {
    let sandbox = Sandbox::new();
    let name = large_failure(&sandbox);
    let line = &sandbox.expect(0, &format!("reduce {name} --target faulty -o small.case --json")).lines()[0];
    let number = |field: &str| line[field].as_u64().unwrap();
    assert!(number("instructions_before") > 500 && number("instructions_after") <= 15, "{line}");
    assert!(number("target_runs") <= 150, "{line}");
    assert!(line["title"].as_str().unwrap().contains("BitwiseXor"), "{line}");
    sandbox.expect(1, "run small.case --target faulty");
    sandbox.expect(0, "run small.case --target sound --target interpreter");

    sandbox.expect(0, &format!("reduce {name} --target faulty -o again.case"));
    assert_eq!(sandbox.read("small.case"), sandbox.read("again.case"));

    let line = &sandbox.expect(0, &format!("reduce {name} --target faulty -o cut.case --time 1ms --json")).lines()[0];
    assert_eq!(line["finished"], false);
    sandbox.expect(1, "run cut.case --target faulty");
}

#[test]
fn a_script_decides_in_place_of_a_target() {
    let sandbox = Sandbox::new();
    sandbox.write("xor.txt", XOR);
    sandbox.write("test.sh", "spirv-dis \"$1\" | grep -q OpIMul");
    sandbox.expect(0, "reduce xor.txt -o small.spvasm -- sh test.sh");
    let small = sandbox.read("small.spvasm");
    assert!(small.contains("OpIMul") && !small.contains("OpBitwiseXor") && !small.contains("OpISub"), "{small}");
}

#[test]
fn a_file_that_shows_no_bug_is_refused() {
    let sandbox = Sandbox::new();
    sandbox.plant(&[("sound", &[])]);
    sandbox.write("xor.txt", XOR);
    assert!(sandbox.expect(2, "reduce xor.txt --target sound -o small.case").stderr.contains("nothing to reduce"));
    assert!(sandbox.expect(2, "reduce xor.txt -o small.case -- false").stderr.contains("nothing to reduce"));
    assert!(!sandbox.path("small.case").exists());
}
