//! Blocking access to SQLite or Postgres, through one set of `$N` queries.

use std::{
    fs,
    os::unix::fs::{DirBuilderExt, OpenOptionsExt},
    path::Path,
    str::FromStr,
    sync::{LazyLock, Mutex, PoisonError},
    time::Duration,
};

use dissent_case::report::BugId;
use serde::de::DeserializeOwned;
use sqlx::{
    Any, AnyPool, AssertSqlSafe, Connection as _, Executor, Row as _,
    any::{AnyPoolOptions, AnyRow},
    pool::PoolConnection,
};
use tokio::runtime::Runtime;

use crate::{Error, Result};

/// Drives the database connections and the HTTP server.
pub(crate) static RUNTIME: LazyLock<Runtime> = LazyLock::new(|| {
    let mut builder = tokio::runtime::Builder::new_multi_thread();
    builder.worker_threads(2).max_blocking_threads(128).enable_all().build().expect("threads can be started")
});

const PATIENCE: Duration = Duration::from_secs(60);

#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Dialect {
    Sqlite,
    Postgres,
}

pub(crate) struct Database {
    pool: AnyPool,
    pub dialect: Dialect,
    /// This process's writers queue here, where they hold no connection and need not poll.
    writer: Mutex<()>,
}

impl Database {
    pub fn connect(url: &str) -> Result<Self> {
        sqlx::any::install_default_drivers();
        let (dialect, place, url) = if let Some(path) = url.strip_prefix("sqlite:") {
            let path = path.strip_prefix("//").unwrap_or(path);
            (Dialect::Sqlite, path.to_owned(), prepare_file(path)?)
        } else if url.starts_with("postgres://") || url.starts_with("postgresql://") {
            // Without the password, which may stand before the host or in the query.
            let address = url.rsplit(['@']).next().and_then(|rest| rest.split('?').next());
            (Dialect::Postgres, address.unwrap_or_default().to_owned(), url.to_owned())
        } else {
            return Err(Error::Invalid("a database is named `sqlite:PATH` or `postgres://USER@HOST/NAME`".into()));
        };
        let setup = match dialect {
            Dialect::Sqlite => {
                format!("PRAGMA busy_timeout = {}; PRAGMA synchronous = FULL", PATIENCE.as_millis())
            }
            // Filters bind values whose selectivity differs widely, and compiling a query never pays here.
            Dialect::Postgres => "SET jit = off; SET plan_cache_mode = force_custom_plan".to_owned(),
        };
        let trial = AssertSqlSafe(setup.clone());
        let options = AnyPoolOptions::new()
            .max_connections(8)
            .acquire_timeout(PATIENCE)
            .test_before_acquire(dialect == Dialect::Postgres)
            .after_connect(move |connection, _| {
                let setup = AssertSqlSafe(setup.clone());
                Box::pin(async move { connection.execute(setup).await.map(drop) })
            });
        let pool = RUNTIME.block_on(async {
            // The pool would try again until its time is up, and then hide the cause.
            let mut first = sqlx::AnyConnection::connect(&url).await?;
            first.execute(trial).await?;
            first.close().await?;
            options.connect(&url).await
        });
        let pool = pool.map_err(|error| match Error::from(error) {
            Error::Database(reason) => Error::Open { place, reason },
            full => full,
        })?;
        Ok(Self { pool, dialect, writer: Mutex::new(()) })
    }

    pub fn connection(&self) -> Result<Connection> {
        Ok(Connection { inner: Some(RUNTIME.block_on(self.pool.acquire())?), in_transaction: false })
    }

    /// Runs `work` on one snapshot of the data.
    pub fn read<T>(&self, work: impl FnOnce(&mut Connection) -> Result<T>) -> Result<T> {
        self.transaction(["BEGIN", "BEGIN ISOLATION LEVEL REPEATABLE READ READ ONLY"], work)
    }

