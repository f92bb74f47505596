//! DNS over TLS (RFC 7858) and over QUIC (RFC 9250), between a resolver and a name server.
//!
//! Nothing here opens a socket. Both ends take bytes and give back bytes, messages and news of
//! their handshakes. As in RFC 9539, a resolver accepts any certificate and names no server.

pub mod certificate;
pub mod handshake;
pub mod quic;
mod tickets;
pub mod tls;
