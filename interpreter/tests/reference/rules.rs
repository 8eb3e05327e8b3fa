//! Each file under `tests/rules` shows one rule.
//!
//! Its `expect` lines must equal what the reference allows, `any` and `poison` included. A case that must stop says so
//! with `note stops: KIND TEXT`, where `TEXT` is part of the message.

use dissent_case::{Allow, Allowed, Case, Cell, Expectation, ResourceId};
use dissent_interpreter::{Options, Stop};

use crate::{device_for, rule_cases};

#[test]
fn each_rule_holds() {
    let cases = rule_cases("*/*");
    let failures = cases.iter().filter_map(|(path, case)| Some(format!("{}: {}", path.display(), check(case).err()?)));
    let failures: Vec<String> = failures.collect();
    assert!(failures.is_empty(), "{} of {} rules fail:\n{}", failures.len(), cases.len(), failures.join("\n"));
}

fn check(case: &Case) -> Result<(), String> {
    let wanted = case.notes.iter().find_map(|note| note.strip_prefix("stops: "));
    let options = Options { fuel: Some(1 << 22), ..Options::default() };
    match (dissent_interpreter::run(case, &device_for(case), &options), wanted) {
        (Ok(allowed), None) => check_cells(case, &allowed),
        (Ok(_), Some(wanted)) => Err(format!("it runs, and should stop: {wanted}")),
        (Err(stop), wanted) => {
            let kind = match stop {
                Stop::Undefined(_) if stop.is_certain_ub() => "undefined",
                Stop::Undefined(_) => "undecided",
                Stop::Unsupported(_) => "unsupported",
                Stop::OutOfFuel => "out-of-fuel",
            };
            let text = wanted.and_then(|wanted| wanted.strip_prefix(kind));
            if text.is_some_and(|text| stop.to_string().contains(text.trim())) {
                Ok(())
            } else {
                Err(format!("{kind}: {stop}"))
            }
        }
    }
}

fn check_cells(case: &Case, allowed: &Allowed) -> Result<(), String> {
    if case.expectations.is_empty() {
        return Err("it expects nothing".to_owned());
    }
    for expectation in &case.expectations {
        let Expectation::Holds { resource, cells } = expectation else {
            return Err("only `expect` is read".to_owned());
        };
        for cell in cells {
            let found = allowed_at(case, allowed, *resource, cell);
            if found != cell.allow {
                let [found, wanted] = [found, cell.allow].map(|allow| allow.show(cell.scalar));
                return Err(format!("byte {} of {} may be {found}, not {wanted}", cell.offset, case[*resource].name));
            }
        }
    }
    Ok(())
}

fn allowed_at(case: &Case, allowed: &Allowed, resource: ResourceId, place: &Cell) -> Allow {
    let written = allowed.resources[resource.0].iter().find(|cell| cell.offset == place.offset);
    written.map_or_else(|| Allow::Exact(place.read(&case[resource].bytes)), |cell| cell.allow)
}
