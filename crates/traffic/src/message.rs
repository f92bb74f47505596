//! What a query asks, and what a reply says about it.

use std::hash::{BuildHasher, Hash, Hasher};

use domain::base::iana::{Class, Opcode, OptRcode, Rtype};
use domain::base::name::ParsedName;
use domain::base::rdata::ComposeRecordData;
use domain::base::{Message, ParsedRecord};
use domain::rdata::AllRecordData;
use foldhash::fast::FixedState;

use crate::answers::{Data, MAX_CHAIN, Rrset};
use crate::name::{self, Name};
use crate::spool::{Edns, fingerprint};
use crate::summary::Skip;

/// Types without a text form here, whose data can be served as it came.
const OPAQUE: [Rtype; 7] = [
    Rtype::TXT,
    Rtype::HTTPS,
    Rtype::SVCB,
    Rtype::CAA,
    Rtype::NAPTR,
    Rtype::SSHFP,
    Rtype::TLSA,
];

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Question {
    pub name: Name,
    pub qtype: Rtype,
}

pub struct Query {
    pub question: Question,
    pub edns: Option<Edns>,
    pub rd: bool,
    pub cd: bool,
}

pub struct Reply {
    pub question: Question,
    pub truncated: bool,
    /// Absent if the reply does not settle the question.
    pub rcode: Option<OptRcode>,
    /// Present if its answer section may say where the data is.
    pub outline: Option<Outline>,
}

/// Enough of an answer section to tell that it adds nothing to an earlier one. Most replies repeat
/// an earlier one, and this costs far less than reading their records.
#[derive(Clone, Copy, Default)]
pub struct Outline {
    /// Of its bytes but for TTLs and addresses. 0 if it has too many TTLs.
    fingerprint: u32,
    /// Of each run of records with one TTL.
    ttls: [u32; 5],
}

impl Outline {
    fn of(message: &Message<&[u8]>) -> Option<Self> {
        let (mut section, mut hasher) =
            (message.answer().ok()?, FixedState::default().build_hasher());
        let (mut ttls, mut runs, mut latest) = ([0; 5], 0, None);
        while let (start, Some(record)) = (section.pos(), section.next()) {
            let record = record.ok()?;
            let bytes = &message.as_slice()[start..section.pos()];
            let (head, data) = bytes.split_at(bytes.len() - usize::from(record.rdlen()));
            let ttl = ttl(&record);
            runs += usize::from(latest.replace(ttl) != Some(ttl));
            if let Some(kept) = ttls.get_mut(runs - 1) {
                *kept = ttl;
            }
            // The TTL and the data's length end the head.
            hasher.write(&head[..head.len() - 6]);
            (runs as u16, record.rdlen()).hash(&mut hasher);
            if !matches!(record.rtype(), Rtype::A | Rtype::AAAA) {
                hasher.write(data);
            }
        }
        let fingerprint = if runs > ttls.len() {
            0
        } else {
            fingerprint(hasher.finish())
        };
        Some(Self { fingerprint, ttls })
    }

    /// For two replies to one question.
    pub fn adds_nothing_to(&self, earlier: &Self) -> bool {
        self.fingerprint != 0
            && self.fingerprint == earlier.fingerprint
            && (self.ttls.iter().zip(earlier.ttls)).all(|(&ttl, highest)| ttl <= highest)
    }
}

/// RFC 2181, section 8.
fn ttl(record: &ParsedRecord<&[u8]>) -> u32 {
    Some(record.ttl().as_secs())
        .filter(|&ttl| ttl <= i32::MAX as u32)
        .unwrap_or(0)
}

pub fn is_reply(data: &[u8]) -> bool {
    data.len() >= 12 && data[2] >= 0x80
}

/// Transfers, key exchanges and ANY, which Knot Resolver refuses whatever the zones hold.
pub fn is_meta(qtype: Rtype) -> bool {
    matches!(qtype.to_int(), 0 | 41 | 128..=255)
}

fn question(message: &Message<&[u8]>) -> Result<Question, Skip> {
    if message.header().opcode() != Opcode::QUERY {
        return Err(Skip::OtherOpcode);
    }
    if message.header_counts().qdcount() == 0 {
        return Err(Skip::NoQuestion);
    }
    let question = message.sole_question().or(Err(Skip::Malformed))?;
    if question.qclass() != Class::IN {
        return Err(Skip::OtherClass);
    }
    if is_meta(question.qtype()) {
        return Err(Skip::MetaType);
    }
    Ok(Question {
        name: name::canonical(question.qname()),
        qtype: question.qtype(),
    })
}

