//! The ways of cutting text into words before byte-level BPE, by their names in GGUF.

use serde_json::{Value, json};

const DIGIT: &str = r"\p{N}";
const GPT_2: &str = r"'s|'t|'re|'ve|'m|'ll|'d| ?\p{L}+| ?\p{N}+| ?[^\s\p{L}\p{N}]+|\s+(?!\S)|\s+";
const LLAMA_3: &str = r"(?i:'s|'t|'re|'ve|'m|'ll|'d)|[^\r\n\p{L}\p{N}]?\p{L}+|\p{N}{1,3}| ?[^\s\p{L}\p{N}]+[\r\n]*|\s*[\r\n]+|\s+(?!\S)|\s+";
const QWEN_2: &str = r"(?i:'s|'t|'re|'ve|'m|'ll|'d)|[^\r\n\p{L}\p{N}]?\p{L}+|\p{N}| ?[^\s\p{L}\p{N}]+[\r\n]*|\s*[\r\n]+|\s+(?!\S)|\s+";
const QWEN_3_5: &str = r"(?i:'s|'t|'re|'ve|'m|'ll|'d)|[^\r\n\p{L}\p{N}]?[\p{L}\p{M}]+|\p{N}| ?[^\s\p{L}\p{M}\p{N}]+[\r\n]*|\s*[\r\n]+|\s+(?!\S)|\s+";
const TEKKEN: &str = r"[^\r\n\p{L}\p{N}]?[\p{Lu}\p{Lt}\p{Lm}\p{Lo}\p{M}]*[\p{Ll}\p{Lm}\p{Lo}\p{M}]+|[^\r\n\p{L}\p{N}]?[\p{Lu}\p{Lt}\p{Lm}\p{Lo}\p{M}]+[\p{Ll}\p{Lm}\p{Lo}\p{M}]*|\p{N}| ?[^\s\p{L}\p{N}]+[\r\n/]*|\s*[\r\n]+|\s+(?!\S)|\s+";
const GPT_4O: &str = r"[^\r\n\p{L}\p{N}]?[\p{Lu}\p{Lt}\p{Lm}\p{Lo}\p{M}]*[\p{Ll}\p{Lm}\p{Lo}\p{M}]+(?i:'s|'t|'re|'ve|'m|'ll|'d)?|[^\r\n\p{L}\p{N}]?[\p{Lu}\p{Lt}\p{Lm}\p{Lo}\p{M}]+[\p{Ll}\p{Lm}\p{Lo}\p{M}]*(?i:'s|'t|'re|'ve|'m|'ll|'d)?|\p{N}{1,3}| ?[^\s\p{L}\p{N}]+[\r\n/]*|\s*[\r\n]+|\s+(?!\S)|\s+";
const DEEPSEEK_CODER: &[&str] = &[
    "[\r\n]",
    r"\s?\p{L}+",
    r"\s?\p{P}+",
    "[\u{4e00}-\u{9fa5}\u{800}-\u{4e00}\u{ac00}-\u{d7ff}]+",
    DIGIT,
];

pub struct PreTokenizer {
    /// A conversion writes the first.
    pub names: &'static [&'static str],
    /// Each cuts the pieces that the one before left.
    patterns: &'static [&'static str],
    /// A word that is in the vocabulary is taken whole, whatever the merges would make of it.
    pub takes_whole_words: bool,
    /// Texts get a start token, unless the metadata says otherwise.
    pub adds_start: bool,
}

const fn row(names: &'static [&str], patterns: &'static [&str]) -> PreTokenizer {
    PreTokenizer { names, patterns, takes_whole_words: false, adds_start: false }
}

const fn like_llama_3(row: PreTokenizer) -> PreTokenizer {
    PreTokenizer { takes_whole_words: true, adds_start: true, ..row }
}

#[rustfmt::skip]
const ALL: &[PreTokenizer] = &[
    row(&["gpt-2", "phi-2", "olmo", "mpt", "gigachat", "mellum", "jais", "trillion", "granite-docling"], &[GPT_2]),
    row(&["smollm", "starcoder", "refact", "command-r", "codeshell", "exaone", "minerva-7b"], &[DIGIT, GPT_2]),
    like_llama_3(row(&["llama-bpe", "llama3", "llama-v3", "falcon3", "midm-2.0"], &[LLAMA_3])),
    row(&["smaug-bpe", "dbrx"], &[LLAMA_3]),
    row(&["qwen2", "deepseek-r1-qwen", "stablelm2", "megrez"], &[QWEN_2]),
    row(&["qwen35"], &[QWEN_3_5]),
    like_llama_3(row(&["tekken", "pixtral"], &[TEKKEN])),
    row(&["gpt-4o", "llama4"], &[GPT_4O]),
    row(&["deepseek-coder"], DEEPSEEK_CODER),
];

impl PreTokenizer {
    pub fn named(name: &str) -> Result<&'static Self, String> {
        ALL.iter().find(|row| row.names.contains(&name)).ok_or_else(|| {
            let known: Vec<&str> = ALL.iter().flat_map(|row| row.names).copied().collect();
            format!("its pre-tokenizer `{name}` is not supported; these are: {}", known.join(", "))
        })
    }

    /// The one that cuts as a `tokenizer.json`'s steps do, and is nearest to it otherwise.
    pub fn matching(steps: &[&Value], whole_words: bool) -> Option<&'static Self> {
        let mut patterns = Vec::new();
        for step in steps {
            match step["type"].as_str()? {
                "Digits" if step["individual_digits"] == true => patterns.push(DIGIT),
                "Split" if step["behavior"] == "Isolated" && step["invert"] != true => {
                    patterns.push(step["pattern"]["Regex"].as_str()?);
                }
                "ByteLevel" if step["add_prefix_space"] != true => {
                    patterns.extend((step["use_regex"] != false).then_some(GPT_2));
                }
                _ => return None,
            }
        }
        let rows = ALL.iter().filter(|row| row.patterns == patterns);
        rows.min_by_key(|row| row.takes_whole_words != whole_words)
    }

    /// As the `pre_tokenizer` of a `tokenizer.json`.
    pub fn describe(&self) -> Value {
        let ends_as_gpt_2 = self.patterns.ends_with(&[GPT_2]);
        let splits = &self.patterns[..self.patterns.len() - usize::from(ends_as_gpt_2)];
        let splits = splits.iter().map(|&pattern| match pattern {
            DIGIT => json!({"type": "Digits", "individual_digits": true}),
            _ => json!({"type": "Split", "pattern": {"Regex": pattern}, "behavior": "Isolated", "invert": false}),
        });
        let steps: Vec<Value> = splits.chain([byte_level(ends_as_gpt_2)]).collect();
        json!({"type": "Sequence", "pretokenizers": steps})
    }
}

/// The step that spells bytes as characters, and can cut as GPT-2 does first.
pub fn byte_level(cuts: bool) -> Value {
    json!({"type": "ByteLevel", "add_prefix_space": false, "trim_offsets": true, "use_regex": cuts})
}
