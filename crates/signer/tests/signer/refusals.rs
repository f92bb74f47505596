use serde_json::json;

use crate::{APEX, Lab, sign_job, split_keys};

#[test]
fn a_broken_zone_is_refused_at_its_line() {
    for (lines, expected) in [
        (
            "a A 198.18.0",
            "in.zone:4: '198.18.0' is not an IPv4 address, in 'a A 198.18.0'",
        ),
        (
            "\n; note\na AA 198.18.0.1",
            "in.zone:6: unknown record type 'AA'",
        ),
        (" alias CNAME b", "in.zone:4: unknown record type 'alias'"),
        ("a CH TXT x", "in.zone:4: only class IN"),
        (
            "a TXT ( x\n y )\na CNAME b",
            "in.zone:6: a.example. has both CNAME and TXT",
        ),
        ("@ CNAME b", "in.zone:4: example. has both CNAME and SOA"),
        (
            "a CNAME b\na CNAME c",
            "in.zone:5: a.example. has more than one CNAME",
        ),
        (
            "a A \\# 5 0102030405",
            "in.zone:4: the data is not valid for A",
        ),
        ("a A \\# 4 010203", "in.zone:4: the data has 3 bytes, not 4"),
        (
            "a MX \\# 3 000105",
            "in.zone:4: the data is not valid for MX",
        ),
        ("a TXT \\# 1 05", "in.zone:4: the data is not valid for TXT"),
        ("a MX 1", "in.zone:4: the data ends where a name is due"),
        ("a MX 1 b c", "in.zone:4: 'c' is after the end of the data"),
        ("a SVCB 1 . port=1 port=2", "in.zone:4: port is given twice"),
        ("a TYPE255 \\# 0", "in.zone:4: ANY cannot be in a zone"),
        (
            "a 1h30 TXT x",
            "in.zone:4: '1h30' is neither a TTL nor a record type",
        ),
        (
            "a TXT ( x\nb TXT y\nc TXT z",
            "in.zone:4: unclosed parenthesis",
        ),
        ("a TXT \"x\nb TXT \"y", "in.zone:4: unclosed quotes"),
        ("a TXT \\256", "in.zone:4: an escape has three digits"),
        ("a..b TXT x", "in.zone:4: 'a..b' has an empty label"),
        (
            "\u{feff}a TXT x",
            "in.zone:4: a name has the invisible character U+FEFF",
        ),
        (
            "$GENERATE 2-1 a$ TXT x",
            "in.zone:4: the range is START-STOP",
        ),
        ("$GENERATE 1-2 a${0,2,z} TXT x", "in.zone:4: a modifier is"),
        (
            "$GENERATE 255-256 a$ A 192.0.2.$",
            "in.zone:4: '192.0.2.256' is not an IPv4",
        ),
        (
            "$GENERATE 0-4194304 a$ TXT x",
            "in.zone:4: $GENERATE makes over 4194304 records",
        ),
        ("$GENERATE 1-3000000 a$ TXT ${0,127}", "or 256 MiB in all"),
        ("$GENERATED", "in.zone:4: the directives are"),
        ("$INCLUDE absent", "in.zone:4: absent: No such file"),
        ("$INCLUDE in.zone", "does it include itself?"),
        ("$INCLUDE .", "not a regular file"),
        ("a TXT \0", "in.zone: this is not text"),
    ] {
        let lab = Lab::new(format!("{APEX}{lines}\n"));
        lab.write("out.zone", "kept");
        let message = lab.refusal("sign", sign_job(json!({})));
        assert!(message.contains(expected), "{lines}: {message}");
        assert_eq!(lab.read("out.zone"), "kept");
    }
}

#[test]
fn a_zone_needs_its_soa_and_ns() {
    for (zone, missing) in [
        ("", "SOA"),
        ("@ NS a", "SOA"),
        ("@ SOA a b 1 2 3 4 5", "NS"),
    ] {
        let message = Lab::new(zone).refusal("sign", sign_job(json!({})));
        let expected = format!("in.zone: the zone has no {missing} record");
        assert!(message.starts_with(&expected), "{message}");
    }
}

