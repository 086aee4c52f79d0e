//! The typed ops and layers, against what `scripts/record_ops.py` recorded from PyTorch in f64.

use crate::support::*;
use ggshape::{Element, Feed, Inputs, Module, Shape, array, prelude::*};

dims!(B, C, H, W, D, Rows, Columns, Height = Rows * 2, Width = Columns * 2);
dims!(Seq, Keys, Heads, KvHeads, HeadDim, ValueDim);

type X = Tensor![B, C, H, W];

fn recorded<S: Shape, E: Element>(name: &str) -> Array<S, E> {
    Array::read_safetensors("fixtures/ops.safetensors", name).unwrap()
}

/// The largest error allowed, as a share of the largest value.
const TOLERANCE: f64 = 5e-6;

#[track_caller]
fn check_with<'a, M: Module, I: Inputs, S: Shape, E: Element>(
    file: &Checkpoint,
    name: &str,
    function: fn(&M, I) -> Tensor<S, E>,
    input: impl Feed<'a, I> + Copy,
    tolerance: f64,
) {
    let expected: Array<S, E> = recorded(name);
    let scale = f64::from(expected.map(|value| value.into().abs() as f32).max());
    for target in targets() {
        let ours = load::<M>(file, target.clone()).unwrap().runner().call(function, input).unwrap();
        assert!(
            ours.is_close(&expected, tolerance * scale),
            "{name} on {target:?}:\n{ours}\nis not\n{expected}"
        );
    }
}

/// Each row is the name of a recorded result, and the expression in `$x` that must give it.
macro_rules! check {
    (|$x:tt: $input:ty| $feed:expr, $tolerance:expr; $($name:expr => $result:expr,)*) => {$(
        check_with(&random_checkpoint(&[]), $name, |_: &(), $x: $input| $result, $feed, $tolerance);
    )*};
}

fn other(x: X) -> X {
    x.flip(B).flip(W)
}

#[test]
fn all_24_permutations_are_exact() {
    macro_rules! orders {
        ($([$a:tt $b:tt $c:tt $d:tt])*) => {
            check! { |x: X| &recorded("x"), 0.0;
                $(concat!("permute.", $a, $b, $c, $d) => x.permute((At::<$a>, At::<$b>, At::<$c>, At::<$d>)),)*
                "permute.2031" => x.permute((H, B, W, C)),
                "permute.1203" => rearrange!(x[B, C, H, W] -> [C, H, B, W]),
            }
        };
    }
    orders! {
        [0 1 2 3] [0 1 3 2] [0 2 1 3] [0 2 3 1] [0 3 1 2] [0 3 2 1] [1 0 2 3] [1 0 3 2]
        [1 2 0 3] [1 2 3 0] [1 3 0 2] [1 3 2 0] [2 0 1 3] [2 0 3 1] [2 1 0 3] [2 1 3 0]
        [2 3 0 1] [2 3 1 0] [3 0 1 2] [3 0 2 1] [3 1 0 2] [3 1 2 0] [3 2 0 1] [3 2 1 0]
    }
}

#[test]
fn layout_ops_are_exact() {
    fn even(x: X) -> Tensor![B, C, Height, Width] {
        x.slice(H, ..4, Height).slice(W, ..6, Width)
    }
    check! { |x: X| &recorded("x"), 0.0;
        "slices" => x.narrow(C, 1, D).slice(H, 1..=3, Rows).step_by(W, By::<2>).flip(Rows).roll(Last, -1),
        "joins" => Tensor::stack(At::<2>, [x.concat(C, x.narrow(C, 0, Fixed::<1>)); 3]),
        "repeats" => x.repeat(C, Fixed::<2>).repeat_interleave(W, Fixed::<2>),
        "index_copy" => {
            // The first of the two values for step 1 must lose.
            let steps = Tensor::<(Fixed<3>,), _>::constant(&array![1, 4, 1]);
            x.index_copy(H, steps, other(x).index_select(H, Tensor::constant(&array![3, 0, 1])))
        },
        "pad.constant" => x.narrow(B, 0, Fixed::<1>).pad2d(Pad::<3, 1>, Fill::Zeros),
        "pad.reflect" => x.narrow(B, 0, Fixed::<1>).pad2d(Pad::<3, 1>, Fill::Reflect),
        "pad.replicate" => x.narrow(B, 0, Fixed::<1>).pad2d(Pad::<3, 1>, Fill::Replicate),
        "pad.circular" => x.narrow(B, 0, Fixed::<1>).pad(W, Pad::<3, 1>, Fill::Circular).pad_to(H, 3, Fixed::<9>, Fill::Circular),
        "pixel_unshuffle" => rearrange!(even(x)[B, C, Rows * 2, Columns * 2] -> [B, C * 2 * 2, Rows, Columns]),
        "window_partition" => rearrange!(even(x)[B, C, Rows * 2, Columns * 2] -> [B * Rows * Columns, 2 * 2, C]),
    }
}

