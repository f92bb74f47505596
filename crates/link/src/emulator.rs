//! Decides each packet's fate and holds it until it is due. Times are monotonic nanoseconds.

use std::collections::BTreeMap;
use std::net::IpAddr;

use etherparse::IpNumber;
use foldhash::{HashMap, HashMapExt};
use hdrhistogram::Histogram;

use crate::bottleneck::{Bottleneck, Direction};
use crate::config::{Config, LinkConfig};
use crate::counters::{Counters, CrossTraffic, Lateness, LinkCounters};
use crate::link::Link;
use crate::middlebox::{Middlebox, Rule};
use crate::packet::Packet;
use crate::trace::{Cause, Describer, Row};

/// The most packets held at once, over all links: 100,000 a second for 2.6 s.
pub const MAX_HELD_PACKETS: usize = 1 << 18;
/// The most IP bytes held at once. The kernel keeps them, and this bounds its memory.
pub const MAX_HELD_BYTES: u64 = 256 << 20;

pub enum Decision {
    /// No link is listed for these addresses.
    Pass,
    /// [`Emulator::release`] will yield it. `sent` is set if it is recorded.
    Hold {
        sent: Option<u64>,
    },
    Drop {
        cause: Cause,
        row: Option<Row>,
    },
}

pub struct Held {
    pub id: u32,
    pub row: Option<Box<Row>>,
    /// The rule that it matched, and the mark that it gets for that.
    pub marked: Option<(Rule, u32)>,
    bytes: u32,
    cross_traffic: bool,
}

pub struct Emulator {
    links: HashMap<(IpAddr, IpAddr), Link>,
    rows: Vec<LinkCounters>,
    bottleneck: Option<Bottleneck>,
    cross_traffic: CrossTraffic,
    middlebox: Middlebox,
    /// The rules in force, with what each has dropped.
    rules: BTreeMap<Rule, u64>,
    middlebox_rate: f64,
    mark: Option<u32>,
    pub dns_ports: Vec<u16>,
    record: bool,
    describer: Describer,
    held: Holding,
    lateness: Histogram<u64>,
}

#[derive(Default)]
struct Holding {
    /// By deadline, then order of arrival.
    packets: BTreeMap<(u64, u64), Held>,
    bytes: u64,
    cross_traffic: usize,
    admitted: u64,
}

impl Holding {
    fn has_room(&self, bytes: u32) -> bool {
        self.packets.len() < MAX_HELD_PACKETS && self.bytes + u64::from(bytes) <= MAX_HELD_BYTES
    }

    fn insert(&mut self, due: u64, held: Held) {
        self.admitted += 1;
        self.bytes += u64::from(held.bytes);
        self.cross_traffic += usize::from(held.cross_traffic);
        self.packets.insert((due, self.admitted), held);
    }

    fn pop(&mut self) -> Option<Held> {
        let (_, held) = self.packets.pop_first()?;
        self.bytes -= u64::from(held.bytes);
        self.cross_traffic -= usize::from(held.cross_traffic);
        Some(held)
    }
}

impl Default for Emulator {
    fn default() -> Self {
        Self {
            links: HashMap::new(),
            rows: Vec::new(),
            bottleneck: None,
            cross_traffic: CrossTraffic::default(),
            middlebox: Middlebox::default(),
            rules: BTreeMap::new(),
            middlebox_rate: 0.0,
            mark: None,
            dns_ports: Vec::new(),
            record: false,
            describer: Describer::default(),
            held: Holding::default(),
            lateness: Histogram::new_with_max(1 << 50, 2).expect("the bounds are valid"),
        }
    }
}

impl Emulator {
    /// Replaces the configuration, unless the new one is faulty, and zeroes the counters.
    pub fn set(&mut self, config: Config) -> Result<(), String> {
        config.check()?;
        self.set_links(config.links, config.seed);
        self.bottleneck = config
            .bottleneck
            .map(|bottleneck| Bottleneck::new(bottleneck, self.bottleneck.as_ref()));
        self.cross_traffic = CrossTraffic::default();
        let middlebox = config.middlebox.unwrap_or_default();
        self.rules = middlebox.drop.into_iter().map(|rule| (rule, 0)).collect();
        self.middlebox_rate = middlebox.rate;
        self.mark = middlebox.mark;
        self.dns_ports = config.dns_ports;
        self.record = config.record;
        self.lateness.reset();
        Ok(())
    }

    fn set_links(&mut self, configs: Vec<LinkConfig>, seed: u64) {
        let mut links = HashMap::with_capacity(2 * configs.len());
        let mut rows_by_names = HashMap::new();
        self.rows.clear();
        let directed = configs.into_iter().flat_map(|config| {
            let back = config.reversed().map(|back| (back, Direction::Back));
            [(config, Direction::Forward)].into_iter().chain(back)
        });
        for (mut config, direction) in directed {
            let pair = (config.from, config.to);
            let names = config.counted_as.take();
            let names = names.unwrap_or_else(|| [pair.0.to_string(), pair.1.to_string()]);
            let row = *rows_by_names.entry(names).or_insert_with_key(|[from, to]| {
                self.rows.push(LinkCounters {
                    from: from.clone(),
                    to: to.clone(),
                    ..LinkCounters::default()
                });
                self.rows.len() - 1
            });
            let link = Link::new(config, direction, row, seed, self.links.get(&pair));
            links.insert(pair, link);
        }
        self.links = links;
    }

