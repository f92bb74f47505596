//! SigTag, as in draft-hdong-dnsop-ml-dsa-mtl-dnssec-sigtag-ext-01: a query names the Merkle tree
//! ladders that the resolver holds, and its answer travels without them.
//!
//! The name server and the resolver both see only full signatures. This goes with any transport,
//! which carries the condensed answer.
//!
//! 1. The resolver's library tells its sidecar each ladder that it has verified.
//! 2. A query names up to 8 of its zone's ladders in EDNS option 65050, the longest of each series.
//!    A tag is the series' ID and its last leaf, in 40 bytes. Any other length gets FORMERR.
//! 3. The server's sidecar cuts each path back to a named ladder, and leaves the ladder out. One
//!    that the resolver lacks travels once in an answer.
//! 4. The resolver's sidecar puts the ladders back. If a signature then fails, its ladder is no
//!    longer named, so a retry brings the server's own.
//!
//! Unlike a product with SigTag built in, the sidecar has room for every ladder of a cell, and
//! starts each query over UDP even where Knot Resolver would stay on TCP.

mod condense;
mod format;
mod held;

pub use condense::respond;
pub use held::{Held, Offer};
