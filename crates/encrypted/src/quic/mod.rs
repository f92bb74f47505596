//! All the QUIC connections of one end.

mod queries;
mod tuning;

use std::collections::{BTreeMap, BTreeSet, HashMap, VecDeque};
use std::io;
use std::sync::Arc;
use std::time::{Duration, Instant};

use anyhow::Result;
use bytes::Bytes;
use pqdns_transports::streams::Progress;
use pqdns_transports::transport::Path;
use quinn_proto::crypto::rustls::{QuicClientConfig, QuicServerConfig};
use quinn_proto::{
    ClientConfig, ConnectionError, ConnectionHandle, DatagramEvent, Endpoint, EndpointEvent, Event,
    Incoming, ServerConfig, StreamId, TransportErrorCode, VarInt,
};

use self::queries::{EXCESSIVE_LOAD, FIRST_STREAMS, NO_ERROR, Queries};
pub use self::tuning::{Congestion, DATAGRAM, Tuning};
use crate::certificate::Identity;
use crate::handshake::{Initiator, Settings};
use crate::tickets::Tokens;

const ALPN: &[u8] = b"doq";
/// What quinn and rustls hold for an idle connection, which they do not report.
pub const CONNECTION_BYTES: usize = 32 << 10;
const LEAST_PROBE: Duration = Duration::from_millis(20);

/// A connection, by a number that is never used again. The resolver's end takes its caller's.
pub type Name = usize;

#[derive(Debug, PartialEq)]
pub enum Output {
    Datagram(Path, Vec<u8>),
    /// At the server.
    Accepted,
    /// With the number to give to [`Quic::answer`].
    Query(usize, Path, Vec<u8>),
    /// The rest are at the resolver.
    Progress(Name, Progress),
    Answer(Name, Vec<u8>),
    /// The server closed it in good order.
    Closed(Name),
    Failed(Name),
    /// Nothing more will be sent or expected on its port.
    Drained(Name),
}

struct Connection {
    handle: ConnectionHandle,
    quic: quinn_proto::Connection,
    path: Path,
    queries: Queries,
    timer: Option<Instant>,
    /// When a client whose handshake has stalled probes the server (RFC 9002, 6.2.2.1). quinn
    /// omits that while early data is in flight, and the threefold limit then silences both ends.
    probe: Option<Instant>,
    heard: bool,
    had_ticket: bool,
    had_token: bool,
    saw_certificate: bool,
}

struct Client {
    initiator: Initiator,
    config: ClientConfig,
    tokens: Arc<Tokens>,
}

pub struct Quic {
    endpoint: Endpoint,
    client: Option<Client>,
    /// The oldest first.
    connections: BTreeMap<Name, Connection>,
    names: HashMap<ConnectionHandle, Name>,
    max_connections: usize,
    /// The queries that a server has yet to answer, the oldest first.
    owed: BTreeMap<usize, (Name, StreamId)>,
    last_number: usize,
    timers: BTreeSet<(Instant, Name)>,
    /// Those that may have something to send.
    stirred: BTreeSet<Name>,
    outputs: VecDeque<Output>,
    pub evictions: u64,
}

impl Quic {
    pub fn resolver(settings: &Settings, tuning: &Tuning) -> Result<Self> {
        let initiator = Initiator::new(settings, ALPN);
        let crypto = QuicClientConfig::try_from(initiator.config.clone())?;
        let mut config = ClientConfig::new(Arc::new(crypto));
        config.transport_config(tuning.transport(0));
        // A token marks a client as a ticket does, so it is kept only with those.
        let tokens = Arc::new(Tokens::new(
            settings.memory * usize::from(settings.resumption),
        ));
        config.token_store(tokens.clone());
        Ok(Self {
            client: Some(Client {
                initiator,
                config,
                tokens,
            }),
            ..Self::new(None, usize::MAX)
        })
    }

