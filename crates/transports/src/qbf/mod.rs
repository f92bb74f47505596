//! QBF (Rawat and Jhanwar): every fragment is the whole answer with only a slice of each signature
//! and key, and is asked for by a prefix to the query name.
//!
//! Each fragment has TC set. Fragment n of c holds the nth of c equal parts of each RRSIG's
//! signature and each DNSKEY's key. Lengths and compression pointers are adjusted, and restored on
//! reassembly.
//!
//! Fragment 1 answers the plain query. Fragment n is asked for by prefixing `?n?` to the first
//! label, as in `?2?www.example.`, or `?2?.` for the root. A request for a fragment that does not
//! exist gets FORMERR.
//!
//! The first slice in each fragment starts with a tag of 8 bytes: `QB`, a byte each for n and c,
//! and the CRC-32 of the whole answer. The tag is this implementation's addition, and also restarts
//! the exchange if the answer changes.
//!
//! With the query go as many requests as the largest of the last eight answers needed for that
//! server, zone and type. So a few queries after a larger answer carry surplus requests, which cost
//! bytes and no time.
//!
//! TCP is used for a name that has no room for the prefix or already looks prefixed, for an answer
//! whose other records leave no room for slices, and for more than 255 fragments.

mod fragment;
mod prefix;
mod requester;
mod responder;

pub use requester::QbfRequester;
pub use responder::QbfResponder;
