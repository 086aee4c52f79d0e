//! One connection to a worker, which threads take turns at. Its first failure is its end: the
//! worker frees a client's memory when the socket closes.

use super::{
    greeting::{Traits, greet},
    link::{Link, malformed},
    wire::{Address, Command, Header},
};
use bytemuck::bytes_of;
use std::{
    collections::HashMap,
    hash::BuildHasher,
    io::{self, ErrorKind},
    net::SocketAddr,
    ops::Range,
    sync::{Mutex, OnceLock, PoisonError},
    time::Duration,
};

/// The most bytes in one request. The worker holds a second copy of them.
const WINDOW: usize = 4 << 20;

/// Slower than any worker clears memory that it has not touched before.
const BYTES_A_SECOND: f64 = 2e8;

/// Far above any tensor, and far below where sums of sizes overflow.
const MAX_FOOTPRINT: u64 = 1 << 44;

/// Why a worker cannot be used, in words that name it.
#[derive(Debug, Clone, thiserror::Error)]
#[error("{0}")]
pub struct Failure(pub String);

impl Failure {
    /// Adds what to do, for a caller whose memory went with the connection.
    pub fn with_advice(self) -> Self {
        Self(format!("{self}; a model that was on it has to be loaded again"))
    }
}

impl From<Failure> for crate::Error {
    fn from(failure: Failure) -> Self {
        Self::Device(failure.0)
    }
}

pub type Outcome<T = ()> = Result<T, Failure>;

/// A graph in the form of a request.
pub struct EncodedGraph {
    pub bytes: Vec<u8>,
    /// How long a slow worker would take.
    pub time: Duration,
}

pub struct Connection {
    pub address: String,
    pub devices: Vec<Traits>,
    /// Nothing, after the failure.
    state: Mutex<Option<Live>>,
    failure: OnceLock<Failure>,
}

struct Live {
    link: Link,
    /// The id and time of each device's last graph, which is the only one that the worker keeps.
    kept_graphs: HashMap<u32, (u64, Duration)>,
    /// By the hash of the request.
    footprints: HashMap<u64, usize>,
}

impl Connection {
    pub fn open(address: &str, resolved: &[SocketAddr], timeout: Duration) -> Outcome<Self> {
        let open = || {
            let mut link = Link::open(resolved, timeout)?;
            let devices = greet(&mut link)?;
            let live = Live { link, kept_graphs: HashMap::new(), footprints: HashMap::new() };
            let (state, failure) = (Mutex::new(Some(live)), OnceLock::new());
            Ok(Self { address: address.into(), devices, state, failure })
        };
        open().map_err(|error| unreachable(address, &error))
    }

    fn talk<T>(&self, talk: impl FnOnce(&mut Live) -> io::Result<T>) -> Outcome<T> {
        let mut state = self.state.lock().unwrap_or_else(PoisonError::into_inner);
        let outcome = state.as_mut().map_or(Err(ErrorKind::NotConnected.into()), talk);
        outcome.map_err(|error| {
            *state = None;
            let lost =
                || Failure(format!("lost the worker at {}: {}", self.address, cause(&error)));
            self.failure.get_or_init(lost).clone()
        })
    }

    /// Changes the timeout, and makes sure that the worker answers within it.
    pub fn renew(&self, timeout: Duration) -> Outcome {
        self.talk(|Live { link, .. }| link.set_timeout(timeout).and_then(|()| link.ping()))
    }

    /// Waits for all that the worker has been told to do.
    pub fn settle(&self) -> Outcome {
        self.talk(|live| live.link.settle())
    }

    /// Fails if the connection has ended. It waits neither for the worker nor for a turn.
    pub fn status(&self) -> Outcome {
        self.failure.get().cloned().map_or(Ok(()), Err)
    }

    /// The free bytes, and all of them.
    pub fn memory(&self, device: u32) -> Outcome<[u64; 2]> {
        self.talk(|live| live.link.ask(Command::Memory, &[bytes_of(&device)]))
    }

    /// The start of a new buffer, unless the device has no room for it.
    pub fn allocate(&self, device: u32, len: usize) -> Outcome<Option<Address>> {
        self.talk(|Live { link, .. }| {
            let request = [bytes_of(&device), &(len as u64).to_ne_bytes()];
            let [buffer, granted]: [u64; 2] = link.ask(Command::Allocate, &request)?;
            if buffer == 0 {
                return Ok(None);
            }
            let data: u64 = link.ask(Command::BufferBase, &[bytes_of(&buffer)])?;
            // ggml takes it for a pointer, and does sums with it.
            let end = usize::try_from(data).ok().and_then(|start| start.checked_add(len));
            let is_usable = data != 0 && end.is_some() && granted >= len as u64;
            is_usable.then_some(Some(Address { buffer, data })).ok_or_else(malformed)
        })
    }

    pub fn free(&self, start: Address) -> Outcome {
        self.talk(|Live { link, kept_graphs, .. }| {
            // The worker forgets its graphs whenever a buffer goes.
            kept_graphs.clear();
            link.tell(Command::Free, &[bytes_of(&start.buffer)])?;
            link.flush()
        })
    }

