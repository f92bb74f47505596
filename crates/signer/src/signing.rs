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
    /// The longest that it made.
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

impl Signing {
    /// None for a zone without a DNSKEY or without an RRSIG.
    pub fn of(records: &[Record], origin: &Name) -> Option<Self> {
        let of_type = |rtype| records.iter().filter(move |record| record.rtype == rtype);
        let at_apex = |rtype| of_type(rtype).filter(|record| record.owner == *origin);
        of_type(Type::RRSIG).next()?;
        let mut dnskeys = Vec::from_iter(at_apex(Type::DNSKEY).map(|record| &*record.rdata));
        dnskeys.sort_unstable();
        dnskeys.dedup();
        let mut keys = Vec::from_iter(dnskeys.into_iter().filter_map(KeyUse::new));
        keys.sort_by_key(|key| (key.number, key.tag));
        for record in of_type(Type::RRSIG) {
            let Some((rrsig, signature)) = Rrsig::parse(&record.rdata) else {
                continue;
            };
            let id = (rrsig.algorithm, rrsig.key_tag);
            if let Ok(index) = keys.binary_search_by_key(&id, |key| (key.number, key.tag)) {
                let (key, is_apex) = (&mut keys[index], record.owner == *origin);
                key.signature_bytes = key.signature_bytes.max(Some(signature.len()));
                key.signs_keys |= is_apex && rrsig.covered == Type::DNSKEY;
                key.signs_data |= is_apex && rrsig.covered == Type::SOA;
            }
        }
        let opts_out = |record: &Record| record.rdata.get(1).is_some_and(|f| f & OPT_OUT_FLAG != 0);
        let nsec3 = of_type(Type::NSEC3).next().and_then(|first| {
            let parameters = at_apex(Type::NSEC3PARAM).next().unwrap_or(first);
            Nsec3::from_rdata(&parameters.rdata, of_type(Type::NSEC3).any(opts_out))
        });
        (!keys.is_empty()).then_some(Self { keys, nsec3 })
    }
}
