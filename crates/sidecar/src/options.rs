//! The command line.

use std::net::SocketAddr;
use std::num::{NonZeroU32, NonZeroUsize};
use std::ops::RangeInclusive;
use std::path::PathBuf;
use std::time::{Duration, Instant, UNIX_EPOCH};

use bytesize::ByteSize;
use clap::builder::{PossibleValuesParser, TypedValueParser};
use clap::error::ErrorKind;
use clap::{Args, CommandFactory, Parser, Subcommand, value_parser};
use pqdns_encrypted::handshake;
use pqdns_transports::pool;
use pqdns_transports::retries::Retries;
use pqdns_transports::transport::{Settings, Transport};

use crate::firewall::EMBEDDED_MARK;
use crate::stream_options::{Credentials, Encryption, SelfSigned};

/// The least cap leaves every table room for the largest message.
const MEMORY: RangeInclusive<ByteSize> = ByteSize::mib(2)..=ByteSize::gib(64);
/// From what every IPv4 host must accept to the most that Linux allows.
const TCP_MSS: RangeInclusive<i64> = 536..=32_767;
/// Record types that IANA sets aside for private use.
const PRIVATE_TYPES: RangeInclusive<i64> = 65_280..=65_534;

const MILLISECONDS: RangeInclusive<u64> = 0..=600_000;
const CLIENT_IDLE: Duration = Duration::from_secs(20);

/// Carries large DNS answers beside an unmodified resolver or name server.
#[derive(Parser)]
#[command(name = "pqdns-sidecar", version)]
#[expect(clippy::large_enum_variant, reason = "there is only ever one")]
pub enum Program {
    #[command(flatten)]
    Sidecar(Options),
    /// Print a self-signed certificate and its key, for a name server that speaks TLS itself
    Certificate(SelfSigned),
}

#[derive(Subcommand)]
pub enum Options {
    /// Run beside a resolver, and fetch whole answers for it
    Resolver(ResolverOptions),
    /// Run in front of a name server
    Server(ServerOptions),
}

#[derive(Args)]
pub struct Common {
    /// How an answer travels that does not fit one datagram
    #[arg(long, ignore_case = true, value_parser = transport_parser())]
    pub transport: &'static Transport,
    /// Where to take queries; may be repeated
    #[arg(long, required = true, value_name = "ADDR:PORT", value_parser = address)]
    pub listen: Vec<SocketAddr>,
    /// The largest UDP payload: 512 to 65535, or from 256 with ARRF
    #[arg(long, value_name = "BYTES", default_value_t = Settings::DEFAULT_UDP_SIZE)]
    max_udp_size: u16,
    /// The cap on all state and buffers
    #[arg(long, value_name = "SIZE", default_value = "64MiB", value_parser = memory)]
    memory: usize,
    /// The record type of ARRF's RRFRAG, from the private range 65280 to 65534
    #[arg(long, value_name = "TYPE", default_value_t = Settings::DEFAULT_RRFRAG_TYPE)]
    #[arg(value_parser = value_parser!(u16).range(PRIVATE_TYPES))]
    rrfrag_type: u16,
    /// Requests a second served to each /24 or /56 without a valid DNS cookie or TCP
    #[arg(long, value_name = "N", default_value_t = Settings::DEFAULT_RATE_LIMIT)]
    #[arg(value_parser = value_parser!(u32).range(1..), conflicts_with = "no_guard")]
    rate_limit: u32,
    /// For closed networks only: use no DNS cookies, and answer any source in full at any rate
    #[arg(long)]
    pub no_guard: bool,
    /// The NFQUEUE number that TurboDNS uses [default: 5301 for a resolver, 5302 for a server]
    #[arg(long, value_name = "NUMBER")]
    pub queue: Option<u16>,
    /// Take JSON commands on this Unix socket
    #[arg(long, value_name = "SOCKET")]
    pub control: Option<PathBuf>,
    /// Serve Prometheus metrics here, at /metrics
    #[arg(long, value_name = "ADDR:PORT", value_parser = address)]
    pub metrics: Option<SocketAddr>,
    #[command(flatten)]
    pub encryption: Encryption,
}

