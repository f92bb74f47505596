//! The command line's options for the transports that are streams.

use std::fs;
use std::path::PathBuf;
use std::time::Duration;

use anyhow::{Context, Result};
use clap::builder::TypedValueParser;
use clap::{Args, ValueEnum, value_parser};
use pqdns_encrypted::certificate::{self, Identity};
use pqdns_encrypted::handshake::Settings;
use pqdns_encrypted::quic::{self, Tuning};

/// The lifetime that rustls writes into every ticket.
const MAX_TICKET_MILLISECONDS: u64 = 86_400_000;

#[derive(Clone, Copy, PartialEq, ValueEnum)]
enum KeyExchange {
    X25519mlkem768,
    X25519,
}

#[derive(Clone, Copy, PartialEq, ValueEnum)]
enum Resumption {
    #[value(name = "0-rtt")]
    ZeroRtt,
    #[value(name = "1-rtt")]
    OneRtt,
    None,
}

#[derive(Clone, Copy, ValueEnum)]
enum Congestion {
    Cubic,
    Reno,
    Bbr,
}

#[derive(Args)]
pub struct Encryption {
    /// The servers' port for dot and doq
    #[arg(long, value_name = "PORT", default_value_t = 853, value_parser = value_parser!(u16).range(1..))]
    pub encrypted_port: u16,
    /// The key exchange to prefer
    #[arg(long, ignore_case = true, default_value = "x25519mlkem768")]
    key_exchange: KeyExchange,
    /// Whether a session is resumed, and whether a query then goes in the first flight
    #[arg(long, ignore_case = true, default_value = "0-rtt")]
    resumption: Resumption,
    /// QUIC's congestion control
    #[arg(long, ignore_case = true, default_value = "cubic")]
    congestion: Congestion,
    /// QUIC's initial window, in datagrams
    #[arg(long, value_name = "N", default_value_t = 10, value_parser = value_parser!(u32).range(2..=100))]
    initial_window: u32,
}

impl Encryption {
    /// Tickets may take this much `memory`.
    pub fn handshake(&self, memory: usize) -> Settings {
        Settings {
            post_quantum: self.key_exchange == KeyExchange::X25519mlkem768,
            resumption: self.resumption != Resumption::None,
            early_data: self.resumption == Resumption::ZeroRtt,
            memory,
        }
    }

    pub fn tuning(&self, idle: Duration) -> Tuning {
        Tuning {
            congestion: match self.congestion {
                Congestion::Cubic => quic::Congestion::Cubic,
                Congestion::Reno => quic::Congestion::Reno,
                Congestion::Bbr => quic::Congestion::Bbr,
            },
            initial_window: self.initial_window,
            idle,
        }
    }
}

#[derive(Args)]
pub struct SelfSigned {
    /// Fill a new self-signed certificate up to this size, at most 60000
    #[arg(long, value_name = "BYTES", default_value_t = 0)]
    #[arg(value_parser = value_parser!(u32).range(..=certificate::MAX_SIZE as i64))]
    certificate_size: u32,
}

impl SelfSigned {
    pub fn pem(&self) -> Result<String> {
        certificate::self_signed(self.certificate_size as usize)
    }
}

#[derive(Args)]
pub struct Credentials {
    /// A PEM file with the certificate chain and its key [default: a new self-signed one]
    #[arg(long, value_name = "FILE", conflicts_with = "certificate_size")]
    certificate: Option<PathBuf>,
    #[command(flatten)]
    self_signed: SelfSigned,
    /// How long a ticket is honoured, up to a day
    #[arg(long, value_name = "MS", default_value = "86400000")]
    #[arg(value_parser = value_parser!(u64).range(1..=MAX_TICKET_MILLISECONDS).map(Duration::from_millis))]
    pub ticket_lifetime: Duration,
}

impl Credentials {
    pub fn identity(&self) -> Result<Identity> {
        let Some(file) = &self.certificate else {
            return Identity::from_pem(self.self_signed.pem()?.as_bytes());
        };
        let read = || Identity::from_pem(&fs::read(file)?);
        read().with_context(|| format!("cannot use {}", file.display()))
    }
}
