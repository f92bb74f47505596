//! Queries a real knotd that has the module loaded, in a network namespace of its own.

use std::io::{Read, Write};
use std::net::{TcpStream, UdpSocket};
use std::process::{Child, Command};
use std::time::Duration;
use std::{env, fs, thread};

use tempfile::TempDir;

const SERVER: &str = "127.0.0.1:53";
const INSIDE: &str = "PQDNS_TEST_NAMESPACE";
const TIMEOUT: Duration = Duration::from_secs(10);
const A: u16 = 1;
const NS: u16 = 2;
const DS: u16 = 43;
const DNSKEY: u16 = 48;
const OPT: u16 = 41;
const BARE: [&[u16]; 3] = [&[], &[], &[OPT]];

/// Returns true inside a new namespace; outside, runs the calling test there and returns false.
fn enter_namespace() -> bool {
    if env::var_os(INSIDE).is_some() {
        let mut ip = Command::new("ip");
        assert!(
            ip.args(["link", "set", "lo", "up"])
                .status()
                .unwrap()
                .success()
        );
        return true;
    }
    let output = Command::new("unshare")
        .arg("-Urn")
        .arg(env::current_exe().unwrap())
        .args(["--exact", thread::current().name().unwrap()])
        .env(INSIDE, "1")
        .env("PATH", env::var("PATH").unwrap() + ":/usr/sbin")
        .output()
        .unwrap();
    let [stdout, stderr] = [&output.stdout, &output.stderr].map(|s| String::from_utf8_lossy(s));
    assert!(stdout.contains("ok. 1 passed"), "{stdout}{stderr}");
    false
}

/// knotd does not check signatures, so filler of the right size serves.
fn zone(signature_bytes: usize, extra: &str) -> String {
    let filler = "AAAA".repeat(signature_bytes / 3);
    let signed = [
        ("@", "SOA", "ns host 1 2 3 4 5"),
        ("@", "NS", "ns"),
        ("@", "DNSKEY", "257 3 200 AAAA"),
        ("@", "NSEC", "ns NS SOA RRSIG NSEC DNSKEY"),
        ("ns", "A", "198.18.0.1"),
        ("sub", "DS", "1 200 2 00"),
        ("www", "A", "198.18.0.2"),
    ];
    let signed = signed.map(|(owner, rtype, data)| {
        format!("{owner} {rtype} {data}\n{owner} RRSIG {rtype} 200 1 5 2 1 1 example. {filler}\n")
    });
    format!(
        "{}sub NS ns.sub\nns.sub A 198.18.0.3\n{extra}",
        signed.concat()
    )
}

struct Knotd {
    process: Child,
    folder: TempDir,
}

impl Knotd {
    fn serve(zone: &str) -> Self {
        let folder = TempDir::new().unwrap();
        let module = env::current_exe().unwrap();
        let module = module.with_file_name("libpqdns_full_answers.so");
        let path = folder.path();
        let conf = format!(
            "server:\n  listen: 127.0.0.1@53\n  rundir: {path:?}\n  udp-max-payload: 4096\n\
             database:\n  storage: {path:?}\n\
             module:\n  - id: mod-full-answers\n    file: {module:?}\n\
             mod-stats:\n  - id: live\n    flag-presence: on\n\
             template:\n  - id: default\n    global-module: [mod-full-answers, mod-stats/live]\n\
             zone:\n  - domain: example.\n    storage: {path:?}\n    module: mod-full-answers\n"
        );
        fs::write(path.join("knot.conf"), conf).unwrap();
        fs::write(path.join("example.zone"), zone).unwrap();
        let mut knotd = Command::new("knotd");
        let server = Self {
            process: knotd.arg("-c").arg(path.join("knot.conf")).spawn().unwrap(),
            folder,
        };
        for _ in 0..500 {
            if TcpStream::connect(SERVER).is_ok() && tcp("example", DNSKEY, false)[3] & 15 == 0 {
                return server;
            }
            thread::sleep(Duration::from_millis(20));
        }
        panic!("knotd did not load the zone");
    }

    /// The bytes of its responses so far, and how many were truncated.
    fn sent(&self) -> [usize; 2] {
        let socket = self.folder.path().join("knot.sock");
        let mut knotc = Command::new("knotc");
        let output = knotc.arg("-s").arg(socket).arg("stats").output().unwrap();
        let text = String::from_utf8(output.stdout).unwrap();
        ["response-bytes[reply] = ", "flag-presence[TC] = "].map(|counter| {
            let found = text.lines().find_map(|line| line.split_once(counter));
            found.map_or(0, |(_, value)| value.parse().unwrap())
        })
    }
}

impl Drop for Knotd {
    fn drop(&mut self) {
        let _ = self.process.kill();
        let _ = self.process.wait();
    }
}

fn query(name: &str, qtype: u16, dnssec: bool, size: u16) -> Vec<u8> {
    let mut message = vec![0, 1, 0, 0, 0, 1, 0, 0, 0, 0, 0, 1];
    for label in name.split('.').chain([""]) {
        message.push(label.len() as u8);
        message.extend(label.bytes());
    }
    message.extend([qtype, 1].map(u16::to_be_bytes).as_flattened());
    message.push(0);
    let opt = [OPT, size, 0, u16::from(dnssec) << 15, 0];
    message.extend(opt.map(u16::to_be_bytes).as_flattened());
    message
}

