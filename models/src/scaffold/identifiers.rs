//! Identifiers for names that can hold anything.

use std::collections::{HashMap, HashSet};

const KEYWORDS: &str = "abstract as async await become box break const continue crate do dyn else enum \
    extern false final fn for gen if impl in let loop macro match mod move mut override priv pub ref \
    return self static struct super trait true try type typeof unsafe unsized use virtual where while yield";

/// What the preludes of Rust and ggshape bring in, and what the macros treat in their own way.
const TYPES: &str = "Self Option Some None Result Ok Err Box String Vec Default Clone Copy Send Sync Sized \
    Drop Fn From Into Iterator Extend Eq Ord Activation Array At Attend Below Blueprint Bool By Checkpoint \
    Dim Either Embedded EndsWith Extent Fill Fixed Format Forward Half Last Model Module Named Options Pad Pairing \
    Param Repeat Resize Rope RopeBase RopeScaling Runner Sinusoid State Tensor Twice WeightType Win BigWin \
    With Minus More Strided Scaled Linear Embedding Conv1d Conv2d ConvTranspose1d ConvTranspose2d \
    BatchNorm GroupNorm LayerNorm RmsNorm NormEps KvCache MultiheadAttention Net";

/// Hands out identifiers, each once.
#[derive(Default)]
pub struct Identifiers {
    taken: HashSet<String>,
    next_suffix: HashMap<String, usize>,
}

impl Identifiers {
    /// In snake case.
    pub fn field(&mut self, name: &str) -> String {
        let name = match words(name).join("_") {
            name if name.is_empty() => "unnamed".into(),
            name if name.starts_with(|first: char| first.is_ascii_digit()) => {
                format!("layer{name}")
            }
            name if is_among(&name, KEYWORDS) => name + "_",
            name => name,
        };
        self.unique(name)
    }

    /// In camel case. If the name is taken, that of the field around it goes first.
    pub fn structure(&mut self, name: &str, outer: &str) -> String {
        let is_taken = self.taken.contains(&type_name(name));
        self.unique(type_name(&if is_taken { format!("{outer} {name}") } else { name.into() }))
    }

    fn unique(&mut self, name: String) -> String {
        let mut candidate = name.clone();
        let suffix = self.next_suffix.entry(name.clone()).or_insert(2);
        while !self.taken.insert(candidate.clone()) {
            candidate = format!("{name}{suffix}");
            *suffix += 1;
        }
        candidate
    }
}

fn type_name(name: &str) -> String {
    let capitalise = |word: &String| word[..1].to_uppercase() + &word[1..];
    match words(name).iter().map(capitalise).collect::<String>() {
        name if !name.starts_with(char::is_alphabetic) => format!("Part{name}"),
        name if is_among(&name, TYPES) || is_among(&name, super::sizes::DIMS) => name + "Part",
        name => name,
    }
}

fn is_among(name: &str, list: &str) -> bool {
    list.split_whitespace().any(|other| other == name)
}

/// The runs of ASCII letters and digits, in lower case. A capital after a small letter starts one.
fn words(name: &str) -> Vec<String> {
    const LONGEST: usize = 60;
    let (mut spaced, mut previous) = (String::new(), ' ');
    for letter in name.chars().take(LONGEST) {
        if letter.is_ascii_uppercase() && previous.is_ascii_lowercase() {
            spaced.push(' ');
        }
        spaced.push(if letter.is_ascii_alphanumeric() { letter.to_ascii_lowercase() } else { ' ' });
        previous = letter;
    }
    spaced.split_whitespace().map(String::from).collect()
}
