//! Apart from the other tests, as it replaces the allocator.

use ggshape::prelude::*;
use ggshape_models::Llama;

#[test]
fn a_repeated_call_allocates_nothing() {
    let mut runner = Model::<Llama>::load("fixtures/tiny-llama").unwrap().runner();
    let mut scores = runner.run(&[1]).unwrap();
    let mut decode = |count| (0..count).for_each(|token| scores = runner.run(&[token]).unwrap());
    decode(2);
    assert_eq!(allocation_counter::measure(|| decode(200)).count_total, 0);
}
