//! What a query asks, and what a reply says about it.

use domain::base::iana::{Class, Opcode, OptRcode, Rtype};
use domain::base::name::ParsedName;
use domain::base::rdata::ComposeRecordData;
use domain::base::{Message, ParsedRecord};
use domain::rdata::AllRecordData;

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
    /// The CNAMEs from the question's name, and then the data.
    pub chain: Vec<(Name, Rrset)>,
    pub outline: Outline,
}

/// Enough of a chain to tell that it adds nothing to an earlier one, without looking up its names.
#[derive(Clone, Copy, Default)]
pub struct Outline {
    /// Of its types and its CNAMEs' targets. 0 if it is too long to outline.
    fingerprint: u32,
    ttls: [u32; 3],
}

impl Outline {
    fn of(chain: &[(Name, Rrset)]) -> Self {
        let mut outline = Self::default();
        if chain.len() <= outline.ttls.len() {
            for ((_, rrset), ttl) in chain.iter().zip(&mut outline.ttls) {
                *ttl = rrset.ttl;
                outline.fingerprint =
                    fingerprint((outline.fingerprint, rrset.rtype, rrset.alias()));
            }
        }
        outline
    }

    /// For two replies to one question.
    pub fn adds_nothing_to(&self, earlier: &Self) -> bool {
        self.fingerprint != 0
            && self.fingerprint == earlier.fingerprint
            && (self.ttls.iter().zip(earlier.ttls)).all(|(&ttl, highest)| ttl <= highest)
    }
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
        chain: Vec::new(),
        outline: Outline::default(),
    };
    if reply.truncated || is_referral(&message)? {
        return Some(reply);
    }
    let rcode = message.opt_rcode();
    reply.rcode = Some(rcode);
    if matches!(rcode, OptRcode::NOERROR | OptRcode::NXDOMAIN) {
        reply.chain = chain(&message, &reply.question)?;
        reply.outline = Outline::of(&reply.chain);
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

fn chain(message: &Message<&[u8]>, question: &Question) -> Option<Vec<(Name, Rrset)>> {
    let mut rrsets: Vec<(Name, Rrset)> = Vec::new();
    for record in message.answer().ok()? {
        let record = record.ok()?;
        let (rtype, ttl) = (record.rtype(), record.ttl().as_secs());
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
                // RFC 2181, section 8.
                let ttl = if ttl > i32::MAX as u32 { 0 } else { ttl };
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
