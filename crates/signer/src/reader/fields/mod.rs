//! Turns the words of a record's data into its wire format.

mod rare;
mod svcb;

use std::net::{Ipv4Addr, Ipv6Addr};
use std::str::FromStr;
use std::sync::LazyLock;

use data_encoding::{BASE32HEX_NOPAD, BASE64, Encoding, HEXUPPER_PERMISSIVE};

use super::lexer::{self, Fault, Word, shown};
use super::names::Names;
use crate::denial::type_bitmap;
use crate::record::Type;
use crate::types::{self, Field, Mnemonics};

type Read<T = ()> = Result<T, Fault>;

const MAX_TEXT_BYTES: usize = 255;

/// In canonical form.
pub fn rdata(rtype: Type, words: &[Word], names: &mut Names, out: &mut Vec<u8>) -> Read {
    out.clear();
    let mut fields = Fields { words, names, out };
    match words {
        // Text may start with an escaped # too.
        [first, length, ..] if first.is("\\#") && parse::<u16>(length.text).is_some() => {
            fields.generic()?;
        }
        _ => (types::fields(rtype.0).iter()).try_for_each(|&field| fields.read(field))?,
    }
    if let Some(extra) = fields.words.first() {
        return Err(format!("'{}' is after the end of the data", shown(extra.text)).into());
    }
    if out.len() > usize::from(u16::MAX) {
        return Err("the data is longer than 65,535 bytes".into());
    }
    types::make_canonical(rtype.0, out)
        .ok_or(())
        .map_err(|()| format!("the data is not valid for {rtype}").into())
}

/// Seconds, or a sum such as `1w2d3h4m5s`.
pub fn period(text: &[u8]) -> Option<u32> {
    if text.last()?.is_ascii_digit() {
        return parse(text);
    }
    (text.split_inclusive(u8::is_ascii_alphabetic)).try_fold(0_u32, |sum, part| {
        let (unit, count) = part.split_last()?;
        let unit = match unit.to_ascii_lowercase() {
            b'w' => 7 * 86_400,
            b'd' => 86_400,
            b'h' => 3600,
            b'm' => 60,
            b's' => 1,
            _ => return None,
        };
        sum.checked_add(parse::<u32>(count)?.checked_mul(unit)?)
    })
}

fn parse<T: FromStr>(text: &[u8]) -> Option<T> {
    str::from_utf8(text).ok()?.parse().ok()
}

/// Times are serial numbers, so a date past 2106 wraps around.
fn date(text: &[u8]) -> Option<u32> {
    if text.len() != "YYYYMMDDHHMMSS".len() {
        return parse(text);
    }
    let [month, day, hour, minute, second] = [4, 6, 8, 10, 12].map(|at| parse(&text[at..at + 2]));
    let minute = jiff::civil::DateTime::new(parse(&text[..4])?, month?, day?, hour?, minute?, 0, 0);
    let since = minute
        .ok()?
        .duration_since(jiff::civil::date(1970, 1, 1).into());
    Some((since.as_secs() + i64::from(second.filter(|s| (0..=60).contains(s))?)) as u32)
}

fn mnemonic(text: &[u8], mnemonics: Mnemonics) -> Option<u16> {
    let named = |(name, _): &&(&str, u16)| text.eq_ignore_ascii_case(name.as_bytes());
    parse(text).or_else(|| Some(mnemonics.iter().find(named)?.1))
}

fn record_type(text: &[u8]) -> Option<u16> {
    types::number(text).or_else(|| parse(text))
}

fn hex(text: &[u8]) -> Option<Vec<u8>> {
    HEXUPPER_PERMISSIVE.decode(text).ok()
}

fn base64(text: &[u8]) -> Option<Vec<u8>> {
    // Knot does not mind what the bits left over at the end are.
    static LENIENT: LazyLock<Encoding> = LazyLock::new(|| {
        let mut specification = BASE64.specification();
        specification.check_trailing_bits = false;
        specification.encoding().expect("base64 is an encoding")
    });
    LENIENT.decode(text).ok()
}

fn not(what: &str, text: &[u8]) -> Fault {
    format!("'{}' is not {what}", shown(text)).into()
}

struct Fields<'a, 'w> {
    /// Those that are left.
    words: &'a [Word<'w>],
    names: &'a mut Names,
    out: &'a mut Vec<u8>,
}

