//! Which connection a query takes where a stream is the transport, and when it goes to port 53.
//!
//! The rules and their times are those of RFC 9539, section 4, and serve plain TCP too. One differs:
//! that sends a first query to port 53 at once, where this may wait a little for the handshake.
//! The caller opens and closes the connections, and names each by a `C`. A `Q` names a query.

use std::collections::{BTreeSet, HashMap, VecDeque};
use std::hash::Hash;
use std::net::SocketAddr;
use std::time::{Duration, Instant};

use crate::counters::Counters;
use crate::pool::{self, Pool};
use crate::table::Table;

/// How long a handshake may take, and how long a query waits on a connection alone.
pub const TIMEOUT: Duration = Duration::from_secs(4);
/// A server that has sent its ticket has had an early query for a round trip. After this much more
/// it is taken to have dropped it.
const EARLY_ANSWER: Duration = Duration::from_millis(200);
/// How long a server whose stream has failed is asked on port 53 only.
const DAMPING: Duration = Duration::from_secs(86_400);

#[derive(Clone, Copy)]
pub struct Limits {
    pub pool: pool::Limits,
    /// How long queries wait for the first sign of a server that is new.
    pub first_contact: Duration,
    /// Whether a ticket follows each handshake, which is worth keeping a connection open for.
    pub tickets: bool,
    /// The cap on what is known of servers, in bytes.
    pub memory: usize,
}

/// The steps of a connection's opening, in order. One may be left out.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Progress {
    Heard,
    Established(Resumption),
    Ticket,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Resumption {
    Untried,
    Resumed,
    /// The ticket had expired, or the server no longer knew it.
    Refused,
}

