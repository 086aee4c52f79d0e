use bytesize::ByteSize;
use std::{fmt, iter::Sum};

/// The bytes that a model and one runner need, or hold.
///
/// Not counted: graph metadata (about 400 bytes a node), arrays that the caller holds, and what a
/// GPU's driver keeps for itself.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
pub struct Memory {
    /// Weights, whether copied or used in place, and the constants that are folded from them. Runners
    /// share them.
    pub weights: usize,
    /// What lives across calls, such as a KV cache.
    pub state: usize,
    /// Inputs, outputs, intermediate values and the kernels' scratch.
    pub compute: usize,
}

impl Memory {
    /// The sum of the three.
    pub fn total(&self) -> usize {
        self.weights.saturating_add(self.state).saturating_add(self.compute)
    }
}

impl Sum for Memory {
    fn sum<I: Iterator<Item = Self>>(parts: I) -> Self {
        parts.fold(Self::default(), |sum, part| Self {
            weights: sum.weights.saturating_add(part.weights),
            state: sum.state.saturating_add(part.state),
            compute: sum.compute.saturating_add(part.compute),
        })
    }
}

impl fmt::Display for Memory {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let [weights, state, compute, total] =
            [self.weights, self.state, self.compute, self.total()].map(|n| ByteSize(n as u64));
        write!(f, "weights {weights} + state {state} + compute {compute} = {total}")
    }
}
