//! Sorts any number of queries by time, in runs on disk, so that memory does not grow with them.

use std::cmp::Reverse;
use std::collections::BinaryHeap;
use std::fs::File;
use std::hash::{BuildHasher, Hash};
use std::io::{self, Write};
use std::os::unix::fs::FileExt;

const BYTES: usize = 30;
const READ_AHEAD: u64 = 256 * BYTES as u64;

#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct Query {
    pub micros: u64,
    pub client: u32,
    pub question: u32,
    pub edns: Option<Edns>,
    /// The number of its sender and server, if it was seen on the wire.
    pub route: Option<u32>,
    pub marks: Marks,
}

/// What decides, once all is read, whether a query is kept and how it is counted.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct Marks {
    /// The same for two sightings of one datagram; 0 if unknown.
    pub fingerprint: u32,
    /// Differs from one interface to another.
    pub interface: u16,
    pub is_outgoing: bool,
    pub is_captured: bool,
    pub is_tcp: bool,
    /// RD was clear.
    pub is_iterative: bool,
    pub cd: bool,
    /// A reply, which stands for its query where no queries were logged.
    pub is_reply: bool,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Edns {
    pub size: u16,
    pub dnssec_ok: bool,
}

/// Never 0, and the same in every run.
pub fn fingerprint(of: impl Hash) -> u32 {
    (foldhash::quality::FixedState::default().hash_one(of) as u32).max(1)
}

impl Query {
    fn encode(&self, out: &mut Vec<u8>) {
        out.extend(self.micros.to_le_bytes());
        out.extend(self.client.to_le_bytes());
        out.extend(self.question.to_le_bytes());
        out.extend(self.edns.map_or(0, |edns| edns.size).to_le_bytes());
        out.push(self.edns.map_or(0, |edns| 1 + u8::from(edns.dnssec_ok)));
        out.extend(self.route.map_or(0, |route| route + 1).to_le_bytes());
        let marks = self.marks;
        out.extend(marks.fingerprint.to_le_bytes());
        out.extend(marks.interface.to_le_bytes());
        let flags = [
            marks.is_outgoing,
            marks.is_captured,
            marks.is_tcp,
            marks.is_iterative,
            marks.cd,
            marks.is_reply,
        ];
        out.push((flags.iter().rev()).fold(0, |bits, &flag| bits << 1 | u8::from(flag)));
    }

    fn decode(bytes: &[u8; BYTES]) -> Self {
        fn field<const N: usize>(bytes: &[u8], start: usize) -> [u8; N] {
            std::array::from_fn(|index| bytes[start + index])
        }
        let [is_outgoing, is_captured, is_tcp, is_iterative, cd, is_reply] =
            std::array::from_fn(|bit| bytes[29] >> bit & 1 == 1);
        Self {
            micros: u64::from_le_bytes(field(bytes, 0)),
            client: u32::from_le_bytes(field(bytes, 8)),
            question: u32::from_le_bytes(field(bytes, 12)),
            edns: (bytes[18] > 0).then(|| Edns {
                size: u16::from_le_bytes(field(bytes, 16)),
                dnssec_ok: bytes[18] == 2,
            }),
            route: u32::from_le_bytes(field(bytes, 19)).checked_sub(1),
            marks: Marks {
                fingerprint: u32::from_le_bytes(field(bytes, 23)),
                interface: u16::from_le_bytes(field(bytes, 27)),
                is_outgoing,
                is_captured,
                is_tcp,
                is_iterative,
                cd,
                is_reply,
            },
        }
    }
}

pub struct Spool {
    file: File,
    run_length: usize,
    held: Vec<Query>,
    runs: Vec<Run>,
}

struct Run {
    next: u64,
    end: u64,
    /// Last first.
    ahead: Vec<Query>,
}

impl Run {
    /// The time of the query that is now last in `ahead`.
    fn peek(&mut self, file: &File) -> io::Result<Option<u64>> {
        if self.ahead.is_empty() {
            let mut bytes = vec![0; READ_AHEAD.min(self.end - self.next) as usize];
            file.read_exact_at(&mut bytes, self.next)?;
            self.next += bytes.len() as u64;
            (self.ahead).extend(bytes.as_chunks().0.iter().rev().map(Query::decode));
        }
        Ok(self.ahead.last().map(|query| query.micros))
    }
}

impl Spool {
    pub fn new(file: File, run_length: usize) -> Self {
        Self {
            file,
            run_length,
            held: Vec::new(),
            runs: Vec::new(),
        }
    }

    pub fn push(&mut self, query: Query) -> io::Result<()> {
        self.held.push(query);
        if self.held.len() == self.run_length {
            self.spill()?;
        }
        Ok(())
    }

    fn spill(&mut self) -> io::Result<()> {
        self.held.sort_by_key(|query| query.micros);
        let mut bytes = Vec::with_capacity(self.held.len() * BYTES);
        (self.held.drain(..)).for_each(|query| query.encode(&mut bytes));
        let next = self.runs.last().map_or(0, |run| run.end);
        self.runs.push(Run {
            next,
            end: next + bytes.len() as u64,
            ahead: Vec::new(),
        });
        self.file.write_all(&bytes)
    }

    /// Queries of the same time keep their order.
    pub fn drain(mut self, mut each: impl FnMut(Query) -> io::Result<()>) -> io::Result<()> {
        self.spill()?;
        let mut heads = BinaryHeap::new();
        for (index, run) in self.runs.iter_mut().enumerate() {
            heads.extend(run.peek(&self.file)?.map(|time| Reverse((time, index))));
        }
        while let Some(Reverse((_, index))) = heads.pop() {
            let run = &mut self.runs[index];
            each(run.ahead.pop().expect("it was peeked at"))?;
            heads.extend(run.peek(&self.file)?.map(|time| Reverse((time, index))));
        }
        Ok(())
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;

    proptest! {
        #![proptest_config(crate::seeded())]

        #[test]
        fn it_is_a_stable_sort(
            rows in prop::collection::vec(
                (0..50u64, any::<(u32, u32, Option<(u16, bool)>, Option<u16>, [bool; 6])>()),
                0..700,
            ),
            run_length in 1..400usize,
        ) {
            let mut spool = Spool::new(tempfile::tempfile()?, run_length);
            let (mut given, mut sorted) = (Vec::new(), Vec::new());
            for (micros, (client, question, edns, route, flags)) in rows {
                let [is_outgoing, is_captured, is_tcp, is_iterative, cd, is_reply] = flags;
                let marks = Marks {
                    fingerprint: !client, interface: question as u16,
                    is_outgoing, is_captured, is_tcp, is_iterative, cd, is_reply,
                };
                let route = route.map(u32::from);
                let edns = edns.map(|(size, dnssec_ok)| Edns { size, dnssec_ok });
                given.push(Query { micros, client, question, edns, route, marks });
                spool.push(given[given.len() - 1])?;
            }
            spool.drain(|query| {
                sorted.push(query);
                Ok(())
            })?;
            given.sort_by_key(|query| query.micros);
            prop_assert_eq!(sorted, given);
        }
    }
}
