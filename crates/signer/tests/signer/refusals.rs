use serde_json::json;

use crate::{APEX, Lab, sign_job, split_keys};

#[test]
fn a_broken_zone_is_refused_at_its_line() {
    for (lines, expected) in [
        ("a A 198.18.0", "in.zone:4: invalid IPv4 address"),
        (
            "\n; note\na AA 198.18.0.1",
            "in.zone:6: unknown record type",
        ),
        ("a CH TXT x", "in.zone:4: unknown record type, or a class"),
        (
            "a TXT ( x\n y )\na CNAME b",
            "in.zone:6: a.example. has both CNAME and TXT",
        ),
        (
            "a CNAME b\na CNAME c",
            "in.zone:5: a.example. has more than one CNAME",
        ),
        (
            "@ SOA a b 2 2 3 4 5",
            "in.zone:4: example. has more than one SOA",
        ),
        ("a SOA a b 1 2 3 4 5", "in.zone:4: the SOA is at a.example."),
        (
            "a NS b\na DNAME c",
            "in.zone:5: a.example. has both DNAME and NS",
        ),
        (
            "a A \\# 5 0102030405",
            "in.zone:4: the data is not valid for A",
        ),
        (
            "a MX \\# 3 000105",
            "in.zone:4: the data is not valid for MX",
        ),
        ("a TXT \\# 1 05", "in.zone:4: the data is not valid for TXT"),
        (
            "a IPSECKEY 10 1 2 198.18.0.7",
            "in.zone:4: the data is not valid for IPSECKEY",
        ),
        ("a TYPE255 \\# 0", "in.zone:4: ANY cannot be in a zone"),
        ("a 2147483648 TXT x", "in.zone:4: TTL 2147483648 is over"),
        ("a TXT ( x\nb TXT y\nc TXT z", "in.zone:4: unclosed"),
        ("$GENERATE 1-2 a$ TXT x", "$ORIGIN, $TTL and $INCLUDE"),
        ("caf\u{e9} TXT x", "write names in ASCII"),
        (
            "$INCLUDE absent",
            "in.zone:4: $INCLUDE ./absent: No such file",
        ),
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
        message.starts_with("in.zone:10005: $INCLUDE ./part: over 10000"),
        "{message}"
    );
}

#[test]
fn an_included_file_is_named_but_never_quoted() {
    let lab = Lab::new(format!("{APEX}$INCLUDE private\n"));
    lab.write("private", "\nsecret words\n");
    let message = lab.refusal("sign", sign_job(json!({})));
    assert!(message.starts_with("./private:2: ") && !message.contains("secret"));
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
