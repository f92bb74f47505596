//! The server's sidecar: gets whole answers from a name server and hands them to a transport.

use std::collections::{HashMap, VecDeque};
use std::time::{Duration, Instant};

use crate::counters::Counters;
use crate::guard::{Guard, Permit, Screened};
use crate::message::{
    CLASSIC_UDP_SIZE, MAX_MESSAGE, Message, flag, option, rcode, read_u16, rtype, write_u16,
};
pub use crate::responder::Action;
use crate::responder::{Context, Key, Responder};
use crate::segment::{Segment, Verdict};
use crate::table::Table;
use crate::transport::{Client, Path, Settings};
use crate::{padding, protocols, reply, sigtag};

/// How long an answer is kept for further requests: as long as a resolver keeps asking.
const ANSWER_LIFETIME: Duration = Duration::from_secs(10);
/// How long the name server has to answer.
const UPSTREAM_TIMEOUT: Duration = Duration::from_secs(5);
/// At over 256 bytes each, this many bytes of open queries cannot use up the 65,536 IDs.
const MAX_PENDING_BYTES: usize = 8 << 20;
/// Connections in a row that may close without an answer before the open queries fail.
const MAX_FRUITLESS_CONNECTIONS: u32 = 3;
/// Requests of one exchange that may wait for its answer.
const MAX_WAITING: usize = 512;

/// A query that the name server has yet to answer.
struct Pending {
    client: Client,
    query: Vec<u8>,
    /// Of the request that it began with.
    permit: Permit,
    /// The datagrams to respond to.
    requests: Vec<(Vec<u8>, Permit)>,
}

pub struct Server {
    settings: Settings,
    guard: Guard,
    responder: Box<dyn Responder>,
    responder_deadline: Option<Instant>,
    answers: Table<Key, Vec<u8>>,
    /// By the ID used towards the name server.
    pending: Table<u16, Pending>,
    pending_ids: HashMap<Key, u16>,
    last_id: u16,
    fruitless_connections: u32,
    counters: Counters,
    actions: VecDeque<Action>,
}

impl Server {
    pub fn new(settings: Settings) -> Self {
        let eighth = settings.memory / 8;
        Self {
            settings,
            guard: Guard::new(&settings, eighth / 2, false),
            responder: protocols::responder(&Settings {
                memory: eighth,
                ..settings
            }),
            responder_deadline: None,
            answers: Table::new(5 * eighth + eighth / 2, ANSWER_LIFETIME),
            pending: Table::new(eighth.min(MAX_PENDING_BYTES), UPSTREAM_TIMEOUT),
            pending_ids: HashMap::new(),
            last_id: 0,
            fruitless_connections: 0,
            counters: Counters::default(),
            actions: VecDeque::new(),
        }
    }

    /// Takes a client's query or fragment request.
    pub fn request(&mut self, now: Instant, client: Client, bytes: &[u8]) {
        match (
            self.guard.screen(now, client, bytes, &mut self.counters),
            client,
        ) {
            (Screened::Drop, _) => {}
            (Screened::Reply(message), _) => {
                self.actions.push_back(Action::Reply { client, message })
            }
            (Screened::Serve(query, permit), Client::Tcp(..)) => {
                self.ask(now, client, query, permit);
            }
            (Screened::Serve(request, permit), Client::Udp(path)) => {
                self.datagram(now, path, request, permit)
            }
        }
        self.timeout(now);
    }

    fn datagram(&mut self, now: Instant, path: Path, request: Vec<u8>, permit: Permit) {
        let Some(parsed) = Message::parse(&request) else {
            return;
        };
        let key = (path, self.responder.plain_query(&parsed));
        if let Some(answer) = self.answers.get(&key).cloned() {
            return self.respond(now, path, &request, permit, &answer);
        }
        let id = self.pending_ids.get(&key).copied().unwrap_or_else(|| {
            let id = self.ask(now, Client::Udp(path), key.1.clone(), permit);
            self.pending_ids.insert(key, id);
            id
        });
        if self
            .pending
            .get(&id)
            .is_some_and(|pending| pending.requests.len() < MAX_WAITING)
            && let Some(pending) = self
                .pending
                .grow(&id, request.len() + 64 + 2 * size_of::<Permit>())
        {
            pending.requests.push((request, permit));
        }
    }