    pub fn server(
        settings: &Settings,
        tuning: &Tuning,
        identity: Identity,
        ticket_lifetime: Duration,
        max_connections: usize,
    ) -> Result<Self> {
        let crypto = settings.server(ALPN, u32::MAX, identity, ticket_lifetime)?;
        let mut config = ServerConfig::with_crypto(Arc::new(QuicServerConfig::try_from(crypto)?));
        config
            .transport_config(tuning.transport(FIRST_STREAMS))
            .migration(false);
        config.validation_token.lifetime(ticket_lifetime);
        if !settings.resumption {
            config.validation_token.sent(0);
        }
        Ok(Self::new(Some(Arc::new(config)), max_connections))
    }

    fn new(server: Option<Arc<ServerConfig>>, max_connections: usize) -> Self {
        Self {
            endpoint: Endpoint::new(Arc::default(), server, false, None),
            client: None,
            connections: BTreeMap::new(),
            names: HashMap::new(),
            max_connections,
            owed: BTreeMap::new(),
            last_number: 0,
            timers: BTreeSet::new(),
            stirred: BTreeSet::new(),
            outputs: VecDeque::new(),
            evictions: 0,
        }
    }

    /// Nothing leaves before the next [`Self::flush`], so a query can go in the first flight.
    pub fn connect(&mut self, now: Instant, name: Name, path: Path) -> io::Result<()> {
        let client = self.client.as_ref().ok_or(io::ErrorKind::Unsupported)?;
        let server = path.peer.ip();
        let had_ticket = client.initiator.tickets.has(&server.into());
        let had_token = client.tokens.has(&server.to_string());
        let (handle, quic) = (self.endpoint)
            .connect(now, client.config.clone(), path.peer, &server.to_string())
            .map_err(io::Error::other)?;
        let own = self.add(name, handle, quic, path);
        (own.had_ticket, own.had_token) = (had_ticket, had_token);
        Ok(())
    }

    /// Knot DNS 3.4 gives out tokens, but answers one with the parameters of a Retry.
    fn connect_without_token(&mut self, now: Instant, name: Name) {
        self.transmit(now, name);
        let (Some(client), Some(own)) = (&self.client, self.connections.get_mut(&name)) else {
            return;
        };
        let (path, queries) = (own.path, own.queries.take_all());
        client.tokens.give_up(path.peer.ip().to_string());
        self.remove(name);
        match self.connect(now, name, path) {
            Ok(()) => queries.iter().for_each(|query| self.ask(name, query)),
            Err(_) => (self.outputs).extend([Output::Failed(name), Output::Drained(name)]),
        }
    }

    pub fn ask(&mut self, name: Name, query: &[u8]) {
        if let Some(Connection { quic, queries, .. }) = self.connections.get_mut(&name) {
            queries.ask(quic, query.to_vec());
            self.stirred.insert(name);
        }
    }

    pub fn answer(&mut self, number: usize, answer: &[u8]) {
        if let Some((name, stream)) = self.owed.remove(&number)
            && let Some(Connection { quic, queries, .. }) = self.connections.get_mut(&name)
        {
            queries.send(quic, stream, answer);
            self.stirred.insert(name);
        }
    }

    pub fn receive(&mut self, now: Instant, path: Path, datagram: &[u8]) {
        let (local, mut reply) = (Some(path.local.ip()), Vec::new());
        match (self.endpoint).handle(now, path.peer, local, None, datagram.into(), &mut reply) {
            Some(DatagramEvent::ConnectionEvent(handle, event)) => {
                let name = self.names[&handle];
                let own = self.connections.get_mut(&name).expect("it has a name");
                // quinn says neither whether a handshake was resumed nor when a ticket came.
                let count = |c: &Client| {
                    (
                        c.initiator.certificates.seen(),
                        c.initiator.tickets.received(),
                    )
                };
                let before = self.client.as_ref().map(count);
                own.quic.handle_event(event);
                let early = own.had_ticket && own.quic.is_handshaking();
                own.probe = early.then(|| now + LEAST_PROBE.max(3 * own.quic.rtt()));
                let counts = before.zip(self.client.as_ref().map(count));
                own.saw_certificate |= counts.is_some_and(|(before, after)| after.0 > before.0);
                if counts.is_some() && !std::mem::replace(&mut own.heard, true) {
                    self.outputs
                        .push_back(Output::Progress(name, Progress::Heard));
                }
                self.advance(now, name);
                if counts.is_some_and(|(before, after)| after.1 > before.1) {
                    self.outputs
                        .push_back(Output::Progress(name, Progress::Ticket));
                }
            }
            Some(DatagramEvent::NewConnection(new)) => self.accept(now, path, new, &mut reply),
            Some(DatagramEvent::Response(_)) | None => {}
        }
        if !reply.is_empty() {
            self.outputs.push_back(Output::Datagram(path, reply));
        }
    }

