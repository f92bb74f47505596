//! A transport's end at the resolver: what it must provide, and what it may do within an exchange.

use std::collections::VecDeque;
use std::net::SocketAddr;
use std::time::{Duration, Instant};

use crate::cookie::Jar;
use crate::counters::Counters;
use crate::ds_hint::LargeKeys;
use crate::flight::Flight;
use crate::message::{Message, option};
use crate::retries::Rtt;
use crate::segment::{Segment, Verdict};
use crate::sigtag::Held;
use crate::table::Table;
use crate::transport::{Client, Settings};

/// Exchanges are numbered in the order of their arrival.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct ExchangeId(pub(crate) u64);

/// How a TCP connection's handshake travels. An exchange has at most one connection of each kind.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Handshake {
    Ordinary,
    /// Inside DNS messages. The caller reports the connection's addresses to `Resolver::bound`
    /// and passes its segments through `Resolver::divert`.
    Embedded,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Action {
    /// Send a datagram from the exchange's own port, opening that first if need be.
    Send {
        exchange: ExchangeId,
        server: SocketAddr,
        message: Vec<u8>,
    },
    Connect {
        exchange: ExchangeId,
        handshake: Handshake,
        server: SocketAddr,
        /// The ID of the query. An ordinary connection may be a kept one on which that is free.
        query_id: u16,
    },
    Write {
        exchange: ExchangeId,
        handshake: Handshake,
        message: Vec<u8>,
    },
    /// Ask on the transport's stream. The caller reports the answer to `Resolver::tcp_message`,
    /// or calls `Resolver::leave_stream`.
    Stream {
        exchange: ExchangeId,
        server: SocketAddr,
        message: Vec<u8>,
    },
    /// Hand this IP packet to the local kernel as if it had arrived.
    Inject(Vec<u8>),
    Reply {
        client: Client,
        message: Vec<u8>,
    },
    /// The exchange needs its connections no more.
    Disconnect(ExchangeId),
    /// Close the exchange's UDP port. This is its last action.
    Close(ExchangeId),
}

/// What a response did for its exchange.
pub enum Step {
    Ignored,
    /// It brought something new, and more is to come.
    Progress,
    Answer(Vec<u8>),
    /// Only an ordinary TCP connection can bring this answer.
    UseTcp,
}

/// The resolver's end of one exchange. Timers and the fallback to TCP are not its concern.
pub trait Requester {
    /// Sends the query; called again after a timeout, it sends whatever is still unanswered.
    fn transmit(&mut self, cx: &mut Context);

    /// Takes a response with the right ID from the right address.
    fn receive(&mut self, cx: &mut Context, response: &Message) -> Step;

    /// Judges a diverted segment of the exchange's embedded connection.
    fn divert(&mut self, _cx: &mut Context, _segment: &Segment) -> Verdict {
        Verdict::Pass
    }

    /// Whether the kernel's TCP has taken over recovery from loss.
    fn is_streaming(&self) -> bool {
        false
    }

    /// The heap bytes that it owns.
    fn bytes(&self) -> usize {
        0
    }
}

/// What transports remember about servers, under keys of their own: TurboDNS's cookies and predictions.
pub type Hints = Table<(SocketAddr, Vec<u8>), Vec<u8>>;

/// What all exchanges share.
pub struct Shared {
    pub settings: Settings,
    pub counters: Counters,
    pub actions: VecDeque<Action>,
    pub hints: Hints,
    pub cookies: Jar,
    pub rtts: Table<SocketAddr, Rtt>,
    pub ladders: Held,
    pub large_keys: LargeKeys,
}

impl Shared {
    pub fn reply(&mut self, client: Client, message: Vec<u8>) {
        self.actions.push_back(Action::Reply { client, message });
    }

    pub fn rtt(&self, server: SocketAddr) -> Rtt {
        self.rtts.get(&server).copied().unwrap_or_default()
    }

    pub fn timeout(&self, server: SocketAddr, more: u32) -> Duration {
        self.rtt(server).timeout(&self.settings.retries, more)
    }

    pub fn update_rtt(&mut self, now: Instant, server: SocketAddr, update: impl FnOnce(&mut Rtt)) {
        let mut rtt = self.rtt(server);
        update(&mut rtt);
        self.rtts.insert(now, server, rtt, 0);
    }
}

/// A requester's view of its exchange.
pub struct Context<'a> {
    pub now: Instant,
    pub id: ExchangeId,
    pub server: SocketAddr,
    pub query: &'a Message<'a>,
    pub shared: &'a mut Shared,
    pub flight: &'a mut Flight,
}

impl Context<'_> {
    pub fn send_query(&mut self, query: Vec<u8>) {
        self.shared.counters.upstream_queries += 1;
        self.shared.counters.query_retries += u64::from(self.flight.query_sent(self.now));
        self.send(query);
    }

    pub fn send(&mut self, mut message: Vec<u8>) {
        if self.shared.settings.guard {
            let cookie = self.shared.cookies.get(self.server);
            message = Message::parse(&message)
                .and_then(|request| request.with_option(option::COOKIE, Some(&cookie)))
                .unwrap_or(message);
            self.flight.cookie = cookie;
        }
        self.flight.unanswered += 1;
        self.act(Action::Send {
            exchange: self.id,
            server: self.server,
            message,
        });
    }

    pub fn act(&mut self, action: Action) {
        self.shared.actions.push_back(action);
    }

    /// Hands on an answer that was put together from fragments, if it is a sound message.
    pub fn reassembled(&mut self, answer: Option<Vec<u8>>) -> Step {
        match answer.filter(|answer| Message::parse(answer).is_some()) {
            Some(answer) => Step::Answer(answer),
            None => {
                self.shared.counters.refused_malformed += 1;
                Step::UseTcp
            }
        }
    }

    pub fn uncarried(&mut self) -> Step {
        self.shared.counters.uncarried += 1;
        Step::UseTcp
    }

    pub fn unsolicited(&mut self) -> Step {
        self.shared.counters.refused_unsolicited += 1;
        Step::Ignored
    }
}
