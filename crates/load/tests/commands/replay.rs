use std::collections::HashSet;
use std::io::{Read, Write};
use std::net::{TcpListener, UdpSocket};
use std::thread;

use etherparse::PacketBuilder;
use serde_json::{Map, Value, json};
use tempfile::NamedTempFile;

use crate::mock::{SERVER, framed, reply, serve_tcp, serve_udp, with};
use crate::{assert_has, assert_refused, feed, isolated, run};

/// With CD, and with neither RD nor AD, as a resolver asks.
const QUERY: &[u8] =
    b"\0\0\0\x10\0\x01\0\0\0\0\0\x01\x01A\x07example\0\0\x01\0\x01\0\0\x29\x04\xd0\0\0\x80\0\0\0";
const BRIEF: u64 = 300_000_000;

/// A query from each of `clients`, a millisecond apart.
fn pellet(clients: impl IntoIterator<Item = u16>) -> NamedTempFile {
    let mut data = [0xa1b2_c3d4u32, 0x4_0002, 0, 0, 65_535, 101]
        .map(u32::to_le_bytes)
        .concat();
    for (index, client) in (0u32..).zip(clients) {
        let packet = PacketBuilder::ipv6(u128::from(client).to_be_bytes(), [1; 16], 64).udp(53, 53);
        let size = packet.size(QUERY.len()) as u32;
        data.extend(
            [index / 1000, index % 1000 * 1000, size, size]
                .map(u32::to_le_bytes)
                .concat(),
        );
        packet.write(&mut data, QUERY).unwrap();
    }
    let mut file = NamedTempFile::new().unwrap();
    file.write_all(&data).unwrap();
    file
}

fn replay(clients: impl IntoIterator<Item = u16>, mut request: Value) -> Vec<Value> {
    let pellet = pellet(clients);
    request["server"] = json!(SERVER);
    request["pellet"] = json!(pellet.path());
    let output = feed("replay", &request.to_string());
    assert!(output.status.success(), "{output:?}");
    let text = String::from_utf8(output.stdout).unwrap();
    let mut lines = text.split_once("\n\n").unwrap().1.lines();
    let columns: Vec<_> = lines.next().unwrap().split('\t').collect();
    let cell = |text: &str| match text {
        "" => Value::Null,
        _ => serde_json::from_str(text).unwrap_or(json!(text)),
    };
    let row = |line: &str| {
        let cells = columns
            .iter()
            .map(ToString::to_string)
            .zip(line.split('\t').map(cell));
        Value::Object(Map::from_iter(cells))
    };
    lines.map(row).collect()
}

fn distinct(rows: &[Value], column: &str) -> usize {
    rows.iter()
        .map(|row| &row[column])
        .collect::<HashSet<_>>()
        .len()
}

#[track_caller]
fn assert_all(rows: &[Value], count: usize, fields: Value) {
    assert_eq!(rows.len(), count);
    rows.iter().for_each(|row| assert_has(row, fields.clone()));
}

#[test]
fn no_query_waits_for_an_answer_and_each_client_keeps_its_port() {
    isolated(|| {
        let socket = UdpSocket::bind(SERVER).unwrap();
        let server = thread::spawn(move || {
            let receive = |_| {
                let mut query = [0; 512];
                let (length, client) = socket.recv_from(&mut query).unwrap();
                (query[..length].to_vec(), client)
            };
            let queries: Vec<_> = (0..6).map(receive).collect();
            for (index, (query, client)) in queries.iter().enumerate().rev() {
                socket.send_to(&reply(query, 100 + index), client).unwrap();
            }
            queries
        });
        let rows = replay([7, 8, 7, 9, 8, 7], json!({}));
        let fields = json!({"name": "a.example.", "qtype": "A", "rcode": "NOERROR", "error": null, "ad": true});
        assert_all(&rows, 6, fields);
        assert_eq!(distinct(&rows, "port"), 3);
        let time = |index: usize, column: &str| rows[index][column].as_u64().unwrap();
        for (index, (query, client)) in server.join().unwrap().iter().enumerate() {
            let id = u16::from_be_bytes([query[0], query[1]]);
            assert_has(
                &rows[index],
                json!({"id": id, "port": client.port(), "bytes": 100 + index}),
            );
            assert_eq!(query[2..], [b"\x01\x20", &QUERY[4..]].concat());
            assert_eq!(
                time(index, "plannedNs") - time(0, "plannedNs"),
                index as u64 * 1_000_000
            );
            assert!(time(index, "startNs") >= time(index, "plannedNs"));
            assert!(time(index, "startNs") + time(index, "latencyNs") >= time(5, "startNs"));
        }
    });
}

