//! Fills a store through `dissent serve`, and measures intake, pages and the corpus.
//!
//! `cargo bench` sends 1,000,000 hits of 10,000 bugs, and `cargo test` a small share. `DISSENT_LOAD_DB` names an empty
//! database to use in place of a temporary SQLite file, and `DISSENT_LOAD_BINARY` another build of `dissent`.

use std::{
    env, fs,
    io::{BufRead, BufReader},
    ops::Range,
    process::{Child, Command, Stdio},
    thread,
    time::Instant,
};

use anyhow::{Context, Result, ensure};
use dissent_service::{corpus, now};
use serde_json::{Value, json};
use ureq::Agent;

const SENDERS: u64 = 8;
const FAMILIES: u64 = 5;
const VERSIONS: u64 = 4;
const CAMPAIGNS: u64 = 200;
const REPRO: &str = include_str!("../../case/tests/case/add-one.case");

struct Server {
    child: Child,
    url: String,
    agent: Agent,
}

impl Server {
    fn start(database: &str) -> Result<Self> {
        let binary = env::var("DISSENT_LOAD_BINARY").unwrap_or(env!("CARGO_BIN_EXE_dissent").into());
        let mut command = Command::new(binary);
        let mut child =
            command.args(["serve", "--listen=127.0.0.1:0", "--db", database]).stdout(Stdio::piped()).spawn()?;
        let line = BufReader::new(child.stdout.take().context("no output")?).lines().next().context("no server")??;
        let agent = Agent::config_builder().proxy(None).max_idle_connections_per_host(SENDERS as usize).build().into();
        Ok(Self { child, url: line.replace("Serving on ", ""), agent })
    }

    fn get(&self, path: &str) -> Result<Vec<u8>> {
        Ok(self.agent.get(format!("{}{path}", self.url)).call()?.body_mut().read_to_vec()?)
    }

    fn post(&self, path: &str, body: String) -> Result<()> {
        self.agent.post(format!("{}{path}", self.url)).send(body)?.body_mut().read_to_vec()?;
        Ok(())
    }

    /// Sends the reports with these numbers, `batch` to a request, and prints the rate.
    fn take_in(
        &self,
        what: &str,
        numbers: Range<u64>,
        batch: u64,
        report: &(dyn Fn(u64) -> String + Sync),
    ) -> Result<()> {
        let (started, Range { start, end }) = (Instant::now(), numbers);
        let send = |sender| {
            (start + sender * batch..end).step_by((SENDERS * batch) as usize).try_for_each(|first| {
                let reports: Vec<String> = (first..end.min(first + batch)).map(report).collect();
                self.post("/api/reports", format!("[{}]", reports.join(",")))
            })
        };
        thread::scope(|scope| {
            let senders: Vec<_> = (0..SENDERS).map(|sender| scope.spawn(move || send(sender))).collect();
            senders.into_iter().try_for_each(|sender| sender.join().expect("a sender does not panic"))
        })?;
        println!(
            "{:>9.0} reports a second: {} {what}, {batch} to a request",
            (end - start) as f64 / started.elapsed().as_secs_f64(),
            end - start
        );
        Ok(())
    }

    fn peak_megabytes(&self) -> Result<f64> {
        let status = fs::read_to_string(format!("/proc/{}/status", self.child.id()))?;
        let peak = status.lines().find_map(|line| line.strip_prefix("VmHWM:")).context("no peak")?;
        Ok(peak.trim_end_matches("kB").trim().parse::<f64>()? * 1024.0 / 1e6)
    }
}

impl Drop for Server {
    fn drop(&mut self) {
        _ = self.child.kill();
        _ = self.child.wait();
    }
}

fn target(family: u64, version: u64) -> String {
    format!(
        r#"{{"name":"driver{family}-sg8","kind":"vulkan","family":"driver{family}","version":"{version}.0","build":"{version}","settings":{{}}}}"#
    )
}

/// Report `number`: one hit of `bug`, with `more` fields.
fn report(number: u64, bug: u64, time: i64, more: &str) -> String {
    let (target, campaign) = (target(bug % FAMILIES, number / 7 % VERSIONS), number / 5000 % CAMPAIGNS);
    format!(
        r#"{{"key":"load.{number}","campaign":"night{campaign}","time":{time},"target":{target},"verdict":"wrong-result",
        "signature":"u32 IAdd shape{bug}","title":"u32 IAdd: {bug} gives 0, must be 1","hits":1{more}}}"#
    )
}

