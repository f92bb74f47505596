//! Both sidecars joined in memory, in virtual time.

mod ds_hint;
mod faults;
mod forged;
mod guards;
mod limits;
mod meddling;
mod pair;
mod properties;
mod relaying;
mod round_trips;
mod shapes;
mod sigtag;
mod streams;
mod zone;
