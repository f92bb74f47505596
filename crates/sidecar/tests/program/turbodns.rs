//! TurboDNS against the real kernel's TCP.

use std::net::TcpStream;
use std::thread;
use std::time::Duration;

use crate::lab::{
    Lab, SERVER_V4, SERVER_V6, Sidecar, assert_resolves, connect, isolated, kernel_counter, shell,
    wait_until, write_message,
};
use crate::zone::{self, A};

/// Both sidecars, with no SYN or SYN-ACK allowed on the wire: only an embedded handshake can work.
fn start(lab: &Lab, options: &str) -> (Sidecar, Sidecar) {
    let forbid =
        "nft 'add table inet t; add chain inet t c { type filter hook prerouting priority 0; };
        add rule inet t c iifname eth0 tcp flags & syn != 0 drop'";
    shell(forbid);
    lab.at_server(|| shell(forbid));
    (lab.server(options), lab.resolver(options))
}

/// A connection to the resolver's sidecar, once that has the cookie of this server.
fn primed(server: &str) -> TcpStream {
    let stream = connect(server);
    assert_resolves(&stream, "e.slow.example.", A);
    stream
}

/// Data segments that the server's kernel has sent again, leaving out its SYN-ACKs.
fn retransmissions(lab: &Lab) -> u64 {
    lab.at_server(|| kernel_counter("TcpRetransSegs") - kernel_counter("TcpExtTCPSynRetrans"))
}

#[test]
fn with_a_cookie_the_answer_streams_although_no_segment_reaches_the_server() {
    isolated(|lab| {
        let (server, resolver) = start(&lab, "turbodns");
        lab.at_server(|| shell("nft add rule inet t c iifname eth0 meta l4proto tcp drop"));
        for address in [SERVER_V4, SERVER_V6] {
            assert_resolves(&primed(address), "m.example.", A);
        }
        assert_eq!(server.counters(["streams", "tcpConnections"]), [2, 2]);
        assert_eq!(resolver.counters(["streams", "tcpFallbacks"]), [2, 0]);
    });
}

#[test]
fn with_a_wrong_cookie_the_handshake_completes_but_the_client_must_ask() {
    isolated(|lab| {
        let (server, resolver) = start(&lab, "turbodns --no-guard");
        let stream = primed(SERVER_V4);
        server.command("reset");
        assert_resolves(&stream, "m.example.", A);
        let [refused, streams] = server.counters(["refusedCookies", "streams"]);
        assert!(refused > 0 && streams == 0);
        assert_resolves(&stream, "m.example.", A);
        assert_eq!(resolver.counters(["cookiesLearned", "streams"]), [2, 1]);
    });
}

#[test]
fn the_initial_window_holds_ten_segments_of_knots_size() {
    isolated(|lab| {
        let (_server, resolver) = start(&lab, "turbodns");
        let stream = primed(SERVER_V4);
        lab.at_server(|| shell("nft add rule inet t c iifname eth0 meta l4proto tcp drop"));
        shell("nft add rule inet t c iifname eth0 ip length 1260 counter");
        write_message(&stream, &zone::query(1, "s.example.", A)).unwrap();
        wait_until(|| shell("nft list chain inet t c").contains("counter packets 10 "));
        assert_eq!(resolver.counters(["streams"]), [1]);
    });
}

#[test]
fn a_lost_segment_is_sent_again_whichever_it_is() {
    isolated(|lab| {
        let (_server, resolver) = start(&lab, "turbodns");
        let stream = primed(SERVER_V4);
        for lost in 0..7 {
            let before = retransmissions(&lab);
            shell(&format!(
                "nft insert rule inet t c iifname eth0 ip length gt 100 tcp sport 53 numgen inc mod 9999 == {lost} drop"
            ));
            assert_resolves(&stream, "m.example.", A);
            assert!(retransmissions(&lab) > before);
        }
        assert_eq!(resolver.counters(["streams", "tcpFallbacks"]), [7, 0]);
    });
}

#[test]
fn nothing_is_sent_again_while_the_first_acknowledgement_is_on_its_way() {
    isolated(|lab| {
        let (_server, resolver) = start(&lab, "turbodns");
        let stream = primed(SERVER_V4);
        // Stopping the resolver's sidecar stands in for a long path. With an RTT sample near zero
        // the kernel would probe after a few milliseconds, and time out after 200.
        let id = resolver.id();
        lab.before_answering(move || {
            shell(&format!("kill -STOP {id}"));
            thread::spawn(move || {
                thread::sleep(Duration::from_millis(300));
                shell(&format!("kill -CONT {id}"));
            });
            true
        });
        assert_resolves(&stream, "m.example.", A);
        assert_eq!(resolver.counters(["streams"]), [1]);
        assert_eq!(retransmissions(&lab), 0);
    });
}

#[test]
fn firewall_rules_go_on_sigterm_and_a_killed_sidecars_are_adopted() {
    isolated(|lab| {
        let rules = || {
            shell("iptables -t mangle -S; ip6tables -t mangle -S")
                .matches("NFQUEUE")
                .count()
        };
        let mut server = lab.server("turbodns");
        lab.resolver("turbodns").end("KILL");
        let mut resolver = lab.resolver("turbodns");
        assert_eq!((rules(), lab.at_server(rules)), (4, 2));
        assert!(resolver.end("TERM").success() && server.end("INT").success());
        assert_eq!((rules(), lab.at_server(rules)), (0, 0));
    });
}
