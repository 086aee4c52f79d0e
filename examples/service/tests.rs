use super::*;
use ggshape_models::Embedder;
use serde_json::json;
use std::{
    io::{Read, Write},
    net::{SocketAddr, TcpStream},
    thread,
};

const MODEL: &str = "../tests/fixtures/embedders/old";

fn start() -> SocketAddr {
    let listener = TcpListener::bind((Ipv4Addr::LOCALHOST, 0)).unwrap();
    let (address, encoder) = (listener.local_addr().unwrap(), Encoder::open(MODEL).unwrap());
    thread::spawn(|| serve(encoder, listener));
    address
}

/// The status and the body of the reply.
fn send(address: SocketAddr, body: impl ToString) -> (u16, String) {
    let (body, mut reply) = (body.to_string(), String::new());
    let head = format!("content-type: application/json\r\ncontent-length: {}", body.len());
    let mut stream = TcpStream::connect(address).unwrap();
    write!(stream, "POST /embed HTTP/1.0\r\n{head}\r\n\r\n{body}").unwrap();
    stream.read_to_string(&mut reply).unwrap();
    let (head, body) = reply.split_once("\r\n\r\n").unwrap();
    (head.split(' ').nth(1).unwrap().parse().unwrap(), body.into())
}

#[test]
fn clients_on_several_threads_each_get_their_own_vectors() {
    let address = start();
    let texts = |client: usize| ["the keeper ".repeat(client), "rose".into()];
    let ask = |client| thread::spawn(move || send(address, json!(texts(client))));
    let clients: Vec<_> = (0..8).map(ask).collect();

    let checkpoint = ggshape_models::open(MODEL).unwrap();
    let mut embedder = Embedder::new(checkpoint, ggshape::Options::new()).unwrap();
    for (client, thread) in clients.into_iter().enumerate() {
        let (status, body) = thread.join().unwrap();
        assert_eq!(status, 200, "{body}");
        let vectors: Vec<Vec<f32>> = serde_json::from_str(&body).unwrap();
        assert_eq!(vectors.len(), 2);
        for (ours, expected) in vectors.iter().zip(embedder.embed(&texts(client)).unwrap()) {
            let length = expected.iter().copied().fold(0.0, f32::hypot);
            assert_eq!(ours.len(), expected.len());
            assert!(ours.iter().zip(expected).all(|(a, b)| (a - b / length).abs() < 1e-5));
        }
    }
}

#[test]
fn a_bad_request_is_refused_and_the_service_goes_on() {
    let address = start();
    let padded = |len: usize| format!("[{}]", " ".repeat(len - 2));
    assert_eq!(send(address, padded(MAX_BODY_BYTES)).0, 200);
    assert_eq!(send(address, padded(MAX_BODY_BYTES + 1)).0, 413);
    assert_eq!(send(address, json!(vec![""; MAX_TEXTS + 1])).0, 413);
    assert_eq!(send(address, "[").0, 400);
    let (status, reason) = send(address, json!(["rose ".repeat(1000)]));
    assert!(status == 422 && reason.contains("tokens"), "{status}: {reason}");
    assert_eq!(send(address, json!(["rose"])).0, 200);
}
