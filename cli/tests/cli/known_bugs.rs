//! Small programs that real drivers and optimisers get wrong, and the verdict of each build on them.

use std::{env, os::unix::fs::symlink, path::Path};

use serde_json::Value;

use crate::sandbox::Sandbox;

const LAVAPIPE_22: &str = "lavapipe 22.3.6";
const LAVAPIPE_26: &str = "lavapipe 26.2";
const SWIFTSHADER: &str = "swiftshader";
const OLD_RECIPE: &str = "spirv-opt 2023.1";
const NEW_RECIPE: &str = "spirv-opt 2026.4";
const PASSES: [&str; 2] = ["loop-unroll", "simplify-instructions"];

/// For each file, the verdicts of builds, given as the start of "family version". Every other driver, `spirv-opt -O`
/// and LLVM of the builds above must agree.
#[rustfmt::skip]
const VERDICTS: &[(&str, &[(&str, &str)])] = &[
    ("round-even-f64", &[(LAVAPIPE_22, "wrong-result"), (LAVAPIPE_26, "wrong-result"), (SWIFTSHADER, "unsupported")]),
    ("load-after-divergent-exit", &[(LAVAPIPE_22, "wrong-result"), (SWIFTSHADER, "wrong-result")]),
    ("unroll-condition-side-effect", &[
        (OLD_RECIPE, "wrong-result"), (NEW_RECIPE, "wrong-result"), (SWIFTSHADER, "wrong-result"),
    ]),
    ("unroll-single-input-phi", &[
        ("loop-unroll 2023.1", "invalid-output"), ("loop-unroll 2026.4", "invalid-output"), (SWIFTSHADER, "crash"),
    ]),
    ("negate-udiv", &[(OLD_RECIPE, "wrong-result")]),
    ("insert-into-null-struct", &[(OLD_RECIPE, "crash")]),
    ("twin-struct-types", &[("simplify-instructions 2023.1", "invalid-output"), ("simplify-instructions 2026.4", "agree")]),
];

fn text<'a>(line: &'a Value, key: &str) -> &'a str {
    line[key].as_str().unwrap()
}

/// Adds a target for each of [`PASSES`] of each `spirv-opt`, with the pass as its family.
fn configure_passes(sandbox: &Sandbox) {
    let mut tables = String::new();
    for optimiser in sandbox.expect(0, "targets --json").lines().iter().filter(|line| line["family"] == "spirv-opt") {
        let (version, program) =
            (text(optimiser, "version"), text(&optimiser["settings"], "command").split(" -O").next().unwrap());
        for pass in PASSES {
            tables += &format!("[[target]]\nname = '{pass}-{version}'\nkind = 'tool'\nfamily = '{pass}'\n");
            tables += &format!("command = ['{program}', '--{pass}', '{{in}}', '-o', '{{out}}']\n");
        }
    }
    sandbox.write("dissent.toml", tables);
}

#[test]
fn shared_data_known_bugs_get_their_verdicts() {
    let sandbox = Sandbox::new();
    let data = env::var_os("DISSENT_TEST_DATA").expect("DISSENT_TEST_DATA names the samples");
    symlink(Path::new(&data).join("known-bugs"), sandbox.path("bugs")).unwrap();
    configure_passes(&sandbox);
    let targets = sandbox.expect(0, "targets --json").lines();
    let build = |target: &Value| format!("{} {}", text(target, "family"), text(target, "version"));
    // Another distribution has other versions, of which the table says nothing; CI has them all.
    for (wanted, _) in VERDICTS.iter().flat_map(|(_, verdicts)| *verdicts).filter(|_| env::var_os("CI").is_some()) {
        assert!(targets.iter().any(|target| build(target).starts_with(wanted)), "{wanted} is missing");
    }

    let files: Vec<_> = VERDICTS.iter().map(|(file, _)| format!("bugs/{file}.amber")).collect();
    let mut compared = 0;
    for line in sandbox.run(&format!("run --json {}", files.join(" "))).lines() {
        let (file, verdicts) = VERDICTS[files.iter().position(|file| line["file"] == **file).unwrap()];
        let target = targets.iter().find(|target| target["name"] == line["target"]).unwrap();
        let is = |wanted: &str| build(target).starts_with(wanted);
        let stated = verdicts.iter().find(|(wanted, _)| is(wanted)).map(|&(_, verdict)| verdict);
        let is_known =
            [LAVAPIPE_22, LAVAPIPE_26, SWIFTSHADER, OLD_RECIPE, NEW_RECIPE, "llvm", "interpreter"].into_iter().any(is);
        // At 128 bits, lavapipe rounds doubles in another way.
        let is_spared = file == "round-even-f64" && is("lavapipe") && target["settings"]["subgroup size"] == "4";
        if let Some(expected) = stated.filter(|_| !is_spared).or(is_known.then_some("agree")) {
            assert_eq!(line["verdict"], expected, "{line}");
            compared += 1;
        }
    }
    assert!(compared >= 2 * VERDICTS.len());
}
