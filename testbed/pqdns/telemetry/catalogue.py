"""Every metric, once. The manual's table is made from this."""

from typing import Literal, NamedTuple


class Family(NamedTuple):
    name: str
    kind: Literal["counter", "gauge", "histogram"]
    #: Beyond those of its group.
    labels: tuple[str, ...]
    help: str


def _of(name: str, labels: str, help: str) -> Family:
    kind: Literal["counter", "gauge"] = "counter" if name.endswith("_total") else "gauge"
    return Family(f"pqdns_{name}", kind, tuple(labels.split()), help)


def _histogram(name: str, help: str) -> Family:
    return Family(f"pqdns_{name}", "histogram", (), help)


#: These two groups have the labels of `series.cell_labels`.
LIVE = [
    _of("queries_total", "outcome", "The client's queries."),
    _histogram("resolution_seconds", "The client's time for each answered query."),
    _of("validations_total", "scheme result", "Signatures that the resolver verified or refused."),
    _of("validation_seconds_total", "scheme", "The time that took."),
    _of("resolver_answers_total", "source", "Answers, by the resolver's count."),
    _of("resolver_upstream_queries_total", "protocol", "Its queries, to a sidecar or a server."),
    _of("resolver_upstream_timeouts_total", "", "Those that timed out."),
    _of("server_requests_total", "node protocol", "Requests, by the server's count."),
    _of("server_response_bytes_total", "node", "The size of its responses."),
    _of("truncations_total", "node", "Answers that did not fit one datagram."),
    _of("tcp_connections_total", "", "Connections from the resolver to the servers."),
    _of("tcp_retransmitted_segments_total", "node", "TCP segments sent again, but for SYNs."),
    _of("ip_fragments_total", "node", "IP fragments sent."),
    _of("sidecar_events_total", "node event", "Fragments, retransmissions, cookies and the rest."),
    _of("link_bytes_total", "link direction", "IP bytes offered to a link, lost ones included."),
    _of("link_packets_total", "link direction", "The same in packets."),
    _of("link_lost_packets_total", "link direction", "Packets that the link's loss dropped."),
    _of("middlebox_dropped_packets_total", "rule", "Packets that the middlebox dropped."),
    _of("cpu_seconds_total", "node program", "CPU time."),
    _of("resident_bytes", "node program", "Resident memory."),
]

FINISHED = [
    _of("cell_status", "status", "1, with the cell's status. Only an `ok` cell has figures."),
    _of("cell_rounds", "", "Finished rounds."),
    _of("cell_queries", "outcome", "The client's queries in those rounds."),
    _of("cell_failed_queries", "cause", "The failed ones, by cause."),
    _of("cell_overload_dropped_packets", "node", "Packets that an overloaded program dropped."),
    _of("cell_resolution_seconds", "statistic", "The exact mean, p50, p95 and p99."),
    _of("cell_miss_resolution_seconds", "statistic", "The same of the cache's misses alone."),
    _of("cell_cache_hit_ratio", "", "The share of queries that the cache answered."),
    _of("cell_round_trips", "", "The median query's round trips to the servers."),
    _of("cell_upstream_bytes", "", "IP bytes between resolver and servers, for each query."),
    _of("cell_upstream_packets", "", "The same in packets."),
    _of("cell_tcp_ratio", "", "The share of exchanges with the servers that used TCP."),
    _of("cell_fallback_ratio", "", "The share that fell back from the transport."),
    _of("cell_validations", "", "Signatures checked, for each query."),
    _of("cell_validation_seconds", "", "The time that took, for each query."),
    _of("cell_sidecar_events", "event", "What the resolver's sidecar counted, for each query."),
    _of("cell_middlebox_dropped_packets", "rule", "Packets that the middlebox dropped."),
    _of("cell_cpu_seconds", "node", "CPU time, for each query."),
    _of("cell_cpu_interval_seconds", "node end", "Its 95% interval, across rounds."),
    _of("cell_peak_resident_bytes", "node", "Peak resident memory."),
]

OTHERS = [
    _of("runs_unreadable", "", "Damaged runs among the newest, which have no summaries."),
    _of("cells_omitted", "", "Cells of the newest runs that are past the limit."),
    _of("nightly_passed", "night revision", "1 if that night's revision was no worse."),
    _of("nightly_ratio", "night cell measure", "A cost, over the baseline's in the same night."),
]
