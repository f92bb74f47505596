//! Connections to servers that outlast their answers, and carry several queries at once.
//!
//! The caller opens and closes the connections, and names each by a `C`. A `Q` names a query.

use std::collections::{BTreeSet, HashMap};
use std::hash::Hash;
use std::net::SocketAddr;
use std::time::{Duration, Instant};

#[derive(Clone, Copy, Default)]
pub struct Limits {
    /// Connections kept, to all servers together. A further one serves only the query that opened it.
    pub size: usize,
    /// How long one is kept with no query on it.
    pub idle: Duration,
}

pub struct Pool<C, Q> {
    limits: Limits,
    connections: HashMap<C, Connection<Q>>,
    /// The one connection to each server that takes further queries.
    kept: HashMap<SocketAddr, C>,
    /// The kept connections with no query on them, the longest idle first.
    idle: BTreeSet<(Instant, C)>,
    closing: Vec<C>,
}

struct Connection<Q> {
    server: SocketAddr,
    established: bool,
    /// The unanswered queries, by ID.
    queries: HashMap<u16, Q>,
    idle_since: Option<Instant>,
}

impl<C: Copy + Ord + Hash, Q: Copy> Pool<C, Q> {
    pub fn new(limits: Limits) -> Self {
        Self {
            limits,
            connections: HashMap::new(),
            kept: HashMap::new(),
            idle: BTreeSet::new(),
            closing: Vec::new(),
        }
    }

    /// Puts the query on the server's kept connection, and says whether that is established.
    pub fn reuse(&mut self, server: SocketAddr, id: u16, query: Q) -> Option<(C, bool)> {
        let name = *self.kept.get(&server)?;
        let connection = self.connections.get_mut(&name)?;
        if connection.queries.contains_key(&id) {
            return None;
        }
        connection.queries.insert(id, query);
        if let Some(since) = connection.idle_since.take() {
            self.idle.remove(&(since, name));
        }
        Some((name, connection.established))
    }

    /// Takes a connection just opened for this query. In a full pool it displaces the longest idle.
    pub fn add(&mut self, name: C, server: SocketAddr, id: u16, query: Q) {
        if !self.kept.contains_key(&server) && !self.limits.idle.is_zero() {
            if self.kept.len() == self.limits.size
                && let Some(&(_, idlest)) = self.idle.first()
            {
                self.close(idlest);
            }
            if self.kept.len() < self.limits.size {
                self.kept.insert(server, name);
            }
        }
        let connection = Connection {
            server,
            established: false,
            queries: HashMap::from([(id, query)]),
            idle_since: None,
        };
        self.connections.insert(name, connection);
    }

    /// Notes that its handshake is complete, and gives the queries that waited for that.
    pub fn established(&mut self, name: C) -> Vec<Q> {
        (self.connections.entry(name)).and_modify(|connection| connection.established = true);
        self.queries(name)
    }

    pub fn queries(&self, name: C) -> Vec<Q> {
        let connection = self.connections.get(&name);
        connection.map_or(Vec::new(), |own| own.queries.values().copied().collect())
    }

    /// The query that a response with this ID is for.
    pub fn query(&self, name: C, id: u16) -> Option<Q> {
        self.connections.get(&name)?.queries.get(&id).copied()
    }

    /// Takes a query off its connection. One that has left a query unanswered gets no further one.
    pub fn release(&mut self, now: Instant, name: C, id: u16, answered: bool) {
        let Some(connection) = self.connections.get_mut(&name) else {
            return;
        };
        if connection.queries.remove(&id).is_none() {
            return;
        }
        let mut kept = self.kept.get(&connection.server) == Some(&name);
        if kept && !answered {
            self.kept.remove(&connection.server);
            kept = false;
        }
        match (connection.queries.is_empty(), kept) {
            (false, _) => {}
            (true, false) => self.close(name),
            (true, true) => {
                connection.idle_since = Some(now);
                self.idle.insert((now, name));
            }
        }
    }

    /// Forgets a connection that has ended, and gives the queries that were on it.
    pub fn remove(&mut self, name: C) -> Vec<Q> {
        let Some(connection) = self.connections.remove(&name) else {
            return Vec::new();
        };
        if self.kept.get(&connection.server) == Some(&name) {
            self.kept.remove(&connection.server);
        }
        if let Some(since) = connection.idle_since {
            self.idle.remove(&(since, name));
        }
        connection.queries.into_values().collect()
    }

    /// When [`Self::expire`] is next due.
    pub fn deadline(&self) -> Option<Instant> {
        self.idle
            .first()
            .map(|&(since, _)| since + self.limits.idle)
    }

    pub fn expire(&mut self, now: Instant) {
        while let Some(&(_, name)) = self.idle.first().filter(|_| self.deadline() <= Some(now)) {
            self.close(name);
        }
    }

