//! What the commands share in talking to a person or a pipe.

use anyhow::{Context, Result};
use encoding_rs_io::DecodeReaderBytes;
use ggshape_models::{Piece, printable};
use indicatif::{ProgressBar, ProgressFinish, ProgressStyle};
use std::{
    io::{self, BufRead, BufReader, IsTerminal, Read, Write},
    process,
    sync::{
        OnceLock,
        atomic::{AtomicBool, Ordering},
    },
    time::Duration,
};

/// Set by Ctrl-C, once [`catch_interrupt`] has been called.
pub static INTERRUPTED: AtomicBool = AtomicBool::new(false);

/// Ctrl-C sets [`INTERRUPTED`], or ends the process if that is set already.
pub fn catch_interrupt() -> Result<()> {
    Ok(ctrlc::set_handler(|| {
        if INTERRUPTED.swap(true, Ordering::Relaxed) {
            process::exit(130);
        }
    })?)
}

/// A callback that draws a bar of bytes done, if stderr is a terminal, until it is dropped.
pub fn byte_progress(label: &'static str) -> impl Fn(u64, u64) + Send + Sync + 'static {
    progress(label, "{msg} {wide_bar} {bytes}/{total_bytes}, {eta} left")
}

/// [`byte_progress`], for things that are counted.
pub fn step_progress(label: &'static str) -> impl Fn(u64, u64) {
    progress(label, "{msg} {wide_bar} {pos}/{len}, {elapsed} so far")
}

fn progress(label: &'static str, template: &'static str) -> impl Fn(u64, u64) + Send + Sync {
    let bar = OnceLock::new();
    move |done, total| {
        let bar = bar.get_or_init(|| {
            let style = ProgressStyle::with_template(template);
            let bar = ProgressBar::new(total).with_style(style.expect("the template is valid"));
            // A step can take minutes, and the clock shows that it is alive.
            bar.enable_steady_tick(Duration::from_secs(1));
            bar.with_message(label).with_finish(ProgressFinish::AndClear)
        });
        bar.set_length(total);
        bar.set_position(done);
        if total > 0 && done == total {
            bar.finish_and_clear();
        }
    }
}

/// The lines of a file or a pipe, without a byte-order mark or line endings.
pub fn lines(input: impl Read) -> impl Iterator<Item = Result<String>> {
    BufReader::new(DecodeReaderBytes::new(input)).lines().zip(1..).flat_map(|(line, number)| {
        match line.with_context(|| format!("cannot read line {number} of the input")) {
            // A carriage return alone ends a line too.
            Ok(line) => line
                .strip_suffix('\r')
                .unwrap_or(&line)
                .split('\r')
                .map(|line| Ok(line.into()))
                .collect(),
            Err(error) => vec![Err(error)],
        }
    })
}

/// Prints text as it comes, and then a newline, even after an error.
pub fn stream(mut pieces: impl Iterator<Item = ggshape_models::Result<Piece>>) -> Result<()> {
    let mut out = io::stdout().lock();
    let is_terminal = out.is_terminal();
    let outcome = pieces.try_for_each(|piece| {
        let text = piece?.text;
        write!(out, "{}", if is_terminal { printable(&text) } else { text })?;
        Ok(out.flush()?)
    });
    writeln!(out)?;
    outcome
}