pub fn query(data: &[u8]) -> Result<Query, Skip> {
    let message = Message::from_octets(data).or(Err(Skip::Malformed))?;
    let question = question(&message)?;
    let mut edns = None;
    for record in message.additional().or(Err(Skip::Malformed))? {
        let record = record.or(Err(Skip::Malformed))?;
        if record.rtype() == Rtype::OPT {
            edns = Some(Edns {
                size: record.class().to_int(),
                dnssec_ok: record.ttl().as_secs() & 0x8000 != 0,
            });
        }
    }
    Ok(Query {
        question,
        edns,
        rd: message.header().rd(),
        cd: message.header().cd(),
    })
}

pub fn reply(data: &[u8]) -> Option<Reply> {
    let message = Message::from_octets(data).ok()?;
    let mut reply = Reply {
        question: question(&message).ok()?,
        truncated: message.header().tc(),
        rcode: None,
        outline: None,
    };
    if reply.truncated || is_referral(&message)? {
        return Some(reply);
    }
    let rcode = message.opt_rcode();
    reply.rcode = Some(rcode);
    if matches!(rcode, OptRcode::NOERROR | OptRcode::NXDOMAIN) {
        reply.outline = Some(Outline::of(&message)?);
    }
    Some(reply)
}

fn is_referral(message: &Message<&[u8]>) -> Option<bool> {
    if !message.no_error() || message.header_counts().ancount() > 0 || message.header().aa() {
        return Some(false);
    }
    let (mut has_ns, mut has_soa) = (false, false);
    for record in message.authority().ok()? {
        let rtype = record.ok()?.rtype();
        has_ns |= rtype == Rtype::NS;
        has_soa |= rtype == Rtype::SOA;
    }
    Some(has_ns && !has_soa)
}

/// The CNAMEs from the question's name, and then the data.
pub fn chain(reply: &[u8], question: &Question) -> Option<Vec<(Name, Rrset)>> {
    let message = Message::from_octets(reply).ok()?;
    let mut rrsets: Vec<(Name, Rrset)> = Vec::new();
    for record in message.answer().ok()? {
        let record = record.ok()?;
        let (rtype, ttl) = (record.rtype(), ttl(&record));
        let is_asked = [Rtype::CNAME, question.qtype].contains(&rtype);
        let Some(data) = is_asked.then(|| data(&record)).flatten() else {
            continue;
        };
        let owner = name::canonical(&record.owner());
        match (rrsets.iter_mut().rev()).find(|(name, rrset)| rrset.rtype == rtype && *name == owner)
        {
            Some(_) if rtype == Rtype::CNAME => {}
            Some((_, rrset)) => rrset.data.push(data),
            None => {
                let data = vec![data];
                rrsets.push((owner, Rrset { rtype, ttl, data }));
            }
        }
    }
    let mut chain: Vec<(Name, Rrset)> = Vec::new();
    while chain.len() < MAX_CHAIN
        && let at =
            (chain.iter().rev().find_map(|(_, rrset)| rrset.alias())).unwrap_or(&question.name)
        && let Some(index) = (rrsets.iter()).position(|(name, _)| name == at)
    {
        let (owner, mut rrset) = rrsets.remove(index);
        rrset.data.sort();
        rrset.data.dedup();
        chain.push((owner, rrset));
    }
    Some(chain)
}

fn data(record: &ParsedRecord<&[u8]>) -> Option<Data> {
    use AllRecordData as Any;
    let target = |numbers: &[u16], name| Data::Target(numbers.into(), name::canonical(name));
    let parsed = record.to_any_record::<Any<_, ParsedName<_>>>().ok()?;
    Some(match parsed.data() {
        _ if record.class() != Class::IN || record.rdlen() == 0 => return None,
        Any::A(a) => Data::Address(a.addr().into()),
        Any::Aaaa(aaaa) => Data::Address(aaaa.addr().into()),
        Any::Cname(cname) => target(&[], cname.cname()),
        Any::Ns(ns) => target(&[], ns.nsdname()),
        Any::Ptr(ptr) => target(&[], ptr.ptrdname()),
        Any::Mx(mx) => target(&[mx.preference()], mx.exchange()),
        Any::Srv(srv) => target(&[srv.priority(), srv.weight(), srv.port()], srv.target()),
        other if OPAQUE.contains(&record.rtype()) => {
            let mut bytes = Vec::new();
            let Ok(()) = other.compose_canonical_rdata(&mut bytes);
            Data::Opaque(bytes)
        }
        _ => return None,
    })
}
