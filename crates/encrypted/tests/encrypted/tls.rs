use std::time::Duration;

use pqdns_encrypted::handshake::Settings;
use pqdns_encrypted::tls::{Acceptor, Connector};
use pqdns_transports::streams::Progress::{self, Established, Ticket};
use pqdns_transports::streams::Resumption::{Refused, Resumed, Untried};
use proptest::prelude::*;

use crate::{DAY, SETTINGS, identity, seeded};

#[derive(Default)]
struct Visit {
    /// Until the answer was whole, without TCP's handshake.
    round_trips: usize,
    first_flight: usize,
    progress: Vec<Progress>,
}

/// The server sends back what it gets. Bytes arrive `chunk` at a time.
fn visit(connector: &Connector, acceptor: &Acceptor, query: &[u8], chunk: usize) -> Visit {
    let mut client = connector.connect([198, 18, 0, 2].into()).unwrap();
    let mut server = acceptor.accept().unwrap();
    let (mut visit, mut answer) = (Visit::default(), Vec::new());
    client.send(query).unwrap();
    for trip in 0..4 {
        visit.round_trips += usize::from(answer.len() < query.len());
        let (mut there, mut back, mut asked) = (Vec::new(), Vec::new(), Vec::new());
        client.transmit(&mut there).unwrap();
        visit.first_flight += there.len() * usize::from(trip == 0);
        for bytes in there.chunks(chunk) {
            server.receive(bytes, &mut asked).unwrap();
        }
        server.send(&asked).unwrap();
        server.transmit(&mut back).unwrap();
        for bytes in back.chunks(chunk) {
            client.receive(bytes, &mut answer).unwrap();
        }
        visit
            .progress
            .extend(std::iter::from_fn(|| client.progress()));
    }
    assert!(answer == query);
    visit
}

fn two_visits(settings: Settings, ticket_lifetime: Duration) -> [Visit; 2] {
    let acceptor = Acceptor::new(&settings, identity(0), ticket_lifetime).unwrap();
    let connector = Connector::new(&settings);
    [(); 2].map(|()| visit(&connector, &acceptor, &[7; 130], 1400))
}

#[test]
fn only_early_data_saves_a_round_trip() {
    for (resumption, early_data, lifetime, trips, progress) in [
        (true, true, DAY, 1, vec![Established(Resumed), Ticket]),
        (true, false, DAY, 2, vec![Established(Resumed), Ticket]),
        (false, false, DAY, 2, vec![Established(Untried)]),
        (
            true,
            true,
            Duration::ZERO,
            2,
            vec![Established(Refused), Ticket],
        ),
    ] {
        let settings = Settings {
            resumption,
            early_data,
            ..SETTINGS
        };
        let [first, second] = two_visits(settings, lifetime);
        assert_eq!(
            (first.round_trips, first.progress[0]),
            (2, Established(Untried))
        );
        assert_eq!((second.round_trips, second.progress), (trips, progress));
    }
}

#[test]
fn the_hybrid_key_share_is_an_ml_kem_key_and_an_x25519_key() {
    let [hybrid, classical] = [true, false].map(|post_quantum| {
        let settings = Settings {
            post_quantum,
            ..SETTINGS
        };
        two_visits(settings, DAY)[0].first_flight
    });
    // With the share's own header, and its place in the list of groups.
    assert_eq!(hybrid - classical, 1184 + 32 + 4 + 2);
}

proptest! {
    #![proptest_config(seeded())]

    /// Past 4 kB, early data has no room for all of it.
    #[test]
    fn bytes_arrive_once_however_they_are_split(length in 1..40_000usize, chunk in 1..3000usize, expired: bool) {
        let lifetime = if expired { Duration::ZERO } else { DAY };
        let acceptor = Acceptor::new(&SETTINGS, identity(0), lifetime).unwrap();
        let connector = Connector::new(&SETTINGS);
        let query: Vec<u8> = (0..length).map(|at| (at % 251) as u8).collect();
        for _ in 0..2 {
            prop_assert!(visit(&connector, &acceptor, &query, chunk).round_trips <= 2);
        }
    }
}
