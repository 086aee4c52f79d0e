//! Names for a checkpoint's sizes, and the `dims!` and `#[config]` that go with them.

use super::{
    layers::Kind,
    tree::{Field, Part, Size},
};
use ggshape::Checkpoint;
use serde_json::Value;
use std::collections::BTreeSet;

// The config keys that commonly hold each size.
const EMBED: &str = "hidden_size n_embd d_model dim {arch}.embedding_length";
const HIDDEN: &str =
    "intermediate_size n_inner d_ff hidden_dim ffn_dim encoder_ffn_dim {arch}.feed_forward_length";
const HEADS: &str = "num_attention_heads n_head n_heads num_heads encoder_attention_heads {arch}.attention.head_count";
const KV_HEADS: &str = "num_key_value_heads {arch}.attention.head_count_kv";
const HEAD_DIM: &str = "head_dim d_kv {arch}.attention.key_length";
const POSITIONS: &str =
    "max_position_embeddings n_positions max_target_positions {arch}.context_length";
const EPSILON: &str = "rms_norm_eps layer_norm_eps layer_norm_epsilon norm_eps \
    {arch}.attention.layer_norm_rms_epsilon {arch}.attention.layer_norm_epsilon";

/// Every dim that may be declared, in order.
pub const DIMS: &str = "Batch Seq Vocab Positions Classes Layers Heads KvHeads HeadDim Embed Hidden \
    Groups Channels Height Width Depth";