/// A repro with a module of its own, 64 compared values, and a verdict on each other family.
fn evidence(bug: u64) -> String {
    let case = json!(REPRO.replace("OpConstant %uint 1", &format!("OpConstant %uint {bug}")).replace("%sum", "%50"));
    let values = (0..64).map(|lane| {
        format!(r#"{{"resource":"data","offset":{},"step":0,"invocation":{lane},"type":"u32","allowed":"1","actual":"0","wrong":true}}"#, 4 * lane)
    });
    let others = (1..FAMILIES).map(|step| format!(r#"[{},"agree"]"#, target((bug + step) % FAMILIES, 0)));
    let (values, others) = (values.collect::<Vec<_>>().join(","), others.collect::<Vec<_>>().join(","));
    format!(r#","repro":{{"case":{case},"reference":1,"culprit":50,"values":[{values}]}},"others":[{others}]"#)
}

fn status(campaign: u64) -> String {
    let opcodes =
        dissent_case::Op::ALL.iter().take(300).map(|op| format!(r#""{op}":1000"#)).collect::<Vec<_>>().join(",");
    let tally = |family| {
        format!(
            r#"{{"target":{},"verdicts":{{"agree":9000,"wrong-result":1000}},"opcodes":{{{opcodes}}}}}"#,
            target(family, 3)
        )
    };
    let (tallies, end) = ((0..FAMILIES).map(tally).collect::<Vec<_>>().join(","), now() - 3600 * campaign as i64);
    format!(
        r#"{{"key":"night{campaign}","host":"host{}","seed":{campaign},"profile":"all","started":{},"updated":{end},
        "finished":true,"cases":50000,"targets":[{tallies}]}}"#,
        campaign % 8,
        end - 3600
    )
}

fn main() -> Result<()> {
    let is_full = env::args().any(|argument| argument == "--bench");
    let (bugs, hits, campaigns, visits) = if is_full { (10_000, 1_000_000, CAMPAIGNS, 100) } else { (40, 2000, 2, 1) };
    let folder = tempfile::tempdir()?;
    let database = env::var("DISSENT_LOAD_DB").unwrap_or(format!("sqlite:{}/load.db", folder.path().display()));
    let server = Server::start(&database)?;
    let overview = |server: &Server| Ok::<Value, anyhow::Error>(serde_json::from_slice(&server.get("/api/overview")?)?);
    ensure!(overview(&server)?["hits"] == 0, "the database must be empty");

    let first = |bug| report(bug, bug, now() - ((bugs - bug) * 40 * 86_400 / bugs) as i64, &evidence(bug));
    let repeat = |number| report(number, fastrand::Rng::with_seed(number).u64(..bugs), now(), "");
    server.take_in("new bugs with repros", 0..bugs, 20, &first)?;
    server.take_in("repeats", bugs..hits - bugs, 200, &repeat)?;
    server.take_in("repeats", hits - bugs..hits, 1, &repeat)?;
    (0..campaigns).try_for_each(|campaign| server.post("/api/campaigns", status(campaign)))?;
    let totals = overview(&server)?;
    ensure!(totals["hits"] == hits && totals["states"]["new"] == bugs, "the store holds {}", totals["hits"]);

    let pages = [
        "/",
        "/bugs",
        "/bugs?sort=count&page=150",
        "/bugs?sort=title",
        "/bugs?q=iadd+shape77",
        "/bugs?target=driver1*",
        "/bugs?feature=u32",
        "/bugs?campaign=night1",
        "/bugs/ID",
        "/matrix",
        "/campaigns",
        "/coverage",
        "/coverage?family=integer",
        "/corpus",
    ];
    for page in pages {
        let visit = |number: u64| {
            let started = Instant::now();
            server.get(&page.replace("ID", &(1 + number * 97 % bugs).to_string()))?;
            Ok(started.elapsed())
        };
        let mut times = (0..visits).map(visit).collect::<Result<Vec<_>>>()?;
        times.sort();
        let at = |percent: usize| times[(times.len() * percent).div_ceil(100) - 1].as_secs_f64() * 1e3;
        println!("{:>9.1} ms at p95, {:.1} at p50: {page}", at(95), at(50));
    }

    drop(server);
    let (server, started) = (Server::start(&database)?, Instant::now());
    let response = server.agent.get(format!("{}/api/corpus.tar.gz", server.url)).call()?;
    ensure!(corpus::check(&mut response.into_body().into_reader())? == bugs as usize, "the corpus is not whole");
    println!(
        "{:>9.1} MB at the peak of a server that sent {bugs} repros in {:.1?}",
        server.peak_megabytes()?,
        started.elapsed()
    );
    Ok(())
}
