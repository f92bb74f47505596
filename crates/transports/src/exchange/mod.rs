//! One query on its way through the resolver's sidecar.
//!
//! A query that came over UDP is sent once: the resolver's own timer covers it until the server
//! responds, and each retry is a new exchange. The sidecar times only what the resolver cannot see.

mod connections;
mod datagrams;

use std::net::SocketAddr;
use std::time::{Duration, Instant};

use crate::askers::{Asker, Askers, Subject};
use crate::flight::Flight;
use crate::message::{Message, flag, rcode, write_u16};
use crate::plain::Plain;
use crate::requester::{Action, ExchangeId, Requester, Shared};
use crate::sigtag::Offer;
use crate::{protocols, reply};

/// How long a client has to come back over TCP.
const RETURN_OVER_TCP: Duration = Duration::from_secs(2);
/// Ordinary connections that one exchange may use.
const MAX_CONNECTIONS: u32 = 2;

/// Why a client asks, as the earlier exchanges on its subject show.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Reason {
    New,
    /// Again over UDP, after a first query that advertised this size.
    Retry(usize),
    /// Over TCP, since datagrams brought no response.
    Silence,
    /// Over TCP, since datagrams cannot bring the answer.
    Truncation,
}

impl Reason {
    fn is_turn_to_tcp(self) -> bool {
        matches!(self, Self::Silence | Self::Truncation)
    }
}

pub struct Exchange {
    id: ExchangeId,
    pub askers: Askers,
    server: SocketAddr,
    /// The client's query, advertising the sidecar's UDP size.
    query: Vec<u8>,
    /// The ladders that the query names, if the sidecar gave it a SigTag.
    offer: Option<Offer>,
    reason: Reason,
    /// Whether it began with TCP because of the zone's DS.
    hinted: bool,
    /// Whether it waits for the transport's stream alone.
    on_stream: bool,
    padded: bool,
    ticket_refused: bool,
    /// What the client's first query took over UDP.
    client_size: usize,
    /// Gone once datagrams cannot bring the answer.
    requester: Option<Box<dyn Requester>>,
    flight: Flight,
    /// Responses that brought something new.
    responses: u32,
    /// Timeouts since the last such response.
    timeouts: u32,
    /// The server's back-off when the timer was set.
    backoff: u32,
    connections: u32,
    cookie_retries: u32,
    /// When the ordinary connection now in use was opened.
    tcp_since: Option<Instant>,
    started: Instant,
    give_up: Instant,
    timer: Instant,
    /// When a client that still waits over UDP is sent to TCP.
    truncate_at: Option<Instant>,
    pub phase: Phase,
}

#[derive(PartialEq, Eq)]
pub enum Phase {
    /// The client waits over UDP for a first response, and asks again by its own timer.
    Relaying,
    /// It has asked again. An answer that fits is still passed on, for the client to discard.
    Overtaken,
    /// The sidecar fetches the answer, and asks again by its timer.
    Fetching,
    /// The client has been sent to TCP, for this answer or to fetch one over an ordinary connection.
    AwaitingClient(Option<Vec<u8>>),
    /// Answered, but the port stays open so that late responses draw no ICMP errors.
    Lingering,
    Closed,
}

impl Exchange {
    pub fn start(
        shared: &mut Shared,
        now: Instant,
        id: ExchangeId,
        subject: Subject,
        asker: Asker,
        query: &Message,
        reason: Reason,
    ) -> Self {
        let settings = &shared.settings;
        let (client_size, udp_size) = match reason {
            // A resolver may ask for less after a timeout, in case large datagrams are dropped.
            Reason::Retry(first) if asker.limit < first => {
                (first, settings.udp_size().min(asker.limit as u16))
            }
            _ => (asker.limit, settings.udp_size()),
        };
        let mut bytes = query.bytes.to_vec();
        let requester = match query.opt() {
            Some(opt) if query.has_only_opt() => {
                write_u16(&mut bytes, opt.start + 3, udp_size);
                Some(protocols::requester(settings))
            }
            None if query.records.is_empty() => Some(Box::new(Plain) as _),
            // Other records, such as TSIG, may not survive a change to the message.
            _ => None,
        };
        let requester = requester.filter(|_| bytes.len() <= settings.request_size());
        let uncarried = requester.is_none();
        let offer = (settings.sigtag && !uncarried)
            .then(|| (shared.ladders).offer(subject.server, &mut bytes, settings.request_size()))
            .flatten();
        let hinted =
            !uncarried && reason == Reason::New && shared.large_keys.asked_for(settings, query);
        let streamed = reason == Reason::New && settings.transport.stream.is_some();
        let mut exchange = Self {
            id,
            server: subject.server,
            phase: if asker.client.is_tcp() || uncarried || hinted || streamed {
                Phase::Fetching
            } else {
                Phase::Relaying
            },
            askers: Askers::new(subject, asker),
            requester: requester.filter(|_| reason != Reason::Truncation && !hinted),
            query: bytes,
            offer,
            reason,
            hinted,
            on_stream: false,
            padded: false,
            ticket_refused: false,
            client_size,
            flight: Flight::default(),
            responses: 0,
            timeouts: 0,
            backoff: 0,
            connections: 0,
            cookie_retries: 0,
            tcp_since: None,
            started: now,
            give_up: now + settings.retries.give_up,
            timer: now,
            truncate_at: None,
        };
        shared.counters.uncarried += u64::from(uncarried && !streamed);
        if exchange.phase == Phase::Relaying {
            exchange.transmit(shared, now);
        } else if streamed {
            exchange.take_stream(shared, now);
        } else if hinted {
            shared.counters.hinted_queries += 1;
            exchange.connect(shared, now);
            // TC at once would make the server seem next door, and the client's timer too short.
            exchange.truncate_at = shared.rtt(exchange.server).smoothed().map(|rtt| now + rtt);
        } else if uncarried || reason.is_turn_to_tcp() {
            exchange.connect(shared, now);
        } else {
            exchange.try_next(shared, now);
        }
        exchange
    }

