//! What aborts ggml, or gives a wrong number in it, and must do neither here.

use crate::support::*;
use ggshape::{Error, array, eval, prelude::*};

dims!(A, B, C, dyn Any);

fn runners() -> impl Iterator<Item = Runner<()>> {
    targets()
        .into_iter()
        .map(|target| load::<()>(&random_checkpoint(&[]), target).unwrap().runner())
}

#[test]
fn sizes_that_types_cannot_compare_are_never_tiled() {
    for other in [&[1.0; 3][..], &[1.0; 2]] {
        let outcome = eval(|(a, b): (Tensor![Any], Tensor![Any])| a + b, (&[1.0; 4], other));
        assert_fails_with(outcome, "must be 1, or equal to its place in [4]");
    }
}

#[test]
fn an_error_names_the_op_the_rule_the_sizes_the_layer_and_the_line() {
    #[module]
    struct Net {
        conv: Conv2d<1, 1, Win<3, 2>>,
    }
    let file = random_checkpoint(&[("conv.weight", &[1, 1, 3, 3])]);
    let mut runner = load::<Net>(&file, Options::new()).unwrap().runner();
    let (line, conv) = (line!(), |net: &Net, x: Tensor![1, 1, A, B]| net.conv.forward(x));
    // ggml would round this to an output of 1.
    let message = message(runner.call(conv, &Array::full([1, 1, 2, 9], 1.0).unwrap()));
    for part in [
        "conv: a window that spans 3 does not fit a side of 2",
        "[1, 1, 2, 9]",
        "`conv`",
        &format!("traps.rs:{line}:"),
    ] {
        assert!(message.contains(part), "{message}");
    }
    runner.call(conv, &Array::full([1, 1, 3, 9], 1.0).unwrap()).unwrap();
}

#[test]
fn settings_that_ggml_asserts_on_are_errors() {
    macro_rules! refused {
        ($($x:ident => $result:expr, $message:literal;)*) => {$(
            assert_fails_with(eval(|$x: Tensor![1, 3, 2, 2]| $result, &Array::randn([1, 3, 2, 2], 0).unwrap()), $message);
        )*};
    }
    refused! {
        x => x.rms_norm(f32::NAN), "epsilon must be 0 or more";
        x => x.layer_norm(-1.0), "epsilon must be 0 or more";
        x => x.clamp(1.0, 0.0), "1 must not be above 0";
        x => x.group_norm(Fixed::<2>, 0.0), "3 channels do not make 2 groups";
        x => x.group_norm(Fixed::<0>, 0.0), "`0` is 0";
        x => x.topk(Last, Fixed::<3>), "3 values or more";
        x => x.narrow(Last, 1, Fixed::<2>), "2 steps from 1 must lie within axis 3";
        x => x.slice(Last, 1..1, A), "would be empty";
        x => x.get(Last, usize::MAX), "must lie within";
        x => x.pad(Last, Pad::<2>, Fill::Reflect), "too short to reflect";
        x => x.pad_to(Last, usize::MAX, Fixed::<4>, Fill::Zeros), "do not fit in 4";
        x => x.max_pool(Win::<1, 1, 1>), "padding must be less than the window";
        x => x.max_pool(Win::<2, 1, 1, 2>), "cannot be dilated";
        x => x.expand(Last, Fixed::<{ 1 << 30 }>), "would pass the limit";
        x => x.resize(Fixed::<{ 1 << 30 }>, Fixed::<2>, Resize::Bilinear), "the limit is";
        x => x.rename(Last, Fixed::<3>), "an axis of 2 cannot be [3]";
        x => x.rope(arange(Fixed::<3>), Rope::new(10.0, Pairing::Halves).partial(1)), "it turns pairs";
        x => x.rope(arange(Fixed::<3>), Rope::new(10.0, Pairing::Halves).partial(4)), "not 4 of 2";
        x => x.rope(arange(Fixed::<3>), Rope::new(f32::NAN, Pairing::Halves).scaled(RopeScaling::Linear { factor: 0.0 })), "no usable frequencies";
        x => x.attention(x, x, Attend::all().window(0)), "window must be at least 1";
        x => x.attention(x, x, Attend::all().scale(f32::NAN)), "scale must be above 0";
        x => { let kv = x.repeat(At::<2>, Fixed::<2>); x.attention(kv, kv, Attend::all()) }, "2 query heads cannot share 4";
        x => x.argmax(At::<1>).widen(Fixed::<2>), "must not pass";
        x => x.index_select(Last, Tensor::<(A,), _>::constant(&array![2])), "index 2 must be below 2";
    }
}

