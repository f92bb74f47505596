//! What hosting providers and Windows write in their exports, beyond what a name server reads.
//!
//! Windows' octal escapes, and its use of the SOA's minimum as the default TTL, were not checked
//! against Windows or its documentation.

use std::collections::HashSet;

use super::lexer::{Word, shown};
use crate::name::Name;
use crate::record::{Record, Type};
use crate::types;
use crate::zone::Warnings;

const CLOUDFLARE_AUTO_TTL: u32 = 300;

/// Those whose files mean something else than BIND would make of them.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub enum Exporter {
    #[default]
    Other,
    Cloudflare,
    GoDaddy,
    Route53,
    Windows,
}

impl Exporter {
    /// By the primary server that the SOA names.
    pub fn of_server(server: &Name) -> Self {
        match server.to_string() {
            name if name.ends_with(".cloudflare.com.") => Self::Cloudflare,
            name if name.ends_with(".domaincontrol.com.") => Self::GoDaddy,
            name if name.contains(".awsdns-") => Self::Route53,
            _ => Self::Other,
        }
    }

    /// In names and text, Route 53 writes `*` as `\052`, and Windows a space as `\040`.
    pub fn wrote_octal(self, word: &[u8]) -> bool {
        if !matches!(self, Self::Route53 | Self::Windows) {
            return false;
        }
        let (mut escapes, mut rest) = (Vec::new(), word);
        while let Some(at) = memchr::memchr(b'\\', rest) {
            let digits = rest.get(at + 1..at + 4);
            let digits = digits.filter(|digits| digits.iter().all(u8::is_ascii_digit));
            escapes.extend(digits.and_then(|digits| str::from_utf8(digits).ok()));
            rest = rest.get(at + 2..).unwrap_or_default();
        }
        // A Route 53 zone may have passed through other tools since, pqdns among them. They write
        // decimal, but nothing past 255, and no visible character but Knot's `#`.
        let could_be_decimal = |digits: &&str| {
            let byte = digits.parse::<u8>();
            self == Self::Route53 && byte.is_ok_and(|byte| !byte.is_ascii_graphic() || byte == b'#')
        };
        (escapes.iter()).all(|digits| u8::from_str_radix(digits, 8).is_ok())
            && !escapes.iter().all(could_be_decimal)
    }

    /// Cloudflare exports its "Auto" TTL as 1, which is below the least that it lets anyone set.
    pub fn resolve_automatic_ttls(self, records: &mut [Record], warnings: &mut Warnings) {
        if self != Self::Cloudflare {
            return;
        }
        let automatic = records.iter_mut().filter(|record| record.ttl == 1);
        for (index, record) in automatic.enumerate() {
            record.ttl = CLOUDFLARE_AUTO_TTL;
            if index == 0 {
                let cause = format!(
                    "a TTL of 1 is Cloudflare's \"Auto\", so here and below it is the \
                     {CLOUDFLARE_AUTO_TTL} that Cloudflare serves; BIND and Knot keep 1"
                );
                warnings.add(&record.place, cause);
            }
        }
    }

    /// Leaves out the CNAMEs that the provider never serves as they stand.
    pub fn drop_extra_aliases(self, records: &mut Vec<Record>, warnings: &mut Warnings) {
        let why = match self {
            Self::Cloudflare => "stands beside other data, so Cloudflare answers with addresses",
            Self::Route53 => "is one of several, of which Route 53 answers with one",
            _ => return,
        };
        let is_data = |r: &&Record| r.rtype != Type::CNAME && !r.rtype.is_from_signing();
        let others = records
            .iter()
            .filter(|r| self == Self::Cloudflare && is_data(r));
        let mut taken: HashSet<Name> = others.map(|record| record.owner.clone()).collect();
        records.retain(
            |Record {
                 owner,
                 rtype,
                 place,
                 ..
             }| {
                let stays = *rtype != Type::CNAME || taken.insert(owner.clone());
                if !stays {
                    warnings.add(place, format!("this CNAME of {owner} {why}; left out"));
                }
                stays
            },
        );
    }
}

/// Windows has no `$ORIGIN`. Its opening comment names the zone, in one of two ways:
/// `Database file F for ZONE zone.` or `Database file F for Default zone scope in zone ZONE.`
pub fn windows_origin(text: &[u8]) -> Option<Name> {
    let lines = text
        .split(|byte| b"\r\n".contains(byte))
        .filter(|line| !line.is_empty());
    let mut comments = lines.map_while(|line| str::from_utf8(line.strip_prefix(b";")?).ok());
    comments.find_map(
        |comment| match Vec::from_iter(comment.split_whitespace())[..] {
            ["Database", "file", .., "for", zone, "zone."]
            | ["Database", "file", .., "in", "zone", zone] => zone.parse().ok(),
            _ => None,
        },
    )
}

/// Windows's time stamp on a record that a client registered, such as `[AGE:3718562]`.
pub fn is_age(word: &Word) -> bool {
    let start = word.text.get(..3).unwrap_or_default();
    start.eq_ignore_ascii_case(b"[AG") && word.text.ends_with(b"]")
}

/// Why an entry is no record, if it is an instruction to the server that exported it.
/// `words` start with its type.
pub fn instruction(words: &[Word]) -> Option<String> {
    let is = |word: &Word, names: &[&str]| names.iter().any(|name| word.is(name));
    let is_head = |word: &Word| word.is("IN") || types::number(word.text).is_some();
    let (word, why) = match words {
        // A host of such a name, indented by mistake. Only these two are followed by a type.
        [first, next, ..] if is_head(next) && !is(first, &["LUA", "R53_ALIAS"]) => return None,
        [first, ..] if is(first, &["WINS", "WINSR", "WINS-R", "NBSTAT"]) => {
            (first, "has Windows ask WINS, and is not served")
        }
        // cli53 writes `AWS ALIAS`, and Azure's tool `AZURE ALIAS`.
        [_, alias, ..] if is(&words[0], &["AWS", "AZURE"]) && alias.is("ALIAS") => (
            alias,
            "has the provider look up records that are not in this file",
        ),
        [first, ..] if is(first, &["ALIAS", "ANAME", "R53_ALIAS", "LUA"]) => (
            first,
            "has the provider look up records that are not in this file",
        ),
        [first, ..] if is(first, &["URL", "URL301", "FRAME"]) => (
            first,
            "has the provider serve the address of its own web server",
        ),
        // GoDaddy writes these in place of an address.
        [first, data, ..] if first.is("A") && is(data, &["Parked", "WebsiteBuilder"]) => (
            data,
            "has the provider serve the address of its own web server",
        ),
        _ => return None,
    };
    Some(format!("{} {why}; left out", shown(word.text)))
}