    /// Runs `work` as the only writer of any process. On success its changes are on disk; else none is.
    pub fn write<T>(&self, work: impl FnOnce(&mut Connection) -> Result<T>) -> Result<T> {
        let _turn = self.writer.lock().unwrap_or_else(PoisonError::into_inner);
        self.transaction(["BEGIN IMMEDIATE", "BEGIN; SELECT pg_advisory_xact_lock(28263398223998580)"], work)
    }

    fn transaction<T>(&self, begin: [&str; 2], work: impl FnOnce(&mut Connection) -> Result<T>) -> Result<T> {
        let mut connection = self.connection()?;
        connection.in_transaction = true;
        connection.script(begin[self.dialect as usize])?;
        let value = work(&mut connection)?;
        connection.script("COMMIT")?;
        connection.in_transaction = false;
        Ok(value)
    }
}

impl Drop for Database {
    fn drop(&mut self) {
        // Closing folds SQLite's log into the main file, which users expect to be able to copy.
        if tokio::runtime::Handle::try_current().is_err() {
            RUNTIME.block_on(self.pool.close());
        }
    }
}

/// Creates a missing SQLite file for its owner alone, since a crash may be a security hole, and gives its URL.
fn prepare_file(path: &str) -> Result<String> {
    let failed = |error: std::io::Error| Error::Open { place: path.to_owned(), reason: error.to_string() };
    if path.is_empty() || path == ":memory:" {
        return Err(Error::Invalid("`sqlite:` needs the path of a file".into()));
    }
    let file = std::path::absolute(path).map_err(failed)?;
    fs::DirBuilder::new()
        .recursive(true)
        .mode(0o700)
        .create(file.parent().unwrap_or(Path::new("/")))
        .map_err(failed)?;
    match fs::OpenOptions::new().write(true).create_new(true).mode(0o600).open(&file) {
        Err(error) if error.kind() != std::io::ErrorKind::AlreadyExists => return Err(failed(error)),
        _ => {}
    }
    let escaped = file.to_string_lossy().replace('%', "%25").replace('?', "%3F").replace('#', "%23");
    Ok(format!("sqlite://{escaped}"))
}

pub(crate) struct Connection {
    inner: Option<PoolConnection<Any>>,
    in_transaction: bool,
}

impl Connection {
    fn raw(&mut self) -> &mut sqlx::AnyConnection {
        self.inner.as_mut().expect("taken only when dropped")
    }

    /// Runs statements that have no parameters.
    pub fn script(&mut self, sql: &str) -> Result<()> {
        RUNTIME.block_on(self.raw().execute(AssertSqlSafe(sql)))?;
        Ok(())
    }

    fn fetch(&mut self, sql: &str, args: &[Arg]) -> Result<Vec<AnyRow>> {
        let mut query = sqlx::query(AssertSqlSafe(sql));
        for arg in args {
            query = match arg {
                Arg::Int(number) => query.bind(*number),
                // Postgres cannot hold NUL.
                Arg::Text(text) => query.bind(text.as_ref().map(|text| text.replace('\0', "\u{fffd}"))),
            };
        }
        Ok(RUNTIME.block_on(self.raw().fetch_all(query))?)
    }

    pub fn execute(&mut self, sql: &str, args: &[Arg]) -> Result<()> {
        self.fetch(sql, args).map(drop)
    }

    pub fn all<T: FromRow>(&mut self, sql: &str, args: &[Arg]) -> Result<Vec<T>> {
        self.fetch(sql, args)?.into_iter().map(|row| Row { row, column: 0 }.next()).collect()
    }

    pub fn optional<T: FromRow>(&mut self, sql: &str, args: &[Arg]) -> Result<Option<T>> {
        Ok(self.all(sql, args)?.pop())
    }

    pub fn one<T: FromRow>(&mut self, sql: &str, args: &[Arg]) -> Result<T> {
        self.optional(sql, args)?.ok_or_else(|| sqlx::Error::RowNotFound.into())
    }
}

