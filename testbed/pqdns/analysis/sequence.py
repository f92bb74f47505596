"""One query's packets in sequence, between the client, the resolver and the servers."""

from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any, Literal, NamedTuple

import dns.rcode
import polars as pl

from pqdns.analysis.exchanges import type_name
from pqdns.analysis.packets import CLIENT, LATER_FRAGMENT, QBF_PREFIX, RESOLVER
from pqdns.analysis.query_rows import QueryRow, rows_of
from pqdns.node.addresses import ENCRYPTED_PORT
from pqdns.runs.reader import Run
from pqdns.runs.records import Record
from pqdns.runs.tables import PACKETS
from pqdns.scenario.units import MILLISECOND

MAX_PACKETS = 2_000
#: A sidecar's timer is never shorter.
_LEAST_TIMEOUT = 20 * MILLISECOND
#: The header's part of BADCOOKIE. Only an UPDATE could get it as YXRRSET.
_BADCOOKIE = dns.rcode.BADCOOKIE & 0xF

Kind = Literal[
    "query",
    "answer",
    "truncated",
    "fragment-request",
    "fragment",
    "ip-fragment",
    "handshake",
    "segment",
    "ack",
    "close",
    "other",
]


class Packet(NamedTuple):
    """One row of `runs.tables.PACKETS`."""

    sent: int
    delivered: int | None
    src: str
    dst: str
    bytes: int
    protocol: str
    src_port: int | None = None
    dst_port: int | None = None
    payload: int | None = None
    fragment: int | None = None
    tcp_flags: str | None = None
    tcp_seq: int | None = None
    fate: str = "delivered"
    dns_id: int | None = None
    dns_response: bool | None = None
    dns_truncated: bool | None = None
    dns_rcode: int | None = None
    qname: str | None = None
    qtype: int | None = None
    proof: str | None = None

    @property
    def outbound(self) -> bool:
        return self.src == RESOLVER

    @property
    def peer(self) -> str:
        return self.dst if self.outbound else self.src

    @property
    def encrypted(self) -> bool:
        return (self.dst_port if self.outbound else self.src_port) == ENCRYPTED_PORT

    @property
    def opens(self) -> bool:
        return "S" in (self.tcp_flags or "")


class Hidden(NamedTuple):
    """What encryption hides of an exchange."""

    question: str
    #: When the last packet of its answer arrived, since the client began the query.
    end_ms: float | None


class Arrow(Record):
    src: str
    dst: str
    #: Since the client began the query. A dropped packet never arrives.
    sent_ms: float
    delivered_ms: float | None
    #: With the IP header.
    bytes: int
    protocol: str
    kind: Kind
    label: str
    #: `delivered`, `lost`, `oversize`, `overflow` or `middlebox:RULE`.
    fate: str
    #: The same question or segment had been sent before.
    retry: bool
    #: Null between the client and the resolver.
    exchange: int | None


class PacketSequence(Record):
    cell: str
    query: QueryRow
    #: From left to right: the client, the resolver, then the servers as they were first asked.
    nodes: list[str]
    packets: list[Arrow]
    #: Packets past the most that a sequence shows.
    omitted: int


def packets_of(run: Run, cell: str, number: int, query: int) -> pl.DataFrame:
    own = run.of_round(cell, number).table("packets", cell, where=pl.col("query") == query)
    return own.sort("sentNs", maintain_order=True)


