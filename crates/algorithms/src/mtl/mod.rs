//! Merkle tree ladder mode, as in draft-kaizer-dnsop-ml-dsa-mtl-dnssec-03.
//!
//! The messages of a series are the leaves of Merkle trees, whose roots (rungs) make a ladder. Only
//! the ladder has a signature of the underlying scheme, whose keys are used unchanged.
//!
//! `ml-dsa-44-mtl` hashes with cSHAKE128, customised `MTLLEAF` and `MTLINT`.
//! `slh-dsa-sha2-128s-mtl` has the same formats, with the SHA-256 of Verisign's library, whose
//! `MTLOID` is a placeholder. It was not compared with draft-fregly-dnsop-slh-dsa-mtl-dnssec.
//! Hashes have 16 bytes, which makes both NIST level 1.
//!
//! A key that signs n RRsets has r rungs, one for each 1 in n's binary digits, and paths of s
//! siblings, at most log2 n. A condensed signature has 77 + 16 s bytes. A full one has
//! 2,537 + 16 s + 32 r with ML-DSA-44, and 7,973 + 16 s + 32 r with SLH-DSA. An old ladder vouches
//! only for the RRsets that it had, until their RRSIGs expire.
//!
//! Verisign's published example has plain SHAKE128, so it verifies only with the customisation
//! turned off. Compared once, outside the tests: the rungs of Verisign's two example series follow
//! from their leaves, and ABHED-v2's ladder of 14 leaves comes out byte for byte. No other
//! implementation's SHA-256 signatures were tried.

mod hasher;
mod held;
mod series;
#[cfg(test)]
mod tests;

use std::iter;
use std::sync::{Mutex, MutexGuard, PoisonError};

use pqdns_ladders::wire;
use sha2::{Digest as _, Sha256};

pub use self::hasher::Hasher;
use self::held::{Digest, Held, HeldLadder};
use self::series::Series;
use self::wire::{CONDENSED, Ladder, Path, Rung};
use crate::entropy::Generator;
use crate::error::Error;
use crate::scheme::{Batch, Form, KeyPair, Messages, PlaceInBatch, Scheme, Seed};

/// What an RRSIG signs starts with its own fields, and the signer's name comes after these.
const RRSIG_FIXED_BYTES: usize = 18;

pub struct Mtl {
    underlying: Box<dyn Scheme>,
    hasher: Hasher,
    held: Mutex<Held>,
}

impl Mtl {
    pub fn new(underlying: Box<dyn Scheme>, hasher: Hasher) -> Self {
        Self {
            underlying,
            hasher,
            held: Mutex::new(Held::new()),
        }
    }

    fn held(&self) -> MutexGuard<'_, Held> {
        self.held.lock().unwrap_or_else(PoisonError::into_inner)
    }

    /// Starts one, or continues that of the signature `newest`. Its randomness follows from the
    /// key and the first message, so each server of a zone gets the same series.
    fn series(
        &self,
        secret: &[u8],
        newest: Option<&[u8]>,
        messages: Messages,
    ) -> Result<Series, Error> {
        let sign = |ladder: &[u8]| self.underlying.sign(secret, ladder);
        let messages = &mut messages.peekable();
        let first = messages.peek().cloned().unwrap_or_default();
        let Some(newest) = newest else {
            let random = &mut Generator::new(&digest(&[secret, &first]));
            return Series::sign(&self.hasher, messages, random, sign);
        };
        let Some((path, Some(signed))) = wire::parse(newest) else {
            return Err(Error::Library("continuing a series with no ladder".into()));
        };
        let random = &mut Generator::new(&digest(&[secret, &first, signed.message]));
        let (id, earlier) = (*path.series, &signed.ladder);
        Series::extend(&self.hasher, id, earlier, messages, random, sign)
    }

    /// The hashes from the message's leaf up to the end of its path.
    fn climb(&self, path: &Path, message: &[u8]) -> Vec<wire::Hash> {
        let Path { series, leaf, .. } = *path;
        let mut nodes = vec![self.hasher.leaf(series, path.randomizer, leaf, message)];
        for (below, sibling) in (0..).zip(path.siblings) {
            let mut children = [&nodes[below as usize], sibling];
            children.rotate_left((leaf >> below & 1) as usize);
            nodes.push(self.hasher.inner(series, leaf, below + 1, children));
        }
        nodes
    }
}

/// A path to a later ladder passes through the rung of each earlier one that has the leaf.
fn reaches(ladder: &Ladder, leaf: u64, nodes: &[wire::Hash]) -> bool {
    Rung::over(leaf, ladder.leaves)
        .is_some_and(|(at, rung)| nodes.get(rung.height as usize) == Some(&ladder.hashes[at]))
}

/// Without its last byte, which is the root's label.
fn signer_name(message: &[u8]) -> &[u8] {
    let rest = message.get(RRSIG_FIXED_BYTES..).unwrap_or_default();
    let mut end = 0;
    while let Some(&length @ 1..) = rest.get(end) {
        end += 1 + usize::from(length);
    }
    &rest[..end.min(rest.len())]
}

fn digest(parts: &[&[u8]]) -> Digest {
    let mut hasher = Sha256::new();
    for part in parts {
        hasher.update(part.len().to_be_bytes());
        hasher.update(part);
    }
    hasher.finalize().into()
}

impl Scheme for Mtl {
    fn generate(&self, seed: &Seed) -> Result<KeyPair, Error> {
        self.underlying.generate(seed)
    }

    fn sign(&self, secret: &[u8], message: &[u8]) -> Result<Vec<u8>, Error> {
        let series = self.series(secret, None, &mut iter::once(message.to_vec()))?;
        Ok(series.signature(0, Form::Full))
    }

    fn sign_batch(
        &self,
        secret: &[u8],
        messages: Messages,
    ) -> Result<Option<Box<dyn Batch>>, Error> {
        Ok(Some(Box::new(self.series(secret, None, messages)?)))
    }

    fn extend_batch(
        &self,
        secret: &[u8],
        newest: &[u8],
        messages: Messages,
    ) -> Result<Option<Box<dyn Batch>>, Error> {
        let series = self.series(secret, Some(newest), messages)?;
        Ok(Some(Box::new(series)))
    }

    fn place(&self, signature: &[u8]) -> Option<PlaceInBatch> {
        let (path, signed) = wire::parse(signature)?;
        Some(PlaceInBatch {
            batch: *path.series,
            index: path.leaf,
            shared_bytes: signed.map_or(0, |signed| signed.to_wire().len()),
        })
    }

    /// What is held spares a full signature work, but never changes its verdict.
    fn verify(&self, public: &[u8], message: &[u8], signature: &[u8]) -> bool {
        let Some((path, signed)) = wire::parse(signature) else {
            return false;
        };
        let nodes = self.climb(&path, message);
        let series = digest(&[signer_name(message), public, path.series]);
        let Some(signed) = signed else {
            return (self.held().of(&series).iter())
                .any(|held| reaches(&held.ladder, path.leaf, &nodes));
        };
        if !reaches(&signed.ladder, path.leaf, &nodes) {
            return false;
        }
        let digest = digest(&[signed.message, signed.signature]);
        if (self.held().of(&series).iter()).any(|held| held.digest == digest) {
            return true;
        }
        let good = self
            .underlying
            .verify(public, signed.message, signed.signature);
        if good {
            let ladder = signed.ladder;
            self.held().keep(series, HeldLadder { ladder, digest });
        }
        good
    }

    fn is_condensed(&self, signature: &[u8]) -> bool {
        signature.first() == Some(&CONDENSED)
    }

    fn forget(&self) {
        *self.held() = Held::new();
    }
}
