//! The store. Its methods block, and each is one transaction.

mod bugs;
mod builds;
mod campaigns;
mod history;
mod intake;
mod overview;
mod query;
mod receipts;
mod repros;
mod retest;
mod tokens;
mod triage;

use std::sync::Arc;

pub use campaigns::{Campaign, Coverage, Tally};
pub use intake::Receipt;
pub use overview::{Day, Host, Hour, Matrix, MatrixRow, Overview};
pub use query::{BugQuery, Paging, Sort};
pub use retest::{DueRetest, Retest, RetestQuery};
use sha2::{Digest, Sha256};
pub use tokens::{Holder, Role, SESSION_SECONDS, Token};
pub use triage::Change;

use crate::{Result, db::Database, schema};

const HOUR: i64 = 3600;
const DAY: i64 = 24 * HOUR;

#[derive(Clone)]
pub struct Store {
    database: Arc<Database>,
    queue: Arc<intake::Queue>,
}

impl Store {
    /// Opens `sqlite:PATH`, creating the file, or `postgres://…`, and brings its schema up to date.
    pub fn open(url: &str) -> Result<Self> {
        let database = Database::connect(url)?;
        schema::migrate(&database)?;
        Ok(Self { database: Arc::new(database), queue: Arc::default() })
    }

    /// Whether the database answers.
    pub fn ping(&self) -> Result<()> {
        self.database.connection()?.script("SELECT version FROM dissent_schema")
    }
}

/// In seconds since the Unix epoch.
pub fn now() -> i64 {
    jiff::Timestamp::now().as_second()
}

/// SHA-256, in hexadecimal.
pub fn sha256(bytes: impl AsRef<[u8]>) -> String {
    hex::encode(Sha256::digest(bytes))
}

/// 160 random bits, in hexadecimal.
pub fn random_key() -> String {
    let mut bytes = [0; 20];
    getrandom::fill(&mut bytes).expect("the system has a source of randomness");
    hex::encode(bytes)
}