def sequence(run: Run, cell: str, number: int, query: int) -> PacketSequence | None:
    """None if round `number` has no such query."""
    # With the round's first, from which its start is counted.
    wanted = pl.col("query").is_in([0, query])
    queries = run.of_round(cell, number).table("queries", cell, where=wanted)
    own = queries.filter(query=query)
    if own.is_empty():
        return None
    packets = packets_of(run, cell, number, query)
    shown = packets.head(MAX_PACKETS)
    trace = [Packet(*row) for row in shown.select(list(PACKETS)).iter_rows()]
    transport = str(run.cell(cell).resolved.get("transport"))
    exchanges = run.of_round(cell, number).table("exchanges", cell, where=pl.col("query") == query)
    asked = exchanges.select("exchange", "qtype", "name", "endMs").drop_nulls("name").rows()
    hidden = {own: Hidden(f"{qtype} {name}", end) for own, qtype, name, end in asked}
    owners = shown["exchange"].to_list()
    return PacketSequence(
        cell=cell,
        query=rows_of(own, queries)[0],
        nodes=list(dict.fromkeys([CLIENT, RESOLVER, *(packet.peer for packet in trace)])),
        packets=list(arrows(trace, owners, own["startNs"][0], transport, hidden)),
        omitted=len(packets) - len(shown),
    )


@dataclass
class _Exchange:
    """What one exchange's packets say about one another."""

    transport: str
    packets: list[Packet] = field(default_factory=list)

    def asks_for_fragment(self, packet: Packet) -> bool:
        if not (packet.outbound and packet.dns_response is False and packet.protocol == "udp"):
            return False
        # An ARRF request is the query with RRFRAGs added.
        if self.transport.startswith("arrf"):
            return self.mapped_query is not None and packet.bytes > self.mapped_query.bytes
        return self.transport == "qbf" and bool(QBF_PREFIX.match(packet.qname or ""))

    @cached_property
    def mapped_query(self) -> Packet | None:
        """The copy of the query that drew ARRF's map. An earlier one may lack the cookie."""
        asked = None
        for packet in self.packets:
            if packet.dns_truncated:
                return asked
            if packet.outbound and packet.dns_response is False:
                asked = packet
        return None

    @cached_property
    def fragmented(self) -> bool:
        return any(map(self.asks_for_fragment, self.packets))

    @cached_property
    def handshake_embedded(self) -> bool:
        """TurboDNS's: there is a connection, and no SYN on the wire."""
        segments = [packet for packet in self.packets if packet.protocol == "tcp"]
        return self.transport == "turbodns" and bool(segments) and not segments[0].opens

    def follows_silence(self, packet: Packet) -> bool:
        """ARRF's requests share an ID. A new one follows an arrival, and a retry a timeout."""
        arrivals = (p.delivered for p in self.packets if p.delivered and not p.outbound)
        heard = max((at for at in arrivals if at <= packet.sent), default=self.packets[0].sent)
        return packet.sent - heard >= _LEAST_TIMEOUT


def arrows(
    trace: Sequence[Packet],
    exchanges: Sequence[int | None],
    start: int,
    transport: str,
    hidden: Mapping[int | None, Hidden] = {},
) -> Iterator[Arrow]:
    by_exchange: dict[int | None, _Exchange] = defaultdict(lambda: _Exchange(transport))
    for packet, exchange in zip(trace, exchanges, strict=True):
        by_exchange[exchange].packets.append(packet)
    seen: set[tuple[Any, ...] | None] = set()
    for packet, exchange in zip(trace, exchanges, strict=True):
        own = by_exchange[exchange]
        delivered_ms = packet.delivered and (packet.delivered - start) / MILLISECOND
        if packet.encrypted:
            kind, label = _of_encrypted(packet, own, hidden.get(exchange), delivered_ms)
        elif own.asks_for_fragment(packet):
            kind, label = _fragment(packet, "fragment-request", "request for fragment")
        elif packet.protocol == "tcp" and packet.fragment != LATER_FRAGMENT:
            kind, label = _of_segment(packet)
        else:
            kind, label = _of_datagram(packet, own)
        if kind == "fragment-request" and transport != "qbf":
            retry = own.follows_silence(packet)
        else:
            identity = _identity(packet, kind, exchange)
            retry = identity is not None and identity in seen
            seen.add(identity)
        yield Arrow(
            src=packet.src,
            dst=packet.dst,
            sent_ms=(packet.sent - start) / MILLISECOND,
            delivered_ms=delivered_ms,
            bytes=packet.bytes,
            protocol=packet.protocol,
            kind=kind,
            label=label,
            fate=packet.fate,
            retry=retry,
            exchange=exchange,
        )


