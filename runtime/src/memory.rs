use bytesize::ByteSize;
use std::fmt;

/// The bytes that a model and one runner need, or hold, on their device.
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

impl fmt::Display for Memory {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let [weights, state, compute, total] =
            [self.weights, self.state, self.compute, self.total()].map(|n| ByteSize(n as u64));
        write!(f, "weights {weights} + state {state} + compute {compute} = {total}")
    }
}
