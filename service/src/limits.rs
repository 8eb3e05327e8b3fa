//! What the store takes in. Each check names the field that is at fault.

use dissent_case::{
    Case,
    report::{CampaignStatus, Report, Repro, TargetBuild},
};

use crate::{Error, Result, now};

/// The bytes of one request.
pub const REQUEST: usize = 32 << 20;
/// The reports of one request.
pub const BATCH: usize = 1000;
/// The bytes of a repro's case.
pub const CASE: usize = 16 << 20;
/// The bytes of a name, key or version.
pub const NAME: usize = 512;
/// The bytes of a title, signature or address.
pub const LINE: usize = 4096;
pub const NOTE: usize = 64 << 10;
const LOG: usize = 1 << 20;
const TARGETS: usize = 512;
const OPCODES: usize = 8192;
/// Totals stay far enough from the end of a `BIGINT` to be added up.
const COUNT: u64 = 1 << 44;

pub(crate) fn at_most(field: &str, size: usize, limit: usize) -> Result<()> {
    if size > limit {
        return Err(Error::Invalid(format!("`{field}` has a length of {size}, and the limit is {limit}")));
    }
    Ok(())
}

pub(crate) fn text(field: &str, value: &str, limit: usize) -> Result<()> {
    if value.trim().is_empty() {
        return Err(Error::Invalid(format!("`{field}` is empty")));
    }
    at_most(field, value.len(), limit)
}

fn time(field: &str, seconds: i64) -> Result<()> {
    if !(0..now() + 86_400).contains(&seconds) {
        return Err(Error::Invalid(format!(
            "`{field}` is {seconds}, which is no past time in seconds since 1970: check the sender's clock"
        )));
    }
    Ok(())
}

pub(crate) fn target(target: &TargetBuild) -> Result<()> {
    text("target.name", &target.name, NAME)?;
    text("target.family", &target.family, NAME)?;
    at_most("target.version", target.version.len(), NAME)?;
    at_most("target.build", target.build.len(), NAME)?;
    at_most("target.settings", target.settings.iter().map(|(name, value)| name.len() + value.len() + 1).sum(), NOTE)
}

/// Gives the repro's case, if there is one.
pub(crate) fn report(report: &Report) -> Result<Option<Case>> {
    text("key", &report.key, NAME)?;
    text("signature", &report.signature, LINE)?;
    text("title", &report.title, LINE)?;
    report.campaign.iter().try_for_each(|key| text("campaign", key, NAME))?;
    time("time", report.time)?;
    target(&report.target)?;
    at_most("others", report.others.len(), TARGETS)?;
    report.others.iter().try_for_each(|(other, _)| target(other))?;
    if !report.verdict.is_divergence() {
        return Err(Error::Invalid(format!("`verdict` is {}, which is no divergence", report.verdict)));
    }
    report.repro.as_ref().map(repro).transpose()
}

fn repro(repro: &Repro) -> Result<Case> {
    text("repro.case", &repro.case, CASE)?;
    at_most("repro.log", repro.log.len(), LOG)?;
    at_most("repro.values", repro.values.len(), 1 << 16)?;
    at_most("repro.backtrace", repro.backtrace.len(), 4096)?;
    at_most("repro.caveats", repro.caveats.len(), 256)?;
    repro.case.parse().map_err(|error| Error::Invalid(format!("`repro.case` is no case file: {error}")))
}

pub(crate) fn status(status: &CampaignStatus) -> Result<()> {
    text("key", &status.key, NAME)?;
    at_most("host", status.host.len(), NAME)?;
    at_most("profile", status.profile.len(), NAME)?;
    time("started", status.started)?;
    time("updated", status.updated)?;
    at_most("targets", status.targets.len(), TARGETS)?;
    let mut largest = status.cases;
    for tally in &status.targets {
        target(&tally.target)?;
        at_most("opcodes", tally.opcodes.len(), OPCODES)?;
        tally.opcodes.keys().try_for_each(|name| text("opcodes", name, NAME))?;
        largest = tally.verdicts.values().chain(tally.opcodes.values()).fold(largest, |most, &count| most.max(count));
    }
    if largest > COUNT {
        return Err(Error::Invalid(format!("a count is {largest}, and the limit is {COUNT}")));
    }
    Ok(())
}