def _fragment(packet: Packet, kind: Kind, label: str) -> tuple[Kind, str]:
    prefix = QBF_PREFIX.match(packet.qname or "")
    return kind, f"{label} {prefix[0].strip('?')}" if prefix else label


def _of_datagram(packet: Packet, own: _Exchange) -> tuple[Kind, str]:
    if packet.fragment == LATER_FRAGMENT:
        return "ip-fragment", "IP fragment"
    if packet.dns_response is None:
        return "other", "ICMP" if packet.protocol == "other" else packet.protocol.upper()
    kind, label = _of_message(packet)
    if kind == "truncated" and own.fragmented:
        if own.transport == "qbf":
            numbered = QBF_PREFIX.match(packet.qname or "")
            return _fragment(packet, "fragment", "fragment" if numbered else "fragment 1")
        return "fragment", "map of fragments" if packet.qname else "fragment"
    if own.handshake_embedded:
        label += {"query": ", with SYN", "truncated": ", with SYN-ACK"}.get(kind, "")
    return kind, label + ", first IP fragment" * bool(packet.fragment)


def _of_message(packet: Packet) -> tuple[Kind, str]:
    if not packet.dns_response:
        qtype = packet.qtype and type_name(packet.qtype)
        return "query", f"{qtype} {packet.qname}" if packet.qname else "query"
    if packet.dns_truncated and not packet.dns_rcode:
        return "truncated", "truncated"
    if packet.dns_rcode == _BADCOOKIE:
        return "other", "BADCOOKIE, with a cookie"
    rcode = packet.dns_rcode and dns.rcode.to_text(dns.rcode.Rcode.make(packet.dns_rcode))
    return "answer", rcode or "answer"


def _of_segment(packet: Packet) -> tuple[Kind, str]:
    flags = packet.tcp_flags or ""
    if packet.opens:
        query = f", with {_of_message(packet)[1]}" if packet.qname else ""
        return "handshake", ("SYN-ACK" if "A" in flags else "SYN") + query
    if packet.payload:
        return ("segment", "TCP segment") if packet.qname is None else _of_message(packet)
    if "R" in flags or "F" in flags:
        return "close", "RST" if "R" in flags else "FIN"
    return "ack", "ACK"


def _of_encrypted(
    packet: Packet, own: _Exchange, hidden: Hidden | None, delivered_ms: float | None
) -> tuple[Kind, str]:
    """An exchange's first packet is named for its question, whichever packet carries that."""
    name = "TLS" if packet.protocol == "tcp" else "QUIC"
    kind: Kind = "segment"
    if packet.protocol == "tcp" and not packet.payload:
        kind, name = _of_segment(packet)
    elif packet.protocol == "udp" and packet.proof in ("none", "token"):
        kind, name = "handshake", "QUIC Initial" + ", with token" * (packet.proof == "token")
    if hidden and packet is next((first for first in own.packets if first.outbound), None):
        return "query" if kind == "segment" else kind, f"{name}, for {hidden.question}"
    if hidden and delivered_ms and delivered_ms == hidden.end_ms:
        together = [p for p in own.packets if p.delivered == packet.delivered and p.payload]
        if packet in together[-1:]:
            return "answer", f"{name}, end of answer"
    return kind, name


def _identity(packet: Packet, kind: Kind, exchange: int | None) -> tuple[Any, ...] | None:
    """Equal for a packet and its repetition, or None if it is not something that is retried."""
    ends = packet.src, packet.dst
    if packet.protocol == "tcp":
        counts = (
            packet.tcp_seq is not None and kind != "ack" and packet.tcp_flags not in ("R", "AR")
        )
        place = (packet.src_port, packet.dst_port, packet.tcp_seq, bool(packet.payload))
        return (*ends, *place) if counts else None
    # Not by ID, since Knot Resolver asks again under a new one.
    asks = kind in ("query", "fragment-request")
    return (*ends, exchange, packet.qname, packet.qtype) if asks else None