    /// Closes the idle connections now, and each of the others with its last answer.
    pub fn clear(&mut self) {
        while let Some(&(_, name)) = self.idle.first() {
            self.close(name);
        }
        self.kept.clear();
    }

    /// A connection for the caller to close.
    pub fn next_to_close(&mut self) -> Option<C> {
        self.closing.pop()
    }

    fn close(&mut self, name: C) {
        self.remove(name);
        self.closing.push(name);
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;

    const IDLE: Duration = Duration::from_secs(12);

    fn server(number: u8) -> SocketAddr {
        ([198, 18, 0, number], 53).into()
    }

    fn pool(size: usize) -> Pool<usize, usize> {
        Pool::new(Limits { size, idle: IDLE })
    }

    #[test]
    fn a_connection_takes_queries_of_other_ids_until_it_has_been_idle_too_long() {
        let (mut pool, now) = (pool(1), Instant::now());
        pool.add(1, server(1), 7, 100);
        assert_eq!(pool.reuse(server(1), 7, 101), None);
        assert_eq!(pool.reuse(server(2), 8, 101), None);
        assert_eq!(pool.reuse(server(1), 8, 101), Some((1, false)));
        assert_eq!(pool.established(1).len(), 2);
        assert_eq!((pool.query(1, 8), pool.query(1, 9)), (Some(101), None));
        pool.release(now, 1, 7, true);
        assert_eq!(pool.deadline(), None);
        pool.release(now, 1, 8, true);
        pool.expire(now + IDLE - Duration::from_nanos(1));
        assert_eq!(pool.reuse(server(1), 7, 102), Some((1, true)));
        pool.release(now + IDLE, 1, 7, true);
        pool.expire(now + 2 * IDLE);
        assert_eq!(pool.next_to_close(), Some(1));
    }

    #[test]
    fn a_full_pool_gives_up_the_longest_idle_and_never_a_busy_one() {
        let (mut pool, now) = (pool(2), Instant::now());
        (1..=3).for_each(|n| pool.add(n, server(n as u8), 7, n));
        [2, 1, 3].into_iter().zip(0..).for_each(|(name, later)| {
            pool.release(now + Duration::from_secs(later), name, 7, true)
        });
        assert_eq!([(); 2].map(|()| pool.next_to_close()), [Some(3), None]);
        pool.add(4, server(4), 7, 4);
        assert_eq!(pool.next_to_close(), Some(2));
    }

    #[test]
    fn a_connection_that_left_a_query_unanswered_is_not_used_again() {
        let (mut pool, now) = (pool(1), Instant::now());
        pool.add(1, server(1), 7, 100);
        pool.reuse(server(1), 8, 101);
        pool.release(now, 1, 7, false);
        assert_eq!(
            (pool.reuse(server(1), 9, 102), pool.next_to_close()),
            (None, None)
        );
        pool.release(now, 1, 8, true);
        assert_eq!(pool.next_to_close(), Some(1));
    }

    proptest! {
        #![proptest_config(crate::seeded())]

        #[test]
        fn every_connection_is_closed_once_and_none_under_a_query(
            size in 0..4usize,
            steps in prop::collection::vec((0..7u8, 0..5u8, 0..3u16, 0..9u64), 1..80),
        ) {
            let (mut pool, mut now) = (pool(size), Instant::now());
            let (mut open, mut asked) = (BTreeSet::new(), Vec::new());
            let ending = (0..80).map(|_| (3, 0, 0, 0)).chain([(5, 0, 0, 12)]);
            for (query, (operation, to, id, seconds)) in steps.into_iter().chain(ending).enumerate() {
                now += Duration::from_secs(seconds);
                match operation {
                    0..=2 => {
                        let reused = pool.reuse(server(to), id, query).map(|(name, _)| name);
                        if reused.is_none() {
                            pool.add(query, server(to), id, query);
                            open.insert(query);
                        }
                        asked.push((reused.unwrap_or(query), id, query));
                    }
                    3 | 4 if !asked.is_empty() => {
                        let (name, id, _) = asked.remove(usize::from(to) % asked.len());
                        pool.release(now, name, id, operation == 3);
                    }
                    6 => pool.clear(),
                    _ => pool.expire(now),
                }
                while let Some(name) = pool.next_to_close() {
                    prop_assert!(open.remove(&name));
                }
                let busy: BTreeSet<_> = asked.iter().map(|&(name, ..)| name).collect();
                prop_assert!(busy.is_subset(&open) && open.len() <= busy.len() + size);
                prop_assert!(asked.iter().all(|&(name, id, query)| pool.query(name, id) == Some(query)));
            }
            prop_assert!(open.is_empty() && pool.connections.is_empty() && pool.kept.is_empty());
        }
    }
}
