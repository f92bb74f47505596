//! DNS Shotgun's pellet: a pcap of queries in raw IPv6, whose source addresses name the clients.

use std::fmt::Write as _;
use std::fs::File;
use std::io::{self, Read, Write};
use std::ops::Range;
use std::path::Path;

use domain::base::Message;
use etherparse::{NetSlice, PacketBuilder, SlicedPacket, TransportSlice};
use rustc_hash::FxHashMap;

use crate::clock::SECOND;
use crate::input::BadInput;

/// Little-endian with microseconds, version 2.4, a snap length of 2^18, and link type 101.
pub const HEADER: &[u8; 24] = b"\xd4\xc3\xb2\xa1\x02\0\x04\0\0\0\0\0\0\0\0\0\0\0\x04\0\x65\0\0\0";
const RECORD_HEADER: usize = 16;
const MICROSECOND: u64 = 1000;
/// About 80 million queries.
const MAX_BYTES: u64 = 8 << 30;
const CLIENT_PREFIX: u128 = 0xfd << 120;

pub struct Pellet {
    data: Vec<u8>,
    /// At least one, in order of time.
    pub entries: Vec<Entry>,
    pub clients: u32,
}

pub struct Entry {
    /// Since the first query.
    pub time: u64,
    /// Numbered from 0, in order of appearance.
    pub client: u32,
    message: Range<usize>,
}

impl Pellet {
    pub fn open(path: &Path) -> Result<Self, BadInput> {
        let bad = |fault: String| BadInput(format!("cannot replay {}: {fault}", path.display()));
        let data = read(path).map_err(|error| bad(error.to_string()))?;
        Self::parse(data).map_err(bad)
    }

    pub fn parse(data: Vec<u8>) -> Result<Self, String> {
        if !data.starts_with(&HEADER[..4]) || data.get(20..24) != Some(&HEADER[20..]) {
            return Err("it is no pellet (a microsecond pcap of raw IPv6); \
                 make one with `pqdns import`"
                .into());
        }
        let mut entries: Vec<Entry> = Vec::new();
        let mut clients = FxHashMap::default();
        let (mut at, mut first) = (HEADER.len(), None);
        while at < data.len() {
            let bad = |fault| format!("packet {} {fault}", entries.len() + 1);
            let (time, packet) = record(&data[at..]).map_err(bad)?;
            let (source, message) = query(packet).map_err(bad)?;
            let time = time
                .checked_sub(*first.get_or_insert(time))
                .filter(|&time| entries.last().is_none_or(|last| last.time <= time))
                .ok_or_else(|| bad("is earlier than the one before it"))?;
            let next = clients.len() as u32;
            let start = message.as_ptr().addr() - data.as_ptr().addr();
            entries.push(Entry {
                time,
                client: *clients.entry(source).or_insert(next),
                message: start..start + message.len(),
            });
            at += RECORD_HEADER + packet.len();
        }
        if entries.is_empty() {
            return Err("it holds no queries".into());
        }
        Ok(Self {
            data,
            entries,
            clients: clients.len() as u32,
        })
    }

    pub fn message(&self, entry: usize) -> Message<&[u8]> {
        Message::from_octets(&self.data[self.entries[entry].message.clone()])
            .expect("it was read before")
    }

    /// The name, in lower case and absolute, then a tab and the type.
    pub fn question(&self, entry: usize) -> String {
        let message = self.message(entry);
        let question = message.sole_question().expect("it was read before");
        let mut text = String::new();
        for label in question.qname().iter().filter(|label| !label.is_root()) {
            for byte in label.iter().map(|byte| byte.to_ascii_lowercase()) {
                if byte.is_ascii_alphanumeric() || b"-_*".contains(&byte) {
                    text.push(byte.into());
                } else {
                    write!(text, "\\{byte:03}").expect("a string takes anything");
                }
            }
            text.push('.');
        }
        let root = if text.is_empty() { "." } else { "" };
        format!("{text}{root}\t{}", question.qtype())
    }
}

fn read(path: &Path) -> io::Result<Vec<u8>> {
    let metadata = path.metadata()?;
    if !metadata.is_file() {
        return Err(io::Error::other("it is not a file"));
    }
    if metadata.len() > MAX_BYTES {
        return Err(io::Error::other(format!(
            "it is over {} GiB",
            MAX_BYTES >> 30
        )));
    }
    let mut data = Vec::new();
    File::open(path)?.read_to_end(&mut data)?;
    Ok(data)
}

