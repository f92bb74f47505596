//! What a sidecar counts. Each counter is declared once, with the text that describes it.

macro_rules! counters {
    ($($name:ident: $help:literal,)*) => {
        /// Totals since the start; a reset does not clear them.
        #[derive(Clone, Debug, Default, PartialEq, Eq)]
        pub struct Counters {
            $(#[doc = $help] pub $name: u64,)*
        }

        impl Counters {
            /// Each counter's name in snake case, description and value.
            pub fn list(&self) -> Vec<(&'static str, &'static str, u64)> {
                vec![$((stringify!($name), $help, self.$name),)*]
            }
        }
    };
}

counters! {
    exchanges: "Queries taken on, not counting retries and fragment requests.",
    merged_queries: "Queries that joined a large answer already on its way for another.",
    failures: "Exchanges that ended in the sidecar's own SERVFAIL.",
    truncations: "Answers that did not fit one datagram.",
    trimmed_answers: "Answers that fitted once optional additional records were left out.",
    tcp_connections: "TCP connections established between resolver and server.",
    tcp_fallbacks: "Exchanges that turned to an ordinary TCP connection.",
    quic_connections: "QUIC connections established between resolver and server.",
    handshakes: "Connections established where a stream is the transport.",
    resumed_handshakes: "Of those, the ones that resumed a TLS session.",
    stream_fallbacks: "Exchanges that left their stream for port 53, or whose ticket was refused.",
    refused_tickets: "Of those, the ones whose ticket was refused.",
    uncarried: "Queries and answers left to TCP because the transport's format cannot carry them.",
    fragments: "ARRF or QBF messages with answer data, sent or accepted, the first included.",
    fragment_requests: "Fragment requests sent or received.",
    retransmissions: "Fragment requests sent again.",
    query_retries: "First queries sent again over UDP.",
    restarts: "Exchanges begun again because the answer changed under way.",
    upstream_queries: "Queries sent towards the name server, retries included.",
    withheld_responses: "Responses too large for an unproved source, which got TC or BADCOOKIE.",
    rate_limited_drops: "Unproved requests past the rate limit that got no response.",
    rate_limited_slips: "Unproved requests past the rate limit that got TC or BADCOOKIE.",
    cookie_retries: "Times that an exchange asked again after BADCOOKIE.",
    cookies_issued: "TurboDNS cookies given to a client that lacked the current one.",
    cookies_learned: "New TurboDNS cookies stored.",
    cookies_accepted: "TurboDNS queries with a valid cookie.",
    cookies_missing: "TurboDNS queries without a cookie.",
    streams: "Answers streamed straight after an embedded handshake.",
    held_segments: "TCP segments held because they overtook their SYN-ACK.",
    hinted_queries: "Queries for keys that went straight to TCP because of the zone's DS.",
    condensed_signatures: "Signatures that travelled without their ladder, by SigTag.",
    full_signatures: "Signatures that travelled with their ladder, in spite of SigTag.",
    unknown_ladders: "Condensed signatures that came for a ladder which the query had not named.",
    refused_malformed: "Messages that could not be parsed or reassembled.",
    refused_unsolicited: "Responses and fragments that were not asked for, or came twice.",
    refused_oversized_maps: "ARRF maps and QBF fragments describing more than 65,535 bytes.",
    refused_fragment_requests: "Fragment requests answered with FORMERR.",
    refused_cookies: "TurboDNS queries with a wrong cookie.",
    refused_embedded_packets: "Embedded packets that were not the expected SYN or SYN-ACK.",
    refused_rate_limited: "Embedded handshakes declined by the limit for their source.",
    refused_operations: "Zone transfers and other requests that are not plain queries.",
    evictions: "Entries and connections dropped early to stay within a limit.",
    socket_errors: "Sockets that could not be opened and packets that could not be sent.",
}
