//! The builds of each target, and which one it has now.

use dissent_case::report::TargetBuild;

use super::Store;
use crate::{
    Build, Result,
    db::{Connection, args},
};

impl Store {
    /// Every build ever seen: by family and target, newest first.
    pub fn builds(&self) -> Result<Vec<Build>> {
        let sql = format!("SELECT {} FROM builds t ORDER BY t.family, t.name, t.id DESC", Build::COLUMNS);
        self.database.connection()?.all(&sql, &[])
    }
}

/// Notes that `target` was in use at `time`, and gives the id of its build.
pub(super) fn register(db: &mut Connection, target: &TargetBuild, time: i64) -> Result<i64> {
    let TargetBuild { name, kind, family, version, build, settings } = target;
    let known: Option<(i64, bool, i64)> = db.optional(
        "SELECT id, installed, last_seen FROM builds WHERE name = $1 AND family = $2 AND version = $3 AND build = $4",
        args![name, family, version, build],
    )?;
    let (id, installed) = match known {
        Some((id, installed, last_seen)) => {
            if time > last_seen {
                db.execute("UPDATE builds SET last_seen = $2 WHERE id = $1", args![id, time])?;
            }
            (id, installed)
        }
        None => {
            let sql = "INSERT INTO builds (name, kind, family, version, build, settings, first_seen, last_seen)
                       VALUES ($1, $2, $3, $4, $5, $6, $7, $7) RETURNING id";
            let settings = serde_json::to_string(settings)?;
            (db.one(sql, args![name, kind.to_string(), family, version, build, settings, time])?, false)
        }
    };
    // A report from a spool may tell of a build that has since been replaced.
    if !installed && time >= db.one("SELECT MAX(last_seen) FROM builds WHERE name = $1", args![name])? {
        db.execute("UPDATE builds SET installed = CASE id WHEN $1 THEN 1 ELSE 0 END WHERE name = $2", args![id, name])?;
        if known.is_some() {
            // A build that returns is as much news as one never seen.
            db.execute("UPDATE results SET reference = 0 WHERE build = $1 AND reference <> 0", args![id])?;
        }
    }
    Ok(id)
}
