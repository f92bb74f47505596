use std::collections::BTreeMap;
use std::time::{Duration, Instant};

use pqdns_encrypted::quic::{Congestion, DATAGRAM, Output, Quic, Tuning};
use pqdns_transports::streams::Progress::Established;
use pqdns_transports::streams::Resumption::{self, Refused, Resumed, Untried};
use pqdns_transports::transport::Path;
use proptest::prelude::*;

use crate::{DAY, SETTINGS, identity, seeded};

const DELAY: Duration = Duration::from_millis(10);
const TUNING: Tuning = Tuning {
    congestion: Congestion::Cubic,
    initial_window: 10,
    idle: Duration::from_secs(600),
};
const RESOLVER: usize = 0;
const SERVER: usize = 1;

/// In virtual time. An answer is its query, filled up to `answer_size`.
struct Pair {
    ends: [Quic; 2],
    now: Instant,
    /// By arrival and number: to which end, and as that end sees the path.
    wire: BTreeMap<(Instant, usize), (usize, Path, Vec<u8>)>,
    /// When each datagram left, from which end, and its size.
    sent: Vec<(Instant, usize, usize)>,
    /// Whether each of the next datagrams is lost, the last first.
    losses: Vec<bool>,
    answer_size: usize,
    told: Vec<Output>,
}

impl Pair {
    fn new(certificate: usize, ticket_lifetime: Duration, max_connections: usize) -> Self {
        let identity = identity(certificate);
        let server = Quic::server(
            &SETTINGS,
            &TUNING,
            identity,
            ticket_lifetime,
            max_connections,
        );
        Self {
            ends: [Quic::resolver(&SETTINGS, &TUNING).unwrap(), server.unwrap()],
            now: Instant::now(),
            wire: BTreeMap::new(),
            sent: Vec::new(),
            losses: Vec::new(),
            answer_size: 2800,
            told: Vec::new(),
        }
    }

    fn connect(&mut self, name: usize) {
        let path = Path {
            local: ([198, 18, 0, 1], 40_000 + name as u16).into(),
            peer: ([198, 18, 0, 2], 853).into(),
        };
        self.ends[RESOLVER].connect(self.now, name, path).unwrap();
    }

    /// Asks them all at once, and gives the whole round trips until the last was answered.
    fn ask(&mut self, name: usize, count: u16) -> u128 {
        let query = |id: u16| [&id.to_be_bytes()[..], &id.to_le_bytes(), &[7; 124]].concat();
        (1..=count).for_each(|id| self.ends[RESOLVER].ask(name, &query(id)));
        let (began, mut answers) = (self.now, Vec::new());
        while answers.len() < count.into() {
            assert!(self.now - began < TUNING.idle, "{:?}", self.told);
            self.step();
            answers.extend(
                self.told
                    .extract_if(.., |told| matches!(told, Output::Answer(..))),
            );
        }
        let took = self.now - began;
        for id in 1..=count {
            let mut expected = query(id);
            expected.resize(self.answer_size, 9);
            assert!(answers.contains(&Output::Answer(name, expected)));
        }
        while !self.wire.is_empty() || self.now - began < took + 10 * DELAY {
            self.step();
        }
        took.as_millis() / (2 * DELAY).as_millis()
    }

    fn step(&mut self) {
        (0..2).for_each(|end| self.flush(end));
        let arrival = self.wire.keys().next().map(|&(at, _)| at);
        let next = self.ends.iter().filter_map(Quic::deadline).chain(arrival);
        self.now = next.fold(self.now + DELAY, Instant::min).max(self.now);
        while let Some(entry) = self.wire.first_entry().filter(|e| e.key().0 <= self.now) {
            let (to, path, datagram) = entry.remove();
            self.ends[to].receive(self.now, path, &datagram);
        }
        for end in 0..2 {
            self.ends[end].timeout(self.now, self.now);
            self.flush(end);
        }
    }

    fn flush(&mut self, end: usize) {
        self.ends[end].flush(self.now);
        while let Some(output) = self.ends[end].next_output() {
            match output {
                Output::Datagram(path, datagram) => {
                    assert!(datagram.len() <= DATAGRAM.into());
                    self.sent.push((self.now, end, datagram.len()));
                    if self.losses.pop() != Some(true) {
                        let key = (self.now + DELAY, self.sent.len());
                        self.wire.insert(key, (1 - end, path.reversed(), datagram));
                    }
                }
                Output::Query(number, _, mut message) => {
                    assert_eq!(message[..2], [0, 0]);
                    message.resize(self.answer_size, 9);
                    self.ends[end].answer(number, &message);
                    self.ends[end].flush(self.now);
                }
                told => self.told.push(told),
            }
        }
    }

