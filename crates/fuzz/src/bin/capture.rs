//! Captures and dnstap: link layers, tunnels, IP fragments, TCP streams and the messages in them.
#![no_main]

use libfuzzer_sys::fuzz_target;
use pqdns_fuzz::packets::{exchanges, pcap, pcapng};
use pqdns_fuzz::{Input, framed, importing, plant};

const ANONYMIZE: u8 = 1;
/// The input is packets, and the file is made here, so that mutations get past its lengths.
const PACKETS: u8 = 2;
const RAW_IP: u32 = 101;

fn seeds() -> impl Iterator<Item = Vec<u8>> {
    const TAGGED_ETHERNET: &[u8] = b"to....from..\x81\0\0\x01\x08\0";
    macro_rules! kept {
        ($name:literal) => {
            [
                &[0][..],
                include_bytes!(concat!(
                    "../../../../testbed/tests/traffic/operator-files/",
                    $name
                )),
            ]
            .concat()
        };
    }
    let kept = [
        kept!("tunnels.pcap"),
        kept!("proxy-protocol.pcap"),
        kept!("clients.dnstap"),
    ];
    let made = exchanges().into_iter().flat_map(|packets| {
        let frames = Vec::from_iter(packets.iter().map(|ip| [TAGGED_ETHERNET, ip].concat()));
        let bare = packets.iter().flat_map(|ip| framed(ip)).collect();
        [
            [vec![0], pcap(1, &frames)].concat(),
            [vec![ANONYMIZE], pcapng(&packets)].concat(),
            [vec![PACKETS], bare].concat(),
        ]
    });
    made.chain(kept)
}

fuzz_target!(init: plant(seeds()), |data: &[u8]| {
    let mut input = Input(data);
    let flags = input.byte();
    let file = match input.0 {
        _ if flags & PACKETS != 0 => {
            pcap(RAW_IP, &Vec::from_iter(std::iter::from_fn(|| input.frame())))
        }
        [0xa1, 0xb2, ..] | [_, _, 0xb2, 0xa1, ..] | [0x0a, 0x0d, ..] | [0, 0, 0, 0, ..] => input.0.to_vec(),
        _ => return,
    };
    importing::check(&file, flags & ANONYMIZE != 0, None);
});
