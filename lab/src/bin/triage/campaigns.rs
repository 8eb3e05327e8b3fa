//! Campaigns on tools with planted faults, whose reports can be checked against the truth.

use std::{
    collections::{BTreeMap, BTreeSet},
    sync::{Arc, Mutex},
    time::Duration,
};

use anyhow::{Context, Result, ensure};
use dissent_campaign::{Plan, Progress, Sink, SinkError, fuzz};
use dissent_case::{
    Api, Case, Verdict,
    report::{CampaignStatus, KnownBug, Report},
};
use dissent_generator::Profile;
use dissent_lab::{Effect, FAULTS, Fault};
use dissent_targets::Target;

use crate::{planted, reductions::is_spoiled, validator};

#[derive(clap::Args)]
pub struct Crowd {
    /// Chooses the faults too
    #[arg(long, default_value_t = 1)]
    seed: u64,
    #[arg(long, default_value_t = 20)]
    faults: usize,
    /// Choose among these only
    #[arg(long = "fault")]
    only: Vec<String>,
    #[arg(long, default_value_t = 4_000)]
    cases: u64,
}

#[derive(clap::Args)]
pub struct Flood {
    #[arg(long, default_value_t = 1)]
    seed: u64,
    /// For each of the two tools
    #[arg(long, default_value_t = 30)]
    seconds: u64,
    /// At this size the common fault spoils half of all cases
    #[arg(long, default_value_t = 1_000)]
    size: u32,
    #[arg(long, default_value = "xor-as-or")]
    common: String,
    #[arg(long, default_value = "negate-udiv")]
    rare: String,
}

#[derive(Default)]
struct Reports(Mutex<Vec<Report>>);

/// The reports with one signature.
#[derive(Default)]
struct Bug {
    title: String,
    hits: u32,
    targets: BTreeSet<String>,
    repros: Vec<Case>,
}

impl Sink for Reports {
    fn known_bugs(&self) -> Result<Vec<KnownBug>, SinkError> {
        Ok(Vec::new())
    }

    fn report(&self, report: &Report) -> Result<(), SinkError> {
        self.0.lock().expect("no panic holds this lock").push(report.clone());
        Ok(())
    }

    fn status(&self, _: &CampaignStatus) -> Result<(), SinkError> {
        Ok(())
    }
}

impl Bug {
    fn shows(&self, fault: &Fault) -> bool {
        self.repros.iter().any(|repro| is_spoiled(repro, fault))
    }
}

fn plan(targets: Vec<Target>, seed: u64) -> Result<Plan> {
    Ok(Plan::new(targets.into_iter().map(Into::into).collect(), seed, Some(validator()?)))
}

fn run(plan: &Plan, watch: &mut dyn FnMut(&Progress)) -> Result<(Progress, BTreeMap<String, Bug>)> {
    let reports = Reports::default();
    let progress = fuzz(plan, &reports, &Arc::default(), watch)?.progress;
    progress.failures.iter().for_each(|failure| println!("our failure: {}", failure.message));
    let mut bugs = BTreeMap::<String, Bug>::new();
    for report in reports.0.into_inner()? {
        let bug = bugs.entry(report.signature).or_default();
        (bug.title, bug.hits) = (report.title, bug.hits + report.hits);
        bug.targets.insert(report.target.name);
        bug.repros.extend(report.repro.map(|repro| repro.case.parse::<Case>()).transpose()?);
    }
    Ok((progress, bugs))
}

