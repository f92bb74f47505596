//! Reads zone files into records: whatever BIND or Knot loads, and providers' exports.
//!
//! No library reads all of that. Knot's scanner lacks `$GENERATE`, relative origins and half of
//! BIND's types.
//!
//! Where both programs load a file but disagree on it, this follows BIND, and a warning names the
//! line:
//!
//! - With no TTL and no `$TTL`, a record has the SOA's minimum if the SOA has no TTL either, or
//!   else the previous record's. Knot gives 3600.
//! - A `$TTL` in an included file holds after that file too. In Knot it ends with it.
//! - Of different TTLs in an RRset, the first among neighbouring lines holds, and the later of
//!   lines that lie apart. Knot takes the last.
//! - A TTL over 2,147,483,647 is 0. Knot keeps it.
//! - Text without quotes that touches a `)` ends before it. Knot includes it.
//!
//! A relative path in `$INCLUDE` starts at the file that names it, as in Knot, and failing that at
//! the zone's folder or the working directory. Text is taken byte for byte, and UTF-16 needs a
//! byte-order mark. Duplicates are merged, and glue is kept, unsigned.
//!
//! Left out with a warning are names outside the zone, a DS at the apex, any SOA but the first, and
//! what BIND loads but knotd cannot serve: names below a DNAME, a DNAME at a delegation, and KEY or
//! SIG beside a CNAME.

mod exports;
mod fields;
mod files;
mod generate;
mod head;
mod lexer;
mod names;
mod ttls;

use std::path::Path;
use std::sync::Arc;

use self::exports::Exporter;
use self::files::{load, locate};
use self::head::Head;
use self::lexer::{Entry, Fault, Lexer, Word, shown};
use self::names::Names;
use self::ttls::Ttls;
use crate::error::{Error, Place, Result};
use crate::name::Name;
use crate::record::{Record, Type};
use crate::zone::Warnings;

const MAX_INCLUDE_DEPTH: usize = 16;
const MAX_INCLUDES: usize = 10_000;
/// A few lines can ask for billions of records, so all `$GENERATE`s together have limits.
const MAX_GENERATED: usize = 1 << 22;
const MAX_GENERATED_BYTES: usize = 256 << 20;
/// Stands in for an origin that was not given, so that relative names can be told.
const NO_ORIGIN: &[u8] = b"\x09no-origin\x07invalid\0";

#[derive(Clone, Copy, PartialEq)]
pub enum Includes {
    Followed,
    Refused,
}

/// Without an origin, the file must tell its own or have only absolute names.
pub fn read_file(
    path: &Path,
    origin: Option<&Name>,
    includes: Includes,
    warnings: &mut Warnings,
) -> Result<Vec<Record>> {
    let text = load(path).map_err(|cause| Error::at(path.display(), cause))?;
    let windows = exports::windows_origin(&text);
    let origin = origin.or(windows.as_ref());

    // The SOA tells the origin and the exporter, on which what comes before it depends too.
    let mut unheard = Warnings::default();
    let mut scout = Reader::new(
        origin.map_or(NO_ORIGIN, Name::wire),
        path,
        includes,
        &mut unheard,
    );
    scout.stops_at_soa = true;
    if windows.is_some() {
        scout.names.exporter = Exporter::Windows;
    }
    scout.scan(&text, path)?;
    let soa = scout.records.pop().filter(|last| last.rtype == Type::SOA);
    let told = soa
        .as_ref()
        .and_then(|soa| match soa.owner.wire().strip_suffix(NO_ORIGIN) {
            Some([]) => None,
            Some(labels) => Name::from_wire(&[labels, &[0]].concat()),
            None => Some(soa.owner.clone()),
        });
    let server = soa.and_then(|soa| Name::from_wire(&soa.rdata));
    let exporter = match (&windows, server) {
        (Some(_), _) => Exporter::Windows,
        (None, server) => server.as_ref().map(Exporter::of_server).unwrap_or_default(),
    };
    drop(scout);

    let origin = origin.or(told.as_ref());
    let mut reader = Reader::new(
        origin.map_or(NO_ORIGIN, Name::wire),
        path,
        includes,
        warnings,
    );
    reader.names.exporter = exporter;
    reader.scan(&text, path)?;
    let (mut records, undotted) = (reader.records, reader.names.undotted);
    if origin.is_none() {
        require_absolute(&records)?;
    }
    // Cloudflare leaves the dot off the SOA's owner, also where the servers have other names.
    let exporter = undotted.map_or(exporter, |_| Exporter::Cloudflare);
    exporter.drop_extra_aliases(&mut records, warnings);
    exporter.resolve_automatic_ttls(&mut records, warnings);
    Ok(records)
}

