//! Restates a folder's tokenizer as GGUF metadata.

use super::{
    Definition, Tokenizer,
    definition::{Problem, ROLES, id},
    failure,
    pre_tokenizers::PreTokenizer,
    vocabulary::{SPACE, Scheme, Vocabulary, kind},
};
use crate::Result;
use ggshape::{Checkpoint, GgufWriter};
use serde_json::Value;
use std::collections::{BTreeMap, HashMap};

/// `size` is the model's count of tokens, which may be more than the tokenizer's.
pub(crate) fn export(checkpoint: &Checkpoint, size: usize, file: &mut GgufWriter) -> Result<()> {
    let mut definition = Definition::of(checkpoint)?;
    let tokenizer = Tokenizer::new(definition.clone(), checkpoint.name())?;
    let vocabulary = vocabulary(&definition, &tokenizer, size);
    let vocabulary = vocabulary.map_err(|why| failure(checkpoint.name(), why))?;

    let key = |name: &str| format!("tokenizer.ggml.{name}");
    match &vocabulary.scheme {
        Scheme::Bytes { pre_tokenizer, merges, composes } => {
            file.set(&key("model"), "gpt2");
            file.set(&key("pre"), pre_tokenizer.names[0]);
            file.set(&key("merges"), &merges[..]);
            file.set(&key("normalizer.nfc"), *composes);
            file.set(&key("clean_spaces"), false);
        }
        Scheme::SentencePiece { scores, adds_space, metaspace } => {
            file.set(&key("model"), "llama");
            file.set(&key("pre"), "default");
            file.set(&key("scores"), &scores[..]);
            file.set(&key("add_space_prefix"), *adds_space);
            if let Some(scheme) = metaspace {
                file.set(&key("metaspace.prepend_scheme"), &**scheme);
            }
        }
    }
    file.set(&key("tokens"), &vocabulary.tokens[..]);
    file.set(&key("token_type"), &vocabulary.kinds[..]);
    file.set(&key("add_bos_token"), vocabulary.start.is_some());
    file.set(&key("add_eos_token"), vocabulary.end.is_some());

    let mut roles = BTreeMap::new();
    for (name, role) in ROLES {
        let spelled = match definition.roles.get(name) {
            Some(text) => tokenizer.for_text(text)?.token_to_id(text),
            None => None,
        };
        let numbered = || id(&checkpoint.config().get(&format!("{name}_id"))?);
        roles.extend(spelled.or_else(numbered).map(|token| (role, token)));
    }
    roles.extend(vocabulary.start.map(|token| ("bos", token)));
    roles.extend(vocabulary.end.map(|token| ("eos", token)));
    // GGUF has room for three end tokens.
    let free: Vec<_> =
        ["eos", "eot", "eom"].into_iter().filter(|r| !roles.contains_key(r)).collect();
    definition.end_tokens.retain(|token| roles.get("eos") != Some(token));
    roles.extend(free.into_iter().zip(definition.end_tokens));
    for (role, token) in roles.into_iter().filter(|&(_, token)| (token as usize) < size) {
        file.set(&key(&format!("{role}_token_id")), token);
    }
    if let Some(template) = definition.chat_template {
        file.set("tokenizer.chat_template", template);
    }
    Ok(())
}

