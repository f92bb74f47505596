//! An exchange's connections: the transport's own stream, and ordinary TCP.

use std::time::{Duration, Instant};

use super::{Exchange, Phase, parsed};
use crate::message::Message;
use crate::requester::{Action, Handshake, Shared};
use crate::{padding, streams};

/// A handshake that takes this long may have had its SYN sent twice.
const SYN_TIMEOUT: Duration = Duration::from_secs(1);

impl Exchange {
    pub(super) fn take_stream(&mut self, shared: &mut Shared, now: Instant) {
        let settings = &shared.settings;
        let mut message = self.query.clone();
        self.padded = settings.transport.is_encrypted() && parsed(&message).has_only_opt();
        if self.padded {
            message = padding::padded(message, padding::QUERY_BLOCK);
        }
        self.on_stream = true;
        self.timer = self.give_up.min(now + streams::TIMEOUT);
        // A client that asked over UDP must not take a handshake for loss.
        let least_wait = settings.retries.margin.max(settings.retries.min_timeout);
        self.truncate_at = (!self.askers.over_tcp()).then_some(now + least_wait / 2);
        shared.counters.upstream_queries += 1;
        shared.actions.push_back(Action::Stream {
            exchange: self.id,
            server: self.server,
            message,
        });
    }

    /// It asks as plain DNS does. The stream's answer still counts if it comes first.
    pub fn leave_stream(&mut self, shared: &mut Shared, now: Instant) {
        if self.is_open() && std::mem::take(&mut self.on_stream) {
            shared.counters.stream_fallbacks += u64::from(!self.ticket_refused);
            self.try_next(shared, now);
        }
    }

    pub fn ticket_refused(&mut self, shared: &mut Shared) {
        if self.on_stream && !std::mem::replace(&mut self.ticket_refused, true) {
            shared.counters.stream_fallbacks += 1;
            shared.counters.refused_tickets += 1;
        }
    }

    pub fn connected(&mut self, shared: &mut Shared, now: Instant, handshake: Handshake) {
        shared.counters.tcp_connections += 1;
        // Where no datagram gets through, the handshake is the only measure of the path.
        if let (Handshake::Ordinary, 0, Some(since)) = (handshake, self.responses, self.tcp_since)
            && now - since < SYN_TIMEOUT
        {
            shared.update_rtt(now, self.server, |rtt| rtt.sample(now, now - since, 0));
        }
        if handshake == Handshake::Ordinary {
            self.established();
            if self.hinted && self.is_open() {
                self.truncate_at = Some(now);
            }
        }
    }

    /// It has an ordinary connection, on which recovery from loss is the kernel's.
    pub fn established(&mut self) {
        if self.phase == Phase::Fetching {
            self.timer = self.give_up;
        }
    }

    pub fn tcp_message(&mut self, shared: &mut Shared, now: Instant, bytes: &[u8]) {
        match Message::parse(bytes) {
            _ if !self.is_open() => {}
            Some(answer) if answer.answers(&parsed(&self.query)) => {
                let bytes = if self.padded {
                    padding::stripped(&answer)
                } else {
                    bytes.to_vec()
                };
                self.answered(shared, now, bytes)
            }
            Some(_) => shared.counters.refused_unsolicited += 1,
            None => shared.counters.refused_malformed += 1,
        }
    }

    pub fn disconnected(&mut self, shared: &mut Shared, now: Instant, handshake: Handshake) {
        if !self.is_open() {
            return;
        }
        match handshake {
            Handshake::Embedded => self.abandon_datagrams(shared, now),
            Handshake::Ordinary => {
                self.tcp_since = None;
                self.try_next(shared, now);
            }
        }
    }

    pub(super) fn connect(&mut self, shared: &mut Shared, now: Instant) {
        let own_turn = self.connections == 0 && !self.reason.is_turn_to_tcp() && !self.hinted;
        shared.counters.tcp_fallbacks += u64::from(own_turn);
        shared.counters.upstream_queries += 1;
        self.connections += 1;
        self.tcp_since = Some(now);
        let wait = shared
            .settings
            .retries
            .connect_timeout
            .filter(|_| self.requester.is_some());
        self.timer = wait.map_or(self.give_up, |wait| self.give_up.min(now + wait));
        let (exchange, handshake) = (self.id, Handshake::Ordinary);
        shared.actions.extend([
            Action::Connect {
                exchange,
                handshake,
                server: self.server,
                query_id: parsed(&self.query).id(),
            },
            Action::Write {
                exchange,
                handshake,
                message: self.query.clone(),
            },
        ]);
    }
}
