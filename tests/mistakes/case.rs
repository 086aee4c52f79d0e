use std::{fs, path::PathBuf};

pub const FIX: &str = "// Fix:";

pub struct Case {
    pub path: PathBuf,
    pub lines: Vec<String>,
    /// The index of the wrong line.
    pub mistake: usize,
}

pub fn cases() -> Vec<Case> {
    let paths = fs::read_dir("cases").unwrap().map(|entry| entry.unwrap().path());
    let cases = paths.filter(|path| path.extension().unwrap() == "rs").map(|path| {
        let lines: Vec<_> = fs::read_to_string(&path).unwrap().lines().map(String::from).collect();
        let fix = lines.iter().position(|line| line.trim().starts_with(FIX));
        Case { mistake: fix.unwrap_or_else(|| panic!("{path:?} has no fix")) - 1, path, lines }
    });
    cases.collect()
}
