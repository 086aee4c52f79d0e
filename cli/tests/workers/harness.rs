//! Worker processes, and a relay that watches what a client sends to one.

use crate::support::{TINY, ggshape};
use ggshape::{Device, Error, prelude::*};
use ggshape_models::Llama;
use std::{
    io::{self, BufRead, BufReader, Read, Write},
    net::{Shutdown, TcpListener, TcpStream},
    process::{Child, Stdio},
    sync::{Arc, Mutex},
    thread,
};

pub const ALLOCATE: u8 = 0;
pub const FREE: u8 = 4;
pub const WRITE: u8 = 6;
pub const READ: u8 = 8;
pub const COMPUTE: u8 = 10;
pub const COMPUTE_AGAIN: u8 = 16;
pub const FILL: u8 = 17;

pub struct Worker {
    process: Child,
    pub address: String,
}

impl Worker {
    pub fn start() -> Self {
        Self::with("--listen 127.0.0.1:0 --threads 1")
    }

    pub fn with(options: &str) -> Self {
        let mut command = ggshape(&format!("worker {options}"));
        let process = command.stdout(Stdio::null()).stderr(Stdio::piped()).spawn().unwrap();
        let (mut worker, mut line) = (Self { process, address: String::new() }, String::new());
        BufReader::new(worker.process.stderr.as_mut().unwrap()).read_line(&mut line).unwrap();
        let served = line.strip_prefix("serving ").and_then(|line| line.trim().split_once(" on "));
        worker.address = served.expect(&line).1.into();
        worker
    }

    pub fn device(&self) -> Device {
        Device::connect(&self.address).unwrap()[0]
    }
}

impl Drop for Worker {
    fn drop(&mut self) {
        self.process.kill().unwrap();
        self.process.wait().unwrap();
    }
}

pub struct Request {
    pub command: u8,
    pub body: Vec<u8>,
}

pub fn read_request(client: &mut impl Read) -> io::Result<Request> {
    let mut head = [0; 9];
    client.read_exact(&mut head)?;
    let [command, len @ ..] = head;
    let mut body = vec![0; u64::from_ne_bytes(len) as usize];
    client.read_exact(&mut body)?;
    Ok(Request { command, body })
}

pub fn framed(body: &[u8]) -> Vec<u8> {
    [&(body.len() as u64).to_ne_bytes(), body].concat()
}

/// Serves each client in turn on a new port, and gives its address.
pub fn listen(serve: impl Fn(TcpStream) -> io::Result<()> + Send + 'static) -> String {
    let listener = TcpListener::bind("127.0.0.1:0").unwrap();
    let address = listener.local_addr().unwrap().to_string();
    thread::spawn(move || listener.incoming().for_each(|client| drop(client.and_then(&serve))));
    address
}

/// What happens, once, in place of a request.
pub enum Fault {
    Kill(Worker),
    /// Nothing more reaches the worker until the client leaves.
    Hang,
    Cut,
}

#[derive(Default)]
struct Watch {
    requests: Vec<Request>,
    fault: Option<(u8, Fault)>,
}

pub struct Relay {
    pub address: String,
    watch: Arc<Mutex<Watch>>,
}

impl Relay {
    pub fn to(worker: &Worker) -> Self {
        let (target, watch) = (worker.address.clone(), Arc::<Mutex<Watch>>::default());
        let shared = watch.clone();
        let address = listen(move |mut client| {
            let mut worker = TcpStream::connect(&target)?;
            [&client, &worker].iter().try_for_each(|stream| stream.set_nodelay(true))?;
            let (mut from, mut to) = (worker.try_clone()?, client.try_clone()?);
            thread::spawn(move || io::copy(&mut from, &mut to).and(to.shutdown(Shutdown::Both)));
            let _ = forward(&mut client, &mut worker, &shared);
            let _ = client.shutdown(Shutdown::Both);
            worker.shutdown(Shutdown::Both)
        });
        Self { address, watch }
    }

    pub fn device(&self) -> Device {
        Device::connect(&self.address).unwrap()[0]
    }

    pub fn fail_at(&self, command: u8, fault: Fault) {
        self.watch.lock().unwrap().fault = Some((command, fault));
    }

    /// The requests since the last call.
    pub fn take(&self) -> Vec<Request> {
        std::mem::take(&mut self.watch.lock().unwrap().requests)
    }

    pub fn take_commands(&self) -> Vec<u8> {
        self.take().iter().map(|request| request.command).collect()
    }
}

fn forward(client: &mut TcpStream, worker: &mut TcpStream, watch: &Mutex<Watch>) -> io::Result<()> {
    loop {
        let request = read_request(client)?;
        let fault = watch.lock().unwrap().fault.take_if(|(command, _)| *command == request.command);
        match fault.map(|(_, fault)| fault) {
            Some(Fault::Kill(process)) => drop(process),
            Some(Fault::Hang) => return io::copy(client, &mut io::sink()).map(drop),
            Some(Fault::Cut) => return Ok(()),
            None => {}
        }
        let bytes = [vec![request.command], framed(&request.body)].concat();
        watch.lock().unwrap().requests.push(request);
        worker.write_all(&bytes)?;
    }
}

pub fn tiny(options: Options) -> ggshape::Result<Model<Llama>> {
    Blueprint::new(Checkpoint::open(TINY)?, options.threads(1))?.load()
}

pub fn tiny_on(device: Device) -> Model<Llama> {
    tiny(Options::new().device(device)).unwrap()
}

/// The scores after a prompt, and after each of some more tokens.
pub fn scores(model: &Model<Llama>, first: u32) -> Vec<f32> {
    let mut runner = model.runner();
    let calls = [&[first, 6, 7][..], &[8], &[9], &[10, 11], &[12]];
    calls.iter().flat_map(|&tokens| runner.run(tokens).unwrap().to_vec()).collect()
}

#[track_caller]
pub fn assert_matches_local(model: &Model<Llama>, first: u32) {
    let (ours, local) = (scores(model, first), scores(&tiny(Options::new()).unwrap(), first));
    assert_eq!(ours.len(), local.len());
    assert!(ours.iter().zip(local).all(|(ours, local)| (ours - local).abs() <= 1e-4));
}

#[track_caller]
pub fn assert_blames<T>(outcome: ggshape::Result<T>, address: &str, cause: &str) {
    let error = outcome.err().expect("this should fail");
    let is_clear =
        |text: &str| text.contains(&format!("worker at {address}")) && text.contains(cause);
    assert!(matches!(&error, Error::Device(text) if is_clear(text)), "{error}");
}
