//! What DNS over QUIC asks of quinn, where that is not quinn's default.

use std::sync::Arc;
use std::time::Duration;

use quinn_proto::TransportConfig;
use quinn_proto::congestion::{BbrConfig, ControllerFactory, CubicConfig, NewRenoConfig};

/// Fits IPv6's least MTU. Probing for more would cost a connection more bytes than its answers.
pub const DATAGRAM: u16 = 1232;

#[derive(Clone, Copy, Debug)]
pub enum Congestion {
    Cubic,
    Reno,
    Bbr,
}

#[derive(Clone, Copy, Debug)]
pub struct Tuning {
    pub congestion: Congestion,
    /// In datagrams.
    pub initial_window: u32,
    /// A connection that is silent for this long is gone.
    pub idle: Duration,
}

impl Tuning {
    /// The peer may open this many `streams`.
    pub(super) fn transport(&self, streams: u32) -> Arc<TransportConfig> {
        let window = u64::from(self.initial_window) * u64::from(DATAGRAM);
        let controller: Arc<dyn ControllerFactory + Send + Sync> = match self.congestion {
            Congestion::Cubic => Arc::new(CubicConfig::default().initial_window(window).clone()),
            Congestion::Reno => Arc::new(NewRenoConfig::default().initial_window(window).clone()),
            Congestion::Bbr => Arc::new(BbrConfig::default().initial_window(window).clone()),
        };
        let mut config = TransportConfig::default();
        config
            .congestion_controller_factory(controller)
            .initial_mtu(DATAGRAM)
            .mtu_discovery_config(None)
            .max_idle_timeout(self.idle.try_into().ok())
            .max_concurrent_bidi_streams(streams.into())
            .max_concurrent_uni_streams(0u8.into())
            .datagram_receive_buffer_size(None)
            // An answer is of no use until it is whole.
            .send_fairness(false)
            // A large certificate may arrive out of order.
            .crypto_buffer_size(128 << 10);
        Arc::new(config)
    }
}
