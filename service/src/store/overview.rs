//! Views over all bugs: the morning's overview, and the matrix of bugs against builds.

use std::collections::{BTreeMap, BTreeSet};

use dissent_case::{Verdict, report::BugId};
use serde::{Deserialize, Serialize};
use utoipa::ToSchema;

use super::{BugQuery, DAY, HOUR, Paging, Sort, Store, campaigns, now};
use crate::{
    Bug, Build, Page, Result, Scope, State,
    db::{Connection, args, list},
};

const DAYS: i64 = 30;
const HOURS: i64 = 48;
/// A machine that fuzzes every night is missed after this long.
const MISSED_AFTER: i64 = 36 * HOUR;
const BUILDS_OF_A_TARGET: usize = 4;

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, ToSchema)]
pub struct Overview {
    /// How many bugs are in each state, flaky ones aside.
    pub states: BTreeMap<State, i64>,
    pub flaky: i64,
    pub hits: i64,
    /// Open bugs, by family.
    pub families: BTreeMap<String, i64>,
    /// Open, and first seen in the last 24 hours: the newest few.
    pub new: Page<Bug>,
    /// The latest few.
    pub regressed: Vec<Bug>,
    /// In the last 30 days: the latest few.
    pub fixed: Vec<Bug>,
    /// The last 30 days, in UTC.
    pub days: Vec<Day>,
    /// The last 48 hours.
    pub hours: Vec<Hour>,
    /// The machines heard from in the last 30 days.
    pub hosts: Vec<Host>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, ToSchema)]
pub struct Day {
    pub start: i64,
    pub found: i64,
    pub closed: i64,
    /// At its end.
    pub open: i64,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, ToSchema)]
pub struct Hour {
    pub start: i64,
    pub runs: i64,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, ToSchema)]
pub struct Host {
    pub name: String,
    pub updated: i64,
    pub running: bool,
    /// Its last campaign broke off, or it has missed a night.
    pub quiet: bool,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, ToSchema)]
pub struct Matrix {
    /// The newest builds of each target that has a result in these rows.
    pub builds: Vec<Build>,
    pub rows: Page<MatrixRow>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, ToSchema)]
pub struct MatrixRow {
    pub bug: Bug,
    /// For each build; null where it was never run.
    #[schema(value_type = Vec<Option<crate::described::Verdict>>)]
    pub verdicts: Vec<Option<Verdict>>,
}

impl Store {
    pub fn overview(&self) -> Result<Overview> {
        let time = now();
        self.database.read(|db| {
            let latest = |db: &mut Connection, state: &str, since, sort, count| {
                let query = BugQuery { state: Some(state.into()), since, sort: Some(sort), ..BugQuery::default() };
                query.fetch(db, Paging { page: None, per_page: Some(count) }, Scope::All)
            };
            let mut overview = Overview {
                states: State::ALL.iter().map(|&state| (state, 0)).collect(),
                flaky: 0,
                hits: 0,
                families: BTreeMap::new(),
                new: latest(db, "open", Some(time - DAY), Sort::Newest, 10)?,
                regressed: latest(db, "regressed", None, Sort::Changed, 5)?.items,
                fixed: latest(db, "fixed", None, Sort::Changed, 5)?.items,
                days: Vec::new(),
                hours: hours(db, time)?,
                hosts: hosts(db, time)?,
            };
            overview.fixed.retain(|bug| bug.changed > time - DAYS * DAY);
            overview.count(db, time)?;
            Ok(overview)
        })
    }

    /// The names that the lists can be filtered by: families, and targets.
    pub fn target_names(&self) -> Result<(BTreeSet<String>, BTreeSet<String>)> {
        let sql = "SELECT family, name FROM builds WHERE installed = 1";
        Ok(self.database.connection()?.all::<(String, String)>(sql, &[])?.into_iter().unzip())
    }

