//! Taking in reports and campaigns' totals.

use std::thread;

use dissent_case::{
    Verdict,
    report::{CampaignStatus, Report},
};
use dissent_service::{Store, limits, now};
use serde_json::json;

use crate::{samples::*, site::Site};

on_both! {
    fn a_report_that_comes_twice_counts_once(site: Site) {
        let first = Report { hits: 5, ..report("a") };
        assert_eq!(site.report(&[first.clone(), first.clone()]), [Some(1), None]);
        assert_eq!(site.report(&[first, repeat("a")]), [None, Some(1)]);
        assert_eq!(site.bug(1)["count"], 6);
    }

    fn storage_grows_with_bugs_and_not_with_hits(site: Site) {
        let tables = ["bugs", "signatures", "repros", "blobs", "pieces", "sightings", "results", "events", "receipts"];
        let hit = |number| Report { key: format!("night.{number}"), campaign: Some("night".into()), ..repeat("a") };
        site.report(&[report("a"), hit(0)]);
        let before = tables.map(|table| site.database.rows(table));
        site.report(&(1..=1000).map(hit).collect::<Vec<_>>());
        assert_eq!(tables.map(|table| site.database.rows(table)), before);
        assert_eq!(site.bug(1)["count"], 1002);
    }

    fn a_module_is_stored_once(site: Site) {
        site.report(&[report("a"), report("b"), report("c")]);
        assert_eq!(site.database.sql("SELECT COUNT(*) FROM blobs WHERE text LIKE '%OpIAdd%'"), [1]);
        assert_eq!(site.get("/api/bugs/2/files/case").text(), report("b").repro.unwrap().case);
    }

    fn the_smallest_repro_is_kept(site: Site) {
        for padding in [9, 2, 5] {
            site.report(&[with_case("a", case("", "OpIAdd", padding))]);
        }
        assert_eq!(site.get("/api/bugs/1/files/case").text(), case("", "OpIAdd", 2));
        assert_eq!(site.database.sql("SELECT COUNT(*) FROM blobs WHERE text LIKE '%OpIAdd%'"), [1]);
    }

    fn builds_of_a_family_share_a_bug_and_flaky_reports_stay_apart(site: Site) {
        let on = |name, version| Report { target: target(name, version), ..report("a") };
        let flaky = Report { verdict: Verdict::Flaky, ..report("a") };
        let bugs = site.report(&[on("alpha", "1"), on("alpha-wide", "2"), on("beta", "1"), flaky]);
        assert_eq!(bugs, [1, 1, 2, 3].map(Some));
        assert_eq!((site.list("sort=id"), site.list("verdict=flaky")), (vec![1, 2], vec![3]));
    }

    fn a_recomputed_signature_joins_its_bug(site: Site) {
        let renamed = Report { signature: "another name".into(), ..report("a") };
        assert_eq!(site.report(&[report("a"), renamed]), [Some(1); 2]);
    }

    fn a_batch_with_a_bad_report_stores_nothing_and_names_the_fault(site: Site) {
        let faults = [
            (with_case("b", "no case".into()), "`repro.case` is no case file"),
            (Report { verdict: Verdict::Agree, ..report("b") }, "no divergence"),
            (Report { title: "x".repeat(limits::LINE + 1), ..report("b") }, "`title` has a length"),
            (Report { time: now() * 1000, ..report("b") }, "clock"),
        ];
        for (bad, reason) in faults {
            site.send("POST", "/api/reports", [report("a"), bad]).refused(400, reason);
        }
        site.send("POST", "/api/reports", vec![repeat("a"); limits::BATCH + 1]).refused(400, "limit is 1000");
        site.call("POST", "/api/reports", "[{").refused(400, "not the JSON expected");
        assert_eq!(site.database.rows("bugs"), 0);
    }

    fn concurrent_senders_through_two_stores_lose_nothing(site: Site) {
        let second = Store::open(&site.database.url).unwrap();
        thread::scope(|scope| {
            for _ in 0..3 {
                scope.spawn(|| (0..10).for_each(|bug| drop(site.report(&[report(&bug.to_string())]))));
                scope.spawn(|| (0..10).for_each(|bug| drop(second.report(vec![report(&bug.to_string())]).unwrap())));
            }
        });
        assert_eq!(site.database.sql("SELECT hits FROM bugs"), [6; 10]);
    }

    fn totals_that_come_late_or_twice_change_nothing(site: Site) {
        let last = CampaignStatus { finished: true, ..status("night", 30) };
        for status in [status("night", 10), status("night", 20), status("night", 10), last.clone(), last] {
            site.send("POST", "/api/campaigns", status).ok();
        }
        site.send("POST", "/api/campaigns", status("day", 5)).ok();
        let campaigns = site.get("/api/campaigns").json();
        assert_eq!((&campaigns["total"], &campaigns["items"][1]["runs"]), (&json!(2), &json!(30)));
        assert_eq!(site.get("/api/coverage").json()["alpha"]["IAdd"], 35);
        let hours = site.get("/api/overview").json()["hours"].as_array().unwrap().clone();
        assert_eq!(hours.iter().map(|hour| hour["runs"].as_i64().unwrap()).sum::<i64>(), 35);
    }

    fn a_worker_that_breaks_off_shows_as_quiet(site: Site) {
        let old = CampaignStatus { host: "gone".into(), started: now() - 7200, updated: now() - 3600, ..status("a", 1) };
        site.send("POST", "/api/campaigns", old).ok();
        site.send("POST", "/api/campaigns", status("b", 1)).ok();
        site.report(&[report("a")]);
        assert!(site.get("/").text().contains("1 worker went quiet"));
        let metrics = site.get("/metrics").text();
        for line in ["dissent_hosts_quiet 1", "dissent_hosts_running 1", "dissent_bugs{state=\"new\"} 1", "# EOF"] {
            assert!(metrics.lines().any(|found| found == line), "{line} in {metrics}");
        }
    }
}
