//! A model's weights: where each goes, and putting it there.

mod folded;
mod layout;
mod load;

pub(crate) use folded::{Place, shelve};
pub(crate) use layout::{Form, Placement, WeightLayout};
pub use load::Weights;
