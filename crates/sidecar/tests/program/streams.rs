//! The transports that are streams, and how each falls back to port 53.

use std::net::{TcpListener, TcpStream};
use std::time::Duration;
use std::{fs, thread};

use pqdns_transports::transport::STREAMS;

use crate::lab::{
    Lab, SERVER_V4, SERVER_V6, Sidecar, assert_resolves, connect, isolated, kernel_counter,
    read_message, shell, wait_until,
};
use crate::zone::{A, DNSKEY};

/// So that a busy machine's slow handshake is not taken for silence.
const PATIENT: &str = "--first-contact 4000";

fn allow_fast_open(lab: &Lab) {
    lab.at_server(|| fs::write("/proc/sys/net/ipv4/tcp_fastopen", "3").unwrap());
}

fn ask_twice() -> TcpStream {
    let client = connect(SERVER_V4);
    assert_resolves(&client, "m.example.", A);
    assert_resolves(&client, "m.example.", DNSKEY);
    client
}

#[test]
fn every_stream_carries_the_name_servers_own_bytes_on_one_connection() {
    isolated(|lab| {
        allow_fast_open(&lab);
        for name in STREAMS.iter().map(|transport| transport.name) {
            let _server = lab.server(name);
            let resolver = lab.resolver(&format!("{name} --pool-idle 60000 {PATIENT}"));
            for address in [SERVER_V4, SERVER_V6] {
                let client = connect(address);
                for owner in ["e.example.", "m.example.", "s.example."] {
                    assert_resolves(&client, owner, DNSKEY);
                }
            }
            let counted = resolver.counters(["exchanges", "handshakes", "streamFallbacks"]);
            assert_eq!(counted, [6, 2, 0], "{name}");
        }
    });
}

#[test]
fn fast_open_puts_the_query_in_the_syn_from_the_second_connection_on() {
    isolated(|lab| {
        allow_fast_open(&lab);
        let _ends = (lab.server("tcp-fast-open"), lab.resolver("tcp-fast-open"));
        assert_resolves(&ask_twice(), "e.example.", A);
        assert_eq!(kernel_counter("TcpExtTCPFastOpenActive"), 2);
    });
}

#[test]
fn a_refused_or_blocked_port_853_is_tried_once() {
    isolated(|lab| {
        let _server = lab.server("tcp-fresh");
        for blocked in [false, true] {
            for (name, protocol) in [("dot", "tcp"), ("doq", "udp")] {
                let target = if blocked { "-j DROP" } else { "" };
                let rule =
                    format!("iptables -F; iptables -A INPUT -p {protocol} --dport 853 {target}");
                lab.at_server(|| shell(&rule));
                let wait = if blocked {
                    "--first-contact 50"
                } else {
                    PATIENT
                };
                let resolver = lab.resolver(&format!("{name} {wait}"));
                ask_twice();
                let counted = resolver.counters(["streamFallbacks", "handshakes", "socketErrors"]);
                assert_eq!(counted, [2, 0, 0], "{name}");
                let tried =
                    lab.at_server(|| shell("iptables -nvxL INPUT | awk 'END { print $1 }'"));
                // A ClientHello with ML-KEM takes two datagrams.
                assert!(
                    blocked || ["1\n", "2\n"].contains(&&*tried),
                    "{name}: {tried}"
                );
            }
        }
    });
}

#[test]
fn a_reset_connection_sends_its_query_and_the_next_to_udp() {
    isolated(|lab| {
        // Port 5300 has the sidecar's UDP, and by this rule another program's TCP.
        let _server = lab.server("udp --no-guard --listen 198.18.0.2:5300");
        let listener = lab.at_server(|| {
            shell("iptables -t nat -A PREROUTING -p tcp --dport 5300 -j REDIRECT --to-ports 5301");
            TcpListener::bind("198.18.0.2:5301").unwrap()
        });
        let resetting = thread::spawn(move || {
            let (stream, _) = listener.accept().unwrap();
            read_message(&stream).unwrap();
            let abortive = Some(Duration::ZERO);
            socket2::SockRef::from(&stream)
                .set_linger(abortive)
                .unwrap();
            listener
        });
        let resolver = Sidecar::start(&format!(
            "resolver --transport tcp-first --listen 127.0.0.1:53 --upstream 198.18.0.2:5300 {PATIENT}"
        ));
        let client = connect("127.0.0.1:53");
        assert_resolves(&client, "e.example.", A);
        let _listener = resetting.join().unwrap();
        assert_resolves(&client, "e.example.", A);
        assert_eq!(resolver.counters(["streamFallbacks", "handshakes"]), [2, 1]);
    });
}

#[test]
fn a_server_that_has_lost_its_tickets_costs_one_full_handshake() {
    isolated(|lab| {
        for name in ["dot", "doq"] {
            let resolver = lab.resolver(&format!("{name} {PATIENT}"));
            for _restart in 0..2 {
                let _server = lab.server(name);
                // With no idle time, a connection closes once its tickets have come.
                let client = connect(SERVER_V4);
                for _ in 0..2 {
                    assert_resolves(&client, "m.example.", A);
                    wait_until(|| shell("ss -Htun state established dport 853").is_empty());
                }
            }
            let names = [
                "handshakes",
                "resumedHandshakes",
                "refusedTickets",
                "streamFallbacks",
            ];
            assert_eq!(resolver.counters(names), [4, 2, 1, 1], "{name}");
        }
    });
}
