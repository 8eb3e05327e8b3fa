//! A `dissent serve` of the test's own.

use std::{
    io::{BufRead, BufReader},
    process::{Child, Command, Stdio},
};

use serde_json::Value;
use ureq::Agent;

use crate::sandbox::Sandbox;

/// A child that gets `kill -9` when it is dropped.
pub struct Process(pub Child);

impl Drop for Process {
    fn drop(&mut self) {
        _ = self.0.kill();
        _ = self.0.wait();
    }
}

pub struct Server {
    pub url: String,
    _process: Process,
}

pub fn agent() -> Agent {
    Agent::config_builder().http_status_as_error(false).proxy(None).build().into()
}

impl Server {
    pub fn start(sandbox: &Sandbox, options: &str) -> Self {
        Self::from(sandbox.command(&format!("serve --listen 127.0.0.1:0 {options}")))
    }

    pub fn text(&self, path: &str) -> String {
        let mut response = agent().get(format!("{}{path}", self.url)).call().unwrap();
        assert_eq!(response.status(), 200, "{path}");
        response.body_mut().read_to_string().unwrap()
    }

    pub fn json(&self, path: &str) -> Value {
        serde_json::from_str(&self.text(path)).unwrap()
    }
}

impl From<Command> for Server {
    fn from(mut command: Command) -> Self {
        let mut process = Process(command.stdout(Stdio::piped()).spawn().unwrap());
        let line = BufReader::new(process.0.stdout.take().unwrap()).lines().next().expect("the server starts").unwrap();
        Self { url: line.strip_prefix("Serving on ").unwrap().to_owned(), _process: process }
    }
}