    /// Takes a message from the name server.
    pub fn answer(&mut self, now: Instant, bytes: &[u8]) {
        self.fruitless_connections = 0;
        let id = read_u16(bytes, 0).unwrap_or_default();
        let Some(query) = self
            .pending
            .get(&id)
            .and_then(|pending| Message::parse(&pending.query))
        else {
            self.counters.refused_unsolicited += 1;
            return;
        };
        let mut answer = bytes.to_vec();
        if let Some(flags) = read_u16(&answer, 2) {
            write_u16(&mut answer, 0, query.id());
            write_u16(&mut answer, 2, flags | self.withheld_flags(&query));
        }
        match Message::parse(&answer).map(|answer| answer.answers(&query)) {
            Some(true) => {
                if let Some(pending) = self.pending.remove(&id) {
                    self.deliver(now, pending, answer);
                }
            }
            Some(false) => self.counters.refused_unsolicited += 1,
            None => self.counters.refused_malformed += 1,
        }
        self.timeout(now);
    }

    /// The connection to the name server closed or could not be made.
    pub fn upstream_closed(&mut self) {
        // Questions not yet written are among those about to be asked again.
        self.actions
            .retain(|action| !matches!(action, Action::Ask(_)));
        let ids: Vec<u16> = self.pending.keys().copied().collect();
        self.fruitless_connections += 1;
        let give_up = ids.is_empty() || self.fruitless_connections >= MAX_FRUITLESS_CONNECTIONS;
        if give_up {
            self.fruitless_connections = 0;
        }
        for id in ids {
            if !give_up {
                self.send_upstream(id);
            } else if let Some(pending) = self.pending.remove(&id) {
                self.fail(pending);
            }
        }
    }

    /// A client's connection has been accepted, and will be known as `client`.
    pub fn accepted(&mut self, now: Instant, client: Client, path: Path) {
        self.counters.tcp_connections += 1;
        let Some(key) = self.responder.accepted(path) else {
            return;
        };
        self.counters.streams += 1;
        match self.answers.get(&key).cloned() {
            Some(message) => self.actions.push_back(Action::Reply { client, message }),
            None => self.request(now, client, &key.1),
        }
    }

    /// Judges a SYN-ACK that the kernel is sending from the DNS port.
    pub fn divert(&mut self, now: Instant, packet: &[u8]) -> Verdict {
        let Some(segment) = Segment::parse(packet) else {
            return Verdict::Pass;
        };
        let verdict = self.responder.divert(&segment, &mut self.actions);
        self.timeout(now);
        verdict
    }

    /// When [`Self::timeout`] is next due.
    pub fn deadline(&self) -> Option<Instant> {
        [
            self.answers.deadline(),
            self.pending.deadline(),
            self.guard.rates.deadline(),
            self.responder_deadline,
        ]
        .into_iter()
        .flatten()
        .min()
    }

    /// Drops what has expired or exceeds the cap.
    pub fn timeout(&mut self, now: Instant) {
        self.guard.rates.sweep(now, &mut self.counters);
        self.answers.sweep(now, &mut self.counters);
        self.responder_deadline = self.responder.sweep(now, &mut self.counters);
        while let Some(pending) = self.pending.pop_stale(now, &mut self.counters) {
            self.fail(pending);
        }
    }

    /// Forgets kept answers and handshakes, and invalidates every cookie.
    pub fn reset(&mut self) {
        self.guard.reset();
        self.answers.clear();
        self.responder.reset();
    }

    pub fn next_action(&mut self) -> Option<Action> {
        self.actions.pop_front()
    }

    pub fn counters(&mut self) -> &mut Counters {
        &mut self.counters
    }

    pub fn state_bytes(&self) -> usize {
        self.answers.bytes()
            + self.pending.bytes()
            + self.responder.bytes()
            + self.guard.rates.bytes()
    }

    fn ask(&mut self, now: Instant, client: Client, query: Vec<u8>, permit: Permit) -> u16 {
        self.counters.exchanges += 1;
        self.last_id = self.last_id.wrapping_add(1);
        while self.pending.get(&self.last_id).is_some() {
            self.last_id = self.last_id.wrapping_add(1);
        }
        let heap = 2 * (query.len() + size_of::<Key>());
        self.pending.insert(
            now,
            self.last_id,
            Pending {
                client,
                query,
                permit,
                requests: Vec::new(),
            },
            heap,
        );
        self.send_upstream(self.last_id);
        self.last_id
    }