pub fn crowd(args: &Crowd) -> Result<()> {
    let mut faults: Vec<&Fault> =
        FAULTS.iter().filter(|fault| fault.api == Api::Vulkan && fault.effect != Effect::Hangs).collect();
    fastrand::Rng::with_seed(args.seed).shuffle(&mut faults);
    faults.retain(|fault| args.only.is_empty() || args.only.iter().any(|name| name == fault.name));
    faults.truncate(args.faults);
    let names: Vec<&str> = faults.iter().map(|fault| fault.name).collect();
    let plan = Plan { cases: Some(args.cases), ..plan(vec![planted("crowded", &names)?], args.seed)? };
    let (progress, bugs) = run(&plan, &mut |_| {})?;
    let (mut found, mut mixed) = (BTreeSet::new(), 0);
    for (signature, bug) in &bugs {
        let held: Vec<&str> = faults.iter().filter(|fault| bug.shows(fault)).map(|fault| fault.name).collect();
        let size = bug.repros.iter().map(Case::instruction_count).min().unwrap_or(0);
        println!("{held:?}: {} hits, {size} instructions: {} [{signature}]", bug.hits, bug.title);
        mixed += usize::from(held.len() > 1);
        found.extend(held);
    }
    names.iter().filter(|name| !found.contains(*name)).for_each(|name| println!("missed: {name}"));
    let (cases, time) = (progress.cases, progress.elapsed);
    println!(
        "{cases} cases in {time:.0?}: {} of {} faults in {} bugs, {mixed} of them mixed",
        found.len(),
        names.len(),
        bugs.len()
    );
    ensure!(
        found.len() == names.len() && mixed == 0 && bugs.len() * 10 <= names.len() * 13,
        "the reports do not match the faults"
    );
    Ok(())
}

pub fn flood(args: &Flood) -> Result<()> {
    let [common, rare] = [&args.common, &args.rare].map(|name| dissent_lab::fault(name).context("no such fault"));
    let (common, rare) = (common?, rare?);
    let timed = |target| {
        Ok::<_, anyhow::Error>(Plan {
            time: Some(Duration::from_secs(args.seconds)),
            size: Some(args.size),
            ..plan(vec![target], args.seed)?
        })
    };
    let unsteered = (0..200).map(|seed| {
        dissent_generator::from_seed(seed, &dissent_generator::Config { size: Some(args.size), ..Default::default() })
    });
    let (spoiled, also) = unsteered.fold((0, 0), |(a, b), case| {
        (a + u32::from(is_spoiled(&case, common)), b + u32::from(is_spoiled(&case, rare)))
    });
    println!("of 200 cases, {} spoils {spoiled} and {} spoils {also}", common.name, rare.name);

    let (clean, _) = run(&timed(planted("clean", &[])?)?, &mut |_| {})?;
    let mut discovery = None;
    let mut watch = |progress: &Progress| {
        _ = (!progress.new_bugs.is_empty()).then(|| *discovery.get_or_insert((progress.cases, progress.elapsed)))
    };
    let (flooded, bugs) = run(&timed(planted("flooded", &[common.name, rare.name])?)?, &mut watch)?;
    let (cases, time) = discovery.context("nothing was found")?;
    let clean_rate = clean.cases as f64 / clean.elapsed.as_secs_f64();
    let rate = (flooded.cases - cases) as f64 / (flooded.elapsed - time).as_secs_f64();
    println!(
        "clean: {clean_rate:.0} cases a second; after the discovery: {rate:.0}, or {:.0}%",
        100.0 * rate / clean_rate
    );
    println!("{} of {} cases diverged; {} bugs", flooded.count(Verdict::is_divergence), flooded.cases, bugs.len());
    ensure!(bugs.values().any(|bug| bug.shows(rare)), "{} was not found", rare.name);
    println!("{} was found", rare.name);
    Ok(())
}

pub fn builds() -> Result<()> {
    // The second build also has a fault that these cases cannot reach.
    let builds = vec![planted("old", &["smod-as-srem"])?, planted("new", &["cl-rotate-right", "smod-as-srem"])?];
    let plan = Plan { cases: Some(150), profile: Profile::Compute, size: Some(300), jobs: 1, ..plan(builds, 1)? };
    let (_, bugs) = run(&plan, &mut |_| {})?;
    bugs.values().for_each(|bug| println!("{} hits on {:?}: {}", bug.hits, bug.targets, bug.title));
    ensure!(bugs.len() == 1 && bugs.values().all(|bug| bug.targets.len() == 2), "the builds do not share one bug");
    Ok(())
}
