//! Decides what becomes of each DNS message in a capture.

use std::net::IpAddr;

use super::flows::{Flow, Flows};
use super::proxy;
use super::reassembly::Path;
use crate::error::Result;
use crate::intake::{Intake, Sighting};
use crate::message::{self, Question};
use crate::spool::{Marks, fingerprint};
use crate::summary::{Ignore, Skip};

const RETRY_MICROS: u64 = 5_000_000;

struct TruncatedAt(u64);
impl Flow for TruncatedAt {}

struct ProxiedFor(Option<IpAddr>);
impl Flow for ProxiedFor {}

/// Where and when a message was captured.
#[derive(Clone, Copy)]
pub struct Seen {
    pub path: Path,
    micros: u64,
    interface: u16,
    is_outgoing: bool,
}

impl Seen {
    pub fn new(path: Path, micros: u64, interface: u16, is_outgoing: bool) -> Self {
        Self {
            path,
            micros,
            interface,
            is_outgoing,
        }
    }
}

/// What can be told from a message alone.
pub enum Parsed {
    /// With the fingerprint of its datagram.
    Query(Result<message::Query, Skip>, u32),
    Reply(Option<message::Reply>),
}

impl Parsed {
    pub fn of(path: Path, data: Option<&[u8]>) -> Self {
        let Some(data) = data else {
            return Self::Query(Err(Skip::Incomplete), 0);
        };
        let data = without_proxy_header(path, data);
        if message::is_reply(data) {
            return Self::Reply(message::reply(data));
        }
        let datagram = (!path.is_tcp).then(|| fingerprint((path.source.port(), path.ip_id, data)));
        Self::Query(message::query(data), datagram.unwrap_or(0))
    }
}

/// A datagram's PROXY header, and the message after it.
fn proxy_header(path: Path, data: &[u8]) -> Option<(&[u8], &[u8])> {
    (!path.is_tcp && proxy::starts(data)).then(|| data.split_at_checked(proxy::length(data)?))?
}

fn without_proxy_header(path: Path, data: &[u8]) -> &[u8] {
    proxy_header(path, data).map_or(data, |(_, message)| message)
}

#[derive(Default)]
pub struct Dialogue {
    truncated: Flows<(IpAddr, Question), TruncatedAt>,
    proxied: Flows<Path, ProxiedFor>,
}

impl Dialogue {
    /// Returns whether it was counted, as a query or a reply.
    pub fn message(
        &mut self,
        seen: Seen,
        data: Option<&[u8]>,
        parsed: &Parsed,
        intake: &mut Intake,
    ) -> Result<bool> {
        let (Seen { path, micros, .. }, port) = (seen, intake.job.port());
        let client = self.proxied_client(path, data);
        if path.is_tcp && data.is_some_and(proxy::starts) {
            return Ok(false);
        }
        let (query, fingerprint) = match parsed {
            Parsed::Query(query, fingerprint) if path.destination.port() == port => {
                (query, *fingerprint)
            }
            _ if path.source.port() != port => return Ok(false),
            _ => {
                intake.traffic.summary.count(Ignore::Reply);
                if let (Parsed::Reply(reply), Some(data)) = (parsed, data) {
                    self.reply(seen, reply.as_ref(), data, intake);
                }
                return Ok(true);
            }
        };
        match self.judge(seen, query, intake) {
            Ok(query) => {
                let sighting = Sighting {
                    micros,
                    client: client.or(Some(path.source.ip())),
                    sender: Some(path.source.ip()),
                    server: Some(path.destination.ip()),
                    edns: query.edns,
                    marks: Marks {
                        fingerprint,
                        interface: seen.interface,
                        is_outgoing: seen.is_outgoing,
                        is_captured: true,
                        is_tcp: path.is_tcp,
                        is_iterative: !query.rd,
                        cd: query.cd,
                        is_reply: false,
                    },
                    ..Sighting::default()
                };
                intake.take(query.question.clone(), sighting)?;
            }
            Err(reason) => {
                let summary = &mut intake.traffic.summary;
                let capture = summary.capture.get_or_insert_default();
                capture.tally(path.is_tcp).skipped += 1;
                summary.count(reason);
            }
        }
        Ok(true)
    }

    /// The client that a PROXY header names. A datagram has its own, and a connection has one.
    fn proxied_client(&mut self, path: Path, data: Option<&[u8]>) -> Option<IpAddr> {
        if !path.is_tcp {
            return proxy::client(proxy_header(path, data?)?.0);
        }
        let header = data.filter(|data| proxy::starts(data));
        let earlier = self.proxied.take(&path).map(|ProxiedFor(client)| client);
        let client = header.map(proxy::client).or(earlier)?;
        self.proxied.put(path, ProxiedFor(client));
        client
    }

    fn judge<'a>(
        &mut self,
        Seen { path, micros, .. }: Seen,
        query: &'a Result<message::Query, Skip>,
        intake: &Intake,
    ) -> Result<&'a message::Query, Skip> {
        if !intake.job.wants(path.destination.ip()) {
            return Err(Skip::OtherServer);
        }
        let query = query.as_ref().map_err(|&reason| reason)?;
        // Whether a look-up needs TCP is for the replay to find out.
        if path.is_tcp
            && let Some(TruncatedAt(then)) =
                (self.truncated).take(&(path.source.ip(), query.question.clone()))
            && micros.abs_diff(then) <= RETRY_MICROS
        {
            return Err(Skip::TcpRetry);
        }
        Ok(query)
    }

    fn reply(
        &mut self,
        seen: Seen,
        reply: Option<&message::Reply>,
        data: &[u8],
        intake: &mut Intake,
    ) {
        let summary = &mut intake.traffic.summary;
        summary.capture.get_or_insert_default().replies += 1;
        let (path, server) = (seen.path, seen.path.source.ip());
        let Some(reply) = reply.filter(|_| intake.job.wants(server)) else {
            return;
        };
        if reply.truncated && !path.is_tcp {
            let key = (path.destination.ip(), reply.question.clone());
            self.truncated.put(key, TruncatedAt(seen.micros));
        }
        let question = intake
            .traffic
            .learn(reply, without_proxy_header(path, data));
        intake.routes.reply(server, question);
    }
}
