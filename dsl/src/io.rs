//! What a model takes and returns, in the graph and on the host.

use crate::{Array, Element, Shape, Size, Tensor, trace::Value};
use ggshape_runtime::Input;
use std::{any::Any, marker::PhantomData, sync::Arc};
use tinyvec::ArrayVec;

/// A model's main function. [`model!`](crate::model) implements it.
#[diagnostic::on_unimplemented(
    message = "`{Self}` has no main function",
    note = "implement `Forward` for it, or name the function to run with `Runner::call`"
)]
pub trait Forward {
    /// A tensor, or a tuple of them.
    type Input: Inputs;
    /// A tensor, or a tuple of them.
    type Output: Outputs;

    /// Builds the graph. It runs once for each new set of input shapes, so it must depend on
    /// nothing but the model and those.
    fn forward(&self, input: Self::Input) -> Self::Output;
}

/// A tensor, or a tuple of up to six, as a model's input.
#[diagnostic::on_unimplemented(
    message = "a model cannot take `{Self}`",
    note = "it takes a tensor or a tuple of tensors"
)]
pub trait Inputs: 'static {
    /// Each tensor's axes and, for indices, their bound.
    #[doc(hidden)]
    fn describe() -> Vec<(Vec<Size>, Option<Size>)>;
    #[doc(hidden)]
    fn assemble(values: &mut impl Iterator<Item = Value>) -> Self;
}

/// A tensor, or a tuple of up to six, as a model's output.
#[diagnostic::on_unimplemented(
    message = "a model cannot return `{Self}`",
    note = "it returns a tensor or a tuple of tensors"
)]
pub trait Outputs: 'static {
    /// An [`Array`](struct@Array) for each tensor.
    type Host;
    #[doc(hidden)]
    fn values(self) -> Vec<Value>;
    #[doc(hidden)]
    fn read(reader: &mut Reader) -> Self::Host;
}

/// The arrays that the outputs `O` come back as.
pub type Host<O> = <O as Outputs>::Host;

/// Host data for the input `I`: an `&Array` of the same type, a slice for a tensor of one axis, or
/// a tuple of those.
#[diagnostic::on_unimplemented(
    message = "the model takes `{I}`, but is given `{Self}`",
    label = "expected a reference to an array of that shape"
)]
pub trait Feed<'a, I> {
    #[doc(hidden)]
    fn feed(self, inputs: &mut InputList<'a>);
}

pub type InputList<'a> = ArrayVec<[Input<'a>; 6]>;

/// Copies outputs into arrays, in order.
pub struct Reader<'a> {
    pub(crate) outputs: ggshape_runtime::Outputs<'a>,
    pub(crate) lent: &'a mut LentVectors,
    pub(crate) next: usize,
}

/// The vectors behind a runner's latest results. One that the caller has dropped is filled again,
/// so a repeated call allocates nothing.
#[derive(Default)]
pub(crate) struct LentVectors(Vec<Vec<Arc<dyn Any + Send + Sync>>>);

impl LentVectors {
    /// In `last = runner.run(..)`, one result is still held while the next is written.
    const PER_OUTPUT: usize = 2;

    fn fill<T: bytemuck::Pod + Send + Sync>(
        &mut self,
        output: usize,
        len: usize,
        fill: impl FnOnce(&mut [T]),
    ) -> Arc<Vec<T>> {
        self.0.resize_with(self.0.len().max(output + 1), Vec::new);
        let lent = &mut self.0[output];
        let returned = lent
            .iter_mut()
            .position(|vector| Arc::get_mut(vector).is_some_and(|vector| vector.is::<Vec<T>>()));
        let mut vector: Arc<Vec<T>> =
            returned.and_then(|at| lent.remove(at).downcast().ok()).unwrap_or_default();

        let values = Arc::make_mut(&mut vector);
        values.resize(len, T::zeroed());
        fill(values);
        if lent.len() == Self::PER_OUTPUT {
            lent.remove(0);
        }
        lent.push(vector.clone());
        vector
    }
}

