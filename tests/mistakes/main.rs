//! Each file in `cases/` has one mistake, and under it a `// Fix:` comment with the line corrected.
//! `TRYBUILD=overwrite cargo test -p ggshape-mistakes` rewrites the snapshots, which are Rust 1.95's.

mod case;

/// Every case with its fix, from the build script. That this compiles is their test.
#[allow(dead_code, clippy::type_complexity)]
mod corrected {
    include!(concat!(env!("OUT_DIR"), "/corrected.rs"));
}

use case::{Case, cases};
use std::fs;

#[test]
fn each_mistake_gives_one_short_error_on_its_line() {
    // trybuild runs `cargo check`.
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
