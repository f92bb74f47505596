//! The CSV trace: one row a packet. No field can hold a comma or a quote.

use std::fmt::{self, Display, Formatter};
use std::net::IpAddr;

use domain::base::Header;
use domain::base::name::Label;
use etherparse::{IpNumber, TcpHeaderSlice};
use serde::Serialize;

use crate::dns::Message;
use crate::middlebox::Rule;
use crate::packet::{Fragment, Packet, Transport};
use crate::proof;
use crate::recent::Recent;

pub const HEADER: &str = "sentNs,deliveredNs,src,dst,bytes,protocol,srcPort,dstPort,payload,fragment,\
                          tcpFlags,tcpSeq,fate,dnsId,dnsResponse,dnsTruncated,dnsRcode,qname,qtype,\
                          proof\n";

/// The ports of this many of the latest fragmented datagrams are always remembered.
const DATAGRAMS: usize = 4096;
/// And where the next message begins, in this many directions of TCP connections.
const STREAMS: usize = 16_384;
/// A segment that is no further behind than this is a repetition, and not of a new connection.
const REPEATED_WITHIN: u32 = 1 << 20;

/// Why a packet was dropped.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Cause {
    Oversize,
    Middlebox(Rule),
    NoTcp,
    NoFragments,
    Lost,
    /// The bottleneck's buffer was full.
    Congestion,
    /// The emulator itself had no room.
    Overflow,
}

/// What is known of a packet when it arrives.
pub struct Row {
    pub sent: u64,
    src: IpAddr,
    dst: IpAddr,
    bytes: u32,
    protocol: IpNumber,
    ports: Option<(u16, u16)>,
    payload: Option<usize>,
    fragment: Option<Fragment>,
    tcp: Option<(String, u32)>,
    header: Option<Header>,
    question: Option<(String, u16)>,
    proof: Option<&'static str>,
}

pub struct Describer {
    ports: Recent<(IpAddr, IpAddr, IpNumber, u32), (u16, u16)>,
    next_message: Recent<(IpAddr, IpAddr, u16, u16), u32>,
}

impl Default for Describer {
    fn default() -> Self {
        Self {
            ports: Recent::new(DATAGRAMS),
            next_message: Recent::new(STREAMS),
        }
    }
}

impl Describer {
    pub fn describe(&mut self, packet: &Packet, sent: u64) -> Row {
        let transport = packet.transport.as_ref();
        let mut ports = transport.map(|transport| (transport.src_port, transport.dst_port));
        let mut payload = transport.map(|transport| transport.length);
        if let Some(fragment) = packet.fragment {
            let datagram = (packet.src, packet.dst, packet.protocol, fragment.id);
            if let Some(ports) = ports {
                self.ports.insert(datagram, ports);
            } else if !fragment.first {
                ports = self.ports.get(&datagram);
                payload = matches!(packet.protocol, IpNumber::UDP | IpNumber::TCP).then_some(0);
            }
        }
        let tcp = transport.and_then(|transport| transport.tcp.as_ref());
        let message = transport.and_then(|transport| self.message(packet, transport));
        let question = message.as_ref().and_then(|message| message.question());
        Row {
            sent,
            src: packet.src,
            dst: packet.dst,
            bytes: packet.bytes,
            protocol: packet.protocol,
            ports,
            payload,
            fragment: packet.fragment,
            tcp: tcp.map(|tcp| (flags(tcp), tcp.sequence_number())),
            header: message.map(|message| message.header),
            question: question
                .map(|question| (name(question.qname().iter()), question.qtype().to_int())),
            proof: transport.and_then(proof::of),
        }
    }

