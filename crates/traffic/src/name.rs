//! Names are kept in uncompressed, lower-case wire form, so that equal names are equal bytes.

use std::fmt::{self, Display, Write};

use domain::base::ToName;
use smallvec::SmallVec;

/// Most fit in place, so that finding one in a table is one trip to memory fewer.
pub type Name = SmallVec<[u8; 40]>;

pub const ROOT: &[u8] = b"\0";

pub fn canonical(name: &impl ToName) -> Name {
    let mut wire = Name::new();
    // `compose_canonical` appends byte by byte, which took a third of an import's time.
    let Ok(()) = name.compose(&mut wire);
    // No label is long enough for its length to be a letter.
    wire.make_ascii_lowercase();
    wire
}

/// The first label and the parent, unless this is the root.
pub fn split(name: &[u8]) -> Option<(&[u8], &[u8])> {
    let (&length, rest) = name.split_first()?;
    (length > 0).then(|| rest.split_at(length.into()))
}

pub fn child(label: &[u8], parent: &[u8]) -> Name {
    [&[label.len() as u8], label, parent].concat().into()
}

/// The name itself, and so on up to its TLD.
pub fn ancestors(name: &[u8]) -> impl Iterator<Item = &[u8]> {
    std::iter::successors(Some(name), |name| Some(split(name)?.1)).filter(|&name| name != ROOT)
}

pub fn labels(name: &[u8]) -> impl Iterator<Item = &[u8]> {
    ancestors(name).filter_map(|name| Some(split(name)?.0))
}

/// Presentation form, escaping every byte that could mean something in a table or a zone file.
pub struct Shown<'a>(pub &'a [u8]);

impl Display for Shown<'_> {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        if self.0 == ROOT {
            return f.write_char('.');
        }
        for label in labels(self.0) {
            for &byte in label {
                match byte {
                    b'a'..=b'z' | b'0'..=b'9' | b'-' | b'_' | b'*' => f.write_char(byte.into())?,
                    _ => write!(f, "\\{byte:03}")?,
                }
            }
            f.write_char('.')?;
        }
        Ok(())
    }
}

/// From presentation form, with or without the last dot.
pub fn parse(text: &str) -> Option<Name> {
    if text == "." {
        return Some(ROOT.into());
    }
    Some(canonical(&domain::base::Name::vec_from_str(text).ok()?))
}

/// As logs write a name: any byte may stand bare, or be escaped as `\DDD` or `\xHH`.
pub fn parse_logged(text: &str) -> Option<Name> {
    if text.bytes().all(|byte| byte.is_ascii_graphic()) && !text.contains("\\x") {
        return parse(text);
    }
    let (mut escaped, mut rest) = (String::new(), text.as_bytes());
    while let Some((&first, after)) = rest.split_first() {
        rest = after;
        let byte = match (first, after) {
            (b'\\', [b'x', high, low, after @ ..]) => {
                rest = after;
                u8::from_str_radix(str::from_utf8(&[*high, *low]).ok()?, 16).ok()?
            }
            (b'\\', [literal, after @ ..]) if !literal.is_ascii_digit() => {
                rest = after;
                *literal
            }
            _ if first.is_ascii_graphic() => {
                escaped.push(first.into());
                continue;
            }
            _ => first,
        };
        write!(escaped, "\\{byte:03}").ok()?;
    }
    parse(&escaped)
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;

    proptest! {
        #![proptest_config(crate::seeded())]

        #[test]
        fn any_name_survives_being_shown(
            labels in prop::collection::vec(prop::collection::vec(any::<u8>(), 1..=63), 0..4),
        ) {
            let name = (labels.iter())
                .fold(Name::from(ROOT), |parent, label| child(&label.to_ascii_lowercase(), &parent));
            let text = Shown(&name).to_string();
            prop_assert!(!text.contains([' ', '\t', '\n', ';', '"', '(', '$', '@']));
            prop_assert_eq!(parse_logged(&text.replace("\\032", "\\x20")), Some(name.clone()));
            prop_assert_eq!(parse(&text), Some(name));
        }
    }
}
