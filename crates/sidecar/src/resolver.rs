//! The resolver role: carries out the state machine's actions, and reports what sockets do.

use std::collections::HashMap;
use std::fs::File;
use std::io::{self, Read};
use std::net::SocketAddr;
use std::time::Instant;

use anyhow::{Context, Result};
use mio::Token;
use pqdns_encrypted::quic::Quic;
use pqdns_encrypted::tls::Connector;
use pqdns_ladders::verdict::{self, Verdict};
use pqdns_transports::counters::Counters;
use pqdns_transports::message::read_u16;
use pqdns_transports::pool::{self, Pool};
use pqdns_transports::resolver::{Action, ExchangeId, Handshake, Resolver};
use pqdns_transports::streams;
use pqdns_transports::transport::{Settings, Stream};

use crate::divert::Diversion;
use crate::firewall;
use crate::journal::Journal;
use crate::network::{Event, Network};
use crate::options::ResolverOptions;
use crate::role::Role;
use crate::socket::{self, Clients};
use crate::streaming::Streaming;

const DEFAULT_QUEUE: u16 = 5301;

/// The sockets that belong to one exchange alone.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
enum Own {
    Udp,
    Embedded,
}

/// An exchange's query on an ordinary connection.
struct Asked {
    token: Token,
    id: u16,
    /// Whether the connection was opened for it.
    first: bool,
    answered: bool,
}

pub struct ResolverRole {
    resolver: Resolver,
    upstream: Option<SocketAddr>,
    mark: u32,
    tokens: HashMap<(ExchangeId, Own), Token>,
    owners: HashMap<Token, (ExchangeId, Own)>,
    /// The ordinary connections.
    pool: Pool<Token, ExchangeId>,
    asked: HashMap<ExchangeId, Asked>,
    /// If the transport is a stream.
    streaming: Option<Streaming>,
    /// The resolver's, on ladders.
    verdicts: Option<File>,
}

/// It may have this many `sockets` open towards servers.
pub fn start(
    options: &ResolverOptions,
    network: &mut Network,
    sockets: usize,
) -> Result<ResolverRole> {
    let (common, mark) = (&options.common, options.mark());
    socket::check_mark(common.listen[0], mark)
        .context("cannot mark sockets, which needs CAP_NET_ADMIN")?;
    let clients = if options.transparent {
        Clients::Diverted
    } else {
        Clients::Neighbour
    };
    for &address in &common.listen {
        network.listen(address, clients, !common.no_guard)?;
    }
    if common.transport.diverts_tcp {
        let servers = options
            .upstream
            .map_or(common.listen.clone(), |upstream| vec![upstream]);
        let queue = common.queue.unwrap_or(DEFAULT_QUEUE);
        network.divert(Diversion::open(
            queue,
            mark,
            firewall::resolver_rules(&servers, queue),
        )?)?;
    }
    // A stream keeps its connections if it is told to.
    let fresh = common.transport.fresh_connections && common.transport.stream.is_none();
    let pool = options.rules.pool(if fresh { 0 } else { sockets / 3 });
    let streaming = (common.transport.stream).map(|kind| streaming(kind, options, network, pool));
    let streaming = streaming.transpose()?;
    let kept = pool.size * (1 + usize::from(streaming.is_some()));
    let verdicts = options.sigtag.as_deref().map(|path| {
        verdict::open_pipe(path).with_context(|| format!("cannot read {}", path.display()))
    });
    Ok(ResolverRole {
        resolver: Resolver::new(Settings {
            window: options.window,
            retries: options.rules.retries(),
            sigtag: verdicts.is_some(),
            large_algorithms: options.large_algorithms.clone().leak(),
            root_algorithms: options.root_algorithms.clone().leak(),
            local_clients: options.transparent,
            // An exchange holds up to three sockets.
            max_exchanges: (sockets - kept) / 3,
            ..common.settings()
        }),
        upstream: options.upstream,
        mark,
        tokens: HashMap::new(),
        owners: HashMap::new(),
        pool: Pool::new(pool),
        asked: HashMap::new(),
        streaming,
        verdicts: verdicts.transpose()?,
    })
}

