//! `outline`: the names and types of a zone, for planning a run around it.

use std::path::PathBuf;

use serde::{Deserialize, Serialize};

use crate::error::{Error, Result};
use crate::name::Name;
use crate::reader::{self, Includes};
use crate::record::Type;
use crate::signing::{self, Signing};
use crate::zone::{self, Node, Standing, Warnings, Zone};

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Job {
    file: PathBuf,
    origin: Option<Name>,
    /// Whether `$INCLUDE` is followed, as it is unless this is false.
    includes: Option<bool>,
}

#[derive(Serialize)]
pub struct Report {
    origin: Name,
    records: usize,
    names: Vec<Entry>,
    signing: Option<Signing>,
    warnings: Vec<String>,
}

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
struct Entry {
    name: Name,
    types: Vec<Type>,
    #[serde(skip_serializing_if = "Option::is_none")]
    target: Option<Name>,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    name_servers: Vec<Name>,
    authoritative: bool,
}

impl Entry {
    fn new(node: &Node) -> Self {
        let names = |rtype| (node.rdatas(rtype).iter()).filter_map(|rdata| Name::from_wire(rdata));
        Self {
            name: node.owner.clone(),
            types: node.rrsets.iter().map(|rrset| rrset.rtype).collect(),
            target: names(Type::CNAME).next(),
            name_servers: names(Type::NS).collect(),
            authoritative: node.standing == Standing::Authoritative,
        }
    }
}

pub fn run(job: Job) -> Result<Report> {
    let source = job.file.to_string_lossy();
    let includes = match job.includes {
        Some(false) => Includes::Refused,
        _ => Includes::Followed,
    };
    let mut warnings = Warnings::default();
    let mut records = reader::read_file(&job.file, job.origin.as_ref(), includes, &mut warnings)?;
    let soa = records.iter().find(|record| record.rtype == Type::SOA);
    let origin = (job.origin)
        .or_else(|| soa.map(|soa| soa.owner.clone()))
        .ok_or_else(|| Error::at(&source, "the zone has no SOA record"))?;
    let signing = Signing::of(&signing::evidence(&records, &origin));
    records.retain(|record| !record.is_from_signing(&origin));
    let zone = Zone::new(&source, &origin, records, &[], &mut warnings)?;
    Ok(Report {
        origin,
        records: zone::count_records(&zone.nodes),
        names: zone.nodes.iter().map(Entry::new).collect(),
        signing,
        warnings: warnings.into_lines(),
    })
}
