//! Text as people save and paste it.

use dissent_formats::{Error, read};

use crate::support::{error, seed};

const TEXTS: [&str; 5] =
    ["fragment.spvasm", "fragment.listing", "kernel.spt", "commands.amber", "every-statement.case"];
const HEADER: &str = "OpSelect goes wrong in mesa/shader.txt\n\n774 lines\n35 KiB\nPlaintext\n";

fn each_line(text: &str, change: impl Fn(usize, &str) -> String) -> String {
    text.lines().enumerate().map(|(position, line)| change(position + 1, line) + "\n").collect()
}

#[track_caller]
fn assert_unchanged_by(texts: &[&str], change: impl Fn(&str) -> Vec<u8>) {
    for name in texts {
        let clean = seed(name);
        let changed = read(&change(&clean)).unwrap_or_else(|error| panic!("{name}: {error}"));
        assert!(changed == read(clean.as_bytes()).unwrap(), "{name} reads differently");
    }
}

#[test]
fn line_ends_and_byte_order_marks_change_nothing() {
    assert_unchanged_by(&TEXTS, |text| format!("\u{feff}{}", text.replace('\n', "\r\n")).into());
    assert_unchanged_by(&TEXTS, |text| format!("\u{feff}{text}").encode_utf16().flat_map(u16::to_le_bytes).collect());
    assert_unchanged_by(&TEXTS, |text| text.trim_end().into());
    assert_unchanged_by(&TEXTS, |text| text.replace('\n', "\r").into());
}

#[test]
fn a_terminals_colours_change_nothing() {
    assert_unchanged_by(&TEXTS, |text| each_line(text, |_, line| format!("\x1b[1;30m{line}\x1b[0m")).into());
}

#[test]
fn a_page_header_changes_nothing() {
    assert_unchanged_by(&TEXTS, |text| format!("{HEADER}{text}").into());
    assert_unchanged_by(&TEXTS, |text| format!("It fails here:\n```spirv\n{text}```\nAny ideas?\n").into());
}

#[test]
fn a_gutter_changes_nothing() {
    let gutters: [fn(usize, &str) -> String; 6] = [
        |number, line| format!("{number}{line}"),
        |number, line| format!("{}{line}", number + 995),
        |number, line| format!("{number:6}\t{line}"),
        |number, line| format!("{number:03}: {line}"),
        |number, line| format!("{number:4} | {line}"),
        |number, line| format!("{number}\n{line}"),
    ];
    for gutter in gutters {
        assert_unchanged_by(&TEXTS[..4], |text| format!("{HEADER}{}", each_line(text, gutter)).into());
    }
    assert_unchanged_by(&["every-statement.case"], |text| each_line(text, gutters[0]).into());
}

#[test]
fn bars_and_no_break_spaces_change_nothing() {
    assert_unchanged_by(&TEXTS[..4], |text| each_line(text, |_, line| format!("|\n{line}\n|\n||\n |")).into());
    assert_unchanged_by(&TEXTS, |text| text.replace("  ", "\u{a0} ").into());
}

#[test]
fn a_bar_in_a_string_stays() {
    let module = crate::support::module("OpCapability Shader\n%1 = OpString \"a\n|\nb\"\n");
    assert_eq!(module.debug[0].string(0).0, "a\n|\nb");
}

#[test]
fn any_other_line_is_an_error_with_its_number() {
    for name in &TEXTS[..4] {
        let text = seed(name);
        let count = text.lines().count();
        for at in [12, count / 2, count] {
            for junk in ["Show 40 more lines", "..."] {
                let spoilt =
                    each_line(&text, |number, line| if number == at { format!("{line}\n{junk}") } else { line.into() });
                for pasted in [spoilt.clone(), each_line(&spoilt, |number, line| format!("{number}{line}"))] {
                    let refusal = error(format!("{HEADER}{pasted}")).to_string();
                    assert!(refusal.starts_with(&format!("line {}: ", at + 6)), "{name}, after line {at}: {refusal}");
                }
            }
        }
    }
}

#[test]
fn a_line_that_breaks_the_gutter_is_an_error() {
    let text = each_line(&seed("fragment.listing"), |number, line| {
        format!("{}{line}", if number < 30 { number } else { number + 9 })
    });
    assert!(error(text).to_string().starts_with("line 30: expected the line number 30"));
}

#[test]
fn a_spoilt_first_instruction_is_no_title() {
    for first in ["pCapability Int64", "OpCapabilty Int64"] {
        assert!(error(format!("{first}\nOpCapability Shader\n")).to_string().starts_with("line 1: "));
    }
}

#[test]
fn what_is_no_module_says_so() {
    assert!(matches!(error(" \n"), Error::Empty));
    assert!(matches!(error("name,count\nOpIAdd,3\n"), Error::Unrecognised));
    assert!(matches!(error(b"\x89PNG\r\n\x1a\n\0\0"), Error::Unrecognised));
}
