//! The kernel's NFQUEUE over netlink. The `nfq` crate hides its descriptor from an event loop, and
//! would spend a system call on each packet and another on each verdict; this batches both.

use std::io::{self, IoSliceMut};
use std::iter;
use std::os::fd::{AsFd, AsRawFd, BorrowedFd, OwnedFd};

use nix::errno::Errno;
use nix::sys::socket::{
    self, AddressFamily, MsgFlags, MultiHeaders, SockFlag, SockProtocol, SockType,
};

use crate::sockopt;

/// Packets read, or verdicts sent, in one system call.
pub const BATCH: usize = 32;
/// The largest packet and its attributes.
const MESSAGE_BYTES: usize = 68 << 10;
/// Holds packets while this process is not running.
const RECEIVE_BUFFER: i32 = 32 << 20;

const NETLINK_HEADER: usize = 16;
const NETFILTER_HEADER: usize = 4;
const PACKET_MESSAGE: u16 = message_type(libc::NFQNL_MSG_PACKET);

const fn message_type(kind: i32) -> u16 {
    (libc::NFNL_SUBSYS_QUEUE << 8 | kind) as u16
}

/// What the kernel does with a packet that finds the socket full.
#[derive(Clone, Copy)]
pub enum Overrun {
    Drop,
    Pass,
}

#[derive(Debug, PartialEq)]
pub struct Queued<'a> {
    pub id: u32,
    pub data: &'a [u8],
    pub bytes: u32,
    /// When the interface received it, in wall-clock nanoseconds. The kernel gives none for a
    /// packet whose stamp still holds a departure time, as paced TCP's from this machine may.
    pub stamp: Option<u64>,
}

#[derive(Debug, PartialEq)]
enum Message<'a> {
    Packet(Queued<'a>),
    /// The outcome of a request: 0, or an error number.
    Status(i32),
}

/// Where a batch of messages is read to.
pub struct Inbox {
    buffer: Vec<u8>,
    lengths: Vec<usize>,
}

impl Default for Inbox {
    fn default() -> Self {
        Self {
            buffer: vec![0; BATCH * MESSAGE_BYTES],
            lengths: Vec::new(),
        }
    }
}

impl Inbox {
    fn messages(&self) -> impl Iterator<Item = Message<'_>> {
        let slots = self.buffer.chunks(MESSAGE_BYTES).zip(&self.lengths);
        slots.filter_map(|(slot, &length)| parse(&slot[..length]))
    }
}

pub struct Queue {
    socket: OwnedFd,
    number: u16,
    outbox: Vec<u8>,
    last_id: u32,
    missing_ids: u64,
    refused_verdicts: u64,
}

impl Queue {
    pub fn bind(number: u16, overrun: Overrun) -> io::Result<Self> {
        let socket = socket::socket(
            AddressFamily::Netlink,
            SockType::Raw,
            SockFlag::SOCK_CLOEXEC,
            SockProtocol::NetlinkNetFilter,
        )?;
        sockopt::set_receive_buffer(&socket, RECEIVE_BUFFER)?;
        // An overrun is no error: `drops` counts what it lost.
        sockopt::set(&socket, libc::SOL_NETLINK, libc::NETLINK_NO_ENOBUFS, 1)?;
        let mut queue = Self {
            socket,
            number,
            outbox: Vec::new(),
            last_id: 0,
            missing_ids: 0,
            refused_verdicts: 0,
        };

        let flags = match overrun {
            Overrun::Drop => 0,
            Overrun::Pass => libc::NFQA_CFG_F_FAIL_OPEN,
        };
        // With no other flag, GSO packets are segmented.
        // The kernel's own cap is lifted because packets dropped there leave no gap in the ids.
        let attributes: [(i32, &[u8]); 5] = [
            (
                libc::NFQA_CFG_CMD,
                &[libc::NFQNL_CFG_CMD_BIND as u8, 0, 0, 0],
            ),
            (
                libc::NFQA_CFG_PARAMS,
                &[0, 0, 0xff, 0xff, libc::NFQNL_COPY_PACKET as u8],
            ),
            (libc::NFQA_CFG_QUEUE_MAXLEN, &i32::MAX.to_be_bytes()),
            (libc::NFQA_CFG_MASK, &flags.to_be_bytes()),
            (libc::NFQA_CFG_FLAGS, &flags.to_be_bytes()),
        ];
        encode(
            &mut queue.outbox,
            libc::NFQNL_MSG_CONFIG,
            number,
            &attributes,
        );
        queue.send()?;

        // The request was handled within that call, and only a refusal is answered.
        let mut reply = [0; 256];
        let flags = MsgFlags::MSG_PEEK | MsgFlags::MSG_DONTWAIT;
        let length = socket::recv(queue.socket.as_raw_fd(), &mut reply, flags).unwrap_or(0);
        match parse(&reply[..length]) {
            Some(Message::Status(error)) => Err(io::Error::from_raw_os_error(error)),
            _ => Ok(queue),
        }
    }

