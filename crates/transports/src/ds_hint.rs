//! `tcp-hint`: the zones whose DS records say that their keys will not fit a datagram.
//!
//! The records are not validated. A false one costs a connection or a truncation, and no more.
//!
//! An algorithm counts as large if one key and one signature cannot fit the UDP size. For the root,
//! the trust anchor stands for the DS. The resolver gets its TC after one round trip, so that its
//! estimate of the path stays true.

use std::time::Instant;

use crate::message::{Message, rtype};
use crate::table::Table;
use crate::transport::Settings;

/// By the zone's name.
pub struct LargeKeys(pub Table<Vec<u8>, ()>);

impl LargeKeys {
    /// From a referral, or the answer to a question for DS.
    pub fn learn(&mut self, now: Instant, settings: &Settings, answer: &[u8]) {
        let Some(Some(answer)) = (settings.transport.follows_ds).then(|| Message::parse(answer))
        else {
            return;
        };
        let mut records = (answer.records.iter()).filter(|record| record.rtype == rtype::DS);
        let Some(zone) = (records.clone().next()).and_then(|ds| answer.enclosing_owner(ds)) else {
            return;
        };
        // The algorithm follows the key tag.
        let is_large = |number: &u8| settings.large_algorithms.contains(number);
        if records.any(|ds| answer.rdata(ds).get(2).is_some_and(is_large)) {
            let heap = 2 * zone.len();
            self.0.insert(now, zone, (), heap);
        } else {
            self.0.remove(&zone);
        }
    }

    /// A DS tells nothing of the zone's other answers, which a small ZSK may sign.
    pub fn asked_for(&self, settings: &Settings, query: &Message) -> bool {
        if !settings.transport.follows_ds || query.qtype() != Some(rtype::DNSKEY) {
            return false;
        }
        match query.qname() {
            [0] => (settings.root_algorithms.iter()).any(|n| settings.large_algorithms.contains(n)),
            zone => self.0.get(&zone.to_ascii_lowercase()).is_some(),
        }
    }
}
