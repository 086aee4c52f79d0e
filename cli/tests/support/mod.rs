#![allow(dead_code, reason = "each test program uses some of these")]

use serde_json::Value;
use std::{fs, path::Path, process::Command};

pub const TINY: &str = "../tests/fixtures/tiny-llama";

pub fn ggshape(arguments: &str) -> Command {
    let mut command = Command::new(env!("CARGO_BIN_EXE_ggshape"));
    command.args(arguments.replace("TINY", TINY).split(' ')).env("HF_HUB_OFFLINE", "1");
    command
}

pub fn stdout(command: &mut Command) -> String {
    let output = command.output().unwrap();
    assert!(output.status.success() && output.stderr.is_empty(), "{output:?}");
    String::from_utf8(output.stdout).unwrap()
}

pub fn json(command: &mut Command) -> Value {
    serde_json::from_str(&stdout(command.arg("--json"))).unwrap()
}

pub fn complete(model: &str) -> Command {
    let mut command = ggshape(&format!("generate --model {model} --temperature 0 --max-tokens 48"));
    command.args(["--prompt", "The keeper"]);
    command
}

pub fn completion() -> Value {
    ggshape::read_json(format!("{TINY}/reference.json").as_ref()).unwrap()["completion"].take()
}

#[track_caller]
pub fn assert_fails(command: &mut Command, cause: &str) {
    let output = command.output().unwrap();
    let stderr = String::from_utf8(output.stderr).unwrap();
    assert!(stderr.contains(cause) && output.stdout.is_empty(), "{command:?}: {stderr}");
    assert_eq!(output.status.code(), Some(1));
}

pub fn copy_tiny(folder: &Path) {
    for file in fs::read_dir(TINY).unwrap().flatten() {
        fs::copy(file.path(), folder.join(file.file_name())).unwrap();
    }
}
