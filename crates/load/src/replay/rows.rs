//! What became of each query. The rows wait on disk, so that a long replay takes no more memory
//! than a short one, and are printed at the end, so that printing takes no time from the resolver.

use std::fs::File;
use std::io::{self, BufReader, Read, Seek, Write};
use std::sync::mpsc::Receiver;

use domain::base::iana::OptRcode;
use serde::{Deserialize, Serialize};

use crate::schedule::Schedule;

const COLUMNS: &str = "query\tclient\tname\tqtype\tplannedNs\tstartNs\tlatencyNs\trcode\terror\t\
                       ad\ttc\ttcp\tattempts\tbytes\tport\tid";

#[derive(Serialize, Deserialize)]
pub struct Row<'a> {
    pub start: u64,
    pub latency: Option<u64>,
    /// The rcode, or why there is none.
    #[serde(borrow)]
    pub result: Result<u16, &'a str>,
    pub ad: bool,
    pub truncated: bool,
    pub tcp: bool,
    pub attempts: u16,
    pub bytes: u16,
    /// Of the first message.
    pub port: u16,
    pub id: u16,
}

/// Writes the batches to a nameless file in the working directory, each after its length.
pub fn store(batches: Receiver<Vec<Row>>) -> io::Result<File> {
    let mut file = tempfile::tempfile_in(".")?;
    for batch in batches {
        let bytes = postcard::to_allocvec(&batch).map_err(io::Error::other)?;
        file.write_all(&bytes.len().to_ne_bytes())?;
        file.write_all(&bytes)?;
    }
    file.rewind()?;
    Ok(file)
}

pub struct Table<'a> {
    pub schedule: &'a Schedule<'a>,
    pub start: u64,
    pub wall_offset: i64,
}

impl Table<'_> {
    pub fn print(&self, stored: File, out: &mut impl Write) -> io::Result<()> {
        let wall = |time: u64| time.saturating_add_signed(self.wall_offset);
        let mut slots = self.schedule.slots().enumerate().peekable();
        let mut stored = BufReader::new(stored);
        let (mut length, mut bytes) = ([0; size_of::<usize>()], Vec::new());
        writeln!(out, "\n{COLUMNS}")?;
        while slots.peek().is_some() {
            stored.read_exact(&mut length)?;
            bytes.resize(usize::from_ne_bytes(length), 0);
            stored.read_exact(&mut bytes)?;
            let rows: Vec<Row> = postcard::from_bytes(&bytes).map_err(io::Error::other)?;
            for (row, (index, slot)) in rows.iter().zip(&mut slots) {
                let question = self.schedule.pellet.question(slot.entry as usize);
                let (planned, start) = (wall(self.start + slot.time), wall(row.start));
                let client = slot.client;
                write!(out, "{index}\t{client}\t{question}\t{planned}\t{start}\t")?;
                print_outcome(row, out)?;
            }
        }
        out.flush()
    }
}

fn print_outcome(row: &Row, out: &mut impl Write) -> io::Result<()> {
    if let Some(latency) = row.latency {
        write!(out, "{latency}")?;
    }
    match row.result {
        Ok(rcode) => write!(out, "\t{}\t", OptRcode::masked_from_int(rcode))?,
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
    )
}
