//! Reads the input as each kind of file. Errors are fine; a panic, a signal or a huge allocation is not.
#![no_main]

use ggshape::prelude::*;

dims!(Rows, Columns, Depth);

#[module]
#[config(Depth = "depth", NormEps = "eps" | 0.5, RopeScaling = "rope")]
struct Small {
    fc: Linear<Columns, Rows>,
    _blocks: Option<Repeat<Param![Rows], Depth>>,
}

libfuzzer_sys::fuzz_target!(|bytes: &[u8]| {
    let _ = <Array![Rows, Columns]>::from_npy(bytes);
    let _ = <Array![Rows; Below<Rows>]>::from_safetensors(bytes, "fc.bias");
    let Ok(checkpoint) = Checkpoint::from_bytes(bytes.to_vec()) else { return };
    let _ = ["words", "numbers"].map(|list| checkpoint.config().get(list));
    let options = Options::new().threads(1).budget(1 << 24);
    let Ok(model) = Blueprint::<Small>::new(checkpoint, options).and_then(Blueprint::load) else {
        return;
    };
    let x = vec![1.0; model.size(Columns).unwrap()];
    let _ = model.runner().call(|model, x: Tensor![Columns]| model.fc.forward(x), &x);
});
