//! What each end keeps so that a later handshake can resume a session.

use std::fmt::{self, Debug, Formatter};
use std::hash::Hash;
use std::sync::atomic::{AtomicU64, Ordering};
use std::sync::{Mutex, MutexGuard};
use std::time::{Duration, Instant};

use bytes::Bytes;
use pqdns_transports::counters::Counters;
use pqdns_transports::table::Table;
use quinn_proto::TokenStore;
use rustls::NamedGroup;
use rustls::client::{ClientSessionStore, Tls12ClientSessionValue, Tls13ClientSessionValue};
use rustls::pki_types::ServerName;
use rustls::server::StoresServerSessions;

/// The longest that RFC 8446 lets a ticket live. rustls checks each one's own lifetime.
pub const MAX_LIFETIME: Duration = Duration::from_secs(7 * 86_400);
/// A ticket serves one handshake, and several connections to a server may open at once.
const FOR_EACH_SERVER: usize = 4;
/// What one server's tickets count as, with the certificate that they share.
const BYTES_FOR_EACH_SERVER: usize = 2048;

/// rustls shares a store between connections, and gives it no time.
pub struct Kept<K, V>(Mutex<Table<K, V>>);

impl<K: Clone + Eq + Hash, V> Kept<K, V> {
    pub fn new(memory: usize, lifetime: Duration) -> Self {
        Self(Mutex::new(Table::new(memory, lifetime)))
    }

    pub fn current(&self) -> MutexGuard<'_, Table<K, V>> {
        let mut table = self.0.lock().expect("nothing panics under this lock");
        table.sweep(Instant::now(), &mut Counters::default());
        table
    }
}

impl<K, V> Debug for Kept<K, V> {
    fn fmt(&self, out: &mut Formatter) -> fmt::Result {
        out.write_str("secrets")
    }
}

/// The resolver's, by server.
#[derive(Debug)]
pub struct Tickets {
    kept: Kept<ServerName<'static>, Vec<Tls13ClientSessionValue>>,
    received: AtomicU64,
}

impl Tickets {
    pub fn new(memory: usize) -> Self {
        Self {
            kept: Kept::new(memory, MAX_LIFETIME),
            received: AtomicU64::default(),
        }
    }

    pub fn has(&self, server: &ServerName<'static>) -> bool {
        (self.kept.current().get(server)).is_some_and(|tickets| !tickets.is_empty())
    }

    pub fn received(&self) -> u64 {
        self.received.load(Ordering::Relaxed)
    }

    pub fn clear(&self) {
        self.kept.current().clear();
    }
}

impl ClientSessionStore for Tickets {
    fn insert_tls13_ticket(&self, server: ServerName<'static>, ticket: Tls13ClientSessionValue) {
        self.received.fetch_add(1, Ordering::Relaxed);
        let mut kept = self.kept.current();
        let mut tickets = kept.remove(&server).unwrap_or_default();
        if tickets.len() == FOR_EACH_SERVER {
            tickets.remove(0);
        }
        tickets.push(ticket);
        kept.insert(Instant::now(), server, tickets, BYTES_FOR_EACH_SERVER);
    }

    fn take_tls13_ticket(&self, server: &ServerName<'static>) -> Option<Tls13ClientSessionValue> {
        self.kept.current().get_mut(server)?.pop()
    }

    // The rest is for TLS 1.2, and for servers without X25519.
    fn set_kx_hint(&self, _: ServerName<'static>, _: NamedGroup) {}

    fn kx_hint(&self, _: &ServerName) -> Option<NamedGroup> {
        None
    }

    fn set_tls12_session(&self, _: ServerName<'static>, _: Tls12ClientSessionValue) {}

    fn tls12_session(&self, _: &ServerName) -> Option<Tls12ClientSessionValue> {
        None
    }

    fn remove_tls12_session(&self, _: &ServerName<'static>) {}
}

/// QUIC's proofs of the resolver's address, by server. `None` for one that cannot take its own.
#[derive(Debug)]
pub struct Tokens(Kept<String, Option<Vec<Bytes>>>);

impl Tokens {
    pub fn new(memory: usize) -> Self {
        Self(Kept::new(memory, MAX_LIFETIME))
    }

    pub fn has(&self, server: &String) -> bool {
        matches!(self.0.current().get(server), Some(Some(tokens)) if !tokens.is_empty())
    }

    pub fn give_up(&self, server: String) {
        self.0.current().insert(Instant::now(), server, None, 0);
    }

    pub fn clear(&self) {
        self.0.current().clear();
    }
}

impl TokenStore for Tokens {
    fn insert(&self, server: &str, token: Bytes) {
        let (mut kept, server) = (self.0.current(), server.to_owned());
        let mut tokens = kept.remove(&server).unwrap_or(Some(Vec::new()));
        if let Some(tokens) = &mut tokens {
            tokens.truncate(FOR_EACH_SERVER - 1);
            // A copy, or it would hold on to its whole packet.
            tokens.insert(0, Bytes::copy_from_slice(&token));
        }
        let heap = tokens.iter().flatten().map(Bytes::len).sum();
        kept.insert(Instant::now(), server, tokens, heap);
    }

    fn take(&self, server: &str) -> Option<Bytes> {
        let mut kept = self.0.current();
        let tokens = kept.get_mut(&server.to_owned())?.as_mut()?;
        (!tokens.is_empty()).then(|| tokens.remove(0))
    }
}

/// The server's, by ticket. Each is taken once, which is what keeps early data from being replayed.
#[derive(Debug)]
pub struct Sessions(Kept<Vec<u8>, Vec<u8>>);

impl Sessions {
    pub fn new(memory: usize, lifetime: Duration) -> Self {
        Self(Kept::new(memory, lifetime))
    }
}

impl StoresServerSessions for Sessions {
    fn put(&self, ticket: Vec<u8>, session: Vec<u8>) -> bool {
        let heap = 2 * ticket.len() + session.capacity();
        (self.0.current()).insert(Instant::now(), ticket, session, heap);
        true
    }

    fn get(&self, ticket: &[u8]) -> Option<Vec<u8>> {
        self.0.current().get(&ticket.to_vec()).cloned()
    }

    fn take(&self, ticket: &[u8]) -> Option<Vec<u8>> {
        self.0.current().remove(&ticket.to_vec())
    }

    fn can_cache(&self) -> bool {
        true
    }
}
