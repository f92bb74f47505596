//! Captured records, kept so that they can stand together in zones.

use std::fmt::{self, Display};
use std::net::IpAddr;

use domain::base::iana::Rtype;
use foldhash::HashSet;
use foldhash::fast::RandomState;
use indexmap::IndexMap;

use crate::name::{Name, Shown};

pub const MAX_CHAIN: usize = 16;

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Data {
    Address(IpAddr),
    /// Numbers and then a name, as in CNAME, MX and SRV.
    Target(Vec<u16>, Name),
    Opaque(Vec<u8>),
}

impl Display for Data {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        match self {
            Self::Address(address) => address.fmt(f),
            Self::Target(numbers, name) => {
                numbers.iter().try_for_each(|n| write!(f, "{n} "))?;
                Shown(name).fmt(f)
            }
            // RFC 3597's form needs no quoting.
            Self::Opaque(bytes) => {
                write!(f, "\\# {} ", bytes.len())?;
                bytes.iter().try_for_each(|byte| write!(f, "{byte:02x}"))
            }
        }
    }
}

#[derive(Clone, Debug, PartialEq)]
pub struct Rrset {
    pub rtype: Rtype,
    pub ttl: u32,
    pub data: Vec<Data>,
}

impl Rrset {
    pub fn alias(&self) -> Option<&Name> {
        match &self.data[..] {
            [Data::Target(_, name), ..] if self.rtype == Rtype::CNAME => Some(name),
            _ => None,
        }
    }
}

#[derive(Default)]
pub struct Answers(pub IndexMap<Name, Vec<Rrset>, RandomState>);

impl Answers {
    /// The first RRset stays, with the highest TTL seen, since a cache counts TTLs down.
    ///
    /// Returns whether it agrees with what is kept about where the owner's data is.
    pub fn add(&mut self, owner: &Name, rrset: Rrset) -> bool {
        let Some(kept) = self.0.get_mut(owner) else {
            let loops = (rrset.alias()).is_some_and(|target| self.leads_to(target, owner));
            if !loops {
                self.0.insert(owner.clone(), vec![rrset]);
            }
            return !loops;
        };
        if kept[0].alias() != rrset.alias() {
            return false;
        }
        match kept.iter_mut().find(|kept| kept.rtype == rrset.rtype) {
            Some(same) => same.ttl = same.ttl.max(rrset.ttl),
            None => kept.push(rrset),
        }
        true
    }

    /// Drops what answers none of these questions.
    pub fn keep_for<'a>(&mut self, questions: impl Iterator<Item = (&'a Name, Rtype)>) {
        let mut needed = HashSet::default();
        for (name, qtype) in questions {
            for (owner, ..) in (self.aliases(name)).filter_map(|name| self.0.get_full(name)) {
                needed.extend([(owner, qtype), (owner, Rtype::CNAME)]);
            }
        }
        for (owner, rrsets) in self.0.values_mut().enumerate() {
            rrsets.retain(|rrset| needed.contains(&(owner, rrset.rtype)));
        }
        self.0.retain(|_, rrsets| !rrsets.is_empty());
    }

    /// The name, and those that its CNAMEs lead to.
    fn aliases<'a>(&'a self, start: &'a Name) -> impl Iterator<Item = &'a Name> {
        std::iter::successors(Some(start), |&name| self.0.get(name)?[0].alias()).take(MAX_CHAIN)
    }

    fn leads_to(&self, start: &Name, end: &Name) -> bool {
        self.aliases(start).any(|name| name == end)
    }
}
