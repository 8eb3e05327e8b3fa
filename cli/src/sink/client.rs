//! The service's JSON API, from outside.

use std::{io::Read, time::Duration};

use anyhow::{Result, ensure};
use serde::{Serialize, de::DeserializeOwned};
use ureq::{
    Agent, Body,
    http::{Response, Uri},
};

#[derive(Clone)]
pub struct Client {
    agent: Agent,
    pub address: String,
    token: Option<String>,
}

#[derive(Clone, Debug, thiserror::Error)]
#[error("the server at {address} {reason}")]
pub struct Failure {
    pub kind: FailureKind,
    address: String,
    reason: String,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum FailureKind {
    /// The same request may succeed later.
    Away,
    /// This request never will.
    Refused,
    /// None will, until the user mends the address or the token.
    Denied,
}

/// Whether `error` comes from a server that may yet come back.
pub fn is_away(error: &anyhow::Error) -> bool {
    error.downcast_ref().is_some_and(|failure: &Failure| failure.kind == FailureKind::Away)
}

/// Follows no redirect, so that what it sends goes only where the user said.
pub fn agent() -> Agent {
    let wait = |seconds| Some(Duration::from_secs(seconds));
    let config = Agent::config_builder()
        .user_agent(concat!("dissent/", env!("CARGO_PKG_VERSION")))
        .http_status_as_error(false)
        .max_redirects(0)
        .timeout_connect(wait(5))
        .timeout_global(wait(90));
    config.build().into()
}

impl Client {
    pub fn new(address: &str, token: Option<String>) -> Result<Self> {
        let is_web = |uri: Uri| matches!(uri.scheme_str(), Some("http" | "https")) && uri.query().is_none();
        ensure!(address.parse().is_ok_and(is_web), "--server takes an address such as http://HOST:8080");
        let is_plain = token.iter().flat_map(|token| token.bytes()).all(|byte| byte.is_ascii_graphic());
        ensure!(is_plain, "DISSENT_TOKEN holds more than a token");
        Ok(Self { agent: agent(), address: address.trim_end_matches('/').to_owned(), token })
    }

    pub fn get<T: DeserializeOwned>(&self, path: &str) -> Result<T, Failure> {
        self.parse(self.check(self.authorize(self.agent.get(self.address.clone() + path)).call())?)
    }

    pub fn post<T: DeserializeOwned>(&self, path: &str, body: &impl Serialize) -> Result<T, Failure> {
        self.parse(self.send(path, &serde_json::to_vec(body).expect("the API's types are JSON"))?)
    }

    pub fn send(&self, path: &str, json: &[u8]) -> Result<Body, Failure> {
        let request = self.agent.post(self.address.clone() + path).content_type("application/json");
        self.check(self.authorize(request).send(json))
    }

    pub fn download(&self, path: &str) -> Result<impl Read + use<>, Failure> {
        let request = self.authorize(self.agent.get(self.address.clone() + path));
        let request = request.config().timeout_global(Some(Duration::from_secs(3600))).build();
        Ok(self.check(request.call())?.into_reader())
    }

    pub fn parse<T: DeserializeOwned>(&self, body: Body) -> Result<T, Failure> {
        serde_json::from_reader(std::io::BufReader::new(body.into_reader())).map_err(|error| match error.is_io() {
            true => self.failure(FailureKind::Away, format!("broke off: {error}")),
            false => self.failure(FailureKind::Denied, format!("does not answer as `dissent serve` does: {error}")),
        })
    }

    fn authorize<B>(&self, request: ureq::RequestBuilder<B>) -> ureq::RequestBuilder<B> {
        self.token.iter().fold(request, |request, token| request.header("authorization", format!("Bearer {token}")))
    }

    fn check(&self, response: Result<Response<Body>, ureq::Error>) -> Result<Body, Failure> {
        let response = response.map_err(|error| self.failure(FailureKind::Away, format!("is away ({error})")))?;
        let (status, mut body) = (response.status(), response.into_body());
        let kind = match status.as_u16() {
            200..300 => return Ok(body),
            401 => return Err(self.failure(FailureKind::Denied, "needs a live token in DISSENT_TOKEN".into())),
            400 | 413 => FailureKind::Refused,
            408 | 429 | 500.. => FailureKind::Away,
            _ => FailureKind::Denied,
        };
        let problem = body.read_json::<serde_json::Value>().unwrap_or_default();
        let reason = problem["error"].as_str().map_or(status.to_string(), |text| text.replace(char::is_control, " "));
        Err(self.failure(kind, format!("answers: {reason}")))
    }

    fn failure(&self, kind: FailureKind, reason: String) -> Failure {
        Failure { kind, address: self.address.clone(), reason }
    }
}
