//! Reads a DNS message of which a packet may hold only the start.

use std::iter;

use domain::base::iana::{Class, Opcode, Rtype};
use domain::base::{Header, HeaderCounts, ParsedName, Question};
use domain::dep::octseq::Parser;

const HEADER: usize = 12;
/// A root owner, type, class, TTL and length.
const SMALLEST_RECORD: usize = 11;

pub struct Message<'a> {
    data: &'a [u8],
    pub header: Header,
    counts: HeaderCounts,
}

pub struct Record<'a> {
    pub rtype: Rtype,
    /// As much as the packet holds.
    rdata: &'a [u8],
}

impl<'a> Message<'a> {
    pub fn from_datagram(data: &'a [u8]) -> Option<Self> {
        (data.len() >= HEADER).then(|| Self {
            data,
            header: *Header::for_message_slice(data),
            counts: *HeaderCounts::for_message_slice(data),
        })
    }

    /// Streams are not reassembled, so this must tell a message's start from the middle of one.
    pub fn from_segment(segment: &'a [u8]) -> Option<Self> {
        let (prefix, data) = segment.split_first_chunk()?;
        let length = usize::from(u16::from_be_bytes(*prefix));
        let message = Self::from_datagram(&data[..length.min(data.len())])?;
        let plausible = message.header.opcode() == Opcode::QUERY
            && !message.header.z()
            && message.counts.qdcount() == 1
            && HEADER + message.record_count() * SMALLEST_RECORD < length
            && message.question()?.qclass() == Class::IN;
        plausible.then_some(message)
    }

    pub fn question(&self) -> Option<Question<ParsedName<&'a [u8]>>> {
        (self.counts.qdcount() > 0).then(|| Question::parse(&mut self.body()).ok())?
    }

    /// The records of all sections, up to the last whose type is in the packet.
    pub fn records(&self) -> impl Iterator<Item = Record<'a>> + use<'a> {
        let mut parser = self.body();
        let readable = (0..self.counts.qdcount())
            .all(|_| ParsedName::skip(&mut parser).is_ok() && parser.advance(4).is_ok());
        let data = self.data;
        iter::from_fn(move || {
            ParsedName::skip(&mut parser).ok()?;
            let rtype = Rtype::parse(&mut parser).ok()?;
            let length = parser.advance(6).and_then(|()| parser.parse_u16_be());
            let start = if length.is_ok() {
                parser.pos()
            } else {
                data.len()
            };
            let end = data.len().min(start + usize::from(length.unwrap_or(0)));
            parser.seek(end).ok()?;
            Some(Record {
                rtype,
                rdata: &data[start..end],
            })
        })
        .take(if readable { self.record_count() } else { 0 })
    }

    fn record_count(&self) -> usize {
        let counts = self.counts;
        [counts.ancount(), counts.nscount(), counts.arcount()]
            .into_iter()
            .map(usize::from)
            .sum()
    }

    fn body(&self) -> Parser<'a, [u8]> {
        let mut parser = Parser::from_ref(self.data);
        parser.advance(HEADER).expect("the header is whole");
        parser
    }
}

impl Record<'_> {
    /// The code and the length of each EDNS option, if this is an OPT record.
    pub fn options(&self) -> impl Iterator<Item = (u16, u16)> {
        let mut parser = Parser::from_ref(if self.rtype == Rtype::OPT {
            self.rdata
        } else {
            &[]
        });
        iter::from_fn(move || {
            let code = parser.parse_u16_be().ok()?;
            let length = parser.parse_u16_be();
            if length
                .and_then(|length| parser.advance(length.into()))
                .is_err()
            {
                parser.advance_to_end();
            }
            Some((code, length.unwrap_or(0)))
        })
    }
}

/// Whether IANA's registry "Resource Record (RR) TYPEs" assigned this type by October 2026.
pub fn is_assigned_type(rtype: Rtype) -> bool {
    matches!(rtype.to_int(), 1..=70 | 99..=109 | 128 | 249..=264 | 32768 | 32769 | 61440)
}

/// Whether IANA's registry "DNS EDNS0 Option Codes" assigns this code. 4 is only reserved.
pub fn is_assigned_option(code: u16) -> bool {
    matches!(code, 1..=3 | 5..=26 | 20292 | 26946)
}

#[cfg(test)]
mod tests {
    use domain::base::iana::OptionCode;
    use proptest::prelude::*;

    use super::*;
    use crate::fixtures::{QUERY, RESPONSE, dns, framed, seeded};

    #[test]
    fn whatever_the_dns_library_has_a_name_for_is_assigned() {
        for number in 0..=u16::MAX {
            let rtype = Rtype::from_int(number);
            assert!(
                rtype.to_mnemonic().is_none() || is_assigned_type(rtype),
                "{number}"
            );
            let option = OptionCode::from_int(number);
            assert!(
                option.to_mnemonic().is_none() || is_assigned_option(number),
                "{number}"
            );
        }
    }

    #[test]
    fn reserved_and_private_numbers_are_not_assigned() {
        assert!(
            ![0, 71, 98, 65280, 65400, 65535]
                .map(Rtype::from_int)
                .into_iter()
                .any(is_assigned_type)
        );
        assert!(
            ![0, 4, 65001, 65501, 65535]
                .into_iter()
                .any(is_assigned_option)
        );
    }

    #[test]
    fn a_segment_counts_only_if_it_starts_a_message() {
        let stream = framed(&dns(RESPONSE, &[(46, &[0; 3000])]));
        assert!(Message::from_segment(&stream[..1448]).is_some());
        assert!((1..stream.len()).all(|start| Message::from_segment(&stream[start..]).is_none()));
        let mut chaos = framed(&dns(QUERY, &[]));
        *chaos.last_mut().unwrap() = 3;
        assert!(Message::from_segment(&chaos).is_none());
    }

    #[test]
    fn a_name_that_points_at_itself_is_no_question() {
        let message = [&dns(QUERY, &[])[..HEADER], b"\xc0\x0c\0\x01\0\x01"].concat();
        assert!(
            Message::from_datagram(&message)
                .unwrap()
                .question()
                .is_none()
        );
    }

    proptest! {
        #![proptest_config(seeded())]

        #[test]
        fn a_cut_message_yields_exactly_the_types_that_it_holds(
            records in prop::collection::vec((any::<u16>(), prop::collection::vec(any::<u8>(), 0..30)), 0..6),
            cut: prop::sample::Index,
        ) {
            let records: Vec<_> = records.iter().map(|(rtype, rdata)| (*rtype, &rdata[..])).collect();
            let message = dns(RESPONSE, &records);
            let end = HEADER + cut.index(message.len() - HEADER + 1);
            let held = (0..records.len()).filter(|&n| dns(RESPONSE, &records[..n]).len() + 4 <= end);
            let expected: Vec<_> = held.map(|n| records[n].0).collect();
            let found = Message::from_datagram(&message[..end]).unwrap().records();
            prop_assert_eq!(found.map(|record| record.rtype.to_int()).collect::<Vec<_>>(), expected);
        }
    }
}
