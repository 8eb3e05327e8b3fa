//! What comes with an answer: lane mappings, traces, writers, fuel, and how expectations stand.

use dissent_case::{Allow, Allowed, Case, Expectation, LaneMap, ModuleId, Op, PipelineId, Verdict};
use dissent_interpreter::{Options, Stop, check_expectations, run, trace};

use crate::{device_for, rule_cases};

fn rule(name: &str) -> Case {
    rule_cases(name).remove(0).1
}

fn allowed(case: &Case) -> Allowed {
    run(case, &device_for(case), &Options::default()).unwrap()
}

#[test]
fn a_lane_map_seats_the_invocations() {
    let case = rule("subgroup/partial-subgroup");
    let run_with = |seats: &[(u32, u32)]| {
        let lanes = [(PipelineId(0), LaneMap(seats.to_vec()))];
        run(&case, &device_for(&case), &Options { lanes: &lanes, ..Options::default() })
    };
    let dealt = run_with(&[(0, 0), (1, 0), (0, 1), (1, 1), (0, 3), (1, 2)]).unwrap();
    let sums: Vec<Allow> = dealt.cells().map(|(_, cell)| cell.allow).collect();
    assert_eq!(sums, [9, 12, 9, 12, 9, 12].map(Allow::Exact));
    assert!(matches!(run_with(&[(0, 0); 6]), Err(Stop::Unsupported(_))));
}

#[test]
fn only_subgroup_work_depends_on_subgroups() {
    for (name, depends) in [
        ("subgroup/clusters", true),
        ("subgroup/mask-built-in", true),
        ("memory/subgroup-barrier", true),
        ("memory/barrier-orders-workgroup-memory", false),
        ("kernel/workgroup-scan", false),
    ] {
        assert_eq!(allowed(&rule(name)).depends_on_subgroups, depends, "{name}");
    }
}

#[test]
fn a_trace_follows_its_focus() {
    let (case, module) = (rule("control/value-after-divergent-exit"), ModuleId(0));
    let options = Options { focus: Some((0, 2)), ..Options::default() };
    let (traced, trace) = trace(&case, &device_for(&case), &options).unwrap();
    assert_eq!(traced, allowed(&case));
    let square = case[module].body().find(|inst| inst.op == Op::IMul).unwrap().id;
    assert_eq!(trace.executions(module, square), 4 + 1 + 3 + 2);
    assert_eq!(trace.values(module, square), Some([&[Allow::Exact(0)][..], &[Allow::Exact(4)]]));
    assert_eq!(trace.constant(module, square), None);
    let label = |block: usize| case[module].functions[0].blocks[block].label;
    assert_eq!(trace.path(), [0, 1, 2, 1, 2, 1, 3].map(label));
    let writer = traced.resources[0][2].writer.unwrap();
    assert_eq!((writer.step, writer.invocation, writer.value), (0, 2, square));
}

#[test]
fn the_fuel_of_a_trace_is_enough() {
    let case = rule("control/phis-swap");
    let fuel = trace(&case, &device_for(&case), &Options::default()).unwrap().1.fuel();
    let with = |fuel| run(&case, &device_for(&case), &Options { fuel: Some(fuel), ..Options::default() });
    assert!(with(fuel).is_ok());
    assert_eq!(with(fuel / 2), Err(Stop::OutOfFuel));
}

#[test]
fn expectations_are_met_failed_or_left_open() {
    let mut case = rule("integer/oversized-shift");
    let allowed = allowed(&case);
    let Expectation::Holds { resource, cells } = case.expectations[0].clone() else { panic!() };
    let mut verdict = |position: usize, bits: u64, holds: bool| {
        let cells = vec![dissent_case::Cell { allow: Allow::Exact(bits), ..cells[position] }];
        case.expectations =
            vec![if holds { Expectation::Holds { resource, cells } } else { Expectation::Avoids { resource, cells } }];
        check_expectations(&case, &allowed).verdict()
    };
    assert_eq!(verdict(0, 1 << 31, true), Verdict::Agree);
    assert_eq!(verdict(0, 0, true), Verdict::WrongResult);
    assert_eq!(verdict(0, 1 << 31, false), Verdict::WrongResult);
    assert_eq!(verdict(0, 0, false), Verdict::Agree);
    assert_eq!(verdict(1, 0, true), Verdict::Undefined);
}
