//! The TCP connections, kept within the limits on clients, idleness and buffers.

use std::collections::{BTreeSet, HashMap, HashSet};
use std::io::{self, ErrorKind};
use std::time::{Duration, Instant};

use mio::Token;
use pqdns_transports::transport::Path;

use crate::stream::Stream;

#[derive(Default)]
pub struct Connections {
    streams: HashMap<Token, Stream>,
    /// Accepted connections, the least recently active first.
    clients: BTreeSet<(Instant, Token)>,
    max_clients: usize,
    /// A client is disconnected after this long without a whole message either way.
    pub idle: Duration,
    /// The connections that the sidecar opened.
    opened: HashSet<Path>,
    /// The neighbours that have been written to in this turn.
    written: HashSet<Token>,
    buffered: usize,
    max_buffered: usize,
    /// Connections of the sidecar's own that were evicted, and are yet to be reported.
    pub evicted: Vec<Token>,
    pub evictions: u64,
}

impl Connections {
    pub fn new(max_buffered: usize, max_clients: usize, idle: Duration) -> Self {
        Self {
            max_buffered,
            max_clients,
            idle,
            ..Self::default()
        }
    }

    /// A client beyond the limit displaces the one that has been idle longest.
    pub fn add(&mut self, token: Token, stream: Stream) -> io::Result<()> {
        // Serving a connection of its own, which routing has led back here, would never end.
        if self.opened.contains(&stream.path.reversed()) {
            return Err(ErrorKind::ConnectionRefused.into());
        }
        if stream.accepted {
            if self.clients.len() >= self.max_clients
                && let Some(&(_, idlest)) = self.clients.first()
            {
                self.evictions += 1;
                self.close(idlest);
            }
            self.clients.insert((stream.last_active, token));
        } else {
            self.opened.insert(stream.path);
        }
        self.buffered += stream.buffered();
        self.streams.insert(token, stream);
        Ok(())
    }

    /// Works on a connection, and then restores the index of clients and the cap on buffers.
    pub fn with<T>(&mut self, token: Token, work: impl FnOnce(&mut Stream) -> T) -> Option<T> {
        let stream = self.streams.get_mut(&token)?;
        let (buffered, active) = (stream.buffered(), stream.last_active);
        let result = work(stream);
        self.buffered = self.buffered + stream.buffered() - buffered;
        if active != stream.last_active && self.clients.remove(&(active, token)) {
            self.clients.insert((stream.last_active, token));
        }
        while self.buffered > self.max_buffered {
            let streams = self.streams.iter();
            let (&fullest, stream) = streams.max_by_key(|(_, stream)| stream.buffered())?;
            self.evicted.extend((!stream.accepted).then_some(fullest));
            self.evictions += 1;
            self.close(fullest);
        }
        Some(result)
    }

    /// Says whether the connection now needs reading. A turn's first message to a neighbour leaves
    /// at once and the rest together, which under load saves both processes a wake-up for each.
    pub fn write(&mut self, token: Token, message: &[u8]) -> bool {
        let neighbour = self
            .streams
            .get(&token)
            .is_some_and(|stream| stream.neighbour);
        let gather = neighbour && !self.written.insert(token);
        self.with(token, |stream| stream.write(message, gather)) == Some(true)
    }

    /// Ends a turn's writing, and yields the connections that turn out to be broken.
    pub fn flush(&mut self) -> impl Iterator<Item = Token> {
        let written = std::mem::take(&mut self.written).into_iter();
        written.filter(|&token| self.with(token, |stream| stream.flush().is_err()) == Some(true))
    }

    pub fn close(&mut self, token: Token) {
        if let Some(stream) = self.streams.remove(&token) {
            self.buffered -= stream.buffered();
            self.clients.remove(&(stream.last_active, token));
            self.opened.remove(&stream.path);
            stream.close();
        }
    }

    /// Closes the clients' connections that have been idle since `since` or longer.
    pub fn close_clients(&mut self, since: Instant) {
        while let Some(&(_, token)) = self.clients.first().filter(|&&(active, _)| active <= since) {
            self.close(token);
        }
    }

    /// Closes the clients' connections that have timed out, and says when the next one will.
    pub fn expire(&mut self, now: Instant) -> Option<Instant> {
        if let Some(since) = now.checked_sub(self.idle) {
            self.close_clients(since);
        }
        let &(active, _) = self.clients.first()?;
        Some(active + self.idle)
    }

    /// The bytes that the buffers of all connections occupy.
    pub fn buffered(&self) -> usize {
        self.buffered
    }
}
