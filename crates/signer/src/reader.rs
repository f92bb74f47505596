//! Reads zone files into records, following `$INCLUDE`.

use std::fs::File;
use std::io::{self, Read};
use std::path::Path;
use std::sync::Arc;

use encoding_rs_io::DecodeReaderBytesBuilder;

use crate::encoding;
use crate::error::{Error, Place, Result};
use crate::knot::{Scanner, Step};
use crate::name::Name;
use crate::record::{self, MAX_TTL, Record, Type};

const MAX_FILE_BYTES: u64 = 4 << 30;
const MAX_INCLUDE_DEPTH: usize = 16;
const MAX_INCLUDES: usize = 10_000;
const QUOTED_CHARACTERS: usize = 80;
/// The scanner's default until `$TTL` sets one, so that a missing TTL can be told.
const NO_TTL: u32 = u32::MAX;
/// For records with no TTL, `$TTL`, earlier TTL or SOA to go by; it is knotd's too.
const FALLBACK_TTL: u32 = 3600;
/// Stands in for an origin that was not given, so that relative names can be told.
const NO_ORIGIN: &str = "no-origin.invalid.";
const NO_ORIGIN_WIRE: &[u8] = b"\x09no-origin\x07invalid\0";

/// Without an origin, the file must set its own or have only absolute names.
pub fn read_file(path: &Path, origin: Option<&Name>, includes: bool) -> Result<Vec<Record>> {
    let bytes = load(path).map_err(|cause| Error::at(path.display(), cause))?;
    Reader::run(bytes, path, origin, NO_TTL, includes)
}

/// Reads zone-file text from the job's key `key`.
pub fn read_text(key: &str, text: &str, origin: &Name, ttl: Option<u32>) -> Result<Vec<Record>> {
    let ttl = ttl.unwrap_or(NO_TTL);
    Reader::run(text.into(), Path::new(key), Some(origin), ttl, false)
}

fn load(path: &Path) -> io::Result<Vec<u8>> {
    let metadata = path.metadata()?;
    if !metadata.is_file() {
        return Err(io::Error::other("not a regular file"));
    }
    if metadata.len() > MAX_FILE_BYTES {
        let limit = MAX_FILE_BYTES >> 30;
        return Err(io::Error::other(format!("larger than {limit} GiB")));
    }
    let mut bytes = Vec::new();
    bytes.try_reserve_exact(metadata.len() as usize + 1)?;
    // Without a byte-order mark, bytes stand for themselves, as they do for a name server.
    let mut decoder = DecodeReaderBytesBuilder::new();
    decoder.utf8_passthru(true).strip_bom(true);
    let file = File::open(path)?.take(MAX_FILE_BYTES);
    decoder.build(file).read_to_end(&mut bytes)?;
    Ok(bytes)
}

/// The number of the first line past line `after` that opens a parenthesis.
fn first_opening_line(text: &[u8], after: u64) -> u64 {
    let opens = |line: &[u8]| line.iter().take_while(|&&b| b != b';').any(|&b| b == b'(');
    let mut lines = text.split(|&byte| byte == b'\n').skip(after as usize);
    after + 1 + lines.position(opens).unwrap_or(0) as u64
}

#[derive(Default)]
struct Reader {
    records: Vec<Record>,
    /// The stand-in origin, while no real one is known.
    placeholder: Option<Name>,
    /// An absolute SOA owner that turned up while no origin was known.
    discovered: Option<Name>,
    previous_ttl: Option<u32>,
    may_include: bool,
    depth: usize,
    includes: usize,
}

impl Reader {
    fn run(
        bytes: Vec<u8>,
        path: &Path,
        origin: Option<&Name>,
        ttl: u32,
        may_include: bool,
    ) -> Result<Vec<Record>> {
        let text = encoding::normalise(bytes).map_err(|cause| Error::at(path.display(), cause))?;
        let origin = match origin {
            Some(origin) => origin.clone(),
            None => {
                let mut reader = Self {
                    placeholder: NO_ORIGIN.parse().ok(),
                    may_include,
                    ..Self::default()
                };
                reader.scan(&text, path, NO_ORIGIN, ttl)?;
                match reader.discovered.take() {
                    Some(origin) => origin,
                    None => return reader.absolute_records(),
                }
            }
        };
        let mut reader = Self {
            may_include,
            ..Self::default()
        };
        reader.scan(&text, path, &origin.to_string(), ttl)?;
        Ok(reader.records)
    }

    fn absolute_records(self) -> Result<Vec<Record>> {
        let is_relative = |record: &&Record| {
            let mut data = record.rdata.windows(NO_ORIGIN_WIRE.len());
            self.is_relative(&record.owner) || data.any(|bytes| bytes == NO_ORIGIN_WIRE)
        };
        match self.records.iter().find(is_relative) {
            Some(record) => Err(Error::at(
                &record.place,
                "a name here is relative, so the zone's origin is needed: \
                 give the origin, or start the file with $ORIGIN",
            )),
            None => Ok(self.records),
        }
    }

    fn is_relative(&self, name: &Name) -> bool {
        (self.placeholder.as_ref()).is_some_and(|placeholder| name.is_within(placeholder))
    }

