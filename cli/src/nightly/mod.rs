//! `dissent nightly`: retest, replay, fuzz, and tell what changed.

mod summary;

use std::{collections::BTreeMap, path::PathBuf, sync::atomic::Ordering::Relaxed, time::Duration};

use anyhow::{Context, Result, anyhow, ensure};
use dissent_case::Verdict;
use dissent_service::{BugQuery, State};
use summary::Night;

use crate::{
    Status,
    config::Config,
    corpus::{Baseline, Corpus, Replay},
    files,
    fuzz::{self, CampaignArgs},
    interrupt, output,
    retest::{self, Choice},
    select,
    sink::{self, StoreArgs},
};

#[derive(clap::Args)]
pub struct Args {
    /// How long to fuzz, after the retests and the replay
    #[arg(long, default_value = "1h", value_parser = select::duration)]
    time: Duration,
    #[command(flatten)]
    campaign: CampaignArgs,
    #[command(flatten)]
    store: StoreArgs,
    /// An archive or a folder to replay besides the stored repros; may be repeated
    #[arg(long, value_name = "PATH")]
    corpus: Vec<PathBuf>,
    /// The known failures of --corpus
    #[arg(long, value_name = "FILE", requires = "corpus")]
    baseline: Option<PathBuf>,
    /// Write the Markdown summary to this file too
    #[arg(long, value_name = "FILE")]
    summary: Option<PathBuf>,
    /// Post the summary here, as JSON [default: $DISSENT_WEBHOOK]
    #[arg(long, value_name = "URL")]
    webhook: Option<String>,
}

pub fn main(args: &Args, config: &Config) -> Result<Status> {
    let webhook = args.webhook.clone().or_else(|| sink::variable("DISSENT_WEBHOOK"));
    ensure!(
        webhook.iter().all(|url| url.starts_with("https://") || url.starts_with("http://")),
        "the webhook must be an https:// or http:// address"
    );
    let mut night = Night::default();
    if let Err(error) = work(args, config, &mut night) {
        night.troubles.push(format!("{error:#}"));
    }
    night.troubles.iter().for_each(|trouble| eprintln!("error: {trouble}"));

    // Each way of telling is tried, whatever became of the others.
    let markdown = night.markdown();
    let deliveries = [
        args.summary.as_ref().map_or(Ok(()), |path| files::save(path, markdown.as_bytes())),
        webhook.map_or(Ok(()), |url| notify(&url, &night.json())),
        output::line(markdown.trim_end()).map_err(Into::into),
    ];
    let failures =
        deliveries.into_iter().filter_map(Result::err).inspect(|error| eprintln!("error: {error:#}")).count();
    Ok(Status::of(night.has_news(), night.troubles.is_empty() && failures == 0))
}

fn work(args: &Args, config: &Config, night: &mut Night) -> Result<()> {
    let corpora = args.corpus.iter().map(|path| Ok((path, Corpus::open(path)?))).collect::<Result<Vec<_>>>()?;
    let baseline = Baseline::load(args.baseline.as_deref())?;
    let plan = args.campaign.plan(config, Some(args.time))?;
    let (tracker, stop) = (args.store.open()?, interrupt::flag()?);
    let mut judges = args.campaign.targets.judges(&plan.subjects);

    let mut before = BTreeMap::new();
    let mut retest = || -> Result<()> {
        before.extend(tracker.bugs(&BugQuery::default())?.into_iter().map(|bug| (bug.id, bug.state)));
        eprintln!("Retesting {} stored bugs.", before.values().filter(|&&state| state <= State::Fixed).count());
        night.retests = retest::run(&tracker, &mut judges, Choice::Family, &stop)?;
        night.crossings = retest::run(&tracker, &mut judges, Choice::OtherFamilies, &stop)?;
        Ok(())
    };
    // A night without its server is still worth fuzzing: the reports wait in the spool.
    let knows_before = match retest() {
        Ok(()) => true,
        Err(error) if sink::is_away(&error) => {
            night.troubles.push(format!("the retests were left out, and what is new is unknown: {error}"));
            false
        }
        Err(error) => return Err(error),
    };
    for (path, corpus) in corpora {
        eprintln!("Replaying {}.", path.display());
        let replay = Replay::run(&corpus, &mut judges, &baseline, &stop, &mut |_| Ok(()))?;
        night.troubles.extend(replay.errors.iter().map(|(_, why)| why.clone()));
        night.replays.push((path.display().to_string(), replay));
    }
    drop(judges);
    ensure!(!stop.load(Relaxed), "the night was interrupted before its campaign");

    let campaign = fuzz::campaign(&plan, &tracker, &stop)?;
    let judged = campaign.progress.count(Verdict::is_judged);
    night.campaign = Some((plan, campaign.progress));
    tracker.finish()?;
    if knows_before {
        let hit = tracker.found_by(&campaign.key).context("cannot tell what is new")?;
        night.hit = hit.into_iter().map(|bug| (before.get(&bug.id).copied(), bug)).collect();
    }
    ensure!(judged > 0, "no target judged anything");
    Ok(())
}

/// An error does not show the address, which is often the secret.
fn notify(url: &str, message: &serde_json::Value) -> Result<()> {
    let response = sink::agent().post(url).send_json(message).map_err(|error| match error {
        ureq::Error::BadUri(_) => anyhow!("the webhook's address is malformed"),
        error => anyhow!("the webhook cannot be reached: {error}"),
    })?;
    ensure!(response.status().is_success(), "the webhook answers {}", response.status());
    Ok(())
}