#[derive(Args)]
#[command(group = clap::ArgGroup::new("target").required(true))]
pub struct ResolverOptions {
    #[command(flatten)]
    pub common: Common,
    /// Take the queries that routing diverts here, and ask the server that each was meant for
    #[arg(long, group = "target")]
    pub transparent: bool,
    /// Take queries over UDP and TCP, and ask this server
    #[arg(long, group = "target", value_name = "ADDR:PORT", value_parser = address)]
    pub upstream: Option<SocketAddr>,
    /// The firewall mark of the sidecar's own sockets [default: 1 with --transparent, else none]
    #[arg(long)]
    mark: Option<u32>,
    /// Fragment requests in flight for one exchange
    #[arg(long, value_name = "N", default_value = "unlimited", value_parser = window)]
    pub window: NonZeroUsize,
    /// Use SigTag for the ladders that the resolver reports on this named pipe (PQDNS_VERDICTS)
    #[arg(long, value_name = "PIPE")]
    pub sigtag: Option<PathBuf>,
    /// For tcp-hint: the DNSSEC algorithms whose keys do not fit a datagram
    #[arg(
        long,
        value_name = "N,...",
        value_delimiter = ',',
        default_value = "18"
    )]
    pub large_algorithms: Vec<u8>,
    /// For tcp-hint: the algorithms of the root's trust anchor
    #[arg(long, value_name = "N,...", value_delimiter = ',')]
    pub root_algorithms: Vec<u8>,
    /// How long a stream to a new server may be silent before port 53 is asked too [default: --first-timeout]
    #[arg(long, value_name = "MS", value_parser = time)]
    first_contact: Option<Duration>,
    /// For dot and doq: write which questions were on which connection to this CSV file
    #[arg(long, value_name = "FILE")]
    pub journal: Option<PathBuf>,
    #[command(
        flatten,
        next_help_heading = "The resolver's own rules, with times in milliseconds"
    )]
    pub rules: Rules,
}

/// An option that may be `never`. Under this name clap does not take it for one that may be absent.
type OrNever<T> = Option<T>;

#[derive(Args)]
pub struct Rules {
    /// The timeout for a server that has not yet answered
    #[arg(long, value_name = "MS", value_parser = time, default_value = millis(Retries::DEFAULT.first_timeout))]
    first_timeout: Duration,
    /// The least that a timeout allows above the smoothed round trip
    #[arg(long, value_name = "MS", value_parser = time, default_value = millis(Retries::DEFAULT.margin))]
    timeout_margin: Duration,
    /// The shortest timeout
    #[arg(long, value_name = "MS", value_parser = time, default_value = millis(Retries::DEFAULT.min_timeout))]
    min_timeout: Duration,
    /// The longest timeout
    #[arg(long, value_name = "MS", value_parser = time, default_value = millis(Retries::DEFAULT.max_timeout))]
    max_timeout: Duration,
    /// Timeouts in a row before each further one doubles the timeout
    #[arg(long, value_name = "N", default_value_t = Retries::DEFAULT.steady_timeouts)]
    steady_timeouts: u32,
    /// Timeouts in a row after which TCP is tried, or never
    #[arg(long, value_name = "N", value_parser = or_never(count))]
    #[arg(default_value = shown(Retries::DEFAULT.tcp_after))]
    tcp_after: OrNever<NonZeroU32>,
    /// A server whose timeout exceeds this is asked over TCP, or never
    #[arg(long, value_name = "MS", value_parser = or_never(time))]
    #[arg(default_value = shown(Retries::DEFAULT.max_udp_timeout.map(millis)))]
    max_udp_timeout: OrNever<Duration>,
    /// How long a TCP handshake may take before datagrams resume, or never
    #[arg(long, value_name = "MS", value_parser = or_never(time))]
    #[arg(default_value = shown(Retries::DEFAULT.connect_timeout.map(millis)))]
    connect_timeout: OrNever<Duration>,
    /// When an exchange ends in SERVFAIL
    #[arg(long, value_name = "MS", value_parser = time, default_value = millis(Retries::DEFAULT.give_up))]
    give_up: Duration,
    /// How long an idle connection to a server is kept; with 0, each query has its own
    #[arg(long, value_name = "MS", value_parser = time, default_value = "0")]
    pool_idle: Duration,
    /// Connections kept, to all servers together
    #[arg(long, value_name = "N", default_value_t = 1000)]
    pool_size: usize,
}

