//! The user's own ops.

use crate::support::*;
use ggshape::{Kernels, array, custom, eval, prelude::*};

dims!(Rows, Columns, Bins = 3);

#[test]
fn a_general_op_has_its_own_shape_and_typed_operands() {
    fn histogram(
        (bins, weights): (Tensor![Rows, Columns; Below<Bins>], Tensor![Columns]),
    ) -> Tensor![Rows, Bins] {
        custom((bins, weights), |(bins, weights), row, counts| {
            bins.row(row)
                .iter()
                .zip(weights.iter())
                .for_each(|(&bin, weight)| counts[bin as usize] += weight);
        })
    }
    let bins = <Array![Rows, Columns; Below<Bins>]>::from_fn([101, 2], |[row, column]| {
        (row * (column + 1) % 3) as u32
    })
    .unwrap();
    let expected = <Array![Rows, Bins]>::from_fn([101, 3], |[row, bin]| {
        f32::from(row % 3 == bin) + 10.0 * f32::from(row * 2 % 3 == bin)
    });
    assert_eq!(eval(histogram, (&bins, &[1.0, 10.0])).unwrap(), expected.unwrap());
}

#[test]
fn maps_take_permuted_and_broadcast_operands() {
    let op = |x: Tensor![2, 2]| x.transpose().map(f32::floor).zip_map(x.last(At::<0>), f32::powf);
    assert_eq!(eval(op, &array![[2.5, 3.5], [1.0, 2.0]]).unwrap(), array![[2.0, 1.0], [3.0, 4.0]]);
}

#[test]
fn a_panic_is_an_error_that_leaves_the_state_as_it_was() {
    #[module]
    struct Stateful {
        total: State![2],
        cache: KvCache<8, 1, 2>,
    }
    let step = |m: &Stateful, x: Tensor![Rows, 1, 2]| {
        let y = m.cache.attend(x, x, x, Attend::causal());
        let y = y.map(|value| if value.is_nan() { panic!("no {value} here") } else { value });
        m.total.set(m.total.get() + y.sum(Rows).squeeze(At::<0>));
        m.total.get()
    };
    for kernels in [Kernels::Best, Kernels::Ggml] {
        let mut runner = load::<Stateful>(&random_checkpoint(&[]), Options::new().kernels(kernels))
            .unwrap()
            .runner();
        runner.call(step, &array![[[1.0, 2.0]]]).unwrap();
        let message = message(runner.call(step, &Array::full([3, 1, 2], f32::NAN).unwrap()));
        assert!(
            message.starts_with("custom op: it panicked: no NaN here")
                && message.contains("custom.rs:"),
            "{message}"
        );
        assert_eq!(*runner.call(step, &array![[[1.0, 2.0]]]).unwrap(), [2.0, 4.0]);
    }
}

#[test]
fn running_a_model_inside_an_op_is_an_error_and_no_deadlock() {
    let nested = |x: Tensor![1]| x.map(|value| eval(|y: Tensor![1]| -y, &[value]).unwrap()[0]);
    assert_fails_with(eval(nested, &[1.0]), "a custom op cannot run a model");
}
