//! A middlebox's rules: which packets it takes offence at.

use std::net::IpAddr;

use domain::base::iana::Rtype;
use serde::{Deserialize, Serialize};

use crate::dns::{is_assigned_option, is_assigned_type};
use crate::packet::{ENCRYPTED_PORT, Packet, Transport};
use crate::recent::Recent;

/// RFC 1035's limit, which old firewalls still enforce.
const MAX_CLASSIC_UDP: usize = 512;
/// This many of the most recently active connections are always remembered.
const CONNECTIONS: usize = 50_000;
/// A segment further than this from where its client's stream stood belongs to another connection
/// between the same ports. Linux starts one 65,537 ahead when it takes a port out of TIME-WAIT.
const MAX_AHEAD: i32 = 65_535;
/// Retransmissions and acknowledgements trail by what is in flight.
const MAX_BEHIND: i32 = 1 << 20;

/// A packet that matches several rules counts under the first, in this order.
#[derive(Clone, Copy, Debug, Deserialize, Eq, Ord, PartialEq, PartialOrd, Serialize)]
#[serde(rename_all = "kebab-case")]
pub enum Rule {
    UnknownTypes,
    UnknownOptions,
    QueryRecords,
    IpFragments,
    LargeUdp,
    Tcp,
    UnseenTcp,
    SynData,
    #[serde(rename = "port-853")]
    Port853,
}

type Endpoint = (IpAddr, u16);

pub struct Middlebox {
    /// The highest sequence number of the client, by client and server.
    connections: Recent<(Endpoint, Endpoint), u32>,
}

impl Default for Middlebox {
    fn default() -> Self {
        Self {
            connections: Recent::new(CONNECTIONS),
        }
    }
}

impl Middlebox {
    /// The first of `rules` that matches. Connections are noted whatever the rules are.
    pub fn inspect(
        &mut self,
        packet: &Packet,
        rules: impl IntoIterator<Item = Rule>,
    ) -> Option<Rule> {
        let dns = packet
            .transport
            .as_ref()
            .filter(|transport| transport.is_dns);
        let udp = dns.filter(|transport| transport.tcp.is_none());
        let seen = dns.and_then(|transport| self.track(packet, transport));
        rules.into_iter().find(|rule| match rule {
            Rule::UnknownTypes => udp.and_then(Transport::message).is_some_and(|message| {
                message
                    .records()
                    .any(|record| !is_assigned_type(record.rtype))
            }),
            Rule::UnknownOptions => udp.and_then(Transport::message).is_some_and(|message| {
                message
                    .records()
                    .any(|record| !record.options().all(|(code, _)| is_assigned_option(code)))
            }),
            Rule::QueryRecords => dns.and_then(Transport::message).is_some_and(|message| {
                !message.header.qr()
                    && message
                        .records()
                        .any(|record| !matches!(record.rtype, Rtype::OPT | Rtype::TSIG))
            }),
            Rule::IpFragments => packet.fragment.is_some(),
            Rule::LargeUdp => udp.is_some_and(|udp| udp.length > MAX_CLASSIC_UDP),
            Rule::Tcp => dns.is_some_and(|transport| transport.tcp.is_some()),
            Rule::UnseenTcp => seen == Some(false),
            Rule::SynData => dns.is_some_and(|transport| {
                transport.tcp.as_ref().is_some_and(|tcp| tcp.syn()) && transport.length > 0
            }),
            Rule::Port853 => (packet.transport.as_ref())
                .is_some_and(|own| [own.src_port, own.dst_port].contains(&ENCRYPTED_PORT)),
        })
    }

