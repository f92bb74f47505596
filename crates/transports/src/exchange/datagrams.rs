//! An exchange's datagrams: its requests, their cookies, and the responses.

use std::time::{Duration, Instant};

use super::{Exchange, Phase, parsed};
use crate::message::{Message, flag, option, rcode};
use crate::requester::{Context, Requester, Shared, Step};
use crate::segment::{Segment, Verdict};

/// How long the rest of an answer may trail its first datagram and still go to the resolver in one
/// piece. Fetched over TCP, it would seem to have taken no time, and unsettle the resolver's timer.
const TRAILING: Duration = Duration::from_millis(5);
/// New cookies that one exchange tries before it turns to TCP.
const MAX_COOKIE_RETRIES: u32 = 2;

impl Exchange {
    pub fn datagram(&mut self, shared: &mut Shared, now: Instant, bytes: &[u8]) {
        self.flight.unanswered = self.flight.unanswered.saturating_sub(1);
        let Some(received) = Message::parse(bytes).filter(|_| shared.settings.guard) else {
            return self.response(shared, now, bytes);
        };
        let Some(cookie) = received.option(option::COOKIE) else {
            return self.response(shared, now, bytes);
        };
        let expected = received.has(flag::QR) && self.query.starts_with(&bytes[..2]);
        if !(expected && shared.cookies.keep(now, self.server, cookie)) {
            shared.counters.refused_unsolicited += 1;
        } else if self.is_open() && received.extended_rcode() == rcode::BADCOOKIE {
            self.bad_cookie(shared, now, cookie);
        } else if let Some(plain) = received.with_option(option::COOKIE, None) {
            self.response(shared, now, &plain);
        }
    }

    /// Asks again with the server's cookie.
    ///
    /// This gives no RTT sample: so small a response would set the timer too short for a large
    /// one on a slow link.
    fn bad_cookie(&mut self, shared: &mut Shared, now: Instant, cookie: &[u8]) {
        // Requests that left together are each turned down, and have all been sent again.
        if cookie == self.flight.cookie || self.requester.is_none() {
            return;
        }
        if self.phase == Phase::Overtaken {
            return self.abandon_datagrams(shared, now);
        }
        if self.cookie_retries == MAX_COOKIE_RETRIES {
            // While a request is open, this may be the late refusal of an earlier one.
            if self.flight.unanswered == 0 {
                self.abandon_datagrams(shared, now);
            }
            return;
        }
        self.cookie_retries += 1;
        shared.counters.cookie_retries += 1;
        self.timeouts = 0;
        // The client does not know of the second round trip, and would take it for loss.
        let round_trip = now - self.flight.last_sent().unwrap_or(now);
        if now + round_trip + TRAILING + shared.settings.retries.margin > self.timer {
            self.take_over(shared, now);
        }
        self.flight.start_again();
        self.transmit(shared, now);
    }

    /// Takes a datagram that has no DNS cookie, or no longer has one.
    fn response(&mut self, shared: &mut Shared, now: Instant, bytes: &[u8]) {
        if let Some(took) = self.flight.correction(bytes) {
            shared.update_rtt(now, self.server, |rtt| rtt.sample(now, took, bytes.len()));
        }
        if !self.is_open() {
            if self.phase == Phase::Lingering && self.flight.unanswered == 0 {
                self.phase = Phase::Closed;
            }
            return;
        }
        let Some(response) = Message::parse(bytes) else {
            shared.counters.refused_malformed += 1;
            return;
        };
        if self.phase == Phase::Overtaken && response.has(flag::TC) {
            return self.abandon_datagrams(shared, now);
        }
        let step = self.with_requester(shared, now, |requester, cx| {
            if response.has(flag::QR) && response.id() == cx.query.id() {
                requester.receive(cx, &response)
            } else {
                cx.unsolicited()
            }
        });
        let Some(step) = step.filter(|step| !matches!(step, Step::Ignored)) else {
            return;
        };
        if self.responses == 0 {
            shared.update_rtt(now, self.server, |rtt| {
                self.flight.first_response(now, bytes, rtt)
            });
            shared.counters.truncations += u64::from(response.has(flag::TC));
        }
        self.responses += 1;
        self.timeouts = 0;
        match step {
            Step::Answer(answer) => self.answered(shared, now, answer),
            Step::UseTcp => {
                shared.counters.uncarried += u64::from(parsed(&self.query).opt().is_none());
                self.abandon_datagrams(shared, now)
            }
            Step::Progress | Step::Ignored => {
                self.take_over(shared, now);
                self.set_timer(shared, now);
            }
        }
    }

    pub fn divert(&mut self, shared: &mut Shared, now: Instant, segment: &Segment) -> Verdict {
        // Data has overtaken the response. If that is lost, only the same SYN can draw it again.
        if self.phase == Phase::Relaying && segment.source == self.server {
            self.take_over(shared, now);
            self.set_timer(shared, now);
        }
        self.with_requester(shared, now, |requester, cx| requester.divert(cx, segment))
            .unwrap_or(if segment.is_syn() {
                Verdict::Drop
            } else {
                Verdict::Pass
            })
    }

    /// The server has responded, but not with the whole answer. TC stops the client's timer.
    fn take_over(&mut self, shared: &Shared, now: Instant) {
        if self.phase == Phase::Relaying {
            self.phase = Phase::Fetching;
            let takes_more = self.client_size > shared.settings.max_udp_size.into();
            self.truncate_at = Some(if takes_more { now + TRAILING } else { now });
        }
    }

    pub(super) fn transmit(&mut self, shared: &mut Shared, now: Instant) {
        self.with_requester(shared, now, |requester, cx| requester.transmit(cx));
        self.set_timer(shared, now);
    }

    /// Every useful response restarts the timer, so a slow link's trickle is not taken for loss.
    fn set_timer(&mut self, shared: &Shared, now: Instant) {
        self.backoff = shared.rtt(self.server).backoff;
        // Before any response the server's own back-off has already counted these timeouts.
        let more = if self.responses == 0 {
            0
        } else {
            self.timeouts
        };
        self.timer = self.give_up.min(now + shared.timeout(self.server, more));
    }

    fn with_requester<T>(
        &mut self,
        shared: &mut Shared,
        now: Instant,
        call: impl FnOnce(&mut dyn Requester, &mut Context) -> T,
    ) -> Option<T> {
        let requester = self.requester.as_deref_mut()?;
        let query = &parsed(&self.query);
        let (id, server, flight) = (self.id, self.server, &mut self.flight);
        Some(call(
            requester,
            &mut Context {
                now,
                id,
                server,
                query,
                shared,
                flight,
            },
        ))
    }
}
