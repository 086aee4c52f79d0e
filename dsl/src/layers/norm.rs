use super::per_channel;
use crate::{
    Dim, EndsWith, HasChannels, Module, Param, Scope, Setting, Shape, Tensor, embedded::Outline,
    module,
};
use ggshape_runtime::Binary;
use serde::Deserialize;

/// The epsilon of the norms below where it is set: `#[config(NormEps = "layer_norm_eps")]`.
///
/// Unset, it is PyTorch's 1e-5. [`RmsNorm`] needs it set, as its families differ.
#[derive(Debug, Clone, Copy, Default, Deserialize)]
pub struct NormEps(pub f32);

impl Setting for NormEps {}

struct EpsOrDefault(f32);

impl Module for EpsOrDefault {
    const OUTLINE: Outline = Outline::Empty;

    fn load(scope: Scope<'_>) -> Self {
        Self(scope.setting().map_or(1e-5, |NormEps(eps)| eps))
    }
}

/// [`Tensor::rms_norm`], times a weight.
#[module]
pub struct RmsNorm<Width: Dim> {
    weight: Param![Width],
    eps: NormEps,
}

impl<Width: Dim> RmsNorm<Width> {
    /// Keeps the shape.
    #[track_caller]
    pub fn forward<S: EndsWith<Width>>(&self, x: Tensor<S>) -> Tensor<S> {
        let weight = self.weight.get();
        (x.rms_norm(self.eps.0) * weight).label(self.weight.layer())
    }
}

/// The weight and bias of a norm. Old checkpoints call them `gamma` and `beta`.
#[module]
struct Affine<Width: Dim> {
    #[weight(name = "weight" | "gamma")]
    weight: Param![Width],
    #[weight(name = "bias" | "beta")]
    bias: Option<Param![Width]>,
    eps: EpsOrDefault,
}

/// [`Tensor::layer_norm`], times a weight, plus a bias.
pub struct LayerNorm<Width: Dim>(Affine<Width>);

/// [`Tensor::group_norm`], times a weight, plus a bias, for each channel.
pub struct GroupNorm<Groups, Channels: Dim>(Affine<Channels>, Groups);

#[diagnostic::do_not_recommend]
impl<Width: Dim> Module for LayerNorm<Width> {
    const OUTLINE: Outline = Affine::<Width>::OUTLINE;

    fn load(scope: Scope<'_>) -> Self {
        Self(scope.load())
    }
}

#[diagnostic::do_not_recommend]
impl<Groups: Dim, Channels: Dim> Module for GroupNorm<Groups, Channels> {
    const OUTLINE: Outline = Affine::<Channels>::OUTLINE;

    fn load(scope: Scope<'_>) -> Self {
        Self(scope.load(), Groups::default())
    }
}

impl<Width: Dim> Affine<Width> {
    /// The weight is fetched before `x` is normalised, so that an error there names this layer.
    #[track_caller]
    fn apply<S: Shape>(&self, weight: Tensor![Width], x: Tensor<S>, axis: usize) -> Tensor<S> {
        let x =
            x.then(|trace, x| trace.binary_along(Binary::Mul, x, trace.node(weight.value)?, axis));
        per_channel(x, Binary::Add, &self.bias, axis).label(self.weight.layer())
    }
}

impl<Width: Dim> LayerNorm<Width> {
    /// Keeps the shape.
    #[track_caller]
    pub fn forward<S: EndsWith<Width>>(&self, x: Tensor<S>) -> Tensor<S> {
        let Self(affine) = self;
        affine.apply(affine.weight.get(), x.layer_norm(affine.eps.0), S::AT)
    }
}

impl<Groups: Dim, Channels: Dim> GroupNorm<Groups, Channels> {
    /// Keeps the shape, `[Batch, Channels, ..]`.
    #[track_caller]
    pub fn forward<S: HasChannels<Channels>>(&self, x: Tensor<S>) -> Tensor<S> {
        let Self(affine, groups) = self;
        affine.apply(affine.weight.get(), x.group_norm(*groups, affine.eps.0), 1)
    }
}

/// Batch norm as it is at inference, for `[Batch, Channels, ..]` of any rank.
#[module]
#[weight(ignore = "num_batches_tracked")]
pub struct BatchNorm<Channels: Dim> {
    weight: Option<Param![Channels]>,
    bias: Option<Param![Channels]>,
    running_mean: Param![Channels],
    running_var: Param![Channels],
    eps: EpsOrDefault,
}

impl<Channels: Dim> BatchNorm<Channels> {
    /// Keeps the shape.
    #[track_caller]
    pub fn forward<S: HasChannels<Channels>>(&self, x: Tensor<S>) -> Tensor<S> {
        let scale = (self.running_var.get() + self.eps.0).rsqrt();
        let scale = per_channel(scale, Binary::Mul, &self.weight, 0);
        let shift = per_channel(-self.running_mean.get() * scale, Binary::Add, &self.bias, 0);
        let y: Tensor<S> = x.then(|trace, x| {
            let [scale, shift] = trace.nodes([scale.value, shift.value])?;
            let scaled = trace.binary_along(Binary::Mul, x, scale, 1)?;
            trace.binary_along(Binary::Add, scaled, shift, 1)
        });
        y.label(self.running_mean.layer())
    }
}
