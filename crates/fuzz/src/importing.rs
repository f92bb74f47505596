//! Imports a file, and checks that the traffic folder agrees with itself and can be replayed.

use std::fs::{self, File};

use pqdns_load::pellet::Pellet;
use pqdns_signer::commands::verify;
use pqdns_traffic::error::Error;
use pqdns_traffic::import;
use serde_json::{Value, json};

pub fn check(bytes: &[u8], anonymize: bool, queries: Option<u64>) {
    let folder = tempfile::tempdir().unwrap();
    let path = |name| folder.path().join(name);
    fs::write(path("input"), bytes).unwrap();
    let job = json!({
        "files": [{"descriptor": 0, "name": "input"}], "output": folder.path(),
        "anonymize": anonymize, "queries": queries,
        "maxQueries": 1000, "seed": 1, "servers": [],
    });
    let file = File::open(path("input")).unwrap();
    let summary = match import::run(serde_json::from_value(job).unwrap(), vec![file]) {
        Ok(summary) => summary,
        Err(Error::Input(_)) => return,
        Err(error) => panic!("{error}"),
    };
    serde_json::from_str::<Value>(&summary.to_json()).unwrap();
    if let Some(seen) = &summary.capture {
        assert_eq!(seen.udp.queries + seen.tcp.queries, summary.queries);
        assert_eq!(seen.udp.skipped + seen.tcp.skipped, summary.skipped);
    }

    let table = |name, columns| {
        let text = fs::read_to_string(path(name)).unwrap();
        let cells = |row: &str| Vec::from_iter(row.split('\t').map(String::from));
        let rows = Vec::from_iter(text.lines().skip(1).map(cells));
        assert!(text.is_ascii() && rows.iter().all(|row| row.len() == columns));
        rows
    };
    let answers = table("answers.tsv", 5);
    assert_eq!(answers.len(), summary.records);
    // A run puts these in zones, so one record that the signer refuses would fail it.
    let zone = String::from_iter(answers.iter().map(|row| row[..4].join(" ") + "\n"));
    fs::write(path("zone"), &zone).unwrap();
    let job = json!({"file": path("zone"), "origin": ".", "threads": 1});
    verify::run(serde_json::from_value(job).unwrap()).expect(&zone);

    let pellet = Pellet::open(&path("pellet.pcap")).unwrap();
    assert_eq!(pellet.entries.len() as u64, summary.queries);
    assert_eq!(pellet.clients as usize, summary.clients);
    assert_eq!(pellet.entries.last().unwrap().time, summary.duration_ns);
    let mut replayed = Vec::from_iter((0..pellet.entries.len()).map(|n| pellet.question(n)));
    let mut listed = Vec::new();
    for row in table("names.tsv", 6) {
        listed.extend(vec![row[..2].join("\t"); row[2].parse().unwrap()]);
    }
    replayed.sort();
    listed.sort();
    assert_eq!(replayed, listed);
}
