use crate::{assert_refused, filled, fixture, tagger::*};
use ggshape::{Comparison, Kernels, Part, array, prelude::*, write_safetensors};
use ggshape_models::{Conversion, Gpt2, dims};

/// There must be just one, and it must be this.
#[track_caller]
fn assert_blames(comparison: &Comparison, module: &str, part: Part, code: &str) -> f64 {
    let mut differences = comparison.differences().filter(|check| check.part != Part::EndToEnd);
    let first = differences.next().unwrap_or_else(|| panic!("{comparison:#}"));
    assert_eq!((&*first.module, first.part), (module, part), "{comparison:#}");
    assert!(line_at(first.location).contains(code), "{comparison}");
    assert!(differences.next().is_none(), "{comparison:#}");
    let text = comparison.to_string();
    assert!(text.contains(&format!("`{module}` is off by {:.1e}", first.error)), "{text}");
    assert!(text.contains(&first.location.to_string()), "{text}");
    println!("{text}");
    first.error
}

#[test]
fn a_right_port_matches_in_every_layer() {
    for kernels in [Kernels::Best, Kernels::Ggml] {
        let blueprint = Blueprint::<Net>::new(fixture("porting"), Options::new().kernels(kernels));
        let comparison = blueprint.unwrap().load().unwrap().compare(RECORDING).unwrap();
        assert!(comparison.checks.iter().all(|check| check.error < 2e-6), "{comparison:#}");
        assert!(comparison.to_string().starts_with("all 28 outputs match"), "{comparison}");
        assert!(comparison.unpaired.is_empty());
    }
}

#[test]
fn a_wrong_epsilon_in_layer_3_is_named() {
    #[module]
    #[config(Heads = "num_attention_heads")]
    struct WrongEpsilon {
        embed: Embedding<Vocab, Embed>,
        blocks: Repeat<Block, 3>,
        #[weight(name = "blocks.3")]
        #[config(NormEps = 1e-6)]
        last: Block,
        head: Linear<Embed, 5>,
    }
    let forward = |net: &WrongEpsilon, tokens: Tokens| {
        let blocks = net.blocks.iter().chain([&net.last]);
        net.head.forward(blocks.fold(net.embed.forward(tokens), |x, block| block.forward(x, None)))
    };
    let model = Model::<WrongEpsilon>::load(FOLDER).unwrap();
    let comparison = model.compare_call(forward, RECORDING).unwrap();
    let blamed: Vec<_> =
        comparison.differences().map(|check| (&*check.module, check.part)).collect();
    assert_eq!(
        blamed,
        ["blocks.3.norm1", "blocks.3.norm2"].map(|n| (n, Part::Output)),
        "{comparison:#}"
    );
    let first = comparison.first_difference().unwrap();
    assert!(line_at(first.location).contains("self.norm1.forward"), "{comparison}");
    assert!(first.error < 1e-4, "{comparison}");
    println!("{comparison}");
}

#[test]
fn a_swapped_gelu_is_named() {
    let planted = |net: &Net, tokens| net.with_mistake(tokens, &[(1, Mistake::Gelu)]);
    let comparison = load().compare_call(planted, RECORDING).unwrap();
    let error = assert_blames(&comparison, "blocks.1.act", Part::Output, "gelu_tanh");
    assert!((1e-4..1e-3).contains(&error), "{comparison}");
}

#[test]
fn the_wrong_rope_pairing_is_named() {
    let planted = |net: &Net, tokens| net.with_mistake(tokens, &[(2, Mistake::Pairing)]);
    let comparison = load().compare_call(planted, RECORDING).unwrap();
    assert!(assert_blames(&comparison, "blocks.2.attn", Part::Query, "q.rope(") > 0.1);
}

#[test]
fn a_wrong_mask_is_traced_to_attention_and_not_to_its_queries() {
    let planted = |net: &Net, tokens| net.with_mistake(tokens, &[(0, Mistake::Mask)]);
    let comparison = load().compare_call(planted, RECORDING).unwrap();
    assert_blames(&comparison, "blocks.0.attn.out", Part::Input, "q.attention(");
    let suspects = &comparison.first_difference().unwrap().suspects;
    assert!(suspects.iter().all(|(name, _)| name != "blocks.0.attn.rope"), "{comparison}");
}

#[test]
fn two_mistakes_show_in_one_call() {
    let planted =
        |net: &Net, x| net.with_mistake(x, &[(0, Mistake::Gelu), (3, Mistake::NoResidual)]);
    let comparison = load().compare_call(planted, RECORDING).unwrap();
    let blamed: Vec<_> = comparison.differences().map(|check| &*check.module).collect();
    assert_eq!(blamed, ["blocks.0.act", "blocks.3", ""], "{comparison:#}");
}

