//! The macros, documented here so that their examples can use this crate.

/// Declares named dims. Different names never mix, even at equal size.
///
/// ```
/// # use ggshape::prelude::*;
/// dims!(
///     /// Bound at load, from the checkpoint, or on each call, from the inputs.
///     Heads,
///     KvHeads,
///     HeadDim,
///     Side = 28,
///     Embed = Heads * HeadDim,
///     Group = Heads / KvHeads,
///     dyn Channels,
/// );
/// ```
///
/// Each name is a public unit struct. An equation gives a name its size, or is checked if the size
/// is bound as well. It also lets [`split_axis`](struct@crate::Tensor#method.split_axis) and `merge_into` cross it.
///
/// A `dyn` dim has no one size. Each layer takes it from its own weights, windows leave its type as it
/// is, and sizes are compared when the graph is built. It lets a loop go over levels of any width.
pub use ggshape_macros::dims;

/// Declares a model as a list of steps, and generates its struct, weight names and `forward`.
///
/// ```
/// # use ggshape::prelude::*;
/// dims!(Batch);
///
/// model! {
///     Block<Width: Dim>: [Batch, Width] -> [Batch, Width] {
///         residual { up: Linear<Width, 256>, relu, down: Linear<256, Width> },
///     }
///
///     pub Net: [Batch, 1, 28, 28] -> [Batch, 10] {
///         conv: Conv2d<1, 8, Win<3, 1, 1>>, relu, max_pool(Win<2, 2>),
///         flatten,
///         fc: Linear<1568, 64>,
///         blocks: Repeat<Block<64>, 4>,
///         #[weight(name = "classifier")]
///         head: Linear<64, 10>, softmax(Last),
///     }
/// }
/// ```
///
/// | Step | Does |
/// |---|---|
/// | `name: Type`, `name: Type(arguments)` | Adds a field, and calls its `forward`. A [`Repeat`](crate::Repeat) calls each block's, an `Option` calls it if the file has it, and an [`Either`](crate::Either) calls the one that the file has. |
/// | `op`, `op(arguments)` | Calls that method of [`Tensor`](struct@crate::Tensor). |
/// | `+ value`, and `-`, `*`, `/` | Arithmetic with a named value or a number. |
/// | `residual { steps }` | Adds the steps' result to their input. |
/// | `let name` | Names the tensor so far. |
/// | `let name = { steps }` | Names the result of a branch, and goes on from before it. The name may be a pattern, such as `[q, k, v]`. |
/// | `from value` | Goes on from a named value or any expression. Several outputs end with `from (a, b)`. |
///
/// Several inputs have names, and the first flows into the steps. `for<..>` declares dims that differ
/// from one use of a block to the next:
///
/// ```
/// # use ggshape::prelude::*;
/// dims!(Batch);
///
/// model! {
///     Gate<Width: Dim>: for<Seq: Dim> (x: [Batch, Seq, Width], gain: [Batch, Width]) -> ([Batch, Seq, Width], [Batch, Width]) {
///         let gate = { from gain, fc: Linear<Width, Width>, sigmoid },
///         * gate.broadcast(),
///         let y,
///         from (y, y.mean(At::<1>)),
///     }
/// }
/// ```
///
/// If the first generic argument of the layer after `flatten` is a literal, the flattened axes must
/// multiply to it. The model and its layers take the attributes of [`#[module]`](module).
pub use ggshape_macros::model;

