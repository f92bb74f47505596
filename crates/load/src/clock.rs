//! Waiting for moments in monotonic nanoseconds, and waking on time.

use std::thread;
use std::time::Duration;

use nix::sys::prctl;
pub use pqdns_kernel::clock::{now, wall_offset};

pub const MILLISECOND: u64 = 1_000_000;
pub const SECOND: u64 = 1_000_000_000;

pub fn until(deadline: u64) -> Duration {
    Duration::from_nanos(deadline.saturating_sub(now()))
}

pub fn sleep_until(deadline: u64) {
    thread::sleep(until(deadline));
}

/// Asks for this thread, and those that it starts, to run on time, as far as that is allowed.
pub fn hasten() {
    prctl::set_timerslack(1).ok();
    schedule_as(libc::SCHED_FIFO, 1);
}

/// Gives up the priority that `hasten` took.
pub fn relax() {
    schedule_as(libc::SCHED_OTHER, 0);
}

fn schedule_as(policy: i32, sched_priority: i32) {
    // SAFETY: the kernel only reads the parameter.
    unsafe { libc::sched_setscheduler(0, policy, &libc::sched_param { sched_priority }) };
}
