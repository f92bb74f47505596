//! When a query leaves its stream for port 53, and when a connection closes.

use std::collections::BTreeSet;
use std::iter;
use std::net::SocketAddr;
use std::time::{Duration, Instant};

use pqdns_transports::counters::Counters;
use pqdns_transports::pool;
use pqdns_transports::streams::Step::{Close, FallBack, RepeatEarly, TicketRefused};
use pqdns_transports::streams::{Limits, Progress, Step, Streams, TIMEOUT};
use proptest::prelude::*;
use proptest::test_runner::RngSeed;

use crate::pair::ms;

const DAY: Duration = Duration::from_secs(86_400);

/// A connection is named after the query that opened it.
struct Resolver {
    streams: Streams<u16, u16>,
    now: Instant,
}

impl Resolver {
    fn new(idle: u64, first_contact: u64) -> Self {
        let pool = pool::Limits {
            size: 2,
            idle: ms(idle),
        };
        Self {
            streams: Streams::new(Limits {
                pool,
                first_contact: ms(first_contact),
                tickets: true,
                memory: 1 << 20,
            }),
            now: Instant::now(),
        }
    }

    fn ask_of(&mut self, server: u8, query: u16) -> Option<u16> {
        let server = SocketAddr::from(([198, 18, 0, server], 853));
        let taken = (self.streams).ask(self.now, (query, query), server, || Some(query));
        taken.map(|(connection, _)| connection)
    }

    fn ask(&mut self, query: u16) -> Option<u16> {
        self.ask_of(1, query)
    }

    fn tell(&mut self, connection: u16, progress: Progress) {
        (self.streams).progress(self.now, connection, progress, &mut Counters::default());
    }

    fn answer(&mut self, connection: u16, query: u16) {
        assert_eq!(self.streams.answered(connection, query), Some(query));
        self.streams.release(self.now, query);
    }

    fn after(&mut self, time: Duration) -> Vec<Step<u16, u16>> {
        self.now += time;
        self.streams.timeout(self.now);
        iter::from_fn(|| self.streams.next_step()).collect()
    }

    /// With connection 1 open and idle.
    fn warm() -> Self {
        let mut own = Self::new(12_000, 400);
        own.ask(1);
        own.tell(1, Progress::established(false, false));
        own.tell(1, Progress::Ticket);
        own.answer(1, 1);
        own
    }
}

#[test]
fn a_silent_server_costs_one_short_wait_and_is_then_left_alone_for_a_day() {
    let mut own = Resolver::new(12_000, 400);
    assert_eq!(own.ask(1), Some(1));
    assert_eq!(own.after(ms(399)), []);
    assert_eq!(own.after(ms(1)), [FallBack(1)]);
    own.streams.release(own.now, 1);
    assert_eq!((own.ask(2), own.after(ms(3599))), (None, vec![FallBack(2)]));
    assert_eq!(own.after(ms(1)), [Close(1)]);
    own.after(DAY - ms(1));
    assert_eq!(own.ask(3), None);
    own.after(ms(1));
    assert_eq!(own.ask(4), Some(4));
}

#[test]
fn a_handshake_that_port_53_has_overtaken_serves_the_next_query() {
    let mut own = Resolver::new(12_000, 0);
    assert_eq!((own.ask(1), own.after(ms(0))), (Some(1), vec![FallBack(1)]));
    own.streams.release(own.now, 1);
    own.tell(1, Progress::established(false, false));
    assert_eq!((own.ask(2), own.after(ms(0))), (Some(1), vec![]));
}

#[test]
fn a_reset_is_remembered_and_a_clean_close_is_not() {
    for (cleanly, next) in [(false, None), (true, Some(3))] {
        let mut own = Resolver::warm();
        assert_eq!(own.ask(2), Some(1));
        own.streams.ended(own.now, 1, cleanly);
        assert_eq!((own.after(ms(0)), own.ask(3)), (vec![FallBack(2)], next));
    }
}

#[test]
fn a_server_that_has_worked_gets_the_whole_timeout() {
    let mut own = Resolver::warm();
    assert_eq!(
        (own.after(ms(12_000)), own.ask(2)),
        (vec![Close(1)], Some(2))
    );
    assert_eq!(own.after(TIMEOUT - ms(1)), []);
    assert_eq!(own.after(ms(1)), [FallBack(2), Close(2)]);
}

#[test]
fn a_connection_that_is_not_kept_waits_for_its_ticket() {
    let mut own = Resolver::new(0, 400);
    own.ask(1);
    own.tell(1, Progress::established(true, false));
    own.answer(1, 1);
    assert_eq!(own.after(ms(500)), [TicketRefused(1)]);
    own.tell(1, Progress::Ticket);
    assert_eq!(own.after(ms(0)), [Close(1)]);
}

#[test]
fn early_data_is_repeated_only_if_a_ticket_has_come_and_no_answer() {
    for answered in [false, true] {
        let mut own = Resolver::new(12_000, 400);
        own.ask(1);
        own.tell(1, Progress::established(true, true));
        assert_eq!(own.after(ms(1000)), []);
        own.tell(1, Progress::Ticket);
        assert_eq!(own.after(ms(199)), []);
        if answered {
            own.answer(1, 1);
        }
        assert_eq!(own.after(ms(1)) == [RepeatEarly(1)], !answered);
    }
}

proptest! {
    #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(53), failure_persistence: None, ..Default::default() })]

    #[test]
    fn every_connection_ends_once_and_leaves_no_query_stranded(
        idle in prop::sample::select(vec![0, 3000]),
        steps in prop::collection::vec((0..9u8, any::<prop::sample::Index>(), 0..900u64), 1..120),
    ) {
        let mut own = Resolver::new(idle, 400);
        // The queries that have only their connection to hope for, and those that are not released.
        let (mut open, mut alone, mut asked) = (BTreeSet::new(), BTreeSet::new(), Vec::new());
        let last = steps[0].1;
        let ending = iter::repeat_n((7, last, 0), 120).chain([(9, last, 5000); 2]);
        for (query, (operation, pick, wait)) in (0..).zip(steps.into_iter().chain(ending)) {
            let some = open.iter().nth(pick.index(open.len().max(1))).copied();
            match (operation, some) {
                (0..=2, _) => {
                    let connection = own.ask_of(pick.index(3) as u8, query);
                    open.extend(connection);
                    alone.insert((query, connection));
                    asked.push((query, connection));
                }
                (3, Some(name)) => own.tell(name, Progress::Heard),
                (4, Some(name)) => own.tell(name, Progress::established(wait < 400, false)),
                (5, Some(name)) => own.tell(name, Progress::Ticket),
                (6, Some(name)) => {
                    own.streams.ended(own.now, name, wait < 700);
                    open.remove(&name);
                }
                (7 | 8, _) if !asked.is_empty() => {
                    let (query, connection) = asked.remove(pick.index(asked.len()));
                    connection.filter(|_| operation == 8).map(|on| own.streams.answered(on, query));
                    own.streams.release(own.now, query);
                    alone.remove(&(query, connection));
                }
                _ => {}
            }
            for step in own.after(ms(wait)) {
                match step {
                    Close(name) => prop_assert!(open.remove(&name)),
                    FallBack(query) => alone.retain(|&(other, _)| other != query),
                    TicketRefused(_) | RepeatEarly(_) => {}
                }
            }
            prop_assert!(alone.iter().all(|(_, on)| on.is_some_and(|on| open.contains(&on))));
        }
        prop_assert_eq!((open.len(), own.streams.deadline()), (0, None));
    }
}
