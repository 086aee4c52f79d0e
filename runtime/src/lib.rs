//! The untyped half of ggshape. Applications use the `ggshape` crate, which builds on this one.
//!
//! A [`Manifest`] lists a model's weights and state. A [`Blueprint`] decides from a
//! [`Checkpoint`]'s header where each goes, measures [`Graph`]s, and loads the [`Weights`].
//! A [`Session`] compiles graphs, keeps the state, and computes.

mod arena;
mod blueprint;
mod cancel;
mod checkpoint;
mod error;
mod ggml;
mod graph;
mod kernels;
mod lower;
mod manifest;
mod memory;
mod options;
mod passes;
mod profile;
mod program;
mod remote;
mod session;
mod shape;
mod shelves;
mod sites;
mod weights;

pub use blueprint::{Blueprint, Measurement};
pub use cancel::Canceller;
pub use checkpoint::{Checkpoint, Config, Format, TensorInfo, read_json};
pub use checkpoint::{GgufValue, GgufWriter, TensorSource, read_text};
pub use error::{Error, Origin, Result, WeightProblem};
pub use ggml::{Device, DeviceKind, WeightType};
pub use graph::{
    Binary, Comparison, Constant, Custom, Element, Graph, MAX_ELEMENTS, Node, NodeId, Op, Pairing,
    Pool, Scoring, Unary, Window,
};
pub use manifest::{Manifest, Role, StateDecl, StateId, WeightDecl, WeightId};
pub use memory::Memory;
pub use options::{Kernels, Options};
pub use passes::Pass;
pub use profile::{Profile, Profiler, Timing};
pub use program::{Data, Input, Outputs};
pub use remote::Server;
pub use session::{Entry, Session};
pub use shape::{MAX_RANK, Shape};
pub use sites::Fallback;
pub use weights::Weights;
