//! Taps, and the check for values that are not finite.

use crate::{assert_refused, filled, fixture, tagger::*};
use ggshape::{Kernels, array, prelude::*};
use ggshape_models::{Llama, dims};

#[test]
fn layers_and_the_ops_between_them_are_tapped_by_name() {
    let (mut runner, tokens) = (load().runner(), recorded("input", ""));
    let untapped = runner.run(&tokens).unwrap();
    runner.tap(&["blocks.2.norm2", "blocks.1.add#2", "blocks.0.gelu_erf", "input"]);
    assert!(runner.run(&tokens).unwrap().is_close(&untapped, 1e-5));
    for (ours, theirs) in [("blocks.2.norm2", "blocks.2.norm2"), ("blocks.1.add#2", "blocks.1")] {
        let tapped: Array![Batch, Seq, Embed] = runner.tapped(ours).unwrap();
        assert!(tapped.is_close(&recorded("output", theirs), 1e-5), "{ours}");
    }
    let tapped: Array![Batch, Seq, Hidden] = runner.tapped("blocks.0.gelu_erf").unwrap();
    assert!(tapped.is_close(&recorded("output", "blocks.0.act"), 1e-5));
    assert_eq!(runner.tapped("input").ok(), Some(tokens));
    assert_refused(runner.tapped::<(Seq,), f32>("blocks.2.norm2"), &["cannot be [1, 6, 32]"]);
    assert_refused(runner.tapped::<(Seq,), f32>("head"), &["did not tap `head`"]);
}

#[test]
fn every_row_of_a_plan_can_be_tapped() {
    let blueprint = Blueprint::<Net>::new(fixture("porting"), Options::new()).unwrap();
    let plan = blueprint.plan(&[Batch.is(1), Seq.is(6)]).unwrap();
    let mut runner = blueprint.load().unwrap().runner();
    runner.tap(&plan.rows.iter().map(|row| &*row.name).collect::<Vec<_>>());
    let scores = runner.run(&recorded("input", "")).unwrap();
    assert_eq!(runner.tapped("head").ok(), Some(scores));
    for row in plan.rows.iter().filter(|row| row.shape.len() == 4) {
        let heads: Array![Batch, Seq, Heads, HeadDim] = runner.tapped(&row.name).unwrap();
        assert_eq!(heads.sizes()[..], row.shape);
    }
}

#[test]
fn watching_keeps_the_cache_and_the_graphs_in_step() {
    let model = Model::<Llama>::load("../tests/fixtures/tiny-llama").unwrap();
    let (mut plain, mut watched) = (model.runner(), model.runner());
    let mut step = |watched: &mut Runner<Llama>, token| {
        assert!(watched.run(&[token]).unwrap().is_close(&plain.run(&[token]).unwrap(), 1e-4));
        watched.graphs_built()
    };
    watched.tap(&["model.layers.1.mlp.up_proj"]);
    assert_eq!([step(&mut watched, 5), step(&mut watched, 6)], [1, 1]);
    let up: Array![1, dims::Hidden] = watched.tapped("model.layers.1.mlp.up_proj").unwrap();
    assert_eq!(up.len(), 96);
    watched.tap(&["norm"]);
    watched.check_finite(true);
    assert_eq!(step(&mut watched, 7), 2);
    assert_eq!(watched.tapped::<(Fixed<1>, dims::Embed), f32>("norm").unwrap().len(), 64);

    watched.tap(&["layers.1.upp"]);
    assert_refused(watched.run(&[8]), &["cannot tap `layers.1.upp`", "nearest are `layers.1.up`"]);
    watched.tap(&[]);
    watched.check_finite(false);
    assert_eq!(step(&mut watched, 8), 3);
}

#[test]
fn a_watched_call_writes_state() {
    #[module]
    struct Counter {
        sum: State![1],
    }
    let add = |counter: &Counter, x: Tensor![1]| {
        counter.sum.set((counter.sum.get().label("sum") + x).label("sum"));
    };
    let blueprint = Blueprint::<Counter>::new(filled(&[], 0.0), Options::new()).unwrap();
    let mut runner = blueprint.load().unwrap().runner();
    runner.tap(&["sum", "sum#2"]);
    [1.0, 2.0].into_iter().for_each(|x| runner.call(add, &[x]).unwrap());
    let sums = ["sum", "sum#2"].map(|name| runner.tapped::<(Fixed<1>,), f32>(name).unwrap()[0]);
    assert_eq!(sums, [1.0, 3.0]);
}

model! {
    Loud: [1, 1, 2, 2] -> [1, 1, 2, 2] {
        first: Conv2d<1, 1, Win<1>>,
        second: Conv2d<1, 1, Win<1>>,
        tanh,
    }
}
const SECOND_LINE: u32 = line!() - 4;

fn loud(weight: f32, kernels: Kernels) -> Runner<Loud> {
    let weights = filled(&[("first.weight", &[1; 4]), ("second.weight", &[1; 4])], weight);
    let blueprint = Blueprint::<Loud>::new(weights, Options::new().kernels(kernels)).unwrap();
    let mut runner = blueprint.load().unwrap().runner();
    runner.check_finite(true);
    runner
}

#[test]
fn the_first_node_that_is_not_finite_is_named_though_the_result_is_finite() {
    let image = |value| Array::new([1, 1, 2, 2], vec![1.0, -1.0, 1.0, value]).unwrap();
    for kernels in [Kernels::Best, Kernels::Ggml] {
        let (mut runner, line) = (loud(1e19, kernels), format!("{}:{SECOND_LINE}:", file!()));
        assert_refused(runner.run(&image(10.0)), &["conv: `second` has an infinity", &line]);
        assert_refused(runner.run(&image(f32::NAN)), &["`input` has NaN"]);
        // Values of 1e38 are finite, though their sum is not.
        assert_eq!(*runner.run(&image(1.0)).unwrap(), [1.0, -1.0, 1.0, 1.0]);
        runner.check_finite(false);
        assert_eq!(runner.run(&image(10.0)).unwrap()[3], 1.0);
        assert_refused(loud(f32::NAN, kernels).run(&image(1.0)), &["`first.weight` has NaN"]);
    }
}

#[test]
fn a_mask_of_infinities_passes_until_it_hides_everything() {
    let mut runner = loud(1.0, Kernels::Best);
    let masked =
        |_: &Loud, x: Tensor![2]| (x.masked_fill(x.lt(0.0), f32::NEG_INFINITY) * 2.0).softmax(Last);
    assert_eq!(runner.call(masked, &[1.0, -1.0]).unwrap(), array![1.0, 0.0]);
    assert_refused(runner.call(masked, &[-1.0, -1.0]), &["`softmax` has NaN"]);
}
