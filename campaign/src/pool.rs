//! The judges of a campaign, each with its worker. Jobs borrow them, so that a target has no more than it needs.

use std::{
    ops::{Deref, DerefMut},
    sync::{Arc, Condvar, Mutex, MutexGuard, atomic::AtomicBool},
    time::{Duration, Instant},
};

use crate::{Judge, Plan};

/// A target whose worker fails this often in a row is given up.
const MAX_FAILURES: u32 = 3;

pub struct Pool<'p> {
    plan: &'p Plan,
    abort: Arc<AtomicBool>,
    shelves: Mutex<Vec<Shelf>>,
    returned: Condvar,
}

#[derive(Default)]
struct Shelf {
    idle: Vec<Judge>,
    /// When each judge that is out was taken.
    out: Vec<Instant>,
    spent: Duration,
    failures: u32,
}

pub struct Lease<'a> {
    pool: &'a Pool<'a>,
    target: usize,
    since: Instant,
    judge: Option<Judge>,
}

impl<'p> Pool<'p> {
    pub fn new(plan: &'p Plan, abort: &Arc<AtomicBool>) -> Self {
        let shelves = Mutex::new(plan.subjects.iter().map(|_| Shelf::default()).collect());
        Self { plan, abort: Arc::clone(abort), shelves, returned: Condvar::new() }
    }

    /// Waits for a judge of `target`. `None` once that is given up.
    pub fn lease(&self, target: usize) -> Option<Lease<'_>> {
        self.lease_fairest(&[target])
    }

    /// A judge of whichever of `targets` has had the least time. Families get equal shares, so that neither a slow
    /// target nor one with many variants holds the others back.
    pub fn lease_fairest(&self, targets: &[usize]) -> Option<Lease<'_>> {
        let subjects = &self.plan.subjects;
        let mut shelves = self.lock();
        loop {
            let now = Instant::now();
            let spent = |at: usize| {
                shelves[at].spent + shelves[at].out.iter().map(|&since| now - since + Duration::from_millis(1)).sum()
            };
            let of_family = |at: usize| -> Duration {
                targets
                    .iter()
                    .filter(|&&other| subjects[other].build().family == subjects[at].build().family)
                    .map(|&other| spent(other))
                    .sum()
            };
            let mut alive = targets.iter().copied().filter(|&at| shelves[at].failures < MAX_FAILURES).peekable();
            alive.peek()?;
            let free = alive.filter(|&at| subjects[at].max_workers().is_none_or(|most| shelves[at].out.len() < most));
            if let Some(target) = free.min_by_key(|&at| (of_family(at), spent(at))) {
                shelves[target].out.push(now);
                let judge = shelves[target].idle.pop().unwrap_or_else(|| {
                    let mut judge = Judge::new(&subjects[target], self.plan.validator.clone(), self.plan.limit);
                    judge.abort_on(&self.abort);
                    judge
                });
                return Some(Lease { pool: self, target, since: now, judge: Some(judge) });
            }
            shelves = self.returned.wait(shelves).expect("no panic holds this lock");
        }
    }

    pub fn note_run(&self, target: usize, worked: bool) {
        let failures = &mut self.lock()[target].failures;
        *failures = if worked { 0 } else { *failures + 1 };
    }

    /// The CPU time spent inside targets, once every judge is back.
    pub fn cpu_time(&self) -> Duration {
        self.lock().iter().flat_map(|shelf| &shelf.idle).map(Judge::cpu_time).sum()
    }

    fn lock(&self) -> MutexGuard<'_, Vec<Shelf>> {
        self.shelves.lock().expect("no panic holds this lock")
    }
}

impl Lease<'_> {
    pub fn target(&self) -> usize {
        self.target
    }
}

impl Deref for Lease<'_> {
    type Target = Judge;

    fn deref(&self) -> &Judge {
        self.judge.as_ref().expect("a lease holds its judge until it is dropped")
    }
}

impl DerefMut for Lease<'_> {
    fn deref_mut(&mut self) -> &mut Judge {
        self.judge.as_mut().expect("a lease holds its judge until it is dropped")
    }
}

impl Drop for Lease<'_> {
    fn drop(&mut self) {
        // A panic in a reduction must not leave its shortcuts to the next case.
        (self.limit, self.trusts_lanes) = (self.pool.plan.limit, false);
        let shelf = &mut self.pool.lock()[self.target];
        shelf.spent += self.since.elapsed();
        if let Some(position) = shelf.out.iter().position(|&since| since == self.since) {
            shelf.out.swap_remove(position);
        }
        shelf.idle.extend(self.judge.take());
        self.pool.returned.notify_all();
    }
}
