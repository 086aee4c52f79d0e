//! Where a model's time goes.

use crate::lower::Cost;
use serde_json::json;
use std::{
    cmp::Reverse,
    collections::HashMap,
    fmt, mem,
    sync::{Arc, Mutex, MutexGuard, PoisonError},
    time::{Duration, Instant},
};

/// A trace keeps this many steps. Totals count them all.
const MOST_EVENTS: usize = 1 << 18;

/// One step of a program: an op, and what was fused into it.
pub(crate) struct Stage {
    /// The tensor after its last.
    pub end: usize,
    pub op: &'static str,
    pub module: Arc<str>,
    pub cost: Cost,
    pub per_position: Cost,
}

/// Times each op of the models whose options have it. Clones record into the same [`Profile`].
#[derive(Debug, Clone, Default)]
pub struct Profiler(Arc<Mutex<Profile>>);

impl Profiler {
    /// One that has recorded nothing.
    pub fn new() -> Self {
        Self::default()
    }

    /// What was recorded since the last time.
    pub fn take(&self) -> Profile {
        mem::take(&mut self.lock())
    }

    pub(crate) fn record(&self, stages: &[Stage], position: usize, times: &[[Instant; 2]]) {
        let mut profile = self.lock();
        for (stage, &[start, end]) in stages.iter().zip(times) {
            let Stage { op, cost, per_position, .. } = *stage;
            let step = Timing {
                name: String::new(),
                steps: 1,
                time: end - start,
                flops: cost.flops + position as u64 * per_position.flops,
                bytes: cost.bytes + position as u64 * per_position.bytes,
            };
            profile.totals.entry((op, stage.module.clone())).or_default().add(&step);
            if profile.events.len() < MOST_EVENTS {
                profile.events.push(Event { op, module: stage.module.clone(), start, step });
            }
        }
    }

    fn lock(&self) -> MutexGuard<'_, Profile> {
        self.0.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

/// The time of some steps, and the work in them.
#[derive(Debug, Clone, Default)]
#[non_exhaustive]
pub struct Timing {
    /// The op, or the module's path with `*` for each number.
    pub name: String,
    /// How many steps ran.
    pub steps: usize,
    /// Their time together.
    pub time: Duration,
    /// The arithmetic of their plain forms, which a kernel may do with less.
    pub flops: u64,
    /// The sizes of their operands and results.
    pub bytes: u64,
}

impl Timing {
    /// Billions of operations a second.
    pub fn gflops(&self) -> f64 {
        self.flops as f64 / self.time.as_nanos().max(1) as f64
    }

    /// Gigabytes a second.
    pub fn gb_per_s(&self) -> f64 {
        self.bytes as f64 / self.time.as_nanos().max(1) as f64
    }

    fn add(&mut self, other: &Self) {
        self.steps += other.steps;
        self.time += other.time;
        self.flops = self.flops.saturating_add(other.flops);
        self.bytes = self.bytes.saturating_add(other.bytes);
    }
}

#[derive(Debug)]
struct Event {
    op: &'static str,
    module: Arc<str>,
    start: Instant,
    step: Timing,
}

/// What a [`Profiler`] recorded. It prints as two tables.
#[derive(Debug, Default)]
pub struct Profile {
    totals: HashMap<(&'static str, Arc<str>), Timing>,
    events: Vec<Event>,
}

impl Profile {
    /// From the slowest down. An op's time includes what was fused into it.
    pub fn by_op(&self) -> Vec<Timing> {
        self.grouped(|op, _| op.into())
    }

    /// From the slowest down. An op that is in no layer counts towards the layer before it.
    pub fn by_module(&self) -> Vec<Timing> {
        self.grouped(|_, module| {
            let parts = module
                .split('.')
                .map(|part| if part.parse::<usize>().is_ok() { "*" } else { part });
            parts.collect::<Vec<_>>().join(".")
        })
    }

    /// JSON for `chrome://tracing` or Perfetto, with the first 262,144 steps.
    pub fn chrome_trace(&self) -> String {
        let origin = self.events.iter().map(|event| event.start).min();
        let events = self.events.iter().zip(origin.iter().cycle()).map(|(event, &origin)| {
            let Event { op, module, start, step } = event;
            let [start, time] = [*start - origin, step.time].map(|time| time.as_secs_f64() * 1e6);
            let figures = json!({"module": &**module, "GFLOP/s": step.gflops(), "GB/s": step.gb_per_s()});
            json!({"name": op, "ph": "X", "pid": 0, "tid": 0, "ts": start, "dur": time, "args": figures}).to_string()
        });
        format!("{{\"traceEvents\":[{}]}}", events.collect::<Vec<_>>().join(",\n"))
    }

    fn grouped(&self, name: impl Fn(&str, &str) -> String) -> Vec<Timing> {
        let mut groups: HashMap<String, Timing> = HashMap::new();
        for ((op, module), timing) in &self.totals {
            groups.entry(name(op, module)).or_default().add(timing);
        }
        let mut rows: Vec<_> =
            groups.into_iter().map(|(name, timing)| Timing { name, ..timing }).collect();
        rows.sort_by_key(|row| Reverse(row.time));
        rows
    }
}

impl fmt::Display for Profile {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let tables = [("op", self.by_op()), ("module", self.by_module())];
        let names = tables.iter().flat_map(|(_, rows)| rows).map(|row| row.name.chars().count());
        let (width, total) =
            (names.max().unwrap_or(0).max(6), self.totals.values().map(|timing| timing.time).sum());
        for (index, (heading, rows)) in tables.iter().enumerate() {
            let gap = if index > 0 { "\n\n" } else { "" };
            write!(f, "{gap}{heading:width$}    steps         ms  share  GFLOP/s     GB/s")?;
            for row @ Timing { name, steps, time, .. } in rows {
                let (milliseconds, share) =
                    (time.as_secs_f64() * 1e3, 100.0 * time.div_duration_f64(total));
                let (gflops, gb_per_s) = (row.gflops(), row.gb_per_s());
                write!(
                    f,
                    "\n{name:width$} {steps:8} {milliseconds:10.2} {share:5.1}% {gflops:8.1} {gb_per_s:8.1}"
                )?;
            }
        }
        Ok(())
    }
}
