//! What can go wrong in the service.

use std::sync::Arc;

#[derive(Clone, Debug, thiserror::Error)]
pub enum Error {
    /// The request itself is at fault, and would fail again.
    #[error("{0}")]
    Invalid(String),
    #[error("there is no {0}")]
    NotFound(String),
    #[error("this needs a token: send `Authorization: Bearer TOKEN`, with one from `dissent token create`")]
    Unauthenticated,
    #[error("{0}")]
    Forbidden(String),
    #[error("cannot open the database {place}: {reason}")]
    Open { place: String, reason: String },
    #[error(
        "the database has schema version {found}, and this release knows only up to {known}; \
         it was left untouched, so open it with a newer dissent"
    )]
    Newer { found: usize, known: usize },
    #[error(
        "the database cannot write, so its disk is probably full ({0}); all that it had acknowledged is safe: free some space and try again"
    )]
    DiskFull(String),
    #[error("the database failed: {0}")]
    Database(String),
    #[error("{0}")]
    Io(Arc<std::io::Error>),
}

pub type Result<T, E = Error> = std::result::Result<T, E>;

impl From<sqlx::Error> for Error {
    fn from(error: sqlx::Error) -> Self {
        // SQLITE_FULL, SQLITE_IOERR_WRITE, SQLITE_IOERR_SHMSIZE, and Postgres's disk_full.
        const FULL: [&str; 4] = ["13", "778", "4874", "53100"];
        match error.as_database_error() {
            Some(cause) if cause.code().is_some_and(|code| FULL.contains(&&*code)) => {
                Self::DiskFull(cause.message().to_owned())
            }
            Some(cause) => Self::Database(cause.message().to_owned()),
            None => Self::Database(error.to_string()),
        }
    }
}

impl From<std::io::Error> for Error {
    fn from(error: std::io::Error) -> Self {
        Self::Io(Arc::new(error))
    }
}

impl From<serde_json::Error> for Error {
    fn from(error: serde_json::Error) -> Self {
        Self::Database(format!("a stored value is damaged: {error}"))
    }
}