#[test]
fn reductions_work_on_any_axis_and_take_the_first_of_ties() {
    let ties = recorded::<(B, C, H, W), f32>("x").map(f32::round_ties_even);
    check! { |x: X| &ties, 0.0;
        "argmax" => x.argmax(H),
        "argmin" => x.argmin(C),
    }
    check! { |x: X| &recorded("x"), TOLERANCE;
        "sum" => x.sum(C),
        "mean" => x.mean(H),
        "var" => x.var(B),
        "max" => x.max(C),
        "min" => x.min(W),
        "topk" => x.topk(H, Fixed::<2>).0,
        "softmax" => x.softmax(C),
        "log_softmax" => (x * 40.0).log_softmax(H),
        "l2_norm" => x.l2_norm(C),
    }
}

#[test]
fn arithmetic_broadcasts_selects_and_contracts() {
    check! { |x: X| &recorded("x"), TOLERANCE;
        "maximum" => x.maximum(other(x)),
        "minimum" => x.minimum(other(x)),
        "where" => (x.gt(0.0) & !other(x).ge(1.0) | x.lt(-1.0)).select(x, 2.0 - other(x)),
        "masked_fill" => x.masked_fill(x.get(B, 0).get(C, 0).lt(0.0), 9.0),
        "by_name" => {
            let column = x.get(C, 0).narrow(W, 0, Fixed::<1>).exp().unsqueeze(At::<1>);
            x.sum(B).sum(H).broadcast() * x - (1.0 / column).stretch()
        },
        "matmul" => x.matmul(other(x).transpose()).matmul(x.get(B, 0).get(C, 0)),
        "einsum" => {
            let (y, gain) = (other(x).rename(C, D), x.get(B, 0).get(H, 0).get(W, 0));
            einsum!(x[B, C, H, W], y[B, D, H, W], gain[C] -> [D, B, C])
        },
        "einsum_outer" => einsum!(x[B, C, H, W], x.get(B, 0).get(H, 0).get(W, 0).rename(C, D)[D] -> [W, D]),
    }
}

#[test]
fn pooling_and_resizing_follow_pytorch() {
    fn first(x: X) -> Tensor![1, C, H, W] {
        x.narrow(B, 0, Fixed)
    }
    check! { |x: X| &recorded("x"), TOLERANCE;
        "max_pool" => x.max_pool(Win::<3, 2, 1>),
        "max_pool_ceil" => x.max_pool((Win::<2, 2, 0, 1, 1>, Win::<4, 2, 0, 1, 1>)),
        "avg_pool" => x.avg_pool(Win::<3, 2, 1>),
        "max_pool1d" => x.get(B, 0).max_pool1d(Win::<3, 2, 1>),
        "avg_pool1d" => x.get(B, 0).avg_pool1d(Win::<2>),
        "global" => x.global_avg_pool() + x.global_max_pool(),
        "resize.nearest.10" => first(x).upsample(By::<2>, Resize::Nearest),
        "resize.bilinear.10" => first(x).upsample(By::<2>, Resize::Bilinear),
        "resize.aligned.10" => first(x).upsample(By::<2>, Resize::BilinearAligned),
        "resize.nearest.3" => first(x).resize(Fixed::<3>, Fixed::<23>, Resize::Nearest),
        "resize.bilinear.3" => first(x).resize(Fixed::<3>, Fixed::<23>, Resize::Bilinear),
        "resize.aligned.3" => first(x).resize(Fixed::<3>, Fixed::<23>, Resize::BilinearAligned),
        "resize.nearest.1" => first(x).resize(Fixed::<1>, Fixed::<4>, Resize::Nearest),
        "resize.bilinear.1" => first(x).resize(Fixed::<1>, Fixed::<4>, Resize::Bilinear),
        "resize.aligned.1" => first(x).resize(Fixed::<1>, Fixed::<4>, Resize::BilinearAligned),
    }
}

