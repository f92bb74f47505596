//! A server's certificate and key.

use anyhow::{Context, Result};
use rcgen::{CertificateParams, CustomExtension, KeyPair};
use rustls::pki_types::pem::PemObject;
use rustls::pki_types::{CertificateDer, PrivateKeyDer};

/// rustls takes no handshake message of over 65,535 bytes.
pub const MAX_SIZE: usize = 60_000;
/// Under the enterprise number that RFC 5612 keeps for examples.
const FILLER: &[u64] = &[1, 3, 6, 1, 4, 1, 32473, 1];
/// What the filler's extension takes around its contents.
const AROUND_FILLER: usize = 29;

pub struct Identity {
    pub chain: Vec<CertificateDer<'static>>,
    pub key: PrivateKeyDer<'static>,
}

impl Identity {
    /// From the chain and the key, in any order.
    pub fn from_pem(pem: &[u8]) -> Result<Self> {
        let pem = pem.strip_prefix("\u{feff}".as_bytes()).unwrap_or(pem);
        let chain: Result<Vec<_>, _> = CertificateDer::pem_slice_iter(pem).collect();
        let chain = chain.ok().filter(|chain| !chain.is_empty());
        Ok(Self {
            chain: chain.context("it has no certificate in PEM")?,
            key: PrivateKeyDer::from_pem_slice(pem).context("it has no private key in PEM")?,
        })
    }
}

/// A new ECDSA P-256 certificate and its key, as PEM. If it would be shorter than `size`, an
/// extension fills it to within a few bytes of that: it has the bulk of a chain or of a
/// post-quantum certificate, but not the cost of verifying one.
pub fn self_signed(size: usize) -> Result<String> {
    let key = KeyPair::generate()?;
    let mut params = CertificateParams::default();
    let least = params.self_signed(&key)?.der().len();
    if let Some(lacking) = size.checked_sub(least + AROUND_FILLER) {
        let filler = CustomExtension::from_oid_content(FILLER, vec![0; lacking]);
        params.custom_extensions.push(filler);
    }
    Ok(params.self_signed(&key)?.pem() + &key.serialize_pem())
}
