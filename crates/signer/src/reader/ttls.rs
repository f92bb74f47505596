//! Which TTL a record has. BIND's rules hold; where Knot's give another, the user is told.

use crate::error::Place;
use crate::record::{MAX_TTL, Type};
use crate::zone::Warnings;

/// What Knot gives a record that has no TTL and no `$TTL` before it.
const KNOT_DEFAULT: u32 = 3600;

#[derive(Default)]
pub struct Ttls {
    /// From `$TTL`, or else from the minimum of an SOA that had no TTL to go by.
    default: Option<u32>,
    /// From `$TTL` as Knot sees it, for which one in an included file ends with that file.
    pub knot_default: Option<u32>,
    previous: Option<u32>,
    /// Those of the RRsets in the current run of records with one owner.
    run: Vec<(Type, u32)>,
    run_owner: Vec<u8>,
    /// Whether `default` is an SOA's minimum.
    is_minimum: bool,
    /// The last explanation, which is not repeated for each record.
    told: &'static str,
}

impl Ttls {
    pub fn with_default(ttl: Option<u32>) -> Self {
        Self {
            default: ttl,
            knot_default: ttl,
            ..Self::default()
        }
    }

    pub fn set_default(&mut self, ttl: u32, place: &Place, warnings: &mut Warnings) {
        self.default = Some(within_limit(ttl, place, warnings));
        (self.knot_default, self.is_minimum) = (self.default, false);
    }

    /// For Windows, the SOA's minimum is the default even when the SOA has a TTL of its own.
    pub fn default_to(&mut self, minimum: u32) {
        if self.default.is_none() {
            (self.default, self.is_minimum) = (Some(minimum.min(MAX_TTL)), true);
        }
    }

    /// `minimum` is the record's own, if it is an SOA.
    pub fn of_record(
        &mut self,
        written: Option<u32>,
        minimum: Option<u32>,
        place: &Place,
        warnings: &mut Warnings,
    ) -> u32 {
        if let Some(ttl) = written {
            return *self.previous.insert(within_limit(ttl, place, warnings));
        }
        if self.previous.is_none() {
            // BIND refuses a file that starts with any other record and no TTL; Knot does not.
            self.default_to(minimum.unwrap_or(KNOT_DEFAULT));
        }
        let ttl = (self.default.or(self.previous)).expect("one of them was just set");
        let why = match (self.default, self.is_minimum) {
            (None, _) => "there is no $TTL, so a record without a TTL has the previous one's",
            (_, true) => "there is no $TTL, so a record without a TTL has the SOA's minimum",
            (_, false) => "the $TTL of an included file still holds after it",
        };
        let knot = self.knot_default.unwrap_or(KNOT_DEFAULT);
        if ttl != knot && std::mem::replace(&mut self.told, why) != why {
            warnings.add(place, format!("{why}: {ttl}, where Knot has {knot}"));
        }
        ttl
    }

    /// For BIND, the same owner in another letter case starts a new run too.
    pub fn note_owner(&mut self, wire: &[u8]) {
        if self.run_owner != wire {
            wire.clone_into(&mut self.run_owner);
            self.start_run();
        }
    }

    pub fn start_run(&mut self) {
        self.run.clear();
    }

    /// Among neighbours, an RRset's first TTL holds. `zone::group` settles those that lie apart.
    pub fn of_rrset(&mut self, rtype: Type, ttl: u32) -> u32 {
        match self.run.iter().find(|(seen, _)| *seen == rtype) {
            // Each RRSIG has the TTL of what it covers.
            _ if rtype == Type::RRSIG => ttl,
            Some(&(_, first)) => *self.previous.insert(first),
            None => {
                self.run.push((rtype, ttl));
                ttl
            }
        }
    }
}

/// RFC 2181, 8.
fn within_limit(ttl: u32, place: &Place, warnings: &mut Warnings) -> u32 {
    if ttl <= MAX_TTL {
        return ttl;
    }
    let cause = format!("TTL {ttl} is over {MAX_TTL}, so it is 0, as in BIND; Knot keeps it");
    warnings.add(place, cause);
    0
}
