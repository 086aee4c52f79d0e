//! Adds up the progress of files that download side by side.

use hf_hub::progress::{DownloadEvent, ProgressEvent, ProgressHandler};
use std::{collections::HashMap, sync::Mutex};

pub struct Tally<F> {
    report: F,
    counts: Mutex<Counts>,
}

#[derive(Default)]
struct Counts {
    total: u64,
    by_file: HashMap<String, u64>,
    /// Xet storage counts its files together, and may report each of them too.
    in_batch: u64,
}

impl<F> Tally<F> {
    pub fn new(report: F) -> Self {
        Self { report, counts: Mutex::default() }
    }
}

impl<F: Fn(u64, u64) + Send + Sync> ProgressHandler for Tally<F> {
    fn on_progress(&self, event: &ProgressEvent) {
        let (ProgressEvent::Download(event), Ok(mut counts)) = (event, self.counts.lock()) else {
            return;
        };
        match event {
            DownloadEvent::Start { total_bytes, .. } => {
                counts.total = counts.total.max(*total_bytes)
            }
            DownloadEvent::Progress { files } => {
                let done = files.iter().map(|file| (file.filename.clone(), file.bytes_completed));
                counts.by_file.extend(done);
            }
            DownloadEvent::AggregateProgress { bytes_completed, .. } => {
                counts.in_batch = *bytes_completed
            }
            DownloadEvent::Complete => {}
        }
        let done = counts.by_file.values().sum::<u64>().max(counts.in_batch);
        (self.report)(done.min(counts.total), counts.total);
    }
}
