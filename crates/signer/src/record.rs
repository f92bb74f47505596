//! Record types, and record data in canonical and presentation form.

use std::fmt::{self, Display};
use std::io::Write;
use std::path::Path;
use std::sync::LazyLock;

use data_encoding::HEXUPPER;
use serde::{Deserialize, Serialize, Serializer};

use crate::error::Place;
use crate::knot::{self, Scanner, Step};
use crate::name::{self, Name};

pub const CLASS_IN: u16 = 1;
/// RFC 2181, 8.
pub const MAX_TTL: u32 = i32::MAX as u32;
const LAST_NAMED: u16 = 260;

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Deserialize)]
#[serde(try_from = "String")]
pub struct Type(pub u16);

impl Type {
    pub const A: Self = Self(1);
    pub const NS: Self = Self(2);
    pub const CNAME: Self = Self(5);
    pub const SOA: Self = Self(6);
    pub const MINFO: Self = Self(14);
    pub const AAAA: Self = Self(28);
    pub const DNAME: Self = Self(39);
    pub const DS: Self = Self(43);
    pub const RRSIG: Self = Self(46);
    pub const NSEC: Self = Self(47);
    pub const DNSKEY: Self = Self(48);
    pub const NSEC3: Self = Self(50);
    pub const NSEC3PARAM: Self = Self(51);
    pub const CDS: Self = Self(59);
    pub const CDNSKEY: Self = Self(60);
    pub const ZONEMD: Self = Self(63);

    /// Whether records of this type belong to an earlier signing.
    pub fn is_from_signing(self) -> bool {
        matches!(
            self,
            Self::DNSKEY
                | Self::RRSIG
                | Self::NSEC
                | Self::NSEC3
                | Self::NSEC3PARAM
                | Self::CDS
                | Self::CDNSKEY
                | Self::ZONEMD
        )
    }

    /// Whether the type can be in a zone, rather than only in messages (RFC 6895, 3.1).
    pub fn is_data(self) -> bool {
        !matches!(self.0, 0 | 41 | 128..=255)
    }

    /// The types that Knot can write by name; the rest take the generic form of RFC 3597.
    pub fn named() -> impl Iterator<Item = Type> {
        (1..=LAST_NAMED).map(Self).filter(|rtype| {
            let name = rtype.to_string().into_bytes();
            rtype.is_data() && !name.starts_with(b"TYPE") && readable_word(&name) == name
        })
    }

    /// The name, or `TYPEn` if Knot would not read that.
    pub fn readable(self) -> impl Display {
        fmt::from_fn(move |f| match self.has_name() {
            true => self.fmt(f),
            false => write!(f, "TYPE{}", self.0),
        })
    }

    fn has_name(self) -> bool {
        static NAMED: LazyLock<Vec<Type>> = LazyLock::new(|| Type::named().collect());
        NAMED.binary_search(&self).is_ok()
    }

    /// The bulk of a large zone. These have one plain spelling, so they are written unchecked.
    fn is_bulk(self) -> bool {
        matches!(self, Self::A | Self::AAAA | Self::NS | Self::DS) || self.lists_types()
    }

    fn lists_types(self) -> bool {
        matches!(self, Self::RRSIG | Self::NSEC | Self::NSEC3)
    }
}

impl Display for Type {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        // Knot formats a name afresh at each call, and a zone has one or two on every line.
        static NAMES: LazyLock<Vec<String>> =
            LazyLock::new(|| (0..=LAST_NAMED).map(knot::type_to_text).collect());
        match NAMES.get(usize::from(self.0)) {
            Some(name) => f.write_str(name),
            None => f.write_str(&knot::type_to_text(self.0)),
        }
    }
}

impl TryFrom<String> for Type {
    type Error = String;

    fn try_from(text: String) -> Result<Self, String> {
        let rtype = knot::type_from_text(&text).map(Self);
        rtype
            .filter(|rtype| rtype.is_data())
            .ok_or_else(|| format!("unknown record type '{text}'; {}", type_choices()))
    }
}

impl Serialize for Type {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.collect_str(self)
    }
}

pub fn type_choices() -> String {
    let names: Vec<String> = Type::named().map(|rtype| rtype.to_string()).collect();
    format!("choose from {}, or TYPEn for any other", names.join(", "))
}

#[derive(Debug)]
pub struct Record {
    pub owner: Name,
    pub rtype: Type,
    pub ttl: u32,
    /// In canonical form.
    pub rdata: Box<[u8]>,
    pub place: Place,
}

