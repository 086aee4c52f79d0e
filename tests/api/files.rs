//! Weight files: the ways to open them, and damaged ones.

use crate::support::*;
use ggshape::prelude::*;
use ggshape_models::Llama;
use std::{fs, path::Path};

fn logits(checkpoint: Checkpoint, options: Options) -> Vec<f32> {
    load::<Llama>(&checkpoint, options).unwrap().runner().run(&[5, 6, 7]).unwrap().to_vec()
}

#[test]
fn mapped_owned_static_and_misaligned_bytes_give_the_same_result() {
    let path = Path::new(TINY_LLAMA).join("model.gguf");
    let expected = logits(Checkpoint::open(&path).unwrap(), Options::new());
    let bytes = fs::read(&path).unwrap();
    for shift in 0..4 {
        let shifted: &'static [u8] = [&[0; 4][..shift], &bytes].concat().leak();
        assert_eq!(
            logits(Checkpoint::from_bytes(&shifted[shift..]).unwrap(), Options::new()),
            expected
        );
    }
    assert_eq!(logits(Checkpoint::from_bytes(bytes).unwrap(), Options::new()), expected);
}

#[test]
fn owned_weights_outlive_their_file() {
    #[module]
    struct Large {
        w: Param![65536],
    }
    let (file, values) = (tempfile::NamedTempFile::new().unwrap(), noise(0, 65536));
    fs::write(&file, gguf("w", &[65536], 0, bytemuck::cast_slice(&values))).unwrap();
    let read = |model: &Model<Large>| model.runner().call(|m, ()| m.w.get(), ()).unwrap();
    assert_eq!(*read(&Model::load(&file).unwrap()), values);

    let owned = load(&Checkpoint::open(&file).unwrap(), Options::new().owned()).unwrap();
    fs::write(&file, "gone").unwrap();
    assert_eq!(*read(&owned), values);
}

#[test]
fn every_truncation_is_an_error() {
    #[module]
    struct Small {
        _w: Param![2, 3],
    }
    let data = [0; 24];
    let view = safetensors::tensor::TensorView::new(safetensors::Dtype::F32, vec![2, 3], &data);
    let safetensors = safetensors::serialize([("_w", view.unwrap())], None).unwrap();
    for file in [gguf("_w", &[2, 3], 0, &data), safetensors] {
        assert!(Model::<Small>::from_bytes(file.clone()).is_ok());
        for len in 0..file.len() {
            assert!(Model::<Small>::from_bytes(file[..len].to_vec()).is_err(), "{len}");
        }
    }
}

#[test]
fn a_file_that_is_no_checkpoint_is_named_for_what_it_is() {
    let pointer = b"version https://git-lfs.github.com/spec/v1\n";
    assert_fails_with(Checkpoint::from_bytes(&pointer[..]), "Git LFS pointer");
    assert_fails_with(
        Checkpoint::from_bytes(&b"<!DOCTYPE html>"[..]),
        "neither a safetensors nor a GGUF",
    );
    assert_fails_with(Checkpoint::open("no/such/file"), "cannot read no/such/file");
    assert_fails_with(
        Checkpoint::open(tempfile::tempdir().unwrap()),
        "no .safetensors or .gguf file",
    );
}

#[test]
fn an_index_cannot_name_a_file_outside_its_folder() {
    let folder = tempfile::tempdir().unwrap();
    let index = r#"{"weight_map": {"w": "../model.safetensors"}}"#;
    fs::write(folder.path().join("model.safetensors.index.json"), index).unwrap();
    assert_fails_with(Checkpoint::open(&folder), "a file in the same folder");
}
