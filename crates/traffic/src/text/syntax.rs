//! Finds a log's fields in a line: in a message, in `key=value` pairs, or in JSON.

use std::borrow::Cow;
use std::sync::OnceLock;

use regex::Regex;
use serde_json::Value;

use super::clock::Stamp;
use super::row::{Entry, Field, Row};
use crate::summary::{Skip, Unused};

pub type Adjust = fn(&mut Row) -> Result<(), Unused>;

pub struct Log {
    pub name: &'static str,
    /// The program's name in syslog.
    pub tag: Option<&'static str>,
    /// Its entries are all that crossed a wire, and not what one server was asked.
    pub is_wire: bool,
    syntax: Syntax,
    adjust: Adjust,
}

pub enum Syntax {
    /// A message that follows a prefix. One that has `marker` must match `pattern`, whose groups
    /// are `fields`.
    Message {
        marker: Pattern,
        pattern: Pattern,
        fields: &'static [Field],
    },
    /// A message that has `marker`, and then `key=value` pairs. The first key found counts.
    Pairs {
        marker: Pattern,
        keys: &'static [(Field, &'static str)],
    },
    /// A JSON object that has all the keys of `marker`. The first pointer found counts.
    Json {
        marker: &'static [&'static str],
        pointers: &'static [(Field, &'static str)],
    },
}

pub struct Pattern(&'static str, OnceLock<Regex>);

impl Pattern {
    fn get(&self) -> &Regex {
        self.1
            .get_or_init(|| Regex::new(self.0).expect("it is valid"))
    }
}

pub const fn pattern(text: &'static str) -> Pattern {
    Pattern(text, OnceLock::new())
}

pub const fn log(
    name: &'static str,
    tag: Option<&'static str>,
    syntax: Syntax,
    adjust: Adjust,
) -> Log {
    Log {
        name,
        tag,
        is_wire: false,
        syntax,
        adjust,
    }
}

pub const fn wire_log(name: &'static str, syntax: Syntax, adjust: Adjust) -> Log {
    Log {
        name,
        tag: None,
        is_wire: true,
        syntax,
        adjust,
    }
}

/// A line, without what Docker or `journalctl -o json` wraps around it.
pub struct Message<'a> {
    text: Cow<'a, str>,
    json: Option<Value>,
    stamp: Option<Stamp>,
    /// rsyslog writes a message once, with the number of its repeats.
    pub repeats: u64,
}

impl<'a> Message<'a> {
    pub fn of(line: &'a str) -> Self {
        let object = |text: &str| {
            text.starts_with('{')
                .then(|| serde_json::from_str::<Value>(text).ok())?
        };
        let line = line.trim_matches(' ');
        let mut message = Self {
            text: line.into(),
            json: object(line),
            stamp: None,
            repeats: 1,
        };
        for (text, time) in [("log", "time"), ("MESSAGE", "__REALTIME_TIMESTAMP")] {
            if let Some(outer) = &message.json
                && let Some((text, time)) = outer[text].as_str().zip(outer[time].as_str())
            {
                message.stamp = Stamp::of_cell(time);
                message.text = text.trim().to_owned().into();
                message.json = object(&message.text);
            }
        }
        if let Some(folded) = message.text.strip_suffix(']')
            && let Some((prefix, rest)) = folded.split_once("message repeated ")
            && let Some((Ok(repeats), text)) = rest
                .split_once(" times: [")
                .map(|(times, text)| (times.parse(), text))
        {
            (message.repeats, message.text) = (repeats, format!("{prefix}{text}").into());
        }
        message
    }

    /// The other way in which syslog folds repeats: of the line before.
    pub fn repeats_last(&self) -> Option<(u64, Option<Stamp>)> {
        let (prefix, rest) = self.text.split_once("last message repeated ")?;
        Some((
            rest.split(' ').next()?.parse().ok()?,
            Stamp::of_prefix(prefix).ok()?,
        ))
    }

    fn stamp_before(&self, start: usize) -> Result<Option<Stamp>, Skip> {
        let stamp = Stamp::of_prefix(&self.text[..start]).or(Err(Skip::Malformed))?;
        Ok(self.stamp.or(stamp))
    }
}

impl Log {
    /// `None` for a line that is not about a query.
    pub fn entry(&self, message: &Message, port: u16) -> Option<Result<Entry, Unused>> {
        Some(
            self.row(message)?
                .map_err(Unused::from)
                .and_then(|mut row| {
                    (self.adjust)(&mut row)?;
                    if row[Field::Type].is_empty() {
                        return Err(Skip::Malformed.into());
                    }
                    if row[Field::Name].is_empty() && message.json.is_some() {
                        row[Field::Name] = ".".into();
                    }
                    row.entry(port, self.is_wire)
                }),
        )
    }

    fn row<'a>(&self, message: &'a Message) -> Option<Result<Row<'a>, Skip>> {
        let (mut row, text) = (Row::default(), &*message.text);
        let mut offer = |field, value: Option<Cow<'a, str>>| {
            if row[field].is_empty() {
                row[field] = value.unwrap_or_default();
            }
        };
        let start = match (&self.syntax, &message.json) {
            (
                Syntax::Message {
                    marker,
                    pattern,
                    fields,
                },
                None,
            ) => {
                marker.get().is_match(text).then_some(())?;
                let Some(found) = pattern.get().captures(text) else {
                    return Some(Err(Skip::Malformed));
                };
                for (&field, group) in fields.iter().zip(found.iter().skip(1)) {
                    offer(field, group.map(|group| group.as_str().into()));
                }
                found.get(0)?.start()
            }
            (Syntax::Pairs { marker, keys }, None) => {
                let found = marker.get().find(text)?;
                keys.iter()
                    .for_each(|&(field, key)| offer(field, value(&text[found.start()..], key)));
                found.start()
            }
            (Syntax::Json { marker, pointers }, Some(json)) => {
                marker
                    .iter()
                    .all(|key| json.get(key).is_some())
                    .then_some(())?;
                for &(field, pointer) in *pointers {
                    offer(
                        field,
                        json.pointer(pointer)
                            .filter(|value| !value.is_null())
                            .map(|value| {
                                value
                                    .as_str()
                                    .map_or_else(|| value.to_string().into(), Cow::from)
                            }),
                    );
                }
                0
            }
            _ => return None,
        };
        if row[Field::Time].is_empty() {
            match message.stamp_before(start) {
                Ok(stamp) => row.stamp = stamp,
                Err(reason) => return Some(Err(reason)),
            }
        }
        Some(Ok(row))
    }
}

/// A value is quoted, or one word, or a word and another in parentheses.
fn value<'a>(pairs: &'a str, key: &str) -> Option<Cow<'a, str>> {
    let (_, rest) = pairs.split_once(&format!(" {key}="))?;
    if rest.starts_with('"') {
        let mut quoted = serde_json::Deserializer::from_str(rest).into_iter::<String>();
        return Some(quoted.next()?.ok()?.into());
    }
    let mut words = rest.split(' ');
    let (first, second) = (
        words.next()?,
        words.next().filter(|word| word.starts_with('(')),
    );
    Some(rest[..first.len() + second.map_or(0, |word| word.len() + 1)].into())
}
