use crate::{Below, Dim, EndsWith, Lead, Param, Projection, Setting, Table, Tensor, With, module};
use serde::Deserialize;

/// `x · weightᵀ + bias` over the last axis. It has a bias if the file does.
#[module]
pub struct Linear<In: Dim, Out: Dim> {
    weight: Projection<In, Out>,
    bias: Option<Param![Out]>,
}

impl<In: Dim, Out: Dim> Linear<In, Out> {
    /// `[.., In]` to `[.., Out]`.
    #[track_caller]
    pub fn forward<S: EndsWith<In>>(&self, x: Tensor<S>) -> Tensor<With<S, In, Out>> {
        let mut y = self.weight.project(x);
        if let Some(bias) = &self.bias {
            y = y + bias.get();
        }
        y.label(self.weight.layer())
    }
}

/// A vector for each index.
#[module]
pub struct Embedding<Count: Dim, Width: Dim> {
    weight: Table<Count, Width>,
}

impl<Count: Dim, Width: Dim> Embedding<Count, Width> {
    /// `[..]` indices to `[.., Width]`.
    #[track_caller]
    pub fn forward<S: Lead>(&self, indices: Tensor<S, Below<Count>>) -> Tensor<S::Then<Width>> {
        self.weight.rows(indices).label(self.weight.layer())
    }
}

/// The epsilon of the norms below where it is set. Families differ, so it has no default.
#[derive(Debug, Clone, Copy, Default, Deserialize)]
pub struct NormEps(pub f32);

impl Setting for NormEps {}

/// [`Tensor::rms_norm`], times a weight. It needs [`NormEps`]: `#[config(NormEps = 1e-6)]`.
#[module]
pub struct RmsNorm<Width: Dim> {
    weight: Param![Width],
    eps: NormEps,
}

impl<Width: Dim> RmsNorm<Width> {
    /// Keeps the shape.
    #[track_caller]
    pub fn forward<S: EndsWith<Width>>(&self, x: Tensor<S>) -> Tensor<S> {
        let weight = self.weight.get();
        (x.rms_norm(self.eps.0) * weight).label(self.weight.layer())
    }
}
