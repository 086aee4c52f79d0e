use std::{fmt, ops};
use tinyvec::ArrayVec;

/// The most axes that a tensor can have.
pub const MAX_RANK: usize = 6;

/// The sizes of a tensor's axes, outermost first, as in PyTorch.
#[derive(Clone, Copy, Default, PartialEq, Eq, Hash)]
pub struct Shape(ArrayVec<[usize; MAX_RANK]>);

impl Shape {
    /// The number of elements, saturating.
    pub fn elements(&self) -> usize {
        self.iter().fold(1, |count, &size| count.saturating_mul(size))
    }

    /// The size of the last axis, which is 1 for a scalar.
    pub fn width(&self) -> usize {
        self.last().copied().unwrap_or(1)
    }

    /// The elements before an axis, along it, and after it.
    ///
    /// # Panics
    /// If there is no such axis.
    pub fn around(&self, axis: usize) -> [usize; 3] {
        [self[..axis].iter().product(), self[axis], self[axis + 1..].iter().product()]
    }

    /// This shape with another size on one axis.
    ///
    /// # Panics
    /// If there is no such axis.
    pub fn with(mut self, axis: usize, size: usize) -> Self {
        self.0[axis] = size;
        self
    }
}

/// # Panics
/// With more than [`MAX_RANK`] sizes.
impl FromIterator<usize> for Shape {
    fn from_iter<I: IntoIterator<Item = usize>>(sizes: I) -> Self {
        Self(sizes.into_iter().collect())
    }
}

impl<const RANK: usize> From<[usize; RANK]> for Shape {
    fn from(sizes: [usize; RANK]) -> Self {
        const { assert!(RANK <= MAX_RANK, "a tensor has at most six axes") };
        sizes.into_iter().collect()
    }
}

impl ops::Deref for Shape {
    type Target = [usize];
    fn deref(&self) -> &[usize] {
        &self.0
    }
}

impl fmt::Debug for Shape {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{:?}", self.0.as_slice())
    }
}
