use std::{fs, path::Path, sync::LazyLock, time::Duration};

use dissent_case::{Case, Expectation, Outputs, report::TargetKind};
use dissent_targets::{Outcome, Spec, Target, Worker, discover};

/// Wide enough for a busy machine; only a failing test waits this long.
pub const LIMIT: Duration = Duration::from_secs(60);

pub fn text(name: &str) -> String {
    fs::read_to_string(Path::new(env!("CARGO_MANIFEST_DIR")).join(format!("tests/targets/cases/{name}.case"))).unwrap()
}

pub fn case(name: &str) -> Case {
    text(name).parse().unwrap()
}

/// The case with one piece of its text replaced.
pub fn edited(name: &str, from: &str, to: &str) -> Case {
    assert!(text(name).contains(from), "{from}");
    text(name).replacen(from, to, 1).parse().unwrap()
}

pub fn discovered() -> &'static [Target] {
    static TARGETS: LazyLock<Vec<Target>> = LazyLock::new(|| discover(&[], &|_| true).unwrap().targets);
    &TARGETS
}

pub fn of_kind(kind: TargetKind) -> Vec<&'static Target> {
    let targets: Vec<_> = discovered().iter().filter(|target| target.build.kind == kind).collect();
    assert!(!targets.is_empty(), "there is no target of kind {kind}; scripts/test installs them");
    targets
}

/// The first of a family, which is the oldest.
pub fn of_family(family: &str) -> &'static Target {
    let found = discovered().iter().find(|target| target.build.family == family);
    found.unwrap_or_else(|| panic!("there is no {family}; scripts/test installs it"))
}

pub fn configured(spec: Spec) -> Target {
    let name = spec.name.clone();
    discover(&[spec], &|found| found == name).unwrap().targets.remove(0)
}

/// A tool that is a shell script, with the input as `$1` and the output as `$2`.
pub fn script(body: &str) -> Spec {
    Spec::tool("script", ["sh", "-c", body, "script", "{in}", "{out}"].map(str::to_owned).into())
}

pub fn run(target: &Target, case: &Case) -> Outcome {
    Worker::new(target).run(case, LIMIT).unwrap_or_else(|error| panic!("{error}"))
}

/// Runs the case, and holds the outputs to its expectations.
pub fn assert_expected(worker: &mut Worker, name: &str, case: &Case) -> (Outputs, Option<u32>) {
    let outcome = worker.run(case, LIMIT).unwrap_or_else(|error| panic!("{error}"));
    let Outcome::Ran { outputs, subgroup_size } = outcome else { panic!("{name}: {outcome:?}") };
    for expectation in &case.expectations {
        let Expectation::Holds { resource, cells } = expectation else { unreachable!() };
        for cell in cells {
            let actual = cell.read(&outputs[resource.0]);
            assert!(
                cell.allow.admits(cell.scalar, actual),
                "{name}: {} has {actual:#x} for {cell:?}",
                case[*resource].name
            );
        }
    }
    (outputs, subgroup_size)
}
