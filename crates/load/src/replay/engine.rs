//! Sends each query on time and follows it to its end: a reply, or the last timeout.

use std::collections::VecDeque;
use std::io;
use std::iter::Peekable;
use std::net::UdpSocket;

use domain::base::iana::OptRcode;
use nix::sys::epoll::EpollEvent;
use rustc_hash::FxHashMap;

use super::lanes::{Key, Lanes};
use super::rows::Row;
use crate::clock::{self, MILLISECOND};
use crate::exchange::{Client, error_name};
use crate::message::{Query, Reply};
use crate::pellet::Pellet;
use crate::schedule::{Schedule, Slots};
use crate::socket::{self, Inbox, Stamps};

/// Time for the kernel to begin stamping packets.
const LEAD: u64 = 20 * MILLISECOND;
/// How many overdue queries leave before replies are read again.
const SENDS_AT_ONCE: usize = 64;
/// At high rates, waking for each packet would cost more than the packet, so the work is done this
/// often. Replies have the kernel's stamps, so their wait is in no query's time.
const TICK: u64 = MILLISECOND / 5;
const EVENTS: usize = 256;
/// The generator's own fault: it had no descriptor, port, ID or buffer for the query.
const OVERLOAD: &str = "overload";

struct Flight {
    query: Query,
    client: u64,
    /// Its lane, and its ID there.
    seat: Option<(Key, u16)>,
    deadline: u64,
}

pub struct Engine<'a> {
    client: Client,
    pellet: &'a Pellet,
    slots: Peekable<Slots<'a>>,
    lanes: Lanes,
    flights: FxHashMap<usize, Flight>,
    /// In order, because every attempt has the same timeout.
    deadlines: VecDeque<(u64, usize)>,
    inbox: Inbox,
    replies: Vec<(usize, Reply, u64)>,
    /// The kernel stamps packets only while some socket asks it to.
    _stamping: UdpSocket,
    pub most_in_flight: usize,
    pub again_over_tcp: bool,
    pub start: u64,
    /// One for each query that has left, but for the first `taken`.
    rows: VecDeque<Row<'static>>,
    taken: usize,
    pub finished: usize,
}

impl<'a> Engine<'a> {
    pub fn new(client: Client, schedule: &Schedule<'a>) -> io::Result<Self> {
        Ok(Self {
            _stamping: socket::udp_for(client.server, client.stamps)?,
            lanes: Lanes::new(&client, schedule.clients, schedule.timing.seed)?,
            client,
            pellet: schedule.pellet,
            slots: schedule.slots().peekable(),
            flights: FxHashMap::default(),
            deadlines: VecDeque::new(),
            inbox: Inbox::default(),
            replies: Vec::new(),
            rows: VecDeque::new(),
            taken: 0,
            finished: 0,
            most_in_flight: usize::MAX,
            again_over_tcp: false,
            start: clock::now() + LEAD,
        })
    }

    /// Returns early once every query has finished.
    pub fn run_until(&mut self, pause: u64) -> io::Result<()> {
        let mut events = [EpollEvent::empty(); EVENTS];
        loop {
            let tick = clock::now();
            for _ in 0..SENDS_AT_ONCE {
                if self.next_due().is_none_or(|due| due > clock::now()) {
                    break;
                }
                self.launch();
            }
            // Only what was due before the sockets were read may time out.
            let now = clock::now();
            let ready = self.lanes.ready(&mut events)?;
            for event in &events[..ready] {
                self.serve(event.data());
            }
            if ready < EVENTS {
                self.expire(now);
            }
            self.lanes.close_idle(now);
            if now >= pause || (self.flights.is_empty() && self.slots.peek().is_none()) {
                return Ok(());
            }
            let timeout = self.deadlines.front().map(|&(deadline, _)| deadline);
            let wake = [self.next_due(), timeout]
                .into_iter()
                .flatten()
                .fold(pause, u64::min);
            // In a closed loop, that wait would set the pace.
            let batches = self.client.stamps == Stamps::Kernel && self.most_in_flight == usize::MAX;
            if wake < now + TICK && batches && ready < EVENTS {
                clock::sleep_until(tick + TICK);
            } else {
                self.lanes.sleep_until(wake);
            }
        }
    }

