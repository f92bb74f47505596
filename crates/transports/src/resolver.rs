//! The resolver's sidecar: takes queries from a resolver and gives back whole answers.

use std::collections::{BTreeMap, BTreeSet, HashMap, VecDeque};
use std::net::SocketAddr;
use std::time::{Duration, Instant};

use pqdns_ladders::verdict::Verdict as LadderVerdict;

use crate::askers::{Asker, Subject};
use crate::cookie::Jar;
use crate::counters::Counters;
use crate::ds_hint::LargeKeys;
use crate::exchange::{Exchange, Phase, Reason};
use crate::guard::{Guard, Permit, Screened};
use crate::message::Message;
use crate::requester::Shared;
pub use crate::requester::{Action, ExchangeId, Handshake};
use crate::segment::{Segment, Verdict};
use crate::sigtag::Held;
use crate::table::Table;
use crate::transport::{Client, Path, Settings};

/// How long an RTT estimate, cookie or prediction outlives its last update.
const HINT_LIFETIME: Duration = Duration::from_secs(3600);
/// How long what is known of a zone outlives its last use: the longest that resolvers cache.
const ZONE_LIFETIME: Duration = Duration::from_secs(86_400);
/// An exchange's slots in the maps below, which may be half empty.
const OVERHEAD: usize = 2 * size_of::<Slot>() + 512;

struct Slot {
    exchange: Exchange,
    embedded: Option<Path>,
    /// What `timers` and `bytes` now hold for it.
    booked: (Instant, usize),
}

pub struct Resolver {
    shared: Shared,
    guard: Guard,
    slots: BTreeMap<ExchangeId, Slot>,
    timers: BTreeSet<(Instant, ExchangeId)>,
    embedded: HashMap<Path, ExchangeId>,
    /// The latest exchange on each subject that began over UDP, until it is answered.
    latest: HashMap<Subject, ExchangeId>,
    started: u64,
    bytes: usize,
}

impl Resolver {
    pub fn new(settings: Settings) -> Self {
        Self {
            shared: Shared {
                settings,
                counters: Counters::default(),
                actions: VecDeque::new(),
                hints: Table::new(settings.memory / 16, HINT_LIFETIME),
                cookies: Jar::new(&settings.secret, settings.memory / 16),
                rtts: Table::new(settings.memory / 16, HINT_LIFETIME),
                ladders: Held::new(settings.memory / 2, ZONE_LIFETIME),
                large_keys: LargeKeys(Table::new(settings.memory / 16, ZONE_LIFETIME)),
            },
            guard: Guard::new(&settings, settings.memory / 16, true),
            slots: BTreeMap::new(),
            timers: BTreeSet::new(),
            embedded: HashMap::new(),
            latest: HashMap::new(),
            started: 0,
            bytes: 0,
        }
    }

    /// Takes a client's query for `server`.
    pub fn query(&mut self, now: Instant, client: Client, server: SocketAddr, bytes: &[u8]) {
        match self
            .guard
            .screen(now, client, bytes, &mut self.shared.counters)
        {
            Screened::Drop => {}
            Screened::Reply(message) => self.shared.reply(client, message),
            Screened::Serve(query, permit) => self.serve(now, client, server, &query, permit),
        }
        self.sweep(now);
    }

    fn serve(
        &mut self,
        now: Instant,
        client: Client,
        server: SocketAddr,
        query: &[u8],
        permit: Permit,
    ) {
        let Some(query) = Message::parse(query) else {
            return;
        };
        let subject = Subject::new(client, server, &query);
        let asker = Asker::new(client, &query, permit);
        let fresh = match self.latest.get(&subject) {
            Some(&id) => self
                .drive(now, id, |exchange, shared| {
                    exchange.asked_again(shared, now, asker)
                })
                .flatten(),
            None => Some((asker, Reason::New)),
        };
        let Some((asker, reason)) = fresh else {
            return;
        };
        let shared = &mut self.shared;
        shared.counters.exchanges += u64::from(reason == Reason::New);
        shared.counters.query_retries += u64::from(matches!(reason, Reason::Retry(_)));
        self.started += 1;
        let id = ExchangeId(self.started);
        if !client.is_tcp() || reason != Reason::New {
            self.latest.insert(subject.clone(), id);
        }
        let exchange = Exchange::start(shared, now, id, subject, asker, &query, reason);
        self.slots.insert(
            id,
            Slot {
                exchange,
                embedded: None,
                booked: (now, 0),
            },
        );
        self.drive(now, id, |_, _| ());
    }

