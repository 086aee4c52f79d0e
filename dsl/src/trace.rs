//! Records a `forward` into a graph.
//!
//! The graph is thread-local, so that a tensor is a `Copy` handle and ops need no context. The first
//! failure is kept and later ops do nothing, so that forward code needs no `?`.

use crate::{
    Dim, Size,
    shape::{Sizes, Solved},
    steps::{Maker, Notes},
};
use ggshape_runtime::{Error, Graph, MAX_ELEMENTS, NodeId, Op, Origin, Result, Shape};
use std::{
    cell::RefCell,
    panic::Location,
    sync::{
        Arc,
        atomic::{AtomicU64, Ordering},
    },
};

/// Tells one model, or one trace, from every other.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(crate) struct Identity(u64);

impl Identity {
    pub fn new() -> Self {
        static NEXT: AtomicU64 = AtomicU64::new(0);
        Self(NEXT.fetch_add(1, Ordering::Relaxed))
    }

    pub fn number(self) -> usize {
        self.0 as usize
    }
}

/// A node of one trace, or nothing if its op failed.
#[derive(Debug, Clone, Copy, Default)]
pub struct Value(Option<(Identity, NodeId)>);

/// The model and the layer that a weight or a piece of state belongs to.
#[derive(Debug, Clone)]
pub(crate) struct Owner {
    pub model: Identity,
    pub layer: Arc<str>,
    /// The layer's path in the checkpoint.
    pub in_file: Arc<str>,
}

pub struct Trace {
    pub graph: Graph,
    pub(crate) sizes: Sizes,
    /// Kept only for a plan, a tap or a comparison.
    pub(crate) notes: Option<Box<Notes>>,
    id: Identity,
    model: Identity,
    origin: Origin,
    failure: Option<Error>,
}

thread_local!(static CURRENT: RefCell<Option<Trace>> = const { RefCell::new(None) });

/// Adds to this thread's trace, at the caller's line. Outside a trace it does nothing.
///
/// `shape` is the name of the type of the result's shape.
#[track_caller]
pub(crate) fn record(
    shape: &'static str,
    step: impl FnOnce(&mut Trace) -> Result<NodeId>,
) -> Value {
    let location = Location::caller();
    CURRENT.with_borrow_mut(|trace| {
        let Some(trace @ Trace { failure: None, .. }) = trace else { return Value(None) };
        trace.origin.location = location;
        match step(trace) {
            Ok(node) => {
                if let Some(notes) = &mut trace.notes {
                    notes.op(&trace.graph, node, (shape, location));
                }
                Value(Some((trace.id, node)))
            }
            Err(failure) => {
                trace.failure = Some(failure);
                Value(None)
            }
        }
    })
}

impl Trace {
    #[track_caller]
    pub(crate) fn new(graph: Graph, sizes: Sizes, model: Identity) -> Self {
        let origin = Origin { module: "".into(), location: Location::caller() };
        Self { graph, sizes, notes: None, id: Identity::new(), model, origin, failure: None }
    }

    /// Runs `body` with this trace as the thread's.
    pub fn run<T>(self, body: impl FnOnce() -> T) -> Result<(Self, T)> {
        /// Puts back the trace that was running, even if `body` panics.
        struct Outer(Option<Trace>);
        impl Drop for Outer {
            fn drop(&mut self) {
                CURRENT.set(self.0.take());
            }
        }

        let _outer = Outer(CURRENT.replace(Some(self)));
        let result = body();
        let mut trace = CURRENT.take().expect("inner traces put this one back");
        trace.failure.take().map_or(Ok((trace, result)), Err)
    }

    pub fn input(&mut self, input: Op) -> Result<Value> {
        let node = self.push(input, &[])?;
        if let Some(notes) = &mut self.notes {
            notes.mark(Maker::Input, node, ("()", self.origin.location));
        }
        Ok(Value(Some((self.id, node))))
    }

    /// Says what made a node, if notes are kept.
    pub(crate) fn name(
        &mut self,
        node: NodeId,
        shape: &'static str,
        maker: impl FnOnce() -> Maker,
    ) {
        if let Some(notes) = &mut self.notes {
            notes.name(&self.graph, maker(), node, (shape, self.origin.location));
        }
    }

    pub fn node(&self, value: Value) -> Result<NodeId> {
        match value.0 {
            Some((trace, node)) if trace == self.id => Ok(node),
            _ => Err(self.refuse(
                "tensor",
                "it comes from outside this call; keep values between calls in a `State`".into(),
            )),
        }
    }

    pub fn push(&mut self, op: Op, inputs: &[NodeId]) -> Result<NodeId> {
        let origin = self.origin.clone();
        let Some(notes) = &mut self.notes else { return self.graph.push(op, inputs, origin) };
        self.graph.push(op.clone(), inputs, origin).inspect(|&node| notes.push(op, node))
    }

    /// Adds an op on these values.
    pub fn apply<const N: usize>(&mut self, op: Op, inputs: [Value; N]) -> Result<NodeId> {
        let inputs = self.nodes(inputs)?;
        self.push(op, &inputs)
    }

    pub fn nodes<const N: usize>(&self, values: [Value; N]) -> Result<[NodeId; N]> {
        let mut nodes = [NodeId::default(); N];
        for (node, value) in nodes.iter_mut().zip(values) {
            *node = self.node(value)?;
        }
        Ok(nodes)
    }

    pub fn shape(&self, node: NodeId) -> Shape {
        self.graph.node(node).shape
    }

    pub fn size<D: Dim>(&self, op: &'static str) -> Result<usize> {
        match self.sizes.eval(&D::size()) {
            Ok(size @ 1..=MAX_ELEMENTS) => Ok(size),
            Ok(size) => {
                Err(self
                    .refuse(op, format!("`{}` is {size}, not from 1 to {MAX_ELEMENTS}", D::size())))
            }
            Err(problem) => Err(self.refuse(op, problem)),
        }
    }

    /// The sizes of a shape that an op declares for its result.
    pub fn sizes_of<S: crate::Shape>(&self, op: &'static str) -> Result<Shape> {
        self.sizes.eval_all(&S::sizes()).map_err(|problem| self.refuse(op, problem))
    }

    /// Checks that a dim has this size, and binds a name in it that has none yet.
    pub fn equate(&mut self, op: &'static str, dim: &Size, size: usize) -> Result<()> {
        match self.sizes.solve(dim, size) {
            Solved::Fits | Solved::Unknown => Ok(()),
            Solved::Gives(binding) => {
                self.sizes.bind(binding).and_then(|()| self.sizes.settle(&[]))
            }
            Solved::Misfit => {
                let expected = self.sizes.describe(std::slice::from_ref(dim));
                Err(self.refuse(op, format!("an axis of {size} cannot be {expected}")))
            }
        }
    }

    /// Notes that the nodes from here on are in, or after, this layer.
    pub(crate) fn enter(&mut self, owner: &Owner) -> Result<()> {
        self.origin.module = owner.layer.clone();
        if let Some(notes) = &mut self.notes {
            notes.enter(owner);
        }
        match owner.model == self.model {
            true => Ok(()),
            false => Err(self.refuse("layer", "it belongs to another model".into())),
        }
    }

    pub fn refuse(&self, op: &'static str, problem: String) -> Error {
        Error::Op { op, problem, origin: self.origin.clone() }
    }
}
