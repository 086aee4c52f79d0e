//! Each file in `scaffolds/` is compiled here, and must be what `scaffold` writes now.
//! `GGSHAPE_UPDATE=1` rewrites them.

use crate::{assert_refused, filled, fixture, tagger};
use ggshape::{Module, prelude::*};
use ggshape_models::scaffold;
use std::{env, fs};

macro_rules! compile {
    ($($name:ident),*) => {$(
        #[allow(dead_code, reason = "it has no `forward`")]
        mod $name {
            include!(concat!("scaffolds/", stringify!($name), ".rs"));
        }
    )*};
}

compile!(gpt2, llama, odd, resnet, unet);

#[track_caller]
fn assert_scaffolds<M: Module>(checkpoint: Checkpoint, name: &str) {
    let (source, path) =
        (scaffold(&checkpoint).unwrap(), format!("tests/porting/scaffolds/{name}.rs"));
    if env::var_os("GGSHAPE_UPDATE").is_some() {
        return fs::write(path, source).unwrap();
    }
    assert!(source == fs::read_to_string(path).unwrap(), "{name} is now:\n{source}");
    assert!(source.is_ascii() && !source.contains(|c: char| c.is_control() && c != '\n'));
    Blueprint::<M>::new(checkpoint, Options::new()).unwrap().load().unwrap();
}

#[test]
fn a_scaffold_compiles_and_loads_its_file() {
    assert_scaffolds::<tagger::Net>(fixture("porting"), "tagger");
    assert_scaffolds::<llama::Net>(fixture("tiny-llama/model.gguf"), "llama");
    assert_scaffolds::<gpt2::Net>(fixture("text/gpt2"), "gpt2");
    assert_scaffolds::<resnet::Net>(fixture("vision/bottleneck"), "resnet");
    assert_scaffolds::<unet::Net>(fixture("vision/unet-conv"), "unet");
}

#[test]
fn odd_names_and_shapes_compile_and_load_too() {
    let shapes: &[(&str, &[usize])] = &[
        ("\")] fn main() {} /*\n\u{202e}\\.weight", &[2, 3]),
        ("", &[]),
        ("a..b", &[1]),
        ("type", &[2]),
        ("type.self", &[2]),
        ("Option.x", &[1]),
        ("Option.X", &[2]),
        ("empty", &[0]),
        ("seven axes", &[1; 7]),
        ("007", &[1]),
        ("99999999999999999999999", &[1]),
        ("mlp.0.weight", &[4, 2]),
        ("mlp.2.weight", &[3, 4]),
        ("stack.0.w", &[1]),
        ("stack.1.w", &[2]),
        ("stack.2.weight", &[2, 2]),
        ("stack.3.weight", &[2, 2]),
        ("up.weight", &[2, 3, 1, 70]),
        ("up.bias", &[3]),
        ("signal.weight", &[2, 3, 5]),
        ("attn.in_proj_weight", &[6, 2]),
        ("attn.in_proj_bias", &[6]),
        ("attn.out_proj.weight", &[2, 2]),
        ("attn.out_proj.bias", &[2]),
        ("final_norm.weight", &[2]),
    ];
    assert_scaffolds::<odd::Net>(filled(shapes, 1.0), "odd");
}

#[test]
fn a_header_past_the_limits_is_refused() {
    assert_refused(scaffold(&filled(&[], 0.0)), &["it has 0 tensors"]);
    assert_refused(scaffold(&filled(&[(&["a"; 33].join("."), &[1])], 0.0)), &["over 32 parts"]);
}