    pub fn matrix(&self, query: &BugQuery, paging: Paging) -> Result<Matrix> {
        self.database.read(|db| {
            let Page { items, total, page, per_page } = query.fetch(db, paging, Scope::All)?;
            let sql = format!("SELECT {} FROM builds t ORDER BY t.name, t.installed DESC, t.id DESC", Build::COLUMNS);
            let every: Vec<Build> = db.all(&sql, &[])?;
            let targets = every.chunk_by(|one, next| one.target.name == next.target.name);
            let mut builds: Vec<Build> = targets.flat_map(|all| all.iter().take(BUILDS_OF_A_TARGET)).cloned().collect();

            let (bugs, ids) = (list(items.iter().map(|bug| bug.id)), list(builds.iter().map(|build| build.id)));
            let sql = format!("SELECT bug, build, verdict FROM results WHERE bug IN ({bugs}) AND build IN ({ids})");
            let verdicts: BTreeMap<(BugId, i64), Verdict> = db.all(&sql, &[])?.into_iter().collect();
            builds.retain(|build| items.iter().any(|bug| verdicts.contains_key(&(bug.id, build.id))));
            builds.sort_by_cached_key(|build| (build.target.family.clone(), build.target.name.clone(), build.id));
            let rows = items.into_iter().map(|bug| MatrixRow {
                verdicts: builds.iter().map(|build| verdicts.get(&(bug.id, build.id)).copied()).collect(),
                bug,
            });
            Ok(Matrix { rows: Page { items: rows.collect(), total, page, per_page }, builds })
        })
    }
}

impl Overview {
    fn count(&mut self, db: &mut Connection, time: i64) -> Result<()> {
        let sql =
            "SELECT CASE verdict WHEN 'flaky' THEN 1 ELSE 0 END, state, family, COUNT(*), CAST(SUM(hits) AS BIGINT)
                   FROM bugs GROUP BY 1, 2, 3";
        for (flaky, state, family, (count, hits)) in db.all::<(bool, State, String, (i64, i64))>(sql, &[])? {
            self.hits += hits;
            if flaky {
                self.flaky += if state.is_open() { count } else { 0 };
                continue;
            }
            *self.states.entry(state).or_default() += count;
            if state.is_open() {
                *self.families.entry(family).or_default() += count;
            }
        }

        let first = time / DAY - DAYS + 1;
        let mut by_day = |column: &str, condition: &str| -> Result<BTreeMap<i64, i64>> {
            let sql = format!(
                "SELECT {column} / {DAY}, COUNT(*) FROM bugs WHERE {column} >= $1 AND verdict <> 'flaky' {condition}
                 GROUP BY 1"
            );
            Ok(db.all(&sql, args![first * DAY])?.into_iter().collect())
        };
        let found = by_day("first_seen", "")?;
        let closed = by_day("changed", &format!("AND state NOT IN {}", State::OPEN_SQL))?;
        let mut open: i64 = self.families.values().sum();
        for day in (first..first + DAYS).rev() {
            let [found, closed] = [&found, &closed].map(|counts| counts.get(&day).copied().unwrap_or(0));
            self.days.insert(0, Day { start: day * DAY, found, closed, open });
            open += closed - found;
        }
        Ok(())
    }
}

fn hours(db: &mut Connection, time: i64) -> Result<Vec<Hour>> {
    let first = time / HOUR - HOURS + 1;
    let runs = db.all::<(i64, i64)>("SELECT hour, runs FROM activity WHERE hour >= $1", args![first])?;
    let runs = BTreeMap::from_iter(runs);
    Ok((first..first + HOURS).map(|hour| Hour { start: hour * HOUR, runs: *runs.get(&hour).unwrap_or(&0) }).collect())
}

fn hosts(db: &mut Connection, time: i64) -> Result<Vec<Host>> {
    let sql = "SELECT host, MAX(updated), MAX(CASE finished WHEN 0 THEN updated ELSE 0 END), MAX(updated * finished)
               FROM campaigns WHERE updated > $1 GROUP BY host ORDER BY 2 DESC LIMIT 100";
    let rows = db.all::<(String, i64, i64, i64)>(sql, args![time - DAYS * DAY])?;
    let hosts = rows.into_iter().map(|(name, updated, last_unfinished, last_finished)| {
        let running = !campaigns::is_quiet(false, last_unfinished);
        let quiet = !running && (last_unfinished > last_finished || time - updated > MISSED_AFTER);
        Host { name, updated, running, quiet }
    });
    Ok(hosts.collect())
}