/// Reads zone-file text from the job's key `key`.
pub fn read_text(
    key: &str,
    text: &str,
    origin: &Name,
    ttl: Option<u32>,
    warnings: &mut Warnings,
) -> Result<Vec<Record>> {
    let mut reader = Reader::new(origin.wire(), Path::new(key), Includes::Refused, warnings);
    reader.ttls = Ttls::with_default(ttl);
    reader.scan(text.as_bytes(), Path::new(key))?;
    Ok(reader.records)
}

fn require_absolute(records: &[Record]) -> Result<()> {
    let is_relative = |wire: &[u8]| memchr::memmem::find(wire, NO_ORIGIN).is_some();
    match (records.iter())
        .find(|record| is_relative(record.owner.wire()) || is_relative(&record.rdata))
    {
        Some(record) => Err(Error::at(
            &record.place,
            "a name here is relative, so the zone's origin is needed: \
             give the origin, or start the file with $ORIGIN",
        )),
        None => Ok(()),
    }
}

/// A fault of the entry being read, or an error that has its place already.
enum Stop {
    Here(Fault),
    Elsewhere(Error),
}

impl<F: Into<Fault>> From<F> for Stop {
    fn from(fault: F) -> Self {
        Self::Here(fault.into())
    }
}

type Step = std::result::Result<(), Stop>;

struct Reader<'a> {
    records: Vec<Record>,
    warnings: &'a mut Warnings,
    names: Names,
    ttls: Ttls,
    apex: Name,
    /// For a record that starts with a blank.
    owner: Option<Name>,
    has_soa: bool,
    stops_at_soa: bool,
    top_file: &'a Path,
    includes: Includes,
    depth: usize,
    included: usize,
    generated: usize,
    generated_bytes: usize,
    /// Room for one name, or one record's data.
    wire: Vec<u8>,
}

impl<'a> Reader<'a> {
    fn new(
        origin: &[u8],
        top_file: &'a Path,
        includes: Includes,
        warnings: &'a mut Warnings,
    ) -> Self {
        Self {
            records: Vec::new(),
            warnings,
            names: Names {
                origin: origin.to_vec(),
                exporter: Exporter::Other,
                undotted: None,
                remark: None,
            },
            ttls: Ttls::default(),
            apex: Name::from_wire(origin).expect("an origin is a name"),
            owner: None,
            has_soa: false,
            stops_at_soa: false,
            top_file,
            includes,
            depth: 0,
            included: 0,
            generated: 0,
            generated_bytes: 0,
            wire: Vec::new(),
        }
    }

    fn scan(&mut self, text: &[u8], path: &Path) -> Result<()> {
        let file: Arc<str> = path.to_string_lossy().into();
        let (mut lexer, mut entry) = (Lexer::new(text), Entry::default());
        while !(self.stops_at_soa && self.has_soa) {
            let found = lexer.next(&mut entry);
            let place = Place {
                file: file.clone(),
                line: entry.line,
            };
            let step = match found {
                Ok(false) => break,
                Ok(true) if entry.source[0] == b'$' => self.directive(&entry.words, path, &place),
                Ok(true) => self.record(&entry, &place),
                Err(fault) => Err(fault.into()),
            };
            match step {
                Ok(()) => {}
                Err(Stop::Elsewhere(error)) => return Err(error),
                Err(Stop::Here(fault)) => {
                    let line = shown(lexer::first_line(entry.source));
                    return Err(Error::at(place, format!("{fault}, in '{line}'")));
                }
            }
            if let Some(remark) = self.names.remark.take() {
                self.warnings.add(place, remark);
            }
        }
        Ok(())
    }

