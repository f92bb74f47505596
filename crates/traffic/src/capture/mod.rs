//! Reads captures: frames, then IP packets, then DNS messages.

mod dialogue;
pub mod flows;
pub mod frames;
mod link;
mod proxy;
mod reassembly;
mod stream;

use std::io::{Cursor, Read};

use self::dialogue::Dialogue;
use self::reassembly::Reassembly;
use crate::error::Result;
use crate::input::Format;
use crate::intake::{Intake, Times, fingerprint};
use crate::summary::Ignore;

/// What one file leaves unfinished, the next goes on with.
pub struct Reader {
    dialogue: Dialogue,
    reassembly: Reassembly,
}

impl Reader {
    pub fn new(port: u16) -> Self {
        Self {
            dialogue: Dialogue::default(),
            reassembly: Reassembly::new(port),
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
        let Self {
            dialogue,
            reassembly,
        } = self;
        let (mut packets, mut unread, mut unknown_type) = (0, 0u64, 0);
        let problem = frames::read(format, stream, |frame| {
            packets += 1;
            let (interface, is_outgoing) = link::interface(frame.link_type, frame.data);
            dialogue.interface = fingerprint((intake.file, frame.interface, interface)) as u16;
            dialogue.is_outgoing = is_outgoing;
            let mut is_counted = false;
            let reason = match link::ip_packet(frame.link_type, frame.data) {
                Ok(packet) => {
                    reassembly.packet(frame.micros, packet, 0, &mut |path, micros, data| {
                        is_counted |= dialogue.message(path, micros, data, intake);
                    })
                }
                Err(reason) => reason,
            };
            if !is_counted {
                intake.traffic.summary.count(reason);
            }
            if reason == Ignore::OtherLinkType {
                (unread, unknown_type) = (unread + 1, frame.link_type);
            }
            dialogue.failure.take().map_or(Ok(()), Err)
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
        self.reassembly.finish(&mut |path, micros, data| {
            self.dialogue.message(path, micros, data, intake);
        });
        self.dialogue.failure.map_or(Ok(()), Err)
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
