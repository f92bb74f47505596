//! The query logs that are known, each with its grammar.

use std::borrow::Cow;
use std::sync::OnceLock;

use regex::Regex;
use serde_json::Value;

use super::clock::Stamp;
use super::row::{Entry, Field, Row};
use super::{cells, headings};
use crate::spool::Edns;
use crate::summary::{Ignore, Skip, Unused};
use crate::traffic::PLAIN_EDNS;

type Adjust = fn(&mut Row) -> Result<(), Unused>;

pub struct Log {
    pub name: &'static str,
    /// The program's name in syslog.
    pub tag: Option<&'static str>,
    /// Its entries are all that crossed a wire, and not what one server was asked.
    pub is_wire: bool,
    syntax: Syntax,
    adjust: Adjust,
}

enum Syntax {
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

struct Pattern(&'static str, OnceLock<Regex>);

impl Pattern {
    fn get(&self) -> &Regex {
        self.1
            .get_or_init(|| Regex::new(self.0).expect("it is valid"))
    }
}

const fn pattern(text: &'static str) -> Pattern {
    Pattern(text, OnceLock::new())
}

const fn log(name: &'static str, tag: Option<&'static str>, syntax: Syntax, adjust: Adjust) -> Log {
    Log {
        name,
        tag,
        is_wire: false,
        syntax,
        adjust,
    }
}

const fn wire_log(name: &'static str, syntax: Syntax, adjust: Adjust) -> Log {
    Log {
        name,
        tag: None,
        is_wire: true,
        syntax,
        adjust,
    }
}

const AS_IT_IS: Adjust = |_| Ok(());

pub static LOGS: [Log; 16] = {
    use Field::*;
    use Syntax::*;
    [
        log(
            "BIND query log",
            Some("named"),
            Message {
                marker: pattern(r"client .*: query: "),
                pattern: pattern(concat!(
                    r"client (?:@[0-9a-fA-Fx]+ )?([^ #]+)#[0-9]+(?:/key [^ ]+)?(?: \([^ ]*\))?: (?:view [^:]+: )?",
                    r"query: ([^ ]+) ([^ ]+) ([^ ]+) ([-+][A-Z0-9()]*)(?: \(([^ )]+)\))?(?: \[[^\]]*\])*$",
                )),
                fields: &[Client, Name, Class, Type, Flags, Server],
            },
            bind,
        ),
        log(
            "Unbound log",
            Some("unbound"),
            Message {
                marker: pattern(
                    r"(?:info|query|reply): (?:[0-9]+(?:\.[0-9]+){3}|[0-9a-f]*:[0-9a-f:.]+)[^ ]* [^ ]",
                ),
                pattern: pattern(concat!(
                    r"(?:info|query|reply): ([0-9a-f:.]+(?:[@%][^ ]+)?) ([^ ]*\.) ([^ ]+) ([^ ]+)",
                    r"(?: ([^ ]+) [0-9]+\.[0-9]+ [01] [0-9]+(?: on .*)?)?$",
                )),
                fields: &[Client, Name, Type, Class, Rcode],
            },
            unbound,
        ),
        log(
            "dnsmasq or Pi-hole log",
            Some("dnsmasq"),
            Message {
                marker: pattern(r"(?:^| )(?:query|auth)\[|dnssec-(?:query|retry)\["),
                pattern: pattern(concat!(
                    r"(?:^| )(?:(UDP|TCP) )?(?:[0-9]+ [^ /]+/[0-9]+ )?(query|auth|dnssec-query|dnssec-retry)",
                    r"\[(?:type=)?([^ \]]+)\] (.+) (?:from|to) ([0-9a-f]*[:.][^ ]+)(?: \([a-z]+\))?$",
                )),
                fields: &[Protocol, Flags, Type, Name, Client],
            },
            dnsmasq,
        ),
        log(
            "blocky CSV log",
            None,
            Message {
                marker: pattern(r"^[0-9-]{10} [0-9:]{8}\t[^\t]*\t[^\t]*\t[0-9]+\t"),
                pattern: pattern(concat!(
                    r"^([^\t]+)\t([^\t]*)\t[^\t]*\t[0-9]+\t[^\t]*\t([^\t]*\.)\t[^\t]*\t([A-Z]*)",
                    r"\t[A-Z]*\t([^\t]+)(?:\t|$)",
                )),
                fields: &[Time, Client, Name, Rcode, Type],
            },
            AS_IT_IS,
        ),
        log(
            "blocky CSV log",
            None,
            Message {
                marker: pattern(
                    r"^[0-9-]{10} [0-9:]{8}\t[^\t]*\t[^\t]*\t[0-9]+\t[^\t]*\t[^\t ]+ \(",
                ),
                pattern: pattern(
                    r"^([^\t]+)\t([^\t]*)\t[^\t]*\t[0-9]+\t[^\t]*\t([^\t]+)\t[^\t]*\t([A-Z]*)(?:\t|$)",
                ),
                fields: &[Time, Client, Flags, Rcode],
            },
            blocky,
        ),
        log(
            "blocky log",
            Some("blocky"),
            Pairs {
                marker: pattern(r#"queryLog: query resolved |msg="query resolved""#),
                keys: &[
                    (Client, "client_ip"),
                    (Name, "question_name"),
                    (Type, "question_type"),
                    (Flags, "question"),
                    (Rcode, "response_code"),
                ],
            },
            blocky,
        ),
        log(
            "blocky log",
            None,
            Json {
                marker: &["response_reason", "msg"],
                pointers: &[
                    (Time, "/time"),
                    (Client, "/client_ip"),
                    (Name, "/question_name"),
                    (Type, "/question_type"),
                    (Flags, "/question"),
                    (Rcode, "/response_code"),
                ],
            },
            blocky,
        ),
        log(
            "CoreDNS log",
            Some("coredns"),
            Message {
                marker: pattern(r#":[0-9]+ - [0-9]+ ""#),
                pattern: pattern(concat!(
                    r#"\[INFO\] ([^ ]+):[0-9]+ - [0-9]+ "([^ ]+) ([^ ]+) (.+) (udp|tcp) [0-9]+ "#,
                    r#"(true|false) [0-9]+" ([^ ]+) "#,
                )),
                fields: &[Client, Type, Class, Name, Protocol, Flags, Rcode],
            },
            coredns,
        ),
        log(
            "PowerDNS Recursor log",
            Some("pdns_recursor"),
            Pairs {
                marker: pattern(
                    r#"msg="(?:Question|(?:Q|TCP q)uestion answered from packet cache)""#,
                ),
                keys: &[
                    (Time, "ts"),
                    (Client, "source"),
                    (Client, "remote"),
                    (Name, "qname"),
                    (Type, "qtype"),
                    (Protocol, "proto"),
                ],
            },
            AS_IT_IS,
        ),
        log(
            "dnscrypt-proxy query log",
            None,
            Message {
                marker: pattern(r"^\[[0-9-]{10} [0-9:]{8}\]\t"),
                pattern: pattern(r"^\[([^\t]+)\]\t([^\t]+)\t([^\t]+)\t([A-Z][A-Z0-9]*)(?:\t|$)"),
                fields: &[Time, Client, Name, Type],
            },
            AS_IT_IS,
        ),
        log(
            "dnscrypt-proxy query log",
            None,
            Message {
                marker: pattern(r"^time:[0-9]+\thost:"),
                pattern: pattern(
                    r"^time:([0-9]+)\thost:([^\t]+)\tmessage:([^\t]+)\ttype:([^\t]+)(?:\t|$)",
                ),
                fields: &[Time, Client, Name, Type],
            },
            AS_IT_IS,
        ),
        log(
            "Windows DNS debug log",
            None,
            Message {
                marker: pattern(r" PACKET .*(?:UDP|TCP) (?:Snd|Rcv) "),
                pattern: pattern(concat!(
                    r" PACKET +(?:[0-9A-F]+ +)?(UDP|TCP) (Snd|Rcv) +([^ ]+) +[0-9a-f]{4} +(R +)?([QNU?]) +",
                    r"\[[^\]]*\] +([^ ]+) +(\(.*\(0\))$",
                )),
                fields: &[Protocol, Flags, Client, IsResponse, Opcode, Type, Name],
            },
            windows,
        ),
        log(
            "AdGuard Home query log",
            None,
            Json {
                marker: &["QH", "QT"],
                pointers: &[
                    (Time, "/T"),
                    (Client, "/IP"),
                    (Name, "/QH"),
                    (Type, "/QT"),
                    (Class, "/QC"),
                ],
            },
            AS_IT_IS,
        ),
        log(
            "Route 53 Resolver query log",
            None,
            Json {
                marker: &["query_timestamp", "query_name"],
                pointers: &[
                    (Time, "/query_timestamp"),
                    (Client, "/srcaddr"),
                    (Name, "/query_name"),
                    (Type, "/query_type"),
                    (Class, "/query_class"),
                    (Rcode, "/rcode"),
                    (Protocol, "/transport"),
                ],
            },
            route_53,
        ),
        wire_log(
            "Zeek dns.log",
            Json {
                marker: &["id.orig_h", "query"],
                pointers: &[
                    (Time, "/ts"),
                    (Client, "/id.orig_h"),
                    (ClientPort, "/id.orig_p"),
                    (Server, "/id.resp_h"),
                    (ServerPort, "/id.resp_p"),
                    (Protocol, "/proto"),
                    (Id, "/trans_id"),
                    (Name, "/query"),
                    (Type, "/qtype"),
                    (Type, "/qtype_name"),
                    (Class, "/qclass"),
                    (Opcode, "/opcode"),
                    (IsRecursive, "/RD"),
                    (Rcode, "/rcode"),
                    (Rcode, "/rcode_name"),
                ],
            },
            headings::zeek,
        ),
        wire_log(
            "Suricata EVE log",
            Json {
                marker: &["event_type", "dns"],
                pointers: &[
                    (Time, "/timestamp"),
                    (Client, "/src_ip"),
                    (ClientPort, "/src_port"),
                    (Server, "/dest_ip"),
                    (ServerPort, "/dest_port"),
                    (Protocol, "/proto"),
                    (Flags, "/event_type"),
                    (Id, "/dns/id"),
                    (IsResponse, "/dns/type"),
                    (Name, "/dns/rrname"),
                    (Name, "/dns/queries/0/rrname"),
                    (Type, "/dns/rrtype"),
                    (Type, "/dns/queries/0/rrtype"),
                    (Opcode, "/dns/opcode"),
                    (IsRecursive, "/dns/rd"),
                ],
            },
            suricata,
        ),
    ]
};

fn bind(row: &mut Row) -> Result<(), Unused> {
    let has = |flag| row[Field::Flags].contains(flag);
    let (edns, is_tcp) = (has('E').then(|| with_do(has('D'))).flatten(), has('T'));
    (row.edns, row[Field::Protocol]) = (edns, if is_tcp { "tcp" } else { "" }.into());
    Ok(())
}

fn with_do(dnssec_ok: bool) -> Option<Edns> {
    PLAIN_EDNS.map(|edns| Edns { dnssec_ok, ..edns })
}

/// The lines of `log-replies` are those of `log-queries`, and then the result.
fn unbound(row: &mut Row) -> Result<(), Unused> {
    if !row[Field::Rcode].is_empty() {
        row[Field::IsResponse] = "1".into();
    }
    Ok(())
}

fn dnsmasq(row: &mut Row) -> Result<(), Unused> {
    match (&*row[Field::Flags], &*row[Field::Name]) {
        ("dnssec-query" | "dnssec-retry", _) => Err(Skip::OwnLookup.into()),
        (_, "<name unprintable>") => Err(Skip::Malformed.into()),
        _ => Ok(()),
    }
}

/// Earlier versions write the question as `A (example.com.)`.
fn blocky(row: &mut Row) -> Result<(), Unused> {
    if let Some((qtype, name)) = row[Field::Flags]
        .strip_suffix(')')
        .and_then(|text| text.split_once(" ("))
    {
        (row[Field::Type], row[Field::Name]) = (qtype.to_owned().into(), name.to_owned().into());
    }
    Ok(())
}

fn coredns(row: &mut Row) -> Result<(), Unused> {
    row.edns = with_do(row[Field::Flags] == "true");
    Ok(())
}

/// A name is written as `(7)example(3)com(0)`.
fn windows(row: &mut Row) -> Result<(), Unused> {
    if !row[Field::IsResponse].is_empty() {
        return Err(Ignore::Reply.into());
    }
    if row[Field::Flags] == "Snd" {
        return Err(Skip::OwnLookup.into());
    }
    let (mut name, mut rest) = (String::new(), &*row[Field::Name]);
    while rest != "(0)" {
        let (length, after) = (rest.strip_prefix('(').and_then(|rest| rest.split_once(')')))
            .ok_or(Skip::Malformed)?;
        let label;
        (label, rest) = (length
            .parse()
            .ok()
            .and_then(|length| after.split_at_checked(length)))
        .ok_or(Skip::Malformed)?;
        name += &(label.replace('\\', "\\\\").replace('.', "\\.") + ".");
    }
    row[Field::Name] = if name.is_empty() {
        ".".into()
    } else {
        name.into()
    };
    Ok(())
}

/// Its escapes are octal, and would be read as other bytes.
fn route_53(row: &mut Row) -> Result<(), Unused> {
    (!row[Field::Name].contains('\\'))
        .then_some(())
        .ok_or(Skip::Malformed.into())
}

/// An alert repeats the query that it is about.
fn suricata(row: &mut Row) -> Result<(), Unused> {
    match cells::flag(&row[Field::IsResponse]) {
        _ if row[Field::Flags] != "dns" => Err(Ignore::OtherEntry.into()),
        Some(true) => Err(Ignore::Reply.into()),
        _ => Ok(()),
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
