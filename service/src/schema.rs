//! Brings a database up to this release's schema.
//!
//! The migrations run inside the store's write transaction. sqlx's own migrator takes no lock on SQLite, so two
//! campaigns that started together would race.

use std::{thread, time::Duration};

use crate::{
    Error, Result,
    db::{Connection, Database, Dialect, args},
};

macro_rules! migrations {
    ($($name:literal),*) => {
        &[$([
            include_str!(concat!("../../migrations/sqlite/", $name)),
            include_str!(concat!("../../migrations/postgres/", $name)),
        ]),*]
    };
}

/// A released migration never changes: append a new one.
const MIGRATIONS: &[[&str; 2]] = migrations!("0001_initial.sql");

pub(crate) fn migrate(database: &Database) -> Result<()> {
    let dialect = database.dialect;
    let found = database.read(|db| version(db, dialect))?;
    if dialect == Dialect::Sqlite {
        use_write_ahead_log(database)?;
    }
    if found == MIGRATIONS.len() {
        return Ok(());
    }
    database.write(|db| {
        let applied = version(db, dialect)?;
        db.script("CREATE TABLE IF NOT EXISTS dissent_schema (version BIGINT PRIMARY KEY)")?;
        for (version, scripts) in (1i64..).zip(MIGRATIONS).skip(applied) {
            db.script(scripts[dialect as usize])?;
            db.execute("INSERT INTO dissent_schema VALUES ($1)", args![version])?;
        }
        Ok(())
    })
}

fn version(db: &mut Connection, dialect: Dialect) -> Result<usize> {
    let sql = match dialect {
        Dialect::Sqlite => "SELECT name FROM sqlite_schema WHERE type = 'table'",
        Dialect::Postgres => "SELECT CAST(tablename AS TEXT) FROM pg_tables WHERE schemaname = current_schema()",
    };
    let tables: Vec<String> = db.all(sql, &[])?;
    if !tables.iter().any(|name| name == "dissent_schema") {
        return match tables.first() {
            Some(name) => Err(Error::Invalid(format!(
                "the database holds another program's table `{name}`, and was left untouched; give dissent one of its own"
            ))),
            None => Ok(0),
        };
    }
    let found = db.one::<i64>("SELECT MAX(version) FROM dissent_schema", &[])? as usize;
    if found > MIGRATIONS.len() { Err(Error::Newer { found, known: MIGRATIONS.len() }) } else { Ok(found) }
}

/// Lets readers and a writer work at once. SQLite does not wait for the lock that the switch needs.
fn use_write_ahead_log(database: &Database) -> Result<()> {
    let switch = || database.connection()?.script("PRAGMA journal_mode = WAL");
    for _ in 0..200 {
        match switch() {
            Err(Error::Database(reason)) if reason.contains("locked") => thread::sleep(Duration::from_millis(25)),
            done => return done,
        }
    }
    switch()
}
