//! What the pages show.

use dissent_case::{Verdict, report::Report};
use serde_json::{Value, json};

use crate::{samples::*, site::Site};

const LISTS: [&str; 6] = ["/", "/bugs", "/matrix", "/campaigns", "/coverage", "/corpus"];

/// Every `$ref` in a description.
fn references(value: &Value) -> Vec<&str> {
    match value {
        Value::Object(map) => {
            map.get("$ref").and_then(Value::as_str).into_iter().chain(map.values().flat_map(references)).collect()
        }
        Value::Array(items) => items.iter().flat_map(references).collect(),
        _ => Vec::new(),
    }
}

on_both! {
    fn empty_pages_say_what_to_do(site: Site) {
        for path in LISTS {
            assert!(site.get(path).text().contains("<span>dissent</span> <span>fuzz</span>"), "{path}");
        }
        assert!(site.get("/bugs?q=x").text().contains("No bug matches"));
        site.call("GET", "/bugs/7", "").refused(404, "there is no bug 7");
        site.call("GET", "/api/nothing", "").refused(404, r#"{"error":"not found"}"#);
    }

    fn markup_stays_text(site: Site) {
        let markup = || "\"'><img src=x onerror=alert(1)></pre></title>```".to_owned();
        let mut report = Report { title: markup(), campaign: Some(markup()), ..report(&markup()) };
        report.target = target(&markup(), &markup());
        report.target.settings.insert(markup(), markup());
        let repro = report.repro.as_mut().unwrap();
        (repro.log, repro.pass, repro.backtrace, repro.caveats) = (markup(), Some(markup()), vec![markup()], vec![markup()]);
        (repro.values[2].resource, repro.values[2].actual) = (markup(), markup());
        repro.case = repro.case.replace("OpDecorate %index", "OpName %data \"<img src=x>\"\nOpDecorate %index");
        let mut status = status(&markup(), 1);
        (status.host, status.profile, status.targets[0].target) = (markup(), markup(), report.target.clone());
        status.targets[0].opcodes.insert(markup(), 1);
        site.report(&[report]);
        site.send("POST", "/api/campaigns", status).ok();
        site.change(1, json!({ "note": markup(), "upstream": "https://example.org/\"onclick=\"x" })).ok();

        let others = ["/bugs/1", "/coverage?family=extended", "/bugs?q=%22%3E%3Cimg+src=x", "/bugs?state=%3Cimg+src=x"];
        for path in LISTS.into_iter().chain(others) {
            let answer = site.call("GET", path, "");
            let page = answer.text();
            assert!(page.contains("&#60;img src=x") && !page.contains("<img src=x") && !page.contains("\"onclick"), "{path}");
            assert!(answer.header("content-security-policy").starts_with("default-src 'none'"));
        }
        let report = site.get("/api/bugs/1/files/md").text();
        let prose = report.split("## The case").next().unwrap().split("\n````\n").step_by(2).collect::<String>();
        assert!(prose.contains("&lt;img") && !prose.contains("<img"), "{prose}");
    }

    fn the_bug_page_marks_the_instruction_the_lane_and_the_texel(site: Site) {
        let picture = "image picture rgba-unorm8 2 1 data 0*8\nexpect picture u8 255 0 0 255 0 255 0 255\n";
        let mut report = with_case("a", case("", "OpIAdd", 0) + picture);
        report.repro.as_mut().unwrap().images.insert("picture".into(), vec![255, 0, 0, 255, 0, 0, 255, 255]);
        report.others.push((target("beta", "7.7"), Verdict::Agree));
        site.report(&[report]);
        let page = site.get("/bugs/1").text();
        let after = |mark| page.split_once(mark).unwrap_or_else(|| panic!("{mark} in {page}")).1;
        assert!(after("id=\"culprit\"").split("class=\"line").next().unwrap().contains(">OpIAdd<"));
        assert!(after("<li class=\"wrong\">").split("</li>").next().unwrap().contains("≠ 77"));
        assert!(after("class=\"wrong\"><title>").starts_with("(1, 0) allowed 0, 255, 0, 255; actual 0, 0, 255, 255"));
        assert!(after("Affected versions").contains("7.7"));
        assert!(after("aria-label=\"Allowed\"").split("</svg>").next().unwrap().contains("#00ff00"));
        assert!(!page.contains("src=\"http") && !page.contains("href=\"http"));
    }

    fn the_api_description_is_whole(site: Site) {
        let document = site.get("/api/openapi.json").json();
        let references = references(&document);
        assert!(references.len() > 20);
        for reference in references {
            assert!(document.pointer(&reference[1..]).is_some(), "{reference}");
        }
    }
}