fn vocabulary(
    definition: &Definition,
    tokenizer: &Tokenizer,
    size: usize,
) -> Result<Vocabulary, Problem> {
    let model = &definition.json["model"];
    let ids = model["vocab"].as_object().filter(|_| model["merges"].is_array());
    let ids = ids.ok_or("GGUF can hold it only if it is a BPE model")?;
    let mut tokens: Vec<String> = (0..size).map(|id| format!("[PAD{id}]")).collect();
    let mut kinds = vec![kind::UNUSED; size];
    let mut place = |number: &Value, text: &str, kind| -> Result<(), String> {
        let at = id(number).map(|at| at as usize).filter(|&at| at < size);
        let at = at.ok_or_else(|| format!("it has a token {number}, but the model has {size}"))?;
        (tokens[at], kinds[at]) = (text.into(), kind);
        Ok(())
    };

    let has_bytes = model["byte_fallback"] == true;
    for (text, number) in ids {
        let is_byte = has_bytes && text.len() == 6 && text.starts_with("<0x");
        place(number, text, if is_byte { kind::BYTE } else { kind::NORMAL })?;
    }
    for token in definition.json["added_tokens"].as_array().into_iter().flatten() {
        let text = token["content"].as_str().unwrap_or_default();
        let looks_special = text.starts_with("<|") && text.ends_with("|>");
        let kind = match token["special"] == true || looks_special {
            true if has_bytes && model["unk_token"] == text => kind::UNKNOWN,
            true => kind::CONTROL,
            false => kind::USER_DEFINED,
        };
        place(&token["id"], text, kind)?;
    }

    // What goes around a text is easier to see than to read out of a post-processor.
    let (bare, whole) = (tokenizer.encode_bare("a")?, tokenizer.encode("a")?);
    let at = (0..whole.len()).find(|&at| whole[at..].starts_with(&bare)).unwrap_or(whole.len());
    let (before, after) = (&whole[..at], whole.get(at + bare.len()..).unwrap_or_default());
    if before.len() > 1 || after.len() > 1 {
        return Err("GGUF cannot put more than one token before or after a text".into());
    }
    let scheme = scheme(&definition.json, &tokens)?;
    Ok(Vocabulary {
        tokens,
        kinds,
        scheme,
        start: before.first().copied(),
        end: after.first().copied(),
    })
}

fn scheme(json: &Value, tokens: &[String]) -> Result<Scheme, Problem> {
    let model = &json["model"];
    let merges = model["merges"].as_array().into_iter().flatten().filter_map(|merge| {
        let pair = || Some((merge[0].as_str()?, merge[1].as_str()?));
        merge.as_str().map_or_else(pair, |merge| merge.split_once(' '))
    });
    let normalizers = steps(&json["normalizer"], "normalizers");
    let cuts = steps(&json["pre_tokenizer"], "pretokenizers");
    let unnamed = || {
        let (normalizer, cuts) = (&json["normalizer"], &json["pre_tokenizer"]);
        format!("GGUF has no name for the pre-tokenizer {cuts} with the normalizer {normalizer}")
    };

    if cuts.iter().any(|step| step["type"] == "ByteLevel") {
        let whole_words = model["ignore_merges"] == true;
        let pre_tokenizer = PreTokenizer::matching(&cuts, whole_words)
            .filter(|_| normalizers.iter().all(|step| step["type"] == "NFC"))
            .ok_or_else(unnamed)?;
        let merges = merges.map(|(left, right)| format!("{left} {right}")).collect();
        return Ok(Scheme::Bytes { pre_tokenizer, merges, composes: !normalizers.is_empty() });
    }

    let all = || normalizers.iter().chain(&cuts);
    let spells_spaces = |step: &&Value| {
        ["prepend", "content", "replacement"].iter().any(|field| step[field] == SPACE)
    };
    if model["byte_fallback"] != true || all().count() == 0 || !all().all(spells_spaces) {
        return Err(unnamed().into());
    }
    let adds_space = all().any(|step| {
        let is_never = step["prepend_scheme"] == "never" || step["add_prefix_space"] == false;
        step["type"] == "Prepend" || (step["type"] == "Metaspace" && !is_never)
    });
    // The earlier the merge that makes a token, the higher its score.
    let mut ranks = HashMap::new();
    for (rank, (left, right)) in merges.enumerate() {
        ranks.entry([left, right].concat()).or_insert(rank as f32);
    }
    let scores = tokens.iter().map(|token| ranks.get(token).map_or(-1e9, |rank| -rank)).collect();
    let metaspace = cuts.iter().find_map(|step| step["prepend_scheme"].as_str()).map(String::from);
    Ok(Scheme::SentencePiece { scores, adds_space, metaspace })
}

/// A component is absent, one step, or a sequence of components.
fn steps<'a>(component: &'a Value, list: &str) -> Vec<&'a Value> {
    match component[list].as_array() {
        Some(inner) => inner.iter().flat_map(|step| steps(step, list)).collect(),
        None => Vec::from_iter(component.is_object().then_some(component)),
    }
}
