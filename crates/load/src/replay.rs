//! The `replay` workload: each query leaves at its time, whatever became of those before it.
//!
//! While it runs it prints `{"finished": N}` lines. Then come an empty line, and a table with a
//! header and tabs.

mod channel;
mod engine;
mod lanes;
mod rows;

use std::io::{BufRead, BufWriter, Write};
use std::num::NonZeroUsize;
use std::path::PathBuf;
use std::sync::mpsc;
use std::thread;

use anyhow::{Context, Result};
use serde::Deserialize;
use serde_json::json;

use self::engine::Engine;
use self::rows::Table;
use crate::clock::{self, SECOND};
use crate::exchange::Client;
use crate::input;
use crate::pellet::Pellet;
use crate::schedule::{Schedule, Timing};
use crate::socket::Stamps;

const PROGRESS_EVERY: u64 = SECOND / 5;

#[derive(Deserialize)]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
struct Request {
    #[serde(flatten)]
    client: Client,
    pellet: PathBuf,
    #[serde(default)]
    timing: Timing,
    /// A query that is due waits while this many are unanswered, so that the server sets the pace.
    in_flight: Option<NonZeroUsize>,
    /// Every reply over UDP is taken for truncated.
    #[serde(default)]
    again_over_tcp: bool,
}

pub fn run(input: &mut impl BufRead, output: &mut impl Write, stamps: Stamps) -> Result<()> {
    let request: Request = input::read(input)?;
    let client = request.client.checked(stamps)?;
    let pellet = Pellet::open(&request.pellet)?;
    let schedule = Schedule::new(&request.timing, &pellet)?;
    let mut engine = Engine::new(client, &schedule)
        .with_context(|| format!("cannot open sockets to {}", client.server))?;
    engine.most_in_flight = request.in_flight.map_or(usize::MAX, NonZeroUsize::get);
    engine.again_over_tcp = request.again_over_tcp;
    let wall_offset = clock::wall_offset();
    // On a thread of its own, since a disk may make it wait.
    let (batches, to_store) = mpsc::channel();
    let storing = thread::spawn(|| rows::store(to_store));
    clock::hasten();
    while engine.finished < schedule.queries {
        engine.run_until(clock::now() + PROGRESS_EVERY)?;
        if batches.send(engine.take_rows()).is_err() {
            break;
        }
        // This also ends a replay whose caller has gone.
        input::print(output, &json!({"finished": engine.finished}))?;
    }
    clock::relax();
    drop(batches);
    let stored = storing.join().expect("storing does not panic");
    let stored = stored.context("cannot keep the queries' rows on disk")?;
    let table = Table {
        schedule: &schedule,
        start: engine.start,
        wall_offset,
    };
    table
        .print(stored, &mut BufWriter::with_capacity(1 << 16, output))
        .context("cannot write to stdout")
}
