//! Shapes as types, and their sizes at run time.

mod axes;
mod dim;
mod extent;
mod image;
mod literal;
mod relations;
mod size;
mod window;

pub use axes::*;
pub use dim::{Binding, Completes, Dim, Factors, Fixed, Named, Plus, Quotient, Times};
pub use extent::{Extent, Half, Minus, More, NearlyTwice, Scaled, Strided, Twice};
pub use image::{HasChannels, Image, Signal};
pub use literal::{AmountsTo, Fold, Literal, Numeral};
pub use relations::{
    Beside, Contains, Fits, Matches, Multiplies, Orders, Product, StretchesTo, Whole,
};
pub use size::Size;
pub(crate) use size::{Sizes, Solved};
pub(crate) use window::Stride;
pub use window::{BigWin, By, Pad, Step, Win, Window, Window2d};
