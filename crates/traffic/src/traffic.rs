//! The traffic as it is gathered: questions and answers in memory, queries on disk.

use std::path::Path;

use domain::base::iana::OptRcode;
use foldhash::fast::RandomState;
use indexmap::IndexMap;

use crate::answers::Answers;
use crate::error::{Error, Result};
use crate::message::{self, Outline, Question, Reply};
use crate::spool::{Edns, Query, Spool};
use crate::summary::Summary;

const MAX_QUESTIONS: usize = 20_000_000;
const RUN_LENGTH: usize = 1 << 17;

/// What queries have that were not captured: the probe's.
pub const PLAIN_EDNS: Option<Edns> = Some(Edns {
    size: 1232,
    dnssec_ok: false,
});

#[derive(Default)]
pub struct Asked {
    pub queries: u64,
    pub rcode: Option<OptRcode>,
    /// Of the latest reply that was learned from.
    learned: Outline,
}

impl Asked {
    /// A name that was ever answered exists, and a failure says the least about it.
    pub fn answered(&mut self, rcode: Option<OptRcode>) {
        let weight = |rcode| match rcode {
            Some(OptRcode::NOERROR) => 3,
            Some(OptRcode::NXDOMAIN) => 2,
            Some(_) => 1,
            None => 0,
        };
        if weight(rcode) > weight(self.rcode) {
            self.rcode = rcode;
        }
    }
}

pub type Questions = IndexMap<Question, Asked, RandomState>;

pub struct Traffic {
    pub questions: Questions,
    pub answers: Answers,
    pub spool: Spool,
    pub summary: Summary,
    /// Some may yet be left out.
    gathered: u64,
    max_queries: u64,
}

impl Traffic {
    /// `folder` takes a nameless temporary file: /tmp may be memory.
    pub fn new(folder: &Path, source: String, max_queries: u64) -> Result<Self> {
        Ok(Self {
            questions: Questions::default(),
            answers: Answers::default(),
            spool: Spool::new(tempfile::tempfile_in(folder)?, RUN_LENGTH),
            summary: Summary {
                source,
                timing: "modelled",
                ..Summary::default()
            },
            gathered: 0,
            max_queries,
        })
    }

    /// The number by which queries refer to the question.
    pub fn number(&mut self, question: Question) -> Result<u32> {
        let entry = self.questions.entry(question);
        let index = entry.index();
        if index == MAX_QUESTIONS {
            return Err(too_many(MAX_QUESTIONS as u64, "different questions"));
        }
        entry.or_default();
        Ok(index as u32)
    }

    /// Keeps what a reply says, if its question was asked. `data` is the whole of it.
    pub fn learn(&mut self, reply: &Reply, data: &[u8]) -> Option<u32> {
        let (number, _, asked) = self.questions.get_full_mut(&reply.question)?;
        asked.answered(reply.rcode);
        if let Some(outline) = (reply.outline).filter(|own| !own.adds_nothing_to(&asked.learned)) {
            asked.learned = outline;
            for (owner, rrset) in message::chain(data, &reply.question).unwrap_or_default() {
                if !self.answers.add(&owner, rrset) {
                    break;
                }
            }
        }
        Some(number as u32)
    }

    /// Refuses early what `ask` would refuse in the end.
    pub fn expect(&self, queries: u64) -> Result<()> {
        if queries > self.max_queries {
            return Err(too_many(self.max_queries, "queries"));
        }
        Ok(())
    }

    pub fn ask(&mut self, query: Query) -> Result<()> {
        self.gathered += 1;
        self.expect(self.gathered)?;
        Ok(self.spool.push(query)?)
    }
}

pub fn too_many(limit: u64, what: &str) -> Error {
    let millions = limit as f64 / 1e6;
    Error::input(format!(
        "that is over the limit of {millions} million {what}"
    ))
}

#[cfg(test)]
mod tests {
    use domain::base::iana::Rtype;
    use proptest::prelude::*;

    use super::*;

    /// To `0.` A. Each record is an owner, a CNAME's target or else an address, and a TTL.
    fn reply(records: &[(u8, Option<u8>, u32)]) -> Vec<u8> {
        let mut data = vec![0, 0, 0x80, 0, 0, 1, 0, records.len() as u8, 0, 0, 0, 0];
        data.extend(b"\x010\0\0\x01\0\x01");
        for &(owner, target, ttl) in records {
            let rtype = target.map_or(1, |_| 5);
            data.extend([1, b'0' + owner, 0, 0, rtype, 0, 1]);
            data.extend(ttl.to_be_bytes());
            match target {
                Some(target) => data.extend([0, 3, 1, b'0' + target, 0]),
                None => data.extend([0, 4, 192, 0, 2, ttl as u8]),
            }
        }
        data
    }

    proptest! {
        #![proptest_config(crate::seeded())]

        #[test]
        fn passing_over_replies_that_repeat_loses_nothing(
            shapes in prop::collection::vec(
                prop::collection::vec((0..3u8, prop::option::of(1..3u8)), 0..8), 1..3,
            ),
            replies in prop::collection::vec(
                (any::<prop::sample::Index>(), prop::array::uniform8(0..3u32)), 1..30,
            ),
        ) {
            let folder = tempfile::tempdir()?;
            let (mut traffic, mut all) = (Traffic::new(folder.path(), "".into(), 1)?, Answers::default());
            let question = Question { name: b"\x010\0"[..].into(), qtype: Rtype::A };
            traffic.number(question.clone())?;
            for (shape, ttls) in replies {
                let records = shape.get(&shapes).iter().zip(ttls);
                let data = reply(&Vec::from_iter(records.map(|(&(at, to), ttl)| (at, to, ttl))));
                traffic.learn(&message::reply(&data).unwrap(), &data);
                let chain = message::chain(&data, &question).unwrap();
                chain.into_iter().all(|(owner, rrset)| all.add(&owner, rrset));
            }
            prop_assert_eq!(traffic.answers.0, all.0);
        }
    }
}
