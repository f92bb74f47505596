//! The tables that are known, and what their headings mean.

use super::cells;
use super::row::{Field, Row};
use crate::summary::{Ignore, Skip, Unused};

pub struct Table {
    pub name: &'static str,
    /// Its rows are all that crossed a wire, and not what one server was asked.
    pub is_wire: bool,
    /// In lower case, without spaces or punctuation, the most telling first.
    pub headings: &'static [(Field, &'static [&'static str])],
    pub adjust: fn(&mut Row) -> Result<(), Unused>,
}

/// Any other table, with or without a header.
pub static PLAIN: Table = Table {
    name: "table",
    is_wire: false,
    headings: &[
        (
            Field::Name,
            &[
                "qname",
                "queryname",
                "questionname",
                "rrname",
                "query",
                "question",
                "dnsquestionname",
                "fqdn",
                "domain",
                "domainname",
                "domains",
                "hostname",
                "host",
                "name",
                "origin",
                "url",
                "site",
                "website",
            ],
        ),
        (
            Field::Type,
            &[
                "qtype",
                "querytype",
                "questiontype",
                "dnsquestiontype",
                "rrtype",
                "recordtype",
                "type",
            ],
        ),
        (Field::Class, &["qclass", "queryclass"]),
        (
            Field::Time,
            &[
                "timestamp",
                "ts",
                "datetime",
                "querytime",
                "requestts",
                "epoch",
                "time",
            ],
        ),
        (
            Field::Client,
            &[
                "clientip",
                "clientaddress",
                "clientaddr",
                "client",
                "srcip",
                "sourceip",
                "srcaddr",
                "queryip",
                "sourceaddress",
                "src",
                "remote",
            ],
        ),
        (Field::IsResponse, &["qr", "isresponse"]),
        (Field::Rcode, &["rcode", "responsecode"]),
        (
            Field::Count,
            &[
                "count",
                "queries",
                "querycount",
                "hits",
                "requests",
                "frequency",
                "weight",
            ],
        ),
    ],
    adjust: |row| {
        row.is_typed = true;
        if let Some((party, is_response)) = dnstap_kind(&row[Field::IsResponse]) {
            if !is_response && matches!(party, "RESOLVER" | "FORWARDER") {
                return Err(Skip::OwnLookup.into());
            }
            row[Field::IsResponse] = if is_response { "1" } else { "0" }.into();
        }
        Ok(())
    },
};

pub static TSHARK: Table = Table {
    name: "tshark fields",
    is_wire: true,
    headings: &[
        (Field::Name, &["dnsqryname"]),
        (Field::Type, &["dnsqrytype"]),
        (Field::Class, &["dnsqryclass"]),
        (
            Field::Time,
            &[
                "frametimeepoch",
                "frametimeutc",
                "frametime",
                "frametimerelative",
                "wscoltime",
            ],
        ),
        (
            Field::Client,
            &[
                "ipsrc",
                "ipv6src",
                "ipsrchost",
                "ipv6srchost",
                "wscoldefsrc",
                "wscolsource",
            ],
        ),
        (
            Field::Server,
            &[
                "ipdst",
                "ipv6dst",
                "ipdsthost",
                "ipv6dsthost",
                "wscoldefdst",
                "wscoldestination",
            ],
        ),
        (Field::ClientPort, &["udpsrcport", "tcpsrcport"]),
        (Field::ServerPort, &["udpdstport", "tcpdstport"]),
        (Field::Id, &["dnsid"]),
        (Field::Opcode, &["dnsflagsopcode"]),
        (Field::IsResponse, &["dnsflagsresponse"]),
        (Field::IsRecursive, &["dnsflagsrecdesired"]),
        (Field::Rcode, &["dnsflagsrcode"]),
        (
            Field::Answer,
            &[
                "dnsa",
                "dnsaaaa",
                "dnscname",
                "dnsresponseto",
                "dnstime",
                "dnsflagsrcode",
            ],
        ),
        (Field::Flags, &["dnsflags"]),
    ],
    adjust: tshark,
};

pub static ZEEK: Table = Table {
    name: "Zeek dns.log",
    is_wire: true,
    headings: &[
        (Field::Name, &["query"]),
        (Field::Type, &["qtype", "qtypename"]),
        (Field::Class, &["qclass"]),
        (Field::Time, &["ts"]),
        (Field::Client, &["idorigh"]),
        (Field::ClientPort, &["idorigp"]),
        (Field::Server, &["idresph"]),
        (Field::ServerPort, &["idrespp"]),
        (Field::Protocol, &["proto"]),
        (Field::Id, &["transid"]),
        (Field::Opcode, &["opcode"]),
        (Field::IsRecursive, &["rd"]),
        (Field::Rcode, &["rcode", "rcodename"]),
    ],
    adjust: |row| {
        for (field, _) in ZEEK.headings {
            if row[*field] == "-" {
                row[*field] = "".into();
            }
        }
        match &*row[Field::Name] {
            "" => Err(Skip::NoQuestion.into()),
            "(empty)" => {
                row[Field::Name] = ".".into();
                zeek(row)
            }
            _ => zeek(row),
        }
    },
};

pub static PIHOLE: Table = Table {
    name: "Pi-hole database export",
    is_wire: false,
    headings: &[
        (Field::Name, &["domain"]),
        (Field::Type, &["type"]),
        (Field::Time, &["timestamp"]),
        (Field::Client, &["client"]),
    ],
    adjust: pihole,
};

/// In a log these may as well head the client's name.
pub const HOST_HEADINGS: [&str; 3] = ["hostname", "host", "name"];

/// These head what was asked, and never a list of domains.
pub const QUERY_HEADINGS: [&str; 5] = ["qname", "queryname", "questionname", "query", "question"];

/// What `zeek-cut` and `SELECT * FROM queries` give, with no header.
pub const ZEEK_COLUMNS: [&str; 19] = [
    "ts",
    "uid",
    "idorigh",
    "idorigp",
    "idresph",
    "idrespp",
    "proto",
    "transid",
    "rtt",
    "query",
    "qclass",
    "qclassname",
    "qtype",
    "qtypename",
    "rcode",
    "rcodename",
    "aa",
    "tc",
    "rd",
];
pub const PIHOLE_COLUMNS: [&str; 14] = [
    "id",
    "timestamp",
    "type",
    "status",
    "domain",
    "client",
    "forward",
    "additionalinfo",
    "replytype",
    "replytime",
    "dnssec",
    "regexid",
    "listid",
    "ede",
];
/// From 1. Any other type is its own number plus 100.
const PIHOLE_TYPES: [&str; 16] = [
    "A", "AAAA", "ANY", "SRV", "SOA", "PTR", "TXT", "NAPTR", "MX", "DS", "RRSIG", "DNSKEY", "NS",
    "", "SVCB", "HTTPS",
];

pub fn fold(heading: &str) -> String {
    (heading.chars().filter(char::is_ascii_alphanumeric))
        .collect::<String>()
        .to_ascii_lowercase()
}

/// What people call the result of `COUNT(*)`. `heading` is folded.
pub fn is_of_counts(heading: &str) -> bool {
    let words = ["cnt", "queries", "lookups", "requests", "hits", "freq"];
    words.iter().any(|word| heading.contains(word))
        || matches!(
            heading,
            "n" | "c" | "num" | "total" | "sum" | "occurrences" | "volume"
        )
        || (heading.starts_with("count") && !heading.starts_with("countr"))
        || ["totalcount", "hitcount", "requestcount", "lookupcount"].contains(&heading)
}

/// Such as `qtype_id` or `dns_query_type`. `heading` is folded.
pub fn is_of_types(heading: &str) -> bool {
    let words = ["qtype", "qrytype", "querytype", "rrtype", "recordtype"];
    words.iter().any(|word| heading.contains(word)) || matches!(heading, "rr" | "qt" | "rtype")
}

/// Tables made from dnstap have its kinds of message, such as `CLIENT_QUERY`: whose it is, and
/// whether it is a response.
pub fn dnstap_kind(cell: &str) -> Option<(&str, bool)> {
    let (party, kind) = cell.split_once('_')?;
    let parties = ["CLIENT", "AUTH", "STUB", "TOOL", "RESOLVER", "FORWARDER"];
    (parties.contains(&party) && matches!(kind, "QUERY" | "RESPONSE"))
        .then_some((party, kind == "RESPONSE"))
}

/// `header` is folded.
pub fn table_of(header: &[String]) -> Option<&'static Table> {
    let has = |heading: &str| header.iter().any(|cell| cell == heading);
    let of_pihole = header
        .iter()
        .filter(|cell| PIHOLE_COLUMNS.contains(&cell.as_str()))
        .count();
    let table = if has("dnsqryname") {
        &TSHARK
    } else if has("idorigh") || has("qtypename") {
        &ZEEK
    } else if has("domain") && has("type") && has("timestamp") && has("status") && of_pihole >= 5 {
        &PIHOLE
    } else {
        &PLAIN
    };
    table.headings[0]
        .1
        .iter()
        .any(|heading| has(heading))
        .then_some(table)
}

