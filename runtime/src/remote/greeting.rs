//! Opens a connection: checks the worker's version, and learns of its devices.

use super::{
    link::{Link, malformed},
    wire::{Command, PLAIN_TCP, VERSION},
};
use std::io::{self, ErrorKind};

/// Far above what any machine has.
const MAX_DEVICES: u32 = 256;
const MAX_ALIGNMENT: u64 = 1 << 20;
const MAX_GREETING: usize = 256;

/// All that a worker tells about one of its devices, but for the amount of memory.
#[derive(Clone, Copy, PartialEq)]
pub struct Traits {
    pub alignment: usize,
    pub largest_buffer: usize,
}

impl Traits {
    /// Of ggml's backends, only the CPU has memory like this.
    pub fn are_a_cpus(self) -> bool {
        self == Self { alignment: 32, largest_buffer: usize::MAX }
    }
}

pub fn greet(link: &mut Link) -> io::Result<Vec<Traits>> {
    let version = version(link).map_err(|error| match error.kind() {
        ErrorKind::TimedOut => io::Error::other(format!("{error}; it may have another client")),
        ErrorKind::UnexpectedEof | ErrorKind::ConnectionReset => io::Error::other(format!(
            "it hung up when greeted in version {} of ggml's RPC protocol",
            dotted(VERSION)
        )),
        _ => error,
    })?;
    if version != VERSION {
        let [theirs, ours] = [version, VERSION].map(dotted);
        let problem = format!("it speaks version {theirs} of ggml's RPC protocol, not {ours}");
        return Err(io::Error::other(problem));
    }
    match link.ask(Command::DeviceCount, &[])? {
        count @ 1..=MAX_DEVICES => (0..count).map(|device| traits(link, device)).collect(),
        count => Err(io::Error::other(format!("it claims to have {count} devices"))),
    }
}

/// Replies of every version start with the version, and differ in what follows.
fn version(link: &mut Link) -> io::Result<[u8; 3]> {
    link.tell(Command::Hello, &[&PLAIN_TCP])?;
    let (len, mut reply) = (link.reply_len()?, [0; MAX_GREETING]);
    if !(3..=MAX_GREETING as u64).contains(&len) {
        return Err(malformed());
    }
    link.receive(&mut reply[..len as usize])?;
    Ok([reply[0], reply[1], reply[2]])
}

fn traits(link: &mut Link, device: u32) -> io::Result<Traits> {
    let alignment: u64 = link.ask(Command::Alignment, &[&device.to_ne_bytes()])?;
    if !alignment.is_power_of_two() || alignment > MAX_ALIGNMENT {
        return Err(malformed());
    }
    let largest: u64 = link.ask(Command::LargestBuffer, &[&device.to_ne_bytes()])?;
    let largest_buffer = largest.try_into().unwrap_or(usize::MAX);
    Ok(Traits { alignment: alignment as usize, largest_buffer })
}

fn dotted([major, minor, patch]: [u8; 3]) -> String {
    format!("{major}.{minor}.{patch}")
}
