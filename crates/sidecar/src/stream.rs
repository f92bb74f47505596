//! DNS messages over one TCP connection, with or without TLS, each preceded by its length.

use std::collections::VecDeque;
use std::io::{self, ErrorKind, IoSlice, Read, Write};
use std::net::SocketAddr;
use std::time::Instant;

use mio::net::TcpStream;
use pqdns_encrypted::tls::Tls;
use pqdns_kernel::sockopt;
use pqdns_transports::streams::Progress;
use pqdns_transports::transport::Path;

/// A client that leaves this many bytes unread has no further query taken until it catches up.
const MAX_BACKLOG: usize = 1 << 20;
/// Gathering more than this saves nothing worth the wait.
const MAX_GATHERED: usize = 32 << 10;
/// An even `TCP_QUICKACK` sends the acknowledgement that is due and then delays them again, so
/// that none is sent before the message has been dealt with.
const ACKNOWLEDGE_ONCE: libc::c_int = 2;

pub struct Stream {
    socket: TcpStream,
    pub path: Path,
    /// Whether the peer opened it.
    pub accepted: bool,
    /// Whether the peer is the process beside the sidecar. That may wait, by Nagle's algorithm,
    /// for an acknowledgement which the kernel would delay, so each read is acknowledged at once.
    pub neighbour: bool,
    connecting: bool,
    /// Whether the first write may go in the SYN.
    pub fast_open: bool,
    pub tls: Option<Box<Tls>>,
    input: Frames,
    output: VecDeque<u8>,
    /// Messages read less messages written.
    owed: usize,
    peer_finished: bool,
    pub last_active: Instant,
}

pub enum Reading {
    Connected,
    Progress(Progress),
    Message(Vec<u8>),
    Blocked,
    Closed,
}

impl Stream {
    pub fn new(
        socket: TcpStream,
        peer: SocketAddr,
        accepted: bool,
        neighbour: bool,
    ) -> io::Result<Self> {
        Ok(Self {
            path: Path {
                local: socket.local_addr()?,
                peer,
            },
            socket,
            accepted,
            neighbour,
            connecting: !accepted,
            fast_open: false,
            tls: None,
            input: Frames::default(),
            output: VecDeque::new(),
            owed: 0,
            peer_finished: false,
            last_active: Instant::now(),
        })
    }

    /// Writes what it can, and reads as far as the next thing to report.
    pub fn advance(&mut self, scratch: &mut [u8]) -> io::Result<Reading> {
        if self.connecting {
            if let Some(error) = self.socket.take_error()? {
                return Err(error);
            }
            if self.socket.peer_addr().is_err() {
                return Ok(Reading::Blocked);
            }
            self.connecting = false;
            self.flush()?;
            return Ok(Reading::Connected);
        }
        self.flush()?;
        loop {
            if self.accepted && self.output.len() > MAX_BACKLOG {
                return Ok(Reading::Blocked);
            }
            if let Some(progress) = self.tls.as_mut().and_then(|tls| tls.progress()) {
                return Ok(Reading::Progress(progress));
            }
            if let Some(message) = self.input.pop() {
                self.owed += 1;
                self.last_active = Instant::now();
                return Ok(Reading::Message(message));
            }
            if self.peer_finished {
                // A client may close its side and still wait for its answers.
                let waiting = self.accepted && (self.owed > 0 || !self.output.is_empty());
                return Ok(if waiting {
                    Reading::Blocked
                } else {
                    Reading::Closed
                });
            }
            match self.socket.read(scratch) {
                Ok(0) => self.peer_finished = true,
                Ok(length) => self.receive(&scratch[..length])?,
                Err(error) if error.kind() == ErrorKind::WouldBlock => {
                    if self.neighbour {
                        sockopt::set(
                            &self.socket,
                            libc::SOL_TCP,
                            libc::TCP_QUICKACK,
                            ACKNOWLEDGE_ONCE,
                        )?;
                    }
                    return Ok(Reading::Blocked);
                }
                Err(error) => return Err(error),
            }
        }
    }

