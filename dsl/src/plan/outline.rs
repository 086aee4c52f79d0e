//! A plan's rows as a tree of modules, with each run of like blocks folded into its first.

use super::PlanRow;
use std::ops::Range;

/// Deeper paths than this are not split further.
const MAX_DEPTH: usize = 32;

/// A module, or a single row.
pub struct Part<'a> {
    pub path: &'a str,
    /// The rows of its first block.
    pub rows: Range<usize>,
    /// How many blocks it stands for.
    pub times: usize,
    /// Empty for a single row.
    pub parts: Vec<Part<'a>>,
}

pub fn of(rows: &[PlanRow]) -> Vec<Part<'_>> {
    parts(rows, 0..rows.len(), 0)
}

impl Part<'_> {
    /// The rows of all its blocks.
    pub fn all_rows(&self) -> Range<usize> {
        self.rows.start..self.rows.start + self.times * self.rows.len()
    }

    /// `layers.0 to 29`, where `name` is the path or its end.
    pub fn title(&self, name: &str) -> String {
        match self.number().filter(|_| self.times > 1) {
            Some(first) => format!("{name} to {}", first as usize + self.times - 1),
            None => name.into(),
        }
    }

    fn number(&self) -> Option<u32> {
        self.path.rsplit('.').next()?.parse().ok()
    }

    fn is_continued_by(&self, next: &Part, rows: &[PlanRow]) -> bool {
        let contents = |part: &Part| {
            let skipped = part.path.len();
            rows[part.rows.clone()].iter().map(move |row| (&row.name[skipped..], &row.shape))
        };
        let numbers = self.number().zip(next.number());
        numbers.is_some_and(|(first, next)| first as usize + self.times == next as usize)
            && contents(self).eq(contents(next))
    }
}

fn parts(rows: &[PlanRow], mut range: Range<usize>, depth: usize) -> Vec<Part<'_>> {
    let module = |row: usize| {
        let name = &rows[row].name;
        let (end, _) = name.match_indices('.').nth(depth).filter(|_| depth < MAX_DEPTH)?;
        Some(&name[..end])
    };
    let mut found: Vec<Part> = Vec::new();
    while !range.is_empty() {
        let first = range.start;
        let part = match module(first) {
            None => {
                Part { path: &rows[first].name, rows: first..first + 1, times: 1, parts: vec![] }
            }
            Some(path) => {
                let end = range.clone().find(|&row| module(row) != Some(path)).unwrap_or(range.end);
                Part { path, rows: first..end, times: 1, parts: parts(rows, first..end, depth + 1) }
            }
        };
        range.start = part.rows.end;
        match found.last_mut() {
            Some(last) if last.is_continued_by(&part, rows) => last.times += 1,
            _ => found.push(part),
        }
    }
    found
}
