//! Shares a capture among the cores. One thread cuts it into messages, several parse those, and
//! one takes them in the capture's order, so the result does not depend on the number of cores.

use std::io;
use std::num::NonZeroUsize;
use std::ops::Range;
use std::sync::mpsc::{self, Receiver, SyncSender};
use std::{mem, thread};

use super::dialogue::{Parsed, Seen};
use crate::error::Result;
use crate::summary::Ignore;

/// A batch stays within a core's cache.
const BATCH_EVENTS: usize = 1024;
const BATCH_BYTES: usize = 256 << 10;
/// More would only wait for the thread that takes the messages.
const MAX_PARSERS: usize = 4;
const QUEUED: usize = 4;

pub enum Event<'a> {
    Message(Seen, Option<&'a [u8]>, &'a Parsed),
    /// With what the frame counts as, if none of its messages counted.
    EndOfFrame(Ignore),
}

enum Kept {
    Message(Seen, Option<Range<usize>>),
    EndOfFrame(Ignore),
}

#[derive(Default)]
struct Batch {
    bytes: Vec<u8>,
    events: Vec<Kept>,
    /// One for each message.
    parsed: Vec<Parsed>,
}

impl Batch {
    fn parse(&mut self) {
        self.parsed.clear();
        for event in &self.events {
            if let Kept::Message(seen, range) = event {
                let data = range.clone().map(|range| &self.bytes[range]);
                self.parsed.push(Parsed::of(seen.path, data));
            }
        }
    }

    fn events(&self) -> impl Iterator<Item = Event<'_>> {
        let mut parsed = self.parsed.iter();
        self.events.iter().map(move |event| match event {
            Kept::Message(seen, range) => Event::Message(
                *seen,
                range.clone().map(|range| &self.bytes[range]),
                parsed.next().expect("the batch has been parsed"),
            ),
            Kept::EndOfFrame(reason) => Event::EndOfFrame(*reason),
        })
    }
}

pub struct Feed {
    batch: Batch,
    /// They take turns.
    parsers: Vec<SyncSender<Batch>>,
    used: Receiver<Batch>,
}

impl Feed {
    pub fn message(&mut self, seen: Seen, data: Option<&[u8]>) {
        let Batch { bytes, events, .. } = &mut self.batch;
        let range = data.map(|data| {
            bytes.extend_from_slice(data);
            bytes.len() - data.len()..bytes.len()
        });
        events.push(Kept::Message(seen, range));
    }

    pub fn end_frame(&mut self, reason: Ignore) -> Result<()> {
        self.batch.events.push(Kept::EndOfFrame(reason));
        if self.batch.events.len() >= BATCH_EVENTS || self.batch.bytes.len() >= BATCH_BYTES {
            self.send()?;
        }
        Ok(())
    }

    /// It fails only once the taker has, whose error is the one reported.
    fn send(&mut self) -> io::Result<()> {
        let mut next = self.used.try_recv().unwrap_or_default();
        next.bytes.clear();
        next.events.clear();
        let sent = self.parsers[0].send(mem::replace(&mut self.batch, next));
        self.parsers.rotate_left(1);
        sent.map_err(|_| io::ErrorKind::BrokenPipe.into())
    }
}

/// `cut` runs on this thread.
pub fn run<T>(
    cut: impl FnOnce(&mut Feed) -> Result<T>,
    mut take: impl FnMut(Event) -> Result<()> + Send,
) -> Result<T> {
    let cores = thread::available_parallelism().map_or(1, NonZeroUsize::get);
    thread::scope(|scope| {
        let (mut parsers, mut results) = (Vec::new(), Vec::new());
        for _ in 0..cores.saturating_sub(1).clamp(1, MAX_PARSERS) {
            let (parser, batches) = mpsc::sync_channel::<Batch>(QUEUED);
            let (done, result) = mpsc::sync_channel(QUEUED);
            thread::Builder::new().spawn_scoped(scope, move || {
                batches.into_iter().try_for_each(|mut batch| {
                    batch.parse();
                    done.send(batch).ok()
                })
            })?;
            parsers.push(parser);
            results.push(result);
        }
        let (give_back, used) = mpsc::channel();
        let taker = thread::Builder::new().spawn_scoped(scope, move || -> Result<()> {
            for batch in results.iter().cycle().map_while(|own| own.recv().ok()) {
                batch.events().try_for_each(&mut take)?;
                give_back.send(batch).ok();
            }
            Ok(())
        })?;
        let mut feed = Feed {
            batch: Batch::default(),
            parsers,
            used,
        };
        let outcome = cut(&mut feed);
        feed.send().ok();
        drop(feed);
        taker.join().expect("the taker does not panic")?;
        outcome
    })
}
