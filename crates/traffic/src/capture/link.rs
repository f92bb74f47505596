//! Finds the IP packet in a frame, and the one inside a tunnel.

use etherparse::IpNumber;

use crate::summary::Ignore;

const IPV4: u16 = 0x0800;
const IPV6: u16 = 0x86dd;
const MPLS: u16 = 0x8847;
/// Transparent Ethernet bridging: a whole frame follows.
const ETHERNET: u16 = 0x6558;
const ERSPAN_2: u16 = 0x88be;
const ERSPAN_3: u16 = 0x22eb;
/// Linux's packet type for what the host itself sends.
const OUTGOING: u8 = 4;

pub fn ip_packet(link_type: u16, frame: &[u8]) -> Result<&[u8], Ignore> {
    let typed = |type_at, header| unwrapped(word(frame, type_at)?, frame.get(header..)?);
    match link_type {
        // Raw IP, by each of its numbers.
        12 | 14 | 101 | 228 | 229 => Some(frame),
        // BSD loopback. Its address families differ between systems; the IP version does not.
        0 | 108 => frame.get(4..),
        // Ethernet, then Linux cooked v1 and v2.
        1 => typed(12, 14),
        113 => typed(14, 16),
        276 => typed(0, 20),
        _ => return Err(Ignore::OtherLinkType),
    }
    .ok_or(Ignore::OtherProtocol)
}

/// What a frame of `tcpdump -i any` says of its interface, and whether it was leaving by it.
pub fn interface(link_type: u16, frame: &[u8]) -> (&[u8], bool) {
    let (header, packet_type) = match link_type {
        113 => (frame.get(..16), frame.get(1)),
        276 => (frame.get(..20), frame.get(10)),
        _ => (None, None),
    };
    (header.unwrap_or_default(), packet_type == Some(&OUTGOING))
}

fn word(data: &[u8], at: usize) -> Option<u16> {
    Some(u16::from_be_bytes(*data.get(at..)?.first_chunk()?))
}

fn unwrapped(mut ether_type: u16, mut data: &[u8]) -> Option<&[u8]> {
    loop {
        let header;
        (ether_type, header) = match ether_type {
            IPV4 | IPV6 => return Some(data),
            ETHERNET => (word(data, 12)?, 14),
            // VLAN tags, which may be stacked.
            0x8100 | 0x88a8 | 0x9100 | 0x9200 => (word(data, 2)?, 4),
            // A PPPoE session that carries IPv4 or IPv6.
            0x8864 if matches!(word(data, 6)?, 0x21 | 0x57) => (IPV4, 8),
            MPLS | 0x8848 if data.get(2)? & 1 == 0 => (MPLS, 4),
            // The last label does not say what follows: IP, or a pseudowire and its control word.
            MPLS | 0x8848 => match data.get(4)? >> 4 {
                4 | 6 => (IPV4, 4),
                0 => (ETHERNET, 8),
                _ => (ETHERNET, 4),
            },
            ERSPAN_2 => (ETHERNET, 8),
            ERSPAN_3 => (ETHERNET, 12 + 8 * usize::from(data.get(11)? & 1)),
            _ => return None,
        };
        data = data.get(header..)?;
    }
}

/// `payload` is that of an IP packet.
pub fn tunnelled(protocol: IpNumber, payload: &[u8]) -> Option<&[u8]> {
    match protocol {
        IpNumber::IPV4 | IpNumber::IPV6 => Some(payload),
        IpNumber::GRE => in_gre(payload),
        IpNumber::MPLS_IN_IP => unwrapped(MPLS, payload),
        IpNumber::UDP => in_udp(word(payload, 2)?, payload.get(8..)?),
        _ => None,
    }
}

fn in_gre(data: &[u8]) -> Option<&[u8]> {
    let (flags, ether_type) = (word(data, 0)?, word(data, 2)?);
    // A checksum, a key and a sequence number take four bytes each.
    let inner = data.get(4 + 4 * (flags & 0xb000).count_ones() as usize..)?;
    match ether_type {
        // Without a sequence number it is ERSPAN type I, which has no header.
        ERSPAN_2 if flags & 0x1000 == 0 => unwrapped(ETHERNET, inner),
        _ => unwrapped(ether_type, inner),
    }
}

fn in_udp(port: u16, data: &[u8]) -> Option<&[u8]> {
    match port {
        // VXLAN, at IANA's port and at Linux's.
        4789 | 8472 => unwrapped(ETHERNET, data.get(8..)?),
        // Geneve.
        6081 => unwrapped(
            word(data, 2)?,
            data.get(8 + 4 * usize::from(data[0] & 0x3f)..)?,
        ),
        2152 => in_gtp(data),
        4754 => in_gre(data),
        6635 => unwrapped(MPLS, data),
        _ => None,
    }
}

/// GTP-U version 1, whose message type 255 carries a packet.
fn in_gtp(data: &[u8]) -> Option<&[u8]> {
    let &[flags @ 0x30..=0x3f, 255, ..] = data else {
        return None;
    };
    let mut at = if flags & 7 == 0 { 8 } else { 12 };
    // Each extension starts with its length in words, and ends with the next one's type.
    while flags & 4 != 0 && *data.get(at - 1)? != 0 {
        at += 4 * usize::from(*data.get(at).filter(|&&words| words > 0)?);
    }
    data.get(at..)
}
