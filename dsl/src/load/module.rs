use crate::{Dim, Scope, embedded::Outline};
use std::{marker::PhantomData, ops::Deref, slice};

/// A model or a part of one. [`#[module]`](crate::module) implements it for a struct.
///
/// Loading only declares what the module needs. Every problem is reported afterwards, together.
#[diagnostic::on_unimplemented(
    message = "`{Self}` cannot be part of a model",
    label = "expected a layer, a `Param![..]`, a `State![..]` or a setting",
    note = "mark a struct of your own with `#[module]`"
)]
pub trait Module: Sized + Send + Sync + 'static {
    /// What the compiler can check of an embedded file.
    #[doc(hidden)]
    const OUTLINE: Outline = Outline::Unknown;

    /// Makes the module from its place in the checkpoint.
    fn load(scope: Scope<'_>) -> Self;
}

/// Present if the checkpoint has any tensor under its name, or as `#[weight(when(..))]` says.
#[diagnostic::do_not_recommend]
impl<M: Module> Module for Option<M> {
    const OUTLINE: Outline = Outline::Optional(&M::OUTLINE);

    fn load(scope: Scope<'_>) -> Self {
        scope.is_wanted.unwrap_or_else(|| scope.is_present()).then(|| scope.load())
    }
}

#[diagnostic::do_not_recommend]
impl<T: Send + Sync + 'static> Module for PhantomData<T> {
    const OUTLINE: Outline = Outline::Empty;

    fn load(_: Scope<'_>) -> Self {
        Self
    }
}

/// A model with no weights, for running plain functions with [`Runner::call`](crate::Runner::call).
#[diagnostic::do_not_recommend]
impl Module for () {
    const OUTLINE: Outline = Outline::Empty;

    fn load(_: Scope<'_>) -> Self {}
}

/// `Count` modules, named `0`, `1` and so on. An unbound `Count` is taken from the checkpoint.
///
/// `Repeat<M, Count, { 1 }>` leaves out `0`, for a first block that has a type and a field of its own.
pub struct Repeat<M, Count, const FIRST: usize = 0> {
    modules: Vec<M>,
    count: PhantomData<Count>,
}

#[diagnostic::do_not_recommend]
impl<M: Module, Count: Dim, const FIRST: usize> Module for Repeat<M, Count, FIRST> {
    const OUTLINE: Outline =
        Outline::Repeat { block: &M::OUTLINE, first: FIRST, count: Count::FIXED };

    fn load(scope: Scope<'_>) -> Self {
        let indices = FIRST..scope.count(&Count::size());
        let modules = indices.map(|index| scope.child(&index.to_string()).load()).collect();
        Self { modules, count: PhantomData }
    }
}

impl<M, Count, const FIRST: usize> Deref for Repeat<M, Count, FIRST> {
    type Target = [M];
    fn deref(&self) -> &[M] {
        &self.modules
    }
}

impl<'a, M, Count, const FIRST: usize> IntoIterator for &'a Repeat<M, Count, FIRST> {
    type Item = &'a M;
    type IntoIter = slice::Iter<'a, M>;
    fn into_iter(self) -> Self::IntoIter {
        self.modules.iter()
    }
}
