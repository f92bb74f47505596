//! `sign`: edits a zone, adds keys and a denial chain, and writes it signed.

use std::collections::HashMap;
use std::collections::HashSet;
use std::path::PathBuf;
use std::thread;
use std::time::{Instant, SystemTime};

use data_encoding::BASE64;
use serde::{Deserialize, Serialize};

use crate::denial::{Denial, Nsec3};
use crate::error::{Error, Result};
use crate::keys::{self, Key, KeySpec, KeySummary};
use crate::name::Name;
use crate::output::Output;
use crate::parallel::Workers;
use crate::reader::{self, Includes};
use crate::record::{MAX_TTL, Record, Type};
use crate::signing;
use crate::usage::Usage;
use crate::writer::{Signer, Validity};
use crate::zone::{self, Standing, Warnings, Zone};

/// Signatures start this long ago by default, for validators whose clocks are behind.
const BACKDATED_SECONDS: u32 = 3600;
const DEFAULT_LIFETIME_SECONDS: u32 = 30 * 86400;
const FEW_RECORDS: usize = 10_000;

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct RrsetName {
    name: Name,
    #[serde(rename = "type")]
    rtype: Type,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields, rename_all = "camelCase")]
pub struct Job {
    file: Option<PathBuf>,
    origin: Name,
    output: PathBuf,
    seed: Option<u64>,
    keys: Vec<KeySpec>,
    /// From `spare-keys`, to publish beside them.
    #[serde(default)]
    spare_keys: Vec<String>,
    #[serde(default)]
    denial: Denial,
    nsec3: Option<Nsec3>,
    inception: Option<u32>,
    expiration: Option<u32>,
    dnskey_ttl: Option<u32>,
    /// Overrides every TTL and the SOA's minimum.
    ttl: Option<u32>,
    #[serde(default)]
    remove: Vec<RrsetName>,
    #[serde(default)]
    add: String,
    #[serde(default)]
    corrupt: Vec<Name>,
    /// By name, the number of the one algorithm that signs it.
    #[serde(default)]
    signed_only_by: HashMap<Name, u8>,
    /// RRsets that `sign-records` will write later.
    #[serde(default)]
    defer: Vec<RrsetName>,
    /// For a copy without keys: keeps what `outline` reads the file's own signing from.
    #[serde(default)]
    keep_signing: bool,
    /// As in `Signer`, like the next.
    #[serde(default)]
    condensed: bool,
    #[serde(default)]
    excerpt_of: u32,
    threads: Option<usize>,
    #[serde(default)]
    progress: bool,
}

#[derive(Serialize)]
pub struct Report {
    origin: Name,
    /// All that were written, signatures included.
    records: usize,
    signatures: usize,
    bytes: usize,
    seconds: f64,
    usage: Usage,
    keys: Vec<KeySummary>,
    warnings: Vec<String>,
}

pub fn run(job: Job) -> Result<Report> {
    let start = Instant::now();
    let validity = job.validity()?;
    let workers = Workers::new(job.threads)?;
    let keys = keys::derive(&job.keys, &job.origin, job.seed)?;
    job.check(&keys)?;

    let mut warnings = Warnings::default();
    let mut zone = job.zone(&mut warnings)?;
    if !keys.is_empty() {
        let ttl = job.dnskey_ttl.unwrap_or(zone.soa().ttl);
        let mut dnskeys = Vec::from_iter(keys.iter().map(|key| key.dnskey.clone()));
        for text in &job.spare_keys {
            let rdata = BASE64.decode(text.as_bytes());
            dnskeys.push(rdata.map_err(|cause| Error::at("spareKeys", cause))?.into());
        }
        zone.nodes[0].put(Type::DNSKEY, ttl, dnskeys);
        job.denial
            .add_chain(&mut zone, &job.nsec3.unwrap_or_default())?;
    }
    let signer = Signer {
        origin: &job.origin,
        keys: &keys,
        validity,
        corrupt: job.corrupt.into_iter().collect(),
        signed_only_by: job.signed_only_by,
        condensed: job.condensed,
        excerpt_of: job.excerpt_of as usize,
        workers,
        progress: job.progress,
    };
    let written = signer.write(&zone.nodes, Output::create(&job.output)?)?;
    let records = zone::count_records(&zone.nodes) + written.signatures;
    // Freeing a large zone takes a while, for which the program's exit need not wait.
    if records > FEW_RECORDS {
        drop(thread::Builder::new().spawn(move || drop(zone)));
    }
    Ok(Report {
        records,
        signatures: written.signatures,
        bytes: written.bytes,
        seconds: start.elapsed().as_secs_f64(),
        usage: Usage::since(start)?,
        keys: keys.iter().map(|key| key.summary(&job.origin)).collect(),
        warnings: warnings.into_lines(),
        origin: job.origin,
    })
}

