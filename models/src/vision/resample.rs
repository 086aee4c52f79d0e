//! Resizing that rounds as PIL does, since that is what classifiers are evaluated with.

use image::{Rgb, RgbImage};
use serde::Deserialize;
use std::{f64::consts::PI, ops::Range};

/// The fractional bits of a weight.
const PRECISION: u32 = 22;

#[derive(Debug, Clone, Copy, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Filter {
    Bilinear,
    Bicubic,
    Lanczos,
}

/// The length that a side is resized to, and the part of that which is kept.
pub struct Cut {
    pub len: usize,
    pub kept: Range<usize>,
}

/// The run of old pixels that make one new pixel.
struct Taps {
    first: u32,
    weights: Vec<i32>,
}

impl Filter {
    /// Only what is kept is computed, so a long thin image does not become a huge one on the way.
    pub fn resize(self, image: &RgbImage, columns: Cut, rows: Cut) -> RgbImage {
        let (columns, rows) = (self.taps(image.width(), columns), self.taps(image.height(), rows));
        let top = rows.first().map_or(0, |taps| taps.first);
        let bottom = rows.last().map_or(0, |taps| taps.first + taps.weights.len() as u32);
        let narrow = RgbImage::from_fn(columns.len() as u32, bottom - top, |x, y| {
            columns[x as usize].mix(|x| image[(x, top + y)])
        });
        RgbImage::from_fn(narrow.width(), rows.len() as u32, |x, y| {
            rows[y as usize].mix(|y| narrow[(x, y - top)])
        })
    }

    fn taps(self, old: u32, Cut { len, kept }: Cut) -> Vec<Taps> {
        let step = f64::from(old) / len as f64;
        // Shrinking widens the filter, or fine detail would alias.
        let spread = step.max(1.0);
        let taps = |index: usize| {
            let (centre, reach) = ((index as f64 + 0.5) * step, self.radius() * spread);
            let run = (centre - reach).round() as u32..old.min((centre + reach).round() as u32);
            let raw = run.clone().map(|at| self.weight((f64::from(at) + 0.5 - centre) / spread));
            let total: f64 = raw.clone().sum();
            let fixed = |weight: f64| (weight / total * f64::from(1 << PRECISION)).round() as i32;
            Taps { first: run.start, weights: raw.map(fixed).collect() }
        };
        kept.map(taps).collect()
    }

    fn radius(self) -> f64 {
        match self {
            Self::Bilinear => 1.0,
            Self::Bicubic => 2.0,
            Self::Lanczos => 3.0,
        }
    }

    fn weight(self, offset: f64) -> f64 {
        let x = offset.abs();
        let sinc = |x: f64| if x == 0.0 { 1.0 } else { (PI * x).sin() / (PI * x) };
        match self {
            _ if x >= self.radius() => 0.0,
            Self::Bilinear => 1.0 - x,
            // The Catmull-Rom spline.
            Self::Bicubic if x < 1.0 => (1.5 * x - 2.5) * x * x + 1.0,
            Self::Bicubic => ((2.5 - 0.5 * x) * x - 4.0) * x + 2.0,
            Self::Lanczos => sinc(x) * sinc(x / 3.0),
        }
    }
}

impl Taps {
    fn mix(&self, pixel: impl Fn(u32) -> Rgb<u8>) -> Rgb<u8> {
        let mut sums = [1i64 << (PRECISION - 1); 3];
        for (at, &weight) in (self.first..).zip(&self.weights) {
            for (sum, value) in sums.iter_mut().zip(pixel(at).0) {
                *sum += i64::from(weight) * i64::from(value);
            }
        }
        Rgb(sums.map(|sum| (sum >> PRECISION).clamp(0, 255) as u8))
    }
}
