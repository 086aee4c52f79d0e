//! Tells a kind of layer by the names and shapes of its tensors.

use super::tree::{Branch, is_usable};
use ggshape::{Checkpoint, Format};

#[derive(Clone, PartialEq)]
pub enum Kind {
    Param,
    Linear { is_transposed: bool },
    Embedding,
    Conv { window: Vec<usize>, is_transposed: bool },
    LayerNorm,
    GroupNorm,
    RmsNorm,
    BatchNorm,
    MultiheadAttention,
}

pub struct Recogniser {
    /// Whether matrices are `[In, Out]`, as GPT-2's are. A square one cannot tell.
    has_transposed: bool,
    has_group_norms: bool,
}

impl Recogniser {
    pub fn new(checkpoint: &Checkpoint) -> Self {
        let tensors = checkpoint.tensors();
        let is_transposed = |name: &String| {
            let bias = tensors.get(&format!("{}bias", name.strip_suffix("weight")?))?;
            let &[rows, columns] = &tensors[name].shape[..] else { return None };
            Some(rows != columns && bias.shape == [columns])
        };
        Self {
            has_transposed: checkpoint.format() == Format::Safetensors
                && tensors.keys().any(|name| is_transposed(name) == Some(true)),
            has_group_norms: checkpoint.config().get("norm_num_groups").is_some(),
        }
    }

    /// The layer that takes just these tensors, and the sizes in its type.
    pub fn layer(&self, branch: &Branch, path: &str) -> Option<(Kind, Vec<usize>)> {
        let mut tensors = Vec::new();
        if !list_tensors(branch, "", &mut tensors) {
            return None;
        }
        let (names, shapes): (Vec<&str>, Vec<&[usize]>) =
            tensors.iter().map(|(name, shape)| (&**name, *shape)).unzip();
        let is_called = |words: &[&str]| {
            let name = path.rsplit('.').find(|part| part.parse::<usize>().is_err());
            let name = name.unwrap_or_default().to_lowercase();
            words.iter().any(|word| name.contains(word))
        };
        let has_counter = branch.branches.contains_key(COUNTER);

        Some(match (&names[..], &shapes[..]) {
            (
                ["running_mean", "running_var"] | ["bias", "running_mean", "running_var", "weight"],
                &[&[width], ..],
            ) if shapes.iter().all(|shape| *shape == [width]) => (Kind::BatchNorm, vec![width]),
            _ if has_counter => return None,
            (
                ["in_proj_bias", "in_proj_weight", "out_proj.bias", "out_proj.weight"],
                &[&[all], &[rows, width], bias, out],
            ) if all == rows
                && width.checked_mul(3) == Some(rows)
                && bias == [width]
                && out == [width; 2] =>
            {
                (Kind::MultiheadAttention, vec![width])
            }
            (["bias", "weight"] | ["beta", "gamma"], &[&[bias], &[width]]) if bias == width => {
                let is_grouped = self.has_group_norms && !path.contains("transformer_blocks");
                (if is_grouped { Kind::GroupNorm } else { Kind::LayerNorm }, vec![width])
            }
            (["weight"], &[&[width]]) if is_called(&["norm", "ln"]) => (Kind::RmsNorm, vec![width]),
            (["weight"], &[&[rows, width]]) if is_called(TABLES) => {
                (Kind::Embedding, vec![rows, width])
            }
            (["weight"], &[weight]) => return self.product(weight, None),
            (["bias", "weight"], &[&[bias], weight]) => return self.product(weight, Some(bias)),
            _ => return None,
        })
    }

    /// A linear layer or a convolution. Its bias tells which axis is the output.
    fn product(&self, weight: &[usize], bias: Option<usize>) -> Option<(Kind, Vec<usize>)> {
        let &[rows, columns, ref window @ ..] = weight else { return None };
        let is_transposed = bias == Some(columns)
            && if window.is_empty() { self.has_transposed } else { rows != columns };
        let [inputs, outputs] = if is_transposed { [rows, columns] } else { [columns, rows] };
        let kind = match window.len() {
            0 => Kind::Linear { is_transposed },
            1 | 2 => Kind::Conv { window: window.into(), is_transposed },
            _ => return None,
        };
        bias.is_none_or(|bias| bias == outputs).then(|| (kind, vec![inputs, outputs]))
    }
}

/// Words in the names of embeddings.
const TABLES: &[&str] = &["emb", "wte", "wpe", "shared", "token_types", "relative_attention_bias"];

/// A batch norm's count of its training steps, which it ignores.
const COUNTER: &str = "num_batches_tracked";

/// Adds the tensors below a branch, in order. It gives up at any that no layer could have.
fn list_tensors<'a>(
    branch: &Branch<'a>,
    path: &str,
    found: &mut Vec<(String, &'a [usize])>,
) -> bool {
    const MOST: usize = 4;
    if let Some(tensor) = branch.tensor {
        found.push((path.into(), &tensor.shape));
        return is_usable(tensor) && branch.branches.is_empty() && found.len() <= MOST;
    }
    let separator = if path.is_empty() { "" } else { "." };
    let mut inner =
        branch.branches.iter().filter(|(name, _)| !path.is_empty() || **name != COUNTER);
    inner.all(|(name, inner)| list_tensors(inner, &format!("{path}{separator}{name}"), found))
}
