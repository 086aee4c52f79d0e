//! Clocks and medians.

use anyhow::Result;
use std::{hint::black_box, num::NonZero, time::Instant};

pub fn milliseconds<T>(work: impl FnOnce() -> Result<T>) -> Result<f64> {
    let start = Instant::now();
    black_box(work()?);
    Ok(start.elapsed().as_secs_f64() * 1e3)
}

/// The upper median of values, of which there must be some.
pub fn median(mut values: Vec<f64>) -> f64 {
    let middle = values.len() / 2;
    *values.select_nth_unstable_by(middle, f64::total_cmp).1
}

/// The median time of `work`, after one run to warm up.
pub fn warm_ms<T>(repetitions: NonZero<u32>, mut work: impl FnMut() -> Result<T>) -> Result<f64> {
    let times = (0..=repetitions.get()).map(|_| milliseconds(&mut work));
    Ok(median(times.collect::<Result<Vec<_>>>()?.split_off(1)))
}