#[test]
fn attention_follows_pytorch() {
    type Qkv = (
        Tensor![B, Seq, Heads, HeadDim],
        Tensor![B, Keys, KvHeads, HeadDim],
        Tensor![B, Keys, KvHeads, ValueDim],
    );
    type WithMasks = (
        Tensor![B, Seq, Heads, HeadDim],
        Tensor![B, Keys, KvHeads, HeadDim],
        Tensor![B, Keys, KvHeads, ValueDim],
        Tensor![B, Keys; Bool],
        Tensor![Heads, Seq, Keys],
    );
    check! { |(q, k, v): Qkv| (&recorded("q"), &recorded("k"), &recorded("v")), TOLERANCE;
        "attention.cross" => q.attention(k, v, Attend::all().scale(0.9)),
        "attention.causal" => q.attention(k, v, Attend::causal()),
        "attention.window" => q.attention(k, v, Attend::causal().window(3)),
        "attention.alibi" => q.attention(k, v, Attend::all().alibi()),
    }
    let inputs =
        (&recorded("q"), &recorded("k"), &recorded("v"), &recorded("real"), &recorded("bias"));
    check! { |(q, k, v, real, _bias): WithMasks| inputs, TOLERANCE;
        // The second item's first query sees no key.
        "attention.padding" => q.attention(k, v, Attend::causal().padding(real)),
        "attention.masks" => q.attention(k, v, Attend::all().padding(real).mask(_bias.get(Heads, 0).gt(-1.0))),
        "attention.biased" => q.attention(k, v, Attend::all().padding(real).mask(_bias.get(Heads, 0).gt(-1.0)).bias(_bias)),
    }
}

