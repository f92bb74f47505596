//! The table of transports, and what each must provide at its two ends.

use std::collections::VecDeque;
use std::net::{IpAddr, SocketAddr};
use std::num::NonZeroUsize;
use std::time::Instant;

use crate::arrf::{self, ArrfRequester, ArrfResponder};
use crate::counters::Counters;
use crate::message::{CLASSIC_UDP_SIZE, Message};
use crate::qbf::{QbfRequester, QbfResponder};
use crate::segment::{Segment, Verdict};
use crate::turbodns::{TurboRequester, TurboResponder};
use crate::{context, cookie, plain, server};

pub struct Transport {
    pub name: &'static str,
    /// The least `max_udp_size` that it works with.
    pub min_udp_size: u16,
    /// Whether it disregards `max_udp_size` and leaves fragmentation to IP.
    pub any_size: bool,
    /// Whether it needs TCP segments diverted to it, and injects its own.
    pub diverts_tcp: bool,
    pub(crate) requester: fn(&Settings) -> Box<dyn Requester>,
    pub(crate) responder: fn(&Settings) -> Box<dyn Responder>,
}

pub(crate) const PLAIN: Transport = Transport {
    name: "tcp-fresh",
    min_udp_size: CLASSIC_UDP_SIZE as u16,
    any_size: false,
    diverts_tcp: false,
    requester: |_| Box::new(plain::Plain),
    responder: |_| Box::new(plain::Plain),
};

const ARRF: Transport = Transport {
    name: "arrf",
    min_udp_size: arrf::MIN_UDP_SIZE,
    requester: |settings| Box::new(ArrfRequester::new(settings, settings.window)),
    responder: |settings| Box::new(ArrfResponder::new(settings)),
    ..PLAIN
};

pub static TRANSPORTS: &[Transport] = &[
    PLAIN,
    Transport {
        name: "udp",
        any_size: true,
        ..PLAIN
    },
    ARRF,
    Transport {
        name: "arrf-sequential",
        requester: |settings| Box::new(ArrfRequester::new(settings, NonZeroUsize::MIN)),
        ..ARRF
    },
    Transport {
        name: "qbf",
        requester: |settings| Box::new(QbfRequester::new(settings)),
        responder: |_| Box::new(QbfResponder),
        ..PLAIN
    },
    Transport {
        name: "turbodns",
        diverts_tcp: true,
        requester: |_| Box::<TurboRequester>::default(),
        responder: |settings| Box::new(TurboResponder::new(settings)),
        ..PLAIN
    },
];

impl Transport {
    pub fn named(name: &str) -> Option<&'static Self> {
        TRANSPORTS
            .iter()
            .find(|transport| transport.name.eq_ignore_ascii_case(name))
    }
}

#[derive(Clone, Copy)]
pub struct Settings {
    pub transport: &'static Transport,
    pub max_udp_size: u16,
    /// Fragment requests in flight for one exchange.
    pub window: NonZeroUsize,
    pub rrfrag_type: u16,
    /// The cap on state, in bytes.
    pub memory: usize,
    /// The cap on the resolver's exchanges in flight, each of which needs sockets.
    pub max_exchanges: usize,
    /// Embedded handshakes a second for one source address.
    pub handshake_rate: u32,
    /// Whether the server keeps optional records that alone stop an answer from fitting.
    pub whole_answers: bool,
    /// Whether the server lets clients ask its name server to recurse.
    pub recursion: bool,
    /// Whether DNS cookies are sent and checked, and unproved sources limited.
    pub guard: bool,
    /// Unproved requests served a second for one prefix.
    pub rate_limit: u32,
    /// A moment and its Unix time, for cookies' timestamps. Without it they start from 0.
    pub unix_time: Option<(Instant, u32)>,
    /// Random bytes from which cookie keys derive.
    pub secret: [u8; 32],
}

impl Settings {
    pub const DEFAULT_UDP_SIZE: u16 = 1232;
    pub const DEFAULT_RRFRAG_TYPE: u16 = 65_400;
    pub const DEFAULT_HANDSHAKE_RATE: u32 = 5000;
    pub const DEFAULT_RATE_LIMIT: u32 = 200;