#[test]
fn an_index_is_in_range_wherever_it_comes_from() {
    let look_up =
        |_: &(), (table, at): (Tensor![A], Tensor![B; Below<A>])| table.index_select(A, at);
    let from_floats =
        |_: &(), (table, at): (Tensor![A], Tensor![B])| table.index_select(A, at.to_index(A));
    for mut runner in runners() {
        for bad in [3, -1i32 as u32] {
            let outcome = runner.call(look_up, (&[5.0, 6.0, 7.0], &[0, bad]));
            assert!(matches!(
                outcome,
                Err(Error::IndexOutOfRange { input: 1, at: 1, bound: 3, .. })
            ));
        }
        let at = [f32::NAN, -1e30, f32::INFINITY, 1.9];
        assert_eq!(
            *runner.call(from_floats, (&[5.0, 6.0, 7.0], &at)).unwrap(),
            [5.0, 5.0, 7.0, 6.0]
        );
    }
}

#[test]
fn nan_is_never_turned_into_a_number() {
    let ops = |_: &(), x: Tensor![1, 1, 3]| {
        let each = x
            .relu()
            .get(Last, 1)
            .concat(Last, x.clamp(0.0, 1.0).get(Last, 1))
            .concat(Last, x.leaky_relu(0.1).get(Last, 1));
        let all = x
            .max(Last)
            .concat(Last, x.max_pool1d(Win::<3>).last(Last))
            .concat(Last, x.softmax(Last).last(Last));
        (each.concat(Last, all), x.argmax(Last), x.topk(Last, Fixed::<3>).1)
    };
    for mut runner in runners() {
        let (nans, best, order) = runner.call(ops, &array![[[1.0, f32::NAN, 2.0]]]).unwrap();
        assert!(nans.iter().all(|value| value.is_nan()), "{nans}");
        assert_eq!((&*best, &*order), (&[1][..], &[1, 2, 0][..]));
    }
}

#[test]
fn each_gelu_matches_its_own_formula_and_no_other() {
    let x: Vec<f32> = (-600..=600).map(|n| n as f32 / 100.0).collect();
    let formulas: [fn(f64) -> f64; 3] = [
        |x| x * (1.0 + libm::erf(x / 2f64.sqrt())) / 2.0,
        |x| {
            x * (1.0 + ((2.0 / std::f64::consts::PI).sqrt() * (x + 0.044715 * x.powi(3))).tanh())
                / 2.0
        },
        |x| x / (1.0 + (-1.702 * x).exp()),
    ];
    for mut runner in runners() {
        let (erf, tanh, quick) = runner
            .call(|_, x: Tensor![A]| (x.gelu_erf(), x.gelu_tanh(), x.gelu_quick()), &x)
            .unwrap();
        for (ours, own) in [erf, tanh, quick].iter().zip(0..) {
            for (formula, index) in formulas.iter().zip(0..) {
                let error = largest_difference(
                    ours,
                    &x.iter().map(|&x| formula(x.into())).collect::<Vec<_>>(),
                );
                assert!(
                    if index == own { error < 2e-6 } else { error > 4e-4 },
                    "{own}, {index}: {error}"
                );
            }
        }
    }
}

#[test]
fn a_convolution_keeps_activations_that_f16_cannot_hold() {
    let conv = |_: &(), (x, kernel): (Tensor![1, 1, 3, 3], Tensor![1, 1, 3, 3])| {
        x.conv2d(Win::<3>, kernel)
    };
    let [x, kernel] = [100_003.0, 1.0].map(|value| Array::full([1, 1, 3, 3], value).unwrap());
    runners()
        .for_each(|mut runner| assert_eq!(*runner.call(conv, (&x, &kernel)).unwrap(), [900_027.0]));
}