    /// Takes a datagram that came from the exchange's server to the exchange's port.
    pub fn datagram(&mut self, now: Instant, id: ExchangeId, bytes: &[u8]) {
        self.drive(now, id, |exchange, shared| {
            exchange.datagram(shared, now, bytes)
        });
    }

    /// The exchange's UDP port could not be opened, or the server refuses datagrams.
    pub fn unreachable(&mut self, now: Instant, id: ExchangeId) {
        self.drive(now, id, |exchange, shared| {
            exchange.abandon_datagrams(shared, now)
        });
    }

    /// The exchange's embedded connection has these addresses.
    pub fn bound(&mut self, id: ExchangeId, path: Path) {
        if let Some(slot) = self.slots.get_mut(&id) {
            slot.embedded = Some(path);
            self.embedded.insert(path, id);
        }
    }

    pub fn connected(&mut self, now: Instant, id: ExchangeId, handshake: Handshake) {
        self.drive(now, id, |exchange, shared| {
            exchange.connected(shared, now, handshake)
        });
    }

    /// The exchange was given a connection that is open already, or that another has opened.
    pub fn reused(&mut self, now: Instant, id: ExchangeId) {
        self.drive(now, id, |exchange, _| exchange.established());
    }

    /// Takes a message from any of the exchange's connections.
    pub fn tcp_message(&mut self, now: Instant, id: ExchangeId, bytes: &[u8]) {
        self.drive(now, id, |exchange, shared| {
            exchange.tcp_message(shared, now, bytes)
        });
    }

    /// A connection failed, or the server closed it.
    pub fn disconnected(&mut self, now: Instant, id: ExchangeId, handshake: Handshake) {
        self.drive(now, id, |exchange, shared| {
            exchange.disconnected(shared, now, handshake)
        });
    }

    /// Its stream has failed or is slow to open, so it asks on port 53.
    pub fn leave_stream(&mut self, now: Instant, id: ExchangeId) {
        self.drive(now, id, |exchange, shared| {
            exchange.leave_stream(shared, now)
        });
    }

    /// Its stream needed a full handshake, although there was a ticket.
    pub fn ticket_refused(&mut self, now: Instant, id: ExchangeId) {
        self.drive(now, id, |exchange, shared| exchange.ticket_refused(shared));
    }

    /// Judges a packet that an embedded connection is sending, or any from a server's TCP port.
    pub fn divert(&mut self, now: Instant, packet: &[u8]) -> Verdict {
        let Some(segment) = Segment::parse(packet) else {
            return Verdict::Pass;
        };
        let outbound = Path {
            local: segment.source,
            peer: segment.destination,
        };
        [outbound, outbound.reversed()]
            .iter()
            .find_map(|path| self.embedded.get(path).copied())
            .and_then(|id| {
                self.drive(now, id, |exchange, shared| {
                    exchange.divert(shared, now, &segment)
                })
            })
            .unwrap_or(Verdict::Pass)
    }

    /// The resolver has checked a full signature.
    pub fn verified(&mut self, now: Instant, verdict: LadderVerdict) {
        self.shared.ladders.judged(now, verdict);
        self.sweep(now);
    }

    /// When [`Self::timeout`] is next due.
    pub fn deadline(&self) -> Option<Instant> {
        let timer = self.timers.first().map(|&(at, _)| at);
        [
            timer,
            self.shared.hints.deadline(),
            self.shared.rtts.deadline(),
            self.shared.cookies.kept.deadline(),
            self.shared.ladders.deadline(),
            self.shared.large_keys.0.deadline(),
            self.guard.rates.deadline(),
        ]
        .into_iter()
        .flatten()
        .min()
    }

