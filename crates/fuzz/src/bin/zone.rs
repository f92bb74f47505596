//! Zone files: whatever is accepted must sign, read back the same and verify.
#![no_main]

use std::fs;

use libfuzzer_sys::fuzz_target;
use pqdns_fuzz::{Input, plant};
use pqdns_signer::commands::{outline, sign, verify};
use pqdns_signer::error::{Error, Result};
use serde::Serialize;
use serde::de::DeserializeOwned;
use serde_json::{Value, json};

const AWKWARD: &str = include_str!("../../../signer/tests/zones/awkward.zone");
const APEX: &str = "example. SOA ns admin 1 2 3 4 5\r\n NS ns\r\n";
const INCLUDE: &str = "$INCLUDE part ";
const GENERATE: &str = "$GENERATE 8-17 ";

fn seeds() -> Vec<Vec<u8>> {
    let more = [
        &"$INCLUDE part sub.example.\n".repeat(20),
        "a DNSKEY 257 3 8 AwEAAQ==\n RRSIG DNSKEY 8 2 5 20400101000000 1 1803 a AAAA",
        "$GENERATE 8-17 a${1,3,n} 5 MX \"$ b$$\"\nb [AGE:1] WKS 192.0.2.1 6 25\n A6 64 ::1 a",
        "a NSEC b A NULL TYPE999\n NSEC3 1 0 0 - 00000000 A\n CDS 0 0 0 00",
        "a HTTPS 1 . alpn=h2 port=1 key7=x\n LOC 1 N 1 E 1m\n APL 1:192.0.2.0/24",
    ];
    let lines = AWKWARD.lines().chain(more);
    let mut texts = Vec::from_iter(lines.map(|line| format!("\0{APEX}{line}\n").into_bytes()));
    texts.push(format!("\x01{AWKWARD}").into());
    let utf16 = "\u{feff}"
        .encode_utf16()
        .chain(APEX.encode_utf16())
        .flat_map(u16::to_le_bytes);
    texts.push([0].into_iter().chain(utf16).collect());
    texts
}

/// Any other `$INCLUDE` could name any file of this machine, and another range take minutes.
fn has_only_safe_directives(bytes: &[u8]) -> bool {
    // Without its NULs, UTF-16 shows the word too.
    let text = Vec::from_iter(bytes.iter().copied().filter(|&byte| byte != 0));
    let text = String::from_utf8_lossy(&text);
    let upper = text.to_ascii_uppercase();
    upper.matches("$INCLUDE").count() == text.matches(INCLUDE).count()
        && upper.matches("$GENERATE").count() == text.matches(GENERATE).count()
}

/// The report, or why the input was refused.
fn run<J: DeserializeOwned, R: Serialize>(
    command: fn(J) -> Result<R>,
    job: Value,
) -> std::result::Result<Value, String> {
    match command(serde_json::from_value(job).unwrap()) {
        Ok(report) => Ok(json!(report)),
        Err(Error::Input(why)) => Err(why),
        Err(Error::System(why)) => panic!("{why}"),
    }
}

fuzz_target!(init: plant(seeds()), |data: &[u8]| {
    let mut input = Input(data);
    let denial = *input.pick(&["nsec", "nsec3"]);
    if !has_only_safe_directives(input.0) {
        return;
    }
    let folder = tempfile::tempdir().unwrap();
    let [file, part, signed, again] = ["zone", "part", "signed", "again"].map(|name| folder.path().join(name));
    fs::write(&file, input.0).unwrap();
    fs::write(part, "@ TXT included\n").unwrap();
    let verified = |file| run(verify::run, json!({"file": file, "at": 2, "threads": 1}));
    let Ok(outline) = run(outline::run, json!({"file": file})) else {
        return drop(verified(&file));
    };
    verified(&file).unwrap();
    let sign = |file, output, keys| run(sign::run, json!({
        "file": file, "output": output, "origin": outline["origin"], "denial": denial,
        "keys": keys, "seed": 1, "inception": 1, "threads": 1,
    }));
    let keys = json!([{"algorithm": "ed25519", "role": "csk"}]);
    let report = match sign(&file, &signed, &keys) {
        Err(why) if why.contains("NSEC3") => return,
        report => report.unwrap(),
    };
    assert_eq!(verified(&signed).unwrap()["verified"], report["signatures"]);
    sign(&signed, &again, &keys).unwrap();
    assert!(fs::read(signed).unwrap() == fs::read(again).unwrap());
});
