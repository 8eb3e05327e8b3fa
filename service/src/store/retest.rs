//! Retests, and the changes of state that follow from them: fixed, regressed, invalid.

use std::collections::BTreeMap;

use dissent_case::{
    Verdict,
    report::{BugId, TargetBuild},
};
use serde::{Deserialize, Serialize};
use utoipa::ToSchema;

use super::{
    DAY, Store, bugs, builds,
    history::{self, AUTOMATIC},
    now, repros,
};
use crate::{
    Bug, BuildResult, CLEAN_RUNS, Error, Result, State,
    db::{Connection, args, list},
    limits,
};

/// A target that has not been seen for this long no longer holds a bug open.
const RETIRED_AFTER: i64 = 30 * DAY;

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, ToSchema)]
pub struct RetestQuery {
    #[schema(value_type = crate::described::TargetBuild)]
    pub target: TargetBuild,
    /// The version of the asker's reference.
    pub reference: u32,
    /// Also the bugs that have a result for this build and reference.
    #[serde(default)]
    pub all: bool,
    /// The bugs of every family but the target's own.
    #[serde(default)]
    pub other_families: bool,
    /// Only bugs past this one: the last of the answer before.
    #[schema(value_type = Option<i64>)]
    pub after: Option<BugId>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, ToSchema)]
pub struct DueRetest {
    pub bug: Bug,
    /// The `.case` files of its signatures, smallest first. A run is clean if all of them agree.
    pub cases: Vec<String>,
    /// The last verdict under a target of this name.
    #[schema(value_type = Option<crate::described::Verdict>)]
    pub verdict: Option<Verdict>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, ToSchema)]
pub struct Retest {
    #[schema(value_type = crate::described::TargetBuild)]
    pub target: TargetBuild,
    pub reference: u32,
    /// The verdict of each run. They replace those of an earlier retest, so sending them twice changes nothing.
    #[schema(value_type = Vec<crate::described::Verdict>)]
    pub runs: Vec<Verdict>,
}

impl Store {
    /// Notes that a build is in use, and gives the next open and fixed bugs that are to be run on it.
    /// The last answer is empty.
    pub fn due_retests(&self, query: &RetestQuery) -> Result<Vec<DueRetest>> {
        limits::target(&query.target)?;
        let build = self.database.write(|db| builds::register(db, &query.target, now()))?;
        let sql = format!(
            "SELECT {} FROM bugs b
             WHERE b.family {} $1 AND b.id > $2 AND b.repro IS NOT NULL AND b.verdict <> 'flaky'
                 AND (b.state IN {} OR b.state = 'fixed')
                 AND ($3 = 1 OR NOT EXISTS (SELECT 1 FROM results WHERE bug = b.id AND build = $4 AND reference >= $5))
             ORDER BY b.id LIMIT 50",
            Bug::COLUMNS,
            if query.other_families { "<>" } else { "=" },
            State::OPEN_SQL
        );
        let after = query.after.unwrap_or(BugId(0));
        self.database.read(|db| {
            let bugs: Vec<Bug> = db.all(&sql, args![&query.target.family, after, query.all, build, query.reference])?;
            let sql = format!(
                "SELECT s.bug, s.id FROM signatures s JOIN repros r ON r.signature = s.id WHERE s.bug IN ({})
                 ORDER BY r.instructions, s.id",
                list(bugs.iter().map(|bug| bug.id))
            );
            let owners: Vec<(BugId, i64)> = db.all(&sql, &[])?;
            let mut repros = repros::load(db, &owners.iter().map(|&(_, signature)| signature).collect::<Vec<_>>())?;
            let sql = format!(
                "SELECT r.bug, r.verdict FROM results r JOIN builds t ON t.id = r.build
                 WHERE r.bug IN ({}) AND t.name = $1 ORDER BY r.time, r.build",
                list(bugs.iter().map(|bug| bug.id))
            );
            let verdicts = BTreeMap::<BugId, Verdict>::from_iter(db.all(&sql, args![&query.target.name])?);
            let due = bugs.into_iter().map(|bug| {
                let own = owners.iter().filter(|(owner, _)| *owner == bug.id);
                let cases = own.filter_map(|(_, signature)| Some(repros.remove(signature)?.repro.case)).collect();
                DueRetest { verdict: verdicts.get(&bug.id).copied(), bug, cases }
            });
            Ok(due.collect())
        })
    }

