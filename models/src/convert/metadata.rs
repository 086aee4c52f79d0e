//! Restates a `config.json` as GGUF metadata.

use super::families::{Family, Size};
use ggshape::{Checkpoint, Config, GgufWriter};

pub struct Sizes {
    pub vocab: usize,
    pub context: usize,
    pub layers: usize,
    pub head_dim: usize,
    embed: usize,
    hidden: usize,
    heads: usize,
    kv_heads: usize,
}

/// The positive number at the first of these keys that is there, or else the default.
pub fn number(config: &Config, keys: &[&str], default: Option<f64>) -> Result<f64, String> {
    let Some((key, value)) = keys.iter().find_map(|key| Some((key, config.get(key)?))) else {
        return default.ok_or_else(|| format!("its config.json has no `{}`", keys[0]));
    };
    let number = value.as_f64().filter(|&number| number > 0.0 && number <= u32::MAX.into());
    number.ok_or_else(|| format!("`{key}` must be a positive number, not {value}"))
}

impl Sizes {
    pub fn of(config: &Config, family: &Family) -> Result<Self, String> {
        let size = |keys: &[&str], default: Option<usize>| {
            let size = number(config, keys, default.map(|size| size as f64))?;
            let whole = (size.fract() == 0.0).then_some(size as usize);
            whole.ok_or_else(|| format!("`{}` must be a whole number, not {size}", keys[0]))
        };
        let embed = size(&["hidden_size", "n_embd"], None)?;
        let heads = size(&["num_attention_heads", "n_head"], None)?;
        let usual_hidden = (!family.is_rotary()).then_some(4 * embed);
        let sizes = Self {
            vocab: size(&["vocab_size"], None)?,
            context: size(&["max_position_embeddings", "n_positions", "n_ctx"], None)?,
            layers: size(&["num_hidden_layers", "n_layer"], None)?,
            head_dim: size(&["head_dim"], Some(embed / heads))?,
            embed,
            hidden: size(&["intermediate_size", "n_inner"], usual_hidden)?,
            heads,
            kv_heads: size(&["num_key_value_heads"], Some(heads))?,
        };
        let Self { head_dim, kv_heads, .. } = sizes;
        let fits = if family.is_rotary() { head_dim % 2 == 0 } else { head_dim * heads == embed };
        if head_dim == 0 || !fits || heads % kv_heads != 0 {
            return Err(format!(
                "{heads} heads of {head_dim} over {kv_heads} key heads cannot work"
            ));
        }
        Ok(sizes)
    }

    pub fn get(&self, size: Size) -> usize {
        match size {
            Size::Vocab => self.vocab,
            Size::Context => self.context,
            Size::Embed => self.embed,
            Size::Hidden => self.hidden,
            Size::HeadDim => self.head_dim,
            Size::Queries => self.heads * self.head_dim,
            Size::Keys => self.kv_heads * self.head_dim,
            Size::QueriesKeysValues => 3 * self.embed,
        }
    }
}

pub fn describe(
    checkpoint: &Checkpoint,
    family: &Family,
    sizes: &Sizes,
    file: &mut GgufWriter,
) -> Result<(), String> {
    let config = checkpoint.config();
    for (key, allowed) in family.fixed {
        if let Some(value) = config.get(key).filter(|value| !allowed.contains(&&*value.to_string()))
        {
            return Err(format!("its `{key}` is {value}, and GGUF can only say {}", allowed[0]));
        }
    }
    file.set("general.architecture", family.architecture);
    file.set("general.type", "model");

    let mut counts = vec![
        ("block_count", sizes.layers),
        ("context_length", sizes.context),
        ("embedding_length", sizes.embed),
        ("feed_forward_length", sizes.hidden),
        ("attention.head_count", sizes.heads),
    ];
    let (name, key, usual) = if family.is_rotary() {
        counts.push(("attention.head_count_kv", sizes.kv_heads));
        counts.extend(
            ["attention.key_length", "attention.value_length"].map(|key| (key, sizes.head_dim)),
        );
        ("attention.layer_norm_rms_epsilon", "rms_norm_eps", 1e-6)
    } else {
        ("attention.layer_norm_epsilon", "layer_norm_epsilon", 1e-5)
    };
    file.set(&family.key(name), number(config, &[key], Some(usual))? as f32);
    if family.architecture == "llama" {
        counts.extend([("vocab_size", sizes.vocab), ("rope.dimension_count", sizes.head_dim)]);
    }
    // To transformers, a null window is none, and a missing one is Mistral 7B's.
    let key = "sliding_window";
    let is_null = config.get(key).is_none() && config.keys().any(|other| other == key);
    if family.name == "mistral" && !is_null {
        counts.push(("attention.sliding_window", number(config, &[key], Some(4096.0))? as usize));
    }
    counts.into_iter().for_each(|(name, count)| file.set(&family.key(name), count as u32));
    Ok(())
}
