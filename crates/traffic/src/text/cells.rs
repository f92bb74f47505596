//! Splits a line into cells, and says what one cell can be.

use std::net::{IpAddr, SocketAddr};

use csv_core::{ReadFieldResult, ReaderBuilder};
use domain::base::iana::{Class, Rtype};

use crate::name::{self, Name};

const SEPARATORS: &[u8] = b"\t;,|";

pub struct Splitter(Option<csv_core::Reader>);

impl Splitter {
    /// Without a separator, cells are words, and `;` starts a comment.
    pub fn new(separator: Option<u8>) -> Self {
        Self(separator.map(|separator| ReaderBuilder::new().delimiter(separator).build()))
    }

    pub fn split(&mut self, line: &str) -> Vec<String> {
        let tidy = |cell: &str| cell.trim().trim_matches(['"', '\'']).trim().to_owned();
        let Some(reader) = &mut self.0 else {
            let words = line.split_whitespace();
            return words
                .take_while(|word| !word.starts_with(';'))
                .map(tidy)
                .collect();
        };
        reader.reset();
        let (mut rest, mut cells) = (line.as_bytes(), Vec::new());
        let (mut cell, mut filled) = (vec![0; line.len() + 1], 0);
        loop {
            let (result, read, written) = reader.read_field(rest, &mut cell[filled..]);
            (rest, filled) = (&rest[read..], filled + written);
            match result {
                ReadFieldResult::InputEmpty => {}
                ReadFieldResult::Field { .. } => {
                    cells.push(tidy(&String::from_utf8_lossy(&cell[..filled])));
                    filled = 0;
                }
                ReadFieldResult::OutputFull | ReadFieldResult::End => return cells,
            }
        }
    }
}

/// The one that most lines have, if any. Tabs that only line up words are not one.
pub fn separator(sample: &[&str]) -> Option<u8> {
    let lines_with = |separator: u8| {
        let is_comment =
            |line: &str| separator == b';' && line.contains(" ;") && !line.contains("; ");
        (sample
            .iter()
            .filter(|line| line.contains(char::from(separator)) && !is_comment(line)))
        .count()
    };
    let mut tabs = Splitter::new(Some(b'\t'));
    let lines_up = (sample.iter()).any(|line| is_lined_up(&tabs.split(line.trim())));
    (SEPARATORS.iter().copied())
        .filter(|&separator| separator != b'\t' || !lines_up)
        .find(|&separator| 2 * lines_with(separator) > sample.len())
}

/// Whether cells split at tabs have a name beside a space, or before several tabs.
fn is_lined_up(row: &[String]) -> bool {
    let mut words = (row.iter().filter(|cell| cell.contains(' '))).flat_map(|cell| cell.split(' '));
    let is_padded = match row {
        [name, gap @ .., _] if !gap.is_empty() => {
            is_dotted_name(name) && gap.iter().all(String::is_empty)
        }
        _ => false,
    };
    is_padded || (row.len() <= 3 && words.any(is_dotted_name))
}

/// A name, an internationalised name or a URL's host.
///
/// Real queries hold all kinds of punctuation, so beside a type only markup is refused.
pub fn name(cell: &str, has_type: bool) -> Option<Name> {
    let host = match cell.split_once("://") {
        Some((_, rest)) => rest.split(['/', ':', '?', '#']).next()?,
        None => cell,
    };
    let ascii = match host.is_ascii() {
        true => host.to_owned(),
        false => idna::domain_to_ascii(host).ok()?,
    };
    if ascii.contains("**") {
        return None;
    }
    let mut bytes = ascii.bytes();
    while let Some(byte) = bytes.next() {
        match byte {
            b'\\' => drop(bytes.next()),
            b'-' | b'_' | b'*' | b'.' => {}
            // As in RFC 2317's reverse names. Elsewhere it is a path, or `n/a`.
            b'/' if ascii.to_ascii_lowercase().contains(".in-addr.arpa") => {}
            _ if byte.is_ascii_alphanumeric() => {}
            _ if has_type && byte.is_ascii_punctuation() && !b"<>`".contains(&byte) => {}
            _ => return None,
        }
    }
    name::parse(&ascii)
}

/// Numbers, dates and addresses are valid names too, but are not meant as such.
pub fn is_numeric(cell: &str) -> bool {
    cell != "."
        && (cell.chars().all(|c| c.is_ascii_digit() || ".-".contains(c))
            || cell.parse::<IpAddr>().is_ok())
}

pub fn is_dotted_name(cell: &str) -> bool {
    // The headings of tshark and Zeek start like this.
    const FIELDS: [&str; 9] = [
        "dns.qry.",
        "dns.flags.",
        "frame.time",
        "frame.number",
        "ip.src",
        "ip.dst",
        "ipv6.src",
        "ipv6.dst",
        "id.orig_",
    ];
    !FIELDS.iter().any(|field| cell.starts_with(field))
        && cell.contains('.')
        && !is_numeric(cell)
        && name(cell, false).is_some()
}

pub fn qtype(cell: &str) -> Option<Rtype> {
    cell.is_ascii().then(|| cell.parse().ok()).flatten()
}

/// In decimal, or in hexadecimal as tshark writes some fields.
pub fn number(cell: &str) -> Option<u16> {
    match cell.strip_prefix("0x") {
        Some(digits) => u16::from_str_radix(digits, 16).ok(),
        None => rank(cell)?.try_into().ok(),
    }
}

pub fn flag(cell: &str) -> Option<bool> {
    let is_one_of = |words: [&str; 5]| words.iter().any(|word| cell.eq_ignore_ascii_case(word));
    let is_set = is_one_of(["1", "t", "true", "response", "reply"]) || cell == "answer";
    (is_set || is_one_of(["0", "f", "false", "query", "request"])).then_some(is_set)
}

/// With or without a port or a scope. Of a tunnelled packet tshark gives each, the innermost last.
pub fn address(cell: &str) -> Option<IpAddr> {
    let host = cell.rsplit(',').next()?.split(['#', '@', '%']).next()?;
    (host.trim_matches(['[', ']']).parse().ok())
        .or_else(|| Some(host.parse::<SocketAddr>().ok()?.ip()))
}

pub fn class(cell: &str) -> Option<Class> {
    cell.is_ascii().then(|| cell.parse().ok()).flatten()
}

/// A whole number, which a spreadsheet may have written as `7.0`, `1,000` or `1E+03`.
pub fn rank(cell: &str) -> Option<u64> {
    if let Ok(number) = cell.parse() {
        return Some(number);
    }
    if cell.contains(['e', 'E']) {
        let number: f64 = cell.parse().ok()?;
        return (number >= 0.0 && number.fract() == 0.0).then_some(number as u64);
    }
    let whole = cell
        .strip_suffix(".0")
        .or(cell.strip_suffix(",0"))
        .unwrap_or(cell);
    let digits: String = whole
        .chars()
        .filter(|c| !c.is_whitespace() && !",.'".contains(*c))
        .collect();
    let mut groups = whole.split(|c: char| !c.is_ascii_digit()).skip(1);
    groups
        .all(|group| matches!(group.len(), 0 | 3))
        .then(|| digits.parse().ok())
        .flatten()
}