#[test]
fn a_quantised_file_stands_alone_and_is_near() {
    let folder = tempfile::tempdir().unwrap();
    let (checkpoint, file) = (fixture("porting"), folder.path().join("tagger.gguf"));
    let conversion = Conversion::for_model::<Net>(&checkpoint, WeightType::Q8_0).unwrap();
    conversion.write(&file, |_, _| {}).unwrap();
    let comparison = Model::<Net>::load(&file).unwrap().compare(RECORDING).unwrap();
    assert_eq!(comparison.first_difference().unwrap().module, "embed");
    let comparison = comparison.within(0.02);
    assert!(comparison.first_difference().is_none(), "{comparison:#}");
}

#[test]
fn a_converted_file_keeps_its_config_and_turns_transposed_matrices() {
    #[module]
    #[config(NormEps = "norm.eps")]
    #[weight(transposed)]
    struct Turned {
        fc: Linear<2, 3>,
        norm: RmsNorm<3>,
    }
    let tensors = [
        ("fc.weight", &[2, 3][..], &[1., 2., 3., 4., 5., 6.][..]),
        ("norm.weight", &[3], &[1.; 3]),
    ];
    let checkpoint = Checkpoint::from_tensors(tensors).unwrap();
    let checkpoint = checkpoint.with_config(r#"{"norm": {"eps": 0.333333}}"#).unwrap();
    let file = tempfile::NamedTempFile::new().unwrap();
    let conversion = Conversion::for_model::<Turned>(&checkpoint, WeightType::F16).unwrap();
    conversion.write(file.path(), |_, _| {}).unwrap();

    let mut runner = Model::<Turned>::load(file.path()).unwrap().runner();
    let y = runner.call(|m, x: Tensor![2]| m.norm.forward(m.fc.forward(x)), &[1.0, 0.0]).unwrap();
    assert!((y * 5f32.sqrt()).is_close(&array![1.0, 2.0, 3.0], 1e-5));
    assert_refused(Conversion::for_model::<Gpt2>(&checkpoint, WeightType::F16), &["missing"]);
}

#[module]
struct Pair {
    #[weight(name = "trunk.fc")]
    first: Linear<2, 2>,
    #[weight(name = "trunk.skipped")]
    second: Linear<2, 2>,
}

fn compare_pair(arrays: &[(&str, &dyn ggshape::AnyArray)]) -> ggshape::Result<Comparison> {
    let weights = filled(&[("trunk.fc.weight", &[2, 2]), ("trunk.skipped.weight", &[2, 2])], 1.0);
    let model = Blueprint::<Pair>::new(weights, Options::new())?.load()?;
    let file = tempfile::NamedTempFile::new().unwrap();
    write_safetensors(file.path(), arrays)?;
    let twice = |pair: &Pair, x: Tensor![dims::Seq, 2]| {
        pair.second.forward((pair.first.forward(pair.first.forward(x)) * 0.5).label("half"))
    };
    model.compare_call(twice, file.path())
}

fn row(value: f32) -> Array![1, 1, 2] {
    array![[[value, value]]]
}

#[test]
fn names_pair_up_by_call_by_label_and_without_their_start() {
    let (x, once, twice) = (row(1.0), row(2.0), row(4.0));
    let comparison = compare_pair(&[
        ("0:input:", &x),
        ("1:output:fc", &once),
        ("2:output:fc", &twice),
        ("10:output:half", &row(3.0)),
    ]);
    let comparison = comparison.unwrap();
    let errors: Vec<_> = comparison.checks.iter().map(|c| (&*c.module, c.error as f32)).collect();
    assert_eq!(errors, [("fc", 0.0), ("fc", 0.0), ("half", 1.0 / 3.0)]);
    assert_eq!(comparison.unpaired, ["second"]);
}

#[test]
fn another_shape_or_a_nan_is_a_difference() {
    let wide: Array![1, 3] = array![[2.0, 2.0, 2.0]];
    for output in [&wide as &dyn ggshape::AnyArray, &row(f32::NAN)] {
        let comparison = compare_pair(&[("0:input:", &row(1.0)), ("1:output:fc", output)]).unwrap();
        assert_eq!(comparison.within(1e9).first_difference().unwrap().error, f64::INFINITY);
    }
}

#[test]
fn a_file_that_is_no_recording_of_the_model_is_refused() {
    assert_refused(load().compare(format!("{FOLDER}/model.safetensors")), &["no recording"]);
    assert_refused(load().compare("missing"), &["cannot read missing"]);
    assert_refused(
        compare_pair(&[("0:output:fc", &row(1.0))]),
        &["takes 1 inputs, and this has 0"],
    );
    assert_refused(compare_pair(&[("0:input:", &row(1.0))]), &["no output of the model"]);
}
