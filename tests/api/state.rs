use crate::support::*;
use ggshape::prelude::*;

#[module]
struct Counter {
    count: State![1],
}

impl Counter {
    /// The count before and after a step.
    fn step(&self, by: Tensor![1]) -> (Tensor![1], Tensor![1]) {
        let before = self.count.get();
        self.count.set(before + by);
        (before, self.count.get())
    }
}

fn step(runner: &mut Runner<Counter>) -> [f32; 2] {
    let (before, after) = runner.call(Counter::step, &[1.0]).unwrap();
    [before[0], after[0]]
}

#[test]
fn state_lives_across_calls_until_reset_and_runners_do_not_share_it() {
    for target in targets() {
        let model = load::<Counter>(&random_checkpoint(&[]), target).unwrap();
        let (mut runner, mut other) = (model.runner(), model.runner());
        assert_eq!([(); 3].map(|()| step(&mut runner)), [[0.0, 1.0], [1.0, 2.0], [2.0, 3.0]]);
        assert_eq!(step(&mut other), [0.0, 1.0]);
        assert_fails_with(runner.rewind(0), "can only be reset");
        runner.reset();
        assert_eq!(step(&mut runner), [0.0, 1.0]);
    }
}

#[test]
fn a_write_that_no_output_needs_still_happens() {
    for target in targets() {
        let mut runner = load::<Counter>(&random_checkpoint(&[]), target).unwrap().runner();
        runner.call(|counter, value| counter.count.set(value), &[41.0]).unwrap();
        assert_eq!(step(&mut runner), [41.0, 42.0]);
    }
}

#[test]
fn returning_an_intermediate_keeps_it_from_being_overwritten() {
    for target in targets() {
        let mut runner = load::<()>(&random_checkpoint(&[]), target).unwrap().runner();
        let three = |_: &(), x: Tensor![2]| {
            let middle = x + 1.0;
            (x, middle, middle.last(Last), (middle * 2.0).relu())
        };
        for _ in 0..2 {
            let (x, middle, last, end) = runner.call(three, &[-3.0, 4.0]).unwrap();
            assert_eq!(
                [&*x, &middle, &last, &end].concat(),
                [-3.0, 4.0, -2.0, 5.0, 5.0, 0.0, 10.0]
            );
        }
    }
}
