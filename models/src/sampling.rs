//! Chooses the next token from a model's scores.

use crate::{Error, Result};
use rand::{RngExt, SeedableRng, rngs::StdRng};
use rten_simd::SimdUnaryOp;
use std::collections::BTreeSet;

/// How the next token is chosen. As in transformers, the repetition penalty comes first, then the
/// temperature, top-k, top-p and min-p.
#[derive(Debug, Clone, Copy, PartialEq)]
pub struct Sampling {
    temperature: f32,
    seed: u64,
    top_k: usize,
    top_p: f32,
    min_p: f32,
    repetition_penalty: f32,
}

impl Sampling {
    /// Always the likeliest token.
    pub const GREEDY: Self = Self {
        temperature: 0.0,
        seed: 0,
        top_k: 0,
        top_p: 1.0,
        min_p: 0.0,
        repetition_penalty: 1.0,
    };

    /// Draws from `softmax(scores / temperature)`. A temperature of 0 is greedy.
    pub fn new(temperature: f32, seed: u64) -> Result<Self> {
        check("the temperature", temperature, temperature >= 0.0, "from 0 up")?;
        Ok(Self { temperature, seed, ..Self::GREEDY })
    }

    /// Keeps only this many of the likeliest tokens, and any that tie with the last. 0 keeps all.
    pub fn top_k(self, top_k: usize) -> Self {
        Self { top_k, ..self }
    }

    /// Keeps the fewest of the likeliest tokens whose probabilities add up to this. 1 keeps all.
    pub fn top_p(self, top_p: f32) -> Result<Self> {
        check_share("top-p", top_p).map(|()| Self { top_p, ..self })
    }

    /// Keeps the tokens that have this share of the likeliest one's probability. 0 keeps all.
    pub fn min_p(self, min_p: f32) -> Result<Self> {
        check_share("min-p", min_p).map(|()| Self { min_p, ..self })
    }

    /// Divides the score of each token in the prompt or the text so far by this, or multiplies it
    /// if it is negative. 1 changes nothing.
    pub fn repetition_penalty(self, penalty: f32) -> Result<Self> {
        check("the repetition penalty", penalty, penalty > 0.0, "above 0")?;
        Ok(Self { repetition_penalty: penalty, ..self })
    }

    /// The same, with other draws.
    pub(crate) fn reseeded(self) -> Self {
        Self { seed: StdRng::seed_from_u64(!self.seed).random(), ..self }
    }
}

fn check(name: &'static str, value: f32, is_in_range: bool, range: &'static str) -> Result<()> {
    if value.is_finite() && is_in_range {
        Ok(())
    } else {
        Err(Error::Sampling { name, range, value })
    }
}

fn check_share(name: &'static str, value: f32) -> Result<()> {
    check(name, value, (0.0..=1.0).contains(&value), "from 0 to 1")
}

/// Chooses tokens one after another, for a loop of your own.
pub struct Sampler {
    sampling: Sampling,
    random: StdRng,
    seen: BTreeSet<u32>,
    /// Each token's probability over that of the likeliest.
    weights: Vec<f32>,
    /// Room to put some of the weights in order.
    ranked: Vec<f32>,
}

impl Sampler {
    /// The prompt's tokens count as repetitions.
    pub fn new(sampling: Sampling, prompt: &[u32]) -> Self {
        let (random, seen) =
            (StdRng::seed_from_u64(sampling.seed), prompt.iter().copied().collect());
        Self { sampling, random, seen, weights: Vec::new(), ranked: Vec::new() }
    }

    /// Chooses a token from the scores for all of them.
    pub fn choose(&mut self, scores: &[f32]) -> Result<u32> {
        scores.clone_into(&mut self.weights);
        self.penalise();
        let best = self.weights.iter().copied().fold(f32::NEG_INFINITY, f32::max);
        if !best.is_finite() || scores.iter().fold(false, |any, score| any | score.is_nan()) {
            return Err(Error::NotFinite);
        }
        let temperature = self.sampling.temperature;
        let token = if temperature == 0.0 {
            self.weights.iter().position(|&score| score == best)
        } else {
            self.weights.iter_mut().for_each(|score| *score = (*score - best) / temperature);
            rten_vecmath::Exp::default().map_mut(&mut self.weights);
            let floor = self.floor();
            Some(draw(&self.weights, floor, self.random.random::<f64>()))
        };
        let token = token.ok_or(Error::NotFinite)? as u32;
        self.seen.insert(token);
        Ok(token)
    }

    fn penalise(&mut self) {
        let penalty = self.sampling.repetition_penalty;
        for &token in self.seen.iter().take_while(|_| penalty != 1.0) {
            if let Some(score) = self.weights.get_mut(token as usize) {
                *score = if *score < 0.0 { *score * penalty } else { *score / penalty };
            }
        }
    }

    /// The least weight that the filters keep. It is never 0.
    fn floor(&mut self) -> f32 {
        let Self { sampling: Sampling { top_k, top_p, min_p, .. }, weights, ranked, .. } = self;
        let descending = |a: &f32, b: &f32| b.total_cmp(a);
        let mut floor = f32::MIN_POSITIVE;
        if (1..weights.len()).contains(top_k) {
            ranked.clone_from(weights);
            floor = floor.max(*ranked.select_nth_unstable_by(*top_k - 1, descending).1);
        }
        if *top_p < 1.0 {
            let total = mass(weights, floor);
            // All the weights below this together fit in what is cut off, so they need no sorting.
            let negligible = (1.0 - *top_p) * total as f32 / weights.len() as f32;
            floor = floor.max(negligible);
            ranked.clear();
            ranked.extend(weights.iter().filter(|&&weight| weight >= floor));
            ranked.sort_unstable_by(descending);
            let mut missing = f64::from(*top_p) * total;
            let last = ranked.iter().find(|&&weight| {
                missing -= f64::from(weight);
                missing <= 0.0
            });
            floor = *last.unwrap_or(&floor);
        }
        floor.max(*min_p).min(1.0)
    }
}

/// The sum of the weights from `floor` up. In f32, the tail of a large vocabulary would round away.
fn mass(weights: &[f32], floor: f32) -> f64 {
    let kept = |&weight: &f32| f64::from(if weight >= floor { weight } else { 0.0 });
    let (groups, rest) = weights.as_chunks::<8>();
    // Separate sums let the compiler use vectors.
    let mut sums = [0.0; 8];
    for group in groups {
        sums.iter_mut().zip(group).for_each(|(sum, weight)| *sum += kept(weight));
    }
    sums.into_iter().chain(rest.iter().map(kept)).sum()
}

/// The token at this share of the way through the kept weights. It finds the block first.
fn draw(weights: &[f32], floor: f32, share: f64) -> usize {
    const BLOCK: usize = 256;
    let blocks: Vec<f64> = weights.chunks(BLOCK).map(|block| mass(block, floor)).collect();
    let (block, left) = locate(blocks.iter().copied(), share * blocks.iter().sum::<f64>());
    let singles = weights[block * BLOCK..].chunks(1).take(BLOCK).map(|one| mass(one, floor));
    block * BLOCK + locate(singles, left).0
}

/// The part that holds a point, and how far into it that is. Rounding never leads to an empty part.
fn locate(parts: impl Iterator<Item = f64>, mut point: f64) -> (usize, f64) {
    let mut found = (0, point);
    for (index, part) in parts.enumerate().filter(|&(_, part)| part > 0.0) {
        found = (index, point);
        point -= part;
        if point < 0.0 {
            break;
        }
    }
    found
}
