//! SigTag: what travels, and that the resolver always gets signatures that it can verify.

use pqdns_transports::message::{Message, option, rcode};
use pqdns_transports::transport::{Settings, Transport};
use proptest::prelude::*;
use proptest::test_runner::RngSeed;

use crate::pair::{Fate, Kind, NAME, Pair, ms, unguarded, with_sigtag};
use crate::zone::{self, A, DNSKEY, DS, MTL, TXT, Zone};

const NEW: &str = "new.example.";

fn cold(transport: &str) -> Pair {
    Pair::between(with_sigtag(transport), with_sigtag(transport), MTL)
}

fn warm(transport: &str) -> Pair {
    let mut pair = cold(transport);
    pair.resolve(NAME, A);
    pair.verify(true);
    pair
}

/// How many the latest query had.
fn tags(pair: &Pair) -> usize {
    let query = Message::parse(&pair.wire[0].bytes).unwrap();
    query.option(option::SIGTAG).unwrap().len() / 40
}

#[test]
fn once_the_ladder_is_verified_any_transport_takes_one_small_datagram() {
    for transport in Transport::all().filter(|transport| transport.stream.is_none()) {
        let mut pair = cold(transport.name);
        pair.resolve(NAME, A);
        // Of the three signatures, only the first brought the ladder.
        let sent = pair.resolver.counters();
        assert_eq!((sent.full_signatures, sent.condensed_signatures), (1, 2));
        pair.verify(true);
        for (name, qtype) in [(NAME, A), (NAME, TXT), ("a.nx.example.", A)] {
            assert_eq!(pair.round_trips(name, qtype), 1., "{}", transport.name);
            let mut responses = pair.wire.iter().filter(|own| own.kind == Kind::Response);
            assert!(responses.all(|response| response.bytes.len() < 800));
        }
        assert_eq!(pair.resolver.counters().full_signatures, 1);
    }
}

#[test]
fn with_sigtag_at_one_end_only_signatures_travel_in_full() {
    let (with, without) = (with_sigtag("native"), unguarded("native"));
    for (resolver, server) in [(with, without), (without, with)] {
        let mut pair = Pair::between(resolver, server, MTL);
        for _ in 0..2 {
            assert_eq!(pair.round_trips(NAME, A), 3.);
            pair.verify(true);
        }
        assert_eq!(pair.server.counters().condensed_signatures, 0);
    }
}

#[test]
fn a_ladder_is_named_only_from_its_verification_until_a_failure_or_a_reset() {
    let mut pair = cold("native");
    let named = |pair: &mut Pair| (pair.round_trips(NAME, A), tags(pair));
    assert_eq!([named(&mut pair), named(&mut pair)], [(3., 0); 2]);
    pair.verify(true);
    pair.resolver.reset(pair.now);
    assert_eq!(named(&mut pair), (1., 1));
    pair.verify(false);
    assert_eq!(named(&mut pair), (3., 0));
    pair.verify(true);
    pair.resolver.forget_zones();
    // A verdict from before the reset is on nothing that is still here.
    pair.verify(true);
    assert_eq!(named(&mut pair), (3., 0));
}

#[test]
fn a_forged_ladder_that_passes_by_never_takes_the_place_of_the_verified_one() {
    let mut pair = warm("udp");
    pair.meddler = Box::new(|_, packet| {
        if packet.kind == Kind::Response {
            let query = zone::query(
                u16::from_be_bytes([packet.bytes[0], packet.bytes[1]]),
                NAME,
                A,
            );
            packet.bytes = Zone { leaves: 99, ..MTL }.answer(&query);
        }
        Fate::Deliver
    });
    pair.ask(NAME, A);
    pair.settle();
    pair.verify(false);
    pair.meddler = Box::new(|_, _| Fate::Deliver);
    pair.resolve(NAME, A);
    assert_eq!(
        (tags(&pair), pair.server.counters().full_signatures),
        (1, 1)
    );
}

#[test]
fn when_the_series_grows_only_a_new_leaf_needs_the_new_ladder() {
    let mut pair = warm("native");
    pair.zone.leaves = 21;
    let query = pair.ask(NAME, A);
    pair.settle();
    // The paths are cut back to the rungs of the ladder that is held.
    assert_eq!(
        (pair.wire.len(), &pair.replies[0].1),
        (2, &MTL.answer(&query))
    );
    let old = pair.replies.clone();

    pair.ask(NEW, A);
    pair.settle();
    assert_eq!(pair.count(Kind::TcpAnswer), 1);
    pair.verify(true);
    // Replaying the old ladder does not bring it back.
    pair.replies = old;
    pair.verify(true);
    assert_eq!((pair.round_trips(NEW, A), tags(&pair)), (1., 1));

    // The paths of a server that lags behind do not reach this ladder's rungs.
    pair.zone = MTL;
    assert_eq!(pair.round_trips(NAME, A), 3.);
}

#[test]
fn a_new_series_brings_its_ladder_once_and_a_query_names_at_most_eight() {
    let mut pair = warm("native");
    for serial in 2..12 {
        pair.zone.serial = serial;
        assert_eq!(pair.round_trips(NAME, A), 3.);
        pair.verify(true);
        assert_eq!(pair.round_trips(NAME, A), 1.);
        assert_eq!(tags(&pair), 8.min(serial as usize));
    }
}