#[test]
fn positions_follow_transformers() {
    fn rope(scaling: &str) -> Rope {
        Rope::new(500.0, Pairing::Halves).scaled(serde_json::from_str(scaling).unwrap())
    }
    const LLAMA_3: &str = r#"{"rope_type": "llama3", "factor": 8, "low_freq_factor": 1,
        "high_freq_factor": 4, "original_max_position_embeddings": 64}"#;
    // Both sides round an angle of up to 200 to f32, which moves it by up to 8e-6.
    check! { |(x, at): (Tensor![B, Seq, Heads, HeadDim], Tensor![Seq; Below<256>])| (&recorded("heads"), &[0, 1, 37, 200]), 2e-5;
        "rope.default" => x.rope(at, rope("{}")),
        "rope.linear" => x.rope(at, rope(r#"{"type": "linear", "factor": 4}"#)),
        "rope.linear" => x.rope(at, rope("{}").slowed_by(<Tensor![8]>::full(4.0))),
        "rope.llama3" => x.rope(at, rope(LLAMA_3)),
        "rope.yarn" => x.rope(at, rope("{}").scaled(RopeScaling::yarn(4.0, 64.0))),
        "rope.partial" => x.rope(at, rope("{}").partial(6)),
        "rope.adjacent" => x.rope(at, Rope::new(500.0, Pairing::Adjacent)),
    }
    check! { |t: Tensor![3]| &[0.0, 2.5, 999.0], 2e-5;
        "timesteps" => t.timestep_embedding(Fixed::<9>, Sinusoid { max_period: 1e4, shift: 1.0, is_cos_first: false }),
    }
    assert!(serde_json::from_str::<RopeScaling>(r#"{"type": "longrope"}"#).is_err());
}

dims!(Embed = Heads * HeadDim, Hidden, Depth);

model! {
    Halve<In: Dim, Out: Dim>: for<H: Extent, W: Extent> [B, In, H, W] -> [B, Out, H::Half, W::Half] {
        let shortcut = {
            #[weight(name = "downsample.0")] project: Conv2d<In, Out, Win<1, 2>>,
            #[weight(name = "downsample.1")] norm: BatchNorm<Out>,
        },
        conv1: Conv2d<In, Out, Win<3, 2, 1>>, bn1: BatchNorm<Out>, relu,
        conv2: Conv2d<Out, Out, Win<3, 1, 1>>, bn2: BatchNorm<Out>,
        + shortcut, relu,
    }

    Keep<Width: Dim>: for<H: Extent, W: Extent> [B, Width, H, W] -> [B, Width, H, W] {
        residual {
            conv1: Conv2d<Width, Width, Win<3, 1, 1>>, bn1: BatchNorm<Width>, relu,
            conv2: Conv2d<Width, Width, Win<3, 1, 1>>, bn2: BatchNorm<Width>,
        },
        relu,
    }

    ResNet: [B, 3, 5, 7] -> [B, 4] {
        #[weight(name = "0")] first: Halve<3, 4>,
        #[weight(name = "")] rest: Repeat<Keep<4>, Depth, { 1 }>,
        global_avg_pool,
    }

    Encoder: (x: [B, Seq, Embed], is_real: [B, Seq; Bool]) -> [B, Seq, Embed] {
        residual { norm1: LayerNorm<Embed>, self_attn: MultiheadAttention<Embed, Heads>(Attend::all().padding(is_real)) },
        residual { norm2: LayerNorm<Embed>, linear1: Linear<Embed, Hidden>, gelu_erf, linear2: Linear<Hidden, Embed> },
    }
}

#[module]
#[config(Heads = 2)]
struct Layers {
    conv: Conv2d<3, 4, (Win<2, 1, 0, 3>, Win<3, 2, 2>)>,
    depthwise: Conv2d<3, 6, Win<3, 1, 1>, 3>,
    uneven: Conv2d<3, 2, Win<3, 2, 0, 1, 1>>,
    up: ConvTranspose2d<3, 2, Win<3, 2, 1, 1, 0>>,
    up_grouped: ConvTranspose2d<3, 6, (Win<2, 3>, Win<3, 2, 2, 2>), 3>,
    layer_norm: LayerNorm<7>,
    group_norm: GroupNorm<3, 3>,
    batch_norm: BatchNorm<3>,
    conv1d: Conv1d<5, 4, Win<3, 2, 2, 2>>,
    up1d: ConvTranspose1d<5, 2, Win<10, 5, 3>>,
    mha: MultiheadAttention<Embed, Heads>,
    encoder: Encoder,
    resnet: ResNet,
}

#[test]
fn layers_take_pytorchs_weights_and_the_compiler_gets_their_sizes_right() {
    let file = Checkpoint::open("fixtures/layers.safetensors").unwrap();
    fn tokens(x: Tensor![B, 3, 5, 7], channel: usize) -> Tensor![B, Seq, Embed] {
        x.get(At::<1>, channel).narrow(Last, 0, Embed).rename(At::<1>, Seq)
    }
    // A recorded result loads only into an array whose literal sizes are its own.
    macro_rules! check_layers {
        (|$m:ident, $x:ident| $($name:literal => $result:expr,)*) => {$(
            check_with(&file, $name, |$m: &Layers, $x: Tensor![B, 3, 5, 7]| $result, &recorded("x"), TOLERANCE);
        )*};
    }
    check_layers! { |m, x|
        "conv" => m.conv.forward(x),
        "depthwise" => m.depthwise.forward(x),
        "uneven" => m.uneven.forward(x),
        "up" => m.up.forward(x),
        "up_grouped" => m.up_grouped.forward(x),
        "layer_norm" => m.layer_norm.forward(x),
        "group_norm" => m.group_norm.forward(x),
        "batch_norm" => m.batch_norm.forward(x),
        "conv1d" => m.conv1d.forward(x.get(B, 0)),
        "up1d" => m.up1d.forward(x.get(B, 0)),
        "mha" => m.mha.cross(tokens(x, 0), tokens(x, 1).slice(Seq, ..3, Keys), Attend::all()),
        "encoder" => m.encoder.forward(tokens(x, 0), Tensor::constant(&array![[1, 1, 1, 1, 1], [1, 1, 1, 0, 0]])),
        "resnet" => m.resnet.forward(x),
    }
}

/// The compiler's arithmetic on named sides must agree with the sizes that come out.
#[test]
fn a_named_side_has_the_size_that_its_type_says() {
    fn agrees<S: Shape + ggshape::HasAxis<Last, Last>>(x: Tensor<S>) -> Tensor<S::Replace<S::Dim>> {
        x.rename(Last, S::Dim::default())
    }
    #[module]
    struct Up {
        near: ConvTranspose1d<1, 1, Win<7, 3, 1>>,
        far: ConvTranspose1d<1, 1, ggshape::BigWin<200, 11, 5>>,
    }
    let file = random_checkpoint(&[("near.weight", &[1, 1, 7]), ("far.weight", &[1, 1, 200])]);
    let mut runner = load::<Up>(&file, Options::new()).unwrap().runner();
    let chain = |m: &Up, x: Tensor![1, 1, W]| {
        let x = agrees(m.far.forward(agrees(m.near.forward(x))));
        let x =
            agrees(agrees(x.pad(Last, Pad::<5, 0>, Fill::Zeros)).max_pool1d(Win::<5, 6, 2, 1, 0>));
        agrees(x.avg_pool1d(ggshape::BigWin::<20, 13, 3>))
    };
    (1..40)
        .for_each(|len| _ = runner.call(chain, &Array::full([1, 1, len], 1.0).unwrap()).unwrap());
}
