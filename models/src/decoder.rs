//! Whichever language model a checkpoint holds.

use crate::{
    Gpt2, Llama,
    dims::{Seq, Vocab},
};
use ggshape::{Module, Scope, Setting, prelude::*};
use serde::Deserialize;

/// A language model of any supported family, chosen by the checkpoint's config.
#[non_exhaustive]
pub enum Decoder {
    /// Llama, Mistral, Qwen2 or Qwen3.
    Llama(Llama),
    /// GPT-2.
    Gpt2(Gpt2),
}

#[derive(Clone, Default, Deserialize)]
#[serde(rename_all = "lowercase")]
enum Architecture {
    #[default]
    Llama,
    Mistral,
    Qwen2,
    Qwen3,
    Gpt2,
}

impl Setting for Architecture {}

impl Module for Decoder {
    fn load(scope: Scope<'_>) -> Self {
        let keys = ["model_type", "general.architecture"];
        let scope = scope.configure::<Architecture, _>(&keys, None);
        match scope.setting() {
            Some(Architecture::Gpt2) => Self::Gpt2(scope.load()),
            _ => Self::Llama(scope.load()),
        }
    }
}

impl Decoder {
    /// Takes in the tokens, and scores what follows each of them.
    pub fn all_logits(&self, tokens: Tensor![Seq; Below<Vocab>]) -> Tensor![Seq, Vocab] {
        match self {
            Self::Llama(model) => model.all_logits(tokens),
            Self::Gpt2(model) => model.all_logits(tokens),
        }
    }
}

/// Takes in the tokens, and scores what follows the last.
impl Forward for Decoder {
    type Input = Tensor![Seq; Below<Vocab>];
    type Output = Tensor![Vocab];

    fn forward(&self, tokens: Self::Input) -> Self::Output {
        match self {
            Self::Llama(model) => model.forward(tokens),
            Self::Gpt2(model) => model.forward(tokens),
        }
    }
}
