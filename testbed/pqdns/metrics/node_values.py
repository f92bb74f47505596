"""Names what the nodes and the links report. Labels come from fixed sets, never from traffic."""

from collections import Counter
from collections.abc import Iterator, Mapping
from itertools import accumulate
from typing import Any

from pydantic.alias_generators import to_snake

from pqdns.metrics.series import Key, Values, key
from pqdns.scenario.network import role
from pqdns.scenario.units import SECOND

#: Of one node: by source, each counter as that source names it.
Reading = dict[str, dict[str, float]]

_EVENTS = (
    *("exchanges", "failures", "truncations", "tcpFallbacks", "fragments", "fragmentRequests"),
    *("retransmissions", "queryRetries", "cookiesIssued", "cookiesLearned", "cookiesAccepted"),
    *("cookiesMissing", "streams", "cookieRetries", "withheldResponses"),
)
#: Knot Resolver's bins of answer times, with the upper bound of each.
_BINS = {f"{ms}ms": str(ms / 1000) for ms in (1, 10, 50, 100, 250, 500, 1000, 1500)}
_BINS |= {"slow": "+Inf"}


def sidecar_events(counters: Mapping[str, Any]) -> dict[str, int]:
    """Every kind of refusal counts as one event. `trial.json` has them apart."""
    if not counters:
        return {}
    refused = sum(count for name, count in counters.items() if name.startswith("refused"))
    return {to_snake(name): counters.get(name, 0) for name in _EVENTS} | {"refusals": refused}


def of_nodes(readings: Mapping[str, Reading], schemes: Mapping[int, str]) -> Values:
    """The servers of one level are summed. `schemes` names the cell's algorithm numbers."""
    values: Values = {}
    for node, reading in readings.items():
        parts = [*_of_any(role(node), reading)]
        parts += _of_server(role(node), reading) if "knotd" in reading else ()
        parts += _of_resolver(reading, schemes) if "kresd" in reading else ()
        for name, value in parts:
            values[name] = values.get(name, 0) + value
    return values


def _of_any(node: str, reading: Reading) -> Iterator[tuple[Key, float]]:
    for program, nanoseconds in reading["cpuNs"].items():
        yield key("cpu_seconds_total", node=node, program=program), nanoseconds / SECOND
    for program, size in reading["residentBytes"].items():
        yield key("resident_bytes", node=node, program=program), size
    for event, count in sidecar_events(reading.get("sidecar", {})).items():
        yield key("sidecar_events_total", node=node, event=event), count
    if "knotd" in reading or "kresd" in reading:
        kernel = reading["kernel"]
        fragments = kernel["IpFragCreates"] + kernel.get("Ip6FragCreates", 0)
        yield key("ip_fragments_total", node=node), fragments
        # TurboDNS makes the kernel repeat each SYN-ACK, with nothing on the wire.
        repeated = kernel["TcpRetransSegs"] - kernel["TcpExtTCPSynRetrans"]
        yield key("tcp_retransmitted_segments_total", node=node), repeated


def _of_server(node: str, reading: Reading) -> Iterator[tuple[Key, float]]:
    # It leaves out the counters that are zero.
    knotd = Counter(reading["knotd"])
    for protocol in ("udp", "tcp"):
        count = sum(knotd[f"request-protocol[{protocol}{version}]"] for version in (4, 6))
        yield key("server_requests_total", node=node, protocol=protocol), count
    yield key("server_response_bytes_total", node=node), knotd["response-bytes[reply]"]
    # Behind a sidecar, what knotd truncates never reaches the link.
    sidecar = reading.get("sidecar")
    truncated = sidecar["truncations"] if sidecar else knotd["flag-presence[TC]"]
    yield key("truncations_total", node=node), truncated


def _of_resolver(reading: Reading, schemes: Mapping[int, str]) -> Iterator[tuple[Key, float]]:
    kresd, tallies = reading["kresd"], reading["validations"]
    cached = kresd["answer.cached"]
    yield key("resolver_answers_total", source="cache"), cached
    yield key("resolver_answers_total", source="upstream"), kresd["answer.total"] - cached
    counts = list(accumulate(kresd[f"answer.{name}"] for name in _BINS))
    for bound, count in zip(_BINS.values(), counts, strict=True):
        yield key("resolver_answer_seconds_bucket", le=bound), count
    yield key("resolver_answer_seconds_count"), counts[-1]
    for protocol in ("udp", "tcp"):
        yield key("resolver_upstream_queries_total", protocol=protocol), kresd[protocol]
    yield key("resolver_upstream_timeouts_total"), kresd["timeout"]
    # The kernel would count kresd's connections to its own sidecar too.
    sidecar = reading.get("sidecar")
    opened = sidecar["tcpConnections"] if sidecar else reading["kernel"]["TcpActiveOpens"]
    yield key("tcp_connections_total"), opened
    for number, scheme in schemes.items():
        for result in ("good", "failed"):
            count = tallies.get(f"{number}.{result}", 0)
            yield key("validations_total", scheme=scheme, result=result), count
        spent = tallies.get(f"{number}.nanoseconds", 0) / SECOND
        yield key("validation_seconds_total", scheme=scheme), spent


def of_links(counters: Mapping[str, Any]) -> Values:
    """`out` is from the resolver, `in` towards it."""
    values: Values = {}
    for link in counters["links"]:
        outwards = link["from"] == "resolver"
        peer, direction = role(link["to" if outwards else "from"]), "out" if outwards else "in"
        for name, field in [("bytes", "bytes"), ("packets", "packets"), ("lost_packets", "lost")]:
            own = key(f"link_{name}_total", link=peer, direction=direction)
            values[own] = values.get(own, 0) + link[field]
    for rule, count in counters["middlebox"].items():
        values[key("middlebox_dropped_packets_total", rule=rule)] = count
    return values
