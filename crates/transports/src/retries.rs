//! A resolver's rules for asking again, and the timer that follows them for one server.
//!
//! The timeout restarts with each fragment that arrives, and when it fires only the unanswered
//! requests are sent again. There is no faster recovery, such as on a gap in the sequence. This
//! timer is a model of the resolver's, and departs from it:
//!
//! - It smooths every resolver's round trips as in RFC 6298. BIND uses no variance, and Unbound's
//!   estimate starts from zero and doubles at every second timeout.
//! - Its retry keeps the port and the ID, so a late fragment still counts.
//! - Only an exchange's first response is a sample. Where no datagram gets through, the TCP
//!   handshake is the sample.
//! - The first datagram that is much slower than any before it is retried needlessly.
//!
//! The resolver's connection to its sidecar succeeds at once, whatever becomes of the sidecar's
//! own. Knot Resolver therefore takes the sidecar's handshake for part of the answer's round trip,
//! and its next few timeouts are longer. Where a server's TCP is blocked, it waits for the
//! SERVFAIL, and does not try another server after 2 s.

use std::num::NonZeroU32;
use std::time::{Duration, Instant};

/// The rules by which the sidecar sends again what the resolver cannot: whatever follows an
/// exchange's first response, and a query that came over TCP.
#[derive(Clone, Copy, Debug)]
pub struct Retries {
    /// The timeout for a server that has not yet answered.
    pub first_timeout: Duration,
    /// The least that a timeout allows above the smoothed round trip.
    pub margin: Duration,
    pub min_timeout: Duration,
    pub max_timeout: Duration,
    /// Timeouts in a row that leave the timeout as it is. Each further one doubles it.
    pub steady_timeouts: u32,
    /// Timeouts in a row after which TCP is tried.
    pub tcp_after: Option<NonZeroU32>,
    /// A server whose timeout exceeds this is asked over TCP.
    pub max_udp_timeout: Option<Duration>,
    /// How long a TCP handshake may take before datagrams resume beside it.
    pub connect_timeout: Option<Duration>,
    pub give_up: Duration,
}

impl Retries {
    /// For a sidecar that is told nothing of its resolver.
    pub const DEFAULT: Self = Self {
        first_timeout: Duration::from_millis(400),
        margin: Duration::from_millis(20),
        min_timeout: Duration::ZERO,
        max_timeout: Duration::from_secs(10),
        steady_timeouts: 0,
        tcp_after: NonZeroU32::new(2),
        max_udp_timeout: Some(Duration::from_secs(2)),
        connect_timeout: Some(Duration::from_secs(2)),
        give_up: Duration::from_millis(9500),
    };
}

/// Enough to take any timeout to its cap.
const MAX_BACKOFF: u32 = 16;
/// Answers whose sizes differ by less than a packet take about equally long.
const PACKET: usize = 1500;
/// How long the timer keeps allowing for a server's largest datagram.
const LARGEST_LIFETIME: Duration = Duration::from_secs(60);

#[derive(Clone, Copy, Default)]
pub(crate) struct Rtt {
    /// Smoothed round-trip time and its variance, as in RFC 6298.
    estimate: Option<(Duration, Duration)>,
    /// Timeouts since the last sample.
    pub backoff: u32,
    largest: Option<Largest>,
}

#[derive(Clone, Copy)]
struct Largest {
    size: usize,
    took: Duration,
    at: Instant,
}

impl Rtt {
    /// The timeout after `more` timeouts than the server's own.
    pub fn timeout(&self, retries: &Retries, more: u32) -> Duration {
        let base = self
            .estimate
            .map_or(retries.first_timeout, |(srtt, variance)| {
                (srtt + (4 * variance).max(retries.margin)).max(retries.min_timeout)
            });
        let doublings = (self.backoff + more).saturating_sub(retries.steady_timeouts);
        (base * (1 << doublings.min(MAX_BACKOFF))).min(retries.max_timeout)
    }

    pub fn smoothed(&self) -> Option<Duration> {
        self.estimate.map(|(srtt, _)| srtt)
    }

