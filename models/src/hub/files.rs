//! Which of a repository's files a model needs.

use crate::tokenizer;

const CONFIGS: &[&str] = &[
    "config.json",
    "modules.json",
    "sentence_bert_config.json",
    "config_sentence_transformers.json",
    "1_Pooling/config.json",
];

/// The small files that go with safetensors, where a repository has them.
pub fn companions(lacks_tokenizer_json: bool) -> impl Iterator<Item = &'static str> {
    let [usual, stand_ins] = tokenizer::FILES;
    CONFIGS.iter().chain(usual).chain(if lacks_tokenizer_json { stand_ins } else { &[] }).copied()
}

/// One copy of the weights, and its companions.
pub fn choose<'a>(listing: &[&'a str], named: Option<&str>) -> Result<Vec<&'a str>, String> {
    let mut files = weights(listing, named)?;
    if !files[0].ends_with(".gguf") {
        let companions = companions(!listing.contains(&"tokenizer.json"));
        files.extend(companions.filter_map(|name| listing.iter().find(|&&file| file == name)));
    }
    Ok(files)
}

fn weights<'a>(listing: &[&'a str], named: Option<&str>) -> Result<Vec<&'a str>, String> {
    let matching = |is_wanted: &dyn Fn(&str) -> bool| -> Vec<&'a str> {
        listing.iter().copied().filter(|file| !file.contains('/') && is_wanted(file)).collect()
    };
    if let Some(named) = named {
        let found = Some(matching(&|file| file == named)).filter(|found| !found.is_empty());
        return found.ok_or_else(|| format!("it has no file `{named}`"));
    }
    for stem in ["model", "diffusion_pytorch_model"] {
        let whole = matching(&|file| file.strip_prefix(stem) == Some(".safetensors"));
        let index = matching(&|file| file.strip_prefix(stem) == Some(".safetensors.index.json"));
        if !whole.is_empty() {
            return Ok(whole);
        } else if !index.is_empty() {
            // Not `model.fp16-00001-of-00002.safetensors`, which is another copy.
            let is_shard = |rest: &str| rest.starts_with('-') && rest.ends_with(".safetensors");
            let shards = matching(&|file| file.strip_prefix(stem).is_some_and(is_shard));
            return Ok([index, shards].concat());
        }
    }
    for suffix in [".safetensors", ".gguf"] {
        match &matching(&|file| file.ends_with(suffix))[..] {
            [] => {}
            [file] => return Ok(vec![file]),
            files => return Err(format!("add `:FILE` to pick one of {}", files.join(", "))),
        }
    }
    Err("it has no .safetensors or .gguf file".into())
}
