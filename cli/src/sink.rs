//! Where a campaign's reports go.

use std::sync::Mutex;

use anyhow::Result;
use dissent_campaign::{Sink, SinkError};
use dissent_case::report::{CampaignStatus, KnownBug, Report};

#[derive(clap::Args)]
pub struct StoreArgs {}

/// Keeps the reports in memory.
#[derive(Default)]
pub struct Tracker(Mutex<Vec<Report>>);

impl StoreArgs {
    pub fn open(&self) -> Result<Tracker> {
        Ok(Tracker::default())
    }
}

impl Tracker {
    pub fn found_by(&self, _campaign: &str) -> Vec<String> {
        self.0
            .lock()
            .unwrap()
            .iter()
            .filter(|report| report.repro.is_some())
            .map(|report| report.title.clone())
            .collect()
    }
}

impl Sink for Tracker {
    fn known_bugs(&self) -> Result<Vec<KnownBug>, SinkError> {
        Ok(Vec::new())
    }

    fn report(&self, report: &Report) -> Result<(), SinkError> {
        self.0.lock().unwrap().push(report.clone());
        Ok(())
    }

    fn status(&self, _: &CampaignStatus) -> Result<(), SinkError> {
        Ok(())
    }
}
