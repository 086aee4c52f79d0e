use crate::{model::ModelArgs, timing};
use anyhow::{Context, Result, ensure};
use ggshape::{Model, Module, Profiler};
use ggshape_models::{dims::Vocab, feed};
use rand::{RngExt, SeedableRng, rngs::StdRng};
use serde_json::json;
use std::{
    fs,
    io::{self, Write},
    num::NonZero,
    path::PathBuf,
    time::Instant,
};

/// The options that only a language model takes.
const FOR_DECODERS: [&str; 3] = ["prompt_tokens", "new_tokens", "depth"];

/// Hours of work for an embedder, and few enough to hold.
const MAX_EMBEDDED_TOKENS: usize = 1 << 24;

#[derive(clap::Args)]
pub struct Bench {
    /// Time a prompt of this many random tokens; 0 skips it
    #[arg(long, value_name = "N", default_value_t = 512)]
    prompt_tokens: usize,
    /// Time this many tokens, one after another; 0 skips it
    #[arg(long, value_name = "N", default_value_t = 128)]
    new_tokens: usize,
    /// Start each with this many tokens in the context
    #[arg(long, value_name = "N", default_value_t = 0)]
    depth: usize,
    /// Time a ResNet on a square image of this side, or a VAE decoding to one
    #[arg(long, value_name = "PIXELS", conflicts_with_all = ["prompt_tokens", "new_tokens", "depth", "batch", "tokens"])]
    size: Option<NonZero<usize>>,
    /// Time an embedder on this many texts at once [default: 1]
    #[arg(long, value_name = "N", conflicts_with_all = FOR_DECODERS)]
    batch: Option<NonZero<usize>>,
    /// Time an embedder on texts of this many random tokens [default: 128]
    #[arg(long, value_name = "N", conflicts_with_all = FOR_DECODERS)]
    tokens: Option<NonZero<usize>>,
    /// Time this many runs, after one to warm up
    #[arg(long, value_name = "N", default_value = "5")]
    repetitions: NonZero<u32>,
    /// Print {"prefill_tokens_per_s", "decode_tokens_per_s"}, with null for what was skipped;
    /// or {"median_ms"} for other than a language model
    #[arg(long)]
    json: bool,
    /// Print the time of each op and module to stderr
    #[arg(long)]
    profile: bool,
    /// Write each op's time to a trace for Chrome or Perfetto
    #[arg(long, value_name = "FILE")]
    trace: Option<PathBuf>,
    #[command(flatten)]
    model: ModelArgs,
}

impl Bench {
    pub fn run(mut self) -> Result<()> {
        let profiler = Profiler::new();
        self.model.profiler = (self.profile || self.trace.is_some()).then(|| profiler.clone());
        self.time()?;
        let profile = profiler.take();
        if self.profile {
            writeln!(io::stderr(), "{profile}")?;
        }
        let Some(file) = &self.trace else { return Ok(()) };
        fs::write(file, profile.chrome_trace())
            .with_context(|| format!("cannot write {}", file.display()))
    }

    fn time(&self) -> Result<()> {
        if let Some(side) = self.size {
            let median = crate::bench_images::median(&self.model, side.get(), self.repetitions)?;
            return timing::print_median(median, self.json);
        }
        if self.batch.or(self.tokens).is_some() { self.embedder() } else { self.decoder() }
    }

    fn embedder(&self) -> Result<()> {
        let (batch, length) =
            (self.batch.map_or(1, usize::from), self.tokens.map_or(128, usize::from));
        ensure!(
            batch.saturating_mul(length) <= MAX_EMBEDDED_TOKENS,
            "{batch} texts of {length} tokens pass the limit of {MAX_EMBEDDED_TOKENS} tokens"
        );
        let mut embedder = self.model.embedder()?;
        let tokens = random_tokens(batch * length, embedder.model());
        let texts: Vec<Vec<u32>> = tokens.chunks(length).map(Vec::from).collect();
        let median =
            timing::median_ms(
                &self.model,
                self.repetitions,
                || Ok(embedder.embed_tokens(&texts)?),
            )?;
        timing::print_median(median, self.json)
    }

    fn decoder(&self) -> Result<()> {
        let positions = self.depth.saturating_add(self.prompt_tokens.max(self.new_tokens));
        let model = self.model.load(self.model.open()?, positions, positions)?;
        let (mut runner, tokens) = (model.runner(), random_tokens(positions, &model));
        let (context, tokens) = tokens.split_at(self.depth);
        if !context.is_empty() {
            feed(&mut runner, context)?;
        }

        let mut rate = |count: usize, at_once: usize| -> Result<f64> {
            runner.rewind(self.depth)?;
            let start = Instant::now();
            for piece in tokens[..count].chunks(at_once) {
                feed(&mut runner, piece)?;
            }
            Ok(count as f64 / start.elapsed().as_secs_f64())
        };
        let kinds = [(self.prompt_tokens, self.prompt_tokens), (self.new_tokens, 1)];
        for (_, at_once) in kinds.into_iter().filter(|&(count, _)| count > 0) {
            rate(at_once, at_once)?;
        }
        self.model.warmed_up();
        let [prefill, decode] = kinds.map(|(count, at_once)| {
            let times = self.repetitions.get();
            let mean = || {
                (0..times)
                    .map(|_| Ok(rate(count, at_once)? / f64::from(times)))
                    .sum::<Result<f64>>()
            };
            (count > 0).then(mean).transpose()
        });
        let (prefill, decode) = (prefill?, decode?);

        let mut out = io::stdout().lock();
        if self.json {
            let rates = json!({"prefill_tokens_per_s": prefill, "decode_tokens_per_s": decode});
            return Ok(writeln!(out, "{rates}")?);
        }
        let rows = [("prefill", self.prompt_tokens, prefill), ("decode", self.new_tokens, decode)];
        for (name, count, rate) in rows {
            if let Some(rate) = rate {
                writeln!(out, "{name:7} {count:5} tokens  {rate:9.1} tokens/s")?;
            }
        }
        Ok(())
    }
}

fn random_tokens(count: usize, model: &Model<impl Module>) -> Vec<u32> {
    let (mut random, vocab) = (StdRng::seed_from_u64(0), model.size(Vocab).unwrap_or(1) as u32);
    (0..count).map(|_| random.random_range(0..vocab)).collect()
}
