//! `kill -9` under load, and a full disk. `DISSENT_KILLS` sets how often each test kills, and `DISSENT_KILLS_DB` a
//! database that is empty and not SQLite.

use std::{
    collections::BTreeMap,
    env,
    process::{Command, Stdio},
    sync::{Arc, Mutex, mpsc},
    thread,
    time::Duration,
};

use serde_json::{Value, json};

use super::{
    mock,
    server::{Process, Server, agent},
    tool,
};
use crate::sandbox::Sandbox;

const BATCH: u64 = 5;

fn kills() -> usize {
    env::var("DISSENT_KILLS").map_or(3, |count| count.parse().unwrap())
}

/// Sends batch `number` of a stream whose reports are all of one bug. Gives the status and the answer, if one came.
fn send(url: &str, stream: &str, number: u64) -> Option<(u16, String)> {
    let target = json!({ "name": "t", "kind": "tool", "family": "t", "version": "1", "build": "1", "settings": {} });
    let report = |place| {
        json!({ "key": format!("{stream}.{place}"), "time": dissent_service::now(), "target": target,
                "verdict": "crash", "signature": stream, "title": stream, "hits": 1 })
    };
    let reports: Vec<Value> = (number * BATCH..(number + 1) * BATCH).map(report).collect();
    let mut response = agent().post(format!("{url}/api/reports")).send_json(reports).ok()?;
    Some((response.status().as_u16(), response.body_mut().read_to_string().ok()?))
}

fn hits(server: &Server, query: &str) -> u64 {
    let page = server.json(&format!("/api/bugs?verdict=all&per_page=1000&{query}"));
    page["items"].as_array().unwrap().iter().map(|bug| bug["count"].as_u64().unwrap()).sum()
}

#[test]
fn a_killed_server_loses_no_acknowledged_report_and_doubles_none() {
    let (sandbox, mut random) = (Sandbox::new(), fastrand::Rng::with_seed(1));
    let options = env::var("DISSENT_KILLS_DB").map_or(String::new(), |url| format!("--db {url}"));
    // Each sender's stream, and how many of its batches were acknowledged.
    let mut senders = ["north", "east", "south", "west"].map(|stream| (stream, 0u64));
    let mut server = Server::start(&sandbox, &options);
    for _ in 0..kills() {
        let (url, (progress, acknowledged)) = (server.url.clone(), mpsc::channel());
        thread::scope(|scope| {
            for (stream, done) in &mut senders {
                let (url, progress) = (&url, progress.clone());
                scope.spawn(move || {
                    // The first was acknowledged already, as by a sender that died before it could note that.
                    for number in done.saturating_sub(1).. {
                        let Some((status, answer)) = send(url, stream, number) else { break };
                        assert_eq!(status, 200, "{answer}");
                        *done = (*done).max(number + 1);
                        progress.send(()).unwrap();
                    }
                });
            }
            (0..random.u32(10..40)).for_each(|_| acknowledged.recv_timeout(Duration::from_secs(60)).unwrap());
            thread::sleep(Duration::from_micros(random.u64(..10_000)));
            drop(server);
        });
        server = Server::start(&sandbox, &options);
        for (stream, done) in senders {
            let stored = hits(&server, &format!("q={stream}"));
            assert!([done * BATCH, (done + 1) * BATCH].contains(&stored), "{stored} hits for {done} batches");
        }
    }
    for (stream, done) in senders {
        send(&server.url, stream, done).unwrap();
        assert_eq!(hits(&server, &format!("q={stream}")), (done + 1) * BATCH);
    }
    println!("{} kills, {} reports, each counted once", kills(), hits(&server, ""));
}

#[test]
fn a_killed_campaign_loses_no_spooled_report_and_doubles_none() {
    let (sandbox, mut random) = (tool::faulty(), fastrand::Rng::with_seed(1));
    let server = Server::start(&sandbox, "");
    let (sent, (arrival, arrivals)) = (Arc::new(Mutex::new(BTreeMap::new())), mpsc::channel());
    let (url, seen) = (server.url.clone(), Arc::clone(&sent));
    // It holds back each new report for a moment, so that kills land before the server has it, and before it answers.
    let relay = mock::start(move |request| {
        let reports: Vec<Value> =
            if request.path == "/api/reports" { serde_json::from_str(&request.body).unwrap() } else { vec![] };
        let mut seen = seen.lock().unwrap();
        let known = seen.len();
        seen.extend(reports.iter().map(|report| (report["key"].to_string(), report["hits"].as_u64().unwrap())));
        if seen.len() > known {
            arrival.send(()).unwrap();
            thread::sleep(Duration::from_millis(10));
            return request.pass_to(&url).filter(|_| seen.len() % 2 == 0);
        }
        request.pass_to(&url).filter(|_| request.path != "/api/known-bugs")
    });
    for seed in 0..kills() {
        let mut command =
            sandbox.command(&format!("fuzz --target tool --profile compute --size 200 --seed {seed} --server {relay}"));
        let campaign = Process(command.stderr(Stdio::null()).spawn().unwrap());
        arrivals.recv_timeout(Duration::from_secs(120)).unwrap();
        thread::sleep(Duration::from_millis(random.u64(..30)));
        drop(campaign);
    }
    (0..2).for_each(|_| drop(sandbox.expect(0, &format!("bugs --server {relay}"))));
    let sent = sent.lock().unwrap();
    assert_eq!(hits(&server, ""), sent.values().sum::<u64>());
    let waiting = glob::glob(sandbox.path(".dissent/spool/*/*.report").to_str().unwrap()).unwrap();
    assert_eq!(waiting.count(), 0);
    println!("{} kills, {} reports, each counted once", kills(), sent.len());
}

#[test]
fn a_full_disk_gives_a_clear_error_and_loses_nothing() {
    let sandbox = Sandbox::new();
    sandbox.expect(0, "bugs");
    // A limit on the size of files makes writes fail as a full disk does, and needs no privilege.
    let mut cramped = Command::new("sh");
    cramped.args([
        "-c",
        "trap '' XFSZ; ulimit -f 800; exec \"$0\" serve --listen 127.0.0.1:0",
        env!("CARGO_BIN_EXE_dissent"),
    ]);
    cramped.current_dir(sandbox.path("")).stderr(Stdio::null());
    let server = Server::from(cramped);
    let answers = (0..1000).map(|number| (number, send(&server.url, "north", number).unwrap()));
    let (taken, (status, answer)) = answers.into_iter().find(|(_, answer)| answer.0 != 200).unwrap();
    assert!(taken > 0 && status == 507 && answer.contains("disk is probably full"), "{status} {answer}");
    assert_eq!(hits(&server, ""), taken * BATCH);
    drop(server);

    let server = Server::start(&sandbox, "");
    assert_eq!(send(&server.url, "north", taken).unwrap().0, 200);
    assert_eq!(hits(&server, ""), (taken + 1) * BATCH);
}