    /// Fills the whole of a buffer of `len` bytes.
    pub fn clear(&self, start: Address, len: usize, value: u8) -> Outcome {
        self.talk(|Live { link, .. }| {
            link.tell(Command::Clear, &[bytes_of(&start.buffer), &[value]])?;
            link.allow(time_to_fill(len));
            Ok(())
        })
    }

    pub fn fill(&self, start: Address, len: usize, value: u8) -> Outcome {
        self.in_windows(start, len, |link, window, range| {
            let extent = [0, range.len() as u64];
            link.tell(Command::Fill, &[bytes_of(&window), bytes_of(&extent), &[value]])?;
            link.allow(time_to_fill(range.len()));
            Ok(())
        })
    }

    pub fn write(&self, start: Address, bytes: &[u8]) -> Outcome {
        self.in_windows(start, bytes.len(), |link, window, range| {
            let (is_cached, offset) = ([0], 0u64.to_ne_bytes());
            link.tell(Command::Write, &[bytes_of(&window), &is_cached, &offset, &bytes[range]])
        })
    }

    pub fn read(&self, start: Address, bytes: &mut [u8]) -> Outcome {
        self.in_windows(start, bytes.len(), |link, window, range| {
            link.tell(Command::Read, &[bytes_of(&window), bytes_of(&[0, range.len() as u64])])?;
            link.reply(&mut bytes[range])
        })
    }

    /// Says whether the worker could copy between these two places by itself.
    pub fn copy(&self, from: Address, to: Address, len: usize) -> Outcome<bool> {
        let mut is_copied = true;
        self.in_windows(from, len, |link, source, range| {
            let windows = [source, source.at(to.plus(range.start))];
            is_copied = is_copied && link.ask::<u8>(Command::Copy, &[bytes_of(&windows)])? != 0;
            Ok(())
        })?;
        Ok(is_copied)
    }

    fn in_windows(
        &self,
        start: Address,
        len: usize,
        mut request: impl FnMut(&mut Link, Header, Range<usize>) -> io::Result<()>,
    ) -> Outcome {
        (0..len).step_by(WINDOW).try_for_each(|offset| {
            let size = WINDOW.min(len - offset);
            let window = Header::bytes(start.plus(offset), size as u32);
            self.talk(|live| request(&mut live.link, window, offset..offset + size))
        })
    }

    pub fn init_tensor(&self, tensor: Header) -> Outcome {
        self.talk(|live| live.link.tell(Command::InitTensor, &[bytes_of(&tensor)]))
    }

    /// The bytes that the device wants for the first of the tensors. The others are its sources.
    pub fn footprint(&self, device: u32, tensors: &[Header]) -> Outcome<usize> {
        let request = [bytes_of(&device), bytemuck::cast_slice(tensors)];
        self.talk(|Live { link, footprints, .. }| {
            let key = footprints.hasher().hash_one(request);
            if let Some(&known) = footprints.get(&key) {
                return Ok(known);
            }
            let bytes = Some(link.ask(Command::Footprint, &request)?);
            let bytes = bytes.filter(|&bytes: &u64| bytes <= MAX_FOOTPRINT);
            let bytes = bytes.and_then(|bytes| bytes.try_into().ok()).ok_or_else(malformed)?;
            footprints.insert(key, bytes);
            Ok(bytes)
        })
    }

    /// Starts the graph of this `id`, and does not wait for it. Only a graph that the worker does not
    /// have is encoded.
    pub fn compute(
        &self,
        device: u32,
        id: u64,
        encode: impl FnOnce() -> Outcome<EncodedGraph>,
    ) -> Outcome {
        let is_started = self.talk(|Live { link, kept_graphs, .. }| {
            let Some(&(_, time)) = kept_graphs.get(&device).filter(|(kept, _)| *kept == id) else {
                return Ok(false);
            };
            link.tell(Command::ComputeAgain, &[bytes_of(&device)])?;
            link.flush()?;
            link.allow(time);
            Ok(true)
        });
        if is_started.map_err(Failure::with_advice)? {
            return Ok(());
        }
        let EncodedGraph { bytes, time } = encode()?;
        self.talk(|Live { link, kept_graphs, .. }| {
            kept_graphs.insert(device, (id, time));
            link.tell(Command::Compute, &[bytes_of(&device), &bytes])?;
            link.flush()?;
            link.allow(time);
            Ok(())
        })
        .map_err(Failure::with_advice)
    }
}

pub fn unreachable(address: &str, error: &io::Error) -> Failure {
    Failure(format!("cannot connect to the worker at {address}: {}", cause(error)))
}

fn cause(error: &io::Error) -> String {
    match error.kind() {
        ErrorKind::UnexpectedEof | ErrorKind::ConnectionReset | ErrorKind::BrokenPipe => {
            "it closed the connection".into()
        }
        _ => error.to_string(),
    }
}

fn time_to_fill(bytes: usize) -> Duration {
    Duration::from_secs_f64(bytes as f64 / BYTES_A_SECOND)
}
