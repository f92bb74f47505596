//! Monotonic nanoseconds, and their relation to the wall clock.

use std::time::Duration;

use nix::time::ClockId;

pub fn now() -> u64 {
    read(ClockId::CLOCK_MONOTONIC)
}

/// What to add to a monotonic time to get the wall clock's, at present.
pub fn wall_offset() -> i64 {
    // Being descheduled between two readings would skew the offset, so keep the tightest of three.
    let sample = || {
        let (before, wall, after) = (now(), read(ClockId::CLOCK_REALTIME), now());
        (after - before, wall as i64 - before.midpoint(after) as i64)
    };
    sample().min(sample()).min(sample()).1
}

fn read(clock: ClockId) -> u64 {
    Duration::from(clock.now().expect("Linux has this clock")).as_nanos() as u64
}
