//! A plan as a table.

use super::{Cost, Plan, PlanRow, as_text, outline, rounded};
use bytesize::ByteSize;
use std::{collections::BTreeMap, fmt, slice};

type Line = [String; 5];

impl fmt::Display for Plan {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let mut lines =
            vec![["module", "output", "parameters", "bytes", "FLOPs"].map(String::from)];
        lines.extend(self.inputs.iter().map(|input| row_line(input, "")));
        match f.alternate() {
            true => lines.extend(self.rows.iter().map(|row| row_line(row, ""))),
            false => add_folded(&mut lines, &outline::of(&self.rows), &self.rows, ""),
        }
        lines.push(line("total".into(), String::new(), self.total));

        let width = |column: usize| lines.iter().map(|line| line[column].chars().count()).max();
        let [a, b, c, d, e] = [0, 1, 2, 3, 4].map(|column| width(column).unwrap_or(0));
        for [name, shape, parameters, bytes, flops] in &lines {
            let line = format!("{name:a$}  {shape:b$}  {parameters:>c$}  {bytes:>d$}  {flops:>e$}");
            writeln!(f, "{}", line.trim_end())?;
        }
        write!(f, "memory: {}", self.memory)?;
        for (device, memory) in self.devices.iter().filter(|_| self.devices.len() > 1) {
            write!(f, "\n  on {}: {memory}", as_text(&device.name()))?;
        }
        self.write_fallbacks(f)
    }
}

impl Plan {
    /// One line for each kind.
    fn write_fallbacks(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let mut kinds = BTreeMap::new();
        for fallback in &self.fallbacks {
            kinds.entry((fallback.device.name(), fallback.op)).or_insert((fallback, 0)).1 += 1;
        }
        for (first, count) in kinds.into_values() {
            let more = if count > 1 { format!(", and {} more", count - 1) } else { String::new() };
            write!(f, "\non the CPU: {first}{more}")?;
        }
        Ok(())
    }
}

/// A run of blocks gets a line with its sums, and then its first block's rows.
fn add_folded(lines: &mut Vec<Line>, parts: &[outline::Part], rows: &[PlanRow], indent: &str) {
    for part in parts {
        let mut indent = indent.to_owned();
        if part.times > 1 {
            let title = format!("{indent}{}", as_text(&part.title(part.path)));
            let note = format!("{} blocks, each like this:", part.times);
            lines.push(line(title, note, Cost::of(&rows[part.all_rows()])));
            indent += "  ";
        }
        match part.parts.is_empty() {
            true => lines.push(row_line(&rows[part.rows.start], &indent)),
            false => add_folded(lines, &part.parts, rows, &indent),
        }
    }
}

fn row_line(row: &PlanRow, indent: &str) -> Line {
    let name = format!("{indent}{}", as_text(&row.name));
    line(name, row.named_shape(), Cost::of(slice::from_ref(row)))
}

fn line(name: String, shape: String, Cost { parameters, bytes, flops }: Cost) -> Line {
    let unless_zero = |text: String| if text.starts_with('0') { String::new() } else { text };
    let [parameters, bytes, flops] =
        [parameters.to_string(), ByteSize(bytes as u64).to_string(), rounded(flops)]
            .map(unless_zero);
    [name, shape, parameters, bytes, flops]
}
