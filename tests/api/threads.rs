use crate::support::*;
use ggshape::{Module, prelude::*};
use ggshape_models::Llama;
use std::thread;

#[test]
fn runners_work_on_other_threads_and_outlive_their_model() {
    let model = Model::<Llama>::load(TINY_LLAMA).unwrap();
    let write =
        |mut runner: Runner<Llama>| (0..50).map(|token| runner.run(&[token]).unwrap()).last();
    let expected = write(model.runner());
    let runners = [(); 8].map(|()| model.runner());
    drop(model);
    for thread in runners.map(|runner| thread::spawn(move || write(runner))) {
        assert_eq!(thread.join().unwrap(), expected);
    }
}

#[test]
fn threads_default_to_the_cores_of_the_process_and_never_pass_them() {
    let cores = thread::available_parallelism().unwrap().get();
    let threads =
        |options| Ok::<_, ggshape::Error>(load::<()>(&random_checkpoint(&[]), options)?.threads());
    assert_eq!(threads(Options::new()).unwrap(), cores);
    assert_eq!(threads(Options::new().threads(1)).unwrap(), 1);
    assert_eq!(threads(Options::new().threads(100_000)).unwrap(), cores);
    assert_fails_with(threads(Options::new().threads(0)), "at least 1");
}

#[test]
fn a_model_is_shared_between_threads_and_its_runners_are_sent() {
    fn is_shared<T: Send + Sync + 'static>(_: &T) {}
    fn is_sent<T: Send + 'static>(_: &T) {}
    // Generic, so that it holds for every model.
    fn check<M: Module>(model: &Model<M>) {
        is_shared(model);
        is_sent(&model.runner());
    }
    let model = Model::<Llama>::load(TINY_LLAMA).unwrap();
    check(&model);
    let scores = || model.runner().run(&[5, 6]).unwrap();
    let (theirs, ours) = thread::scope(|scope| (scope.spawn(scores).join().unwrap(), scores()));
    assert_eq!(theirs, ours);
}

#[module]
struct Pair {
    values: Param![2],
}

#[test]
fn clones_and_runners_read_one_copy_of_the_weights() {
    let checkpoint = random_checkpoint(&[("values", &[2])]);
    let [model, other] = [(); 2].map(|()| load::<Pair>(&checkpoint, Options::new()).unwrap());
    let mut runners = [model.runner(), model.runner(), model.clone().runner(), other.runner()];
    let [first, second, of_clone, of_other] = runners
        .each_mut()
        .map(|runner| runner.call(|pair, ()| address_of(pair.values.get()), ()).unwrap());
    assert_eq!([&second, &of_clone], [&first; 2]);
    assert_ne!(of_other, first);
}

#[test]
fn everything_can_be_dropped_in_any_order() {
    type Part = Box<dyn FnMut() -> Vec<f32> + Send>;
    fn scores(runner: &mut Runner<Llama>) -> Vec<f32> {
        runner.reset();
        runner.run(&[5]).unwrap().to_vec()
    }
    let options = || Options::new().threads(1);
    let parts = || -> Vec<Part> {
        let checkpoint = Checkpoint::open(TINY_LLAMA).unwrap();
        let model = load::<Llama>(&checkpoint, options()).unwrap();
        let mut runner = model.runner();
        let result = runner.run(&[5]).unwrap();
        vec![
            Box::new(move || scores(&mut load::<Llama>(&checkpoint, options()).unwrap().runner())),
            Box::new(move || scores(&mut model.runner())),
            Box::new(move || scores(&mut runner)),
            Box::new(move || result.to_vec()),
        ]
    };
    let expected = parts()[0]();
    for mut order in 0..4 * 3 * 2 {
        let mut parts = parts();
        for left in (1..=parts.len()).rev() {
            let part = parts.remove(order % left);
            order /= left;
            thread::spawn(|| drop(part)).join().unwrap();
            parts.iter_mut().for_each(|survivor| assert_eq!(survivor(), expected));
        }
    }
}
