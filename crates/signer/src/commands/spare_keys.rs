//! `spare-keys`: real public keys that sign nothing, to make a test zone's key set large.

use std::collections::HashSet;
use std::slice;

use data_encoding::BASE64;
use serde::{Deserialize, Serialize};

use crate::error::{Error, Result};
use crate::keys::{self, KeySpec, key_tag};
use crate::name::Name;

/// More than any answer holds.
const MAX_COUNT: usize = 2000;
/// The flags that no validator reads. They move the tag, so one key in 256 can be given any tag.
const SPARE_FLAGS: u16 = 0x0c7e;

#[derive(Deserialize)]
#[serde(deny_unknown_fields, rename_all = "camelCase")]
pub struct Job {
    origin: Name,
    seed: u64,
    key: KeySpec,
    count: usize,
    /// Whether all have the first one's tag. Otherwise no two have the same.
    same_tag: bool,
}

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
pub struct Report {
    /// The data of each DNSKEY record, in base 64.
    keys: Vec<String>,
    first_tag: Option<u16>,
}

pub fn run(job: Job) -> Result<Report> {
    if job.count > MAX_COUNT {
        return Err(Error::at("count", format!("at most {MAX_COUNT}")));
    }
    let (mut found, mut tags, mut first_tag) = (Vec::new(), HashSet::new(), None);
    let mut seed = job.seed;
    while found.len() < job.count {
        seed = seed.wrapping_add(1);
        let key = keys::derive(slice::from_ref(&job.key), &job.origin, Some(seed))?.remove(0);
        let wanted = *first_tag.get_or_insert(key.tag);
        let mut dnskey = key.dnskey;
        let fits = match job.same_tag {
            true => retag(&mut dnskey, key.tag, wanted),
            false => tags.insert(key.tag),
        };
        if fits {
            found.push(BASE64.encode(&dnskey));
        }
    }
    Ok(Report {
        keys: found,
        first_tag,
    })
}

fn retag(dnskey: &mut [u8], tag: u16, wanted: u16) -> bool {
    let added = wanted.wrapping_sub(tag);
    let flags = u16::from_be_bytes([dnskey[0], dnskey[1]]) | (added & SPARE_FLAGS);
    dnskey[..2].copy_from_slice(&flags.to_be_bytes());
    key_tag(dnskey) == wanted
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn the_keys_differ_and_their_tags_are_as_asked() {
        for (same_tag, distinct) in [(true, 1), (false, 6)] {
            let key = json!({"algorithm": "ed25519", "role": "zsk"});
            let job =
                json!({"origin": ".", "seed": 1, "key": key, "count": 6, "sameTag": same_tag});
            let report = run(serde_json::from_value(job).unwrap()).unwrap();
            let decoded = |text: &String| BASE64.decode(text.as_bytes()).unwrap();
            let keys = Vec::from_iter(report.keys.iter().map(decoded));
            let tags: HashSet<_> = keys.iter().map(|key| key_tag(key)).collect();
            let public: HashSet<_> = keys.iter().map(|key| &key[4..]).collect();
            assert_eq!((tags.len(), public.len()), (distinct, 6));
            assert!(tags.contains(&report.first_tag.unwrap()));
        }
    }
}
