//! Spreads work over threads while keeping its order, and reports progress.

use std::cell::Cell;
use std::io::Write;
use std::num::NonZeroUsize;
use std::sync::{Mutex, mpsc};
use std::thread;
use std::time::{Duration, Instant};

use crate::error::{Error, Result};

const MAX_THREADS: usize = 1024;
const MAX_BATCH: usize = 128;
/// Batches are small enough that each thread gets this many, so slow algorithms share out evenly.
const BATCHES_PER_THREAD: usize = 256;
/// How far threads may run ahead of the consumer. This bounds memory.
const QUEUED_PER_THREAD: usize = 8;
/// The reference code of some schemes keeps megabytes on the stack.
pub const STACK_BYTES: usize = 16 << 20;
const PROGRESS_INTERVAL: Duration = Duration::from_millis(200);

thread_local! {
    /// Whether this thread is one of `Workers::run`'s, and so has their stack.
    static IS_WORKER: Cell<bool> = const { Cell::new(false) };
}

pub struct Workers(usize);

impl Workers {
    /// One thread a core, unless a number is given.
    pub fn new(threads: Option<usize>) -> Result<Self> {
        let cores = || thread::available_parallelism().map_or(1, NonZeroUsize::get);
        match threads.unwrap_or_else(|| cores().min(MAX_THREADS)) {
            threads @ 1..=MAX_THREADS => Ok(Self(threads)),
            _ => Err(Error::at(
                "threads",
                format!("choose from 1 to {MAX_THREADS}"),
            )),
        }
    }

    /// Runs `work` on batches of `items`, and `consume` on the results in order.
    pub fn run<T: Sync, R: Send>(
        &self,
        items: &[T],
        work: impl Fn(&[T]) -> R + Sync,
        mut consume: impl FnMut(R) -> Result<()>,
    ) -> Result<()> {
        let size = (items.len() / (self.0 * BATCHES_PER_THREAD)).clamp(1, MAX_BATCH);
        // Within `sign-many`, a new thread for each small zone would slow it down.
        if self.0 == 1 && IS_WORKER.get() {
            return items
                .chunks(size)
                .try_for_each(|batch| consume(work(batch)));
        }
        let batches = Mutex::new(items.chunks(size));
        thread::scope(|scope| {
            let (queue, pending) = mpsc::sync_channel(self.0 * QUEUED_PER_THREAD);
            for _ in 0..self.0.min(items.len()) {
                let (queue, batches, work) = (queue.clone(), &batches, &work);
                // A batch's place in the queue is taken under the lock that hands the batch out.
                let claim = move || {
                    let mut batches = batches.lock().ok()?;
                    let batch = batches.next()?;
                    let (sender, receiver) = mpsc::sync_channel(1);
                    queue.send(receiver).ok()?;
                    Some((batch, sender))
                };
                let worker = move || {
                    IS_WORKER.set(true);
                    while let Some((batch, sender)) = claim() {
                        // The receiver is gone only if the consumer failed.
                        let _ = sender.send(work(batch));
                    }
                };
                thread::Builder::new()
                    .stack_size(STACK_BYTES)
                    .spawn_scoped(scope, worker)
                    .map_err(|cause| Error::system(format!("cannot start a thread: {cause}")))?;
            }
            drop(queue);
            (pending.into_iter())
                .try_for_each(|batch| consume(batch.recv().map_err(Error::system)?))
        })
    }
}

/// Writes `progress DONE TOTAL` lines to stderr, counting signatures.
pub struct Progress {
    done: usize,
    total: usize,
    /// None when no reports are wanted.
    due: Option<Instant>,
}

impl Progress {
    pub fn new(wanted: bool, total: usize) -> Self {
        Self {
            done: 0,
            total,
            due: wanted.then(Instant::now),
        }
    }

    pub fn advance(&mut self, count: usize) {
        self.done += count;
        let finished = count > 0 && self.done == self.total;
        if self
            .due
            .is_some_and(|due| finished || due <= Instant::now())
        {
            self.due = Some(Instant::now() + PROGRESS_INTERVAL);
            let line = format!("progress {} {}\n", self.done, self.total);
            // The work is still wanted if nobody listens.
            let _ = std::io::stderr().write_all(line.as_bytes());
        }
    }
}
