//! A resolver's sidecar and a server's, joined by a link that a test may disturb.
//!
//! Ordinary TCP is modelled as reliable. An embedded connection is modelled segment by segment, with
//! just enough of a kernel at each end to shake hands, reassemble and retransmit.

use std::collections::{BTreeMap, HashMap};
use std::net::{IpAddr, SocketAddr};
use std::time::{Duration, Instant};

use pqdns_ladders::verdict;
use pqdns_transports::counters::Counters;
use pqdns_transports::message::{Builder, Message};
use pqdns_transports::resolver::{self, ExchangeId, Handshake, Resolver};
use pqdns_transports::segment::{self, Segment, Verdict};
use pqdns_transports::server::{self, Server};
use pqdns_transports::transport::{Client, Path, Settings, Transport};

use crate::zone::{self, Zone};

pub const FRAGMENTING: [&str; 3] = ["arrf", "arrf-sequential", "qbf"];
pub const NAME: &str = "wWw.eXamPle.";
const MSS: usize = 1448;

pub const fn ms(count: u64) -> Duration {
    Duration::from_millis(count)
}

pub fn settings(transport: &str) -> Settings {
    Settings::new(Transport::named(transport).unwrap(), 32 << 20, [7; 32])
}

pub fn with_sigtag(transport: &str) -> Settings {
    Settings {
        sigtag: true,
        ..unguarded(transport)
    }
}

