use crate::{
    Binding, Blueprint, Checkpoint, Feed, Forward, Host, Inputs, Memory, Model, Options, Outputs,
    io::{InputList, LentVectors, Reader},
    model::Definition,
};
use ggshape_runtime::{Entry, Result, Session};
use std::{any::TypeId, sync::Arc};

/// Runs a function of tensors once, on the CPU. To run one often, keep a [`Runner`].
///
/// ```
/// # use ggshape::{eval, prelude::*};
/// let sums = eval(|(a, b): (Tensor![2], Tensor![2])| a + b, (&[1.0, 2.0], &[10.0, 20.0]))?;
/// assert_eq!(*sums, [11.0, 22.0]);
/// # Ok::<(), ggshape::Error>(())
/// ```
#[track_caller]
pub fn eval<'a, I: Inputs, O: Outputs>(
    function: fn(I) -> O,
    input: impl Feed<'a, I>,
) -> Result<Host<O>> {
    let Model { definition, weights } =
        Blueprint::<()>::new(Checkpoint::from_tensors([])?, Options::new())?.load()?;
    let Definition { manifest, sizes, id, .. } = &*definition;
    let definition =
        Definition { module: function, manifest: manifest.clone(), sizes: sizes.clone(), id: *id };
    Runner::new(&Model { definition: Arc::new(definition), weights })
        .call(|function, input| function(input), input)
}

/// Runs a model. It owns the state, the compute buffer and the graphs of its 16 latest kinds of
/// call, so a repeated call builds and allocates nothing. It still works after an error.
pub struct Runner<M> {
    definition: Arc<Definition<M>>,
    session: Session,
    lent: LentVectors,
}

impl<M: Forward> Runner<M> {
    /// Runs the model's [`Forward`]. The inputs bind the dims that are not bound yet.
    #[track_caller]
    pub fn run<'a>(&mut self, input: impl Feed<'a, M::Input>) -> Result<Host<M::Output>> {
        self.call(M::forward, input)
    }

    /// Allocates now what [`Blueprint::plan`](crate::Blueprint::plan) measures for these sizes.
    #[track_caller]
    pub fn reserve(&mut self, sizes: &[Binding]) -> Result<()> {
        self.reserve_call(M::forward, sizes)
    }
}

impl<M> Runner<M> {
    pub(crate) fn new(model: &Model<M>) -> Self {
        let session = Session::new(model.weights.clone());
        Self { definition: model.definition.clone(), session, lent: LentVectors::default() }
    }

    /// Runs any function of the model: a method, or a closure that captures nothing.
    #[track_caller]
    pub fn call<'a, I: Inputs, O: Outputs>(
        &mut self,
        function: fn(&M, I) -> O,
        input: impl Feed<'a, I>,
    ) -> Result<O::Host> {
        let mut inputs = InputList::new();
        input.feed(&mut inputs);
        let entry = Entry { address: function as usize, signature: TypeId::of::<(I, O)>() };
        if !self.session.select(entry, &inputs) {
            self.session.compile(entry, self.definition.trace_call(function, &inputs)?.graph)?;
        }
        let outputs = self.session.run(&inputs)?;
        Ok(O::read(&mut Reader { outputs, lent: &mut self.lent, next: 0 }))
    }

    /// [`Self::reserve`] for any function of the model.
    #[track_caller]
    pub fn reserve_call<I: Inputs, O: Outputs>(
        &mut self,
        function: fn(&M, I) -> O,
        sizes: &[Binding],
    ) -> Result<()> {
        self.session.reserve(self.definition.trace_sized(function, sizes)?.graph)
    }

    /// A handle with which another thread can stop this runner's call.
    pub fn canceller(&self) -> crate::Canceller {
        self.session.canceller()
    }

    /// Returns the state to how it started, and keeps the graphs.
    pub fn reset(&mut self) {
        self.session.reset();
    }

    /// How many [`positions`](crate::positions) of the context are used.
    pub fn position(&self) -> usize {
        self.session.position()
    }

    /// Forgets the positions from `position` on. A model with a [`State`](struct@crate::State) can
    /// only be reset.
    pub fn rewind(&mut self, position: usize) -> Result<()> {
        self.session.rewind(position)
    }

    /// The sizes of the buffers that the model and this runner hold now.
    pub fn memory(&self) -> Memory {
        self.session.memory()
    }

    /// How many calls have had to build a graph.
    pub fn graphs_built(&self) -> usize {
        self.session.graphs_built()
    }
}