fn streaming(
    kind: Stream,
    options: &ResolverOptions,
    network: &mut Network,
    pool: pool::Limits,
) -> Result<Streaming> {
    let (common, handshake) = (&options.common, options.common.handshake());
    match kind {
        Stream::Tcp => {}
        Stream::FastOpen => socket::require_fast_open(false)?,
        Stream::Tls => network.tls = Some(Connector::new(&handshake)),
        Stream::Quic => {
            let tuning = common.encryption.tuning(network.connections.idle);
            network.quic = Some(Quic::resolver(&handshake, &tuning)?);
        }
    }
    let encrypted = common.transport.is_encrypted();
    let limits = streams::Limits {
        pool,
        first_contact: options.first_contact(),
        tickets: encrypted && handshake.resumption,
        memory: handshake.memory,
    };
    let journal = options.journal.as_deref().map(|path| {
        Journal::create(path).with_context(|| format!("cannot write {}", path.display()))
    });
    let port = encrypted.then_some(common.encryption.encrypted_port);
    Ok(Streaming::new(
        kind,
        port,
        options.mark(),
        limits,
        journal.transpose()?,
    ))
}

impl ResolverRole {
    /// The resolver writes a verdict before any query that follows from it, so reading them before
    /// each query is soon enough, and none needs to wake the sidecar.
    fn read_verdicts(&mut self, now: Instant) {
        let Some(pipe) = &mut self.verdicts else {
            return;
        };
        let mut buffer = [0; 256 * Verdict::BYTES];
        while let Ok(length) = pipe.read(&mut buffer) {
            for &record in buffer[..length].as_chunks().0 {
                self.resolver.verified(now, Verdict::from_bytes(record));
            }
            if length < buffer.len() {
                break;
            }
        }
    }

    fn act(&mut self, network: &mut Network) {
        self.take_actions(network);
        while (self.streaming.as_mut()).is_some_and(|own| own.step(network, &mut self.resolver)) {
            self.take_actions(network);
        }
    }

    fn take_actions(&mut self, network: &mut Network) {
        while let Some(action) = self.resolver.next_action() {
            match action {
                Action::Send {
                    exchange,
                    server,
                    message,
                } => {
                    let open = self.tokens.get(&(exchange, Own::Udp)).copied();
                    match open.or_else(|| network.connect_udp(server, self.mark)) {
                        Some(token) => {
                            self.attach((exchange, Own::Udp), token);
                            network.send(token, &message);
                        }
                        None => self.resolver.unreachable(Instant::now(), exchange),
                    }
                }
                Action::Connect {
                    exchange,
                    handshake,
                    server,
                    query_id,
                } => {
                    let connecting = match handshake {
                        Handshake::Ordinary => self.connect(network, exchange, server, query_id),
                        Handshake::Embedded => self.connect_embedded(network, exchange, server),
                    };
                    if connecting.is_none() {
                        self.resolver
                            .disconnected(Instant::now(), exchange, handshake);
                    }
                }
                Action::Write {
                    exchange,
                    handshake,
                    message,
                } => {
                    let token = match handshake {
                        Handshake::Ordinary => self.asked.get(&exchange).map(|asked| asked.token),
                        Handshake::Embedded => self.tokens.get(&(exchange, Own::Embedded)).copied(),
                    };
                    if let Some(token) = token {
                        network.send(token, &message);
                    }
                }
                Action::Stream {
                    exchange,
                    server,
                    message,
                } => {
                    if let Some(streaming) = &mut self.streaming {
                        streaming.ask(network, exchange, server, &message);
                    }
                }
                Action::Inject(packet) => network.inject(&packet),
                Action::Reply { client, message } => network.reply(client, &message),
                Action::Disconnect(exchange) => {
                    if let Some(asked) = self.asked.remove(&exchange) {
                        self.pool
                            .release(Instant::now(), asked.token, asked.id, asked.answered);
                    }
                    if let Some(streaming) = &mut self.streaming {
                        streaming.release(exchange);
                    }
                    self.close(network, (exchange, Own::Embedded));
                }
                Action::Close(exchange) => self.close(network, (exchange, Own::Udp)),
            }
        }
        while let Some(token) = self.pool.next_to_close() {
            network.close(token);
        }
    }

    fn connect(
        &mut self,
        network: &mut Network,
        exchange: ExchangeId,
        server: SocketAddr,
        id: u16,
    ) -> Option<()> {
        let kept = self.pool.reuse(server, id, exchange);
        let token = match kept {
            Some((token, established)) => {
                if established {
                    self.resolver.reused(Instant::now(), exchange);
                }
                token
            }
            None => {
                let (token, _) = network.connect_tcp(server, self.mark, false)?;
                self.pool.add(token, server, id, exchange);
                token
            }
        };
        let asked = Asked {
            token,
            id,
            first: kept.is_none(),
            answered: false,
        };
        self.asked.insert(exchange, asked);
        Some(())
    }

    fn connect_embedded(
        &mut self,
        network: &mut Network,
        exchange: ExchangeId,
        server: SocketAddr,
    ) -> Option<()> {
        let (token, path) =
            network.connect_tcp(server, self.mark | firewall::EMBEDDED_MARK, false)?;
        self.attach((exchange, Own::Embedded), token);
        self.resolver.bound(exchange, path);
        Some(())
    }