/// Makes a struct a [`Module`](crate::Module), whose fields name its weights.
///
/// ```
/// # use ggshape::prelude::*;
/// dims!(Vocab, Embed, Heads, HeadDim);
///
/// #[module]
/// #[config(Heads = "n_head", NormEps = "norm_eps" | 1e-5, "activation" == "silu")]
/// struct Net {
///     #[weight(name = "model.embed", gguf = "token_embd")]
///     embed: Embedding<Vocab, Embed>,
///     norm: RmsNorm<Embed>,
///     query: Linear<Embed, { Heads * HeadDim }>,
///     gain: Option<Param![Embed]>,
///     #[weight(tied = embed)]
///     head: Linear<Embed, Vocab>,
/// }
/// ```
///
/// Among a field's generic arguments, literals and products in braces become dims. For a real const
/// argument, write the literal in braces: `Layer<{ 3 }>`.
///
/// | Attribute | Meaning |
/// |---|---|
/// | `#[weight(name = "a.b")]` | The field's name in the file. `""` adds nothing to the path. Of `"a" \| "b"`, it is the first that the file has. |
/// | `#[weight(gguf = "c")]` | Its name in a GGUF file, if that differs. |
/// | `#[weight(tied = field)]` | Weights that the file lacks are those of the other field. |
/// | `#[weight(tied = field if "key")]` | The same, unless the config sets `key` to false. |
/// | `#[weight(ignore = "a.b")]` | The file may have this tensor too, or any under this name. |
/// | `#[weight(transposed)]` | Safetensors hold the linear layers' matrices below here as `[In, Out]`, as for GPT-2. They are transposed as they load. |
/// | `#[weight(when("key" == "a" \| "b"))]` | An `Option` field is there just if the config says so, whatever tensors the file has. |
/// | `#[config(Name = "key" else "text")]` | As the next, with a string for the default. |
/// | `#[config(Name = "key" \| "other" \| 4)]` | Binds a dim or a [`Setting`](crate::Setting) to the first key that the config has, or else to the literal. A dim with neither takes its size from the weights. |
/// | `#[config("key" \| "other" == "a" \| "b")]` | Loading fails if one of the keys has another value, or a list with one. `== null` allows none. |
///
/// `ignore`, `transposed` and `config` go on the struct or on a field, and a setting holds for all
/// below it. A key may start with `{arch}`, which is a GGUF file's architecture. One that ends in `*`
/// gives a setting all the keys that start that way, as an object: `"{arch}.rope.scaling.*"`.
pub use ggshape_macros::module;

/// Compiles a safetensors or GGUF file into the binary, as an [`Embedded`](crate::Embedded).
///
/// ```
/// # use ggshape::prelude::*;
/// # #[module]
/// # #[weight(ignore = "conv1" | "conv2" | "fc1")]
/// # struct LeNet { fc2: Linear<120, 10> }
/// static WEIGHTS: Embedded<LeNet> = include_weights!(LeNet, "../../examples/digits/lenet.safetensors");
///
/// let runner = WEIGHTS.load()?.runner();
/// # Ok::<(), ggshape::Error>(())
/// ```
///
/// The path is written as for `include_bytes!`, with `concat!` and `env!` if need be. Safetensors take
/// the `config.json` beside them. A change to either file rebuilds the crate.
///
/// A tensor that is missing, unexpected, or unlike the model's constant sizes is a compile error that
/// names it. Loading checks the rest: types, sizes that the file binds, whatever the config decides, and
/// modules whose [`Module`](crate::Module) impl is written by hand.
pub use ggshape_macros::include_weights;

/// Splits, reorders and merges axes, as einops does. The input's pattern is checked against its type.
///
/// ```
/// # use ggshape::{array, eval, prelude::*};
/// dims!(Batch, Channels, Rows, Columns, Height = Rows * 2, Width = Columns * 2);
///
/// fn pixel_unshuffle(x: Tensor![Batch, Channels, Height, Width]) -> Tensor![Batch, Channels * 2 * 2, Rows, Columns] {
///     rearrange!(x[Batch, Channels, Rows * 2, Columns * 2] -> [Batch, Channels * 2 * 2, Rows, Columns])
/// }
///
/// let y = eval(pixel_unshuffle, &array![[[[1.0, 2.0], [3.0, 4.0]]]])?;
/// assert_eq!(y, array![[[[1.0]], [[2.0]], [[3.0]], [[4.0]]]]);
/// # Ok::<(), ggshape::Error>(())
/// ```
///
/// An axis matches a product if it is one, by its form, by an equation in [`dims!`], or as a literal.
/// There are at most six factors, and one that appears twice keeps its order.
pub use ggshape_macros::rearrange;

/// Multiplies any number of tensors, and sums over the axes that the result lacks.
///
/// ```
/// # use ggshape::{array, eval, prelude::*};
/// dims!(Seq, Keys, HeadDim);
///
/// let scores = |(q, k): (Tensor![Seq, HeadDim], Tensor![Keys, HeadDim])| {
///     einsum!(q[Seq, HeadDim], k[Keys, HeadDim] -> [Seq, Keys])
/// };
/// let y = eval(scores, (&array![[1.0, 2.0]], &array![[1.0, 0.0], [10.0, 1.0]]))?;
/// assert_eq!(y, array![[1.0, 12.0]]);
/// # Ok::<(), ggshape::Error>(())
/// ```
pub use ggshape_macros::einsum;

/// A tensor's type: `Tensor![Batch, 3, Heads * HeadDim]`, or `Tensor![Seq; Below<Vocab>]` for indices.
pub use ggshape_macros::Tensor;

/// A host array's type, written as for [`Tensor!`].
pub use ggshape_macros::Array;

/// A weight's type: `Param![Out, In]`.
pub use ggshape_macros::Param;

/// The type of a tensor that lives across calls: `State![Hidden]`.
pub use ggshape_macros::State;
