//! Define a neural network in Rust, have `cargo check` prove that its shapes fit, and run it on ggml.
//!
//! ```
//! use ggshape::prelude::*;
//!
//! dims!(Batch);
//!
//! model! {
//!     pub Tiny: [Batch, 2] -> [Batch, 1] {
//!         fc: Linear<2, 1>, relu,
//!     }
//! }
//!
//! let weights = Checkpoint::from_tensors([("fc.weight", &[1, 2][..], &[1.0, -1.0][..])])?;
//! let model = Blueprint::<Tiny>::new(weights, Options::new())?.load()?;
//! let scores = model.runner().run(&Array::new([2, 2], vec![5.0, 3.0, 3.0, 5.0])?)?;
//! assert_eq!(*scores, [2.0, 0.0]);
//! # Ok::<(), ggshape::Error>(())
//! ```
//!
//! Start with [`model!`] or [`#[module]`](module) to define a model, [`Tensor`](struct@Tensor) for
//! its ops, [`layers`] for its layers, and [`Model`] to run it.
#![forbid(unsafe_code)]

// The macros name this crate, and the layers use the macros.
extern crate self as ggshape;

mod array;
mod compare;
mod compose;
mod embedded;
mod finite;
mod io;
pub mod layers;
mod load;
mod macros;
mod model;
mod ops;
mod options;
mod plan;
mod runner;
mod shape;
mod state;
mod steps;
mod tensor;
mod trace;
mod watch;
mod weights;

pub use array::{AnyArray, Array, write_safetensors};
pub use compare::{Check, Comparison, Part};
pub use compose::{Fill, Resize};
pub use embedded::Embedded;
pub use ggshape_runtime::{Canceller, Fallback, Pass, Profile, Profiler, Timing};
pub use ggshape_runtime::{
    Checkpoint, Config, Device, DeviceKind, Error, Format, Kernels, Memory, Origin, Pairing,
    Result, TensorInfo, WeightProblem, WeightType, read_json,
};
pub use ggshape_runtime::{GgufValue, GgufWriter, TensorSource, read_text};
pub use ggshape_runtime::{Role, Server, WeightDecl};
pub use io::{Feed, Forward, Host, Inputs, Outputs};
pub use load::{Configurable, Either, Module, Repeat, Scope, Setting};
pub use macros::*;
pub use model::{Blueprint, CONFIG_KEY, Model};
pub use ops::{
    Activation, Attend, Broadcast, Operand, Operands, Rope, RopeScaling, Sinusoid, View, arange,
    custom,
};
pub use options::Options;
pub use plan::{Cost, Plan, PlanRow, RowKind};
pub use runner::{Runner, eval};
pub use shape::*;
pub use state::{State, positions};
pub use tensor::{Below, Bool, Element, Tensor};
pub use weights::{Param, Projection, Table};

/// What most programs need: `use ggshape::prelude::*;`
pub mod prelude {
    pub use crate::{
        Activation, Array, At, Attend, Below, Blueprint, Bool, By, Checkpoint, Dim, Either,
        EndsWith, Extent, Fill, Fixed, Format, Forward, Half, Last, Model, Named, Options, Pad,
        Pairing, Param, Repeat, Resize, Rope, RopeScaling, Runner, Sinusoid, State, Tensor, Twice,
        WeightType, Win, With, arange, dims, einsum, layers::*, model, module, positions,
        rearrange,
    };
    pub use crate::{Embedded, include_weights};
}

#[doc(hidden)]
pub mod __private {
    pub use crate::{
        compose::{Pattern, Term},
        embedded::{Aligned, Entry, Field, Header, NoModule, Outline, OutlineOf, misfit},
        ops::fold,
        steps::Labelled,
    };
    pub use typenum;
}
