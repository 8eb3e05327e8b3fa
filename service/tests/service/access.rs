//! Who may do what.

use std::{
    io::{Read, Write},
    net::TcpStream,
};

use dissent_case::{Verdict, report::Report};
use dissent_service::{Role, corpus, http::Access, limits};
use serde_json::json;

use crate::{
    samples::*,
    site::{Database, FORM, Site},
};

/// The least role of each page and form; `None` where the public gets an answer.
const PAGES: [(&str, &str, Option<Role>); 14] = [
    ("GET", "/", Some(Role::Read)),
    ("GET", "/bugs", None),
    ("GET", "/bugs/1", Some(Role::Read)),
    ("POST", "/bugs/1", Some(Role::Triage)),
    ("POST", "/bugs/1/merge", Some(Role::Triage)),
    ("POST", "/bugs/1/split", Some(Role::Triage)),
    ("GET", "/matrix", Some(Role::Read)),
    ("GET", "/corpus", None),
    ("GET", "/campaigns", Some(Role::Read)),
    ("GET", "/coverage", Some(Role::Read)),
    ("GET", "/login", None),
    ("POST", "/login", None),
    ("POST", "/logout", None),
    ("GET", "/assets/style.css", None),
];

/// Each operation that the API describes, on private bug 1, with the least role that it names.
fn operations(site: &Site) -> Vec<(String, String, Option<Role>)> {
    let document = site.get("/api/openapi.json").json();
    let paths = document["paths"].as_object().unwrap().iter();
    let operations = paths.flat_map(|(path, item)| item.as_object().unwrap().iter().map(move |entry| (path, entry)));
    let operations = operations.map(|(path, (method, operation))| {
        let ways = operation["security"].as_array().unwrap();
        let role = ways.last().unwrap()["token"][0].as_str().map(|role| role.parse().unwrap());
        let is_public = ways[0] == json!({}) && !path.contains("{id}");
        (method.to_uppercase(), path.replace("{id}", "1").replace("{extension}", "case"), role.filter(|_| !is_public))
    });
    operations.collect()
}

on_both! {
    fn every_route_refuses_no_token_and_too_weak_a_one(database: Database) {
        let mut site = Site::start(database, Access::Tokens);
        site.report(&[report("secret")]);
        let mut routes = operations(&site);
        assert_eq!(routes.len(), 20);
        routes.extend(PAGES.map(|(method, path, role)| (method.to_owned(), path.to_owned(), role)));
        for held in [None, Some(Role::Read), Some(Role::Report), Some(Role::Triage)] {
            site.token = held.map(|role| site.store.create_token(&role.to_string(), role).unwrap());
            for (method, path, needed) in &routes {
                let answer = site.call(method, path, "");
                let refusal = Some(answer.status).filter(|status| [401, 403].contains(status));
                let expected = (held < *needed).then_some(if held.is_none() { 401 } else { 403 });
                assert_eq!(refusal, expected, "{method} {path} as {held:?}");
                assert!(answer.status < 500 && (held.is_some() || !answer.text().contains("Title of")), "{path}");
            }
        }
        site.token = Some("dissent_unknown".into());
        routes.iter().for_each(|(method, path, _)| assert_eq!(site.call(method, path, "").status, 401, "{path}"));
    }

    fn only_a_published_bug_is_public_and_without_its_notes(database: Database) {
        let mut site = Site::start(database, Access::Tokens);
        let others = vec![(target("beta", "1"), Verdict::Crash)];
        site.report(&[Report { others, ..report("open") }, report("secret")]);
        site.change(1, json!({ "published": true, "note": "In confidence" })).ok();
        site.send("POST", "/api/bugs/2/merge", json!({ "into": 1 })).refused(400, "would publish");
        site.token = None;
        assert_eq!((site.list(""), site.list("q=secret"), site.list("target=beta")), (vec![1], vec![], vec![]));
        for path in ["/bugs", "/bugs/1", "/corpus", "/api/bugs/1", "/api/bugs/1/files/md"] {
            let text = site.get(path).text();
            assert!(text.contains("Title of open") && !["secret", "confidence", "beta"].iter().any(|word| text.contains(word)));
        }
        assert_eq!(corpus::read(&mut &site.get("/api/corpus.tar.gz").body[..]).unwrap().len(), 1);
        assert_eq!([2, 3].map(|id| site.call("GET", &format!("/api/bugs/{id}"), "").status), [401; 2]);
    }

    fn a_browser_logs_in_and_out_and_revoking_ends_its_session(database: Database) {
        let site = Site::start(database, Access::Tokens);
        let token = site.token.clone().unwrap();
        let log_in = |next: &str| site.raw("POST", "/login", &[FORM], &format!("token={token}&next={next}"));
        let cookie = || log_in("/").header("set-cookie").split(';').next().unwrap().to_owned();
        let visit = |cookie: &str| site.raw("GET", "/matrix", &[("cookie", cookie)], "").status;
        site.raw("POST", "/login", &[FORM], "token=wrong").refused(401, "unknown");
        assert!(log_in("/").header("set-cookie").contains("HttpOnly; SameSite=Lax"));
        for (next, led) in [("/matrix", "/matrix"), ("//example.org", "/"), ("/%5Cexample.org", "/"), ("/%09/a", "/")] {
            assert_eq!(log_in(next).header("location"), led);
        }

        let (first, second) = (cookie(), cookie());
        site.raw("POST", "/logout", &[("cookie", &first)], "").ok();
        assert_eq!([visit(&first), visit(&second)], [401, 200]);
        assert_eq!(site.database.sql(&format!("SELECT COUNT(*) FROM tokens WHERE hash LIKE '%{}%'", &token[8..])), [0]);
        site.store.revoke_token("owner").unwrap();
        assert_eq!([visit(&second), site.call("GET", "/api/overview", "").status], [401; 2]);
    }

    fn loopback_checks_host_and_origin(site: Site) {
        site.report(&[report("a")]);
        site.raw("GET", "/api/bugs", &[("host", "localhost:1")], "").ok();
        for header in [("host", "example.org"), ("host", "localhost.example.org"), ("x-forwarded-for", "192.0.2.1")] {
            site.raw("GET", "/api/bugs", &[header], "").refused(403, "--require-tokens");
        }
        let post = |header| site.raw("POST", "/bugs/1", &[FORM, header], "state=invalid");
        for header in [("origin", "https://example.org"), ("origin", "null"), ("sec-fetch-site", "cross-site")] {
            post(header).refused(403, "another site");
        }
        assert_eq!(site.bug(1)["state"], "new");
        post(("origin", &site.address)).ok();
    }

    fn an_upload_past_the_limit_is_refused_unread(site: Site) {
        let mut stream = TcpStream::connect(site.address.trim_start_matches("http://")).unwrap();
        let head = format!("POST /api/reports HTTP/1.1\r\nhost: localhost\r\ncontent-length: {}\r\n\r\n", limits::REQUEST + 1);
        stream.write_all(head.as_bytes()).unwrap();
        let mut start = [0; 12];
        stream.read_exact(&mut start).unwrap();
        assert_eq!(&start, b"HTTP/1.1 413");
    }
}

#[test]
fn the_table_of_pages_has_every_route() {
    let source = include_str!("../../../dashboards/src/lib.rs");
    assert_eq!(source.matches("get(").count() + source.matches("post(").count(), PAGES.len());
}