impl Progress {
    pub fn established(had_ticket: bool, resumed: bool) -> Self {
        Self::Established(match (had_ticket, resumed) {
            (_, true) => Resumption::Resumed,
            (true, false) => Resumption::Refused,
            (false, false) => Resumption::Untried,
        })
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Step<C, Q> {
    /// Ask on port 53 as well. The first answer counts.
    FallBack(Q),
    /// It has had to wait for a full handshake.
    TicketRefused(Q),
    /// Send again whatever went as early data.
    RepeatEarly(C),
    Close(C),
}

#[derive(Clone, Copy, PartialEq)]
enum Status {
    /// Queries wait for it until then.
    Untried(Instant),
    Works,
    Failed,
}

#[derive(Clone, Copy, PartialEq, PartialOrd)]
enum Stage {
    Silent,
    Heard,
    Established,
    /// It has brought all that later connections need.
    Settled,
}

struct Connection {
    server: SocketAddr,
    opened: Instant,
    stage: Stage,
    timer: Instant,
    /// The pool is done with it, and it closes once it has settled.
    unwanted: bool,
    /// It was resumed, and has brought no answer yet.
    doubted: bool,
}

struct Asked<C> {
    connection: C,
    id: u16,
    /// Before its connection was established.
    early: bool,
    answered: bool,
}

pub struct Streams<C, Q> {
    limits: Limits,
    pool: Pool<C, Q>,
    servers: Table<SocketAddr, Status>,
    connections: HashMap<C, Connection>,
    asked: HashMap<Q, Asked<C>>,
    timers: BTreeSet<(Instant, C)>,
    steps: VecDeque<Step<C, Q>>,
}

impl<C: Copy + Ord + Hash, Q: Copy + Eq + Hash> Streams<C, Q> {
    pub fn new(limits: Limits) -> Self {
        Self {
            limits,
            pool: Pool::new(limits.pool),
            servers: Table::new(limits.memory, DAMPING),
            connections: HashMap::new(),
            asked: HashMap::new(),
            timers: BTreeSet::new(),
            steps: VecDeque::new(),
        }
    }

    /// The connection to write the query to, and whether it is new. With none, it falls back.
    pub fn ask(
        &mut self,
        now: Instant,
        (query, id): (Q, u16),
        server: SocketAddr,
        open: impl FnOnce() -> Option<C>,
    ) -> Option<(C, bool)> {
        self.servers.sweep(now, &mut Counters::default());
        let status = self.servers.get(&server).copied();
        let fresh = Status::Untried(now + self.limits.first_contact.min(TIMEOUT));
        let timer = match status.unwrap_or(fresh) {
            Status::Works => Some(now + TIMEOUT),
            Status::Untried(until) if now < until || status.is_none() => Some(until),
            Status::Untried(_) | Status::Failed => None,
        };
        let taken = timer.and_then(|timer| {
            if let Some((name, _)) = self.pool.reuse(server, id, query) {
                return Some((name, false));
            }
            let name = open()?;
            self.pool.add(name, server, id, query);
            let connection = Connection {
                server,
                opened: now,
                stage: Stage::Silent,
                timer,
                unwanted: false,
                doubted: false,
            };
            self.connections.insert(name, connection);
            self.timers.insert((timer, name));
            if status.is_none() {
                self.servers.insert(now, server, fresh, 0);
            }
            Some((name, true))
        });
        match taken {
            Some((connection, _)) => {
                let asked = Asked {
                    connection,
                    id,
                    early: self.connections[&connection].stage < Stage::Established,
                    answered: false,
                };
                self.asked.insert(query, asked);
            }
            None => self.steps.push_back(Step::FallBack(query)),
        }
        taken
    }

    pub fn progress(&mut self, now: Instant, name: C, progress: Progress, counters: &mut Counters) {
        let Some(connection) = self.connections.get_mut(&name) else {
            return;
        };
        let stage = match progress {
            Progress::Heard => Stage::Heard,
            Progress::Established(_) if self.limits.tickets => Stage::Established,
            Progress::Established(_) | Progress::Ticket => Stage::Settled,
        };
        if stage <= connection.stage {
            return;
        }
        connection.stage = stage;
        connection.doubted |= progress == Progress::Established(Resumption::Resumed);
        if progress == Progress::Ticket && connection.doubted {
            self.timers.remove(&(connection.timer, name));
            connection.timer = now + EARLY_ANSWER;
            self.timers.insert((connection.timer, name));
        }
        self.servers
            .insert(now, connection.server, Status::Works, 0);
        if let Progress::Established(resumption) = progress {
            counters.handshakes += 1;
            counters.resumed_handshakes += u64::from(resumption == Resumption::Resumed);
            let waited = self.pool.established(name).into_iter();
            if resumption == Resumption::Refused {
                self.steps.extend(waited.map(Step::TicketRefused));
            }
        }
        self.close_if_done(name);
    }

    /// The query that a response with this ID answers.
    pub fn answered(&mut self, name: C, id: u16) -> Option<Q> {
        self.connections.get_mut(&name)?.doubted = false;
        let query = self.pool.query(name, id)?;
        self.asked.get_mut(&query)?.answered = true;
        Some(query)
    }

    /// The query needs its connection no more.
    pub fn release(&mut self, now: Instant, query: Q) {
        let Some(asked) = self.asked.remove(&query) else {
            return;
        };
        // A handshake that port 53 has merely overtaken may yet serve later queries.
        let sound = asked.answered || asked.early;
        self.pool.release(now, asked.connection, asked.id, sound);
        if !sound && let Some(connection) = self.connections.get(&asked.connection) {
            self.servers.remove(&connection.server);
        }
    }

    /// A connection is gone. A server that closed it `cleanly` after the handshake is not avoided.
    pub fn ended(&mut self, now: Instant, name: C, cleanly: bool) {
        let Some(connection) = self.forget(name) else {
            return;
        };
        let queries = self.pool.remove(name);
        if connection.stage < Stage::Established || !(cleanly || connection.unwanted) {
            self.servers
                .insert(now, connection.server, Status::Failed, 0);
        }
        self.steps.extend(queries.into_iter().map(Step::FallBack));
    }

    pub fn has(&self, name: C) -> bool {
        self.connections.contains_key(&name)
    }

    pub fn deadline(&self) -> Option<Instant> {
        let own = self.timers.first().map(|&(at, _)| at);
        own.into_iter().chain(self.pool.deadline()).min()
    }

    pub fn timeout(&mut self, now: Instant) {
        self.pool.expire(now);
        while let Some(&(at, name)) = self.timers.first().filter(|&&(at, _)| at <= now) {
            self.timers.pop_first();
            let connection = self.connections.get_mut(&name).expect("it has a timer");
            if connection.stage == Stage::Settled {
                (self.steps).extend(connection.doubted.then_some(Step::RepeatEarly(name)));
            } else if at < connection.opened + TIMEOUT {
                connection.timer = connection.opened + TIMEOUT;
                self.timers.insert((connection.timer, name));
                if connection.stage == Stage::Silent {
                    let waiting = self.pool.queries(name);
                    self.steps.extend(waiting.into_iter().map(Step::FallBack));
                }
            } else if connection.stage < Stage::Established {
                self.ended(now, name, false);
                self.steps.push_back(Step::Close(name));
            } else {
                connection.stage = Stage::Settled;
                self.close_if_done(name);
            }
        }
    }

    /// Closes every connection, and forgets which servers work.
    pub fn clear(&mut self) {
        let names = self.connections.keys().copied();
        let steps = std::mem::take(&mut self.steps).into_iter();
        *self = Self {
            steps: steps.chain(names.map(Step::Close)).collect(),
            ..Self::new(self.limits)
        };
    }

    pub fn next_step(&mut self) -> Option<Step<C, Q>> {
        while let Some(name) = self.pool.next_to_close() {
            self.connections
                .entry(name)
                .and_modify(|c| c.unwanted = true);
            self.close_if_done(name);
        }
        self.steps.pop_front()
    }

    pub fn bytes(&self) -> usize {
        self.servers.bytes()
    }

    fn close_if_done(&mut self, name: C) {
        let done =
            |connection: &Connection| connection.unwanted && connection.stage == Stage::Settled;
        if self.connections.get(&name).is_some_and(done) {
            self.forget(name);
            self.steps.push_back(Step::Close(name));
        }
    }

    fn forget(&mut self, name: C) -> Option<Connection> {
        let connection = self.connections.remove(&name)?;
        self.timers.remove(&(connection.timer, name));
        Some(connection)
    }
}
