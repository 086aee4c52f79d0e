//! Arrays from and to other containers.

use crate::{Array, Element, Shape};
use ggshape_runtime::{Error, Result};
use std::sync::Arc;

/// Writes a host array as nested lists. Its type is inferred: `array![[1.0, 2.0], [3.0, 4.0]]`.
///
/// # Panics
/// If the lists do not have that type's shape.
#[macro_export]
macro_rules! array {
    ($($items:tt)*) => {
        $crate::Array::from_nested([$($items)*])
    };
}

/// A number, or an array of things that are.
pub trait Nested<T> {
    fn shape(sizes: &mut Vec<usize>);
    fn flatten(self, values: &mut Vec<T>);
}

macro_rules! numbers {
    ($($number:ty),*) => {$(
        impl Nested<$number> for $number {
            fn shape(_: &mut Vec<usize>) {}
            fn flatten(self, values: &mut Vec<Self>) {
                values.push(self);
            }
        }
    )*};
}

numbers!(f32, u32);

impl<T, Item: Nested<T>, const N: usize> Nested<T> for [Item; N] {
    fn shape(sizes: &mut Vec<usize>) {
        sizes.push(N);
        Item::shape(sizes);
    }
    fn flatten(self, values: &mut Vec<T>) {
        self.into_iter().for_each(|item| item.flatten(values));
    }
}

impl<S: Shape, E: Element> Array<S, E> {
    #[doc(hidden)]
    #[track_caller]
    pub fn from_nested<Lists: Nested<E::Host>>(lists: Lists) -> Self {
        let (mut shape, mut values) = (Vec::new(), Vec::new());
        Lists::shape(&mut shape);
        lists.flatten(&mut values);
        Self::from_shape(&shape, values).expect("the lists must have the array's shape")
    }

    /// The same values with other dims, which must agree on the rank and the constants.
    pub fn retype<T: Shape>(self) -> Result<Array<T, E>> {
        let sizes = self.sizes;
        Array::from_shape(sizes.as_ref(), self.into_vec())
    }

    /// The values. They are copied if a clone or a runner shares them.
    pub fn into_vec(self) -> Vec<E::Host> {
        Arc::unwrap_or_clone(self.values)
    }

    pub(super) fn from_shape(shape: &[usize], values: Vec<E::Host>) -> Result<Self> {
        let mut sizes = S::Sizes::default();
        if shape.len() != S::FIXED.len() {
            return Err(Self::cannot_be(shape));
        }
        sizes.as_mut().copy_from_slice(shape);
        Self::new(sizes, values)
    }
}

/// As [`Array::from_vec`].
impl<S: Shape, E: Element> TryFrom<&[E::Host]> for Array<S, E> {
    type Error = Error;
    fn try_from(values: &[E::Host]) -> Result<Self> {
        Self::from_vec(values.to_vec())
    }
}

/// Copies an array of any memory layout.
#[cfg(feature = "ndarray")]
impl<S: Shape, E: Element, Data, D> TryFrom<&ndarray::ArrayBase<Data, D>> for Array<S, E>
where
    Data: ndarray::Data<Elem = E::Host>,
    D: ndarray::Dimension,
{
    type Error = Error;
    fn try_from(array: &ndarray::ArrayBase<Data, D>) -> Result<Self> {
        Self::from_shape(array.shape(), array.iter().copied().collect())
    }
}

#[cfg(feature = "ndarray")]
impl<S: Shape, E: Element> Array<S, E> {
    /// The same values as an `ndarray` of the same rank.
    ///
    /// ```
    /// # use ggshape::{array, prelude::*};
    /// let ours: Array![2, 1] = array![[1.0], [2.0]];
    /// let theirs: ndarray::Array2<f32> = ours.into_ndarray().reversed_axes();
    /// assert_eq!(<Array![1, 2]>::try_from(&theirs)?, array![[1.0, 2.0]]);
    /// # Ok::<(), ggshape::Error>(())
    /// ```
    pub fn into_ndarray<D>(self) -> ndarray::Array<E::Host, D>
    where
        S::Sizes: ndarray::IntoDimension<Dim = D>,
        D: ndarray::Dimension,
    {
        ndarray::Array::from_shape_vec(self.sizes, self.into_vec())
            .expect("the sizes fit the values")
    }
}
