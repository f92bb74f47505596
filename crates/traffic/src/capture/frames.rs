//! The frames of a pcap or pcapng file, as far as it can be read.

use std::cell::RefCell;
use std::io::{self, Read};
use std::mem;

use pcap_parser::traits::PcapReaderIterator;
use pcap_parser::{
    Block, InterfaceDescriptionBlock, LegacyPcapReader, OptionCode, PcapBlockOwned, PcapError,
    PcapNGReader,
};

use crate::error::{Error, Result};
use crate::input::Format;

/// Also the largest block. libpcap's largest frame is 256 KiB.
const BUFFER: usize = 4 << 20;
/// What is read at once stays in a core's cache.
const READ_BYTES: usize = 128 << 10;
const MAX_INTERFACES: usize = 1 << 16;
const MILLION: u64 = 1_000_000;

pub struct Frame<'a> {
    pub micros: u64,
    pub link_type: u16,
    /// Its number in a pcapng file.
    pub interface: u32,
    pub data: &'a [u8],
}

struct Interface {
    link_type: u16,
    ticks_a_second: u64,
    offset_seconds: i64,
}

impl Interface {
    fn described(block: &InterfaceDescriptionBlock, big_endian: bool) -> Option<Self> {
        // pcap-parser reads the offset as little-endian in either kind of section.
        let offset = (block.options.iter())
            .find(|option| option.code == OptionCode::IfTsoffset)
            .and_then(|option| option.value().first_chunk().copied());
        let base: u64 = if block.if_tsresol < 0x80 { 10 } else { 2 };
        Some(Self {
            link_type: block.linktype.0 as u16,
            ticks_a_second: base.checked_pow((block.if_tsresol & 0x7f).into())?,
            offset_seconds: offset.map_or(
                0,
                match big_endian {
                    true => i64::from_be_bytes,
                    false => i64::from_le_bytes,
                },
            ),
        })
    }

    fn frame<'a>(&self, interface: u32, ticks: u64, data: &'a [u8]) -> Frame<'a> {
        let micros = u128::from(ticks) * u128::from(MILLION) / u128::from(self.ticks_a_second);
        let offset = self.offset_seconds.saturating_mul(MILLION as i64);
        Frame {
            micros: (micros.try_into().unwrap_or(u64::MAX)).saturating_add_signed(offset),
            link_type: self.link_type,
            interface,
            data,
        }
    }
}

/// Reads in large pieces, and ends at an error instead of losing what came before it.
struct Salvaged<'a> {
    stream: Box<dyn Read>,
    error: &'a RefCell<Option<io::Error>>,
    /// The first read must hold the whole of the file's header.
    next_bytes: usize,
}

impl Read for Salvaged<'_> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        let wanted = (buffer.len()).min(mem::replace(&mut self.next_bytes, READ_BYTES));
        let mut filled = 0;
        while filled < wanted && self.error.borrow().is_none() {
            match self.stream.read(&mut buffer[filled..wanted]) {
                Ok(0) => break,
                Ok(length) => filled += length,
                Err(error) => *self.error.borrow_mut() = Some(error),
            }
        }
        Ok(filled)
    }
}

/// Returns what is wrong with the file, if it could not be read to its end.
pub fn read(
    format: Format,
    stream: Box<dyn Read>,
    each: impl FnMut(Frame) -> Result<()>,
) -> Result<Option<String>> {
    let error = RefCell::new(None);
    let stream = Salvaged {
        stream,
        error: &error,
        next_bytes: BUFFER,
    };
    let no_header = |_| Error::input("the capture's header is cut short or damaged");
    let problem = match format {
        Format::Pcapng => blocks(PcapNGReader::new(BUFFER, stream).map_err(no_header)?, each),
        _ => blocks(
            LegacyPcapReader::new(BUFFER, stream).map_err(no_header)?,
            each,
        ),
    }?;
    Ok(match error.into_inner() {
        Some(error) => Some(format!("truncated or damaged ({error})")),
        None => problem.map(String::from),
    })
}

fn blocks(
    mut reader: impl PcapReaderIterator,
    mut each: impl FnMut(Frame) -> Result<()>,
) -> Result<Option<&'static str>> {
    const DAMAGED: Result<Option<&str>> = Ok(Some("damaged"));
    const TOO_LARGE: Result<Option<&str>> = Ok(Some("damaged, or has a block of over 4 MiB"));
    let (mut interfaces, mut big_endian) = (Vec::new(), false);
    loop {
        let (length, block) = match reader.next() {
            Ok(next) => next,
            Err(PcapError::Eof) => return Ok(None),
            Err(PcapError::UnexpectedEof) => return Ok(Some("truncated")),
            Err(PcapError::BufferTooSmall) => return TOO_LARGE,
            Err(PcapError::Incomplete(_)) => {
                if reader.data().len() == BUFFER {
                    return TOO_LARGE;
                }
                match reader.refill() {
                    Ok(()) => continue,
                    Err(_) => return DAMAGED,
                }
            }
            Err(_) => return DAMAGED,
        };
        match block {
            PcapBlockOwned::LegacyHeader(header) => interfaces.push(Interface {
                link_type: header.network.0 as u16,
                ticks_a_second: MILLION
                    * if header.is_nanosecond_precision() {
                        1000
                    } else {
                        1
                    },
                offset_seconds: 0,
            }),
            PcapBlockOwned::Legacy(packet) => {
                let interface = &interfaces[0];
                // A writer that rounds can give exactly one second.
                if u64::from(packet.ts_usec) > interface.ticks_a_second {
                    return Ok(Some("damaged (a packet has an impossible time)"));
                }
                let ticks = u64::from(packet.ts_sec) * interface.ticks_a_second;
                each(interface.frame(0, ticks + u64::from(packet.ts_usec), packet.data))?;
            }
            PcapBlockOwned::NG(Block::SectionHeader(section)) => {
                big_endian = section.big_endian();
                interfaces.clear();
            }
            PcapBlockOwned::NG(Block::InterfaceDescription(block)) => {
                match Interface::described(&block, big_endian) {
                    Some(interface) if interfaces.len() < MAX_INTERFACES => {
                        interfaces.push(interface)
                    }
                    _ => return DAMAGED,
                }
            }
            PcapBlockOwned::NG(Block::EnhancedPacket(packet)) => {
                let Some(interface) = interfaces.get(packet.if_id as usize) else {
                    return DAMAGED;
                };
                let ticks = u64::from(packet.ts_high) << 32 | u64::from(packet.ts_low);
                let data = &packet.data[..packet.data.len().min(packet.caplen as usize)];
                each(interface.frame(packet.if_id, ticks, data))?;
            }
            PcapBlockOwned::NG(Block::SimplePacket(_)) => {
                return Err(Error::input(
                    "its packets have no times (they are pcapng simple packet blocks)",
                ));
            }
            PcapBlockOwned::NG(_) => {}
        }
        reader.consume_noshift(length);
    }
}
