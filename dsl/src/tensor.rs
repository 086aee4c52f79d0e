use crate::{
    Dim, Fixed, Shape, Size,
    steps::Maker,
    trace::{Trace, Value, record},
};
use ggshape_runtime::{Data, NodeId, Op, Result};
use std::{any::type_name, fmt, marker::PhantomData};

/// A value in a model's graph, with its shape in its type. Write the type with [`Tensor!`](crate::Tensor!).
///
/// It is a `Copy` handle, and means something only within the call that made it. Ops that are wrong
/// in a way that types cannot see make that call return an error.
///
/// An axis is named by its dim, by [`Last`](crate::Last) or by [`At`](crate::At). The examples run
/// with [`eval`](crate::eval), and write host arrays with [`array!`](crate::array!).
#[must_use = "an op does nothing unless its result is used"]
pub struct Tensor<S, E = f32> {
    pub(crate) value: Value,
    kind: PhantomData<fn() -> (S, E)>,
}

/// What a tensor holds: `f32`, indices [`Below`] a bound, or [`Bool`].
#[diagnostic::on_unimplemented(
    message = "a tensor cannot hold `{Self}`",
    note = "it holds `f32`, `Bool`, or indices such as `Below<Vocab>`"
)]
pub trait Element: 'static {
    /// One element in host memory.
    type Host: bytemuck::Pod + Send + Sync + fmt::Debug + PartialEq + Into<f64>;
    #[doc(hidden)]
    fn bound() -> Option<Size>;
    #[doc(hidden)]
    fn data(values: &[Self::Host]) -> Data<'_>;
    #[doc(hidden)]
    fn convert(number: f64) -> Option<Self::Host>;
}

impl Element for f32 {
    type Host = f32;
    fn bound() -> Option<Size> {
        None
    }
    fn data(values: &[f32]) -> Data<'_> {
        Data::F32(values)
    }
    fn convert(number: f64) -> Option<f32> {
        Some(number as f32)
    }
}

/// An index below the dim `Bound`: a `u32` on the host, checked on its way in.
pub struct Below<Bound>(PhantomData<Bound>);

/// True or false: on the host, a `u32` that is 1 or 0.
pub struct Bool;

macro_rules! indices {
    ($([$($generics:tt)*] $element:ty, below $bound:ty;)*) => {$(
        impl<$($generics)*> Element for $element {
            type Host = u32;
            fn bound() -> Option<Size> {
                Some(<$bound>::size())
            }
            fn data(values: &[u32]) -> Data<'_> {
                Data::Index(values)
            }
            fn convert(number: f64) -> Option<u32> {
                Some(number as u32).filter(|&index| f64::from(index) == number)
            }
        }
    )*};
}

indices! {
    [Bound: Dim] Below<Bound>, below Bound;
    [] Bool, below Fixed<2>;
}

impl<S, E> Clone for Tensor<S, E> {
    fn clone(&self) -> Self {
        *self
    }
}

impl<S, E> Copy for Tensor<S, E> {}

impl<S: Shape, E> fmt::Debug for Tensor<S, E> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let axes: Vec<String> = S::sizes().iter().map(Size::to_string).collect();
        write!(f, "Tensor![{}]", axes.join(", "))
    }
}

impl<S, E> Tensor<S, E> {
    pub(crate) fn of(value: Value) -> Self {
        Self { value, kind: PhantomData }
    }

    #[track_caller]
    pub(crate) fn record(step: impl FnOnce(&mut Trace) -> Result<NodeId>) -> Self {
        Self::of(record(type_name::<S>(), step))
    }

    /// What `steps` make of this tensor's node.
    #[track_caller]
    pub(crate) fn then<Out, F>(
        self,
        steps: impl FnOnce(&mut Trace, NodeId) -> Result<NodeId>,
    ) -> Tensor<Out, F> {
        Tensor::record(|trace| steps(trace, trace.node(self.value)?))
    }

    /// An op whose only operand is this tensor.
    #[track_caller]
    pub(crate) fn apply<Out, F>(self, op: Op) -> Tensor<Out, F> {
        self.then(|trace, x| trace.push(op, &[x]))
    }

    /// Names this tensor in the model's [`Plan`](crate::Plan), for [`Runner::tap`](crate::Runner::tap)
    /// and for [`Model::compare`](crate::Model::compare). A name with no dot goes after the path of
    /// the module that it is in. Layers label their results with their own paths.
    #[track_caller]
    pub fn label(self, name: &str) -> Self {
        self.named(|| Maker::Label(name.into()))
    }

    #[track_caller]
    pub(crate) fn named(self, maker: impl FnOnce() -> Maker) -> Self {
        self.then(|trace, node| {
            trace.name(node, type_name::<S>(), maker);
            Ok(node)
        })
    }
}
