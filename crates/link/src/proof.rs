//! What a packet to a server shows of its sender's holding the source address.
//!
//! Only the server can tell whether a cookie or a token is good. This says that there is one.

use etherparse::TcpHeaderSlice;

use crate::dns::Message;
use crate::packet::{ENCRYPTED_PORT, Transport};

const DNS_COOKIE: u16 = 10;
const CLIENT_COOKIE_BYTES: u16 = 8;
const TURBODNS_COOKIE: u16 = 65_001;
const FAST_OPEN: u8 = 34;

const NONE: &str = "none";
/// It follows the server's part of a TCP or QUIC handshake.
const HANDSHAKE: &str = "handshake";
/// A Fast Open cookie, a TurboDNS cookie or a QUIC token, which its server always checks.
const TOKEN: &str = "token";
/// A server cookie of RFC 7873, which most servers do not insist on.
const COOKIE: &str = "dns-cookie";

/// `None` where the packet says nothing either way: a response, or QUIC's 0-RTT data.
pub fn of(transport: &Transport) -> Option<&'static str> {
    match &transport.tcp {
        Some(tcp) if tcp.ack() => Some(HANDSHAKE),
        Some(tcp) if tcp.syn() => Some(if has_fast_open_cookie(tcp) {
            TOKEN
        } else {
            NONE
        }),
        Some(_) => None,
        None if transport.dst_port == ENCRYPTED_PORT => of_quic(transport.payload),
        None => transport.message().as_ref().and_then(of_dns),
    }
}

fn of_dns(message: &Message) -> Option<&'static str> {
    if message.header.qr() {
        return None;
    }
    let mut proof = NONE;
    for record in message.records() {
        for (code, length) in record.options() {
            match code {
                TURBODNS_COOKIE if length > 0 => return Some(TOKEN),
                DNS_COOKIE if length > CLIENT_COOKIE_BYTES => proof = COOKIE,
                _ => {}
            }
        }
    }
    Some(proof)
}

fn has_fast_open_cookie(tcp: &TcpHeaderSlice) -> bool {
    let mut options = tcp.options();
    loop {
        let length = match *options {
            [1, ..] => 1,
            // Without data, the option only asks for a cookie.
            [FAST_OPEN, length, ..] => return length > 2,
            [2..=u8::MAX, length @ 2..=u8::MAX, ..] => length,
            _ => return false,
        };
        options = options.get(length.into()..).unwrap_or_default();
    }
}

/// A datagram may hold several packets (RFC 9000, 12.2 and 17.2).
fn of_quic(mut datagram: &[u8]) -> Option<&'static str> {
    const INITIAL: u8 = 0;
    const ZERO_RTT: u8 = 1;
    let mut proof = None;
    // What follows the last packet may be padding, which is zeros.
    while let Some(&first) = datagram.first().filter(|&&first| first != 0) {
        let kind = (first >> 4) & 3;
        if first & 0x80 == 0 || kind > ZERO_RTT {
            return Some(HANDSHAKE);
        }
        let mut rest = datagram.get(5..)?;
        for _connection_id in 0..2 {
            rest = rest.get(1 + usize::from(*rest.first()?)..)?;
        }
        if kind == INITIAL {
            let token;
            (token, rest) = sized(rest)?;
            proof = Some(if token.is_empty() { NONE } else { TOKEN });
        }
        datagram = sized(rest)?.1;
    }
    proof
}

/// The field behind a variable-length integer, and what follows it.
fn sized(data: &[u8]) -> Option<(&[u8], &[u8])> {
    let (number, rest) = data.split_at_checked(1 << (data.first()? >> 6))?;
    let high = u64::from(number[0] & 0x3f);
    let length = (number[1..].iter()).fold(high, |sum, &byte| (sum << 8) | u64::from(byte));
    rest.split_at_checked(length.try_into().ok()?)
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;
    use crate::fixtures::*;
    use crate::packet::parse;

    fn proof(packet: &[u8]) -> Option<&'static str> {
        of(&parse(packet).transport.unwrap())
    }

    #[test]
    fn only_the_servers_half_of_a_cookie_is_proof() {
        let with = |flags, code: u16, length: u8| {
            let option = [
                &code.to_be_bytes()[..],
                &[0, length],
                &vec![7; length.into()],
            ]
            .concat();
            proof(&udp(RESOLVER, SERVER, &dns(flags, &[(41, &option)])))
        };
        assert_eq!(with(QUERY, DNS_COOKIE, 8), Some(NONE));
        assert_eq!(with(QUERY, DNS_COOKIE, 24), Some(COOKIE));
        assert_eq!(with(QUERY, TURBODNS_COOKIE, 0), Some(NONE));
        assert_eq!(with(QUERY, TURBODNS_COOKIE, 8), Some(TOKEN));
        assert_eq!(with(RESPONSE, DNS_COOKIE, 24), None);
    }

    #[test]
    fn a_syn_has_proof_only_in_a_fast_open_cookie() {
        let with = |flags, options: &[u8]| {
            let mut packet = tcp(RESOLVER, SERVER, flags, 1, 0, options);
            packet[32] += 4 * options.len() as u8;
            proof(&packet)
        };
        assert_eq!(with(SYN, &[2, 4, 34, 34]), Some(NONE));
        assert_eq!(with(SYN, &[1, 1, 34, 2]), Some(NONE));
        assert_eq!(
            with(SYN, &[2, 4, 5, 180, 1, 1, 34, 6, 9, 9, 9, 9]),
            Some(TOKEN)
        );
        assert_eq!(with(ACK, &[]), Some(HANDSHAKE));
    }

    #[test]
    fn quic_has_proof_in_a_token_or_in_any_packet_of_the_handshake() {
        let long = |first: u8, token: &[u8]| {
            [
                &[first, 0, 0, 0, 1, 2, 8, 8, 1, 9],
                token,
                &[0x40, 3, 5, 5, 5],
            ]
            .concat()
        };
        let (initial, early, handshake) = (long(0xc0, &[0]), long(0xd0, &[]), long(0xe0, &[]));
        let sent = |parts: &[&[u8]]| proof(&udp(RESOLVER, "198.18.2.2:853", &parts.concat()));
        assert_eq!(sent(&[&initial, &early, &[0; 9]]), Some(NONE));
        assert_eq!(sent(&[&long(0xc0, &[2, 6, 6]), &early]), Some(TOKEN));
        assert_eq!(sent(&[&early]), None);
        assert_eq!(sent(&[&initial, &handshake]), Some(HANDSHAKE));
        assert_eq!(sent(&[&[0x41, 1, 2]]), Some(HANDSHAKE));
    }

    proptest! {
        #![proptest_config(seeded())]

        #[test]
        fn an_initial_packet_that_is_cut_short_is_no_proof(
            token in prop::collection::vec(any::<u8>(), 0..63),
            kept in 0..1000usize,
        ) {
            let packet = [&[0xc3, 0, 0, 0, 1, 0, 0, token.len() as u8], &token[..], &[1, 9]].concat();
            prop_assert_eq!(of_quic(&packet[..kept % packet.len()]), None);
        }
    }
}
