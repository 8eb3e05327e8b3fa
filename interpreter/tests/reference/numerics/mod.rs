//! The rules for floats, extended instructions and images, each tested from both sides: the reference must allow
//! neither less nor more than a table says.
//!
//! In a table, a line that is not indented names a rule. Its indented lines are instructions, decorations, execution
//! modes, and `image` or `sampler` statements. Each line with `=>` makes one case, from that line and the plain ones
//! above it. `v2f32(1,2)` is a constant, and a name without `Op` is an extended instruction.
//!
//! After `=>` comes `undefined`, or a word for each component of the result (or each channel of an image that is
//! written). The words are those of `expect`, and `x~e`: a range around x that reaches from e/2 to 2e away.

mod program;

use dissent_case::{Allow, Api, Case, Cell, Device, Expectation};
use dissent_interpreter::{Options, Stop, run};

/// In Vulkan even a store may change the sign of a zero.
const ANY_ZERO: Allow = Allow::Range { low: -0.0, high: 0.0, nan: false };

fn check(api: Api, setup: &[&str], line: &str) -> Result<(), String> {
    let (instruction, expected) = line.split_once("=>").expect("a line with a check");
    let words: Vec<&str> = expected.split_whitespace().collect();
    let literal = |word: &&str| if word.contains('~') || *word == "undefined" { "any" } else { word }.to_owned();
    let text = program::case(api, setup, instruction.trim(), &words.iter().map(literal).collect::<Vec<_>>().join(" "));
    let case: Case = text.parse().map_err(|error| format!("{error}\n{text}"))?;
    let allowed = match run(&case, &Device::universal(api), &Options::default()) {
        Err(Stop::Undefined(_)) if words == ["undefined"] => return Ok(()),
        other => other.map_err(|stop| stop.to_string())?,
    };
    let [Expectation::Holds { resource, cells }] = &case.expectations[..] else { panic!("one expectation") };
    let found: Vec<_> = allowed.resources[resource.0].iter().take(words.len()).collect();
    let agrees = |((word, wanted), found): ((&&str, &Cell), &Cell)| match word.split_once('~') {
        Some((centre, reach)) => is_around(found.allow, centre.parse().unwrap(), reach.parse().unwrap()),
        None if *word == "0" && api == Api::Vulkan && found.scalar.is_float() => found.allow == ANY_ZERO,
        None => *word != "undefined" && wanted.allow == found.allow,
    };
    if found.len() == words.len() && words.iter().zip(cells).zip(found.iter().copied()).all(agrees) {
        return Ok(());
    }
    Err(format!("allows {:?}", found.iter().map(|cell| cell.allow.show(cell.scalar)).collect::<Vec<_>>()))
}

fn is_around(allow: Allow, centre: f64, reach: f64) -> bool {
    let Allow::Range { low, high, nan: false } = allow else { return false };
    (low..=high).contains(&centre) && (reach / 2.0..=reach * 2.0).contains(&(centre - low).max(high - centre))
}

fn check_table(api: Api, table: &str) {
    let (mut rule, mut setup, mut failures, mut checks) = ("", Vec::new(), Vec::new(), 0);
    for line in table.lines().filter(|line| !line.is_empty()) {
        if !line.starts_with(' ') {
            (rule, setup) = (line, Vec::new());
        } else if line.contains("=>") {
            checks += 1;
            failures.extend(check(api, &setup, line).err().map(|problem| format!("{rule}\n{line}\n    {problem}")));
        } else {
            setup.push(line.trim());
        }
    }
    assert!(checks > 0 && failures.is_empty(), "{}", failures.join("\n"));
}

#[test]
fn vulkan_arithmetic() {
    check_table(Api::Vulkan, include_str!("vulkan-arithmetic.txt"));
}

#[test]
fn glsl_std_450() {
    check_table(Api::Vulkan, include_str!("glsl-std-450.txt"));
}

#[test]
fn vulkan_images() {
    check_table(Api::Vulkan, include_str!("vulkan-images.txt"));
}

#[test]
fn opencl_arithmetic() {
    check_table(Api::OpenCl, include_str!("opencl-arithmetic.txt"));
}

#[test]
fn opencl_std() {
    check_table(Api::OpenCl, include_str!("opencl-std.txt"));
}

#[test]
fn opencl_images() {
    check_table(Api::OpenCl, include_str!("opencl-images.txt"));
}