    /// For a TCP segment, whether its connection's SYN came by.
    fn track(&mut self, packet: &Packet, transport: &Transport) -> Option<bool> {
        let tcp = transport.tcp.as_ref()?;
        let (src, dst) = (
            (packet.src, transport.src_port),
            (packet.dst, transport.dst_port),
        );
        let lead = |number: u32, highest: u32| {
            Some(number.wrapping_sub(highest).cast_signed())
                .filter(|lead| (-MAX_BEHIND..=MAX_AHEAD).contains(lead))
        };
        let sequence = tcp.sequence_number();
        let highest = if tcp.syn() && !tcp.ack() {
            Some(sequence)
        } else {
            self.connections.get(&(src, dst)).and_then(|highest| {
                Some(highest.wrapping_add_signed(lead(sequence, highest)?.max(0)))
            })
        };
        if let Some(highest) = highest {
            self.connections.insert((src, dst), highest);
            return Some(true);
        }
        let acknowledges =
            |highest| !tcp.ack() || lead(tcp.acknowledgment_number(), highest).is_some();
        Some(self.connections.get(&(dst, src)).is_some_and(acknowledges))
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::Rule::*;
    use super::*;
    use crate::fixtures::*;
    use crate::packet::parse;

    const RULES: [Rule; 7] = [
        UnknownTypes,
        UnknownOptions,
        QueryRecords,
        IpFragments,
        LargeUdp,
        Tcp,
        UnseenTcp,
    ];
    const ROUTES: [(&str, &str); 2] = [(RESOLVER, SERVER), (RESOLVER_V6, SERVER_V6)];
    const COOKIE: &[u8] = &[0, 10, 0, 2, 1, 2];

    fn matching(data: &[u8]) -> Vec<Rule> {
        RULES
            .into_iter()
            .filter_map(|rule| Middlebox::default().inspect(&parse(data), [rule]))
            .collect()
    }

    fn unseen(middlebox: &mut Middlebox, segment: &[u8]) -> bool {
        middlebox.inspect(&parse(segment), [UnseenTcp]).is_some()
    }

    #[test]
    fn each_kind_of_message_matches_its_own_rules() {
        let experimental = [COOKIE, &[0xfd, 0xe9, 0, 0]].concat();
        let sized = |size: usize| dns(RESPONSE, &[(46, &vec![0; size - 41])]);
        for (resolver, server) in ROUTES {
            let check = |message: Vec<u8>, rules: &[Rule]| {
                assert_eq!(matching(&udp(resolver, server, &message)), rules);
                assert_eq!(matching(&udp(server, resolver, &message)), rules);
            };
            check(dns(QUERY, &[(41, COOKIE), (250, &[])]), &[]);
            check(
                dns(QUERY, &[(65400, &[0; 4])]),
                &[UnknownTypes, QueryRecords],
            );
            check(
                dns(RESPONSE, &[(1, &[0; 4]), (65400, &[0; 4])]),
                &[UnknownTypes],
            );
            check(
                dns(QUERY, &[(48, &[0; 64]), (41, &experimental)]),
                &[UnknownOptions, QueryRecords],
            );
            check(dns(RESPONSE, &[(48, &experimental)]), &[]);
            check(sized(512), &[]);
            check(sized(513), &[LargeUdp]);
        }
    }

    #[test]
    fn asking_for_an_unknown_type_is_not_holding_a_record_of_it() {
        let mut query = dns(QUERY, &[]);
        query[25..27].copy_from_slice(&65400u16.to_be_bytes());
        assert_eq!(matching(&udp(RESOLVER, SERVER, &query)), []);
    }

    #[test]
    fn a_first_fragment_is_read_as_far_as_it_goes() {
        for (resolver, server) in ROUTES {
            let [first, later] = fragments(server, resolver, &dns(RESPONSE, &[(65400, &[0; 600])]));
            assert_eq!(matching(&first), [UnknownTypes, IpFragments, LargeUdp]);
            assert_eq!(matching(&later), [IpFragments]);
            let [first, _] = fragments(
                server,
                resolver,
                &dns(RESPONSE, &[(46, &[0; 200]), (65400, &[])]),
            );
            assert_eq!(matching(&first), [IpFragments]);
        }
    }

    #[test]
    fn other_ports_lose_only_their_fragments() {
        let (echo, message) = ("198.18.2.2:5301", dns(QUERY, &[(65400, &[0; 600])]));
        assert_eq!(matching(&udp(RESOLVER, echo, &message)), []);
        assert_eq!(
            matching(&tcp(RESOLVER, echo, ACK, 1, 1, &framed(&message))),
            []
        );
        assert_eq!(
            matching(&fragments(RESOLVER, echo, &message)[0]),
            [IpFragments]
        );
    }

    #[test]
    fn the_udp_rules_leave_tcp_alone() {
        let query = framed(&dns(QUERY, &[(65400, &[0; 600])]));
        assert_eq!(
            matching(&tcp(RESOLVER, SERVER, ACK, 1, 1, &query)),
            [QueryRecords, Tcp, UnseenTcp]
        );
        assert_eq!(matching(&tcp(RESOLVER, SERVER, SYN, 1, 0, &[])), [Tcp]);
    }

    #[test]
    fn a_syn_admits_its_own_connection_only() {
        let middlebox = &mut Middlebox::default();
        let syn_ack = tcp(SERVER, RESOLVER, SYN | ACK, 9, 0, &[]);
        assert!(unseen(middlebox, &syn_ack));
        assert!(unseen(middlebox, &tcp(RESOLVER, SERVER, ACK, 0, 10, &[])));

        assert!(!unseen(
            middlebox,
            &tcp(RESOLVER, SERVER, SYN, u32::MAX, 0, &[])
        ));
        assert!(!unseen(middlebox, &syn_ack));
        for seq in (0..100).map(|step| step * 60_000) {
            assert!(!unseen(
                middlebox,
                &tcp(RESOLVER, SERVER, ACK, seq, 10, b"query")
            ));
            assert!(!unseen(
                middlebox,
                &tcp(SERVER, RESOLVER, ACK, 10, seq + 5, b"answer")
            ));
        }
        assert!(unseen(
            middlebox,
            &tcp(SERVER, "198.18.1.2:40001", ACK, 10, 0, &[])
        ));
        // The same ports again, with a SYN that went some other way.
        assert!(unseen(
            middlebox,
            &tcp(SERVER, RESOLVER, ACK, 10, 1 << 30, b"answer")
        ));
    }

    #[test]
    fn a_port_taken_out_of_time_wait_is_another_connection_but_a_retransmission_is_not() {
        let middlebox = &mut Middlebox::default();
        unseen(middlebox, &tcp(RESOLVER, SERVER, SYN, 0, 0, &[]));
        for seq in [60_000, 120_000, 1, 180_000] {
            assert!(!unseen(middlebox, &tcp(RESOLVER, SERVER, ACK, seq, 1, &[])));
        }
        let next = 180_000 + 65_537 + 1;
        assert!(unseen(
            middlebox,
            &tcp(SERVER, RESOLVER, ACK, 1, next, b"answer")
        ));
        assert!(unseen(middlebox, &tcp(RESOLVER, SERVER, ACK, next, 1, &[])));
    }

    #[test]
    fn an_active_connection_outlives_a_flood_of_others_and_an_idle_one_does_not() {
        let middlebox = &mut Middlebox::default();
        let idle = "198.18.1.2:40001";
        unseen(middlebox, &tcp(RESOLVER, SERVER, SYN, 1, 0, &[]));
        unseen(middlebox, &tcp(idle, SERVER, SYN, 1, 0, &[]));
        for n in 0..2 * CONNECTIONS {
            let client = format!("198.19.0.{}:{}", n / 1000, 1024 + n % 1000);
            unseen(middlebox, &tcp(&client, SERVER, SYN, 1, 0, &[]));
            if n % 10_000 == 0 {
                assert!(!unseen(middlebox, &tcp(RESOLVER, SERVER, ACK, 2, 1, &[])));
            }
        }
        assert!(unseen(middlebox, &tcp(idle, SERVER, ACK, 2, 1, &[])));
    }

    proptest! {
        #![proptest_config(ProptestConfig { cases: 5000, ..seeded() })]

        #[test]
        fn any_packet_counts_under_the_first_rule_that_it_matches(data in damaged()) {
            if let Some(packet) = Packet::parse(&data, data.len() as u32, &[53]) {
                prop_assert_eq!(Middlebox::default().inspect(&packet, RULES), matching(&data).first().copied());
            }
        }
    }
}
