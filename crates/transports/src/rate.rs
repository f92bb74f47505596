//! An allowance of so many events a second for each key, within a cap on memory.

use std::hash::Hash;
use std::time::{Duration, Instant};

use crate::counters::Counters;
use crate::table::Table;

/// A key may use up this much of its rate at once.
const BURST: Duration = Duration::from_secs(1);

#[derive(Clone, Copy)]
struct Allowance {
    whole_at: Instant,
    refusals: u64,
}

pub struct RateLimit<K> {
    allowances: Table<K, Allowance>,
    interval: Duration,
}

impl<K: Clone + Eq + Hash> RateLimit<K> {
    pub fn new(rate: u32, memory: usize) -> Self {
        Self {
            allowances: Table::new(memory, BURST),
            interval: Duration::from_secs(1) / rate.max(1),
        }
    }

    /// Takes one event from the allowance of `key`, or says how many it has been refused.
    pub fn take(&mut self, now: Instant, key: K) -> Result<(), u64> {
        let mut allowance = self.allowances.get(&key).copied().unwrap_or(Allowance {
            whole_at: now,
            refusals: 0,
        });
        let whole_at = allowance.whole_at.max(now) + self.interval;
        let result = if whole_at <= now + BURST {
            allowance.whole_at = whole_at;
            Ok(())
        } else {
            allowance.refusals += 1;
            Err(allowance.refusals)
        };
        // A refusal renews the entry too, so that a full table forgets the busiest keys last.
        self.allowances.insert(now, key, allowance, 0);
        result
    }

    pub fn sweep(&mut self, now: Instant, counters: &mut Counters) {
        self.allowances.sweep(now, counters);
    }

    pub fn deadline(&self) -> Option<Instant> {
        self.allowances.deadline()
    }

    pub fn clear(&mut self) {
        self.allowances.clear();
    }

    pub fn bytes(&self) -> usize {
        self.allowances.bytes()
    }
}
