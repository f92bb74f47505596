//! The server role: carries out the state machine's actions, and reports what sockets do.

use std::collections::BTreeSet;
use std::net::SocketAddr;
use std::time::Instant;

use anyhow::Result;
use mio::Token;
use pqdns_encrypted::quic::{self, Quic};
use pqdns_encrypted::tls::Acceptor;
use pqdns_transports::counters::Counters;
use pqdns_transports::server::{Action, Server};
use pqdns_transports::transport::{Settings, Stream};

use crate::divert::Diversion;
use crate::firewall;
use crate::network::{Event, Network};
use crate::options::ServerOptions;
use crate::role::Role;
use crate::socket::{self, Clients};

const DEFAULT_QUEUE: u16 = 5302;

pub struct ServerRole {
    server: Server,
    upstream: SocketAddr,
    /// The kept connection to the name server.
    connection: Option<Token>,
}

pub fn start(options: &ServerOptions, network: &mut Network) -> Result<ServerRole> {
    let common = &options.common;
    let fast_open = common.transport.stream == Some(Stream::FastOpen);
    if fast_open {
        socket::require_fast_open(true)?;
    }
    let mss = options.tcp_mss;
    let clients = Clients::Remote { mss, fast_open };
    for &address in &common.listen {
        network.listen(address, clients, !common.no_guard)?;
    }
    if common.transport.is_encrypted() {
        listen_encrypted(options, network, clients)?;
    }
    if common.transport.diverts_tcp {
        let queue = common.queue.unwrap_or(DEFAULT_QUEUE);
        network.divert(Diversion::open(
            queue,
            0,
            firewall::server_rules(&common.listen, queue),
        )?)?;
    }
    Ok(ServerRole {
        server: Server::new(Settings {
            handshake_rate: options.handshake_rate,
            whole_answers: options.whole_answers,
            sigtag: options.sigtag,
            recursion: options.allow_recursion,
            ..common.settings()
        }),
        upstream: options.upstream,
        connection: None,
    })
}

/// On each address, at the port for TLS or QUIC.
fn listen_encrypted(
    options: &ServerOptions,
    network: &mut Network,
    clients: Clients,
) -> Result<()> {
    let (common, credentials) = (&options.common, &options.credentials);
    let (identity, lifetime) = (credentials.identity()?, credentials.ticket_lifetime);
    let port = common.encryption.encrypted_port;
    let addresses = common
        .listen
        .iter()
        .map(|own| SocketAddr::new(own.ip(), port));
    let mut addresses = addresses.collect::<BTreeSet<_>>().into_iter();
    if common.transport.stream == Some(Stream::Tls) {
        let tls = Acceptor::new(&common.handshake(), identity, lifetime)?;
        let guard = !common.no_guard;
        return addresses
            .try_for_each(|at| network.listen_tcp(at, clients, guard, Some(tls.clone())));
    }
    let tuning = common.encryption.tuning(network.connections.idle);
    let most = common.stream_memory() / quic::CONNECTION_BYTES;
    network.quic = Some(Quic::server(
        &common.handshake(),
        &tuning,
        identity,
        lifetime,
        most,
    )?);
    addresses.try_for_each(|address| network.listen_quic(address, clients))
}

impl ServerRole {
    fn act(&mut self, network: &mut Network) {
        while let Some(action) = self.server.next_action() {
            match action {
                Action::Reply { client, message } => network.reply(client, &message),
                Action::Inject(packet) => network.inject(&packet),
                Action::Ask(query) => {
                    self.connection = self.connection.or_else(|| {
                        network
                            .connect_tcp(self.upstream, 0, true)
                            .map(|(token, _)| token)
                    });
                    match self.connection {
                        Some(token) => network.send(token, &query),
                        None => self.server.upstream_closed(),
                    }
                }
            }
        }
    }
}

impl Role for ServerRole {
    const NAME: &str = "server";

    fn handle(&mut self, network: &mut Network, event: Event) {
        let now = Instant::now();
        match event {
            Event::Request {
                client, message, ..
            } => self.server.request(now, client, &message),
            Event::Accepted(client, path) => self.server.accepted(now, client, path),
            Event::AcceptedQuic => self.server.counters().quic_connections += 1,
            Event::Connected(_) | Event::Progress(..) => {}
            Event::Message(_, message) => self.server.answer(now, &message),
            Event::Closed(_) | Event::Failed(_) => {
                self.connection = None;
                self.server.upstream_closed();
            }
            Event::Diverted(id, packet) => network.judge(id, self.server.divert(now, &packet)),
        }
        self.act(network);
    }

    fn deadline(&self) -> Option<Instant> {
        self.server.deadline()
    }

    fn timeout(&mut self, network: &mut Network, due: Instant) {
        self.server.timeout(due);
        self.act(network);
    }

    fn reset(&mut self, network: &mut Network) {
        self.server.reset();
        network.close_clients();
    }

    fn counters(&mut self) -> &mut Counters {
        self.server.counters()
    }

    fn state_bytes(&self) -> usize {
        self.server.state_bytes()
    }
}
