//! TLS around the bytes of one TCP connection.

use std::io::{self, ErrorKind, Write};
use std::net::IpAddr;
use std::sync::Arc;
use std::time::{Duration, Instant};

use anyhow::Result;
use pqdns_transports::streams::Progress;
use rustls::{ClientConnection, Connection, HandshakeKind, ServerConfig, ServerConnection};

use crate::certificate::Identity;
use crate::handshake::{Initiator, Settings};
use crate::tickets::{Kept, MAX_LIFETIME};

const ALPN: &[u8] = b"dot";
/// rustls counts early data that it has refused again at each read, until the handshake ends.
const MAX_EARLY_DATA: u32 = 1 << 20;
/// Thirty padded queries.
const MAX_SENT_EARLY: usize = 4 << 10;
/// What rustls holds for an idle connection, which it does not report.
const STATE_BYTES: usize = 8 << 10;

pub struct Connector {
    initiator: Initiator,
    /// The servers that accept early data and never read it, as Knot DNS 3.4 does.
    ignoring: Kept<IpAddr, ()>,
}

impl Connector {
    pub fn new(settings: &Settings) -> Self {
        Self {
            initiator: Initiator::new(settings, ALPN),
            ignoring: Kept::new(settings.memory, MAX_LIFETIME),
        }
    }

    pub fn connect(&self, server: IpAddr) -> io::Result<Tls> {
        let name = server.into();
        let had_ticket = self.initiator.tickets.has(&name);
        let connection = ClientConnection::new(self.initiator.config.clone(), name);
        Ok(Tls {
            had_ticket,
            most_early: MAX_SENT_EARLY
                * usize::from(self.ignoring.current().get(&server).is_none()),
            ..Tls::new(connection.map_err(io::Error::other)?.into())
        })
    }

    pub fn forget_tickets(&self) {
        self.initiator.tickets.clear();
        self.ignoring.current().clear();
    }

    /// Sends a connection's early data again, and no more of it to that server.
    pub fn repeat_early(&self, server: IpAddr, tls: &mut Tls) {
        let early = std::mem::take(&mut tls.accepted_early);
        if !early.is_empty() && tls.send(&early).is_ok() {
            (self.ignoring.current()).insert(Instant::now(), server, (), 0);
        }
    }
}

#[derive(Clone)]
pub struct Acceptor(Arc<ServerConfig>);

impl Acceptor {
    pub fn new(settings: &Settings, identity: Identity, ticket_lifetime: Duration) -> Result<Self> {
        let config = settings.server(ALPN, MAX_EARLY_DATA, identity, ticket_lifetime)?;
        Ok(Self(Arc::new(config)))
    }

    pub fn accept(&self) -> io::Result<Tls> {
        let connection = ServerConnection::new(self.0.clone());
        Ok(Tls::new(connection.map_err(io::Error::other)?.into()))
    }
}

pub struct Tls {
    connection: Connection,
    /// A client's bytes until its handshake ends, of which the first `early` have gone as 0-RTT.
    held: Vec<u8>,
    early: usize,
    most_early: usize,
    accepted_early: Vec<u8>,
    had_ticket: bool,
    told_established: bool,
    told_ticket: bool,
}

impl Tls {
    fn new(mut connection: Connection) -> Self {
        connection.set_buffer_limit(None);
        Self {
            connection,
            held: Vec::new(),
            early: 0,
            most_early: 0,
            accepted_early: Vec::new(),
            had_ticket: false,
            told_established: false,
            told_ticket: false,
        }
    }

    pub fn send(&mut self, plain: &[u8]) -> io::Result<()> {
        match &mut self.connection {
            Connection::Client(client) if client.is_handshaking() => {
                self.held.extend(plain);
                if let Some(mut early) = client.early_data() {
                    let allowed = self.held.len().min(self.most_early);
                    self.early += early.write(&self.held[self.early..allowed])?;
                }
                Ok(())
            }
            connection => connection.writer().write_all(plain),
        }
    }

    /// Takes bytes from the wire, and says whether the peer has closed its side.
    pub fn receive(&mut self, mut wire: &[u8], plain: &mut impl Write) -> io::Result<bool> {
        let mut closed = false;
        while !wire.is_empty() && !closed {
            self.connection.read_tls(&mut wire)?;
            let state = self.connection.process_new_packets();
            closed = state.map_err(io::Error::other)?.peer_has_closed();
            if let Connection::Server(server) = &mut self.connection
                && let Some(mut early) = server.early_data()
            {
                io::copy(&mut early, plain)?;
            }
            match io::copy(&mut self.connection.reader(), plain) {
                Err(error) if error.kind() != ErrorKind::WouldBlock => return Err(error),
                _ => {}
            }
        }
        if let Connection::Client(client) = &mut self.connection
            && !client.is_handshaking()
            && !self.held.is_empty()
        {
            let arrived = self.early * usize::from(client.is_early_data_accepted());
            client.writer().write_all(&self.held.split_off(arrived))?;
            self.accepted_early = std::mem::take(&mut self.held);
        }
        Ok(closed)
    }

    /// Gives what is due on the wire.
    pub fn transmit(&mut self, wire: &mut impl Write) -> io::Result<()> {
        while self.connection.wants_write() {
            self.connection.write_tls(wire)?;
        }
        Ok(())
    }

    /// A client's next step, each once.
    pub fn progress(&mut self) -> Option<Progress> {
        let Connection::Client(client) = &self.connection else {
            return None;
        };
        if !self.told_established && !client.is_handshaking() {
            self.told_established = true;
            let resumed = client.handshake_kind() == Some(HandshakeKind::Resumed);
            return Some(Progress::established(self.had_ticket, resumed));
        }
        let fresh = !self.told_ticket && client.tls13_tickets_received() > 0;
        self.told_ticket |= fresh;
        fresh.then_some(Progress::Ticket)
    }

    pub fn close(&mut self) {
        self.connection.send_close_notify();
    }

    pub fn bytes(&self) -> usize {
        STATE_BYTES + self.held.capacity() + self.accepted_early.capacity()
    }
}