    /// The first message that begins in the packet. On a busy connection it follows another's end.
    fn message<'a>(&mut self, packet: &Packet, transport: &Transport<'a>) -> Option<Message<'a>> {
        let payload = transport.payload;
        let Some(tcp) = transport.tcp.as_ref().filter(|_| transport.is_dns) else {
            return transport.message();
        };
        let seq = tcp.sequence_number().wrapping_add(tcp.syn().into());
        let stream = (
            packet.src,
            packet.dst,
            transport.src_port,
            transport.dst_port,
        );
        let expected = self.next_message.get(&stream);
        let within = expected
            .map(|next| next.wrapping_sub(seq) as usize)
            .filter(|&offset| offset < payload.len());
        let mut at = within.unwrap_or(0);
        // A repeated segment may have grown, so that it also holds the expected start.
        let message = transport
            .message()
            .or_else(|| Message::from_segment(&payload[at..]));
        if message.is_some() || within.is_some() {
            while let Some(length) = payload.get(at..).and_then(<[u8]>::first_chunk) {
                at += 2 + usize::from(u16::from_be_bytes(*length));
            }
            let next = seq.wrapping_add(at as u32);
            if expected.is_none_or(|known| known.wrapping_sub(next) > REPEATED_WITHIN) {
                self.next_message.insert(stream, next);
            }
        }
        message
    }
}

fn flags(tcp: &TcpHeaderSlice) -> String {
    let set = [tcp.syn(), tcp.ack(), tcp.fin(), tcp.rst(), tcp.psh()];
    "SAFRP"
        .chars()
        .zip(set)
        .filter_map(|(letter, set)| set.then_some(letter))
        .collect()
}

fn name<'a>(labels: impl Iterator<Item = &'a Label>) -> String {
    pqdns_control::name_text(labels.map(Label::as_slice))
}

/// A value, or an empty field.
struct Field<T>(Option<T>);

impl<T: Display> Display for Field<T> {
    fn fmt(&self, out: &mut Formatter) -> fmt::Result {
        self.0.as_ref().map_or(Ok(()), |value| value.fmt(out))
    }
}

/// A finished row, with its newline.
pub struct Line<'a> {
    pub row: &'a Row,
    /// When the packet was released, or why it was not.
    pub fate: Result<u64, Cause>,
    pub wall_offset: i64,
}