impl Job {
    fn validity(&self) -> Result<Validity> {
        let now = SystemTime::UNIX_EPOCH.elapsed().map_err(Error::system)?;
        let backdated = (now.as_secs() as u32).saturating_sub(BACKDATED_SECONDS);
        let inception = self.inception.unwrap_or(backdated);
        let default_expiration = inception.saturating_add(DEFAULT_LIFETIME_SECONDS);
        Validity::new(inception, self.expiration.unwrap_or(default_expiration))
    }

    fn check(&self, keys: &[Key]) -> Result<()> {
        for (key, ttl) in [("ttl", self.ttl), ("dnskeyTtl", self.dnskey_ttl)] {
            if ttl > Some(MAX_TTL) {
                return Err(Error::at(key, format!("choose from 0 to {MAX_TTL}")));
            }
        }
        for (rtype, role) in [(Type::DNSKEY, "ksk"), (Type::SOA, "zsk")] {
            if !keys.is_empty() && !keys.iter().any(|key| key.signs(rtype)) {
                let cause = format!("none signs the {rtype}; add a {role} or csk that signs");
                return Err(Error::at("keys", cause));
            }
        }
        for RrsetName { name, rtype } in &self.defer {
            if !name.is_within(&self.origin) || rtype.is_from_signing() {
                let cause = format!("{name} {rtype} is not data of {}", self.origin);
                return Err(Error::at("defer", cause));
            }
        }
        Ok(())
    }

    fn records(&self, warnings: &mut Warnings) -> Result<Vec<Record>> {
        let mut records = match &self.file {
            Some(file) => {
                reader::read_file(file, Some(&self.origin), Includes::Followed, warnings)?
            }
            None => Vec::new(),
        };
        let soa = records.iter().find(|record| record.rtype == Type::SOA);
        let added = reader::read_text(
            "add",
            &self.add,
            &self.origin,
            soa.map(|soa| soa.ttl),
            warnings,
        )?;
        let removed: HashSet<_> = self.remove.iter().map(|r| (&r.name, r.rtype)).collect();
        records.retain(|record| !removed.contains(&(&record.owner, record.rtype)));
        records.extend(added);
        if let Some(ttl) = self.ttl {
            for record in &mut records {
                record.ttl = ttl;
                if let (Type::SOA, Some(minimum)) = (record.rtype, record.rdata.last_chunk_mut()) {
                    *minimum = ttl.to_be_bytes();
                }
            }
        }
        Ok(records)
    }

    fn zone(&self, warnings: &mut Warnings) -> Result<Zone> {
        let source = (self.file.as_ref()).map_or("add".into(), |file| file.to_string_lossy());
        let deferred: Vec<_> = self
            .defer
            .iter()
            .map(|d| (d.name.clone(), d.rtype))
            .collect();
        let mut records = self.records(warnings)?;
        let kept = match self.keep_signing && self.keys.is_empty() {
            true => signing::evidence(&records, &self.origin),
            false => Vec::new(),
        };
        records.retain(|record| !record.is_from_signing(&self.origin));
        let mut zone = Zone::new(&source, &self.origin, records, &deferred, warnings)?;
        // knotd refuses a zone with anything below a DNAME.
        (zone.nodes).retain(|node| node.standing != Standing::BelowDname);
        (zone.nodes).extend(zone::group(kept, &mut Warnings::default()));
        match self
            .corrupt
            .iter()
            .find(|name| zone.position(name).is_err())
        {
            Some(name) => Err(Error::at("corrupt", format!("{name} is not in the zone"))),
            None => Ok(zone),
        }
    }
}
