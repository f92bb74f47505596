//! The resolver's exchanges on the transport's own stream: TCP, TLS or QUIC.

use std::collections::HashMap;
use std::io;
use std::net::SocketAddr;
use std::time::Instant;

use mio::Token;
use pqdns_transports::message::read_u16;
use pqdns_transports::resolver::{ExchangeId, Resolver};
use pqdns_transports::streams::{Limits, Progress, Step, Streams};
use pqdns_transports::transport::{Path, Stream};

use crate::journal::{self, Journal};
use crate::network::{Event, Network};

pub struct Streaming {
    kind: Stream,
    /// The servers', if it is not the one that the resolver asked.
    port: Option<u16>,
    mark: u32,
    streams: Streams<Token, ExchangeId>,
    paths: HashMap<Token, Path>,
    journal: Option<Journal>,
}

impl Streaming {
    pub fn new(
        kind: Stream,
        port: Option<u16>,
        mark: u32,
        limits: Limits,
        journal: Option<Journal>,
    ) -> Self {
        Self {
            kind,
            port,
            mark,
            streams: Streams::new(limits),
            paths: HashMap::new(),
            journal,
        }
    }

    pub fn ask(
        &mut self,
        network: &mut Network,
        exchange: ExchangeId,
        mut server: SocketAddr,
        query: &[u8],
    ) {
        server.set_port(self.port.unwrap_or(server.port()));
        let (asked, id) = (journal::now(), read_u16(query, 0).unwrap_or(0));
        let open = || {
            let (token, path) = network.connect_stream(self.kind, server, self.mark)?;
            self.paths.insert(token, path);
            Some(token)
        };
        let taken = (self.streams).ask(Instant::now(), (exchange, id), server, open);
        if let Some((token, opened)) = taken {
            network.send(token, query);
            if let Some(journal) = &mut self.journal {
                journal.asked(exchange, asked, self.paths[&token], opened, query);
            }
        }
    }

    pub fn release(&mut self, exchange: ExchangeId) {
        self.streams.release(Instant::now(), exchange);
        if let Some(journal) = &mut self.journal {
            journal.ended(exchange, false);
        }
    }

    /// Gives back an event that is not of its connections.
    pub fn handle(&mut self, resolver: &mut Resolver, event: Event) -> Option<Event> {
        let Some(token) = event.token().filter(|&token| self.streams.has(token)) else {
            return Some(event);
        };
        let (now, counters) = (Instant::now(), resolver.counters());
        match event {
            Event::Connected(_) => {
                counters.tcp_connections += 1;
                let progress = match self.kind {
                    Stream::Tls => Progress::Heard,
                    _ => Progress::established(false, false),
                };
                self.streams.progress(now, token, progress, counters);
            }
            Event::Progress(_, progress) => {
                let established = matches!(progress, Progress::Established(_));
                counters.quic_connections += u64::from(established && self.kind == Stream::Quic);
                self.streams.progress(now, token, progress, counters);
            }
            Event::Message(_, message) => {
                // Port 53 may have answered first.
                let exchange = self.streams.answered(token, read_u16(&message, 0)?)?;
                if let Some(journal) = &mut self.journal {
                    journal.ended(exchange, true);
                }
                resolver.tcp_message(now, exchange, &message);
            }
            ended => {
                self.forget(token);
                (self.streams).ended(now, token, matches!(ended, Event::Closed(_)));
            }
        }
        None
    }

    /// Carries out one step, and says whether there was one.
    pub fn step(&mut self, network: &mut Network, resolver: &mut Resolver) -> bool {
        match self.streams.next_step() {
            Some(Step::FallBack(exchange)) => resolver.leave_stream(Instant::now(), exchange),
            Some(Step::TicketRefused(exchange)) => {
                resolver.ticket_refused(Instant::now(), exchange)
            }
            Some(Step::RepeatEarly(token)) => network.repeat_early(token),
            Some(Step::Close(token)) => {
                self.forget(token);
                network.close(token);
            }
            None => return false,
        }
        true
    }

    fn forget(&mut self, token: Token) {
        if let (Some(path), Some(journal)) = (self.paths.remove(&token), &mut self.journal) {
            journal.closed(path);
        }
    }

    pub fn deadline(&self) -> Option<Instant> {
        self.streams.deadline()
    }

    pub fn timeout(&mut self, due: Instant) {
        self.streams.timeout(due);
    }

    pub fn reset(&mut self, network: &mut Network) {
        self.streams.clear();
        network.forget_tickets();
    }

    pub fn flush_journal(&mut self) -> io::Result<()> {
        self.journal.as_mut().map_or(Ok(()), Journal::flush)
    }

    pub fn bytes(&self) -> usize {
        self.streams.bytes()
    }
}
