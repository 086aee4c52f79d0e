//! Values in host memory.

mod convert;
pub(crate) mod files;
mod math;
mod print;

pub use files::{AnyArray, write_safetensors};

use crate::{Element, Shape, shape::Sizes};
use ggshape_runtime::{Error, Result};
use std::{
    fmt,
    marker::PhantomData,
    ops::{self, Deref, Index, IndexMut},
    slice::Chunks,
    sync::Arc,
};

/// Values in host memory, in row-major order, with their shape in their type. Write the type with
/// [`Array!`](crate::Array!). It dereferences to a slice, and clones share their values.
///
/// ```
/// # use ggshape::{array, prelude::*};
/// dims!(Rows);
/// let mut a: Array![Rows, 2] = array![[1.0, 2.0], [3.0, 4.0]];
/// a[[1, 0]] = 5.0;
/// assert_eq!((&a * 2.0 - &a).mean(), 3.0);
/// assert_eq!(format!("{a:.1}"), "[[1.0 2.0]\n [5.0 4.0]]");
/// ```
pub struct Array<S: Shape, E: Element = f32> {
    pub(crate) sizes: S::Sizes,
    pub(crate) values: Arc<Vec<E::Host>>,
    pub(crate) element: PhantomData<fn() -> E>,
}

impl<S: Shape, E: Element> Array<S, E> {
    /// Checks the sizes against the values and the constant dims. Names are checked by a call.
    pub fn new(sizes: S::Sizes, values: Vec<E::Host>) -> Result<Self> {
        if Self::count(sizes)? != values.len() {
            let (count, sizes) = (values.len(), sizes.as_ref());
            return Err(Error::Input(format!("{count} values do not make an array of {sizes:?}")));
        }
        Ok(Self::of(sizes, values))
    }

    /// An array whose values are a function of their index, called in row-major order.
    pub fn from_fn(sizes: S::Sizes, mut value: impl FnMut(S::Sizes) -> E::Host) -> Result<Self> {
        let (count, mut values, mut index) = (Self::count(sizes)?, Vec::new(), S::Sizes::default());
        let bytes = count.saturating_mul(size_of::<E::Host>());
        values
            .try_reserve_exact(count)
            .map_err(|_| Error::OutOfMemory { bytes, device: "the host".into() })?;
        for _ in 0..count {
            values.push(value(index));
            for (step, &size) in index.as_mut().iter_mut().zip(sizes.as_ref()).rev() {
                *step = if *step + 1 == size { 0 } else { *step + 1 };
                if *step > 0 {
                    break;
                }
            }
        }
        Ok(Self::of(sizes, values))
    }

    /// An array of one value.
    pub fn full(sizes: S::Sizes, value: E::Host) -> Result<Self> {
        Self::from_fn(sizes, |_| value)
    }

    /// An array with at most one dim that is no constant, whose size follows from the values.
    pub fn from_vec(values: Vec<E::Host>) -> Result<Self> {
        let constant: usize = S::FIXED.iter().flatten().product();
        let open_axes = S::FIXED.iter().filter(|fixed| fixed.is_none()).count();
        if open_axes > 1 || !values.len().is_multiple_of(constant) {
            let (count, expected) = (values.len(), Sizes::default().describe(&S::sizes()));
            return Err(Error::Input(format!(
                "{count} values do not decide an array of {expected}"
            )));
        }
        let mut sizes = S::Sizes::default();
        for (size, fixed) in sizes.as_mut().iter_mut().zip(S::FIXED) {
            *size = fixed.unwrap_or(values.len() / constant.max(1));
        }
        Self::new(sizes, values)
    }

    /// The size of each axis.
    pub fn sizes(&self) -> S::Sizes {
        self.sizes
    }

    /// The runs along the last axis.
    pub fn rows(&self) -> Chunks<'_, E::Host> {
        self.chunks(self.sizes.as_ref().last().map_or(1, |&width| width.max(1)))
    }

    /// The values, to change. They are copied first if a clone or a runner shares them.
    pub fn as_mut_slice(&mut self) -> &mut [E::Host] {
        Arc::make_mut(&mut self.values).as_mut_slice()
    }

    fn of(sizes: S::Sizes, values: Vec<E::Host>) -> Self {
        Self { sizes, values: Arc::new(values), element: PhantomData }
    }

    fn count(sizes: S::Sizes) -> Result<usize> {
        let sizes = sizes.as_ref();
        let is_misfit =
            |(&size, fixed): (_, &Option<usize>)| fixed.is_some_and(|fixed| fixed != size);
        let room = sizes
            .iter()
            .try_fold(1isize, |count, &size| count.checked_mul(size.max(1).try_into().ok()?));
        match room.is_none() || sizes.iter().zip(S::FIXED).any(is_misfit) {
            true => Err(Self::cannot_be(sizes)),
            false => Ok(sizes.iter().product()),
        }
    }

    fn cannot_be(sizes: &[usize]) -> Error {
        let expected = Sizes::default().describe(&S::sizes());
        Error::Input(format!("an array of {expected} cannot be {sizes:?}"))
    }

    #[track_caller]
    fn offset(&self, index: &[usize]) -> usize {
        let sizes = self.sizes.as_ref();
        assert!(
            index.iter().zip(sizes).all(|(step, size)| step < size),
            "{index:?} is outside {sizes:?}"
        );
        index.iter().zip(sizes).fold(0, |at, (step, size)| at * size + step)
    }
}

/// One step for each axis: `a[[row, column]]`.
impl<S: Shape<Sizes = [usize; RANK]>, E: Element, const RANK: usize> Index<[usize; RANK]>
    for Array<S, E>
{
    type Output = E::Host;
    #[track_caller]
    fn index(&self, index: [usize; RANK]) -> &E::Host {
        &self.values[self.offset(&index)]
    }
}

impl<S: Shape<Sizes = [usize; RANK]>, E: Element, const RANK: usize> IndexMut<[usize; RANK]>
    for Array<S, E>
{
    #[track_caller]
    fn index_mut(&mut self, index: [usize; RANK]) -> &mut E::Host {
        let offset = self.offset(&index);
        &mut self.as_mut_slice()[offset]
    }
}

macro_rules! flat_indices {
    ($($index:ty),*) => {$(
        /// Counts through all the axes, as for the slice.
        impl<S: Shape, E: Element> Index<$index> for Array<S, E> {
            type Output = <[E::Host] as Index<$index>>::Output;
            #[track_caller]
            fn index(&self, index: $index) -> &Self::Output {
                &self.values[index]
            }
        }
    )*};
}

flat_indices!(usize, ops::Range<usize>, ops::RangeFrom<usize>, ops::RangeTo<usize>, ops::RangeFull);

impl<S: Shape, E: Element> Deref for Array<S, E> {
    type Target = [E::Host];
    fn deref(&self) -> &[E::Host] {
        &self.values
    }
}

impl<S: Shape, E: Element> Clone for Array<S, E> {
    fn clone(&self) -> Self {
        Self { values: self.values.clone(), ..*self }
    }
}

impl<S: Shape, E: Element> PartialEq for Array<S, E> {
    fn eq(&self, other: &Self) -> bool {
        self.sizes.as_ref() == other.sizes.as_ref() && **self == **other
    }
}

impl<S: Shape, E: Element> fmt::Debug for Array<S, E> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "Array{:?} {:?}", self.sizes.as_ref(), self.values)
    }
}
