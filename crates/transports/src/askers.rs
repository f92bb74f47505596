//! The clients that wait for one exchange: a question in flight is not asked a second time.

use std::net::SocketAddr;

use crate::counters::Counters;
use crate::guard::Permit;
use crate::message::{CLASSIC_UDP_SIZE, HEADER, MAX_MESSAGE, Message, write_u16};
use crate::reply;
use crate::transport::Client;

/// Bounds the burst of replies to one answer. The next asker starts an exchange of its own.
const MAX_ASKERS: usize = 256;

/// Equal for the queries that one answer serves: they differ at most in ID and letter case.
#[derive(Clone, PartialEq, Eq, Hash)]
pub struct Subject {
    server: SocketAddr,
    over_tcp: bool,
    query: Vec<u8>,
}

impl Subject {
    pub fn new(client: Client, server: SocketAddr, query: &Message) -> Self {
        let mut bytes = query.bytes.to_vec();
        // Other records, such as TSIG, tie the answer to the very bytes of the query.
        if query.records.is_empty() || query.has_only_opt() {
            write_u16(&mut bytes, 0, 0);
            bytes[HEADER..][..query.qname().len()].make_ascii_lowercase();
        }
        Self {
            server,
            over_tcp: matches!(client, Client::Tcp(..)),
            query: bytes,
        }
    }
}

#[derive(PartialEq)]
struct Asker {
    client: Client,
    id: u16,
    question: Vec<u8>,
    permit: Permit,
}

pub struct Askers {
    pub subject: Subject,
    /// What they accept over UDP.
    limit: usize,
    /// The first one's query is the one on the wire.
    waiting: Vec<Asker>,
}

#[derive(PartialEq)]
pub enum Joining {
    Joined,
    /// A UDP client's own retry, which needs no second reply.
    Repeat,
    Full,
}

impl Askers {
    pub fn new(subject: Subject, client: Client, query: &Message, permit: Permit) -> Self {
        let limit = query.udp_size().unwrap_or(0).max(CLASSIC_UDP_SIZE);
        let mut askers = Self {
            subject,
            limit,
            waiting: Vec::with_capacity(1),
        };
        askers.join(client, query, permit);
        askers
    }

    pub fn join(&mut self, client: Client, query: &Message, permit: Permit) -> Joining {
        let asker = Asker {
            client,
            id: query.id(),
            question: query.question.to_vec(),
            permit,
        };
        if !self.over_tcp() && self.waiting.contains(&asker) {
            Joining::Repeat
        } else if self.waiting.len() == MAX_ASKERS {
            Joining::Full
        } else {
            self.waiting.push(asker);
            Joining::Joined
        }
    }

    pub fn over_tcp(&self) -> bool {
        self.subject.over_tcp
    }

    /// The answer as each must get it: with its own ID and spelling, and within its UDP size and permit.
    pub fn replies(
        &self,
        answer: &Message,
        counters: &mut Counters,
    ) -> impl Iterator<Item = (Client, Vec<u8>)> {
        self.waiting.iter().enumerate().map(|(index, asker)| {
            let mut message = answer.bytes.to_vec();
            if index > 0 {
                write_u16(&mut message, 0, asker.id);
                if answer.question.len() == asker.question.len() {
                    message[HEADER..][..asker.question.len()].copy_from_slice(&asker.question);
                }
            }
            let answer =
                Message::parse(&message).expect("only the ID and the question's spelling changed");
            let limit = match asker.client {
                Client::Udp(path) => self.limit.min(path.datagram_limit()),
                Client::Tcp(..) => MAX_MESSAGE,
            };
            let fitted =
                reply::fitted(&answer, limit).unwrap_or_else(|| reply::truncated(&answer, limit));
            (
                asker.client,
                asker.permit.apply(&answer, fitted, limit, counters),
            )
        })
    }

    /// The heap bytes that it owns, and that the resolver's copy of its subject does.
    pub fn bytes(&self) -> usize {
        (2 + self.waiting.len()) * self.subject.query.len()
            + self.waiting.capacity() * size_of::<Asker>()
    }
}
