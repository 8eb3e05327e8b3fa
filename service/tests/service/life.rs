//! A bug's life: retests, triage, merge and split.

use dissent_case::{
    Verdict::{self, *},
    report::{Report, TargetBuild},
};
use serde_json::{Value, json};

use crate::{samples::*, site::Site};

fn due(site: &Site, target: TargetBuild, reference: u32) -> usize {
    let query = json!({ "target": target, "reference": reference });
    site.send("POST", "/api/due-retests", query).ok().json().as_array().unwrap().len()
}

/// Gives the state of bug 1 afterwards.
fn retest(site: &Site, target: TargetBuild, reference: u32, runs: &[Verdict]) -> Value {
    let retest = json!({ "target": target, "reference": reference, "runs": runs });
    site.send("POST", "/api/bugs/1/retests", retest).ok().json()["state"].clone()
}

fn history(site: &Site, id: i64) -> Vec<String> {
    site.bug(id)["history"].as_array().unwrap().iter().map(|event| event["kind"].as_str().unwrap().into()).collect()
}

on_both! {
    fn fixed_takes_three_clean_runs_and_unsupported_is_not_clean(site: Site) {
        site.report(&[report("a")]);
        for runs in [&[Agree, Agree][..], &[Unsupported; 3], &[Agree, Unsupported, Agree], &[Agree, Agree, Crash]] {
            assert_eq!(retest(&site, target("alpha", "2"), 1, runs), "new", "{runs:?}");
        }
        assert_eq!(retest(&site, target("alpha", "2"), 1, &[Agree; 3]), "fixed");
    }

    fn a_new_build_retests_open_and_fixed_bugs(site: Site) {
        site.report(&[report("a"), report("b"), report("c")]);
        site.change(3, json!({ "state": "invalid" })).ok();
        assert_eq!([due(&site, target("alpha", "1"), 1), due(&site, target("beta", "1"), 1)], [0, 0]);
        assert_eq!(due(&site, target("alpha", "2"), 1), 2);
        assert_eq!(retest(&site, target("alpha", "2"), 1, &[Agree; 3]), "fixed");
        assert_eq!(due(&site, target("alpha", "2"), 1), 1);
        assert_eq!(due(&site, target("alpha", "3"), 1), 2);
        assert_eq!(retest(&site, target("alpha", "3"), 1, &[WrongResult]), "regressed");
        assert_eq!(history(&site, 1), ["found", "fixed", "regressed"]);
        let matrix = site.get("/api/matrix?q=%231").json();
        assert_eq!(matrix["rows"]["items"][0]["verdicts"], json!(["wrong-result", "agree", "wrong-result"]));
    }

    fn a_fixed_bug_that_a_campaign_hits_again_is_regressed(site: Site) {
        let late = Report { time: dissent_service::now() - 100, ..repeat("a") };
        site.report(&[report("a")]);
        retest(&site, target("alpha", "2"), 1, &[Agree; 3]);
        site.report(&[late]);
        assert_eq!(site.bug(1)["state"], "fixed", "a report from before the fix is no news");
        site.report(&[Report { target: target("alpha", "3"), ..repeat("a") }]);
        assert_eq!(site.bug(1)["state"], "regressed");
    }

    fn a_bug_stays_open_while_any_target_has_it(site: Site) {
        site.report(&[report("a"), Report { target: target("alpha-wide", "1"), ..repeat("a") }]);
        assert_eq!(retest(&site, target("alpha-narrow", "1"), 1, &[Agree; 3]), "new");
        assert_eq!(retest(&site, target("alpha", "2"), 1, &[Agree; 3]), "new");
        assert_eq!(retest(&site, target("alpha-wide", "2"), 1, &[Agree; 3]), "fixed");
    }

    fn a_newer_reference_judges_again_and_may_take_a_bug_back(site: Site) {
        site.report(&[report("a")]);
        assert_eq!(due(&site, target("alpha", "1"), 2), 1);
        assert_eq!(retest(&site, target("alpha", "1"), 2, &[Undefined]), "invalid");
    }

    fn triage_leaves_a_history_and_a_refusal_changes_nothing(site: Site) {
        site.report(&[report("a"), report("b")]);
        site.change(1, json!({ "state": "reported", "title": "Lost" })).refused(400, "upstream");
        site.change(1, json!({ "upstream": "javascript:alert(1)" })).refused(400, "https://");
        site.change(1, json!({ "duplicate_of": 1 })).refused(400, "itself");
        site.change(9, json!({})).refused(404, "no bug 9");
        site.change(1, json!({ "state": "confirmed", "note": "Seen." })).ok();
        site.change(1, json!({ "state": "reported", "upstream": "https://example.org/1" })).ok();
        site.change(2, json!({ "duplicate_of": 1 })).ok();
        site.change(1, json!({ "duplicate_of": 2 })).refused(400, "itself a duplicate");
        assert_eq!(history(&site, 1), ["found", "confirmed", "note", "upstream", "reported"]);
        assert_eq!((&site.bug(1)["title"], &site.bug(1)["duplicates"]), (&json!("Title of a"), &json!([2])));
    }

    fn merge_and_split_move_signatures_with_their_hits_and_repros(site: Site) {
        let large = Report { hits: 3, ..with_case("a", case("a", "OpIAdd", 4)) };
        site.report(&[large, report("b"), Report { target: target("beta", "1"), ..report("c") }]);
        site.send("POST", "/api/bugs/3/merge", json!({ "into": 1 })).refused(400, "different families");
        let merged = site.send("POST", "/api/bugs/2/merge", json!({ "into": 1 })).ok().json();
        assert_eq!((&merged["count"], &merged["title"]), (&json!(4), &json!("Title of b")));
        assert_eq!((site.report(&[repeat("b")]), &site.bug(2)["state"]), (vec![Some(1)], &json!("duplicate")));

        site.send("POST", "/api/bugs/1/split", json!({ "signatures": [1, 2] })).refused(400, "at least one");
        let split = site.send("POST", "/api/bugs/1/split", json!({ "signatures": [2] })).ok().json();
        assert_eq!((&split["id"], &split["count"], &site.bug(1)["count"]), (&json!(4), &json!(2), &json!(3)));
        assert_eq!(site.report(&[repeat("a"), repeat("b")]), [Some(1), Some(4)]);
    }

    fn the_forms_do_what_the_api_does(site: Site) {
        site.report(&[report("a"), report("b")]);
        let lead = |path, form| site.call("POST", path, form).ok().header("location").to_owned();
        assert_eq!(lead("/bugs/1", "state=confirmed&duplicate_of=&upstream=&note=a%0D%0Ab"), "/bugs/1");
        assert_eq!(lead("/bugs/1", "state=new&shown_state=new"), "/bugs/1", "from a page that was opened before");
        assert_eq!(lead("/bugs/2/merge", "into=%231"), "/bugs/1");
        assert_eq!(lead("/bugs/1/split", "signature=2"), "/bugs/3");
        assert_eq!(lead("/bugs/3", "state=duplicate&duplicate_of=1"), "/bugs/3");
        assert_eq!(lead("/bugs/3", "state=new&duplicate_of=1"), "/bugs/3");
        assert_eq!(history(&site, 1), ["found", "confirmed", "note", "merge", "split"]);
        assert_eq!((&site.bug(1)["history"][2]["text"], &site.bug(3)["state"]), (&json!("a\nb"), &json!("new")));
        site.call("POST", "/bugs/1/merge", "into=next").refused(400, "is no id");
    }
}
