//! One direction of a TCP connection: segments in, DNS messages out.

use std::collections::BTreeMap;

use super::flows::Flow;
use super::proxy;

/// Once this much waits behind a gap, the gap is taken to be a segment that was not captured.
const MAX_WAITING_BYTES: usize = 128 << 10;
const MAX_WAITING_SEGMENTS: usize = 256;
/// A segment further than this from the expected one is of a new connection on the same ports.
const MAX_DISTANCE: u32 = 1 << 24;

/// Is told each message and its time, or `None` for one that the capture has only a part of.
pub trait Sink: FnMut(u64, Option<&[u8]>) {}
impl<F: FnMut(u64, Option<&[u8]>)> Sink for F {}

#[derive(Default)]
pub struct Stream {
    syn: Option<u32>,
    /// The sequence number at offset 0.
    origin: Option<u32>,
    offset: u64,
    partial: Vec<u8>,
    /// Whether `partial` is known to start where a message does.
    aligned: bool,
    /// Whether the bytes being passed over have been reported.
    reported: bool,
    waiting: BTreeMap<u64, (u64, Vec<u8>)>,
    waiting_bytes: usize,
}

impl Flow for Stream {
    fn held_bytes(&self) -> usize {
        self.partial.capacity() + self.waiting_bytes + 64 * self.waiting.len()
    }
}

impl Stream {
    pub fn segment(
        &mut self,
        micros: u64,
        mut seq: u32,
        syn: bool,
        data: &[u8],
        sink: &mut impl Sink,
    ) {
        if syn {
            seq = seq.wrapping_add(1);
            if self.syn != Some(seq) {
                self.finish(sink);
                (self.syn, self.origin, self.aligned) = (Some(seq), Some(seq), true);
            }
        }
        if data.is_empty() {
            return;
        }
        let expected = self
            .origin
            .get_or_insert(seq)
            .wrapping_add(self.offset as u32);
        let ahead = seq.wrapping_sub(expected) as i32;
        if ahead.unsigned_abs() > MAX_DISTANCE {
            self.finish(sink);
            self.origin = Some(seq);
            self.append(micros, data, sink);
        } else if ahead <= 0 {
            let new = data.get(ahead.unsigned_abs() as usize..);
            self.append(micros, new.unwrap_or_default(), sink);
        } else {
            let (_, held) =
                (self.waiting.entry(self.offset + ahead as u64)).or_insert((micros, Vec::new()));
            let new = data.get(held.len()..).unwrap_or_default();
            self.waiting_bytes += new.len();
            held.extend(new);
        }
        self.release(MAX_WAITING_SEGMENTS, sink);
    }

    /// Gives up on every gap, and starts afresh.
    pub fn finish(&mut self, sink: &mut impl Sink) {
        self.release(0, sink);
        if !self.partial.is_empty() {
            self.lose(sink);
        }
        *self = Self::default();
    }

    fn release(&mut self, may_wait: usize, sink: &mut impl Sink) {
        while let Some(&start) = self.waiting.keys().next() {
            if start > self.offset {
                if self.waiting.len() <= may_wait && self.waiting_bytes <= MAX_WAITING_BYTES {
                    return;
                }
                self.lose(sink);
                self.offset = start;
            }
            let (micros, data) = self.waiting.remove(&start).expect("it is the first");
            self.waiting_bytes -= data.len();
            let new = data.get((self.offset - start) as usize..);
            self.append(micros, new.unwrap_or_default(), sink);
        }
    }

    fn lose(&mut self, sink: &mut impl Sink) {
        if !self.reported {
            sink(0, None);
        }
        (self.partial, self.aligned, self.reported) = (Vec::new(), false, true);
    }

    fn append(&mut self, micros: u64, data: &[u8], sink: &mut impl Sink) {
        self.offset += data.len() as u64;
        self.partial.extend(data);
        if !self.aligned {
            // Messages nearly always start with a segment: an earlier short one, or this.
            if starts_message(&self.partial) == Some(false) {
                self.lose(sink);
                if starts_message(data) != Some(false) {
                    self.partial.extend(data);
                }
            }
            if starts_message(&self.partial) != Some(true) {
                return;
            }
            (self.aligned, self.reported) = (true, false);
        }
        let mut rest = &self.partial[..];
        while let Some((message, after)) = first_message(rest) {
            sink(micros, Some(message));
            rest = after;
        }
        if rest.len() < self.partial.len() {
            self.partial = rest.to_vec();
        }
    }
}

