//! Prometheus metrics: this process's requests, and the store's totals at the time of asking.

use std::time::Duration;

use axum::http::StatusCode;
use prometheus_client::{
    metrics::{
        counter::{ConstCounter, Counter},
        family::Family,
        gauge::{ConstGauge, Gauge},
        histogram::{Histogram, exponential_buckets},
    },
    registry::Registry,
};

use crate::{Overview, Receipt};

type Labels = Vec<(&'static str, String)>;

pub(super) struct Metrics {
    requests: Family<Labels, Counter>,
    seconds: Family<Labels, Histogram>,
    reports: Family<Labels, Counter>,
}

impl Default for Metrics {
    fn default() -> Self {
        let seconds = Family::<_, _>::new_with_constructor(|| Histogram::new(exponential_buckets(0.001, 2.5, 10)));
        Self { requests: Family::default(), seconds, reports: Family::default() }
    }
}

impl Metrics {
    pub fn request(&self, route: &str, status: StatusCode, time: Duration) {
        let mut labels = vec![("route", route.to_owned())];
        self.seconds.get_or_create(&labels).observe(time.as_secs_f64());
        labels.push(("status", status.as_str().to_owned()));
        self.requests.get_or_create(&labels).inc();
    }

    pub fn reports(&self, receipts: &[Receipt]) {
        let counted = receipts.iter().filter(|receipt| receipt.bug.is_some()).count();
        for (outcome, count) in [("counted", counted), ("repeated", receipts.len() - counted)] {
            self.reports.get_or_create(&vec![("outcome", outcome.to_owned())]).inc_by(count as u64);
        }
    }

    pub fn encode(&self, overview: &Overview) -> String {
        let bugs = Family::<Labels, Gauge>::default();
        for (state, count) in &overview.states {
            bugs.get_or_create(&vec![("state", state.to_string())]).set(*count);
        }
        let running = overview.hosts.iter().filter(|host| host.running).count() as i64;
        let quiet = overview.hosts.iter().filter(|host| host.quiet).count() as i64;

        let mut registry = Registry::with_prefix("dissent");
        registry.register("http_requests", "Requests answered", self.requests.clone());
        registry.register("http_request_duration_seconds", "Time to a response's head", self.seconds.clone());
        registry.register("reports", "Reports taken in by this process", self.reports.clone());
        registry.register("bugs", "Bugs in each state, flaky ones aside", bugs);
        registry.register("hits", "Hits of all bugs", ConstCounter::new(overview.hits as u64));
        registry.register("hosts_running", "Machines that are fuzzing", ConstGauge::new(running));
        registry.register("hosts_quiet", "Machines that broke off or missed a night", ConstGauge::new(quiet));
        let mut text = String::new();
        prometheus_client::encoding::text::encode(&mut text, &registry).expect("a string takes any text");
        text
    }
}
