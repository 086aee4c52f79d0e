//! Times a piece of work.

use crate::model::ModelArgs;
use anyhow::Result;
use serde_json::json;
use std::{
    io::{self, Write},
    num::NonZero,
    time::Instant,
};

/// The median time of `work` in milliseconds, after one run to warm up.
pub fn median_ms<T>(
    model: &ModelArgs,
    repetitions: NonZero<u32>,
    mut work: impl FnMut() -> Result<T>,
) -> Result<f64> {
    work()?;
    model.warmed_up();
    let time = |_| {
        let start = Instant::now();
        work().map(|_| start.elapsed().as_secs_f64() * 1e3)
    };
    let mut times = (0..repetitions.get()).map(time).collect::<Result<Vec<f64>>>()?;
    times.sort_by(f64::total_cmp);
    Ok(times[times.len() / 2].midpoint(times[(times.len() - 1) / 2]))
}

pub fn print_median(milliseconds: f64, as_json: bool) -> Result<()> {
    let line = match as_json {
        true => json!({"median_ms": milliseconds}).to_string(),
        false => format!("median {milliseconds:.2} ms"),
    };
    Ok(writeln!(io::stdout(), "{line}")?)
}
