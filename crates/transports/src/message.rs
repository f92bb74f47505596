//! The layout of a DNS message.
//!
//! DNS libraries decode and re-encode, which changes compression and letter case. Transports must
//! hand on the server's own bytes, so this module only finds where each part lies.

pub const HEADER: usize = 12;
/// The longest DNS message.
pub const MAX_MESSAGE: usize = 65_535;
/// What a client without EDNS accepts over UDP.
pub const CLASSIC_UDP_SIZE: usize = 512;
pub const MAX_NAME: usize = 255;
pub const MAX_LABEL: usize = 63;
/// A record with the root as its owner and no data.
pub const EMPTY_RECORD: usize = 11;
/// An EDNS option's code and length.
pub const OPTION_HEADER: usize = 4;
/// In OPT's TTL.
pub const DNSSEC_OK: u32 = 0x8000;
/// The top bits of a compression pointer.
pub const POINTER: u16 = 0xc000;

pub mod flag {
    pub const QR: u16 = 0x8000;
    pub const OPCODE: u16 = 0x7800;
    pub const AA: u16 = 0x0400;
    pub const TC: u16 = 0x0200;
    pub const RD: u16 = 0x0100;
    pub const CD: u16 = 0x0010;
    pub const RCODE: u16 = 0x000f;
}

pub mod rcode {
    pub const FORMERR: u16 = 1;
    pub const SERVFAIL: u16 = 2;
    pub const NOTIMP: u16 = 4;
    pub const REFUSED: u16 = 5;
    /// Its upper bits are in OPT.
    pub const BADCOOKIE: u16 = 23;
}

pub mod option {
    pub const COOKIE: u16 = 10;
    pub const PADDING: u16 = 12;
    /// From the range for experiments, as in Verisign's examples.
    pub const SIGTAG: u16 = 65_050;
}

pub mod rtype {
    pub const NS: u16 = 2;
    pub const OPT: u16 = 41;
    pub const DS: u16 = 43;
    pub const RRSIG: u16 = 46;
    pub const DNSKEY: u16 = 48;
    pub const TSIG: u16 = 250;
    pub const IXFR: u16 = 251;
    pub const AXFR: u16 = 252;
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Section {
    Answer,
    Authority,
    Additional,
}

impl Section {
    pub const ALL: [Self; 3] = [Self::Answer, Self::Authority, Self::Additional];

    fn count_offset(self) -> usize {
        6 + 2 * self as usize
    }
}

/// One record. `start`, `rdata` and `end` are offsets into its message.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Record {
    pub section: Section,
    pub start: usize,
    pub rdata: usize,
    pub end: usize,
    pub rtype: u16,
    pub class: u16,
    pub ttl: u32,
}

impl Record {
    pub fn parse(bytes: &[u8], start: usize, section: Section) -> Option<Self> {
        let fixed = name_end(bytes, start)?;
        let rdata = fixed + 10;
        let end = rdata + usize::from(read_u16(bytes, fixed + 8)?);
        (end <= bytes.len()).then_some(Self {
            section,
            start,
            rdata,
            end,
            rtype: read_u16(bytes, fixed)?,
            class: read_u16(bytes, fixed + 2)?,
            ttl: u32::from_be_bytes(*bytes[fixed + 4..].first_chunk()?),
        })
    }

    pub fn has_root_owner(&self) -> bool {
        self.rdata - self.start == EMPTY_RECORD
    }
}

/// A message with at most one question, at most one OPT record and no trailing bytes.
#[derive(Clone, Debug)]
pub struct Message<'a> {
    pub bytes: &'a [u8],
    /// Name, type and class; empty if the message has no question.
    pub question: &'a [u8],
    pub records: Vec<Record>,
}

impl<'a> Message<'a> {
    pub fn parse(bytes: &'a [u8]) -> Option<Self> {
        if !(HEADER..=MAX_MESSAGE).contains(&bytes.len()) {
            return None;
        }
        let mut at = match read_u16(bytes, 4)? {
            0 => HEADER,
            1 => match labels_end(bytes, HEADER)? {
                root if bytes[root] == 0 => root + 5,
                _ => return None,
            },
            _ => return None,
        };
        let question = bytes.get(HEADER..at)?;
        let mut records = Vec::new();
        let mut seen_opt = false;
        for section in Section::ALL {
            for _ in 0..read_u16(bytes, section.count_offset())? {
                let record = Record::parse(bytes, at, section)?;
                if record.rtype == rtype::OPT {
                    if seen_opt || section != Section::Additional || !record.has_root_owner() {
                        return None;
                    }
                    seen_opt = true;
                }
                at = record.end;
                records.push(record);
            }
        }
        (at == bytes.len()).then_some(Self {
            bytes,
            question,
            records,
        })
    }