/// Lowers the names that RFC 4034, 6.2 lists, less NSEC's (RFC 6840, 5.1). None if one is cut.
pub fn canonical_rdata(rtype: Type, rdata: &[u8]) -> Option<Box<[u8]>> {
    let (mut offset, names) = match rtype.0 {
        // NS, MD, MF, CNAME, MB, MG, MR, PTR, NXT, DNAME
        2..=5 | 7..=9 | 12 | 30 | 39 => (0, 1),
        // SOA, MINFO, RP
        6 | 14 | 17 => (0, 2),
        // MX, AFSDB, RT, KX
        15 | 18 | 21 | 36 => (2, 1),
        // SIG, RRSIG
        24 | 46 => (18, 1),
        // PX
        26 => (2, 2),
        // SRV
        33 => (6, 1),
        // NAPTR: after three strings
        35 => {
            let skip = |at: usize, _| Some(at + 1 + usize::from(*rdata.get(at)?));
            ((0..3).try_fold(4, skip)?, 1)
        }
        // A6: after the address suffix, unless that is the whole address
        38 => {
            let prefix_bits = usize::from(*rdata.first()?);
            let suffix_bytes = 128_usize.checked_sub(prefix_bits)?.div_ceil(8);
            (1 + suffix_bytes, usize::from(prefix_bits > 0))
        }
        _ => (0, 0),
    };
    let mut rdata: Box<[u8]> = rdata.into();
    for _ in 0..names {
        let end = offset + name::wire_length(rdata.get(offset..)?)?;
        rdata[offset..end].make_ascii_lowercase();
        offset = end;
    }
    Some(rdata)
}

/// Whether the data is sound for its type, where Knot knows the type.
///
/// The scanner takes any bytes in `generic` form. It also takes some rare data that Knot cannot
/// print, which would be written in generic form and then refused.
pub fn is_well_formed(rtype: Type, rdata: &[u8], generic: bool) -> bool {
    match rtype.is_bulk() {
        true => !generic || write_checked(&mut Vec::new(), rtype, rdata),
        false => !rtype.has_name() || write_named(&mut Vec::new(), rtype, rdata),
    }
}

/// Appends one line of a zone file.
pub fn write_line(out: &mut Vec<u8>, owner: &str, ttl: u32, rtype: Type, rdata: &[u8]) {
    write!(out, "{owner}\t{ttl}\tIN\t").expect("a Vec takes any write");
    let start = out.len();
    let written = match rtype.is_bulk() {
        true => write_named(out, rtype, rdata),
        // dnspython, for one, reads the experimental MINFO only in generic form.
        false => rtype.has_name() && rtype != Type::MINFO && write_checked(out, rtype, rdata),
    };
    if !written {
        out.truncate(start);
        let hex = HEXUPPER.encode(rdata);
        write!(out, "TYPE{}\t\\# {} {hex}", rtype.0, rdata.len()).expect("a Vec takes any write");
    }
    out.push(b'\n');
}

fn write_named(out: &mut Vec<u8>, rtype: Type, rdata: &[u8]) -> bool {
    write!(out, "{rtype}\t").expect("a Vec takes any write");
    let start = out.len();
    if !knot::write_rdata(out, rtype.0, rdata) {
        return false;
    }
    if rtype.lists_types() {
        let words = || out[start..].split(|&byte| byte == b' ');
        if words().any(|word| readable_word(word) != word) {
            let text = Vec::from_iter(words().map(readable_word)).join(&b' ');
            out.truncate(start);
            out.extend(text);
        }
    }
    true
}

/// Knot prints two type names that it does not read.
fn readable_word(word: &[u8]) -> &[u8] {
    match word {
        b"NULL" => b"TYPE10",
        b"SIG" => b"TYPE24",
        other => other,
    }
}

/// Writes the type and data only if they read back the same: other bytes would break a signature.
fn write_checked(out: &mut Vec<u8>, rtype: Type, rdata: &[u8]) -> bool {
    const OWNER: &[u8] = b". ";
    let mut line = OWNER.to_vec();
    if !write_named(&mut line, rtype, rdata) {
        return false;
    }
    line.push(b'\n');
    let same = Scanner::new(&line, ".", Path::new("."), 0).is_some_and(|mut scanner| {
        matches!(scanner.step().0, Step::Record { rdata: read, .. } if read == rdata)
            && matches!(scanner.step().0, Step::End)
    });
    if same {
        out.extend(&line[OWNER.len()..line.len() - 1]);
    }
    same
}