    fn directive(&mut self, words: &[Word], path: &Path, place: &Place) -> Step {
        match (&words[0].text.to_ascii_uppercase()[..], &words[1..]) {
            (b"$ORIGIN", [name]) if !self.has_soa && self.names.is_undotted_origin(name.text) => {
                let cause = "this $ORIGIN lacks its final dot, and is read as if it had one; BIND would append the origin to it";
                self.warnings.add(place, cause);
            }
            (b"$ORIGIN", [name]) => self.names.origin = self.name(name.text)?.to_vec(),
            (b"$TTL", [ttl]) => {
                let ttl = fields::period(ttl.text).ok_or("a TTL is a time such as 3600 or 1h")?;
                self.ttls.set_default(ttl, place, self.warnings);
            }
            (b"$INCLUDE", _) if self.includes == Includes::Refused => {
                Err("an uploaded zone may not $INCLUDE a file (`pqdns upload FILE` joins them)")?;
            }
            (b"$INCLUDE", [file]) => self.include(file, b"@", path, place)?,
            (b"$INCLUDE", [file, origin]) => self.include(file, origin.text, path, place)?,
            (b"$GENERATE", [range, owner, rest @ ..]) => {
                self.generate(range, owner, rest, place)?
            }
            // When BIND dumped the file, which changes nothing in a zone.
            (b"$DATE", [_]) => {}
            _ => Err(
                "the directives are $ORIGIN NAME, $TTL TIME, $INCLUDE FILE [ORIGIN] and \
                      $GENERATE RANGE OWNER [TTL] TYPE DATA",
            )?,
        }
        Ok(())
    }

    fn name(&mut self, text: &[u8]) -> std::result::Result<&[u8], Fault> {
        self.wire.clear();
        self.names.write(text, &mut self.wire)?;
        Ok(&self.wire)
    }

    fn owner(&mut self, text: &[u8]) -> std::result::Result<Name, Fault> {
        self.name(text)?;
        Ok(match &self.owner {
            Some(last) if last.wire().eq_ignore_ascii_case(&self.wire) => last.clone(),
            _ => Name::from_wire(&self.wire).expect("`Names` writes a whole name"),
        })
    }

    fn include(&mut self, file: &Word, origin: &[u8], from: &Path, place: &Place) -> Step {
        self.included += 1;
        if self.depth == MAX_INCLUDE_DEPTH {
            Err(format!(
                "nested over {MAX_INCLUDE_DEPTH} deep (does it include itself?)"
            ))?;
        }
        if self.included > MAX_INCLUDES {
            Err(format!("over {MAX_INCLUDES} included files"))?;
        }
        let name = lexer::unescape(file.text, 10)?;
        let path = locate(&name, from, self.top_file, place, self.warnings);
        let text = load(&path).map_err(|cause| format!("{}: {cause}", path.display()))?;
        let origin = self.name(origin)?.to_vec();
        let origin = std::mem::replace(&mut self.names.origin, origin);
        let outer = (origin, self.owner.clone(), self.ttls.knot_default);
        self.depth += 1;
        self.ttls.start_run();
        self.scan(&text, &path).map_err(Stop::Elsewhere)?;
        self.ttls.start_run();
        self.depth -= 1;
        (self.names.origin, self.owner, self.ttls.knot_default) = outer;
        Ok(())
    }

