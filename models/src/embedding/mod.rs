//! A vector for each text, as sentence-transformers computes it.

mod batches;
mod pooling;
mod recipe;

use crate::{
    Bert, Error, Result, Tokenizer,
    dims::{Heads, Positions},
    tokenizer::Definition,
};
use ggshape::prelude::*;
use recipe::Recipe;
use std::{iter, num::NonZero};
use tokenizers::{TruncationDirection, TruncationParams};

/// A BERT model with its tokenizer, and the truncation, pooling and normalising that its files ask for.
pub struct Embedder {
    model: Model<Bert>,
    runner: Runner<Bert>,
    tokenizer: Tokenizer,
    recipe: Recipe,
    positions: usize,
}

impl Embedder {
    /// Loads a folder that sentence-transformers or transformers saved.
    pub fn new(checkpoint: Checkpoint, options: Options) -> Result<Self> {
        let refuse = |problem: &str| Error::Embedder {
            model: checkpoint.name().into(),
            problem: problem.into(),
        };
        let folder = checkpoint.folder().filter(|_| checkpoint.format() == Format::Safetensors);
        let folder = folder.ok_or_else(|| refuse("it must be a BERT model in safetensors"))?;
        let blueprint = Blueprint::<Bert>::new(checkpoint.clone(), options)?;
        let (Some(_), Some(positions)) = (blueprint.size(Heads), blueprint.size(Positions)) else {
            return Err(refuse("it needs a config.json with `num_attention_heads`"));
        };
        let recipe = Recipe::read(folder).map_err(|why| refuse(&why.to_string()))?;
        let mut definition = Definition::of(&checkpoint)?;
        if recipe.lowers_case {
            definition.lower_case_first();
        }
        let (tokenizer, model) =
            (Tokenizer::new(definition, checkpoint.name())?, blueprint.load()?);
        Ok(Self { runner: model.runner(), model, tokenizer, recipe, positions })
    }

    /// The encoder, for its sizes or for the vectors of single tokens.
    pub fn model(&self) -> &Model<Bert> {
        &self.model
    }

    /// The most tokens of a text that count. The rest are cut off.
    pub fn max_tokens(&self) -> usize {
        self.recipe.max_tokens.map_or(self.positions, |most| most.min(self.positions))
    }

    /// The tokens that the model sees for a text.
    pub fn tokens(&self, text: &str) -> Result<Vec<u32>> {
        let Recipe { prompt, keeps_the_end, .. } = &self.recipe;
        let mut truncation = TruncationParams::new(self.max_tokens());
        if *keeps_the_end {
            truncation = truncation.with_direction(TruncationDirection::Left);
        }
        self.tokenizer.encode_truncated(&format!("{prompt}{text}"), truncation)
    }

    /// A vector for each text, in order. It does not depend on the other texts.
    pub fn embed(&mut self, texts: &[impl AsRef<str>]) -> Result<Vec<Vec<f32>>> {
        let tokens = texts.iter().map(|text| self.tokens(text.as_ref()));
        self.embed_tokens(&tokens.collect::<Result<Vec<_>>>()?)
    }

    /// [`Self::embed`] for any number of texts, of which it holds `at_once` at a time. A few hundred
    /// are enough to batch well. An error stands for all of the texts in hand.
    pub fn stream<E: From<Error>>(
        &mut self,
        texts: impl IntoIterator<Item = Result<String, E>>,
        at_once: NonZero<usize>,
    ) -> impl Iterator<Item = Result<Vec<f32>, E>> {
        let mut texts = texts.into_iter().fuse().peekable();
        let groups = iter::from_fn(move || {
            texts.peek()?;
            let group: Result<Vec<String>, E> = texts.by_ref().take(at_once.get()).collect();
            Some(group.and_then(|group| Ok(self.embed(&group)?)))
        });
        groups.flat_map(|vectors| match vectors {
            Ok(vectors) => vectors.into_iter().map(Ok).collect(),
            Err(error) => vec![Err(error)],
        })
    }

    /// [`Self::embed`] for texts that are tokens already. None is cut short.
    pub fn embed_tokens(&mut self, texts: &[Vec<u32>]) -> Result<Vec<Vec<f32>>> {
        let (lengths, limit): (Vec<usize>, _) =
            (texts.iter().map(Vec::len).collect(), self.positions);
        if let Some(&tokens) = lengths.iter().find(|length| !(1..=limit).contains(length)) {
            return Err(Error::TextLength { tokens, limit });
        }
        let mut vectors = vec![Vec::new(); texts.len()];
        for batch in batches::by_length(&lengths) {
            let sizes = [batch.len(), lengths[batch[0]]];
            let token = |[row, at]: [usize; 2]| texts[batch[row]].get(at).copied();
            let tokens = Array::from_fn(sizes, |place| token(place).unwrap_or(0))?;
            let is_real = Array::from_fn(sizes, |place| token(place).is_some().into())?;
            let hidden = self.runner.run((&tokens, &is_real))?;
            let [_, longest, width] = hidden.sizes();
            for (&text, padded) in batch.iter().zip(hidden.chunks(longest * width)) {
                let own = &padded[..lengths[text] * width];
                // Checked before pooling, as a maximum would pass over a NaN.
                if !own.iter().fold(true, |is_finite, value| is_finite & value.is_finite()) {
                    return Err(Error::NotFinite);
                }
                vectors[text] = self.recipe.finish(own, width);
            }
        }
        Ok(vectors)
    }
}
