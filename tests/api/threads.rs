use crate::support::*;
use ggshape::prelude::*;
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
