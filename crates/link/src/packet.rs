//! The IP, UDP and TCP headers of a packet.

use std::net::IpAddr;

use etherparse::{IpNumber, Ipv6ExtensionSlice, LaxIpSlice, TcpHeaderSlice, UdpHeaderSlice};

use crate::dns::Message;

/// Of DNS over TLS and over QUIC.
pub const ENCRYPTED_PORT: u16 = 853;
const UDP_HEADER: usize = 8;

pub struct Packet<'a> {
    pub src: IpAddr,
    pub dst: IpAddr,
    /// With the IP header.
    pub bytes: u32,
    pub protocol: IpNumber,
    pub fragment: Option<Fragment>,
    /// Absent from later fragments and other protocols.
    pub transport: Option<Transport<'a>>,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Fragment {
    pub id: u32,
    pub first: bool,
}

pub struct Transport<'a> {
    pub src_port: u16,
    pub dst_port: u16,
    /// As much of the payload as this packet holds.
    pub payload: &'a [u8],
    /// For UDP, the payload of the whole datagram.
    pub length: usize,
    pub tcp: Option<TcpHeaderSlice<'a>>,
    pub is_dns: bool,
}

impl<'a> Packet<'a> {
    /// `data` is the start of a packet of `bytes` bytes: NFQUEUE cuts the very largest short.
    pub fn parse(data: &'a [u8], bytes: u32, dns_ports: &[u16]) -> Option<Self> {
        let (ip, _) = LaxIpSlice::from_slice(data).ok()?;
        let fragment = fragment(&ip);
        let payload = ip.payload();
        let has_header = fragment.is_none_or(|fragment| fragment.first);
        Some(Self {
            src: ip.source_addr(),
            dst: ip.destination_addr(),
            bytes,
            protocol: payload.ip_number,
            fragment,
            transport: has_header
                .then(|| Transport::parse(payload.ip_number, payload.payload, dns_ports))
                .flatten(),
        })
    }

    pub fn is_tcp_on(&self, port: u16) -> bool {
        self.transport.as_ref().is_some_and(|transport| {
            transport.tcp.is_some() && [transport.src_port, transport.dst_port].contains(&port)
        })
    }
}

fn fragment(ip: &LaxIpSlice) -> Option<Fragment> {
    let (id, offset, more) = match ip {
        LaxIpSlice::Ipv4(ip) => {
            let header = ip.header();
            (
                header.identification().into(),
                header.fragments_offset(),
                header.more_fragments(),
            )
        }
        LaxIpSlice::Ipv6(ip) => {
            ip.extensions()
                .clone()
                .into_iter()
                .find_map(|extension| match extension {
                    Ipv6ExtensionSlice::Fragment(header) => Some((
                        header.identification(),
                        header.fragment_offset(),
                        header.more_fragments(),
                    )),
                    _ => None,
                })?
        }
    };
    let first = offset.value() == 0;
    (more || !first).then_some(Fragment { id, first })
}

impl<'a> Transport<'a> {
    fn parse(protocol: IpNumber, data: &'a [u8], dns_ports: &[u16]) -> Option<Self> {
        let is_dns = |src, dst| dns_ports.contains(&src) || dns_ports.contains(&dst);
        match protocol {
            IpNumber::UDP => {
                let header = UdpHeaderSlice::from_slice(data).ok()?;
                let length = usize::from(header.length()).checked_sub(UDP_HEADER)?;
                Some(Self {
                    src_port: header.source_port(),
                    dst_port: header.destination_port(),
                    payload: &data[UDP_HEADER..data.len().min(UDP_HEADER + length)],
                    length,
                    tcp: None,
                    is_dns: is_dns(header.source_port(), header.destination_port()),
                })
            }
            IpNumber::TCP => {
                let header = TcpHeaderSlice::from_slice(data).ok()?;
                let payload = &data[header.slice().len()..];
                Some(Self {
                    src_port: header.source_port(),
                    dst_port: header.destination_port(),
                    payload,
                    length: payload.len(),
                    is_dns: is_dns(header.source_port(), header.destination_port()),
                    tcp: Some(header),
                })
            }
            _ => None,
        }
    }

    /// The DNS message that starts in this packet.
    pub fn message(&self) -> Option<Message<'a>> {
        match self.tcp {
            _ if !self.is_dns => None,
            Some(_) => Message::from_segment(self.payload),
            None => Message::from_datagram(self.payload),
        }
    }
}

#[cfg(test)]
pub fn parse(data: &[u8]) -> Packet<'_> {
    Packet::parse(data, data.len() as u32, &[53]).unwrap()
}