    /// Takes a further query on its subject, or gives it back with the reason for a new exchange.
    pub fn asked_again(
        &mut self,
        shared: &mut Shared,
        now: Instant,
        asker: Asker,
    ) -> Option<(Asker, Reason)> {
        let (over_tcp, waited) = (asker.client.is_tcp(), now - self.started);
        let retries = shared.settings.retries;
        let rtt = shared.rtt(self.server);
        let reason = match &mut self.phase {
            Phase::Relaying => {
                // Sooner than this, it is another look-up that wants the same.
                let lost = waited >= rtt.least_wait(&retries);
                let retried = matches!(self.reason, Reason::Retry(_));
                let timed_out = self.timeouts > 0 || now + retries.margin / 2 >= self.timer;
                if !lost || over_tcp && !retried && !timed_out {
                    return Some((asker, Reason::New));
                }
                shared.update_rtt(now, self.server, |rtt| rtt.timed_out(self.backoff));
                self.phase = Phase::Overtaken;
                let late = shared.timeout(self.server, 0).max(retries.first_timeout);
                self.timer = self.give_up.min(now + late);
                if over_tcp {
                    shared.counters.tcp_fallbacks += 1;
                    Reason::Silence
                } else {
                    Reason::Retry(self.client_size)
                }
            }
            Phase::AwaitingClient(answer) if over_tcp => {
                if let Some(answer) = answer.take() {
                    self.askers.join(asker);
                    self.finish(shared, now, answer);
                    return None;
                }
                shared.counters.tcp_fallbacks += 1;
                self.linger(shared, now);
                Reason::Truncation
            }
            // The resolver had merged this query with the one that has turned to TCP.
            Phase::Fetching if self.reason.is_turn_to_tcp() => {
                if over_tcp {
                    self.reason
                } else {
                    Reason::New
                }
            }
            Phase::Fetching if over_tcp && self.askers.sent_to_tcp && self.askers.has_room() => {
                shared.counters.merged_queries += u64::from(self.askers.over_tcp());
                self.askers.join(asker);
                return None;
            }
            // A resolver whose patience with TCP is shorter than the transfer starts again over UDP.
            Phase::Fetching if !over_tcp && self.askers.over_tcp() => {
                asker.truncate(shared, &parsed(&self.query));
                return None;
            }
            _ => Reason::New,
        };
        Some((asker, reason))
    }

    /// Whether its answer is still to come.
    pub fn is_open(&self) -> bool {
        matches!(
            self.phase,
            Phase::Relaying | Phase::Overtaken | Phase::Fetching
        )
    }

    pub fn deadline(&self) -> Instant {
        self.truncate_at.map_or(self.timer, |at| at.min(self.timer))
    }

    pub fn abandon_datagrams(&mut self, shared: &mut Shared, now: Instant) {
        if self.is_open() {
            self.requester = None;
            self.try_next(shared, now);
        }
    }

