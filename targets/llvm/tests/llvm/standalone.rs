//! Exported IR, under `lli`.

use std::{io::Write, process::Command};

use dissent_case::{Allow, Case, Cell, Expectation, ResourceId, ResourceKind, Scalar};
use dissent_generator::{Config, Profile, from_seed};

use crate::{reference, shader};

/// The exit status, and what it printed.
fn lli(case: &Case, subgroup_size: u32) -> (i32, String) {
    let mut file = tempfile::NamedTempFile::new().unwrap();
    file.write_all(dissent_llvm::standalone(case, subgroup_size).unwrap().as_bytes()).unwrap();
    let output = Command::new("lli-19").arg(file.path()).output().expect("lli-19 is installed");
    assert_eq!(String::from_utf8_lossy(&output.stderr), "");
    (output.status.code().unwrap(), String::from_utf8(output.stdout).unwrap())
}

#[test]
fn it_fails_exactly_when_an_expectation_does() {
    let words = [7, 1.5f32.to_bits(), f32::NAN.to_bits(), -3i32 as u32];
    let mut case = shader(&words.map(|word| !word), "", "", "%result = OpNot %uint %x");
    case.notes.push("two\nlines".into());
    case.resources[0].name = "%n\"\\".into();
    let bytes = |words: [u32; 4]| words.iter().flat_map(|word| word.to_le_bytes()).collect();
    let element = ResourceKind::Buffer { element: Scalar::U32 };
    let (same, other) =
        (case.add_resource("same", element.clone(), bytes(words)), case.add_resource("other", element, bytes([7; 4])));
    let resource = ResourceId(0);
    let cells = |offset, scalar, allow| vec![Cell { offset, scalar, allow, writer: None }];
    let range = |low, high, nan| Allow::Range { low, high, nan };
    let claims = [
        (cells(0, Scalar::U32, Allow::Exact(7)), true),
        (cells(0, Scalar::U32, Allow::Exact(8)), false),
        (cells(4, Scalar::F32, range(1.0, 1.5, false)), true),
        (cells(4, Scalar::F32, range(1.6, 2.0, true)), false),
        (cells(8, Scalar::F32, range(1.0, 0.0, true)), true),
        (cells(8, Scalar::F32, range(f64::NEG_INFINITY, f64::INFINITY, false)), false),
        (cells(12, Scalar::I32, Allow::Between { low: -3, high: 1 }), true),
        (cells(12, Scalar::U32, Allow::Between { low: -3, high: 1 }), false),
    ];
    let (mut met, mut unmet) = (vec![Expectation::Same(resource, same)], vec![Expectation::Same(resource, other)]);
    met.push(Expectation::Holds { resource, cells: cells(0, Scalar::U32, Allow::Poison) });
    for (cells, admitted) in claims {
        let (holds, avoids) =
            (Expectation::Holds { resource, cells: cells.clone() }, Expectation::Avoids { resource, cells });
        let (right, wrong) = if admitted { (holds, avoids) } else { (avoids, holds) };
        met.push(right);
        unmet.push(wrong);
    }
    assert_eq!(lli(&Case { expectations: met, ..case.clone() }, 8), (0, String::new()));
    let (status, printed) = lli(&Case { expectations: unmet, ..case }, 8);
    assert_eq!((status, printed.lines().count()), (1, 9), "{printed}");
    assert!(printed.contains("%n\"\\ at byte 0: 0x7, expected 0x8\n"), "{printed}");
}

#[test]
fn generated_cases_pass_until_a_value_is_changed() {
    for profile in [Profile::Subgroup, Profile::Gather, Profile::OpenCl] {
        let mut case = from_seed(1, &Config { profile, size: Some(150), ..Config::default() });
        let (allowed, subgroup_size) = reference(&case);
        case.expectations = allowed.to_expectations(&case, &[]);
        assert_eq!(lli(&case, subgroup_size), (0, String::new()), "{profile}");
        let (resource, &cell) = allowed.cells().find(|(_, cell)| cell.allow.is_checked()).unwrap();
        case.expectations.push(Expectation::Avoids { resource, cells: vec![cell] });
        assert_eq!(lli(&case, subgroup_size).0, 1, "{profile}");
    }
}