    /// When it is full, only a client that proves its address displaces the oldest connection.
    fn accept(&mut self, now: Instant, path: Path, incoming: Incoming, reply: &mut Vec<u8>) {
        if self.connections.len() >= self.max_connections {
            if !incoming.remote_address_validated() {
                self.endpoint.retry(incoming, reply).ok();
                return;
            }
            if let Some(&oldest) = self.connections.keys().next() {
                self.evictions += 1;
                self.close_with(now, oldest, EXCESSIVE_LOAD);
                self.transmit(now, oldest);
                self.remove(oldest);
            }
        }
        if let Ok((handle, quic)) = self.endpoint.accept(incoming, now, reply, None) {
            self.last_number += 1;
            self.add(self.last_number, handle, quic, path);
            self.outputs.push_back(Output::Accepted);
            self.advance(now, self.last_number);
        }
    }

    pub fn close(&mut self, now: Instant, name: Name) {
        self.close_with(now, name, NO_ERROR);
    }

    pub fn close_all(&mut self, now: Instant) {
        let names: Vec<_> = self.connections.keys().copied().collect();
        names.into_iter().for_each(|name| self.close(now, name));
    }

    /// Forgets a connection without a word to its peer.
    pub fn remove(&mut self, name: Name) {
        if let Some(own) = self.connections.remove(&name) {
            (self.endpoint).handle_event(own.handle, EndpointEvent::drained());
            self.names.remove(&own.handle);
            own.timer.map(|at| self.timers.remove(&(at, name)));
        }
    }

    /// And the tokens that prove the resolver's address.
    pub fn forget_tickets(&mut self) {
        if let Some(client) = &self.client {
            client.initiator.tickets.clear();
            client.tokens.clear();
        }
    }

    pub fn deadline(&self) -> Option<Instant> {
        self.timers.first().map(|&(at, _)| at)
    }

    /// Fires the timers that were due by `due`: the last moment up to which all input was read.
    pub fn timeout(&mut self, now: Instant, due: Instant) {
        while let Some(&(_, name)) = self.timers.first().filter(|&&(at, _)| at <= due) {
            self.timers.pop_first();
            let own = self.connections.get_mut(&name).expect("it has a timer");
            own.timer = None;
            own.quic.handle_timeout(now);
            if own.probe.take_if(|at| *at <= due).is_some() {
                own.quic.ping();
            }
            self.advance(now, name);
        }
    }

    /// Makes the datagrams that are due. Once a turn, one acknowledgement serves a whole flight.
    pub fn flush(&mut self, now: Instant) {
        while let Some(name) = self.stirred.pop_first() {
            self.transmit(now, name);
        }
    }

    pub fn next_output(&mut self) -> Option<Output> {
        self.outputs.pop_front()
    }

    pub fn open_connections(&self) -> usize {
        let connections = self.connections.values();
        connections.filter(|own| !own.quic.is_closed()).count()
    }

    pub fn bytes(&self) -> usize {
        let each = |own: &Connection| CONNECTION_BYTES + own.queries.bytes();
        self.connections.values().map(each).sum()
    }