/// Whether these type numbers would be other types in Pi-hole's database.
pub fn may_be_piholes(types: &[u16]) -> bool {
    types.iter().all(|number| matches!(number, 1..=16 | 100..))
        && types.iter().any(|&number| number != 1)
}

/// Whether they are types that nobody asks for, unless they are Pi-hole's: MD, MF, MB, MG, MR.
pub fn are_piholes(types: &[u16]) -> bool {
    may_be_piholes(types) && types.iter().any(|number| matches!(number, 3 | 4 | 7..=9))
}

fn pihole(row: &mut Row) -> Result<(), Unused> {
    // Without the view `queries`, names are numbers in another table.
    if cells::rank(&row[Field::Name]).is_some() {
        return Err(Skip::Malformed.into());
    }
    // Its own look-ups for DNSSEC come from no address, and `hidden` is a privacy level's.
    match (&*row[Field::Client], &*row[Field::Name]) {
        ("::", _) => return Err(Skip::OwnLookup.into()),
        (_, "hidden") => return Err(Skip::NoQuestion.into()),
        _ => {}
    }
    row[Field::Type] = match cells::rank(&row[Field::Type]) {
        Some(14) => return Err(Skip::UnknownType.into()),
        Some(number @ 1..=16) => PIHOLE_TYPES[number as usize - 1].into(),
        Some(number @ 100..) => (number - 100).to_string().into(),
        Some(_) => return Err(Skip::Malformed.into()),
        None => return Ok(()),
    };
    Ok(())
}