#[test]
fn a_transposed_column_and_padding_past_one_period_work() {
    for mut runner in runners() {
        let y =
            runner.call(|_, x: Tensor![2, 1]| (x.transpose() + 1.0).relu(), &array![[-3.0], [4.0]]);
        assert_eq!(*y.unwrap(), [0.0, 5.0]);
        let y =
            runner.call(|_, x: Tensor![2]| x.pad(Last, Pad::<5, 0>, Fill::Circular), &[1.0, 2.0]);
        assert_eq!(*y.unwrap(), [2.0, 1.0, 2.0, 1.0, 2.0, 1.0, 2.0]);
    }
}

#[test]
fn a_second_run_finds_its_constants_and_graphs_of_one_size_do_not_mix() {
    let first = |_: &(), x: Tensor![A]| (arange(A).to_float() * 2.0).square() + x;
    let second = |_: &(), x: Tensor![A]| (x * 2.0).square() + arange(A).to_float();
    for mut runner in runners() {
        for _ in 0..3 {
            assert_eq!(*runner.call(first, &[1.0, 1.0]).unwrap(), [1.0, 5.0]);
            assert_eq!(*runner.call(second, &[1.0, 1.0]).unwrap(), [4.0, 5.0]);
        }
    }
}

#[test]
fn hundreds_of_holes_in_the_buffer_are_fine() {
    let sieve = |_: &(), x: Tensor![A]| {
        let all: Vec<_> = (0..2000).map(|n| x + n as f32).collect();
        let sum = |first: usize| all[first..].iter().step_by(2).fold(x, |sum, &term| sum + term);
        sum(1) - sum(0)
    };
    runners().for_each(|mut runner| assert_eq!(*runner.call(sieve, &[0.0]).unwrap(), [1000.0]));
}

#[test]
fn nan_left_in_a_cache_does_not_outlive_a_reset() {
    #[module]
    struct Cached {
        cache: KvCache<8, 1, 2>,
    }
    let attend = |m: &Cached, x: Tensor![A, 1, 2]| m.cache.attend(x, x, x, Attend::causal());
    for target in targets() {
        let mut runner = load::<Cached>(&random_checkpoint(&[]), target).unwrap().runner();
        runner.call(attend, &Array::full([5, 1, 2], f32::NAN).unwrap()).unwrap();
        runner.reset();
        assert_eq!(*runner.call(attend, &array![[[1.0, 2.0]]]).unwrap(), [1.0, 2.0]);
    }
}

#[test]
fn axes_of_size_1_and_long_names_survive_loading() {
    const LONG: &str = "a.name.that.is.longer.than.the.sixty.three.bytes.that.ggml.keeps.";
    #[module]
    struct Thin {
        #[weight(name = "a.name.that.is.longer.than.the.sixty.three.bytes.that.ggml.keeps.row" | "row")]
        row: Param![1, 3],
        #[weight(name = "a.name.that.is.longer.than.the.sixty.three.bytes.that.ggml.keeps.column")]
        column: Option<Param![3, 1]>,
    }
    let names = ["row", "column"].map(|name| format!("{LONG}{name}"));
    let model = load::<Thin>(
        &random_checkpoint(&[(&names[0], &[1, 3]), (&names[1], &[3, 1])]),
        Options::new(),
    );
    let both = |m: &Thin, ()| (m.row.get(), m.column.as_ref().unwrap().get());
    let (row, column) = model.unwrap().runner().call(both, ()).unwrap();
    assert_eq!((row.to_vec(), column.to_vec()), (noise(0, 3), noise(1, 3)));
    // GGUF's writers drop a leading 1.
    Model::<Thin>::from_bytes(gguf("row", &[3], 0, &[0; 12])).unwrap();
}

