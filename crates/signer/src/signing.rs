//! How a zone was signed, as its own DNSSEC records show. Nothing is verified.

use serde::Serialize;

use crate::denial::{Nsec3, OPT_OUT_FLAG};
use crate::keys::key_tag;
use crate::name::Name;
use crate::record::{Record, Type};
use crate::rrsig::Rrsig;

#[derive(Serialize)]
pub struct Signing {
    keys: Vec<KeyUse>,
    nsec3: Option<Nsec3>,
}

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
struct KeyUse {
    number: u8,
    flags: u16,
    #[serde(skip)]
    tag: u16,
    key_bytes: usize,
    /// The longer of those over the DNSKEY RRset and the SOA.
    signature_bytes: Option<usize>,
    /// Whether it signs the DNSKEY RRset.
    signs_keys: bool,
    /// Whether it signs the SOA.
    signs_data: bool,
}

impl KeyUse {
    fn new(dnskey: &[u8]) -> Option<Self> {
        let ([high, low, _, number], key) = dnskey.split_first_chunk()?;
        Some(Self {
            number: *number,
            flags: u16::from_be_bytes([*high, *low]),
            tag: key_tag(dnskey),
            key_bytes: key.len(),
            signature_bytes: None,
            signs_keys: false,
            signs_data: false,
        })
    }
}

/// The few records that `Signing` is read from: the apex's keys, their signatures over themselves
/// and the SOA, and NSEC3's parameters. Empty for a zone without a DNSKEY or without an RRSIG.
pub fn evidence(records: &[Record], origin: &Name) -> Vec<Record> {
    let covers_apex = |rdata| {
        Rrsig::parse(rdata)
            .is_some_and(|(rrsig, _)| matches!(rrsig.covered, Type::DNSKEY | Type::SOA))
    };
    let at_apex = records.iter().filter(|record| match record.rtype {
        Type::DNSKEY | Type::NSEC3PARAM => record.owner == *origin,
        Type::RRSIG => record.owner == *origin && covers_apex(&record.rdata),
        _ => false,
    });
    let nsec3 = records.iter().filter(|record| record.rtype == Type::NSEC3);
    let found = Vec::from_iter(at_apex.chain(nsec3.min_by_key(|r| !opts_out(r))).cloned());
    let has = |rtype| found.iter().any(|record| record.rtype == rtype);
    match has(Type::DNSKEY) && has(Type::RRSIG) {
        true => found,
        false => Vec::new(),
    }
}

fn opts_out(nsec3: &Record) -> bool {
    (nsec3.rdata.get(1)).is_some_and(|flags| flags & OPT_OUT_FLAG != 0)
}

impl Signing {
    pub fn of(evidence: &[Record]) -> Option<Self> {
        let of_type = |rtype| evidence.iter().filter(move |record| record.rtype == rtype);
        let mut dnskeys = Vec::from_iter(of_type(Type::DNSKEY).map(|record| &*record.rdata));
        dnskeys.sort_unstable();
        dnskeys.dedup();
        let mut keys = Vec::from_iter(dnskeys.into_iter().filter_map(KeyUse::new));
        keys.sort_by_key(|key| (key.number, key.tag));
        for (rrsig, signature) in of_type(Type::RRSIG).filter_map(|r| Rrsig::parse(&r.rdata)) {
            let id = (rrsig.algorithm, rrsig.key_tag);
            if let Ok(index) = keys.binary_search_by_key(&id, |key| (key.number, key.tag)) {
                let key = &mut keys[index];
                key.signature_bytes = key.signature_bytes.max(Some(signature.len()));
                key.signs_keys |= rrsig.covered == Type::DNSKEY;
                key.signs_data |= rrsig.covered == Type::SOA;
            }
        }
        let nsec3 = of_type(Type::NSEC3).next().and_then(|record| {
            let parameters = of_type(Type::NSEC3PARAM)
                .min_by_key(|r| &r.rdata)
                .unwrap_or(record);
            Nsec3::from_rdata(&parameters.rdata, opts_out(record))
        });
        (!keys.is_empty()).then_some(Self { keys, nsec3 })
    }
}