    fn scan(&mut self, text: &[u8], path: &Path, origin: &str, ttl: u32) -> Result<()> {
        let file: Arc<str> = path.to_string_lossy().into();
        let folder = path.parent().filter(|folder| *folder != Path::new(""));
        let mut scanner = Scanner::new(text, origin, folder.unwrap_or(Path::new(".")), ttl)
            .ok_or_else(|| Error::at(&file, format!("cannot be read with origin {origin}")))?;
        let mut previous_line = 0;
        while self.discovered.is_none() {
            let (step, line) = scanner.step();
            let file = file.clone();
            let place = Place { file, line };
            match step {
                Step::End => break,
                Step::Record {
                    owner,
                    rtype,
                    ttl,
                    rdata,
                    source,
                } => {
                    let generic = source.windows(2).any(|pair| pair == b"\\#");
                    self.push(owner, Type(rtype), ttl, rdata, generic, place)?;
                }
                Step::Include {
                    path,
                    origin,
                    default_ttl,
                } => self.include(&path, &origin, default_ttl, &place)?,
                Step::UnknownType => {
                    let advice = record::type_choices() + " (as in: TYPE731 \\# 2 ABCD)";
                    let cause = "unknown record type, or a class other than IN";
                    return Err(self.syntax_error(text, place, cause, Some(&advice)));
                }
                Step::Unclosed => {
                    let line = first_opening_line(text, previous_line);
                    let place = Place { line, ..place };
                    return Err(self.syntax_error(text, place, "unclosed parenthesis", None));
                }
                Step::Error(cause) => return Err(self.syntax_error(text, place, &cause, None)),
            }
            previous_line = line;
        }
        Ok(())
    }

    fn include(&mut self, path: &Path, origin: &str, ttl: u32, place: &Place) -> Result<()> {
        let refuse =
            |cause: &str| Error::at(place, format!("$INCLUDE {}: {cause}", path.display()));
        if !self.may_include {
            let cause = "an uploaded zone may not $INCLUDE a file; `pqdns upload FILE` joins them";
            return Err(Error::at(place, cause));
        }
        self.includes += 1;
        if self.depth == MAX_INCLUDE_DEPTH {
            let cause = format!("nested over {MAX_INCLUDE_DEPTH} deep; does it include itself?");
            return Err(refuse(&cause));
        }
        if self.includes > MAX_INCLUDES {
            return Err(refuse(&format!("over {MAX_INCLUDES} included files")));
        }
        let bytes = load(path).map_err(|cause| refuse(&cause.to_string()))?;
        let text = encoding::normalise(bytes).map_err(refuse)?;
        self.depth += 1;
        self.scan(&text, path, origin, ttl)?;
        self.depth -= 1;
        Ok(())
    }

    fn push(
        &mut self,
        owner: &[u8],
        rtype: Type,
        ttl: u32,
        rdata: &[u8],
        generic: bool,
        place: Place,
    ) -> Result<()> {
        if !rtype.is_data() {
            return Err(Error::at(place, format!("{rtype} cannot be in a zone")));
        }
        let owner = match self.records.last() {
            Some(last) if last.owner.wire() == owner => last.owner.clone(),
            _ => Name::from_wire(owner).ok_or_else(|| Error::at(&place, "invalid owner"))?,
        };
        let rdata = record::canonical_rdata(rtype, rdata)
            .filter(|rdata| record::is_well_formed(rtype, rdata, generic))
            .ok_or_else(|| Error::at(&place, format!("the data is not valid for {rtype}")))?;
        // RFC 1035 repeats the last TTL; before there is one, the SOA's minimum serves.
        let ttl = match (ttl, self.previous_ttl, rdata.last_chunk()) {
            (NO_TTL, Some(previous), _) => previous,
            (NO_TTL, None, Some(&minimum)) if rtype == Type::SOA => u32::from_be_bytes(minimum),
            (NO_TTL, None, _) => FALLBACK_TTL,
            _ => ttl,
        };
        if ttl > MAX_TTL {
            return Err(Error::at(place, format!("TTL {ttl} is over {MAX_TTL}")));
        }
        self.previous_ttl = Some(ttl);
        if rtype == Type::SOA && self.placeholder.is_some() && !self.is_relative(&owner) {
            self.discovered = Some(owner.clone());
        }
        self.records.push(Record {
            owner,
            rtype,
            ttl,
            rdata,
            place,
        });
        Ok(())
    }

    fn syntax_error(&self, text: &[u8], place: Place, cause: &str, advice: Option<&str>) -> Error {
        let mut lines = text.split(|&byte| byte == b'\n');
        let line = lines.nth(place.line.saturating_sub(1) as usize);
        let line = String::from_utf8_lossy(line.unwrap_or_default());
        let advice = if line.to_ascii_uppercase().starts_with("$GENERATE") {
            Some("the directives are $ORIGIN, $TTL and $INCLUDE; named-compilezone expands others")
        } else if !line.split(';').next().unwrap_or_default().is_ascii() {
            Some("write names in ASCII (xn--...), and other text between plain quotes")
        } else {
            advice
        };
        let mut message = cause.to_owned();
        // An uploaded zone could include any file, so only the top file is ever quoted.
        if self.depth == 0 && !line.trim().is_empty() {
            let words: Vec<&str> = line.split_whitespace().collect();
            let quoted: String = words.join(" ").chars().take(QUOTED_CHARACTERS).collect();
            message += &format!(", in '{}'", quoted.replace(char::is_control, "?"));
        }
        if let Some(advice) = advice {
            message += &format!("; {advice}");
        }
        Error::at(place, message)
    }
}
