//! One query's exchange with a server: UDP, its resends, and TCP after truncation.

use std::io::{self, ErrorKind, Write};
use std::net::{SocketAddr, TcpStream, UdpSocket};
use std::time::Duration;

use serde::Deserialize;

use crate::clock::{self, SECOND};
use crate::input::{BadInput, check_range};
use crate::message::{Query, Reply};
use crate::socket::{self, MAX_DATAGRAM, Stamps};

/// The longest timeout or interval.
pub const MAX_WAIT: u64 = 86_400 * SECOND;
const MAX_RETRIES: u32 = 1000;

/// The part of a request that `probe` and `replay` share.
#[derive(Clone, Copy, Deserialize)]
pub struct Client {
    pub server: SocketAddr,
    /// For each attempt, and afresh for TCP after truncation.
    #[serde(rename = "timeoutNs", default = "default_timeout")]
    pub timeout: u64,
    #[serde(default)]
    pub retries: u32,
    #[serde(default)]
    pub tcp: bool,
    #[serde(skip)]
    pub stamps: Stamps,
}

fn default_timeout() -> u64 {
    12 * SECOND
}

pub struct Outcome {
    pub start: u64,
    /// The reply and when it arrived.
    pub result: io::Result<(Reply, u64)>,
    /// Whether a UDP reply was truncated.
    pub truncated: bool,
    pub tcp: bool,
    /// One, and one more for each resend after a timeout.
    pub attempts: u32,
}

impl Client {
    pub fn checked(self, stamps: Stamps) -> Result<Self, BadInput> {
        check_range("timeoutNs", self.timeout, 1..=MAX_WAIT)?;
        check_range("retries", self.retries, 0..=MAX_RETRIES)?;
        check_range("the server's port", self.server.port(), 1..=u16::MAX)?;
        Ok(Self { stamps, ..self })
    }

    /// Gets ready, then sends at `planned`. Only a lack of sockets is an error of the call itself.
    pub fn exchange(&self, query: &Query, planned: u64) -> io::Result<Outcome> {
        let udp = socket::udp_for(self.server, self.stamps)?;
        let route = udp.connect(self.server);
        let mut buffer = vec![0; MAX_DATAGRAM];
        clock::sleep_until(planned);
        let start = clock::now();
        let (mut tcp, mut truncated, mut attempts) = (self.tcp, false, 1);
        if let Err(error) = route {
            return Ok(Outcome {
                start,
                result: Err(error),
                truncated,
                tcp,
                attempts,
            });
        }
        loop {
            let result = if tcp {
                self.over_tcp(query, &mut buffer)
            } else {
                self.over_udp(&udp, query, &mut buffer)
            };
            match &result {
                Ok((reply, _)) if reply.truncated && !tcp => (tcp, truncated) = (true, true),
                Err(error) if error.kind() == ErrorKind::TimedOut && attempts <= self.retries => {
                    attempts += 1
                }
                _ => {
                    return Ok(Outcome {
                        start,
                        result,
                        truncated,
                        tcp,
                        attempts,
                    });
                }
            }
        }
    }

    /// Resends keep their port and ID, so a late reply to an earlier attempt counts.
    fn over_udp(
        &self,
        udp: &UdpSocket,
        query: &Query,
        buffer: &mut [u8],
    ) -> io::Result<(Reply, u64)> {
        let deadline = clock::now() + self.timeout;
        udp.send(query.as_slice())?;
        loop {
            let received = socket::receive(udp, buffer, deadline)?;
            if let Some(reply) = query.reply(&buffer[..received.length]) {
                return Ok((reply, received.at));
            }
            if received.at > deadline {
                return Err(ErrorKind::TimedOut.into());
            }
        }
    }

    fn over_tcp(&self, query: &Query, buffer: &mut [u8]) -> io::Result<(Reply, u64)> {
        let deadline = clock::now() + self.timeout;
        let mut stream =
            TcpStream::connect_timeout(&self.server, Duration::from_nanos(self.timeout))?;
        self.stamps.apply(&stream)?;
        stream.write_all(&query.framed())?;
        loop {
            let mut prefix = [0; 2];
            fill(&stream, &mut prefix, deadline)?;
            let message = &mut buffer[..u16::from_be_bytes(prefix).into()];
            let stamp = fill(&stream, message, deadline)?;
            // The stamp is the last segment's, which may have waited for an earlier one.
            let now = clock::now();
            let at = if socket::arrived_in_order(&stream) {
                stamp
            } else {
                now
            };
            if let Some(reply) = query.reply(message) {
                return Ok((reply, at));
            }
            if now > deadline {
                return Err(ErrorKind::TimedOut.into());
            }
        }
    }
}

/// Reads until `buffer` is full, and returns when its last byte arrived.
fn fill(stream: &TcpStream, mut buffer: &mut [u8], deadline: u64) -> io::Result<u64> {
    let mut at = 0;
    while !buffer.is_empty() {
        let received = socket::receive(stream, buffer, deadline)?;
        if received.length == 0 {
            return Err(ErrorKind::UnexpectedEof.into());
        }
        buffer = &mut buffer[received.length..];
        at = received.at;
    }
    Ok(at)
}

pub fn error_name(error: &io::Error) -> &'static str {
    match error.kind() {
        ErrorKind::TimedOut => "timeout",
        ErrorKind::ConnectionRefused => "refused",
        ErrorKind::HostUnreachable | ErrorKind::NetworkUnreachable => "unreachable",
        ErrorKind::UnexpectedEof | ErrorKind::ConnectionReset | ErrorKind::BrokenPipe => "closed",
        _ => "network",
    }
}
