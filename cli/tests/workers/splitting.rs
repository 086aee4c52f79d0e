//! One model over two workers. The ignored test needs `scripts/prepare_smollm2.py`.

use crate::{harness::*, support::*};
use ggshape::prelude::*;

fn split(relays: &[Relay]) -> Model<ggshape_models::Llama> {
    tiny(Options::new().split_layers(relays.iter().map(Relay::device))).unwrap()
}

fn allocated_bytes(relay: &Relay) -> u64 {
    let allocations = relay.take().into_iter().filter(|request| request.command == ALLOCATE);
    allocations.map(|request| u64::from_ne_bytes(request.body[4..].try_into().unwrap())).sum()
}

#[test]
fn two_workers_match_a_local_run() {
    let workers = [Worker::start(), Worker::start()];
    assert_matches_local(&split(&workers.each_ref().map(Relay::to)), 5);
}

#[test]
fn two_devices_of_one_worker_match_a_local_run() {
    let worker = Worker::with("--listen 127.0.0.1:0 --device cpu,cpu --threads 1");
    let devices = ggshape::Device::connect(&worker.address).unwrap();
    assert_matches_local(&tiny(Options::new().split_layers(devices)).unwrap(), 5);
}

#[test]
fn each_worker_holds_only_its_share() {
    let workers = [Worker::start(), Worker::start()];
    let relays = workers.each_ref().map(Relay::to);
    let _alone = split(&relays[..1]);
    let whole = allocated_bytes(&relays[0]);
    let _shared = split(&relays);
    let shares = relays.each_ref().map(allocated_bytes);
    assert_eq!(shares[0] + shares[1], whole);
    assert!(shares.iter().all(|&share| share > whole / 3), "{shares:?}");
}

#[test]
fn a_token_takes_one_round_trip_to_each_worker() {
    let workers = [Worker::start(), Worker::start()];
    let relays = workers.each_ref().map(Relay::to);
    let mut runner = split(&relays).runner();
    runner.run(&[5]).unwrap();
    relays.iter().for_each(|relay| drop(relay.take()));
    runner.run(&[6]).unwrap();
    for mut commands in relays.iter().map(Relay::take_commands) {
        commands.retain(|&command| command != WRITE);
        assert_eq!(commands, [COMPUTE_AGAIN, READ]);
    }
}

#[test]
fn the_loss_of_either_worker_names_that_one() {
    for lost in 0..2 {
        let mut workers = vec![Worker::start(), Worker::start()];
        let relays: Vec<Relay> = workers.iter().map(Relay::to).collect();
        let mut runner = split(&relays).runner();
        runner.run(&[5]).unwrap();
        relays[lost].fail_at(READ, Fault::Kill(workers.remove(lost)));
        assert_blames(runner.run(&[6]), &relays[lost].address, "closed the connection");
        assert_matches_local(&tiny_on(relays[1 - lost].device()), 5);
    }
}

fn complete_on_two_workers(model: &str) -> serde_json::Value {
    let workers = [Worker::start(), Worker::start()];
    let addresses = workers.each_ref().map(|worker| &*worker.address).join(",");
    json(complete(model).args(["--rpc", &addresses]))
}

#[test]
fn generate_gives_the_reference_text_on_two_workers() {
    assert_eq!(complete_on_two_workers("TINY"), completion());
}

#[test]
#[ignore = "needs a real checkpoint"]
fn smollm2_gives_the_same_greedy_text_on_two_workers() {
    let model = "../target/checkpoints/smollm2";
    let local = json(&mut complete(model));
    assert_eq!(local["tokens"].as_array().unwrap().len(), 48);
    assert_eq!(complete_on_two_workers(model), local);
}