impl<'w> Fields<'_, 'w> {
    fn word(&mut self, what: &str) -> Read<&'w [u8]> {
        match self.words.split_off_first() {
            Some(word) => Ok(word.text),
            None => Err(format!("the data ends where {what} is due").into()),
        }
    }

    /// The next word, as `read` makes it out.
    fn take<T>(&mut self, what: &str, read: impl FnOnce(&[u8]) -> Option<T>) -> Read<T> {
        let text = self.word(what)?;
        read(text).ok_or_else(|| not(what, text))
    }

    fn put<B: AsRef<[u8]>>(&mut self, what: &str, read: impl FnOnce(&[u8]) -> Option<B>) -> Read {
        let bytes = self.take(what, read)?;
        self.out.extend_from_slice(bytes.as_ref());
        Ok(())
    }

    /// All the words that are left, as one: base64 and hexadecimal may be split anywhere.
    fn put_rest(&mut self, what: &str, read: fn(&[u8]) -> Option<Vec<u8>>) -> Read {
        let mut text = self.word(what)?.to_vec();
        for word in std::mem::take(&mut self.words) {
            text.extend_from_slice(word.text);
        }
        (self.out).extend(read(&text).ok_or_else(|| not(what, &text))?);
        Ok(())
    }

    fn put_counted(&mut self, bytes: &[u8]) -> Read {
        let length = u8::try_from(bytes.len()).or(Err("a string is longer than 255 bytes"))?;
        self.out.push(length);
        self.out.extend_from_slice(bytes);
        Ok(())
    }

    fn u8(&mut self) -> Read<u8> {
        self.take("a number from 0 to 255", parse)
    }

    fn text(&mut self) -> Read<Vec<u8>> {
        if self.words.first().is_some_and(|word| word.closes) {
            let why =
                "text without quotes ends before a ')', as in BIND; Knot takes it for text too";
            self.names.remark = Some(why.into());
        }
        let word = self.word("text")?;
        lexer::unescape(word, self.names.radix(word))
    }

    fn types(&mut self) -> Read<Vec<Type>> {
        let count = self.words.len();
        let each = |_| self.take("a record type", record_type).map(Type);
        (0..count).map(each).collect()
    }

    /// RFC 3597, 5.
    fn generic(&mut self) -> Read {
        self.word("\\#")?;
        let length: usize = self.take("a length", parse)?;
        if length > 0 {
            self.put_rest("hexadecimal", hex)?;
        }
        match self.out.len() {
            found if found == length => Ok(()),
            found => Err(format!("the data has {found} bytes, not {length}").into()),
        }
    }

    fn read(&mut self, field: Field) -> Read {
        match field {
            Field::U8 => self.u8().map(|byte| self.out.push(byte)),
            Field::U16 => self.put("a number from 0 to 65535", |text| {
                parse(text).map(u16::to_be_bytes)
            }),
            Field::U32 => self.put("a number from 0 to 4294967295", |text| {
                parse(text).map(u32::to_be_bytes)
            }),
            Field::Named8(names) => self.put("a number from 0 to 255, or its mnemonic", |text| {
                Some([u8::try_from(mnemonic(text, names)?).ok()?])
            }),
            Field::Named16(names) => self
                .put("a number from 0 to 65535, or its mnemonic", |text| {
                    mnemonic(text, names).map(u16::to_be_bytes)
                }),
            Field::Period => self.put("a time such as 3600 or 1h", |text| {
                period(text).map(u32::to_be_bytes)
            }),
            Field::Date => self.put("a time as YYYYMMDDHHMMSS", |text| {
                date(text).map(u32::to_be_bytes)
            }),
            Field::RecordType => self.put("a record type", |text| {
                record_type(text).map(u16::to_be_bytes)
            }),
            Field::Ipv4 => self.put("an IPv4 address", |text| {
                parse(text).map(|address: Ipv4Addr| address.octets())
            }),
            Field::Ipv6 => self.put("an IPv6 address", |text| {
                parse(text).map(|address: Ipv6Addr| address.octets())
            }),
            Field::Name | Field::ExactName => {
                let text = self.word("a name")?;
                self.names.write(text, self.out)
            }
            Field::Text => self.text().and_then(|text| self.put_counted(&text)),
            Field::Texts => loop {
                let text = self.text()?;
                // Like Knot, this splits a long string, as providers export DKIM keys whole.
                let mut parts = text.chunks(MAX_TEXT_BYTES);
                self.put_counted(parts.next().unwrap_or_default())?;
                parts.try_for_each(|part| self.put_counted(part))?;
                if self.words.is_empty() {
                    return Ok(());
                }
            },
            Field::LongText => self.text().map(|text| self.out.extend(text)),
            Field::Salt => {
                let read = |text: &[u8]| hex(if text == b"-" { b"" } else { text });
                let salt = self.take("a salt in hexadecimal, or -", read)?;
                self.put_counted(&salt)
            }
            Field::Hash => {
                let hash = self.take("a hash in base32hex", |text| {
                    let unpadded = text.split(|&byte| byte == b'=').next()?;
                    BASE32HEX_NOPAD.decode(&unpadded.to_ascii_uppercase()).ok()
                })?;
                self.put_counted(&hash)
            }
            Field::OptionalHex if self.words.is_empty() => Ok(()),
            Field::Hex | Field::OptionalHex => self.put_rest("hexadecimal", hex),
            Field::OptionalBase64 if matches!(self.words, [] | [Word { text: b"-", .. }]) => {
                self.words = &[];
                Ok(())
            }
            Field::Base64 | Field::OptionalBase64 => self.put_rest("base64", base64),
            Field::TypeBitmap => (self.types()).map(|types| self.out.extend(type_bitmap(types))),
            Field::Groups(count, bytes, separator) => self.groups(count, bytes, separator),
            Field::KeyFlags => self.key_flags(),
            Field::A6 => self.a6(),
            Field::AmtRelay => self.amt_relay(),
            Field::Apl => self.apl(),
            Field::Atma => self.atma(),
            Field::Hip => self.hip(),
            Field::IpsecKey => self.ipsec_key(),
            Field::Loc => self.loc(),
            Field::Nsap => self.nsap(),
            Field::NxtBitmap => self.nxt_bitmap(),
            Field::SvcParams => self.svc_params(),
            Field::Wks => self.wks(),
            Field::Opaque => Err("this type takes only the generic form, as in \\# 2 ABCD".into()),
        }
    }
}
