//! Takes in reports: each counted once, repeats in bulk, and concurrent senders in one commit.

use std::{
    collections::{BTreeMap, BTreeSet},
    mem,
    sync::{Arc, Condvar, Mutex, OnceLock, PoisonError},
};

use dissent_case::{
    Verdict,
    report::{BugId, Report, TargetBuild},
};
use serde::{Deserialize, Serialize};
use utoipa::ToSchema;

use super::{
    Store, bugs, builds, campaigns,
    history::{self, AUTOMATIC},
    receipts::Receipts,
    repros::Prepared,
    retest, sha256,
};
use crate::{
    Error, Result, State,
    db::{Connection, args, list},
    limits,
};

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, ToSchema)]
pub struct Receipt {
    pub key: String,
    /// The bug that it was counted for; null if a report with this key had arrived before.
    #[schema(value_type = Option<i64>)]
    pub bug: Option<BugId>,
}

struct Entry {
    report: Report,
    /// Names the signature within all families.
    hash: String,
    repro: Option<Prepared>,
}

struct Delivery {
    entries: Vec<Entry>,
    outcome: OnceLock<Result<Vec<Receipt>>>,
}

/// Deliveries wait here while a commit is under way, and then share the next.
#[derive(Default)]
pub(super) struct Queue {
    waiting: Mutex<Waiting>,
    committed: Condvar,
}

#[derive(Default)]
struct Waiting {
    deliveries: Vec<Arc<Delivery>>,
    committing: bool,
}

impl Store {
    /// Stores all of `reports` or none. They are on disk when it returns.
    pub fn report(&self, reports: Vec<Report>) -> Result<Vec<Receipt>> {
        limits::at_most("reports", reports.len(), limits::BATCH)?;
        let entries = reports.into_iter().enumerate().map(|(position, report)| {
            Entry::new(report).map_err(|error| Error::Invalid(format!("report {}: {error}", position + 1)))
        });
        let delivery = Arc::new(Delivery { entries: entries.collect::<Result<_>>()?, outcome: OnceLock::new() });

        let lock = || self.queue.waiting.lock().unwrap_or_else(PoisonError::into_inner);
        let mut waiting = lock();
        waiting.deliveries.push(delivery.clone());
        let busy = |waiting: &mut Waiting| waiting.committing && delivery.outcome.get().is_none();
        waiting = self.queue.committed.wait_while(waiting, busy).unwrap_or_else(PoisonError::into_inner);
        if delivery.outcome.get().is_none() {
            waiting.committing = true;
            let group = mem::take(&mut waiting.deliveries);
            drop(waiting);
            self.commit(&group);
            lock().committing = false;
            self.queue.committed.notify_all();
        }
        delivery.outcome.wait().clone()
    }

    fn commit(&self, group: &[Arc<Delivery>]) {
        let entries: Vec<&Entry> = group.iter().flat_map(|delivery| &delivery.entries).collect();
        let mut receipts = self.database.write(|db| take_in(db, &entries)).map(Vec::into_iter);
        for Delivery { entries, outcome } in group.iter().map(Arc::as_ref) {
            outcome.get_or_init(|| match &mut receipts {
                Ok(receipts) => Ok(receipts.take(entries.len()).collect()),
                Err(error) => Err(error.clone()),
            });
        }
    }
}

impl Entry {
    fn new(mut report: Report) -> Result<Self> {
        let case = limits::report(&report)?;
        let repro = report.repro.take().zip(case).map(|(repro, case)| Prepared::new(&repro, &case)).transpose()?;
        let identity = (&report.target.family, report.verdict == Verdict::Flaky, &report.signature);
        Ok(Self { hash: sha256(serde_json::to_string(&identity)?), report, repro })
    }
}

