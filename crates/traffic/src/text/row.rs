//! The fields that a format's grammar finds in a line, and what they mean.

use std::borrow::Cow;
use std::net::{IpAddr, Ipv6Addr};
use std::ops::{Index, IndexMut};

use domain::base::iana::{Class, OptRcode, Rcode, Rtype};

use super::cells;
use super::clock::Stamp;
use crate::intake::Sighting;
use crate::message::{self, Question};
use crate::name::{self, Name};
use crate::spool::{Edns, Marks, fingerprint};
use crate::summary::{Ignore, Skip, Unused};
use crate::traffic::PLAIN_EDNS;

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Field {
    Name,
    Type,
    Class,
    /// Only where the time is in a column of its own.
    Date,
    Time,
    Client,
    ClientPort,
    Server,
    ServerPort,
    Protocol,
    Id,
    Opcode,
    IsResponse,
    IsRecursive,
    Rcode,
    /// Anything that only a response has.
    Answer,
    /// In a form of the format's own.
    Flags,
    Rank,
    Count,
}

const FIELDS: usize = Field::Count as usize + 1;

/// A field that the line lacks is empty.
pub struct Row<'a> {
    fields: [Cow<'a, str>; FIELDS],
    /// From before a message, if it has no `Time`.
    pub stamp: Option<Stamp>,
    pub edns: Option<Edns>,
    /// A person may have typed the name, as a URL or in Unicode; no server wrote it.
    pub is_typed: bool,
}

pub struct Entry {
    pub question: Question,
    pub stamp: Option<Stamp>,
    /// Without its time.
    pub seen: Sighting,
    /// `None` if the format does not say.
    pub is_response: Option<bool>,
    pub rank: Option<u64>,
    pub count: Option<u64>,
    pub has_type: bool,
}

impl Default for Row<'_> {
    fn default() -> Self {
        Self {
            fields: Default::default(),
            stamp: None,
            edns: PLAIN_EDNS,
            is_typed: false,
        }
    }
}

impl<'a> Index<Field> for Row<'a> {
    type Output = Cow<'a, str>;

    fn index(&self, field: Field) -> &Self::Output {
        &self.fields[field as usize]
    }
}

impl IndexMut<Field> for Row<'_> {
    fn index_mut(&mut self, field: Field) -> &mut Self::Output {
        &mut self.fields[field as usize]
    }
}

impl Row<'_> {
    /// A field that is there must be valid.
    fn read<T>(&self, field: Field, parse: impl Fn(&str) -> Option<T>) -> Result<Option<T>, Skip> {
        match &*self[field] {
            "" => Ok(None),
            text => parse(text).map(Some).ok_or(Skip::Malformed),
        }
    }

    fn name(&self, has_type: bool) -> Option<Name> {
        match &*self[Field::Name] {
            "" => None,
            text if !self.is_typed => name::parse_logged(text),
            text if !has_type && cells::is_numeric(text) => None,
            text => cells::name(text, has_type),
        }
    }

    fn question(&self) -> Result<Question, Skip> {
        let qtype = self.read(Field::Type, |text| match text {
            "*" | "ALL" => Some(Rtype::ANY),
            _ => cells::qtype(text).or_else(|| cells::number(text).map(Rtype::from_int)),
        })?;
        let name = self.name(qtype.is_some()).ok_or(Skip::Malformed)?;
        let class = self.read(Field::Class, |text| {
            cells::class(text).or_else(|| cells::number(text).map(Class::from_int))
        })?;
        if !matches!(&*self[Field::Opcode], "" | "0" | "Q") {
            return Err(Skip::OtherOpcode);
        }
        if class.is_some_and(|class| class != Class::IN) {
            return Err(Skip::OtherClass);
        }
        let qtype = qtype.unwrap_or(Rtype::A);
        if message::is_meta(qtype) {
            return Err(Skip::MetaType);
        }
        Ok(Question { name, qtype })
    }

    /// `port` is the servers'. `is_wire` says that the rows are all that crossed a wire.
    pub fn entry(&self, port: u16, is_wire: bool) -> Result<Entry, Unused> {
        let mut is_response = self.read(Field::IsResponse, cells::flag)?;
        let client = self.read(Field::Client, |text| {
            cells::address(text).or(Some(named(text)))
        })?;
        let server = cells::address(&self[Field::Server]);
        let [from, to] =
            [Field::ClientPort, Field::ServerPort].map(|end| cells::number(&self[end]));
        match (from, to) {
            // mDNS and LLMNR.
            _ if server.is_some_and(|server| server.is_multicast()) => {
                return Err(Ignore::OtherPort.into());
            }
            (_, None) => {}
            (_, Some(to)) if to == port => {}
            (Some(from), _) if from != port => return Err(Ignore::OtherPort.into()),
            (None, _) if is_response == Some(false) => return Err(Ignore::OtherPort.into()),
            _ => is_response = Some(true),
        }
        if is_response.is_none() && to.is_none() {
            is_response = from.filter(|_| is_wire).map(|from| from == port);
        }
        let question = self.question().map_err(|reason| match is_response {
            Some(true) if reason != Skip::Malformed => Unused::from(Ignore::Reply),
            _ => reason.into(),
        })?;
        let stamp = match &*self[Field::Date] {
            "" => self.read(Field::Time, Stamp::of_cell)?,
            date => self.read(Field::Time, |time| {
                Stamp::of_cell(&format!("{date} {time}"))
            })?,
        }
        .or(self.stamp);
        let count = cells::rank(&self[Field::Count]);
        if count == Some(0) {
            return Err(Ignore::OtherEntry.into());
        }
        let is_tcp = self[Field::Protocol].eq_ignore_ascii_case("tcp");
        let is_whole_second = stamp.is_some_and(|stamp| stamp.is_whole_second);
        let datagram = (&self[Field::ClientPort], &self[Field::Id]);
        let can_match = is_wire && !is_tcp && stamp.is_some() && !is_whole_second;
        let seen = Sighting {
            micros: 0,
            is_whole_second,
            client,
            sender: client.filter(|_| is_wire),
            server,
            edns: self.edns,
            rcode: rcode(&self[Field::Rcode]),
            marks: Marks {
                fingerprint: match can_match && datagram.0.len() + datagram.1.len() > 0 {
                    true => fingerprint(datagram),
                    false => 0,
                },
                is_tcp,
                is_iterative: cells::flag(&self[Field::IsRecursive]) == Some(false),
                ..Marks::default()
            },
        };
        Ok(Entry {
            question,
            stamp,
            seen,
            is_response,
            rank: cells::rank(&self[Field::Rank]),
            count,
            has_type: !self[Field::Type].is_empty(),
        })
    }
}

pub fn rcode(text: &str) -> Option<OptRcode> {
    (text.to_ascii_uppercase().parse().ok())
        .or_else(|| Rcode::checked_from_int(text.parse().ok()?).map(OptRcode::from))
}

/// Stands for a client that is known by name, in a range that no packet comes from (RFC 6666).
fn named(client: &str) -> IpAddr {
    let [high, low] = [0, 1].map(|half| u128::from(fingerprint((half, client))));
    Ipv6Addr::from_bits(0x100 << 112 | high << 32 | low).into()
}