    fn generate(&mut self, range: &Word, owner: &Word, rest: &[Word], place: &Place) -> Step {
        let counters = generate::range(range.text)?;
        let head = Head::read(rest)?;
        let (rtype, data) = (head.rtype()?, generate::data_template(&head.rest[1..]));
        let (count, last) = (counters.size_hint().0, counters.clone().last().unwrap_or(0));
        let longest = generate::expand(&[owner.text, b" ", &data].concat(), last)?.len();
        self.generated += count;
        self.generated_bytes += count * longest;
        if self.generated > MAX_GENERATED || self.generated_bytes > MAX_GENERATED_BYTES {
            let size = MAX_GENERATED_BYTES >> 20;
            Err(format!(
                "$GENERATE makes over {MAX_GENERATED} records or {size} MiB in all"
            ))?;
        }
        for counter in counters {
            let owner = self.owner(&generate::expand(owner.text, counter)?)?;
            let (text, mut entry) = (generate::expand(&data, counter)?, Entry::default());
            Lexer::new(&text).next(&mut entry)?;
            self.push(owner, head.ttl, rtype, &entry.words, place)?;
        }
        Ok(())
    }

    fn record(&mut self, entry: &Entry, place: &Place) -> Step {
        let (written, words) = entry.words.split_at(usize::from(!entry.indented));
        let head = Head::read(words)?;
        let rtype = head.rtype();
        if let (Ok(Type::SOA), [name]) = (&rtype, written)
            && self.names.is_undotted_origin(name.text)
        {
            self.names.undotted = Name::from_wire(&self.names.origin);
        }
        if let [name] = written {
            self.owner = Some(self.owner(name.text)?);
            self.ttls.note_owner(&self.wire);
        }
        let owner = (self.owner.clone())
            .ok_or("the first record starts with a blank, so it has no owner")?;
        let step =
            rtype.and_then(|rtype| self.push(owner, head.ttl, rtype, &head.rest[1..], place));
        match (step, head.rest) {
            (Ok(()), _) => self.join_neighbours(),
            // dig prints the signature of each message of a transfer among the records.
            (Err(_), [class, rtype, ..]) if class.is("ANY") && rtype.is("TSIG") => {}
            (Err(fault), words) => {
                (self.warnings).add(place, exports::instruction(words).ok_or(fault)?)
            }
        }
        Ok(())
    }

    /// Gives the record just read the TTL of its RRset's earlier lines. BIND leaves generated
    /// records out of this, and those outside the zone.
    fn join_neighbours(&mut self) {
        let Record {
            owner,
            rtype,
            ttl,
            place,
            ..
        } = self.records.last_mut().expect("one was just read");
        if !owner.is_within(&self.apex) {
            return;
        }
        let first = self.ttls.of_rrset(*rtype, *ttl);
        if std::mem::replace(ttl, first) != first {
            let cause = format!(
                "the TTLs of {owner} {rtype} differ; this record gets the first, {first}, \
                 as in BIND, but Knot gives all the last"
            );
            self.warnings.add(place, cause);
        }
    }

    fn push(
        &mut self,
        owner: Name,
        ttl: Option<u32>,
        rtype: Type,
        data: &[Word],
        place: &Place,
    ) -> std::result::Result<(), Fault> {
        fields::rdata(rtype, data, &mut self.names, &mut self.wire)?;
        let minimum = self.wire.last_chunk().filter(|_| rtype == Type::SOA);
        let minimum = minimum.copied().map(u32::from_be_bytes);
        if let (Some(minimum), Exporter::Windows) = (minimum, self.names.exporter) {
            self.ttls.default_to(minimum);
        }
        let ttl = self.ttls.of_record(ttl, minimum, place, self.warnings);
        self.has_soa |= rtype == Type::SOA;
        self.records.push(Record {
            owner,
            rtype,
            ttl,
            rdata: self.wire[..].into(),
            place: place.clone(),
        });
        Ok(())
    }
}
