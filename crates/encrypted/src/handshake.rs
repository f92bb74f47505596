//! The TLS 1.3 handshake's settings, which both protocols share.

use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering};
use std::time::Duration;

use anyhow::{Context, Result};
use rustls::client::danger::{HandshakeSignatureValid, ServerCertVerified, ServerCertVerifier};
use rustls::crypto::aws_lc_rs::{default_provider, kx_group};
use rustls::crypto::{CryptoProvider, WebPkiSupportedAlgorithms, verify_tls13_signature};
use rustls::pki_types::{CertificateDer, ServerName, UnixTime};
use rustls::version::TLS13;
use rustls::{ClientConfig, DigitallySignedStruct, Error, ServerConfig, SignatureScheme};

use crate::certificate::Identity;
use crate::tickets::{Sessions, Tickets};

#[derive(Clone, Copy, Debug)]
pub struct Settings {
    /// Whether X25519MLKEM768 comes first. A peer without it gets X25519.
    pub post_quantum: bool,
    pub resumption: bool,
    /// Whether a resumed handshake carries queries in its first flight (0-RTT).
    pub early_data: bool,
    /// The cap on tickets, in bytes.
    pub memory: usize,
}

impl Settings {
    fn provider(&self) -> Arc<CryptoProvider> {
        let hybrid = self.post_quantum.then_some(kx_group::X25519MLKEM768);
        let classical = [kx_group::X25519, kx_group::SECP256R1];
        Arc::new(CryptoProvider {
            kx_groups: hybrid.into_iter().chain(classical).collect(),
            ..default_provider()
        })
    }

    /// `max_early_data` is the protocol's own limit.
    pub(crate) fn server(
        &self,
        alpn: &[u8],
        max_early_data: u32,
        identity: Identity,
        ticket_lifetime: Duration,
    ) -> Result<ServerConfig> {
        let mut config = ServerConfig::builder_with_provider(self.provider())
            .with_protocol_versions(&[&TLS13])?
            .with_no_client_auth()
            .with_single_cert(identity.chain, identity.key)
            .context("the certificate and its key cannot be used")?;
        config.alpn_protocols = vec![alpn.to_vec()];
        config.session_storage = Arc::new(Sessions::new(self.memory, ticket_lifetime));
        if !self.resumption {
            config.send_tls13_tickets = 0;
        }
        if self.early_data {
            config.max_early_data_size = max_early_data;
            // Or the answer to an early query would wait for the handshake's end.
            config.send_half_rtt_data = true;
        }
        Ok(config)
    }
}

/// The resolver's end of every handshake.
pub(crate) struct Initiator {
    pub config: Arc<ClientConfig>,
    pub tickets: Arc<Tickets>,
    pub certificates: Arc<AnyCertificate>,
}

impl Initiator {
    pub fn new(settings: &Settings, alpn: &[u8]) -> Self {
        let provider = settings.provider();
        let certificates = Arc::new(AnyCertificate {
            algorithms: provider.signature_verification_algorithms,
            seen: AtomicU64::default(),
        });
        let mut config = ClientConfig::builder_with_provider(provider)
            .with_protocol_versions(&[&TLS13])
            .expect("the provider has TLS 1.3")
            .dangerous()
            .with_custom_certificate_verifier(certificates.clone())
            .with_no_client_auth();
        let tickets = Arc::new(Tickets::new(settings.memory));
        config.alpn_protocols = vec![alpn.to_vec()];
        config.enable_early_data = settings.early_data;
        config.resumption = if settings.resumption {
            rustls::client::Resumption::store(tickets.clone())
        } else {
            rustls::client::Resumption::disabled()
        };
        Self {
            config: Arc::new(config),
            tickets,
            certificates,
        }
    }
}

/// Checks that the server holds its certificate's key, and nothing about who it is.
#[derive(Debug)]
pub(crate) struct AnyCertificate {
    algorithms: WebPkiSupportedAlgorithms,
    seen: AtomicU64,
}

impl AnyCertificate {
    /// A resumed handshake has none.
    pub fn seen(&self) -> u64 {
        self.seen.load(Ordering::Relaxed)
    }
}

impl ServerCertVerifier for AnyCertificate {
    fn verify_server_cert(
        &self,
        _: &CertificateDer,
        _: &[CertificateDer],
        _: &ServerName,
        _: &[u8],
        _: UnixTime,
    ) -> Result<ServerCertVerified, Error> {
        self.seen.fetch_add(1, Ordering::Relaxed);
        Ok(ServerCertVerified::assertion())
    }

    fn verify_tls12_signature(
        &self,
        _: &[u8],
        _: &CertificateDer,
        _: &DigitallySignedStruct,
    ) -> Result<HandshakeSignatureValid, Error> {
        Err(Error::General("only TLS 1.3 is offered".into()))
    }

    fn verify_tls13_signature(
        &self,
        message: &[u8],
        certificate: &CertificateDer,
        signature: &DigitallySignedStruct,
    ) -> Result<HandshakeSignatureValid, Error> {
        verify_tls13_signature(message, certificate, signature, &self.algorithms)
    }

    fn supported_verify_schemes(&self) -> Vec<SignatureScheme> {
        self.algorithms.supported_schemes()
    }
}