fn tcp(name: &str, qtype: u16, dnssec: bool) -> Vec<u8> {
    let query = query(name, qtype, dnssec, 1232);
    let mut stream = TcpStream::connect(SERVER).unwrap();
    stream.set_read_timeout(Some(TIMEOUT)).unwrap();
    let mut length = (query.len() as u16).to_be_bytes();
    stream.write_all(&[&length, &query[..]].concat()).unwrap();
    stream.read_exact(&mut length).unwrap();
    let mut response = vec![0; u16::from_be_bytes(length).into()];
    stream.read_exact(&mut response).unwrap();
    response
}

fn udp(name: &str, dnssec: bool, size: u16) -> Vec<u8> {
    let socket = UdpSocket::bind("127.0.0.1:0").unwrap();
    socket.set_read_timeout(Some(TIMEOUT)).unwrap();
    socket
        .send_to(&query(name, A, dnssec, size), SERVER)
        .unwrap();
    let mut response = vec![0; 65535];
    let length = socket.recv(&mut response).unwrap();
    response[..length].to_vec()
}

fn is_truncated(response: &[u8]) -> bool {
    response[2] & 2 != 0
}

/// The record types of each section, read to the message's last byte.
fn sections(response: &[u8]) -> [Vec<u16>; 3] {
    let short = |at: usize| u16::from_be_bytes([response[at], response[at + 1]]);
    let past_name = |mut at: usize| loop {
        match response[at] {
            0 => return at + 1,
            0xc0.. => return at + 2,
            length => at += 1 + usize::from(length),
        }
    };
    let mut at = past_name(12) + 4;
    let sections = [6, 8, 10].map(|count| {
        Vec::from_iter((0..short(count)).map(|_| {
            let fields = past_name(at);
            at = fields + 10 + usize::from(short(fields + 8));
            short(fields)
        }))
    });
    assert_eq!(at, response.len());
    sections
}

#[test]
fn only_positive_answers_gain_name_servers() {
    if !enter_namespace() {
        return;
    }
    let _server = Knotd::serve(&zone(66, ""));
    let (soa, sig, nsec) = (6, 46, 47);
    let cases: [(&str, u16, bool, [&[u16]; 3]); 7] = [
        (
            "www.example",
            A,
            true,
            [&[A, sig], &[NS, sig], &[A, sig, OPT]],
        ),
        ("www.example", A, false, [&[A], &[NS], &[A, OPT]]),
        ("example", NS, true, [&[NS, sig], &[], &[A, sig, OPT]]),
        ("example", DNSKEY, true, [&[DNSKEY, sig], &[], &[OPT]]),
        ("sub.example", DS, true, [&[DS, sig], &[], &[OPT]]),
        ("a.sub.example", A, true, [&[], &[NS, DS, sig], &[A, OPT]]),
        ("example", A, true, [&[], &[soa, nsec, sig, sig], &[OPT]]),
    ];
    for (name, qtype, dnssec, expected) in cases {
        assert_eq!(
            sections(&tcp(name, qtype, dnssec)),
            expected,
            "{name} {qtype}"
        );
    }
}

#[test]
fn at_every_udp_size_an_answer_is_whole_or_truncated() {
    if !enter_namespace() {
        return;
    }
    // knotd would skip this large RRset and go on to the small one after it.
    let large: String = (0..30).map(|n| format!("a AAAA 2001:2::{n}\n")).collect();
    let _server = Knotd::serve(&zone(300, &format!("@ NS a\n{large}")));
    for dnssec in [true, false] {
        let whole = tcp("www.example", A, dnssec);
        assert!(whole.len() > 900 && !is_truncated(&whole));
        for size in 512..whole.len() {
            let response = udp("www.example", dnssec, size as u16);
            assert!(is_truncated(&response), "{size}");
            assert_eq!(sections(&response), BARE, "{size}");
        }
        assert_eq!(udp("www.example", dnssec, whole.len() as u16), whole);
    }
}

#[test]
fn a_truncated_response_is_bare_over_tcp_too() {
    if !enter_namespace() {
        return;
    }
    // All three signatures fit; then two of them; then one.
    for (signature_bytes, truncated) in [(21_000, false), (22_000, true), (49_000, true)] {
        let _server = Knotd::serve(&zone(signature_bytes, ""));
        let response = tcp("www.example", A, true);
        assert_eq!(is_truncated(&response), truncated, "{signature_bytes}");
        assert_eq!(sections(&response) == BARE, truncated);
        // Over UDP these overflow the answer or the authority section.
        for name in ["www.example", "absent.example", "a.sub.example"] {
            let response = udp(name, true, 1232);
            assert!(is_truncated(&response), "{name}");
            assert_eq!(sections(&response), BARE, "{name}");
        }
    }
}

#[test]
fn statistics_count_a_response_as_it_is_sent() {
    if !enter_namespace() {
        return;
    }
    // Only the third signature, in the additional section, does not fit.
    let server = Knotd::serve(&zone(450, ""));
    let [before, _] = server.sent();
    let response = udp("www.example", true, 1232);
    assert_eq!(sections(&response), BARE);
    assert_eq!(server.sent(), [before + response.len(), 1]);
}
