//! Reads dims out of the name of a shape's type. That name is a constant, so every op can note it
//! at no cost and with no bound on its shape.

/// `["Seq", "Heads * HeadDim"]` for `(a::Seq, ggshape::Times<a::Heads, a::HeadDim>)`.
pub fn of(shape: &str) -> Vec<String> {
    let axes = shape.strip_prefix('(').and_then(|rest| rest.strip_suffix(')'));
    items(axes.unwrap_or_default()).map(dim).collect()
}

fn dim(text: &str) -> String {
    let (path, arguments) = match text.strip_suffix('>').and_then(|text| text.split_once('<')) {
        Some((path, arguments)) => (path, items(arguments).map(dim).collect()),
        None => (text, Vec::new()),
    };
    match (path.rsplit("::").next().unwrap_or(path), &arguments[..]) {
        (name, []) => name.into(),
        ("Fixed", [size]) => size.clone(),
        ("Times", [outer, inner]) => format!("{outer} * {inner}"),
        ("Plus", [first, second]) => format!("({first} + {second})"),
        ("Quotient", [whole, part]) if part.contains(' ') => format!("{whole} / ({part})"),
        ("Quotient", [whole, part]) => format!("{whole} / {part}"),
        (name, _) => format!("{name}<{}>", arguments.join(", ")),
    }
}

/// Splits a list at its outermost commas.
fn items(list: &str) -> impl Iterator<Item = &str> {
    let mut depth = 0;
    let is_separator = move |letter| {
        depth += i32::from(letter == '<') - i32::from(letter == '>');
        letter == ',' && depth == 0
    };
    list.split(is_separator).map(str::trim).filter(|item| !item.is_empty())
}
