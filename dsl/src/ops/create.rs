//! Tensors that come from no input.

use super::example;
use crate::{Array, Below, Dim, Element, Fill, Lead, Shape, Tensor};
use ggshape_runtime::{Binary, Constant, Data, Op, Unary};

/// The indices `0..D`. For positions that go on from the last call's, see [`positions`](crate::positions).
#[doc = example!(dims!(Seq); |x: Tensor![Seq]| x + arange(Seq).to_float(), [5.0, 5.0] => [5.0, 6.0])]
#[track_caller]
pub fn arange<D: Dim>(_: D) -> Tensor<(D,), Below<D>> {
    Tensor::record(|trace| trace.indices(0..trace.size::<D>("arange")?))
}

impl<S: Shape> Tensor<S> {
    /// One value everywhere.
    #[doc = example!(|x: Tensor![2]| x + <Tensor![2]>::full(1.0), [5.0, 6.0] => [6.0, 7.0])]
    #[doc(alias("zeros", "ones"))]
    #[track_caller]
    pub fn full(value: f32) -> Self {
        Self::record(|trace| {
            let shape = trace.sizes_of::<S>("full")?;
            trace.scalar(value).and_then(|value| trace.broadcast(value, &shape))
        })
    }
}

impl<S: Shape, E: Element> Tensor<S, E> {
    /// A host array, as part of the graph. It is copied in for each call, so large ones belong in weights.
    #[doc = example!(|x: Tensor![2]| x * Tensor::<(Fixed<2>,)>::constant(&array![2.0, 3.0]), [5.0, 6.0] => [10.0, 18.0])]
    #[track_caller]
    pub fn constant(array: &Array<S, E>) -> Self {
        Self::record(|trace| {
            let shape: ggshape_runtime::Shape = array.sizes().as_ref().iter().copied().collect();
            for (dim, &size) in S::sizes().iter().zip(&*shape) {
                trace.equate("constant", dim, size)?;
            }
            let constant = match E::data(array) {
                Data::F32(values) => Constant::floats(shape, values.iter().copied()),
                Data::Index(values) => {
                    let bound = E::bound().map_or(Ok(0), |bound| trace.sizes.eval(&bound));
                    let bound = bound.map_err(|problem| trace.refuse("constant", problem))?;
                    if let Some(index) = values.iter().find(|&&index| index as usize >= bound) {
                        return Err(trace
                            .refuse("constant", format!("index {index} must be below {bound}")));
                    }
                    Constant::indices(shape, values.iter().copied())
                }
            };
            trace.push(Op::Constant(constant), &[])
        })
    }
}

/// The layout of a sinusoidal embedding. Frequency `i` of `half` is `max_period^(-i / (half - shift))`.
#[derive(Debug, Clone, Copy, PartialEq)]
pub struct Sinusoid {
    /// Usually 10,000.
    pub max_period: f32,
    /// What diffusers calls `freq_shift`.
    pub shift: f32,
    /// Whether the cosines come before the sines: diffusers' `flip_sin_to_cos`.
    pub is_cos_first: bool,
}

impl<S: Lead> Tensor<S> {
    /// Sines and cosines of each timestep, along a new last axis. An odd width ends with a zero.
    #[doc = example!(|t: Tensor![1]| t.timestep_embedding(Fixed::<3>, Sinusoid { max_period: 1e4, shift: 0.0, is_cos_first: true }), [1.0] => [[0.540, 0.841, 0.0]])]
    #[track_caller]
    pub fn timestep_embedding<Width: Dim>(
        self,
        _: Width,
        layout: Sinusoid,
    ) -> Tensor<S::Then<Width>> {
        self.then(|trace, steps| {
            let (width, axis) =
                (trace.size::<Width>("timestep_embedding")?, trace.shape(steps).len());
            let exponent =
                |i: usize| -layout.max_period.ln() * i as f32 / ((width / 2) as f32 - layout.shift);
            let frequencies = trace.floats((0..width / 2).map(|i| exponent(i).exp()))?;
            let steps = trace.splice(steps, axis, 0, &[1])?;
            let steps = trace.repeat(steps, axis, width / 2, true)?;
            let angles = trace.binary(Binary::Mul, steps, frequencies)?;
            let mut halves = [trace.unary(Unary::Sin, angles)?, trace.unary(Unary::Cos, angles)?];
            halves.rotate_left(usize::from(layout.is_cos_first));
            let waves = trace.concat(&halves, axis)?;
            trace.pad(waves, axis, [0, width % 2], Fill::Zeros)
        })
    }
}
