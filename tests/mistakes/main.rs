//! Each file in `cases/` has one mistake, and under it a `// Fix:` comment with the line corrected.
//! `TRYBUILD=overwrite cargo test -p ggshape-mistakes` rewrites the snapshots.

use std::{
    fs,
    path::{Path, PathBuf},
};

const FIX: &str = "// Fix:";

struct Case {
    path: PathBuf,
    lines: Vec<String>,
    /// The index of the wrong line.
    mistake: usize,
}

fn cases() -> Vec<Case> {
    let paths = fs::read_dir("cases").unwrap().map(|entry| entry.unwrap().path());
    let cases = paths.filter(|path| path.extension().unwrap() == "rs").map(|path| {
        let lines: Vec<_> = fs::read_to_string(&path).unwrap().lines().map(String::from).collect();
        let fix = lines.iter().position(|line| line.trim().starts_with(FIX));
        Case { mistake: fix.unwrap_or_else(|| panic!("{path:?} has no fix")) - 1, path, lines }
    });
    cases.collect()
}

#[test]
fn each_mistake_gives_one_short_error_on_its_line() {
    // With no passing case, trybuild runs `cargo check`.
    trybuild::TestCases::new().compile_fail("cases/*.rs");

    let falls_short = |Case { path, mistake, .. }: &Case| {
        let error = fs::read_to_string(path.with_extension("stderr")).unwrap();
        let count = error.lines().filter(|line| line.starts_with("error")).count();
        let place = error.lines().find(|line| line.contains("-->")).unwrap();
        count != 1
            || !place.contains(&format!("{}:{}:", path.display(), mistake + 1))
            || error.lines().count() > 20
            || ["UInt", "UTerm"].iter().any(|typenum| error.contains(typenum))
    };
    let failures: Vec<_> = cases().into_iter().filter(falls_short).map(|case| case.path).collect();
    assert!(failures.is_empty(), "{failures:#?}");
}

#[test]
fn each_fix_compiles() {
    let mut twins = String::from("#![allow(dead_code)]\nfn main() {}\n");
    for Case { path, mut lines, mistake } in cases() {
        lines[mistake] = lines.remove(mistake + 1).replacen(FIX, "", 1);
        twins +=
            &format!("mod {} {{\n{}\n}}\n", path.file_stem().unwrap().display(), lines.join("\n"));
    }
    let file = Path::new(env!("CARGO_TARGET_TMPDIR")).join("twins.rs");
    fs::write(&file, twins).unwrap();
    trybuild::TestCases::new().pass(file);
}

/// The manual quotes a case as a block of its wrong line, its error's first line, and its fix.
#[test]
fn the_manual_quotes_the_snapshots() {
    let quote = |Case { path, lines, mistake }: Case| {
        let error = fs::read_to_string(path.with_extension("stderr")).unwrap();
        let headline = error.lines().next().unwrap();
        format!("{}\n{headline}\n{}\n", lines[mistake].trim(), lines[mistake + 1].trim())
    };
    let quotes: Vec<String> = cases().into_iter().map(quote).collect();
    let blocks: Vec<&str> =
        include_str!("../../docs/shapes.md").split("```text\n").skip(1).collect();
    assert!(blocks.len() >= 10);
    for block in blocks {
        let block = block.split("```").next().unwrap();
        assert!(quotes.iter().any(|quote| quote == block), "no case says:\n{block}");
    }
}