    /// Reads up to a batch without waiting, and returns the number of messages.
    pub fn read(&mut self, inbox: &mut Inbox) -> io::Result<usize> {
        let mut headers = MultiHeaders::<()>::preallocate(BATCH, None);
        let slots = inbox.buffer.chunks_mut(MESSAGE_BYTES);
        let mut slots: Vec<_> = slots.map(|slot| [IoSliceMut::new(slot)]).collect();
        inbox.lengths.clear();
        let socket = self.socket.as_raw_fd();
        match socket::recvmmsg(
            socket,
            &mut headers,
            &mut slots,
            MsgFlags::MSG_DONTWAIT,
            None,
        ) {
            Ok(messages) => inbox.lengths.extend(messages.map(|message| message.bytes)),
            Err(Errno::EAGAIN) => {}
            Err(error) => return Err(error.into()),
        }
        Ok(inbox.lengths.len())
    }

    /// The packets that `read` left in `inbox`. Call it once a read: it also counts losses.
    pub fn packets<'a>(&mut self, inbox: &'a Inbox) -> Vec<Queued<'a>> {
        let mut packets = Vec::with_capacity(inbox.lengths.len());
        for message in inbox.messages() {
            match message {
                Message::Packet(packet) => {
                    self.missing_ids +=
                        u64::from(packet.id.wrapping_sub(self.last_id).wrapping_sub(1));
                    self.last_id = packet.id;
                    packets.push(packet);
                }
                // The kernel discards held packets when their interface or a netfilter hook goes.
                Message::Status(_) => self.refused_verdicts += 1,
            }
        }
        packets
    }

    /// Takes effect at the next `send`.
    pub fn verdict(&mut self, id: u32, accept: bool) {
        let verdict = if accept {
            libc::NF_ACCEPT
        } else {
            libc::NF_DROP
        };
        let header = [verdict.to_be_bytes(), id.to_be_bytes()];
        let attributes = [(libc::NFQA_VERDICT_HDR, header.as_flattened())];
        encode(
            &mut self.outbox,
            libc::NFQNL_MSG_VERDICT,
            self.number,
            &attributes,
        );
    }

    /// Takes effect at the next `send`, and replaces the packet's firewall mark.
    pub fn accept_marked(&mut self, id: u32, mark: u32) {
        let header = [libc::NF_ACCEPT.to_be_bytes(), id.to_be_bytes()];
        let attributes = [
            (libc::NFQA_VERDICT_HDR, header.as_flattened()),
            (libc::NFQA_MARK, &mark.to_be_bytes()),
        ];
        encode(
            &mut self.outbox,
            libc::NFQNL_MSG_VERDICT,
            self.number,
            &attributes,
        );
    }

    pub fn send(&mut self) -> io::Result<()> {
        if !self.outbox.is_empty() {
            socket::send(self.socket.as_raw_fd(), &self.outbox, MsgFlags::empty())?;
            self.outbox.clear();
        }
        Ok(())
    }

    /// How many packets the kernel has dropped of its own accord since `bind`. A GSO packet
    /// that finds the socket full counts once, however many segments it had.
    pub fn drops(&self) -> io::Result<u64> {
        // A gap in the ids shows only once a later packet arrives; the socket knows at once.
        let overruns = sockopt::drops(&self.socket)?;
        Ok(self.missing_ids.max(overruns.into()) + self.refused_verdicts)
    }
}

impl AsFd for Queue {
    fn as_fd(&self) -> BorrowedFd<'_> {
        self.socket.as_fd()
    }
}

fn encode(out: &mut Vec<u8>, kind: i32, queue: u16, attributes: &[(i32, &[u8])]) {
    let start = out.len();
    out.extend([0; 4]);
    out.extend(message_type(kind).to_ne_bytes());
    out.extend((libc::NLM_F_REQUEST as u16).to_ne_bytes());
    // Sequence number, port, address family and version.
    out.extend([0; 10]);
    out.extend(queue.to_be_bytes());
    for &(kind, value) in attributes {
        out.extend((4 + value.len() as u16).to_ne_bytes());
        out.extend((kind as u16).to_ne_bytes());
        out.extend(value);
        out.resize(out.len().next_multiple_of(4), 0);
    }
    let length = (out.len() - start) as u32;
    out[start..start + 4].copy_from_slice(&length.to_ne_bytes());
}

