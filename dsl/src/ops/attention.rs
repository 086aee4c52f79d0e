//! Scaled dot-product attention.

use super::example;
use crate::{
    Bool, Dim, Tensor,
    trace::{Trace, Value},
};
use ggshape_runtime::{Binary, NodeId, Op, Result, Scoring, Unary};
use std::marker::PhantomData;

/// Which keys each query sees, and how it scores them. `Scores` is inferred, as
/// `[Batch, Heads, Seq, Keys]`.
///
/// The queries stand at the last `Seq` of the keys' positions. One that sees no key gives zeros.
///
/// ```
/// # use ggshape::{array, eval, prelude::*};
/// dims!(Seq);
///
/// // All scores are equal, so each query gets the mean of the values that it sees.
/// let attend = |(v, is_real): (Tensor![1, Seq, 1, 1], Tensor![1, Seq; Bool])| {
///     let mean = |rule| (v * 0.0).attention(v, v, rule);
///     (mean(Attend::causal().window(2)), mean(Attend::all().padding(is_real)), mean(Attend::all().alibi()))
/// };
/// let inputs = (&array![[[[2.0]], [[4.0]], [[9.0]]]], &array![[1, 1, 0]]);
/// let (recent, real, near) = eval(attend, inputs)?;
/// assert_eq!((&*recent, &*real), (&[2.0, 3.0, 6.5][..], &[3.0; 3][..]));
/// assert!(near[0] < 5.0 && near[2] > 5.0);
/// # Ok::<(), ggshape::Error>(())
/// ```
#[must_use]
pub struct Attend<Scores> {
    pub(crate) scoring: Scoring,
    /// Each with the places of its axes among the scores'.
    masks: Vec<(Value, &'static [usize])>,
    biases: Vec<Value>,
    scores: PhantomData<Scores>,
}

impl<Scores> Attend<Scores> {
    /// Every query sees every key.
    pub fn all() -> Self {
        Self {
            scoring: Scoring::default(),
            masks: Vec::new(),
            biases: Vec::new(),
            scores: PhantomData,
        }
    }

    /// A query sees no key after its own position.
    pub fn causal() -> Self {
        Self { scoring: Scoring { is_causal: true, ..Scoring::default() }, ..Self::all() }
    }

    /// Hides the keys that are `size` or more positions away, if there is a size.
    pub fn window(mut self, size: impl Into<Option<usize>>) -> Self {
        self.scoring.window = size.into();
        self
    }

    /// Multiplies the dot products by this, in place of `1 / sqrt(HeadDim)`.
    pub fn scale(mut self, scale: f32) -> Self {
        self.scoring.scale = Some(scale);
        self
    }

    /// Lowers each score by its distance times its head's ALiBi slope: `2^(-8h / Heads)` for head
    /// `h`, counted from 1, where `Heads` is a power of two.
    pub fn alibi(mut self) -> Self {
        self.scoring.has_alibi = true;
        self
    }

    /// The operand that stands for all the masks and biases.
    fn operand(&self, trace: &mut Trace, scores: [usize; 4]) -> Result<Option<NodeId>> {
        let mut terms = Vec::new();
        for &(mask, places) in &self.masks {
            terms.push(trace.place(trace.node(mask)?, places, 4)?);
        }
        if !self.biases.is_empty() {
            for mask in &mut terms {
                let ones = trace.push(Op::ToFloat, &[*mask])?;
                *mask = trace.unary(Unary::Log, ones)?;
            }
        }
        for &bias in &self.biases {
            terms.push(trace.place(trace.node(bias)?, &[1, 2, 3], 4)?);
        }
        let mut terms = terms.into_iter();
        let Some(first) = terms.next() else { return Ok(None) };
        let all = terms.try_fold(first, |a, b| {
            let is_spanned = |axis: usize| trace.shape(a)[axis].max(trace.shape(b)[axis]) > 1;
            let shape = [0, 1, 2, 3].map(|axis| if is_spanned(axis) { scores[axis] } else { 1 });
            let a = trace.broadcast(a, &shape)?;
            if self.biases.is_empty() {
                trace.select(a, b, a)
            } else {
                trace.binary(Binary::Add, a, b)
            }
        });
        all.map(Some)
    }
}

impl<Batch: Dim, Heads: Dim, Seq: Dim, Keys: Dim> Attend<(Batch, Heads, Seq, Keys)> {
    /// Hides the keys that are false, as in a tokenizer's `attention_mask`.
    pub fn padding(mut self, is_real: Tensor![Batch, Keys; Bool]) -> Self {
        self.masks.push((is_real.value, &[0, 3]));
        self
    }

    /// Hides from each query the keys that are false in its row.
    pub fn mask(mut self, is_visible: Tensor![Seq, Keys; Bool]) -> Self {
        self.masks.push((is_visible.value, &[2, 3]));
        self
    }

    /// Adds to the scaled scores.
    pub fn bias(mut self, bias: Tensor![Heads, Seq, Keys]) -> Self {
        self.biases.push(bias.value);
        self
    }
}

impl<Batch: Dim, Seq: Dim, Heads: Dim, HeadDim: Dim> Tensor<(Batch, Seq, Heads, HeadDim)> {
    /// `softmax(q · k / sqrt(HeadDim)) · v` for these queries. The heads need no transposing, and each
    /// run of `Heads / KvHeads` of them shares a KV head.
    #[doc = example!(|(qk, v): (Tensor![1, 2, 1, 1], Tensor![1, 2, 1, 1])| qk.attention(qk, v, Attend::causal()), [[[[0.0]], [[0.0]]]], [[[[2.0]], [[4.0]]]] => [[[[2.0]], [[3.0]]]])]
    #[doc(alias("scaled_dot_product_attention", "sdpa"))]
    #[track_caller]
    pub fn attention<Keys: Dim, KvHeads: Dim, ValueDim: Dim>(
        self,
        keys: Tensor![Batch, Keys, KvHeads, HeadDim],
        values: Tensor![Batch, Keys, KvHeads, ValueDim],
        rule: Attend<(Batch, Heads, Seq, Keys)>,
    ) -> Tensor![Batch, Seq, Heads, ValueDim] {
        Tensor::record(|trace| {
            let mut operands = trace.nodes([self.value, keys.value, values.value])?.to_vec();
            let [q, k] = [0, 1].map(|index| trace.shape(operands[index]));
            operands.extend(rule.operand(trace, [q[0], q[2], q[1], k[1]])?);
            trace.push(Op::Attention(rule.scoring), &operands)
        })
    }
}
