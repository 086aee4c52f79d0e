//! Writes a tree of modules as Rust.

use super::{
    identifiers::Identifiers,
    layers::Kind,
    sizes::Sizes,
    tree::{Field, Part, Size},
};
use ggshape::Checkpoint;
use std::collections::HashMap;

const CONVOLUTIONS: &str = "\
// A header does not tell a convolution's stride, padding or groups. Fill them in, as in
// `Conv2d<In, Out, Win<size, stride, padding>, Groups>`.

";

struct Writer<'a> {
    sizes: Sizes<'a>,
    types: Identifiers,
    /// Each struct's name, by its attributes and fields, so that equal ones are written once.
    named: HashMap<[String; 2], String>,
    /// A struct comes after those that it holds.
    structs: Vec<String>,
    /// The field whose struct is being written.
    outer: String,
    has_convolutions: bool,
}

pub fn write(checkpoint: &Checkpoint, fields: &[Field]) -> String {
    let (types, named, structs, outer, has_convolutions) = Default::default();
    let sizes = Sizes::new(checkpoint, fields);
    let mut writer = Writer { sizes, types, named, structs, outer, has_convolutions };
    let [mut attributes, body] = writer.contents(fields);
    let Writer { sizes, structs, has_convolutions, .. } = writer;

    let config: String = sizes.config().iter().map(|entry| format!("    {entry}\n")).collect();
    if !config.is_empty() {
        attributes += &format!("#[config(\n{config})]\n");
    }
    let dims = sizes.dims().join(", ");
    let note = if has_convolutions { CONVOLUTIONS } else { "" };
    let root = structure("Net", &[attributes, body]);
    let others: String = structs.iter().rev().map(|source| format!("\n{source}")).collect();
    format!("use ggshape::prelude::*;\n\ndims!({dims});\n\n{note}{root}{others}")
}

fn structure(name: &str, [attributes, body]: &[String; 2]) -> String {
    format!("#[module]\n{attributes}pub struct {name} {{\n{body}}}\n")
}

impl Writer<'_> {
    /// A struct's attributes and its fields.
    fn contents(&mut self, fields: &[Field]) -> [String; 2] {
        let (mut attributes, mut body) = (String::new(), String::new());
        let mut identifiers = Identifiers::default();
        for field in fields {
            let (path, part) = skip_wrappers(field);
            if *part == Part::Unusable {
                attributes += &format!("#[weight(ignore = {path:?})]\n");
                continue;
            }
            let identifier = identifiers.field(match (&*field.name, part) {
                ("", Part::Repeat { .. }) => "layers",
                ("", _) => "inner",
                (name, _) => name,
            });
            let mut directions =
                Vec::from_iter((identifier != path).then(|| format!("name = {path:?}")));
            directions.extend(is_transposed(part).then(|| "transposed".into()));
            if !directions.is_empty() {
                body += &format!("    #[weight({})]\n", directions.join(", "));
            }
            let ty = self.type_of(part, &identifier, !field.name.is_empty());
            let ty = if field.is_optional { format!("Option<{ty}>") } else { ty };
            body += &format!("    pub {identifier}: {ty},\n");
        }
        [attributes, body]
    }

    /// Blocks that share their path with other things cannot be counted from the file.
    fn type_of(&mut self, part: &Part, name: &str, has_own_path: bool) -> String {
        match part {
            Part::Layer(kind, sizes) => self.layer(kind, sizes),
            Part::Unusable => "()".into(),
            Part::Repeat { block, first, end } => {
                let name = name.trim_end_matches(|last: char| last.is_ascii_digit());
                let name = name.strip_suffix('s').unwrap_or(name);
                let block = self.type_of(block, if name.len() > 3 { name } else { "block" }, true);
                match (first, end) {
                    (1.., Some(end)) => format!("Repeat<{block}, {end}, {{ {first} }}>"),
                    (0, Some(end)) if !has_own_path => format!("Repeat<{block}, {end}>"),
                    _ => format!("Repeat<{block}, {}>", self.sizes.count(*end)),
                }
            }
            Part::Group(fields) => {
                let outer = std::mem::replace(&mut self.outer, name.into());
                let contents = self.contents(fields);
                self.outer = outer;
                let named = self.named.entry(contents).or_insert_with_key(|contents| {
                    let name = self.types.structure(name, &self.outer);
                    self.structs.push(structure(&name, contents));
                    name
                });
                named.clone()
            }
        }
    }

    fn layer(&mut self, kind: &Kind, sizes: &[Size]) -> String {
        let name = |(axis, &size): (usize, &Size)| match (kind, axis) {
            (Kind::Embedding, 0) => self.sizes.rows(size),
            (Kind::Linear { .. }, 1) => self.sizes.outputs(size),
            _ => self.sizes.width(size),
        };
        let dims: Vec<String> = sizes.iter().enumerate().map(name).collect();
        let braced =
            |dim: &String| if dim.contains('*') { format!("{{ {dim} }}") } else { dim.clone() };
        let arguments = dims.iter().map(braced).collect::<Vec<_>>().join(", ");
        match kind {
            Kind::Param => format!("Param![{}]", dims.join(", ")),
            Kind::Linear { .. } => format!("Linear<{arguments}>"),
            Kind::Embedding => format!("Embedding<{arguments}>"),
            Kind::LayerNorm => format!("LayerNorm<{arguments}>"),
            Kind::RmsNorm => format!("RmsNorm<{arguments}>"),
            Kind::BatchNorm => format!("BatchNorm<{arguments}>"),
            Kind::GroupNorm => format!("GroupNorm<{}, {arguments}>", self.sizes.take("Groups")),
            Kind::MultiheadAttention => {
                format!("MultiheadAttention<{arguments}, {}>", self.sizes.take("Heads"))
            }
            Kind::Conv { window, is_transposed } => {
                self.has_convolutions = true;
                self.sizes.take(if window.len() == 2 { "Height Width" } else { "Width" });
                let transpose = if *is_transposed { "Transpose" } else { "" };
                format!("Conv{transpose}{}d<{arguments}, {}>", window.len(), windows(window))
            }
        }
    }
}

/// A field's path and part, past any modules that hold just one thing.
fn skip_wrappers(field: &Field) -> (String, &Part) {
    let (mut path, mut part) = (field.name.clone(), &field.part);
    loop {
        let (name, inner) = match part {
            Part::Repeat { block, end: Some(1), .. } => ("0", &**block),
            Part::Group(fields) if fields.len() == 1 => (&*fields[0].name, &fields[0].part),
            _ => return (path, part),
        };
        let separator = if path.is_empty() || name.is_empty() { "" } else { "." };
        (path, part) = (format!("{path}{separator}{name}"), inner);
    }
}

fn is_transposed(part: &Part) -> bool {
    match part {
        Part::Layer(Kind::Linear { is_transposed }, _) => *is_transposed,
        Part::Repeat { block, .. } => is_transposed(block),
        _ => false,
    }
}

fn windows(sizes: &[usize]) -> String {
    /// The compiler's arithmetic goes no further.
    const LARGEST: usize = 64;
    let one = |size: usize| match size {
        ..=LARGEST => format!("Win<{size}>"),
        _ => format!("ggshape::BigWin<{size}>"),
    };
    match *sizes {
        [rows, columns] if rows != columns => format!("({}, {})", one(rows), one(columns)),
        _ => one(sizes[0]),
    }
}