#[derive(Args)]
pub struct ServerOptions {
    #[command(flatten)]
    pub common: Common,
    /// The name server, which is asked over TCP
    #[arg(long, value_name = "ADDR:PORT", value_parser = address)]
    pub upstream: SocketAddr,
    /// Never leave out optional additional records to make an answer fit one datagram
    #[arg(long)]
    pub whole_answers: bool,
    /// Leave out of signatures the Merkle tree ladders that a query's SigTag names
    #[arg(long)]
    pub sigtag: bool,
    /// Pass on the RD bit, although the name server takes every client for the sidecar's host
    #[arg(long)]
    pub allow_recursion: bool,
    /// The TCP segment size offered to clients; the default is Knot DNS's
    #[arg(long, value_name = "BYTES", default_value_t = 1220)]
    #[arg(value_parser = value_parser!(u32).range(TCP_MSS))]
    pub tcp_mss: u32,
    /// TurboDNS handshakes a second for one source address
    #[arg(long, value_name = "N", default_value_t = Settings::DEFAULT_HANDSHAKE_RATE)]
    #[arg(value_parser = value_parser!(u32).range(1..))]
    pub handshake_rate: u32,
    /// How long a client's connection may be idle
    #[arg(long, value_name = "MS", value_parser = time, default_value = millis(CLIENT_IDLE))]
    client_idle: Duration,
    #[command(flatten)]
    pub credentials: Credentials,
}

impl Program {
    /// Exits with status 2 on bad input.
    pub fn from_command_line() -> Self {
        let program = Self::parse();
        if let Self::Sidecar(options) = &program
            && let Err(problem) = options.check()
        {
            Self::command()
                .error(ErrorKind::ValueValidation, problem)
                .exit();
        }
        program
    }
}

impl Options {
    pub fn common(&self) -> &Common {
        match self {
            Self::Resolver(options) => &options.common,
            Self::Server(options) => &options.common,
        }
    }

    /// It outlasts the resolver's own idle time, so that the resolver closes first and never writes
    /// to a closing connection.
    pub fn client_idle(&self) -> Duration {
        match self {
            Self::Resolver(ResolverOptions { rules, .. }) => {
                CLIENT_IDLE.max(rules.pool_idle.max(rules.give_up) * 3 / 2)
            }
            Self::Server(options) => options.client_idle,
        }
    }

    fn check(&self) -> Result<(), String> {
        let Common {
            transport,
            listen,
            max_udp_size,
            ..
        } = self.common();
        if *max_udp_size < transport.min_udp_size {
            let (name, least) = (transport.name, transport.min_udp_size);
            return Err(format!(
                "--max-udp-size must be {least} to 65535 with {name}, not {max_udp_size}"
            ));
        }
        if let Some(index) =
            (1..listen.len()).find(|&index| listen[..index].contains(&listen[index]))
        {
            return Err(format!("--listen {} is given twice", listen[index]));
        }
        let upstream = match self {
            Self::Resolver(options) if options.mark() & EMBEDDED_MARK != 0 => {
                return Err(format!(
                    "--mark must not have the bit {EMBEDDED_MARK:#x}, which TurboDNS uses"
                ));
            }
            Self::Resolver(options) if options.transparent && options.mark() == 0 => {
                return Err("--transparent needs a --mark other than 0, or the sidecar would take its own connections".into());
            }
            Self::Resolver(options) => {
                options.rules.check()?;
                options.upstream
            }
            Self::Server(options) if options.client_idle.is_zero() => {
                return Err("--client-idle must be at least 1".into());
            }
            Self::Server(options) => Some(options.upstream),
        };
        let Some(upstream) = upstream else {
            return Ok(());
        };
        if upstream.ip().is_unspecified() {
            return Err(format!(
                "--upstream {upstream} is a wildcard: name the server's address"
            ));
        }
        let is_own = |own: &SocketAddr| {
            let covered = own.ip().is_unspecified() && own.is_ipv4() == upstream.is_ipv4();
            *own == upstream
                || covered && own.port() == upstream.port() && upstream.ip().is_loopback()
        };
        if listen.iter().any(is_own) {
            return Err(format!(
                "--upstream {upstream} is the sidecar's own --listen address"
            ));
        }
        match listen.iter().find(|address| address.ip().is_unspecified()) {
            Some(wildcard) if matches!(self, Self::Resolver(_)) => Err(format!(
                "{wildcard} is a wildcard, which would serve everyone who can reach this host: \
                 name each address"
            )),
            _ => Ok(()),
        }
    }
}

impl Common {
    /// Half of the memory is for the buffers of TCP connections.
    pub fn stream_memory(&self) -> usize {
        self.memory / 2
    }

