//! The table of transports, a sidecar's settings, and the parties to an exchange.

use std::net::{IpAddr, SocketAddr};
use std::num::NonZeroUsize;
use std::sync::LazyLock;
use std::time::Instant;

use serde::Deserialize;

use crate::cookie;
use crate::message::CLASSIC_UDP_SIZE;
use crate::retries::Retries;

/// The rows of `transports.toml` whose queries start as datagrams. That file explains the fields.
pub static TRANSPORTS: LazyLock<Vec<Transport>> = LazyLock::new(|| rows(false));
/// Those whose queries start on a stream.
pub static STREAMS: LazyLock<Vec<Transport>> = LazyLock::new(|| rows(true));

fn rows(streams: bool) -> Vec<Transport> {
    let rows: toml::Table = include_str!("../../../testbed/pqdns/transports.toml")
        .parse()
        .expect("transports.toml is TOML");
    rows.into_iter()
        .filter(|(_, row)| row.get("protocol").is_some() && row.get("stream").is_some() == streams)
        .map(|(name, row)| Transport {
            name: name.leak(),
            ..row.try_into().expect("transports.toml has whole rows")
        })
        .collect()
}

/// Truncation and TCP as the resolver would have them, where sidecars are there only for SigTag.
pub static NATIVE: Transport = Transport {
    name: "native",
    protocol: Protocol::Plain,
    stream: None,
    sequential: false,
    fresh_connections: false,
    any_size: false,
    diverts_tcp: false,
    follows_ds: false,
    min_udp_size: CLASSIC_UDP_SIZE as u16,
};

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Transport {
    #[serde(skip)]
    pub name: &'static str,
    pub protocol: Protocol,
    pub stream: Option<Stream>,
    #[serde(default)]
    pub sequential: bool,
    #[serde(default)]
    pub fresh_connections: bool,
    #[serde(default)]
    pub any_size: bool,
    #[serde(default)]
    pub diverts_tcp: bool,
    #[serde(default)]
    pub follows_ds: bool,
    #[serde(default = "classic_udp_size")]
    pub min_udp_size: u16,
}

#[derive(Clone, Copy, PartialEq, Eq, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Protocol {
    Plain,
    Arrf,
    Qbf,
    TurboDns,
}

#[derive(Clone, Copy, PartialEq, Eq, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum Stream {
    Tcp,
    FastOpen,
    Tls,
    Quic,
}

fn classic_udp_size() -> u16 {
    CLASSIC_UDP_SIZE as u16
}

impl Transport {
    pub fn all() -> impl Iterator<Item = &'static Self> {
        TRANSPORTS.iter().chain(STREAMS.iter()).chain([&NATIVE])
    }

    pub fn is_encrypted(&self) -> bool {
        matches!(self.stream, Some(Stream::Tls | Stream::Quic))
    }

    pub fn named(name: &str) -> Option<&'static Self> {
        Self::all().find(|transport| transport.name.eq_ignore_ascii_case(name))
    }
}

#[derive(Clone, Copy)]
pub struct Settings {
    pub transport: &'static Transport,
    pub max_udp_size: u16,
    /// Fragment requests in flight for one exchange.
    pub window: NonZeroUsize,
    pub retries: Retries,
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
    /// Whether the resolver names the ladders that it holds, or the server leaves those out.
    pub sigtag: bool,
    /// For `tcp-hint`: the DNSSEC algorithms whose keys do not fit a datagram.
    pub large_algorithms: &'static [u8],
    /// Those of the trust anchor, which stands for the root's DS.
    pub root_algorithms: &'static [u8],
    /// Whether DNS cookies are sent and checked, and unproved sources limited.
    pub guard: bool,
    /// Whether only this host's own datagrams reach the sidecar, so that none is forged.
    pub local_clients: bool,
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
            retries: Retries::DEFAULT,
            rrfrag_type: Self::DEFAULT_RRFRAG_TYPE,
            memory,
            max_exchanges: 16_384,
            handshake_rate: Self::DEFAULT_HANDSHAKE_RATE,
            whole_answers: false,
            recursion: false,
            sigtag: false,
            large_algorithms: &[],
            root_algorithms: &[],
            guard: true,
            local_clients: false,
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
    /// A connection or a QUIC stream, by a number that the caller never reuses, and its peer.
    Tcp(usize, IpAddr),
}

impl Client {
    pub(crate) fn is_tcp(self) -> bool {
        matches!(self, Self::Tcp(..))
    }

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
