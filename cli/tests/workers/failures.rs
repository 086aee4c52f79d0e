//! Each failure of a worker is an error that names it, and the process goes on.

use crate::harness::*;
use ggshape::{Device, Options};
use std::{
    io::Write,
    net::{TcpListener, TcpStream},
    time::Duration,
};

/// For a worker that never answers. Nothing that has to succeed runs under it.
const BRIEF: Duration = Duration::from_millis(100);

/// A server that answers the requests with these bytes, in turn, and then hangs up.
fn impostor(replies: Vec<Vec<u8>>) -> String {
    listen(move |mut client| {
        replies.iter().try_for_each(|reply| read_request(&mut client).and(client.write_all(reply)))
    })
}

fn hello(version: [u8; 3]) -> Vec<u8> {
    framed(&[&version[..], &[0; 25]].concat())
}

#[test]
fn an_absent_worker_is_named() {
    // A client's end of a connection holds a port that nothing listens on.
    let listener = TcpListener::bind("127.0.0.1:0").unwrap();
    let holder = TcpStream::connect(listener.local_addr().unwrap()).unwrap();
    let address = holder.local_addr().unwrap().to_string();
    assert_blames(Device::connect(&address), &address, "refused");
    assert_blames(Device::connect("no-port"), "no-port", "invalid socket address");
    assert!(Device::connect_with_timeout(&address, Duration::ZERO).is_err());
}

#[test]
fn a_worker_of_another_version_is_refused() {
    for (version, dotted) in [([6, 0, 0], "6.0.0"), ([7, 1, 0], "7.1.0"), ([7, 0, 1], "7.0.1")] {
        let address = impostor(vec![hello(version)]);
        let cause = format!("version {dotted} of ggml's RPC protocol, not 7.0.0");
        assert_blames(Device::connect(&address), &address, &cause);
    }
    let address = impostor(vec![framed(&[3, 0, 0])]);
    assert_blames(Device::connect(&address), &address, "version 3.0.0");
    let address = impostor(vec![Vec::new()]);
    assert_blames(Device::connect(&address), &address, "hung up when greeted in version 7.0.0");
}

#[test]
fn absurd_replies_are_refused() {
    let (ours, count) = (hello([7, 0, 0]), |count: u32| framed(&count.to_ne_bytes()));
    for (replies, cause) in [
        (vec![b"HTTP/1.1 400 Bad Request\r\n\r\n".to_vec()], "does not follow"),
        (vec![ours.clone(), u64::MAX.to_ne_bytes().to_vec()], "does not follow"),
        (vec![ours.clone(), count(0)], "0 devices"),
        (vec![ours.clone(), count(u32::MAX)], "4294967295 devices"),
        (vec![ours.clone(), count(1), framed(&0u64.to_ne_bytes())], "does not follow"),
    ] {
        let address = impostor(replies);
        assert_blames(Device::connect(&address), &address, cause);
    }
}

#[test]
fn a_worker_that_has_another_client_times_out() {
    let worker = Worker::start();
    let other = TcpStream::connect(&worker.address).unwrap();
    let outcome = Device::connect_with_timeout(&worker.address, BRIEF);
    assert_blames(outcome, &worker.address, "within 100.0ms; it may have another client");
    drop(other);
    assert_matches_local(&tiny_on(worker.device()), 5);
}

#[test]
fn a_worker_that_hangs_in_a_run_times_out() {
    let worker = Worker::start();
    let relay = Relay::to(&worker);
    let model = tiny_on(relay.device());
    let mut runner = model.runner();
    runner.run(&[5]).unwrap();

    Device::connect_with_timeout(&relay.address, Duration::from_secs(2)).unwrap();
    relay.fail_at(COMPUTE_AGAIN, Fault::Hang);
    assert_blames(runner.run(&[6]), &relay.address, "did not answer within 2.0s");
    assert_eq!(runner.position(), 1);
    assert_matches_local(&tiny_on(relay.device()), 5);
}

#[test]
fn a_worker_killed_at_any_step_is_named() {
    for command in [ALLOCATE, WRITE, COMPUTE, COMPUTE_AGAIN, READ] {
        let worker = Worker::start();
        let relay = Relay::to(&worker);
        let device = relay.device();
        relay.fail_at(command, Fault::Kill(worker));
        let outcome = tiny(Options::new().device(device)).and_then(|model| {
            assert!(![ALLOCATE, WRITE].contains(&command), "loading should have failed");
            let mut runner = model.runner();
            runner.run(&[5]).and_then(|_| runner.run(&[6]))
        });
        assert_blames(outcome, &relay.address, "closed the connection");
        assert_blames(device.check(), &relay.address, "closed the connection");
        assert_blames(tiny(Options::new().device(device)), &relay.address, "closed the connection");
    }
}

#[test]
fn a_restarted_worker_has_the_same_devices_and_takes_a_new_model() {
    let worker = Worker::start();
    let (address, device) = (worker.address.clone(), worker.device());
    let model = tiny_on(device);
    drop(worker);
    assert_blames(model.runner().run(&[5]), &address, "closed the connection");
    assert_blames(Device::connect(&address), &address, "refused");

    let worker = Worker::with(&format!("--listen {address} --threads 1"));
    assert_eq!(worker.device(), device);
    device.check().unwrap();
    assert_matches_local(&tiny_on(device), 5);
}

#[test]
fn a_model_from_before_a_reconnection_keeps_failing_and_sends_no_stale_address() {
    let worker = Worker::start();
    let relay = Relay::to(&worker);
    let old = tiny_on(relay.device());
    let mut runner = old.runner();
    runner.run(&[5]).unwrap();
    relay.fail_at(READ, Fault::Cut);
    assert_blames(runner.run(&[6]), &relay.address, "closed the connection");

    let new = tiny_on(relay.device());
    relay.take();
    assert_blames(runner.run(&[6]), &relay.address, "has to be loaded again");
    runner.reset();
    drop(runner);
    relay.device().check().unwrap();
    let uses_memory = [FREE, WRITE, READ, FILL, COMPUTE, COMPUTE_AGAIN];
    assert!(relay.take_commands().iter().all(|command| !uses_memory.contains(command)));

    assert_blames(old.runner().run(&[5]), &relay.address, "has to be loaded again");
    drop(old);
    assert!(!relay.take_commands().contains(&COMPUTE));
    assert_matches_local(&new, 5);
}

#[test]
fn a_worker_that_comes_back_with_other_devices_gets_new_ones() {
    let worker = Worker::start();
    let (address, old) = (worker.address.clone(), worker.device());
    drop(worker);
    let _worker = Worker::with(&format!("--listen {address} --device cpu,cpu --threads 1"));
    let devices = Device::connect(&address).unwrap();
    assert!(devices.len() == 2 && !devices.contains(&old));
    assert_blames(old.check(), &address, "closed the connection");
    assert_matches_local(&tiny_on(devices[1]), 5);
}
