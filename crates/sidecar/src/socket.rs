//! Opens sockets with the options that the measurements depend on.

use std::io;
use std::net::{IpAddr, Ipv4Addr, Ipv6Addr, SocketAddr};
use std::time::Duration;

use anyhow::{Context, Result, ensure};
use libc::c_int;
use mio::net::{TcpListener, TcpStream, UdpSocket};
use pqdns_kernel::{datagram, sockopt};
use socket2::{Domain, Socket, Type};

/// Room for a burst of requests or fragments.
const BUFFER: c_int = 4 << 20;
/// The kernel caps this at `net.core.somaxconn`.
const BACKLOG: c_int = 65_535;
/// A connection whose data stays unacknowledged this long is dead.
const DEAD_AFTER: Duration = Duration::from_secs(10);
/// The kernel's own five would send a forged SYN's address over six times its bytes. A real client
/// repeats its SYN, which draws another SYN-ACK.
const SYN_ACK_RETRIES: c_int = 1;
/// Descriptors set aside for listeners, control connections and the like.
const RESERVED_DESCRIPTORS: u64 = 64;
const MAX_DESCRIPTORS: u64 = 65_536;

/// Raises the descriptor limit, and says how many sockets may be open for exchanges and clients.
pub fn budget() -> Result<usize> {
    let limit = rlimit::increase_nofile_limit(MAX_DESCRIPTORS)
        .context("cannot read the descriptor limit")?;
    let least = 2 * RESERVED_DESCRIPTORS;
    ensure!(
        limit >= least,
        "the limit on open files is {limit}; at least {least} are needed (ulimit -n)"
    );
    Ok((limit.min(MAX_DESCRIPTORS) - RESERVED_DESCRIPTORS) as usize)
}

/// Whom a listener is for.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Clients {
    /// The resolver beside the sidecar.
    Neighbour,
    /// The same, by what it addresses to other hosts.
    Diverted,
    /// Resolvers across the network. The segment size sets how much the initial window holds.
    Remote { mss: u32, fast_open: bool },
}

pub fn listen_tcp(address: SocketAddr, clients: Clients, guard: bool) -> io::Result<TcpListener> {
    let socket = tcp(address, 0)?;
    socket.set_reuse_address(true)?;
    if address.is_ipv6() {
        socket.set_only_v6(true)?;
    }
    match clients {
        Clients::Neighbour => {}
        Clients::Diverted => take_diverted(&socket, address)?,
        Clients::Remote { mss, fast_open } => {
            socket.set_tcp_mss(mss)?;
            if fast_open {
                sockopt::set(&socket, libc::SOL_TCP, libc::TCP_FASTOPEN, BACKLOG)?;
            }
        }
    }
    if guard {
        sockopt::set(&socket, libc::SOL_TCP, libc::TCP_SYNCNT, SYN_ACK_RETRIES)?;
    }
    socket.bind(&address.into())?;
    socket.listen(BACKLOG)?;
    Ok(TcpListener::from_std(socket.into()))
}

pub fn listen_udp(address: SocketAddr, clients: Clients) -> io::Result<UdpSocket> {
    let socket = udp(address, 0)?;
    sockopt::set_send_buffer(&socket, BUFFER)?;
    if address.is_ipv6() {
        socket.set_only_v6(true)?;
    }
    if clients == Clients::Diverted {
        if address.ip().is_unspecified() {
            require_no_wildcard(address)?;
        }
        take_diverted(&socket, address)?;
    }
    socket.bind(&address.into())?;
    datagram::report_destinations(&socket, address.is_ipv6())?;
    Ok(UdpSocket::from_std(socket.into()))
}

/// A wildcard shares its port with the resolver's own addresses, which the kernel prefers.
fn take_diverted(socket: &Socket, address: SocketAddr) -> io::Result<()> {
    if address.ip().is_unspecified() {
        socket.set_reuse_address(true)?;
        socket.set_reuse_port(true)?;
    }
    match address {
        SocketAddr::V4(_) => sockopt::set(socket, libc::SOL_IP, libc::IP_TRANSPARENT, 1),
        SocketAddr::V6(_) => sockopt::set(socket, libc::SOL_IPV6, libc::IPV6_TRANSPARENT, 1),
    }
}

/// Two wildcards on a shared port would each get half the queries. Only a wildcard can keep a
/// socket from an address that no host has.
fn require_no_wildcard(mut address: SocketAddr) -> io::Result<()> {
    address.set_ip(match address {
        SocketAddr::V4(_) => IpAddr::V4(Ipv4Addr::new(240, 0, 0, 1)),
        SocketAddr::V6(_) => IpAddr::V6(Ipv6Addr::new(0x100, 0, 0, 0, 0, 0, 0, 1)),
    });
    let socket = open(address, Type::DGRAM, 0)?;
    take_diverted(&socket, address)?;
    socket.bind(&address.into())
}

