//! Goes through all the queries by time: leaves out those that a client did not send, and fills
//! in the times and clients that the files lack.
//!
//! A duplicate has the same port, IPv4 ID and bytes within 1 ms, or within 50 ms on another
//! interface. So a client that sends the same IPv6 datagram twice within 1 ms counts once.

use std::collections::VecDeque;
use std::sync::mpsc::{self, SyncSender};
use std::{io, mem, thread};

use foldhash::HashMap;

use crate::error::{Error, Result};
use crate::folder::Folder;
use crate::job::Job;
use crate::lookups::Verdict;
use crate::spool::{Query, Spool};
use crate::summary::{Ignore, Skip, Summary, Unused};
use crate::traffic::Traffic;

const DEFAULT_RATE: f64 = 100.0;
/// Queries go to the thread that writes them this many at a time.
const BATCH: usize = 4096;
const SECOND: u64 = 1_000_000;
/// No client repeats a datagram this soon.
const COPY_MICROS: u64 = 1000;
/// A datagram can wait in a queue between two interfaces.
const CROSSING_MICROS: u64 = 50_000;
/// No resolver takes longer to reply.
const REPLY_MICROS: u64 = 30 * SECOND;

/// The first and last time at which queries were logged, and not only replies.
#[derive(Clone, Copy, Default)]
pub struct Logged(Option<(u64, u64)>);

impl Logged {
    pub fn add(&mut self, micros: u64) {
        let (first, last) = self.0.unwrap_or((micros, micros));
        self.0 = Some((first.min(micros), last.max(micros)));
    }

    fn may_have_query_for(self, reply: u64) -> bool {
        self.0.is_some_and(|(first, last)| {
            (first.saturating_sub(REPLY_MICROS)..=last.saturating_add(REPLY_MICROS))
                .contains(&reply)
        })
    }
}

/// A fingerprint, a question, and the client; `None` for any whose datagram came into the host.
type Datagram = (u32, u32, Option<u32>);

#[derive(Default)]
struct Copies {
    /// The time and interface.
    recent: HashMap<Datagram, (u64, u16)>,
    by_age: VecDeque<(u64, Datagram)>,
}

impl Copies {
    fn is_copy(&mut self, query: &Query) -> bool {
        let Query { micros, marks, .. } = *query;
        if marks.fingerprint == 0 {
            return false;
        }
        while let Some((then, old)) = self
            .by_age
            .pop_front_if(|(then, _)| micros - *then > CROSSING_MICROS)
        {
            if self.recent.get(&old).is_some_and(|&(last, _)| last == then) {
                self.recent.remove(&old);
            }
        }
        let from = |client| (marks.fingerprint, query.question, client);
        let is_again =
            (self.recent.get(&from(Some(query.client)))).is_some_and(|&(then, interface)| {
                micros - then < COPY_MICROS || interface != marks.interface
            });
        // NAT gives a forwarded datagram another source.
        if is_again || (marks.is_outgoing && self.recent.contains_key(&from(None))) {
            return true;
        }
        for datagram in [from(Some(query.client)), from(None)]
            .into_iter()
            .take(2 - usize::from(marks.is_outgoing))
        {
            self.recent.insert(datagram, (micros, marks.interface));
            self.by_age.push_back((micros, datagram));
        }
        false
    }
}

