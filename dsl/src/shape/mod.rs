//! Shapes as types, and their sizes at run time.

mod axes;
mod dim;
mod literal;
mod size;
mod window;

pub use axes::*;
pub use dim::{Binding, Completes, Dim, Factors, Fixed, Named, Quotient, Times};
pub use literal::{AmountsTo, Fold, Literal, Numeral};
pub use size::Size;
pub(crate) use size::{Sizes, Solved};
pub use window::{Extent, Half, Image, Minus, Strided, Win, Window};
