//! The ops on a [`Tensor`](crate::Tensor).

mod arithmetic;
mod axes;
mod nn;

pub use arithmetic::Operand;
pub use axes::fold;