    fn attach(&mut self, owner: (ExchangeId, Own), token: Token) {
        self.tokens.insert(owner, token);
        self.owners.insert(token, owner);
    }

    fn close(&mut self, network: &mut Network, owner: (ExchangeId, Own)) {
        if let Some(token) = self.tokens.remove(&owner) {
            self.owners.remove(&token);
            network.close(token);
        }
    }

    fn connected(&mut self, now: Instant, token: Token) {
        if let Some(&(exchange, _)) = self.owners.get(&token) {
            self.resolver.connected(now, exchange, Handshake::Embedded);
        }
        for exchange in self.pool.established(token) {
            if self.asked[&exchange].first {
                self.resolver.connected(now, exchange, Handshake::Ordinary);
            } else {
                self.resolver.reused(now, exchange);
            }
        }
    }

    fn receive(&mut self, now: Instant, token: Token, message: &[u8]) {
        match self.owners.get(&token) {
            Some(&(exchange, Own::Udp)) => self.resolver.datagram(now, exchange, message),
            Some(&(exchange, Own::Embedded)) => self.resolver.tcp_message(now, exchange, message),
            None => match read_u16(message, 0).and_then(|id| self.pool.query(token, id)) {
                Some(exchange) => {
                    self.asked
                        .entry(exchange)
                        .and_modify(|asked| asked.answered = true);
                    self.resolver.tcp_message(now, exchange, message);
                }
                None => self.resolver.counters().refused_unsolicited += 1,
            },
        }
    }

    fn failed(&mut self, network: &mut Network, now: Instant, token: Token) {
        match self.owners.get(&token).copied() {
            Some((exchange, Own::Udp)) => self.resolver.unreachable(now, exchange),
            Some(owner @ (exchange, Own::Embedded)) => {
                self.close(network, owner);
                self.resolver
                    .disconnected(now, exchange, Handshake::Embedded);
            }
            None => {
                for exchange in self.pool.remove(token) {
                    self.asked.remove(&exchange);
                    self.resolver
                        .disconnected(now, exchange, Handshake::Ordinary);
                }
            }
        }
    }
}

impl Role for ResolverRole {
    const NAME: &str = "resolver";

    fn handle(&mut self, network: &mut Network, event: Event) {
        let rest = match &mut self.streaming {
            Some(streaming) => streaming.handle(&mut self.resolver, event),
            None => Some(event),
        };
        let Some(event) = rest else {
            return self.act(network);
        };
        let now = Instant::now();
        match event {
            Event::Request {
                client,
                local,
                message,
            } => {
                self.read_verdicts(now);
                self.resolver
                    .query(now, client, self.upstream.unwrap_or(local), &message);
            }
            Event::Accepted(..) | Event::AcceptedQuic | Event::Progress(..) => {}
            Event::Connected(token) => self.connected(now, token),
            Event::Message(token, message) => self.receive(now, token, &message),
            Event::Closed(token) | Event::Failed(token) => self.failed(network, now, token),
            Event::Diverted(id, packet) => {
                let verdict = self.resolver.divert(now, &packet);
                // The query that waits for this SYN is more urgent than dropping it.
                self.act(network);
                network.judge(id, verdict);
            }
        }
        self.act(network);
    }

    fn deadline(&self) -> Option<Instant> {
        self.resolver
            .deadline()
            .into_iter()
            .chain(self.pool.deadline())
            .chain(self.streaming.as_ref().and_then(Streaming::deadline))
            .min()
    }

    fn timeout(&mut self, network: &mut Network, due: Instant) {
        // Before a ladder that awaits its verdict can expire.
        if self.resolver.deadline().is_some_and(|at| at <= due) {
            self.read_verdicts(Instant::now());
        }
        self.resolver.timeout(Instant::now(), due);
        self.pool.expire(due);
        if let Some(streaming) = &mut self.streaming {
            streaming.timeout(due);
        }
        self.act(network);
    }

    fn reset(&mut self, network: &mut Network) {
        self.resolver.reset(Instant::now());
        self.pool.clear();
        if let Some(streaming) = &mut self.streaming {
            streaming.reset(network);
        }
        self.act(network);
    }

    fn forget_zones(&mut self) {
        self.resolver.forget_zones();
    }

    fn flush(&mut self) -> io::Result<()> {
        (self.streaming.as_mut()).map_or(Ok(()), Streaming::flush_journal)
    }

    fn counters(&mut self) -> &mut Counters {
        self.resolver.counters()
    }

    fn state_bytes(&self) -> usize {
        self.resolver.state_bytes() + self.streaming.as_ref().map_or(0, Streaming::bytes)
    }
}
