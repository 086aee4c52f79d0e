use crate::{Below, Dim, EndsWith, Lead, Param, Projection, Table, Tensor, With, module};

/// `x · weightᵀ + bias` over the last axis.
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
