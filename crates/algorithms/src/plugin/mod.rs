//! A user's scheme: any shared library with NIST's `crypto_sign` interface.
//!
//! The library may put the message anywhere in the signed message, whole and at a fixed distance
//! from one end. The RRSIG holds the rest, whose length may vary up to `signatureBytes`, so too
//! large a value cannot be noticed. Its own `randombytes_init` is called before each key is made.
//! If it has `crypto_sign_bytes`, `crypto_sign_publickeybytes` or `crypto_sign_secretkeybytes`,
//! they must agree with the sizes given.
//!
//! It may draw randomness from anywhere, so its keys are kept under `plugin-keys/` in the zone
//! cache. A rebuilt library signs everything anew, but a change in a library that it links to goes
//! unnoticed.

mod library;
mod trial;

use std::fs;
use std::io::{self, Write};
use std::path::Path;

use sha2::{Digest, Sha256};
use tempfile::NamedTempFile;

use self::library::Library;
use self::trial::Layout;
use crate::error::Error;
use crate::scheme::{KeyPair, Scheme, Seed};
use crate::table::{Algorithm, PluginSettings};

const MAX_SECRET_KEY_BYTES: usize = 4 << 20;
/// The trial sees only a few signatures, and a later one may be longer than promised.
const SPARE_BYTES: usize = 1 << 12;

pub struct Plugin {
    algorithm: &'static Algorithm,
    settings: &'static PluginSettings,
    library: Library,
    layout: Layout,
}

impl PluginSettings {
    fn error(&self, cause: impl Into<String>) -> Error {
        Error::Plugin {
            library: self.library.display().to_string(),
            cause: cause.into(),
        }
    }
}

impl Plugin {
    pub fn load(algorithm: &'static Algorithm) -> Result<Self, Error> {
        let settings = (algorithm.plugin.as_ref()).ok_or(Error::MissingScheme(&algorithm.name))?;
        if settings.secret_key_bytes > MAX_SECRET_KEY_BYTES {
            return Err(settings.error("cannot have a secret key of over 4 MiB"));
        }
        let library = Library::load(settings).map_err(|cause| settings.error(cause))?;
        let layout = trial::run(&library, algorithm, settings).map_err(|e| settings.error(e))?;
        Ok(Self {
            algorithm,
            settings,
            library,
            layout,
        })
    }
}

/// Of several processes that make `file` at once, the first one's content stands.
fn create_once(file: &Path, content: &[u8]) -> io::Result<()> {
    let folder = file.parent().unwrap_or(file);
    fs::create_dir_all(folder)?;
    let mut draft = NamedTempFile::new_in(folder)?;
    draft.write_all(content)?;
    match draft.persist_noclobber(file) {
        Err(failure) if !file.exists() => Err(failure.error),
        _ => Ok(()),
    }
}

impl Scheme for Plugin {
    fn generate(&self, seed: &Seed) -> Result<KeyPair, Error> {
        let mut public = vec![0; self.algorithm.public_key_bytes];
        let mut secret = vec![0; self.settings.secret_key_bytes];
        // SAFETY: the trial confirmed both sizes.
        match unsafe { self.library.keypair(seed, &mut public, &mut secret) } {
            true => Ok(KeyPair { public, secret }),
            false => Err(self.settings.error("fails in crypto_sign_keypair")),
        }
    }

    fn derive(&self, seed: &Seed) -> Result<KeyPair, Error> {
        let Some(folder) = &self.settings.key_folder else {
            return self.generate(seed);
        };
        let file = folder.join(format!("{:x}", Sha256::digest(seed)));
        let unusable = |cause: &dyn std::fmt::Display| {
            (self.settings).error(format!("cannot keep a key in {}: {cause}", file.display()))
        };
        if !file.exists() {
            let KeyPair { public, secret } = self.generate(seed)?;
            create_once(&file, &[public, secret].concat()).map_err(|cause| unusable(&cause))?;
        }
        let mut public = fs::read(&file).map_err(|cause| unusable(&cause))?;
        if public.len() != self.algorithm.public_key_bytes + self.settings.secret_key_bytes {
            return Err(unusable(&"the file is damaged; delete it"));
        }
        let secret = public.split_off(self.algorithm.public_key_bytes);
        Ok(KeyPair { public, secret })
    }

    fn sign(&self, secret: &[u8], message: &[u8]) -> Result<Vec<u8>, Error> {
        assert_eq!(secret.len(), self.settings.secret_key_bytes);
        let most = self.algorithm.signature_bytes;
        // SAFETY: the key is whole, and the trial confirmed the signature's size.
        let mut signed =
            unsafe { (self.library).sign(secret, message, message.len() + most + SPARE_BYTES) }
                .ok_or_else(|| self.settings.error("fails in crypto_sign"))?;
        let length = signed.len().saturating_sub(message.len());
        if length > most {
            return Err(self.settings.error(trial::wrong_length(length, most)));
        }
        let at = (self.layout.message_at(length))
            .filter(|at| signed[*at..].starts_with(message))
            .ok_or_else(|| {
                self.settings
                    .error("moves the message about in crypto_sign's output")
            })?;
        signed.drain(at..at + message.len());
        Ok(signed)
    }

    fn verify(&self, public: &[u8], message: &[u8], signature: &[u8]) -> bool {
        let sized = public.len() == self.algorithm.public_key_bytes
            && signature.len() <= self.algorithm.signature_bytes;
        let Some(at) = self.layout.message_at(signature.len()).filter(|_| sized) else {
            return false;
        };
        let mut signed = [&signature[..at], message, &signature[at..]].concat();
        // Reference code may read a whole signature from a string that is too short for one.
        let length = signed.len();
        signed.resize(message.len() + self.algorithm.signature_bytes, 0);
        // SAFETY: the key is whole.
        unsafe { self.library.open(public, &signed[..length]) }
            .is_some_and(|opened| opened == message)
    }
}
