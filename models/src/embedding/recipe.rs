//! What sentence-transformers' files say to do before and after the encoder.

use super::pooling::{Pooling, normalise};
use ggshape::read_json;
use serde::Deserialize;
use serde_json::Value;
use std::path::Path;

/// Why the files cannot be followed. The caller adds whose they are.
type Problem = Box<dyn std::error::Error>;

pub struct Recipe {
    /// What goes before every text.
    pub prompt: String,
    pub lowers_case: bool,
    /// The most tokens of a text that count, special ones included.
    pub max_tokens: Option<usize>,
    pub keeps_the_end: bool,
    poolings: Vec<Pooling>,
    normalises: bool,
    /// The most values of a vector that are kept.
    max_width: Option<usize>,
}

#[derive(Deserialize)]
struct Step {
    #[serde(rename = "type")]
    class: String,
    path: String,
}

impl Recipe {
    /// A folder with no `modules.json` gets the mean of its tokens' vectors.
    pub fn read(folder: &Path) -> Result<Self, Problem> {
        let optional = |name| {
            let file = Some(folder.join(name)).filter(|file| file.exists());
            file.map(|file| read_json(&file)).transpose().map(Option::unwrap_or_default)
        };
        let (steps, tokenizer) = (optional("modules.json")?, optional("tokenizer_config.json")?);
        let (mut encoder, mut pooling, mut model, mut normalises) = Default::default();
        if !steps.is_null() {
            (pooling, normalises) = read_steps(folder, &steps)?;
            encoder = optional("sentence_bert_config.json")?;
            model = optional("config_sentence_transformers.json")?;
        }
        check_encoder(&encoder)?;
        let prompt = default_prompt(&model)?;
        let poolings = Pooling::all_in(&pooling).map_err(|why| format!("its pooling: {why}"))?;
        if !prompt.is_empty() && pooling["include_prompt"] == false {
            return Err("pooling that leaves out the default prompt is not supported".into());
        }
        let max_tokens = count(&encoder, "max_seq_length")?;
        Ok(Self {
            prompt,
            lowers_case: encoder["do_lower_case"] == true,
            max_tokens: max_tokens.or(count(&tokenizer, "model_max_length")?),
            keeps_the_end: tokenizer["truncation_side"] == "left",
            poolings,
            normalises,
            max_width: count(&model, "truncate_dim")?,
        })
    }

    /// A text's vector, from the `width` values of each of its tokens.
    pub fn finish(&self, tokens: &[f32], width: usize) -> Vec<f32> {
        let pooled = self.poolings.iter().flat_map(|pooling| pooling.apply(tokens, width));
        let mut vector: Vec<f32> = pooled.collect();
        if self.normalises {
            normalise(&mut vector);
        }
        vector.truncate(self.max_width.unwrap_or(usize::MAX));
        vector
    }
}

/// The pooling module's config, and whether the vectors are normalised.
fn read_steps(folder: &Path, steps: &Value) -> Result<(Value, bool), Problem> {
    let steps = Vec::<Step>::deserialize(steps).map_err(|why| format!("modules.json: {why}"))?;
    // The package has moved its classes between versions. Another package's are other code.
    let classes = steps.iter().map(|Step { class, .. }| match class.rsplit_once('.') {
        Some((package, name)) if package.starts_with("sentence_transformers.") => name,
        _ => class,
    });
    let classes: Vec<&str> = classes.collect();
    if !matches!(classes[..], ["Transformer", "Pooling"] | ["Transformer", "Pooling", "Normalize"])
    {
        let supported = "only Transformer, Pooling and then perhaps Normalize are supported";
        return Err(format!("modules.json lists {classes:?}, and {supported}").into());
    }
    Ok((read_json(&folder.join(&steps[1].path).join("config.json"))?, steps.len() == 3))
}

fn check_encoder(config: &Value) -> Result<(), Problem> {
    let usual =
        [("transformer_task", "feature-extraction"), ("module_output_name", "token_embeddings")];
    let mut unusual =
        usual.iter().filter(|(key, usual)| config.get(key).is_some_and(|own| own != usual));
    let has_own_steps = config["processing_kwargs"].as_object().is_some_and(|own| !own.is_empty());
    match unusual.next().map(|&(key, _)| key).or(has_own_steps.then_some("processing_kwargs")) {
        Some(key) => Err(format!("`{key}` is {}, which is not supported", config[key]).into()),
        None => Ok(()),
    }
}

fn default_prompt(config: &Value) -> Result<String, Problem> {
    let Some(name) = config["default_prompt_name"].as_str() else { return Ok(String::new()) };
    let prompt = config["prompts"][name].as_str();
    Ok(prompt
        .ok_or_else(|| format!("its default prompt, `{name}`, is not among its prompts"))?
        .into())
}

/// transformers writes 1e30 for no limit, which saturates.
fn count(config: &Value, key: &str) -> Result<Option<usize>, Problem> {
    match config[key].as_f64() {
        Some(count) if count >= 1.0 && count.fract() == 0.0 => Ok(Some(count as usize)),
        None if config[key].is_null() => Ok(None),
        _ => Err(format!("`{key}` must be a whole number above 0, not {}", config[key]).into()),
    }
}
