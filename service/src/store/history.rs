//! A bug's history, and the changes of state that enter it.

use dissent_case::report::BugId;

use super::now;
use crate::{
    Result, State,
    db::{Connection, args},
};

/// The actor of what nobody did by hand.
pub(super) const AUTOMATIC: &str = "dissent";

pub(super) fn record(db: &mut Connection, bug: BugId, actor: &str, kind: &str, text: &str) -> Result<()> {
    let sql = "INSERT INTO events (bug, time, actor, kind, text) VALUES ($1, $2, $3, $4, $5)";
    db.execute(sql, args![bug, now(), actor, kind, text])
}

pub(super) fn set_state(db: &mut Connection, bug: BugId, actor: &str, state: State, why: &str) -> Result<()> {
    let sql = "UPDATE bugs SET state = $2, changed = $3, duplicate_of = NULL WHERE id = $1";
    db.execute(sql, args![bug, state.to_string(), now()])?;
    record(db, bug, actor, &state.to_string(), why)
}
