//! Ops that rank or scale the values along an axis.

use super::example;
use crate::{Below, Dim, HasAxis, HasChannels, Shape, Tensor, trace::Trace};
use ggshape_runtime::{Binary, NodeId, Op, Result, Unary};

/// Applies an op for the last axis to another.
fn along(trace: &mut Trace, x: NodeId, axis: usize, op: Op) -> Result<NodeId> {
    let last = trace.shape(x).len() - 1;
    let x = trace.swap(x, axis, last)?;
    let y = trace.push(op, &[x])?;
    trace.swap(y, axis, last)
}

/// The values and places that [`Tensor::topk`] finds.
pub type Top<S, D> = (Tensor<S>, Tensor<S, Below<D>>);

impl<S: Shape> Tensor<S> {
    /// The `K` largest values along an axis, from the largest down, and their places. NaN is the
    /// largest, and equal values come in any order.
    #[doc = example!(|x: Tensor![4]| x.topk(Last, Fixed::<2>).1, [1.0, 4.0, 2.0, 9.0] => [3, 1])]
    #[doc(alias("top_k", "sort", "argsort"))]
    #[track_caller]
    pub fn topk<A, I, K: Dim>(self, _: A, _: K) -> Top<S::Replace<K>, S::Dim>
    where
        S: HasAxis<A, I>,
    {
        let places =
            self.then(|trace, x| along(trace, x, S::AT, Op::TopK { k: trace.size::<K>("topk")? }));
        (
            Tensor::record(|trace| {
                trace.apply(Op::Gather { axis: S::AT }, [self.value, places.value])
            }),
            places,
        )
    }

    /// Exponentials that sum to 1 along an axis.
    #[doc = example!(|x: Tensor![2]| x.softmax(Last), [0.0, 1.0] => [0.269, 0.731])]
    #[track_caller]
    pub fn softmax<A, I>(self, _: A) -> Self
    where
        S: HasAxis<A, I>,
    {
        self.then(|trace, x| along(trace, x, S::AT, Op::Softmax))
    }

    /// The logarithm of [`Self::softmax`], which stays finite where that rounds to zero.
    #[doc = example!(|x: Tensor![2]| x.log_softmax(Last), [0.0, 500.0] => [-500.0, 0.0])]
    #[track_caller]
    pub fn log_softmax<A, I>(self, _: A) -> Self
    where
        S: HasAxis<A, I>,
    {
        self.then(|trace, x| {
            let largest = trace.max(x, S::AT)?;
            let shifted = trace.binary(Binary::Sub, x, largest)?;
            let weights = trace.unary(Unary::Exp, shifted)?;
            let total = trace.push(Op::Sum { axis: S::AT }, &[weights])?;
            let total = trace.unary(Unary::Log, total)?;
            trace.binary(Binary::Sub, shifted, total)
        })
    }

    /// `x / max(‖x‖, 1e-12)` along an axis: PyTorch's `normalize`.
    #[doc = example!(|x: Tensor![2]| x.l2_norm(Last), [3.0, 4.0] => [0.6, 0.8])]
    #[doc(alias = "normalize")]
    #[track_caller]
    pub fn l2_norm<A, I>(self, _: A) -> Self
    where
        S: HasAxis<A, I>,
    {
        let squares: Self = self.square().apply(Op::Sum { axis: S::AT });
        self / squares.sqrt().clamp(1e-12, f32::INFINITY)
    }

    /// `x / sqrt(mean(x²) + eps)` along the last axis.
    #[doc = example!(|x: Tensor![2]| x.rms_norm(0.0), [1.0, 7.0] => [0.2, 1.4])]
    #[track_caller]
    pub fn rms_norm(self, eps: f32) -> Self {
        self.apply(Op::Norm { eps, centred: false })
    }

    /// `(x - mean) / sqrt(variance + eps)` along the last axis.
    #[doc = example!(|x: Tensor![2]| x.layer_norm(0.0), [1.0, 7.0] => [-1.0, 1.0])]
    #[track_caller]
    pub fn layer_norm(self, eps: f32) -> Self {
        self.apply(Op::Norm { eps, centred: true })
    }

    /// [`Self::layer_norm`] over each of `Groups` runs of the channels on axis 1, and all later axes.
    #[doc = example!(|x: Tensor![1, 4]| x.group_norm(Fixed::<2>, 0.0), [[1.0, 3.0, 9.0, 5.0]] => [[-1.0, 1.0, 1.0, -1.0]])]
    #[doc(alias = "instance_norm")]
    #[track_caller]
    pub fn group_norm<Groups: Dim, Channels>(self, _: Groups, eps: f32) -> Self
    where
        S: HasChannels<Channels>,
    {
        self.then(|trace, x| {
            let (shape, groups) = (trace.shape(x), trace.size::<Groups>("group_norm")?);
            let [batch, channels, inner] = shape.around(1);
            if !channels.is_multiple_of(groups) {
                return Err(trace.refuse(
                    "group_norm",
                    format!("{channels} channels do not make {groups} groups"),
                ));
            }
            let grouped = trace.reshape(x, &[batch, groups, channels / groups * inner])?;
            let normal = trace.push(Op::Norm { eps, centred: true }, &[grouped])?;
            trace.reshape(normal, &shape)
        })
    }
}
