//! ARRF (Goertzen, 2022): the first response is a map in which RRFRAG records stand for what did
//! not fit, and the resolver requests the rest.
//!
//! An RRFRAG carries part of another record's wire form, or asks for it. Its owner is the root, and
//! its type is 65400 unless `--rrfrag-type` says otherwise.
//!
//! | Field | Name | Holds |
//! |---|---|---|
//! | CLASS | RRID | 16 bits of the record's CRC-32, seeded with its offset, or the next free number |
//! | TTL | CURIDX | Where in the record the part starts |
//! | RDATA of a response | RRSIZE, FRAGDATA | The record's length in 16 bits, then the part |
//! | RDATA of a request | RRSIZE, wanted length | 16 bits each |
//!
//! There are four messages:
//!
//! - A map has the answer's header with TC set, its question and its OPT. Records stay whole up to
//!   the first that does not fit, and RRFRAGs stand in place of that one and all later ones. Data
//!   fills the message to the limit. Where an RRFRAG for each record would overfill it, one stands
//!   for a whole section.
//! - A request is the query with RRFRAGs before its OPT. They are chosen to fill one response.
//! - A fragment response is a header with TC set, and those RRFRAGs in the Answer section. It has
//!   no question or OPT, as in the daemon that the thesis measured. It is accepted only if the
//!   port, the ID and every RRFRAG match a request in flight.
//! - A refusal is FORMERR, with the question and the request's RRFRAGs.
//!
//! A server that has forgotten the answer asks its name server again. If a record has changed, so
//! has its RRID: the request is refused and the exchange restarts, and after two restarts it turns
//! to TCP. An RRID has only 16 bits, so one re-signed record in 65,536 can be spliced with its old
//! version, and then fails validation.
//!
//! The resolver allocates only as data arrives. It turns to TCP for a map that describes over
//! 65,535 bytes, or needs over 512 requests.

mod requester;
mod responder;
mod rrfrag;

pub use requester::ArrfRequester;
pub use responder::ArrfResponder;
