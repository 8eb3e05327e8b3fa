//! Where bugs are kept: a database, or a server that has one.

mod client;
mod courier;
mod spool;

use std::{
    io::{self, Read, Write},
    path::PathBuf,
};

use anyhow::{Context, Result};
use client::Client;
pub use client::{agent, is_away};
use courier::Courier;
use dissent_campaign::{Sink, SinkError};
use dissent_case::report::{BugId, CampaignStatus, KnownBug, Report};
use dissent_service::{
    Bug, BugDetail, BugQuery, DueRetest, Page, Paging, Retest, RetestQuery, Scope, Sort, Store, corpus::Selection,
};

const DEFAULT_DATABASE: &str = "sqlite:.dissent/dissent.db";

#[derive(clap::Args)]
pub struct DatabaseArgs {
    /// sqlite:PATH or postgres://USER@HOST/NAME [default: $DISSENT_DB, or else sqlite:.dissent/dissent.db]
    #[arg(long, global = true, value_name = "URL")]
    db: Option<String>,
}

#[derive(clap::Args)]
pub struct StoreArgs {
    #[command(flatten)]
    database: DatabaseArgs,
    /// Use the store of the `dissent serve` at this address, with the token in $DISSENT_TOKEN
    #[arg(long, global = true, value_name = "URL", conflicts_with = "db")]
    server: Option<String>,
    /// Where reports wait while the server is away
    #[arg(long, global = true, value_name = "DIR", default_value = ".dissent/spool")]
    spool: PathBuf,
}

pub enum Tracker {
    Local(Store),
    Remote(Client, Courier),
}

/// A variable's value, unless it is blank, as CI systems leave a secret that was never set.
pub fn variable(name: &str) -> Option<String> {
    std::env::var(name).ok().map(|value| value.trim().to_owned()).filter(|value| !value.is_empty())
}

/// An empty list, if it could not be had because the server is away.
pub fn unless_away<T>(list: Result<Vec<T>>) -> Result<Vec<T>> {
    list.or_else(|error| if is_away(&error) { Ok(Vec::new()) } else { Err(error) })
}

impl DatabaseArgs {
    pub fn open(&self) -> Result<Store> {
        let url = self.db.clone().or_else(|| variable("DISSENT_DB"));
        Ok(Store::open(url.as_deref().unwrap_or(DEFAULT_DATABASE))?)
    }
}

impl StoreArgs {
    /// With a server, this also sends what earlier commands left in the spool.
    pub fn open(&self) -> Result<Tracker> {
        let Some(server) = &self.server else { return self.database.open().map(Tracker::Local) };
        let client = Client::new(server, variable("DISSENT_TOKEN"))?;
        Ok(Tracker::Remote(client.clone(), Courier::start(client, &self.spool)))
    }
}

impl Tracker {
    /// Sends what still waits, or says where it stays.
    pub fn finish(&self) -> Result<()> {
        match self {
            Self::Local(_) => Ok(()),
            Self::Remote(_, courier) => courier.flush(),
        }
    }

    /// Every match, by id unless `query` has an order.
    pub fn bugs(&self, query: &BugQuery) -> Result<Vec<Bug>> {
        let query = BugQuery { sort: query.sort.or(Some(Sort::Id)), ..query.clone() };
        let client = match self {
            Self::Local(store) => return Ok(store.all_bugs(&query, Scope::All)?),
            Self::Remote(client, _) => client,
        };
        let (query, mut bugs) = (serde_urlencoded::to_string(query)?, Vec::new());
        for page in 1.. {
            let Page { items, .. } =
                client.get(&format!("/api/bugs?{query}&page={page}&per_page={}", Paging::LARGEST))?;
            let is_last = items.len() < Paging::LARGEST as usize;
            bugs.extend(items);
            if is_last {
                break;
            }
        }
        Ok(bugs)
    }

    /// The bugs that a campaign hit, flaky ones too.
    pub fn found_by(&self, campaign: &str) -> Result<Vec<Bug>> {
        self.bugs(&BugQuery { campaign: Some(campaign.into()), verdict: Some("all".into()), ..BugQuery::default() })
    }

    pub fn bug(&self, id: BugId) -> Result<BugDetail> {
        match self {
            Self::Local(store) => Ok(store.bug(id, Scope::All)?),
            Self::Remote(client, _) => Ok(client.get(&format!("/api/bugs/{id}"))?),
        }
    }

    pub fn due_retests(&self, query: &RetestQuery) -> Result<Vec<DueRetest>> {
        match self {
            Self::Local(store) => Ok(store.due_retests(query)?),
            Self::Remote(client, _) => Ok(client.post("/api/due-retests", query)?),
        }
    }

    pub fn retest(&self, id: BugId, retest: &Retest) -> Result<Bug> {
        match self {
            Self::Local(store) => Ok(store.retest(id, retest)?),
            Self::Remote(client, _) => Ok(client.post(&format!("/api/bugs/{id}/retests"), retest)?),
        }
    }

    pub fn write_corpus(&self, query: &BugQuery, out: &mut dyn Write) -> Result<()> {
        match self {
            Self::Local(store) => Ok(Selection::new(store, query, Scope::All)?.write(store, out)?),
            Self::Remote(client, _) => {
                let path = format!("/api/corpus.tar.gz?{}", serde_urlencoded::to_string(query)?);
                io::copy(client.download(&path)?.by_ref(), out).map(drop).context("the download broke off")
            }
        }
    }
}

impl Sink for Tracker {
    fn known_bugs(&self) -> Result<Vec<KnownBug>, SinkError> {
        match self {
            Self::Local(store) => Ok(store.known_bugs()?),
            Self::Remote(_, courier) => courier.known_bugs().map_err(explained),
        }
    }

    fn report(&self, report: &Report) -> Result<(), SinkError> {
        match self {
            Self::Local(store) => Ok(store.report(vec![report.clone()]).map(drop)?),
            Self::Remote(_, courier) => courier.report(report).map_err(explained),
        }
    }

    fn status(&self, status: &CampaignStatus) -> Result<(), SinkError> {
        match self {
            Self::Local(store) => Ok(store.status(status)?),
            Self::Remote(_, courier) => courier.status(status).map_err(explained),
        }
    }
}

fn explained(error: anyhow::Error) -> SinkError {
    format!("{error:#}").into()
}