fn take_in(db: &mut Connection, entries: &[&Entry]) -> Result<Vec<Receipt>> {
    let hashes: BTreeSet<String> = entries.iter().map(|entry| format!("'{}'", entry.hash)).collect();
    let sql = format!(
        "SELECT s.hash, s.id, s.bug, b.state FROM signatures s JOIN bugs b ON b.id = s.bug WHERE s.hash IN ({})",
        list(hashes)
    );
    let known = db.all::<(String, (i64, BugId, State))>(&sql, &[])?;
    let mut intake =
        Intake { db, signatures: known.into_iter().collect(), builds: Vec::new(), tally: Tally::default() };
    let mut keys = Receipts::default();
    let mut receipts = Vec::with_capacity(entries.len());
    for entry in entries {
        let is_new = keys.admit(intake.db, &entry.report.key)?;
        let bug = is_new.then(|| intake.add(entry)).transpose()?;
        receipts.push(Receipt { key: entry.report.key.clone(), bug });
    }
    intake.tally.save(intake.db)?;
    keys.save(db)?;
    Ok(receipts)
}

struct Intake<'a> {
    db: &'a mut Connection,
    /// By hash: the signature's id, its bug, and the state that this was in.
    signatures: BTreeMap<String, (i64, BugId, State)>,
    /// The builds registered so far, each with its id and the time that it was registered for.
    builds: Vec<(&'a TargetBuild, i64, i64)>,
    tally: Tally<'a>,
}

impl<'a> Intake<'a> {
    fn add(&mut self, entry: &'a Entry) -> Result<BugId> {
        let report = &entry.report;
        let build = self.build(&report.target, report.time)?;
        let known = self.signatures.get(&entry.hash).copied();
        let (signature, bug, state) = match known {
            Some(known) => known,
            None => self.add_signature(entry)?,
        };
        let mut improved = false;
        if let Some(repro) = &entry.repro {
            improved = repro.offer(self.db, signature, build, report)?;
        }
        if improved || known.is_none() {
            bugs::refresh(self.db, bug)?;
        }
        if state == State::Fixed {
            retest::notice_divergence(self.db, bug, build, report.time)?;
        }

        let reference = entry.repro.as_ref().map_or(0, |repro| repro.reference);
        for (other, verdict) in &report.others {
            let other = self.build(other, report.time)?;
            self.tally.result(bug, other, *verdict, reference, report.time);
        }
        self.tally.result(bug, build, report.verdict, reference, report.time);
        self.tally.hit(bug, signature, build, report);
        Ok(bug)
    }

    fn build(&mut self, target: &'a TargetBuild, time: i64) -> Result<i64> {
        if let Some(&(_, id, _)) = self.builds.iter().rfind(|&&(seen, _, at)| at >= time && seen == target) {
            return Ok(id);
        }
        let id = builds::register(self.db, target, time)?;
        self.builds.push((target, id, time));
        Ok(id)
    }

    fn add_signature(&mut self, entry: &Entry) -> Result<(i64, BugId, State)> {
        let Report { target, verdict, title, time, signature: text, .. } = &entry.report;
        let mut owner: Option<(BugId, State)> = None;
        if let Some(repro) = &entry.repro {
            // A repro that we hold, failing in the same way, has only had its signature recomputed.
            owner = self.db.optional(
                "SELECT b.id, b.state FROM repros r JOIN signatures s ON s.id = r.signature JOIN bugs b ON b.id = s.bug
                 WHERE r.hash = $1 AND b.family = $2 AND s.verdict = $3 ORDER BY b.id LIMIT 1",
                args![&repro.hash, &target.family, verdict.to_string()],
            )?;
        }
        let (bug, state) = match owner {
            Some((bug, state)) => {
                history::record(self.db, bug, AUTOMATIC, "signature", &format!("also known as {text}"))?;
                (bug, state)
            }
            None => {
                let bug = bugs::create(self.db, &target.family, &target.name, *verdict, title, *time)?;
                history::record(self.db, bug, AUTOMATIC, "found", &format!("on {} {}", target.name, target.version))?;
                (bug, State::New)
            }
        };
        let signature = self.db.one(
            "INSERT INTO signatures (hash, bug, text, verdict, title, target, first_seen)
             VALUES ($1, $2, $3, $4, $5, $6, $7) RETURNING id",
            args![&entry.hash, bug, text, verdict.to_string(), title, &target.name, *time],
        )?;
        self.signatures.insert(entry.hash.clone(), (signature, bug, state));
        Ok((signature, bug, state))
    }
}

