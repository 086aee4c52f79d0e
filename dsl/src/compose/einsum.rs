//! What `rearrange!` and `einsum!` expand to. The macros number the axes that their patterns name.

use crate::{
    Element, Fits, Shape, Size, Tensor,
    trace::{Trace, Value},
};
use ggshape_runtime::{NodeId, Op, Result};
use std::marker::PhantomData;

/// The shape `P` of a pattern. `Kinds` says which of its axes are written as products.
pub struct Pattern<P, Kinds>(pub PhantomData<(P, Kinds)>);

/// A tensor that has been checked against its pattern.
pub struct Term<E>(Value, PhantomData<E>);

impl<P, Kinds> Pattern<P, Kinds> {
    /// Compiles only if the tensor has this shape.
    pub fn check<S: Fits<P, Kinds>, E>(self, x: Tensor<S, E>) -> Term<E> {
        Term(x.value, PhantomData)
    }
}

impl<E: Element> Term<E> {
    /// Splits each axis into `splits` of the `Factors`, reorders those, and merges them in runs.
    #[track_caller]
    pub fn rearrange<Factors: Shape, Out>(
        self,
        splits: &[usize],
        order: &[usize],
        merges: &[usize],
    ) -> Tensor<Out, E> {
        Tensor::record(|trace| {
            let (x, mut dims, mut sizes) =
                (trace.node(self.0)?, Factors::sizes().into_iter(), Vec::new());
            for (&size, &count) in trace.shape(x).iter().zip(splits) {
                sizes
                    .extend(trace.factorise(size, &dims.by_ref().take(count).collect::<Vec<_>>())?);
            }
            let x = trace.reshape(x, &sizes)?;
            let x = trace.permute(x, order)?;
            let mut sizes = order.iter().map(|&axis| sizes[axis]);
            let merged: Vec<usize> =
                merges.iter().map(|&count| sizes.by_ref().take(count).product()).collect();
            trace.reshape(x, &merged)
        })
    }
}

impl Term<f32> {
    /// Multiplies the terms from left to right, summing over each axis as soon as nothing needs it.
    #[track_caller]
    pub fn einsum<Out>(terms: &[(Self, &[usize])], result: &[usize]) -> Tensor<Out> {
        Tensor::record(|trace| {
            let needed_after = |at: usize| -> Vec<usize> {
                terms[at + 1..].iter().flat_map(|term| term.1).chain(result).copied().collect()
            };
            let mut so_far: Option<Labelled> = None;
            for (at, (term, labels)) in terms.iter().enumerate() {
                let (term, needed) =
                    (Labelled(trace.node(term.0)?, labels.to_vec()), needed_after(at));
                let shared = so_far.iter().flat_map(|left| &left.1);
                let term = term.keep(trace, &shared.chain(&needed).copied().collect::<Vec<_>>())?;
                so_far = Some(match so_far {
                    Some(left) => left.times(trace, term, &needed)?,
                    None => term,
                });
            }
            let product =
                so_far.ok_or_else(|| trace.refuse("einsum", "it needs a tensor".into()))?;
            product.grouped(trace, &result.chunks(1).collect::<Vec<_>>())
        })
    }
}

/// A node, with a number for each of its axes.
struct Labelled(NodeId, Vec<usize>);

impl Labelled {
    fn axis(&self, label: usize) -> usize {
        self.1.iter().position(|&own| own == label).expect("the macro checks the labels")
    }

    fn sizes(&self, trace: &Trace, labels: &[usize]) -> Vec<usize> {
        labels.iter().map(|&label| trace.shape(self.0)[self.axis(label)]).collect()
    }

    /// Sums over the other axes.
    fn keep(mut self, trace: &mut Trace, labels: &[usize]) -> Result<Self> {
        while let Some(axis) = self.1.iter().position(|label| !labels.contains(label)) {
            let sums = trace.push(Op::Sum { axis }, &[self.0])?;
            self.0 = trace.splice(sums, axis, 1, &[])?;
            self.1.remove(axis);
        }
        Ok(self)
    }

    /// The node with one axis for each group of labels.
    fn grouped(&self, trace: &mut Trace, groups: &[&[usize]]) -> Result<NodeId> {
        let order: Vec<usize> = groups.concat().into_iter().map(|label| self.axis(label)).collect();
        let sizes: Vec<usize> =
            groups.iter().map(|group| self.sizes(trace, group).iter().product()).collect();
        let x = trace.permute(self.0, &order)?;
        trace.reshape(x, &sizes)
    }

    fn times(self, trace: &mut Trace, right: Self, needed: &[usize]) -> Result<Self> {
        let (shared, rows): (Vec<_>, Vec<_>) =
            self.1.iter().partition(|label| right.1.contains(label));
        let columns: Vec<_> =
            right.1.iter().copied().filter(|label| !shared.contains(label)).collect();
        let (batch, summed): (Vec<_>, Vec<_>) =
            shared.iter().partition(|label| needed.contains(label));
        let (ours, theirs) = (self.sizes(trace, &shared), right.sizes(trace, &shared));
        if ours != theirs {
            return Err(
                trace.refuse("einsum", format!("the shared axes are {ours:?} and {theirs:?}"))
            );
        }
        let sides = [
            self.grouped(trace, &[&batch, &rows, &summed])?,
            right.grouped(trace, &[&batch, &columns, &summed])?,
        ];
        let product = trace.push(Op::MatMulTransposed, &sides)?;
        let sizes =
            [self.sizes(trace, &batch), self.sizes(trace, &rows), right.sizes(trace, &columns)];
        Ok(Self(trace.reshape(product, &sizes.concat())?, [batch, rows, columns].concat()))
    }
}

impl Trace {
    /// The sizes of dims whose product is `total`. One may have none yet, and then takes what is left.
    pub fn factorise(&mut self, total: usize, dims: &[Size]) -> Result<Vec<usize>> {
        let sizes: Vec<_> = dims.iter().map(|dim| self.sizes.eval(dim)).collect();
        let known =
            sizes.iter().flatten().fold(1, |product: usize, &size| product.saturating_mul(size));
        let open: Vec<_> = dims.iter().zip(&sizes).filter(|(_, size)| size.is_err()).collect();
        match open[..] {
            [] if known == total => {}
            [(dim, _)] if total.is_multiple_of(known) => {
                self.equate("split", dim, total / known)?
            }
            _ => {
                let mut problem =
                    format!("an axis of {total} does not split into {}", self.sizes.describe(dims));
                if let [(_, Err(cause)), _, ..] = open[..] {
                    problem += &format!(": {cause}; set it with `#[config(..)]`");
                }
                return Err(self.refuse("split", problem));
            }
        }
        Ok(sizes.into_iter().map(|size| size.unwrap_or(total / known)).collect())
    }
}
