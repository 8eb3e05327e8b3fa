//! Campaigns' totals, and what they add up to: runs by hour, and coverage.

use std::collections::BTreeMap;

use dissent_case::{Verdict, report::CampaignStatus};
use serde::{Deserialize, Serialize};
use utoipa::ToSchema;

use super::{HOUR, Paging, Store, builds, now};
use crate::{
    Page, Result,
    db::{Connection, args, from_row},
    limits,
};

/// A running campaign sends its status more often than this many seconds.
const QUIET_AFTER: i64 = 10 * 60;

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, ToSchema)]
pub struct Campaign {
    pub key: String,
    pub host: String,
    /// In decimal: JavaScript's numbers are too short for it.
    pub seed: String,
    pub profile: String,
    pub started: i64,
    pub updated: i64,
    pub finished: bool,
    pub cases: i64,
    pub runs: i64,
    pub targets: Vec<Tally>,
    /// How many bugs it hit, flaky ones too.
    pub bugs: i64,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, ToSchema)]
pub struct Tally {
    pub target: String,
    pub version: String,
    #[schema(value_type = BTreeMap<crate::described::Verdict, u64>)]
    pub verdicts: BTreeMap<Verdict, u64>,
}

/// By target and opcode, how many judged runs held it.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, ToSchema)]
pub struct Coverage(pub BTreeMap<String, BTreeMap<String, u64>>);

impl Campaign {
    /// Of `campaigns c`.
    pub(super) const COLUMNS: &str = "c.key, c.host, c.seed, c.profile, c.started, c.updated, c.finished, c.cases, \
        c.runs, c.tallies, (SELECT COUNT(*) FROM finds WHERE campaign = c.id)";

    /// Whether it stopped sending without saying that it was done.
    pub fn is_quiet(&self) -> bool {
        is_quiet(self.finished, self.updated)
    }
}

pub(super) fn is_quiet(finished: bool, updated: i64) -> bool {
    !finished && now() - updated > QUIET_AFTER
}

from_row! {
    Campaign => |row| Campaign {
        key: row.next()?, host: row.next()?, seed: row.next()?, profile: row.next()?, started: row.next()?,
        updated: row.next()?, finished: row.next()?, cases: row.next()?, runs: row.next()?, targets: row.json()?,
        bugs: row.next()?,
    };
}

impl Store {
    /// Replaces a campaign's totals. One that arrives late or twice changes nothing.
    pub fn status(&self, status: &CampaignStatus) -> Result<()> {
        limits::status(status)?;
        let runs = status.targets.iter().flat_map(|tally| tally.verdicts.values()).sum::<u64>() as i64;
        let tallies = status.targets.iter().map(|tally| Tally {
            target: tally.target.name.clone(),
            version: tally.target.version.clone(),
            verdicts: tally.verdicts.clone(),
        });
        let tallies = serde_json::to_string(&tallies.collect::<Vec<_>>())?;
        let covered = status.targets.iter().map(|tally| (tally.target.name.clone(), tally.opcodes.clone()));
        let covered = Coverage(covered.collect());

        self.database.write(|db| {
            let id = id(db, &status.key, status.started)?;
            let (finished, updated, runs_before, covered_before): (bool, i64, i64, String) =
                db.one("SELECT finished, updated, runs, opcodes FROM campaigns WHERE id = $1", args![id])?;
            if finished || status.updated < updated || runs < runs_before {
                return Ok(());
            }
            for tally in &status.targets {
                builds::register(db, &tally.target, status.updated)?;
            }
            add_coverage(db, &serde_json::from_str(&covered_before)?, &covered)?;
            db.execute(
                "INSERT INTO activity AS a VALUES ($1, $2) ON CONFLICT (hour) DO UPDATE SET runs = a.runs + $2",
                args![status.updated / HOUR, runs - runs_before],
            )?;
            let CampaignStatus { host, seed, profile, started, updated, finished, cases, .. } = status;
            let covered = if *finished { "{}".to_owned() } else { serde_json::to_string(&covered)? };
            let (seed, cases) = (seed.to_string(), *cases as i64);
            db.execute(
                "UPDATE campaigns SET host = $2, seed = $3, profile = $4, started = $5, updated = $6, finished = $7,
                     cases = $8, runs = $9, tallies = $10, opcodes = $11 WHERE id = $1",
                args![id, host, seed, profile, *started, *updated, *finished, cases, runs, tallies, covered],
            )
        })
    }

    /// Newest first.
    pub fn campaigns(&self, paging: Paging) -> Result<Page<Campaign>> {
        let query = [Campaign::COLUMNS, "campaigns c WHERE c.updated > 0", "c.started DESC, c.id DESC"];
        self.database.read(|db| paging.fetch(db, query, &[]))
    }

    pub fn coverage(&self) -> Result<Coverage> {
        let rows = self.database.connection()?.all::<(String, String)>("SELECT target, opcodes FROM coverage", &[])?;
        let parsed = rows.into_iter().map(|(target, opcodes)| Ok((target, serde_json::from_str(&opcodes)?)));
        parsed.collect::<Result<_>>().map(Coverage)
    }
}

/// The id of the campaign `key`, which a report may name before its first status has come.
pub(super) fn id(db: &mut Connection, key: &str, time: i64) -> Result<i64> {
    match db.optional("SELECT id FROM campaigns WHERE key = $1", args![key])? {
        Some(id) => Ok(id),
        None => db.one("INSERT INTO campaigns (key, started) VALUES ($1, $2) RETURNING id", args![key, time]),
    }
}

fn add_coverage(db: &mut Connection, before: &Coverage, after: &Coverage) -> Result<()> {
    for (target, opcodes) in &after.0 {
        let before = before.0.get(target);
        if opcodes.is_empty() || before == Some(opcodes) {
            continue;
        }
        let stored = db.optional::<String>("SELECT opcodes FROM coverage WHERE target = $1", args![target])?;
        let mut totals: BTreeMap<String, u64> = serde_json::from_str(stored.as_deref().unwrap_or("{}"))?;
        for (opcode, runs) in opcodes {
            let counted = before.and_then(|before| before.get(opcode)).copied().unwrap_or(0);
            let total = totals.entry(opcode.clone()).or_default();
            *total = total.saturating_add(runs.saturating_sub(counted));
        }
        db.execute(
            "INSERT INTO coverage VALUES ($1, $2) ON CONFLICT (target) DO UPDATE SET opcodes = excluded.opcodes",
            args![target, serde_json::to_string(&totals)?],
        )?;
    }
    Ok(())
}
