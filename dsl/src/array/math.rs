//! Arithmetic, statistics and noise on the host.

use crate::{Array, Element, Shape};
use ggshape_runtime::Result;
use rand::{SeedableRng, rngs::StdRng};
use rand_distr::{Distribution, StandardNormal};
use std::ops;

impl<S: Shape> Array<S> {
    /// Draws from the standard normal distribution. A seed gives the same values on every machine,
    /// though not PyTorch's.
    pub fn randn(sizes: S::Sizes, seed: u64) -> Result<Self> {
        let mut random = StdRng::seed_from_u64(seed);
        Self::from_fn(sizes, |_| StandardNormal.sample(&mut random))
    }

    /// The sum of all the values, added up in f64.
    pub fn sum(&self) -> f32 {
        self.total(|value| value) as f32
    }

    /// Their mean.
    pub fn mean(&self) -> f32 {
        self.average(|value| value) as f32
    }

    /// Their standard deviation, with no correction, as in NumPy.
    pub fn std(&self) -> f32 {
        let mean = self.average(|value| value);
        self.average(|value| (value - mean).powi(2)).sqrt() as f32
    }

    /// The largest, or NaN if there is one or the array is empty.
    pub fn max(&self) -> f32 {
        self.argmax().map_or(f32::NAN, |at| self[at])
    }

    /// The smallest, or NaN if there is one or the array is empty.
    pub fn min(&self) -> f32 {
        self.first_extreme(f32::lt).map_or(f32::NAN, |at| self[at])
    }

    /// The first place, counted through all the axes, of a NaN or else of the largest value.
    pub fn argmax(&self) -> Option<usize> {
        self.first_extreme(f32::gt)
    }

    fn first_extreme(&self, beats: fn(&f32, &f32) -> bool) -> Option<usize> {
        let better = |best, at| if beats(&self[at], &self[best]) { at } else { best };
        self.iter().position(|value| value.is_nan()).or_else(|| (0..self.len()).reduce(better))
    }

    fn total(&self, term: impl Fn(f64) -> f64) -> f64 {
        self.iter().map(|&value| term(value.into())).sum()
    }

    fn average(&self, term: impl Fn(f64) -> f64) -> f64 {
        self.total(term) / self.len() as f64
    }
}

impl<S: Shape, E: Element> Array<S, E> {
    /// A function of each value.
    pub fn map(&self, function: impl FnMut(E::Host) -> f32) -> Array<S> {
        Array::of(self.sizes, self.iter().copied().map(function).collect())
    }

    /// Whether the sizes are equal, and no two values are further apart than `tolerance`.
    pub fn is_close(&self, other: &Self, tolerance: f64) -> bool {
        let is_near =
            |(&a, &b): (&E::Host, &E::Host)| a == b || (a.into() - b.into()).abs() <= tolerance;
        self.sizes.as_ref() == other.sizes.as_ref() && self.iter().zip(other.iter()).all(is_near)
    }
}

macro_rules! operators {
    ($($operator:ident $method:ident),*) => {$(
        operators!(@for $operator $method Array<S>);
        operators!(@for $operator $method &Array<S>);
    )*};
    (@for $operator:ident $method:ident $left:ty) => {
        impl<S: Shape> ops::$operator<f32> for $left {
            type Output = Array<S>;
            fn $method(self, right: f32) -> Array<S> {
                self.map(|left| ops::$operator::$method(left, right))
            }
        }

        /// # Panics
        /// If a named dim has another size on the other side.
        impl<S: Shape> ops::$operator<&Array<S>> for $left {
            type Output = Array<S>;
            #[track_caller]
            fn $method(self, right: &Array<S>) -> Array<S> {
                assert_eq!(self.sizes.as_ref(), right.sizes.as_ref(), "the arrays' sizes differ");
                let pairs = self.iter().zip(right.iter());
                Array::of(self.sizes, pairs.map(|(a, b)| ops::$operator::$method(a, b)).collect())
            }
        }

        impl<S: Shape> ops::$operator<Array<S>> for $left {
            type Output = Array<S>;
            #[track_caller]
            fn $method(self, right: Array<S>) -> Array<S> {
                ops::$operator::$method(self, &right)
            }
        }
    };
}

operators!(Add add, Sub sub, Mul mul, Div div);