/// One row holds a query and its reply. Of a reply alone, Zeek does not log the type.
pub fn zeek(row: &mut Row) -> Result<(), Unused> {
    if row[Field::Type].is_empty() && !row[Field::Rcode].is_empty() {
        return Err(Ignore::Reply.into());
    }
    row[Field::IsResponse] = "0".into();
    Ok(())
}

fn tshark(row: &mut Row) -> Result<(), Unused> {
    // An ICMP error has its own addresses, and then those of the query that it quotes.
    let outer = |field| row[field].split_once(',').map(|(outer, _)| outer);
    let is_quoted =
        outer(Field::Server).is_some_and(|to| row[Field::Client].ends_with(&format!(",{to}")));
    match &*row[Field::Name] {
        "" => return Err(Ignore::OtherEntry.into()),
        _ if is_quoted => return Err(Ignore::OtherProtocol.into()),
        "<Root>" => row[Field::Name] = ".".into(),
        name if name.contains(',') => return Err(Skip::Malformed.into()),
        _ => {}
    }
    for port in [Field::ClientPort, Field::ServerPort] {
        if let Some((_, inner)) = row[port].rsplit_once(',') {
            row[port] = inner.to_owned().into();
        }
    }
    if row[Field::IsResponse].is_empty() && !row[Field::Answer].is_empty() {
        row[Field::IsResponse] = "1".into();
    }
    if let Some(flags) = cells::number(&row[Field::Flags]) {
        row[Field::IsResponse] = (flags >> 15).to_string().into();
        row[Field::Opcode] = (flags >> 11 & 0xf).to_string().into();
        row[Field::IsRecursive] = (flags >> 8 & 1).to_string().into();
    }
    Ok(())
}
