use crate::{
    Array, Binding, Blueprint, Checkpoint, Element, Feed, Forward, Host, Inputs, Memory, Model,
    Options, Outputs, Shape,
    io::{InputList, LentVectors, Reader},
    model::Definition,
    watch::Watch,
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
    watch: Watch,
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
        let (lent, watch) = Default::default();
        Self { definition: model.definition.clone(), session, lent, watch }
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
        let Self { definition, session, lent, watch } = self;
        let outputs = if watch.is_on() {
            let steps = definition.steps(function, definition.bind_inputs::<I>(&inputs)?)?;
            watch.run(session, entry, &steps, &inputs)?
        } else {
            if !session.select(entry, &inputs) {
                let call = definition.bind_inputs::<I>(&inputs)?;
                session.compile(entry, definition.graph(function, call)?)?;
            }
            session.run(&inputs)?
        };
        Ok(O::read(&mut Reader { outputs, lent, next: 0 }))
    }

    /// Makes later calls keep these tensors, in place of any that were named before, for
    /// [`Self::tapped`]. Such a call traces the model again and allocates.
    ///
    /// A name is that of a row in the call's [`Plan`](crate::Plan), a layer's path in the
    /// checkpoint, or a [label](crate::Tensor::label) that only one tensor has.
    ///
    /// ```
    /// # use ggshape::prelude::*;
    /// let model = Blueprint::<()>::new(Checkpoint::from_tensors([])?, Options::new())?.load()?;
    /// let mut runner = model.runner();
    /// runner.tap(&["doubled"]);
    /// runner.call(|_, x: Tensor![2]| (x * 2.0).label("doubled").relu(), &[-1.0, 3.0])?;
    /// let doubled: Array![2] = runner.tapped("doubled")?;
    /// assert_eq!(*doubled, [-2.0, 6.0]);
    /// # Ok::<(), ggshape::Error>(())
    /// ```
    pub fn tap(&mut self, names: &[&str]) {
        self.watch.tap(names.iter().map(|&name| name.into()).collect());
    }

    /// What a tensor that [`Self::tap`] named held in the latest call.
    pub fn tapped<S: Shape, E: Element>(&self, name: &str) -> Result<Array<S, E>> {
        self.watch.tapped(name)
    }

    /// Makes later calls fail at the first node that has a NaN or an infinity, with its name and
    /// line. They are slower, and one that fails this way has still changed the state.
    ///
    /// An infinity that comes from a constant, as in `masked_fill`, passes.
    pub fn check_finite(&mut self, is_on: bool) {
        self.watch.check_finite(is_on);
    }

    /// [`Self::reserve`] for any function of the model.
    #[track_caller]
    pub fn reserve_call<I: Inputs, O: Outputs>(
        &mut self,
        function: fn(&M, I) -> O,
        sizes: &[Binding],
    ) -> Result<()> {
        self.session.reserve(self.definition.graph(function, self.definition.bind::<I>(sizes)?)?)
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
