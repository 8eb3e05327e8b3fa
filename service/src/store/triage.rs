//! What a person does to a bug: its state, title, link and visibility; notes; merge and split.

use dissent_case::{Verdict, report::BugId};
use serde::{Deserialize, Serialize};
use utoipa::ToSchema;

use super::{Store, bugs, history};
use crate::{
    Bug, Error, Result, State,
    db::{Connection, args, list},
    limits,
};

/// What is absent stays as it is.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
pub struct Change {
    /// `reported` needs an upstream link, and `duplicate` the bug that it repeats.
    pub state: Option<State>,
    /// An `http` or `https` address; empty to remove it.
    pub upstream: Option<String>,
    #[schema(value_type = Option<i64>)]
    pub duplicate_of: Option<BugId>,
    pub title: Option<String>,
    pub published: Option<bool>,
    pub note: Option<String>,
}

impl Store {
    pub fn change(&self, id: BugId, actor: &str, change: &Change) -> Result<Bug> {
        self.database.write(|db| {
            let bug = bugs::get(db, id)?;
            if let Some(title) = change.title.as_deref().map(str::trim).filter(|&title| title != bug.title) {
                limits::text("title", title, limits::LINE)?;
                db.execute("UPDATE bugs SET title = $2, renamed = 1 WHERE id = $1", args![id, title])?;
                bugs::refresh(db, id)?;
                history::record(db, id, actor, "title", &format!("was: {}", bug.title))?;
            }
            let upstream = change.upstream.as_deref().map(str::trim).or(bug.upstream.as_deref());
            let upstream = upstream.filter(|link| !link.is_empty());
            if upstream != bug.upstream.as_deref() {
                upstream.map(check_link).transpose()?;
                db.execute("UPDATE bugs SET upstream = $2 WHERE id = $1", args![id, upstream])?;
                history::record(db, id, actor, "upstream", upstream.unwrap_or("removed"))?;
            }
            if let Some(published) = change.published.filter(|&published| published != bug.published) {
                db.execute("UPDATE bugs SET published = $2 WHERE id = $1", args![id, published])?;
                history::record(db, id, actor, "visibility", if published { "published" } else { "made private" })?;
            }
            let state = change.state.or(change.duplicate_of.map(|_| State::Duplicate)).unwrap_or(bug.state);
            match (state, change.duplicate_of.or(bug.duplicate_of)) {
                (State::Reported, _) if upstream.is_none() => {
                    return Err(Error::Invalid("a reported bug needs the address of its upstream report".into()));
                }
                (State::Duplicate, None) => {
                    return Err(Error::Invalid("a duplicate needs the id of the bug that it repeats".into()));
                }
                (State::Duplicate, Some(original)) if bug.duplicate_of != Some(original) => {
                    mark_duplicate(db, id, original, actor)?;
                }
                _ if state != bug.state => {
                    if signature_count(db, id)? == 0 {
                        return Err(Error::Invalid(format!(
                            "bug {id} was merged into another: split its signatures off there to undo that"
                        )));
                    }
                    history::set_state(db, id, actor, state, "")?;
                }
                _ => {}
            }
            if let Some(note) = change.note.as_deref().map(str::trim).filter(|note| !note.is_empty()) {
                limits::text("note", note, limits::NOTE)?;
                history::record(db, id, actor, "note", note)?;
            }
            bugs::get(db, id)
        })
    }

    /// Moves the signatures, hits and repros of bug `id` to `into`, which it gives. `id` stays, as a duplicate.
    pub fn merge(&self, id: BugId, into: BugId, actor: &str) -> Result<Bug> {
        self.database.write(|db| {
            let (source, target) = (bugs::get(db, id)?, bugs::get(db, into)?);
            let refuse = |why: &str| Err(Error::Invalid(format!("bug {id} cannot be merged into bug {into}: {why}")));
            if source.family != target.family {
                return refuse("they belong to different families, so mark it as a duplicate instead");
            } else if (source.verdict == Verdict::Flaky) != (target.verdict == Verdict::Flaky) {
                return refuse("flaky reports are kept apart, so mark it as a duplicate instead");
            } else if signature_count(db, id)? == 0 {
                return refuse("it was merged already");
            } else if target.published && !source.published {
                return refuse("that would publish its repro, so publish it or make the other private first");
            }
            mark_duplicate(db, id, into, actor)?;
            db.script(&format!(
                "UPDATE signatures SET bug = {into} WHERE bug = {id};
                 INSERT INTO finds SELECT campaign, {into} FROM finds WHERE bug = {id} ON CONFLICT DO NOTHING;
                 DELETE FROM finds WHERE bug = {id};
                 INSERT INTO results AS r SELECT {into}, build, verdict, affected, clean_runs, reference, time
                     FROM results WHERE bug = {id}
                     ON CONFLICT (bug, build) DO UPDATE SET verdict = excluded.verdict, affected = 1, clean_runs = 0
                     WHERE excluded.affected = 1 AND excluded.clean_runs = 0;
                 DELETE FROM results WHERE bug = {id};
                 UPDATE bugs SET hits = 0 WHERE id = {id}"
            ))?;
            history::record(db, into, actor, "merge", &format!("took in bug {id}: {}", source.title))?;
            if target.state == State::Fixed && source.state.is_open() {
                history::set_state(db, into, actor, State::Confirmed, &format!("bug {id} was still open"))?;
            }
            bugs::refresh(db, id)?;
            recount(db, into)
        })
    }