impl Display for Line<'_> {
    fn fmt(&self, out: &mut Formatter) -> fmt::Result {
        let row = self.row;
        let wall = |time: u64| time.saturating_add_signed(self.wall_offset);
        write!(
            out,
            "{},{},{},{},{},{},{},{},{},{},{},{},",
            wall(row.sent),
            Field(self.fate.ok().map(wall)),
            row.src,
            row.dst,
            row.bytes,
            match row.protocol {
                IpNumber::UDP => "udp",
                IpNumber::TCP => "tcp",
                _ => "other",
            },
            Field(row.ports.map(|ports| ports.0)),
            Field(row.ports.map(|ports| ports.1)),
            Field(row.payload),
            row.fragment
                .map_or(0, |fragment| if fragment.first { 1 } else { 2 }),
            Field(row.tcp.as_ref().map(|tcp| &tcp.0)),
            Field(row.tcp.as_ref().map(|tcp| tcp.1)),
        )?;
        match self.fate {
            Ok(_) => out.write_str("delivered"),
            Err(Cause::Lost) => out.write_str("lost"),
            Err(Cause::NoTcp) => out.write_str("no-tcp"),
            Err(Cause::NoFragments) => out.write_str("no-fragments"),
            Err(Cause::Congestion) => out.write_str("congestion"),
            Err(Cause::Oversize) => out.write_str("oversize"),
            Err(Cause::Overflow) => out.write_str("overflow"),
            Err(Cause::Middlebox(rule)) => out
                .write_str("middlebox:")
                .and_then(|()| rule.serialize(&mut *out)),
        }?;
        writeln!(
            out,
            ",{},{},{},{},{},{},{}",
            Field(row.header.map(Header::id)),
            Field(row.header.map(Header::qr)),
            Field(row.header.map(Header::tc)),
            Field(row.header.map(|header| header.rcode().to_int())),
            Field(row.question.as_ref().map(|question| &question.0)),
            Field(row.question.as_ref().map(|question| question.1)),
            Field(row.proof),
        )
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;
    use crate::fixtures::*;
    use crate::packet::parse;

    fn line(describer: &mut Describer, data: &[u8], fate: Result<u64, Cause>) -> String {
        let row = &describer.describe(&parse(data), 5);
        Line {
            row,
            fate,
            wall_offset: 1000,
        }
        .to_string()
    }

    #[test]
    fn each_protocol_fills_its_own_columns() {
        let describer = &mut Describer::default();
        assert_eq!(
            line(
                describer,
                &udp(SERVER, RESOLVER, &dns(RESPONSE | 0x0203, &[])),
                Ok(9)
            ),
            "1005,1009,198.18.2.2,198.18.1.2,57,udp,53,40000,29,0,,,delivered,4660,true,true,3,www.example.,1,\n"
        );
        let segment = tcp(
            RESOLVER,
            SERVER,
            ACK | PSH,
            77,
            1,
            &framed(&dns(QUERY, &[])),
        );
        assert_eq!(
            line(describer, &segment, Err(Cause::Middlebox(Rule::UnseenTcp))),
            "1005,,198.18.1.2,198.18.2.2,71,tcp,40000,53,31,0,AP,77,middlebox:unseen-tcp,4660,false,false,0,www.example.,1,handshake\n"
        );
        assert_eq!(
            line(
                describer,
                &ip(RESOLVER, SERVER, 1, None, &[0; 8]),
                Err(Cause::Overflow)
            ),
            "1005,,198.18.1.2,198.18.2.2,28,other,,,,0,,,overflow,,,,,,,\n"
        );
    }

    #[test]
    fn a_later_fragment_has_the_ports_of_its_first_even_if_that_was_lost() {
        for (resolver, server) in [(RESOLVER, SERVER), (RESOLVER_V6, SERVER_V6)] {
            let describer = &mut Describer::default();
            let [first, later] = fragments(server, resolver, &dns(RESPONSE, &[(46, &[0; 259])]));
            assert!(line(describer, &later, Ok(9)).ends_with(",udp,,,0,2,,,delivered,,,,,,,\n"));
            let tail = ",udp,53,40000,300,1,,,lost,4660,true,false,0,www.example.,1,\n";
            assert!(line(describer, &first, Err(Cause::Lost)).ends_with(tail));
            assert!(
                line(describer, &later, Ok(9)).ends_with(",udp,53,40000,0,2,,,delivered,,,,,,,\n")
            );
        }
    }

    #[test]
    fn dns_is_read_on_the_ports_given_and_no_others() {
        let question = |server: &str| {
            let data = udp(RESOLVER, server, &dns(QUERY, &[]));
            let packet = Packet::parse(&data, data.len() as u32, &[5353, 8053]).unwrap();
            Describer::default().describe(&packet, 0).question
        };
        assert_eq!(
            question("198.18.2.2:8053"),
            Some(("www.example.".into(), 1))
        );
        assert_eq!(question(SERVER), None);
    }

    #[test]
    fn a_message_is_found_in_the_middle_of_a_segment_even_after_a_repetition() {
        let answer = framed(&dns(RESPONSE, &[(46, &[0; 257])]));
        assert_eq!(answer.len(), 300);
        let stream = answer.repeat(3);
        let describer = &mut Describer::default();
        let found = [0, 130, 260, 0, 390, 520, 650].map(|at| {
            let seq = (u32::MAX - 200).wrapping_add(at as u32);
            let segment = tcp(SERVER, RESOLVER, ACK, seq, 1, &stream[at..at + 130]);
            describer.describe(&parse(&segment), 0).question.is_some()
        });
        assert_eq!(found, [true, false, true, true, false, true, false]);
    }

    #[test]
    fn a_name_is_lower_case_absolute_and_escaped() {
        let text =
            |labels: &[&[u8]]| name(labels.iter().map(|label| Label::from_slice(label).unwrap()));
        assert_eq!(text(&[b""]), ".");
        assert_eq!(
            text(&[b"?2?_A-*", b"a.,\"\n\xff", b""]),
            r"?2?_a-*.a\046\044\034\010\255."
        );
    }

    proptest! {
        #![proptest_config(ProptestConfig { cases: 5000, ..seeded() })]

        #[test]
        fn any_packet_makes_one_row_of_the_headers_width(data in damaged()) {
            if Packet::parse(&data, data.len() as u32, &[53]).is_some() {
                let line = line(&mut Describer::default(), &data, Ok(9));
                prop_assert_eq!(line.split(',').count(), HEADER.split(',').count());
                prop_assert!(line.trim_end_matches('\n').bytes().all(|byte| byte.is_ascii_graphic() && byte != b'"'));
            }
        }
    }
}
