//! Frames requests and replies on a socket, and gives up on a worker that stays silent.

use super::wire::Command;
use bytemuck::Pod;
use socket2::{SockRef, TcpKeepalive};
use std::{
    io::{self, ErrorKind, Read, Write},
    net::{SocketAddr, TcpStream},
    time::{Duration, Instant},
};

/// The timeout starts again after this many bytes, so a slow network is no hang.
const PROGRESS: usize = 256 << 10;

/// Requests wait in the outbox until it has this much, so that a call's inputs share packets.
const OUTBOX: usize = 64 << 10;

pub struct Link {
    stream: TcpStream,
    outbox: Vec<u8>,
    timeout: Duration,
    /// How long the requests since the last reply may take. Nothing, if there are none.
    backlog: Option<Duration>,
}

impl Link {
    /// Connects to the first of the addresses that answers.
    pub fn open(addresses: &[SocketAddr], timeout: Duration) -> io::Result<Self> {
        let share = timeout / addresses.len().max(1) as u32;
        let mut stream = Err(ErrorKind::NotFound.into());
        for address in addresses {
            stream = stream.or_else(|_| TcpStream::connect_timeout(address, share));
        }
        let mut link = Self { stream: stream?, outbox: Vec::new(), timeout, backlog: None };
        link.stream.set_nodelay(true)?;
        link.set_timeout(timeout)?;
        Ok(link)
    }

    pub fn set_timeout(&mut self, timeout: Duration) -> io::Result<()> {
        self.timeout = timeout;
        // A busy worker's system still answers probes, so these find a dead machine during a long call.
        let step = (timeout / 4).clamp(Duration::from_secs(1), Duration::from_secs(600));
        let probes = TcpKeepalive::new().with_time(step).with_interval(step).with_retries(3);
        SockRef::from(&self.stream).set_tcp_keepalive(&probes)
    }

    /// Queues a request, whose body is the `parts` end to end.
    pub fn tell(&mut self, command: Command, parts: &[&[u8]]) -> io::Result<()> {
        self.allow(Duration::ZERO);
        let len: usize = parts.iter().map(|part| part.len()).sum();
        self.outbox.push(command as u8);
        self.outbox.extend((len as u64).to_ne_bytes());
        for part in parts {
            if self.outbox.len() + part.len() > OUTBOX {
                self.flush()?;
            }
            match part.len() > OUTBOX {
                true => self.send(part)?,
                false => self.outbox.extend_from_slice(part),
            }
        }
        Ok(())
    }

    /// Gives the worker this long for its last request, on top of the timeout.
    pub fn allow(&mut self, time: Duration) {
        self.backlog = Some(self.backlog.unwrap_or_default().saturating_add(time));
    }

    pub fn flush(&mut self) -> io::Result<()> {
        self.send(&self.outbox)?;
        self.outbox.clear();
        Ok(())
    }

    pub fn ask<T: Pod>(&mut self, command: Command, parts: &[&[u8]]) -> io::Result<T> {
        let mut reply = T::zeroed();
        self.tell(command, parts)?;
        self.reply(bytemuck::bytes_of_mut(&mut reply))?;
        Ok(reply)
    }

    /// Waits for a reply of just this size.
    pub fn reply(&mut self, reply: &mut [u8]) -> io::Result<()> {
        if self.reply_len()? != reply.len() as u64 {
            return Err(malformed());
        }
        self.receive(reply)
    }

    /// Waits for a reply, whose body is then to be received.
    pub fn reply_len(&mut self) -> io::Result<u64> {
        let mut len = [0; 8];
        self.flush()?;
        self.receive(&mut len)?;
        self.backlog = None;
        Ok(u64::from_ne_bytes(len))
    }

    pub fn receive(&mut self, bytes: &mut [u8]) -> io::Result<()> {
        bytes.chunks_mut(PROGRESS).try_for_each(|chunk| self.timed().read_exact(chunk))
    }

    /// Waits until the worker has done all that it was told.
    pub fn ping(&mut self) -> io::Result<()> {
        self.ask::<u32>(Command::DeviceCount, &[]).map(drop)
    }

    /// As [`Self::ping`], but it does not trouble a worker that has nothing to do.
    pub fn settle(&mut self) -> io::Result<()> {
        if self.backlog.is_some() {
            return self.ping();
        }
        self.stream.set_nonblocking(true)?;
        let peeked = self.stream.peek(&mut [0]);
        self.stream.set_nonblocking(false)?;
        match peeked {
            Ok(0) => Err(ErrorKind::UnexpectedEof.into()),
            Ok(_) => Err(malformed()),
            Err(error) if error.kind() == ErrorKind::WouldBlock => Ok(()),
            Err(error) => Err(error),
        }
    }

    // Plain writes to a `TcpStream` raise no SIGPIPE. Vectored ones can.
    fn send(&self, bytes: &[u8]) -> io::Result<()> {
        bytes.chunks(PROGRESS).try_for_each(|chunk| self.timed().write_all(chunk))
    }

    fn timed(&self) -> Timed<'_> {
        let patience = self.timeout.saturating_add(self.backlog.unwrap_or_default());
        Timed { stream: &self.stream, start: Instant::now(), patience }
    }
}

pub fn malformed() -> io::Error {
    io::Error::other("its reply does not follow ggml's RPC protocol")
}

/// A socket with one deadline for all of its calls, however often they are cut short.
struct Timed<'a> {
    stream: &'a TcpStream,
    start: Instant,
    patience: Duration,
}

impl Timed<'_> {
    fn in_time(&self, mut call: impl FnMut(Duration) -> io::Result<usize>) -> io::Result<usize> {
        let left = || self.patience.checked_sub(self.start.elapsed()).filter(|t| !t.is_zero());
        let has_expired = |error: &io::Error| match cfg!(windows) {
            true => error.kind() == ErrorKind::TimedOut,
            false => error.kind() == ErrorKind::WouldBlock,
        };
        while let Some(time) = left() {
            match call(time) {
                Err(error) if has_expired(&error) => {}
                outcome => return outcome,
            }
        }
        let silence = format!("it did not answer within {:.1?}", self.patience);
        Err(io::Error::new(ErrorKind::TimedOut, silence))
    }
}

impl Read for Timed<'_> {
    fn read(&mut self, bytes: &mut [u8]) -> io::Result<usize> {
        let mut stream = self.stream;
        self.in_time(|left| stream.set_read_timeout(Some(left)).and_then(|()| stream.read(bytes)))
    }
}

impl Write for Timed<'_> {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        let mut stream = self.stream;
        self.in_time(|left| stream.set_write_timeout(Some(left)).and_then(|()| stream.write(bytes)))
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}
