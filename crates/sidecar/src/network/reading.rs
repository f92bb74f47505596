//! Takes events from the sockets that are ready, one from each in turn.

use std::io::ErrorKind;
use std::net::SocketAddr;

use mio::Token;
use pqdns_kernel::datagram;
use pqdns_transports::transport::{Client, Path};

use super::{DIVERSION, Event, Network, Socket};
use crate::stream::Reading;

impl Network {
    pub fn next_event(&mut self) -> Option<Event> {
        if let Some(token) = self.connections.evicted.pop() {
            return Some(Event::Failed(token));
        }
        while self.pending.is_empty() && self.turn > 0 {
            self.turn -= 1;
            let token = self.ready.pop_front()?;
            if self.read_quic(token) {
                self.ready.push_back(token);
            } else if let Some(event) = self.read(token) {
                self.ready.push_back(token);
                return Some(event);
            }
        }
        self.pending.pop_front()
    }

    /// The next event of one socket; `None` once it has no more until it is polled again.
    fn read(&mut self, token: Token) -> Option<Event> {
        if token == DIVERSION {
            let received = self.diversion.as_mut()?.receive();
            let (id, packet) = self.count(received)??;
            return Some(Event::Diverted(id, packet));
        }
        let Some(socket) = self.sockets.get(&token) else {
            return self.read_stream(token);
        };
        let scratch = &mut self.scratch;
        match socket {
            Socket::UdpListener {
                socket,
                port,
                diverted,
            } => loop {
                let received = datagram::receive(socket, scratch).ok()?;
                // Serving a query of its own, which routing has led back here, would never end.
                if let Some(&own) = self.dialled.get(&received.from) {
                    return Some(Event::Failed(own));
                }
                // Only the resolver's datagrams are diverted. Others could bear any address.
                if received.looped || !diverted {
                    let (local, peer) = (SocketAddr::new(received.to, *port), received.from);
                    return Some(Event::Request {
                        client: Client::Udp(Path { local, peer }),
                        local,
                        message: scratch[..received.length].to_vec(),
                    });
                }
            },
            Socket::Udp(socket, _) => match socket.recv(scratch) {
                Ok(length) => Some(Event::Message(token, scratch[..length].to_vec())),
                Err(error) => {
                    (error.kind() != ErrorKind::WouldBlock).then_some(Event::Failed(token))
                }
            },
            Socket::TcpListener { .. } => self.accept(token),
            Socket::QuicListener(..) | Socket::Quic(..) => None,
        }
    }

    fn accept(&mut self, token: Token) -> Option<Event> {
        loop {
            let Socket::TcpListener {
                listener,
                neighbour,
                tls,
            } = self.sockets.get(&token)?
            else {
                return None;
            };
            let (neighbour, tls) = (*neighbour, tls.clone());
            let (socket, peer) = match listener.accept() {
                Err(error) if error.kind() == ErrorKind::WouldBlock => return None,
                Err(error) if error.kind() == ErrorKind::ConnectionAborted => continue,
                accepted => self.count(accepted)?,
            };
            let added = self.add_stream(socket, peer, true, neighbour, |stream| {
                stream.tls = tls.map(|tls| tls.accept()).transpose()?.map(Box::new);
                Ok(())
            });
            if let Some((token, path)) = self.count(added) {
                return Some(Event::Accepted(Client::Tcp(token.0, peer.ip()), path));
            }
        }
    }

    fn read_stream(&mut self, token: Token) -> Option<Event> {
        let (reading, accepted, path) = self.connections.with(token, |stream| {
            let reading = stream.advance(&mut self.scratch);
            (reading, stream.accepted, stream.path)
        })?;
        match reading {
            Ok(Reading::Blocked) => None,
            Ok(Reading::Connected) => Some(Event::Connected(token)),
            Ok(Reading::Progress(progress)) => Some(Event::Progress(token, progress)),
            Ok(Reading::Message(message)) if accepted => Some(Event::Request {
                client: Client::Tcp(token.0, path.peer.ip()),
                local: path.local,
                message,
            }),
            Ok(Reading::Message(message)) => Some(Event::Message(token, message)),
            Ok(Reading::Closed) => {
                self.close(token);
                (!accepted).then_some(Event::Closed(token))
            }
            Err(_) => {
                self.close(token);
                (!accepted).then_some(Event::Failed(token))
            }
        }
    }
}
