use crate::support::*;
use ggshape::{TensorSource, prelude::*};
use ggshape_models::{Conversion, Result};
use serde_json::json;
use std::{
    fs,
    sync::atomic::{AtomicBool, Ordering},
};

fn kind_of(checkpoint: &Checkpoint, name: &str) -> String {
    checkpoint.tensors()[&format!("{name}.weight")].stored.clone().unwrap().to_string()
}

#[test]
fn tensors_and_metadata_are_those_of_llama_cpps_converter() {
    // These describe the file, or the tokenizer tests cover them.
    let is_compared = |key: &&str| {
        !["general.name", "general.size_label", "general.basename"].contains(key)
            && !key.ends_with("scores")
            && !key.contains(".add_")
    };
    for family in FAMILIES {
        let ours = converted(&open(fixture(family)), "f16").unwrap();
        let theirs = open(fixture(family).join("llama-cpp.gguf"));
        for key in theirs.config().keys().filter(is_compared) {
            assert_eq!(ours.config().get(key), theirs.config().get(key), "{family}: {key}");
        }
        assert!(ours.tensors().keys().eq(theirs.tensors().keys()), "{family}");
        for ((name, ours), theirs) in ours.tensors().iter().zip(theirs.tensors().values()) {
            assert_eq!((&ours.shape, &ours.stored), (&theirs.shape, &theirs.stored), "{name}");
            // The frequencies are computed, in f64 here and in f32 there.
            let slack = if name == "rope_freqs.weight" { 1e-6 } else { 0.0 };
            let mut pairs = ours.values().unwrap().into_iter().zip(theirs.values().unwrap());
            assert!(pairs.all(|(a, b)| (a - b).abs() <= slack), "{family}: {name}");
        }
    }
}

#[test]
fn a_sliding_window_is_kept_unless_it_is_null() {
    let window = |folder: &tempfile::TempDir| {
        converted(&open(folder), "f16").unwrap().config().get("llama.attention.sliding_window")
    };
    let folder = copy_of(fixture("mistral"));
    assert_eq!(window(&folder), Some(json!(24)));
    edit_json(folder.path().join("config.json"), |json| json["sliding_window"] = json!(null));
    assert_eq!(window(&folder), None);
}

#[test]
fn a_converted_file_scores_as_its_source_does() -> Result<()> {
    let scores = |checkpoint| {
        Blueprint::<Decoder>::new(checkpoint, Options::new())?.load()?.runner().run(&[5, 6, 7])
    };
    let (original, file) =
        (scores(open(TINY_LLAMA))?, scores(converted(&open(TINY_LLAMA), "f32")?)?);
    assert!(original.iter().zip(&*file).all(|(a, b)| (a - b).abs() < 1e-4));
    Ok(())
}

#[test]
fn requantising_equals_quantising_and_keeps_the_metadata() -> Result<()> {
    let exact = converted(&open(TINY_LLAMA), "f32")?;
    let (direct, twice) = (converted(&open(TINY_LLAMA), "q4_0")?, converted(&exact, "q4_0")?);
    assert!(direct.config().keys().all(|key| direct.config().get(key) == twice.config().get(key)));
    for (name, tensor) in direct.tensors() {
        assert_eq!(tensor.values()?, twice.tensors()[name].values()?, "{name}");
    }
    let kinds = ["blk.0.attn_q", "token_embd", "output_norm"].map(|name| kind_of(&twice, name));
    assert_eq!(kinds, ["q4_0", "q8_0", "f32"]);
    assert_eq!(kind_of(&converted(&exact, "q4_k")?, "blk.0.attn_q"), "q5_0");
    assert_eq!(kind_of(&converted(&open(fixture("qwen2")), "q8_0")?, "output"), "f16");
    Ok(())
}

#[test]
fn a_large_matrix_is_quantised_in_order_on_any_number_of_threads() -> Result<()> {
    let values: Vec<f32> = (0..4099 * 256).map(|at| (at as f32 / 999.0).sin()).collect();
    let large = edited_gguf(fixture("qwen2/llama-cpp.gguf"), |file| {
        for name in ["token_embd.weight", "output.weight"] {
            let values = values.clone();
            let source = TensorSource::Computed(Box::new(move || Ok(values.clone())));
            file.add(name, &[4099, 256], WeightType::F32, source).unwrap();
        }
    });
    let folder = tempfile::tempdir().unwrap();
    let [one, many] = [1, 8].map(|threads| {
        let (file, mut last) = (folder.path().join("out.gguf"), (0, 0));
        let conversion = Conversion::new(&large, WeightType::Q4_0).unwrap().threads(threads);
        conversion.write(&file, |done, total| last = (done, total)).unwrap();
        let bytes = fs::read(file).unwrap();
        assert_eq!(last, (bytes.len() as u64, bytes.len() as u64));
        bytes
    });
    assert!(one == many);
    let file = Checkpoint::from_bytes(one)?;
    assert_eq!(["token_embd", "output"].map(|name| kind_of(&file, name)), ["q4_0", "q6_k"]);
    let read = file.tensors()["output.weight"].values()?;
    assert!(read.iter().zip(values).all(|(a, b)| (a - b).abs() < 1.0 / 32.0));
    Ok(())
}

