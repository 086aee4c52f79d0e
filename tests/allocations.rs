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

dims!(Len);

fn bare() -> Runner<()> {
    Blueprint::<()>::new(Checkpoint::from_tensors([]).unwrap(), Options::new())
        .unwrap()
        .load()
        .unwrap()
        .runner()
}

#[test]
fn memory_stays_flat_over_10_000_calls_of_varying_length() {
    let (mut runner, values) = (bare(), [1.0; 1000]);
    let mut call = |len: usize| {
        runner.call(|_, x: Tensor![Len]| x.softmax(Len).argmax(Len), &values[..len]).map(drop)
    };
    (980..=1000).rev().for_each(|len| call(len).unwrap());
    let kept =
        allocation_counter::measure(|| (0..10_000).for_each(|n| call(n * 37 % 1000 + 1).unwrap()));
    assert!(kept.bytes_current < 4096, "{kept:?}");

    let mut longest = bare();
    longest.call(|_, x: Tensor![Len]| x.softmax(Len).argmax(Len), &values).unwrap();
    assert_eq!(runner.memory(), longest.memory());
}

#[test]
fn a_50_000_node_chain_runs_on_a_small_stack_with_linear_allocation() {
    fn chain<const NODES: usize>() -> u64 {
        let count = |_: &(), one: Tensor![1]| (1..NODES).fold(one, |sum, _| sum + one);
        let run = || assert_eq!(*bare().call(count, &[1.0]).unwrap(), [NODES as f32]);
        allocation_counter::measure(run).bytes_total
    }
    let thread = std::thread::Builder::new().stack_size(2 << 20);
    let (small, large) =
        thread.spawn(|| (chain::<5_000>(), chain::<50_000>())).unwrap().join().unwrap();
    assert!(large < 15 * small, "{small} and {large} bytes");
}

#[test]
fn a_header_that_claims_too_much_is_refused_without_allocating_it() {
    let gguf = |counts: [u64; 3]| {
        [b"GGUF\x03\0\0\0".to_vec(), counts.map(u64::to_le_bytes).concat()].concat()
    };
    let cases = [
        (gguf([u64::MAX, 0, 0]), "tensors; the limit is"),
        (gguf([0, 1 << 40, 0]), "metadata entries; the limit is"),
        (gguf([0, 1, 1 << 40]), "bytes in a string; the limit is"),
        (gguf([1 << 20, 1 << 20, 1 << 28]), "cut short"),
        ([&90_000_000u64.to_le_bytes()[..], b"{"].concat(), "cut short"),
    ];
    for (file, expected) in cases {
        let open =
            || assert!(Checkpoint::from_bytes(file).err().unwrap().to_string().contains(expected));
        assert!(allocation_counter::measure(open).bytes_total < 4096);
    }
}

#[test]
fn labels_cost_an_ordinary_call_nothing() {
    type Vector = Tensor![Len];
    let first_call = |function: fn(&(), Vector) -> Vector| {
        let mut runner = bare();
        allocation_counter::measure(|| drop(runner.call(function, &[1.0]).unwrap())).count_total
    };
    first_call(|_, x| x.relu());
    let labelled = first_call(|_, x| (0..100).fold(x.relu(), |x, _| x.label("y")));
    assert_eq!(labelled, first_call(|_, x| x.relu()));
}
