//! Domain names in canonical form (RFC 4034, 6.1 and 6.2).

use std::fmt::{self, Debug, Display};
use std::str::FromStr;
use std::sync::Arc;

use serde::{Deserialize, Serialize, Serializer};

use crate::knot::{self, MAX_NAME_BYTES};

pub const MAX_LABEL_BYTES: usize = 63;

/// An absolute name in lower-case wire format.
#[derive(Clone, PartialEq, Eq, Hash, Deserialize)]
#[serde(try_from = "String")]
pub struct Name(Arc<[u8]>);

/// The length of the uncompressed name that `bytes` starts with.
pub fn wire_length(bytes: &[u8]) -> Option<usize> {
    let mut length = 0;
    loop {
        let label = usize::from(*bytes.get(length)?);
        length += 1 + label;
        if label > MAX_LABEL_BYTES || length > MAX_NAME_BYTES {
            return None;
        }
        if label == 0 {
            return Some(length);
        }
    }
}

impl Name {
    /// Reads the name that `bytes` starts with.
    pub fn from_wire(bytes: &[u8]) -> Option<Self> {
        let wire = &bytes[..wire_length(bytes)?];
        // Length bytes lie below 'A', so lowering leaves them alone.
        Some(Self(wire.iter().map(u8::to_ascii_lowercase).collect()))
    }

    pub fn wire(&self) -> &[u8] {
        &self.0
    }

    /// The wire format of this name and of each ancestor, down to the root's.
    fn suffixes(&self) -> impl Iterator<Item = &[u8]> {
        std::iter::successors(Some(self.wire()), |rest| match rest[0] {
            0 => None,
            length => Some(&rest[1 + usize::from(length)..]),
        })
    }

    pub fn label_count(&self) -> usize {
        self.suffixes().count() - 1
    }

    pub fn is_wildcard(&self) -> bool {
        self.0.starts_with(b"\x01*")
    }

    /// Whether this is `ancestor` or a name below it.
    pub fn is_within(&self, ancestor: &Name) -> bool {
        self.suffixes().any(|suffix| suffix == ancestor.wire())
    }

    /// The parent first, the root last.
    pub fn ancestors(&self) -> impl Iterator<Item = Name> {
        self.suffixes().skip(1).map(|suffix| Self(suffix.into()))
    }

    /// None if the result would be too long.
    pub fn child(&self, label: &[u8]) -> Option<Self> {
        let length = u8::try_from(label.len()).ok()?;
        Self::from_wire(&[&[length], label, self.wire()].concat())
    }

    /// Bytes that sort as names do canonically.
    pub fn sort_key(&self) -> Vec<u8> {
        // Built backwards. A 0 ends each label, so the bytes 0 and 1 become 1 0 and 1 1.
        let mut key = Vec::with_capacity(self.0.len());
        for suffix in self.suffixes().filter(|suffix| suffix[0] != 0) {
            key.push(0);
            for &byte in suffix[1..=usize::from(suffix[0])].iter().rev() {
                key.push(byte);
                if byte <= 1 {
                    key.push(1);
                }
            }
        }
        key.reverse();
        key
    }
}

impl FromStr for Name {
    type Err = String;

    /// The final dot is optional.
    fn from_str(text: &str) -> Result<Self, String> {
        let has_bare_space = (text.split(' ').rev().skip(1)).any(|part| !part.ends_with('\\'));
        Some(text)
            .filter(|text| text.bytes().all(|b| b.is_ascii_graphic() || b == b' '))
            .filter(|_| !has_bare_space)
            .and_then(knot::name_from_text)
            .and_then(|wire| Self::from_wire(&wire))
            .ok_or_else(|| {
                format!(
                    "'{text}' is not a domain name: it takes ASCII labels (xn--... for others) of \
                     1 to {MAX_LABEL_BYTES} bytes without spaces, and {MAX_NAME_BYTES} bytes in all"
                )
            })
    }
}

impl TryFrom<String> for Name {
    type Error = String;

    fn try_from(text: String) -> Result<Self, String> {
        text.parse()
    }
}

impl Display for Name {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        // SAFETY: every constructor keeps a whole name.
        f.write_str(&unsafe { knot::name_to_text(self.wire()) })
    }
}

impl Debug for Name {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        Display::fmt(self, f)
    }
}

impl Serialize for Name {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.collect_str(self)
    }
}
