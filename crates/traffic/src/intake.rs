//! Takes the queries that any reader finds, and holds the options to what the files have.

use std::net::IpAddr;

use domain::base::iana::OptRcode;
use foldhash::fast::RandomState;
use indexmap::IndexSet;

use crate::anonymize::anonymize;
use crate::error::{Error, Result};
use crate::job::Job;
use crate::lookups::Routes;
use crate::message::Question;
use crate::popularity::Popularity;
use crate::sift::{self, Logged};
use crate::spool::{Edns, Marks, Query};
use crate::summary::{Ignore, Skip, Summary};
use crate::traffic::{Traffic, too_many};

const MAX_CLIENTS: usize = 20_000_000;
/// A log does not say which replies were truncated, but a retry follows within a round trip.
const LOGGED_RETRY_MICROS: u64 = 1_000_000;

/// What a file's times count from. Files can be merged only if that is the same.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Times {
    None,
    Relative,
    Yearless,
    DayOrMonthFirst,
    Local,
    Utc,
}

impl Times {
    fn words(self) -> &'static str {
        match self {
            Self::None => "no times",
            Self::Relative => "times from its own start",
            Self::Yearless => "local times without a year",
            Self::DayOrMonthFirst => "local times with the year last",
            Self::Local => "local times without a time zone",
            Self::Utc => "times in UTC",
        }
    }
}

/// One query, with as much as its file says of it.
#[derive(Clone, Copy, Default)]
pub struct Sighting {
    pub micros: u64,
    /// The time was written without a fraction.
    pub is_whole_second: bool,
    pub client: Option<IpAddr>,
    /// The packet's source, where the file holds whatever crossed a wire.
    pub sender: Option<IpAddr>,
    pub server: Option<IpAddr>,
    pub edns: Option<Edns>,
    pub rcode: Option<OptRcode>,
    pub marks: Marks,
}

pub struct Intake<'a> {
    pub job: &'a Job,
    pub traffic: Traffic,
    pub routes: Routes,
    /// The number of the file being read.
    pub file: u32,
    popularity: Popularity,
    clients: IndexSet<Option<IpAddr>, RandomState>,
    /// With the file that had them first.
    times: Option<(Times, u32)>,
    has_fractions: bool,
    logged: Logged,
    file_has_queries: bool,
    /// For each question, when and by which client it was last logged as asked over UDP.
    last_over_udp: Vec<Option<(u64, u32)>>,
}

impl<'a> Intake<'a> {
    pub fn new(job: &'a Job, source: String) -> Result<Self> {
        let traffic = Traffic::new(&job.output, source, job.max_queries)?;
        traffic.expect(job.queries.map_or(0, u64::from))?;
        Ok(Self {
            job,
            traffic,
            routes: Routes::default(),
            file: 0,
            popularity: Popularity::default(),
            clients: IndexSet::default(),
            times: None,
            has_fractions: false,
            logged: Logged::default(),
            file_has_queries: false,
            last_over_udp: Vec::new(),
        })
    }

    pub fn next_file(&mut self) {
        (self.file, self.file_has_queries) = (self.file + 1, false);
    }

    /// To be told before any query that has these.
    pub fn has_times(&mut self, times: Times) -> Result<()> {
        let (first, file) = *self.times.get_or_insert((times, self.file));
        if times != Times::None && (self.job.rate.is_some() || self.job.queries.is_some()) {
            return Err(Error::input(
                "--rate, --queries and --exponent are for lists, and this has times of its own; \
                 a scenario's workload changes the pace",
            ));
        }
        if first != times || (times == Times::Relative && file != self.file) {
            return Err(Error::input(format!(
                "it has {}, which cannot be merged with the {} before it; import them apart",
                times.words(),
                match first {
                    Times::None => "untimed queries",
                    Times::Relative => "relative times",
                    other => other.words(),
                }
            )));
        }
        Ok(())
    }

    pub fn take(&mut self, question: Question, seen: Sighting) -> Result<()> {
        if let Some(query) = self.admit(question, seen)? {
            self.traffic.ask(query)?;
        }
        Ok(())
    }

