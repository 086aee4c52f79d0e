//! What a checkpoint's header says, for people and for scripts.

use ggshape::{Checkpoint, Format};
use serde_json::{Map, Value, json};
use std::fmt;

/// A checkpoint's format, metadata and tensors. It displays as a listing.
pub struct Inspection<'a> {
    checkpoint: &'a Checkpoint,
    metadata: Map<String, Value>,
}

impl<'a> Inspection<'a> {
    /// A list of more than 16 items is cut to `{"length": n, "first": [..]}`.
    pub fn of(checkpoint: &'a Checkpoint) -> Self {
        let config = checkpoint.config();
        let entry = |key: &str| (key.into(), cut(config.get(key).unwrap_or_default()));
        Self { checkpoint, metadata: config.keys().map(entry).collect() }
    }

    /// `{"format", "parameters", "bytes", "metadata", "tensors": [{"name", "type", "shape",
    /// "bytes"}]}`, on one line, with every control character escaped.
    pub fn to_json(&self) -> String {
        let tensors = self.tensors().map(|(name, kind, shape, bytes)| {
            json!({"name": name, "type": kind, "shape": shape, "bytes": bytes})
        });
        let (parameters, bytes) = self.totals();
        let json = json!({
            "format": self.format(), "parameters": parameters, "bytes": bytes,
            "metadata": self.metadata, "tensors": tensors.collect::<Value>(),
        });
        on_one_line(&json.to_string())
    }

    fn format(&self) -> &'static str {
        match self.checkpoint.format() {
            Format::Gguf => "gguf",
            Format::Safetensors => "safetensors",
        }
    }

    fn tensors(&self) -> impl Iterator<Item = (&str, String, &[usize], usize)> {
        self.checkpoint.tensors().iter().map(|(name, tensor)| {
            let kind = tensor.stored.as_ref().map_or_else(String::clone, ToString::to_string);
            (&**name, kind, &*tensor.shape, tensor.bytes())
        })
    }

    fn totals(&self) -> (usize, usize) {
        self.tensors().fold((0, 0), |(parameters, total), (.., shape, bytes)| {
            let values = shape.iter().copied().fold(1, usize::saturating_mul);
            (values.saturating_add(parameters), bytes.saturating_add(total))
        })
    }
}

impl fmt::Display for Inspection<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        const VALUE_WIDTH: usize = 100;
        let (count, (parameters, bytes)) = (self.tensors().count(), self.totals());
        writeln!(f, "{}: {count} tensors, {parameters} parameters, {bytes} bytes", self.format())?;

        let metadata = self.metadata.iter().map(|(key, value)| {
            let mut text = match (value.get("length"), value.get("first")) {
                (Some(length), Some(first)) => format!("{length} items: {first}"),
                _ => value.to_string(),
            };
            if let Some((end, _)) = text.char_indices().nth(VALUE_WIDTH) {
                text.replace_range(end.., "...");
            }
            (&**key, text)
        });
        table(f, "Metadata", metadata.collect())?;
        let tensors =
            self.tensors().map(|(name, kind, shape, _)| (name, format!("{kind:6} {shape:?}")));
        table(f, "Tensors", tensors.collect())
    }
}

fn table(f: &mut fmt::Formatter<'_>, title: &str, rows: Vec<(&str, String)>) -> fmt::Result {
    let Some(width) = rows.iter().map(|(name, _)| name.len().min(60)).max() else { return Ok(()) };
    writeln!(f, "\n{title}")?;
    let mut lines = rows.iter().map(|(name, text)| on_one_line(&format!("{name:width$}  {text}")));
    lines.try_for_each(|line| writeln!(f, "  {line}"))
}

fn cut(value: Value) -> Value {
    const MAX_ITEMS: usize = 16;
    match value {
        Value::Array(items) if items.len() > MAX_ITEMS => {
            json!({"length": items.len(), "first": items[..MAX_ITEMS]})
        }
        other => other,
    }
}

/// Escapes what a terminal would obey, apart from newlines and tabs. Names in a file, and a
/// model's output, can hold anything.
pub fn printable(text: &str) -> String {
    escape(text, |c| is_obeyed(c) && !matches!(c, '\n' | '\t'))
}

fn on_one_line(text: &str) -> String {
    escape(text, is_obeyed)
}

/// Control characters, and those that override the direction of writing.
fn is_obeyed(c: char) -> bool {
    c.is_control() || matches!(c, '\u{202a}'..='\u{202e}' | '\u{2066}'..='\u{2069}')
}

/// Spells some characters as JSON's `\u` escapes.
pub(crate) fn escape(text: &str, is_escaped: impl Fn(char) -> bool) -> String {
    let mut escaped = String::new();
    for c in text.chars() {
        match is_escaped(c) {
            true => {
                escaped.extend(c.encode_utf16(&mut [0; 2]).iter().map(|n| format!("\\u{n:04x}")))
            }
            false => escaped.push(c),
        }
    }
    escaped
}
