"""Names what the nodes and the links report. Labels come from fixed sets, never from traffic."""

from collections.abc import Iterator, Mapping
from typing import Any

from pydantic.alias_generators import to_snake

from pqdns.node.readings import Reading
from pqdns.scenario.network import role
from pqdns.scenario.units import SECOND
from pqdns.telemetry.series import Key, Values, key

_EVENTS = (
    *(
        "exchanges",
        "failures",
        "truncations",
        "tcpFallbacks",
        "streamFallbacks",
        "fragments",
        "fragmentRequests",
    ),
    *("retransmissions", "queryRetries", "cookiesIssued", "cookiesLearned", "cookiesAccepted"),
    *("cookiesMissing", "streams", "cookieRetries", "withheldResponses"),
)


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
        parts += _of_server(role(node), reading) if "server" in reading else ()
        parts += _of_resolver(reading, schemes) if "resolver" in reading else ()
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
    if "server" in reading or "resolver" in reading:
        kernel = reading["kernel"]
        fragments = kernel["IpFragCreates"] + kernel.get("Ip6FragCreates", 0)
        yield key("ip_fragments_total", node=node), fragments
        # TurboDNS makes the kernel repeat each SYN-ACK, with nothing on the wire.
        repeated = kernel["TcpRetransSegs"] - kernel["TcpExtTCPSynRetrans"]
        yield key("tcp_retransmitted_segments_total", node=node), repeated


def _of_server(node: str, reading: Reading) -> Iterator[tuple[Key, float]]:
    server = reading["server"]
    for protocol in ("udp", "tcp"):
        if protocol in server:
            yield key("server_requests_total", node=node, protocol=protocol), server[protocol]
    if "responseBytes" in server:
        yield key("server_response_bytes_total", node=node), server["responseBytes"]
    # Behind a sidecar, what the server truncates never reaches the link.
    sidecar = reading.get("sidecar")
    truncated = sidecar["truncations"] if sidecar else server.get("truncated")
    if truncated is not None:
        yield key("truncations_total", node=node), truncated


def _of_resolver(reading: Reading, schemes: Mapping[int, str]) -> Iterator[tuple[Key, float]]:
    own = reading["resolver"]
    if "answers" in own:
        yield key("resolver_answers_total", source="cache"), own["cached"]
        yield key("resolver_answers_total", source="upstream"), own["answers"] - own["cached"]
    for protocol in ("udp", "tcp"):
        if protocol in own:
            yield key("resolver_upstream_queries_total", protocol=protocol), own[protocol]
    if "timeouts" in own:
        yield key("resolver_upstream_timeouts_total"), own["timeouts"]
    # The kernel would count the resolver's connections to its own sidecar too.
    sidecar = reading.get("sidecar")
    opened = reading["kernel"]["TcpActiveOpens"] - own.get("controlConnections", 0)
    yield key("tcp_connections_total"), sidecar["tcpConnections"] if sidecar else opened
    if (tallies := reading.get("validations")) is None:
        return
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