    /// A row of a list, which stands for `count` queries or for a place in a ranking.
    pub fn list(
        &mut self,
        question: Question,
        seen: Sighting,
        rank: Option<u64>,
        count: Option<u64>,
    ) -> Result<()> {
        if self.job.queries.is_none() && count.is_none() {
            return self.take(question, seen);
        }
        if let Some(query) = self.admit(question, seen)? {
            self.popularity.add(query, rank, count);
        }
        Ok(())
    }

    /// A reply of which only the question and the response code are known.
    pub fn reply(&mut self, server: Option<IpAddr>, question: &Question, rcode: Option<OptRcode>) {
        self.traffic.summary.count(Ignore::Reply);
        let number = self
            .traffic
            .questions
            .get_full_mut(question)
            .map(|(number, _, asked)| {
                asked.answered(rcode);
                number as u32
            });
        if let Some(server) = server {
            self.routes.reply(server, number);
        }
    }

    fn admit(&mut self, question: Question, seen: Sighting) -> Result<Option<Query>> {
        let Sighting { micros, marks, .. } = seen;
        if seen.client.is_some() && (self.job.clients.is_some() || self.job.queries.is_some()) {
            return Err(Error::input(
                "--clients and --queries are for lists, and this has clients of its own",
            ));
        }
        if seen.server.is_none() && (self.job.port.is_some() || !self.job.servers.is_empty()) {
            return Err(Error::input(
                "--port and --server are for captures, and for logs that say which server was asked",
            ));
        }
        if seen.server.is_some_and(|server| !self.job.wants(server)) {
            self.traffic.summary.count(Skip::OtherServer);
            return Ok(None);
        }
        let question = self.traffic.number(question)?;
        self.traffic.questions[question as usize].answered(seen.rcode);
        if marks.is_reply && self.file_has_queries {
            self.traffic.summary.count(Ignore::Reply);
            return Ok(None);
        }
        let (client, _) = self
            .clients
            .insert_full(seen.client.map(|client| client.to_canonical()));
        if client == MAX_CLIENTS {
            return Err(too_many(MAX_CLIENTS as u64, "clients"));
        }
        let client = client as u32;
        if !marks.is_captured && micros > 0 && self.is_retry(question, client, &seen) {
            self.traffic.summary.count(Skip::TcpRetry);
            return Ok(None);
        }
        if !marks.is_reply {
            self.file_has_queries = true;
            self.logged.add(micros);
        }
        self.has_fractions |= !seen.is_whole_second;
        // With --server, the user has said which queries are the traffic.
        let route = match seen.sender.filter(|_| self.job.servers.is_empty()) {
            Some(sender) => {
                Some(
                    self.routes
                        .query((sender, seen.server), question, micros, marks)?,
                )
            }
            None => None,
        };
        Ok(Some(Query {
            micros,
            client,
            question,
            edns: seen.edns,
            route,
            marks,
        }))
    }

    fn is_retry(&mut self, question: u32, client: u32, seen: &Sighting) -> bool {
        self.last_over_udp
            .resize(self.traffic.questions.len(), None);
        let last = &mut self.last_over_udp[question as usize];
        if !seen.marks.is_tcp {
            *last = Some((seen.micros, client));
            return false;
        }
        let is_recent = |then: u64| seen.micros.abs_diff(then) <= LOGGED_RETRY_MICROS;
        last.take_if(|&mut (then, by)| by == client && is_recent(then))
            .is_some()
    }

    pub fn finish(mut self) -> Result<Summary> {
        self.popularity.ask(self.job, &mut self.traffic)?;
        let summary = &mut self.traffic.summary;
        if self.times.is_some_and(|(times, _)| times != Times::None) {
            (summary.timing, summary.whole_seconds) = ("captured", !self.has_fractions);
        }
        summary.clients_modelled = self.clients.iter().all(Option::is_none);
        if self.job.anonymize {
            anonymize(&mut self.traffic, self.job.seed);
        }
        sift::write(
            self.traffic,
            self.job,
            &self.routes.verdicts()?,
            self.logged,
        )
    }
}
