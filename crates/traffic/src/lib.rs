//! Fills a traffic folder, by [`import`] from a capture or a list, or by [`generate`].

mod anonymize;
mod answers;
mod capture;
pub mod error;
mod folder;
pub mod generate;
pub mod import;
mod input;
mod list;
mod message;
mod name;
mod pellet;
mod spool;
mod suffix;
pub mod summary;
mod traffic;

#[cfg(test)]
fn seeded() -> proptest::test_runner::Config {
    proptest::test_runner::Config {
        rng_seed: proptest::test_runner::RngSeed::Fixed(53),
        failure_persistence: None,
        ..Default::default()
    }
}
