//! Reads the tokenizer files that transformers saves beside a model.

use super::{
    definition::{Definition, Problem, ROLES, id},
    pre_tokenizers::PreTokenizer,
    sentencepiece,
    vocabulary::{Scheme, Vocabulary, added_token, kind},
    wordpiece,
};
use ggshape::{Config, read_json, read_text};
use serde_json::Value;
use std::{collections::BTreeMap, fs, path::Path};

/// What is read whenever it is there, and then what stands in for a missing `tokenizer.json`.
pub(crate) const FILES: [&[&str]; 2] = [
    &[
        "tokenizer.json",
        "tokenizer_config.json",
        "special_tokens_map.json",
        "generation_config.json",
        "chat_template.jinja",
    ],
    &["tokenizer.model", "vocab.json", "merges.txt", "vocab.txt"],
];

type Roles = BTreeMap<&'static str, String>;

pub fn read(folder: &Path, config: &Config) -> Result<Definition, Problem> {
    let existing = |name| Some(folder.join(name)).filter(|file| file.exists());
    let object = |name| -> Result<Value, Problem> {
        let json = existing(name).map(|file| read_json(&file)).transpose()?;
        match json {
            Some(json) if !json.is_object() => Err(format!("{name} must hold an object").into()),
            _ => Ok(json.unwrap_or_default()),
        }
    };
    let (settings, older) = (object("tokenizer_config.json")?, object("special_tokens_map.json")?);
    let spelling = |role| [&settings, &older].into_iter().find_map(|file| content(&file[role]));
    let mut roles: Roles =
        ROLES.iter().filter_map(|&(role, _)| Some((role, spelling(role)?.into()))).collect();

    let mut json = object("tokenizer.json")?;
    if json.is_null() {
        let mut describe =
            |vocabulary| with_roles(vocabulary, &mut roles, &settings, config).describe();
        json = match ["tokenizer.model", "merges.txt", "vocab.txt"].map(existing) {
            [Some(file), ..] => describe(sentencepiece::read(&fs::read(file)?)?)?,
            [_, Some(merges), _] => describe(byte_pairs(&merges, &settings, config)?)?,
            [.., Some(words)] => wordpiece::describe(&read_text(&words)?, spelling)?,
            [None, None, None] => {
                let wanted =
                    "tokenizer.json, tokenizer.model, vocab.json with merges.txt, or vocab.txt";
                return Err(format!("the folder has none; it needs {wanted}").into());
            }
        };
    }
    wordpiece::follow_settings(&mut json, &settings);
    add_tokens(&mut json, &settings);

    let ends = Some(object("generation_config.json")?["eos_token_id"].clone());
    let ends = ends.filter(|ends| !ends.is_null()).or(config.get("eos_token_id"));
    let ends = ends.map(|ends| ends.as_array().cloned().unwrap_or(vec![ends]));
    let read_id = |end| id(end).ok_or_else(|| format!("`eos_token_id` must hold ids, not {end}"));
    let template = existing("chat_template.jinja").map(|file| read_text(&file)).transpose()?;
    Ok(Definition {
        json,
        roles,
        end_tokens: ends.iter().flatten().map(read_id).collect::<Result<_, _>>()?,
        chat_template: template.or_else(|| default_template(&settings["chat_template"])),
    })
}

fn content(token: &Value) -> Option<&str> {
    token.as_str().or(token["content"].as_str())
}

/// There is one template, or a list of named ones.
fn default_template(templates: &Value) -> Option<String> {
    let named = templates.as_array().into_iter().flatten().find(|one| one["name"] == "default");
    named.map_or(templates, |named| &named["template"]).as_str().map(String::from)
}

fn byte_pairs(merges: &Path, settings: &Value, config: &Config) -> Result<Vocabulary, Problem> {
    let ids = serde_json::from_value(read_json(&merges.with_file_name("vocab.json"))?);
    let ids: BTreeMap<String, u32> = ids.map_err(|error| format!("vocab.json: {error}"))?;
    let by_id: BTreeMap<u32, String> = ids.into_iter().map(|(text, id)| (id, text)).collect();
    if !by_id.keys().copied().eq(0..by_id.len() as u32) {
        return Err("the ids in vocab.json must count up from 0".into());
    }
    // These two files do not say how text is cut into words. The tokenizer's class does.
    let family = settings.get("tokenizer_class").cloned().or(config.get("model_type"));
    let family = family.unwrap_or_default().as_str().unwrap_or_default().to_lowercase();
    let pre_tokenizer = PreTokenizer::named(match &family {
        name if name.starts_with("gpt2") => "gpt-2",
        name if name.starts_with("qwen") => "qwen2",
        name => return Err(format!("a `{name}` tokenizer needs its tokenizer.json").into()),
    })?;
    let merges = read_text(merges)?;
    let merges = merges.lines().filter(|line| !line.is_empty() && !line.starts_with("#version"));
    Ok(Vocabulary {
        kinds: vec![kind::NORMAL; by_id.len()],
        tokens: by_id.into_values().collect(),
        scheme: Scheme::Bytes {
            pre_tokenizer,
            merges: merges.map(String::from).collect(),
            composes: family.starts_with("qwen"),
        },
        start: None,
        end: None,
    })
}

/// Marks the special tokens, and those to put around a text. Only a `tokenizer.json` has that in it.
fn with_roles(
    mut vocabulary: Vocabulary,
    roles: &mut Roles,
    settings: &Value,
    config: &Config,
) -> Vocabulary {
    let mut mark = |role: &'static str| {
        let spelled = |text| vocabulary.tokens.iter().position(|token| token == text);
        let numbered = || Some(id(&config.get(&format!("{role}_id"))?)? as usize);
        let at = roles.get(role).map_or_else(numbered, spelled)?;
        roles.insert(role, vocabulary.tokens.get(at)?.clone());
        if vocabulary.kinds[at] == kind::NORMAL {
            vocabulary.kinds[at] = kind::CONTROL;
        }
        Some(at as u32)
    };
    let [start, end, ..] = ROLES.map(|(role, _)| mark(role));
    let is_sentencepiece = matches!(vocabulary.scheme, Scheme::SentencePiece { .. });
    let adds_start = settings["add_bos_token"].as_bool().unwrap_or(is_sentencepiece);
    vocabulary.start = start.filter(|_| adds_start);
    vocabulary.end = end.filter(|_| settings["add_eos_token"] == true);
    vocabulary
}

/// A fine-tune may list its new tokens in `tokenizer_config.json` alone.
fn add_tokens(json: &mut Value, settings: &Value) {
    let Some(added) = json["added_tokens"].as_array_mut() else { return };
    for (number, token) in settings["added_tokens_decoder"].as_object().into_iter().flatten() {
        if let (Ok(number), Some(text)) = (number.parse(), content(token))
            && !added.iter().any(|other| id(&other["id"]) == Some(number))
        {
            added.push(added_token(number, text, token["special"] == true));
        }
    }
    added.sort_by_key(|token| id(&token["id"]));
}
