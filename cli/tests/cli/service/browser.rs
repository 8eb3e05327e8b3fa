//! The dashboard in headless Chromium, through WebDriver.

use std::{
    io::{BufRead, BufReader},
    process::{Command, Stdio},
    thread,
    time::Duration,
};

use serde_json::{Value, json};

use super::{
    server::{Process, Server, agent},
    tool,
};
use crate::sandbox::Sandbox;

const ENTER: char = '\u{e007}';

struct Browser {
    session: String,
    _driver: Process,
}

impl Browser {
    /// It downloads into the sandbox, and can reach nothing but loopback.
    fn start(sandbox: &Sandbox) -> Self {
        let mut driver = Process(Command::new("chromedriver").arg("--port=0").stdout(Stdio::piped()).spawn().unwrap());
        let mut lines = BufReader::new(driver.0.stdout.as_mut().unwrap()).lines().map(Result::unwrap);
        let port = lines.find_map(|line| Some(line.split_once("successfully on port ")?.1.replace('.', ""))).unwrap();
        let options = json!({
            "args": ["--headless", "--no-sandbox", "--disable-gpu", "--disable-dev-shm-usage", "--no-proxy-server",
                     "--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1", "--window-size=1280,900"],
            "prefs": { "download.default_directory": sandbox.path("") },
        });
        let wishes = json!({ "goog:chromeOptions": options, "timeouts": { "implicit": 30_000 } });
        let mut browser = Self { session: format!("http://127.0.0.1:{port}/session"), _driver: driver };
        let session = browser.post("", json!({ "capabilities": { "alwaysMatch": wishes } }));
        browser.session += &format!("/{}", session["sessionId"].as_str().unwrap());
        browser
    }

    #[track_caller]
    fn post(&self, path: &str, body: Value) -> Value {
        let mut response = agent().post(format!("{}{path}", self.session)).send_json(&body).unwrap();
        let answer: Value = response.body_mut().read_json().unwrap();
        assert_eq!(response.status(), 200, "{path} {body}: {}", answer["value"]["message"]);
        answer["value"].clone()
    }

    /// Waits for an element, and gives its path.
    #[track_caller]
    fn find(&self, selector: &str) -> String {
        let element = self.post("/element", json!({ "using": "css selector", "value": selector }));
        format!("/element/{}", element.as_object().unwrap().values().next().unwrap().as_str().unwrap())
    }

    fn click(&self, selector: &str) {
        self.post(&format!("{}/click", self.find(selector)), json!({}));
    }

    fn type_in(&self, selector: &str, text: &str) {
        self.post(&format!("{}/value", self.find(selector)), json!({ "text": text }));
    }

    fn evaluate(&self, expression: &str) -> Value {
        self.post("/execute/sync", json!({ "script": format!("return {expression}"), "args": [] }))
    }
}

impl Drop for Browser {
    fn drop(&mut self) {
        _ = agent().delete(&self.session).call();
    }
}

fn await_download(sandbox: &Sandbox, name: &str) {
    let arrived = (0..600).any(|_| {
        thread::sleep(Duration::from_millis(50));
        sandbox.path(name).metadata().is_ok_and(|file| file.len() > 0)
    });
    assert!(arrived, "{name} was not downloaded");
}

#[test]
fn from_the_overview_to_a_triaged_bug_and_a_corpus_that_replays() {
    let sandbox = tool::with_bug();
    let token = sandbox.expect(0, "token create triager --role triage").stdout;
    let (server, browser) = (Server::start(&sandbox, "--require-tokens"), Browser::start(&sandbox));
    browser.post("/url", json!({ "url": server.url }));
    browser.type_in("[name=token]", &format!("{}{ENTER}", token.trim()));
    browser.find(".figures");
    browser.type_in("body", "j");
    browser.type_in("a.bug:focus", &ENTER.to_string());

    browser.find("#culprit");
    browser.find(".lanes .wrong");
    let note = "<img src=x onerror=\"document.title='run'\"> & <b>bold</b>";
    browser.click("#triage option[value=reported]");
    browser.type_in("#triage [name=upstream]", "https://example.org/issues/1");
    browser.type_in("#triage [name=note]", note);
    browser.click("#triage button");
    browser.find(".heading .badge.reported");
    assert_eq!(browser.evaluate("document.querySelector('.history .note p').innerText"), note);
    assert_eq!(sandbox.expect(0, "bugs --json").lines()[0]["upstream"], "https://example.org/issues/1");

    browser.click("#repro");
    await_download(&sandbox, "bug-1.case");
    sandbox.expect(1, "run bug-1.case --target tool");
    browser.click("nav [href='/corpus']");
    browser.click("#corpus");
    await_download(&sandbox, "dissent-corpus.tar.gz");
    let lines = sandbox.expect(1, "corpus replay dissent-corpus.tar.gz --target tool --json").lines();
    assert_eq!((lines.len(), &lines[0]["verdict"]), (1, &"wrong-result".into()));

    let background = || browser.evaluate("getComputedStyle(document.body).backgroundColor");
    let light = background();
    browser.click("#theme");
    assert_ne!(background(), light);
    let phone = json!({ "width": 360, "height": 740, "deviceScaleFactor": 1, "mobile": false });
    browser.post("/goog/cdp/execute", json!({ "cmd": "Emulation.setDeviceMetricsOverride", "params": phone }));
    for path in ["/", "/bugs", "/bugs/1", "/matrix", "/campaigns", "/coverage", "/corpus"] {
        browser.post("/url", json!({ "url": format!("{}{path}", server.url) }));
        assert!(
            browser.evaluate("document.documentElement.scrollWidth").as_u64().unwrap() <= 360,
            "{path} is too wide"
        );
        let outside = "performance.getEntriesByType('resource').filter(entry => !entry.name.startsWith(origin))";
        assert_eq!(browser.evaluate(outside), json!([]));
    }
}
