//! The real program, between two network namespaces that each test makes for itself.
//!
//! Needs `unshare`, `ip`, `iptables` and `nft`, and user namespaces; it does not need root.

mod beside;
mod carrying;
mod forged;
mod lab;
mod operating;
mod streams;
mod turbodns;
#[allow(dead_code)]
#[path = "../../../transports/tests/transports/zone.rs"]
mod zone;
