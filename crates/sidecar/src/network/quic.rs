//! Joins QUIC's connections to their sockets.

use std::io::{self, ErrorKind};
use std::net::SocketAddr;
use std::time::Instant;

use anyhow::{Context, Result};
use mio::Token;
use pqdns_encrypted::quic::{Output, Quic};
use pqdns_kernel::datagram;
use pqdns_transports::transport::{Client, Path};

use super::{Event, Network, Socket};
use crate::socket::{self, Clients};

/// Tells the number of a client's QUIC stream from that of a TCP connection.
const QUIC_STREAM: usize = 1 << (usize::BITS - 1);

impl Network {
    pub fn listen_quic(&mut self, address: SocketAddr, clients: Clients) -> Result<()> {
        let socket = socket::listen_udp(address, clients)
            .with_context(|| format!("cannot listen on UDP {address}"))?;
        let token = self.add(Socket::QuicListener(socket, address.port()))?;
        (self.udp_listeners).insert(SocketAddr::new(address.ip(), address.port()), token);
        Ok(())
    }

    /// Each has a port of its own, on which the kernel can report a refusal.
    pub(super) fn connect_quic(
        &mut self,
        peer: SocketAddr,
        mark: u32,
    ) -> io::Result<(Token, Path)> {
        let socket = self.dialler.connect_udp(peer, mark)?;
        let local = socket.local_addr()?;
        let path = Path { local, peer };
        let token = self.add(Socket::Quic(socket, path))?;
        self.dialled.insert(local, token);
        let quic = self.quic.as_mut().ok_or(ErrorKind::Unsupported)?;
        (quic.connect(Instant::now(), token.0, path)).inspect_err(|_| self.drop_quic(token))?;
        Ok((token, path))
    }

    /// If that socket is a QUIC connection's.
    pub(super) fn quic_on(&mut self, token: Token) -> Option<&mut Quic> {
        let quic = self.quic.as_mut()?;
        matches!(self.sockets.get(&token), Some(Socket::Quic(..))).then_some(quic)
    }

    /// False if the client is not QUIC's.
    pub(super) fn answer_over_quic(&mut self, number: usize, answer: &[u8]) -> bool {
        let quic = self.quic.as_mut().filter(|_| number & QUIC_STREAM != 0);
        quic.map(|quic| quic.answer(number & !QUIC_STREAM, answer))
            .is_some()
    }

    /// Takes one datagram. False if it has none, or is no socket of QUIC's.
    pub(super) fn read_quic(&mut self, token: Token) -> bool {
        let Some(quic) = &mut self.quic else {
            return false;
        };
        let (path, length) = match self.sockets.get(&token) {
            Some(Socket::QuicListener(socket, port)) => {
                let Ok(received) = datagram::receive(socket, &mut self.scratch) else {
                    return false;
                };
                let (local, peer) = (SocketAddr::new(received.to, *port), received.from);
                (Path { local, peer }, received.length)
            }
            Some(Socket::Quic(socket, path)) => match socket.recv(&mut self.scratch) {
                Ok(length) => (*path, length),
                Err(error) => {
                    if error.kind() != ErrorKind::WouldBlock {
                        self.refused(token);
                    }
                    return false;
                }
            },
            _ => return false,
        };
        quic.receive(Instant::now(), path, &self.scratch[..length]);
        self.take_outputs();
        true
    }

    /// Ends QUIC's turn, and says when its next timer is due.
    pub(super) fn flush_quic(&mut self) -> Option<Instant> {
        let (quic, now) = (self.quic.as_mut()?, Instant::now());
        quic.timeout(now, self.woke);
        quic.flush(now);
        self.take_outputs();
        self.quic.as_ref()?.deadline()
    }

    fn take_outputs(&mut self) {
        while let Some(output) = self.quic.as_mut().and_then(Quic::next_output) {
            let event = match output {
                Output::Datagram(path, datagram) => {
                    self.send_quic(path, &datagram);
                    continue;
                }
                Output::Drained(name) => {
                    self.drop_quic(Token(name));
                    continue;
                }
                Output::Accepted => Event::AcceptedQuic,
                Output::Query(number, path, message) => Event::Request {
                    client: Client::Tcp(number | QUIC_STREAM, path.peer.ip()),
                    local: path.local,
                    message,
                },
                Output::Progress(name, progress) => Event::Progress(Token(name), progress),
                Output::Answer(name, message) => Event::Message(Token(name), message),
                Output::Closed(name) => Event::Closed(Token(name)),
                Output::Failed(name) => Event::Failed(Token(name)),
            };
            self.pending.push_back(event);
        }
    }

    fn send_quic(&mut self, path: Path, datagram: &[u8]) {
        let Some(&token) = self.dialled.get(&path.local) else {
            return self.send_from_listener(path, datagram);
        };
        if let Some(Socket::Quic(socket, _)) = self.sockets.get(&token) {
            match socket.send(datagram) {
                Err(error) if error.kind() == ErrorKind::ConnectionRefused => self.refused(token),
                sent => drop(self.count(sent)),
            }
        }
    }

    fn refused(&mut self, token: Token) {
        self.drop_quic(token);
        self.pending.push_back(Event::Failed(token));
    }

    fn drop_quic(&mut self, token: Token) {
        if let Some(quic) = &mut self.quic {
            quic.remove(token.0);
        }
        if let Some(Socket::Quic(_, path)) = self.sockets.remove(&token) {
            self.dialled.remove(&path.local);
        }
    }
}