/// The protocol as published.
pub fn unguarded(transport: &str) -> Settings {
    Settings {
        guard: false,
        ..settings(transport)
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Kind {
    Request,
    Response,
    /// Data of an embedded connection.
    Segment,
    Syn,
    SynAck,
    TcpQuery(Handshake),
    TcpAnswer,
}

#[derive(Clone, Debug)]
pub struct Packet {
    pub kind: Kind,
    pub port: u16,
    pub bytes: Vec<u8>,
}

impl Packet {
    pub fn is_udp(&self) -> bool {
        matches!(self.kind, Kind::Request | Kind::Response)
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Fate {
    Deliver,
    Drop,
    Double,
    Delay(Duration),
}

/// Sees each packet with its index in [`Pair::wire`], and may change it.
pub type Meddler = Box<dyn FnMut(usize, &mut Packet) -> Fate>;

pub struct Pair {
    pub now: Instant,
    pub resolver: Resolver,
    pub server: Server,
    pub zone: Zone,
    pub addresses: [IpAddr; 2],
    pub delay: Duration,
    pub bytes_per_second: f64,
    pub meddler: Meddler,
    /// Every packet sent since the last query, as it was sent.
    pub wire: Vec<Packet>,
    pub replies: Vec<(Instant, Vec<u8>)>,
    /// The packets that the server's sidecar gave its kernel.
    pub injected: usize,
    in_transit: BTreeMap<(Instant, usize), Packet>,
    scheduled: usize,
    busy_until: [Instant; 2],
    ports: HashMap<ExchangeId, u16>,
    exchanges: HashMap<u16, ExchangeId>,
    /// What the resolver's kernel has of each established embedded connection, by sequence number.
    received: HashMap<u16, BTreeMap<u32, Vec<u8>>>,
    next_id: u16,
}

impl Pair {
    pub fn new(transport: &str, zone: Zone) -> Self {
        Self::between(settings(transport), settings(transport), zone)
    }

    pub fn unguarded(transport: &str, zone: Zone) -> Self {
        Self::between(unguarded(transport), unguarded(transport), zone)
    }

    pub fn between(resolver: Settings, server: Settings, zone: Zone) -> Self {
        let now = Instant::now();
        Self {
            now,
            resolver: Resolver::new(resolver),
            server: Server::new(server),
            zone,
            addresses: [[198, 18, 0, 1].into(), [198, 18, 0, 2].into()],
            delay: ms(10),
            bytes_per_second: f64::INFINITY,
            meddler: Box::new(|_, _| Fate::Deliver),
            wire: Vec::new(),
            replies: Vec::new(),
            injected: 0,
            in_transit: BTreeMap::new(),
            scheduled: 0,
            busy_until: [now; 2],
            ports: HashMap::new(),
            exchanges: HashMap::new(),
            received: HashMap::new(),
            next_id: 0,
        }
    }

    /// Gives the resolver's sidecar the server's DNS cookie, and nothing else.
    pub fn with_cookie(mut self) -> Self {
        // The query becomes one for only a cookie, with a wrong one, and its retry is lost.
        self.meddler = Box::new(|index, packet| {
            if index == 0 {
                let query = Message::parse(&packet.bytes).unwrap();
                let mut bare = Builder::new(query.id(), 0, &[]);
                bare.push_opt(
                    &query,
                    &[&[0, 10, 0, 16], query.option(10).unwrap(), &[0; 8]],
                );
                packet.bytes = bare.finish();
            }
            if index < 2 { Fate::Deliver } else { Fate::Drop }
        });
        self.ask(NAME, zone::A);
        self.run_for(2 * self.delay);
        for id in self.exchanges.values() {
            self.resolver.unreachable(self.now, *id);
            (0..2).for_each(|_| {
                self.resolver
                    .disconnected(self.now, *id, Handshake::Ordinary)
            });
        }
        self.act();
        self.settle();
        self.meddler = Box::new(|_, _| Fate::Deliver);
        *self.resolver.counters() = Counters::default();
        *self.server.counters() = Counters::default();
        self
    }

    /// Lets the resolver's sidecar learn the path, the cookie and the prediction, and starts counting.
    pub fn primed(mut self) -> Self {
        (0..30).for_each(|_| _ = self.resolve(NAME, zone::A));
        *self.resolver.counters() = Counters::default();
        *self.server.counters() = Counters::default();
        self.injected = 0;
        self
    }

    /// Asserts that the answer arrives once and byte for byte, and returns how long it took.
    #[track_caller]
    pub fn resolve(&mut self, name: &str, qtype: u16) -> Duration {
        let (query, start) = (self.ask(name, qtype), self.now);
        self.settle();
        assert_eq!(self.replies.len(), 1);
        assert!(
            self.replies[0].1 == self.zone.answer(&query),
            "{name} {qtype}: {:?}",
            self.resolver.counters()
        );
        self.replies[0].0 - start
    }

    #[track_caller]
    pub fn round_trips(&mut self, name: &str, qtype: u16) -> f64 {
        self.resolve(name, qtype).div_duration_f64(2 * self.delay)
    }

    pub fn ask(&mut self, name: &str, qtype: u16) -> Vec<u8> {
        self.next_id = self.next_id.wrapping_add(1);
        let query = zone::query(self.next_id, name, qtype);
        self.submit(&query);
        query
    }

    pub fn submit(&mut self, query: &[u8]) {
        self.wire.clear();
        self.replies.clear();
        self.resolver
            .query(self.now, tcp(0), self.path(0).peer, query);
        self.act();
    }

    /// Passes on a query as a resolver sends it: over UDP, each time from a new port.
    pub fn submit_udp(&mut self, query: &[u8]) {
        self.next_id = self.next_id.wrapping_add(1);
        let path = self.path(self.next_id);
        self.resolver
            .query(self.now, Client::Udp(path.reversed()), path.peer, query);
        self.act();
    }

    /// Reports on each full signature in the replies, as the resolver's library does.
    pub fn verify(&mut self, good: bool) {
        for (_, reply) in &self.replies {
            let reply = Message::parse(reply).unwrap();
            for rrsig in reply.records.iter().map(|record| reply.rdata(record)) {
                let signature = verdict::Signer::read(rrsig).map_or(&[][..], |(_, rest)| rest);
                if let Some(verdict) = verdict::Verdict::on(rrsig, signature, good) {
                    self.resolver.verified(self.now, verdict);
                }
            }
        }
    }

    /// Runs until every exchange has closed and the link is empty.
    pub fn settle(&mut self) {
        while !self.exchanges.is_empty() || !self.in_transit.is_empty() {
            self.step();
        }
    }

    pub fn run_for(&mut self, duration: Duration) {
        let end = self.now + duration;
        while self.next_event().is_some_and(|at| at <= end) {
            self.step();
        }
        self.now = end;
    }

    pub fn count(&self, kind: Kind) -> usize {
        self.wire
            .iter()
            .filter(|packet| packet.kind == kind)
            .count()
    }

    /// The flow as the resolver sees it.
    pub fn path(&self, port: u16) -> Path {
        Path {
            local: SocketAddr::new(self.addresses[0], port),
            peer: SocketAddr::new(self.addresses[1], 53),
        }
    }

    pub fn server_path(&self, port: u16) -> Path {
        self.path(port).reversed()
    }

    fn next_event(&self) -> Option<Instant> {
        let arrival = self.in_transit.keys().next().map(|&(at, _)| at);
        [arrival, self.resolver.deadline(), self.server.deadline()]
            .into_iter()
            .flatten()
            .min()
    }

    fn step(&mut self) {
        self.now = self.next_event().unwrap().max(self.now);
        match self
            .in_transit
            .first_entry()
            .filter(|first| first.key().0 <= self.now)
        {
            Some(first) => {
                let packet = first.remove();
                self.arrive(packet);
            }
            None => {
                self.resolver.timeout(self.now, self.now);
                self.server.timeout(self.now);
            }
        }
        self.act();
    }

    fn send(&mut self, kind: Kind, port: u16, bytes: Vec<u8>) {
        let mut packet = Packet { kind, port, bytes };
        self.wire.push(packet.clone());
        let busy = &mut self.busy_until[usize::from(matches!(
            kind,
            Kind::Request | Kind::Syn | Kind::TcpQuery(_)
        ))];
        *busy = self.now.max(*busy)
            + Duration::from_secs_f64((28 + packet.bytes.len()) as f64 / self.bytes_per_second);
        let at = *busy + self.delay;
        let arrivals = match (self.meddler)(self.wire.len() - 1, &mut packet) {
            Fate::Deliver => vec![at],
            Fate::Drop if kind == Kind::Segment => vec![at + 4 * self.delay],
            Fate::Drop => vec![],
            Fate::Double => vec![at, at],
            Fate::Delay(extra) => vec![at + extra],
        };
        for at in arrivals {
            self.scheduled += 1;
            self.in_transit.insert((at, self.scheduled), packet.clone());
        }
    }

    fn arrive(&mut self, Packet { kind, port, bytes }: Packet) {
        let (now, path) = (self.now, self.server_path(port));
        match (kind, self.exchanges.get(&port).copied()) {
            (Kind::Request, _) => self.server.request(now, Client::Udp(path), &bytes),
            (Kind::Syn, _) => self.send(Kind::SynAck, port, Vec::new()),
            (Kind::TcpQuery(handshake), _) => {
                let client = connection(port, handshake);
                if handshake == Handshake::Embedded {
                    self.server.accepted(now, client, path);
                }
                self.server.request(now, client, &bytes);
            }
            (Kind::Response, Some(id)) => self.resolver.datagram(now, id, &bytes),
            (Kind::TcpAnswer, Some(id)) => self.resolver.tcp_message(now, id, &bytes),
            (Kind::SynAck, Some(id)) => {
                self.resolver.connected(now, id, Handshake::Ordinary);
                let syn = self
                    .wire
                    .iter()
                    .rfind(|packet| (packet.kind, packet.port) == (Kind::Syn, port));
                self.send(
                    Kind::TcpQuery(Handshake::Ordinary),
                    port,
                    syn.unwrap().bytes.clone(),
                );
            }
            (Kind::Segment, Some(_)) => {
                if self.resolver.divert(now, &bytes) == Verdict::Pass {
                    self.resolver_kernel(&bytes);
                }
            }
            (_, None) => {}
        }
    }

    pub fn act(&mut self) {
        loop {
            if let Some(action) = self.resolver.next_action() {
                self.resolver_action(action);
            } else if let Some(action) = self.server.next_action() {
                self.server_action(action);
            } else {
                return;
            }
        }
    }

    fn port(&mut self, exchange: ExchangeId) -> u16 {
        let unused = 1024 + (self.ports.len() % 60_000) as u16;
        let port = *self.ports.entry(exchange).or_insert(unused);
        self.exchanges.insert(port, exchange);
        port
    }

    fn resolver_action(&mut self, action: resolver::Action) {
        use resolver::Action::*;
        match action {
            Send {
                exchange, message, ..
            } => {
                let port = self.port(exchange);
                self.send(Kind::Request, port, message);
            }
            Connect {
                exchange,
                handshake: Handshake::Embedded,
                ..
            } => {
                let port = self.port(exchange);
                self.resolver.bound(exchange, self.path(port));
                assert_eq!(
                    self.resolver.divert(self.now, &syn(self.path(port))),
                    Verdict::Drop
                );
            }
            // The SYN of the model carries the query, which goes out when the SYN-ACK is back.
            Write {
                exchange,
                handshake,
                message,
            } => {
                let kind = if handshake == Handshake::Ordinary {
                    Kind::Syn
                } else {
                    Kind::TcpQuery(handshake)
                };
                let port = self.port(exchange);
                self.send(kind, port, message);
            }
            // The model's streams are all ordinary connections.
            Stream {
                exchange, message, ..
            } => {
                let port = self.port(exchange);
                self.send(Kind::Syn, port, message);
            }
            Inject(packet) => self.resolver_kernel(&packet),
            Reply { message, .. } => self.replies.push((self.now, message)),
            Close(exchange) => {
                let port = self.port(exchange);
                self.exchanges.remove(&port);
                self.received.remove(&port);
            }
            Connect { .. } | Disconnect(_) => {}
        }
    }

    fn resolver_kernel(&mut self, packet: &[u8]) {
        let Some(segment) = Segment::parse(packet) else {
            return;
        };
        let port = segment.destination.port();
        if segment.tcp.syn() {
            self.received.insert(port, BTreeMap::new());
        } else if let (Some(received), Some(&id)) =
            (self.received.get_mut(&port), self.exchanges.get(&port))
        {
            received.insert(
                segment.tcp.sequence_number(),
                segment.tcp.payload().to_vec(),
            );
            let stream: Vec<u8> = received.values().flatten().copied().collect();
            if stream
                .first_chunk()
                .is_some_and(|&length| usize::from(u16::from_be_bytes(length)) + 2 == stream.len())
            {
                self.resolver.tcp_message(self.now, id, &stream[2..]);
            }
        }
    }

    fn server_action(&mut self, action: server::Action) {
        use server::Action::*;
        match action {
            Ask(query) => self.server.answer(self.now, &self.zone.answer(&query)),
            Reply {
                client: Client::Udp(path),
                message,
            } => self.send(Kind::Response, path.peer.port(), message),
            Reply {
                client: Client::Tcp(number, _),
                message,
            } if number % 2 == 0 => {
                self.send(Kind::TcpAnswer, (number / 2) as u16, message);
            }
            Reply {
                client: Client::Tcp(number, _),
                message,
            } => {
                let path = self.server_path((number / 2) as u16);
                let stream = [&(message.len() as u16).to_be_bytes(), &message[..]].concat();
                for (index, data) in stream.chunks(MSS).enumerate() {
                    let mut packet = Vec::new();
                    let builder =
                        segment::builder(path.local, path.peer, 1 + (index * MSS) as u32, 64)
                            .unwrap();
                    builder.ack(1).write(&mut packet, data).unwrap();
                    self.send(Kind::Segment, path.peer.port(), packet);
                }
            }
            Inject(packet) => {
                self.injected += 1;
                let segment = Segment::parse(&packet).unwrap();
                let path = Path {
                    local: segment.destination,
                    peer: segment.source,
                };
                if segment.is_syn() {
                    let mut syn_ack = Vec::new();
                    let builder = segment::builder(path.local, path.peer, 0, 64)
                        .unwrap()
                        .syn();
                    builder
                        .ack(segment.tcp.sequence_number().wrapping_add(1))
                        .write(&mut syn_ack, &[])
                        .unwrap();
                    assert_eq!(self.server.divert(self.now, &syn_ack), Verdict::Drop);
                } else {
                    assert!(segment.is_ack() && segment.tcp.acknowledgment_number() == 1);
                    self.server.accepted(
                        self.now,
                        connection(path.peer.port(), Handshake::Embedded),
                        path,
                    );
                }
            }
        }
    }
}

pub fn tcp(number: usize) -> Client {
    Client::Tcp(number, [198, 18, 0, 1].into())
}

fn connection(port: u16, handshake: Handshake) -> Client {
    tcp(2 * usize::from(port) + usize::from(handshake == Handshake::Embedded))
}

pub fn syn(path: Path) -> Vec<u8> {
    let mut packet = Vec::new();
    segment::builder(path.local, path.peer, 0, 64_240)
        .unwrap()
        .syn()
        .write(&mut packet, &[])
        .unwrap();
    packet
}