    pub fn timeout(&mut self, shared: &mut Shared, now: Instant) {
        if self.truncate_at.take_if(|at| *at <= self.timer).is_some() {
            return self.askers.truncate(shared, &parsed(&self.query));
        }
        let streaming = self
            .requester
            .as_ref()
            .is_some_and(|requester| requester.is_streaming());
        match self.phase {
            _ if now >= self.give_up => self.fail(shared, now),
            // TurboDNS is still waiting for its SYN.
            Phase::Relaying if self.flight.last_sent().is_none() => self.transmit(shared, now),
            Phase::Relaying => {
                self.timeouts += 1;
                self.timer = self.give_up;
            }
            Phase::Fetching if self.on_stream => self.leave_stream(shared, now),
            Phase::Fetching if streaming => self.timer = self.give_up,
            Phase::Fetching => {
                self.timeouts += 1;
                if self.responses == 0 {
                    shared.update_rtt(now, self.server, |rtt| rtt.timed_out(self.backoff));
                }
                self.try_next(shared, now);
            }
            _ => self.fail(shared, now),
        }
    }

    /// Ends it. A client that is timing the query itself hears nothing, as from a silent server.
    pub fn fail(&mut self, shared: &mut Shared, now: Instant) {
        if self.phase == Phase::Fetching {
            shared.counters.failures += 1;
            // After a bare SERVFAIL a resolver may ask the same server again, and overrun its own
            // limit. With TC over TCP it gives that server up for this look-up.
            let last_word = if self.askers.over_tcp() { flag::TC } else { 0 };
            let error = reply::error(&parsed(&self.query), rcode::SERVFAIL | last_word);
            self.finish(shared, now, error);
        } else {
            self.stop(shared);
        }
        self.phase = Phase::Closed;
    }

    /// The heap bytes that it owns.
    pub fn bytes(&self) -> usize {
        let requester = self.requester.as_deref();
        let answer = match &self.phase {
            Phase::AwaitingClient(Some(answer)) => answer.capacity(),
            _ => 0,
        };
        self.query.len()
            + answer
            + self.offer.as_ref().map_or(0, Offer::bytes)
            + self.flight.cookie.len()
            + self.askers.bytes()
            + requester.map_or(0, |requester| size_of_val(requester) + requester.bytes())
    }

    /// Sends datagrams, turns to TCP or gives up, whichever is due.
    fn try_next(&mut self, shared: &mut Shared, now: Instant) {
        let retries = shared.settings.retries;
        // A second response has shown that the path carries the transport's messages.
        let patience = if self.responses > 1 { 2 } else { 1 };
        let lost = retries
            .tcp_after
            .is_some_and(|limit| self.timeouts / patience >= limit.get());
        let timeout = shared.timeout(self.server, 0);
        let slow =
            self.responses == 0 && retries.max_udp_timeout.is_some_and(|most| timeout > most);
        let datagrams = self.requester.is_some();
        if datagrams && (self.connections > 0 || !(lost || slow)) {
            self.transmit(shared, now);
        } else if self.connections == 0 && !self.askers.over_tcp() {
            // It is for the client to turn to TCP.
            self.askers.truncate(shared, &parsed(&self.query));
            self.await_client(shared, now, None);
        } else if self.tcp_since.is_some() {
            self.timer = self.give_up;
        } else if self.connections < MAX_CONNECTIONS {
            self.connect(shared, now);
        } else {
            self.fail(shared, now);
        }
    }

    /// Takes the server's whole answer.
    fn answered(&mut self, shared: &mut Shared, now: Instant, mut answer: Vec<u8>) {
        shared.large_keys.learn(now, &shared.settings, &answer);
        if let Some(offer) = self.offer.take() {
            answer = (shared.ladders).restore(now, offer, answer, &mut shared.counters);
        }
        self.finish(shared, now, answer);
    }

    fn finish(&mut self, shared: &mut Shared, now: Instant, answer: Vec<u8>) {
        let message = Message::parse(&answer).expect("only an answer that parses is taken");
        if self.askers.answer(shared, &parsed(&self.query), &message) {
            self.linger(shared, now);
        } else {
            self.await_client(shared, now, Some(answer));
        }
    }

    fn await_client(&mut self, shared: &mut Shared, now: Instant, answer: Option<Vec<u8>>) {
        self.stop(shared);
        self.phase = Phase::AwaitingClient(answer);
        self.timer = now + RETURN_OVER_TCP;
    }

    fn linger(&mut self, shared: &mut Shared, now: Instant) {
        self.stop(shared);
        self.timer = now + self.flight.spread() + shared.timeout(self.server, 0);
        self.phase = if self.flight.unanswered > 0 {
            Phase::Lingering
        } else {
            Phase::Closed
        };
    }

    fn stop(&mut self, shared: &mut Shared) {
        if self.is_open() {
            shared.actions.push_back(Action::Disconnect(self.id));
        }
        (self.requester, self.truncate_at) = (None, None);
    }
}

fn parsed(query: &[u8]) -> Message<'_> {
    Message::parse(query).expect("an exchange starts only from a query that parses")
}
