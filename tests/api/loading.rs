//! Matching a model's fields to a checkpoint.

use crate::support::*;
use ggshape::{Error, WeightProblem, prelude::*};

dims!(Batch, In, Hidden, Out, Depth, Heads, HeadDim, Embed = Heads * HeadDim);

model! {
    Mlp: [Batch, In] -> [Batch, Out] {
        #[weight(name = "first.dense")]
        up: Linear<In, Hidden>, relu,
        blocks: Repeat<Linear<Hidden, Hidden>, Depth>,
        down: Linear<Hidden, Out>,
    }
}

#[test]
fn sizes_come_from_the_weights_so_one_type_loads_two_models() {
    for (hidden, last) in [(4, "blocks.1.weight"), (1, "down.bias")] {
        let last_shape = if hidden == 4 { &[4, 4][..] } else { &[1] };
        let file = random_checkpoint(&[
            ("first.dense.weight", &[hidden, 3]),
            ("blocks.0.weight", &[hidden, hidden]),
            ("down.weight", &[1, hidden]),
            (last, last_shape),
        ]);
        let model = load::<Mlp>(&file, Options::new()).unwrap();
        assert_eq!((model.size(Hidden), model.size(Batch)), (Some(hidden), None));
        assert_eq!(model.blocks.len(), if hidden == 4 { 2 } else { 1 });
        let y = model.runner().run(&Array::new([5, 3], noise(0, 15)).unwrap()).unwrap();
        assert_eq!(y.sizes(), [5, 1]);
    }
}

#[test]
fn one_error_lists_every_tensor_that_does_not_fit() {
    let file = random_checkpoint(&[
        ("first.dense.weight", &[4, 3]),
        ("first.dense.bias", &[4]),
        ("blocks.1.weight", &[4, 4]),
        ("down.weight", &[4, 2]),
        ("down.bias", &[2]),
        ("extra", &[7]),
    ]);
    let file = file.with_config("{}").unwrap();
    assert_eq!(
        message(load::<Mlp>(&file, Options::new().dim(Out.is(2)))),
        "the checkpoint in memory does not fit the model:
  missing     blocks.0.weight: expected [Hidden = 4, Hidden = 4]
  misshapen   down.weight: expected [Out = 2, Hidden = 4], found [4, 2]
  unexpected  extra: found [7]"
    );
}

#[test]
fn integers_are_no_weights() {
    #[module]
    struct One {
        _w: Param![2],
    }
    let file =
        Checkpoint::from_bytes(gguf("_w", &[2], ggshape_sys::GGML_TYPE_I32, &[0; 8])).unwrap();
    let Err(Error::Weights { problems, .. }) = load::<One>(&file, Options::new()) else { panic!() };
    assert_eq!(problems, [WeightProblem::WrongType { name: "_w".into(), found: "i32".into() }]);
}

#[test]
fn a_tied_weight_is_held_once_and_yields_to_one_of_its_own() {
    #[module]
    struct Tied {
        a: Linear<In, Out>,
        #[weight(tied = a if "tie")]
        b: Linear<In, Out>,
    }
    let run = |file: &Checkpoint| {
        let mut runner = load::<Tied>(file, Options::new()).unwrap().runner();
        let both = |m: &Tied, x: Tensor![In]| (m.a.forward(x), m.b.forward(x));
        let (a, b) = runner.call(both, &noise(9, 16)).unwrap();
        (a == b, runner.memory().weights)
    };
    let shared = random_checkpoint(&[("a.weight", &[4, 16])]);
    assert_eq!(run(&shared), (true, 256));
    assert_eq!(
        run(&random_checkpoint(&[("a.weight", &[4, 16]), ("b.weight", &[4, 16])])),
        (false, 512)
    );
    let untied = shared.with_config(r#"{"tie": false}"#).unwrap();
    assert_fails_with(load::<Tied>(&untied, Options::new()), "missing     b.weight");
}

#[test]
fn the_config_binds_dims_and_settings_and_is_checked() {
    #[module]
    #[config(Heads = "heads" | "n_head", NormEps = "eps" | 0.5, "act" == "silu" | "swish")]
    struct Configured {
        _scale: Param![Embed],
        eps: NormEps,
    }
    let load = |config| {
        let file = random_checkpoint(&[("_scale", &[12])]).with_config(config)?;
        load::<Configured>(&file, Options::new())
    };
    let model = load(r#"{"n_head": 3, "act": "swish"}"#).unwrap();
    assert_eq!((model.size(HeadDim), model.eps.0), (Some(4), 0.5));
    assert_eq!(load(r#"{"heads": 3.0, "eps": 2}"#).unwrap().eps.0, 2.0);

    assert_fails_with(
        load(r#"{"heads": 5}"#),
        "`Embed` is 12, but it is declared to be `Heads * HeadDim`",
    );
    assert_fails_with(load(r#"{"heads": 0}"#), "`heads` is 0: it must be a whole number above 0");
    assert_fails_with(load(r#"{"eps": "small"}"#), "`eps` is \"small\"");
    assert_fails_with(
        load(r#"{"act": "gelu"}"#),
        "`act` is \"gelu\", and this model supports only",
    );
}

#[test]
fn inputs_are_checked_by_dim_name() {
    let mut runner = load::<()>(&random_checkpoint(&[]), Options::new()).unwrap().runner();
    let add = |_: &(), (a, b): (Tensor![Batch], Tensor![Batch])| a + b;
    assert_fails_with(
        runner.call(add, (&[1.0; 4], &[1.0; 2])),
        "input 1 must be [Batch = 4], but is [2]",
    );
    assert_fails_with(runner.call(add, (&[0.0; 0], &[0.0; 0])), "input 0 is empty");
    assert_eq!(*runner.call(add, (&[1.0], &[2.0])).unwrap(), [3.0]);
}

#[test]
fn a_model_needs_no_macro() {
    use ggshape::{Fixed, Module, Scope};

    struct Plain(Linear<Fixed<2>, Fixed<1>>);
    impl Module for Plain {
        fn load(scope: Scope<'_>) -> Self {
            Self(scope.child("fc").load())
        }
    }
    impl Forward for Plain {
        type Input = Tensor<(Fixed<2>,)>;
        type Output = Tensor<(Fixed<1>,)>;
        fn forward(&self, x: Self::Input) -> Self::Output {
            self.0.forward(x) * 2.0
        }
    }
    let file = Checkpoint::from_tensors([("fc.weight", &[1, 2][..], &[3.0, 4.0][..])]).unwrap();
    let mut runner = load::<Plain>(&file, Options::new()).unwrap().runner();
    assert_eq!(*runner.run(&[1.0, 10.0]).unwrap(), [86.0]);
}
