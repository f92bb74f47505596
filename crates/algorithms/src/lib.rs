//! The DNSSEC signature algorithms of pqdns: one table, and keys in their DNS wire formats.

mod classical;
mod clock;
mod entropy;
mod keys;
#[cfg(test)]
mod known_answers;
mod liboqs;
mod model;
mod numbers;
mod plugin;
mod scheme;
mod sqisign;
mod table;

pub use clock::thread_cpu_time;
pub use keys::{PrivateKey, PublicKey, generate};
pub use numbers::Numbers;
pub use scheme::{KeyPair, Scheme};
pub use table::{Algorithm, Definitions, Provider};

/// The secret from which a key pair derives.
pub type Seed = [u8; 32];

/// The libraries in use, as in `liboqs 0.13.0, OpenSSL 3.0.17`.
pub fn library_versions() -> String {
    // SAFETY: liboqs returns a static C string.
    let liboqs = unsafe { std::ffi::CStr::from_ptr(oqs_sys::common::OQS_version()) };
    let openssl = Vec::from_iter(openssl::version::version().split(' ').take(2)).join(" ");
    format!("liboqs {}, {openssl}", liboqs.to_string_lossy())
}

#[derive(Debug, thiserror::Error)]
pub enum Error {
    #[error("unknown algorithm '{name}'; choose from {choices}")]
    UnknownName { name: String, choices: String },
    #[error("{name} cannot have number {number}; {rule}")]
    Number {
        name: &'static str,
        number: u8,
        rule: String,
    },
    #[error("{0} and {1} cannot both have number {2}")]
    SharedNumber(&'static str, &'static str, u8),
    #[error("the key has {found} bytes, but a key of {name} has {expected}")]
    KeySize {
        name: &'static str,
        found: usize,
        expected: usize,
    },
    #[error("the key is not a valid {0} key")]
    MalformedKey(&'static str),
    #[error("this build lacks the scheme {0}")]
    MissingScheme(&'static str),
    #[error("{name} cannot be defined so: {cause}")]
    Definition { name: String, cause: &'static str },
    #[error("the plug-in {library} {cause}")]
    Plugin { library: String, cause: String },
    #[error("{0} failed")]
    Library(String),
}
