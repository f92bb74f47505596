//! Replaces names with others of the same shape.
//!
//! A new label is drawn at random, not computed from the old one, so no guess can be checked.

use std::collections::{HashMap, HashSet};
use std::mem::take;
use std::net::{IpAddr, Ipv4Addr, Ipv6Addr};

use domain::base::iana::Rtype;
use rand::seq::IndexedRandom;
use rand::{Rng, SeedableRng};
use rand_chacha::ChaCha8Rng;

use crate::answers::{Data, Rrset};
use crate::name::{self, Name, ROOT};
use crate::suffix;
use crate::traffic::Traffic;

/// Resolvers treat these TLDs specially (RFC 6761, RFC 6762).
const SPECIAL: [&[u8]; 5] = [b"example", b"invalid", b"local", b"localhost", b"test"];
const LETTERS: &[u8] = b"abcdefghijklmnopqrstuvwxyz0123456789";
/// After so many draws the siblings have used up the letters, and any byte will do.
const LETTER_DRAWS: usize = 1000;

pub fn anonymize(traffic: &mut Traffic, seed: u64) {
    let mut names = Renamer::new(seed);
    traffic.summary.anonymized = true;
    for (mut question, asked) in take(&mut traffic.questions) {
        question.name = names.rename(&question.name);
        traffic.questions.insert(question, asked);
    }
    for (owner, mut rrsets) in take(&mut traffic.answers.0) {
        rrsets.iter_mut().for_each(|rrset| blank(rrset, &mut names));
        traffic.answers.0.insert(names.rename(&owner), rrsets);
    }
}

/// Every record keeps its size, and stays different from the others.
fn blank(rrset: &mut Rrset, names: &mut Renamer) {
    for (index, data) in (1u16..).zip(&mut rrset.data) {
        match data {
            Data::Address(IpAddr::V4(address)) => {
                *address = (Ipv4Addr::new(198, 18, 0, 0).to_bits() + u32::from(index)).into();
            }
            Data::Address(IpAddr::V6(address)) => {
                *address = Ipv6Addr::new(0x2001, 0xdb8, 0, 0, 0, 0, 0, index);
            }
            Data::Target(_, name) => *name = names.rename(name),
            Data::Opaque(bytes) => *bytes = names.filler(rrset.rtype, bytes.len()),
        }
    }
}

struct Renamer {
    random: ChaCha8Rng,
    renamed: HashMap<Name, Name>,
    taken: HashSet<Name>,
}

impl Renamer {
    fn new(seed: u64) -> Self {
        Self {
            random: ChaCha8Rng::seed_from_u64(seed),
            renamed: HashMap::new(),
            taken: HashSet::new(),
        }
    }

    fn rename(&mut self, old: &[u8]) -> Name {
        let Some((label, old_parent)) = name::split(old) else {
            return ROOT.into();
        };
        if let Some(new) = self.renamed.get(old) {
            return new.clone();
        }
        let parent = self.rename(old_parent);
        let mut new = name::child(label, &parent);
        if !is_kept(&new) {
            for draw in 0.. {
                new = name::child(&self.label(label.len(), draw < LETTER_DRAWS), &parent);
                if !is_kept(&new) && self.taken.insert(new.clone()) {
                    break;
                }
            }
        }
        self.renamed.insert(old.into(), new.clone());
        new
    }

    fn label(&mut self, length: usize, of_letters: bool) -> Vec<u8> {
        let draw = |_| match of_letters {
            true => *LETTERS.choose(&mut self.random).expect("there are letters"),
            false => self.random.random::<u8>().to_ascii_lowercase(),
        };
        (0..length).map(draw).collect()
    }

    /// Valid data of this type and length that says nothing.
    fn filler(&mut self, rtype: Rtype, length: usize) -> Vec<u8> {
        let mut bytes = self.label(length, true);
        let mut put = |at: usize, fixed: &[u8]| {
            (bytes.iter_mut().skip(at).zip(fixed)).for_each(|(byte, fixed)| *byte = *fixed);
        };
        match rtype {
            Rtype::TXT => {
                for at in (0..length).step_by(256) {
                    put(at, &[(length - at - 1).min(255) as u8]);
                }
            }
            // Priority 1, this name, and one parameter from the private range.
            Rtype::HTTPS | Rtype::SVCB if length >= 7 => {
                let [high, low] = (length as u16 - 7).to_be_bytes();
                put(0, &[0, 1, 0, 0xff, 0, high, low]);
            }
            Rtype::HTTPS | Rtype::SVCB => return vec![0, 1, 0],
            Rtype::CAA => put(0, &[0, 1]),
            // The text is all in the expression, which holds at most 255 bytes.
            Rtype::NAPTR => {
                let text = length.saturating_sub(8).min(255);
                put(4, &[0, 0, text as u8]);
                bytes.resize(7 + text, 0);
                bytes.push(0);
            }
            _ => {}
        }
        bytes
    }
}

fn is_kept(name: &[u8]) -> bool {
    name::split(name).is_some_and(|(label, parent)| {
        label == b"*" || (parent == ROOT && SPECIAL.contains(&label)) || suffix::is_public(name)
    })
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;

    const PARENTS: [&str; 9] = [
        "", "com", "uk", "co.uk", "ck", "www.ck", "kobe.jp", "za", "lan",
    ];

    #[test]
    fn every_possible_sibling_gets_a_label_of_its_own() {
        let mut names = Renamer::new(1);
        let old: HashSet<_> = (0..=255u8)
            .map(|b| Name::from_slice(&[1, b.to_ascii_lowercase(), 0]))
            .collect();
        let new: HashSet<_> = old.iter().map(|name| names.rename(name)).collect();
        assert_eq!(new, old);
    }

    proptest! {
        #![proptest_config(crate::seeded())]

        #[test]
        fn the_tree_keeps_its_shape(
            texts in prop::collection::vec(("([a-c]{1,2}\\.){1,3}", 0..PARENTS.len()), 1..40),
            seed: u64,
        ) {
            let mut names = Renamer::new(seed);
            let mut seen = HashMap::new();
            for (labels, parent) in texts {
                let old = name::parse(&(labels + PARENTS[parent])).unwrap();
                let new = names.rename(&old);
                let lengths = |name| name::labels(name).map(<[u8]>::len);
                prop_assert!(lengths(&old).eq(lengths(&new)));
                prop_assert_eq!(suffix::is_listed(&old), suffix::is_listed(&new));
                let domain = suffix::registrable(&old).map(|domain| names.rename(domain));
                prop_assert_eq!(domain.as_deref(), suffix::registrable(&new));
                for (old, new) in name::ancestors(&old).zip(name::ancestors(&new)) {
                    prop_assert_eq!(&names.rename(old)[..], new);
                    prop_assert_eq!(&*seen.entry(new.to_vec()).or_insert(old.to_vec()), old);
                }
            }
        }
    }
}
