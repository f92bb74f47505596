//! Reads captures: frames, then IP packets, then DNS messages.

mod dialogue;
pub mod flows;
pub mod frames;
mod link;
mod pipeline;
mod proxy;
mod reassembly;
mod stream;

use std::io::{Cursor, Read};

use self::dialogue::{Dialogue, Parsed, Seen};
use self::pipeline::{Event, Feed};
use self::reassembly::Reassembly;
use crate::error::Result;
use crate::input::Format;
use crate::intake::{Intake, Times};
use crate::spool::fingerprint;
use crate::summary::Ignore;

/// What one file leaves unfinished, the next goes on with.
pub struct Reader {
    dialogue: Dialogue,
    reassembly: Reassembly,
    /// These two are of the latest frame.
    interface: u16,
    is_outgoing: bool,
}

impl Reader {
    pub fn new(port: u16) -> Self {
        Self {
            dialogue: Dialogue::default(),
            reassembly: Reassembly::new(port),
            interface: 0,
            is_outgoing: false,
        }
    }

    pub fn read(
        &mut self,
        format: Format,
        stream: Box<dyn Read>,
        intake: &mut Intake,
    ) -> Result<()> {
        let name = if matches!(format, Format::Pcap) {
            "pcap"
        } else {
            "pcapng"
        };
        intake.traffic.summary.read_as("capture", name);
        intake.has_times(Times::Utc)?;
        let (mut packets, mut unread, mut unknown_type) = (0, 0u64, 0);
        let (file, mut is_counted) = (intake.file, false);
        let cut = |feed: &mut Feed| {
            frames::read(format, stream, |frame| {
                packets += 1;
                let (interface, is_outgoing) = link::interface(frame.link_type, frame.data);
                let interface = fingerprint((file, frame.interface, interface)) as u16;
                (self.interface, self.is_outgoing) = (interface, is_outgoing);
                let mut found = |path, micros, data: Option<&[u8]>| {
                    feed.message(Seen::new(path, micros, interface, is_outgoing), data);
                };
                let reason = match link::ip_packet(frame.link_type, frame.data) {
                    Ok(packet) => self.reassembly.packet(frame.micros, packet, 0, &mut found),
                    Err(reason) => reason,
                };
                if reason == Ignore::OtherLinkType {
                    (unread, unknown_type) = (unread + 1, frame.link_type);
                }
                feed.end_frame(reason)
            })
        };
        let problem = pipeline::run(cut, |event| {
            match event {
                Event::Message(seen, data, parsed) => {
                    is_counted |= self.dialogue.message(seen, data, parsed, intake)?;
                }
                Event::EndOfFrame(_) if is_counted => is_counted = false,
                Event::EndOfFrame(reason) => intake.traffic.summary.count(reason),
            }
            Ok(())
        })?;

        let summary = &mut intake.traffic.summary;
        summary.capture.get_or_insert_default().packets += packets;
        if let Some(problem) = problem {
            (summary.warnings).push(format!(
                "the capture is {problem}; it was read up to packet {packets}"
            ));
        }
        if unread > 0 {
            summary.warnings.push(format!(
                "link type {unknown_type} is not Ethernet, Linux cooked, raw IP or loopback, \
                 so {unread} of the packets were not read"
            ));
        }
        Ok(())
    }

    pub fn finish(mut self, intake: &mut Intake) -> Result<()> {
        let mut outcome = Ok(false);
        self.reassembly.finish(&mut |path, micros, data| {
            if outcome.is_ok() {
                let seen = Seen::new(path, micros, self.interface, self.is_outgoing);
                outcome = (self.dialogue).message(seen, data, &Parsed::of(path, data), intake);
            }
        });
        outcome.map(drop)
    }
}

/// `head` is the start of a capture.
pub fn first_time(format: Format, head: &[u8]) -> Option<u64> {
    let mut first = None;
    let read = frames::read(format, Box::new(Cursor::new(head.to_vec())), |frame| {
        first.get_or_insert(frame.micros);
        Ok(())
    });
    read.ok().and(first)
}
