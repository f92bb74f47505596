//! TurboDNS's embedded packets: a kernel gets nothing but the handshake of the flow that asked.
#![no_main]

#[allow(dead_code)]
#[path = "../../../transports/tests/transports/zone.rs"]
mod zone;

use std::iter::from_fn;
use std::time::Instant;

use etherparse::TcpOptionElement::{MaximumSegmentSize, Timestamp, WindowScale};
use libfuzzer_sys::fuzz_target;
use pqdns_fuzz::{Input, framed, plant};
use pqdns_transports::message::Message;
use pqdns_transports::resolver::{self, Resolver};
use pqdns_transports::segment::{self, Segment};
use pqdns_transports::server::{self, Server};
use pqdns_transports::transport::{Client, Path, Settings, Transport};

const UDP_SIZE: u16 = 512;

/// As the resolver sees it.
fn path(v6: bool) -> Path {
    let ends = match v6 {
        true => ["[2001:2::1]:4000", "[2001:2::2]:53"],
        false => ["198.18.0.1:4000", "198.18.0.2:53"],
    };
    let [local, peer] = ends.map(|end| end.parse().unwrap());
    Path { local, peer }
}

fn seed(v6: bool) -> Vec<u8> {
    let options = [MaximumSegmentSize(1460), WindowScale(7), Timestamp(1, 0)];
    let from = |Path { local, peer }| segment::builder(local, peer, 0, 64_240).unwrap();
    let [mut syn, mut syn_ack, mut data] = [vec![], vec![], vec![]];
    let (there, back) = (path(v6), path(v6).reversed());
    let opening = |path| from(path).syn().options(&options).unwrap();
    opening(there).write(&mut syn, &[]).unwrap();
    opening(back).ack(1).write(&mut syn_ack, &[]).unwrap();
    from(back).ack(1).write(&mut data, b"data").unwrap();
    let round = [&syn, &syn, &syn_ack, &data, &syn_ack].map(|packet| framed(packet));
    [vec![v6.into()], round.concat().repeat(2)].concat()
}

/// `message` with another packet in place of the one that it carries, if it carries one.
fn with_packet(message: &[u8], packet: &[u8]) -> Vec<u8> {
    let [.., key, _opt] = Message::parse(message).unwrap().records[..] else {
        return message.to_vec();
    };
    let rdata = framed(&[&message[key.rdata..][..4], packet].concat());
    [&message[..key.rdata - 2], &rdata, &message[key.end..]].concat()
}

/// Checked at fixed offsets, so that it owes nothing to the parser.
fn assert_bare(packet: &[u8], Path { local, peer }: Path, flags: &[u8]) {
    let (addresses, tcp) = match packet[0] {
        0x45 if packet[9] == 6 && packet[6] & 0x3f == 0 && packet[7] == 0 => (12, 20),
        0x60..0x70 if packet[6] == 6 => (8, 40),
        _ => panic!("not plain TCP"),
    };
    let octets = [local, peer].map(|end| match end.ip() {
        std::net::IpAddr::V4(ip) => ip.octets().to_vec(),
        std::net::IpAddr::V6(ip) => ip.octets().to_vec(),
    });
    assert_eq!(packet[addresses..tcp], octets.concat());
    assert_eq!(packet[tcp + 2..tcp + 4], peer.port().to_be_bytes());
    assert_eq!(packet.len(), tcp + 4 * usize::from(packet[tcp + 12] >> 4));
    assert!(flags.contains(&(packet[tcp + 13] & 0x3f)));
}

/// Runs the server's sidecar dry, and returns its datagrams.
fn serve(server: &mut Server, now: Instant, path: Path) -> Vec<Vec<u8>> {
    const SYN_OR_ACK: [u8; 2] = [0x02, 0x10];
    let mut responses = Vec::new();
    while let Some(action) = server.next_action() {
        match action {
            server::Action::Ask(query) => server.answer(now, &zone::FALCON.answer(&query)),
            server::Action::Inject(packet) => assert_bare(&packet, path, &SYN_OR_ACK),
            server::Action::Reply { message, .. } => responses.push(message),
        }
    }
    assert!(
        responses
            .iter()
            .all(|response| response.len() <= UDP_SIZE.into())
    );
    responses
}

fuzz_target!(init: plant([false, true].map(seed)), |data: &[u8]| {
    let mut input = Input(data);
    let (now, path) = (Instant::now(), path(*input.pick(&[false, true])));
    let settings = Settings {
        max_udp_size: UDP_SIZE,
        // With the guard, no embedded packet is looked at before a cookie has come back.
        guard: false,
        ..Settings::new(Transport::named("turbodns").unwrap(), 1 << 20, [7; 32])
    };
    let (mut resolver, mut server) = (Resolver::new(settings), Server::new(settings));
    for id in 0..3 {
        // From the resolver's kernel, to the server, from its kernel, on the wire, and back.
        let [syn, carried, syn_ack, early, returned] = [(); 5].map(|()| input.frame().unwrap_or_default());
        let query = zone::query(id, &format!("{id}.example."), zone::A);
        resolver.query(now, Client::Tcp(0, path.local.ip()), path.peer, &query);
        let exchange = from_fn(|| resolver.next_action()).find_map(|action| match action {
            resolver::Action::Connect { exchange, .. } => Some(exchange),
            _ => None,
        });
        let exchange = exchange.unwrap();
        resolver.bound(exchange, path);
        resolver.divert(now, syn);
        let Some(resolver::Action::Send { message, .. }) = resolver.next_action() else {
            continue;
        };
        server.request(now, Client::Udp(path.reversed()), &with_packet(&message, carried));
        let mut responses = serve(&mut server, now, path);
        server.divert(now, syn_ack);
        responses.extend(serve(&mut server, now, path));

        resolver.divert(now, early);
        for response in responses {
            resolver.datagram(now, exchange, &with_packet(&response, returned));
        }
        let mut injected = from_fn(|| resolver.next_action()).filter_map(|action| match action {
            resolver::Action::Inject(packet) => Some(packet),
            _ => None,
        });
        if let Some(first) = injected.next() {
            assert_bare(&first, path.reversed(), &[0x12]);
        }
        for held in injected {
            assert!(held == early && Segment::parse(early).unwrap().source == path.peer);
        }
    }
});
