//! Chooses the next token from a model's scores.

use crate::{Error, Result};
use rand::{
    SeedableRng,
    distr::{Distribution, weighted::WeightedIndex},
    rngs::StdRng,
};

/// How the next token is chosen.
#[derive(Debug, Clone, Copy, PartialEq)]
pub struct Sampling {
    temperature: f32,
    seed: u64,
}

impl Sampling {
    /// Always the likeliest token.
    pub const GREEDY: Self = Self { temperature: 0.0, seed: 0 };

    /// Draws from `softmax(scores / temperature)`. A temperature of 0 is greedy.
    pub fn new(temperature: f32, seed: u64) -> Result<Self> {
        match temperature.is_finite() && temperature >= 0.0 {
            true => Ok(Self { temperature, seed }),
            false => Err(Error::Temperature(temperature)),
        }
    }
}

pub(crate) struct Sampler {
    temperature: f32,
    random: StdRng,
}

impl Sampler {
    pub fn new(Sampling { temperature, seed }: Sampling) -> Self {
        Self { temperature, random: StdRng::seed_from_u64(seed) }
    }

    pub fn choose(&mut self, scores: &[f32]) -> Result<u32> {
        let best = scores.iter().copied().fold(f32::NEG_INFINITY, f32::max);
        if !best.is_finite() || scores.iter().fold(false, |any, score| any | score.is_nan()) {
            return Err(Error::NotFinite);
        }
        let token = if self.temperature == 0.0 {
            scores.iter().position(|&score| score == best)
        } else {
            // Summed in f32, the long tail of a large vocabulary would round away.
            let weight = |score: &f32| f64::from(((score - best) / self.temperature).exp());
            let weights = WeightedIndex::new(scores.iter().map(weight));
            weights.ok().map(|weights| weights.sample(&mut self.random))
        };
        token.map(|token| token as u32).ok_or(Error::NotFinite)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn greedy_takes_the_first_of_the_best() {
        assert_eq!(Sampler::new(Sampling::GREEDY).choose(&[1.0, 3.0, 3.0, -2.0]).unwrap(), 1);
    }

    #[test]
    fn draws_follow_the_tempered_softmax() {
        let mut sampler = Sampler::new(Sampling::new(2.0, 7).unwrap());
        let scores = [0.0, 2.0 * 3f32.ln(), f32::NEG_INFINITY];
        let mut counts = [0; 3];
        (0..8000).for_each(|_| counts[sampler.choose(&scores).unwrap() as usize] += 1);
        assert!((5850..6150).contains(&counts[1]) && counts[2] == 0, "{counts:?}");
    }

    #[test]
    fn nonsense_is_refused() {
        assert!(Sampler::new(Sampling::GREEDY).choose(&[1.0, f32::NAN]).is_err());
        assert!(Sampling::new(-1.0, 0).is_err() && Sampling::new(f32::NAN, 0).is_err());
    }
}
