//! The traffic as it is gathered: questions and answers in memory, queries on disk.

use std::path::Path;

use domain::base::iana::OptRcode;
use foldhash::fast::RandomState;
use indexmap::IndexMap;

use crate::answers::Answers;
use crate::error::{Error, Result};
use crate::message::{Outline, Question, Reply};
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

    /// Keeps what a reply says, if its question was asked.
    pub fn learn(&mut self, reply: &Reply) -> Option<u32> {
        let (number, _, asked) = self.questions.get_full_mut(&reply.question)?;
        asked.answered(reply.rcode);
        if !reply.outline.adds_nothing_to(&asked.learned) {
            asked.learned = reply.outline;
            for (owner, rrset) in &reply.chain {
                if !self.answers.add(owner, rrset.clone()) {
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
