//! Record types, and record data in presentation form.

use std::fmt::{self, Display};
use std::io::Write;
use std::sync::LazyLock;

use data_encoding::HEXUPPER;
use serde::{Deserialize, Serialize, Serializer};

use crate::error::Place;
use crate::knot;
use crate::name::Name;
use crate::types;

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
    pub const SIG: Self = Self(24);
    pub const KEY: Self = Self(25);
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
    fn named() -> impl Iterator<Item = Type> {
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
        let rtype = types::number(text.as_bytes()).map(Self);
        rtype
            .filter(|rtype| rtype.is_data())
            .ok_or_else(|| format!("unknown record type '{text}'; any can be written as TYPEn"))
    }
}

impl Serialize for Type {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.collect_str(self)
    }
}

#[derive(Clone, Debug)]
pub struct Record {
    pub owner: Name,
    pub rtype: Type,
    pub ttl: u32,
    /// In canonical form.
    pub rdata: Box<[u8]>,
    pub place: Place,
}

impl Record {
    /// Whether signing the zone anew replaces it. Keys below the apex are ordinary data, such as
    /// the CDS and CDNSKEY records of RFC 9615.
    pub fn is_from_signing(&self, origin: &Name) -> bool {
        match self.rtype {
            Type::DNSKEY | Type::CDS | Type::CDNSKEY | Type::ZONEMD => self.owner == *origin,
            rtype => rtype.is_from_signing(),
        }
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
    let same = knot::reads_as(&line, rdata);
    if same {
        out.extend(&line[OWNER.len()..line.len() - 1]);
    }
    same
}
