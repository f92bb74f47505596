use serde_json::{Value, json};

use crate::{APEX, EXPIRATION, INCEPTION, Lab};

fn first_reason(report: &Value) -> &str {
    report["failures"][0]["reason"].as_str().unwrap()
}

#[test]
fn validity_includes_both_ends() {
    let lab = Lab::new(APEX);
    lab.sign(json!({}));
    let at = |at| lab.run("verify", json!({"file": "out.zone", "at": at}));
    assert_eq!(at(INCEPTION)["verified"], 4);
    assert_eq!(at(EXPIRATION)["verified"], 4);
    assert!(first_reason(&at(INCEPTION - 1)).contains("not yet valid"));
    assert!(first_reason(&at(EXPIRATION + 1)).contains("expired: it holds from 20231114221320"));
}

#[test]
fn times_past_2038_survive_the_zone_file() {
    let lab = Lab::new(APEX);
    lab.sign(json!({"inception": 4_000_000_000_u32, "expiration": u32::MAX}));
    assert!(lab.records("RRSIG")[0].contains(" 21060207062815 20961002070640 "));
    let report = lab.run("verify", json!({"file": "out.zone", "at": u32::MAX}));
    assert_eq!(report["verified"], 4);
}

#[test]
fn harmless_changes_verify_and_harmful_ones_say_why() {
    let lab = Lab::new(format!("{APEX}*.w MX 1 mail\n"));
    lab.sign(json!({}));
    let zone = lab.read("out.zone");
    let after = |from, to| {
        assert!(zone.contains(from));
        lab.write("out.zone", zone.replace(from, to));
        lab.verify()
    };
    for (from, to) in [
        ("*.w.example.\t", "A.b.w.example.\t"),
        ("mail.example.", "MAIL.example."),
        ("\t300\tIN", "\t17\tIN"),
    ] {
        assert_eq!(after(from, to)["verified"], 6, "{to}");
    }
    for (from, to, reason) in [
        ("1 mail", "2 mail", "does not verify as ed25519"),
        ("NSEC\t*.w", "NSEC\t*.W", "does not verify"),
        ("MX\t1 mail", "PTR\tmail", "no MX record"),
        ("DNSKEY\t256", "CDNSKEY\t256", "has no DNSKEY with tag"),
        ("*.w.example.\t", "*.w.test.\t", "outside its signer's zone"),
        ("*.w.example.\t", "example.\t", "more labels"),
    ] {
        let failures = after(from, to)["failures"].to_string();
        assert!(failures.contains(reason), "{to}: {failures}");
    }
}

#[test]
fn an_unknown_number_can_be_mapped() {
    let lab = Lab::new(APEX);
    lab.sign(json!({"keys": [{"algorithm": "dilithium2", "number": 17, "role": "csk"}]}));
    assert!(first_reason(&lab.verify()).contains("--number NAME=N"));
    let job = |numbers| json!({"file": "out.zone", "at": INCEPTION, "numbers": numbers});
    assert_eq!(
        lab.run("verify", job(json!({"dilithium2": 17})))["verified"],
        4
    );
    // Its sizes are the same, but it is another scheme.
    assert_eq!(
        lab.run("verify", job(json!({"ml-dsa-44": 17})))["failed"],
        4
    );
    let message = lab.refusal("verify", job(json!({"dilithium2": 17, "mayo-1": 17})));
    assert!(message.contains("cannot both have number 17"));
}

#[test]
fn all_failures_are_counted_but_only_a_hundred_listed() {
    let names: String = (0..100).map(|n| format!("n{n} TXT x\n")).collect();
    let lab = Lab::new(format!("{APEX}{names}"));
    lab.sign(json!({}));
    let report = lab.run("verify", json!({"file": "out.zone", "at": INCEPTION - 1}));
    assert_eq!(report["failed"], 204);
    assert_eq!(report["failures"].as_array().unwrap().len(), 100);
}
