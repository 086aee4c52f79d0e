//! What a runner keeps from one call to the next.

use crate::{
    Below, Dim, HasAxis, Module, Scope, Shape, Tensor, embedded::Outline, load::StateKind,
    trace::Owner,
};
use ggshape_runtime::{Op, StateId};
use std::marker::PhantomData;

/// A tensor that each runner keeps across calls. It starts, and resets, as zeros.
pub struct State<S> {
    id: StateId,
    owner: Owner,
    shape: PhantomData<fn() -> S>,
}

#[diagnostic::do_not_recommend]
impl<S: Shape> Module for State<S> {
    const OUTLINE: Outline = Outline::Empty;

    fn load(scope: Scope<'_>) -> Self {
        let id = scope.declare_state(StateKind::Tensor, S::sizes());
        Self { id, owner: scope.owner(), shape: PhantomData }
    }
}

impl<S: Shape> State<S> {
    /// The value that was last set, in this call or an earlier one.
    #[track_caller]
    pub fn get(&self) -> Tensor<S> {
        Tensor::record(|trace| {
            trace.enter(&self.owner)?;
            trace.apply(Op::ReadState(self.id), [])
        })
    }

    /// Replaces the value, whether or not the call returns anything that depends on it.
    #[track_caller]
    pub fn set(&self, value: Tensor<S>) {
        let _: Tensor<S> = Tensor::record(|trace| {
            trace.enter(&self.owner)?;
            trace.apply(Op::WriteState(self.id), [value.value])
        });
    }

    /// Replaces the steps of an axis that `indices` name, as [`Tensor::index_copy`] does.
    ///
    /// ```
    /// # use ggshape::prelude::*;
    /// dims!(Seq, Context = 3);
    ///
    /// #[module]
    /// struct Log {
    ///     seen: State![Context],
    /// }
    ///
    /// let note = |log: &Log, x: Tensor![Seq]| {
    ///     log.seen.write(Context, positions(Seq, Context), x);
    ///     log.seen.get()
    /// };
    /// let mut runner = Blueprint::<Log>::new(Checkpoint::from_tensors([])?, Options::new())?.load()?.runner();
    /// runner.call(note, &[5.0])?;
    /// assert_eq!(*runner.call(note, &[6.0])?, [5.0, 6.0, 0.0]);
    /// # Ok::<(), ggshape::Error>(())
    /// ```
    #[track_caller]
    pub fn write<A, I, Count: Dim>(
        &self,
        axis: A,
        indices: Tensor<(Count,), Below<S::Dim>>,
        values: Tensor<S::Replace<Count>>,
    ) where
        S: HasAxis<A, I>,
    {
        self.set(self.get().index_copy(axis, indices, values));
    }
}

/// The positions of this call's `Seq` steps in the runner's context.
///
/// They follow on from the last call's, and a call that would pass `Context` is an error. They are
/// data, so the call's graph serves later positions too.
#[track_caller]
pub fn positions<Seq: Dim, Context: Dim>(_: Seq, _: Context) -> Tensor<(Seq,), Below<Context>> {
    Tensor::record(|trace| {
        let (count, capacity) =
            (trace.size::<Seq>("positions")?, trace.size::<Context>("positions")?);
        trace.apply(Op::Positions { count, capacity }, [])
    })
}