/// The kernel sends each of these messages in a datagram of its own.
fn parse(message: &[u8]) -> Option<Message<'_>> {
    let kind = u16::from_ne_bytes(*message.get(4..)?.first_chunk()?);
    let body = message.get(NETLINK_HEADER..)?;
    if i32::from(kind) == libc::NLMSG_ERROR {
        return Some(Message::Status(
            i32::from_ne_bytes(*body.first_chunk()?).wrapping_neg(),
        ));
    }
    if kind != PACKET_MESSAGE {
        return None;
    }
    let (mut id, mut data, mut bytes, mut stamp) = (None, &[][..], None, None);
    for (kind, value) in attributes(body.get(NETFILTER_HEADER..)?) {
        let word = value.first_chunk().copied().map(u32::from_be_bytes);
        match kind {
            libc::NFQA_PACKET_HDR => id = word,
            libc::NFQA_PAYLOAD => data = value,
            libc::NFQA_CAP_LEN => bytes = word,
            libc::NFQA_TIMESTAMP => stamp = timestamp(value),
            _ => {}
        }
    }
    let bytes = bytes.unwrap_or(data.len() as u32);
    Some(Message::Packet(Queued {
        id: id?,
        data,
        bytes,
        stamp,
    }))
}

fn attributes(mut rest: &[u8]) -> impl Iterator<Item = (i32, &[u8])> {
    iter::from_fn(move || {
        let &[l0, l1, k0, k1] = rest.first_chunk()?;
        let length = usize::from(u16::from_ne_bytes([l0, l1]));
        let value = rest.get(4..length)?;
        rest = rest.get(length.next_multiple_of(4)..).unwrap_or_default();
        Some((
            i32::from(u16::from_ne_bytes([k0, k1])) & libc::NLA_TYPE_MASK,
            value,
        ))
    })
}

fn timestamp(value: &[u8]) -> Option<u64> {
    let (seconds, rest) = value.split_first_chunk()?;
    let microseconds = u64::from_be_bytes(*rest.first_chunk()?);
    let seconds = u64::from_be_bytes(*seconds);
    seconds
        .checked_mul(1_000_000)?
        .checked_add(microseconds)?
        .checked_mul(1000)
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;
    use proptest::test_runner::RngSeed;

    use super::*;

    #[test]
    #[cfg(target_endian = "little")]
    fn a_verdict_has_the_kernels_layout() {
        let mut message = Vec::new();
        encode(
            &mut message,
            libc::NFQNL_MSG_VERDICT,
            5,
            &[(libc::NFQA_VERDICT_HDR, b"\0\0\0\x01\0\0\0\x09")],
        );
        let netlink = b"\x20\0\0\0\x01\x03\x01\0\0\0\0\0\0\0\0\0";
        assert_eq!(
            message,
            [
                &netlink[..],
                b"\0\0\0\x05",
                b"\x0c\0\x02\0\0\0\0\x01\0\0\0\x09"
            ]
            .concat()
        );
    }

    proptest! {
        #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..Default::default() })]

        #[test]
        fn a_packet_is_read_whole_and_never_from_a_cut_attribute(
            id: u32, bytes: u32, data in prop::collection::vec(any::<u8>(), 0..50), cut: prop::sample::Index,
        ) {
            let header = [&id.to_be_bytes()[..], &[8, 0, 0]].concat();
            let stamp = [3u64, 4].map(u64::to_be_bytes);
            let mut message = Vec::new();
            encode(&mut message, libc::NFQNL_MSG_PACKET, 0, &[
                (libc::NFQA_PACKET_HDR, &header),
                (libc::NFQA_TIMESTAMP, stamp.as_flattened()),
                (libc::NFQA_CAP_LEN, &bytes.to_be_bytes()),
                (libc::NFQA_PAYLOAD, &data),
            ]);
            let whole = Queued { id, data: &data, bytes, stamp: Some(3_000_004_000) };
            prop_assert_eq!(parse(&message), Some(Message::Packet(whole)));
            if let Some(Message::Packet(packet)) = parse(&message[..cut.index(message.len())]) {
                prop_assert!(packet.id == id && (packet.data.is_empty() || packet.data == data));
            }
        }
    }
}
