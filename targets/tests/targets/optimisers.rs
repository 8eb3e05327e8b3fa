//! `spirv-opt` and LLVM as optimisers: what they take, and which pass is to blame.

use dissent_case::{Api, Capability, Module, Op, feature, report::TargetKind};
use dissent_targets::{Outcome, Spec, Target, breaking_pass};

use crate::support::*;

#[test]
fn an_optimiser_is_not_sent_what_it_cannot_parse() {
    for target in of_kind(TargetKind::Tool) {
        let device = target.device(Api::Vulkan).unwrap();
        assert!(device.has(Capability::Shader) && device.has_feature(feature::MAINTENANCE_4));
        let program = target.build.settings["command"].split(' ').next().unwrap();
        let as_script = configured(script(&format!("{program} --skip-validation \"$1\" -o \"$2\"")));
        for (name, after) in [
            ("OpCapability LongVectorEXT", "OpCapability Shader"),
            ("OpExecutionMode %main MaximallyReconvergesKHR", "LocalSize 1 1 1"),
        ] {
            let case = edited("spin", after, &format!("{after}\n{name}"));
            let parses = matches!(run(&as_script, &case), Outcome::Transformed(_));
            assert_eq!(case.unmet(device).is_none(), parses, "{name} on {}", target.build.name);
        }
    }
}

#[test]
fn a_tool_that_fails_is_quoted() {
    let outcome = run(&configured(script("echo cannot fold >&2; exit 1")), &case("spin"));
    assert_eq!(outcome, Outcome::Rejected("cannot fold".into()));
}

#[test]
fn the_pass_of_spirv_opt_is_named() {
    let case = edited("spin", "OpStore %out %next", "%two = OpIMul %uint %three %three\nOpStore %out %two");
    let mut has_folded = |target: &Target| {
        let Outcome::Transformed(modules) = run(target, &case) else { panic!("{}", target.build.name) };
        Module::from_bytes(&modules[0]).unwrap().body().all(|inst| inst.op != Op::IMul)
    };
    for target in of_kind(TargetKind::Tool) {
        let pass = breaking_pass(target, &case, &mut has_folded);
        // Propagation makes the product unused, and this pass comes next.
        assert_eq!(pass.as_deref(), Some("eliminate-dead-code-aggressive"));
        let program = target.build.settings["command"].split(' ').next().unwrap();
        let words = [
            program,
            "--strip-debug",
            "--skip-validation",
            "{in}",
            "--simplify-instructions",
            "--eliminate-dead-code-aggressive",
            "--compact-ids",
            "-o",
            "{out}",
        ];
        let own = configured(Spec::tool("own", words.map(str::to_owned).into()));
        assert_eq!(breaking_pass(&own, &case, &mut has_folded).as_deref(), Some("simplify-instructions"));
        assert_eq!(breaking_pass(target, &case, &mut |_| true), None);
        assert_eq!(breaking_pass(target, &case, &mut |_| false), None);
    }
}

#[test]
fn the_pass_of_llvm_is_named() {
    let target = of_kind(TargetKind::Llvm).into_iter().find(|target| target.build.name.ends_with("-O2")).unwrap();
    // All but the empty pipeline fail, so the first pass is to blame.
    let mut asked = 0;
    let pass = breaking_pass(target, &case("spin"), &mut |_| {
        asked += 1;
        asked > 1
    });
    assert!(pass.as_ref().is_some_and(|name| name.to_lowercase().contains("annotation")), "{pass:?}");
}
