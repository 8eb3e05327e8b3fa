//! Filters, order and pages.

use dissent_case::{Verdict, report::Report};
use dissent_service::now;
use serde_json::json;

use crate::{samples::*, site::Site};

on_both! {
    fn bugs_are_filtered_and_sorted(site: Site) {
        site.report(&[
            Report { hits: 5, time: now() - 200_000, ..with_case("100% Größe", case("1", "OpIMul", 3)) },
            Report { verdict: Verdict::Crash, campaign: Some("night".into()), hits: 9, ..report("lower_io") },
            Report { target: target("beta-wide", "1"), ..with_case("lower io", case("3", "OpISub", 1)) },
            repeat("bare"),
        ]);
        site.change(2, json!({ "state": "fixed" })).ok();
        let since = format!("since={}", now() - 1000);
        let queries: &[(&str, &[i64])] = &[
            ("", &[4, 3, 2, 1]),
            ("q=&state=&family=", &[4, 3, 2, 1]),
            ("q=LOWER+io", &[3, 2]),
            ("q=r_i", &[2]),
            ("q=%25", &[1]),
            ("q=GR%C3%96", &[1]),
            ("q=%233", &[3]),
            ("q=%27%3B--%00", &[]),
            ("state=open", &[4, 3, 1]),
            ("state=fixed,invalid", &[2]),
            ("verdict=crash", &[2]),
            ("family=beta", &[3]),
            ("target=*-wide", &[3]),
            ("feature=OpIMul", &[1]),
            ("feature=vulkan", &[3, 2, 1]),
            ("campaign=night", &[2]),
            (&since, &[4, 3, 2]),
            ("sort=count", &[2, 1, 4, 3]),
            ("sort=instructions", &[2, 3, 1, 4]),
            ("sort=instructions&reverse=true", &[1, 3, 2, 4]),
            ("sort=id&per_page=3&page=2", &[4]),
            ("page=4000000000", &[]),
        ];
        for (query, ids) in queries {
            assert_eq!(site.list(query), *ids, "{query}");
        }
        assert_eq!(site.get("/api/bugs?per_page=3&page=2").json()["total"], 4);
    }

    fn a_bad_query_is_told_what_to_use(site: Site) {
        let queries = [("state=x", "confirmed"), ("verdict=agree", "crash"), ("sort=x", "newest"), ("page=0", "at 1")];
        for (query, advice) in queries {
            site.call("GET", &format!("/api/bugs?{query}"), "").refused(400, advice);
            site.call("GET", &format!("/bugs?{query}"), "").refused(400, advice);
        }
    }

    fn the_list_keeps_its_filters_in_its_links(site: Site) {
        site.report(&[report("a&b 1"), report("a&b 2"), report("c")]);
        let page = site.get("/bugs?q=a%26b&state=&sort=count&per_page=1").text().replace("&#38;", "&");
        assert!(page.contains(r#"rel="next" href="/bugs?q=a%26b&sort=count&page=2&per_page=1""#), "{page}");
        assert!(page.contains(r#"aria-sort="descending"><a href="/bugs?q=a%26b&sort=count&reverse=true&per_page=1""#));
    }
}