    /// Moves some `signatures` of bug `id` to a new bug, which it gives.
    pub fn split(&self, id: BugId, signatures: &[i64], actor: &str) -> Result<Bug> {
        limits::at_most("signatures", signatures.len(), limits::BATCH)?;
        self.database.write(|db| {
            let old = bugs::get(db, id)?;
            let own: Vec<i64> = db.all("SELECT id FROM signatures WHERE bug = $1", args![id])?;
            if let Some(stranger) = signatures.iter().find(|signature| !own.contains(signature)) {
                return Err(Error::Invalid(format!("bug {id} has no signature {stranger}")));
            } else if signatures.is_empty() || own.iter().all(|signature| signatures.contains(signature)) {
                return Err(Error::Invalid("choose some of the bug's signatures, and leave it at least one".into()));
            }
            let moved = list(signatures);
            let sql =
                format!("SELECT target, verdict, title FROM signatures WHERE id IN ({moved}) ORDER BY id LIMIT 1");
            let (target, verdict, title): (String, Verdict, String) = db.one(&sql, &[])?;
            let new = bugs::create(db, &old.family, &target, verdict, &title, super::now())?;
            // Which of the two a retest or another target spoke of is unknown: only the hits are certain.
            db.script(&format!(
                "UPDATE signatures SET bug = {new} WHERE id IN ({moved});
                 INSERT INTO results SELECT {new}, g.build, MIN(s.verdict), 1, 0, 0, MAX(g.last_seen)
                     FROM sightings g JOIN signatures s ON s.id = g.signature WHERE s.bug = {new} GROUP BY g.build;
                 DELETE FROM results WHERE bug = {id} AND clean_runs = 0 AND build NOT IN
                     (SELECT g.build FROM sightings g JOIN signatures s ON s.id = g.signature WHERE s.bug = {id})"
            ))?;
            history::record(db, id, actor, "split", &format!("gave up signatures to bug {new}"))?;
            history::record(db, new, actor, "split", &format!("split from bug {id}"))?;
            recount(db, id)?;
            recount(db, new)
        })
    }
}

fn check_link(link: &str) -> Result<()> {
    limits::at_most("upstream", link.len(), limits::LINE)?;
    let rest = link.strip_prefix("https://").or(link.strip_prefix("http://")).unwrap_or_default();
    if rest.is_empty() || rest.contains(|c: char| c.is_whitespace() || c.is_control() || "<>".contains(c)) {
        return Err(Error::Invalid("the upstream link must be one http:// or https:// address".into()));
    }
    Ok(())
}

fn signature_count(db: &mut Connection, bug: BugId) -> Result<i64> {
    db.one("SELECT COUNT(*) FROM signatures WHERE bug = $1", args![bug])
}

/// Duplicates point straight at an original, so they form neither chains nor circles.
fn mark_duplicate(db: &mut Connection, id: BugId, original: BugId, actor: &str) -> Result<()> {
    if id == original {
        return Err(Error::Invalid(format!("bug {id} cannot be a duplicate of itself")));
    } else if let Some(first) = bugs::get(db, original)?.duplicate_of {
        return Err(Error::Invalid(format!("bug {original} is itself a duplicate, of bug {first}")));
    }
    history::set_state(db, id, actor, State::Duplicate, &format!("of bug {original}"))?;
    db.execute("UPDATE bugs SET duplicate_of = $2 WHERE id = $1 OR duplicate_of = $1", args![id, original])
}

/// Brings a bug in line with the signatures that it now has, and makes its retests due.
fn recount(db: &mut Connection, bug: BugId) -> Result<Bug> {
    let sightings = format!("FROM sightings g JOIN signatures s ON s.id = g.signature WHERE s.bug = {bug}");
    db.script(&format!(
        "UPDATE bugs SET hits = (SELECT SUM(g.hits) {sightings}), last_seen = (SELECT MAX(g.last_seen) {sightings}),
             first_seen = (SELECT MIN(first_seen) FROM signatures WHERE bug = {bug}),
             target = (SELECT target FROM signatures WHERE bug = {bug} ORDER BY first_seen, id LIMIT 1)
         WHERE id = {bug};
         UPDATE results SET reference = 0 WHERE bug = {bug}"
    ))?;
    bugs::refresh(db, bug)?;
    bugs::get(db, bug)
}
