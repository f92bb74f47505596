//! The `replay` workload: each query leaves at its time, whatever became of those before it.
//!
//! While it runs it prints `{"finished": N}` lines. Then come an empty line, and a table with a
//! header and tabs.

mod channel;
mod engine;
mod lanes;

use std::io::{self, BufRead, BufWriter, Write};
use std::num::NonZeroUsize;
use std::path::PathBuf;

use anyhow::{Context, Result};
use serde::Deserialize;
use serde_json::json;

use self::engine::{Engine, Row};
use crate::clock::{self, SECOND};
use crate::exchange::Client;
use crate::input;
use crate::pellet::Pellet;
use crate::schedule::{Slot, Timing};
use crate::socket::Stamps;

const PROGRESS_EVERY: u64 = SECOND / 5;
const COLUMNS: &str = "query\tclient\tname\tqtype\tplannedNs\tstartNs\tlatencyNs\trcode\terror\t\
                       ad\ttc\ttcp\tattempts\tbytes\tport\tid";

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
    let slots = request.timing.slots(&pellet)?;
    let mut engine = Engine::new(client, &pellet, &slots, request.timing.seed)
        .with_context(|| format!("cannot open sockets to {}", client.server))?;
    engine.most_in_flight = request.in_flight.map_or(usize::MAX, NonZeroUsize::get);
    engine.again_over_tcp = request.again_over_tcp;
    let wall_offset = clock::wall_offset();
    clock::hasten();
    while engine.finished < slots.len() {
        engine.run_until(clock::now() + PROGRESS_EVERY)?;
        // This also ends a replay whose caller has gone.
        input::print(output, &json!({"finished": engine.finished}))?;
    }
    clock::relax();
    let table = Table {
        pellet: &pellet,
        slots: &slots,
        start: engine.start,
        wall_offset,
    };
    table
        .write(&mut BufWriter::with_capacity(1 << 16, output), &engine.rows)
        .context("cannot write to stdout")
}

struct Table<'a> {
    pellet: &'a Pellet,
    slots: &'a [Slot],
    start: u64,
    wall_offset: i64,
}

impl Table<'_> {
    fn write(&self, out: &mut impl Write, rows: &[Row]) -> io::Result<()> {
        let wall = |time: u64| time.saturating_add_signed(self.wall_offset);
        writeln!(out, "\n{COLUMNS}")?;
        for (index, (slot, row)) in self.slots.iter().zip(rows).enumerate() {
            let question = self.pellet.question(slot.entry as usize);
            let (planned, start) = (wall(self.start + slot.time), wall(row.start));
            write!(
                out,
                "{index}\t{}\t{question}\t{planned}\t{start}\t",
                slot.client
            )?;
            if let Some(latency) = row.latency {
                write!(out, "{latency}")?;
            }
            match row.result {
                Ok(rcode) => write!(out, "\t{rcode}\t")?,
                Err(error) => write!(out, "\t\t{error}")?,
            }
            let Row {
                ad,
                truncated,
                tcp,
                attempts,
                bytes,
                port,
                id,
                ..
            } = row;
            writeln!(
                out,
                "\t{ad}\t{truncated}\t{tcp}\t{attempts}\t{bytes}\t{port}\t{id}"
            )?;
        }
        out.flush()
    }
}
