//! Tells a resolver's own look-ups from its clients' queries, by who asks whom.
//!
//! dnstap and servers' logs mark them. In a capture, and in what tshark, Zeek and Suricata make of
//! one, these count as a resolver's own:
//!
//! - Queries from an address that itself serves queries.
//! - Queries without RD from an address that asks at least as many servers as those servers have
//!   clients, if the capture also has a resolver. That is a resolver's separate outgoing address.
//!   At an authoritative server many addresses ask one, so its queries are kept.
//! - Queries to a server that hears from at most two addresses, if two in three of them repeat what
//!   another server was asked in the last 100 ms. That is a forwarder's outgoing address.

use std::net::IpAddr;

use foldhash::fast::RandomState;
use foldhash::{HashMap, HashSet};
use indexmap::IndexMap;

use crate::error::{Error, Result};
use crate::spool::Marks;
use crate::traffic::too_many;

const MAX_ROUTES: usize = 40_000_000;
/// No resolver sends one server more than this for each query that it gets.
const MOST_FOR_A_QUERY: u64 = 20;
/// A forwarder passes a query on within this time.
const FORWARD_MICROS: u64 = 100_000;
/// Nearly every reply comes within this time.
const REPLY_MICROS: u64 = 1_000_000;

/// A sender, and the server that it asks, if the file says.
pub type Ends = (IpAddr, Option<IpAddr>);

#[derive(Clone, Copy, Default)]
struct Counts {
    queries: u32,
    recursive: u32,
    /// Queries that repeat what another sender has just asked another server.
    repeats: u32,
    /// Whether that other server was on the same host.
    repeats_loopback: bool,
}

#[derive(Default)]
struct Server {
    all: Counts,
    senders: u32,
}

impl Server {
    fn is_resolver(&self) -> bool {
        2 * self.all.recursive > self.all.queries
    }

    /// It hears from one host, which says what it has just been asked at another address.
    fn is_behind_a_forwarder(&self) -> bool {
        let Counts {
            queries,
            repeats,
            repeats_loopback,
            ..
        } = self.all;
        self.senders <= 2 && (repeats >= 3 || repeats_loopback) && 3 * repeats >= 2 * queries
    }
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Verdict {
    Traffic,
    Lookups,
    LookupsIfIterative,
}

#[derive(Default)]
pub struct Routes {
    routes: IndexMap<Ends, Counts, RandomState>,
    repliers: HashSet<IpAddr>,
    /// For each question, the time and route of a query that has no reply yet.
    open: Vec<Option<(u64, u32)>>,
}

impl Routes {
    /// Returns the route's number.
    pub fn query(&mut self, ends: Ends, question: u32, micros: u64, marks: Marks) -> Result<u32> {
        let question = question as usize;
        self.open.resize(self.open.len().max(question + 1), None);
        let within = if ends.1.is_some() {
            FORWARD_MICROS
        } else {
            REPLY_MICROS
        };
        let repeated = (self.open[question])
            .filter(|&(then, _)| micros > then && micros - then <= within)
            .and_then(|(_, route)| Some(*self.routes.get_index(route as usize)?.0))
            .filter(|&(sender, server)| sender != ends.0 && (server != ends.1 || server.is_none()));
        let entry = self.routes.entry(ends);
        let route = entry.index();
        if route == MAX_ROUTES {
            return Err(too_many(MAX_ROUTES as u64, "pairs of client and server"));
        }
        let counts = entry.or_default();
        counts.queries += 1;
        counts.recursive += u32::from(!marks.is_iterative);
        match repeated {
            Some((_, server)) => {
                counts.repeats += 1;
                counts.repeats_loopback |= server.is_some_and(|server| server.is_loopback());
            }
            None => self.open[question] = Some((micros, route as u32)),
        }
        Ok(route as u32)
    }

    pub fn reply(&mut self, server: IpAddr, question: Option<u32>) {
        if self.repliers.len() < MAX_ROUTES {
            self.repliers.insert(server);
        }
        if let Some(open) = question.and_then(|question| self.open.get_mut(question as usize)) {
            *open = None;
        }
    }

    /// One for each route.
    pub fn verdicts(self) -> Result<Vec<Verdict>> {
        let mut servers: HashMap<IpAddr, Server> = HashMap::default();
        for (&(_, server), counts) in &self.routes {
            if let Some(Server { all, senders }) = server.map(|to| servers.entry(to).or_default()) {
                *senders += 1;
                all.queries += counts.queries;
                all.recursive += counts.recursive;
                all.repeats += counts.repeats;
                all.repeats_loopback |= counts.repeats_loopback;
            }
        }
        let total: u64 = (self.routes.values().map(|counts| u64::from(counts.queries))).sum();
        let mut verdicts = Vec::with_capacity(self.routes.len());
        for (&(sender, server), counts) in &self.routes {
            let is_own = match server {
                Some(server) => {
                    self.is_sent_by_a_server(sender, server, counts, &servers)
                        || servers[&server].is_behind_a_forwarder()
                }
                None if self.repliers.contains(&sender) => self.routes.len() > 1,
                None => check_source(sender, counts, total).map(|()| false)?,
            };
            verdicts.push(if is_own {
                Verdict::Lookups
            } else {
                Verdict::Traffic
            });
        }
        self.mark_iterators(&servers, &mut verdicts);
        Ok(verdicts)
    }