#[test]
fn a_declared_rule_on_a_side_refuses_others_by_name() {
    dims!(Cells, Side = Cells * 64);
    let skip = |x: Tensor![1, 1, Side, Side]| {
        let x = x.rename(At::<2>, Twice::<A>::default()).rename(Last, Twice::<A>::default());
        x.concat(At::<1>, x.avg_pool(Win::<2, 2>).upsample(By::<2>, Resize::Nearest))
    };
    assert_eq!(
        eval(skip, &Array::randn([1, 1, 640, 640], 0).unwrap()).unwrap().sizes(),
        [1, 2, 640, 640]
    );
    let outcome = eval(skip, &Array::randn([1, 1, 608, 608], 0).unwrap());
    assert_fails_with(outcome, "`Side` is 608, but it is declared to be `Cells * 64`");
}

#[test]
fn each_row_of_a_batch_equals_that_row_alone() {
    model! {
        Net: (x: [A, B, 8], is_real: [A, B; Bool]) -> [A, B, 8] {
            residual { mha: MultiheadAttention<8, 2>(Attend::all().padding(is_real)) },
            transpose, conv: Conv1d<8, 8, Win<3, 1, 1>>, transpose, gelu_tanh,
        }
    }
    type Tokens = Array![A, B, 8];
    type Flags = Array![A, B; Bool];
    let shapes: [(_, &[_]); 3] = [
        ("mha.in_proj_weight", &[24, 8]),
        ("mha.out_proj.weight", &[8, 8]),
        ("conv.weight", &[8, 8, 3]),
    ];
    for target in targets() {
        let mut runner = load::<Net>(&random_checkpoint(&shapes), target).unwrap().runner();
        for (batch, len) in (1..=9).flat_map(|batch| [1, 2, 31, 32, 33, 70].map(|len| (batch, len)))
        {
            let x = Tokens::randn([batch, len, 8], 1).unwrap();
            let is_real =
                Flags::from_fn([batch, len], |[row, at]| u32::from(at <= row * 9)).unwrap();
            let all = runner.run((&x, &is_real)).unwrap();
            for row in 0..batch {
                let x =
                    Tokens::from_fn([1, len, 8], |[_, at, column]| x[[row, at, column]]).unwrap();
                let is_real = Flags::from_fn([1, len], |[_, at]| is_real[[row, at]]).unwrap();
                assert_close(
                    &runner.run((&x, &is_real)).unwrap(),
                    &all[row * len * 8..][..len * 8],
                    1e-4,
                );
            }
        }
    }
}

#[test]
fn dyn_dims_let_a_loop_go_over_levels_of_any_width() {
    dims!(dyn Side, dyn Depth);
    model! {
        Pyramid: [1, Any, Side, Side] -> [1, Any, Side, Side] { levels: Repeat<Conv2d<Any, Any, Win<3, 2, 1>>, Depth> }
    }
    let file = random_checkpoint(&[
        ("levels.0.weight", &[4, 3, 3, 3]),
        ("levels.1.weight", &[6, 4, 3, 3]),
    ]);
    let blueprint = Blueprint::<Pyramid>::new(file, Options::new()).unwrap();
    assert_eq!(blueprint.plan(&[Any.is(3), Side.is(9)]).unwrap().rows[1].shape, [1, 6, 3, 3]);
    let mut runner = blueprint.load().unwrap().runner();
    assert_eq!(runner.run(&Array::randn([1, 3, 9, 4], 0).unwrap()).unwrap().sizes(), [1, 6, 3, 1]);
    assert_fails_with(runner.run(&Array::randn([1, 2, 9, 4], 0).unwrap()), "`levels.0`");
}

#[test]
fn a_tensor_from_another_call_is_an_error() {
    static KEPT: std::sync::OnceLock<Tensor![C]> = std::sync::OnceLock::new();
    let stale = |x: Tensor![C]| x + *KEPT.get_or_init(|| x);
    eval(stale, &[1.0]).unwrap();
    assert_fails_with(eval(stale, &[1.0]), "it comes from outside this call");
}
