//! IP packets in, DNS messages out: opens tunnels, and joins IP fragments and TCP segments.

use std::net::{IpAddr, SocketAddr};

use etherparse::defrag::IpDefragBuf;
use etherparse::{
    IpFragOffset, IpNumber, Ipv6ExtensionSlice, LaxIpSlice, TcpHeaderSlice, UdpHeaderSlice,
};

use super::flows::{Flow, Flows};
use super::link;
use super::stream::{Sink, Stream};
use crate::summary::Ignore;

/// As in Linux. After it, the same ID is another datagram's.
const FRAGMENT_MICROS: u64 = 30_000_000;
const MAX_TUNNELS: u8 = 8;

#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub struct Path {
    pub source: SocketAddr,
    pub destination: SocketAddr,
    pub is_tcp: bool,
    /// For UDP over IPv4, else 0. It tells a datagram sent twice from one seen twice.
    pub ip_id: u16,
}

/// Is told each message and its time, or `None` for one that the capture has only a part of.
pub trait Messages: FnMut(Path, u64, Option<&[u8]>) {}
impl<F: FnMut(Path, u64, Option<&[u8]>)> Messages for F {}

#[derive(Clone, Copy, PartialEq, Eq, Hash)]
struct Ends {
    source: IpAddr,
    destination: IpAddr,
    protocol: IpNumber,
    ip_id: u16,
}

impl Ends {
    fn has_ports(self) -> bool {
        matches!(self.protocol, IpNumber::UDP | IpNumber::TCP)
    }

    /// UDP and TCP both start with their ports.
    fn path(self, payload: &[u8]) -> Option<Path> {
        let &[a, b, c, d] = payload.first_chunk()?;
        Some(Path {
            source: SocketAddr::new(self.source, u16::from_be_bytes([a, b])),
            destination: SocketAddr::new(self.destination, u16::from_be_bytes([c, d])),
            is_tcp: self.protocol == IpNumber::TCP,
            ip_id: self.ip_id,
        })
    }
}

struct Datagram {
    micros: u64,
    /// Known once the first fragment has come.
    path: Option<Path>,
    parts: IpDefragBuf,
}

impl Flow for Datagram {
    fn held_bytes(&self) -> usize {
        self.parts.data().capacity()
    }
}

impl Datagram {
    /// A lost TCP segment shows as a gap in its stream instead.
    fn give_up(self, out: &mut impl Messages) {
        if let Some(path) = self.path.filter(|path| !path.is_tcp) {
            out(path, self.micros, None);
        }
    }
}

pub struct Reassembly {
    port: u16,
    datagrams: Flows<(Ends, u32), Datagram>,
    streams: Flows<Path, Stream>,
}

impl Reassembly {
    pub fn new(port: u16) -> Self {
        Self {
            port,
            datagrams: Flows::default(),
            streams: Flows::default(),
        }
    }

    /// Returns what the packet counts as, if it completes no message. `depth` tunnels held it.
    pub fn packet(
        &mut self,
        micros: u64,
        packet: &[u8],
        depth: u8,
        out: &mut impl Messages,
    ) -> Ignore {
        let Ok((ip, _)) = LaxIpSlice::from_slice(packet) else {
            return Ignore::OtherProtocol;
        };
        let payload = ip.payload();
        let ends = Ends {
            source: ip.source_addr(),
            destination: ip.destination_addr(),
            protocol: payload.ip_number,
            ip_id: (ip.ipv4().filter(|_| payload.ip_number == IpNumber::UDP))
                .map_or(0, |ip| ip.header().identification()),
        };
        let Some((id, offset, more)) = payload.fragmented.then(|| fragment(&ip)).flatten() else {
            return self.transport(
                micros,
                ends,
                payload.payload,
                payload.incomplete,
                depth,
                out,
            );
        };
        let mut datagram = match self.datagrams.take(&(ends, id)) {
            Some(datagram) if micros.abs_diff(datagram.micros) <= FRAGMENT_MICROS => datagram,
            stale => {
                stale.into_iter().for_each(|stale| stale.give_up(out));
                let parts = IpDefragBuf::new(ends.protocol, Vec::new(), Vec::new());
                Datagram {
                    micros,
                    path: None,
                    parts,
                }
            }
        };
        if offset.value() == 0 && ends.has_ports() {
            datagram.path = ends.path(payload.payload);
        }
        // A fragment that is cut short, or does not fit the others, leaves its datagram incomplete.
        let fits = !payload.incomplete && datagram.parts.add(offset, more, payload.payload).is_ok();
        if fits && datagram.parts.is_complete() {
            return self.transport(micros, ends, datagram.parts.data(), false, depth, out);
        }
        for (_, retired) in self.datagrams.put((ends, id), datagram) {
            retired.give_up(out);
        }
        Ignore::Part
    }

    fn transport(
        &mut self,
        micros: u64,
        ends: Ends,
        data: &[u8],
        is_cut: bool,
        depth: u8,
        out: &mut impl Messages,
    ) -> Ignore {
        let is_dns =
            |path: &Path| [path.source.port(), path.destination.port()].contains(&self.port);
        let Some(path) = ends
            .path(data)
            .filter(|path| ends.has_ports() && is_dns(path))
        else {
            return match link::tunnelled(ends.protocol, data) {
                Some(inner) if depth < MAX_TUNNELS => self.packet(micros, inner, depth + 1, out),
                None if ends.has_ports() => Ignore::OtherPort,
                _ => Ignore::OtherProtocol,
            };
        };
        if !path.is_tcp {
            let length = UdpHeaderSlice::from_slice(data).map_or(0, |header| header.length());
            match data.get(8..length.into()) {
                None if is_cut => out(path, micros, None),
                message => out(path, micros, Some(message.unwrap_or_default())),
            }
            return Ignore::OtherPort;
        }
        let Ok(header) = TcpHeaderSlice::from_slice(data) else {
            return Ignore::Part;
        };
        let data = &data[header.slice().len()..];
        if header.rst() || (data.is_empty() && !header.syn()) {
            return Ignore::Part;
        }
        // A stream outlives its FIN, so that a late retransmission is known for one.
        let mut stream = self.streams.take(&path).unwrap_or_default();
        stream.segment(
            micros,
            header.sequence_number(),
            header.syn(),
            data,
            &mut along(path, out),
        );
        for (path, mut retired) in self.streams.put(path, stream) {
            retired.finish(&mut along(path, out));
        }
        Ignore::Part
    }

    pub fn finish(self, out: &mut impl Messages) {
        for (_, datagram) in self.datagrams.retire_all() {
            datagram.give_up(out);
        }
        for (path, mut stream) in self.streams.retire_all() {
            stream.finish(&mut along(path, out));
        }
    }
}

fn along(path: Path, out: &mut impl Messages) -> impl Sink {
    move |micros, message: Option<&[u8]>| out(path, micros, message)
}

/// The datagram's ID, this fragment's place in it, and whether more follow.
fn fragment(ip: &LaxIpSlice) -> Option<(u32, IpFragOffset, bool)> {
    match ip {
        LaxIpSlice::Ipv4(ip) => {
            let v4 = ip.header();
            Some((
                v4.identification().into(),
                v4.fragments_offset(),
                v4.more_fragments(),
            ))
        }
        LaxIpSlice::Ipv6(ip) => ip.extensions().clone().into_iter().find_map(|next| {
            let Ipv6ExtensionSlice::Fragment(v6) = next else {
                return None;
            };
            Some((
                v6.identification(),
                v6.fragment_offset(),
                v6.more_fragments(),
            ))
        }),
    }
}