    pub fn id(&self) -> u16 {
        u16::from_be_bytes([self.bytes[0], self.bytes[1]])
    }

    pub fn flags(&self) -> u16 {
        u16::from_be_bytes([self.bytes[2], self.bytes[3]])
    }

    pub fn has(&self, flag: u16) -> bool {
        self.flags() & flag != 0
    }

    pub fn rcode(&self) -> u16 {
        self.flags() & flag::RCODE
    }

    /// The RCODE with the upper bits that OPT holds.
    pub fn extended_rcode(&self) -> u16 {
        self.opt().map_or(0, |opt| (opt.ttl >> 24) as u16) << 4 | self.rcode()
    }

    pub fn qname(&self) -> &'a [u8] {
        &self.question[..self.question.len().saturating_sub(4)]
    }

    pub fn qtype(&self) -> Option<u16> {
        read_u16(self.question, self.qname().len())
    }

    /// The names that the question's is at or under, in lower case, from its own to the root.
    pub fn enclosing(&self) -> impl Iterator<Item = Vec<u8>> + Clone + use<'a> {
        let parent = |name: &&'a [u8]| name.get(1 + usize::from(*name.first()?)..);
        std::iter::successors(Some(self.qname()), parent)
            .filter(|name| !name.is_empty())
            .map(<[u8]>::to_ascii_lowercase)
    }

    /// The record's owner in lower case, if the question's name is at or under it. A server that
    /// was asked about that name has no say about any other.
    pub fn enclosing_owner(&self, record: &Record) -> Option<Vec<u8>> {
        let mut owner = Vec::new();
        walk_name(self.bytes, record.start, |labels| owner.extend(labels))?;
        owner.push(0);
        self.enclosing()
            .find(|name| name.eq_ignore_ascii_case(&owner))
    }

    pub fn wire(&self, record: &Record) -> &'a [u8] {
        &self.bytes[record.start..record.end]
    }

    pub fn rdata(&self, record: &Record) -> &'a [u8] {
        &self.bytes[record.rdata..record.end]
    }

    pub fn opt(&self) -> Option<&Record> {
        self.records
            .iter()
            .rfind(|record| record.rtype == rtype::OPT)
    }

    /// OPT and the records before it. Its options can change only if it is last: then no other
    /// record moves, and no TSIG covers it.
    pub fn split_opt(&self) -> Option<(&Record, &[Record])> {
        self.records
            .split_last()
            .filter(|(last, _)| last.rtype == rtype::OPT)
    }

    /// The data of the first EDNS option with this code, if OPT is the last record.
    pub fn option(&self, code: u16) -> Option<&'a [u8]> {
        options(self.rdata(self.split_opt()?.0)).find_map(|option| option_data(option, code))
    }

    /// The message with `data` as its first option and no other of that code; `None` unless OPT is
    /// the last record.
    pub fn with_option(&self, code: u16, data: Option<&[u8]>) -> Option<Vec<u8>> {
        let (opt, _) = self.split_opt()?;
        let mut bytes = self.bytes[..opt.rdata].to_vec();
        if let Some(data) = data {
            bytes.extend(code.to_be_bytes());
            bytes.extend((data.len() as u16).to_be_bytes());
            bytes.extend(data);
        }
        options(self.rdata(opt))
            .filter(|option| option_data(option, code).is_none())
            .for_each(|option| bytes.extend(option));
        let length = (bytes.len() - opt.rdata).try_into().ok()?;
        write_u16(&mut bytes, opt.rdata - 2, length);
        Some(bytes)
    }

    /// The UDP payload size that the sender advertises.
    pub fn udp_size(&self) -> Option<usize> {
        self.opt().map(|opt| opt.class.into())
    }

    pub fn wants_signatures(&self) -> bool {
        self.opt().is_some_and(|opt| opt.ttl & DNSSEC_OK != 0)
    }

    /// Whether OPT is the only record, as in a resolver's ordinary query.
    pub fn has_only_opt(&self) -> bool {
        self.records.len() == 1 && self.opt().is_some()
    }

    /// Whether this responds to `query`. An error may leave the question out.
    pub fn answers(&self, query: &Message) -> bool {
        let asked = if self.question.is_empty() {
            self.rcode() != 0
        } else {
            same_question(self.question, query.question)
        };
        self.has(flag::QR) && self.id() == query.id() && asked
    }
}