impl Drop for Connection {
    fn drop(&mut self) {
        let unclean = self.in_transaction && self.script("ROLLBACK").is_err();
        let _runtime = RUNTIME.enter();
        if let Some(mut connection) = self.inner.take()
            && unclean
        {
            connection.close_on_drop();
        }
    }
}

/// The value of a parameter. Every column is `BIGINT` or `TEXT`.
#[derive(Clone)]
pub(crate) enum Arg {
    Int(Option<i64>),
    Text(Option<String>),
}

macro_rules! args {
    ($($value:expr),* $(,)?) => { &[$($crate::db::Arg::from($value)),*] };
}
pub(crate) use args;

macro_rules! arg_from {
    ($($type:ty => |$value:ident| $arg:expr;)*) => {$(
        impl From<$type> for Arg {
            fn from($value: $type) -> Self {
                $arg
            }
        }
    )*};
}

arg_from! {
    i64 => |number| Self::Int(Some(number));
    u32 => |number| Self::Int(Some(number.into()));
    bool => |flag| Self::Int(Some(flag.into()));
    BugId => |id| Self::Int(Some(id.0));
    Option<BugId> => |id| Self::Int(id.map(|id| id.0));
    Option<i64> => |number| Self::Int(number);
    String => |text| Self::Text(Some(text));
    &String => |text| Self::Text(Some(text.clone()));
    &str => |text| Self::Text(Some(text.to_owned()));
    Option<&str> => |text| Self::Text(text.map(str::to_owned));
}

/// Joins items for an `IN (…)` or `VALUES` list. They become SQL: pass only numbers and our own words.
pub(crate) fn list(items: impl IntoIterator<Item = impl ToString>) -> String {
    let joined = items.into_iter().map(|item| item.to_string()).collect::<Vec<_>>().join(",");
    if joined.is_empty() { "NULL".to_owned() } else { joined }
}

/// A row, read from left to right.
pub(crate) struct Row {
    row: AnyRow,
    column: usize,
}

impl Row {
    pub fn next<T: FromRow>(&mut self) -> Result<T> {
        T::from_row(self)
    }

    pub fn parse<T: FromStr>(&mut self) -> Result<T> {
        let text: String = self.next()?;
        text.parse().map_err(|_| Error::Database(format!("`{text}` is stored where it has no meaning")))
    }

    pub fn json<T: DeserializeOwned>(&mut self) -> Result<T> {
        Ok(serde_json::from_str(&self.next::<String>()?)?)
    }

    fn advance(&mut self) -> usize {
        self.column += 1;
        self.column - 1
    }
}

/// What one or more columns in a row stand for.
pub(crate) trait FromRow: Sized {
    fn from_row(row: &mut Row) -> Result<Self>;
}

macro_rules! from_row {
    ($($type:ty => |$row:ident| $value:expr;)*) => {$(
        impl $crate::db::FromRow for $type {
            fn from_row($row: &mut $crate::db::Row) -> $crate::Result<Self> {
                Ok($value)
            }
        }
    )*};
}
pub(crate) use from_row;

from_row! {
    Option<i64> => |row| { let column = row.advance(); row.row.try_get(column)? };
    Option<String> => |row| { let column = row.advance(); row.row.try_get(column)? };
    i64 => |row| row.next::<Option<i64>>()?.unwrap_or_default();
    String => |row| row.next::<Option<String>>()?.unwrap_or_default();
    bool => |row| row.next::<i64>()? != 0;
    BugId => |row| BugId(row.next()?);
    Option<BugId> => |row| row.next::<Option<i64>>()?.map(BugId);
    dissent_case::Verdict => |row| row.parse()?;
}

macro_rules! tuples {
    ($(($($item:ident),*))*) => {$(
        impl<$($item: FromRow),*> FromRow for ($($item,)*) {
            fn from_row(row: &mut Row) -> Result<Self> {
                Ok(($(row.next::<$item>()?,)*))
            }
        }
    )*};
}

tuples!((A, B)(A, B, C)(A, B, C, D));
