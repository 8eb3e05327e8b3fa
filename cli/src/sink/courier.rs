//! Takes a campaign's reports to a server. Each goes to the spool first, so a campaign never waits for the network,
//! and what it has found outlives it.

use std::{
    fs,
    path::{Path, PathBuf},
    sync::{
        Arc, Mutex, OnceLock,
        atomic::{AtomicBool, Ordering::Relaxed},
        mpsc,
    },
    thread,
    time::Duration,
};

use anyhow::Result;
use dissent_case::report::{CampaignStatus, KnownBug, Report};
use dissent_service::{Receipt, limits};

use super::{
    client::{Client, Failure, FailureKind, is_away},
    spool::{REPORT, STATUS, Spool, unless_gone},
};

const RETRY_AFTER: Duration = Duration::from_secs(2);
/// A batch ends once it has this many bytes.
const BATCH_BYTES: usize = 512 << 10;
/// The server's last list of known bugs, for a campaign that starts while it is away.
const KNOWN_BUGS: &str = "known-bugs.json";

pub struct Courier {
    route: Arc<Route>,
    wake: mpsc::SyncSender<()>,
    last_status: Mutex<Option<PathBuf>>,
}

struct Route {
    client: Client,
    spool: Spool,
    sending: Mutex<()>,
    is_away: AtomicBool,
    /// Why nothing can be delivered, whether or not the server comes back.
    fatal: OnceLock<String>,
}

impl Courier {
    pub fn start(client: Client, root: &Path) -> Self {
        let spool = Spool::new(root, &client.address);
        let route =
            Arc::new(Route { client, spool, sending: Mutex::new(()), is_away: false.into(), fatal: OnceLock::new() });
        route.attempt();
        let (wake, woken) = mpsc::sync_channel(1);
        let shared = Arc::clone(&route);
        thread::spawn(move || {
            while woken.recv().is_ok() {
                if !shared.attempt() {
                    thread::sleep(RETRY_AFTER);
                }
            }
        });
        Self { route, wake, last_status: Mutex::new(None) }
    }

    pub fn known_bugs(&self) -> Result<Vec<KnownBug>> {
        let Route { client, spool, .. } = &*self.route;
        match client.get::<Vec<KnownBug>>("/api/known-bugs") {
            Ok(bugs) => spool.save(KNOWN_BUGS, &bugs).map(|_| bugs),
            Err(failure) if failure.kind == FailureKind::Away => {
                self.route.note_away(&failure);
                let saved = fs::read(spool.folder.join(KNOWN_BUGS)).unwrap_or_default();
                Ok(serde_json::from_slice(&saved).unwrap_or_default())
            }
            Err(failure) => Err(failure.into()),
        }
    }

    pub fn report(&self, report: &Report) -> Result<()> {
        self.route.spool.push(REPORT, report)?;
        self.nudge()
    }

    /// Replaces the status that still waits.
    pub fn status(&self, status: &CampaignStatus) -> Result<()> {
        let path = self.route.spool.push(STATUS, status)?;
        if let Some(stale) = self.last_status.lock().expect("no panic holds this lock").replace(path) {
            unless_gone(fs::remove_file(stale))?;
        }
        self.nudge()
    }

    fn nudge(&self) -> Result<()> {
        // A full channel means that the thread will look anyway.
        _ = self.wake.try_send(());
        self.route.fatal.get().map_or(Ok(()), |reason| Err(anyhow::Error::msg(reason.clone())))
    }

    pub fn flush(&self) -> Result<()> {
        let spool = &self.route.spool;
        self.route.deliver().or_else(|error| {
            let (count, folder) = (spool.waiting(REPORT)?.len(), spool.folder.display());
            eprintln!("warning: {count} reports wait in {folder}; the next command with this --server sends them");
            if is_away(&error) { Ok(()) } else { Err(error) }
        })
    }
}

impl Route {
    /// Whether the spool was emptied.
    fn attempt(&self) -> bool {
        let Err(error) = self.deliver() else { return true };
        if is_away(&error) {
            self.note_away(&error);
        } else {
            self.fatal.get_or_init(|| format!("{error:#}"));
        }
        false
    }

    fn note_away(&self, reason: &dyn std::fmt::Display) {
        if !self.is_away.swap(true, Relaxed) {
            eprintln!("warning: {reason}; reports wait in {}", self.spool.folder.display());
        }
    }

    fn deliver(&self) -> Result<()> {
        let _turn = self.sending.lock().expect("no panic holds this lock");
        let (mut batch, mut bytes) = (Vec::new(), 0);
        for path in self.spool.waiting(REPORT)? {
            let Some(json) = unless_gone(fs::read(&path))? else { continue };
            bytes += json.len();
            batch.push((path, json));
            if batch.len() == limits::BATCH || bytes >= BATCH_BYTES {
                self.deliver_reports(&std::mem::take(&mut batch))?;
                bytes = 0;
            }
        }
        self.deliver_reports(&batch)?;
        for path in self.spool.waiting(STATUS)? {
            let Some(json) = unless_gone(fs::read(&path))? else { continue };
            self.settle(&path, self.client.send("/api/campaigns", &json).map(drop))?;
        }
        Ok(())
    }

    fn deliver_reports(&self, batch: &[(PathBuf, Vec<u8>)]) -> Result<()> {
        if batch.is_empty() {
            return Ok(());
        }
        let reports: Vec<&[u8]> = batch.iter().map(|(_, json)| &json[..]).collect();
        let answer = self.client.send("/api/reports", &[b"[", &reports.join(&b',')[..], b"]"].concat());
        let outcome = answer.and_then(|body| self.client.parse::<Vec<Receipt>>(body)).map(drop);
        if batch.len() > 1 && outcome.as_ref().is_err_and(|failure| failure.kind == FailureKind::Refused) {
            // One bad report must not hold up the rest.
            return batch.chunks(batch.len().div_ceil(2)).try_for_each(|half| self.deliver_reports(half));
        }
        batch.iter().try_for_each(|(path, _)| self.settle(path, outcome.clone()))
    }

    fn settle(&self, path: &Path, outcome: Result<(), Failure>) -> Result<()> {
        match outcome {
            Ok(()) => _ = unless_gone(fs::remove_file(path))?,
            Err(failure) if failure.kind == FailureKind::Refused => {
                let kept = path.with_added_extension("refused");
                unless_gone(fs::rename(path, &kept))?;
                eprintln!("warning: {failure}; the request is kept as {}", kept.display());
            }
            Err(failure) => return Err(failure.into()),
        }
        if self.is_away.swap(false, Relaxed) {
            eprintln!("The server at {} is back.", self.client.address);
        }
        Ok(())
    }
}
