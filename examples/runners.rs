//! Times eight runners of one language model: one after another, and then all at once.
//!
//! `cargo run --release --example runners [MODEL]`

use ggshape::prelude::*;
use ggshape_models::{Decoder, dims::Context};
use std::{env, thread, time::Instant};

const RUNNERS: usize = 8;
const TOKENS: u32 = 16;

fn main() -> anyhow::Result<()> {
    let name = env::args().nth(1).unwrap_or("HuggingFaceTB/SmolLM2-135M-Instruct".into());
    let options = Options::new().weights(WeightType::Q8_0).at_most(Context.is(64));
    let model = Blueprint::<Decoder>::new(ggshape_models::open(&name)?, options)?.load()?;
    let mut runners = [(); RUNNERS].map(|()| model.runner());
    // The first pass builds the graphs.
    runners.iter_mut().try_for_each(decode)?;

    let start = Instant::now();
    runners.iter_mut().try_for_each(decode)?;
    let serial = start.elapsed();

    let start = Instant::now();
    let threads = runners.map(|mut runner| thread::spawn(move || decode(&mut runner)));
    threads.into_iter().try_for_each(|thread| thread.join().expect("no runner panics"))?;
    let together = start.elapsed();

    let ratio = together.div_duration_f32(serial);
    println!("in turn {serial:.0?}, at once {together:.0?}: {ratio:.2} times as long");
    Ok(())
}

fn decode(runner: &mut Runner<Decoder>) -> ggshape::Result<()> {
    runner.reset();
    (0..TOKENS).try_for_each(|token| runner.run(&[token]).map(drop))
}