    /// No resolver takes a query for lost sooner than this.
    pub fn least_wait(&self, retries: &Retries) -> Duration {
        self.estimate
            .map_or(retries.first_timeout / 2, |(srtt, _)| {
                (srtt + retries.margin / 4).max(retries.min_timeout / 2)
            })
    }

    /// Notes a timeout of a timer set at `backoff`. Queries that time out together count once.
    pub fn timed_out(&mut self, backoff: u32) {
        if self.backoff == backoff {
            self.backoff = (backoff + 1).min(MAX_BACKOFF);
        }
    }

    /// Whether a response that came `took` after a retry more likely answers the first copy: it
    /// came too soon, or a size not seen before explains the delay.
    pub fn is_implausible(&self, took: Duration, size: usize) -> bool {
        let too_soon = self.estimate.is_some_and(|(srtt, _)| took < srtt / 2);
        too_soon || size > self.largest.map_or(0, |largest| largest.size) + PACKET
    }

    /// Notes that a first response of `size` bytes came `took` after its query.
    ///
    /// An answer's size is unknown when its timer is set, so a small answer counts as no faster
    /// than the largest recent one.
    pub fn sample(&mut self, now: Instant, mut took: Duration, size: usize) {
        self.largest
            .take_if(|largest| now - largest.at > LARGEST_LIFETIME);
        match self.largest {
            Some(largest) if size + PACKET <= largest.size => took = took.max(largest.took),
            _ if size > PACKET => {
                self.largest = Some(Largest {
                    size,
                    took,
                    at: now,
                })
            }
            _ => {}
        }
        self.backoff = 0;
        self.estimate = Some(match self.estimate {
            None => (took, took / 2),
            Some((srtt, variance)) => (
                (7 * srtt + took) / 8,
                (3 * variance + srtt.abs_diff(took)) / 4,
            ),
        });
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    const fn ms(count: u64) -> Duration {
        Duration::from_millis(count)
    }

    #[test]
    fn the_timeout_starts_at_400_ms_and_settles_20_ms_above_a_steady_path() {
        let (mut rtt, now) = (Rtt::default(), Instant::now());
        assert_eq!(rtt.timeout(&Retries::DEFAULT, 0), ms(400));
        rtt.sample(now, ms(200), 100);
        assert_eq!(rtt.timeout(&Retries::DEFAULT, 0), ms(600));
        (0..30).for_each(|_| rtt.sample(now, ms(200), 100));
        assert_eq!(rtt.timeout(&Retries::DEFAULT, 0), ms(220));
    }

    #[test]
    fn simultaneous_timeouts_double_it_once_and_a_sample_undoes_that() {
        let (mut rtt, now) = (Rtt::default(), Instant::now());
        (0..5).for_each(|_| rtt.timed_out(0));
        assert_eq!(
            (
                rtt.timeout(&Retries::DEFAULT, 0),
                rtt.timeout(&Retries::DEFAULT, 30)
            ),
            (ms(800), ms(10_000))
        );
        rtt.sample(now, ms(20), 100);
        assert_eq!(rtt.timeout(&Retries::DEFAULT, 0), ms(60));
    }

    #[test]
    fn a_floor_and_steady_timeouts_hold_it_where_the_resolver_does() {
        let retries = Retries {
            min_timeout: ms(800),
            max_timeout: ms(3000),
            steady_timeouts: 2,
            ..Retries::DEFAULT
        };
        let mut rtt = Rtt::default();
        rtt.sample(Instant::now(), ms(20), 100);
        assert_eq!(
            [0, 1, 2, 3, 4].map(|more| rtt.timeout(&retries, more)),
            [800, 800, 800, 1600, 3000].map(ms)
        );
    }

    #[test]
    fn small_answers_shrink_it_below_a_large_one_only_after_a_minute() {
        let (mut rtt, now) = (Rtt::default(), Instant::now());
        rtt.sample(now, ms(210), 24_000);
        (0..200).for_each(|_| rtt.sample(now, ms(21), 100));
        assert_eq!(rtt.timeout(&Retries::DEFAULT, 0), ms(230));
        (0..200).for_each(|_| rtt.sample(now + ms(61_000), ms(21), 100));
        assert_eq!(rtt.timeout(&Retries::DEFAULT, 0), ms(41));
    }
}