    fn visit(&mut self, name: usize) -> (u128, Resumption) {
        self.connect(name);
        let trips = self.ask(name, 1);
        let how = self.told.iter().find_map(|told| match told {
            Output::Progress(own, Established(how)) if *own == name => Some(*how),
            _ => None,
        });
        (trips, how.unwrap())
    }

    /// The bytes that each end sent before the server can have had a second flight.
    fn first_flights(&self) -> [usize; 2] {
        let first = self
            .sent
            .iter()
            .filter(|&&(at, ..)| at < self.sent[0].0 + 2 * DELAY);
        [RESOLVER, SERVER].map(|end| first.clone().filter(|s| s.1 == end).map(|s| s.2).sum())
    }
}

#[test]
fn a_query_takes_two_round_trips_cold_and_one_kept_or_resumed() {
    let mut pair = Pair::new(0, DAY, 9);
    assert_eq!((pair.visit(1), pair.ask(1, 1)), ((2, Untried), 1));
    assert_eq!(pair.visit(2), (1, Resumed));
    pair.ends[RESOLVER].forget_tickets();
    assert_eq!(pair.visit(3), (2, Untried));
}

#[test]
fn an_expired_ticket_costs_the_full_handshake_and_the_query_is_asked_again() {
    let mut pair = Pair::new(0, Duration::ZERO, 9);
    assert_eq!([pair.visit(1), pair.visit(2)], [(2, Untried), (2, Refused)]);
}

#[test]
fn the_threefold_limit_costs_a_round_trip_for_a_certificate_that_fits_the_window() {
    for (certificate, trips) in [(5000, 2), (9000, 3)] {
        let mut pair = Pair::new(certificate, DAY, 9);
        assert_eq!(pair.visit(1).0, trips);
        let [asked, answered] = pair.first_flights();
        // quinn lets the datagram that crosses the limit go whole.
        assert!(answered < 3 * asked + usize::from(DATAGRAM));
        assert_eq!(answered >= 3 * asked, trips == 3);
    }
}

#[test]
fn a_token_lifts_the_limit_from_an_early_answer() {
    let mut pair = Pair::new(0, DAY, 9);
    pair.answer_size = 9000;
    pair.visit(1);
    pair.sent.clear();
    assert_eq!(pair.visit(2), (1, Resumed));
    let [asked, answered] = pair.first_flights();
    assert!(answered > 3 * asked + usize::from(DATAGRAM));
}

#[test]
fn a_full_server_displaces_its_oldest_connection_only_for_a_proved_address() {
    let mut pair = Pair::new(0, DAY, 1);
    pair.visit(1);
    pair.ends[RESOLVER].forget_tickets();
    assert_eq!(pair.visit(2), (3, Untried));
    assert!(pair.told.contains(&Output::Closed(1)));
    assert_eq!(pair.ends[SERVER].evictions, 1);
}

#[test]
fn more_queries_than_streams_are_all_answered_and_closing_leaves_nothing() {
    let mut pair = Pair::new(0, DAY, 9);
    pair.connect(1);
    pair.ask(1, 500);
    pair.ends[RESOLVER].close(pair.now, 1);
    (0..100).for_each(|_| pair.step());
    assert_eq!(pair.told.last(), Some(&Output::Drained(1)));
    assert!(
        pair.ends
            .iter()
            .all(|end| (end.bytes(), end.deadline()) == (0, None))
    );
}

proptest! {
    #![proptest_config(seeded())]

    /// The first Initial packets arrive. If its window is full of packets that the client has no
    /// keys for, quinn cannot repeat a lost ServerHello, and the sidecar's timeout ends the handshake.
    #[test]
    fn every_query_is_answered_once_through_any_loss(
        losses in prop::collection::vec(prop::bool::weighted(0.15), 0..60),
        size in 128..65_535usize,
        certificate in 0..30_000usize,
        expired: bool,
    ) {
        let mut pair = Pair::new(certificate, if expired { Duration::ZERO } else { DAY }, 9);
        pair.answer_size = size;
        for name in 1..3 {
            pair.losses = [&losses[..], &[false; 6]].concat();
            pair.connect(name);
            pair.ask(name, 3);
        }
        prop_assert!(!pair.told.iter().any(|told| matches!(told, Output::Answer(..) | Output::Failed(_))));
    }
}
