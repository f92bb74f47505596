//! Takes packets from the kernel through NFQUEUE, and gives it packets through raw sockets.

use std::collections::{BTreeSet, VecDeque};
use std::io;
use std::net::SocketAddr;
use std::os::fd::{AsFd, AsRawFd, RawFd};

use anyhow::{Context, Result};
use pqdns_kernel::nfqueue::{Inbox, Overrun, Queue};
use pqdns_transports::segment::{Segment, Verdict};
use socket2::{Domain, Socket, Type};

use crate::firewall::{self, Installed, Rule};

#[derive(Clone, Copy)]
pub struct PacketId(u32);

pub struct Diversion {
    /// Declared first, so that the rules go before the queue does.
    _rules: Installed,
    queue: Queue,
    inbox: Inbox,
    /// What is left of the latest batch.
    received: VecDeque<(PacketId, Vec<u8>)>,
    raw_v4: Socket,
    /// Absent on a kernel without IPv6.
    raw_v6: Option<Socket>,
}

impl Diversion {
    pub fn open(number: u16, mark: u32, rules: BTreeSet<Rule>) -> Result<Self> {
        let raw_v4 = raw_socket(Domain::IPV4, mark)
            .context("cannot open a raw socket, which needs CAP_NET_RAW")?;
        let queue = Queue::bind(number, Overrun::Pass).with_context(|| {
            format!("cannot take NFQUEUE {number}: it is in use (see --queue), or CAP_NET_ADMIN is missing")
        })?;
        Ok(Self {
            _rules: firewall::install(rules)?,
            queue,
            inbox: Inbox::default(),
            received: VecDeque::new(),
            raw_v4,
            raw_v6: raw_socket(Domain::IPV6, mark).ok(),
        })
    }

    /// The next packet that waits for a verdict. The verdicts on a batch leave once it is used up.
    pub fn receive(&mut self) -> io::Result<Option<(PacketId, Vec<u8>)>> {
        while self.received.is_empty() {
            self.queue.send()?;
            if self.queue.read(&mut self.inbox)? == 0 {
                break;
            }
            let packets = self.queue.packets(&self.inbox).into_iter();
            self.received
                .extend(packets.map(|packet| (PacketId(packet.id), packet.data.to_vec())));
        }
        Ok(self.received.pop_front())
    }

    pub fn judge(&mut self, packet: PacketId, verdict: Verdict) {
        self.queue.verdict(packet.0, verdict == Verdict::Pass);
    }

    /// Sends a whole IP packet to one of this host's addresses, which it reaches over loopback.
    pub fn inject(&self, packet: &[u8]) -> io::Result<()> {
        let to = Segment::parse(packet)
            .ok_or(io::ErrorKind::InvalidData)?
            .destination
            .ip();
        let socket = if to.is_ipv4() {
            Some(&self.raw_v4)
        } else {
            self.raw_v6.as_ref()
        };
        socket
            .ok_or(io::ErrorKind::Unsupported)?
            .send_to(packet, &SocketAddr::new(to, 0).into())?;
        Ok(())
    }
}

impl AsRawFd for Diversion {
    fn as_raw_fd(&self) -> RawFd {
        self.queue.as_fd().as_raw_fd()
    }
}

/// `IPPROTO_RAW` means that packets bring their own IP header, and that nothing is received.
fn raw_socket(domain: Domain, mark: u32) -> io::Result<Socket> {
    let socket = Socket::new(
        domain,
        Type::RAW.nonblocking(),
        Some(libc::IPPROTO_RAW.into()),
    )?;
    socket.set_mark(mark)?;
    Ok(socket)
}
