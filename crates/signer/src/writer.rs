//! Signs RRsets and writes them as a zone file, streaming so that signatures are never all held.

use std::collections::{HashMap, HashSet};
use std::io::Write;
use std::iter;

use pqdns_algorithms::{Batch, Form};

use crate::error::{Error, Result};
use crate::keys::Key;
use crate::name::Name;
use crate::output::Output;
use crate::parallel::{Progress, Workers};
use crate::presentation;
use crate::record::Type;
use crate::rrsig::Rrsig;
use crate::zone::{Node, Rrset};

/// Every scheme's verification depends on this byte: it is past any header and before any padding.
const CORRUPTED_BYTE: usize = 8;

#[derive(Clone, Copy)]
pub struct Validity {
    inception: u32,
    expiration: u32,
}

impl Validity {
    /// Validators compare times as serial numbers, which limits the span (RFC 4034, 3.1.5).
    pub fn new(inception: u32, expiration: u32) -> Result<Self> {
        if expiration <= inception || expiration - inception > i32::MAX as u32 {
            let cause = "must be after inception, by less than 68 years";
            return Err(Error::at("expiration", cause));
        }
        Ok(Self {
            inception,
            expiration,
        })
    }
}

pub struct Written {
    pub signatures: usize,
    pub bytes: usize,
}

pub struct Signer<'a> {
    pub origin: &'a Name,
    pub keys: &'a [Key],
    pub validity: Validity,
    /// Names whose signatures, but for NSEC's, must fail.
    pub corrupt: HashSet<Name>,
    /// Names that, but for their NSEC, one algorithm signs alone, with keys of any role.
    pub signed_only_by: HashMap<Name, u8>,
    /// Leaves a batch's shared part out of all signatures but those over the SOA and the keys.
    pub condensed: bool,
    /// The signed RRsets of a zone that these are an excerpt of. Batches are filled up to that
    /// zone's, so that their signatures are as long as its longest.
    pub excerpt_of: usize,
    pub workers: Workers,
    pub progress: bool,
}

/// All that one key signs, where its algorithm does that at once.
struct SignedTogether<'a> {
    batch: Box<dyn Batch>,
    indexes: HashMap<(&'a Name, Type), usize>,
}

/// By key tag.
type Batches<'a> = HashMap<u16, SignedTogether<'a>>;

fn rrsets(nodes: &[Node]) -> impl Iterator<Item = (&Node, &Rrset)> {
    (nodes.iter()).flat_map(|node| node.rrsets.iter().map(move |rrset| (node, rrset)))
}

fn labels(owner: &Name) -> u8 {
    (owner.label_count() - usize::from(owner.is_wildcard())) as u8
}

impl Signer<'_> {
    pub fn write(&self, nodes: &[Node], mut output: Output) -> Result<Written> {
        let signatures = self.count_signatures(nodes);
        let mut progress = Progress::new(self.progress, signatures);
        let (batches, mut bytes) = (self.sign_batches(nodes)?, 0);
        self.workers.run(
            nodes,
            |part| (self.render(part, &batches), self.count_signatures(part)),
            |(text, signatures)| {
                let text = text?;
                output.write(&text)?;
                bytes += text.len();
                progress.advance(signatures);
                Ok(())
            },
        )?;
        output.finish()?;
        Ok(Written { signatures, bytes })
    }

    fn keys_for(&self, node: &Node, rrset: &Rrset) -> impl Iterator<Item = &Key> {
        let signed = node.signs(rrset.rtype) && !rrset.rdatas.is_empty();
        let only = (self.signed_only_by.get(&node.owner)).filter(|_| rrset.rtype != Type::NSEC);
        (self.keys.iter()).filter(move |key| {
            signed && only.map_or(key.signs(rrset.rtype), |number| key.number == *number)
        })
    }

    fn count_signatures(&self, nodes: &[Node]) -> usize {
        rrsets(nodes)
            .map(|(node, rrset)| self.keys_for(node, rrset).count())
            .sum()
    }

    fn sign_batches<'n>(&self, nodes: &'n [Node]) -> Result<Batches<'n>> {
        let is_signed =
            |(node, rrset): &(&Node, &Rrset)| self.keys_for(node, rrset).next().is_some();
        let left_out = match self.excerpt_of {
            0 => 0,
            whole => whole.saturating_sub(rrsets(nodes).filter(is_signed).count()),
        };
        let mut batches = Batches::new();
        for key in self.keys {
            let mut indexes = HashMap::new();
            let own = rrsets(nodes)
                .filter(|(node, rrset)| self.keys_for(node, rrset).any(|k| k.tag == key.tag));
            let messages = own.enumerate().map(|(index, (node, rrset))| {
                indexes.insert((&node.owner, rrset.rtype), index);
                self.signed_data(&node.owner, rrset, key)
            });
            let filler = iter::repeat_n(Vec::new(), left_out * usize::from(key.signs(Type::SOA)));
            if let Some(batch) = key.private.sign_batch(&mut messages.chain(filler))? {
                batches.insert(key.tag, SignedTogether { batch, indexes });
            }
        }
        Ok(batches)
    }

    fn render(&self, nodes: &[Node], batches: &Batches) -> Result<Vec<u8>> {
        let [to, from] =
            [self.validity.expiration, self.validity.inception].map(presentation::date);
        let origin = self.origin.to_string();
        let mut text = Vec::new();
        for node in nodes {
            let owner = node.owner.to_string();
            let labels = labels(&node.owner);
            for rrset @ Rrset { rtype, ttl, rdatas } in &node.rrsets {
                for rdata in rdatas {
                    presentation::write_line(&mut text, &owner, *ttl, *rtype, rdata);
                }
                for key @ Key { number, tag, .. } in self.keys_for(node, rrset) {
                    let signature = self.sign(&node.owner, rrset, key, batches)?;
                    write!(
                        text,
                        "{owner}\t{ttl}\tIN\tRRSIG\t\
                         {rtype} {number} {labels} {ttl} {to} {from} {tag} {origin} "
                    )
                    .expect("a Vec takes any write");
                    // Several times as fast as data-encoding, and signatures are most of the text.
                    base64_simd::STANDARD.encode_append(signature, &mut text);
                    text.push(b'\n');
                }
            }
        }
        Ok(text)
    }

    fn signed_data(&self, owner: &Name, rrset: &Rrset, key: &Key) -> Vec<u8> {
        let rrsig = Rrsig {
            covered: rrset.rtype,
            algorithm: key.number,
            labels: labels(owner),
            original_ttl: rrset.ttl,
            expiration: self.validity.expiration,
            inception: self.validity.inception,
            key_tag: key.tag,
            signer: self.origin.clone(),
        };
        rrsig.signed_data(owner, &rrset.rdatas)
    }

    fn sign(&self, owner: &Name, rrset: &Rrset, key: &Key, batches: &Batches) -> Result<Vec<u8>> {
        let form = match self.condensed && !matches!(rrset.rtype, Type::SOA | Type::DNSKEY) {
            true => Form::Condensed,
            false => Form::Full,
        };
        let mut signature = match batches.get(&key.tag) {
            Some(SignedTogether { batch, indexes }) => {
                batch.signature(indexes[&(owner, rrset.rtype)], form)
            }
            None => key.private.sign(&self.signed_data(owner, rrset, key))?,
        };
        // An NSEC also denies other names, which must stay valid.
        if rrset.rtype != Type::NSEC && self.corrupt.contains(owner) {
            signature[CORRUPTED_BYTE] ^= 1;
        }
        Ok(signature)
    }
}
