//! Each signature's smallest repro, with the modules of all repros stored once.

use std::collections::{BTreeMap, BTreeSet};

use dissent_case::{
    Case,
    report::{Report, Repro},
};

use super::sha256;
use crate::{
    Build, Evidence, Result,
    db::{Connection, args, list},
    features,
};

/// A repro made ready for storing, before the write lock is taken.
pub(super) struct Prepared {
    pub hash: String,
    pub instructions: i64,
    pub reference: u32,
    features: String,
    evidence: String,
    pieces: Vec<(String, String)>,
}

impl Prepared {
    pub fn new(repro: &Repro, case: &Case) -> Result<Self> {
        let instructions = case.instruction_count() as u32;
        Ok(Self {
            hash: sha256(&repro.case),
            instructions: instructions.into(),
            reference: repro.reference,
            features: format!(" {} ", Vec::from_iter(features::of(case)).join(" ")),
            evidence: serde_json::to_string(&Repro { case: String::new(), instructions, ..repro.clone() })?,
            pieces: cut(&repro.case).into_iter().map(|piece| (sha256(piece), piece.to_owned())).collect(),
        })
    }

    /// Stores it, unless the signature has a better one: a newer reference counts first, then the size.
    pub fn offer(&self, db: &mut Connection, signature: i64, build: i64, report: &Report) -> Result<bool> {
        let sql = "SELECT -reference, instructions FROM repros WHERE signature = $1";
        if let Some(kept) = db.optional::<(i64, i64)>(sql, args![signature])? {
            if kept.1 < self.instructions || kept <= (-i64::from(self.reference), self.instructions) {
                return Ok(false);
            }
            db.execute("DELETE FROM repros WHERE signature = $1", args![signature])?;
            for hash in db.all::<String>("DELETE FROM pieces WHERE signature = $1 RETURNING hash", args![signature])? {
                let sql = "DELETE FROM blobs WHERE hash = $1 AND NOT EXISTS (SELECT 1 FROM pieces WHERE hash = $1)";
                db.execute(sql, args![hash])?;
            }
        }
        db.execute(
            "INSERT INTO repros VALUES ($1, $2, $3, $4, $5, $6, $7)",
            args![signature, build, &self.hash, self.instructions, self.reference, &self.features, &self.evidence],
        )?;
        for (ordinal, (hash, text)) in (0i64..).zip(&self.pieces) {
            db.execute("INSERT INTO blobs VALUES ($1, $2) ON CONFLICT DO NOTHING", args![hash, text])?;
            db.execute("INSERT INTO pieces VALUES ($1, $2, $3)", args![signature, ordinal, hash])?;
        }
        let sql = "UPDATE signatures SET title = $2, verdict = $3 WHERE id = $1";
        db.execute(sql, args![signature, &report.title, report.verdict.to_string()])?;
        Ok(true)
    }
}

/// Cuts a case file before and after the assembly of each module. The pieces add up to the text.
fn cut(text: &str) -> Vec<&str> {
    let mut cuts = BTreeSet::from([0, text.len()]);
    let (mut at, mut in_module) = (0, false);
    for line in text.split_inclusive('\n') {
        let word = line.split_whitespace().next();
        if !in_module && word == Some("module") {
            in_module = true;
            cuts.insert(at + line.len());
        } else if in_module && word == Some("end") {
            in_module = false;
            cuts.insert(at);
        }
        at += line.len();
    }
    cuts.iter().zip(cuts.iter().skip(1)).map(|(&start, &end)| &text[start..end]).collect()
}

/// The repros of those `signatures` that have one.
pub(super) fn load(db: &mut Connection, signatures: &[i64]) -> Result<BTreeMap<i64, Evidence>> {
    let ids = list(signatures);
    let sql = format!(
        "SELECT r.signature, r.features, r.evidence, {} FROM repros r JOIN builds t ON t.id = r.build
         WHERE r.signature IN ({ids})",
        Build::COLUMNS
    );
    let mut found = BTreeMap::new();
    for (signature, features, repro, build) in db.all::<(i64, String, String, Build)>(&sql, &[])? {
        let features = features.split_whitespace().map(str::to_owned).collect();
        found.insert(signature, Evidence { target: build.target, repro: serde_json::from_str(&repro)?, features });
    }
    let sql = format!(
        "SELECT p.signature, o.text FROM pieces p JOIN blobs o ON o.hash = p.hash WHERE p.signature IN ({ids})
         ORDER BY p.signature, p.ordinal"
    );
    for (signature, text) in db.all::<(i64, String)>(&sql, &[])? {
        found.entry(signature).and_modify(|evidence: &mut Evidence| evidence.repro.case.push_str(&text));
    }
    Ok(found)
}
