//! `include_weights!`. That these compile shows that its check passes what loading does, and
//! `mistakes/` shows what it refuses.

use crate::support::*;
use ggshape::{Module, Scope, prelude::*};
use ggshape_models::{
    Bert, Decoder, Gpt2, LanguageModel, Llama, Tokenizer,
    vision::{ResNet, UNet, Vae},
};

#[track_caller]
fn assert_runs_as_its_file<M: LanguageModel + Module>(embedded: Embedded<M>, path: &str) {
    let scores = |model: Model<M>| model.runner().run(&[5, 6, 7]).unwrap().to_vec();
    assert_eq!(scores(embedded.load().unwrap()), scores(Model::load(path).unwrap()), "{path}");
}

macro_rules! assert_each_runs_as_its_file {
    ($($model:ty: $($file:literal),*;)*) => {$($(
        assert_runs_as_its_file(
            include_weights!($model, concat!(env!("CARGO_MANIFEST_DIR"), "/fixtures/text/", $file)),
            concat!("fixtures/text/", $file),
        );
    )*)*};
}

#[test]
fn embedded_decoders_give_the_scores_of_their_files() {
    assert_each_runs_as_its_file! {
        Llama: "llama3/model.safetensors", "llama3/llama-cpp.gguf", "qwen2/model.safetensors",
            "qwen3/model.safetensors", "qwen3/llama-cpp.gguf";
        Gpt2: "gpt2/model.safetensors", "gpt2/llama-cpp.gguf";
        Decoder: "mistral/model.safetensors";
    }
}

#[test]
fn other_names_and_optional_parts_pass() {
    macro_rules! assert_each_loads {
        ($($model:ty: $($file:literal),*;)*) => {$($(
            include_weights!($model, concat!("../fixtures/", $file, "model.safetensors")).load().unwrap();
        )*)*};
    }
    assert_each_loads! {
        Bert: "embedders/old/", "embedders/new/";
        ResNet: "vision/basic/", "vision/bottleneck/";
        Vae: "vision/vae/diffusion_pytorch_", "vision/vae-old-names/diffusion_pytorch_";
        UNet: "vision/unet-conv/diffusion_pytorch_", "vision/unet-linear/diffusion_pytorch_";
    }
}

#[test]
fn an_embedded_gguf_brings_its_tokenizer() {
    static WEIGHTS: Embedded<Llama> =
        include_weights!(Llama, "../fixtures/text/llama3/llama-cpp.gguf");
    let encode = |checkpoint| Tokenizer::of(&checkpoint).unwrap().encode("the keeper").unwrap();
    let file = Checkpoint::open("fixtures/text/llama3/llama-cpp.gguf").unwrap();
    assert_eq!(encode(WEIGHTS.checkpoint().unwrap()), encode(file));
}

/// Its one tensor is `[1.5, -2.0]`, at an odd offset because the header has no padding.
macro_rules! unpadded {
    ($model:ty) => {
        include_weights!($model, "../fixtures/unpadded.safetensors")
    };
}

#[test]
fn weights_are_aligned_and_used_in_place() {
    #[module]
    struct Pair {
        values: Param![2],
    }
    let embedded = unpadded!(Pair);
    let (header, data) = embedded.bytes().split_at(embedded.bytes().len() - 8);
    assert_eq!((header.len() % 2, data.as_ptr().addr() % 64), (1, 0));

    let mut runner = embedded.load().unwrap().runner();
    assert_eq!(*runner.call(|pair, ()| pair.values.get(), ()).unwrap(), [1.5, -2.0]);
    let address = runner.call(|pair, ()| address_of(pair.values.get()), ()).unwrap();
    assert_eq!(*address, address_as_floats(data));
}

#[test]
fn what_the_compiler_cannot_see_is_left_to_loading() {
    struct ByHand;
    impl Module for ByHand {
        fn load(scope: Scope<'_>) -> Self {
            scope.child("values").load::<Param![3]>();
            Self
        }
    }
    assert_fails_with(unpadded!(ByHand).load(), "unpadded.safetensors does not fit");

    #[module]
    struct Conditional {
        #[weight(when("has_values" == true))]
        _absent: Option<Param![3]>,
        #[weight(name = "values")]
        _either: Either<Param![2, 2], Param![2]>,
    }
    unpadded!(Conditional).load().unwrap();
}

#[test]
fn a_module_may_hold_itself() {
    dims!(Branches);

    #[module]
    struct Tree {
        values: Param![2],
        children: Option<Repeat<Tree, Branches>>,
    }
    let checkpoint = random_checkpoint(&[("values", &[2]), ("children.0.values", &[2])]);
    let tree = load::<Tree>(&checkpoint, Options::new()).unwrap();
    assert_eq!(tree.children.as_ref().unwrap()[0].values.layer(), "children.0");
}
