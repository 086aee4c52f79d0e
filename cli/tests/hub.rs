//! Downloads, from a stand-in for Hugging Face on a local port.

mod support;

use serde_json::{Value, json};
use std::{
    fs,
    hash::{DefaultHasher, Hash, Hasher},
    io::{BufRead, BufReader, Write},
    net::TcpListener,
    process::Command,
    sync::mpsc::{self, Receiver},
    thread,
};
use support::*;
use tempfile::TempDir;

const COMMIT: &str = "0123456789012345678901234567890123456789";

struct Hub {
    address: String,
    home: TempDir,
    /// The lines of each request.
    requests: Receiver<Vec<String>>,
}

impl Hub {
    /// A file has the contents of the tiny Llama's that follows its `=`, or that has its name.
    fn serving(files: &'static [&'static str]) -> Self {
        let listener = TcpListener::bind("127.0.0.1:0").unwrap();
        let address = format!("http://{}", listener.local_addr().unwrap());
        let (log, requests) = mpsc::channel();
        thread::spawn(move || {
            for mut stream in listener.incoming().flatten() {
                let lines = BufReader::new(&stream).lines().map_while(Result::ok);
                let request: Vec<String> = lines.take_while(|line| !line.is_empty()).collect();
                let Some(response) = request.first().map(|line| respond(line, files)) else {
                    continue;
                };
                log.send(request).unwrap();
                stream.write_all(&response).unwrap();
            }
        });
        Self { address, home: tempfile::tempdir().unwrap(), requests }
    }

    fn online(&self, mut command: Command) -> Command {
        command
            .env_remove("HF_HUB_OFFLINE")
            .env_remove("HF_HUB_CACHE")
            .env("NO_PROXY", "127.0.0.1");
        command
            .env("HF_ENDPOINT", &self.address)
            .env("HF_HOME", self.home.path())
            .env("HF_TOKEN", "made-up");
        command
    }

    /// The files fetched since this was last asked, in order of name.
    fn downloads(&self) -> Vec<String> {
        let name = |request: Vec<String>| {
            assert!(
                request
                    .iter()
                    .any(|line| line.eq_ignore_ascii_case("authorization: Bearer made-up"))
            );
            let path = request[0].strip_prefix("GET ")?.split(' ').next()?;
            Some(path.split_once(&format!("/resolve/{COMMIT}/"))?.1.to_owned())
        };
        let mut names: Vec<String> = self.requests.try_iter().filter_map(name).collect();
        names.sort();
        names
    }
}

fn respond(request: &str, files: &[&str]) -> Vec<u8> {
    let path = request.split([' ', '?']).nth(1).unwrap();
    let files = files.iter().map(|file| file.split_once('=').unwrap_or((file, file)));
    let body = if let Some((_, wanted)) = path.split_once(&format!("/resolve/{COMMIT}/")) {
        let (_, source) = files.clone().find(|&(name, _)| name == wanted).unwrap();
        fs::read(format!("{TINY}/{source}")).unwrap_or(b"{}".into())
    } else if path.contains("/tree/") {
        let entry = |(name, _)| json!({"type": "file", "path": name, "oid": COMMIT, "size": 1});
        files.map(entry).collect::<Value>().to_string().into()
    } else {
        let siblings: Value = files.map(|(name, _)| json!({"rfilename": name})).collect();
        json!({"id": "owner/tiny", "sha": COMMIT, "siblings": siblings}).to_string().into()
    };
    let mut hasher = DefaultHasher::new();
    path.hash(&mut hasher);
    let (tag, length) = (hasher.finish(), body.len());
    let head = format!(
        "HTTP/1.1 200 OK\r\nContent-Length: {length}\r\nETag: \"{tag:x}\"\r\n\
         X-Repo-Commit: {COMMIT}\r\nConnection: close\r\n\r\n"
    );
    [head.as_bytes(), if request.starts_with("HEAD") { &[] } else { &body }].concat()
}

#[test]
fn one_copy_of_the_weights_is_fetched_and_the_next_run_asks_for_nothing() {
    const FILES: [&str; 12] = [
        "1_Pooling/config.json",
        "config.json",
        "model-00001-of-00002.safetensors",
        "model-00002-of-00002.safetensors",
        "model.safetensors.index.json",
        "modules.json",
        "tokenizer.json",
        // These are not needed.
        "consolidated.safetensors",
        "model.gguf",
        "onnx/model.safetensors",
        "pytorch_model.bin",
        "vocab.json",
    ];
    let hub = Hub::serving(&FILES);
    assert_eq!(json(&mut hub.online(complete("owner/tiny"))), completion());
    assert_eq!(hub.downloads(), FILES[..7]);
    assert_eq!(json(&mut hub.online(complete("owner/tiny"))), completion());
    assert_eq!(hub.requests.try_iter().count(), 0);

    // As if another program had cached only some of them.
    let snapshot = hub.home.path().join("hub/models--owner--tiny/snapshots").join(COMMIT);
    fs::remove_file(snapshot.join("tokenizer.json")).unwrap();
    assert_eq!(json(&mut hub.online(complete("owner/tiny"))), completion());
}

#[test]
fn a_lone_gguf_file_is_fetched_alone() {
    let hub = Hub::serving(&["README.md", "config.json", "model.gguf"]);
    for expected in [&["model.gguf"][..], &[]] {
        assert_eq!(json(&mut hub.online(complete("owner/tiny"))), completion());
        assert_eq!(hub.downloads(), expected);
    }
}

#[test]
fn one_of_several_gguf_files_has_to_be_named() {
    let hub = Hub::serving(&["a.gguf=model.gguf", "b.gguf=model.gguf"]);
    assert_fails(
        &mut hub.online(complete("owner/tiny")),
        "add `:FILE` to pick one of a.gguf, b.gguf",
    );
    assert_fails(&mut hub.online(complete("owner/tiny:c.gguf")), "it has no file `c.gguf`");
    assert_eq!(json(&mut hub.online(complete("owner/tiny:b.gguf"))), completion());
    assert_eq!(hub.downloads(), ["b.gguf"]);
}

#[test]
fn offline_it_asks_for_nothing() {
    let hub = Hub::serving(&["model.gguf"]);
    assert_fails(
        hub.online(complete("owner/tiny")).env("HF_HUB_OFFLINE", "1"),
        "HF_HUB_OFFLINE is set",
    );
    assert_eq!(hub.requests.try_iter().count(), 0);
}
