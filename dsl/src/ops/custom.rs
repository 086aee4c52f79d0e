//! Ops whose code is the user's. They run on the CPU's threads, and a panic in one is the call's error.

use super::{Operand, example};
use crate::{Element, Outputs, Shape, Tensor};
use ggshape_runtime::{Custom, Data, Input, Op};
use std::ops::Deref;

/// An operand's values, in row-major order. It dereferences to a slice.
pub struct View<'a, S: Shape, E: Element = f32> {
    sizes: S::Sizes,
    values: &'a [E::Host],
}

impl<'a, S: Shape, E: Element> View<'a, S, E> {
    /// The size of each axis.
    pub fn sizes(&self) -> S::Sizes {
        self.sizes
    }

    /// A run along the last axis, counted through all the others.
    ///
    /// # Panics
    /// If there is no such row.
    pub fn row(&self, index: usize) -> &'a [E::Host] {
        let width = self.sizes.as_ref().last().map_or(1, |&width| width);
        &self.values[index * width..][..width]
    }
}

impl<S: Shape, E: Element> Deref for View<'_, S, E> {
    type Target = [E::Host];
    fn deref(&self) -> &[E::Host] {
        self.values
    }
}

/// A tensor, or a tuple of up to six, as the operands of a [`custom`] op.
pub trait Operands: Outputs {
    /// A [`View`] for each.
    type Views<'a>;
    #[doc(hidden)]
    fn views<'a>(inputs: &[Input<'a>]) -> Self::Views<'a>;
}

#[diagnostic::do_not_recommend]
impl<S: Shape, E: Element> Operands for Tensor<S, E> {
    type Views<'a> = View<'a, S, E>;
    fn views<'a>(inputs: &[Input<'a>]) -> View<'a, S, E> {
        let mut sizes = S::Sizes::default();
        sizes.as_mut().copy_from_slice(&inputs[0].shape);
        let values = match inputs[0].data {
            Data::F32(values) => bytemuck::cast_slice(values),
            Data::Index(values) => bytemuck::cast_slice(values),
        };
        View { sizes, values }
    }
}

macro_rules! tuples {
    ($(($($S:ident $E:ident $index:tt),*))*) => {$(
        #[diagnostic::do_not_recommend]
        impl<$($S: Shape, $E: Element),*> Operands for ($(Tensor<$S, $E>,)*) {
            type Views<'a> = ($(View<'a, $S, $E>,)*);
            fn views<'a>(inputs: &[Input<'a>]) -> Self::Views<'a> {
                ($(Tensor::<$S, $E>::views(&inputs[$index..]),)*)
            }
        }
    )*};
}

tuples! {
    (S0 E0 0, S1 E1 1)
    (S0 E0 0, S1 E1 1, S2 E2 2)
    (S0 E0 0, S1 E1 1, S2 E2 2, S3 E3 3)
    (S0 E0 0, S1 E1 1, S2 E2 2, S3 E3 3, S4 E4 4)
    (S0 E0 0, S1 E1 1, S2 E2 2, S3 E3 3, S4 E4 4, S5 E5 5)
}

/// An op of your own, whose shape `Out` is declared by the type that it is given.
///
/// `fill_row` is called, from several threads, once for each run along the result's last axis. It gets
/// the operands' values, the row's number, and the row, which starts as zeros. It must not run a model.
///
/// ```
/// # use ggshape::{array, custom, eval, prelude::*};
/// dims!(Rows, Columns);
///
/// fn running_sum(x: Tensor![Rows, Columns]) -> Tensor![Rows, Columns] {
///     custom(x, |x, row, sums| {
///         let mut total = 0.0;
///         for (sum, value) in sums.iter_mut().zip(x.row(row)) {
///             total += value;
///             *sum = total;
///         }
///     })
/// }
///
/// assert_eq!(eval(running_sum, &array![[1.0, 2.0], [3.0, 4.0]])?, array![[1.0, 3.0], [3.0, 7.0]]);
/// # Ok::<(), ggshape::Error>(())
/// ```
#[track_caller]
pub fn custom<Out: Shape, I: Operands>(
    operands: I,
    fill_row: impl Fn(&I::Views<'_>, usize, &mut [f32]) + Send + Sync + 'static,
) -> Tensor<Out> {
    Tensor::record(|trace| {
        let shape = trace.sizes_of::<Out>("custom op")?;
        let op = Custom::new(shape, shape.width(), move |inputs, offset, part| {
            let (views, rows) = (I::views(inputs), part.chunks_mut(shape.width()));
            (offset / shape.width()..)
                .zip(rows)
                .for_each(|(index, row)| fill_row(&views, index, row));
        });
        let operands: Result<Vec<_>, _> =
            operands.values().into_iter().map(|value| trace.node(value)).collect();
        trace.push(Op::Custom(op), &operands?)
    })
}

fn floats<'a>(input: &Input<'a>, offset: usize) -> &'a [f32] {
    if let Data::F32(values) = input.data { &values[offset..] } else { &[] }
}

impl<S: Shape> Tensor<S> {
    /// Your own function of each element. See [`custom`].
    #[doc = example!(|x: Tensor![2]| x.map(f32::floor), [1.5, -1.5] => [1.0, -2.0])]
    #[track_caller]
    pub fn map(self, function: impl Fn(f32) -> f32 + Send + Sync + 'static) -> Self {
        self.zip_map(self, move |x, _| function(x))
    }

    /// Your own function of each pair of elements. See [`custom`].
    #[doc = example!(|(y, x): (Tensor![1], Tensor![1])| y.zip_map(x, f32::atan2), [1.0], [1.0] => [0.785])]
    #[track_caller]
    pub fn zip_map(
        self,
        other: impl Operand<S>,
        function: impl Fn(f32, f32) -> f32 + Send + Sync + 'static,
    ) -> Self {
        self.then(|trace, a| {
            let shape = trace.shape(a);
            let b = other.node(trace).and_then(|b| trace.broadcast(b, &shape))?;
            let op = Custom::new(shape, 1, move |inputs, offset, part| {
                let pairs = floats(&inputs[0], offset).iter().zip(floats(&inputs[1], offset));
                part.iter_mut().zip(pairs).for_each(|(result, (&a, &b))| *result = function(a, b));
            });
            trace.push(Op::Custom(op), &[a, b])
        })
    }
}