    fn add(
        &mut self,
        name: Name,
        handle: ConnectionHandle,
        quic: quinn_proto::Connection,
        path: Path,
    ) -> &mut Connection {
        self.names.insert(handle, name);
        self.stirred.insert(name);
        self.connections.entry(name).or_insert(Connection {
            handle,
            quic,
            path,
            queries: Queries::default(),
            timer: None,
            probe: None,
            heard: false,
            had_ticket: false,
            had_token: false,
            saw_certificate: false,
        })
    }

    fn close_with(&mut self, now: Instant, name: Name, code: VarInt) {
        if let Some(own) = self.connections.get_mut(&name) {
            own.quic.close(now, code, Bytes::new());
            self.stirred.insert(name);
        }
    }

    /// Acts on what a datagram or a timer has changed.
    fn advance(&mut self, now: Instant, name: Name) {
        let own = self
            .connections
            .get_mut(&name)
            .expect("it was just stirred");
        let (quic, at_resolver) = (&mut own.quic, self.client.is_some());
        let mut end = None;
        while let Some(event) = quic.poll() {
            match event {
                Event::Connected if at_resolver => {
                    if quic.has_0rtt() && !quic.accepted_0rtt() {
                        let refused = own.queries.take_all();
                        refused
                            .into_iter()
                            .for_each(|query| own.queries.ask(quic, query));
                    }
                    own.queries.open(quic);
                    let progress = Progress::established(own.had_ticket, !own.saw_certificate);
                    self.outputs.push_back(Output::Progress(name, progress));
                }
                Event::Stream(event) => {
                    if let Err(code) = own.queries.handle(quic, event) {
                        quic.close(now, code, Bytes::new());
                        end = Some(Output::Failed(name));
                    }
                }
                Event::ConnectionLost {
                    reason: ConnectionError::TransportError(error),
                } if own.had_token
                    && error.code == TransportErrorCode::TRANSPORT_PARAMETER_ERROR =>
                {
                    return self.connect_without_token(now, name);
                }
                Event::ConnectionLost { reason } => {
                    end = Some(match reason {
                        ConnectionError::ApplicationClosed(_) | ConnectionError::TimedOut => {
                            Output::Closed(name)
                        }
                        ConnectionError::ConnectionClosed(close)
                            if u64::from(close.error_code) == 0 =>
                        {
                            Output::Closed(name)
                        }
                        _ => Output::Failed(name),
                    });
                }
                _ => {}
            }
        }
        for (stream, message) in own.queries.arrived.drain(..) {
            self.outputs.push_back(if at_resolver {
                Output::Answer(name, message)
            } else {
                self.last_number += 1;
                self.owed.insert(self.last_number, (name, stream));
                Output::Query(self.last_number, own.path, message)
            });
        }
        // A message that is no query gets no answer. No more than this can await the name server.
        while self.owed.len() > usize::from(u16::MAX) {
            self.owed.pop_first();
        }
        self.outputs.extend(end.filter(|_| at_resolver));
        self.stirred.insert(name);
    }

    fn transmit(&mut self, now: Instant, name: Name) {
        let Some(own) = self.connections.get_mut(&name) else {
            return;
        };
        if own.quic.is_drained() {
            self.remove(name);
            return (self.outputs).extend(self.client.as_ref().map(|_| Output::Drained(name)));
        }
        while let Some(event) = own.quic.poll_endpoint_events() {
            if let Some(event) = self.endpoint.handle_event(own.handle, event) {
                own.quic.handle_event(event);
            }
        }
        let mut datagram = Vec::new();
        while own.quic.poll_transmit(now, 1, &mut datagram).is_some() {
            let datagram = std::mem::take(&mut datagram);
            self.outputs.push_back(Output::Datagram(own.path, datagram));
        }
        own.timer.map(|at| self.timers.remove(&(at, name)));
        own.timer = own.quic.poll_timeout().into_iter().chain(own.probe).min();
        self.timers.extend(own.timer.map(|at| (at, name)));
    }
}
