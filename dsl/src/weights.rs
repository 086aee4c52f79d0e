//! The kinds of weight. Layers are made of these.

use crate::{
    Below, Dim, EndsWith, Lead, Module, Scope, Shape, Tensor, With,
    embedded::Outline,
    trace::{Owner, Value},
};
use ggshape_runtime::{Op, Role, WeightId};
use std::marker::PhantomData;

/// A weight of shape `S`, in any role.
struct Weight<S> {
    id: WeightId,
    owner: Owner,
    shape: PhantomData<fn() -> S>,
}

impl<S: Shape> Weight<S> {
    fn declare(scope: Scope, role: Role) -> Self {
        Self {
            id: scope.declare_weight(S::sizes(), role),
            owner: scope.owner(),
            shape: PhantomData,
        }
    }

    #[track_caller]
    fn apply<Out, const N: usize>(
        &self,
        op: fn(WeightId) -> Op,
        inputs: [Value; N],
    ) -> Tensor<Out> {
        Tensor::record(|trace| {
            trace.enter(&self.owner)?;
            trace.apply(op(self.id), inputs)
        })
    }
}

/// A weight that is used as an ordinary tensor. It is held as f32, however the file stores it.
pub struct Param<S>(Weight<S>);

/// The `[Out, In]` matrix of a linear map. It is held in its stored type, quantised or not.
pub struct Projection<In, Out>(Weight<(Out, In)>);

/// A `[Rows, Width]` matrix whose rows are looked up. It is held in its stored type.
pub struct Table<Rows, Width>(Weight<(Rows, Width)>);

macro_rules! weight_kinds {
    ($($kind:ident<$($name:ident: $bound:ident),*> is $role:ident of $shape:ty;)*) => {$(
        #[diagnostic::do_not_recommend]
        impl<$($name: $bound),*> Module for $kind<$($name),*> {
            const OUTLINE: Outline = Outline::Weight {
                sizes: <$shape as Shape>::FIXED,
                is_projection: matches!(Role::$role, Role::Projection),
            };

            fn load(scope: Scope<'_>) -> Self {
                Self(Weight::declare(scope, Role::$role))
            }
        }

        impl<$($name),*> $kind<$($name),*> {
            /// The path of the layer that has this weight, such as `layers.0.mlp.up_proj`.
            pub fn layer(&self) -> &str {
                &self.0.owner.layer
            }
        }
    )*};
}

weight_kinds! {
    Param<S: Shape> is Values of S;
    Projection<In: Dim, Out: Dim> is Projection of (Out, In);
    Table<Rows: Dim, Width: Dim> is Table of (Rows, Width);
}

impl<S: Shape> Param<S> {
    /// The weight's values.
    #[track_caller]
    pub fn get(&self) -> Tensor<S> {
        self.0.apply(Op::Weight, [])
    }
}

impl<In: Dim, Out: Dim> Projection<In, Out> {
    /// `x` times the matrix's transpose.
    #[track_caller]
    pub fn project<S: EndsWith<In>>(&self, x: Tensor<S>) -> Tensor<With<S, In, Out>> {
        self.0.apply(Op::Project, [x.value])
    }
}

impl<Rows: Dim, Width: Dim> Table<Rows, Width> {
    /// The row for each index.
    #[track_caller]
    pub fn rows<S: Lead>(&self, indices: Tensor<S, Below<Rows>>) -> Tensor<S::Then<Width>> {
        self.0.apply(Op::Lookup, [indices.value])
    }
}
