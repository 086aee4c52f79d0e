//! A model's weights: where each goes, and putting it there.

mod layout;
mod load;

pub(crate) use layout::{Form, Placement, WeightLayout};
pub use load::Weights;