    fn receive(&mut self, bytes: &[u8]) -> io::Result<()> {
        let Some(tls) = &mut self.tls else {
            self.input.push(bytes);
            return Ok(());
        };
        let closed = tls.receive(bytes, &mut self.input.0);
        // The handshake's next flight, or the alert that says what went wrong.
        self.flush()?;
        self.peer_finished |= closed?;
        Ok(())
    }

    /// Queues length and message together, and says whether [`Self::advance`] has work to do.
    /// With `gather`, the caller will flush, so that one write can serve several messages.
    pub fn write(&mut self, message: &[u8], gather: bool) -> bool {
        let length = (message.len() as u16).to_be_bytes();
        if let Some(tls) = &mut self.tls {
            // A session that takes nothing more has failed, which reading will show.
            tls.send(&[&length, message].concat()).ok();
        } else {
            self.output.reserve(2 + message.len());
            self.output.extend(length);
            self.output.extend(message);
        }
        self.owed = self.owed.saturating_sub(1);
        self.last_active = Instant::now();
        let waits = gather && self.output.len() < MAX_GATHERED;
        (!waits && self.flush().is_err()) || self.peer_finished
    }

    /// A socket that is full or connecting will report when that changes.
    pub fn flush(&mut self) -> io::Result<()> {
        if let Some(tls) = &mut self.tls {
            tls.transmit(&mut self.output)?;
        }
        if self.connecting && !std::mem::take(&mut self.fast_open) {
            return Ok(());
        }
        while !self.output.is_empty() {
            let (front, back) = self.output.as_slices();
            match self
                .socket
                .write_vectored(&[IoSlice::new(front), IoSlice::new(back)])
            {
                Ok(written) => drop(self.output.drain(..written)),
                Err(error) if error.kind() == ErrorKind::WouldBlock => return Ok(()),
                // The SYN has left without the data.
                Err(error) if error.raw_os_error() == Some(libc::EINPROGRESS) => return Ok(()),
                Err(error) => return Err(error),
            }
        }
        self.output = VecDeque::new();
        Ok(())
    }

    /// Tells a TLS peer that nothing was cut off, unless it has left first.
    pub fn close(mut self) {
        if let Some(tls) = self.tls.as_mut().filter(|_| !self.peer_finished) {
            tls.close();
            self.flush().ok();
        }
    }

    /// The bytes that its buffers occupy.
    pub fn buffered(&self) -> usize {
        let session = self.tls.as_ref().map_or(0, |tls| tls.bytes());
        self.input.0.capacity() + self.output.capacity() + session
    }
}

/// Received bytes that do not yet count as messages.
#[derive(Default)]
struct Frames(VecDeque<u8>);

impl Frames {
    fn push(&mut self, bytes: &[u8]) {
        self.0.extend(bytes);
    }

    fn pop(&mut self) -> Option<Vec<u8>> {
        let end = 2 + usize::from(u16::from_be_bytes([*self.0.front()?, *self.0.get(1)?]));
        if self.0.len() < end {
            return None;
        }
        let message = self.0.make_contiguous()[2..end].to_vec();
        self.0.drain(..end);
        if self.0.is_empty() {
            self.0 = VecDeque::new();
        }
        Some(message)
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;
    use proptest::test_runner::RngSeed;

    use super::*;

    proptest! {
        #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(53), failure_persistence: None, ..Default::default() })]

        #[test]
        fn messages_survive_any_split_of_the_stream(
            messages in prop::collection::vec(prop::collection::vec(any::<u8>(), 0..600), 0..8),
            chunk in 1..900usize,
        ) {
            let framed = |message: &Vec<u8>| [&(message.len() as u16).to_be_bytes(), &message[..]].concat();
            let stream: Vec<u8> = messages.iter().flat_map(framed).collect();
            let (mut frames, mut read) = (Frames::default(), Vec::new());
            for bytes in stream.chunks(chunk) {
                frames.push(bytes);
                read.extend(std::iter::from_fn(|| frames.pop()));
            }
            prop_assert_eq!(read, messages);
            prop_assert_eq!(frames.0.capacity(), 0);
        }
    }
}
