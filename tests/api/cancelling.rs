use crate::support::*;
use ggshape::{Error, custom, prelude::*};
use ggshape_models::Llama;
use std::{
    sync::{
        Barrier,
        atomic::{AtomicUsize, Ordering},
    },
    thread,
};

#[test]
fn a_cancelled_call_leaves_the_context_as_it_was() {
    for target in targets() {
        let model = load::<Llama>(&Checkpoint::open(TINY_LLAMA).unwrap(), target).unwrap();
        let (mut runner, mut undisturbed) = (model.runner(), model.runner());
        runner.canceller().cancel();
        assert!(matches!(runner.run(&[7, 8]), Err(Error::Cancelled)));
        assert_eq!(*runner.run(&[1, 2]).unwrap(), *undisturbed.run(&[1, 2]).unwrap());
    }
}

#[module]
struct Counter {
    total: State![1],
}

#[test]
fn another_thread_stops_a_call_between_two_ops() {
    static MEETING: Barrier = Barrier::new(2);
    static OPS_RUN: AtomicUsize = AtomicUsize::new(0);
    fn add(counter: &Counter, x: Tensor![1]) -> Tensor![1] {
        let total = counter.total.get() + x;
        counter.total.set(total);
        total
    }
    fn add_and_wait(counter: &Counter, x: Tensor![1]) -> Tensor![1] {
        (0..3).fold(add(counter, x), |x, _| {
            custom(x, |_, _, _| {
                if OPS_RUN.fetch_add(1, Ordering::Relaxed) == 0 {
                    MEETING.wait();
                    MEETING.wait();
                }
            })
        })
    }

    let model = load::<Counter>(&Checkpoint::from_tensors([]).unwrap(), Options::new().threads(1));
    let mut runner = model.unwrap().runner();
    let canceller = runner.canceller();
    thread::spawn(move || {
        MEETING.wait();
        canceller.cancel();
        MEETING.wait();
    });
    assert!(matches!(runner.call(add_and_wait, &[5.0]), Err(Error::Cancelled)));
    assert_eq!(OPS_RUN.load(Ordering::Relaxed), 1);
    assert_eq!(*runner.call(add, &[2.0]).unwrap(), [2.0]);
}