    fn is_sent_by_a_server(
        &self,
        sender: IpAddr,
        server: IpAddr,
        sent: &Counts,
        servers: &HashMap<IpAddr, Server>,
    ) -> bool {
        let Some(received) = servers.get(&sender).filter(|_| sender != server) else {
            return false;
        };
        // Two servers may ask each other, and a scan reaches hosts that never answer.
        let back = (self.routes.get(&(server, Some(sender)))).map_or(0, |counts| counts.queries);
        let serves = self.repliers.is_empty() || self.repliers.contains(&sender);
        (serves || 2 * sent.recursive <= sent.queries)
            && u64::from(sent.queries) <= MOST_FOR_A_QUERY * u64::from(received.all.queries - back)
    }

    /// A resolver may send from an address at which it does not listen. Then one address asks many
    /// servers without RD, whereas at an authoritative server many addresses ask one.
    fn mark_iterators(&self, servers: &HashMap<IpAddr, Server>, verdicts: &mut [Verdict]) {
        let (mut recursive, mut iterative) = (0, Vec::new());
        let mut servers_asked: HashMap<IpAddr, u32> = HashMap::default();
        for ((&(sender, server), counts), verdict) in self.routes.iter().zip(verdicts) {
            match server.map(|server| &servers[&server]) {
                _ if *verdict != Verdict::Traffic => {}
                Some(server) if server.is_resolver() => recursive += u64::from(counts.recursive),
                Some(server) => {
                    *servers_asked.entry(sender).or_default() += 1;
                    iterative.push((sender, server.senders, counts.queries, verdict));
                }
                None => {}
            }
        }
        for (sender, senders, queries, verdict) in iterative {
            if servers_asked[&sender] >= senders
                && u64::from(queries) <= MOST_FOR_A_QUERY * recursive
            {
                *verdict = Verdict::LookupsIfIterative;
            }
        }
    }
}

/// With sources alone, a server's rows look like a client's that always asks second.
fn check_source(sender: IpAddr, counts: &Counts, total: u64) -> Result<()> {
    let (queries, repeats) = (u64::from(counts.queries), u64::from(counts.repeats));
    if repeats >= 2 && 5 * repeats >= 4 * queries && 5 * repeats >= total {
        return Err(Error::input(format!(
            "{repeats} rows from {sender} repeat what another address has just asked, so they may be \
             a server's replies or look-ups; give tshark -e ip.dst -e dns.flags.response too"
        )));
    }
    Ok(())
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;

    fn host(kind: u8, number: u8) -> IpAddr {
        [10, 0, kind, number].into()
    }

    fn ask(routes: &mut Routes, from: IpAddr, to: IpAddr, at: usize, is_iterative: bool) -> usize {
        let marks = Marks {
            is_iterative,
            ..Marks::default()
        };
        routes
            .query((from, Some(to)), at as u32 % 3, 500_000 * at as u64, marks)
            .unwrap() as usize
    }

    proptest! {
        #![proptest_config(crate::seeded())]

        #[test]
        fn at_a_resolver_only_the_clients_queries_are_traffic(
            rows in prop::collection::vec((0..9u8, prop::collection::vec(0..30u8, 0..4)), 1..60),
            outgoing in 0..2u8,
        ) {
            let (mut routes, mut expected) = (Routes::default(), Vec::new());
            for (at, (client, upstream)) in rows.into_iter().enumerate() {
                expected.push((ask(&mut routes, host(0, client), host(1, 0), at, false), true));
                for server in upstream {
                    let route = ask(&mut routes, host(1, outgoing), host(2, server), at, true);
                    expected.push((route, false));
                }
            }
            let verdicts = routes.verdicts().unwrap();
            for (route, is_traffic) in expected {
                prop_assert_eq!(verdicts[route] == Verdict::Traffic, is_traffic);
            }
        }

        #[test]
        fn at_an_authoritative_server_all_is_traffic_but_its_own_queries(
            rows in prop::collection::vec((0..30u8, prop::bool::weighted(0.9)), 1..60),
        ) {
            let mut routes = Routes::default();
            let own = ask(&mut routes, host(1, 0), host(2, 0), 0, false);
            for (at, (resolver, is_iterative)) in rows.into_iter().enumerate() {
                ask(&mut routes, host(0, resolver), host(1, 0), at + 1, is_iterative);
            }
            for (route, verdict) in routes.verdicts().unwrap().into_iter().enumerate() {
                prop_assert_eq!(verdict == Verdict::Traffic, route != own);
            }
        }
    }
}
