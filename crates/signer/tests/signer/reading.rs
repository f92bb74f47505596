use serde_json::json;

use crate::{APEX, AWKWARD, Lab};

#[test]
fn a_zone_reads_the_same_however_it_was_saved() {
    let zone = format!("{AWKWARD}text TXT \"caf\u{e9}\" ; \u{201c}quoted\" comment\n");
    let expected = Lab::new(&zone).unsigned();
    assert!(expected.contains(r#""caf\195\169""#));
    let utf16 = |text: &str, order: fn(u16) -> [u8; 2]| -> Vec<u8> {
        text.encode_utf16().flat_map(order).collect()
    };
    let windows = format!("\u{feff}{}", zone.replace('\n', "\r\n"));
    for (index, saved) in [
        windows.clone().into_bytes(),
        utf16(&windows, u16::to_le_bytes),
        utf16(&windows, u16::to_be_bytes),
        zone.replace('\n', "\r").into_bytes(),
        zone.replace("  ", "\u{a0} ").into_bytes(),
        zone.trim_end().into(),
        format!("{zone}{zone}").into_bytes(),
        [b"; caf\xe9, in Latin-1\n", zone.as_bytes()].concat(),
        expected.clone().into_bytes(),
    ]
    .iter()
    .enumerate()
    {
        assert_eq!(Lab::new(saved).unsigned(), expected, "variant {index}");
    }
}

#[test]
fn only_the_names_that_rfc_4034_lists_are_lowered() {
    let lab = Lab::new(AWKWARD);
    lab.unsigned();
    assert_eq!(lab.records("CNAME"), ["www.example. 3600 mail.example."]);
    assert!(lab.records("NAPTR")[0].ends_with("Info@example!\" mail.example."));
    assert!(lab.records("SVCB")[0].contains(" Mail.Example. "));
    assert_eq!(lab.records("MX")[2], "generic.example. 3600 1 a.");
    assert_eq!(
        lab.records("TYPE731"),
        [r"generic.example. 3600 \# 3 414243"]
    );
}

#[test]
fn includes_are_relative_to_their_file_and_leave_the_origin_alone() {
    let lab = Lab::new(format!(
        "{APEX}$INCLUDE parts/one sub.example.\nc A 198.18.0.3\n"
    ));
    lab.write("parts/one", "\u{feff}a A 198.18.0.1\r\n$INCLUDE two");
    lab.write("parts/two", "$ORIGIN two.example.\nb A 198.18.0.2\n");
    lab.unsigned();
    let expected = [
        "c.example. 300 198.18.0.3",
        "a.sub.example. 300 198.18.0.1",
        "b.two.example. 300 198.18.0.2",
    ];
    assert_eq!(lab.records("A"), expected);
}

#[test]
fn what_is_mended_or_left_out_is_reported() {
    let lab = Lab::new(format!(
        "{APEX}a 9 A 198.18.0.1\na 7 A 198.18.0.2\nother.test. A 198.18.0.3\n\
         d DNAME test.\nx.d A 198.18.0.4\n@ DS 1 13 2 00\n\
         s NS ns\ns DNAME test.\nk CNAME a\nk KEY 49152 3 8\n@ SOA ns host 2 2 3 4 60\n"
    ));
    let expected = json!([
        "in.zone:5: the TTLs of a.example. A differ; this record gets the first, 9, as in BIND, \
         but Knot gives all the last",
        "in.zone:6: other.test. is outside example.; left out",
        "in.zone:9: the apex's DS belongs in the parent zone; left out",
        "in.zone:14: only the first SOA at the origin counts, as in Knot; left out",
        "in.zone:8: a DNAME hides x.d.example.; left out",
        "in.zone:13: Knot cannot serve the KEY or SIG beside the CNAME at k.example.; left out",
        "in.zone:11: Knot cannot serve the DNAME beside the delegation at s.example.; left out",
    ]);
    assert_eq!(lab.sign(json!({}))["warnings"], expected);
    let addresses = ["a.example. 9 198.18.0.1", "a.example. 9 198.18.0.2"];
    assert_eq!(lab.records("A"), addresses);
    assert!(lab.records("DS").is_empty());
}

#[test]
fn an_outline_lists_names_in_canonical_order() {
    let lab = Lab::new(format!(
        "$ORIGIN Example.\n{APEX}W CNAME a.sub\nsub NS a.sub\na.sub A 198.18.0.1\n\
         d DNAME test.\nx.d TXT x\n@ DNSKEY 256 3 15 AQID\n"
    ));
    let outline = lab.run("outline", json!({"file": "in.zone", "origin": null}));
    assert_eq!(outline["origin"], "example.");
    assert_eq!(outline["records"], 7);
    let expected = json!([
        {"name": "example.", "types": ["SOA", "NS"], "nameServers": ["ns.example."],
         "authoritative": true},
        {"name": "d.example.", "types": ["DNAME"], "authoritative": true},
        {"name": "x.d.example.", "types": ["TXT"], "authoritative": false},
        {"name": "sub.example.", "types": ["NS"], "nameServers": ["a.sub.example."],
         "authoritative": false},
        {"name": "a.sub.example.", "types": ["A"], "authoritative": false},
        {"name": "w.example.", "types": ["CNAME"], "target": "a.sub.example.",
         "authoritative": true},
    ]);
    assert_eq!(outline["names"], expected);
}

#[test]
fn an_outline_says_how_a_zone_was_signed() {
    let lab = Lab::new(format!("{APEX}a.b NS ns\nc.d NS ns\nc.d DS 1 13 9 00\n"));
    let signing =
        |file| lab.run("outline", json!({"file": file, "origin": "example"}))["signing"].take();
    assert!(signing("in.zone").is_null());

    let nsec3 = json!({"iterations": 12, "salt": "aabbccdd", "optOut": true});
    lab.sign(json!({"denial": "nsec3", "nsec3": nsec3}));
    assert_eq!(lab.verify()["failed"], 0);
    // The apex, c.d and d. The first hash is that of RFC 5155, appendix A.
    let chain = lab.records("NSEC3");
    assert_eq!(chain.len(), 3);
    assert!(
        chain
            .iter()
            .any(|r| r.starts_with("0p9mhaveqvm6t7vbl5lop2u3t2rp3tom.example. 60 1 1 12 AABBCCDD"))
    );
    assert_eq!(lab.records("NSEC3PARAM"), ["example. 60 1 0 12 AABBCCDD"]);

    let found = signing("out.zone");
    assert_eq!(found["nsec3"], nsec3);
    lab.sign(json!({"file": "out.zone", "output": "copy.zone", "keys": [], "keepSigning": true}));
    assert_eq!(signing("copy.zone"), found);
    for (flags, is_ksk) in [(257, true), (256, false)] {
        let key = json!({"number": 15, "flags": flags, "keyBytes": 32, "signatureBytes": 64,
                         "signsKeys": is_ksk, "signsData": !is_ksk});
        assert!(found["keys"].as_array().unwrap().contains(&key), "{found}");
    }
}

#[test]
fn an_absolute_soa_owner_is_the_origin_of_relative_names() {
    let job = json!({"file": "in.zone"});
    let outline = Lab::new(APEX.replacen('@', "example.", 1)).run("outline", job.clone());
    assert_eq!(outline["names"][0]["nameServers"], json!(["ns.example."]));

    let message = Lab::new(APEX).refusal("outline", job);
    assert!(message.starts_with("in.zone:2: ") && message.contains("origin is needed"));
}

#[test]
fn a_file_without_an_origin_may_not_have_relative_names_in_its_data() {
    let lab = Lab::new("a.example. 5 A 198.18.0.1\nb.example. 5 CNAME a\n");
    let message = lab.refusal("verify", json!({"file": "in.zone"}));
    assert!(message.starts_with("in.zone:2: ") && message.contains("origin is needed"));
}
