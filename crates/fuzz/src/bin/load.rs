//! What the load generator reads: a pellet, and a reply to each of its queries.
#![no_main]

use libfuzzer_sys::fuzz_target;
use pqdns_fuzz::{Input, framed, packets, plant};
use pqdns_load::message::Query;
use pqdns_load::pellet::{self, Pellet};

const ID: u16 = 0x1234;

fn pellet_of<'a>(queries: impl IntoIterator<Item = (u64, u32, &'a [u8])>) -> Vec<u8> {
    let mut file = pellet::HEADER.to_vec();
    for (time, client, message) in queries {
        pellet::write_query(&mut file, time, client.into(), message).unwrap();
    }
    file
}

fn queries(pellet: &Pellet) -> Vec<(u64, u32, &[u8])> {
    let entries = pellet.entries.iter().enumerate();
    Vec::from_iter(entries.map(|(n, e)| (e.time, e.client, pellet.message(n).into_octets())))
}

fn seed() -> Vec<u8> {
    let query = &packets::query()[..];
    let pellet = pellet_of([(0, 7, query), (1_000_000, 8, query)]);
    [framed(&packets::reply()), pellet].concat()
}

fuzz_target!(init: plant([seed()]), |data: &[u8]| {
    let mut input = Input(data);
    let reply = input.frame().unwrap_or_default();
    let Ok(pellet) = Pellet::parse(input.0.to_vec()) else {
        return;
    };
    assert!(pellet.entries.is_sorted_by_key(|entry| entry.time));
    let again = Pellet::parse(pellet_of(queries(&pellet))).unwrap();
    assert_eq!(queries(&again), queries(&pellet));

    for entry in 0..pellet.entries.len() {
        assert_eq!(pellet.question(entry).split_whitespace().count(), 2);
        if let Some(read) = Query::replayed(ID, pellet.message(entry)).reply(reply) {
            assert!(reply.starts_with(&ID.to_be_bytes()) && reply[2] >= 0x80);
            let rrsigs = read.contents.map_or(0, |contents| contents.rrsigs);
            assert!(read.bytes == reply.len() && 11 * rrsigs < reply.len());
        }
    }
});
