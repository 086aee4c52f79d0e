//! Healthy workers: what they compute, and what it takes on the wire.

use crate::harness::*;
use ggshape::{Device, DeviceKind, prelude::*};
use std::thread;

#[test]
fn a_worker_is_listed_once_under_any_of_its_names() {
    let worker = Worker::start();
    let device = worker.device();
    assert_eq!(
        Device::connect(&worker.address.replace("127.0.0.1", "localhost")).unwrap(),
        [device]
    );
    let at_worker = |device: &Device| device.description().ends_with(&worker.address);
    assert_eq!(Device::all().unwrap().into_iter().filter(at_worker).collect::<Vec<_>>(), [device]);
    assert_eq!(Device::named(&device.name()).unwrap(), device);
    assert_eq!(device.kind(), DeviceKind::Remote);
    assert_eq!(device.memory_total(), Device::cpu().unwrap().memory_total());
}

#[test]
fn a_model_on_a_worker_matches_a_local_one() {
    let worker = Worker::with("--listen 127.0.0.1:0");
    assert_matches_local(&tiny_on(worker.device()), 5);
}

#[test]
fn runners_on_several_threads_share_a_worker() {
    let worker = Worker::start();
    let model = tiny_on(worker.device());
    // Each runner's graphs displace the others', and each one that ends frees buffers.
    thread::scope(|scope| {
        for first in 0..4 {
            let model = &model;
            scope.spawn(move || (0..5).for_each(|_| assert_matches_local(model, first)));
        }
    });
}

#[test]
fn a_dropped_model_gives_its_memory_back() {
    let worker = Worker::start();
    let relay = Relay::to(&worker);
    let device = relay.device();
    scores(&tiny_on(device), 5);
    device.check().unwrap();
    let commands = relay.take_commands();
    let count = |wanted| commands.iter().filter(|&&command| command == wanted).count();
    assert!(count(ALLOCATE) >= 3 && count(FREE) == count(ALLOCATE));
}

dims!(Rows, Columns);

#[module]
struct Double {}

impl Forward for Double {
    type Input = Tensor![Rows, Columns];
    type Output = Tensor![Rows, Columns];

    fn forward(&self, x: Self::Input) -> Self::Output {
        x + x
    }
}

fn double_on(worker: &Worker) -> Blueprint<Double> {
    let nothing = Checkpoint::from_tensors([]).unwrap();
    Blueprint::new(nothing, Options::new().device(worker.device())).unwrap()
}

#[test]
fn a_tensor_larger_than_a_request_arrives_whole() {
    let worker = Worker::start();
    let values: Vec<f32> = (0..1001 * 2501).map(|n| n as f32).collect();
    let x = Array::new([1001, 2501], values.clone()).unwrap();
    let doubled = double_on(&worker).load().unwrap().runner().run(&x).unwrap();
    assert!(doubled.iter().copied().eq(values.iter().map(|value| 2.0 * value)));
}

#[test]
fn an_op_on_four_gibibytes_stays_on_the_cpu() {
    let worker = Worker::start();
    let blueprint = double_on(&worker);
    let fallbacks = |rows| blueprint.plan(&[Rows.is(rows), Columns.is(1 << 20)]).unwrap().fallbacks;
    assert_eq!([1023, 1024].map(|rows| fallbacks(rows).len()), [0, 1]);
}