#[test]
fn a_query_names_only_the_ladders_that_its_answer_may_need() {
    let mut pair = warm("native");
    pair.resolve("example.", DNSKEY);
    pair.verify(true);
    let mut named = |name, qtype, host| {
        pair.addresses[1] = [198, 18, 0, host].into();
        pair.resolve(name, qtype);
        tags(&pair)
    };
    assert_eq!(named("example.", DNSKEY, 2), 2);
    assert_eq!(named(NAME, A, 3), 1);
    assert_eq!(named("example.", DS, 4), 0);
    assert_eq!(named("other.", A, 2), 0);
    // After this referral, only the parent's server is told of the parent's ladder.
    assert_eq!(named("a.sub.example.", A, 2), 1);
    assert_eq!(named("a.sub.example.", A, 2), 1);
    assert_eq!(named("a.sub.example.", A, 5), 0);
}

#[test]
fn a_ladder_is_never_lent_to_another_key() {
    let mut pair = warm("native");
    pair.meddler = Box::new(|_, packet| {
        if packet.kind == Kind::Response {
            let key_tag = Message::parse(&packet.bytes).unwrap().records[1].rdata + 16;
            packet.bytes[key_tag] ^= 1;
        }
        Fate::Deliver
    });
    pair.ask(NAME, A);
    pair.settle();
    let reply = Message::parse(&pair.replies[0].1).unwrap();
    assert!(reply.rdata(&reply.records[1]).len() < 200);
    assert_eq!(pair.resolver.counters().unknown_ladders, 1);
    pair.meddler = Box::new(|_, _| Fate::Deliver);
    assert_eq!((pair.round_trips(NAME, A), tags(&pair)), (3., 0));
}

#[test]
fn a_flood_of_verified_ladders_stays_within_the_cap_and_expires() {
    let memory = 1 << 20;
    let small = Settings {
        memory,
        ..with_sigtag("udp")
    };
    let mut pair = Pair::between(small, small, MTL);
    for number in 0..600_u32 {
        // The mock's signer is always the same, so each answer gets one of its own on the way.
        pair.meddler = Box::new(move |_, packet| {
            if packet.kind == Kind::Response {
                let signer = Message::parse(&packet.bytes).unwrap().records[1].rdata + 19;
                packet.bytes[signer..][..4].copy_from_slice(format!("{number:04}").as_bytes());
            }
            Fate::Deliver
        });
        pair.ask(NAME, A);
        pair.settle();
        pair.verify(true);
        assert!(pair.resolver.state_bytes() < memory / 2);
    }
    assert!(pair.resolver.counters().evictions > 500);
    pair.run_for(ms(86_500_000));
    assert_eq!(pair.resolver.state_bytes(), 0);
}

proptest! {
    #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(53), failure_persistence: None, ..Default::default() })]

    #[test]
    fn an_option_of_up_to_eight_whole_tags_is_echoed_and_any_other_gets_formerr(
        count in 0..12usize,
        odd in prop_oneof![Just(0), 0..40usize],
        fill in prop_oneof![Just(0xff), any::<u8>()],
    ) {
        let mut pair = Pair::between(unguarded("udp"), with_sigtag("udp"), MTL);
        let query = zone::query(1, NAME, A);
        let mut data = vec![fill; 40 * count + odd];
        data.iter_mut().take(32).for_each(|byte| *byte = 1);
        pair.submit(&Message::parse(&query).unwrap().with_option(option::SIGTAG, Some(&data)).unwrap());
        pair.settle();
        let reply = Message::parse(&pair.replies[0].1).unwrap();
        let expected = if count > 8 || odd > 0 { (rcode::FORMERR, None) } else { (0, Some(&[][..])) };
        prop_assert_eq!((reply.rcode(), reply.option(option::SIGTAG)), expected);
    }

    #[test]
    fn whatever_the_zone_and_the_resolver_do_each_signature_is_one_that_the_zone_has_had(
        steps in prop::collection::vec((0..6u8, 0..40u64, any::<bool>()), 1..12),
    ) {
        let (mut pair, mut versions) = (cold("arrf"), vec![MTL]);
        for (event, more, is_new) in steps {
            match event {
                0 => pair.zone.leaves += more,
                1 => pair.zone = Zone { serial: pair.zone.serial + 1, leaves: 11 + more, ..MTL },
                2 => pair.resolver.forget_zones(),
                3 => pair.verify(false),
                _ => pair.verify(true),
            }
            versions.push(pair.zone);
            let query = pair.ask(if is_new { NEW } else { NAME }, A);
            pair.settle();
            let reply = Message::parse(&pair.replies[0].1).unwrap();
            let current = versions.iter().filter(|own| own.serial == pair.zone.serial);
            let answers = Vec::from_iter(current.map(|own| own.answer(&query)));
            for (at, record) in reply.records.iter().enumerate() {
                let has_it = |answer: &Vec<u8>| {
                    let answer = Message::parse(answer).unwrap();
                    answer.rdata(&answer.records[at]) == reply.rdata(record)
                };
                prop_assert!(answers.iter().any(has_it), "record {}", at);
            }
        }
    }

    #[test]
    fn a_damaged_answer_reaches_the_resolver_as_a_message_and_spoils_no_later_one(
        edits in prop::collection::vec((any::<prop::sample::Index>(), any::<u8>()), 1..4),
    ) {
        let mut pair = warm("native");
        pair.meddler = Box::new(move |index, packet| {
            for (at, byte) in edits.iter().filter(|_| index == 1) {
                *at.get_mut(&mut packet.bytes) = *byte;
            }
            Fate::Deliver
        });
        pair.ask(NAME, A);
        pair.settle();
        prop_assert!(Message::parse(&pair.replies[0].1).is_some());
        pair.meddler = Box::new(|_, _| Fate::Deliver);
        pair.resolve(NAME, A);
    }
}