#[test]
fn one_file_may_have_every_include_that_is_allowed() {
    let lab = Lab::new(format!(
        "{APEX}{}z TXT last\n",
        "$INCLUDE part\n".repeat(10_000)
    ));
    lab.write("part", "a TXT first\n");
    lab.unsigned();
    let expected = ["a.example. 300 \"first\"", "z.example. 300 \"last\""];
    assert_eq!(lab.records("TXT"), expected);

    lab.write("in.zone", lab.read("in.zone") + "$INCLUDE part\n");
    let message = lab.refusal("sign", sign_job(json!({})));
    assert!(
        message.starts_with("in.zone:10005: over 10000"),
        "{message}"
    );
}

#[test]
fn a_fault_in_an_included_file_is_placed_there() {
    let lab = Lab::new(format!("{APEX}$INCLUDE part\n"));
    lab.write("part", "\na A x\n");
    assert!(
        lab.refusal("sign", sign_job(json!({})))
            .starts_with("part:2: ")
    );
    let message = lab.refusal(
        "outline",
        json!({"file": "in.zone", "origin": "example", "includes": false}),
    );
    assert!(message.starts_with("in.zone:4: an uploaded zone may not $INCLUDE"));
}

#[test]
fn a_bad_job_names_its_key() {
    let key = |algorithm, number| json!({"algorithm": algorithm, "number": number, "role": "csk"});
    let long = vec!["a".repeat(60); 4].join(".");
    for (changes, expected) in [
        (
            json!({"denail": 1}),
            "denail: unknown field `denail`, expected one of",
        ),
        (
            json!({"denial": "nsec4"}),
            "denial: unknown variant `nsec4`, expected `nsec` or",
        ),
        (
            json!({"keys": split_keys("falcon")}),
            "keys[0]: unknown algorithm 'falcon'; choose",
        ),
        (
            json!({"keys": [key("mayo-1", 256)]}),
            "keys[0].number: invalid value",
        ),
        (
            json!({"keys": [key("ed448", 17)]}),
            "keys[0]: ed448 cannot have number 17",
        ),
        (
            json!({"keys": [key("mayo-1", 17), key("mayo-2", 17)]}),
            "keys[1]: mayo-1 and mayo-2",
        ),
        (
            json!({"keys": vec![key("ed448", 16); 65]}),
            "keys: at most 64",
        ),
        (
            json!({"keys": [{"algorithm": "ed448", "role": "zsk"}]}),
            "keys: none signs the DNSKEY",
        ),
        (
            json!({"origin": "a..b"}),
            "origin: 'a..b' is not a domain name",
        ),
        (
            json!({"origin": "a b"}),
            "origin: 'a b' is not a domain name",
        ),
        (json!({"origin": ""}), "origin: '' is not a domain name"),
        (
            json!({"origin": long, "denial": "nsec3"}),
            "denial: the origin is too long",
        ),
        (
            json!({"expiration": 5}),
            "expiration: must be after inception",
        ),
        (json!({"ttl": 2147483648_u32}), "ttl: choose from 0 to"),
        (json!({"threads": 0}), "threads: choose from 1 to"),
        (json!({"add": "\na A x"}), "add:2: "),
        (
            json!({"corrupt": ["absent.example"]}),
            "corrupt: absent.example. is not in",
        ),
        (
            json!({"defer": [{"name": "a.test", "type": "A"}]}),
            "defer: a.test. A is not",
        ),
        (
            json!({"remove": [{"name": "a", "type": "AA"}]}),
            "remove[0].type: unknown record type",
        ),
        (json!({"file": "absent"}), "absent: No such file"),
        (
            json!({"output": "absent/out"}),
            "absent/out: no such folder",
        ),
    ] {
        let message = Lab::new(APEX).refusal("sign", sign_job(changes));
        assert!(message.starts_with(expected), "{expected}: {message}");
    }
}