    /// Those up to the first query that has not finished.
    pub fn take_rows(&mut self) -> Vec<Row<'static>> {
        let waiting = self.flights.keys().min();
        let count = waiting.map_or(self.rows.len(), |first| first - self.taken);
        self.taken += count;
        self.rows.drain(..count).collect()
    }

    fn next_due(&mut self) -> Option<u64> {
        let has_room = self.flights.len() < self.most_in_flight;
        has_room.then_some(self.start + self.slots.peek()?.time)
    }

    fn launch(&mut self) {
        let index = self.taken + self.rows.len();
        let slot = self.slots.next().expect("one is due");
        let query = Query::replayed(0, self.pellet.message(slot.entry as usize));
        self.flights.insert(
            index,
            Flight {
                query,
                client: slot.client,
                seat: None,
                deadline: 0,
            },
        );
        self.rows.push_back(Row {
            start: clock::now(),
            latency: None,
            result: Err("timeout"),
            ad: false,
            truncated: false,
            tcp: self.client.tcp,
            attempts: 1,
            bytes: 0,
            port: 0,
            id: 0,
        });
        self.attempt(index);
    }

    fn flight(&mut self, index: usize) -> &mut Flight {
        self.flights
            .get_mut(&index)
            .expect("the query is in flight")
    }

    fn attempt(&mut self, index: usize) {
        let deadline = clock::now() + self.client.timeout;
        self.flight(index).deadline = deadline;
        self.deadlines.push_back((deadline, index));
        self.send(index);
    }

    /// A query that has a seat keeps it, so that a late reply to an earlier attempt counts.
    fn send(&mut self, index: usize) {
        let key = match self.flight(index).seat {
            Some((key, _)) => key,
            None => match self.seat(index) {
                Ok(key) => key,
                Err(error) => return self.finish(index, Err(cause(&error))),
            },
        };
        let channel = &mut self.lanes.get(key).expect("a seat's lane is open").channel;
        let tcp = channel.is_tcp();
        match channel.send(&self.flights[&index].query) {
            Ok(()) if tcp => self.keep(key, Ok(())),
            Ok(()) => {}
            Err(error) => self.finish(index, Err(cause(&error))),
        }
    }

    fn seat(&mut self, index: usize) -> io::Result<Key> {
        let row = &mut self.rows[index - self.taken];
        let key = if row.truncated {
            self.lanes.single_use(&self.client)
        } else {
            self.lanes
                .of_client(&self.client, self.flights[&index].client)
        }?;
        let (id, port) = self.lanes.enter(key, index);
        if row.port == 0 {
            (row.id, row.port) = (id, port);
        }
        let flight = self.flight(index);
        flight.query.set_id(id);
        flight.seat = Some((key, id));
        Ok(key)
    }

    fn unseat(&mut self, index: usize) {
        if let Some((key, id)) = self.flight(index).seat.take() {
            self.lanes.leave(key, id, clock::now());
        }
    }

    fn finish(&mut self, index: usize, result: Result<OptRcode, &'static str>) {
        self.unseat(index);
        self.flights.remove(&index);
        self.rows[index - self.taken].result = result.map(OptRcode::to_int);
        self.finished += 1;
    }

    fn serve(&mut self, key: Key) {
        let Some(lane) = self.lanes.get(key) else {
            return;
        };
        let mut replies = std::mem::take(&mut self.replies);
        let received = lane.channel.receive(&mut self.inbox, |data, at| {
            if let Some(&id) = data.first_chunk()
                && let Some(&index) = lane.waiting.get(&u16::from_be_bytes(id))
                && let Some(reply) = self.flights[&index].query.reply(data)
            {
                replies.push((index, reply, at));
            }
        });
        lane.proven |= !replies.is_empty();
        lane.channel.flush();
        let tcp = lane.channel.is_tcp();
        for (index, reply, at) in replies.drain(..) {
            // The second of two replies finds its query finished, or gone on to TCP.
            let seat = self.flights.get(&index).and_then(|flight| flight.seat);
            if seat.is_some_and(|seat| seat.0 == key) {
                self.answer(index, &reply, at);
            }
        }
        self.replies = replies;
        if tcp {
            self.keep(key, received);
        }
    }

    fn answer(&mut self, index: usize, reply: &Reply, at: u64) {
        let late = at > self.flight(index).deadline;
        let row = &mut self.rows[index - self.taken];
        if late && u32::from(row.attempts) > self.client.retries {
            return self.finish(index, Err("timeout"));
        }
        row.truncated |= reply.truncated || self.again_over_tcp;
        if row.truncated && !row.tcp {
            row.tcp = true;
            self.unseat(index);
            return self.attempt(index);
        }
        row.latency = Some(at.saturating_sub(row.start));
        row.bytes = reply.bytes as u16;
        row.ad = reply.contents.as_ref().is_some_and(|contents| contents.ad);
        let rcode = reply.contents.as_ref().map(|contents| contents.rcode);
        self.finish(index, rcode.ok_or("malformed"));
    }

    /// Goes on with a connection, or closes a broken one. A server may close a connection that it
    /// has answered on, so what waited on such a one is sent again (RFC 7766, section 6.2.4).
    fn keep(&mut self, key: Key, health: io::Result<()>) {
        let Err(error) = health.and_then(|()| self.lanes.watch_writes(key)) else {
            return;
        };
        let Some(lane) = self.lanes.close(key) else {
            return;
        };
        let mut orphans: Vec<_> = lane.waiting.into_values().collect();
        orphans.sort_unstable();
        for index in orphans {
            self.flight(index).seat = None;
            if lane.proven {
                self.send(index);
            } else {
                self.finish(index, Err(cause(&error)));
            }
        }
    }

    fn expire(&mut self, now: u64) {
        while let Some(&(deadline, index)) = self.deadlines.front() {
            let current = self
                .flights
                .get(&index)
                .filter(|flight| flight.deadline == deadline);
            let seat = current.and_then(|flight| flight.seat);
            if seat.is_some() && deadline > now {
                break;
            }
            self.deadlines.pop_front();
            let Some((key, _)) = seat else {
                continue;
            };
            let row = &mut self.rows[index - self.taken];
            if self
                .lanes
                .get(key)
                .is_some_and(|lane| lane.channel.claim_drop())
            {
                self.finish(index, Err(OVERLOAD));
            } else if u32::from(row.attempts) > self.client.retries {
                self.finish(index, Err("timeout"));
            } else {
                row.attempts += 1;
                if row.truncated {
                    self.unseat(index);
                }
                self.attempt(index);
            }
        }
    }
}

fn cause(error: &io::Error) -> &'static str {
    use libc::{EADDRINUSE, EADDRNOTAVAIL, EAGAIN, EMFILE, ENFILE, ENOBUFS, ENOMEM};
    match error.raw_os_error() {
        Some(EADDRINUSE | EADDRNOTAVAIL | EAGAIN | EMFILE | ENFILE | ENOBUFS | ENOMEM) => OVERLOAD,
        _ => error_name(error),
    }
}