pub fn write(traffic: Traffic, job: &Job, verdicts: &[Verdict], logged: Logged) -> Result<Summary> {
    let Traffic {
        questions,
        mut answers,
        spool,
        mut summary,
        ..
    } = traffic;
    let mut folder = Folder::new(&job.output, questions)?;
    thread::scope(|scope| {
        let (batches, to_write) = mpsc::sync_channel::<Vec<Query>>(4);
        let write = || {
            to_write
                .into_iter()
                .flatten()
                .try_for_each(|query| folder.add(query))
        };
        let writer = thread::Builder::new().spawn_scoped(scope, write)?;
        let sifted = sift(spool, job, verdicts, logged, &mut summary, batches);
        writer
            .join()
            .expect("the writer does not panic")
            .and(sifted)
    })?;

    let kept = folder.queries;
    if summary.capture.is_some()
        && (summary.skipped_because.get(&Skip::Incomplete)).is_some_and(|&cut| cut * 100 > kept)
    {
        let why = "the capture's snap length is too short, or it lost packets";
        (summary.warnings).push(format!("over 1% of the queries are incomplete: {why}"));
    }
    if kept == 0 {
        return Err(Error::input(summary.emptiness(job.port())));
    }
    if summary.skipped_because.contains_key(&Skip::OwnLookup) {
        let asked = (folder.questions.iter()).filter(|(_, asked)| asked.queries > 0);
        answers.keep_for(asked.map(|(question, _)| (&question.name, question.qtype)));
    }
    folder.finish(&answers, summary)
}

fn sift(
    spool: Spool,
    job: &Job,
    verdicts: &[Verdict],
    logged: Logged,
    summary: &mut Summary,
    batches: SyncSender<Vec<Query>>,
) -> io::Result<()> {
    let (mut copies, mut batch) = (Copies::default(), Vec::<Query>::new());
    let whole_seconds = summary.whole_seconds;
    let send = |batch: &mut Vec<Query>| {
        if whole_seconds {
            spread(batch);
        }
        // It fails only once the writer has, whose error is the one reported.
        let sent = batches.send(mem::take(batch));
        sent.map_err(|_| io::Error::from(io::ErrorKind::BrokenPipe))
    };
    let mut kept = 0u64;
    spool.drain(|mut query| {
        let reason: Option<Unused> = match query.route.map(|route| verdicts[route as usize]) {
            _ if query.marks.is_reply && logged.may_have_query_for(query.micros) => {
                Some(Ignore::Reply.into())
            }
            _ if copies.is_copy(&query) => Some(Skip::Duplicate.into()),
            Some(Verdict::Lookups) => Some(Skip::OwnLookup.into()),
            Some(Verdict::LookupsIfIterative) if query.marks.is_iterative => {
                Some(Skip::OwnLookup.into())
            }
            _ => None,
        };
        tally(summary, &query, reason.is_none());
        if let Some(reason) = reason {
            summary.count(reason);
            return Ok(());
        }
        // Modelled queries are evenly spaced, and modelled clients take turns.
        if summary.timing == "modelled" {
            query.micros = (kept as f64 * 1e6 / job.rate.unwrap_or(DEFAULT_RATE)).round() as u64;
        }
        if summary.clients_modelled {
            query.client = kept as u32 % job.clients.map_or(1, u32::from);
        }
        kept += 1;
        let ends_a_second = batch.last().is_some_and(|last| last.micros != query.micros);
        if batch.len() >= BATCH && (ends_a_second || !whole_seconds) {
            send(&mut batch)?;
        }
        batch.push(query);
        Ok(())
    })?;
    send(&mut batch)
}

fn tally(summary: &mut Summary, query: &Query, is_kept: bool) {
    let marks = query.marks;
    match &mut summary.capture {
        Some(capture) if marks.is_captured && is_kept => {
            capture.tally(marks.is_tcp).queries += 1;
            capture.rd_set += u64::from(marks.is_iterative);
            capture.cd_cleared += u64::from(marks.cd);
        }
        Some(capture) if marks.is_captured => capture.tally(marks.is_tcp).skipped += 1,
        _ => {}
    }
}

/// As logged, all the queries of a second would be replayed in one burst.
fn spread(queries: &mut [Query]) {
    for second in queries.chunk_by_mut(|one, other| one.micros == other.micros) {
        let count = second.len() as u64;
        for (place, query) in (0..).zip(second) {
            query.micros += place * SECOND / count;
        }
    }
}
