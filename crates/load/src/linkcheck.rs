//! Measures delay, bandwidth and loss to `echo` peers from outside whatever impairs the links.
//! No time taken on one host is compared with one taken on another.

mod dispersion;
mod echo;
mod path;
mod peer;
mod trains;
mod wire;

use std::io::{BufRead, Write};
use std::net::SocketAddr;
use std::sync::Mutex;
use std::thread;

use anyhow::{Context, Result};
use serde::{Deserialize, Serialize};
use serde_json::json;

use crate::clock::{self, SECOND};
use crate::input::{self, BadInput, check_range};
use crate::socket::Stamps;

pub use echo::serve;

/// The largest cell has 64 servers for domains, 64 for TLDs, a root and a client.
const MAX_PEERS: usize = 130;
const MAX_DELAY_PROBES: u32 = 10_000;
const MAX_EXPECTED_DELAY: u64 = 60 * SECOND;
/// Loss probes a second to all peers together. With their replies this leaves an emulator that
/// carries 100,000 packets a second room to spare.
const LOSS_PROBE_RATE: f64 = 25_000.0;

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct Request {
    peers: Vec<Plan>,
}

/// The expectations only size timeouts, pacing and trains.
#[derive(Deserialize)]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
struct Plan {
    address: SocketAddr,
    #[serde(default = "ethernet_mtu")]
    mtu: u16,
    #[serde(default)]
    expect_delay_ns: u64,
    #[serde(default)]
    expect_jitter_ns: u64,
    expect_bytes_per_second: Option<f64>,
    #[serde(default = "default_delay_probes")]
    delay_probes: u32,
    #[serde(default)]
    bandwidth: bool,
    #[serde(default)]
    loss_probes: u32,
}

fn ethernet_mtu() -> u16 {
    1500
}

fn default_delay_probes() -> u32 {
    9
}

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
struct Measurement {
    address: SocketAddr,
    rtt_ns: Vec<u64>,
    probe_bytes: usize,
    bytes_per_second_out: Option<u64>,
    bytes_per_second_in: Option<u64>,
    /// Whether both rates come from even trains. If not, the processor or the sender was the limit.
    bandwidth_steady: Option<bool>,
    loss_out: Count,
    /// The peer answers each probe that reaches it, so `sent` is what `loss_out` received.
    loss_in: Count,
    /// Why the figures are incomplete.
    error: Option<&'static str>,
}

#[derive(Default, Serialize)]
struct Count {
    sent: u32,
    received: u32,
}

/// What the peers' threads share so as not to compete for the processor.
struct Turns {
    free_from: Mutex<u64>,
    loss_probe_rate: f64,
}

impl Turns {
    /// Books the next `duration` that is free, and returns its start.
    fn book(&self, duration: u64) -> u64 {
        let mut free_from = self.free_from.lock().expect("no holder panics");
        let start = clock::now().max(*free_from);
        *free_from = start + duration;
        start
    }
}

impl Plan {
    fn check(&self) -> Result<(), BadInput> {
        check_range("a peer's port", self.address.port(), 1..=u16::MAX)?;
        check_range("mtu", self.mtu, 256..=u16::MAX)?;
        check_range(
            "expectDelayNs",
            self.expect_delay_ns,
            0..=MAX_EXPECTED_DELAY,
        )?;
        check_range(
            "expectJitterNs",
            self.expect_jitter_ns,
            0..=MAX_EXPECTED_DELAY,
        )?;
        check_range(
            "expectBytesPerSecond",
            self.expect_bytes_per_second.unwrap_or(1.0),
            1.0..=1e15,
        )?;
        check_range("delayProbes", self.delay_probes, 0..=MAX_DELAY_PROBES)?;
        check_range("lossProbes", self.loss_probes, 0..=wire::MAX_LOSS_PROBES)
    }
}

pub fn run(input: &mut impl BufRead, output: &mut impl Write, stamps: Stamps) -> Result<()> {
    let Request { peers } = input::read(input)?;
    check_range("the number of peers", peers.len(), 0..=MAX_PEERS)?;
    peers.iter().try_for_each(Plan::check)?;
    clock::hasten();
    let lossy = peers.iter().filter(|plan| plan.loss_probes > 0).count();
    let turns = &Turns {
        free_from: Mutex::new(0),
        loss_probe_rate: LOSS_PROBE_RATE / lossy.max(1) as f64,
    };
    let measurements = thread::scope(|scope| {
        let measure = |plan| scope.spawn(move || peer::measure(plan, turns, stamps));
        let threads: Vec<_> = peers.iter().map(measure).collect();
        let results = threads.into_iter().zip(&peers).map(|(thread, plan)| {
            let result = thread.join().expect("measuring does not panic");
            result.with_context(|| format!("cannot measure {}", plan.address))
        });
        results.collect::<Result<Vec<_>>>()
    })?;
    input::print(output, &json!({ "peers": measurements }))
}
