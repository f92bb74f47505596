//! Links and a middlebox, for the packets of an NFQUEUE.
//!
//! [`emulator`] and the modules under it open no socket and read no clock; [`service`] connects
//! them to the kernel.

mod bottleneck;
mod config;
mod counters;
pub mod dns;
pub mod emulator;
#[cfg(test)]
mod fixtures;
mod link;
pub mod middlebox;
mod moderation;
pub mod packet;
mod proof;
mod recent;
mod recorder;
pub mod service;
pub mod trace;