#[test]
fn what_gguf_cannot_say_is_refused() {
    for (family, key, value, cause) in [
        ("llama3", "model_type", json!("gemma"), "\"gemma\", and only these can be converted"),
        ("llama3", "hidden_act", json!("relu"), "its `hidden_act` is \"relu\""),
        (
            "llama3",
            "rope_scaling",
            json!({"type": "dynamic", "rope_type": "dynamic"}),
            "rope type \"dynamic\"",
        ),
        ("llama3", "tie_word_embeddings", json!(false), "`lm_head.weight` is missing"),
        (
            "llama3",
            "num_hidden_layers",
            json!(4e9),
            "`model.layers.2.input_layernorm.weight` is missing",
        ),
        (
            "llama3",
            "num_hidden_layers",
            json!(1),
            "`model.layers.1.input_layernorm.weight` is no part",
        ),
        ("llama3", "intermediate_size", json!(25), "is [24, 16], but the config implies [25, 16]"),
        ("llama3", "num_attention_heads", json!(0), "must be a positive number"),
        ("qwen2", "use_sliding_window", json!(true), "`use_sliding_window`"),
        ("mistral", "model_type", json!("qwen2"), "q_proj.bias` is missing"),
        ("gpt2", "activation_function", json!("relu"), "`activation_function`"),
    ] {
        let folder = copy_of(fixture(family));
        edit_json(folder.path().join("config.json"), |config| config[key] = value);
        assert_fails_with(converted(&open(&folder), "f16"), cause);
    }
    assert_fails_with(converted(&open(TINY_LLAMA), "iq2_xs"), "cannot be made in iq2_xs");

    let folder = copy_of(fixture("qwen2"));
    edit_json(folder.path().join("tokenizer.json"), |json| {
        json["normalizer"]["type"] = "NFKC".into()
    });
    assert_fails_with(converted(&open(&folder), "f16"), "GGUF has no name for the pre-tokenizer");
    let weights = fs::read(folder.path().join("model.safetensors")).unwrap();
    fs::write(folder.path().join("model.safetensors"), &weights[..weights.len() - 1]).unwrap();
    assert_fails_with(converted(&open(&folder), "f16"), "cut short");
}

#[test]
fn a_conversion_that_stops_leaves_the_old_file_and_nothing_else() -> Result<()> {
    let (folder, flag) = (tempfile::tempdir().unwrap(), AtomicBool::new(false));
    let (file, tiny) = (folder.path().join("out.gguf"), open(TINY_LLAMA));
    fs::write(&file, "old").unwrap();

    let conversion = Conversion::new(&tiny, WeightType::F16)?.cancel_on(&flag);
    let stop_halfway = |done, total| flag.store(done > total / 2, Ordering::Relaxed);
    assert_fails_with(conversion.write(&file, stop_halfway), "cancelled");
    let huge = edited_gguf(fixture("qwen2/llama-cpp.gguf"), |file| {
        let source = TensorSource::Computed(Box::new(|| Ok(vec![1e6])));
        file.add("huge", &[1, 1], WeightType::F32, source).unwrap();
    });
    let outcome = Conversion::new(&huge, WeightType::F16)?.write(&file, |_, _| {});
    assert_fails_with(outcome, "`huge` has a value that f16 cannot hold");

    assert_eq!(fs::read(&file).unwrap(), b"old");
    assert_eq!(fs::read_dir(&folder).unwrap().count(), 1);
    Ok(())
}

#[cfg(unix)]
#[test]
fn an_input_is_never_replaced() -> Result<()> {
    let folder = copy_of(fixture("qwen2"));
    let at = |name: &str| folder.path().join(name);
    fs::hard_link(at("llama-cpp.gguf"), at("hard.gguf")).unwrap();
    std::os::unix::fs::symlink("llama-cpp.gguf", at("soft.gguf")).unwrap();
    for (input, output) in [
        ("llama-cpp.gguf", "./llama-cpp.gguf"),
        ("llama-cpp.gguf", "hard.gguf"),
        ("llama-cpp.gguf", "soft.gguf"),
        ("soft.gguf", "llama-cpp.gguf"),
        ("", "model.safetensors"),
        ("", "tokenizer.json"),
    ] {
        let outcome =
            Conversion::new(&open(at(input)), WeightType::F32)?.write(at(output), |_, _| {});
        assert_fails_with(outcome, "would replace the input");
    }
    let outcome = Conversion::new(&open(&folder), WeightType::F32)?.write(&folder, |_, _| {});
    assert_fails_with(outcome, "is not a file");
    Ok(())
}
