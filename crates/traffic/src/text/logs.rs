//! The query logs that are known, each with its grammar.
//!
//! They are BIND's `queries` category, Unbound's `log-queries` and `log-replies`, dnsmasq's
//! `log-queries`, the Recursor's structured log with `quiet` off, CoreDNS's `log` plugin in its
//! common format, Windows' debug log, and the others' default query logs. Only BIND's and CoreDNS's
//! give the DO bit. Where a file gives no EDNS size, it is 1,232.

use super::row::{Field, Row};
use super::syntax::{Adjust, Log, Message, Syntax, log, pattern, wire_log};
use super::{cells, headings};
use crate::spool::Edns;
use crate::summary::{Ignore, Skip, Unused};
use crate::traffic::PLAIN_EDNS;

pub const MALFORMED: Unused = Unused::Skipped(Skip::Malformed);

/// The log whose grammar this line has.
pub fn log_of(message: &Message, port: u16) -> Option<&'static Log> {
    (LOGS.iter()).find(|log| {
        log.entry(message, port)
            .is_some_and(|entry| entry.err() != Some(MALFORMED))
    })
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