/// A PROXY header is passed on as a message of its own.
fn first_message(data: &[u8]) -> Option<(&[u8], &[u8])> {
    if proxy::starts(data) {
        return data.split_at_checked(proxy::length(data)?);
    }
    let (length, body) = data.split_first_chunk()?;
    body.split_at_checked(u16::from_be_bytes(*length).into())
}

/// A length and a usual header. `None` if it is too soon to say.
///
/// The question count alone would not do: class IN, at the end of a query, is the same two bytes.
fn starts_message(data: &[u8]) -> Option<bool> {
    if proxy::starts(data) {
        return Some(true);
    }
    let words = data.first_chunk::<14>()?.as_chunks().0;
    let [
        length,
        _id,
        flags,
        questions,
        answers,
        authority,
        additional,
    ] = std::array::from_fn(|index| u16::from_be_bytes(words[index]));
    let (is_reply, opcode) = (flags >> 15 == 1, flags >> 11 & 0xf);
    let most = if is_reply { 255 } else { 3 };
    Some(
        length >= 17
            && opcode == 0
            && questions == 1
            && answers.max(authority).max(additional) <= most,
    )
}

#[cfg(test)]
mod tests {
    use proptest::collection::vec;
    use proptest::prelude::*;

    use super::*;

    fn framed(id: u8) -> Vec<u8> {
        [
            &[0, 21, 7, id],
            &b"\x01\0\0\x01\0\0\0\0\0\0\x03com\0\0\x02\0\x01"[..],
        ]
        .concat()
    }

    /// The IDs that come out, with `None` for each loss.
    fn ids(syn: Option<u32>, segments: &[(u32, &[u8])]) -> Vec<Option<u8>> {
        let (mut stream, mut found) = (Stream::default(), Vec::new());
        let mut sink =
            |_, message: Option<&[u8]>| found.push(message.and_then(|m| m.get(1).copied()));
        if let Some(seq) = syn {
            stream.segment(0, seq, true, &[], &mut sink);
        }
        for &(seq, data) in segments {
            stream.segment(0, seq, false, data, &mut sink);
        }
        stream.finish(&mut sink);
        found
    }

    #[test]
    fn a_segment_that_was_not_captured_costs_one_message() {
        let (one, two, three) = (framed(1), framed(2), framed(3));
        let segments = [
            (1, &one[..]),
            (24, &two[..2]),
            (47, &three[..2]),
            (49, &three[2..]),
        ];
        assert_eq!(ids(Some(0), &segments), [Some(1), None, Some(3)]);
    }

    #[test]
    fn a_capture_may_start_inside_a_message() {
        for cut in 1..23 {
            let segments = [(cut as u32, &framed(1)[cut..]), (23, &framed(2)[..])];
            assert_eq!(ids(None, &segments), [None, Some(2)], "{cut}");
        }
    }

    proptest! {
        #![proptest_config(crate::seeded())]

        #[test]
        fn any_order_overlap_or_repeat_gives_each_message_once(
            syn in prop_oneof![any::<u32>(), u32::MAX - 99..],
            order in (1..40usize).prop_flat_map(|size| {
                let starts: Vec<_> = (0..230).step_by(size).map(|start| (start, size)).collect();
                Just(starts).prop_shuffle()
            }),
            repeats in vec((0..230usize, 1..60usize, any::<prop::sample::Index>()), 0..9),
        ) {
            let bytes: Vec<u8> = (0..10).flat_map(framed).collect();
            let mut order = order;
            for (start, size, place) in repeats {
                order.insert(place.index(order.len()), (start, size));
            }
            let segments: Vec<_> = (order.iter())
                .map(|&(at, n)| (syn.wrapping_add(at as u32 + 1), &bytes[at..230.min(at + n)]))
                .collect();
            prop_assert_eq!(ids(Some(syn), &segments), (0..10).map(Some).collect::<Vec<_>>());
        }

        #[test]
        fn noise_is_held_only_up_to_the_limit(
            segments in vec((0..300_000u32, 0..9000usize, any::<u8>()), 0..200),
        ) {
            let mut stream = Stream::default();
            for (seq, length, byte) in segments {
                let data = vec![byte; length];
                stream.segment(0, seq, byte == 0, &data, &mut |_, _: Option<&[u8]>| {});
                prop_assert!(stream.held_bytes() < 3 * MAX_WAITING_BYTES);
            }
        }
    }
}
