//! What a model keeps between calls: its weights and its state.

use crate::Shape;
use std::sync::Arc;

/// A weight's place in its [`Manifest`].
#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash)]
pub struct WeightId(pub usize);

/// A piece of state's place in its [`Manifest`].
#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash)]
pub struct StateId(pub usize);

/// The weights and state that a model's graphs may refer to.
#[derive(Debug, Default)]
#[allow(missing_docs)]
pub struct Manifest {
    pub weights: Vec<WeightDecl>,
    pub states: Vec<StateDecl>,
    /// The path of the layer that holds each piece of state.
    pub state_layers: Vec<Arc<str>>,
}

impl Manifest {
    pub(crate) fn layers(&self) -> impl Iterator<Item = &str> {
        let of_weights = self.weights.iter().map(|weight| &weight.layer);
        of_weights.chain(&self.state_layers).map(|layer| &**layer)
    }
}

/// One use of a checkpoint's tensor. Tied weights are two uses of the same tensor.
#[derive(Debug)]
pub struct WeightDecl {
    /// The tensor's name in the checkpoint.
    pub tensor: String,
    /// The path of the layer that uses it.
    pub layer: Arc<str>,
    /// The shape that it must have.
    pub shape: Shape,
    /// How graphs use it.
    pub role: Role,
    /// Whether the file holds this matrix with its axes exchanged. It is turned as it loads.
    pub is_transposed: bool,
}

/// How graphs use a weight, which decides how it is laid out in memory.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Role {
    /// As an ordinary f32 tensor.
    Values,
    /// As the `[out, in]` matrix of a linear map. It stays in its stored type.
    Projection,
    /// As a matrix whose rows are looked up. It stays in its stored type.
    Table,
}

/// Something that a session keeps between calls.
#[derive(Debug, Clone, Copy)]
pub enum StateDecl {
    /// An f32 tensor that starts as zeros.
    Tensor(Shape),
    /// The keys and values of past positions.
    #[allow(missing_docs)]
    KvCache { capacity: usize, heads: usize, head_dim: usize },
}