pub struct Sizes<'a> {
    checkpoint: &'a Checkpoint,
    /// The first of a size is its name.
    widths: Vec<(Size, &'static str)>,
    rows: [(Size, &'static str); 2],
    scores: [(Size, &'static str); 2],
    layers: Size,
    is_embed_split: bool,
    /// Whether blocks differ in their channels, which are then `dyn` everywhere.
    has_levels: bool,
    has_rms_norm: bool,
    used: BTreeSet<&'static str>,
}

impl<'a> Sizes<'a> {
    pub fn new(checkpoint: &'a Checkpoint, fields: &[Field]) -> Self {
        let mut parts = Vec::new();
        fields.iter().for_each(|field| list_parts(&field.part, &mut parts));
        let tables = parts.iter().filter_map(|part| match part {
            Part::Layer(Kind::Embedding, sizes) => Some((sizes[0], sizes[1])),
            _ => None,
        });
        let (rows, width) = tables.max().unwrap_or_default();
        let counts = parts.iter().filter_map(|part| match part {
            Part::Repeat { first: 0, end, .. } => *end,
            _ => None,
        });

        let size = |keys| whole_number(checkpoint, keys).map(|(_, size)| size);
        let times = |a: Size, b: Size| a?.checked_mul(b?);
        let (embed, heads) = (size(EMBED).or(width), size(HEADS));
        let head_dim = size(HEAD_DIM).or_else(|| Some(embed? / heads?));
        let vocab = size("vocab_size").or(rows);
        let widths = vec![
            (embed, "Embed"),
            (size(HIDDEN).or(times(Some(4), embed)), "Hidden"),
            (times(heads, head_dim), "Heads * HeadDim"),
            (times(size(KV_HEADS), head_dim), "KvHeads * HeadDim"),
            (times(Some(3), embed), "3 * Embed"),
        ];
        let varies =
            |part: &&Part| matches!(part, Part::Layer(Kind::Conv { .. }, s) if s.contains(&None));
        Self {
            checkpoint,
            widths,
            rows: [(vocab, "Vocab"), (size(POSITIONS), "Positions")],
            scores: [(vocab, "Vocab"), (size("num_classes"), "Classes")],
            layers: counts.max(),
            is_embed_split: embed.is_some() && times(heads, head_dim) == embed,
            has_levels: parts.iter().any(varies),
            has_rms_norm: parts.iter().any(|part| matches!(part, Part::Layer(Kind::RmsNorm, _))),
            used: BTreeSet::from(["Batch"]),
        }
    }

    /// The dim for a layer's inputs or outputs.
    pub fn width(&mut self, size: Size) -> String {
        /// Up to this many are an image's own, or its latents'.
        const FEW_CHANNELS: usize = 4;
        let Some(number) = size else { return self.take("Channels") };
        match self.widths.iter().find(|(known, _)| *known == size) {
            Some(&(_, name)) => self.take(name),
            None if self.has_levels && number > FEW_CHANNELS => self.take("Channels"),
            None => number.to_string(),
        }
    }

    /// The dim for a linear layer's outputs.
    pub fn outputs(&mut self, size: Size) -> String {
        let is_width = size.is_none() || self.widths.iter().any(|(known, _)| *known == size);
        match self.scores.iter().find(|(known, _)| *known == size && !is_width) {
            Some(&(_, name)) => self.take(name),
            None => self.width(size),
        }
    }

    /// The dim for an embedding's rows.
    pub fn rows(&mut self, size: Size) -> String {
        match (size, self.rows.iter().find(|(known, _)| *known == size)) {
            (None, _) => self.take("Channels"),
            (_, Some(&(_, name))) => self.take(name),
            (Some(number), None) => number.to_string(),
        }
    }

    /// The dim for the blocks of a whole list.
    pub fn count(&mut self, size: Size) -> String {
        match size {
            None => self.take("Depth"),
            Some(_) if self.has_levels => self.take("Depth"),
            Some(_) if size == self.layers => self.take("Layers"),
            Some(number) => number.to_string(),
        }
    }

    /// Notes that the dims in an expression need declaring.
    pub fn take(&mut self, expression: &'static str) -> String {
        self.used.extend(expression.split(' '));
        if self.used.contains("Embed") {
            self.used.insert("Seq");
            self.used.extend(["Heads", "HeadDim"].iter().filter(|_| self.is_embed_split));
        }
        expression.into()
    }

    pub fn dims(&self) -> Vec<String> {
        let declare = |name: &str| match name {
            "Embed" if self.is_embed_split => "Embed = Heads * HeadDim".into(),
            "Channels" | "Height" | "Width" | "Depth" => format!("dyn {name}"),
            _ => name.into(),
        };
        DIMS.split_whitespace().filter(|name| self.used.contains(name)).map(declare).collect()
    }

    /// What the weights' shapes do not tell. The defaults serve where the file has no config beside it.
    pub fn config(&self) -> Vec<String> {
        let counts = [("Heads", HEADS), ("KvHeads", KV_HEADS), ("Groups", "norm_num_groups")];
        let counts = counts.into_iter().filter(|(name, _)| self.used.contains(name));
        let counts = counts.map(|(name, keys)| match whole_number(self.checkpoint, keys) {
            Some((key, count)) => format!("{name} = {key:?} | {count},"),
            None => {
                format!("// The file does not tell this count. Fill it in, as in `{name} = 8,`.")
            }
        });
        let epsilon = look_up(self.checkpoint, EPSILON).and_then(|(key, value)| {
            let value = Some(value.as_f64()? as f32).filter(|value| (0.0..1.0).contains(value))?;
            Some(format!("NormEps = {key:?} | {value:e},"))
        });
        let guess = "NormEps = 1e-6, // A guess: the config has none.";
        counts.chain(epsilon.or(self.has_rms_norm.then(|| guess.into()))).collect()
    }
}

fn list_parts<'a>(part: &'a Part, found: &mut Vec<&'a Part>) {
    found.push(part);
    match part {
        Part::Group(fields) => fields.iter().for_each(|field| list_parts(&field.part, found)),
        Part::Repeat { block, .. } => list_parts(block, found),
        Part::Layer(..) | Part::Unusable => {}
    }
}

/// The first of the keys that the config has, and its value.
fn look_up(checkpoint: &Checkpoint, keys: &'static str) -> Option<(&'static str, Value)> {
    let config = checkpoint.config();
    let architecture = config.get("general.architecture").unwrap_or_default();
    let spelled = |key: &str| key.replace("{arch}", architecture.as_str().unwrap_or_default());
    keys.split_whitespace().find_map(|key| Some((key, config.get(&spelled(key))?)))
}

/// It is small enough for a literal of any type.
fn whole_number(checkpoint: &Checkpoint, keys: &'static str) -> Option<(&'static str, usize)> {
    let (key, value) = look_up(checkpoint, keys)?;
    Some((key, value.as_u64().filter(|size| (1..1 << 31).contains(size))? as usize))
}