#[test]
fn wrong_and_repeated_replies_are_passed_over() {
    isolated(|| {
        serve_udp(SERVER, |query, _| {
            let wrong = [0, 13, 24].map(|place| with(reply(query, 90), place, 2));
            [&wrong[..], &[vec![], reply(query, 100), reply(query, 110)]].concat()
        });
        assert_all(&replay([1; 20], json!({})), 20, json!({"bytes": 100}));
    });
}

#[test]
fn with_one_in_flight_a_query_waits_until_the_last_has_been_asked_again() {
    isolated(|| {
        serve_udp(SERVER, |query, _| vec![reply(query, 100)]);
        serve_tcp(SERVER, |query| framed(reply(query, 200)));
        let request = json!({"inFlight": 1, "againOverTcp": true, "timing": {"speed": 1000}});
        let rows = replay([1; 20], request);
        assert_all(&rows, 20, json!({"tcp": true, "bytes": 200}));
        let time = |row: &Value, column: &str| row[column].as_u64().unwrap();
        for pair in rows.windows(2) {
            let ended = time(&pair[0], "startNs") + time(&pair[0], "latencyNs");
            assert!(ended <= time(&pair[1], "startNs"));
        }
    });
}

#[test]
fn a_truncated_reply_is_asked_again_over_tcp() {
    isolated(|| {
        serve_udp(SERVER, |query, _| vec![with(reply(query, 60), 2, 2); 2]);
        serve_tcp(SERVER, |query| framed(reply(query, 65_535)));
        let fields =
            json!({"tc": true, "tcp": true, "bytes": 65_535, "attempts": 1, "rcode": "NOERROR"});
        assert_all(&replay([1; 20], json!({})), 20, fields);
    });
}

#[test]
fn a_truncated_reply_is_no_answer_if_tcp_is_refused() {
    isolated(|| {
        serve_udp(SERVER, |query, _| vec![with(reply(query, 60), 2, 2)]);
        let fields = json!({"tc": true, "error": "refused", "rcode": null, "latencyNs": null});
        assert_all(&replay([1; 3], json!({})), 3, fields);
    });
}

#[test]
fn a_retry_counts_from_the_first_attempt() {
    isolated(|| {
        serve_udp(SERVER, |query, number| {
            vec![reply(query, 100); number.min(1)]
        });
        let rows = replay([1], json!({"timeoutNs": BRIEF, "retries": 9}));
        assert!(
            rows[0]["attempts"].as_u64() >= Some(2) && rows[0]["latencyNs"].as_u64() > Some(BRIEF)
        );
    });
}

#[test]
fn rows_keep_their_order_when_a_query_outlasts_those_after_it() {
    isolated(|| {
        serve_udp(SERVER, |query, number| {
            vec![reply(query, 100); usize::from(number != 250)]
        });
        let rows = replay(0..700, json!({"timeoutNs": 3 * BRIEF}));
        assert_eq!(rows.len(), 700);
        for (number, row) in rows.iter().enumerate() {
            let error = json!((number == 250).then_some("timeout"));
            assert_has(
                row,
                json!({"query": number, "client": number, "error": error}),
            );
        }
    });
}

#[test]
fn a_dead_server_fails_every_query() {
    isolated(|| {
        let rows = replay([1; 9], json!({"timeoutNs": 20_000_000, "retries": 2}));
        assert_all(
            &rows,
            9,
            json!({"error": "timeout", "attempts": 3, "latencyNs": null}),
        );
        assert_all(
            &replay([1; 9], json!({"tcp": true})),
            9,
            json!({"error": "refused"}),
        );
    });
}

