//! Compares an outline with a header, in the compiler, by the rules of `load/`.
//!
//! It must never refuse a file that would load, so whatever depends on the config passes here.

use super::{Field, Header, Outline, place::Place, text::Text};
use crate::load::MAX_REPEATS;

const MOST_LISTED: usize = 12;
type Report = Text<4096>;

/// How the file differs from the outline, if it does. `is_claimed` has a `false` for each entry.
pub const fn misfit(outline: &Outline, header: &Header, is_claimed: &mut [bool]) -> Option<Report> {
    let mut fit = Fit { header, is_claimed, problems: 0, is_trial: false, report: Text::EMPTY };
    fit.report.push(header.name).push(" does not fit the model:");
    let root = Place { parent: None, part: "", own: Some(0), tie: None, is_transposed: false };
    fit.visit(outline, &root);
    fit.list_unclaimed();
    if fit.problems > MOST_LISTED {
        fit.report.push("\n  and ").number(fit.problems - MOST_LISTED).push(" more");
    }
    if fit.problems == 0 { None } else { Some(fit.report) }
}

struct Fit<'a> {
    header: &'a Header,
    is_claimed: &'a mut [bool],
    problems: usize,
    /// Whether problems are only counted.
    is_trial: bool,
    report: Report,
}

impl Fit<'_> {
    const fn visit(&mut self, outline: &Outline, place: &Place) {
        match *outline {
            Outline::Empty => {}
            Outline::Unknown => self.claim_place(place),
            Outline::Weight { sizes: &[rows, columns], is_projection: true }
                if place.is_transposed && !self.header.is_gguf =>
            {
                self.weight(&[columns, rows], place);
            }
            Outline::Weight { sizes, .. } => self.weight(sizes, place),
            Outline::Optional(inner) if place.is_present() => self.visit(inner, place),
            Outline::Optional(_) => {}
            Outline::Either(first, second) => {
                let problems = (self.try_out(first, place), self.try_out(second, place));
                self.visit(if problems.0 <= problems.1 { first } else { second }, place);
            }
            Outline::Repeat { block, first, count } => self.repeat(block, first, count, place),
            Outline::Struct { fields, ignored, is_transposed } => {
                self.ignore(ignored, place);
                let place = Place { is_transposed: place.is_transposed || is_transposed, ..*place };
                let mut unvisited = fields;
                while let [field, rest @ ..] = unvisited {
                    self.field(field, fields, &place);
                    unvisited = rest;
                }
            }
        }
    }

    const fn field(&mut self, field: &Field, siblings: &[Field], parent: &Place) {
        let mut place = parent.of_field(field, self.header);
        place.is_transposed |= field.is_transposed;
        self.ignore(field.ignored, &place);
        if let Some(other) = field.tied {
            let other = parent.of_field(&siblings[other], self.header);
            if parent.tie.is_some() {
                // A tie inside a tie has four names, and a place holds two.
                self.claim_place(&place);
                return self.claim_place(&other);
            }
            place.tie = other.own;
        }
        match field.is_conditional {
            true => _ = self.try_out(&field.outline, &place),
            false => self.visit(&field.outline, &place),
        }
    }

    const fn repeat(&mut self, block: &Outline, first: usize, count: Option<usize>, place: &Place) {
        let end = match count {
            Some(count) => count,
            None => max(self.header.count(place.own), self.header.count(place.tie)),
        };
        let mut index = first;
        while index < end && index < MAX_REPEATS {
            let mut name = Text::<20>::EMPTY;
            let child = place.child(name.number(index).as_str(), self.header);
            // The config may end the stack before a block that the model ignores.
            if !matches!((count, child.own), (None, Some(entry)) if self.is_claimed[entry]) {
                self.visit(block, &child);
            }
            index += 1;
        }
    }

    const fn weight(&mut self, sizes: &[Option<usize>], place: &Place) {
        let ((Some((entry, shape)), _) | (_, Some((entry, shape)))) =
            (self.header.tensor(place.own), self.header.tensor(place.tie))
        else {
            if self.lists("missing     ") {
                place.write_name(&mut self.report);
                self.report.push(": expected ").sizes(sizes);
            }
            return;
        };
        self.is_claimed[entry] = true;
        if !admits(sizes, shape, self.header.is_gguf) && self.lists("misshapen   ") {
            self.report.push(self.header.entries[entry].name);
            self.report.push(": expected ").sizes(sizes).push(", found ").shape(shape);
        }
    }

    /// Counts the problems of a module that may not be loaded, and lets it claim its tensors.
    const fn try_out(&mut self, outline: &Outline, place: &Place) -> usize {
        let (before, was_trial) = (self.problems, self.is_trial);
        self.is_trial = true;
        self.visit(outline, place);
        let problems = self.problems - before;
        (self.problems, self.is_trial) = (before, was_trial);
        problems
    }

    const fn ignore(&mut self, mut names: &[&str], place: &Place) {
        while let [name, rest @ ..] = names {
            self.claim_all(self.header.find(place.own, name.as_bytes()));
            names = rest;
        }
    }

    const fn claim_place(&mut self, place: &Place) {
        self.claim_all(place.own);
        self.claim_all(place.tie);
    }

    const fn claim_all(&mut self, entry: Option<usize>) {
        let Some(mut entry) = entry else { return };
        let end = self.header.entries[entry].end;
        while entry < end {
            self.is_claimed[entry] = true;
            entry += 1;
        }
    }

    const fn list_unclaimed(&mut self) {
        let mut index = 0;
        while index < self.is_claimed.len() {
            let entry = &self.header.entries[index];
            if let Some(shape) = entry.shape
                && !self.is_claimed[index]
                && self.lists("unexpected  ")
            {
                self.report.push(entry.name).push(": found ").shape(shape);
            }
            index += 1;
        }
    }

    /// Counts a problem. If it is to be listed, starts its line and returns true.
    const fn lists(&mut self, kind: &str) -> bool {
        self.problems += 1;
        let is_listed = !self.is_trial && self.problems <= MOST_LISTED;
        if is_listed {
            self.report.push("\n  ").push(kind);
        }
        is_listed
    }
}

/// GGUF leaves out leading axes of 1.
const fn admits(sizes: &[Option<usize>], shape: &[usize], is_gguf: bool) -> bool {
    match (sizes, shape) {
        ([], []) => true,
        ([_, ..], []) => is_gguf && admits(sizes, &[1], is_gguf),
        ([.., Some(size)], [.., found]) if *size != *found => false,
        ([sizes @ .., _], [shape @ .., _]) => admits(sizes, shape, is_gguf),
        ([], [_, ..]) => false,
    }
}

const fn max(a: usize, b: usize) -> usize {
    if a > b { a } else { b }
}