    pub fn new(transport: &'static Transport, memory: usize, secret: [u8; 32]) -> Self {
        Self {
            transport,
            max_udp_size: Self::DEFAULT_UDP_SIZE,
            window: NonZeroUsize::MAX,
            rrfrag_type: Self::DEFAULT_RRFRAG_TYPE,
            memory,
            max_exchanges: 16_384,
            handshake_rate: Self::DEFAULT_HANDSHAKE_RATE,
            whole_answers: false,
            recursion: false,
            guard: true,
            rate_limit: Self::DEFAULT_RATE_LIMIT,
            unix_time: None,
            secret,
        }
    }

    /// The room that each request must leave for a cookie.
    pub(crate) fn cookie_room(&self) -> usize {
        if self.guard { cookie::MAX_GROWTH } else { 0 }
    }

    /// The largest request, before its cookie is added.
    pub(crate) fn request_size(&self) -> usize {
        usize::from(self.udp_size()) - self.cookie_room()
    }

    /// The largest UDP payload to send or ask for.
    pub(crate) fn udp_size(&self) -> u16 {
        if self.transport.any_size {
            u16::MAX
        } else {
            self.max_udp_size
        }
    }
}

/// Whoever asked a sidecar, and is owed the answer.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Client {
    Udp(Path),
    /// A connection, by a number that the caller never reuses, and its peer.
    Tcp(usize, IpAddr),
}

impl Client {
    pub(crate) fn address(self) -> IpAddr {
        match self {
            Self::Udp(path) => path.peer.ip(),
            Self::Tcp(_, address) => address,
        }
    }
}

/// The two ends of a flow, as one of them sees it.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Path {
    pub local: SocketAddr,
    pub peer: SocketAddr,
}

impl Path {
    /// The flow as its other end sees it.
    pub fn reversed(self) -> Self {
        Self {
            local: self.peer,
            peer: self.local,
        }
    }

    /// The largest UDP payload that IP can carry here.
    pub(crate) fn datagram_limit(&self) -> usize {
        if self.peer.is_ipv4() { 65_507 } else { 65_527 }
    }
}

/// What a response did for its exchange.
pub(crate) enum Step {
    Ignored,
    /// It brought something new, and more is to come.
    Progress,
    Answer(Vec<u8>),
    /// Only an ordinary TCP connection can bring this answer.
    UseTcp,
}

/// The resolver's end of one exchange. Timers and the fallback to TCP are not its concern.
pub(crate) trait Requester {
    /// Sends the query; called again after a timeout, it sends whatever is still unanswered.
    fn transmit(&mut self, cx: &mut context::Context);

    /// Takes a response with the right ID from the right address.
    fn receive(&mut self, cx: &mut context::Context, response: &Message) -> Step;

    /// Judges a diverted segment of the exchange's embedded connection.
    fn divert(&mut self, _cx: &mut context::Context, _segment: &Segment) -> Verdict {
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

/// The server's end of all exchanges. Fetching and keeping answers is not its concern.
pub(crate) trait Responder {
    /// The ordinary query behind `request`: the same bytes for every request of one exchange.
    fn plain_query(&self, request: &Message) -> Vec<u8> {
        request.bytes.to_vec()
    }

    /// Responds to the request, given the name server's whole answer.
    fn respond(&mut self, cx: &mut server::Context, answer: &Message);

    /// Whether more requests are likely for an answer that `fits` one datagram, or does not.
    fn expects_requests(&self, _fits: bool) -> bool {
        false
    }

    /// Judges a diverted segment that the server's kernel is sending.
    fn divert(&mut self, _segment: &Segment, _actions: &mut VecDeque<server::Action>) -> Verdict {
        Verdict::Pass
    }

    /// The exchange whose answer is to be streamed at once on a connection just accepted.
    fn accepted(&mut self, _path: Path) -> Option<server::Key> {
        None
    }

    /// Drops expired and excess state, and says when to do so next.
    fn sweep(&mut self, _now: Instant, _counters: &mut Counters) -> Option<Instant> {
        None
    }

    fn reset(&mut self) {}

    /// The heap bytes that it owns.
    fn bytes(&self) -> usize {
        0
    }
}