#[test]
fn over_tcp_a_client_pipelines_on_one_connection() {
    isolated(|| {
        let listener = TcpListener::bind(SERVER).unwrap();
        thread::spawn(move || {
            for mut stream in listener.incoming().flatten() {
                let mut queries = [[0; 2 + QUERY.len()]; 3];
                stream.read_exact(queries.as_flattened_mut()).unwrap();
                for query in queries.iter().rev() {
                    stream.write_all(&framed(reply(&query[2..], 3000))).unwrap();
                }
            }
        });
        let rows = replay([1, 2, 1, 2, 1, 2], json!({"tcp": true}));
        assert_all(&rows, 6, json!({"tcp": true, "tc": false, "bytes": 3000}));
        assert_eq!(distinct(&rows, "port"), 2);
    });
}

#[test]
fn a_server_may_close_a_connection_after_each_answer() {
    isolated(|| {
        serve_tcp(SERVER, |query| framed(reply(query, 100)));
        let rows = replay([1; 20], json!({"tcp": true, "timing": {"speed": 1000}}));
        assert_all(&rows, 20, json!({"rcode": "NOERROR", "attempts": 1}));
    });
}

#[test]
fn clients_share_sockets_when_descriptors_are_few() {
    isolated(|| {
        serve_udp(SERVER, |query, _| vec![reply(query, 100)]);
        rlimit::Resource::NOFILE.set(64, 64).unwrap();
        let rows = replay(0..100, json!({}));
        assert_all(&rows, 100, json!({"rcode": "NOERROR"}));
        assert_eq!(
            (distinct(&rows, "client"), distinct(&rows, "port")),
            (100, 24)
        );
    });
}

#[test]
fn a_lack_of_descriptors_is_not_blamed_on_the_server() {
    isolated(|| {
        serve_udp(SERVER, |query, _| vec![with(reply(query, 60), 2, 2)]);
        let _silent = TcpListener::bind(SERVER).unwrap();
        rlimit::Resource::NOFILE.set(64, 64).unwrap();
        let rows = replay([1; 100], json!({"timeoutNs": 1_000_000_000}));
        assert!(rows.iter().any(|row| row["error"] == "overload"));
    });
}

#[test]
fn one_client_may_have_more_queries_in_flight_than_there_are_ids() {
    isolated(|| {
        let _silent = UdpSocket::bind(SERVER).unwrap();
        let timing = json!({"rate": 7e7, "durationNs": 1_000_000});
        let rows = replay([1], json!({"timing": timing, "timeoutNs": 2_000_000_000}));
        assert_all(&rows, 70_000, json!({"error": "timeout"}));
        assert!(distinct(&rows, "port") > 1);
    });
}

#[test]
fn shotguns_pellet_has_a_burst_of_128_for_each_millisecond() {
    let (pellet, output) = (pellet([1, 2, 1]), NamedTempFile::new().unwrap());
    let request = json!({"pellet": pellet.path(), "timing": {"speed": 2}, "output": output.path()});
    let counts = json!({"queries": 3, "clients": 2, "durationNs": 1_000_000, "bursts": [[0, 2], [1_000_000, 1]]});
    assert_eq!(run("schedule", &request), [counts]);
    let data = std::fs::read(output.path()).unwrap();
    let (mut rest, mut full) = (&data[24..], Vec::new());
    while let Some((header, after)) = rest.split_first_chunk::<16>() {
        full.push(header[8] > 0);
        rest = &after[header[8].into()..];
    }
    let queries = |burst: &[bool]| (burst.iter().filter(|&&full| full).count(), burst.len());
    let bursts: Vec<_> = full.chunks(128).map(queries).collect();
    assert_eq!(bursts, [(0, 128), (2, 128), (1, 128), (0, 128)]);
}

#[test]
fn bad_requests_are_refused() {
    let pellet = pellet([1, 2]);
    let refused = |path, timing, words| {
        let request = json!({"pellet": path, "timing": timing});
        assert_refused("schedule", &request.to_string(), words);
    };
    refused(pellet.path(), json!({"speed": 0}), "speed is 0.0");
    refused(pellet.path(), json!({"skip": 1}), "skip needs a rate");
    refused(
        pellet.path(),
        json!({"rate": 1e6, "durationNs": 3600e9 as u64}),
        "over 20000000 queries",
    );
    refused(pellet.path().parent().unwrap(), json!({}), "not a file");
}
