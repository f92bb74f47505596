//! Receiving with a deadline, and with the time at which the data reached this host.

use std::array;
use std::fs;
use std::io::{self, ErrorKind, IoSliceMut};
use std::mem::offset_of;
use std::net::{Ipv4Addr, Ipv6Addr, SocketAddr, TcpStream, UdpSocket};
use std::os::fd::{AsFd, AsRawFd};
use std::time::Duration;

use nix::errno::Errno;
use nix::poll::{PollFd, PollFlags, ppoll};
use nix::sys::socket::sockopt::{RcvBuf, ReceiveTimestampns};
use nix::sys::socket::{
    self, ControlMessageOwned, MsgFlags, MultiHeaders, RecvMsg, SockaddrStorage,
};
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
    let from = message.address.and_then(|address| {
        let v4 = address.as_sockaddr_in().map(|&address| address.into());
        v4.or(address.as_sockaddr_in6().map(|&address| address.into()))
    });
    Ok(Received {
        length: message.bytes,
        from,
        at: arrival(&message, clock::now(), clock::wall_offset())?,
    })
}

fn arrival<S>(message: &RecvMsg<S>, now: u64, wall_offset: i64) -> nix::Result<u64> {
    let stamp = message.cmsgs()?.find_map(|control| match control {
        ControlMessageOwned::ScmTimestampns(wall) => {
            (Duration::from(wall).as_nanos() as u64).checked_add_signed(-wall_offset)
        }
        _ => None,
    });
    let plausible = |&stamp: &u64| stamp <= now && now - stamp < MAX_STAMP_AGE;
    Ok(stamp.filter(plausible).unwrap_or(now))
}

/// Room to read many datagrams in one call, from sockets that all have the same `Stamps`: nix
/// keeps the length of a header's control data from one call to the next.
pub struct Inbox {
    headers: MultiHeaders<()>,
    buffers: Vec<u8>,
}

impl Default for Inbox {
    fn default() -> Self {
        Self {
            headers: MultiHeaders::preallocate(Self::DATAGRAMS, Some(nix::cmsg_space!(TimeSpec))),
            buffers: vec![0; Self::DATAGRAMS * MAX_DATAGRAM],
        }
    }
}

impl Inbox {
    pub const DATAGRAMS: usize = 32;

    pub fn buffer(&mut self) -> &mut [u8] {
        &mut self.buffers[..MAX_DATAGRAM]
    }

    /// Hands over each datagram with the time of its arrival, and says how many there were.
    pub fn receive(
        &mut self,
        socket: &impl AsFd,
        mut take: impl FnMut(&[u8], u64),
    ) -> nix::Result<usize> {
        let (buffers, _) = self.buffers.as_chunks_mut::<MAX_DATAGRAM>();
        let mut buffers = buffers.iter_mut();
        let mut slices: [_; Self::DATAGRAMS] =
            array::from_fn(|_| [IoSliceMut::new(buffers.next().expect("there is one each"))]);
        let (socket, flags) = (socket.as_fd().as_raw_fd(), MsgFlags::MSG_DONTWAIT);
        let messages = socket::recvmmsg(socket, &mut self.headers, &mut slices, flags, None)?;
        let (now, wall_offset, mut count) = (clock::now(), clock::wall_offset(), 0);
        for message in messages {
            let at = arrival(&message, now, wall_offset)?;
            take(message.iovs().next().unwrap_or_default(), at);
            count += 1;
        }
        Ok(count)
    }
}

/// Whether every segment so far is known to have arrived in order.
pub fn arrived_in_order(stream: &TcpStream) -> bool {
    let out_of_order = offset_of!(libc::tcp_info, tcpi_rcv_ooopack) / 4;
    matches!(
        sockopt::word(stream, libc::IPPROTO_TCP, libc::TCP_INFO, out_of_order),
        Ok(0)
    )
}