/// Makes outgoing sockets. One of each kind in use is kept ready, with its options set but no port
/// and no peer, so that a query need not wait for that.
#[derive(Default)]
pub struct Dialler {
    spares: Vec<Spare>,
}

struct Spare {
    kind: Type,
    /// Any address of its family.
    like: SocketAddr,
    mark: u32,
    socket: Option<Socket>,
}

impl Spare {
    fn make(&self) -> io::Result<Socket> {
        let make = if self.kind == Type::STREAM { tcp } else { udp };
        make(self.like, self.mark)
    }
}

impl Dialler {
    /// With `fast_open`, a kernel that has the server's cookie holds the SYN for the first write.
    pub fn connect_tcp(
        &mut self,
        address: SocketAddr,
        mark: u32,
        fast_open: bool,
    ) -> io::Result<TcpStream> {
        let socket = self.take(Type::STREAM, address, mark)?;
        if fast_open {
            sockopt::set(&socket, libc::SOL_TCP, libc::TCP_FASTOPEN_CONNECT, 1)?;
        }
        match socket.connect(&address.into()) {
            Err(error) if error.raw_os_error() != Some(libc::EINPROGRESS) => Err(error),
            _ => Ok(TcpStream::from_std(socket.into())),
        }
    }

    /// A socket on a port that the kernel picks at random, which hears from `address` only.
    pub fn connect_udp(&mut self, address: SocketAddr, mark: u32) -> io::Result<UdpSocket> {
        let socket = self.take(Type::DGRAM, address, mark)?;
        socket.connect(&address.into())?;
        Ok(UdpSocket::from_std(socket.into()))
    }

    /// For an idle moment. A failure here comes up again, and is counted, when a socket is needed.
    pub fn refill(&mut self) {
        for spare in self.spares.iter_mut().filter(|s| s.socket.is_none()) {
            spare.socket = spare.make().ok();
        }
    }

    fn take(&mut self, kind: Type, like: SocketAddr, mark: u32) -> io::Result<Socket> {
        let wanted = (kind, like.is_ipv6(), mark);
        let known = |spare: &Spare| (spare.kind, spare.like.is_ipv6(), spare.mark) == wanted;
        let index = self.spares.iter().position(known).unwrap_or_else(|| {
            self.spares.push(Spare {
                kind,
                like,
                mark,
                socket: None,
            });
            self.spares.len() - 1
        });
        let spare = &mut self.spares[index];
        spare.socket.take().map_or_else(|| spare.make(), Ok)
    }
}

/// Accepted connections inherit these options from their listener.
fn tcp(address: SocketAddr, mark: u32) -> io::Result<Socket> {
    let socket = open(address, Type::STREAM, mark)?;
    socket.set_tcp_nodelay(true)?;
    socket.set_tcp_user_timeout(Some(DEAD_AFTER))?;
    Ok(socket)
}

fn udp(address: SocketAddr, mark: u32) -> io::Result<Socket> {
    let socket = open(address, Type::DGRAM, mark)?;
    sockopt::set_receive_buffer(&socket, BUFFER)?;
    // Fragment at the interface's MTU, never set DF, and ignore ICMP's claims about the path.
    match address {
        SocketAddr::V4(_) => sockopt::set(
            &socket,
            libc::SOL_IP,
            libc::IP_MTU_DISCOVER,
            libc::IP_PMTUDISC_OMIT,
        )?,
        SocketAddr::V6(_) => sockopt::set(
            &socket,
            libc::SOL_IPV6,
            libc::IPV6_MTU_DISCOVER,
            libc::IPV6_PMTUDISC_OMIT,
        )?,
    }
    Ok(socket)
}

fn open(address: SocketAddr, kind: Type, mark: u32) -> io::Result<Socket> {
    let socket = Socket::new(Domain::for_address(address), kind.nonblocking(), None)?;
    if mark != 0 {
        socket.set_mark(mark)?;
    }
    Ok(socket)
}

/// Fails now, and not at the first query, if the process may not mark its sockets.
pub fn check_mark(address: SocketAddr, mark: u32) -> io::Result<()> {
    open(address, Type::DGRAM, mark).map(drop)
}

/// The kernel would otherwise fall back to ordinary handshakes without a word.
pub fn require_fast_open(server: bool) -> Result<()> {
    let setting = std::fs::read_to_string("/proc/sys/net/ipv4/tcp_fastopen")?;
    let bit = 1 << u8::from(server);
    ensure!(
        setting.trim().parse::<u32>()? & bit != 0,
        "Fast Open needs the bit {bit} of the sysctl net.ipv4.tcp_fastopen"
    );
    Ok(())
}