    pub fn admit(&mut self, id: u32, packet: &Packet, arrival: u64) -> Decision {
        let Some(link) = self.links.get_mut(&(packet.src, packet.dst)) else {
            return Decision::Pass;
        };
        let arrival = link.arrive(arrival);
        let bottleneck = self.bottleneck.as_mut().filter(|_| link.config.bottleneck);
        let cross_port = bottleneck
            .as_ref()
            .and_then(|b| b.config.cross_traffic_port);
        let cross_traffic = cross_port.is_some_and(|port| packet.is_tcp_on(port));
        let mut held = Held {
            id,
            row: None,
            marked: None,
            bytes: packet.bytes,
            cross_traffic,
        };
        let (direction, has_room) = (link.direction, self.held.has_room(packet.bytes));
        let past_bottleneck = || match bottleneck {
            _ if !has_room => Err(Cause::Overflow),
            None => Ok(arrival),
            Some(bottleneck) => bottleneck
                .transmit(direction, arrival, packet.bytes)
                .ok_or(Cause::Congestion),
        };
        if cross_traffic {
            self.cross_traffic.packets += 1;
            return match past_bottleneck() {
                Ok(past) => {
                    self.held.insert(past + link.config.delay_ns, held);
                    Decision::Hold { sent: None }
                }
                Err(cause) => {
                    self.cross_traffic.congestion += u64::from(cause == Cause::Congestion);
                    self.cross_traffic.overflow += u64::from(cause == Cause::Overflow);
                    Decision::Drop { cause, row: None }
                }
            };
        }

        let draws = link.draw();
        let row = self
            .record
            .then(|| self.describer.describe(packet, arrival));
        let counters = &mut self.rows[link.row];
        counters.packets += 1;
        counters.bytes += u64::from(packet.bytes);

        let large = link.config.mtu.is_some_and(|mtu| packet.bytes > mtu);
        let oversize = large && self.mark.is_none();
        let mut matched = None;
        if !oversize && link.config.middlebox {
            let splits = large && self.rules.contains_key(&Rule::IpFragments);
            let rule = self.middlebox.inspect(packet, self.rules.keys().copied());
            let rules = rule.into_iter().chain(splits.then_some(Rule::IpFragments));
            matched = rules
                .min()
                .filter(|_| draws.middlebox < self.middlebox_rate);
        } else if link.config.watch {
            self.middlebox.inspect(packet, []);
        }
        if let Some(rule) = matched {
            *self.rules.entry(rule).or_default() += 1;
        }
        held.marked = matched.zip(self.mark);
        counters.middlebox += u64::from(held.marked.is_some());

        let past = if oversize {
            Err(Cause::Oversize)
        } else if let (Some(rule), None) = (matched, self.mark) {
            Err(Cause::Middlebox(rule))
        } else if link.config.no_tcp && packet.protocol == IpNumber::TCP {
            Err(Cause::NoTcp)
        } else if link.config.no_fragments && packet.fragment.is_some() {
            Err(Cause::NoFragments)
        } else {
            counters.expected_lost += link.config.loss;
            if draws.lost {
                Err(Cause::Lost)
            } else {
                past_bottleneck()
            }
        };
        match past {
            Ok(past) => {
                held.row = row.map(Box::new);
                let due = link.transmit(past, packet.bytes, draws.jitter);
                self.held.insert(due, held);
                Decision::Hold {
                    sent: self.record.then_some(arrival),
                }
            }
            Err(cause) => {
                counters.count_drop(cause);
                Decision::Drop { cause, row }
            }
        }
    }

    pub fn next_deadline(&self) -> Option<u64> {
        let (&(due, _), _) = self.held.packets.first_key_value()?;
        Some(due)
    }

    /// The next packet that is due by `now`.
    pub fn release(&mut self, now: u64) -> Option<Held> {
        let lateness = now.checked_sub(self.next_deadline()?)?;
        self.lateness.saturating_record(lateness);
        self.held.pop()
    }

    pub fn counters(&self, kernel_drops: u64) -> Counters {
        let quantile = |q| (!self.lateness.is_empty()).then(|| self.lateness.value_at_quantile(q));
        let bottleneck = self.bottleneck.as_ref();
        Counters {
            links: self.rows.clone(),
            middlebox: self.rules.clone(),
            cross_traffic: bottleneck
                .and_then(|bottleneck| bottleneck.config.cross_traffic_port)
                .map(|_| self.cross_traffic),
            kernel_drops,
            in_flight: self.held.packets.len() - self.held.cross_traffic,
            lateness_ns: Lateness {
                p50: quantile(0.5),
                p99: quantile(0.99),
                max: quantile(1.0),
            },
        }
    }
}

#[cfg(test)]
mod tests;
