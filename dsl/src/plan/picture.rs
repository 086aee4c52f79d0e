//! A plan as a picture, in Graphviz's language.

use super::{
    Cost, Plan, PlanRow, RowKind, as_text,
    outline::{self, Part},
    rounded,
};
use ggshape_runtime::{Error, Result};
use std::{
    collections::{BTreeSet, HashMap},
    io::{self, Write},
    process::{Command, Stdio},
    thread,
};

const STYLE: &str = r##"  graph [fontname="Helvetica", fontsize=12, ranksep=0.2, nodesep=0.2, labeljust=l]
  node [fontname="Helvetica", fontsize=11, shape=box, style="rounded,filled", height=0.26, margin="0.1,0.02", color="#667788"]
  edge [arrowsize=0.6, color="#667788"]
"##;

impl Plan {
    /// The graph in DOT, with a box around each module. A run of like blocks is drawn once, and
    /// ops that only split or merge axes are left out.
    pub fn to_dot(&self) -> String {
        let title = format!("{}; {}", describe(self.total), self.memory);
        let mut dot = format!("digraph {{\n{STYLE}  label={}\n", quoted(&title));
        let mut drawn_as: Vec<usize> = (0..self.rows.len()).collect();
        for (index, input) in self.inputs.iter().enumerate() {
            dot += &node(self.rows.len() + index, &input.name, input);
        }
        self.draw(&outline::of(&self.rows), 0, &mut dot, &mut drawn_as);
        for (from, to) in self.edges(&drawn_as) {
            dot += &format!("  n{from} -> n{to}\n");
        }
        dot + "}\n"
    }

    /// [`Self::to_dot`], laid out by Graphviz's `dot` program, which must be on the `PATH`.
    pub fn to_svg(&self) -> Result<String> {
        lay_out(&self.to_dot()).map_err(|cause| match cause.kind() {
            io::ErrorKind::NotFound => Error::Config(
                "an SVG needs Graphviz's `dot` program; install Graphviz, or ask for DOT".into(),
            ),
            _ => Error::Config(format!("Graphviz's `dot` failed: {cause}")),
        })
    }

    /// `said` is how much of each path the boxes around it show already.
    fn draw(&self, parts: &[Part], said: usize, dot: &mut String, drawn_as: &mut [usize]) {
        for part in parts {
            let (name, first) = (&part.path[said..], part.rows.start);
            let is_shown = |row: &&PlanRow| row.kind != RowKind::Reshape;
            let shown = self.rows[part.rows.clone()].iter().filter(is_shown).count();
            if part.parts.is_empty() {
                dot.extend((shown > 0).then(|| node(first, &part.title(name), &self.rows[first])));
            } else if part.times == 1 && (shown < 2 || part.parts.len() == 1) {
                self.draw(&part.parts, said, dot, drawn_as);
            } else {
                *dot += &open_box(part, name, Cost::of(&self.rows[part.all_rows()]));
                self.draw(&part.parts, part.path.len() + 1, dot, drawn_as);
                *dot += "  }\n";
            }
            for row in part.rows.end..part.all_rows().end {
                drawn_as[row] = drawn_as[row - part.rows.len()];
            }
        }
    }

    /// Inputs are numbered after the rows.
    fn edges(&self, drawn_as: &[usize]) -> BTreeSet<(usize, usize)> {
        let inputs = self.inputs.iter().zip(self.rows.len()..);
        let mut sources: HashMap<&str, Vec<usize>> =
            inputs.map(|(input, index)| (&*input.name, vec![index])).collect();
        let mut edges = BTreeSet::new();
        for (index, (row, &to)) in self.rows.iter().zip(drawn_as).enumerate() {
            let read = row.reads.iter().filter_map(|name| sources.get(&**name));
            let mut from: Vec<usize> = read.flatten().copied().collect();
            if row.kind != RowKind::Reshape {
                // What leads into a later block is drawn already, as what leads into the first.
                edges.extend(from.iter().filter(|_| to == index).map(|&from| (from, to)));
                from = vec![to];
            }
            sources.insert(&row.name, from);
        }
        edges
    }
}

fn node(index: usize, name: &str, row: &PlanRow) -> String {
    let fill = match row.kind {
        RowKind::Input => "#d9f0d3",
        RowKind::Layer => "#cfe3fa",
        RowKind::Op | RowKind::Reshape => "#ffffff",
    };
    let label = quoted(&format!("{name}   {}", row.named_shape()));
    format!("  n{index} [label={label}, fillcolor=\"{fill}\"]\n")
}

fn open_box(part: &Part, name: &str, cost: Cost) -> String {
    let (label, fill) = match part.times {
        1 => (name.into(), "#00000008"),
        times => (format!("{} (× {times}): {}", part.title(name), describe(cost)), "#fdf3d8"),
    };
    let (id, label) = (format!("{}_{}", part.rows.start, part.path.len()), quoted(&label));
    let style = format!("style=\"rounded,filled\", color=\"#aaaaaa\", fillcolor=\"{fill}\"");
    format!("  subgraph cluster_{id} {{\n  graph [label={label}, {style}]\n")
}

fn describe(cost: Cost) -> String {
    format!("{} parameters, {} FLOPs", rounded(cost.parameters as u64), rounded(cost.flops))
}

/// Within quotes, Graphviz still gives a meaning to backslashes and to HTML's entities.
fn quoted(text: &str) -> String {
    let escaped = as_text(text).replace('\\', "\\\\").replace('"', "\\\"").replace('&', "&amp;");
    format!("\"{escaped}\"")
}

fn lay_out(dot: &str) -> io::Result<String> {
    let mut command = Command::new("dot");
    command.arg("-Tsvg").stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::piped());
    let mut child = command.spawn()?;
    let mut stdin = child.stdin.take().expect("it is piped");
    let output = thread::scope(|scope| {
        // If it stops reading, its status says why.
        scope.spawn(move || stdin.write_all(dot.as_bytes()));
        child.wait_with_output()
    })?;
    match output.status.success() {
        true => String::from_utf8(output.stdout).map_err(io::Error::other),
        false => Err(io::Error::other(String::from_utf8_lossy(&output.stderr))),
    }
}
