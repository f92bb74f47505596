//! A session with one echo: sends requests, and sorts the replies as they come.

use std::collections::{BTreeMap, HashSet};
use std::io::{self, ErrorKind};
use std::net::{SocketAddr, UdpSocket};

use pqdns_kernel::sockopt;

use super::wire::{self, Message, Reply, Report, Request, Train};
use crate::clock::{self, MILLISECOND, SECOND};
use crate::socket::{self, MAX_DATAGRAM, Stamps};

/// A peer is given up after this many requests for a report with nothing heard, spread over at
/// least `PATIENCE`. At 50% loss each way, all fail once in 10^10 times.
const ATTEMPTS: u32 = 80;
const PATIENCE: u64 = 2 * SECOND;

/// Sends a train, or with one copy any datagram. Those that cannot be sent count as lost.
pub fn send_copies(socket: &UdpSocket, to: SocketAddr, data: &[u8], copies: u32) {
    for _ in 0..copies {
        socket.send_to(data, to).ok();
    }
}

pub struct Path {
    socket: UdpSocket,
    peer: SocketAddr,
    session: u32,
    buffer: Vec<u8>,
    pub buffer_bytes: usize,
    pub cookie: Option<u32>,
    pings: Vec<u64>,
    /// By ping, less the time spent at the echo.
    pub rtts: BTreeMap<u32, u64>,
    pub round: u8,
    /// The loss probes answered, and the arrival times of the peer's train, in this round.
    pub counted: HashSet<u32>,
    pub arrivals: Vec<u64>,
    serial: u32,
    report: Option<Report>,
}

impl Path {
    pub fn open(peer: SocketAddr, stamps: Stamps) -> io::Result<Self> {
        let socket = socket::udp_for(peer, stamps)?;
        Ok(Self {
            buffer_bytes: socket::enlarge(&socket)?,
            socket,
            peer,
            session: rand::random(),
            buffer: vec![0; MAX_DATAGRAM],
            cookie: None,
            pings: Vec::new(),
            rtts: BTreeMap::new(),
            round: 0,
            counted: HashSet::new(),
            arrivals: Vec::new(),
            serial: 0,
            report: None,
        })
    }

    pub fn next_round(&mut self) -> u8 {
        self.round += 1;
        self.counted.clear();
        self.arrivals.clear();
        self.round
    }

    pub fn send(&self, request: &Request, size: usize, copies: u32) {
        send_copies(
            &self.socket,
            self.peer,
            &request.encode(self.session, size),
            copies,
        );
    }

    pub fn ping(&mut self) {
        let ping = Request::Ping {
            index: self.pings.len() as u32,
        }
        .encode(self.session, wire::PING_BYTES);
        self.pings.push(clock::now());
        send_copies(&self.socket, self.peer, &ping, 1);
    }

    pub fn drops(&self) -> io::Result<u32> {
        sockopt::drops(&self.socket)
    }

    /// Asks until a report comes, or returns `None` if the peer stays silent. The first request is
    /// given `expected` to be answered, and later ones are at least `spacing` apart.
    pub fn report(
        &mut self,
        train: Option<Train>,
        expected: u64,
        spacing: u64,
    ) -> io::Result<Option<Report>> {
        self.serial += 1;
        self.report = None;
        let request = Request::Report {
            round: self.round,
            serial: self.serial,
            train,
        };
        let spacing = spacing.max((PATIENCE + 2 * expected) / u64::from(ATTEMPTS));
        let mut wait = expected + expected / 8 + 20 * MILLISECOND;
        let mut unanswered = 0;
        while self.report.is_none() && unanswered < ATTEMPTS {
            let progress = self.progress();
            self.send(&request, wire::REPORT_BYTES, 1);
            self.listen(clock::now() + wait, |path| path.report.is_some())?;
            // While other replies keep coming, the report is only queued behind them.
            unanswered = if self.progress() == progress {
                unanswered + 1
            } else {
                0
            };
            wait = spacing;
        }
        Ok(self.report)
    }

    fn progress(&self) -> usize {
        self.rtts.len() + self.counted.len() + self.arrivals.len()
    }

    pub fn wait_until(&mut self, deadline: u64) -> io::Result<()> {
        self.listen(deadline, |_| false)
    }

    /// Takes in replies until `done` or `deadline`.
    pub fn listen(&mut self, deadline: u64, done: impl Fn(&Self) -> bool) -> io::Result<()> {
        while !done(self) {
            let received = match socket::receive(&self.socket, &mut self.buffer, deadline) {
                Err(error) if error.kind() == ErrorKind::TimedOut => break,
                received => received?,
            };
            if let Some((session, reply)) = Reply::decode(&self.buffer[..received.length])
                && session == self.session
            {
                self.take(reply, received.at);
            }
            if received.at > deadline {
                break;
            }
        }
        Ok(())
    }

    fn take(&mut self, reply: Reply, at: u64) {
        match reply {
            Reply::Pong {
                index,
                held,
                cookie,
            } => {
                self.cookie = Some(cookie);
                if let Some(&sent) = self.pings.get(index as usize) {
                    self.rtts
                        .entry(index)
                        .or_insert(at.saturating_sub(sent).saturating_sub(held));
                }
            }
            Reply::Count { round, index }
                if round == self.round && index < wire::MAX_LOSS_PROBES =>
            {
                self.counted.insert(index);
            }
            Reply::Car { round }
                if round == self.round
                    && self.arrivals.len() < wire::MAX_TRAIN_PACKETS as usize =>
            {
                self.arrivals.push(at);
            }
            Reply::Report(report) if report.serial == self.serial => {
                self.cookie = Some(report.cookie);
                self.report = Some(report);
            }
            _ => {}
        }
    }
}
