//! `#[weight(transposed)]`, which GPT-2 needs, at a size that loads in several pieces.

use ggshape::{Kernels, prelude::*};

const IN: usize = 256;
const OUT: usize = 1100;

dims!(In, Out);

#[module]
struct Both {
    rows: Linear<In, Out>,
    #[weight(transposed)]
    columns: Linear<In, Out>,
}

#[test]
fn a_transposed_matrix_is_held_exactly_as_an_ordinary_one() -> ggshape::Result<()> {
    let value = |row: usize, column: usize| ((row * 7919 + column * 31) as f32).sin();
    let rows: Vec<f32> = (0..OUT * IN).map(|at| value(at / IN, at % IN)).collect();
    let columns: Vec<f32> = (0..IN * OUT).map(|at| value(at % OUT, at / OUT)).collect();
    let checkpoint = Checkpoint::from_tensors([
        ("rows.weight", &[OUT, IN][..], &rows[..]),
        ("columns.weight", &[IN, OUT][..], &columns[..]),
    ])?;
    let both = |model: &Both, x: Tensor![In]| (model.rows.forward(x), model.columns.forward(x));
    for kernels in [Kernels::Best, Kernels::Avx2, Kernels::Ggml] {
        for kind in ["f32", "bf16", "q8_0", "q4_0", "q4_k"] {
            let options = Options::new().kernels(kernels).weights(kind.parse()?);
            let model = Blueprint::<Both>::new(checkpoint.clone(), options)?.load()?;
            let (ordinary, transposed) = model.runner().call(both, &rows[..IN])?;
            assert_eq!(ordinary, transposed, "{kind}, {kernels:?}");
        }
    }
    Ok(())
}
