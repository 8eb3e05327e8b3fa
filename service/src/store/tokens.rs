//! Tokens, and the browser sessions made from them. Both are random and long, so a plain hash guards them.

use serde::Serialize;

use super::{DAY, Store, history, now, random_key, sha256};
use crate::{
    Error, Result,
    db::{args, from_row},
    limits,
};

pub const SESSION_SECONDS: i64 = 30 * DAY;

/// Each role may do all that those before it may.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, strum::Display, strum::EnumString)]
#[serde(rename_all = "lowercase")]
#[strum(serialize_all = "lowercase")]
pub enum Role {
    Read,
    Report,
    Triage,
}

#[derive(Clone, Debug, PartialEq, Serialize)]
pub struct Token {
    pub name: String,
    pub role: Role,
    pub created: i64,
    pub revoked: Option<i64>,
}

/// Whoever holds a token or a session.
#[derive(Clone, Debug, PartialEq)]
pub struct Holder {
    pub name: String,
    pub role: Role,
}

from_row! {
    Token => |row| Token { name: row.next()?, role: row.parse()?, created: row.next()?, revoked: row.next()? };
    Holder => |row| Holder { name: row.next()?, role: row.parse()? };
}

impl Store {
    /// Gives the secret, which is not stored.
    pub fn create_token(&self, name: &str, role: Role) -> Result<String> {
        limits::text("name", name, limits::NAME)?;
        let secret = format!("dissent_{}", random_key());
        self.database.write(|db| {
            let taken = db.optional::<bool>("SELECT 1 FROM tokens WHERE name = $1 AND revoked IS NULL", args![name])?;
            if taken.is_some() || name == history::AUTOMATIC {
                return Err(Error::Invalid(format!("the name `{name}` is in use: choose another")));
            }
            let sql = "INSERT INTO tokens (name, role, hash, created) VALUES ($1, $2, $3, $4)";
            db.execute(sql, args![name, role.to_string(), sha256(&secret), now()])
        })?;
        Ok(secret)
    }

    /// Ends a token and its sessions at once.
    pub fn revoke_token(&self, name: &str) -> Result<()> {
        let sql = "UPDATE tokens SET revoked = $2 WHERE name = $1 AND revoked IS NULL RETURNING id";
        let revoked = self.database.write(|db| db.optional::<i64>(sql, args![name, now()]))?;
        revoked.map(drop).ok_or_else(|| Error::NotFound(format!("live token named `{name}`")))
    }

    pub fn tokens(&self) -> Result<Vec<Token>> {
        self.database.connection()?.all("SELECT name, role, created, revoked FROM tokens ORDER BY id", &[])
    }

    pub fn token_holder(&self, secret: &str) -> Result<Option<Holder>> {
        let sql = "SELECT name, role FROM tokens WHERE hash = $1 AND revoked IS NULL";
        self.database.connection()?.optional(sql, args![sha256(secret)])
    }

    /// Gives the secret of a new session, if `token` is live.
    pub fn log_in(&self, token: &str) -> Result<Option<String>> {
        if self.token_holder(token)?.is_none() {
            return Ok(None);
        }
        let secret = random_key();
        self.database.write(|db| {
            db.execute("DELETE FROM sessions WHERE expires <= $1", args![now()])?;
            let sql = "INSERT INTO sessions SELECT $1, id, $2 FROM tokens WHERE hash = $3";
            db.execute(sql, args![sha256(&secret), now() + SESSION_SECONDS, sha256(token)])
        })?;
        Ok(Some(secret))
    }

    pub fn log_out(&self, session: &str) -> Result<()> {
        self.database.write(|db| db.execute("DELETE FROM sessions WHERE hash = $1", args![sha256(session)]))
    }

    pub fn session_holder(&self, secret: &str) -> Result<Option<Holder>> {
        let sql = "SELECT t.name, t.role FROM sessions s JOIN tokens t ON t.id = s.token
                   WHERE s.hash = $1 AND s.expires > $2 AND t.revoked IS NULL";
        self.database.connection()?.optional(sql, args![sha256(secret), now()])
    }
}