    /// Tickets have a further sixteenth.
    pub fn handshake(&self) -> handshake::Settings {
        self.encryption.handshake(self.memory / 16)
    }

    pub fn settings(&self) -> Settings {
        let seconds = UNIX_EPOCH.elapsed().unwrap_or_default().as_secs();
        Settings {
            guard: !self.no_guard,
            rate_limit: self.rate_limit,
            unix_time: Some((Instant::now(), seconds as u32)),
            max_udp_size: self.max_udp_size,
            rrfrag_type: self.rrfrag_type,
            ..Settings::new(
                self.transport,
                self.memory - self.stream_memory(),
                rand::random(),
            )
        }
    }
}

impl ResolverOptions {
    pub fn mark(&self) -> u32 {
        self.mark.unwrap_or(self.transparent.into())
    }

    pub fn first_contact(&self) -> Duration {
        self.first_contact.unwrap_or(self.rules.first_timeout)
    }
}

impl Rules {
    pub fn retries(&self) -> Retries {
        Retries {
            first_timeout: self.first_timeout,
            margin: self.timeout_margin,
            min_timeout: self.min_timeout,
            max_timeout: self.max_timeout,
            steady_timeouts: self.steady_timeouts,
            tcp_after: self.tcp_after,
            max_udp_timeout: self.max_udp_timeout,
            connect_timeout: self.connect_timeout,
            give_up: self.give_up,
        }
    }

    /// A pool of at most `most` connections.
    pub fn pool(&self, most: usize) -> pool::Limits {
        let most = if self.pool_idle.is_zero() { 0 } else { most };
        pool::Limits {
            size: self.pool_size.min(most),
            idle: self.pool_idle,
        }
    }

    fn check(&self) -> Result<(), &'static str> {
        if !(self.min_timeout..=self.max_timeout).contains(&self.first_timeout) {
            Err("--first-timeout must be from --min-timeout to --max-timeout")
        } else if [self.first_timeout, self.timeout_margin, self.give_up].contains(&Duration::ZERO)
        {
            Err("--first-timeout, --timeout-margin and --give-up must be at least 1")
        } else {
            Ok(())
        }
    }
}

fn time(text: &str) -> Result<Duration, &'static str> {
    let count = text
        .trim()
        .parse()
        .ok()
        .filter(|count| MILLISECONDS.contains(count));
    count
        .map(Duration::from_millis)
        .ok_or("expected milliseconds, up to 600000")
}

fn count(text: &str) -> Result<NonZeroU32, &'static str> {
    text.trim().parse().map_err(|_| "expected a number from 1")
}

fn or_never<T>(
    parse: fn(&str) -> Result<T, &'static str>,
) -> impl Fn(&str) -> Result<Option<T>, String> + Clone {
    move |text| {
        let given = !text.trim().eq_ignore_ascii_case("never");
        given
            .then(|| parse(text))
            .transpose()
            .map_err(|expected| format!("{expected}, or never"))
    }
}

fn millis(time: Duration) -> &'static str {
    shown(Some(time.as_millis()))
}

/// A default, as it would be typed.
fn shown(value: Option<impl ToString>) -> &'static str {
    value.map_or("never", |value| value.to_string().leak())
}

fn transport_parser() -> impl TypedValueParser<Value = &'static Transport> {
    PossibleValuesParser::new(Transport::all().map(|transport| transport.name))
        .try_map(|name| Transport::named(&name).ok_or("unknown transport"))
}

fn address(text: &str) -> Result<SocketAddr, &'static str> {
    let address = text
        .trim()
        .parse::<SocketAddr>()
        .ok()
        .filter(|address| address.port() != 0);
    address.ok_or("expected an address and a port, such as 192.0.2.1:53 or [2001:db8::1]:53")
}

fn memory(text: &str) -> Result<usize, String> {
    let size = text
        .trim()
        .parse::<ByteSize>()
        .ok()
        .filter(|size| MEMORY.contains(size));
    size.and_then(|size| size.as_u64().try_into().ok())
        .ok_or_else(|| {
            format!(
                "expected a size from {} to {}, such as 64MiB",
                MEMORY.start(),
                MEMORY.end()
            )
        })
}

fn window(text: &str) -> Result<NonZeroUsize, &'static str> {
    if text.trim().eq_ignore_ascii_case("unlimited") {
        return Ok(NonZeroUsize::MAX);
    }
    text.trim()
        .parse()
        .map_err(|_| "expected a number from 1, or unlimited")
}
