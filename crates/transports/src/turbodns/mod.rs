//! TurboDNS (Rawat and Jhanwar): the query carries a TCP SYN and a truncated response the SYN-ACK,
//! and a server that knows the client by its cookie streams the answer at once.
//!
//! An embedded packet is a DNSKEY record just before OPT, with the root as its owner, class IN, TTL
//! 0, protocol 3, algorithm 251, and a whole IP packet as its key. Its flags are 1 in a response
//! whose answer is being streamed, and otherwise 0. The cookie is EDNS option 65001: the first 8
//! bytes of HMAC-SHA256 over the client's address and, with `--no-guard`, any DNS client cookie in
//! the query.
//!
//! 1. The resolver's sidecar starts a TCP connection, takes the kernel's SYN off the wire, and
//!    sends it in the query with the server's cookie.
//! 2. If the answer fits, it goes back over UDP and the connection is dropped unseen. Any response
//!    carries the current cookie if the client lacked it and there is room.
//! 3. Otherwise the server's sidecar gives the SYN to its kernel, and returns the SYN-ACK in a
//!    truncated response.
//! 4. With a valid cookie it completes the handshake on the client's behalf, and writes the answer
//!    at once. Without one nothing is streamed, and the client completes the handshake and asks
//!    over it.
//!
//! With the guard, a valid DNS cookie counts as a valid cookie in step 4, and a query without one
//! gets BADCOOKIE or TC in place of step 3.
//!
//! Congestion control and retransmission are the kernel's. If the truncated response is lost, the
//! segments that follow it make the sidecar send the same query again, and nothing is streamed
//! twice. If no segment arrives, as behind a stateful firewall, it turns to an ordinary connection
//! by the resolver's rules.
//!
//! The paper avoids a spurious retransmission by dropping the first one, real or not. Here the SYN
//! is injected twice instead, so each streamed answer adds one to the server's
//! `TcpExtTCPSynRetrans` and `TcpRetransSegs`, with nothing on the wire.
//!
//! An embedded packet is used only if it is a bare SYN from the query's source to the address and
//! port that was asked, or the SYN-ACK that answers the resolver's own SYN. Handshakes are limited
//! for each source, and past the limit a query gets plain truncation.

mod cookie;
mod envelope;
mod requester;
mod responder;

pub use requester::TurboRequester;
pub use responder::TurboResponder;
