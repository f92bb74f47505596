//! Ways of carrying large DNS answers between a resolver and a name server.
//!
//! Nothing here opens a socket or reads a clock. [`resolver::Resolver`] and [`server::Server`]
//! take bytes and the time, and give back actions and their next deadline. What differs between
//! transports is behind the traits of `requester` and `responder`.

mod arrf;
mod askers;
mod cookie;
pub mod counters;
mod ds_hint;
mod exchange;
mod flight;
mod guard;
pub mod message;
mod padding;
mod plain;
pub mod pool;
mod protocols;
mod qbf;
mod rate;
mod reply;
mod requester;
pub mod resolver;
mod responder;
pub mod retries;
mod rewrite;
pub mod segment;
pub mod server;
mod sigtag;
pub mod streams;
pub mod table;
pub mod transport;
mod turbodns;
mod window;

/// Property tests run the same cases every time.
#[cfg(test)]
fn seeded() -> proptest::test_runner::Config {
    proptest::test_runner::Config {
        rng_seed: proptest::test_runner::RngSeed::Fixed(53),
        failure_persistence: None,
        ..Default::default()
    }
}
