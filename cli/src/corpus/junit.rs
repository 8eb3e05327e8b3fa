//! A replay as JUnit XML: a suite for each target. Known failures, and what was not judged, count as skipped.

use std::collections::BTreeMap;

use dissent_case::Verdict;

use super::{Line, Replay};

pub fn write(replay: &Replay) -> String {
    let mut suites: BTreeMap<&str, Vec<&Line>> = BTreeMap::new();
    replay.lines.iter().for_each(|line| suites.entry(&line.target).or_default().push(line));
    let mut xml = "<?xml version=\"1.0\" encoding=\"UTF-8\"?>\n<testsuites name=\"dissent\">\n".to_owned();
    for (target, lines) in suites {
        let failures = lines.iter().filter(|line| line.fails()).count();
        let skipped = lines.iter().filter(|line| line.verdict != Verdict::Agree).count() - failures;
        let cases = lines.iter().map(|line| {
            let (verdict, message) = (line.verdict, escape(line.reason()));
            let body = match verdict {
                Verdict::Agree => String::new(),
                _ if line.fails() => {
                    format!("<failure type=\"{verdict}\" message=\"{message}\">{}</failure>", escape(&line.detail))
                }
                _ if verdict.is_divergence() => format!("<skipped message=\"known {verdict}: {message}\"/>"),
                _ => format!("<skipped message=\"{verdict}: {message}\"/>"),
            };
            test_case(target, &line.name, line.seconds, &body)
        });
        xml += &suite(target, [failures, 0, skipped], cases.collect());
    }
    if !replay.errors.is_empty() {
        let errors = replay.errors.iter();
        let cases =
            errors.map(|(name, why)| test_case("errors", name, 0.0, &format!("<error message=\"{}\"/>", escape(why))));
        xml += &suite("errors", [0, replay.errors.len(), 0], cases.collect());
    }
    xml + "</testsuites>\n"
}

fn suite(name: &str, [failures, errors, skipped]: [usize; 3], cases: Vec<String>) -> String {
    let counts = format!("tests=\"{}\" failures=\"{failures}\" errors=\"{errors}\" skipped=\"{skipped}\"", cases.len());
    format!("  <testsuite name=\"{}\" {counts}>\n{}  </testsuite>\n", escape(name), cases.concat())
}

fn test_case(class: &str, name: &str, seconds: f64, body: &str) -> String {
    let (class, name) = (escape(class), escape(name));
    format!("    <testcase classname=\"{class}\" name=\"{name}\" time=\"{seconds:.3}\">{body}</testcase>\n")
}

/// XML 1.0 (section 2.2) has no way to write most control characters.
fn escape(text: &str) -> String {
    let escaped = text.chars().map(|character| match character {
        '<' | '>' | '&' | '"' | '\n' | '\t' => format!("&#{};", u32::from(character)),
        ..' ' | '\u{fffe}' | '\u{ffff}' => '\u{fffd}'.to_string(),
        _ => character.to_string(),
    });
    escaped.collect()
}