/// Each EDNS option with its header. A malformed tail comes as the last one, so no byte is lost.
pub fn options(mut rdata: &[u8]) -> impl Iterator<Item = &[u8]> {
    std::iter::from_fn(move || {
        let length =
            read_u16(rdata, 2).map_or(usize::MAX, |length| OPTION_HEADER + usize::from(length));
        rdata
            .split_off(..length.min(rdata.len()))
            .filter(|option| !option.is_empty())
    })
}

/// The data of `option`, if it has this code.
pub fn option_data(option: &[u8], code: u16) -> Option<&[u8]> {
    option
        .get(OPTION_HEADER..)
        .filter(|_| read_u16(option, 0) == Some(code))
}

/// Compares names without regard to case, and type and class exactly.
pub fn same_question(one: &[u8], other: &[u8]) -> bool {
    one.eq_ignore_ascii_case(other) && one.last_chunk::<4>() == other.last_chunk::<4>()
}

pub fn read_u16(bytes: &[u8], at: usize) -> Option<u16> {
    Some(u16::from_be_bytes(*bytes.get(at..)?.first_chunk()?))
}

pub fn write_u16(bytes: &mut [u8], at: usize, value: u16) {
    bytes[at..at + 2].copy_from_slice(&value.to_be_bytes());
}

/// The offset of the root label or compression pointer that ends the name at `start`.
pub fn labels_end(bytes: &[u8], start: usize) -> Option<usize> {
    let mut at = start;
    while at - start < MAX_NAME {
        match usize::from(*bytes.get(at)?) {
            0 | 0xc0.. => return Some(at),
            length @ ..=MAX_LABEL => at += 1 + length,
            _ => return None,
        }
    }
    None
}

/// The offset just past the name at `start`.
pub fn name_end(bytes: &[u8], start: usize) -> Option<usize> {
    let last = labels_end(bytes, start)?;
    let end = last + if bytes[last] == 0 { 1 } else { 2 };
    (end <= bytes.len()).then_some(end)
}

/// Gives each run of labels in the name at `start`. `None` unless its pointers all lead backwards,
/// and it is within the limit once expanded.
pub fn walk_name(bytes: &[u8], mut start: usize, mut labels: impl FnMut(&[u8])) -> Option<()> {
    let mut length = 1;
    while length <= MAX_NAME {
        let last = labels_end(bytes, start)?;
        length += last - start;
        labels(&bytes[start..last]);
        if bytes[last] == 0 {
            break;
        }
        start = Some(usize::from(read_u16(bytes, last)? & !POINTER)).filter(|&to| to < start)?;
    }
    (length <= MAX_NAME).then_some(())
}

/// Builds a message. Records must be pushed in the order of their sections.
pub struct Builder(Vec<u8>);

impl Builder {
    pub fn new(id: u16, flags: u16, question: &[u8]) -> Self {
        let mut bytes = vec![0; HEADER];
        write_u16(&mut bytes, 0, id);
        write_u16(&mut bytes, 2, flags);
        write_u16(&mut bytes, 4, u16::from(!question.is_empty()));
        bytes.extend_from_slice(question);
        Self(bytes)
    }

    /// Starts with the ID, flags and question of `message`.
    pub fn like(message: &Message) -> Self {
        Self::new(message.id(), message.flags(), message.question)
    }

    /// Adds a record that is already in wire form.
    pub fn push(&mut self, section: Section, record: &[u8]) {
        let at = section.count_offset();
        let count = u16::from_be_bytes([self.0[at], self.0[at + 1]]);
        write_u16(&mut self.0, at, count + 1);
        self.0.extend_from_slice(record);
    }

    /// Adds a record whose owner is the root and whose data is the parts of `rdata`, joined.
    pub fn push_root(
        &mut self,
        section: Section,
        rtype: u16,
        class: u16,
        ttl: u32,
        rdata: &[&[u8]],
    ) {
        let length: usize = rdata.iter().map(|part| part.len()).sum();
        self.push(section, &[0]);
        self.0.extend(rtype.to_be_bytes());
        self.0.extend(class.to_be_bytes());
        self.0.extend(ttl.to_be_bytes());
        self.0.extend((length as u16).to_be_bytes());
        rdata.iter().for_each(|part| self.0.extend_from_slice(part));
    }

    /// Adds the OPT record of `message`, if it has one, with `options` in place of its own.
    pub fn push_opt(&mut self, message: &Message, options: &[&[u8]]) {
        if let Some(opt) = message.opt() {
            self.push_root(Section::Additional, rtype::OPT, opt.class, opt.ttl, options);
        }
    }

    pub fn size(&self) -> usize {
        self.0.len()
    }

    pub fn finish(self) -> Vec<u8> {
        self.0
    }
}
