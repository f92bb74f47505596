//! Writes the four files of a traffic folder.

use std::cmp::Reverse;
use std::fs::{self, File};
use std::io::{self, BufWriter, Write};
use std::path::Path;

use foldhash::{HashMap, HashSet};

use crate::answers::Answers;
use crate::error::{Error, Result};
use crate::message::Question;
use crate::name::Shown;
use crate::pellet::Pellet;
use crate::spool::Query;
use crate::suffix;
use crate::summary::Summary;
use crate::traffic::{Asked, Questions};

const FORMAT_VERSION: u32 = 1;
const HOUR: u64 = 3_600_000_000;
/// A pcap counts seconds in 32 bits.
const MAX_MICROS: u64 = i32::MAX as u64 * 1_000_000;

pub struct Folder<'a> {
    path: &'a Path,
    pub questions: Questions,
    pellet: Pellet<BufWriter<File>>,
    clients: HashMap<u32, u32>,
    pub queries: u64,
    start: Option<u64>,
    last: u64,
    longest_gap: u64,
}

fn create(folder: &Path, name: &str) -> io::Result<BufWriter<File>> {
    File::create(folder.join(name)).map(|file| BufWriter::with_capacity(1 << 18, file))
}

impl<'a> Folder<'a> {
    pub fn new(path: &'a Path, questions: Questions) -> io::Result<Self> {
        Ok(Self {
            path,
            questions,
            pellet: Pellet::new(create(path, "pellet.pcap")?)?,
            clients: HashMap::default(),
            queries: 0,
            start: None,
            last: 0,
            longest_gap: 0,
        })
    }

    /// Queries come in the order of their times.
    pub fn add(&mut self, mut query: Query) -> io::Result<()> {
        query.micros -= *self.start.get_or_insert(query.micros);
        self.longest_gap = self.longest_gap.max(query.micros - self.last);
        self.last = query.micros;
        self.queries += 1;
        let next = self.clients.len() as u32;
        query.client = *self.clients.entry(query.client).or_insert(next);
        let (question, asked) =
            (self.questions.get_index_mut(query.question as usize)).expect("it has a number");
        asked.queries += 1;
        self.pellet.write(query, question)
    }

    pub fn finish(self, answers: &Answers, mut summary: Summary) -> Result<Summary> {
        self.pellet.finish()?;
        if self.last > MAX_MICROS {
            return Err(Error::input("the queries are over 68 years apart"));
        }
        if self.longest_gap > HOUR {
            summary.warnings.push(format!(
                "no query comes for {:.1} hours, and a replay at this timing waits as long",
                self.longest_gap as f64 / HOUR as f64
            ));
        }
        (summary.names, summary.domains) =
            write_names(&self.questions, create(self.path, "names.tsv")?)?;
        summary.records = write_answers(answers, create(self.path, "answers.tsv")?)?;
        summary.format_version = FORMAT_VERSION;
        summary.queries = self.queries;
        summary.clients = self.clients.len();
        summary.duration_ns = self.last * 1000;
        fs::write(self.path.join("traffic.json"), summary.to_json())?;
        Ok(summary)
    }
}

/// Returns how many names and domains there are.
fn write_names(questions: &Questions, mut out: impl Write) -> io::Result<(usize, usize)> {
    let mut rows: Vec<_> = (questions.iter().filter(|(_, asked)| asked.queries > 0)).collect();
    rows.sort_by_key(|(_, asked)| Reverse(asked.queries));
    let (mut names, mut domains) = (HashSet::default(), HashSet::default());
    writeln!(out, "name\tqtype\tqueries\tdomain\trcode\tlisted")?;
    for (Question { name, qtype }, Asked { queries, rcode, .. }) in rows {
        let domain = suffix::registrable(name);
        names.insert(name);
        domains.extend(domain);
        let (domain, listed) = (Shown(domain.unwrap_or_default()), suffix::is_listed(name));
        let rcode = match rcode.map(|rcode| rcode.to_string()) {
            Some(number) if number.parse::<u16>().is_ok() => format!("RCODE{number}"),
            other => other.unwrap_or_default(),
        };
        let name = Shown(name);
        writeln!(
            out,
            "{name}\t{qtype}\t{queries}\t{domain}\t{rcode}\t{listed}"
        )?;
    }
    out.flush()?;
    Ok((names.len(), domains.len()))
}

fn write_answers(answers: &Answers, mut out: impl Write) -> io::Result<usize> {
    let mut records = 0;
    writeln!(out, "owner\tttl\ttype\trdata\tdomain")?;
    for (owner, rrsets) in &answers.0 {
        let domain = Shown(suffix::registrable(owner).unwrap_or_default());
        for rrset in rrsets {
            let (owner, ttl, rtype) = (Shown(owner), rrset.ttl, rrset.rtype);
            for data in &rrset.data {
                writeln!(out, "{owner}\t{ttl}\t{rtype}\t{data}\t{domain}")?;
                records += 1;
            }
        }
    }
    out.flush()?;
    Ok(records)
}