    /// Records a retest, and gives the bug as it is afterwards.
    pub fn retest(&self, id: BugId, retest: &Retest) -> Result<Bug> {
        let Retest { target, reference, runs } = retest;
        limits::target(target)?;
        if runs.is_empty() {
            return Err(Error::Invalid("`runs` is empty".into()));
        }
        let unclean = runs.iter().find(|run| run.is_divergence()).or(runs.iter().find(|&&run| run != Verdict::Agree));
        let verdict = unclean.copied().unwrap_or(Verdict::Agree);
        let clean_runs = if unclean.is_some() { 0 } else { runs.len() as i64 };

        self.database.write(|db| {
            let bug = bugs::get(db, id)?;
            let time = now();
            let build = builds::register(db, target, time)?;
            let sql = "SELECT 1 FROM signatures WHERE bug = $1 AND verdict = $2 LIMIT 1";
            let same_symptom = db.optional::<bool>(sql, args![id, verdict.to_string()])?.is_some();
            if same_symptom {
                notice_divergence(db, id, build, time)?;
            }
            let is_own_and_open = bug.state.is_open() && bug.family == target.family;
            let overturned = is_own_and_open && overturns(db, id, build, *reference, verdict, clean_runs)?;
            db.execute(
                "INSERT INTO results AS r VALUES ($1, $2, $3, $4, $5, $6, $7) ON CONFLICT (bug, build) DO UPDATE SET
                     verdict = $3, affected = r.affected | $4, clean_runs = $5, reference = $6, time = $7",
                args![id, build, verdict.to_string(), same_symptom, clean_runs, *reference, time],
            )?;
            if overturned {
                let finding = if verdict == Verdict::Agree { "allows the result" } else { "finds the repro undefined" };
                let why = format!("version {reference} of the reference {finding}");
                history::set_state(db, id, AUTOMATIC, State::Invalid, &why)?;
            } else if is_own_and_open && unclean.is_none() && is_fixed(&bug, &bugs::results(db, id)?) {
                let why = format!("{clean_runs} clean runs on {} {}", target.name, target.version);
                history::set_state(db, id, AUTOMATIC, State::Fixed, &why)?;
            }
            bugs::get(db, id)
        })
    }
}

/// Whether a newer reference takes back the verdict that the bug rests on, the driver being the same.
fn overturns(
    db: &mut Connection,
    bug: BugId,
    build: i64,
    reference: u32,
    verdict: Verdict,
    clean: i64,
) -> Result<bool> {
    let sql =
        "SELECT r.reference, r.build, CASE WHEN t.name = (SELECT name FROM builds WHERE id = $2) THEN 1 ELSE 0 END,
                   (SELECT MAX(reference) FROM results WHERE bug = $1 AND affected = 1 AND verdict = b.verdict)
               FROM bugs b JOIN repros r ON r.signature = b.repro JOIN builds t ON t.id = r.build WHERE b.id = $1";
    let Some((found_by, found_on, same_target, confirmed_by)) =
        db.optional::<(i64, i64, bool, i64)>(sql, args![bug, build])?
    else {
        return Ok(false);
    };
    let taken_back = verdict == Verdict::Undefined && same_target || clean >= CLEAN_RUNS as i64 && found_on == build;
    Ok(taken_back && i64::from(reference) > found_by.max(confirmed_by))
}

/// A bug is fixed when each target that ever showed it is now clean or long gone, and some target is clean.
fn is_fixed(bug: &Bug, results: &[BuildResult]) -> bool {
    let family = || results.iter().filter(|result| result.build.target.family == bug.family);
    let clean = || family().filter(|result| result.build.installed && result.clean_runs >= CLEAN_RUNS as i64);
    let is_settled = |name: &String| {
        let mut builds = family().filter(|result| result.build.target.name == *name);
        clean().any(|result| result.build.target.name == *name)
            || builds.all(|result| now() - result.build.last_seen > RETIRED_AFTER)
    };
    clean().next().is_some()
        && family().filter(|result| result.affected).all(|result| is_settled(&result.build.target.name))
}

/// Marks a fixed bug as regressed, if its diverging on `build` at `time` is news. Call it before saving the result.
pub(super) fn notice_divergence(db: &mut Connection, id: BugId, build: i64, time: i64) -> Result<()> {
    let bug = bugs::get(db, id)?;
    if bug.state != State::Fixed || time < bug.changed {
        return Ok(());
    }
    let (name, version, family): (String, String, String) =
        db.one("SELECT name, version, family FROM builds WHERE id = $1", args![build])?;
    let results = bugs::results(db, id)?;
    let was_affected = results.iter().any(|result| result.build.id == build && result.affected);
    let was_clean = |result: &BuildResult| result.build.target.name == name && result.clean_runs >= CLEAN_RUNS as i64;
    // Whoever marks a bug as fixed upstream may well go on running the build that has it.
    if family != bug.family || was_affected && !results.iter().any(was_clean) {
        return Ok(());
    }
    history::set_state(db, id, AUTOMATIC, State::Regressed, &format!("back on {name} {version}"))
}