/// The time and the packet of the record that `data` begins with.
fn record(data: &[u8]) -> Result<(u64, &[u8]), &'static str> {
    const CUT_SHORT: &str = "is cut short";
    let (header, rest) = data.split_first_chunk::<RECORD_HEADER>().ok_or(CUT_SHORT)?;
    let word = |index: usize| u64::from(u32::from_le_bytes(header.as_chunks().0[index]));
    let fraction = word(1) * MICROSECOND;
    if fraction >= SECOND {
        return Err("has an impossible time");
    }
    let packet = rest.get(..word(2) as usize).ok_or(CUT_SHORT)?;
    Ok((word(0) * SECOND + fraction, packet))
}

/// The source address and the DNS message.
fn query(packet: &[u8]) -> Result<([u8; 16], &[u8]), &'static str> {
    let Ok(SlicedPacket {
        net: Some(NetSlice::Ipv6(ip)),
        transport: Some(TransportSlice::Udp(udp)),
        ..
    }) = SlicedPacket::from_ip(packet)
    else {
        return Err("is not UDP in IPv6");
    };
    match Message::from_octets(udp.payload()) {
        Ok(message) if !message.header().qr() && message.sole_question().is_ok() => {
            Ok((ip.header().source(), udp.payload()))
        }
        _ => Err("is not a DNS query with one question"),
    }
}

pub fn write_query(out: &mut impl Write, time: u64, client: u64, message: &[u8]) -> io::Result<()> {
    let (source, server) = (CLIENT_PREFIX | u128::from(client), 1u128);
    let packet = PacketBuilder::ipv6(source.to_be_bytes(), server.to_be_bytes(), 64).udp(53, 53);
    write_record_header(out, time, packet.size(message.len()))?;
    packet.write(out, message).map_err(io::Error::other)
}

pub fn write_record_header(out: &mut impl Write, time: u64, length: usize) -> io::Result<()> {
    let words = [
        time / SECOND,
        time % SECOND / MICROSECOND,
        length as u64,
        length as u64,
    ];
    out.write_all(words.map(|word| (word as u32).to_le_bytes()).as_flattened())
}

#[cfg(test)]
pub mod tests {
    use proptest::prelude::*;

    use super::*;

    const QUERY: &[u8] = b"\0\0\0\0\0\x01\0\0\0\0\0\0\x03A\t.\x07example\0\0\x1c\0\x01";

    /// A pellet with a query at each (microsecond, client).
    pub fn bytes(queries: &[(u64, u64)]) -> Vec<u8> {
        let mut data = HEADER.to_vec();
        for &(time, client) in queries {
            write_query(&mut data, time * MICROSECOND, client, QUERY).unwrap();
        }
        data
    }

    #[test]
    fn times_count_from_the_first_query_and_clients_from_zero() {
        let pellet = Pellet::parse(bytes(&[(7, 9), (7, 4), (2_000_008, 9)])).unwrap();
        let read: Vec<_> = pellet.entries.iter().map(|e| (e.time, e.client)).collect();
        assert_eq!(read, [(0, 0), (0, 1), (2_000_001_000, 0)]);
        assert_eq!(pellet.message(2).as_slice(), QUERY);
        assert_eq!(pellet.question(0), "a\\009\\046.example.\tAAAA");
    }

    #[test]
    fn a_fault_is_named_with_its_packet() {
        let fault = |data: &[u8]| Pellet::parse(data.to_vec()).err().unwrap();
        let good = bytes(&[(0, 0), (1, 0)]);
        assert_eq!(fault(&good[..good.len() - 1]), "packet 2 is cut short");
        assert_eq!(fault(HEADER), "it holds no queries");
        assert!(fault(&bytes(&[(1, 0), (3, 0), (2, 0)])).starts_with("packet 3 is earlier"));
        assert!(fault(b"\x0a\x0d\x0d\x0a").contains("pqdns import"));
        let mut late = good.clone();
        late[HEADER.len() + 4..][..4].copy_from_slice(&1_000_000u32.to_le_bytes());
        assert_eq!(fault(&late), "packet 1 has an impossible time");
        let mut ipv4 = good;
        ipv4[HEADER.len() + RECORD_HEADER] = 0x45;
        assert_eq!(fault(&ipv4), "packet 1 is not UDP in IPv6");
    }

    proptest! {
        #![proptest_config(ProptestConfig { cases: 3000, ..crate::seeded() })]

        #[test]
        fn a_damaged_pellet_is_refused_or_can_be_replayed(
            edits in prop::collection::vec((0..bytes(&[(0, 0); 2]).len(), any::<u8>()), 1..4),
        ) {
            let mut data = bytes(&[(0, 0), (5, 1)]);
            for (place, byte) in edits {
                data[place] = byte;
            }
            if let Ok(pellet) = Pellet::parse(data) {
                prop_assert!(pellet.entries.is_sorted_by_key(|entry| entry.time));
                for entry in 0..pellet.entries.len() {
                    prop_assert_eq!(pellet.question(entry).split_whitespace().count(), 2);
                }
            }
        }
    }
}
