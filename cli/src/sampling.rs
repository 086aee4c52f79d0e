//! The options of every command that generates text.

use ggshape_models::{Result, Sampling};

#[derive(clap::Args)]
#[command(next_help_heading = "Sampling")]
pub struct SamplingArgs {
    /// Higher is more varied; 0 always takes the likeliest token
    #[arg(long, value_name = "T", default_value_t = 0.7, allow_negative_numbers = true)]
    temperature: f32,
    /// The same seed gives the same text [default: random]
    #[arg(long, value_name = "S")]
    seed: Option<u64>,
    /// Choose among only the K likeliest tokens; 0 allows all
    #[arg(long, value_name = "K", default_value_t = 0)]
    top_k: usize,
    /// Choose among the likeliest tokens whose probabilities add up to P, such as 0.9
    #[arg(long, value_name = "P", default_value_t = 1.0, allow_negative_numbers = true)]
    top_p: f32,
    /// Leave out tokens that are less than P times as likely as the best, such as 0.05
    #[arg(long, value_name = "P", default_value_t = 0.0, allow_negative_numbers = true)]
    min_p: f32,
    /// Above 1, such as 1.1, makes tokens that have appeared less likely
    #[arg(long, value_name = "R", default_value_t = 1.0, allow_negative_numbers = true)]
    repetition_penalty: f32,
}

impl SamplingArgs {
    pub fn sampling(&self) -> Result<Sampling> {
        Sampling::new(self.temperature, self.seed.unwrap_or_else(rand::random))?
            .top_k(self.top_k)
            .top_p(self.top_p)?
            .min_p(self.min_p)?
            .repetition_penalty(self.repetition_penalty)
    }
}
