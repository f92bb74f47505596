//! Seeds: a look-up as messages, as IP packets and as a capture.

use etherparse::PacketBuilder;

use crate::framed;

const QUESTION: &[u8] = b"\x03wWw\x07example\x03com\0\0\x01\0\x01";
/// With DO and a cookie.
const OPT: &[u8] = b"\0\0\x29\x04\xd0\0\0\x80\0\0\x0c\0\x0a\0\x08cookie!!";

pub fn query() -> Vec<u8> {
    [b"\x12\x34\x01\0\0\x01\0\0\0\0\0\x01", QUESTION, OPT].concat()
}

/// A CNAME to a name that has a record of each common type.
pub fn reply() -> Vec<u8> {
    let records: [(u8, &[u8]); 9] = [
        (1, &[192, 0, 2, 1]),
        (2, b"\x02ns\xc0\x10"),
        (6, b"\xc0\x10\xc0\x0c11112222333344445555"),
        (12, b"\xc0\x0c"),
        (15, b"\0\x0a\x04mail\xc0\x10"),
        (16, b"\x03a b\x01\""),
        (28, &[0x20; 16]),
        (33, b"\0\x01\0\x02\0\x03\xc0\x10"),
        (46, b"\0\x01\x0d\x02111122223333kk\0signature"),
    ];
    let mut reply = [b"\x12\x34\x81\x80\0\x01\0\x0a\0\0\0\x01", QUESTION].concat();
    reply.extend(b"\xc0\x0c\0\x05\0\x01\0\0\0\x3c\0\x02\xc0\x10");
    for (rtype, rdata) in records {
        reply.extend([0xc0, 0x10, 0, rtype, 0, 1, 0, 0, 0, 60]);
        reply.extend(framed(rdata));
    }
    [&reply, OPT].concat()
}

/// The look-up in each version of IP: over UDP, over TCP, and in fragments.
pub fn exchanges() -> Vec<Vec<Vec<u8>>> {
    let over = |v6| {
        let udp = [udp(v6, 99, 53, &query()), udp(v6, 53, 99, &reply())];
        let fragments = udp.iter().flat_map(|packet| fragments(packet)).collect();
        [udp.into(), connection(v6), fragments]
    };
    [false, true].into_iter().flat_map(over).collect()
}

/// An end's address is its port, repeated.
macro_rules! ip {
    ($v6:expr, $from:expr, $to:expr) => {
        match $v6 {
            true => PacketBuilder::ipv6([$from; 16], [$to; 16], 64),
            false => PacketBuilder::ipv4([$from; 4], [$to; 4], 64),
        }
    };
}

fn udp(v6: bool, from: u8, to: u8, message: &[u8]) -> Vec<u8> {
    let mut packet = Vec::new();
    let builder = ip!(v6, from, to).udp(from.into(), to.into());
    builder.write(&mut packet, message).unwrap();
    packet
}

fn connection(v6: bool) -> Vec<Vec<u8>> {
    let tcp = |from: u8, to: u8, seq| ip!(v6, from, to).tcp(from.into(), to.into(), seq, 512);
    let (queries, reply) = (framed(&query()).repeat(2), framed(&reply()));
    let segments = [
        (tcp(99, 53, 0).syn(), &[][..]),
        (tcp(53, 99, 0).syn().ack(1), &[]),
        (tcp(99, 53, 21).ack(1), &queries[20..]),
        (tcp(99, 53, 1).ack(1), &queries[..20]),
        (tcp(53, 99, 1).ack(1).fin(), &reply),
    ];
    Vec::from(segments.map(|(builder, data)| {
        let mut packet = Vec::new();
        builder.write(&mut packet, data).unwrap();
        packet
    }))
}

fn fragments(packet: &[u8]) -> [Vec<u8>; 2] {
    let v6 = packet[0] >> 4 == 6;
    let (header, body) = packet.split_at(if v6 { 40 } else { 20 });
    [(0, 1, &body[..32]), (32, 0, &body[32..])].map(|(offset, more, part)| {
        let mut header = header.to_vec();
        if v6 {
            header[4..6].copy_from_slice(&(8 + part.len() as u16).to_be_bytes());
            header[6] = 44;
            header.extend([17, 0, 0, offset | more, 0, 0, 0, 7]);
        } else {
            header[2..4].copy_from_slice(&(20 + part.len() as u16).to_be_bytes());
            header[6..8].copy_from_slice(&[more << 5, offset / 8]);
        }
        [&header, part].concat()
    })
}

fn words(words: &[u32]) -> Vec<u8> {
    words.iter().flat_map(|word| word.to_le_bytes()).collect()
}

pub fn pcap(link_type: u32, frames: &[impl AsRef<[u8]>]) -> Vec<u8> {
    let mut file = words(&[0xa1b2_c3d4, 0x4_0002, 0, 0, 65_535, link_type]);
    for (second, frame) in (0..).zip(frames) {
        let length = frame.as_ref().len() as u32;
        file.extend(words(&[second, 0, length, length]));
        file.extend(frame.as_ref());
    }
    file
}

/// Of raw IP, in nanoseconds.
pub fn pcapng(packets: &[Vec<u8>]) -> Vec<u8> {
    let mut file = words(&[0x0a0d_0d0a, 28, 0x1a2b_3c4d, 1, !0, !0, 28]);
    file.extend(words(&[1, 32, 101, 0, 0x1_0009, 9, 0, 32]));
    for packet in packets {
        let length = packet.len() as u32;
        let total = 32 + length.next_multiple_of(4);
        file.extend(words(&[6, total, 0, 0, 5, length, length]));
        file.extend(packet);
        file.resize(file.len().next_multiple_of(4), 0);
        file.extend(words(&[total]));
    }
    file
}
