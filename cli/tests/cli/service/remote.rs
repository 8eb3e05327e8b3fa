//! `dissent serve`, `dissent token`, and campaigns that report with `--server`.

use std::{
    fs,
    sync::{Arc, Mutex},
    thread,
};

use super::{
    mock,
    server::Server,
    tool::{self, CAMPAIGN},
};
use crate::sandbox::Sandbox;

/// How many runs of a campaign diverged.
fn divergences(summary: &serde_json::Value) -> u64 {
    summary["verdicts"]["tool"]["wrong-result"].as_u64().unwrap()
}

#[test]
fn a_planted_fault_is_found_stored_and_downloaded_and_fails_only_there() {
    let sandbox = Sandbox::new();
    sandbox.plant(&[("tool", &["xor-as-or"]), ("sound", &[])]);
    let server = Server::start(&sandbox, "--db sqlite:server.db");
    let summary = &sandbox.expect(1, &format!("fuzz {CAMPAIGN} --json --server {}", server.url)).lines()[0];
    let bug = &summary["bugs"][0];
    assert!(bug["instructions"].as_u64().unwrap() <= 15 && bug["count"] == divergences(summary), "{summary}");
    assert!(server.text("/bugs").contains("BitwiseXor") && server.text("/bugs/1").contains("id=\"culprit\""));

    sandbox.write("download.case", server.text("/api/bugs/1/files/case"));
    sandbox.expect(1, "run download.case --target tool");
    let lines = sandbox.expect(0, "run download.case --target sound --target interpreter --json").lines();
    assert_eq!(lines.iter().map(|line| &line["verdict"]).collect::<Vec<_>>(), ["agree"; 2]);
}

#[test]
fn reports_wait_while_the_server_is_away_and_count_once_though_answers_get_lost() {
    #[derive(Clone, Copy)]
    enum Line {
        Down,
        LosesAnswers,
        Up,
    }
    let sandbox = tool::faulty();
    let (server, line) = (Server::start(&sandbox, "--db sqlite:server.db"), Arc::new(Mutex::new(Line::Down)));
    let (url, state) = (server.url.clone(), Arc::clone(&line));
    let relay = mock::start(move |request| match *state.lock().unwrap() {
        Line::Down => None,
        Line::LosesAnswers => request.pass_to(&url).and(None),
        Line::Up => request.pass_to(&url),
    });
    let ran = sandbox.expect(1, &format!("fuzz {CAMPAIGN} --json --server {relay}"));
    assert!(ran.stderr.contains("is away") && ran.stderr.contains("reports wait in .dissent/spool"), "{}", ran.stderr);
    assert_eq!(server.json("/api/bugs")["total"], 0);

    *line.lock().unwrap() = Line::LosesAnswers;
    sandbox.expect(2, &format!("bugs --server {relay}"));
    let spool = fs::read_dir(sandbox.path(".dissent/spool")).unwrap().next().unwrap().unwrap().path();
    fs::write(spool.join("0-damaged.report"), "{").unwrap();
    *line.lock().unwrap() = Line::Up;
    let bugs = sandbox.expect(0, &format!("bugs --json --server {relay}")).lines();
    assert_eq!(bugs[0]["count"], divergences(&ran.lines()[0]));
    assert_eq!(server.json("/api/campaigns")["items"][0]["finished"], true);
    let left: Vec<_> = fs::read_dir(spool).unwrap().map(|entry| entry.unwrap().file_name()).collect();
    assert_eq!(left, ["0-damaged.report.refused"]);
}

#[test]
fn a_server_with_tokens_takes_reports_only_from_a_live_report_token() {
    let sandbox = tool::faulty();
    assert!(sandbox.expect(2, "serve --listen 127.0.0.1:0 --require-tokens").stderr.contains("dissent token create"));
    let [reader, reporter] =
        ["read", "report"].map(|role| sandbox.expect(0, &format!("token create {role} --role {role}")).stdout);
    let server = Server::start(&sandbox, "--require-tokens");
    let fuzz = |token: &str| {
        let mut command = sandbox.command(&format!("fuzz {CAMPAIGN} --server {}", server.url));
        let output = command.env("DISSENT_TOKEN", token).output().unwrap();
        (output.status.code().unwrap(), String::from_utf8(output.stderr).unwrap())
    };
    assert!(matches!(fuzz(""), (2, text) if text.contains("DISSENT_TOKEN")));
    assert!(matches!(fuzz(&reader), (2, text) if text.contains("needs the role `report`")));
    assert_eq!(fuzz(&reporter).0, 1);
    sandbox.expect(0, "token revoke report");
    assert_eq!(fuzz(&reporter).0, 2);
    let listed = sandbox.expect(0, "token list").stdout;
    assert!(listed.contains("revoked") && !listed.contains("dissent_"));
}

#[test]
fn two_campaigns_and_a_server_share_one_sqlite_file() {
    let sandbox = tool::faulty();
    let (server, diverged) = thread::scope(|scope| {
        let campaigns = [(); 2].map(|()| scope.spawn(|| sandbox.expect(1, &format!("fuzz {CAMPAIGN} --json"))));
        let server = Server::start(&sandbox, "");
        let mut note = 0;
        while campaigns.iter().any(|campaign| !campaign.is_finished()) {
            if server.json("/api/overview")["hits"] != 0 {
                note += 1;
                let request = super::server::agent().patch(format!("{}/api/bugs/1", server.url));
                assert_eq!(request.send(format!("{{\"note\":\"{note}\"}}")).unwrap().status(), 200);
            }
            thread::sleep(std::time::Duration::from_millis(20));
        }
        (server, campaigns.map(|campaign| divergences(&campaign.join().unwrap().lines()[0])))
    });
    let bugs = server.json("/api/bugs");
    assert_eq!((&bugs["total"], &bugs["items"][0]["count"]), (&1.into(), &diverged.iter().sum::<u64>().into()));
}