#[diagnostic::do_not_recommend]
impl<S: Shape, E: Element> Inputs for Tensor<S, E> {
    fn describe() -> Vec<(Vec<Size>, Option<Size>)> {
        vec![(S::sizes(), E::bound())]
    }
    fn assemble(values: &mut impl Iterator<Item = Value>) -> Self {
        Self::of(values.next().unwrap_or_default())
    }
}

#[diagnostic::do_not_recommend]
impl<S: Shape, E: Element> Outputs for Tensor<S, E> {
    type Host = Array<S, E>;
    fn values(self) -> Vec<Value> {
        vec![self.value]
    }
    fn read(reader: &mut Reader) -> Array<S, E> {
        let Reader { outputs, lent, next } = reader;
        let (shape, mut sizes) = (outputs.shape(*next), S::Sizes::default());
        sizes.as_mut().copy_from_slice(&shape);
        let values = lent.fill(*next, shape.elements(), |values| outputs.read(*next, values));
        *next += 1;
        Array { sizes, values, element: PhantomData }
    }
}

#[diagnostic::do_not_recommend]
impl<'a, S: Shape, E: Element> Feed<'a, Tensor<S, E>> for &'a Array<S, E> {
    fn feed(self, inputs: &mut InputList<'a>) {
        inputs.push(Input {
            shape: self.sizes.as_ref().iter().copied().collect(),
            data: E::data(self),
        });
    }
}

macro_rules! feed_slices {
    ($([$($generics:tt)*] $slice:ty),*) => {$(
        #[diagnostic::do_not_recommend]
        impl<'a, D, E: Element, $($generics)*> Feed<'a, Tensor<(D,), E>> for &'a $slice {
            fn feed(self, inputs: &mut InputList<'a>) {
                inputs.push(Input { shape: [self.len()].into(), data: E::data(self) });
            }
        }
    )*};
}

feed_slices!([] [E::Host], [] Vec<E::Host>, [const N: usize] [E::Host; N]);

macro_rules! tuples {
    ($(($($S:ident $E:ident $F:ident $index:tt),*))*) => {$(
        #[diagnostic::do_not_recommend]
        #[allow(unused_variables, clippy::unused_unit)]
        impl<$($S: Shape, $E: Element),*> Inputs for ($(Tensor<$S, $E>,)*) {
            fn describe() -> Vec<(Vec<Size>, Option<Size>)> {
                vec![$(($S::sizes(), $E::bound())),*]
            }
            fn assemble(values: &mut impl Iterator<Item = Value>) -> Self {
                ($(Tensor::<$S, $E>::assemble(values),)*)
            }
        }

        #[diagnostic::do_not_recommend]
        #[allow(unused_variables, clippy::unused_unit)]
        impl<$($S: Shape, $E: Element),*> Outputs for ($(Tensor<$S, $E>,)*) {
            type Host = ($(Array<$S, $E>,)*);
            fn values(self) -> Vec<Value> {
                vec![$(self.$index.value),*]
            }
            fn read(reader: &mut Reader) -> Self::Host {
                ($(Tensor::<$S, $E>::read(reader),)*)
            }
        }

        #[diagnostic::do_not_recommend]
        #[allow(unused_variables)]
        impl<'a, $($S, $E, $F: Feed<'a, Tensor<$S, $E>>),*> Feed<'a, ($(Tensor<$S, $E>,)*)> for ($($F,)*) {
            fn feed(self, inputs: &mut InputList<'a>) {
                $(self.$index.feed(inputs);)*
            }
        }
    )*};
}

tuples! {
    ()
    (S0 E0 F0 0, S1 E1 F1 1)
    (S0 E0 F0 0, S1 E1 F1 1, S2 E2 F2 2)
    (S0 E0 F0 0, S1 E1 F1 1, S2 E2 F2 2, S3 E3 F3 3)
    (S0 E0 F0 0, S1 E1 F1 1, S2 E2 F2 2, S3 E3 F3 3, S4 E4 F4 4)
    (S0 E0 F0 0, S1 E1 F1 1, S2 E2 F2 2, S3 E3 F3 3, S4 E4 F4 4, S5 E5 F5 5)
}
