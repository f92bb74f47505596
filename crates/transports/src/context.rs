//! What the resolver's exchanges share, and what a transport may do within one of them.

use std::collections::VecDeque;
use std::net::SocketAddr;
use std::time::Instant;

use crate::cookie::Jar;
use crate::counters::Counters;
use crate::flight::Flight;
use crate::message::{Message, option};
use crate::resolver::{Action, ExchangeId};
use crate::rtt::Rtt;
use crate::table::Table;
use crate::transport::{Settings, Step};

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
}

impl Shared {
    pub fn rtt(&self, server: SocketAddr) -> Rtt {
        self.rtts.get(&server).copied().unwrap_or_default()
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
