//! Receiving with a deadline, and with the time at which the data reached this host.

use std::fs;
use std::io::{self, ErrorKind, IoSliceMut};
use std::mem::offset_of;
use std::net::{Ipv4Addr, Ipv6Addr, SocketAddr, TcpStream, UdpSocket};
use std::os::fd::{AsFd, AsRawFd};
use std::time::Duration;

use nix::errno::Errno;
use nix::poll::{PollFd, PollFlags, ppoll};
use nix::sys::socket::sockopt::{RcvBuf, ReceiveTimestampns};
use nix::sys::socket::{self, ControlMessageOwned, MsgFlags, SockaddrStorage};
use nix::sys::time::TimeSpec;
use pqdns_kernel::sockopt;

use crate::clock::{self, SECOND};

pub const MAX_DATAGRAM: usize = 65_535;
const LARGE_BUFFER: i32 = 4 << 20;
/// A kernel stamp older than this is put down to a step of the wall clock.
const MAX_STAMP_AGE: u64 = 10 * SECOND;

/// Who notes when a packet arrived.
#[derive(Clone, Copy, Default, PartialEq)]
pub enum Stamps {
    /// Right even if this process is not running at the time.
    #[default]
    Kernel,
    Process,
}

impl Stamps {
    /// The kernel stamps a packet before an NFQUEUE holds it, so beside one its stamps would leave
    /// out the emulated delay. Only the namespace's root can see that there is one.
    pub fn unless_queued(self) -> Self {
        let queued =
            fs::read("/proc/net/netfilter/nfnetlink_queue").is_ok_and(|queues| !queues.is_empty());
        if queued { Self::Process } else { self }
    }

    pub fn apply(self, socket: &impl AsFd) -> io::Result<()> {
        Ok(socket::setsockopt(
            socket,
            ReceiveTimestampns,
            &(self == Self::Kernel),
        )?)
    }
}

pub struct Received {
    pub length: usize,
    pub from: Option<SocketAddr>,
    pub at: u64,
}

/// A socket on a fresh port, of the IP version of `peer`.
pub fn udp_for(peer: SocketAddr, stamps: Stamps) -> io::Result<UdpSocket> {
    let socket = match peer {
        SocketAddr::V4(_) => UdpSocket::bind((Ipv4Addr::UNSPECIFIED, 0)),
        SocketAddr::V6(_) => UdpSocket::bind((Ipv6Addr::UNSPECIFIED, 0)),
    }?;
    stamps.apply(&socket)?;
    Ok(socket)
}

/// Asks for large buffers, and returns the size of the receive buffer that was granted.
pub fn enlarge(socket: &UdpSocket) -> io::Result<usize> {
    sockopt::set_send_buffer(socket, LARGE_BUFFER)?;
    sockopt::set_receive_buffer(socket, LARGE_BUFFER)?;
    Ok(socket::getsockopt(socket, RcvBuf)?)
}

/// Fails with `TimedOut` if there is nothing to read by `deadline`.
pub fn receive(socket: &impl AsFd, buffer: &mut [u8], deadline: u64) -> io::Result<Received> {
    loop {
        match try_receive(socket, buffer) {
            Err(Errno::EAGAIN) => {}
            received => return Ok(received?),
        }
        let wait = clock::until(deadline);
        if wait.is_zero() {
            return Err(ErrorKind::TimedOut.into());
        }
        let mut sockets = [PollFd::new(socket.as_fd(), PollFlags::POLLIN)];
        match ppoll(&mut sockets, Some(wait.into()), None) {
            Ok(_) | Err(Errno::EINTR) => {}
            Err(error) => return Err(error.into()),
        }
    }
}

/// Fails with `EAGAIN` if there is nothing to read.
pub fn try_receive(socket: &impl AsFd, buffer: &mut [u8]) -> nix::Result<Received> {
    let mut control = nix::cmsg_space!(TimeSpec);
    let mut slices = [IoSliceMut::new(buffer)];
    let (socket, flags) = (socket.as_fd().as_raw_fd(), MsgFlags::MSG_DONTWAIT);
    let message =
        socket::recvmsg::<SockaddrStorage>(socket, &mut slices, Some(&mut control), flags)?;
    let now = clock::now();
    let stamp = message.cmsgs()?.find_map(|control| match control {
        ControlMessageOwned::ScmTimestampns(wall) => {
            (Duration::from(wall).as_nanos() as u64).checked_add_signed(-clock::wall_offset())
        }
        _ => None,
    });
    let from = message.address.and_then(|address| {
        let v4 = address.as_sockaddr_in().map(|&address| address.into());
        v4.or(address.as_sockaddr_in6().map(|&address| address.into()))
    });
    let at = stamp
        .filter(|&stamp| stamp <= now && now - stamp < MAX_STAMP_AGE)
        .unwrap_or(now);
    Ok(Received {
        length: message.bytes,
        from,
        at,
    })
}

/// Whether every segment so far is known to have arrived in order.
pub fn arrived_in_order(stream: &TcpStream) -> bool {
    let out_of_order = offset_of!(libc::tcp_info, tcpi_rcv_ooopack) / 4;
    matches!(
        sockopt::word(stream, libc::IPPROTO_TCP, libc::TCP_INFO, out_of_order),
        Ok(0)
    )
}
