//! Both ends joined in memory, with real handshakes.

mod quic;
mod tls;

use std::time::Duration;

use pqdns_encrypted::certificate::{Identity, self_signed};
use pqdns_encrypted::handshake::Settings;
use proptest::test_runner::{Config, RngSeed};

const SETTINGS: Settings = Settings {
    post_quantum: true,
    resumption: true,
    early_data: true,
    memory: 1 << 20,
};
const DAY: Duration = Duration::from_secs(86_400);

fn identity(size: usize) -> Identity {
    Identity::from_pem(self_signed(size).unwrap().as_bytes()).unwrap()
}

fn seeded() -> Config {
    Config {
        rng_seed: RngSeed::Fixed(53),
        failure_persistence: None,
        ..Config::with_cases(64)
    }
}

#[test]
fn a_certificate_has_the_size_asked_for() {
    assert!(identity(0).chain[0].len() < 400);
    for size in [500, 1000, 4000, 60_000] {
        let length = identity(size).chain[0].len();
        assert!(length.abs_diff(size) < 12, "{length} for {size}");
    }
}

#[test]
fn a_certificate_is_read_as_an_editor_saves_it() {
    let pem = self_signed(0).unwrap();
    let read = |text: &str| Identity::from_pem(text.as_bytes()).map(|own| own.chain);
    let saved = format!("\u{feff}{}\r\n", pem.replace('\n', "\r\n"));
    assert_eq!(read(&saved).unwrap(), read(&pem).unwrap());
    let key = &pem[pem.rfind("-----BEGIN").unwrap()..];
    assert!(
        read(key)
            .unwrap_err()
            .to_string()
            .contains("no certificate")
    );
}
