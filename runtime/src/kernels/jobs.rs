//! Shares a kernel's jobs among its threads.

use crate::ggml::Worker;
use std::{
    iter,
    ops::Range,
    sync::atomic::{
        AtomicU64, AtomicUsize,
        Ordering::{AcqRel, Relaxed},
    },
};

/// How many of one worker's jobs are taken: from the front in the low half, from the back in the high.
#[derive(Default)]
#[repr(align(128))]
struct Taken(AtomicU64);

/// Each thread does its own share in order, and then helps the others from their ends. Cores differ in
/// speed: some are smaller, and some have a busy sibling.
pub struct Jobs {
    count: usize,
    taken: Box<[Taken]>,
    finished: AtomicUsize,
}

impl Jobs {
    /// Nothing, if fixed shares do as well, as they do for few jobs.
    pub fn new(count: usize, threads: usize) -> Option<Self> {
        (threads > 1 && (6 * threads..1 << 31).contains(&count)).then(|| Self {
            count,
            taken: iter::repeat_with(Taken::default).take(threads).collect(),
            finished: AtomicUsize::new(0),
        })
    }

    /// No two workers get the same job. Each must go on to the end, which makes them ready again.
    pub fn take(&self, worker: Worker) -> impl Iterator<Item = usize> {
        let mut helped = 0;
        iter::from_fn(move || {
            while helped < worker.count() {
                let owner = worker.after(helped);
                let share = owner.share(self.count);
                let taken = self.taken[owner.index()]
                    .0
                    .fetch_add(if helped == 0 { 1 } else { 1 << 32 }, Relaxed);
                let (front, back) = (taken as u32 as usize, (taken >> 32) as usize);
                if front + back < share.len() {
                    return Some(if helped == 0 {
                        share.start + front
                    } else {
                        share.end - 1 - back
                    });
                }
                helped += 1;
            }
            if self.finished.fetch_add(1, AcqRel) + 1 == worker.count() {
                self.finished.store(0, Relaxed);
                self.taken.iter().for_each(|taken| taken.0.store(0, Relaxed));
            }
            None
        })
        .fuse()
    }
}

/// The bands of a product: each run of rows against each pair of panels.
pub struct Bands {
    runs: usize,
    panels: usize,
    jobs: Option<Jobs>,
}

impl Bands {
    /// `work` is the bytes of weights that all tiles read together.
    pub fn new(runs: usize, panels: usize, work: usize, threads: usize) -> Self {
        /// With less, asking for each job takes longer than waiting for the slowest thread.
        const LEAST_WORK: usize = 1 << 20;
        let jobs =
            Jobs::new(runs * panels.div_ceil(2), threads).filter(|_| work >= LEAST_WORK * threads);
        Self { runs, panels, jobs }
    }

    /// Calls `multiply` with each of a worker's bands: its run, and its one or two panels.
    #[inline(always)]
    pub fn for_each(&self, worker: Worker, mut multiply: impl FnMut(usize, Range<usize>)) {
        let (panels, pairs) = (self.panels, self.panels.div_ceil(2));
        let mut shared = self.jobs.as_ref().map(|jobs| jobs.take(worker));
        let mut own = worker.share(self.runs * panels);
        loop {
            let (run, first, most) = match &mut shared {
                Some(jobs) => match jobs.next() {
                    Some(job) => (job / pairs, job % pairs * 2, 2),
                    None => return,
                },
                None if own.is_empty() => return,
                None => (own.start / panels, own.start % panels, own.len().min(2)),
            };
            let band = first..panels.min(first + most);
            own.start += band.len();
            multiply(run, band);
        }
    }
}