/// Hits, and the time of the last.
#[derive(Clone, Copy, Default)]
struct Hits(i64, i64);

/// What a batch adds to the counters, saved with one statement a table.
#[derive(Default)]
struct Tally<'a> {
    bugs: BTreeMap<BugId, Hits>,
    sightings: BTreeMap<(i64, i64), Hits>,
    results: BTreeMap<(BugId, i64), (Verdict, u32, i64)>,
    finds: BTreeMap<&'a str, (i64, BTreeSet<BugId>)>,
}

impl<'a> Tally<'a> {
    fn hit(&mut self, bug: BugId, signature: i64, build: i64, report: &'a Report) {
        for hits in [self.bugs.entry(bug).or_default(), self.sightings.entry((signature, build)).or_default()] {
            *hits = Hits(hits.0 + i64::from(report.hits), hits.1.max(report.time));
        }
        if let Some(campaign) = &report.campaign {
            self.finds.entry(campaign).or_insert((report.time, BTreeSet::new())).1.insert(bug);
        }
    }

    fn result(&mut self, bug: BugId, build: i64, verdict: Verdict, reference: u32, time: i64) {
        let result = self.results.entry((bug, build)).or_insert((verdict, reference, time));
        if verdict.is_divergence() {
            *result = (verdict, result.1.max(reference), result.2.max(time));
        }
    }

    fn save(self, db: &mut Connection) -> Result<()> {
        if self.bugs.is_empty() {
            return Ok(());
        }
        let bugs = list(self.bugs.iter().map(|(bug, Hits(hits, time))| format!("({bug},{hits},{time})")));
        let sightings = self.sightings.iter();
        let sightings = list(sightings.map(|((id, build), Hits(hits, time))| format!("({id},{build},{hits},{time})")));
        let results = list(self.results.iter().map(|((bug, build), (verdict, reference, time))| {
            let (affected, clean) = (u8::from(verdict.is_divergence()), u8::from(*verdict == Verdict::Agree));
            format!("({bug},{build},'{verdict}',{affected},{clean},{reference},{time})")
        }));
        // One repro that agrees does not clear a build of a bug: only a retest does.
        let mut sql = format!(
            "WITH added (bug, count, time) AS (VALUES {bugs})
             UPDATE bugs SET hits = hits + added.count,
                 last_seen = CASE WHEN added.time > last_seen THEN added.time ELSE last_seen END
             FROM added WHERE id = added.bug;
             INSERT INTO sightings AS s VALUES {sightings} ON CONFLICT (signature, build) DO UPDATE SET
                 hits = s.hits + excluded.hits,
                 last_seen = CASE WHEN excluded.last_seen > s.last_seen THEN excluded.last_seen ELSE s.last_seen END;
             INSERT INTO results AS r VALUES {results} ON CONFLICT (bug, build) DO UPDATE SET
                 verdict = excluded.verdict, affected = 1, clean_runs = 0, time = excluded.time,
                 reference = CASE excluded.reference WHEN 0 THEN r.reference ELSE excluded.reference END
             WHERE excluded.affected = 1 AND excluded.time >= r.time;"
        );
        for (key, (time, bugs)) in self.finds {
            let campaign = campaigns::id(db, key, time)?;
            let finds = list(bugs.iter().map(|bug| format!("({campaign},{bug})")));
            sql += &format!("INSERT INTO finds VALUES {finds} ON CONFLICT DO NOTHING;");
        }
        db.script(&sql)
    }
}
