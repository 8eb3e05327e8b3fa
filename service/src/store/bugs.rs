//! One bug: creating it, what follows from its signatures, and reading it whole.

use std::collections::BTreeMap;

use dissent_case::{
    Verdict,
    report::{BugId, KnownBug, Repro},
};

use super::{
    Store,
    history::{self, AUTOMATIC},
    repros,
};
use crate::{
    Bug, BugDetail, Build, BuildResult, Error, Evidence, Result, Scope,
    db::{Connection, args, list},
};

impl Store {
    pub fn bug(&self, id: BugId, scope: Scope) -> Result<BugDetail> {
        self.database.read(|db| {
            let bug = visible(db, id, scope)?;
            let signatures = db.all(
                "SELECT s.id, s.text, s.title,
                     (SELECT CAST(SUM(hits) AS BIGINT) FROM sightings WHERE signature = s.id), r.instructions
                 FROM signatures s LEFT JOIN repros r ON r.signature = s.id WHERE s.bug = $1 ORDER BY s.id",
                args![id],
            )?;
            let mut detail = BugDetail {
                evidence: evidence(db, &[id])?.remove(&id),
                results: results(db, id)?,
                duplicates: Vec::new(),
                history: Vec::new(),
                signatures,
                bug,
            };
            if scope == Scope::All {
                detail.duplicates = db.all("SELECT id FROM bugs WHERE duplicate_of = $1 ORDER BY id", args![id])?;
                let sql = "SELECT bug, time, actor, kind, text FROM events WHERE bug = $1 ORDER BY id";
                detail.history = db.all(sql, args![id])?;
            } else {
                // That another vendor's driver fails too is for its own bug to tell.
                detail.results.retain(|result| result.build.target.family == detail.bug.family);
            }
            Ok(detail)
        })
    }

    /// The smallest repro of each of `bugs` that has one.
    pub(crate) fn evidence(&self, bugs: &[BugId]) -> Result<BTreeMap<BugId, Evidence>> {
        self.database.read(|db| evidence(db, bugs))
    }

    /// The bugs whose repeats a campaign should only count. Fixed ones are not among them: a campaign is to go on
    /// trying their triggers.
    pub fn known_bugs(&self) -> Result<Vec<KnownBug>> {
        self.database.read(|db| {
            let mut signatures: BTreeMap<BugId, Vec<String>> = BTreeMap::new();
            for (bug, text) in db.all("SELECT bug, text FROM signatures ORDER BY id", &[])? {
                signatures.entry(bug).or_default().push(text);
            }
            let sql = format!(
                "SELECT {} FROM bugs b WHERE b.state <> 'fixed' AND b.verdict <> 'flaky' ORDER BY b.id",
                Bug::COLUMNS
            );
            let bugs: Vec<Bug> = db.all(&sql, &[])?;
            let mut evidence = evidence(db, &bugs.iter().map(|bug| bug.id).collect::<Vec<_>>())?;
            let known = bugs.into_iter().filter_map(|Bug { id, family, verdict, title, .. }| {
                let repro: Repro = evidence.remove(&id)?.repro;
                Some(KnownBug { id, family, verdict, title, signatures: signatures.remove(&id)?, repro })
            });
            Ok(known.collect())
        })
    }
}

fn evidence(db: &mut Connection, bugs: &[BugId]) -> Result<BTreeMap<BugId, Evidence>> {
    let sql = format!("SELECT id, repro FROM bugs WHERE repro IS NOT NULL AND id IN ({})", list(bugs));
    let best: Vec<(BugId, i64)> = db.all(&sql, &[])?;
    let mut repros = repros::load(db, &best.iter().map(|&(_, signature)| signature).collect::<Vec<_>>())?;
    Ok(best.into_iter().filter_map(|(bug, signature)| Some((bug, repros.remove(&signature)?))).collect())
}

pub(super) fn get(db: &mut Connection, id: BugId) -> Result<Bug> {
    visible(db, id, Scope::All)
}

fn visible(db: &mut Connection, id: BugId, scope: Scope) -> Result<Bug> {
    let bug = db.optional::<Bug>(&format!("SELECT {} FROM bugs b WHERE b.id = $1", Bug::COLUMNS), args![id])?;
    match (bug, scope) {
        (Some(bug), _) if bug.published || scope == Scope::All => Ok(bug),
        (_, Scope::All) => Err(Error::NotFound(format!("bug {id}"))),
        (_, Scope::Published) => Err(Error::Unauthenticated),
    }
}

pub(super) fn results(db: &mut Connection, bug: BugId) -> Result<Vec<BuildResult>> {
    let sql = format!(
        "SELECT {}, r.verdict, r.affected, r.clean_runs, r.reference, r.time,
             (SELECT CAST(SUM(g.hits) AS BIGINT) FROM signatures s JOIN sightings g ON g.signature = s.id
              WHERE s.bug = r.bug AND g.build = r.build)
         FROM results r JOIN builds t ON t.id = r.build WHERE r.bug = $1 ORDER BY t.family, t.name, t.id DESC",
        Build::COLUMNS
    );
    db.all(&sql, args![bug])
}

pub(super) fn create(
    db: &mut Connection,
    family: &str,
    target: &str,
    verdict: Verdict,
    title: &str,
    time: i64,
) -> Result<BugId> {
    db.one(
        "INSERT INTO bugs (family, target, verdict, title, changed, first_seen, last_seen)
         VALUES ($1, $2, $3, $4, $5, $5, $5) RETURNING id",
        args![family, target, verdict.to_string(), title, time],
    )
}

/// Works out again what follows from a bug's signatures: its smallest repro, its title, and what a search finds.
pub(super) fn refresh(db: &mut Connection, id: BugId) -> Result<()> {
    /// The size of a signature's repro, and its id.
    type Rank = (Option<i64>, i64);

    let (mut bug, renamed): (Bug, bool) =
        db.one(&format!("SELECT {}, b.renamed FROM bugs b WHERE b.id = $1", Bug::COLUMNS), args![id])?;
    let signatures: Vec<(Rank, Verdict, String, String)> = db.all(
        "SELECT r.instructions, s.id, s.verdict, s.title, s.text
         FROM signatures s LEFT JOIN repros r ON r.signature = s.id WHERE s.bug = $1",
        args![id],
    )?;
    let best = signatures.iter().filter(|((size, _), ..)| size.is_some()).min_by_key(|(rank, ..)| rank);
    let (mut size, mut repro) = (None, None);
    if let Some(((instructions, signature), verdict, title, _)) = best {
        (size, repro, bug.verdict) = (*instructions, Some(*signature), *verdict);
        if !renamed {
            bug.title.clone_from(title);
        }
    }
    if let (Some(before), Some(after)) = (bug.instructions, size)
        && after < before
    {
        history::record(db, id, AUTOMATIC, "repro", &format!("down from {before} to {after} instructions"))?;
    }
    let mut words = vec![bug.title.as_str(), &bug.family, &bug.target];
    words.extend(signatures.iter().map(|(.., text)| text.as_str()));
    db.execute(
        "UPDATE bugs SET repro = $2, instructions = $3, verdict = $4, title = $5, words = $6 WHERE id = $1",
        args![id, repro, size, bug.verdict.to_string(), &bug.title, words.join("\n").to_lowercase()],
    )
}
