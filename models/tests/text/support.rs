use ggshape::{GgufWriter, TensorSource, prelude::*, read_json};
use ggshape_models::{ChatTemplate, Conversion, Message, Result};
use serde_json::Value;
use std::{
    fmt::Display,
    fs,
    path::{Path, PathBuf},
};
use tempfile::TempDir;

pub use ggshape_models::Decoder;

pub const FIXTURES: &str = "../tests/fixtures/text";
pub const TINY_LLAMA: &str = "../tests/fixtures/tiny-llama";
pub const FAMILIES: [&str; 6] = ["llama2", "llama3", "mistral", "qwen2", "qwen3", "gpt2"];

pub fn fixture(name: &str) -> PathBuf {
    Path::new(FIXTURES).join(name)
}

pub fn open(path: impl AsRef<Path>) -> Checkpoint {
    Checkpoint::open(path).unwrap()
}

pub fn tiny_model() -> Model<Decoder> {
    Model::load(TINY_LLAMA).unwrap()
}

pub fn reference(family: &str) -> Value {
    read_json(&fixture(family).join("reference.json")).unwrap()
}

pub fn parsed<T: serde::de::DeserializeOwned>(value: &Value) -> T {
    T::deserialize(value).unwrap()
}

/// A copy of a folder, to be spoiled.
pub fn copy_of(folder: impl AsRef<Path>) -> TempDir {
    let copy = tempfile::tempdir().unwrap();
    copy_into(folder.as_ref(), copy.path());
    copy
}

fn copy_into(folder: &Path, copy: &Path) {
    fs::create_dir_all(copy).unwrap();
    for entry in fs::read_dir(folder).unwrap().flatten() {
        let (from, to) = (entry.path(), copy.join(entry.file_name()));
        if from.is_dir() { copy_into(&from, &to) } else { _ = fs::copy(from, to).unwrap() }
    }
}

/// The `decoders` or the `embedders` of `scripts/prepare_text_models.py`.
pub fn prepared(kind: &str) -> Vec<PathBuf> {
    let entries = fs::read_dir(Path::new("../target/checkpoints").join(kind)).unwrap();
    let folders: Vec<PathBuf> = entries.map(|entry| entry.unwrap().path()).collect();
    assert!(!folders.is_empty());
    folders
}

/// The largest difference, as a share of the largest expected value.
pub fn relative_error(ours: &[f32], expected: &[f32]) -> f32 {
    assert_eq!(ours.len(), expected.len());
    let differences = ours.iter().zip(expected).map(|(a, b)| (a - b).abs());
    let largest = expected.iter().fold(0.0, |largest, value| value.abs().max(largest));
    // In this order a NaN is the largest.
    differences.max_by(f32::total_cmp).unwrap() / largest
}

pub fn edit_json(file: PathBuf, edit: impl FnOnce(&mut Value)) {
    let mut json = read_json(&file).unwrap();
    edit(&mut json);
    fs::write(file, json.to_string()).unwrap();
}

pub fn converted(checkpoint: &Checkpoint, kind: &str) -> Result<Checkpoint> {
    let folder = tempfile::tempdir().unwrap();
    let file = folder.path().join("out.gguf");
    Conversion::new(checkpoint, kind.parse()?)?.write(&file, |_, _| {})?;
    Ok(Checkpoint::from_bytes(fs::read(file).unwrap())?)
}

/// A GGUF file with changed metadata, and one tensor.
pub fn edited_gguf(file: PathBuf, edit: impl FnOnce(&mut GgufWriter)) -> Checkpoint {
    let original = open(file);
    let mut writer = GgufWriter::with_metadata_of(&original).unwrap();
    let one = TensorSource::Computed(Box::new(|| Ok(vec![1.0])));
    writer.add("one", &[1], WeightType::F32, one).unwrap();
    edit(&mut writer);
    let mut bytes = Vec::new();
    let keep = |piece: &[u8]| -> Result<()> {
        bytes.extend(piece);
        Ok(())
    };
    writer.write(1, keep).unwrap();
    Checkpoint::from_bytes(bytes).unwrap()
}

pub fn messages(list: &Value) -> Vec<Message> {
    let message =
        |one: &Value| Message { role: parsed(&one["role"]), content: parsed(&one["content"]) };
    list.as_array().unwrap().iter().map(message).collect()
}

#[track_caller]
pub fn assert_lays_out(template: &ChatTemplate, chats: &Value, name: &str) {
    for chat in chats.as_array().unwrap() {
        let messages = messages(&chat["messages"]);
        assert_eq!(template.render(&messages).unwrap(), chat["text"], "{name}");
        assert_eq!(
            template.encode(&messages).unwrap(),
            parsed::<Vec<u32>>(&chat["tokens"]),
            "{name}"
        );
    }
}

#[track_caller]
pub fn assert_fails_with<T>(outcome: Result<T, impl Display>, expected: &str) {
    let Err(error) = outcome else { panic!("this should fail with {expected:?}") };
    assert!(error.to_string().contains(expected), "{error} lacks {expected:?}");
}