    fn send_upstream(&mut self, id: u16) {
        if let Some(asked) = self
            .pending
            .get(&id)
            .and_then(|pending| Message::parse(&pending.query))
        {
            let untagged =
                (self.sigtag(&asked)).and_then(|_| asked.with_option(option::SIGTAG, None));
            let mut query = untagged.unwrap_or_else(|| asked.bytes.to_vec());
            write_u16(&mut query, 0, id);
            write_u16(&mut query, 2, asked.flags() & !self.withheld_flags(&asked));
            self.counters.upstream_queries += 1;
            self.actions.push_back(Action::Ask(query));
        }
    }

    fn sigtag<'a>(&self, query: &Message<'a>) -> Option<&'a [u8]> {
        (self.settings.sigtag && query.has_only_opt()).then(|| query.option(option::SIGTAG))?
    }

    /// A name server may recurse for its own host, which every client of the sidecar seems to be.
    /// TSIG covers the flags, and names the client itself.
    fn withheld_flags(&self, query: &Message) -> u16 {
        let signed = query
            .records
            .last()
            .is_some_and(|last| last.rtype == rtype::TSIG);
        if self.settings.recursion || signed {
            0
        } else {
            query.flags() & flag::RD
        }
    }

    fn deliver(&mut self, now: Instant, pending: Pending, mut answer: Vec<u8>) {
        let Pending {
            client,
            query,
            permit,
            requests,
        } = pending;
        if let Some(asked) = Message::parse(&query)
            && let Some(tags) = self.sigtag(&asked)
        {
            answer = sigtag::respond(&asked, tags, answer, &mut self.counters);
        }
        let Client::Udp(path) = client else {
            return self.reply(client, &query, permit, answer);
        };
        let limit =
            Message::parse(&query).map_or(CLASSIC_UDP_SIZE, |query| self.limit(path, &query));
        if answer.len() > limit {
            let whole = Message::parse(&answer).filter(|_| !self.settings.whole_answers);
            match whole.and_then(|whole| reply::fitted(&whole, limit)) {
                Some(trimmed) => {
                    self.counters.trimmed_answers += 1;
                    answer = trimmed;
                }
                None => self.counters.truncations += 1,
            }
        }
        let withheld = self.counters.withheld_responses;
        for (request, permit) in &requests {
            self.respond(now, path, request, *permit, &answer);
        }
        // A client that was sent a cookie in place of its answer is about to ask again.
        let awaited = permit.has_cookie() && self.counters.withheld_responses > withheld;
        let key = (path, query);
        self.pending_ids.remove(&key);
        if awaited || self.responder.expects_requests(answer.len() <= limit) {
            let heap = 2 * key.1.capacity() + answer.capacity();
            self.answers.insert(now, key, answer, heap);
        }
    }

    fn respond(&mut self, now: Instant, path: Path, request: &[u8], permit: Permit, answer: &[u8]) {
        if let (Some(request), Some(answer)) = (Message::parse(request), Message::parse(answer)) {
            let limit = self.limit(path, &request);
            let (counters, actions) = (&mut self.counters, &mut self.actions);
            self.responder.respond(
                &mut Context {
                    now,
                    path,
                    limit,
                    request: &request,
                    permit,
                    counters,
                    actions,
                },
                &answer,
            );
        }
    }

    /// Sends a response that no transport has a part in.
    fn reply(&mut self, client: Client, query: &[u8], permit: Permit, response: Vec<u8>) {
        if let Some(query) = Message::parse(query) {
            let limit = match client {
                Client::Udp(path) => self.limit(path, &query),
                Client::Tcp(..) => MAX_MESSAGE,
            };
            let mut message = permit.apply(&query, response, limit, &mut self.counters);
            let encrypted = self.settings.transport.is_encrypted() && client.is_tcp();
            if encrypted && query.option(option::PADDING).is_some() {
                message = padding::padded(message, padding::ANSWER_BLOCK);
            }
            self.actions.push_back(Action::Reply { client, message });
        }
    }

    fn fail(
        &mut self,
        Pending {
            client,
            query,
            permit,
            ..
        }: Pending,
    ) {
        self.counters.failures += 1;
        if let Some(asked) = Message::parse(&query) {
            self.reply(
                client,
                &query,
                permit,
                reply::error(&asked, rcode::SERVFAIL),
            );
        }
        if let Client::Udp(path) = client {
            self.pending_ids.remove(&(path, query));
        }
    }

    fn limit(&self, path: Path, query: &Message) -> usize {
        let floor = self.settings.transport.min_udp_size.into();
        let wanted = query
            .udp_size()
            .map_or(CLASSIC_UDP_SIZE, |size| size.max(floor));
        wanted
            .min(self.settings.udp_size().into())
            .min(path.datagram_limit())
    }
}
