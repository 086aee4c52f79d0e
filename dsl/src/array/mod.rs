use crate::{Element, Shape, shape::Sizes};
use ggshape_runtime::{Error, Result};
use std::{fmt, marker::PhantomData, ops::Deref, slice::Chunks, sync::Arc};

/// Values in host memory, in row-major order, with their shape in their type. Write the type with
/// [`Array!`]. It dereferences to a slice, and clones share their values.
pub struct Array<S: Shape, E: Element = f32> {
    pub(crate) sizes: S::Sizes,
    pub(crate) values: Arc<Vec<E::Host>>,
    pub(crate) element: PhantomData<fn() -> E>,
}

impl<S: Shape, E: Element> Array<S, E> {
    /// Checks the sizes against the values and the constant dims. Names are checked by a call.
    pub fn new(sizes: S::Sizes, values: Vec<E::Host>) -> Result<Self> {
        let given = sizes.as_ref();
        if given.iter().zip(S::FIXED).any(|(&size, fixed)| fixed.is_some_and(|fixed| fixed != size))
        {
            let expected = Sizes::default().describe(&S::sizes());
            return Err(Error::Input(format!("an array of {expected} cannot be {given:?}")));
        }
        if given.iter().try_fold(1usize, |count, &size| count.checked_mul(size))
            != Some(values.len())
        {
            return Err(Error::Input(format!(
                "{} values do not make an array of {given:?}",
                values.len()
            )));
        }
        Ok(Self { sizes, values: Arc::new(values), element: PhantomData })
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
}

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
