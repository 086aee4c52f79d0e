//! Jinja, set up as transformers sets it up for chat templates.

use minijinja::{
    Environment, Error, ErrorKind, Value,
    syntax::SyntaxConfig,
    value::{Kwargs, ValueKind},
};

/// The template's name in its environment.
pub const NAME: &str = "template";

/// A template comes with a download, so it must not be able to run for ever.
const MAX_STEPS: u64 = 20_000_000;

pub fn compile(source: &str) -> Result<Environment<'static>, Error> {
    let mut environment = Environment::new();
    environment.set_syntax(SyntaxConfig::builder().trim_blocks(true).lstrip_blocks(true).build()?);
    environment.set_fuel(Some(MAX_STEPS));
    environment.set_unknown_method_callback(minijinja_contrib::pycompat::unknown_method_callback);
    environment.add_function("raise_exception", |message: &str| Err::<(), _>(refusal(message)));
    environment.add_function("strftime_now", |format: &str| {
        jiff::fmt::strtime::format(format, &jiff::ZonedDateTime::now()).map_err(refusal)
    });
    environment.add_filter("tojson", tojson);
    // Templates ask this of `tools`, and Python's `None` is not.
    environment.add_test("iterable", |value: &Value| !value.is_none() && value.try_iter().is_ok());

    // Python's Jinja reads every line ending as `\n`.
    let mut source = source.replace("\r\n", "\n");
    // These tags only mark the assistant's text for training.
    for (tag, plain) in [("generation", "if true"), ("endgeneration", "endif")] {
        for (open, close) in [("{%", "%}"), ("{%-", "%}"), ("{%", "-%}"), ("{%-", "-%}")] {
            let spell = |name| format!("{open} {name} {close}");
            source = source.replace(&spell(tag), &spell(plain));
        }
    }
    environment.add_template_owned(NAME, source)?;
    Ok(environment)
}

fn refusal(message: impl ToString) -> Error {
    Error::new(ErrorKind::InvalidOperation, message.to_string())
}

/// Python's `json.dumps`. Jinja's own filter spaces its output otherwise, and escapes HTML.
fn tojson(value: &Value, options: Kwargs) -> Result<String, Error> {
    let indent: Option<usize> = options.get("indent")?;
    let separators: Option<Vec<String>> = options.get("separators")?;
    let (comma, colon) = match separators.as_deref() {
        Some([comma, colon]) => (&**comma, &**colon),
        _ => (if indent.is_some() { "," } else { ", " }, ": "),
    };
    let flag = |name| options.get::<Option<bool>>(name).map(Option::unwrap_or_default);
    let (sorts, is_ascii) = (flag("sort_keys")?, flag("ensure_ascii")?);
    options.assert_all_used()?;
    Style { indent: indent.map(|width| width.min(64)), comma, colon, sorts, is_ascii }
        .dump(value, 0)
}

struct Style<'a> {
    indent: Option<usize>,
    comma: &'a str,
    colon: &'a str,
    sorts: bool,
    is_ascii: bool,
}

impl Style<'_> {
    fn dump(&self, value: &Value, depth: usize) -> Result<String, Error> {
        let (open, close) = match value.kind() {
            ValueKind::None | ValueKind::Undefined => return Ok("null".into()),
            ValueKind::Bool => return Ok(value.is_true().to_string()),
            ValueKind::Number => return Ok(value.to_string()),
            _ if depth > 64 => return Err(refusal("tojson: the value is nested too deeply")),
            ValueKind::Map => ('{', '}'),
            ValueKind::Seq | ValueKind::Iterable => ('[', ']'),
            _ => return Ok(self.quote(value)),
        };
        let mut items: Vec<Value> = value.try_iter()?.collect();
        if self.sorts && open == '{' {
            items.sort();
        }
        let line =
            |depth| self.indent.map_or(String::new(), |n| format!("\n{}", " ".repeat(n * depth)));
        let dump_item = |item: &Value| {
            let (label, item) = match open {
                '{' => (self.quote(item) + self.colon, value.get_item(item)?),
                _ => (String::new(), item.clone()),
            };
            Ok(line(depth + 1) + &label + &self.dump(&item, depth + 1)?)
        };
        let items: Vec<String> = items.iter().map(dump_item).collect::<Result<_, Error>>()?;
        let last_line = if items.is_empty() { String::new() } else { line(depth) };
        Ok(format!("{open}{}{last_line}{close}", items.join(self.comma)))
    }

    fn quote(&self, text: &Value) -> String {
        let quoted = serde_json::Value::from(text.to_string()).to_string();
        crate::inspect::escape(&quoted, |c| self.is_ascii && !c.is_ascii())
    }
}
