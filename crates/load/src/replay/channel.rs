//! A client's UDP socket or TCP connection, neither of which ever blocks.

use std::io::{self, ErrorKind, Write};
use std::net::{SocketAddr, TcpStream, UdpSocket};
use std::os::fd::{AsFd, BorrowedFd};
use std::time::Duration;

use nix::errno::Errno;
use pqdns_kernel::sockopt;
use socket2::{Domain, Socket, Type};

use crate::clock;
use crate::message::Query;
use crate::socket::{self, Inbox, Stamps};

/// So that one busy socket cannot hold up the schedule.
const READS_AT_ONCE: usize = 128;

pub enum Channel {
    Udp {
        socket: UdpSocket,
        /// How many of the replies that it had no room for have been put down to a query.
        drops: u32,
    },
    Tcp {
        stream: TcpStream,
        unsent: Vec<u8>,
        unread: Vec<u8>,
        /// Why a write failed. It waits until the replies that came before have been read.
        broken: Option<io::Error>,
    },
}

impl Channel {
    /// With its local port.
    pub fn udp(server: SocketAddr, stamps: Stamps) -> io::Result<(Self, u16)> {
        let socket = socket::udp_for(server, stamps)?;
        socket::enlarge(&socket)?;
        socket.set_nonblocking(true)?;
        socket.connect(server)?;
        let port = socket.local_addr()?.port();
        Ok((Self::Udp { socket, drops: 0 }, port))
    }

    /// With its local port. It is still connecting.
    pub fn tcp(server: SocketAddr, stamps: Stamps) -> io::Result<(Self, u16)> {
        let socket = Socket::new(
            Domain::for_address(server),
            Type::STREAM.nonblocking(),
            None,
        )?;
        socket.set_tcp_nodelay(true)?;
        // All the clients share one address, whose ports would run out in TIME-WAIT.
        socket.set_linger(Some(Duration::ZERO))?;
        stamps.apply(&socket)?;
        match socket.connect(&server.into()) {
            Err(error) if error.raw_os_error() != Some(libc::EINPROGRESS) => return Err(error),
            _ => {}
        }
        let stream = TcpStream::from(socket);
        let port = stream.local_addr()?.port();
        Ok((
            Self::Tcp {
                stream,
                unsent: Vec::new(),
                unread: Vec::new(),
                broken: None,
            },
            port,
        ))
    }

    pub fn is_tcp(&self) -> bool {
        matches!(self, Self::Tcp { .. })
    }

    pub fn send(&mut self, query: &Query) -> io::Result<()> {
        match self {
            // The first failure may only report an ICMP error about an earlier datagram.
            Self::Udp { socket, .. } => socket
                .send(query.as_slice())
                .or_else(|_| socket.send(query.as_slice()))
                .map(drop),
            Self::Tcp { unsent, .. } => {
                unsent.extend(query.framed());
                self.flush();
                Ok(())
            }
        }
    }

    pub fn flush(&mut self) {
        if let Self::Tcp {
            stream,
            unsent,
            broken,
            ..
        } = self
            && !unsent.is_empty()
        {
            match stream.write(unsent) {
                Ok(written) => drop(unsent.drain(..written)),
                Err(error) if error.kind() == ErrorKind::WouldBlock => {}
                Err(error) => drop(broken.get_or_insert(error)),
            }
        }
    }

    pub fn has_unsent(&self) -> bool {
        matches!(self, Self::Tcp { unsent, .. } if !unsent.is_empty())
    }

    /// Hands over each whole message with the time of its arrival. An error ends a connection.
    pub fn receive(
        &mut self,
        inbox: &mut Inbox,
        mut take: impl FnMut(&[u8], u64),
    ) -> io::Result<()> {
        let Self::Tcp {
            stream,
            unread,
            broken,
            ..
        } = self
        else {
            for _ in 0..READS_AT_ONCE / Inbox::DATAGRAMS {
                match inbox.receive(self, &mut take) {
                    Ok(..Inbox::DATAGRAMS) | Err(Errno::EAGAIN) => break,
                    // An ICMP error does not say which query it is about, so that one times out.
                    Ok(_) | Err(_) => {}
                }
            }
            return Ok(());
        };
        let buffer = inbox.buffer();
        for _ in 0..READS_AT_ONCE {
            let received = match socket::try_receive(stream, buffer) {
                Err(Errno::EAGAIN) => break,
                received => received?,
            };
            if received.length == 0 {
                return Err(broken.take().unwrap_or(ErrorKind::UnexpectedEof.into()));
            }
            // The stamp is the last segment's, which may have waited for an earlier one.
            let now = clock::now();
            let at = if socket::arrived_in_order(stream) {
                received.at
            } else {
                now
            };
            unread.extend(&buffer[..received.length]);
            unframe(unread, |message| take(message, at));
        }
        Ok(())
    }

    /// Whether the socket has dropped a reply, counting each such reply once.
    pub fn claim_drop(&mut self) -> bool {
        let Self::Udp { socket, drops } = self else {
            return false;
        };
        let dropped = sockopt::drops(socket).is_ok_and(|total| total > *drops);
        *drops += u32::from(dropped);
        dropped
    }
}

impl AsFd for Channel {
    fn as_fd(&self) -> BorrowedFd<'_> {
        match self {
            Self::Udp { socket, .. } => socket.as_fd(),
            Self::Tcp { stream, .. } => stream.as_fd(),
        }
    }
}

/// Takes the whole messages off the front of `unread`.
fn unframe(unread: &mut Vec<u8>, mut take: impl FnMut(&[u8])) {
    let mut rest = &unread[..];
    while let Some((&length, after)) = rest.split_first_chunk()
        && let Some((message, after)) = after.split_at_checked(u16::from_be_bytes(length).into())
    {
        take(message);
        rest = after;
    }
    unread.drain(..unread.len() - rest.len());
}

#[cfg(test)]
mod tests {
    use proptest::collection::vec;
    use proptest::prelude::*;

    use super::*;

    proptest! {
        #![proptest_config(crate::seeded())]

        #[test]
        fn messages_come_out_whole_however_the_stream_is_cut(
            messages in vec(vec(any::<u8>(), 0..300), 0..6),
            size in 1..400usize,
        ) {
            let frame = |m: &Vec<u8>| [&(m.len() as u16).to_be_bytes(), &m[..]].concat();
            let stream: Vec<u8> = messages.iter().flat_map(frame).collect();
            let (mut unread, mut taken) = (Vec::new(), Vec::new());
            for piece in stream.chunks(size) {
                unread.extend(piece);
                unframe(&mut unread, |message| taken.push(message.to_vec()));
            }
            prop_assert_eq!((taken, unread), (messages, vec![]));
        }
    }
}