    /// Fires the timers that were due by `due`: the last moment up to which all input was read.
    pub fn timeout(&mut self, now: Instant, due: Instant) {
        while let Some(&(_, id)) = self.timers.first().filter(|&&(at, _)| at <= due) {
            self.drive(now, id, |exchange, shared| exchange.timeout(shared, now));
        }
        self.sweep(now);
    }

    /// Fails the exchanges in flight and forgets everything learned about servers.
    pub fn reset(&mut self, now: Instant) {
        while self.fail_oldest(now) {}
        self.shared.hints.clear();
        self.shared.rtts.clear();
        self.shared.cookies.kept.clear();
        self.guard.reset();
    }

    /// Forgets what goes with the resolver's cache: its ladders, and the DS records that it saw.
    pub fn forget_zones(&mut self) {
        self.shared.ladders.clear();
        self.shared.large_keys.0.clear();
    }

    pub fn next_action(&mut self) -> Option<Action> {
        self.shared.actions.pop_front()
    }

    pub fn counters(&mut self) -> &mut Counters {
        &mut self.shared.counters
    }

    pub fn state_bytes(&self) -> usize {
        let Shared {
            hints,
            rtts,
            cookies,
            ladders,
            large_keys,
            ..
        } = &self.shared;
        let of_servers = hints.bytes() + rtts.bytes() + cookies.kept.bytes();
        self.bytes + of_servers + ladders.bytes() + large_keys.0.bytes() + self.guard.rates.bytes()
    }

    /// Gives one exchange an event, and then restores every limit.
    fn drive<T>(
        &mut self,
        now: Instant,
        id: ExchangeId,
        event: impl FnOnce(&mut Exchange, &mut Shared) -> T,
    ) -> Option<T> {
        let result = event(&mut self.slots.get_mut(&id)?.exchange, &mut self.shared);
        self.book(id);
        self.sweep(now);
        Some(result)
    }

    fn sweep(&mut self, now: Instant) {
        let Shared {
            hints,
            rtts,
            cookies,
            ladders,
            large_keys,
            counters,
            settings,
            ..
        } = &mut self.shared;
        hints.sweep(now, counters);
        rtts.sweep(now, counters);
        cookies.kept.sweep(now, counters);
        ladders.sweep(now, counters);
        large_keys.0.sweep(now, counters);
        self.guard.rates.sweep(now, counters);
        let Settings {
            memory,
            max_exchanges,
            ..
        } = *settings;
        while (self.state_bytes() > memory || self.slots.len() > max_exchanges)
            && self.fail_oldest(now)
        {
            self.shared.counters.evictions += 1;
        }
    }

    fn fail_oldest(&mut self, now: Instant) -> bool {
        let Some((&id, slot)) = self.slots.iter_mut().next() else {
            return false;
        };
        slot.exchange.fail(&mut self.shared, now);
        self.book(id);
        true
    }

    /// Brings the indexes up to date with an exchange, and removes it if it has closed.
    fn book(&mut self, id: ExchangeId) {
        let Some(Slot {
            exchange,
            embedded,
            booked,
        }) = self.slots.get_mut(&id)
        else {
            return;
        };
        self.timers.remove(&(booked.0, id));
        self.bytes -= booked.1;
        if let Some(path) = embedded.take_if(|_| !exchange.is_open()) {
            self.embedded.remove(&path);
        }
        if matches!(exchange.phase, Phase::Lingering | Phase::Closed)
            && self.latest.get(&exchange.askers.subject) == Some(&id)
        {
            self.latest.remove(&exchange.askers.subject);
        }
        if exchange.phase == Phase::Closed {
            self.slots.remove(&id);
            return self.shared.actions.push_back(Action::Close(id));
        }
        *booked = (exchange.deadline(), exchange.bytes() + OVERHEAD);
        self.timers.insert((booked.0, id));
        self.bytes += booked.1;
    }
}
